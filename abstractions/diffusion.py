"""What diffusion models share: from a first-passage density to likelihoods, omissions and samples."""

import functools
import math
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from crosslevel.abstractions import wiener
from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.declarations import Array, is_off
from crosslevel.abstractions.model import Values
from crosslevel.abstractions.timed import TimedModel, Trial

Density = Callable[[Array, Array], Array]
"""Takes decision times in seconds and a bound (1 upper, 0 lower), and returns log-densities."""

_NEGLIGIBLE = 18.0  # times at which the density has fallen by this power of e are left out
_TIMES, _DELAYS, _STARTS = 40, 16, 7  # quadrature nodes over all decision times, over st and over sz
_TABLE = 64  # times at which each bound's density is tabulated for sampling
_BOTH = np.array([0, 1])  # the lower bound and the upper
_SOONEST = 1e-7  # seconds


class DiffusionModel(TimedModel):
    """Evidence drifts with unit noise from `start` to one of two bounds, after a non-decision time.

    The defaults are for fixed bounds. A subclass with other bounds writes `gap`, `clock` and `driftless`.
    Samples come from inverting the same density that the likelihood uses.
    """

    n_uniforms, costly = 3, (1,)

    def drift(self, p: Values, trial: Trial) -> Array:
        """Return the mean drift towards the upper bound, per second."""
        return p.drift

    def gap(self, p: Values, t: Array, xp: Any = jnp) -> Array:
        """Return the separation of the bounds after `t` seconds of accumulation."""
        return p.boundary

    def clock(self, p: Values, t: Array) -> Array:
        """Return the integral of 1 / `gap`² up to `t` seconds: the time by which the process forgets."""
        return t / p.boundary**2

    def driftless(self, p: Values, trial: Trial, start: Array) -> Density:
        """Return the first-passage density without drift."""
        return lambda t, upper: wiener.log_driftless(t, upper, p.boundary, start)

    def separation(self, values: Mapping[str, float], times: np.ndarray) -> np.ndarray:
        """Return the separation of the bounds at `times`, in seconds from the stimulus.

        Parameters
        ----------
        values : mapping of str to float
            Parameters by name. Any that is missing has its default.
        times : ndarray

        Returns
        -------
        ndarray
            NaN before the non-decision time.
        """
        p = SimpleNamespace(
            **{parameter.name: parameter.default for parameter in self.parameters} | {**values}
        )
        t = np.asarray(times, float) - p.non_decision
        return np.where(t < 0, np.nan, self.gap(p, np.maximum(t, 0), np))

    def log_density(self, p: Values, trial: Trial) -> Array:
        passage, t = self._averaged(p, trial), trial["rt"] - p.non_decision
        half = _half_delay(p)
        possible = t + half > _SOONEST
        if is_off(half):
            log_p = passage(jnp.where(possible, t, 1), trial["upper"])
        else:
            t = jnp.where(possible, t, 1)
            first = jnp.maximum(t - half, jnp.minimum(self._span(p, trial)[0], (t + half) / 2))
            log_p = _log_mass(passage, trial["upper"], first, t + half, _DELAYS) - jnp.log(2 * half)
        return jnp.where(possible, log_p, -jnp.inf)

    def log_omission(self, p: Values, trial: Trial) -> Array:
        passage, (first, last) = self._averaged(p, trial), self._span(p, trial)

        def unfinished(shift: Array) -> Array:
            now = jnp.maximum(trial["deadline"] - p.non_decision - shift, first)
            # A response that was withheld looks like one that is late.
            since = jnp.stack([now if self.two_responses else first, now])
            jax = load_jax()
            masses = jax.vmap(lambda upper, t: _log_mass(passage, upper, t, t + last, _TIMES))(_BOTH, since)
            return jax.nn.logsumexp(masses)

        return _log_mean(unfinished, _half_delay(p), _STARTS)

    def sample(self, p: Values, trial: Trial, u: Array) -> tuple[Array, Array]:
        passage = self._passage(p, trial, _start(p) + _half_start(p) * (2 * u[1] - 1))
        first, last = self._span(p, trial)
        step = jnp.log(last / first) / (_TABLE - 1)
        times = first * jnp.exp(step * jnp.arange(_TABLE))
        # Both densities vanish at both ends, so end to end they make one smooth curve in log time.
        heights = load_jax().vmap(lambda upper: times * jnp.exp(passage(times, upper)))(_BOTH)
        place = _invert(heights.ravel(), u[0])
        upper = place >= _TABLE
        rt = (
            first * jnp.exp(step * (place - _TABLE * upper))
            + p.non_decision
            + _half_delay(p) * (2 * u[2] - 1)
        )
        return upper, jnp.where(upper | self.two_responses, rt, jnp.inf)

    def _passage(self, p: Values, trial: Trial, start: Array) -> Density:
        driftless, drift = self.driftless(p, trial, start), self.drift(p, trial)

        def density(t: Array, upper: Array) -> Array:
            distance = (upper - 0.5) * self.gap(p, t) - (start - 0.5) * p.boundary
            return driftless(t, upper) + wiener.log_tilt(t, distance, drift, p.sv)

        return density

    def _averaged(self, p: Values, trial: Trial) -> Density:
        """Return the first-passage density, averaged over starting points."""
        if is_off(half := _half_start(p)):
            return self._passage(p, trial, _start(p))
        return lambda t, upper: _log_mean(
            lambda shift: self._passage(p, trial, _start(p) + shift)(t, upper), half, _STARTS
        )

    def _span(self, p: Values, trial: Trial) -> tuple[Array, Array]:
        """Return the decision times, in seconds, between which all but a negligible share of paths end."""
        speed, offset = (
            jnp.abs(self.drift(p, trial)),
            (jnp.abs(_start(p) - 0.5) + _half_start(p)) * p.boundary,
        )

        def begun(t: Array) -> Array:
            distance = self.gap(p, t) / 2 - offset
            return distance**2 / (2 * t) - (speed + 4 * p.sv) * distance < _NEGLIGIBLE

        def over(t: Array) -> Array:
            least = jnp.maximum(speed - 4 * p.sv, 0)
            decay = math.pi**2 / 2 * self.clock(p, t) + least**2 * t / 2
            return decay - least * self.gap(p, t) > _NEGLIGIBLE

        return _when(begun), _when(over)


