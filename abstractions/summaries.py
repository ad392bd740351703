"""The tidy tables of a fit: parameters, fits and the comparison of models."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from crosslevel.abstractions.uncertainty import Solution

_BASELINES = ("chance_log_likelihood", "perfect_log_likelihood")


def estimates(solution: Solution, z: np.ndarray, units: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return the reported quantities at `z`, with NaN for those on which the units' data do not bear."""
    design = solution.estimator.likelihood.design
    return design.report(design.values(np.where(solution.informed[units], z, np.nan))[0])


def by_unit(solution: Solution, **columns: np.ndarray) -> pd.DataFrame:
    """Return arrays of shape (units, quantities) as a table, in which a shared quantity has no subject."""
    likelihood = solution.estimator.likelihood
    table = likelihood.units[["subject", "condition"]].astype({"subject": object})
    table = table.assign(model=likelihood.design.model.name).merge(
        likelihood.design.quantities()[["parameter", "term", "shared"]], how="cross"
    )
    table = table.assign(**{name: array.ravel() for name, array in columns.items()})
    table = table[~(table["shared"] & table.duplicated(["condition", "parameter", "term"]))]
    table = table.assign(subject=table["subject"].where(~table["shared"], None))
    return table.drop(columns="shared").reset_index(drop=True)


def parameter_table(solution: Solution, **more: np.ndarray) -> pd.DataFrame:
    """Return ``subject, condition, model, parameter, term, estimate, low, high``."""
    estimate = estimates(solution, solution.z)
    low, high = np.where(np.isnan(estimate), np.nan, solution.intervals())
    return by_unit(solution, **more, estimate=estimate, low=low, high=high)


def group_table(parameters: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """Return each condition's one estimate, or its subjects' mean with a 95% interval by Student's t."""
    groups = parameters.groupby(["model", "parameter", "term", "condition"], sort=False)
    own, values = groups["subject"].count() > 0, groups["estimate"]
    mean, reach = values.mean(), values.sem() * special.stdtrit(values.count() - 1, 0.975)
    table = pd.DataFrame({"estimate": mean, "low": mean - reach, "high": mean + reach})
    table = table.where(groups["subject"].count() > 1, groups[["estimate", "low", "high"]].first(), axis=0)
    sizes = fits.groupby(["model", "condition"])["n_subjects"].sum()
    everyone = sizes.reindex(table.index.droplevel(["parameter", "term"])).to_numpy()
    return table.assign(n_subjects=values.count().where(own, everyone)).reset_index()


def pseudo_r2(log_likelihood: Any, chance: Any, perfect: Any = 0.0) -> Any:
    """Return McFadden's pseudo-R²: 0 at the log-likelihood of `chance`, and 1 at the `perfect` one."""
    return (log_likelihood - chance) / (perfect - chance)


def fit_table(solution: Solution) -> pd.DataFrame:
    """Return a row for each subject or, if parameters are shared, for each condition."""
    likelihood, s = solution.estimator.likelihood, solution.n_shared
    table = likelihood.units.assign(
        log_likelihood=-solution.cost,
        n_parameters=solution.informed[:, s:].sum(axis=1),
        n_subjects=1,
        converged=solution.converged,
    )
    if s:
        table = table.assign(common=solution.informed[:, :s].sum(axis=1))
        table = _joined(table.drop(columns="subject"))
    table = _criteria(table.astype({"subject": object}).assign(model=likelihood.design.model.name))
    return table.assign(**solution.extras)


def _joined(table: pd.DataFrame) -> pd.DataFrame:
    """Add up the fits of each condition, counting the `common` parameters once."""
    groups = table.groupby("condition", sort=False)
    sums = groups.sum(min_count=1).assign(converged=groups["converged"].all(), subject=None)
    return sums.assign(n_parameters=sums["n_parameters"] + groups["common"].first()).reset_index()


def _criteria(table: pd.DataFrame) -> pd.DataFrame:
    deviance, count = -2 * table["log_likelihood"], table["n_parameters"]
    table = table.assign(
        aic=deviance + 2 * count,
        bic=deviance + count * np.log(table["n_trials"].clip(lower=1)),
        pseudo_r2=pseudo_r2(table["log_likelihood"], *(table[name] for name in _BASELINES)),
    )
    names = "subject condition model log_likelihood n_trials aic bic n_parameters n_subjects"
    return table[[*names.split(), *_BASELINES, "pseudo_r2", "converged"]]


def compare(fits: pd.DataFrame) -> pd.DataFrame:
    """Return each model's totals, lowest AIC first, and the number of fits in which it has the lowest."""
    totals = ["log_likelihood", "n_trials", "n_parameters", "aic", "bic", *_BASELINES]
    totals += ["log_evidence"] * ("log_evidence" in fits)
    table = fits.groupby("model", sort=False)[totals].sum(min_count=1)
    chance, perfect = map(table.pop, _BASELINES)
    table = table.assign(
        delta_aic=table["aic"] - table["aic"].min(),
        delta_bic=table["bic"] - table["bic"].min(),
        pseudo_r2=pseudo_r2(table["log_likelihood"], chance, perfect),
    )
    for criterion in ("aic", "bic"):
        table[f"best_by_{criterion}"] = (
            winners(fits, criterion).value_counts().reindex(table.index, fill_value=0)
        )
    return table.sort_values("aic", kind="stable").reset_index()


def winners(fits: pd.DataFrame, criterion: str) -> pd.Series:
    """Return the best model for each subject or, if any model shares parameters, for each condition."""
    keys = ["condition"] if fits["subject"].isna().any() else ["subject", "condition"]
    totals = fits[fits["n_trials"] > 0].groupby([*keys, "model"], sort=False)[criterion].sum()
    return totals.unstack("model").idxmin(axis=1)
