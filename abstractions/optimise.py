"""BFGS for many small problems at once. Each round evaluates only those that have not finished."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Takes the numbers of some problems and a point for each; returns their values and gradients."""

MAX_ROUNDS = 400
LONGEST_STEP = 1.5
FLAT = 1e-4


class Minimum(NamedTuple):
    """Each problem's best point, its value, and whether the gradient vanishes there."""

    x: np.ndarray
    value: np.ndarray
    converged: np.ndarray


def minimise(
    objective: Objective,
    start: np.ndarray,
    scale: np.ndarray | float = 1.0,
    guess: np.ndarray | None = None,
    flat: float = FLAT,
) -> Minimum:
    """Minimise independent problems, so that each one's result does not depend on the others.

    Parameters
    ----------
    objective : callable
    start : ndarray, shape (problems, dimensions)
    scale : float or ndarray, shape (problems,)
        The rough size of each problem's curvature, such as its number of subjects.
    guess : ndarray, optional
        An inverse Hessian that is nearly right: one for all problems, or one for each.
    flat : float
        The gradient at which a problem of unit scale has converged.
    """
    x, (count, size) = start.astype(float), start.shape
    scale = np.broadcast_to(scale, count)
    value, gradient = (array.copy() for array in objective(np.arange(count), x))
    finite = np.isfinite(value) & np.isfinite(gradient).all(axis=1)
    value[~finite] = np.inf
    inverse = np.eye(size) / scale[:, None, None] / 10 if guess is None else guess + np.zeros((count, 1, 1))
    length = np.ones(count)

    def steepness() -> np.ndarray:
        return np.abs(gradient).max(axis=1, initial=0) / np.sqrt(scale)

    for _ in range(MAX_ROUNDS):
        rows = np.flatnonzero(finite & (steepness() > flat) & (length > 1e-8))
        if not len(rows):
            break
        step = -(inverse[rows] * gradient[rows, None, :]).sum(axis=2)
        step *= (length[rows] * np.minimum(1, LONGEST_STEP / np.abs(step).max(axis=1)))[:, None]
        new_value, new_gradient = objective(rows, x[rows] + step)
        slope, rise = (gradient[rows] * step).sum(axis=1), new_value - value[rows]
        better = (rise <= 1e-4 * slope) & np.isfinite(rise) & np.isfinite(new_gradient).all(axis=1)
        with np.errstate(all="ignore"):  # back off to the least of a parabola
            length[rows] *= np.clip(np.nan_to_num(slope / (2 * (slope - rise))), 0.1, 0.5)
        rows, step = rows[better], step[better]
        inverse[rows] = _updated(inverse[rows], step, new_gradient[better] - gradient[rows])
        x[rows] += step
        value[rows], gradient[rows], length[rows] = new_value[better], new_gradient[better], 1.0
    return Minimum(x, value, finite & (steepness() <= 100 * flat))


def best_of(objective: Objective, starts: np.ndarray, scale: np.ndarray | float = 1.0) -> Minimum:
    """Minimise each problem from its `starts`, shape (problems, starts, dimensions), and keep the best."""
    count, tries, size = starts.shape
    scale = np.repeat(np.broadcast_to(scale, count), tries)
    found = minimise(lambda rows, x: objective(rows // tries, x), starts.reshape(count * tries, size), scale)
    best = np.arange(count) * tries + found.value.reshape(count, tries).argmin(axis=1)
    return Minimum(*(array[best] for array in found))


def _updated(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Return the BFGS update of inverse Hessians. Where the surface does not curve up, lengthen the step."""
    curvature, square = (step * change).sum(axis=1), (step * step).sum(axis=1)
    convex = curvature > 1e-10 * np.sqrt(square * (change * change).sum(axis=1))
    weight = np.divide(1, curvature, out=np.zeros_like(curvature), where=convex)[:, None, None]
    mapped = (inverse * change[:, None, :]).sum(axis=2)
    cross, along = mapped[:, :, None] * step[:, None, :], step[:, :, None] * step[:, None, :]
    stretch = 1 + weight * (mapped * change).sum(axis=1)[:, None, None]
    updated = inverse + weight * (stretch * along - cross - cross.swapaxes(1, 2))
    return np.where(convex[:, None, None], updated, 2 * inverse)
