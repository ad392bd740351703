"""The posterior density of a hierarchical model, in coordinates that make it nearly a standard normal.

Each subject's likelihood is approximated by a normal one, its *site*. Given the group-level numbers, site and
prior make a normal, and the sampler moves the subject's standardised deviation from it. With a flat site that
is the non-centred form, and with a sharp one the centred form. It is only a change of variables, so a poor
site slows the sampler and leaves the posterior exact.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.hierarchy.population import Hyper, Shape
from crosslevel.abstractions.layout import Layout
from crosslevel.abstractions.likelihood import Likelihood, total
from crosslevel.abstractions.model import Model


class Geometry(NamedTuple):
    """The change of variables, which warm-up tunes.

    Attributes
    ----------
    precision, pull : array, shapes (units, free terms, free terms) and (units, free terms)
        The sites: the log-likelihood's gradient is near ``pull - precision @ z``.
    centre, root : array
        The group-level vector is ``centre + root @ x``.
    scale : array, shape (conditions, own terms)
        The rough size of each spread.
    width : array, shape (units, own terms)
        The standard deviation of the subjects' deviations.
    """

    precision: Array
    pull: Array
    centre: Array
    root: Array
    scale: Array
    width: Array


class Point(NamedTuple):
    """The unbounded group-level vector, and every unit's `z`."""

    flat: Array
    z: Array


class Density(NamedTuple):
    """All that compiled code knows of a hierarchical model. Its `data` come from `Density.of`."""

    model: Model
    size: Hashable
    layout: Layout
    free: tuple[tuple[int, Free], ...]
    shape: Shape

    @classmethod
    def of(cls, likelihood: Likelihood, shape: Shape, arrays: dict) -> tuple[Density, dict[str, Any]]:
        """Return the density of a likelihood under a population, and the data that its methods take."""
        design = likelihood.design
        free: Any = tuple(zip(design.places, (term.parameter for term in design.free), strict=True))
        data = arrays | {"trials": likelihood.unpadded(), "fixed": design.values(np.zeros(len(free)))[0]}
        return cls(*likelihood.signature, free, shape), data

    def potential(self, x: Array, geometry: Geometry, data: dict) -> Array:
        """Return the negative log posterior density of the sampler's position."""
        point, log_prior = self.point(x, geometry, data)
        values = [jnp.broadcast_to(value, len(point.z)) for value in data["fixed"]]
        for i, (place, parameter) in enumerate(self.free):
            values[place] = parameter.bounded(point.z[:, i], jnp)[0]
        each = load_jax().vmap(total(self.model, self.size, self.layout))(values, data["trials"])
        return -log_prior - each.sum()

    def point(self, x: Array, geometry: Geometry, data: dict) -> tuple[Point, Array]:
        """Return the point at a position, and the position's log prior density."""
        count = len(geometry.centre)
        flat = geometry.centre + geometry.root @ x[:count]
        hyper, log_prior = self.shape.constrain(flat, geometry.scale, jnp)
        z, more = self._subjects(
            hyper, x[count:].reshape(geometry.width.shape) * geometry.width, geometry, data
        )
        return Point(flat, z), log_prior + more

    def position(self, point: Point, geometry: Geometry, data: dict) -> Array:
        """Return the position of a point."""
        hyper = self.shape.constrain(point.flat, geometry.scale, jnp)[0]
        deviations = self._subjects(hyper, point.z[:, self.shape.shared :], geometry, data, inverse=True)[0]
        top = jnp.linalg.solve(geometry.root, point.flat - geometry.centre)
        return jnp.concatenate([top, (deviations[:, self.shape.shared :] / geometry.width).ravel()])

    def _subjects(
        self, hyper: Hyper, given: Array, geometry: Geometry, data: dict, inverse: bool = False
    ) -> tuple[Array, Array]:
        """Turn deviations into `z` or, if `inverse`, back. A subject's conditions are taken in turn."""
        jax, s = load_jax(), self.shape.shared
        shared, means = jnp.split(hyper.mean[data["condition"]], [s], axis=1)
        if not self.shape.own:
            return shared, 0.0
        means += (data["covariates"] * hyper.slope) @ data["moves"]
        spreads, rho = hyper.spread[data["condition"]], hyper.correlation if self.shape.repeats > 1 else 0.0
        pulls = geometry.pull[:, s:] - (geometry.precision[:, s:, :s] * shared[:, None]).sum(axis=2)

        def turn(earlier: Array, row: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
            count, units = row
            weight = rho / (1 + (count - 1) * rho)
            expected, left = weight * earlier, jnp.sqrt(1 - count * rho * weight)
            mean, spread = means[units] + spreads[units] * expected, spreads[units] * left
            site = geometry.precision[units, s:, s:]
            root = _cholesky(np.eye(self.shape.own) + spread[:, :, None] * site * spread[:, None])
            shift = _forward(root, spread * (pulls[units] - (site * mean[:, None]).sum(axis=2)))
            if inverse:
                standard = (given[units] - mean) / spread
                found = (root * standard[:, :, None]).sum(axis=1) - shift
            else:
                standard = _forward(root.swapaxes(1, 2)[:, ::-1, ::-1], (shift + given[units])[:, ::-1])[
                    :, ::-1
                ]
                found = mean + spread * standard
            each = standard**2 / 2 + jnp.log(jnp.diagonal(root, axis1=1, axis2=2))
            return earlier + expected + left * standard, (
                found,
                -jnp.where(units[:, None] < 0, 0, each).sum(),
            )

        start, rows = jnp.zeros((data["grid"].shape[1], self.shape.own)), jnp.arange(self.shape.repeats)
        found, log_prior = jax.lax.scan(turn, start, (rows, data["grid"]))[1]
        return jnp.hstack([shared, found.reshape(-1, self.shape.own)[data["cell"]]]), log_prior.sum()


def _cholesky(matrices):
    return jnp.linalg.cholesky(matrices, symmetrize_input=False)


def _forward(lower, vectors):
    return load_jax().scipy.linalg.solve_triangular(lower, vectors[..., None], lower=True)[..., 0]
