"""The columns that a task accepts in a trial file, and how a cell of each is understood."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from crosslevel.core.errors import InputError

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null", "<na>"})


def number(cell: str) -> float:
    """Read a finite number, with a decimal point or comma."""
    value = float(cell.replace(",", ".").replace("−", "-"))
    if not math.isfinite(value) or "_" in cell:
        raise ValueError(cell)
    return value


def milliseconds(cell: str) -> float:
    """Read a time in ms. ``1,250`` and ``1.250`` are refused, since the mark may separate thousands."""
    if re.fullmatch(r"[1-9][.,]\d{3}|[1-9]\d,\d{3}", cell):
        raise ValueError(cell)
    return number(cell)


def composed(text: str) -> str:
    """Return text with each accent joined to its letter. macOS keeps them apart."""
    return unicodedata.normalize("NFC", text)


def canonical(cell: Any) -> str:
    """Return the form in which codes are compared: ``1``, ``1.0`` and ``1,0`` agree, in any case."""
    text = str(cell).strip().casefold()
    try:
        return f"{number(text):.15g}"
    except ValueError:
        return composed(text)


def identifier(cell: Any) -> str:
    """Return the form in which subjects are compared: as `canonical`, but ``007`` is not ``7``."""
    text = str(cell).strip()
    return text if text.isdecimal() else canonical(text)


@lru_cache(2**12)
def header_key(header: str) -> str:
    """Return the form in which headers are compared: ``RT (ms)`` and ``rt_ms`` agree."""
    return "".join(filter(str.isalnum, composed(header).casefold()))


def one_of(meanings: Mapping[Any, Any]) -> Callable[[str], Any]:
    """Return a parser that accepts the keys of `meanings` and gives their values."""
    table = {canonical(code): meaning for code, meaning in meanings.items()}
    return lambda cell: table[canonical(cell)]


def between(low: float, high: float, whole: bool = False) -> Callable[[str], float]:
    """Return a parser of numbers from `low` to `high`."""

    def parse(cell: str) -> float:
        value = number(cell)
        if not low <= value <= high or (whole and not value.is_integer()):
            raise ValueError(cell)
        return int(value) if whole else value

    return parse


binary = one_of({0: 0.0, 1: 1.0, "false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0})


@dataclass(frozen=True)
class Column:
    """A role that a column of a trial file can play.

    Attributes
    ----------
    name : str
    expects : str
        The valid values in words, for error messages.
    parse : callable
        Turns a cell's text into its value, or raises ValueError or KeyError.
    required : bool
        Whether every file must have the column.
    complete : bool
        Whether every cell must be filled.
    aliases : tuple of str
        Other headers that can mean nothing else, as from `header_key`.
    scales : (str, float), optional
        The role that this one gives in another unit, and how many of its own units make one of those.
    patchy : bool
        Whether some of the files that are read together may lack it, as a test's file lacks feedback.
    """

    name: str
    expects: str
    parse: Callable[[str], Any] = str
    required: bool = False
    complete: bool = False
    aliases: tuple[str, ...] = ()
    scales: tuple[str, float] | None = None
    patchy: bool = False

    @property
    def numeric(self) -> bool:
        """Whether the column holds numbers, even when every cell is empty."""
        return self.parse in (number, milliseconds, binary)


def each(column: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` once to each distinct cell of a Series."""
    codes, cells = column.factorize(use_na_sentinel=False)
    changed = type(column)([change(cell) for cell in cells], dtype=None if len(cells) else object)
    return changed.take(codes).set_axis(column.index)


def plain_numbers(column: Any) -> Any:
    """Return a Series of text as floats if it holds only plain numbers and gaps, and otherwise None.

    It agrees with `number`, and is several times quicker than `each` where most cells differ. Codes such as
    ``007`` are not plain.
    """
    try:
        cells = column.mask(column.isna() | column.isin(("", "NA", "NaN", "nan")), "NAN").to_numpy(object)
        text = " " + " ".join(cells)
        if re.search(r"[^-+.\deE NA]", text) or re.search(r" (?:0\d|\d{16})", text):
            return None
        values = cells.astype(float)
    except TypeError, ValueError:
        return None
    return None if np.isinf(values).any() else type(column)(values, column.index)


def check_merged(cells: Any, values: Any, codes: Mapping[str, str]) -> None:
    """Refuse a recoding of one code that makes it the same as the only other, as when 2 alone is recoded."""
    if values.nunique() == 1 and len(found := set(map(canonical, cells.unique()))) == 2:
        for left in found.difference(codes) if not found.isdisjoint(codes) else ():
            raise InputError(f"Every choice is now {values.iloc[0]}. Add --recode choice:{left}=VALUE too.")


def braced(text: str) -> str:
    """Return a user's text in the form that `refuse` prints as it is."""
    return text.replace("{", "{{").replace("}", "}}")


def refuse(trials: Any, bad: Any, problem: str) -> None:
    """Raise an `InputError` that names the first of the rows marked `bad`, if there are any.

    Parameters
    ----------
    trials : DataFrame
        A table being read, whose index holds each row's file and line.
    bad : array of bool
    problem : str
        What is wrong and how to mend it. ``{name}`` stands for that row's value of a column.
    """
    rows = np.flatnonzero(bad)
    if len(rows):
        source, line = trials.index[rows[0]]
        more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        raise InputError(f"{source} {line}{more}: {problem.format_map(trials.iloc[rows[0]])}")
