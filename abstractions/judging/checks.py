"""The checks by name, and `judge`, which runs them."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.judging import influence, post_hoc, reliability, selection, simulated, transfer
from crosslevel.abstractions.judging.judgement import Judgement
from crosslevel.abstractions.judging.request import RUNS, Request
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.options import listed
from crosslevel.abstractions.recovery import recover_fitted
from crosslevel.abstractions.results import FitResult
from crosslevel.abstractions.search import Search
from crosslevel.abstractions.uncertainty import Solution
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.progress import step
from crosslevel.tasks.base import WHO

R = Request
_FREE_RUNS = (R.learners, R.a_task_to_do, R.curves)
CHECKS = {
    "post-hoc": (R.responses, R.likelihoods),
    "simulation": _FREE_RUNS,
    "selection": (R.rivals,),
    "cross-validation": (R.likelihoods,),
    "generalization": (R.responses, R.likelihoods, R.second_task),
    "consistency": (R.own_values, R.second_task, R.second_estimates),
    "equal-payoffs": (R.learners,),
    "recovery": (R.own_values, R.a_task_to_do),
    "influence": (R.freedom, R.conditions),
    "split-half": (R.own_values,),
    "test-retest": (R.own_values, R.occasions, R.second_estimates),
    "measures": (R.own_values, R.outside_measures),
    "simulated-group": (R.freedom, *_FREE_RUNS),
    "simulated-people": (R.freedom, *_FREE_RUNS),
}
"""Each check, and what it needs."""
DEFAULT = ("post-hoc", "simulation", "selection")
_SETS = {"default": DEFAULT, "all": tuple(CHECKS), "none": ()}
_STRAYS = 0.02  # the share of refits that may fail to converge without a note
_OWN_PROGRESS = ("recovery", "split-half", "simulated-group", "simulated-people")


def judge(
    fit: FitResult,
    checks: str | Sequence[str] = "default",
    *,
    second: Any = None,
    second_task: Any = None,
    runs: int | None = None,
    splits: int | None = None,
    folds: int | None = None,
    expect: Mapping[str, str] | None = None,
    margins: Mapping[str, float] | None = None,
    measures: str | Sequence[str] | None = None,
    seed: int | None = None,
    progress: bool = True,
) -> Judgement:
    """Judge fitted models. Checks that refit use the method and options of the fit.

    Parameters
    ----------
    fit : FitResult
    checks : str or list of str
        Names from `CHECKS`, each of which is refused if it has no meaning here. ``default`` stands for those
        of `DEFAULT` that have one, and ``all`` for all that have.
    second : path, list of paths, DataFrame, Reading or FitResult, optional
        The same people's other trials, for ``generalization``, ``consistency`` and ``test-retest``. Files
        and tables are read with the options of the first.
    second_task : str or Task, optional
        Their task, by default that of the fit.
    runs : int, optional
        Free runs for each person: 100, or as few as 20 if ``simulation`` is only run by default.
    splits, folds : int, optional
        For ``split-half``, 10, or 1 if the fit was sampled; and for ``cross-validation``, 5.
    expect : mapping, optional
        For ``influence``, what the conditions should move, as in ``{"alpha": "up"}``.
    margins : mapping, optional
        For ``influence``, the largest changes that count as none, in each parameter's unit.
    measures : list of str, optional
        Columns with one number for each person, such as a clinical scale.
    seed : int, optional
        By default that of the fit.
    progress : bool
    """
    given = {"second": second, "second_task": second_task, "runs": runs, "splits": splits, "folds": folds}
    given |= {"expect": expect, "margins": margins, "measures": measures, "seed": seed}
    request = Request.of(fit.fitter, fit.reading, list(fit.designs.values()), **given)
    return Plan.of(request, checks).run(fit, progress)


@dataclass(frozen=True)
class Plan:
    """The checks to run, each marked if it was asked for by name, and notes on those left out."""

    request: Request
    named: Mapping[str, bool]
    notes: Sequence[str]

    @classmethod
    def of(cls, request: Request, checks: str | Sequence[str]) -> Plan:
        """Return the plan. It needs no fit, so that a mistake is refused before any work."""
        asked = [str(name).lower().replace("_", "-") for name in listed(checks)]
        for name in set(asked).difference(CHECKS, _SETS):
            raise unknown("check", name, [*CHECKS, *_SETS])
        asked += ["influence"] * bool(request.expect or request.margins) + ["measures"] * bool(
            request.measures
        )
        if request.second and not {"all", "generalization", "consistency", "test-retest"}.intersection(asked):
            asked.append("generalization")
        wanted = {name for word in asked for name in _SETS.get(word, (word,))}
        named, notes = {}, []
        for name in (name for name in CHECKS if name in wanted):
            try:
                for need in CHECKS[name]:
                    need(request)
                if name == "simulation" and not (request.runs or {name, "all"}.intersection(asked)):
                    request = replace(request, runs=request.affordable_runs())
                named[name] = name in asked
            except InputError as error:
                if name in asked:
                    raise InputError(f"Cannot run the check {name}: {error}") from None
                if "all" in asked or (name == "simulation" and need is not R.learners):
                    notes.append(f"Left out the check {name}: {error}")
        return cls(request, named, notes)

    def record(self) -> dict[str, Any]:
        """Return the settings for ``run.json``."""
        return {"names": list(self.named)} | self.request.record()

    def run(self, fit: FitResult, progress: bool) -> Judgement:
        """Run the checks. One that was not named, and then proves impossible, leaves a note."""
        runner, tables = _Runner(fit, self.request, progress), dict[str, pd.DataFrame]()
        notes = [*fit.warnings, *self.notes]
        for name, named in self.named.items():
            runner.search.converged.clear()
            try:
                with step(f"Checking {name}", progress and name not in _OWN_PROGRESS):
                    found = getattr(runner, name.replace("-", "_"))()
            except InputError as error:
                if named:
                    raise InputError(f"Cannot run the check {name}: {error}") from None
                notes.append(f"Left out the check {name}: {error}")
                continue
            if (failed := 1 - np.mean(runner.search.converged or 1)) > _STRAYS:
                notes.append(
                    f"In the check {name}, {failed:.0%} of the refits did not converge, so it is rough."
                )
            for key, table in found.items():
                tables[key] = pd.concat([tables[key], table], ignore_index=True) if key in tables else table
        return Judgement(fit, tables, notes + runner.notes, self.record(), self.request.second)


@dataclass(frozen=True)
class _Watched(Search):
    """A search that notes whether each of its fits converged."""

    converged: list[bool] = field(default_factory=list)

    def fit(self, likelihood: Likelihood, progress: bool = False) -> Solution:
        solution = super().fit(likelihood, progress)
        self.converged.extend(solution.converged.tolist())
        return solution


class _Runner:
    """Has a method for each check, which returns its tables."""

    def __init__(self, fit: FitResult, request: Request, progress: bool) -> None:
        self.fit, self.request, self.progress, self.notes = copy.copy(fit), request, progress, list[str]()
        self.search = _Watched(**vars(fit.fitter.search))
        self.fit.fitter = replace(fit.fitter, search=self.search)
        self.seed, self.runs = request.seed, request.runs or RUNS.default

    @cached_property
    def second(self) -> Any:
        second: Any = self.request.second
        everyone = self.fit.trials.groupby(WHO).ngroups
        if lost := everyone - (transfer.matched(self.fit.trials, second.trials) >= 0).sum():
            self.notes.append(
                f"{lost:,} of the fits have no trials in the second task, and are left out there."
            )
        return second

    @cached_property
    def second_fit(self) -> FitResult:
        second = self.second
        return self.request.second_fit or self.fit.fitter.fit(second)

    def post_hoc(self) -> dict[str, pd.DataFrame]:
        return post_hoc.post_hoc(self.fit)

    def simulation(self) -> dict[str, pd.DataFrame]:
        return simulated.simulation_method(self.fit, self.runs, self.seed)

    def selection(self) -> dict[str, pd.DataFrame]:
        return selection.selection(self.fit)

    def cross_validation(self) -> dict[str, pd.DataFrame]:
        return transfer.cross_validation(self.fit, self.request.folds, self.seed)

    def generalization(self) -> dict[str, pd.DataFrame]:
        return transfer.generalization(self.fit, self.second)

    def consistency(self) -> dict[str, pd.DataFrame]:
        return transfer.consistency(self.fit, self.second_fit)

    def equal_payoffs(self) -> dict[str, pd.DataFrame]:
        return post_hoc.equal_payoffs(self.fit)

    def recovery(self) -> dict[str, pd.DataFrame]:
        found = recover_fitted(self.fit, self.seed, self.progress)
        return {name: getattr(found, name) for name in found.saved}

    def influence(self) -> dict[str, pd.DataFrame]:
        return influence.influence(self.fit, self.request.expect, self.request.margins)

    def split_half(self) -> dict[str, pd.DataFrame]:
        return reliability.split_half(self.fit, self.request.splits, self.seed, self.progress)

    def test_retest(self) -> dict[str, pd.DataFrame]:
        return reliability.retest(self.fit, self.second_fit if self.request.repeated else None)

    def measures(self) -> dict[str, pd.DataFrame]:
        return transfer.measures(self.fit, self.request.measures)

    def simulated_group(self) -> dict[str, pd.DataFrame]:
        return simulated.simulated_fit(self.fit, False, self.runs, self.seed, self.progress)

    def simulated_people(self) -> dict[str, pd.DataFrame]:
        return simulated.simulated_fit(self.fit, True, self.runs, self.seed, self.progress)
