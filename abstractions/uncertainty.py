"""Intervals: from curvature for a subject's own terms, and from variation between subjects if shared."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import special

from crosslevel.abstractions.estimation import Estimator, Groups
from crosslevel.abstractions.profiles import limit_points

_STEP = 1e-4
_LEAST_CURVATURE = 1e-6  # a flat direction gets an interval that spans the parameter's range
_POINTS = 1024
_Z95 = 1.959963984540054


@dataclass(frozen=True)
class Solution:
    """One model's estimates, and the shape of each unit's likelihood around them, on the unbounded scale.

    Attributes
    ----------
    estimator : Estimator
    groups : sequence of ndarray
        The units of each condition.
    z, gradient : ndarray, shape (units, free terms)
    cost, converged : ndarray, shape (units,)
        `cost` is the negative log-likelihood.
    hessian : ndarray, shape (units, free terms, free terms)
    """

    estimator: Estimator
    groups: Groups
    z: np.ndarray
    converged: np.ndarray
    cost: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray

    @classmethod
    def find(cls, estimator: Estimator, groups: Groups, starts: np.ndarray) -> Solution:
        """Fit, then take each unit's Hessian by central differences of its exact gradient."""
        found, order = estimator.solve(groups, starts), np.argsort(np.concatenate(groups))
        z, (count, size) = found.x[order], found.x.shape
        shifts = _STEP * np.vstack([np.zeros((1, size)), np.eye(size), -np.eye(size)])
        points = (z[:, None] + shifts).reshape(count * len(shifts), size)
        cost, gradient = estimator.likelihood.cost(np.repeat(np.arange(count), len(shifts)), points)
        gradient = np.nan_to_num(gradient, posinf=0, neginf=0).reshape(count, len(shifts), size)
        hessian = (gradient[:, 1 : size + 1] - gradient[:, size + 1 :]) / (2 * _STEP)
        hessian = (hessian + hessian.swapaxes(1, 2)) / 2
        return cls(
            estimator, groups, z, found.converged[order], cost[:: len(shifts)], gradient[:, 0], hessian
        )

    @property
    def n_shared(self) -> int:
        """The number of shared terms, which come first."""
        return self.estimator.likelihood.design.n_shared

    @functools.cached_property
    def informed(self) -> np.ndarray:
        """Whether the data bear on each unit's terms at all. A learning rate without feedback is not."""
        # Asked near the prior's centre, since at a bound the slope of any term can vanish.
        probe = np.minimum(np.linspace(0.1, 0.3, self.z.shape[1]), self.estimator.likelihood.ceilings)
        informed = np.abs(self.estimator.likelihood.cost(np.arange(len(probe)), probe)[1]) > 1e-10
        for group in self.groups:
            informed[group, : self.n_shared] = informed[group, : self.n_shared].any(axis=0)
        return informed

    @property
    def extras(self) -> dict[str, np.ndarray]:
        """Further columns of ``fits``, with a value for each unit."""
        return {}

    def failures(self) -> list[str]:
        """Return why fits did not converge, if the method knows more than that they did not."""
        return []

    def sample(self, count: int) -> np.ndarray:
        """Return values of `z` to simulate with, shape (count, units, free terms): here, the estimate."""
        return np.broadcast_to(self.z, (count, *self.z.shape))

    def intervals(self) -> np.ndarray:
        """Return the 95% limits of each unit's reported quantities, shape (2, units, quantities)."""
        design, s = self.estimator.likelihood.design, self.n_shared
        limits = np.empty((2, len(self.z), len(design.reported())))
        for group in self.groups if self.z.size else ():
            own, follow, bread = self._curvatures(group)
            shared = bread
            if s and (n := len(group)) > 1:
                # A sandwich by subject. The prior joins its filling, so that weak data leave a wide interval.
                scores = self._scores(group)
                filling = scores.T @ scores * n / (n - 1) + max(
                    self.estimator.prior, _LEAST_CURVATURE
                ) * np.eye(s)
                shared = bread @ filling @ bread * (special.stdtrit(n - 1, 0.975) / _Z95) ** 2
            carry = np.concatenate([np.tile(np.eye(s), (len(group), 1, 1)), follow], axis=1)
            covariance = carry @ shared @ carry.swapaxes(1, 2)
            covariance[:, s:, s:] += own
            count = len(group) if own.size else 1
            for first in range(0, count, 256):
                rows = slice(first, min(first + 256, count))
                limits[:, group[rows]] = self._limits(self.z[group[rows]], covariance[rows])
            if not own.size:
                z, reach = self.z[group[0]], _Z95 * np.sqrt(np.diag(shared))
                reached = design.report(
                    design.values(limit_points(self.estimator, group, z, bread, reach))[0]
                )
                ends = np.vstack([limits[:, group[0]], reached])
                limits[:, group[0]] = ends.min(axis=0), ends.max(axis=0)
            limits[:, group[count:]] = limits[:, group[:1]]
        return limits

    def resample(self, group: np.ndarray, picks: np.ndarray, exact: bool) -> np.ndarray:
        """Return the shared estimates for resampled subjects, where each row of `picks` indexes `group`.

        Unless `exact`, each is one Newton step from the estimate, which needs no further likelihoods.
        """
        s, scores, bread = self.n_shared, self._scores(group), self._curvatures(group)[2]
        if exact:
            found = self.estimator.refine(list(group[picks]), self.z[group[picks].ravel()], bread)
            return found.x[:: len(group), :s]
        return self.z[group[0], :s] - np.array([scores[rows].sum(axis=0) for rows in picks]) @ bread

    def _scores(self, group: np.ndarray) -> np.ndarray:
        scores = self.gradient[group, : self.n_shared]
        return scores - scores.mean(axis=0)

    def _curvatures(self, group: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return own terms' inverse Hessians, how they follow the shared ones, and the profile's inverse."""
        hessian, s = self.hessian[group], self.n_shared
        own = self._inverse(hessian[:, s:, s:])
        follow = -own @ hessian[:, s:, :s]
        return own, follow, self._inverse((hessian[:, :s, :s] + hessian[:, :s, s:] @ follow).sum(axis=0))

    def _inverse(self, hessian: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(hessian)
        values = np.maximum(values + self.estimator.prior, _LEAST_CURVATURE)
        return (vectors / values[..., None, :]) @ vectors.swapaxes(-1, -2)

    def _limits(self, z: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Carry a normal through the bounds: exactly for a term, and by fixed sample points if derived."""
        design = self.estimator.likelihood.design
        reach = _Z95 * np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        limits = design.report(design.values(np.stack([z - reach, z + reach]))[0])
        if limits.shape[2] > (size := z.shape[1]):
            values, vectors = np.linalg.eigh(covariance)
            root = vectors * np.sqrt(np.maximum(values, 0))[:, None, :]
            sample = design.report(design.values(z[:, None] + _normal_points(size) @ root.swapaxes(1, 2))[0])
            limits[..., size:] = np.quantile(sample[..., size:], [0.025, 0.975], axis=1)
        return limits


@functools.cache
def _normal_points(size: int) -> np.ndarray:
    """Return a symmetric sample of a standard normal, with its covariance made exact."""
    half = np.random.default_rng(0).standard_normal((_POINTS, size))
    half = np.linalg.qr(half)[0] * np.sqrt(_POINTS)
    return np.vstack([half, -half])
