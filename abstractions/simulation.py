"""Letting a model do a task, by the same definitions that its likelihood uses."""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.backend import LANES, batched, load_jax, select
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.formulas import Formula
from crosslevel.abstractions.layout import on_trials
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.model import Model
from crosslevel.abstractions.options import Options, check_names, get_models, listed, parse, split_column
from crosslevel.abstractions.regressors import Factor
from crosslevel.abstractions.schedules import Schedule, refuse_later, rehearse, sessions
from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.core.seeds import stream
from crosslevel.tasks import Agent, Epoch, Response, Task, get_task
from crosslevel.tasks.base import UNNAMED, WHO

SUBJECTS = Parameter("subjects", 1, 1, 100_000)
_BATCH = 16 * LANES


class Subjects:
    """Copies of one model, with their parameters and what they have learned. Agents act through it.

    Attributes
    ----------
    model : Model
    task : Task
    """

    def __init__(self, design: Design, task: Task, values: np.ndarray) -> None:
        self.model, self.task, self._design, self._count = design.model, task, design, len(values)
        lanes = self.model.lanes
        # A model that has few lanes has a step that is dear enough for idle ones to matter.
        width = 1 << (len(values) - 1).bit_length() if lanes < LANES else _BATCH
        self._rows = np.minimum(np.arange(lanes if len(values) <= lanes else width), len(values) - 1)
        self._terms, self._size = values[self._rows].T.copy(), self.model.size(task)
        self._off = tuple(block.parameter.name for block in design.layout if block.off)
        self._values: dict[str, np.ndarray] = {}
        self._state: Any = None

    def enter(self, rows: Any) -> None:
        """Set the parameters for the trial whose `Design.rows` are given."""
        values = on_trials(self._design.layout, self._terms, self._pad(rows), np)
        self._values = {name: np.broadcast_to(value, len(self._rows)) for name, value in values.items()}

    def values(self) -> dict[str, np.ndarray]:
        """Return every subject's parameters on this trial."""
        return self._trim(self._values)

    def call(self, method: str, inputs: Any) -> Any:
        """Return ``model.method(p, state, inputs)`` for every subject."""
        return self._trim(self._call(method, inputs))

    def step(self, trial: dict[str, np.ndarray], learn: bool = True) -> dict[str, np.ndarray]:
        """Take the model's step, keep the new state if `learn`, and return the latent variables."""
        state, _, latents = self._call("step", trial)
        if learn:
            self._state = state
        return self._trim(latents)

    def restart(self, who: np.ndarray) -> None:
        """Let the subjects marked in `who` forget all that they have learned."""
        if self._state is not None:
            fresh = _method(self.model, self._size, self._off, "start")(self._values)
            self._state = _restart()(who[self._rows], fresh, self._state)

    def _call(self, method: str, inputs: Any) -> Any:
        compiled = functools.partial(_method, self.model, self._size, self._off)
        if self._state is None:
            self._state = compiled("start")(self._values)
        return compiled(method)(self._values, self._state, self._pad(inputs))

    def _pad(self, arrays: Any) -> Any:
        return load_jax().tree.map(lambda array: array[self._rows], arrays)

    def _trim(self, arrays: Any) -> Any:
        return load_jax().tree.map(lambda array: array[: self._count], arrays)


@functools.lru_cache(maxsize=64)
def _method(model: Model, size: Hashable, off: tuple[str, ...], name: str) -> Callable:
    zeros = dict.fromkeys(off, 0.0)

    def method(values: dict[str, Any], *rest: Any) -> Any:
        arguments = (rest[0], rest[1] | model.facts(*rest)) if rest else (size,)
        return getattr(model, name)(SimpleNamespace(**values | zeros), *arguments)

    return batched(method)


@functools.cache
def _restart() -> Callable:
    return batched(select)


