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
    """The unbounded group-level vector, and every unit's `z` in the population's basis."""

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
        trials = likelihood.unpadded()
        if not design.model.independent:  # a scan reads one trial of everyone at a time
            trials = load_jax().tree.map(lambda array: np.ascontiguousarray(array.swapaxes(0, 1)), trials)
        data = arrays | {"trials": trials, "fixed": design.values(np.zeros(len(free)))[0]}
        return cls(*likelihood.signature, free, shape), data

    def potential(self, x: Array, geometry: Geometry, data: dict) -> Array:
        """Return the negative log posterior density of the sampler's position."""
        point, log_prior = self.point(x, geometry, data)
        return -log_prior - self.log_likelihood(point.z, data).sum()

    def log_likelihood(self, z: Array, data: dict) -> Array:
        """Return each unit's log-likelihood."""
        z = z @ data["basis"]
        values = [jnp.broadcast_to(value, len(z)) for value in data["fixed"]]
        for i, (place, parameter) in enumerate(self.free):
            values[place] = parameter.bounded(z[:, i], jnp)[0]
        one = total(self.model, self.size, self.layout)
        return load_jax().vmap(one, (0, int(not self.model.independent)))(values, data["trials"])

    def expected(self, hyper: Hyper, data: dict) -> tuple[Array, Array]:
        """Return the mean and standard deviation from which each unit's own terms are drawn."""
        shifts = (data["covariates"] * hyper.slope) @ data["moves"]
        return hyper.mean[data["condition"], self.shape.shared :] + shifts, hyper.spread[data["condition"]]

    def log_population(self, hyper: Hyper, z: Array, data: dict) -> Array:
        """Return the log-density of each subject's own terms, equally correlated over conditions."""
        means, spreads = self.expected(hyper, data)
        present, rho = data["grid"][..., None] >= 0, self._correlation(hyper)
        standard = jnp.where(present, ((z[:, self.shape.shared :] - means) / spreads)[data["grid"]], 0)
        others, logs = present.sum(axis=0) - 1, jnp.log(hyper.spread)[data["condition"][data["grid"]]]
        squares = (standard**2).sum(axis=0) - rho / (1 + others * rho) * standard.sum(axis=0) ** 2
        volume = others * jnp.log1p(-rho) + jnp.log1p(others * rho) if self.shape.repeats > 1 else 0
        return -(squares / (1 - rho) + volume) / 2 - (present * logs).sum(axis=0)

    def point(self, x: Array, geometry: Geometry, data: dict) -> tuple[Point, Array]:
        """Return the point at a position, and the position's log prior density."""
        count = len(geometry.centre)
        flat = geometry.centre + geometry.root @ x[:count]
        hyper, log_prior, _ = self.shape.constrain(self.shape.split(flat, jnp), geometry.scale, jnp)
        deviations = x[count:].reshape(geometry.width.shape) * geometry.width
        z, stretch = self._subjects(hyper, deviations, geometry, data)
        return Point(flat, z), log_prior + stretch + self.log_population(hyper, z, data).sum()

    def position(self, point: Point, geometry: Geometry, data: dict) -> Array:
        """Return the position of a point."""
        hyper = self.shape.constrain(self.shape.split(point.flat, jnp), geometry.scale, jnp)[0]
        deviations = self._subjects(hyper, point.z[:, self.shape.shared :], geometry, data, inverse=True)[0]
        top = jnp.linalg.solve(geometry.root, point.flat - geometry.centre)
        return jnp.concatenate([top, (deviations[:, self.shape.shared :] / geometry.width).ravel()])

    def _correlation(self, hyper: Hyper) -> Array:
        return hyper.correlation if self.shape.repeats > 1 else 0.0

    def _subjects(
        self, hyper: Hyper, given: Array, geometry: Geometry, data: dict, inverse: bool = False
    ) -> tuple[Array, Array]:
        """Turn deviations into `z`, with the log Jacobian, or back. A subject's conditions go in turn."""
        jax, s = load_jax(), self.shape.shared
        shared, solve = hyper.mean[data["condition"], :s], jax.scipy.linalg.solve_triangular
        if not self.shape.own:
            return shared, 0.0
        (means, spreads), rho = self.expected(hyper, data), self._correlation(hyper)
        pulls = geometry.pull[:, s:] - (geometry.precision[:, s:, :s] * shared[:, None]).sum(axis=2)

        def turn(earlier: Array, row: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
            count, units = row
            weight = rho / (1 + (count - 1) * rho)
            expected, left = weight * earlier, jnp.sqrt(1 - count * rho * weight)
            mean, spread = means[units] + spreads[units] * expected, spreads[units] * left
            site = geometry.precision[units, s:, s:]
            precision = np.eye(self.shape.own) + spread[:, :, None] * site * spread[:, None]
            root = jnp.linalg.cholesky(precision, symmetrize_input=False)
            pull = spread * (pulls[units] - (site * mean[:, None]).sum(axis=2))
            shift = solve(root, pull[..., None], lower=True)[..., 0]
            if inverse:
                standard = (given[units] - mean) / spread
                found = (root * standard[:, :, None]).sum(axis=1) - shift
            else:
                standard = solve(root, (shift + given[units])[..., None], "T", lower=True)[..., 0]
                found = mean + spread * standard
            stretch = jnp.where(units[:, None] < 0, 0, jnp.log(spread / jnp.diagonal(root, 0, 1, 2)))
            return earlier + expected + left * standard, (found, stretch.sum())

        start, rows = jnp.zeros((data["grid"].shape[1], self.shape.own)), jnp.arange(self.shape.repeats)
        found, stretch = jax.lax.scan(turn, start, (rows, data["grid"]))[1]
        return jnp.hstack([shared, found.reshape(-1, self.shape.own)[data["cell"]]]), stretch.sum()
