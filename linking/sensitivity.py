"""Slopes, curvature and interactions of factors that change together, as pure functions of tables.

Each quantity is regressed on a quadratic in the factors, over the design points' estimates. Every term is
scaled so that its coefficient is a change in the quantity's own unit.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from crosslevel.linking.space import Space
from crosslevel.linking.statistics import QUANTITY, half_width, simultaneous

_TERM = ["kind", "manipulation", "other"]
_SIZE = ["size", "se", "df", "low", "high"]
_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Quadratic:
    """The least-squares fit of a quadratic to values at some design points.

    Attributes
    ----------
    terms : DataFrame
        ``kind, manipulation, other`` of each term but the constant. A ``slope`` is the change from one end
        of a range to the other, with the other factors at their middles. A ``curvature`` is the middle's
        height above the line between the ends. An ``interaction`` is how much greater that change is at the
        top of the ``other`` factor's range than at its bottom.
    basis : ndarray
        The value of each term at each point.
    weights : ndarray
        Times the values, they give the coefficients. NaN for a term that these points cannot separate.
    hat : ndarray
        Times the values, it gives the fitted ones.
    """

    terms: pd.DataFrame
    basis: np.ndarray
    weights: np.ndarray
    hat: np.ndarray

    @classmethod
    def at(cls, space: Space, conditions: pd.Index | pd.Series) -> Self:
        """Prepare the fit at the points of `conditions`."""
        x = dict(zip(space.names, space.encode(space.points.loc[conditions]).T - 0.5, strict=True))
        columns = {("slope", name, ""): x[name] for name in x}
        columns |= {("curvature", n, ""): 1 - 4 * x[n] ** 2 for n in x if space.points[n].nunique() > 2}
        columns |= {("interaction", a, b): x[a] * x[b] for a, b in combinations(x, 2)}
        full = np.column_stack([np.ones(len(conditions)), *columns.values()])
        weights = np.linalg.pinv(full, rtol=_TOLERANCE)
        hat = full @ weights
        weights[np.diag(weights @ full) < 1 - _TOLERANCE] = np.nan
        return cls(pd.DataFrame(list(columns), columns=_TERM), full[:, 1:], weights[1:], hat)

    @property
    def freedom(self) -> np.ndarray:
        """One less each point's leverage; NaN where the fit must pass through the point."""
        left = 1 - np.diag(self.hat)
        return np.where(left > _TOLERANCE, left, np.nan)


def effects(estimates: pd.DataFrame, space: Space) -> pd.DataFrame:
    """Return the ``size`` of each `Quadratic` term for each quantity, with its 95% interval.

    In a crossed design the terms are contrasts of the cells, with Welch's standard error and Satterthwaite's
    degrees of freedom. Among sampled points, whatever a quadratic misses can leak into its terms, so the
    errors come from the residuals (HC3), which hold both that and the noise between subjects.

    Parameters
    ----------
    estimates : DataFrame
        As from `statistics.summarise`.
    space : Space

    Returns
    -------
    DataFrame
        A slope also has ``n_levels``, and Spearman's ``rank_correlation`` once other factors are taken out.
    """
    parts = []
    for key, rows in estimates.groupby(QUANTITY, sort=False):
        usable = rows.dropna(subset=["estimate"] if space.sampled else ["estimate", "se"])
        parts.append(_terms(usable, space).assign(**dict(zip(QUANTITY, key, strict=True))))
    columns = [*QUANTITY, *_TERM, *_SIZE, "rank_correlation", "n_levels"]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def second_order(terms: pd.DataFrame) -> pd.DataFrame:
    """Return the curvatures and interactions of `effects`. Scores and parameters are each one family."""
    rows = terms.loc[terms["kind"] != "slope", [*_TERM, *QUANTITY, *_SIZE]]
    families = (rows[rows["model"] != ""], rows[rows["model"] == ""])
    return pd.concat([simultaneous(part, "size", len(part)) for part in families], ignore_index=True)


def slopes(terms: pd.DataFrame, space: Space) -> pd.DataFrame:
    """Return the slopes of `effects` as `statistics.slopes` would, with their ``manipulation``.

    ``slope`` is the change across the range over its ``span``, on any scale. ``bend`` is whether the factor
    has a clear curvature or interaction, and ``spread`` is then how far it can move the quantity somewhere.
    """
    keys, clear = [*QUANTITY, "manipulation"], second_order(terms).query("moves")
    clear = clear.assign(reach=clear["size"].abs() / (1 + (clear["kind"] == "interaction")))
    mirrored = clear.assign(manipulation=clear["other"])
    reach = pd.concat([clear, mirrored]).groupby(keys, as_index=False)["reach"].sum()
    table = terms[terms["kind"] == "slope"].merge(reach, "left", keys)
    span = table["manipulation"].map(dict(zip(space.names, space.high - space.low, strict=True)))
    table = table.assign(
        span=span,
        spread=table["size"].abs() + table["reach"].astype(float).fillna(0),
        bend=table["reach"].notna(),
        **{column: table[column] / span for column in ("size", "se", "low", "high")},
    ).rename(columns={"size": "slope"})
    order = table["manipulation"].map(space.names.index).argsort(kind="stable")
    return table.iloc[order].drop(columns=["kind", "other", "reach"]).reset_index(drop=True)


def _terms(points: pd.DataFrame, space: Space) -> pd.DataFrame:
    fit = Quadratic.at(space, points["condition"])
    y, se, dfs = (points[column].to_numpy(float) for column in ("estimate", "se", "df"))
    y = y - y[:1]  # equal estimates give exactly zero
    size, residuals = fit.weights @ y, y - fit.hat @ y
    shares = (fit.weights * (residuals / fit.freedom if space.sampled else se)) ** 2
    variance = shares.sum(axis=1) if len(y) else np.full(len(size), np.nan)
    if space.sampled:
        df = np.full(len(size), np.round(np.nansum(fit.freedom)))
    else:
        df = np.divide(variance**2, shares**2 @ (1 / dfs), out=np.ones(len(size)), where=variance > 0)
    size = np.where(np.isnan(variance), np.nan, size)
    reach = half_width(np.sqrt(variance), df)
    table = fit.terms.assign(size=size, se=np.sqrt(variance), df=df, low=size - reach, high=size + reach)
    table["rank_correlation"], table["n_levels"] = np.nan, 0.0
    for index, name in enumerate(space.names):
        if np.isfinite(size[index]):
            own = ((table["manipulation"] == name) & (table["other"] == "")).to_numpy()
            partial = residuals + fit.basis[:, own] @ np.nan_to_num(size[own])
            pairs = pd.DataFrame({"x": fit.basis[:, index], "y": partial})
            table.loc[index, "rank_correlation"] = pairs.corr("spearman").round(12).loc["x", "y"]
            table.loc[index, "n_levels"] = pairs["x"].nunique()
    return table
