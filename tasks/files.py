"""Turning a file into tables of text cells, wherever their headers stand and however they are packed."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from compression import zstd
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any

import charset_normalizer
import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.tasks.columns import header_key
from crosslevel.tasks.matlab import matlab_text

MAX_BYTES = 256 * 2**20  # of a file, once it is unpacked
MAX_CELLS = 50_000_000
MAX_COLUMNS = 2000
MAX_FILES = 10_000
HEADER_WITHIN = 100  # rows
_SEPARATORS = ",;\t| "
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
_TABLES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Sheet:
    """One table: a text file, a sheet of a workbook or a member of an archive.

    Attributes
    ----------
    source, unit : str
        What messages call it, and its rows.
    names : mapping of str to str
        Those of its ``file``, without suffixes, of its ``folder`` and, in a workbook, of its ``sheet``.
    label : str
        The sheet's name if a workbook holds several tables of trials, and otherwise the file's.
    header : list of str
    above : int
        The rows above the header that hold anything.
    rows : iterator of (int, list of str)
        The number and the cells of each row below the header. They are parsed as they are asked for.
    """

    source: str
    unit: str
    names: Mapping[str, str]
    label: str
    header: list[str]
    above: int
    rows: Iterator[tuple[int, list[str]]]

    def load(self, skipped: Counter[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return each trial's row number and its cells, and count in `skipped` what is not a trial."""
        header, width = self.header, len(self.header)
        if not 0 < width <= MAX_COLUMNS:
            raise InputError(f"{self.source} needs a header of 1 to {MAX_COLUMNS:,} columns, then trials.")
        skipped["row{s} above a header"] += self.above
        lines, cells = list[int](), list[str]()  # one list of all cells: a list for each row is twice as slow
        short = list[int]()
        with _quoting(self.source):
            for line, row in self.rows:
                if not "".join(row).strip():
                    skipped["empty row{s}"] += 1
                    continue
                if len(row) != width:
                    short += [line] * (len(row) < width)
                    row = _resized(row, width, f"{self.source}, {self.unit} {line}")
                if row[-1].strip() == header[-1] and [cell.strip() for cell in row] == header:
                    skipped["repeated header{s}"] += 1
                    continue
                lines.append(line)
                cells += row
        if not lines:
            raise InputError(f"{self.source} has no trials below its header. It needs a row for each trial.")
        if len(lines) > 1 and short == lines[-1:]:
            raise InputError(
                f"{self.source}, {self.unit} {lines[-1]}: the last row is shorter than all the others, as "
                "if the file was cut off. Complete that row, or remove it."
            )
        return np.array(lines), np.array(cells, object).reshape(len(lines), width)


def read_sheets(
    path: Path, expected: Collection[str], wanted: Callable[[Sheet], bool], notes: list[str]
) -> list[Sheet]:
    """Return the tables of trials in a file.

    Parameters
    ----------
    path : Path
    expected : collection of str
        Headers that a table may have, as from `header_key`. The row that holds most of them is the header.
    wanted : callable
        Whether the user keeps a table.
    notes : list of str
        Gains a note on each part of a workbook or archive that is left out.
    """
    bare = path.with_suffix("") if path.suffix.lower() in _OPENERS else path
    names = {"file": bare.stem, "folder": path.absolute().parent.name}
    if path.suffix.lower() == ".mat":
        sheet = _text_sheet(matlab_text(path, MAX_CELLS), str(path), names, expected)
        found = [replace(sheet, unit="row", rows=((line - 1, row) for line, row in sheet.rows))]
    else:
        found = list(_sheets(_read_bytes(path, "a file of trials"), str(path), names, expected, notes))
    if not found:
        raise InputError(f"{path} holds no table. It needs a header and a row for each trial.")
    known = [(sheet, len(set(map(header_key, sheet.header)).intersection(expected))) for sheet in found]
    known = [(sheet, count) for sheet, count in known if wanted(sheet)]
    most = max((count for _, count in known), default=0)
    for sheet in (sheet for sheet, count in known if most and count <= most / 2):
        notes.append(f"Left out {sheet.source}, which lacks the task's columns.")
    kept = [sheet for sheet, count in known if not most or count > most / 2]
    shared = Counter((sheet.names["folder"], sheet.names["file"]) for sheet in found)
    plain = len(kept) == 1 or len(shared) > 1  # one table, or an archive
    return [sheet if plain else replace(sheet, label=sheet.names.get("sheet", sheet.label)) for sheet in kept]


def read_text(path: Path, what: str) -> str:
    """Return the text of a file, which may be compressed. `what` it should be is for error messages."""
    return _decoded(_read_bytes(path, what), str(path))


@contextmanager
def _opening(source: object, remedy: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, ValueError) as error:
        reason = str(getattr(error, "strerror", None) or error)[:200].rstrip(".")
        raise InputError(f"Cannot read {source}: {reason}. {remedy}") from None


@contextmanager
def _quoting(source: str) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        problem = f"{source} is not a valid table ({error}). Look for an unmatched quotation mark."
        raise InputError(problem) from None


def _read_bytes(path: Path, what: str) -> bytes:
    with (
        _opening(path, f"Give the path of {what}."),
        _OPENERS.get(path.suffix.lower(), open)(path, "rb") as f,
    ):
        data = b"".join(islice(iter(lambda: f.read(2**20), b""), (MAX_BYTES >> 20) + 1))
    _check_size(len(data), path)
    return data


