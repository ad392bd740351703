"""Formulas such as ``boundary ~ conflict * z(theta)``, and the regressors that they stand for.

The library formulaic parses them and chooses the coding of levels. It sees only placeholders when it does
the second, so nothing that a user wrote is ever evaluated.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crosslevel.abstractions.regressors import Factor, Regressor, levels_of, numbers
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.tasks.base import WHO
from crosslevel.tasks.columns import MISSING, canonical, header_key

MAX_TERMS = 50
MAX_OPERATORS = 12  # of those that multiply the number of terms

_NAME = r"(?:`(?P<quoted>[^`]+)`|(?P<column>[\w.]+))"
_CALLS = {
    re.compile(rf"z\({_NAME}\)"): {"standardised": True},
    re.compile(rf"log\({_NAME}\)"): {"log": True},
    re.compile(rf"z\(log\({_NAME}\)\)"): {"log": True, "standardised": True},
    re.compile(rf"C\({_NAME}(?:, *['\"]?(?P<reference>[^'\"()]+)['\"]?)?\)"): {"categorical": True},
}


@dataclass(frozen=True)
class Variable:
    """A column as a formula names it. It has levels if it is `categorical` or holds text."""

    column: str
    log: bool = False
    standardised: bool = False
    categorical: bool = False
    reference: str | None = None


@dataclass(frozen=True)
class Formula:
    """How one parameter depends on the columns of a trial.

    Attributes
    ----------
    parameter : str
    products : tuple of tuple of Variable
        The terms, in which the intercept is the empty product.
    text : str
        For error messages.
    sort : bool
        Whether levels of text are sorted, or else kept in order of appearance. Numbers are always sorted.
    """

    parameter: str
    products: tuple[tuple[Variable, ...], ...]
    text: str
    sort: bool = True

    @classmethod
    def parse(cls, text: str) -> Formula:
        """Read ``parameter ~ terms``."""
        left, tilde, right = (part.strip() for part in str(text).partition("~"))
        if not (tilde and left.isidentifier() and right):
            raise InputError(f"Cannot read the formula {text!r}. Write it as in 'boundary ~ conflict'.")
        return cls(left, _products(right, text), f"{left} ~ {right}")

    @classmethod
    def cells(cls, parameter: str, split: str | None, regressor: str | None = None) -> Formula:
        """Return ``parameter ~ 0 + C(split):regressor``, of which either column may be missing."""
        product = [Variable(split, categorical=True)] if split else []
        if regressor and header_key(regressor) != header_key(split or ""):
            product.append(Variable(regressor))
        text = f"{parameter} by {' and '.join(variable.column for variable in product)}"
        return cls(parameter, (tuple(product),), text, sort=not split)

    @classmethod
    def covariate(cls, column: str) -> Formula:
        """Return an intercept and one column, as a formula of the differences between subjects."""
        return cls("", ((), (Variable(column),)), "The covariate")

    @property
    def variables(self) -> list[Variable]:
        """Each variable, once."""
        return list(dict.fromkeys(variable for product in self.products for variable in product))

    def regressors(self, trials: pd.DataFrame) -> list[Regressor]:
        """Return a regressor for each coefficient, given a table that holds every level."""
        factors = [self._factor(variable, trials) for variable in self.variables]
        products = tuple(tuple(map(self.variables.index, product)) for product in self.products)
        counts = tuple(len(factor.levels) for factor in factors)
        coded = np.array([np.prod([counts[i] or 1 for i in product], dtype=float) for product in products])
        columns = _coding(products, counts) if coded.sum() <= 20 * MAX_TERMS else None
        if columns is None or len(columns) > MAX_TERMS:
            raise InputError(f"{self.text} has more than {MAX_TERMS} terms. Drop some, or group levels.")
        return [
            Regressor(
                tuple(
                    factors[i] if k is None else replace(factors[i], level=factors[i].levels[k], contrast=c)
                    for i, k, c in column
                )
            )
            for column in columns
        ]

    def _factor(self, variable: Variable, trials: pd.DataFrame) -> Factor:
        column = self._column(variable.column, trials)
        cells, numeric = trials[column], variable.log or variable.standardised
        values = numbers(cells)
        text = ~np.isfinite(values)
        empty = cells.isna().to_numpy() | np.isinf(values)
        if not variable.categorical and not text.all():  # among numbers, NA is a missing one
            empty[text] |= cells[text].astype(str).str.casefold().isin(MISSING).to_numpy()
        self._refuse(trials, empty, f"{column} is empty", "Fill it in, or leave those trials out with --keep")
        if variable.categorical or (text.any() and not numeric):
            return Factor(column, levels=self._levels(variable, cells))
        self._refuse(trials, text, f"{column} is not a number", "Use it without z() or log()")
        if variable.log:
            self._refuse(trials, values <= 0, f"{column} is not above 0", "Use it without log()")
        factor = Factor(column, variable.log, variable.standardised)
        if factor.standardised and np.isinf(factor.moments(trials)[1]).all():
            raise InputError(f"{self.text}: {column} does not vary within any subject. Use it without z().")
        return factor

    def _column(self, wanted: str, trials: pd.DataFrame) -> str:
        if (column := find_column(trials.columns, wanted)) is None:
            raise unknown(f"column in {self.text}:", wanted, map(str, trials.columns))
        if column in WHO:
            raise InputError(
                f"Each {column} is fitted on its own already. To let only {self.parameter} differ between a "
                f"subject's sessions, use --column session=HEADER --split {self.parameter}=session."
            )
        return column

    def _levels(self, variable: Variable, cells: pd.Series) -> tuple[str, ...]:
        levels = levels_of(cells)[1]
        if len(levels) > MAX_TERMS:
            stray = [level for level, x in zip(levels, numbers(levels), strict=True) if np.isnan(x)]
            if not variable.categorical and 0 < len(stray) < len(levels) / 2:
                raise InputError(
                    f"{self.text}: {cells.name} holds {stray[0]!r} among its numbers. Correct it."
                )
            raise InputError(
                f"{self.text}: {cells.name} has {len(levels):,} values, and there can be {MAX_TERMS} levels. "
                "Group them, or use it as a number in a formula."
            )
        if self.sort or np.isfinite(numbers(levels)).all():
            levels = [level for _, level in sorted(zip(np.nan_to_num(numbers(levels)), levels, strict=True))]
        if variable.reference is not None:
            first = [level for level in levels if canonical(level) == canonical(variable.reference)]
            if not first:
                raise unknown(f"{cells.name} in {self.text}:", variable.reference, levels)
            levels = first + levels
        return tuple(dict.fromkeys(levels))

    def _refuse(self, trials: pd.DataFrame, bad: np.ndarray, problem: str, remedy: str) -> None:
        if bad.any():
            row = trials[bad].iloc[0]
            place = ", ".join(f"{name} {row[name]}" for name in ("subject", "trial") if name in row)
            raise InputError(
                f"{self.text}: {problem} on {bad.sum():,} of {len(bad):,} trials (first: {place}). {remedy}."
            )


def find_column(columns: Sequence[str], wanted: str) -> str | None:
    """Return the column that `wanted` names, allowing for case and punctuation."""
    alike = (column for column in columns if header_key(str(column)) == header_key(wanted))
    return wanted if wanted in columns else next(alike, None)


def _products(right: str, text: str) -> tuple[tuple[Variable, ...], ...]:
    if right == "1":
        return ((),)
    bare = re.sub("`[^`]*`", "", right)
    if (
        re.search(r"\*\*|[\^|~{\[]", bare)
        or len(re.findall("[*:/]", bare)) > MAX_OPERATORS
        or len(bare) > 500
    ):
        raise InputError(
            f"Cannot read the formula {text!r}. Join columns with +, and up to {MAX_OPERATORS} of * : /."
        )
    import formulaic

    try:
        terms = list(formulaic.SimpleFormula.from_spec(right))
    except (formulaic.errors.FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        reason = re.split(r"\n|\. ", str(error))[0].rstrip(".")
        raise InputError(f"Cannot read the formula {text!r}: {reason}.") from None
    products = tuple(
        tuple(_variable(f.expr, f.eval_method.value, text) for f in term.factors if str(term) != "1")
        for term in terms
    )
    if not products:
        raise InputError(f"The formula {text!r} has no terms. To hold a parameter, fix it.")
    return products


def _variable(expression: str, kind: str, text: str) -> Variable:
    if kind == "lookup":
        return Variable(expression)
    for pattern, options in _CALLS.items():
        if match := pattern.fullmatch(expression):
            found = Variable(match["quoted"] or match["column"], reference=match.groupdict().get("reference"))
            return replace(found, **options)  # type: ignore[arg-type]
    raise InputError(
        f"Cannot use {expression} in the formula {text!r}. It can hold columns, z(column), log(column), "
        "C(column) and C(column, 'reference'). Compute anything else as a column."
    )


@functools.lru_cache(maxsize=256)
def _coding(
    products: tuple[tuple[int, ...], ...], counts: tuple[int, ...]
) -> list[list[tuple[int, int | None, bool]]]:
    """Return each coefficient's factors: which variable, which level if any, and whether it is a contrast."""
    if len(products) == 1:  # such as a split, which needs no library
        (product,) = products
        return [
            [(i, k if counts[i] else None, False) for i, k in zip(product, cell, strict=True)]
            for cell in np.ndindex(*(counts[i] or 1 for i in product))
        ]
    import formulaic

    table = pd.DataFrame(
        {f"x{i}": pd.Categorical([0], range(n)) if n else [1.0] for i, n in enumerate(counts)}
    )
    terms = [":".join(f"x{i}" for i in product) or "1" for product in products]
    names = formulaic.model_matrix(" + ".join(["0", *terms]), table, context={}).model_spec.column_names
    return [
        [
            (int(i), int(level) if level else None, bool(contrast))
            for i, contrast, level in re.findall(r"x(\d+)(?:\[(T\.)?(\d+)\])?", name)
        ]
        for name in names
    ]
