"""Estimates, slopes and contrasts with their intervals, as pure functions of tables.

Every condition has its own subjects, so a slope or a contrast is a weighted sum of independent estimates.
Its interval takes Welch's standard error and Student's t on the smallest group's degrees of freedom, which
keeps its coverage with few subjects and unequal variances, where Satterthwaite's approximation does not.
"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtrit

ERROR_RATE = 0.05
MIN_LEVELS_FOR_SLOPE = 3

QUANTITY = ["task", "model", "parameter", "term"]
"""The columns that name what is measured. A behavioural score has an empty `model`."""

_INTERVAL = ["se", "df", "low", "high"]
_SLOPE = ["slope", *_INTERVAL, "span", "rank_correlation", "n_levels", "spread", "bend"]


def summarise(samples: pd.DataFrame) -> pd.DataFrame:
    """Return each quantity's estimate in each condition, with its standard error and 95% interval.

    Parameters
    ----------
    samples : DataFrame
        The `QUANTITY` columns, ``condition`` and ``value``: a row for each subject. For a pooled
        estimate, a row for each between-subject bootstrap draw, with the estimate itself in ``pooled``,
        and with ``n_subjects`` and the fit's ``n_parameters`` (by default 1).
    """
    keys = [*QUANTITY, "condition"]
    numbers = ["value", "pooled", "n_subjects", "n_parameters"]
    full = samples.reindex(columns=[*keys, *numbers]).astype(dict.fromkeys(numbers, float))
    groups = full.groupby(keys, sort=False)
    count, point = groups["value"].count(), groups["pooled"].first()
    pooled = point.notna()
    n = groups["n_subjects"].first().where(pooled, count)
    # Fitting p parameters to n subjects hides about p / n of their variation (the sandwich's HC1 correction).
    spare = (n - groups["n_parameters"].first().fillna(1)).clip(lower=1)
    variance = groups["value"].var() * (n / spare).where(pooled, 1 / n)
    # A finite number of draws adds noise to the variance.
    df = (1 / (1 / (n - 1) + 1 / (count - 1))).where(pooled, n - 1)
    table = pd.DataFrame(
        {"estimate": point.fillna(groups["value"].mean()), "se": np.sqrt(variance), "df": df, "n_subjects": n}
    )
    table = table.astype({"n_subjects": int}).reset_index()
    reach = half_width(table["se"], table["df"])
    return table.assign(low=table["estimate"] - reach, high=table["estimate"] + reach)


def half_width(
    se: np.ndarray | pd.Series | float, df: np.ndarray | pd.Series | float, family: int = 1
) -> np.ndarray:
    """Return half the width of intervals such that `family` of them all cover at least 95% of the time."""
    return np.asarray(-se * stdtrit(df, ERROR_RATE / 2 / max(family, 1)))


def slopes(estimates: pd.DataFrame, levels: Mapping[str, float]) -> pd.DataFrame:
    """Return the least-squares slope of each quantity over the levels of one factor.

    Parameters
    ----------
    estimates : DataFrame
        As from `summarise`.
    levels : mapping of str to float
        The factor's level in each of its conditions.

    Returns
    -------
    DataFrame
        ``slope`` (per unit of the factor) with ``se``, ``df``, ``low`` and ``high``; ``span``, the range of
        the levels; Spearman's ``rank_correlation``; ``n_levels``; ``spread``, the range of the estimates;
        and ``bend``, whether some level lies clearly off the line. A slope needs three usable levels.
    """
    rows = []
    for key, group in _within(estimates, list(levels)).groupby(QUANTITY, sort=False):
        usable = group.dropna(subset=["estimate", "se"])
        x = np.array([levels[condition] for condition in usable["condition"]], float)
        line = _line(x, usable) if len(x) >= MIN_LEVELS_FOR_SLOPE else {"bend": False}
        rows.append(dict(zip(QUANTITY, key, strict=True)) | line | {"n_levels": len(x)})
    return pd.DataFrame(rows, columns=[*QUANTITY, *_SLOPE]).astype(dict.fromkeys(_SLOPE[:-1], float))


def contrasts(estimates: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """Return each quantity's ``difference`` for each pair of conditions: ``condition`` less ``versus``."""
    rows = []
    for key, group in _within(estimates, conditions).groupby(QUANTITY, sort=False):
        usable = group.dropna(subset=["estimate", "se"]).set_index("condition")
        for first, second in combinations([c for c in conditions if c in usable.index], 2):
            found = _weighted_sum(np.array([-1.0, 1.0]), usable.loc[[first, second]])
            rows.append((*key, second, first, *found))
    return pd.DataFrame(rows, columns=[*QUANTITY, "condition", "versus", "difference", *_INTERVAL])


