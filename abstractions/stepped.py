"""Fitting parameters in which the likelihood is flat apart from jumps, so that gradients cannot find them.

Each is sought on a grid, in turn with the search by gradient for the other parameters.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import special

from crosslevel.abstractions.design import Design
from crosslevel.abstractions.estimation import Estimator, Groups
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.uncertainty import Solution

GRID = np.linspace(-4, 4, 161)
"""The points tried, in prior standard deviations from the default."""
_SPACING = GRID[1] - GRID[0]
_GAPS, _PARTS = 8, 16  # the most promising gaps of the grid are each divided further
_ROUNDS = 10
_RESAMPLES = 400
_TIE = 1e-9


def terms(design: Design) -> list[int]:
    """Return the places of the stepped terms among the free ones."""
    return [i for i, term in enumerate(design.free) if getattr(term.parameter, "stepped", False)]


class _Pinned(Likelihood):
    """A likelihood that takes each unit's stepped terms from `z`, whatever it is asked."""

    def __init__(self, likelihood: Likelihood, z: np.ndarray) -> None:
        vars(self).update(vars(likelihood))
        self._z, self._pinned = z.copy(), np.isin(np.arange(z.shape[1]), terms(self.design))

    def cost(self, units: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cost, gradient = super().cost(units, np.where(self._pinned, self._z[units], z))
        return cost, np.where(self._pinned, 0, gradient)


@dataclass(frozen=True)
class SteppedSolution(Solution):
    """A solution whose stepped terms take their uncertainty from the posterior on the grid.

    Attributes
    ----------
    smooth : Solution
        That of the other terms, with the stepped ones pinned.
    curves : dict
        For each stepped term, every unit's negative log-likelihood along `GRID`.
    """

    smooth: Solution
    curves: dict[int, np.ndarray]

    @functools.cached_property
    def informed(self) -> np.ndarray:
        informed = self.smooth.informed.copy()
        for term, curve in self.curves.items():
            informed[:, term] = np.ptp(_totals(self.estimator, self.groups, term, curve), axis=1) > _TIE
        return informed

    def intervals(self) -> np.ndarray:
        design, ends = self.estimator.likelihood.design, np.stack([self.z, self.z])
        for term, curve in self.curves.items():
            mass = self._posterior(curve)
            for group in self.groups if term < self.n_shared else ():
                picks = np.random.default_rng(0).integers(len(group), size=(_RESAMPLES, len(group)))
                mass[group] = self._resampled(curve[group], picks).mean(axis=0)
            inside = (mass.cumsum(axis=1) > 0.025) & (mass.cumsum(axis=1) - mass < 0.975)
            inside |= np.abs(self.z[:, [term]] - GRID) <= _SPACING / 2 + _TIE
            # A jump lies anywhere between two points, so reach to the next.
            ends[0, :, term] = np.where(inside, GRID, np.inf).min(axis=1) - _SPACING
            ends[1, :, term] = np.where(inside, GRID, -np.inf).max(axis=1) + _SPACING
        places = {design.places[term] for term in self.curves}
        stepped = [bool(places.intersection(used)) for *_, used in design.reported()]
        return np.where(
            stepped, np.sort(design.report(design.values(ends)[0]), axis=0), self.smooth.intervals()
        )

    def resample(self, group: np.ndarray, picks: np.ndarray, exact: bool) -> np.ndarray:
        """Return shared estimates for resampled subjects. A stepped one is drawn from their posterior."""
        found, shares = self.smooth.resample(group, picks, exact), (np.arange(len(picks)) + 0.5) / len(picks)
        for term in (term for term in self.curves if term < self.n_shared):
            mass = self._resampled(self.curves[term][group], picks)
            found[:, term] = GRID[(mass.cumsum(axis=1) > shares[:, None]).argmax(axis=1)]
        return found

    def _resampled(self, curves: np.ndarray, picks: np.ndarray) -> np.ndarray:
        return self._posterior(np.array([curves[rows].sum(axis=0) for rows in picks]))

    def _posterior(self, curves: np.ndarray) -> np.ndarray:
        return special.softmax(-curves - self.estimator.prior * GRID**2 / 2, axis=1)


def find(estimator: Estimator, groups: Groups, starts: np.ndarray) -> Solution:
    """Fit a design that has stepped terms. The arguments are those of `Solution.find`."""
    likelihood, stepped = estimator.likelihood, terms(estimator.likelihood.design)
    z, curves = np.zeros((len(likelihood.units), starts.shape[1])), dict[int, np.ndarray]()
    starts = np.where(np.isin(np.arange(starts.shape[1]), stepped), 0, starts)
    for attempt in range(_ROUNDS):
        before = z[:, stepped]
        for term in stepped:
            curves[term], z[:, term] = _search(estimator, groups, z, term)
        settled = (z[:, stepped] == before).all(axis=1)
        if attempt and settled.all():
            break
        smooth = Solution.find(Estimator(_Pinned(likelihood, z), estimator.prior), groups, starts)
        z = np.where(np.isin(np.arange(z.shape[1]), stepped), z, smooth.z)
    fields = (smooth.converged & settled, smooth.cost, smooth.gradient, smooth.hessian)
    return SteppedSolution(estimator, groups, z, *fields, smooth, curves)


def _search(estimator: Estimator, groups: Groups, z: np.ndarray, term: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each unit's negative log-likelihood with one term along the grid, and its best value."""
    units = np.arange(len(z))

    def scan(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points = np.repeat(z, values.shape[1], axis=0)
        points[:, term] = values.ravel()
        own = estimator.likelihood.cost(units.repeat(values.shape[1]), points)[0].reshape(values.shape)
        total = _totals(estimator, groups, term, own)
        return own, total, total + estimator.prior * values**2 / 2

    curves, totals, costs = scan(np.tile(GRID, (len(z), 1)))
    # Between two points that differ there may be two jumps, with a narrow and better step between them.
    promise = np.where(np.abs(np.diff(totals)) > _TIE, np.minimum(costs[:, 1:], costs[:, :-1]), np.inf)
    gaps = GRID[np.argsort(promise, axis=1, kind="stable")[:, :_GAPS]]
    between = (gaps[..., None] + _SPACING * np.arange(1, _PARTS) / _PARTS).reshape(len(z), -1)
    closer = scan(between)[2]
    better = closer.min(axis=1) < costs.min(axis=1) - _TIE
    return curves, np.where(better, between[units, closer.argmin(axis=1)], GRID[_middle_of_best(costs)])


def _totals(estimator: Estimator, groups: Groups, term: int, curves: np.ndarray) -> np.ndarray:
    """Return the curve that decides each unit's term: its own or, for a shared term, its group's."""
    totals = curves.copy()
    for group in groups if term < estimator.likelihood.design.n_shared else ():
        totals[group] = curves[group].sum(axis=0)
    return totals


def _middle_of_best(costs: np.ndarray) -> np.ndarray:
    """Return, for each row, the middle one of the points that tie for the least cost."""
    ties = (costs <= costs.min(axis=1, keepdims=True) + _TIE).cumsum(axis=1)
    return (2 * ties >= ties[:, -1:]).argmax(axis=1)
