"""Which mechanisms behaviour can tell apart.

A factor's signature is its slope on every measure of behaviour, whitened by the noise between subjects, so
that its length is a d′ for one subject. Two factors whose signatures point the same way are confounded.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from crosslevel.linking.sensitivity import Quadratic
from crosslevel.linking.space import Space
from crosslevel.linking.statistics import ERROR_RATE

COLLINEAR = 0.9
"""The size of cosine from which two signatures count as one."""
DRAWS = 1_000
COLUMNS = {
    "visibility": ["manipulation", "visibility", "low", "high", "unique", "unique_low", "unique_high"],
    "confounds": ["manipulation", "other", "cosine", "low", "high", "apart", "verdict", "reason"],
    "combinations": ["combination", "manipulation", "weight", "visibility", "low", "high", "stability"],
}
_MOSTLY = 0.95
"""A measure is used if this share of the subjects have it."""
_REDUNDANT = 1e-3
"""Directions with less noise than this, in standardised measures, only restate other measures."""


def tell_apart(
    values: pd.DataFrame, space: Space, rng: np.random.Generator, draws: int = DRAWS
) -> dict[str, pd.DataFrame]:
    """Return the tables of `COLUMNS`. They are empty if too few subjects measure the noise.

    Parameters
    ----------
    values : DataFrame
        A row for each subject, with ``condition`` in the index, and a column for each measure.
    space : Space
    rng : Generator
    draws : int
        Of the bootstrap.

    Returns
    -------
    dict of DataFrame
        ``visibility``: each factor's d′ from one end of its range to the other, and the ``unique`` part that
        is left when the others imitate it as well as their ranges let them. ``confounds``: each pair's
        cosine, and the d′ of the weaker effect that lies ``apart`` from the other's line. ``combinations``:
        the principal directions, in shares of the ranges, least visible first; 95% of the bootstrap's
        directions lie within the cosine ``stability`` of each.
    """
    raw = _grams(values, space, rng, draws)
    if raw is None:
        return {name: pd.DataFrame(columns=columns) for name, columns in COLUMNS.items()}
    grams = np.array([_power(gram, 1) for gram in raw])
    squares = np.diagonal(grams, axis1=1, axis2=2)
    whole, unique = _d_prime(squares), _d_prime(np.array([_unique(gram) for gram in grams]))
    visibility = pd.DataFrame(zip(space.names, *whole, *unique, strict=True), columns=COLUMNS["visibility"])
    return {
        "visibility": visibility,
        "confounds": _pairs(grams, space.names, visibility["low"].to_numpy() > 0),
        "combinations": _combinations(raw, space.names),
    }


def _grams(values: pd.DataFrame, space: Space, rng: np.random.Generator, draws: int) -> np.ndarray | None:
    """Return the signatures' inner products: first as estimated, and then in each draw of a wild bootstrap.

    Noise lengthens every signature and turns any two apart, so its expected share is subtracted. That can
    leave a squared length below zero.
    """
    from scipy.stats import wishart

    values = values.loc[:, values.notna().mean() >= _MOSTLY].dropna()
    if not space.sampled:
        values = values[values.groupby(level="condition").transform("size") > 1]
    points = values.groupby(level="condition", sort=False)
    means, deviations = points.mean(), (values - points.transform("mean")).to_numpy(float)
    df, fit = len(values) - len(means), Quadratic.at(space, means.index)
    whiten, weights = _whitener(deviations, means.to_numpy(float), df), fit.weights[: len(space.names)]
    size = whiten.shape[1]
    saturated = space.sampled and np.isnan(fit.freedom).any()
    if not size or df < 2 * size + 2 or np.isnan(weights).any() or saturated:
        return None
    shrink = (df - size - 1) / df  # an estimated covariance's inverse is too large by this much
    y = means.to_numpy(float) @ whiten
    signatures = weights @ y
    if space.sampled:
        errors = (y - fit.hat @ y) / np.sqrt(fit.freedom)[:, None]
    else:
        n = points.transform("size").to_numpy(float)
        errors = deviations @ whiten / np.sqrt(n * (n - 1) * shrink)[:, None]
        weights = weights[:, points.ngroup()]
    signatures, errors = signatures * np.sqrt(shrink), errors * np.sqrt(shrink)
    noise = (weights * (errors**2).sum(axis=1)) @ weights.T
    estimate = signatures @ signatures.T - noise
    centre = _power(estimate, 0.5) @ _power(signatures @ signatures.T, -0.5) @ signatures
    grams = [estimate]
    for covariance in wishart(df, np.eye(size) / df).rvs(draws, rng).reshape(draws, size, size):
        drawn = centre + (weights * rng.standard_normal(len(errors))) @ errors
        grams.append(shrink * drawn @ np.linalg.solve(covariance, drawn.T) - noise)
    return np.array(grams)


def _whitener(deviations: np.ndarray, means: np.ndarray, df: int) -> np.ndarray:
    """Return the matrix that takes measures to independent ones of unit variance between subjects."""
    covariance = deviations.T @ deviations / max(df, 1)
    sd = np.sqrt(np.diag(covariance))
    inverse = np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-9 * np.abs(means).max(axis=0, initial=0))
    variances, axes = np.linalg.eigh(covariance * np.outer(inverse, inverse))
    kept = variances > _REDUNDANT
    return inverse[:, None] * axes[:, kept] / np.sqrt(variances[kept])


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    """Return a power of a symmetric matrix, within the directions in which it is positive."""
    values, axes = np.linalg.eigh(matrix)
    kept = values > 1e-12 * np.abs(values).max()
    return axes[:, kept] * values[kept] ** exponent @ axes[:, kept].T


def _unique(gram: np.ndarray) -> list[float]:
    """Return the squared length of each signature, less its best imitation by the others."""
    from scipy.optimize import lsq_linear

    root = _power(gram, 0.5)
    if len(root) == 1:
        return [gram[0, 0]]
    others = (np.delete(root, index, axis=1) for index in range(len(root)))
    return [2 * lsq_linear(rest, own, (-1, 1), "bvls").cost for own, rest in zip(root, others, strict=True)]


def _interval(values: np.ndarray, family: int = 1) -> np.ndarray:
    """Return the estimate in the first row, and an interval from the draws in the rest.

    It spans the percentile interval and its reflection, since eigenvalues and minima are biased.
    """
    tail = ERROR_RATE / 2 / family
    reach = np.abs(np.quantile(values[1:], [tail, 1 - tail], axis=0) - values[0]).max(axis=0)
    return np.array([values[0], values[0] - reach, values[0] + reach])


def _d_prime(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(_interval(squares).clip(min=0))


def _pairs(grams: np.ndarray, names: list[str], visible: np.ndarray) -> pd.DataFrame:
    rows, pairs = [], list(combinations(range(len(names)), 2))
    for a, b in pairs:
        lengths = np.sqrt(grams[:, a, a] * grams[:, b, b])
        cosines = np.divide(grams[:, a, b], lengths, out=np.zeros(len(grams)), where=lengths > 0)
        _, low, high = _interval(cosines, len(pairs))
        if unseen := [names[index] for index in (a, b) if not visible[index]]:
            judged = "unresolved", f"no clear effect of {' or '.join(unseen)}"
        elif low >= COLLINEAR or high <= -COLLINEAR:
            judged = "confounded", f"they act {'alike' if low > 0 else 'as opposites'}"
        elif max(-low, high) < COLLINEAR:
            judged = "distinct", "they leave different patterns"
        else:
            judged = "unresolved", f"its interval reaches ±{COLLINEAR:g} once all the pairs are allowed for"
        apart = np.sqrt(min(grams[0, a, a], grams[0, b, b]) * max(1 - cosines[0] ** 2, 0))
        rows.append((names[a], names[b], *_interval(cosines).clip(-1, 1), apart, *judged))
    return pd.DataFrame(rows, columns=COLUMNS["confounds"])


def _combinations(grams: np.ndarray, names: list[str]) -> pd.DataFrame:
    squares, axes = np.linalg.eigh(grams)
    stability = np.quantile(np.abs((axes[1:] * axes[0]).sum(axis=1)), ERROR_RATE, axis=0)
    # The least of several faint directions is zero in every draw, so the direction found is measured too.
    along = np.einsum("aj,dab,bj->dj", axes[0], grams, axes[0])
    both = np.array([_d_prime(values.clip(min=0)) for values in (squares, along)])
    sizes = np.array([both[0, 0], both[:, 1].min(axis=0), both[:, 2].max(axis=0)])
    rows = []
    for index, (axis, seen) in enumerate(zip(axes[0].T, sizes.T, strict=True)):
        weights = axis * np.sign(axis[np.abs(axis).argmax()])
        rows += [(index + 1, *pair, *seen, stability[index]) for pair in zip(names, weights, strict=True)]
    return pd.DataFrame(rows, columns=COLUMNS["combinations"])
