"""How large each measure's effect is, how well a finite study knows it, and which of many is the largest."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize.elementwise import find_root
from scipy.special import nctdtr, ndtr

from crosslevel.linking.statistics import ERROR_RATE

MIN_NETWORKS = 4
MIN_DEFINED = 0.5
"""A measure is planned for only if it is defined for this share of the networks in both conditions."""

MOMENTS = ["mean", "versus_mean", "sd", "versus_sd", "defined", "versus_defined", "se", "df"]
"""``se`` is that of the difference between the means, and ``df`` says how well the variance is known."""
_DRAWS, _LARGE = 4000, 100


def between(values: pd.DataFrame, condition: str, versus: str) -> pd.DataFrame:
    """Return the `MOMENTS` of each column of `values`, whose rows are networks, in two conditions."""
    first, second = (values.xs(name, level="condition") for name in (condition, versus))
    variances, counts = (np.array([first.agg(how), second.agg(how)], float) for how in ("var", "count"))
    counts[counts < MIN_NETWORKS] = np.nan
    # Heavy tails make a variance less certain than its degrees of freedom say.
    tails = np.array([first.kurt(), second.kurt()], float).clip(0)
    doubt = (variances**2 * (2 / (counts - 1) + tails / counts)).sum(axis=0)
    with np.errstate(invalid="ignore"):
        df = 2 * variances.sum(axis=0) ** 2 / doubt
    defined, se = counts / [[len(first)], [len(second)]], np.sqrt((variances / counts).sum(axis=0))
    parts = first.mean(), second.mean(), *np.sqrt(variances), *defined, se, df
    return pd.DataFrame(dict(zip(MOMENTS, parts, strict=True)), values.columns)


def usable(moments: pd.DataFrame) -> pd.Series:
    """Return which measures vary between networks, and are defined for enough of them."""
    scale = moments[["mean", "versus_mean"]].abs().max(axis=1)
    defined = (moments[["defined", "versus_defined"]] >= MIN_DEFINED).all(axis=1)
    return np.isfinite(moments[MOMENTS]).all(axis=1) & defined & (spread(moments) > 1e-9 * scale)


def spread(moments: pd.DataFrame) -> pd.Series:
    """Return the root mean square of the two conditions' standard deviations."""
    return ((moments["sd"] ** 2 + moments["versus_sd"] ** 2) / 2) ** 0.5


def residuals(values: pd.DataFrame) -> pd.DataFrame:
    """Return each network's distance from the mean of its condition."""
    return values - values.groupby(level="condition").transform("mean")


@dataclass(frozen=True)
class Effects:
    """The standardised effects of several measures.

    Attributes
    ----------
    estimate, low, high : ndarray
        The 95% intervals hold for all the measures at once, and so for whichever is picked.
    errors : ndarray, shape (draws, measures)
        Sampling errors that the estimates could have, with their correlations.
    """

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, moments: pd.DataFrame, deviations: pd.DataFrame, rng: np.random.Generator) -> Self:
        """Return the effects of `moments`, given each network's `residuals` in a column for each row."""
        t = ((moments["mean"] - moments["versus_mean"]) / moments["se"]).to_numpy()
        unit, df = (moments["se"] / spread(moments)).to_numpy(), moments["df"].to_numpy()
        estimate = _noncentrality(t, df, 0.5)
        # One part of the error comes from the means, and one from the variances.
        errors = _like(deviations, rng) + estimate / np.sqrt(2 * df) * _like(residuals(deviations**2), rng)
        tail = ERROR_RATE / 2
        if len(moments) > 1:
            largest = np.abs(errors / np.sqrt(1 + estimate**2 / (2 * df))).max(axis=1)
            tail = min(tail, ndtr(-np.quantile(largest, 1 - ERROR_RATE)))
        low, high = _noncentrality(t, df, 1 - tail), _noncentrality(t, df, tail)
        return cls(estimate * unit, low * unit, high * unit, errors * unit)

    def scaled(self, factors: np.ndarray) -> Effects:
        """Return the effects, each multiplied by a positive factor."""
        return Effects(*(part * factors for part in (self.estimate, self.low, self.high, self.errors)))

    def best(self, weights: np.ndarray) -> tuple[int, float, np.ndarray]:
        """Pick the measure with the largest weighted effect, among those that are clearly not zero, if any.

        The largest of several estimates is too large. So each draw of the `errors` splits the study in two:
        the estimates plus the draw are those of one half, and the estimates less it are those of the other,
        which is independent. One half picks a measure and its direction, and the other measures it.

        Parameters
        ----------
        weights : ndarray
            Zero for a measure that is not in the running.

        Returns
        -------
        place : int
        effect : float
            What can be expected of it in a new experiment.
        wins : ndarray
            The share of draws that picked each measure.
        """
        clear = ((self.low > 0) | (self.high < 0)) & (weights > 0)
        running = np.flatnonzero(clear if clear.any() else weights > 0)
        place = int(running[np.argmax((np.abs(self.estimate) * weights)[running])])
        picking, measuring = ((self.estimate + sign * self.errors) * weights for sign in (1, -1))
        picked = np.abs(picking).argmax(axis=1)
        held_out = np.take_along_axis(np.sign(picking) * measuring, picked[:, None], axis=1).mean()
        size = abs(self.estimate[place])
        size = np.clip(held_out / weights[place], 0, size) if np.count_nonzero(weights) > 1 else size
        effect = np.clip(np.copysign(size, self.estimate[place]), self.low[place], self.high[place])
        return place, float(effect), np.bincount(picked, minlength=len(weights)) / len(picked)


def _noncentrality(t: np.ndarray, df: np.ndarray, below: float) -> np.ndarray:
    """Return the noncentrality at which a share `below` of the t distribution lies below `t`."""

    def excess(centre: np.ndarray, t: np.ndarray, df: np.ndarray) -> np.ndarray:
        share = nctdtr(df, centre, t)
        return np.where(np.isnan(share), centre < t, share) - below  # it underflows far in the tails

    # SciPy's own inverse is wrong near t = 0 and in the tails. Past _LARGE, the answer is proportional to t.
    factor = np.maximum(np.abs(t) / _LARGE, 1)
    t = t / factor
    reach = 8 + 6 * np.abs(t) / np.sqrt(df)
    return factor * find_root(excess, (t - reach, t + reach), args=(t, df), tolerances={"xatol": 1e-7}).x


def _like(deviations: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Return standard normal draws, in opposite pairs, that correlate as the columns of `deviations` do."""
    columns = deviations.fillna(0).to_numpy(float)
    root = np.linalg.qr(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300), mode="r")
    draws = rng.standard_normal((_DRAWS // 2, len(root))) @ root
    return np.concatenate([draws, -draws])
