"""What estimates say beyond the trials that were fitted: held-out trials, a second task, outside measures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.design import QUANTITY, Design
from crosslevel.abstractions.formulas import find_column
from crosslevel.abstractions.judging.statistics import correlation, means
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.regressors import numbers
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.seeds import stream
from crosslevel.tasks.base import WHO
from crosslevel.tasks.reading import Reading

if TYPE_CHECKING:
    from crosslevel.abstractions.results import FitResult


def matched(first: pd.DataFrame, second: pd.DataFrame) -> np.ndarray:
    """Return, for each unit of the `second` table, the same person's unit in the `first`, or -1.

    People are matched by subject and condition or, if the tables have no condition in common, by subject.
    """
    ours, theirs = (table[WHO].drop_duplicates().astype(str) for table in (first, second))
    keys = WHO if theirs["condition"].isin(ours["condition"]).any() else ["subject"]
    if ours.duplicated(keys).any() or theirs.duplicated(keys).any():
        raise InputError(
            "Some subjects are in several conditions, and the second task's conditions have other names. "
            "Name them alike, with --column condition=HEADER or --recode."
        )
    found = pd.MultiIndex.from_frame(ours[keys]).get_indexer(pd.MultiIndex.from_frame(theirs[keys]))
    if (found < 0).all():
        raise InputError(
            f"Nobody is in both tasks: the first has subjects such as {ours['subject'].iloc[0]}, and the "
            f"second such as {theirs['subject'].iloc[0]}. Give each person one label."
        )
    return found


def carried(first: Design, second: Design) -> list[int]:
    """Return the place, among the `first` design's terms, of each free term of the `second`."""
    places = {term.key: i for i, term in enumerate(first.terms)}
    if absent := [term.key for term in second.free if term.key not in places]:
        raise InputError(
            f"On the second task {first.model.name} needs {absent[0]}, which the first does not estimate. "
            "Fix it, or use the same splits and levels in both."
        )
    return [places[term.key] for term in second.free]


def generalization(fit: FitResult, second: Reading) -> dict[str, pd.DataFrame]:
    """Score one-step-ahead predictions of the second task, with each person's estimates from the first."""
    source, tables = matched(fit.trials, second.trials), []
    units = np.flatnonzero(source >= 0)
    for design in fit.fitter.designs(second):
        name, likelihood = design.model.name, Likelihood(design, second.task, second.trials, fit.fitter.jobs)
        values = fit.designs[name].values(fit.solutions[name].z[source[units]])[0]
        values, z = values[:, carried(fit.designs[name], design)], np.empty((len(units), len(design.free)))
        for i, term in enumerate(design.free):
            parameter: Any = term.parameter
            z[:, i] = [parameter.unbounded(value) for value in values[:, i]]
        own = likelihood.units.iloc[units]
        people = fit.solutions[name].estimator.likelihood.units.iloc[source[units]]
        tables.append(
            people[WHO].assign(
                model=name,
                n_trials=own["n_trials"].to_numpy(),
                log_likelihood=np.nan_to_num(-likelihood.cost(units, z)[0], nan=-np.inf, neginf=-np.inf),
                chance_log_likelihood=own["chance_log_likelihood"].to_numpy(),
            )[(own["n_trials"].to_numpy() > 0) & (people["n_trials"].to_numpy() > 0)]
        )
    table = pd.concat(tables, ignore_index=True)
    table["g2"] = 2 * (table["log_likelihood"] - table["chance_log_likelihood"])
    groups = table.assign(better=table["g2"] > 0).groupby(["condition", "model"], sort=False)
    summary = means(table, "g2").assign(median_g2=groups["g2"].median(), share_better=groups["better"].mean())
    return {"generalization": table, "generalization_summary": summary.reset_index()}


def own_estimates(fit: FitResult) -> pd.DataFrame:
    """Return the rows of ``parameters`` that are a person's own."""
    return fit.parameters.dropna(subset="subject")[[*WHO, *QUANTITY, "estimate"]]


