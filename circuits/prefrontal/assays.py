"""What the calibration of the compact prefrontal circuit measures."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.circuits import Circuit, prepare
from crosslevel.circuits.basal_ganglia.assays import DEADLINE, Settings, Targets, rates
from crosslevel.circuits.manipulations import Manipulation, parameter_values
from crosslevel.circuits.prefrontal import Prefrontal
from crosslevel.circuits.rig import get_rig
from crosslevel.circuits.subject import Subject
from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, Display, Epoch, get_task
from crosslevel.tasks.protocol import ITEM

PLACES = 4  # each is a memory of its own, and so a replicate
ACTIVE = 12.0  # Hz, above which a pool holds its item


class Store(Prefrontal):
    """The memory alone, which runs faster."""

    populations = {n: Prefrontal.populations[n] for n in ("item", "memory", "inhibitory", "discharge")}  # noqa: RUF012


@contextmanager
def rested(
    circuit: Circuit, display: Display, settings: Settings, rng: np.random.Generator
) -> Iterator[Subject]:
    """Yield a network that has had its rest."""
    acting = [Manipulation("set", *item) for item in settings.items()]
    values = parameter_values(circuit, acting)
    rig = get_rig(circuit, display, values, "fused")
    rig.reset(values, rng)
    with Subject(rig, acting) as subject:
        yield subject


def store(items: int, settings: Settings, rng: np.random.Generator) -> AbstractContextManager[Subject]:
    """Return a rested memory for one of `items` at each place."""
    display = Display((), {ITEM: PLACES * items}, {"place": PLACES, "identity": items})
    return rested(Store(), display, settings, rng)


def follow(subject: Subject, trials: int, *steps: tuple[int, float, float]) -> np.ndarray:
    """Clear the memory and show items, each for some seconds and followed by a delay.

    Return the rates at the end of each delay, shape (steps, replicates, items).
    """
    items, found = subject.rig.display.axes["identity"], []
    for trial in range(trials):
        subject.engine.write(subject.rig.objects["discharge"], "g_slow", 1.0)
        subject.present(Epoch("interval", 1.35))
        for item, shown, delay in steps:
            pattern = np.tile(np.roll(np.arange(items) == item, trial), PLACES)[None]
            subject.present(Epoch("display", shown, features={ITEM: pattern}))
            subject.present(Epoch("delay", delay - 0.25))
            found.append(np.roll(rates(subject, Epoch("end", 0.25))["memory"].reshape(PLACES, -1), -trial, 1))
    return (
        np.reshape(found, (trials, len(steps), PLACES, items)).swapaxes(0, 1).reshape(len(steps), -1, items)
    )


def holds(pools: np.ndarray, item: int) -> float:
    """Return the share of replicates in which an item's pool, and no other, is active."""
    return float(np.mean(((pools > ACTIVE) == (np.arange(pools.shape[1]) == item)).all(axis=1)))


# For each dopamine level, the range wanted for the share of items held for 4 s, and then replaced.
TRADE_OFF = {
    0.25: ((0, 0.2), (0, 1)),
    0.5: ((0.7, 0.95), (0.8, 1)),
    1.0: ((1, 1), (0.4, 0.6)),
    2.0: ((0.95, 1), (0, 0.05)),
    8.0: ((0, 0.4), (0, 1)),
}


def holding(settings: Settings, seed: int, trials: int = 4) -> Targets:
    """Measure rest, memory for a brief cue, and how dopamine trades holding an item for replacing it."""
    rng = stream(seed, "holding")
    targets: Targets = {}
    with store(8, settings, rng) as subject:
        idle, cued, distracted = follow(subject, trials, (NONE, 0.25, 3), (0, 0.25, 1.5), (1, 0.25, 1.5))
        targets["resting memory"] = (np.median(idle), 1.7, 4, 0.2)
        targets["at rest without a cue"] = (holds(idle, NONE), 1, 1, 0.1)
        targets["brief cue held"] = (holds(cued, 0), 1, 1, 0.08)
        targets["brief distractor resisted"] = (holds(distracted, 0), 0.85, 1, 0.1)
        targets["persistent rate"] = (cued[:, 0].mean(), 25, 42, 3)
    for level, (held, replaced) in TRADE_OFF.items():
        with store(4, {**settings, "dopamine": level}, rng) as subject:
            first, second = follow(subject, trials, (0, 2, 4), (1, 2, 1))
        targets[f"held at dopamine {level:g}"] = (holds(first, 0), *held, 0.12)
        targets[f"replaced at dopamine {level:g}"] = (holds(second, 1), *replaced, 0.12)
        targets[f"two items at dopamine {level:g}"] = (np.mean((second > ACTIVE).sum(axis=1) > 1), 0, 0, 0.2)
    return targets


def _trials(task: str, settings: Settings, seed: int, **options: Any) -> pd.DataFrame:
    """Return one network's trials, with an omission as an error that took until the deadline."""
    trials = (
        prepare(Prefrontal, get_task(task, deadline=DEADLINE, **options), settings=settings).run(seed).trials
    )
    return trials.fillna({"rt": DEADLINE, "correct": 0})


def deciding(settings: Settings, seed: int, trials: int = 40) -> Targets:
    """Measure decisions on evidence and on memory, and whether extremes of dopamine leave them possible."""
    coherences = (0.032, 0.128, 0.512)
    dots = _trials("random-dots", settings, seed, coherence=coherences, trials=3 * trials)
    weak, middle, strong = (dots[dots["coherence"] == level] for level in coherences)
    recalled = _trials("delayed-response", settings, seed, delay=0.5, distractors=0, trials=trials // 8)
    targets: Targets = {
        "accuracy at 12.8%": (middle["correct"].mean(), 0.85, 0.95, 0.04),
        "accuracy at 51.2%": (strong["correct"].mean(), 1, 1, 0.03),
        "time at 3.2%": (weak["rt"].mean(), 0.6, 0.8, 0.05),
        "time at 51.2%": (strong["rt"].mean(), 0.25, 0.4, 0.05),
        "recall": (recalled["correct"].mean(), 1, 1, 0.1),
        "time to recall": (recalled["rt"].mean(), 0.2, 0.5, 0.1),
    }
    for level, (low, high) in ((0.25, (0, 1.3)), (8.0, (0.25, 1))):
        changed = {**settings, "dopamine": level}
        unsure = _trials("random-dots", changed, seed, coherence=0, trials=trials // 5, interval=2)
        guessed = _trials(
            "delayed-response", changed | {"lesion.item": 1}, seed, delay=0.5, trials=trials // 10
        )
        targets[f"time without evidence at dopamine {level:g}"] = (unsure["rt"].mean(), low, high, 0.1)
        targets[f"time to guess at dopamine {level:g}"] = (guessed["rt"].mean(), low, high, 0.15)
    with rested(Prefrontal(), get_task("random-dots").display, settings, stream(seed, "deciding")) as subject:
        return targets | {"resting decision": (rates(subject)["decision"].mean(), 1.5, 4, 0.3)}