def _start(p: Values) -> Array:
    return jnp.clip(getattr(p, "start", 0.5), 1e-6, 1 - 1e-6)


def _half_start(p: Values) -> Array:
    """Return half the range of starting points, cut so that all lie between the bounds."""
    sz = getattr(p, "sz", 0.0)
    return sz if is_off(sz) else jnp.minimum(sz / 2, 0.99 * jnp.minimum(p.start, 1 - p.start))


def _half_delay(p: Values) -> Array:
    """Return half the range of non-decision times in seconds, cut so that none is negative."""
    return p.st if is_off(p.st) else jnp.maximum(jnp.minimum(p.st / 2, p.non_decision), _SOONEST)


def _when(reached: Callable[[Array], Array]) -> Array:
    """Return the time in seconds from which `reached` holds, by bisection of its logarithm."""
    reach = -math.log(_SOONEST)

    def halve(i: Array, x: Array) -> Array:
        return x + jnp.where(reached(jnp.exp(x)), -reach, reach) / 2.0 ** (i + 1)

    lax = load_jax().lax
    return lax.stop_gradient(jnp.exp(lax.fori_loop(0, 12, halve, 0.0)))


@functools.cache
def _nodes(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return Gauss-Legendre nodes from −1 to 1, and the logs of weights that sum to one."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return nodes, np.log(weights / 2)


def _log_mean(function: Callable[[Array], Array], half: Array, count: int) -> Array:
    """Return the log of the mean of exp(`function`) over shifts from −`half` to `half`."""
    if is_off(half):
        return function(0.0)
    jax, (nodes, log_weights) = load_jax(), _nodes(count)
    return jax.nn.logsumexp(
        jax.vmap(lambda node, weight: function(half * node) + weight)(nodes, log_weights), axis=0
    )


def _log_mass(density: Density, upper: Array, first: Array, last: Array, count: int) -> Array:
    """Return the log-probability of reaching a bound between two decision times, integrating in log time."""
    (nodes, log_weights), width = _nodes(count), jnp.log1p((last - first) / first)
    x = jnp.log(first) + width * (nodes + 1) / 2
    return load_jax().nn.logsumexp(density(jnp.exp(x), upper) + x + log_weights) + jnp.log(width)


def _invert(heights: Array, share: Array) -> Array:
    """Return the fractional index below which lies `share` of the area under a smooth curve."""
    y = jnp.pad(heights, (1, 2))
    areas = jnp.maximum(13 * (y[1:-2] + y[2:-1]) - y[:-3] - y[3:], 0)  # of cubics, between neighbours
    sums = jnp.cumsum(areas)
    cell = (sums < share * sums[-1]).sum()
    within = 1 - (sums[cell] - share * sums[-1]) / areas[cell]
    left, right = y[cell + 1], y[cell + 2]
    return cell + within * (left + right) / (left + jnp.sqrt(left**2 + within * (right**2 - left**2)))
