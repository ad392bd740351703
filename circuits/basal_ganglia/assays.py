"""What calibration measures, on healthy networks whose actor never learns."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from crosslevel.circuits.basal_ganglia import BasalGanglia
from crosslevel.circuits.manipulations import Manipulation, parameter_values
from crosslevel.circuits.rig import get_rig
from crosslevel.circuits.subject import REST, Subject
from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, Display, Epoch

Settings = Mapping[str, float]
Targets = dict[str, tuple[Any, float, float, float]]
"""For each measure: its value, the ends of the range wanted, and the miss that costs 1."""

CIRCUIT = BasalGanglia()
DEADLINE = 2.0  # seconds
CLAMPED = {"dopamine": 0.0, "d1_agonist": 1.0, "d2_agonist": 1.0}  # normal receptors, whatever the cells do


@contextmanager
def network(
    channels: int,
    settings: Settings,
    rng: np.random.Generator,
    *more: Manipulation,
    features: Mapping[str, int] | None = None,
) -> Iterator[Subject]:
    """Yield a rested network with one option on each channel and frozen weights."""
    display = Display(tuple((option,) for option in range(channels)), features or {"cue": 1})
    acting = [Manipulation("set", *item) for item in {"plasticity": 0.0, **settings}.items()] + list(more)
    values = parameter_values(CIRCUIT, acting)
    rig = get_rig(CIRCUIT, display, values, "fused")
    rig.reset(values, rng)
    with Subject(rig, acting) as subject:
        yield subject


def set_weights(subject: Subject, projection: str, pools: list[float]) -> None:
    """Give the synapses from each stimulus, options first, a weight."""
    subject.engine.write(
        subject.rig.objects[projection], "w", np.array(pools)[subject.rig.source_pools(projection)]
    )


def rates(subject: Subject, epoch: Epoch | None = None) -> dict[str, np.ndarray]:
    """Return the rate of every pool at rest, or during an epoch that is presented now."""
    name = epoch.name if epoch else REST
    if epoch:
        subject.spikes.pop(name, None)
        subject.seconds.pop(name, None)
        subject.present(epoch)
    cells = subject.spikes[name] / subject.seconds[name]
    return {
        n: cells[s].reshape(len(subject.rig.channels[n]), -1).mean(axis=1) for n, s in subject.slices.items()
    }


def choose(subject: Subject, deadline: float = DEADLINE) -> tuple[int, float]:
    """Offer every option after a short interval, and return the channel and time of the response."""
    subject.present(Epoch("interval", 0.3))
    response = subject.present(Epoch("choice", deadline, options=_offered(subject), respond=True))
    return response.channel[0], response.rt[0]


def _offered(subject: Subject) -> np.ndarray:
    return np.arange(len(subject.rig.display.channels))[None]


def timing(subject: Subject, trials: int, tag: str, slowest: float) -> Targets:
    """Measure response times, and how cleanly the winner holds on while an outcome would come."""
    times, held = [], []
    for _ in range(trials):
        channel, rt = choose(subject)
        times.append(DEADLINE if channel == NONE else rt)
        subject.present(Epoch("wait", 0.15, options=_offered(subject)))
        late = rates(subject, Epoch("outcome", 0.2, options=_offered(subject)))
        winner = late["premotor"].argmax() if channel == NONE else channel
        held.append({name: (r[winner], np.delete(r, winner).max()) for name, r in late.items() if len(r) > 1})
    winners, losers = ({name: np.array([h[name][k] for h in held]) for name in held[0]} for k in (0, 1))
    return {
        f"{tag}mean response time": (np.mean(times), slowest - 0.1, slowest, 0.05),
        f"{tag}spread of response times": (np.std(times) / np.mean(times), 0.2, 0.38, 0.05),
        f"{tag}winning premotor": (winners["premotor"].mean(), 50, 80, 2.5),
        f"{tag}winning thalamus": (winners["thalamus"].mean(), 30, 85, 5),
        f"{tag}winning d1": (winners["d1"].mean(), 30, 50, 3),
        f"{tag}winning d2": (winners["d2"].mean(), 18, 40, 3),
        f"{tag}losing premotor": (losers["premotor"].mean(), 0, 6, 1.5),
    }


def _share(subject: Subject, go: list[float], nogo: list[float], trials: int) -> tuple[float, float, float]:
    """Return how often the first option wins, how far choices repeat, and the mean response time."""
    set_weights(subject, "cue_d1", [*go, 1])
    set_weights(subject, "cue_d2", [*nogo, 1])
    channels, times = np.array([choose(subject) for _ in range(trials)]).T
    share = np.mean(channels == 0) + np.mean(channels == NONE) / 2
    repeats = np.mean(channels[1:] == channels[:-1]) - share**2 - (1 - share) ** 2
    return share, repeats, np.nan_to_num(times, nan=DEADLINE).mean()


def resting(subject: Subject) -> Targets:
    """Measure the resting rates of the loop, which should keep clear of the ends of their ranges."""
    found, targets = rates(subject), {}
    for name in ("premotor", "d1", "d2", "gpe", "stn", "gpi", "thalamus"):
        low, high = CIRCUIT.populations[name].rest or (0, 0)
        margin = (high - low) / 8
        targets[f"resting {name}"] = (found[name].mean(), low and low + margin, high - margin, margin / 2)
    return targets


def crowded(settings: Settings, rng: np.random.Generator, trials: int) -> Targets:
    """Measure `timing` among many channels."""
    targets: Targets = {}
    for channels, slowest in ((6, 0.7), (12, 0.8)):
        with network(channels, settings, rng) as subject:
            many = timing(subject, 2 * trials // channels, f"{channels} channels: ", slowest)
            targets |= {name: (*target[:3], 3 * target[3]) for name, target in many.items()}
    return targets


def selection(settings: Settings, seed: int, trials: int = 60) -> Targets:
    """Measure resting rates, response times, and how choice depends on the Go and NoGo weights."""
    rng = stream(seed, "selection")
    settings = {**settings, **CLAMPED}
    with network(2, settings, rng) as subject:
        targets = resting(subject) | timing(subject, trials, "", 0.62)
        go = _share(subject, [2.0, 0.5], [1, 1], 2 * trials)
        nogo = _share(subject, [1, 1], [0.5, 2.0], 2 * trials)
        targets["choice by Go weights"] = (go[0], 0.69, 0.71, 0.035)
        targets["choice by NoGo weights"] = (nogo[0], 0.74, 0.76, 0.035)
        targets["repetition"] = ((go[1] + nogo[1]) / 2, -0.05, 0.05, 0.05)
        targets["time between poor options"] = (
            _share(subject, [0.3] * 2, [2.5] * 2, trials // 3)[2],
            0,
            1,
            0.1,
        )
    with network(2, settings, rng, Manipulation("lesion", "d1", 1.0)) as subject:
        answered = np.mean([choose(subject)[0] != NONE for _ in range(trials // 8)])
        targets["responses without D1 cells"] = (answered, 0, 0, 0.3)
    return targets | crowded(settings, rng, trials)


def _error(subject: Subject, reward: float) -> tuple[float, ...]:
    """Return the chosen critic's weight change (undone at once), both pools' rates and tonic dopamine."""
    synapses, channel = subject.rig.objects["cue_critic"], max(choose(subject)[0], 0)
    before = subject.engine.read(synapses, "w")
    tonic = subject.engine.read(subject.rig.objects["receptors"], "slow")[0]
    subject.present(Epoch("wait", 0.15, options=_offered(subject)))
    late = rates(subject, Epoch("outcome", 0.2, options=_offered(subject), reward=np.array([reward])))
    change = subject.engine.read(synapses, "w") - before
    subject.engine.write(synapses, "w", before)
    chosen = change[subject.rig.source_pools("cue_critic") == channel].mean()
    return chosen, late["critic"][channel], late["critic"][1 - channel], tonic


def _pair(subject: Subject, reward: float, trials: int) -> np.ndarray:
    """Return the dopamine cells' rate before a cue, at its onset, while it lasts and at the outcome."""
    cue = {"cue": np.ones((1, 1))}
    epochs = [Epoch("interval", 1.0), Epoch("cue", 0.2, features=cue), Epoch("delay", 0.8, features=cue)]
    epochs.append(Epoch("outcome", 0.2, features=cue, reward=np.array([reward])))
    return np.mean(
        [[rates(subject, epoch)["dopamine"][0] for epoch in epochs] for _ in range(trials)], axis=0
    )


