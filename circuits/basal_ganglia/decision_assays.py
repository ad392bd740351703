"""What calibration measures of conflict, perceptual decisions and inhibition."""

import numpy as np

from crosslevel.circuits.basal_ganglia.assays import (
    CLAMPED,
    DEADLINE,
    Settings,
    Targets,
    choose,
    crowded,
    network,
    rates,
    resting,
    set_weights,
    timing,
)
from crosslevel.circuits.manipulations import Manipulation
from crosslevel.circuits.subject import Subject
from crosslevel.core.seeds import stream
from crosslevel.tasks import EVIDENCE, NONE, REVERSE, STOP, Epoch

VALUES = {"win-lose": (0.8, 0.2), "win-win": (0.8, 0.7), "lose-lose": (0.25, 0.15)}
TRAINED = {"cue_critic": (0, 1), "cue_d1": (0, 8), "cue_d2": (2, -2)}  # each weight as a line in the value


def _surge(subject: Subject, edges: list[float], **shown: object) -> list[float]:
    """Return the STN's rate between successive times, in seconds from the start of a stimulus."""
    subject.present(Epoch("interval", 0.5))
    epochs = (Epoch("surge", float(length), **shown) for length in np.diff([0, *edges]))  # type: ignore[arg-type]
    return [rates(subject, epoch)["stn"][0] for epoch in epochs][1:]


