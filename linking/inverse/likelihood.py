"""How likely a person's or a group's variates are at each setting of the circuit.

Subjects scatter about the emulated mean with a covariance that is itself uncertain (inverse Wishart). One
person then follows Student's t, and a group's own scatter counts for more the larger the group is. The
emulator's error is common to a group, so it is added once, to the error of the group's mean.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.spatial.distance import cdist

from crosslevel.linking.emulator import Surface

TAILS = (4, 5, 7, 10, 15, 20, 30)
"""The degrees of freedom that are tried. None is higher, since the model of the noise is never exact."""
WIDTHS = (np.inf, 1.0, 0.6, 0.4, 0.25, 0.17, 0.1)
"""The distances, in ranges, over which the noise may be averaged."""
_SHRINKAGE = 8
"""The networks that the overall noise counts for in the local one."""


@dataclass(frozen=True)
class Moments:
    """What the emulator expects, with a row for each candidate setting or population.

    Attributes
    ----------
    mean, error : ndarray, shape (candidates, variates)
        The mean, and the variance of its error.
    noise : ndarray, shape (candidates, variates, variates)
        The covariance between subjects.
    """

    mean: np.ndarray
    error: np.ndarray
    noise: np.ndarray

    @cached_property
    def whitening(self) -> tuple[np.ndarray, np.ndarray]:
        """The matrices that give one subject's gap from the mean unit covariance, and its log determinant."""
        covariance = self.noise + _diagonal(self.error)
        return np.linalg.inv(np.linalg.cholesky(covariance)), _log_det(covariance)


class Noise:
    """The covariance of standardised `residuals` near each setting, since their correlations change too.

    It is a Gaussian-weighted average over the design, shrunk towards the overall one.

    Attributes
    ----------
    width, tails : float
        Those of `WIDTHS` and `TAILS` which best predict each residual from all the others.
    """

    def __init__(self, residuals: np.ndarray, x: np.ndarray) -> None:
        self._points, point, self._counts = np.unique(x, axis=0, return_inverse=True, return_counts=True)
        size, products = residuals.shape[1], residuals[:, :, None] * residuals[:, None]
        self._sums = np.zeros((len(self._points), size, size))
        np.add.at(self._sums, point, products)
        self._prior = _SHRINKAGE * (products.mean(axis=0) + 1e-6 * np.eye(size))
        fits: dict[tuple[float, int], float] = {}
        for width in WIDTHS:
            sums, counts = self._near(self._points, width)
            others = (sums[point] - products) / (counts[point] - 1)
            distances, volumes = _distances(residuals, others), _log_det(others)
            fits |= {(width, df): (_log_t(distances, size, df) - volumes / 2).sum() for df in TAILS}
        self.width, self.tails = max(fits, key=fits.__getitem__)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the covariance at each row of settings."""
        return np.divide(*self._near(x, self.width))

    def _near(self, x: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
        weights = np.exp(-cdist(x, self._points, "sqeuclidean") / (2 * width**2))
        counts = weights @ self._counts + _SHRINKAGE
        return np.tensordot(weights, self._sums, 1) + self._prior, counts[:, None, None]


def surface_of(values: np.ndarray, x: np.ndarray) -> Surface:
    """Emulate one quantity, given each network's value and settings."""
    points, point = np.unique(x, axis=0, return_inverse=True)
    known = pd.Series(values).groupby(point).agg(["mean", "var", "size"])
    return Surface(points, *known.to_numpy(float).T)