def _check_size(size: int, source: object) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source} holds over {MAX_BYTES >> 20} MB unpacked, the limit. Split it by subject."
        )


def _sheets(
    data: bytes,
    source: str,
    names: dict[str, str],
    expected: Collection[str],
    notes: list[str],
    top: bool = True,
) -> Iterator[Sheet]:
    if data.startswith(_ZIP):
        with _opening(source, "Unpack it, or save the trials as CSV."):
            archive = zipfile.ZipFile(io.BytesIO(data))
            _check_size(sum(member.file_size for member in archive.infolist()), source)
            if top and {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist()):
                for name in _members(archive, source, notes):
                    path = PurePath(name)
                    own = {"file": path.stem, "folder": path.parent.name or names["file"]}
                    yield from _sheets(archive.read(name), f"{source}/{name}", own, expected, notes, False)
                return
    if data.startswith((_ZIP, _XLS)):
        from crosslevel.tasks.workbooks import worksheets

        for name, rows in worksheets(data, source, MAX_CELLS, notes):
            first = list(islice(rows, HEADER_WITHIN))
            at = max(range(len(first)), key=lambda number: (_likeness(first[number], expected), -number))
            numbered = enumerate(chain(first, rows), 1)
            yield _sheet(numbered, at, f"{source}, sheet {name!r}", "row", names | {"sheet": name})
    else:
        yield _text_sheet(_decoded(data, source), source, names, expected)


def _members(archive: zipfile.ZipFile, source: str, notes: list[str]) -> list[str]:
    """Return the names of an archive's tables, without the hidden files that macOS and Office leave."""
    files = sorted({member.filename for member in archive.infolist() if not member.is_dir()})
    files = [name for name in files if not PurePath(name).name.startswith((".", "~$"))]
    tables = [name for name in files if name.lower().endswith(_TABLES)]
    if len(tables) > MAX_FILES:
        raise InputError(f"{source} holds over {MAX_FILES:,} tables, the limit. Join some of them.")
    if others := sorted(set(files) - set(tables)):
        notes.append(f"Left out what is not a table in {source}: {listed(others, 3)}.")
    return tables


def listed(names: Iterable[Any], most: int) -> str:
    """Return the first `most` names, each cut to a legible length, and how many more there are."""
    texts = [str(name)[:60] for name in names]
    shown = ", ".join(text if text.isprintable() else repr(text) for text in texts[:most])
    return shown + f" and {len(texts) - most:,} more" * (len(texts) > most)


def _decoded(data: bytes, source: str) -> str:
    found = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # Valid UTF-8 is hardly ever anything else, though a file of numbers may score better as Windows-1252.
    match = next((m for m in found if m.encoding == "utf_8" and b"\0" not in data), found.best())
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{source} is not text. Save the trials as CSV, in UTF-8.")
    if not text or text.isspace():
        raise InputError(f"{source} is empty. It needs a header and a row for each trial.")
    return text


def _text_sheet(text: str, source: str, names: dict[str, str], expected: Collection[str]) -> Sheet:
    found = _candidates(text[: 2**20], expected)
    _, at, separator = max(found, key=lambda candidate: candidate[0], default=((), 0, ","))
    reader = _reader(text, separator, strict=True)
    with _quoting(source):
        sheet = _sheet(((reader.line_num, row) for row in reader), at, source, "line", names)
    if max(text.count("\n"), text.count("\r")) * len(sheet.header) > MAX_CELLS:
        raise InputError(f"{source} has over {MAX_CELLS:,} cells, the limit. Split it by subject.")
    return sheet


def _sheet(rows: Iterator[tuple[int, list[str]]], at: int, source: str, unit: str, names: dict) -> Sheet:
    above = sum(bool("".join(row).strip()) for _, row in islice(rows, at))
    header = [cell.strip() for cell in next(rows, (0, []))[1]]
    while header and not header[-1]:
        header.pop()
    return Sheet(source, unit, names, names["file"], header, above, rows)


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _likeness(row: list[str], expected: Collection[str]) -> tuple[int, bool]:
    """Return how much a row looks like the header."""
    keys = set(map(header_key, row[:MAX_COLUMNS]))
    return len(keys.intersection(expected)), len(keys - {""}) > 1


def _candidates(text: str, expected: Collection[str]) -> Iterator[tuple[tuple, int, str]]:
    """Yield, for each separator and early row, how much it looks like the header, then the row's number."""
    for separator in (separator for separator in _SEPARATORS if separator in text):
        with suppress(csv.Error):  # under the wrong separator, quotation marks may not pair up
            for number, row in enumerate(islice(_reader(text, separator), HEADER_WITHIN)):
                spaced = separator == " "
                # Spaces also separate words, so they count only in a row with no other separator.
                if not (spaced and set("".join(row)) & set(_SEPARATORS[:-1])):
                    yield (_likeness(row, expected), not spaced, -number), number, separator


def _resized(row: list[str], width: int, place: str) -> list[str]:
    if "".join(row[width:]).strip():
        raise InputError(
            f"{place}: there are more cells than the {width} headers. Name every column (in R, write with "
            "row.names=FALSE), and quote a cell that holds the separator, such as a decimal comma."
        )
    if len(row) == 1:
        raise InputError(f"{place}: {row[0][:40]!r} is not a row of the table. Remove it.")
    return [*row, *[""] * width][:width]
