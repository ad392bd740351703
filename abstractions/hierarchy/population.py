"""The group level of a hierarchical model: who belongs where, and the numbers that describe the groups.

Everything is on the unbounded scale, in units of each term's prior standard deviation.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.formulas import Formula, find_column
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.tasks.base import WHO

SLOPE_SD = 0.5
"""The prior standard deviation of a covariate's slope. The priors of means and spreads have a scale of 1."""


class Hyper(NamedTuple):
    """The group-level numbers, after any leading axes.

    Attributes
    ----------
    mean : array, shape (conditions, free terms)
    spread : array, shape (conditions, own terms)
        The standard deviation between subjects.
    correlation : array, shape (own terms,)
        Between one subject's values in two conditions. It is empty if nobody is in two.
    slope : array, shape (slopes,)
    """

    mean: Array
    spread: Array
    correlation: Array
    slope: Array

    def flat(self, xp: Any = np) -> Array:
        """Return the parts end to end, along the last axis."""
        lead = self.slope.shape[:-1]
        return xp.concatenate([part.reshape(*lead, math.prod(part.shape[len(lead) :])) for part in self], -1)


class Shape(NamedTuple):
    """The sizes of a population. `repeats` is the most conditions that one subject is in."""

    conditions: int
    shared: int
    own: int
    repeats: int
    slopes: int

    @property
    def sizes(self) -> list[int]:
        """The number of entries in each part of `Hyper`."""
        correlations = self.own * (self.repeats > 1)
        return [self.conditions * n for n in (self.shared + self.own, self.own)] + [correlations, self.slopes]

    def split(self, flat: Array, xp: Any = np) -> Hyper:
        """Return the parts of a vector, along its last axis."""
        mean, spread, correlation, slope = xp.split(flat, np.cumsum(self.sizes)[:-1], axis=-1)
        lead = (*flat.shape[:-1], self.conditions)
        return Hyper(
            mean.reshape(*lead, self.shared + self.own), spread.reshape(*lead, self.own), correlation, slope
        )

    def constrain(self, raw: Hyper, scale: Array, xp: Any = np) -> tuple[Hyper, Array, Array]:
        """Return the numbers that unbounded ones stand for, and their log prior density.

        The last result is the part of that density due to each condition's mean and spread of each own term.
        A spread is `scale` times a softplus, whose upper tail is easier to sample than an exponential's.
        """
        spread, least = scale * xp.logaddexp(0, raw.spread), -1 / max(self.repeats - 1, 1)
        correlation = least + (1 - least) * (1 + xp.tanh(raw.correlation / 2)) / 2
        each = -(raw.mean[..., self.shared :] ** 2 + spread**2) / 2 - xp.logaddexp(0, -raw.spread)
        rest = (raw.mean[..., : self.shared] ** 2).sum() / 2 + ((raw.slope / SLOPE_SD) ** 2).sum() / 2
        rest += (xp.logaddexp(0, raw.correlation) + xp.logaddexp(0, -raw.correlation)).sum()
        return Hyper(raw.mean, spread, correlation, raw.slope), each.sum() - rest, each


class Slope(NamedTuple):
    """The effect of a covariate, by its name in the tables, on the own term at a place."""

    covariate: str
    term: int


