"""The tidy tables of a hierarchical fit."""

from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions import summaries
from crosslevel.abstractions.design import QUANTITY
from crosslevel.abstractions.hierarchy.posterior import Posterior


def summarise(draws: np.ndarray, name: str = "estimate") -> dict[str, np.ndarray]:
    """Return the median, 95% interval and probability of being positive, of draws (chains, draws, ...)."""
    centre, low, high = np.quantile(draws, [0.5, 0.025, 0.975], axis=(0, 1))
    positive = np.where(np.isnan(centre), np.nan, (draws > 0).mean(axis=(0, 1)))
    return {name: centre, "low": low, "high": high, "probability": positive}


def group_draws(posterior: Posterior) -> tuple[pd.DataFrame, np.ndarray]:
    """Return each quantity in each condition, and its draws: NaN if no trial of the condition bears on it."""
    design, population = posterior.estimator.likelihood.design, posterior.population
    known = np.array([posterior.informed[group].any(axis=0) for group in posterior.groups])
    values = posterior.quantities(np.where(known, posterior.hyper.mean, np.nan)).swapaxes(2, 3)
    fitted = posterior.estimator.likelihood.units["n_trials"].to_numpy() > 0
    sizes = {"condition": population.conditions, "n_subjects": [fitted[g].sum() for g in posterior.groups]}
    labels = design.quantities().assign(model=design.model.name).merge(pd.DataFrame(sizes), how="cross")
    return labels[[*QUANTITY, "condition", "n_subjects", "shared"]], values.reshape(*values.shape[:2], -1)


def group(posterior: Posterior) -> pd.DataFrame:
    """Return the value of each quantity for the typical subject of each condition."""
    labels, draws = group_draws(posterior)
    table = labels.assign(**summarise(draws))
    table["mean"] = np.where(table["estimate"].isna(), np.nan, _means(posterior).T.ravel())
    columns = ["condition", "estimate", "low", "high", "n_subjects", "probability", "mean", "shared"]
    return table[[*QUANTITY, *columns]]


def _means(posterior: Posterior) -> np.ndarray:
    """Return the posterior median of each term's mean over a population, by Gauss-Hermite quadrature."""
    design, hyper = posterior.estimator.likelihood.design, posterior.hyper
    spread = np.pad(hyper.spread, [(0, 0)] * 3 + [(posterior.n_shared, 0)])
    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    parts = (w * design.values(hyper.mean + x * spread)[0] for x, w in zip(nodes, weights, strict=True))
    return np.median(design.report(np.asarray(sum(parts)) / weights.sum()), axis=(0, 1))


def differences(posterior: Posterior, reference: int = 0) -> pd.DataFrame:
    """Return each condition's group values less those of the condition at place `reference`."""
    labels, draws = group_draws(posterior)
    names, subjects = posterior.population.conditions, posterior.estimator.likelihood.units["subject"]
    draws = draws.reshape(*draws.shape[:2], -1, len(names))
    apart = (draws - draws[..., [reference]]).reshape(*draws.shape[:2], -1)
    who = {name: set(subjects.iloc[units]) for name, units in zip(names, posterior.groups, strict=True)}
    base, others = who[names[reference]], [who[name] for name in labels["condition"]]
    table = labels[[*QUANTITY, "condition"]].assign(
        reference=names[reference],
        **summarise(apart, "difference"),
        n_subjects=[len(base | other) for other in others],
        paired=[bool(base & other) for other in others],
    )
    return table[(table["condition"] != names[reference]) & table["difference"].notna()]


def population_draws(posterior: Posterior) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the spreads, correlations and covariates' slopes, and their draws on the unbounded scale."""
    design: Any = posterior.estimator.likelihood.design
    table = posterior.numbers().assign(model=design.model.name)
    scales = np.array([term.parameter.prior_sd for term in design.free])[table["place"]]
    values = posterior.hyper.flat() * np.where(table["statistic"] == "correlation", 1, scales)
    kept = posterior.informed.any(axis=0)[table["place"]] & (table["statistic"] != "mean").to_numpy()
    return table.loc[kept, [*QUANTITY, "condition", "statistic"]].reset_index(drop=True), values[..., kept]


def population(posterior: Posterior) -> pd.DataFrame:
    """Return the summary of `population_draws`."""
    labels, values = population_draws(posterior)
    return labels.assign(**summarise(values))


def diagnostics(posterior: Posterior) -> pd.DataFrame:
    """Return R-hat and the effective draws of every number that was sampled."""
    likelihood, convergence = posterior.estimator.likelihood, posterior.convergence
    own = [(t.parameter.name, t.term, "value") for t in likelihood.design.free[posterior.n_shared :]]
    subjects = likelihood.units[["subject", "condition"]].astype(object)
    subjects = subjects.merge(pd.DataFrame(own, columns=["parameter", "term", "statistic"]), how="cross")
    parts = zip((posterior.numbers(), subjects), (convergence.group, convergence.subjects), strict=True)
    table = pd.concat(
        part.assign(**{k: v.ravel() for k, v in found._asdict().items()}) for part, found in parts
    )
    columns = ["subject", "condition", *QUANTITY, "statistic", "r_hat", "ess_bulk", "ess_tail"]
    return table.assign(model=likelihood.design.model.name)[columns]


def draws(posterior: Posterior) -> pd.DataFrame:
    """Return every draw of the group values."""
    labels, values = group_draws(posterior)
    chain, draw = (index.ravel() + 1 for index in np.indices(values.shape[:2]))
    table = labels[[*QUANTITY, "condition"]].merge(pd.DataFrame({"chain": chain, "draw": draw}), how="cross")
    return table.assign(value=np.moveaxis(values, 2, 0).ravel()).dropna(subset="value")


def comparison(fits: pd.DataFrame, posteriors: dict[str, Posterior]) -> pd.DataFrame:
    """Return each model's totals, best by leave-one-out first, with errors from the subjects' differences."""
    table = summaries.compare(fits).set_index("model")
    totals = fits.groupby("model")[["elpd_loo", "p_loo", "n_unreliable"]].sum()
    table = table.drop(columns=totals.columns, errors="ignore").join(totals)
    table = table.sort_values("elpd_loo", ascending=False, kind="stable")
    subjects = next(iter(posteriors.values())).estimator.likelihood.units["subject"].to_numpy()
    each = pd.DataFrame({name: p.loo["elpd_loo"] for name, p in posteriors.items()}).groupby(subjects).sum()
    behind = each.rsub(each[table.index[0]], axis=0)
    return table.assign(
        looic=-2 * table["elpd_loo"],
        delta_elpd=behind.sum(),
        delta_elpd_se=behind.std() * np.sqrt(len(each)),
        converged=[posteriors[name].convergence.converged for name in table.index],
    ).reset_index()
