"""Scores that are not means: d′, slopes, psychometric and learning curves, and the stop-signal time."""

import functools
import math
from statistics import NormalDist
from typing import Any

import numpy as np

STOPPING = (0.25, 0.75)
"""The shares of failed stops between which the stop-signal reaction time is estimated."""
_SLOPES = (0.3, 8.0)
_LEARNED = 3.0  # the gain in log-likelihood over guessing that shows learning


def detection(signal: np.ndarray, noise: np.ndarray) -> tuple[float, float]:
    """Return d′ and the criterion, given whether each go and each no-go trial had a response.

    Half a trial is added to each cell, so that a perfect score is finite.
    """
    if not (len(signal) and len(noise)):
        return math.nan, math.nan
    hits, alarms = (NormalDist().inv_cdf((np.sum(x) + 0.5) / (len(x) + 1)) for x in (signal, noise))
    return hits - alarms, -(hits + alarms) / 2


def weibull(coherence: np.ndarray, threshold: float, slope: float) -> np.ndarray:
    """Return the probability of a correct choice, which is 0.5 at no coherence and 0.816 at `threshold`."""
    return 1 - 0.5 * np.exp(-((coherence / threshold) ** slope))


def fit_weibull(coherence: np.ndarray, correct: np.ndarray) -> tuple[float, float]:
    """Return the maximum-likelihood threshold and slope of `weibull`. NaN in `correct` is no response.

    Both are NaN with fewer than three coherences above zero, or if the threshold lies outside them.
    """
    from scipy.optimize import minimize

    used = (coherence > 0) & ~np.isnan(correct)
    levels, index, counts = np.unique(coherence[used], return_inverse=True, return_counts=True)
    if len(levels) < 3:
        return math.nan, math.nan
    right = np.bincount(index, correct[used])

    def cost(logs: np.ndarray) -> float:
        power = (levels / np.exp(logs[0])) ** np.exp(logs[1])
        return (counts - right) @ power - right @ np.log1p(-0.5 * np.exp(-power))

    start = min((np.log([level, 1]) for level in np.geomspace(levels[0], levels[-1], 12)), key=cost)
    found = minimize(cost, start, bounds=np.log([(levels[0] / 2, levels[-1] * 2), _SLOPES]))
    threshold, slope = np.exp(found.x)
    return (threshold, slope) if levels[0] <= threshold <= levels[-1] else (math.nan, math.nan)


def ssrt(go: np.ndarray, stop: np.ndarray, delay: np.ndarray, fixed: bool = False) -> float:
    """Return the stop-signal reaction time in seconds, by integration.

    Parameters
    ----------
    go, stop : ndarray
        The response times of go and stop trials, in seconds; NaN without a response. An omission on a go
        trial counts as the slowest response.
    delay : ndarray
        Each stop trial's delay, in seconds.
    fixed : bool
        Whether the delays were set in advance. Each then gives an estimate, and these are averaged.

    Returns
    -------
    float
        NaN if failed stops are slower than go responses, or their share lies outside `STOPPING`.
    """
    failed = ~np.isnan(stop)
    if np.isnan(go).all() or not failed.any() or stop[failed].mean() > np.nanmean(go):
        return math.nan
    ordered = np.sort(np.nan_to_num(go, nan=np.nanmax(go)))
    found = [
        ordered[max(round(failed[rows].mean() * len(go)), 1) - 1] - delay[rows].mean()
        for rows in ([delay == level for level in np.unique(delay)] if fixed else [np.ones(len(stop), bool)])
        if STOPPING[0] <= failed[rows].mean() <= STOPPING[1]
    ]
    return float(np.mean(found)) if found else math.nan


def slope(x: Any, y: Any) -> float:
    """Return the least-squares rise in `y` for each unit of `x`, over the pairs without NaN."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    known = ~np.isnan(x + y)
    x, y = x[known], y[known]
    if not len(x) or not np.ptp(x):
        return math.nan
    return float((x - x.mean()) @ y / (len(x) * x.var()))


@functools.lru_cache(maxsize=2)
def _sigmoids(length: int, chance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a grid of learning curves, their log odds, and the logarithms of their rates of error."""
    middles, widths = np.linspace(0, length * 5 / 6, 36), np.geomspace(1, max(length / 2, 2), 12)
    rise = 1 + np.tanh((np.arange(length) - middles[:, None, None]) / (2 * widths[:, None]))
    rise = (rise - rise[..., :1]) / (2 - rise[..., :1])
    curves = chance + np.outer(np.linspace(0, 0.99 - chance, 14), rise).reshape(-1, length)
    return curves, np.log(curves / (1 - curves)).astype(np.float32), np.log1p(-curves).astype(np.float32)


def learning_curve(correct: np.ndarray, chance: float) -> np.ndarray:
    """Return each trial's accuracy on the likeliest sigmoid that starts at `chance`. NaN is no response.

    Its middle, width and top are searched on a grid, since the likelihood has many peaks. It stays at
    chance unless another curve is about 20 times likelier.
    """
    step = -(-len(correct) // 400)  # longer sessions are binned
    bins = np.arange(len(correct)) // step
    curves, odds, wrong = _sigmoids(int(bins[-1]) + 1, chance)
    right, answered = (np.bincount(bins, x).astype(np.float32) for x in (correct == 1, ~np.isnan(correct)))
    # BLAS would spend longer on starting threads.
    likelihood = np.einsum("ct,t->c", odds, right) + np.einsum("ct,t->c", wrong, answered)
    return curves[likelihood.argmax() if likelihood.max() - likelihood[0] > _LEARNED else 0][bins]
