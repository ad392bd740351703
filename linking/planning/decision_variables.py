"""A Bayesian accumulator's three decision variables as candidates for what a recording follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crosslevel.abstractions import observer
from crosslevel.abstractions.options import get_models
from crosslevel.abstractions.schedules import rehearse
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.linking.groups import route
from crosslevel.linking.planning.identification import Signals, products
from crosslevel.tasks import Task, get_task

VARIABLES = ["posterior", "log posterior", "log odds"]
KNOWN = ("stimulus", "response", "samples")
"""What the experimenter can predict a trial's signal from. Each includes those before it."""
POOL = 20_000
"""The trials that are simulated, from which subjects are made."""
MOST_TRIALS = POOL // 4
_MOST_STEPS, _MOST_RECORDED = 5_000, 200
_LONGEST = 3.0  # seconds from the stimulus, if the deadline is later
_SUBJECTS, _SPEEDS = 400, 3


@dataclass(frozen=True)
class Accumulation:
    """An accumulator in a task, recorded at `times`, in its own steps from the start of accumulation."""

    task: Task
    model: Any
    values: dict[str, float]
    times: np.ndarray

    @classmethod
    def of(cls, task: str | Task, model: Any, settings: Mapping[str, Any], step: float) -> Self:
        """Check `settings` of the task or the model, and `step`, the seconds between samples."""
        task = get_task(task)
        (model,) = get_models([observer.accumulator(model)], task)
        own, (changes,) = route(settings, [task], (*model.parameters, *model.constants), circuit=False)
        task, p = get_task(task, **changes), observer.checked(model, own)
        seconds = min(task.longest("choice"), _LONGEST) - p.non_decision
        times = np.arange(0, round(seconds / p.dt) + 1, max(round(step / p.dt), 1))
        if not 2 <= len(times) <= _MOST_RECORDED or times[-1] > _MOST_STEPS:
            raise InputError(
                f"From non_decision to the deadline there must be 2 to {_MOST_RECORDED} samples, and at most "
                f"{_MOST_STEPS:,} steps of dt. Change --step, dt, non_decision or deadline."
            )
        return cls(task, model, dict(vars(p)), times)

    def signals(self, known: str, seed: int) -> dict[bool, Signals]:
        """Return the variables with the bound and without it, for one response's alternative."""
        table = rehearse(self.task)[0]
        stated = self.model.features(self.task, table)
        strength = (
            stated["coherence"] / self.values["reference"]
            if "coherence" in stated
            else stated.get("feature", 1.0)
        )
        features = np.resize(strength, POOL)
        # Neurons prefer a response, and where there are two, theirs is the wrong one on half of the trials.
        flipped = (stream(seed, "sides").random(POOL) < 0.5) & self.model.two_responses
        batches = np.array_split(np.arange(POOL), -(-POOL * self.times[-1] * 4 // observer.MOST_SAMPLES))
        parts = [self._walk(features[rows], flipped[rows], seed, index) for index, rows in enumerate(batches)]
        found = {}
        for bounded in (True, False):
            actual, choice, rt = (
                np.concatenate(part) for part in zip(*(p[bounded] for p in parts), strict=True)
            )
            trials = pd.DataFrame({"feature": features, "flipped": flipped, "choice": choice, "rt": rt})
            predicted = actual if known == "samples" else _expected(actual, trials, known == "response")
            each = products(predicted, actual)
            found[bounded] = Signals(
                VARIABLES,
                self.task.settings["trials"],
                lambda count, each=each: _subjects(each, count, seed),  # type: ignore[misc]
            )
        return found

    def _walk(
        self, features: np.ndarray, flipped: np.ndarray, seed: int, batch: int
    ) -> dict[bool, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Return the variables, shape (trials, times, 3), and the choices and times that can be seen."""
        p, free = observer.walk(self.model, self.values, features, self.times[-1], seed, batch)
        free["log odds"] = np.concatenate([odds := free["log odds"], -odds])
        choice, steps = observer.decisions("log odds", odds, p)
        trial, side, rt = (
            np.arange(len(features))[:, None],
            flipped[:, None].astype(int),
            p.non_decision + steps * p.dt,
        )
        if not self.model.two_responses:
            choice = np.where(choice == 1, 1.0, np.nan)

        def at(times: np.ndarray) -> np.ndarray:
            return np.stack([free[name][side, times, trial] for name in VARIABLES], axis=-1)

        return {
            True: (
                at(np.minimum(self.times, steps[:, None])),
                choice,
                np.where(np.isnan(choice), np.nan, rt),
            ),
            False: (at(self.times), 1.0 * (odds[0, -1] > 0), np.full(len(features), np.nan)),
        }


def _expected(actual: np.ndarray, trials: pd.DataFrame, responses: bool) -> np.ndarray:
    """Return, for each trial, the mean course of the trials that look like it."""
    keys = ["feature", "flipped"]
    if responses:
        rank = trials.groupby([*keys, "choice"])["rt"].rank(pct=True)
        trials, keys = trials.assign(speed=np.ceil(rank * _SPEEDS)), [*keys, "choice", "speed"]
    kinds = trials.groupby(keys, dropna=False).ngroup().to_numpy()
    means = pd.DataFrame(actual.reshape(len(actual), -1)).groupby(kinds).mean().to_numpy()
    return means[kinds].reshape(actual.shape)


def _subjects(each: np.ndarray, trials: int, seed: int) -> np.ndarray:
    """Deal the pool out to subjects, again and again until there are enough, and sum `each` trial's part."""
    count, rng = POOL // trials, stream(seed, "subjects", trials)
    deals = (
        rng.permutation(POOL)[: count * trials].reshape(count, trials) for _ in range(-(-_SUBJECTS // count))
    )
    return np.concatenate([each[deal].sum(axis=1) for deal in deals])
