"""First passage of a driftless diffusion through two bounds that collapse exponentially.

The density at each bound is that of a straight bound along its tangent, times a correction that solves a
Volterra equation of the second kind (Buonocore, Giorno, Nobile & Ricciardi 1990; Smith 2000). The log of the
correction is tabulated against the process's own clock, in which it changes little with the parameters.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.declarations import Array

NODES = 40
HORIZON = 1.0
"""The clock reading up to which the equation is solved. The 1% of paths left then end at a steady rate."""

_POWER = 3  # of n nodes, node k lies at the reading HORIZON * (k / n) ** _POWER
_ZETA = 0.2078862250, 0.0254852019  # -zeta(-1/2), -zeta(-3/2)


class Bounds(NamedTuple):
    """Bounds that are `final` + `surge` · exp(−t / `decay`) apart after t seconds.

    The process starts at the share `start` of the way between their final places.
    """

    final: Array
    surge: Array
    decay: Array
    start: Array

    def gap(self, t: Array, xp: Any = jnp) -> Array:
        """Return the separation after `t` seconds."""
        return self.final + self.surge * xp.exp(-t / self.decay)

    def clock(self, t: Array) -> Array:
        """Return the integral of 1 / `gap`² up to `t` seconds."""
        now, first = self.gap(t), self.final + self.surge
        lag = self.decay * (jnp.log(first / now) + self.final * (1 / now - 1 / first))
        return jnp.maximum((t - lag) / self.final**2, t / first**2 / 2)  # the floor guards against rounding

    def times(self, readings: Array) -> Array:
        """Return the seconds at which the `clock` shows `readings`, by Newton's method from above."""
        lax = load_jax().lax

        def error(bounds: Bounds, t: Array) -> Array:
            return (bounds.clock(t) - readings) * bounds.gap(t) ** 2

        def improve(state: tuple) -> tuple:
            t, step, count = state
            return t - step, error(still, t - step), count + 1

        still = lax.stop_gradient(self)
        t = readings * (still.final + still.surge) ** 2
        t = lax.while_loop(
            lambda state: (jnp.abs(state[1]) > 1e-7 * state[0]).any() & (state[2] < 50),
            improve,
            (t, error(still, t), 0),
        )[0]
        return t - error(self, t)  # one more step carries the exact derivatives

    def log_tangent(self, t: Array, upper: Array) -> Array:
        """Return the log-density of first reaching one bound's tangent at `t`, were it the only bound."""
        gap = self.gap(t)
        distance = gap / 2 - (2 * upper - 1) * (self.start - 0.5) * self.final
        closing = (gap - self.final) / self.decay / 2
        return jnp.log((distance / t + closing) / jnp.sqrt(math.tau * t)) - distance**2 / (2 * t)


def solve(bounds: Bounds, nodes: int = NODES) -> Array:
    """Return the log-corrections as cubics between nodes, shape (2 bounds, `nodes`, 4 coefficients)."""
    places, earlier = np.arange(1, nodes + 1) / nodes, np.tri(nodes, k=-1)
    # A bound's own kernel starts as a square root, for which Navot's zeta terms mend the trapezoid rule.
    mended = earlier + (2 * _ZETA[0] - _ZETA[1]) * np.eye(nodes, k=-1)
    mended += (_ZETA[1] - _ZETA[0]) / math.sqrt(2) * np.eye(nodes, k=-2)
    t = bounds.times(HORIZON * places**_POWER)
    height = bounds.gap(t) / 2
    speed = -(height - bounds.final / 2) / bounds.decay
    widths = 4 * _POWER * HORIZON * places ** (_POWER - 1) * height**2 / nodes
    rate = 1 / jnp.where(earlier, t[:, None] - t, 1)

    def kernel(rise: Array, rule: np.ndarray) -> Array:
        flux = jnp.exp(-(rise**2) * rate / 2) * jnp.sqrt(rate / math.tau) * (speed[:, None] - rise * rate)
        return flux * rule * widths

    own, other = kernel(height[:, None] - height, mended), kernel(height[:, None] + height, earlier)
    tangent = jnp.exp(bounds.log_tangent(t, np.array([[0], [1]])))
    # The sum and the difference of the two densities each obey an equation of their own.
    kernels = jnp.stack([own + other, own - other])
    sources = jnp.stack([tangent[1] + tangent[0], tangent[1] - tangent[0]])
    triangular = load_jax().scipy.linalg.solve_triangular
    densities = triangular(-kernels, sources[..., None], lower=True, unit_diagonal=True)[..., 0]
    total, difference = densities - sources
    change = jnp.stack([total - difference, total + difference]) / 2
    ratio = 1 + change / (tangent + 1e-10 * sources[0] + 1e-100)
    return jnp.einsum("bk,kcn->bnc", jnp.log(jnp.maximum(ratio, 1e-12)), _cubics(nodes))


def log_driftless(t: Array, upper: Array, bounds: Bounds, solutions: Array, weights: Array) -> Array:
    """Return the log-density of reaching a bound first at `t` seconds.

    Parameters
    ----------
    t : array
        Positive.
    upper : scalar
        1 for the upper bound, 0 for the lower.
    bounds : Bounds
    solutions : array, shape (knots, 2, nodes, 4)
        From `solve`, for these bounds or for others around them.
    weights : array, shape (knots,)
        The mixture of `solutions` that stands for these bounds.
    """
    reading, nodes = bounds.clock(t), solutions.shape[2]
    place = nodes * jnp.minimum(reading / HORIZON, 1) ** (1 / _POWER)
    cell = jnp.minimum(place.astype(int), nodes - 1)
    cubic = jnp.tensordot(weights, solutions[:, jnp.asarray(upper, int), cell], 1)
    x = place - cell
    correction = cubic[..., 0] + x * (cubic[..., 1] + x * (cubic[..., 2] + x * cubic[..., 3]))
    solved = jnp.where(reading < HORIZON, t, bounds.times(HORIZON))
    beyond = math.pi**2 / 2 * jnp.maximum(reading - HORIZON, 0) + 2 * jnp.log(
        bounds.gap(t) / bounds.gap(solved)
    )
    return bounds.log_tangent(solved, upper) + correction - beyond


@functools.cache
def _cubics(nodes: int) -> np.ndarray:
    """Return the linear map from values at the nodes to a spline through them, flat and zero at time zero."""
    from scipy.interpolate import CubicSpline

    values = np.eye(nodes + 1)[:, 1:]
    spline = CubicSpline(np.arange(nodes + 1), values, bc_type=("clamped", "not-a-knot"))
    return spline.c[::-1].transpose(2, 0, 1)
