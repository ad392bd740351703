"""Models of tasks in which the right key depends on a stimulus."""

import functools
import math
from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.choice import ChoiceModel, Chooser
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.tasks import ChoiceTask
from crosslevel.tasks.protocol import CARD

Shape = tuple[int, ...]
"""The number of values of each of a task's cues, and then the number of its keys."""


class CuedModel(Chooser):
    """A model that chooses a key for a stimulus. A subclass writes `start`, `policy` and `learned`.

    `start` is given a `Shape`. A trial holds ``cues``, the value of each of the task's cues, ``stimulus``,
    the number of their combination, both from 0, and ``reward``.
    """

    def can_do(self, task: Any) -> bool:
        return super().can_do(task) and bool(task.cues) and CARD not in task.display.features

    def size(self, task: ChoiceTask) -> Shape:
        return *task.cues.values(), len(task.options)

    def features(self, task: ChoiceTask, columns: Any) -> dict[str, np.ndarray]:
        values = np.array([columns[name] for name in task.cues], np.int32) - 1
        stimulus = np.ravel_multi_index(tuple(values), self.size(task)[:-1])
        return {"cues": values.T, "stimulus": stimulus.astype(np.int32)}


def pick(table: Array, index: Array) -> Array:
    """Return one row of a table."""
    return (_rows(table, index) * table).sum(axis=0)


def put(table: Array, index: Array, row: Array) -> Array:
    """Return a table with one row replaced."""
    return jnp.where(_rows(table, index), row, table)


def _rows(table: Array, index: Array) -> Array:
    return (jnp.arange(len(table)) == index).reshape(-1, *[1] * (table.ndim - 1))


def softmax(logits: Array) -> Array:
    """Return probabilities along the last axis."""
    return load_jax().nn.softmax(logits)


class _ForEachStimulus(CuedModel):
    """A `ChoiceModel` that learns about each stimulus apart from the others."""

    def __init__(self, learner: ChoiceModel) -> None:
        self.learner = learner
        for name in (
            "name",
            "summary",
            "source",
            "meets",
            "needs",
            "parameters",
            "constants",
            "derived",
            "conditions",
        ):
            setattr(self, name, getattr(learner, name))

    def start(self, p: Values, size: Shape) -> State:
        first = self.learner.start(p, size[-1])
        return load_jax().tree.map(lambda part: jnp.stack([part] * math.prod(size[:-1])), first)

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        return self.learner.policy(p, self._own(state, trial), trial)

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        own, latents = self.learner.learned(p, self._own(state, trial), trial, chosen)
        return load_jax().tree.map(lambda table, row: put(table, trial["stimulus"], row), state, own), latents

    def _own(self, state: State, trial: Trial) -> State:
        return load_jax().tree.map(lambda table: pick(table, trial["stimulus"]), state)


for_each_stimulus = functools.cache(_ForEachStimulus)
