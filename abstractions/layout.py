"""How a model's terms make up its parameters on each trial, in NumPy or in compiled code."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from crosslevel.abstractions.declarations import Array, Free
from crosslevel.core.parameters import Parameter

Rows = Mapping[str, Mapping[str, Array]]
"""For each parameter that varies: the ``level`` that applies to a trial, and its ``regressors``."""


class Block(NamedTuple):
    """One parameter's terms, which is all that compiled code knows of a design.

    Attributes
    ----------
    parameter : Parameter
    levels : int
        The number of terms that are values of the parameter, of which one applies on each trial.
    slopes : int
        The number of terms that then move it, on its unbounded scale, in proportion to a regressor.
    off : bool
        Whether it is optional and at zero, so that a model can leave out the work that it needs.
    """

    parameter: Parameter
    levels: int
    slopes: int
    off: bool


Layout = tuple[Block, ...]


def on_trials(layout: Layout, values: Iterable[Array], rows: Rows, xp: Any) -> dict[str, Array]:
    """Return each parameter's value on the trials of `rows`, from the `values` of all terms in order."""
    terms, found = iter(values), {}
    for parameter, n_levels, n_slopes, off in layout:
        levels, slopes = ([next(terms) for _ in range(count)] for count in (n_levels, n_slopes))
        row, value = rows.get(parameter.name, {}), levels[0] if levels else None
        for i, level in enumerate(levels[1:], 1):
            value = xp.where(row["level"] == i, level, value)
        if slopes:
            assert isinstance(parameter, Free)
            shift = sum(slope * row["regressors"][..., i] for i, slope in enumerate(slopes))
            value = parameter.moved(parameter.origin if value is None else value, shift, xp)
        found[parameter.name] = 0.0 if off else value
    return found
