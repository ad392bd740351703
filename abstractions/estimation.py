"""Finding the best parameters: each subject's own, those shared within a condition, or both.

Everything here is on the unbounded scale, where the prior is standard normal.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.optimise import Minimum, Objective, best_of, minimise

Groups = Sequence[np.ndarray]
"""The units in each group that shares parameters."""

_RESTARTS = 3


def starting_points(count: int, size: int, spread: float, rng: np.random.Generator) -> np.ndarray:
    """Return the prior's centre, then a Latin hypercube sample that is `spread` times as wide as it."""
    strata = rng.permuted(np.tile(np.arange(count - 1), (size, 1)), axis=1).T
    shares = (strata + rng.uniform(0.1, 0.9, strata.shape)) / max(count - 1, 1)
    return np.vstack([np.zeros(size), spread * ndtri(shares)])


@dataclass(frozen=True)
class Estimator:
    """Maximises a likelihood, times the prior if `prior` is 1, or alone if it is 0."""

    likelihood: Likelihood
    prior: float

    def solve(self, groups: Groups, starts: np.ndarray) -> Minimum:
        """Return the estimates of each unit, in the order of `groups`, from several starting points."""
        design, units, sizes = self.likelihood.design, np.concatenate(groups), _sizes(groups)
        each = np.minimum(starts, self.likelihood.ceilings[units, None])
        if not design.n_shared:
            return self._own(units, np.empty((len(units), 0)), each)
        pooled = best_of(self.pooled_cost(groups), np.minimum.reduceat(each, sizes.cumsum() - sizes), sizes)
        found = Minimum(*(np.repeat(array, sizes, axis=0) for array in pooled))
        if design.n_shared == len(design.free):
            return found
        # The profile follows each subject's nearest optimum, so search again for better ones after it.
        for attempt in range(_RESTARTS):
            shared, own = np.split(found.x, [design.n_shared], axis=1)
            fresh = each[..., design.n_shared :]
            searched = self._own(units, shared, np.concatenate([own[:, None], fresh], axis=1))
            if attempt and (searched.value > found.value - 1e-3).all():
                break
            found = self.refine(groups, np.hstack([shared, searched.x]))
        return found

    def refine(self, groups: Groups, z: np.ndarray, guess: np.ndarray | None = None) -> Minimum:
        """Return the nearest optimum to `z`, which has a row for each unit in the order of `groups`.

        Subjects' own parameters are optimised anew at each value of the shared ones, so the cost grows in
        proportion to the number of subjects. `guess` is as for `minimise`.
        """
        n_shared, units, sizes = self.likelihood.design.n_shared, np.concatenate(groups), _sizes(groups)
        firsts, own = sizes.cumsum() - sizes, z[:, n_shared:].copy()
        best = np.full(len(groups), np.inf)

        def profile(rows: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            members = np.concatenate([np.arange(firsts[row], firsts[row] + sizes[row]) for row in rows])
            shared, found = np.repeat(x, sizes[rows], axis=0), own[members]
            if own.size:
                found = self._own(units[members], shared, found[:, None]).x
            cost, gradient = self.likelihood.cost(units[members], np.hstack([shared, found]))
            value, gradient = self._total(
                self._penalised(found, cost, 0)[0], gradient[:, :n_shared], sizes[rows], x
            )
            improved = np.repeat(value < best[rows], sizes[rows])
            own[members[improved]], best[rows] = found[improved], np.fmin(value, best[rows])
            return value, gradient

        outer = minimise(profile, z[firsts, :n_shared], sizes, guess)
        shared = np.repeat(outer.x, sizes, axis=0)
        inner = self._own(units, shared, own[:, None])
        converged = np.repeat(outer.converged, sizes) & inner.converged
        return Minimum(np.hstack([shared, inner.x]), inner.value, converged)

    def _own(self, units: np.ndarray, shared: np.ndarray, starts: np.ndarray) -> Minimum:
        """Optimise each unit's own parameters, with the shared ones held."""

        def objective(rows: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            cost, gradient = self.likelihood.cost(units[rows], np.hstack([shared[rows], x]))
            return self._penalised(x, cost, gradient[:, shared.shape[1] :])

        return best_of(objective, starts)

    def pooled_cost(self, groups: Groups) -> Objective:
        """Return the objective of one set of parameters for each group."""
        sizes = _sizes(groups)

        def objective(rows: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            units = np.concatenate([groups[row] for row in rows])
            return self._total(
                *self.likelihood.cost(units, np.repeat(x, sizes[rows], axis=0)), sizes[rows], x
            )

        return objective

    def profile(self, group: np.ndarray, starts: np.ndarray, held: np.ndarray, guess: np.ndarray) -> Minimum:
        """Roughly optimise a pooled group from each of `starts`, except for that row's `held` term."""
        cost, moves = self.pooled_cost([group] * len(starts)), np.arange(starts.shape[1]) != held[:, None]

        def objective(rows: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            value, gradient = cost(rows, x)
            return value, gradient * moves[rows]

        return minimise(objective, starts, guess=guess, flat=0.5)

    def _total(
        self, cost: np.ndarray, gradient: np.ndarray, sizes: np.ndarray, x: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        firsts = sizes.cumsum() - sizes
        with np.errstate(invalid="ignore"):
            return self._penalised(x, np.add.reduceat(cost, firsts), np.add.reduceat(gradient, firsts))

    def _penalised(
        self, x: np.ndarray, cost: np.ndarray, gradient: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray]:
        return cost + self.prior * (x * x).sum(axis=1) / 2, gradient + self.prior * x


def _sizes(groups: Groups) -> np.ndarray:
    return np.array([len(group) for group in groups])
