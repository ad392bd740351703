"""Leaving out one trial at a time, by Pareto-smoothed importance sampling (Vehtari, Gelman & Gabry 2017)."""

import warnings

import numpy as np
from scipy import special

from crosslevel.abstractions.likelihood import Likelihood

MOST_DRAWS = 1000
UNRELIABLE = 0.7
"""The Pareto shape above which a trial's estimate cannot be trusted."""
_EVEN = 8.0  # weights of which none is this many times their mean have no tail to smooth
_CELLS = 4_000_000  # log-likelihoods held at a time


def leave_one_out(likelihood: Likelihood, z: np.ndarray) -> dict[str, np.ndarray]:
    """Return each unit's ``elpd_loo``, ``p_loo`` and ``n_unreliable``, from draws (draws, units, terms)."""
    z, counts = z[:: -(-len(z) // MOST_DRAWS)], likelihood.units["n_trials"].to_numpy()
    found, size = np.zeros((3, len(counts))), max(1, _CELLS // (len(z) * counts.max()))
    for first in range(0, len(counts), size):
        units = np.arange(first, min(first + size, len(counts)))
        each = pointwise(likelihood.pointwise(units, z[:, units]))
        found[:, units] = [np.bincount(np.repeat(units - first, counts[units]), x, len(units)) for x in each]
    return {"elpd_loo": found[0], "p_loo": found[1], "n_unreliable": found[2].astype(int)}


def pointwise(log_p: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each trial's score, effective parameters and unreliability, from shape (draws, trials)."""
    from arviz_stats.base import array_stats

    score = np.log(len(log_p)) - special.logsumexp(-log_p, axis=0)
    heavy, unreliable = score - log_p.min(axis=0) > np.log(_EVEN), np.zeros(len(score), bool)
    if heavy.any():
        with warnings.catch_warnings(action="ignore"):  # of tails that cannot be fitted, which are counted
            score[heavy], shape, _ = array_stats.loo(log_p.T[heavy, None])
        unreliable[heavy] = shape > UNRELIABLE
    return score, special.logsumexp(log_p, axis=0) - np.log(len(log_p)) - score, unreliable
