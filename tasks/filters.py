"""Which rows of a trial file are kept: those with a value, without it, or within a range."""

import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.tasks.columns import MISSING, each, identifier, number, refuse

_RANGES = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Filter:
    """A test of one column. `sign` is empty for equality with any of `values`."""

    header: str
    sign: str
    values: list[str]

    def __str__(self) -> str:
        return f"{self.header}{self.sign or '='}{','.join(self.values[:8])}"

    def passes(self, column: pd.Series, blank: Collection[str], code: Callable[[Any], str]) -> pd.Series:
        """Return which cells pass, compared as `code`. An empty or `blank` one is within every range."""
        codes = each(column, lambda cell: "" if pd.isna(cell) else code(cell))
        if self.sign not in _RANGES:
            return codes.isin(map(code, self.values)) != (self.sign == "!=")
        empty = codes.isin([*MISSING, *blank])
        numbers = pd.to_numeric(codes.mask(empty), errors="coerce")
        refuse(
            pd.DataFrame({"cell": codes.str[:40], "header": self.header}),
            numbers.isna() & ~empty,
            "--keep compares {header} with a number, but it holds '{cell}'. Filter it with = or != first.",
        )
        return empty | np.all([_RANGES[self.sign](numbers, float(value)) for value in self.values], axis=0)


def parse_filters(keep: Mapping[str, Any]) -> list[Filter]:
    """Return the filters of ``{"stage": "test", "rt>": 0.1}``, with the ranges last."""
    filters = []
    for key, given in keep.items():
        header, sign = re.findall(r"(?s)\A(.*?)\s*([<>]=?|!=)?\s*\Z", str(key))[0]
        values = sorted(map(identifier, given if isinstance(given, list | tuple | set) else [given]))
        for value in values if sign in _RANGES else ():
            try:
                number(value)
            except ValueError:
                raise InputError(f'--keep "{key}{value}" needs a number, as in "{key}0.1".') from None
        filters.append(Filter(header, sign, values))
    return sorted(filters, key=lambda found: found.sign in _RANGES)