class _Prompter:
    """Stands between a task and a model's agent, and sets the parameters for each trial.

    Parameters
    ----------
    agent : Agent
    subjects : Subjects
    design : Design
    covariates : mapping of str to ndarray
        Columns to replay, each subject's rows in turn.
    moments : mapping
        For each standardised factor, each subject's mean and standard deviation.
    own : sequence of ndarray
        Each subject's rows of `covariates`.
    """

    def __init__(
        self,
        agent: Agent,
        subjects: Subjects,
        design: Design,
        covariates: Mapping[str, np.ndarray],
        moments: Mapping[Factor, tuple[np.ndarray, np.ndarray]],
        own: Sequence[np.ndarray],
    ) -> None:
        self.agent, self.subjects, self.n_subjects = agent, subjects, agent.n_subjects
        self._design, self._covariates, self._moments = design, covariates, moments
        self._lengths, self._own = np.array([len(rows) for rows in own]), np.concatenate(own)
        self._needed = {factor.column for factor in design.factors}
        self._opening = True
        self._block: Any = None
        self._columns: dict[str, np.ndarray] = {"trial": np.zeros(self.n_subjects, int)}
        self._entered: dict[str, np.ndarray] | None = None

    def replayed(self, subject: np.ndarray, trial: np.ndarray) -> dict[str, np.ndarray]:
        """Return the covariates of subjects' trials, counted from 1. They repeat if they run out."""
        firsts = self._lengths.cumsum() - self._lengths
        rows = self._own[firsts[subject] + (trial - 1) % self._lengths[subject]]
        return {name: column[rows] for name, column in self._covariates.items()}

    def finish(self) -> None:
        """Note that a trial has ended."""
        self._opening = True

    def present(self, epoch: Epoch) -> Response:
        columns, task = self._columns, self.subjects.task
        if self._opening:
            self._opening = False
            columns["trial"] = columns["trial"] + (True if epoch.active is None else epoch.active)
            if self._covariates:
                columns |= self.replayed(np.arange(self.n_subjects), columns["trial"])
        if "phase" in self._needed - {*self._covariates}:
            columns["phase"] = np.full(self.n_subjects, epoch.phase)
        for name in self._needed.intersection(epoch.row):
            values = np.broadcast_to(epoch.row[name], self.n_subjects)
            columns[name] = np.array(task.options)[values] if name in task.option_columns else values.copy()
        now = {name: columns[name] for name in self._needed.intersection(columns)}
        before = self._entered
        if len(now) == len(self._needed) and (
            before is None or any((now[n] != before[n]).any() for n in now)
        ):
            self.subjects.enter(self._design.rows(now, self._moments.__getitem__))
            self._entered = now
        if (renewed := getattr(task, "renewed", "")) in epoch.row:
            if (new := epoch.row[renewed] != self._block).any():
                self.subjects.restart(new)
            self._block = epoch.row[renewed].copy()
        return self.agent.present(epoch)


def run(
    design: Design,
    task: Task,
    values: np.ndarray,
    who: pd.DataFrame,
    seed: int,
    rows: pd.DataFrame | None = None,
    luck: Sequence[tuple] | None = None,
) -> pd.DataFrame:
    """Let subjects do the task, and return their trials.

    Parameters
    ----------
    design : Design
    task : Task
    values : ndarray, shape (subjects, terms)
    who : DataFrame
        Each subject's ``subject`` and ``condition``.
    seed : int
    rows : DataFrame, optional
        Trials of those subjects, in the same order. They give the sessions, the columns that the task lacks,
        and the means and standard deviations for ``z()``.
    luck : sequence of tuple, optional
        What keys each subject's random streams, in place of its labels.
    """
    own, covariates, moments = [np.zeros(1, int)] * len(who), {}, {}
    person = np.arange(len(who))
    if rows is not None:
        units = rows.groupby(WHO, sort=False).ngroup().to_numpy()
        who, own = sessions(rows)
        firsts = [numbers[0] for numbers in own]
        person = units[firsts]
        values = values[person]
        moments = {f: np.array(f.moments(rows))[:, firsts] for f in design.factors if f.standardised}
        covariates = {name: rows[name].to_numpy() for name in lacking(design, task)}
    tables = []
    for first in range(0, len(who), _BATCH):
        part = slice(first, first + _BATCH)
        labels, subjects = who.iloc[part], Subjects(design, task, values[part])
        keys: list[Any] = list(
            labels[["condition", *labels.columns.drop("condition")]].itertuples(index=False)
        )
        if luck is not None:
            keys = [(*luck[i], *key[2:]) for i, key in zip(person[part], keys, strict=True)]
        agent = design.model.agent(subjects, [stream(seed, *key, "model") for key in keys])
        scales = {factor: (mean[part], spread[part]) for factor, (mean, spread) in moments.items()}
        prompter = _Prompter(agent, subjects, design, covariates, scales, own[part])
        table = task.run(prompter, [stream(seed, *key, "task") for key in keys], prompter.finish)
        subject = table.pop("subject").to_numpy()
        table = pd.concat([labels.iloc[subject].reset_index(drop=True), table], axis=1)
        tables.append(table.assign(**prompter.replayed(subject, table["trial"].to_numpy())))
    return pd.concat(tables, ignore_index=True)