def paired_estimates(fit: FitResult, second: FitResult) -> pd.DataFrame:
    """Return people's own estimates, with those of the `second` fit in the column ``second``."""
    source = matched(fit.trials, second.trials)
    ours, theirs = (one.trials[WHO].drop_duplicates(ignore_index=True) for one in (fit, second))
    names = theirs[source >= 0].assign(**{f"_{k}": ours[k].to_numpy()[source[source >= 0]] for k in WHO})
    later = own_estimates(second).merge(names.astype({"subject": object})).drop(columns=WHO)
    later = later.rename(columns={"estimate": "second"} | {f"_{name}": name for name in WHO})
    return own_estimates(fit).merge(later.astype({"subject": object}))


def _rank_correlations(table: pd.DataFrame, column: str, *within: str) -> pd.DataFrame:
    keys = [*within, "condition", *QUANTITY]
    return pd.DataFrame(
        dict(zip(keys, key, strict=True)) | correlation(rows["estimate"], rows[column], ranks=True)
        for key, rows in table.groupby(keys, sort=False)
    )


def consistency(fit: FitResult, second: FitResult) -> dict[str, pd.DataFrame]:
    """Return each quantity's rank correlation between two tasks, over the people of each condition."""
    return {"consistency": _rank_correlations(paired_estimates(fit, second), "second")}


def measured(trials: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return ``subject, condition, measure, value``, from columns that hold one number for each person."""
    tables = []
    for name in names:
        if not (column := find_column(list(trials), name)):
            raise unknown("column for a measure", name, map(str, trials.columns))
        own = trials[WHO].assign(value=numbers(trials[column])).groupby(WHO, sort=False)["value"]
        if own.nunique().max() != 1:
            raise InputError(
                f"{column} must hold one number for each subject and condition, to be a measure."
            )
        tables.append(own.first().reset_index().assign(measure=column))
    return pd.concat(tables, ignore_index=True).astype({"subject": object})


def measures(fit: FitResult, names: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Return each quantity's rank correlation with outside measures, over the people of each condition."""
    table = own_estimates(fit).merge(measured(fit.trials, names))
    return {"measures": _rank_correlations(table, "value", "measure")}


def parts(likelihood: Likelihood, count: int, seed: int, *keys: object) -> np.ndarray:
    """Deal each person's trials at random into `count` parts of equal size, and return each trial's part."""
    found = np.empty(len(likelihood.trials), int)
    people: dict[Any, Any] = likelihood.trials.groupby(WHO, sort=False).indices
    for who, rows in people.items():
        found[rows] = stream(seed, *who, *keys).permutation(len(rows)) % count
    return found


def cross_validation(fit: FitResult, folds: int, seed: int) -> dict[str, pd.DataFrame]:
    """Return the log-likelihood of trials that were left out of the fit, though not out of the history."""
    tables, scheme = [], f"{folds} folds"
    for name, solution in fit.solutions.items():
        likelihood, units = solution.estimator.likelihood, np.arange(len(solution.z))
        if loo := getattr(solution, "loo", None):
            elpd, scheme = loo["elpd_loo"], "leave one out"
        else:
            part, elpd = parts(likelihood, folds, seed, "folds"), np.zeros(len(units))
            for fold in range(folds):
                z = fit.fitter.search.fit(likelihood.counting(part != fold)).z
                elpd -= np.nan_to_num(likelihood.counting(part == fold).cost(units, z)[0], nan=np.inf)
        tables.append(likelihood.units.assign(model=name, elpd=elpd)[[*WHO, "model", "n_trials", "elpd"]])
    table = pd.concat(tables)
    table = table[table["n_trials"] > 0].reset_index(drop=True)
    summary = means(table, "elpd").assign(scheme=scheme).reset_index()
    return {"cross_validation": table, "cross_validation_summary": summary}
