"""CSV tables that are written whole or not at all, and whose text a spreadsheet will not run."""

import html
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from crosslevel.core.files import Writer, write_file
from crosslevel.core.folders import finish, locked, publish

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_LABELS = ("subject", "condition", "session", "choice", "term")
_STYLE: dict[str, Any] = {"index": False, "na_rep": "", "max_rows": 200, "float_format": "{:.3f}".format}


def _escape(cell: Any) -> Any:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def unescape(cell: Any) -> Any:
    """Remove the apostrophe that `write_table` puts before text that looks like a formula."""
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _FORMULA.match(cell) else cell


def _map_text(table: pd.DataFrame, change: Any) -> pd.DataFrame:
    table = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        changed = {cell: change(cell) for cell in table[name].dropna().unique() if change(cell) != cell}
        if changed:
            table[name] = table[name].astype(object).map(changed).fillna(table[name].astype(object))
    return table.rename(columns=change)


def write_table(table: pd.DataFrame, path: str | Path) -> Path:
    """Write `table` as UTF-8 CSV without its index, and return the path."""
    path = Path(path)
    write_file(path, _as_csv(table))
    return path


def _as_csv(table: pd.DataFrame) -> Writer:
    return lambda file: _map_text(table, _escape).to_csv(file, index=False, lineterminator="\n")


def read_table(path: str | Path) -> pd.DataFrame:
    """Read back a table of `write_table`. Labels such as ``subject`` stay text, and numbers are exact."""
    table = pd.read_csv(path, dtype=dict.fromkeys(_LABELS, str), keep_default_na=False, na_values=[""])
    return _map_text(table, unescape)


class Tables:
    """A result made of tables, which it can save to a folder, print, and show in a notebook.

    Attributes
    ----------
    saved : tuple of str
        The attributes that are saved, each as a CSV file of its name.
    settings : dict
        Everything that decided the result.
    notes : list of str
    inputs : sequence of Path
        The files that were read, which saving must never replace.
    """

    saved: tuple[str, ...] = ()
    settings: dict[str, Any]
    notes: list[str]
    inputs: Sequence[Path] = ()

    def shown(self) -> dict[str, pd.DataFrame]:
        """Return the tables that sum up the result, by title."""
        raise NotImplementedError

    def save(self, out: str | os.PathLike, overwrite: bool = False) -> Path:
        """Write the tables and ``run.json``, and return the folder. Other results there need `overwrite`."""
        return publish(out, self.settings, self._writers(), overwrite, self.inputs)

    @contextmanager
    def saving(self, out: str | os.PathLike, overwrite: bool = False) -> Iterator[Path]:
        """As `save`, but the run is finished only when the block, which adds files to the folder, ends."""
        with locked(out) as folder:
            yield publish(folder, self.settings, self._writers(), overwrite, self.inputs, more=True)
            finish(folder)

    def _writers(self) -> dict[str, Writer]:
        return {f"{name}.csv": _as_csv(getattr(self, name)) for name in self.saved}

    def __repr__(self) -> str:
        tables = [f"{title}\n{table.to_string(**_STYLE)}" for title, table in self.shown().items()]
        return "\n\n".join(filter(None, ["\n".join(self.notes), *tables]))

    def _repr_html_(self) -> str:
        notes = [f"<p>{html.escape(note)}</p>" for note in self.notes]
        tables = [
            f"<h4>{title}</h4>{table.to_html(border=0, **_STYLE)}" for title, table in self.shown().items()
        ]
        return "\n".join([*notes, *tables])
