"""Parameter and model recovery: simulate with known values, fit, and compare."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.abstractions import summaries
from crosslevel.abstractions.design import Design, label
from crosslevel.abstractions.options import Options, check_names, get_models, parse
from crosslevel.abstractions.schedules import Schedule
from crosslevel.abstractions.search import Search
from crosslevel.abstractions.simulation import SUBJECTS, assign, follow, replay
from crosslevel.core.errors import InputError
from crosslevel.core.folders import claim
from crosslevel.core.jobs import count_jobs
from crosslevel.core.parameters import Parameter
from crosslevel.core.progress import track
from crosslevel.core.seeds import stream
from crosslevel.core.tables import Tables
from crosslevel.tasks import Task, get_task
from crosslevel.tasks.base import WHO, histories

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from crosslevel.abstractions.results import FitResult

_GROUPS = Parameter("groups", 12, 3, 1000)
_CORRELATED = ("true", "estimates", "errors")
GOOD_CORRELATION = 0.7
SPREAD = 0.7
"""The standard deviation of true values that are not given, as a share of the prior's."""


class RecoveryResult(Tables):
    """How well known parameters and models were recovered.

    Attributes
    ----------
    recovery : DataFrame
        ``subject, condition, model, parameter, term, true, estimate, low, high``.
    summary : DataFrame
        ``model, parameter, term, n, correlation, gain, bias, rmse, coverage``. ``gain`` is the slope of
        estimates on true values, and ``coverage`` the share of 95% intervals that hold the truth.
    confusion : DataFrame
        ``simulated, fitted, share_aic, share_bic``: how often each model won on each model's data.
        ``inverse_aic`` and ``inverse_bic`` give how often it was that model's data when the fitted one won.
        A hierarchical fit adds both for ``loo``.
    recovery_correlations : DataFrame
        For each pair of a model's quantities, ``first`` and ``second``, the correlation of their ``true``
        values, of their ``estimates`` and of their ``errors``. The last shows a trade-off.
    warnings, notes : list of str
        The fits that did not converge; and those followed by any other doubts.
    settings : dict
    """

    saved = ("recovery", "recovery_summary", "recovery_correlations", "confusion")
    warnings: Sequence[str] = ()

    def __init__(self, recovery: pd.DataFrame, confusion: pd.DataFrame, settings: dict[str, Any]) -> None:
        self.recovery, self.confusion, self.settings = recovery, confusion, settings
        groups = recovery.groupby(["model", "parameter", "term"], sort=False)
        rows = [
            dict(zip(("model", "parameter", "term"), key, strict=True)) | _agreement(t) for key, t in groups
        ]
        self.summary = self.recovery_summary = pd.DataFrame(rows)
        self.notes = [
            f"{row.model}: {label(row.parameter, row.term)} is poorly recovered "
            f"(r = {row.correlation:.2f}). Use more trials, fix a parameter or pool subjects."
            for row in self.summary[self.summary["correlation"] < GOOD_CORRELATION].itertuples()
        ]

    @cached_property
    def recovery_correlations(self) -> pd.DataFrame:
        table, rows = self.recovery.assign(estimates=self.recovery["estimate"]), []
        table["errors"] = table["estimate"] - table["true"]
        table["name"] = list(map(label, table["parameter"], table["term"], strict=True))
        for model, own in table.groupby("model", sort=False):
            own = own[
                own["subject"].notna() == own["subject"].notna().any()
            ]  # people's own, if there are any
            wide = own.fillna({"subject": ""}).pivot(index=WHO, columns="name")
            found = {kind: wide[kind].astype(float).corr() for kind in _CORRELATED}
            rows += [
                (model, first, second, *(matrix.loc[first, second] for matrix in found.values()))
                for first, second in itertools.combinations(own["name"].unique(), 2)
            ]
        return pd.DataFrame(rows, columns=["model", "first", "second", *_CORRELATED])

    def shown(self) -> dict[str, pd.DataFrame]:
        several = {"Model recovery": self.confusion} if len(self.confusion) > 1 else {}
        return {"Parameter recovery": self.summary} | several

    def plot(self) -> Figure:
        """Draw estimates against true values, with a panel for each quantity."""
        from crosslevel.abstractions.plots import plot_recovery

        return plot_recovery(self.recovery, self.summary)