def braking(settings: Settings, seed: int, trials: int = 40) -> Targets:
    """Measure how the STN and response times follow conflict, with weights like those after training."""
    rng, settings = stream(seed, "braking"), {**settings, **CLAMPED}
    with network(2, settings, rng) as subject:
        targets = resting(subject) | timing(subject, trials, "", 0.54)
        times, surges = {}, {}
        for name, values in VALUES.items():
            for projection, (base, slope) in TRAINED.items():
                set_weights(subject, projection, [base + slope * value for value in (*values, 0)])
            times[name] = np.nan_to_num([choose(subject)[1] for _ in range(trials)], nan=DEADLINE).mean()
            offered = np.array([[0, 1]])
            surges[name] = np.mean(
                [_surge(subject, [0.05, 0.25], options=offered) for _ in range(trials // 4)]
            )
    # Options of little value, as all are at first, must not brake much, or training would need the STN.
    targets |= {
        "STN at win-win": (surges["win-win"], 46, 60, 4),
        "STN at lose-lose": (surges["lose-lose"], 0, 22, 1.5),
        "STN at win-lose": (surges["win-lose"], 0, 25, 3),
        "time at win-lose": (times["win-lose"], 0.36, 0.45, 0.04),
        "slowing at win-win": (times["win-win"] - times["win-lose"], 0.06, 0.12, 0.03),
    }
    return targets | crowded(settings, rng, trials // 2)


def _shown(first: float, second: float, **others: float) -> dict[str, np.ndarray]:
    return {EVIDENCE: np.array([[first, second]])} | {k: np.array([[v]]) for k, v in others.items()}


def _decide(subject: Subject, trials: int, shown: dict[str, np.ndarray], deadline: float) -> np.ndarray:
    """Return the channel and time of each response. A missing one takes until the deadline."""
    found = []
    for _ in range(trials):
        subject.present(Epoch("interval", 0.5, features={REVERSE: shown.get(REVERSE, np.zeros((1, 1)))}))
        response = subject.present(Epoch("choice", deadline, features=shown, respond=True))
        found.append((response.channel[0], np.nan_to_num(response.rt[0], nan=deadline)))
    return np.array(found).T


def decision(settings: Settings, seed: int, trials: int = 50) -> Targets:
    """Measure speed and accuracy, the STN's surge, and whether evidence adds up while the gate is shut."""
    rng, settings, weak = stream(seed, "decision"), {**settings, **CLAMPED}, _shown(0.54, 0.46)
    with network(2, settings, rng, features={EVIDENCE: 2}) as subject:
        rest = rates(subject)["integrator"].mean()
        channels, times = _decide(subject, 2 * trials, weak, DEADLINE)
        easy = _decide(subject, trials // 3, _shown(0.75, 0.25), DEADLINE)[1]
        held = rates(subject, Epoch("held", 0.5, features=_shown(1, 0)))
        after = [rates(subject, Epoch("interval", 0.25))["integrator"].max() for _ in range(2)][1]
    with network(2, settings, rng, Manipulation("lesion", "d1", 1.0), features={EVIDENCE: 2}) as subject:
        surges, leads = [], []
        for _ in range(trials // 3):
            surges.append(_surge(subject, [0.1, 0.3], features=weak)[0])
            later = [rates(subject, Epoch("late", 0.3, features=weak)) for _ in range(2)][1]
            leads.append((abs(np.diff(later["integrator"])[0]), later["stn"][0]))
        shut = rates(subject, Epoch("held", 1.0, features=_shown(1, 0)))["premotor"].max()
    return {
        "resting integrator": (rest, 1.5, 4, 0.4),
        "accuracy": (np.mean(channels == 0), 0.8, 0.86, 0.05),
        "median time": (np.median(times), 0.68, 0.78, 0.05),
        "slowest tenth of times": (np.quantile(times, 0.9), 0, 1.35, 0.15),
        "time with strong evidence": (easy.mean(), 0.38, 0.48, 0.03),
        "strongest integrator": (held["integrator"].max(), 0, 65, 5),
        "strongest d1": (held["d1"].max(), 0, 55, 5),
        "integrator after a trial": (after, 0, 4, 1),
        "STN surge": (np.mean(surges), 60, 75, 5),
        "STN after the surge": (np.mean(leads, axis=0)[1], 0, 26, 3),
        "lead behind a shut gate": (np.mean(leads, axis=0)[0], 14, 22, 2),
        "premotor behind a shut gate": (shut, 0, 24, 3),
    }


def _stopping_time(subject: Subject, trials: int) -> float:
    """Return the median go time less the delay at which a staircase settles."""
    go, stop = _shown(0.75, 0.25), _shown(0.75, 0.25, **{STOP: 1})
    median, delays = np.median(_decide(subject, trials // 2, go, 1.0)[1]), []
    delay = max(median - 0.2, 0.01)
    for _ in range(trials):
        responded = _decide(subject, 1, go, delay)[0, 0] != NONE
        responded = (
            responded or subject.present(Epoch("stop", 0.6, features=stop, respond=True)).channel[0] != NONE
        )
        delay = max(delay + (-0.02 if responded else 0.02), 0.01)
        delays.append(delay)
    return float(median - np.mean(delays))


def inhibition(settings: Settings, seed: int, trials: int = 30) -> Targets:
    """Measure stopping, withholding on a faint signal, and responding away from a target."""
    rng, settings = stream(seed, "inhibition"), {**settings, **CLAMPED}
    with network(2, settings, rng, features={EVIDENCE: 2, STOP: 1}) as subject:
        stopping = _stopping_time(subject, trials)
        withheld, _ = _decide(subject, trials, _shown(0.75, 0.75, **{STOP: 0.6}), 1.0)
        surge = np.mean(
            [_surge(subject, [0.3, 0.8], features=_shown(0.75, 0.25, **{STOP: 1})) for _ in range(3)]
        )
        after = [rates(subject, Epoch("interval", 0.25))["ifg"][0] for _ in range(2)][1]
    with network(2, settings, rng, features={EVIDENCE: 2, REVERSE: 1}) as subject:
        channels, times = _decide(subject, 2 * trials, _shown(1, 0, **{REVERSE: 1}), 1.0)
        rule = rates(subject, Epoch("held", 0.5, features=_shown(1, 0, **{REVERSE: 1})))["rule"]
    return {
        "stopping time": (stopping, 0.19, 0.23, 0.02),
        "commissions": (np.mean(withheld != NONE), 0.15, 0.25, 0.08),
        "STN while stopping": (surge, 75, 88, 4),
        "ifg after a trial": (after, 0, 5, 2),
        "antisaccade errors": (np.mean(channels == 0), 0.15, 0.25, 0.06),
        "antisaccade time": (np.median(times), 0.42, 0.52, 0.04),
        "rule for the target's side": (rule[0], 0, 2, 2),
    }