def members(mean: np.ndarray, diversity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two levels and their weights which, with the mean, stand for a Beta population.

    They have its mean and variance and, unless the range cuts one off, its skew and kurtosis.
    `diversity` is its standard deviation as a share of the largest possible, that of a population split
    between the two ends. Both results have the shape of `mean`, after a first axis of two.
    """
    size = 1 / diversity**2 - 1
    variance, skew, excess = stats.beta.stats(mean * size, (1 - mean) * size, moments="vsk")
    reach = np.sqrt(excess + 3 - 0.75 * skew**2)
    levels = np.clip(mean + np.sqrt(variance) * (skew / 2 + np.stack([-reach, reach])), 0, 1)
    return levels, variance / (np.abs(levels - mean) * (levels[1] - levels[0]))


class Likelihood:
    """The emulated distribution of variates.

    Parameters
    ----------
    z : ndarray, shape (networks, variates)
    x : ndarray, shape (networks, factors)
        Each network's settings, in the unit cube.
    inflation : float
        A factor on the variances.
    shrinkage : ndarray
        A factor on each variate's mean, which is zero over the whole design.

    Attributes
    ----------
    tails : int
        The degrees of freedom of the noise.
    """

    def __init__(self, z: np.ndarray, x: np.ndarray, inflation: float, shrinkage: np.ndarray) -> None:
        self._surfaces, self._inflation = [surface_of(column, x) for column in z.T], inflation
        mean, _, spread = self._emulated(x)
        self._noise = Noise((z - mean) / spread, x)
        self.tails, self._shrinkage = self._noise.tails, shrinkage

    def at(self, x: np.ndarray) -> Moments:
        """Return the moments at each row of settings."""
        mean, error, spread = self._emulated(x)
        noise = spread[:, :, None] * self._noise(x) * spread[:, None]
        return Moments(self._shrinkage * mean, self._inflation * error**2, self._inflation * noise)

    def over(self, x: np.ndarray, diversity: np.ndarray) -> Moments:
        """Return the moments of populations with mean settings `x`, adding up each factor's part."""
        centre, (levels, weights) = self.at(x), members(x, diversity)
        moved = np.where(np.eye(x.shape[1], dtype=bool), levels[..., None], x[:, None])
        changes = np.empty((*levels.shape, len(self._surfaces)))
        for k, surface in enumerate(self._surfaces):
            means = surface.predict_mean(moved.reshape(-1, x.shape[1]))
            changes[..., k] = self._shrinkage[k] * means.reshape(levels.shape) - centre.mean[:, k, None]
        shifts = (weights[..., None] * changes).sum(axis=0)
        scatter = ((weights[..., None] * changes).mT @ changes).sum(axis=0) - shifts.mT @ shifts
        return Moments(centre.mean + shifts.sum(axis=1), centre.error, centre.noise + scatter)

    def of_person(self, z: np.ndarray, moments: Moments) -> np.ndarray:
        """Return the log-likelihood of one subject's variates under each candidate."""
        whitening, volumes = moments.whitening
        gaps = np.einsum("nij,nj->ni", whitening, z - moments.mean)
        return _log_t(np.einsum("ni,ni->n", gaps, gaps), len(z), self.tails) - volumes / 2

    def of_group(self, z: np.ndarray, moments: Moments) -> np.ndarray:
        """Return the log-likelihood of rows of variates under each candidate population, up to a constant."""
        (count, size), (expected, seen) = z.shape, self._sums(z, moments)
        df, scale = self.tails + count - 1, self.error_of_mean(z, moments)
        scatter = (self.tails + size - 1) * _log_det(expected) - (df + size - 1) * _log_det(seen)
        distances = _distances(z.mean(axis=0) - moments.mean, scale)
        return (scatter - _log_det(scale) - (df + size) * np.log1p(distances / df)) / 2

    def error_of_mean(self, z: np.ndarray, moments: Moments) -> np.ndarray:
        """Return the covariance of a group's mean about each candidate's."""
        return self._sums(z, moments)[1] / ((self.tails + len(z) - 1) * len(z)) + _diagonal(moments.error)

    def _emulated(self, x: np.ndarray) -> np.ndarray:
        """Return each variate's mean, the standard error of that, and its standard deviation."""
        found = np.empty((3, len(x), len(self._surfaces)))
        for k, surface in enumerate(self._surfaces):
            found[..., k] = *surface.predict(x), surface.spread(x) + 1e-6
        return found

    def _sums(self, z: np.ndarray, moments: Moments) -> tuple[np.ndarray, np.ndarray]:
        """Return the sums of squares and products that the emulator is worth, and those plus the group's."""
        expected, own = (self.tails - 2) * moments.noise, z - z.mean(axis=0)
        return expected, expected + own.T @ own


def _log_t(distances: np.ndarray, size: int, df: float) -> np.ndarray:
    """Return the log density of a multivariate t of unit covariance, at squared distances from its centre."""
    constant = (
        special.gammaln((df + size) / 2) - special.gammaln(df / 2) - size / 2 * np.log((df - 2) * np.pi)
    )
    return constant - (df + size) / 2 * np.log1p(distances / (df - 2))


def _distances(gaps: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    return (gaps * np.linalg.solve(covariances, gaps[..., None])[..., 0]).sum(axis=1)


def _diagonal(variances: np.ndarray) -> np.ndarray:
    return variances[..., None] * np.eye(variances.shape[-1])


def _log_det(matrices: np.ndarray) -> np.ndarray:
    return np.linalg.slogdet(matrices)[1]
