"""Posteriors under a uniform prior on the unit cube, by adaptive multiple importance sampling."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from crosslevel.core.seeds import stream

DRAWS = 2_000
_BATCH = 1_000
_ROUNDS = 50
_EDGE = 1e-6


@dataclass(frozen=True)
class Posterior:
    """`DRAWS` rows of `draws` in the unit cube, which are worth `effective` independent ones."""

    draws: np.ndarray
    effective: float


def cloud(size: int, power: int) -> np.ndarray:
    """Return 2 to the `power` points that fill a cube of `size` dimensions evenly."""
    return stats.qmc.Sobol(size, rng=stream(0, "cloud")).random_base2(power).clip(_EDGE, 1 - _EDGE)


def sample(
    log_likelihood: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    at_start: np.ndarray,
    rng: np.random.Generator,
    enough: float,
) -> Posterior:
    """Weigh points of the prior, and add more where the likelihood is high until there are `enough`.

    Parameters
    ----------
    log_likelihood : callable
        Of rows of points.
    start, at_start : ndarray
        A `cloud`, and the log-likelihood there.
    rng : numpy.random.Generator
    enough : float
        The effective number of draws at which to stop.
    """
    points, found, logs, proposals = start, at_start, at_start, list[Any]()
    while effective(logs) < enough and len(proposals) < _ROUNDS:
        # Proposals are made on the probit scale, where the prior is standard normal.
        proposals.append(_proposal(special.ndtri(points), found, logs - found))
        new = special.ndtr(proposals[-1].rvs(_BATCH, rng).reshape(_BATCH, -1)).clip(_EDGE, 1 - _EDGE)
        points, found = np.vstack([points, new]), np.concatenate([found, log_likelihood(new)])
        probits = special.ndtri(points)
        prior = -(probits**2 + np.log(2 * np.pi)).sum(axis=1) / 2
        offered = [prior + np.log(len(start) / _BATCH), *(q.logpdf(probits) for q in proposals)]
        logs = found + prior - special.logsumexp(offered, axis=0)
    return Posterior(points[resample(logs, rng)], effective(logs))


def effective(logs: np.ndarray) -> float:
    """Return Kish's effective number of draws, given the logarithms of their weights."""
    return 1 / (special.softmax(logs) ** 2).sum()


def resample(logs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `DRAWS` indices, in proportion to the weights and in random order."""
    ladder = (np.arange(DRAWS) + rng.random()) / DRAWS
    return rng.permutation(special.softmax(logs).cumsum().searchsorted(ladder).clip(max=len(logs) - 1))


def interval(draws: np.ndarray, level: float) -> np.ndarray:
    """Return rows of each column's lower and upper end.

    The interval has equal tails, unless a shorter one starts at an end of the range.
    """
    tail = (1 - level) / 2
    low, high, first, last = np.quantile(draws, [tail, 1 - tail, 1 - level, level], axis=0)
    options = np.array([[low, high], [0 * last, last], [first, 0 * first + 1]])
    return np.take_along_axis(options, np.diff(options, axis=1).argmin(axis=0)[None], axis=0)[0]


def _proposal(probits: np.ndarray, found: np.ndarray, base: np.ndarray) -> Any:
    """Fit Student's t to the posterior, flattened if too few points carry its weight."""
    wanted, power = min(8 * probits.shape[1] + 10, effective(base) / 2), 1.0
    if effective(base + found) < wanted:
        power = optimize.brentq(lambda power: effective(base + power * found) - wanted, 0, 1, rtol=1e-3)
    weights = special.softmax(base + power * found)
    shape = np.atleast_2d(np.cov(probits.T, aweights=weights))
    return stats.multivariate_t(weights @ probits, shape + 1e-10 * np.eye(len(shape)), df=8)