def evaluation(settings: Settings, seed: int, trials: int = 20) -> Targets:
    """Measure whether dopamine signals reward less expectation, and where a critic weight settles."""
    targets: Targets = {}
    rng, tonic = stream(seed, "evaluation"), []
    learning = {**settings, "plasticity": 1.0, "actor_rate": 0.0, "critic_rate": 0.002}
    with network(2, learning, rng) as subject:
        resting = rates(subject)
        targets["resting dopamine"] = (resting["dopamine"][0], 4, 5.5, 0.5)
        targets["resting critic"] = (resting["critic"].mean(), 0, 4, 0.5)
        for value in (0.5, 0.2, 0.8):
            set_weights(subject, "cue_critic", [value, value, 0])
            rewards = rng.permutation(2 * trials) < round(2 * trials * value)
            changes, firing, others, levels = np.array([_error(subject, float(r)) for r in rewards]).T
            targets[f"unchosen critic at {value}"] = (others.mean(), 0, 0.1, 0.2)
            targets[f"critic at {value}"] = (firing.mean(), 0, 52 * value + 4, 3)
            step = changes[rewards].mean() - changes[~rewards].mean()
            targets[f"drift at {value}"] = (changes.mean() / max(step, 1e-3), -0.01, 0.01, 0.025)
            targets[f"error range at {value}"] = (step / 0.002, 7, 12, 0.5)
            tonic.append(levels.mean())
        targets["tonic level"] = (np.mean(tonic), 0.98, 1.02, 0.025)
        subject.engine.write(subject.rig.objects["receptors"], "critic_rate", 0.0)
        naive, unpaid = (_pair(subject, reward, trials // 3) for reward in (1.0, 0.0))
        subject.engine.write(subject.rig.objects["receptors"], "critic_rate", 0.03)
        _pair(subject, 1.0, 10)
        subject.engine.write(subject.rig.objects["receptors"], "critic_rate", 0.0)
        omitted = _pair(subject, 0.0, trials // 3)
    rest = resting["dopamine"][0]
    return targets | {
        "burst to unexpected reward": (naive[3], 23, 35, 1.5),
        "no reward, none expected": (unpaid[3] / rest, 0.9, 1.2, 0.15),
        "omission": (omitted[3] / rest, 0, 0.3, 0.07),
        "neutral cue": (unpaid[1] / rest, 0, 1.2, 0.15),
        "burst to a predictive cue": (omitted[1], 17, 28, 1.5),
        "during a predictive cue": (omitted[2] / rest, 0.7, 1.3, 0.15),
    }


def sensitivity(settings: Settings, pathway: str, seed: int, trials: int = 400) -> float:
    """Return the log odds of choice for each unit of weight difference in ``cue_d1`` or ``cue_d2``."""
    weights = ([3.0, 1.0], [1.0, 1.0]) if pathway == "cue_d1" else ([1.0, 1.0], [0.5, 2.5])
    with network(2, {**settings, **CLAMPED}, stream(seed, pathway)) as subject:
        share = _share(subject, *weights, trials)[0]
    return float(np.log(share / (1 - share)) / 2)
