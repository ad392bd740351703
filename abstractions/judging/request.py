"""What a user asks of the checks, and what each check needs before it has a meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.abstractions.choice import Chooser
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.formulas import find_column
from crosslevel.abstractions.judging import influence, transfer
from crosslevel.abstractions.judging.runs import is_compiled
from crosslevel.abstractions.judging.statistics import FEWEST
from crosslevel.abstractions.options import listed
from crosslevel.abstractions.results import FitResult
from crosslevel.abstractions.simulation import lacking
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.parameters import Parameter
from crosslevel.core.seeds import stream
from crosslevel.tasks import ChoiceTask, Task
from crosslevel.tasks.bandit import Bandit
from crosslevel.tasks.base import WHO, histories
from crosslevel.tasks.reading import Reading, read_trials

if TYPE_CHECKING:
    from crosslevel.abstractions.fitting import Fitter

RUNS, SPLITS, FOLDS = (
    Parameter("runs", 100, 10, 5000),
    Parameter("splits", 10, 1, 1000),
    Parameter("folds", 5, 2, 50),
)
_MARGIN = Parameter("margin", 0.1, 1e-12)
_FEWEST_RUNS = 20
_BUDGET, _STEPPED, _TIMED = 20_000_000, 20, 100
"""The compiled trials that a simulation gets unasked, and the cost in them of each other kind of trial."""


@dataclass(frozen=True)
class Request:
    """The checked settings of `judge`, with the trials and models that they are for.

    Each method that is named for a need raises an `InputError` unless it is met.
    """

    fitter: Fitter
    reading: Reading
    designs: Sequence[Design]
    second: Reading | None
    second_fit: FitResult | None
    runs: int | None
    splits: int
    folds: int
    expect: Mapping[str, str]
    margins: Mapping[str, float]
    measures: Sequence[str]
    seed: int

    @classmethod
    def of(cls, fitter: Fitter, reading: Reading, designs: Sequence[Design], **given: Any) -> Request:
        """Return the request, given the keywords of `judge`."""
        valid = ["second", "second_task", *(field.name for field in fields(cls)[5:])]
        for name in set(given).difference(valid):
            raise unknown("setting of the checks", name, valid)
        given = {name: value for name, value in given.items() if value is not None}
        second, seed = given.get("second"), given.get("seed", fitter.search.seed)
        if "second_task" in given and second is None:
            raise InputError("A second task needs its trials. Name their files with --second FILE.")
        stream(seed)  # refuses a bad seed
        expect = influence.checked_directions(given.get("expect"))
        margins = {key: _MARGIN.check(value) for key, value in given.get("margins", {}).items()}
        influence.check_names(designs, expect, margins)
        sampled = fitter.search.sampler or fitter.search.abc
        return cls(
            fitter,
            reading,
            designs,
            _read(second, given.get("second_task", fitter.task), fitter.how),
            second if isinstance(second, FitResult) else None,
            RUNS.check(given["runs"]) if "runs" in given else None,
            SPLITS.check(given.get("splits", 1 if sampled else SPLITS.default)),
            FOLDS.check(given.get("folds", FOLDS.default)),
            expect,
            margins,
            listed(given.get("measures")),
            seed,
        )

    def record(self) -> dict[str, Any]:
        """Return the settings for ``run.json``."""
        own = {field.name: getattr(self, field.name) for field in fields(self)[5:]}
        return own | {"second": self.second and self.second.settings}

    @property
    def repeated(self) -> bool:
        """Whether the second trials are another occasion of the same task."""
        return self.second is not None and self.second.task.name == self.reading.task.name

    def affordable_runs(self) -> int:
        """Return the runs for each person that take a few seconds in all, and refuse if they are too few."""
        task, people = self.reading.task, len(self.reading.trials[WHO].drop_duplicates())
        costs = [1 if is_compiled(d, task) else _TIMED if d.model.timed else _STEPPED for d in self.designs]
        trials = people * int(histories(self.reading.trials).size().max())
        if (count := _BUDGET // (trials * sum(costs))) < _FEWEST_RUNS:
            raise InputError("with this many trials it takes over a few seconds. Add --check simulation.")
        return min(count, RUNS.default)

    def likelihoods(self) -> None:
        self._each(lambda d: d.model.has_likelihood, "has no likelihood of single trials.")

    def responses(self) -> None:
        self._each(lambda d: isinstance(d.model, Chooser) or d.model.timed, "does not explain choices.")

    def learners(self) -> None:
        self.responses()
        self._each(
            lambda d: isinstance(self.reading.task, ChoiceTask) and not d.model.independent,
            "does not learn from payoffs, so a free run tells no more than its one-step-ahead predictions.",
        )

    def freedom(self) -> None:
        self._each(lambda d: bool(d.free), "has no free parameter.")

    def own_values(self) -> None:
        self._each(lambda d: d.n_shared < len(d.free), "has no estimates of each person's own.")
        if self.reading.trials.groupby("condition")["subject"].nunique().max() < FEWEST:
            raise InputError(f"it needs a condition with at least {FEWEST} subjects.")

    def rivals(self) -> None:
        if len(self.designs) < 2:
            raise InputError("it needs at least two models.")
        self._each(lambda d: not d.n_shared, "shares parameters, so it has no evidence for each person.")

    def second_task(self) -> None:
        if self.second is None:
            raise InputError("it needs the same people's other trials: --second FILE and --second-task NAME.")
        transfer.matched(self.reading.trials, self.second.trials)
        for first, second in zip(self.designs, self.fitter.designs(self.second), strict=True):
            transfer.carried(first, second)

    def second_estimates(self) -> None:
        if self.second_fit is None:
            return
        for name in (design.model.name for design in self.designs):
            design = self.second_fit.designs.get(name)
            if design is None or design.n_shared == len(design.free):
                raise InputError(f"the second fit has no estimates of {name} for each person.")

    def occasions(self) -> None:
        if self.repeated:
            return self.second_task()
        present = self.reading.trials[WHO].drop_duplicates()
        count = present["condition"].nunique()
        if count < 2 or (present["subject"].value_counts() == count).sum() < FEWEST:
            raise InputError(
                f"it needs at least {FEWEST} subjects who did the task on every occasion. Name the occasions "
                "with --column condition=HEADER, or give the later one as --second FILE."
            )

    def conditions(self) -> None:
        if self.reading.trials["condition"].nunique() < 2:
            raise InputError("it needs two conditions. Name them with --column condition=HEADER.")

    def outside_measures(self) -> None:
        if not self.measures:
            raise InputError("it needs a column with a number for each person: --measure COLUMN.")
        used = [text.rpartition("=")[2].strip() for text in self.fitter.search.covariates]
        for name in transfer.measured(self.reading.trials, self.measures)["measure"].unique():
            if find_column(used, name):
                raise InputError(
                    f"{name} is a covariate, and has shaped the estimates. Read its slopes instead."
                )

    def a_task_to_do(self) -> None:
        task, trials = self.reading.task, self.reading.trials
        for design in self.designs:
            if not design.model.independent:
                lacking(design, task)
        if isinstance(task, Bandit):
            _check_bandit(task, trials)

    def curves(self) -> None:
        if not any(
            value.notna().any() for _, value in self.reading.task.traces(self.reading.trials).values()
        ):
            raise InputError("these trials give no learning curve to compare.")

    def _each(self, passes: Any, fault: str) -> None:
        for design in self.designs:
            if not passes(design):
                raise InputError(f"{design.model.name} {fault}")


def _read(second: Any, task: str | Task, how: Mapping[str, Any]) -> Reading | None:
    if isinstance(second, FitResult):
        return second.reading
    return None if second is None else read_trials(second, task, **how)


def _check_bandit(task: Bandit, trials: Any) -> None:
    """Refuse to simulate a bandit other than the one that people played, which a file does not declare."""
    if trials["best"].isna().all():
        raise InputError("it needs to know the bandit. Name the best arm's column with --column best=HEADER.")
    before = histories(trials)["best"].shift()
    changed = before.notna() & trials["best"].notna() & (before != trials["best"])
    place, reversing = histories(trials).cumcount(), task.settings["schedule"] == "reversing"
    due = reversing & (place > 0) & (place % task.settings["reverse_every"] == 0)
    if changed.any() != due.any() or abs(changed.sum() - due.sum()) > 0.25 * due.sum():
        raise InputError(
            f"the best arm changes {changed.sum():,} times in these trials, and would {due.sum():,} times in "
            "the task. Describe it with --set schedule=reversing and --set reverse_every=TRIALS, or plain."
        )
    for name, upper in (("p_best", 1), ("p_other", 0)):
        paid = trials["reward"][(task.upper(trials) == upper) & trials["best"].notna()].dropna()
        if len(paid) and abs(paid.mean() - task.settings[name]) > 0.02 + 2 / np.sqrt(len(paid)):
            raise InputError(
                f"the task has {name}={task.settings[name]:g}, but such choices paid on {paid.mean():.0%} of "
                f"these trials. Give the true value with --set {name}=VALUE."
            )
