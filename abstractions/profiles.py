"""Checking pooled intervals against the profile likelihood, which can be flatter than its peak suggests."""

import numpy as np

from crosslevel.abstractions.estimation import Estimator

_ROUNDS = 5
_NEAR = 0.85  # a limit stands once the profile has risen to this share of the expected root deviance
_FAR = 10.0  # on the unbounded scale, a limit this far out is at the parameter's bound


def limit_points(
    estimator: Estimator, group: np.ndarray, z: np.ndarray, inverse: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """Move each term's limits out until the profile rises as much as the curvature said that it would.

    Parameters
    ----------
    estimator : Estimator
    group : ndarray
        The units that are pooled.
    z, inverse : ndarray
        Their estimate, and the inverse Hessian there.
    reach : ndarray
        Half the width of each term's interval, by a normal approximation.

    Returns
    -------
    ndarray, shape (2 * terms, terms)
        The best point at each term's lower limit, then at each upper limit.
    """
    term, side = np.tile(np.arange(len(z)), 2), np.repeat([-1, 1], len(z))
    variance = inverse[term, term]
    ridge = inverse[term] / variance[:, None]  # how the other terms follow the one that is held
    guess = inverse - ridge[:, :, None] * inverse[term][:, None, :]
    wanted, distance = reach[term] / np.sqrt(variance), reach[term]
    points, rows = np.tile(z, (len(term), 1)), np.flatnonzero(distance < _FAR)
    peak = estimator.pooled_cost([group])(np.zeros(1, int), z[None])[0]
    for _ in range(_ROUNDS):
        if not len(rows):
            break
        shift = z[term[rows]] + side[rows] * distance[rows] - points[rows, term[rows]]
        found = estimator.profile(group, points[rows] + shift[:, None] * ridge[rows], term[rows], guess[rows])
        points[rows] = found.x
        share = np.sqrt(2 * np.maximum(found.value - peak, 1e-6)) / wanted[rows]
        distance[rows] *= np.clip(1 / share, 1, 1.7)
        rows = rows[(share < _NEAR) & (distance[rows] < _FAR)]
    return points