def lacking(design: Design, task: Task) -> list[str]:
    """Return the columns that the terms read, and that the task does not give."""
    needed = dict.fromkeys(f.column for f in design.factors if f.column != "phase" or not task.phases)
    if not needed:
        return []
    known, later = rehearse(task)
    for column in needed:
        refuse_later(task, column, later)
    return [column for column in needed if column not in known]


def replay(design: Design, task: Task, values: np.ndarray, trials: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Simulate the subjects of a table, with a row of `values` each.

    A model that does not learn responds anew to the same trials. Any other does the task afresh.
    """
    if not design.model.independent:
        return run(design, task, values, trials[WHO].drop_duplicates(), seed, trials)
    return Likelihood(design, task, trials).redraw(values, seed)


def simulate_model(
    model: str | Model | type[Model],
    task: str | Task,
    parameters: Mapping[str, float | Sequence[float] | np.ndarray] | None = None,
    subjects: int = 1,
    seed: int = 0,
    condition: str = UNNAMED,
    formulas: str | Sequence[str] | None = None,
    trials: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Let an abstract model do a task.

    Parameters
    ----------
    model : str or Model
    task : str or Task
    parameters : mapping, optional
        Values of parameters and constants: one number, or one for each subject. A key such as
        ``rho[phase=test]`` sets one level, and one such as ``boundary[z(theta)]`` a slope. The others keep
        their defaults.
    subjects : int
    seed : int
    condition : str
        A label for the table. With the seed and the subject's number, it keys the random streams.
    formulas : list of str, optional
        As for `fit`. A column inside ``z()`` that the task lacks is drawn from a normal distribution.
    trials : DataFrame, optional
        Observed trials, whose subjects are taken in turn. A model that does not learn responds anew to those
        trials; any other does the task afresh, and replays the columns that the task lacks.

    Returns
    -------
    DataFrame
        The trial table, with subjects numbered from 1.
    """
    task, count, given = get_task(task), SUBJECTS.check(subjects), dict(parameters or {})
    (found,) = get_models([model], task)
    check_names([found], given, constants=True)
    written = [Formula.parse(text).parameter for text in listed(formulas)]
    keys = [(name, split_column(term)) for name, term in map(parse, given) if name not in written]
    split = {name: column for name, column in keys if column}
    freed = [p.name for p in found.parameters if p.name in given]
    schedule = Schedule(task, [found], Options.of([found], None, freed, split, False, formulas), trials)
    (design,) = schedule.designs
    defaults = [term.parameter.default if term.fixed is None else term.fixed for term in design.terms]
    values = np.tile(np.array(defaults, float), (count, 1))
    assign(design, values, given)
    who = pd.DataFrame({"subject": np.arange(count) + 1, "condition": condition})
    return follow(schedule, design, values, who, seed)


def follow(
    schedule: Schedule, design: Design, values: np.ndarray, who: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """Return the trials of the subjects in `who`, with a row of `values` each, under a schedule."""
    rows = schedule.rows(who, seed)
    if schedule.observed:
        return replay(design, schedule.task, values, rows, seed)
    return run(design, schedule.task, values, who, seed, rows)


def assign(design: Design, values: np.ndarray, given: Mapping[str, Any]) -> None:
    """Check the `given` values, each one number or one for each row, and write them into `values`."""
    for key in sorted(given, key=lambda key: "[" in key):  # a term overrides its parameter
        numbers = np.asarray(given[key], dtype=object).ravel()
        if len(numbers) not in (1, len(values)):
            raise InputError(
                f"{key} has {len(numbers)} values. Give one, or one for each of the {len(values)}."
            )
        for place in design.targets(key):
            values[:, place] = [design.terms[place].parameter.check(number) for number in numbers]
