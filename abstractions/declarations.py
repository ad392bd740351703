"""What a model declares: its parameters, what is derived from them, and example conditions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter

Array = Any
"""A JAX array, for one subject."""


@dataclass(frozen=True, kw_only=True)
class Free(Parameter):
    """A parameter that can be fitted.

    It is fitted on an unbounded scale: the logit of its place in a finite range, the log of its distance
    from a single bound, or its own value. Its prior is normal on that scale, with its median at `default`.

    Attributes
    ----------
    margin : float
        The largest change, in the parameter's unit, that counts as no effect.
    prior_sd : float
        The prior's standard deviation on the unbounded scale.
    held : float, optional
        Makes the parameter optional: it is held at this value unless it is shared, split or given a formula.
    stepped : bool
        Whether the likelihood is flat in it, apart from jumps. It is then fitted on a grid.
    """

    margin: float
    prior_sd: float = 1.5
    held: float | None = None
    stepped: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "default", float(self.default))
        if not (self.low < self.default < self.high and self.margin > 0 and self.prior_sd > 0):
            raise InputError(
                f"Declare {self.name} with a default strictly inside its range, since the prior is centred "
                "there, and with a positive margin and prior_sd."
            )

    def bounded(self, z: Array, xp: Any = np) -> tuple[Array, Array]:
        """Return the value at `z`, in prior standard deviations from the default, and its derivative."""
        step, below, above = self.prior_sd * z, self.default - self.low, self.high - self.default
        if math.isinf(below) and math.isinf(above):
            return self.default + step, xp.full_like(step, self.prior_sd)
        growth = xp.exp(xp.clip(step, -200, 200))
        if math.isinf(above):
            return self.low + below * growth, self.prior_sd * below * growth
        if math.isinf(below):
            return self.high - above / growth, self.prior_sd * above / growth
        odds, width = growth * below / above, self.high - self.low
        return self.low + width * (odds / (1 + odds)), self.prior_sd * width * odds / (1 + odds) ** 2

    def unbounded(self, value: float) -> float:
        """Return the `z` at which `bounded` gives `value`."""
        return (self._link(value) - self._link(self.default)) / self.prior_sd

    @property
    def origin(self) -> float:
        """The value at zero on the unbounded scale."""
        return float(self.bounded(np.array(-self._link(self.default) / self.prior_sd))[0])

    def moved(self, value: Array, shift: Array, xp: Any = np) -> Array:
        """Return `value` after a `shift` on the unbounded scale."""
        if math.isinf(self.low) and math.isinf(self.high):
            return value + shift
        growth = xp.exp(xp.clip(shift, -200, 200))
        if math.isinf(self.high):
            return self.low + (value - self.low) * growth
        if math.isinf(self.low):
            return self.high - (self.high - value) / growth
        below = (value - self.low) * growth
        return self.low + (self.high - self.low) * below / (below + self.high - value)

    def slope(self, size: float, alone: bool = False) -> Free:
        """Declare the coefficient of a regressor whose values have a typical `size`.

        Over that size, its prior and margin are the parameter's own. Its default is zero, unless the
        regressor makes up the parameter `alone`.
        """
        steepness = float(self.bounded(np.zeros(()))[1]) / self.prior_sd
        default, margin = alone * self._link(self.default), float(f"{self.margin / steepness / size:.2g}")
        return Free(
            self.name, default / size, margin=margin, prior_sd=self.prior_sd / size, stepped=self.stepped
        )

    def _link(self, value: float) -> float:
        ends = [(1, value - self.low), (-1, self.high - value)]
        logs = [sign * math.log(max(room, 1e-12)) for sign, room in ends if math.isfinite(room)]
        return sum(logs) if logs else value


def is_off(value: Array) -> bool:
    """Return whether an optional parameter is at zero throughout, so that its work can be left out."""
    return isinstance(value, float) and value == 0


@dataclass(frozen=True)
class Derived:
    """A quantity that is computed from parameters and reported beside them.

    Attributes
    ----------
    name : str
    of : tuple of str
        The parameters that `compute` takes, in order, as arrays.
    compute : callable
    margin : float
        The largest change that counts as no effect.
    description : str
    """

    name: str
    of: tuple[str, ...]
    compute: Callable[..., Array]
    margin: float
    description: str = ""


@dataclass(frozen=True)
class Condition:
    """Example settings that stand for a group of people.

    Attributes
    ----------
    description : str
    changes : mapping of str to float
        The parameters that differ from those of `against`, with their new values.
    against : str
        The condition with which the group was compared. Without one, the changes are to the defaults.
    """

    description: str
    changes: Mapping[str, float] = field(default_factory=dict)
    against: str = ""
