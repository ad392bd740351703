"""A few rows of a design from which a smooth, costly function of the parameters follows on every trial."""

import functools
from typing import Any

import numpy as np

from crosslevel.abstractions.backend import load_jax
from crosslevel.core.errors import InputError

MAX_KNOTS = 256
_POINTS = (1, 7, 5, 4)  # along each direction, by the number in which regressors vary
_FEW = 3  # a regressor with no more values than this is treated as levels are


def place_knots(rows: Any, count: int) -> tuple[Any, np.ndarray]:
    """Return knots, as rows of the same form, and each trial's weights on them.

    Trials that are alike share a knot. Continuous regressors get Chebyshev points across their range, within
    each combination of the others, and Lagrange's weights.

    Parameters
    ----------
    rows : mapping
        Part of one subject's `Design.rows`.
    count : int
        The number of trials.

    Returns
    -------
    knots : mapping
    weights : ndarray, shape (trials, knots)
    """
    leaves, structure = load_jax().tree.flatten(rows)
    if not leaves:
        return rows, np.ones((count, 1))
    table = np.column_stack(leaves).astype(float)
    whole = np.concatenate([np.full(leaf[0].size, leaf.dtype.kind == "i") for leaf in leaves])
    whole |= np.array([len(np.unique(column)) <= _FEW for column in table.T])
    cell = np.unique(table * whole, axis=0, return_inverse=True)[1]
    members = [np.flatnonzero(cell == i) for i in range(cell.max() + 1)]
    parts = [_spanning(table[own]) for own in members]
    knots = np.vstack([points for points, _ in parts])
    _check(len(knots))
    weights, first = np.zeros((count, len(knots))), 0
    for own, (points, shares) in zip(members, parts, strict=True):
        weights[own, first : first + len(points)] = shares
        first += len(points)
    pieces = np.split(knots, np.cumsum([leaf[0].size for leaf in leaves])[:-1], axis=1)
    shaped = [
        p.reshape(-1, *leaf.shape[1:]).astype(leaf.dtype) for p, leaf in zip(pieces, leaves, strict=True)
    ]
    return structure.unflatten(shaped), weights


def _spanning(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return points that span the rows of `table`, and each row's weights on them."""
    distinct, which = np.unique(table, axis=0, return_inverse=True)
    varies = np.ptp(table, axis=0) > 0
    unit = np.where(varies, table.std(axis=0), 1)
    scaled = (table - table[0]) / unit
    sizes, directions = np.linalg.svd(scaled, full_matrices=False)[1:]
    directions = directions[sizes > 1e-9 * sizes[0]] * varies
    points = _POINTS[min(len(directions), len(_POINTS) - 1)]
    _check(min(len(distinct), points ** len(directions)))
    if len(distinct) <= points ** len(directions):
        return distinct, np.eye(len(distinct))[which]
    along = scaled @ directions.T
    middle, reach = (along.max(axis=0) + along.min(axis=0)) / 2, np.ptp(along, axis=0) / 2
    nodes, vander = np.polynomial.chebyshev.chebpts1(points), np.polynomial.chebyshev.chebvander
    each = vander(((along - middle) / reach).T, points - 1) @ np.linalg.inv(vander(nodes, points - 1))
    weights = functools.reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), each)
    grid = nodes[np.array(list(np.ndindex(*[points] * len(directions))))]
    return table[0] + (middle + reach * grid) @ directions * unit, weights


def _check(count: int) -> None:
    if count > MAX_KNOTS:
        raise InputError(
            f"These formulas need a subject's bounds to be solved {count:,} times or more, and the limit is "
            f"{MAX_KNOTS}. Give the bounds and the start fewer regressors."
        )