def recover(
    task: str | Task,
    models: Any,
    subjects: int = 60,
    method: str = "map",
    fixed: Mapping[str, float] | None = None,
    shared: str | Sequence[str] | None = None,
    split: Mapping[str, str] | None = None,
    pooled: bool = False,
    groups: int | None = None,
    truth: Mapping[str, Any] | pd.DataFrame | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
    starts: int | None = None,
    formulas: str | Sequence[str] | None = None,
    trials: pd.DataFrame | None = None,
    abc: Mapping[str, Any] | None = None,
    sampler: Mapping[str, Any] | None = None,
) -> RecoveryResult:
    """Simulate each model with known parameters, and fit every model to its trials.

    Arguments that are not described here are those of `fit`.

    Parameters
    ----------
    subjects : int
        The number of subjects; if parameters are shared, the number in each group.
    groups : int, optional
        If parameters are shared, the number of groups, each with true values of its own. By default 12,
        or the number of rows of `truth`.
    truth : mapping or DataFrame, optional
        True values by name, such as ``rho[phase=test]``: a number; a tuple ``(low, high)`` to draw from
        uniformly; or a list or column with a value for each subject or, if parameters are shared, for each
        group. The others are drawn from their priors, narrowed to 0.7 of their width.
    trials : DataFrame, optional
        Observed trials to simulate on, with their covariates: see `simulate_model`.
    """
    task = get_task(task)
    models = get_models(models, task)
    options = Options.of(models, fixed, shared, split, pooled, formulas)
    schedule = Schedule(task, models, options, trials)
    designs = schedule.designs
    search, threads = Search.of(method, starts, seed, abc, sampler), count_jobs(jobs)
    search.check(designs)
    grouped = any(design.n_shared for design in designs)
    if groups is not None and not grouped:
        raise InputError("groups needs pooled or shared parameters. Otherwise give only subjects.")
    if groups is None and grouped and isinstance(truth, pd.DataFrame):
        groups = len(truth)
    groups = _GROUPS.check(_GROUPS.default if groups is None else groups) if grouped else 1
    subjects = SUBJECTS.check(subjects)
    if not 3 <= groups * subjects <= SUBJECTS.high:
        raise InputError(f"Recovery needs 3 to {SUBJECTS.high:,} subjects in all, not {groups * subjects:,}.")
    given = truth.to_dict("list") if isinstance(truth, pd.DataFrame) else dict(truth or {})
    check_names(models, given)
    for key in given:
        name, terms = parse(key)[0], [design.terms[i] for design in designs for i in design.find(key)]
        if all(term.fixed is not None for term in terms) and name not in (parse(k)[0] for k in options.fixed):
            raise InputError(f"{name} has a true value, but is held. Free it with --formula '{name} ~ 1'.")
    truths = [_true_values(design, given, groups, subjects, seed) for design in designs]
    settings = {"command": "recover", **task.record(), "models": [model.name for model in models]}
    settings |= {"subjects": subjects, "groups": groups, "truth": given} | search.record() | asdict(options)
    if trials is not None:
        settings["trials"] = int(pd.util.hash_pandas_object(trials, index=False).sum())
    if out is not None and not overwrite:
        claim(out, settings)
    conditions = np.repeat([f"group {group + 1}" for group in range(groups)], subjects)
    who = pd.DataFrame({"subject": np.tile(np.arange(subjects) + 1, groups), "condition": conditions})
    sources = (
        (values, follow(schedule, design, values, who, seed))
        for design, values in zip(designs, truths, strict=True)
    )
    result = _refit(
        designs, task, track(sources, "Recovering", len(designs), progress), search, threads, settings
    )
    result.notes += [
        f"{task.name} has no {name}: drew it from a normal distribution." for name in schedule.drawn
    ]
    if out is not None:
        result.save(out, overwrite)
    return result


