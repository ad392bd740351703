"""Races between LATER units, whose likelihood and simulation follow from one description of the race."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.model import Array, Free, Values
from crosslevel.abstractions.timed import LAPSES, TimedModel, Trial

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_TAIL = 5.0  # standard deviations of the stop unit's rate that are integrated over
_SOON = 1e-6  # seconds; no unit finishes sooner after its onset
_LEAST = 1e-300  # keeps the log of an impossible trial, and its gradient, finite


def _below(z: Array) -> Array:
    return load_jax().lax.erfc(-z / math.sqrt(2)) / 2


def _bell(z: Array) -> Array:
    return jnp.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@dataclass(frozen=True)
class Unit:
    """A signal that rises from `onset` to a threshold of 1, at a rate drawn once a trial from a normal.

    Attributes
    ----------
    rate, spread : float
        The rate's mean and standard deviation, per second. A rate that is not positive never finishes.
    onset : float
        Seconds from the stimulus.
    chance : float
        The probability that it starts at all.
    """

    rate: Array
    spread: Array
    onset: Array
    chance: Array = 1.0

    def needed(self, time: Array) -> Array:
        """Return the rate that finishes at `time`, which may be infinite."""
        return 1 / jnp.maximum(time - self.onset, _SOON)

    def running(self, time: Array) -> Array:
        """Return the probability of not having finished by `time`."""
        return 1 - self.chance + self.chance * _below((self.needed(time) - self.rate) / self.spread)

    def density(self, time: Array) -> Array:
        """Return the density of finishing at `time`, per second."""
        needed = self.needed(time)
        return self.chance * _bell((needed - self.rate) / self.spread) * needed**2 / self.spread

    def finish(self, u: Array) -> Array:
        """Return a finishing time, given a uniform number; infinite for never."""
        rate = self.rate + self.spread * load_jax().scipy.special.ndtri(u / self.chance)
        return jnp.where((u < self.chance) & (rate > 0), self.onset + 1 / rate, jnp.inf)


@dataclass(frozen=True)
class Race:
    """Independent units for the two responses, of which the first to finish is made.

    Attributes
    ----------
    upper, lower : Unit
    stop : Unit, optional
        If it finishes before any response, it cancels `lower`, and `upper` too unless that is `spared`.
    spared : bool
    """

    upper: Unit
    lower: Unit
    stop: Unit | None = None
    spared: bool = False

    def density(self, upper: Array, time: Array) -> Array:
        """Return the density of a response (1 upper, 0 lower) at `time`, per second."""
        unstopped = 1.0 if self.stop is None else self.stop.running(time)
        rival = self._withheld(time) if self.spared else self.lower.running(time) * unstopped
        return jnp.where(
            upper == 1,
            self.upper.density(time) * rival,
            self.lower.density(time) * self.upper.running(time) * unstopped,
        )

    def silent(self, time: Array) -> Array:
        """Return the probability of no response by `time`."""
        return self._withheld(time) * (self.upper.running(time) if self.spared else 1.0)

    def run(self, u: Array) -> tuple[Array, Array]:
        """Return the response (1 upper, 0 lower) and its time, given three uniform numbers."""
        stop = jnp.inf if self.stop is None else self.stop.finish(u[2])
        upper, lower = self.upper.finish(u[0]), self.lower.finish(u[1])
        upper, lower = (
            jnp.where(self.spared | (upper < stop), upper, jnp.inf),
            jnp.where(lower < stop, lower, jnp.inf),
        )
        return 1.0 * (upper < lower), jnp.minimum(upper, lower)

    def _withheld(self, time: Array) -> Array:
        """Return the probability that no unit that can be cancelled has responded by `time`."""

        def running(until: Array) -> Array:
            return self.lower.running(until) * (1.0 if self.spared else self.upper.running(until))

        if (stop := self.stop) is None:
            return running(time)
        # Integrate over the stop unit's rates that finish by `time`, in standard deviations from its mean.
        needed = stop.needed(time)
        least = (needed - stop.rate) / stop.spread
        low = jnp.clip(least, -_TAIL, _TAIL)
        z = low + (_TAIL - low) * (_NODES + 1) / 2
        weights = _bell(z) * _WEIGHTS
        finish = stop.onset + 1 / jnp.maximum(stop.rate + stop.spread * z, needed)
        stopped = (weights * running(finish)).sum() / weights.sum()
        return stop.running(time) * running(time) + stop.chance * _below(-least) * stopped


class RaceModel(TimedModel):
    """A model whose subclass writes only `race`."""

    n_uniforms = 3

    def race(self, p: Values, trial: Trial) -> Race:
        """Return the race that is run on a trial."""
        raise NotImplementedError

    def log_density(self, p: Values, trial: Trial) -> Array:
        return jnp.log(self.race(p, trial).density(trial["upper"], trial["rt"]) + _LEAST)

    def log_omission(self, p: Values, trial: Trial) -> Array:
        return jnp.log(self.race(p, trial).silent(trial["deadline"]) + _LEAST)

    def sample(self, p: Values, trial: Trial, u: Array) -> tuple[Array, Array]:
        return self.race(p, trial).run(u)


def freed(name: str) -> tuple[Free, ...]:
    """Return `LAPSES`, with one of them fitted by default."""
    return tuple(
        replace(p, held=None, description=p.description.partition(";")[0]) if p.name == name else p
        for p in LAPSES
    )
