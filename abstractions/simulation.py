"""Letting a model do a task, by the same step that its likelihood scans."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.backend import LANES, batched, load_jax
from crosslevel.abstractions.design import Design, Options, check_names, get_models, parse, simulated_design
from crosslevel.abstractions.model import Model
from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.core.seeds import stream
from crosslevel.tasks import Task, get_task
from crosslevel.tasks.base import UNNAMED

SUBJECTS = Parameter("subjects", 1, 1, 100_000)
_BATCH = 16 * LANES


class Subjects:
    """Copies of one model, with their parameters and what they have learned. Agents act through it."""

    def __init__(self, design: Design, task: Task, values: np.ndarray) -> None:
        self.model, self._count = design.model, len(values)
        self._rows = np.minimum(np.arange(LANES if len(values) <= LANES else _BATCH), len(values) - 1)
        self._size = self.model.size(task)
        terms = list(zip(design.terms, values[self._rows].T.copy(), strict=True))
        self._values = {
            phase: {
                t.parameter.name: column for t, column in terms if t.column != "phase" or t.level == phase
            }
            for phase in task.phases or ("",)
        }
        self._first = next(iter(self._values.values()))
        self._state = _method(self.model, "start", self._size)(self._first)

    def values(self, phase: str) -> dict[str, np.ndarray]:
        """Return every subject's parameters in a phase."""
        return self._trim(self._values.get(phase, self._first))

    def call(self, method: str, phase: str, inputs: Any) -> Any:
        """Return ``model.method(p, state, inputs)`` for every subject."""
        return self._trim(self._call(method, phase, inputs))

    def step(self, phase: str, trial: dict[str, np.ndarray], learn: bool = True) -> dict[str, np.ndarray]:
        """Take the model's step, keep the new state if `learn`, and return the latent variables."""
        state, _, latents = self._call("step", phase, trial)
        if learn:
            self._state = state
        return self._trim(latents)

    def check_finite(self, numbers: np.ndarray) -> None:
        """Refuse to go on with a model whose numbers have overflowed."""
        if not np.isfinite(numbers).all():
            raise InputError(
                f"{self.model.name} gave numbers that are not finite. Try less extreme parameters."
            )

    def _call(self, method: str, phase: str, inputs: Any) -> Any:
        padded = load_jax().tree.map(lambda array: array[self._rows], inputs)
        return _method(self.model, method, self._size)(
            self._values.get(phase, self._first), self._state, padded
        )

    def _trim(self, arrays: Any) -> Any:
        return load_jax().tree.map(lambda array: array[: self._count], arrays)


@functools.lru_cache(maxsize=64)
def _method(model: Model, name: str, size: Hashable) -> Callable:
    return batched(lambda p, *rest: getattr(model, name)(SimpleNamespace(**p), *(rest or [size])))


def run(design: Design, task: Task, values: np.ndarray, who: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return the trials of subjects with the labels in `who` and the terms in `values`, a row each."""
    tables = []
    for first in range(0, len(who), _BATCH):
        labels = who.iloc[first : first + _BATCH]
        keys = list(labels[["condition", *labels.columns.drop("condition")]].itertuples(index=False))
        subjects = Subjects(design, task, values[first : first + _BATCH])
        agent = design.model.agent(subjects, [stream(seed, *key, "model") for key in keys])
        table = task.run(agent, [stream(seed, *key, "task") for key in keys])
        tables.append(pd.concat([labels.iloc[table.pop("subject")].reset_index(drop=True), table], axis=1))
    return pd.concat(tables, ignore_index=True)


def simulate_model(
    model: str | Model | type[Model],
    task: str | Task,
    parameters: Mapping[str, float | Sequence[float] | np.ndarray] | None = None,
    subjects: int = 1,
    seed: int = 0,
    condition: str = UNNAMED,
) -> pd.DataFrame:
    """Let an abstract model do a task.

    Parameters
    ----------
    model : str or Model
    task : str or Task
    parameters : mapping, optional
        Values of parameters and constants: one number, or one for each subject. A key such as
        ``rho[phase=test]`` sets one phase. The others keep their defaults.
    subjects : int
    seed : int
    condition : str
        A label for the table. With the seed and the subject's number, it keys the random streams.

    Returns
    -------
    DataFrame
        The trial table, with subjects numbered from 1.
    """
    task, count, given = get_task(task), SUBJECTS.check(subjects), dict(parameters or {})
    (found,) = get_models([model], task)
    check_names([found], given, constants=True)
    split = {name: column for name, column, _ in map(parse, given) if column}
    design = simulated_design(found, Options.of([found], None, None, split, False), task)
    values = np.tile([float(term.parameter.default) for term in design.terms], (count, 1))
    assign(design, values, given)
    return run(
        design, task, values, pd.DataFrame({"subject": np.arange(count) + 1, "condition": condition}), seed
    )


def assign(design: Design, values: np.ndarray, given: Mapping[str, Any]) -> None:
    """Check the `given` values, each one number or one for each row, and write them into `values`."""
    for key in sorted(given, key=lambda key: "[" in key):  # a term overrides its parameter
        numbers = np.asarray(given[key], dtype=object).ravel()
        if len(numbers) not in (1, len(values)):
            raise InputError(
                f"{key} has {len(numbers)} values. Give one, or one for each of the {len(values)}."
            )
        for place in design.find(key):
            values[:, place] = [design.terms[place].parameter.check(number) for number in numbers]