class Population:
    """The subjects of a fit, by condition and covariate.

    Parameters
    ----------
    design : Design
    trials : DataFrame
    covariates : sequence of str
        Each a column, which moves every own term, or ``parameter=column``.

    Attributes
    ----------
    shape : Shape
    conditions : list
    slopes : list of Slope
    basis : ndarray, shape (free terms, free terms)
        The rotation from what is sampled to `z`: ``z = sampled @ basis``. A parameter's levels vary between
        subjects as their average and their contrasts, so that a subject who is high in one can be in all.
    arrays : dict
        Each unit's ``condition`` and ``covariates``; ``moves``, how each slope moves the own terms; ``grid``,
        each subject's units in a column, with -1 for none; and ``cell``, each unit's place in the flat grid.
    """

    def __init__(self, design: Design, trials: pd.DataFrame, covariates: Sequence[str] = ()) -> None:
        units = trials[WHO].drop_duplicates(ignore_index=True)
        condition, names = pd.factorize(units["condition"])
        person, turn = pd.factorize(units["subject"])[0], units.groupby("subject").cumcount().to_numpy()
        grid = np.full((turn.max() + 1, person.max() + 1), -1)
        grid[turn, person] = np.arange(len(units))
        own, columns = design.free[design.n_shared :], dict[Slope, np.ndarray]()
        for text in covariates:
            key, _, column = (part.strip() for part in text.rpartition("="))
            chosen = [design.terms[i] for i in design.find(key)] if key else own
            if (chosen or not key) and not set(chosen) & set(own):
                raise InputError(
                    f"The covariate {text} needs a parameter that differs between subjects. Free one, and do "
                    "not share it."
                )
            for name, values in _covariate(column, trials).items():
                columns |= {Slope(name, k): values for k, term in enumerate(own) if term in chosen}
        self.conditions, self.slopes = list(names), list(columns)
        self.shape = Shape(len(names), design.n_shared, len(own), len(grid), len(columns))
        self.basis = np.eye(len(design.free))
        for name in {term.parameter.name for term in own}:
            levels = [
                i for i, t in enumerate(design.free) if t.parameter.name == name and not (t.slope or t.shared)
            ]
            if len(levels) > 1:
                self.basis[np.ix_(levels, levels)] = helmert(len(levels), full=True)
        self._own = self.basis[design.n_shared :, design.n_shared :]
        self.arrays = {
            "basis": self.basis,
            "condition": condition,
            "covariates": np.array(list(columns.values())).reshape(len(columns), len(units)).T,
            "moves": self._own.T[[slope.term for slope in columns]],
            "grid": grid,
            "cell": turn * grid.shape[1] + person,
        }

    def of_terms(self, hyper: Hyper) -> Hyper:
        """Return the group-level numbers of the terms themselves, from those that were sampled."""

        def pairs(spreads: np.ndarray) -> np.ndarray:
            """Add up the products of the spreads in every two conditions."""
            return spreads.sum(axis=-2) ** 2 - (spreads**2).sum(axis=-2)

        spread, correlation = np.sqrt(hyper.spread**2 @ self._own**2), hyper.correlation
        if self.shape.repeats > 1:
            correlation = (correlation * pairs(hyper.spread)) @ self._own**2 / pairs(spread)
        return Hyper(hyper.mean @ self.basis, spread, correlation, hyper.slope)


def _covariate(wanted: str, trials: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return a column's regressors for each unit: a number standardised, or levels centred."""
    if (column := find_column(trials.columns, wanted)) is None:
        raise unknown("covariate", wanted, map(str, trials.columns))
    if column in WHO:
        raise InputError(f"Each {column} has values of its own already. Leave it out of the covariates.")
    groups = trials.groupby(WHO, sort=False)[column]
    counts, table = groups.nunique(), groups.first().reset_index()  # one filled cell is enough
    if (counts > 1).any():
        raise InputError(
            f"The covariate {column} varies within subject {counts.idxmax()[0]}. For a column that changes "
            f"from trial to trial, use --formula 'PARAMETER ~ {column}'."
        )
    regressors, found = Formula.covariate(column).regressors(table)[1:], {}
    if (table.groupby("condition")[column].nunique() <= 1).all():
        raise InputError(f"The covariate {column} does not vary within any condition. Leave it out.")
    for regressor in regressors:
        values = regressor.values(table)
        if regressor.factors[0].level is None:
            found[f"z({column})"] = (values - values.mean()) / values.std(ddof=1)
        else:
            found[regressor.name] = values - values.mean()
    return found
