"""First passage of a diffusion with unit noise through one of two fixed bounds."""

import math

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.declarations import Array, is_off

_SWITCH = 0.5  # the scaled time above which the series of sines needs fewer terms than that of images


def log_driftless(t: Array, upper: Array, separation: Array, start: Array) -> Array:
    """Return the log-density of reaching a bound first at `t` seconds, without drift.

    Five terms of the small-time series, or three of the large-time one (Navarro & Fuss 2009), leave an
    error near 1e-12.

    Parameters
    ----------
    t : array
        Positive.
    upper : array
        1 for the upper bound, 0 for the lower.
    separation : array
    start : array
        The starting point, from 0 at the lower bound to 1 at the upper.
    """
    u, w = t / separation**2, jnp.where(upper, 1 - start, start)
    early = u < _SWITCH
    rate = 1 / jnp.where(early, u, _SWITCH)
    near, far = jnp.exp(-2 * (1 - w) * rate), jnp.exp(-2 * (1 + w) * rate)
    images = w + (w - 2) * near + (w + 2) * far + ((w - 4) * near**2 + (w + 4) * far**2) * near * far
    images = images * rate * jnp.sqrt(rate / math.tau)
    decay = jnp.exp(-(math.pi**2) / 2 * jnp.where(early, _SWITCH, u))
    sine, cosine = jnp.sin(math.pi * start), jnp.where(upper, -1, 1) * jnp.cos(math.pi * start)
    sines = math.pi * sine * (1 + 4 * cosine * decay**3 + 3 * (4 * cosine**2 - 1) * decay**8)
    exponent = jnp.where(early, w * w * rate, math.pi**2 * u) / 2
    return jnp.log(jnp.where(early, images, sines) / separation**2) - exponent


def log_tilt(t: Array, distance: Array, drift: Array, sv: Array) -> Array:
    """Return the log of the factor by which drift changes the density of any path.

    Parameters
    ----------
    t : array
        The path's duration in seconds.
    distance : array
        How far it has risen; negative if it has fallen.
    drift, sv : array
        The mean and standard deviation of the drift between trials.
    """
    exponent = drift * distance - drift**2 * t / 2
    if is_off(sv):
        return exponent
    spread = 1 + sv**2 * t
    return (exponent + (sv * distance) ** 2 / 2) / spread - jnp.log(spread) / 2
