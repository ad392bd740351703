"""Turning a text file into a table of text cells, wherever its header stands and whatever separates them."""

import csv
import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.tasks.columns import header_key
from crosslevel.tasks.matlab import matlab_text

MAX_BYTES = 256 * 2**20
MAX_CELLS = 50_000_000
MAX_COLUMNS = 2000
HEADER_WITHIN = 100  # rows
_SEPARATORS = ",;\t| "
_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_cells(path: Path, expected: Collection[str]) -> pd.DataFrame:
    """Return a file's cells as text, indexed by line number. Empty rows and unnamed columns are left out.

    Parameters
    ----------
    path : Path
    expected : collection of str
        Headers that the file may have, as from `header_key`. The row that holds most of them is the header.
    """
    text = matlab_text(path, MAX_CELLS) if is_matlab(path) else read_text(path)
    try:
        found = _candidates(text[: 2**20], expected)
        _, skipped, separator = max(found, key=lambda candidate: candidate[0], default=((), 0, ","))
        reader = _reader(text, separator, strict=True)
        header = [cell.strip() for cell in next(islice(reader, skipped, None), [])]
        while header and not header[-1]:
            header.pop()
        if not 0 < len(header) <= MAX_COLUMNS:
            raise InputError(f"{path} needs a header of 1 to {MAX_COLUMNS:,} columns, then a row a trial.")
        if max(text.count("\n"), text.count("\r")) * len(header) > MAX_CELLS:
            raise InputError(f"{path} has over {MAX_CELLS:,} cells, the limit. Split it by subject.")
        lines, flat = _rows(reader, header, path)
    except csv.Error as error:
        raise InputError(
            f"{path} is not a valid table ({error}). Look for an unmatched quotation mark."
        ) from None
    if not lines:
        raise InputError(
            f"{path} has no trials below its header. It needs a header and a row for each trial."
        )
    cells = pd.DataFrame(
        np.array(flat, object).reshape(len(lines), -1),
        np.array(lines) - is_matlab(path),
        header,
        dtype=object,
    )
    return cells.loc[:, cells.columns != ""]


def is_matlab(path: Path) -> bool:
    """Return whether a file is MATLAB's, whose rows are numbered without a header."""
    return path.suffix.lower() == ".mat"


def read_text(path: Path, what: str = "a CSV file of trials") -> str:
    """Return the text of a file, which may be compressed. `what` it should be is for error messages."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}. Give the path of {what}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} holds over {MAX_BYTES >> 20} MB, the limit. Split it by subject.")
    if data.startswith(_SPREADSHEETS):
        raise InputError(f"{path} is a workbook or an archive. Save the sheet of trials as CSV.")
    found = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # Valid UTF-8 is hardly ever anything else, though a file of numbers may score better as Windows-1252.
    text = next((m for m in found if m.encoding == "utf_8" and b"\0" not in data), found.best())
    if text is None or "\0" in str(text):
        raise InputError(f"{path} is not text. Save the trials as CSV, in UTF-8.")
    if not str(text).strip():
        raise InputError(f"{path} is empty. It needs a header and a row for each trial.")
    return str(text)


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _candidates(text: str, expected: Collection[str]) -> Iterator[tuple[tuple, int, str]]:
    """Yield, for each separator and early row, how much it looks like the header, then the row's number."""
    for separator in _SEPARATORS:
        with suppress(csv.Error):  # under the wrong separator, quotation marks may not pair up
            for number, row in enumerate(islice(_reader(text, separator), HEADER_WITHIN)):
                keys, spaced = {header_key(cell) for cell in row[:MAX_COLUMNS]}, separator == " "
                # Spaces also separate words, so they count only in a row with no other separator.
                if not (spaced and set("".join(row)) & set(_SEPARATORS[:-1])):
                    known = len(keys.intersection(expected))
                    yield (known, len(keys - {""}) > 1, not spaced, -number), number, separator


def _rows(reader: Any, header: list[str], path: Path) -> tuple[list[int], list[str]]:
    """Return each trial's line number, and all cells in one list: a list for each row is twice as slow."""
    lines, cells, width = list[int](), list[str](), len(header)
    for row in reader:
        if not "".join(row).strip():
            continue
        if len(row) != width:
            row = _resized(row, width, f"{path}, line {reader.line_num}")
        if row[-1].strip() != header[-1] or [cell.strip() for cell in row] != header:  # headers may repeat
            lines.append(reader.line_num)
            cells += row
    return lines, cells


def _resized(row: list[str], width: int, place: str) -> list[str]:
    if "".join(row[width:]).strip():
        raise InputError(
            f"{place}: there are more cells than the {width} headers. Name every column, and put quotes "
            "around a cell that holds the separator, such as a decimal comma."
        )
    if len(row) == 1:
        raise InputError(f"{place}: {row[0][:40]!r} is not a row of the table. Remove it.")
    return [*row, *[""] * width][:width]
