"""A study's models, judged on the circuit's trials by the checks that `fit` offers for people's."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import pandas as pd

from crosslevel.abstractions import FitResult
from crosslevel.abstractions.judging import checks
from crosslevel.abstractions.judging.judgement import ranking
from crosslevel.core.errors import InputError
from crosslevel.linking.estimator import COLUMNS, Estimator, own_columns
from crosslevel.linking.runner import Cell
from crosslevel.linking.schema import pick
from crosslevel.linking.study import JudgingEntry
from crosslevel.linking.verdicts import select
from crosslevel.tasks import Reading, Task, get_task, read_trials

Tables = dict[str, pd.DataFrame]
_OF_TWO_TASKS = {"generalization", "consistency"}


class Judging:
    """A study's ``judging``, checked against its models and tasks without fitting anything.

    Parameters
    ----------
    entry : JudgingEntry
    estimators : sequence of Estimator
    cells : sequence of Cell
    rehearsal : callable
        Gives trials like those that the circuit will leave, for a task's label.

    Attributes
    ----------
    task_label : str
    estimators : list of Estimator
        Those that are judged: all that are fitted to that task.
    """

    def __init__(
        self,
        entry: JudgingEntry,
        estimators: Sequence[Estimator],
        cells: Sequence[Cell],
        rehearsal: Callable[[str], pd.DataFrame],
    ) -> None:
        self.entry = entry
        self.task_label = pick("task with a model", entry.task, (e.task_label for e in estimators))
        self.estimators = [e for e in estimators if e.task_label == self.task_label]
        if len({(e.entry.pooled, e.entry.phase, e.model.timed) for e in self.estimators}) > 1:
            raise InputError(
                "These models cannot be ranked together. They must all be `pooled` or none, be fitted to the "
                "same `phase`, and all explain response times or none."
            )
        if bool(entry.second) == _OF_TWO_TASKS.isdisjoint(entry.checks):
            raise InputError("`second` and the checks generalization and consistency go together.")
        self._second: Task | None = None
        if entry.second:
            pick("second task", entry.second, (c.task for c in cells if c.task != self.task_label))
            versions = {repr(c.experiment.task): c.experiment.task for c in cells if c.task == entry.second}
            if len(versions) > 1:
                raise InputError(f"The second task, {entry.second}, must be the same for every group.")
            (task,) = versions.values()
            self._second = get_task(task, **task.settings)
        second = self._read(rehearsal(entry.second)) if entry.second else None
        for estimator in self.estimators:
            fitter, reading = estimator.prepared(rehearsal(self.task_label))
            request = checks.Request.of(
                fitter, reading, fitter.designs(reading), second=second, runs=entry.runs
            )
            checks.Plan.of(request, entry.checks)

    def judge(self, trials: pd.DataFrame, fitted: FitResult) -> Tables:
        """Return the tables of one model's checks, given the healthy `trials` of all tasks."""
        tables: Tables = {}
        for name in self.entry.checks:
            with suppress(InputError):  # too few healthy networks; the report names what is missing
                second = self._read(select(trials, task=self.entry.second)) if name in _OF_TWO_TASKS else None
                tables |= fitted.judge(name, second=second, runs=self.entry.runs, progress=False).tables
        return tables

    def combine(self, parts: Sequence[Mapping[str, pd.DataFrame]]) -> Tables:
        """Return the checks' tables for all models, and their ``ranking``, from `Estimator.analyse`."""
        names = dict.fromkeys(name for part in parts for name in part if name not in COLUMNS)
        tables = {n: pd.concat([part[n] for part in parts if n in part], ignore_index=True) for n in names}
        if len(self.estimators) > 1 and len(ranks := ranking(tables)):
            tables["ranking"] = ranks.assign(task=self.task_label)[["task", *ranks]]
        return tables

    def _read(self, trials: pd.DataFrame) -> Reading:
        assert self._second is not None
        return read_trials(own_columns(trials, self._second), self._second)
