"""Parameters, each declared once with its default, range, unit and source."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown


@dataclass(frozen=True)
class Parameter:
    """A declared setting of a task, model or circuit.

    Attributes
    ----------
    name : str
    default : float, int, str or tuple
        Its type is the parameter's type: write ``1.0`` for a real number and ``1`` for a count. A tuple
        takes one number or several, as a list or as text with commas between them.
    low, high : float
        The valid range, ends included, in `unit`.
    unit : str
        Empty for a pure number.
    description : str
    source : str
        Where the default comes from.
    choices : tuple of str
        The valid values of a text parameter.
    """

    name: str
    default: Any
    low: float = -math.inf
    high: float = math.inf
    unit: str = ""
    description: str = ""
    source: str = ""
    choices: tuple[str, ...] = ()

    def check(self, value: Any) -> Any:
        """Return `value`, which may be text, as this parameter's type; refuse it if it is out of range."""
        if self.choices:
            if str(value) not in self.choices:
                raise unknown(f"value of {self.name}", str(value), self.choices)
            return str(value)
        if isinstance(self.default, tuple):
            parts = value.strip("[]() ").split(",") if isinstance(value, str) else value
            listed = list(parts) if isinstance(parts, Iterable) else [parts]
            return tuple(map(replace(self, default=self.default[-1]).check, listed or [value]))
        try:
            number = float(value)
        except TypeError, ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{self.name} must be a number, such as {self.default:g}, not {value!r}.")
        if not self.low <= number <= self.high:
            nearest = min(max(number, self.low), self.high)
            unit = f" {self.unit}" if self.unit else ""
            raise InputError(
                f"{self.name}={number:g} is outside its range, {self.low:g} to {self.high:g}{unit}. "
                f"The nearest valid value is {nearest:g}."
            )
        if not isinstance(self.default, int):
            return number
        if not number.is_integer():
            raise InputError(f"{self.name} must be a whole number, such as {round(number)}, not {value!r}.")
        return int(number)


def resolve(parameters: Iterable[Parameter], values: Mapping[str, Any], owner: str) -> dict[str, Any]:
    """Return every parameter's value: the checked one from `values`, or else its default.

    Parameters
    ----------
    parameters : iterable of Parameter
    values : mapping
        The user's values, by name.
    owner : str
        The task, model or circuit, for error messages.
    """
    declared = {parameter.name: parameter for parameter in parameters}
    for name in values:
        if name not in declared:
            raise unknown(f"parameter of {owner}", name, declared)
    return {name: p.check(values[name]) if name in values else p.default for name, p in declared.items()}
