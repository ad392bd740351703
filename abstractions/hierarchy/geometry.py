"""Tuning the sampler's coordinates: first from each subject's own fit, then from the draws of warm-up."""

import numpy as np

from crosslevel.abstractions.hierarchy.density import Geometry
from crosslevel.abstractions.hierarchy.population import Population
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.uncertainty import Solution

_ROUNDS = 30
_SITE_DRAWS = 200


def first_guess(own: Solution, population: Population) -> Geometry:
    """Take the sites from the curvature of MAP fits, and the groups from them by expectation-maximisation."""
    shape, condition = population.shape, population.arrays["condition"]
    basis = population.basis
    precision = _positive(basis @ own.hessian @ basis.T)
    pull = np.matvec(precision, own.z @ basis.T) - own.gradient @ basis.T
    members, eye = np.eye(shape.conditions)[condition].T, np.eye(own.z.shape[1])
    sizes = members.sum(axis=1, keepdims=True)
    variance = np.tile(np.repeat([0, 0.25], [shape.shared, shape.own]), (shape.conditions, 1))
    for _ in range(_ROUNDS):
        shrink = np.linalg.inv(eye + precision * variance[condition, None])
        marginal = shrink @ precision
        covariance = np.linalg.inv(eye + np.tensordot(members, marginal, 1))
        mean = np.matvec(covariance, members @ np.matvec(shrink, pull))
        residual = np.matvec(shrink, pull - np.matvec(precision, mean[condition]))
        known = variance[condition] * np.diagonal(marginal, axis1=1, axis2=2)
        # The added subject keeps the spread off zero, where the density of its unbounded form vanishes.
        variance = (members @ (variance[condition] * residual) ** 2 + variance) / (
            members @ known + variance + 1e-9
        )
    spreads = 1.4 / np.sqrt(2 * members @ known**2 + 1)[:, shape.shared :]
    rest = np.concatenate([spreads.ravel(), np.full(shape.sizes[2], 0.7)])
    widths = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))[:, shape.shared :].min(axis=0)
    root = np.diag(np.concatenate([np.zeros(mean.size), rest, population.arrays["moves"] ** 2 @ widths]))
    for rows, block in zip(np.arange(mean.size).reshape(mean.shape), covariance, strict=True):
        root[np.ix_(rows, rows)] = np.linalg.cholesky(block)
    centre = np.pad(mean.ravel(), (0, len(root) - mean.size))
    scale = np.sqrt(variance[:, shape.shared :]) / np.log(2)
    return Geometry(precision, pull, centre, root, scale, np.ones((int(sizes.sum()), shape.own)))


def with_sites(geometry: Geometry, likelihood: Likelihood, basis: np.ndarray, z: np.ndarray) -> Geometry:
    """Refit each site by regressing the likelihood's gradient on draws `z`, shape (draws, units, terms)."""
    z = z[:: -(-len(z) // _SITE_DRAWS)]
    units = np.arange(z.shape[1])
    gradient = likelihood.cost(np.tile(units, len(z)), z.reshape(-1, z.shape[2]) @ basis)[1].reshape(z.shape)
    gradient = np.nan_to_num(gradient, posinf=0, neginf=0) @ basis.T
    apart = (z - z.mean(axis=0)).swapaxes(0, 1)
    squares = apart.swapaxes(1, 2) @ apart + 1e-9 * np.eye(z.shape[2])
    slopes = np.linalg.solve(squares, apart.swapaxes(1, 2) @ gradient.swapaxes(0, 1))
    precision = _positive((slopes + slopes.swapaxes(1, 2)) / 2)
    pull = np.matvec(precision, z.mean(axis=0)) - gradient.mean(axis=0)
    return geometry._replace(precision=precision, pull=pull)


def with_scales(geometry: Geometry, x: np.ndarray, gradient: np.ndarray, widths: bool) -> Geometry:
    """Rescale the coordinates so that draws `x` and their gradients vary alike, as a standard normal's do."""
    count = len(geometry.centre)
    trust = len(x) / (len(x) + 2 * count)  # in the correlations

    def covariance(rows: np.ndarray) -> np.ndarray:
        full = np.atleast_2d(np.cov(rows[:, :count].T)) + 1e-3 * np.eye(count)
        return trust * full + (1 - trust) * np.diag(np.diag(full))

    half = _power(covariance(gradient), 0.5)
    back = np.linalg.inv(half)
    between = back @ _power(half @ covariance(x) @ half, 0.5) @ back
    ratio = ((x[:, count:].var(axis=0) + 1e-3) / (gradient[:, count:].var(axis=0) + 1e-3)) ** 0.25
    return geometry._replace(
        centre=geometry.centre + geometry.root @ x[:, :count].mean(axis=0),
        root=geometry.root @ _power(between, 0.5),
        width=geometry.width * ratio.reshape(geometry.width.shape) if widths else geometry.width,
    )


def _positive(matrices: np.ndarray) -> np.ndarray:
    return _power(matrices, 1.0)


def _power(matrices: np.ndarray, power: float) -> np.ndarray:
    """Raise symmetric matrices to a power, without their negative eigenvalues."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * np.maximum(values, 0)[..., None, :] ** power) @ vectors.swapaxes(-1, -2)