def simultaneous(table: pd.DataFrame, column: str, family: int) -> pd.DataFrame:
    """Add intervals of `column` that allow for `family` comparisons (Bonferroni), and ``moves``."""
    centre = table[column].astype(float)
    reach = half_width(table["se"].astype(float), table["df"].astype(float), family)
    return table.assign(
        simultaneous_low=centre - reach, simultaneous_high=centre + reach, moves=centre.abs() > reach
    )


def dissociation(
    first: pd.DataFrame, second: pd.DataFrame, margins: tuple[float, float], levels: Mapping[str, float]
) -> dict[str, float]:
    """Return how much further one quantity moves across a sweep than another, each in units of its margin.

    Parameters
    ----------
    first, second : DataFrame
        The samples (see `summarise`) of two quantities of one fit. Their ``replicate`` column pairs
        subjects or draws, which carries the correlation between the two estimates into the interval.
    margins : tuple of float
    levels : mapping of str to float

    Returns
    -------
    dict
        ``change`` and ``against_change``, and ``difference``, the first's size less the second's; each
        with ``_low`` and ``_high``.
    """

    def change(name: str, samples: pd.DataFrame, margin: float) -> dict[str, float]:
        line = slopes(summarise(samples), levels).reindex([0]).iloc[0]
        ends = {"": "slope", "_low": "low", "_high": "high"}
        return {name + suffix: float(line[column] * line["span"] / margin) for suffix, column in ends.items()}

    found = change("change", first, margins[0]) | change("against_change", second, margins[1])
    a, b = (part.set_index(["condition", "replicate"]) for part in (first, second))
    weight_a = np.copysign(1 / margins[0], found["change"])
    weight_b = np.copysign(1 / margins[1], found["against_change"])
    numbers = [column for column in ("value", "pooled") if column in a]
    a[numbers] = weight_a * a[numbers] - weight_b * b[numbers].reindex(a.index)
    return found | change("difference", a.reset_index(), 1.0)


def _within(estimates: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    return estimates[estimates["condition"].isin(conditions)]


def _weighted_sum(weights: np.ndarray, estimates: pd.DataFrame) -> tuple[float, float, float, float, float]:
    """Return the value, standard error, degrees of freedom and interval of a contrast with these weights."""
    y, se, dfs = (estimates[column].to_numpy(float) for column in ("estimate", "se", "df"))
    value = float(weights @ (y - y[0]))  # equal estimates give exactly zero
    error, df = float(np.linalg.norm(weights * se)), float(dfs.min())
    reach = float(half_width(error, df))
    return value, error, df, value - reach, value + reach


def _line(x: np.ndarray, estimates: pd.DataFrame) -> dict[str, float | bool]:
    y, se, df = (estimates[column].to_numpy(float) for column in ("estimate", "se", "df"))
    centred = x - x.mean()
    weights = centred / (centred @ centred)
    to_residuals = np.eye(len(x)) - 1 / len(x) - np.outer(centred, weights)
    reach = half_width(np.sqrt(to_residuals**2 @ se**2), df.min(), family=len(x))
    return dict(zip(["slope", *_INTERVAL], _weighted_sum(weights, estimates), strict=True)) | {
        "span": float(np.ptp(x)),
        "rank_correlation": pd.DataFrame({"x": x, "y": y}).corr("spearman").round(12).loc["x", "y"],
        "spread": float(np.ptp(y)),
        "bend": bool((np.abs(to_residuals @ (y - y[0])) > reach + 1e-12).any()),
    }
