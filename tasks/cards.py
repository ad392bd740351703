"""The cards of the sorting task, and the answer sheets that list them in the order dealt."""

import re
from collections.abc import Callable
from itertools import permutations, product
from pathlib import Path
from typing import Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.columns import header_key, one_of
from crosslevel.tasks.protocol import NONE

KEYS = 4
KEY_CARDS = {
    "colour": ("red", "green", "yellow", "blue"),
    "shape": ("triangle", "star", "cross", "circle"),
    "number": ("one", "two", "three", "four"),
}
DIMENSIONS = tuple(KEY_CARDS)
SPELLINGS = {name: name for name in DIMENSIONS} | {"color": "colour", "form": "shape"}
DECKS = {"unambiguous": list(permutations(range(KEYS), 3)), "full": list(product(range(KEYS), repeat=3))}
_LAYOUT = (
    "It needs a row or a column for each of colour, shape and number, with a key from 1 to 4 for each card."
)


class FileName(Parameter):
    """A setting that names a file, or is empty."""

    def check(self, value: Any) -> str:
        return str(value or "").strip()


def key_of(dimension: str) -> Callable[[str], int]:
    """Return the parser of a card's value in a dimension: the key from 1, or the value's name."""
    keys = range(1, KEYS + 1)
    return one_of(dict(zip([*keys, *KEY_CARDS[dimension]], [*keys, *keys], strict=True)))


def applied(cards: np.ndarray, key: np.ndarray) -> np.ndarray:
    """Return the one dimension in which each card, shape (n, 3), matches its `key`, or else `NONE`."""
    matches = cards == key[:, None]
    return np.where(matches.sum(axis=1) == 1, matches.argmax(axis=1), NONE)


def named(dimension: np.ndarray) -> np.ndarray:
    """Return the names of dimensions, and None for `NONE`."""
    return np.array([*DIMENSIONS, None], dtype=object)[dimension]


def read_sheet(file: str) -> np.ndarray:
    """Return the key, from 1, to which each card of a sheet points in each dimension: shape (n, 3)."""
    from crosslevel.tasks.files import read_text

    path = Path(file).expanduser()
    lines = [re.findall(r"[^\s,;|\"']+", line) for line in read_text(path, "the answer sheet").splitlines()]
    for i, line in enumerate(lines):
        if {SPELLINGS.get(header_key(cell)) for cell in line} >= set(DIMENSIONS):  # a column for each
            rows = [row for row in lines[i + 1 :] if row]
            widths = set(map(len, rows))
            if widths not in ({len(line)}, {len(line) + 1}):  # a first column of card numbers may be unnamed
                raise InputError(f"The answer sheet {path} has rows of different lengths. {_LAYOUT}")
            lines = list(map(list, zip(line, *(row[-len(line) :] for row in rows), strict=True)))
            break
    found = [(SPELLINGS.get(header_key(line[0]), ""), line[1:]) for line in lines if line]
    columns = []
    for dimension in DIMENSIONS:
        own, parse = [cells for name, cells in found if name == dimension], key_of(dimension)
        if len(own) != 1:
            raise InputError(f"The answer sheet {path} names {dimension} {len(own)} times. {_LAYOUT}")
        try:
            columns.append([parse(cell) for cell in own[0]])
        except KeyError as error:
            raise InputError(
                f"The answer sheet {path} holds {str(error)[:40]} for {dimension}. {_LAYOUT}"
            ) from None
    if len(set(map(len, columns))) > 1 or not columns[0]:
        raise InputError(f"The answer sheet {path} lacks some cards' values. {_LAYOUT}")
    return np.array(columns).T
