"""Regressors: the numbers that a formula's terms take on each trial."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.tasks.base import WHO
from crosslevel.tasks.columns import number

Columns = Any
"""A trial table, or a mapping from its column names to arrays."""


@dataclass(frozen=True)
class Factor:
    """One column as a regressor uses it: as a number, or as 1 where it holds `level`.

    Attributes
    ----------
    column : str
    log, standardised : bool
        Whether a number's logarithm is taken, and whether that is then standardised within each subject.
    level : str, optional
    levels : tuple of str
        Every level that was fitted.
    contrast : bool
        Whether the coefficient is a difference from the first of `levels`.
    """

    column: str
    log: bool = False
    standardised: bool = False
    level: str | None = None
    levels: tuple[str, ...] = ()
    contrast: bool = False

    @property
    def name(self) -> str:
        """Such as ``z(theta)``, ``phase=test`` or ``conflict=low vs high``."""
        if self.level is not None:
            return f"{self.column}={self.level}" + f" vs {self.levels[0]}" * self.contrast
        name = f"log({self.column})" if self.log else self.column
        return f"z({name})" if self.standardised else name

    def raw(self, columns: Columns) -> np.ndarray:
        """Return the values before any standardising."""
        cells = columns[self.column]
        if self.level is None:
            return np.log(numbers(cells)) if self.log else numbers(cells)
        codes, found = levels_of(cells)
        if unseen := [level for level in found if level not in self.levels]:
            raise InputError(f"Nothing was fitted for {self.column} {unseen[0]}. Set the task to skip it.")
        return np.array([level == self.level for level in found], float)[codes]

    def moments(self, trials: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each trial, the mean and standard deviation of its subject; infinite if none varies."""
        groups = pd.Series(self.raw(trials), trials.index).groupby([trials[name] for name in WHO])
        mean, spread = (groups.transform(name).to_numpy() for name in ("mean", "std"))
        return mean, np.where(spread > 1e-12 * np.abs(mean), spread, np.inf)


Moments = Callable[[Factor], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Regressor:
    """A product of factors. The intercept has none."""

    factors: tuple[Factor, ...] = ()

    @property
    def name(self) -> str:
        """The ``term`` of its coefficient."""
        return ":".join(factor.name for factor in self.factors)

    @property
    def is_cell(self) -> bool:
        """Whether it marks one of several sets of trials that do not overlap and leave none out."""
        return all(factor.level is not None and not factor.contrast for factor in self.factors)

    def values(self, columns: Columns, moments: Moments | None = None) -> Any:
        """Return its value on each trial. Without `moments`, those of the table `columns` are used."""
        product: Any = 1.0
        for factor in self.factors:
            values = factor.raw(columns)
            if factor.standardised:
                mean, spread = moments(factor) if moments else factor.moments(columns)
                values = (values - mean) / spread
            product = product * values
        return product

    def size(self, trials: pd.DataFrame) -> float:
        """Return the typical size of its values, to a power of two so that like tables agree."""
        plain = Regressor(tuple(f for f in self.factors if f.level is None and not f.standardised))
        return 2.0 ** round(math.log2(np.sqrt(np.mean(np.square(plain.values(trials)))) or 1))


def levels_of(cells: Any) -> tuple[np.ndarray, list[str]]:
    """Return the place of each cell among the levels, and their names in order of appearance."""
    codes, found = pd.factorize(cells, use_na_sentinel=False)
    names = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in found]
    places: Mapping[str, int] = {name: i for i, name in enumerate(dict.fromkeys(names))}
    return np.array([places[name] for name in names], int)[codes], list(places)


def numbers(cells: Any) -> np.ndarray:
    """Return cells, which may be text, as numbers, with NaN for any that is not one."""
    cells = np.asarray(cells)
    if cells.dtype.kind in "fiub":
        return cells.astype(float)
    codes, found = pd.factorize(cells, use_na_sentinel=False)
    return np.array([_number(cell) for cell in found], float)[codes]


def _number(cell: Any) -> float:
    try:
        return number(str(cell))
    except ValueError:
        return math.nan
