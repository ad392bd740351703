"""The circuit settings that a study covers, and the designs that fill them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.seeds import stream
from crosslevel.linking.study import MIN_LEVELS, Factor, Study

_ROUNDING = 1e-9
_NEIGHBOURS = 4
_DIGITS = 4
"""A sampled level is rounded to this many digits of its range, so that tables can show it in full."""


@dataclass(frozen=True, eq=False)
class Space:
    """A box of settings, and the design points in it.

    Attributes
    ----------
    points : DataFrame
        A row for each condition, and a column for each factor.
    low, high : ndarray
        The ends of each factor's range.
    log : ndarray of bool
        Whether a factor is spaced by ratios.
    sampled : bool
        Whether the points are scattered, and not on a grid.
    """

    points: pd.DataFrame
    low: np.ndarray
    high: np.ndarray
    log: np.ndarray
    sampled: bool = False

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """Return the space of a study from its settings, as in ``run.json``."""
        factors = settings.get("factors")
        if not factors:
            raise InputError("This run has no `factors`, so it says nothing of settings between its own.")
        points = pd.DataFrame(settings["conditions"]).T[list(factors)].astype(float).rename_axis("condition")
        ends = [f.get("range", (points[name].min(), points[name].max())) for name, f in factors.items()]
        low, high = np.array(ends, float).T
        log = np.array([factor.get("log", False) for factor in factors.values()])
        return cls(points, low, high, log, settings.get("design") == "sampled")

    @property
    def names(self) -> list[str]:
        """The factors."""
        return list(self.points.columns)

    def encode(self, settings: pd.DataFrame) -> np.ndarray:
        """Return rows of settings as points whose coordinates run from 0 to 1 over each range."""
        low, high = self._scaled(self.low), self._scaled(self.high)
        return (self._scaled(settings[self.names].to_numpy(float)) - low) / (high - low)

    def decode(self, shares: np.ndarray) -> pd.DataFrame:
        """Undo `encode`."""
        low, high = self._scaled(self.low), self._scaled(self.high)
        values = low + np.atleast_2d(shares) * (high - low)
        values[:, self.log] = np.exp(values[:, self.log])
        return pd.DataFrame(values, columns=self.names)

    def check(self, settings: pd.DataFrame) -> pd.DataFrame:
        """Return rows of settings as numbers, once each is known to be whole and covered by the design."""
        for name in settings.columns.difference(self.names):
            raise unknown("factor", str(name), self.names)
        if lacking := [name for name in self.names if name not in settings]:
            raise InputError(f"Give a value for every factor. These have none: {', '.join(lacking)}.")
        values = settings[self.names].apply(pd.to_numeric, errors="coerce").astype(float)
        slack = _ROUNDING * (self.high - self.low)
        inside = (values >= self.low - slack) & (values <= self.high + slack)
        for row, column in np.argwhere(~inside.to_numpy(bool))[:1]:
            name = self.names[column]
            raise InputError(
                f"The study covers {name} from {self.low[column]:g} to {self.high[column]:g}, and says "
                f"nothing of {settings[name].iloc[row]}. Stay in that range, or run a study of a wider one."
            )
        for name, levels in self.points.items():
            if levels.nunique() == 2 and not values[name].isin(levels).all():
                raise InputError(
                    f"{name} was run only at {levels.min():g} and {levels.max():g}, so its curve between "
                    "them is unknown. Give one of those, or add a level to the study."
                )
        return values

    def nearby(self, values: pd.Series, x: np.ndarray) -> np.ndarray:
        """Return the mean of conditions' `values` over the points nearest each row of `x`, by closeness."""
        from sklearn.neighbors import KNeighborsRegressor

        nearest = KNeighborsRegressor(min(_NEIGHBOURS, len(values)), weights="distance")
        return nearest.fit(self.encode(self.points.loc[values.index]), values).predict(x)

    def bands(self, name: str) -> pd.Series:
        """Return each point's level of a factor or, if sampled, the fifth of the points that it falls in."""
        levels = self.points[name]
        return (levels.rank(method="first") - 1) * MIN_LEVELS // len(levels) if self.sampled else levels

    def _scaled(self, values: np.ndarray) -> np.ndarray:
        return np.log(values, out=np.array(values, float), where=self.log)


def lay_out(study: Study) -> dict[str, dict[str, float]]:
    """Return the factors' levels in each condition.

    A condition's label keys its random streams. Neither it nor its levels change when points, levels or
    subjects are added, so the networks already run stay valid.
    """
    factors = study.factors
    if study.design == "sampled":
        rows = _sampled(factors, study.points or 0, study.seed)
        return {f"point {number}": row for number, row in enumerate(rows, 1)}
    if study.design == "crossed":
        names, crossed = [f.name for f in factors], itertools.product(*(f.levels for f in factors))
        rows = [dict(zip(names, levels, strict=True)) for levels in crossed]
    else:
        rows = [{factor.name: level} for factor in factors for level in factor.levels]
    return {"+".join(f"{name}={level:g}" for name, level in row.items()): row for row in rows}


def _sampled(factors: Sequence[Factor], count: int, seed: int) -> list[dict[str, float]]:
    """Return the first `count` points of a scrambled Sobol sequence."""
    from scipy.stats import qmc

    shares = qmc.Sobol(len(factors), rng=stream(seed, "design")).random_base2(math.ceil(math.log2(count)))
    low, high = np.array([factor.ends for factor in factors]).T
    empty = pd.DataFrame(columns=[factor.name for factor in factors])
    points = Space(empty, low, high, np.array([factor.log for factor in factors])).decode(shares[:count])
    for factor, (first, last) in zip(factors, zip(low, high, strict=True), strict=True):
        finest = min(last - first, first) if factor.log else last - first
        decimals = _DIGITS - math.ceil(math.log10(finest))
        points[factor.name] = points[factor.name].round(decimals).clip(first, last)
    return points.to_dict("records")  # type: ignore[return-value]
