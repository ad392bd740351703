"""Turning the sheets of a workbook into rows of text. Only stored values are read: nothing is evaluated."""

import html
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

from crosslevel.core.errors import InputError

Place = tuple[int, int]
"""A cell's row and column, from 0."""

_CELL = rb'<c r="([A-Z]{1,3})(\d{1,7})"'
_UNCALCULATED = re.compile(_CELL + rb'(?: s="\d+")?(?: t="n")?><f>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')


def worksheets(
    data: bytes, source: str, most_cells: int, notes: list[str]
) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yield the name and the rows, from row 1, of each sheet that is visible and holds anything."""
    try:
        book = calamine.load_workbook(io.BytesIO(data))
        package = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        members = package.namelist() if package else []
        xlsx = _Package(package) if package and "xl/workbook.xml" in members else None
        for about in book.sheets_metadata:
            if about.typ != calamine.SheetTypeEnum.WorkSheet:
                continue
            if about.visible != calamine.SheetVisibleEnum.Visible:
                notes.append(f"Left out the hidden sheet {about.name!r}.")
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells="content.xml" not in members)
            if sheet.end is None:
                continue
            if (most_cells := most_cells - (sheet.end[0] + 1) * (sheet.end[1] + 1)) < 0:
                raise calamine.CalamineError("Cell limit exceeded")
            merged = [] if "content.xml" in members else sheet.merged_cell_ranges
            yield about.name, _rows(sheet, xlsx.shown(about.name) if xlsx else {}, merged)
    except calamine.PasswordError:
        raise InputError(f"{source} needs a password. Save a copy without one.") from None
    except Exception as error:  # Calamine, zipfile and ElementTree raise many kinds for a damaged file
        remedy = "Delete any stray cell far from the table." if "limit" in str(error) else "Save it as CSV."
        raise InputError(f"Cannot read {source} as a workbook ({str(error)[:120]}). {remedy}") from None


def _rows(
    sheet: Any, shown: dict[Place, int | str], merged: list[tuple[Place, Place]]
) -> Iterator[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (row, column), form in shown.items():
        if row < len(rows) and column < len(rows[row]):
            value = rows[row][column]
            whole = isinstance(value, int | float) and value % 1 == 0
            rows[row][column] = form if isinstance(form, str) else f"{value:0{form}.0f}" if whole else value
    for (top, left), (bottom, right) in merged:
        if left == right and top < len(rows) and left < len(rows[top]):  # one label for several trials
            for cells in rows[top : bottom + 1]:
                cells[left] = rows[top][left]
    for cells in rows:
        yield [cell if isinstance(cell, str) else _text(cell) for cell in cells]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, calamine.CellError) else str(cell)


class _Package:
    """What an xlsx file shows but Calamine does not give: zeros before a number, and unsolved formulas."""

    def __init__(self, package: zipfile.ZipFile) -> None:
        self._package = package
        targets = {link.get("Id"): link.get("Target", "") for link in self._xml("xl/_rels/workbook.xml.rels")}
        self._parts = {
            sheet.get("name"): str(PurePosixPath("/xl", targets[value]))[1:]
            for sheet in self._xml("xl/workbook.xml").iterfind(".//{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in targets
        }
        self._digits: dict[bytes, int] = {}
        if "xl/styles.xml" in package.namelist():
            styles = self._xml("xl/styles.xml")
            codes = {f.get("numFmtId"): f.get("formatCode", "") for f in styles.iterfind("{*}numFmts/*")}
            for number, style in enumerate(styles.iterfind("{*}cellXfs/*")):
                if re.fullmatch("0{2,20}", code := codes.get(style.get("numFmtId"), "")):
                    self._digits[b"%d" % number] = len(code)

    def _xml(self, name: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._package.read(name))

    def shown(self, sheet: str) -> dict[Place, int | str]:
        """Return the digits of each padded cell, and the text of each formula that has no stored value."""
        xml, found = self._package.read(self._parts[sheet]), dict[Place, int | str]()
        if self._digits:
            for letters, row, style in re.findall(_CELL + rb' s="(%b)"' % b"|".join(self._digits), xml):
                found[_place(letters, row)] = self._digits[style]
        for letters, row, formula in _UNCALCULATED.findall(xml) if b"<f>" in xml else ():
            found[_place(letters, row)] = "=" + html.unescape(formula.decode(errors="replace"))
        return found


def _place(letters: bytes, row: bytes) -> Place:
    return int(row) - 1, sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters))) - 1