def recover_fitted(fit: FitResult, seed: int, progress: bool) -> RecoveryResult:
    """Recover each person's estimates, or a posterior draw of them, from as many trials as counted."""
    designs, search = list(fit.designs.values()), fit.fitter.search
    likelihood = next(iter(fit.solutions.values())).estimator.likelihood
    responded = likelihood.units["n_trials"].to_numpy() > 0
    trials = fit.trials.iloc[likelihood.counted()].reset_index(drop=True)

    def simulate(name: str) -> tuple[np.ndarray, pd.DataFrame]:
        values = fit.designs[name].values(fit.solutions[name].sample(1)[0][responded])[0]
        simulated = replay(fit.designs[name], fit.task, values, trials, seed)
        keys = [key for key in (*WHO, "session", "phase") if key in trials and key in simulated]
        real = simulated[keys].join(histories(trials[keys], "phase").size().rename("n"), on=keys)["n"]
        simulated = simulated[histories(simulated[keys], "phase").cumcount() < real].reset_index(drop=True)
        covariates = trials.columns.difference(simulated.columns) if search.covariates else []
        return values, simulated.join(trials.groupby(WHO)[list(covariates)].first(), on=WHO)

    sources = track(map(simulate, fit.designs), "Recovering", len(designs), progress)
    return _refit(designs, fit.task, sources, search, fit.fitter.jobs, fit.settings)


def _refit(
    designs: Sequence[Design],
    task: Task,
    sources: Iterable[tuple[np.ndarray, pd.DataFrame]],
    search: Search,
    jobs: int,
    settings: dict[str, Any],
) -> RecoveryResult:
    """Fit every design to each one's trials. `sources` gives those, with the values that made them."""
    recovered, rows, doubts = [], [], []
    for place, (values, simulated) in enumerate(sources):
        source, solutions = designs[place], [search.solve(d, task, simulated, jobs) for d in designs]
        for design, solution in zip(designs, solutions, strict=True):
            on = f", on the trials of {source.model.name}" * (design is not source)
            doubts += [f"{design.model.name}{on}: {text}" for text in solution.failures()]
        recovered.append(summaries.parameter_table(solutions[place], true=source.report(values)))
        fits = pd.concat(map(summaries.fit_table, solutions), ignore_index=True)
        fits = fits.assign(loo=-fits["elpd_loo"]) if "elpd_loo" in fits else fits
        won = {name: summaries.winners(fits, name) for name in ("aic", "bic", "loo") if name in fits}
        rows += [
            {"simulated": source.model.name, "fitted": design.model.name}
            | {f"share_{name}": (best == design.model.name).mean() for name, best in won.items()}
            for design in designs
        ]
    confusion = pd.DataFrame(rows)
    for name, shares in confusion.filter(like="share_").items():
        totals = shares.groupby(confusion["fitted"]).transform("sum")
        confusion[str(name).replace("share", "inverse")] = shares / totals.where(totals > 0)
    result = RecoveryResult(pd.concat(recovered, ignore_index=True), confusion, settings)
    result.warnings, result.notes = doubts, doubts + result.notes
    return result


def _true_values(
    design: Design, given: Mapping[str, Any], groups: int, subjects: int, seed: int
) -> np.ndarray:
    """Return the value of every term for each subject of each group."""
    if not design.free:
        raise InputError(f"Every parameter of {design.model.name} is fixed, so there is nothing to recover.")
    rng = stream(seed, design.model.name, "truth")
    values = design.values(SPREAD * rng.standard_normal((groups * subjects, len(design.free))))[0]
    for key in sorted(given, key=lambda key: "[" in key):
        places = [place for place in design.targets(key) if design.terms[place].fixed is None]
        for term in (design.terms[place] for place in places):
            numbers = given[key]
            if isinstance(numbers, tuple) and len(numbers) == 2:
                low, high = sorted(map(term.parameter.check, numbers))
                numbers = rng.uniform(low, high, len(values))
            elif groups > 1 and np.size(numbers) > 1:
                if np.size(numbers) != groups:
                    raise InputError(
                        f"{key} has {np.size(numbers)} true values. Give one for each of {groups} groups."
                    )
                numbers = np.repeat(numbers, subjects)
            assign(design, values, {term.key: numbers})
    common = design.places[: design.n_shared]
    values[:, common] = np.repeat(values[::subjects, common], subjects, axis=0)
    return values


def _agreement(table: pd.DataFrame) -> dict[str, float]:
    table = table.dropna(subset="estimate")
    true, estimate = table["true"], table["estimate"]
    varies = true.nunique() > 1 and estimate.nunique() > 1
    return {
        "n": len(table),
        "correlation": true.corr(estimate) if varies else np.nan,
        "gain": true.cov(estimate) / true.var() if varies else np.nan,
        "bias": (estimate - true).mean(),
        "rmse": np.sqrt(((estimate - true) ** 2).mean()),
        "coverage": true.between(table["low"], table["high"]).mean(),
    }
