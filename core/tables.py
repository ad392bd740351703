"""CSV tables that are written whole or not at all, and whose text a spreadsheet will not run."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_LABELS = ("subject", "condition", "session", "choice", "term")


def _escape(cell: Any) -> Any:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def unescape(cell: Any) -> Any:
    """Remove the apostrophe that `write_table` puts before text that looks like a formula."""
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _FORMULA.match(cell) else cell


def _map_text(table: pd.DataFrame, change: Any) -> pd.DataFrame:
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        changed = {cell: change(cell) for cell in table[name].dropna().unique() if change(cell) != cell}
        if changed:
            table[name] = table[name].astype(object).replace(changed)
    return table.rename(columns=change)


def write_table(table: pd.DataFrame, path: str | Path) -> Path:
    """Write `table` as UTF-8 CSV without its index, and return the path."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        _map_text(table, _escape).to_csv(partial, index=False, lineterminator="\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return path


def read_table(path: str | Path) -> pd.DataFrame:
    """Read back a table of `write_table`. Labels such as ``subject`` stay text, and numbers are exact."""
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(_LABELS, str),
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
    )
    return _map_text(table, unescape)
