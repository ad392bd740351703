"""Races between LATER units, whose likelihood and simulation follow from one description of the race."""

import math
from dataclasses import dataclass

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.model import Values
from crosslevel.abstractions.timed import TimedModel, Trial

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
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
    early : Unit, optional
        It cannot be cancelled, and makes either response at random.
    """

    upper: Unit
    lower: Unit
    stop: Unit | None = None
    spared: bool = False
    early: Unit | None = None

    def density(self, upper: Array, time: Array) -> Array:
        """Return the density of a response (1 upper, 0 lower) at `time`, per second."""
        unstopped = 1.0 if self.stop is None else self.stop.running(time)
        rival = self._withheld(time) if self.spared else self.lower.running(time) * unstopped
        density = jnp.where(
            upper == 1,
            self.upper.density(time) * rival,
            self.lower.density(time) * self.upper.running(time) * unstopped,
        )
        if self.early is None:
            return density
        return density * self.early.running(time) + self._unanswered(time) * self.early.density(time) / 2

    def silent(self, time: Array) -> Array:
        """Return the probability of no response by `time`."""
        return self._unanswered(time) * (1.0 if self.early is None else self.early.running(time))

    def run(self, u: Array) -> tuple[Array, Array]:
        """Return the response (1 upper, 0 lower) and its time, given four uniform numbers."""
        side, rest = jnp.divmod(2 * u[3], 1)
        units = zip((self.upper, self.lower, self.stop, self.early), (u[0], u[1], u[2], rest), strict=True)
        upper, lower, stop, early = (jnp.inf if unit is None else unit.finish(x) for unit, x in units)
        upper = jnp.where(self.spared | (upper < stop), upper, jnp.inf)
        time = jnp.minimum(upper, jnp.where(lower < stop, lower, jnp.inf))
        return jnp.where(early < time, side, upper == time), jnp.minimum(early, time)

    def _unanswered(self, time: Array) -> Array:
        return self._withheld(time) * (self.upper.running(time) if self.spared else 1.0)

    def _withheld(self, time: Array) -> Array:
        """Return the probability that no unit that can be cancelled has responded by `time`."""
        units = [self.lower] if self.spared else [self.lower, self.upper]

        def running(until: Array) -> Array:
            return math.prod(unit.running(until) for unit in units)

        if (stop := self.stop) is None:
            return running(time)
        # Integrate over the stop unit's rates that finish by `time`, in standard deviations from its mean,
        # in pieces that end where it ties with a unit's median, since the outcome turns sharply there.
        needed = stop.needed(time)
        least = (needed - stop.rate) / stop.spread
        ties = [stop.needed(unit.onset + 1 / jnp.maximum(unit.rate, _SOON)) for unit in units]
        ties = [jnp.minimum(*ties), jnp.maximum(*ties)] if len(ties) > 1 else ties
        edges = [(jnp.maximum(rate, needed) - stop.rate) / stop.spread for rate in (needed, *ties)]
        ends = jnp.clip(jnp.stack([*edges, _TAIL]), -_TAIL, _TAIL)[:, None]
        widths = jnp.diff(ends, axis=0) + 1e-12
        z = ends[:-1] + widths * (_NODES + 1) / 2
        weights = _bell(z) * widths * _WEIGHTS
        finish = stop.onset + 1 / jnp.maximum(stop.rate + stop.spread * z, needed)
        stopped = (weights * running(finish)).sum() / weights.sum()
        return stop.running(time) * running(time) + stop.chance * _below(-least) * stopped


class RaceModel(TimedModel):
    """A model whose subclass writes only `race`."""

    n_uniforms = 4

    def race(self, p: Values, trial: Trial) -> Race:
        """Return the race that is run on a trial."""
        raise NotImplementedError

    def log_density(self, p: Values, trial: Trial) -> Array:
        return jnp.log(self.race(p, trial).density(trial["upper"], trial["rt"]) + _LEAST)

    def log_omission(self, p: Values, trial: Trial) -> Array:
        return jnp.log(self.race(p, trial).silent(trial["deadline"]) + _LEAST)

    def sample(self, p: Values, trial: Trial, u: Array) -> tuple[Array, Array]:
        return self.race(p, trial).run(u)
