"""Saved networks: one small file for each, named by all that decides it, and the tables that they make."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

RECORDED = ("spikes", "epochs", "dopamine", "weights")
_BATCH = 50_000  # rows of a table that are held as Python objects at once


@dataclass(frozen=True)
class Cell:
    """One task in one condition.

    Attributes
    ----------
    task, condition : str
        Their labels in the tables. The condition's also keys its random streams.
    experiment : crosslevel.circuits.Experiment
    record : int
        The number of trials of each phase to record from the first subject.
    changes : mapping
        The settings of the task that are this condition's own.
    """

    task: str
    condition: str
    experiment: Any
    record: int = 0
    changes: Mapping[str, Any] = field(default_factory=dict)


def file_name(cell: Cell, subject: int, seed: int, engine: str) -> str:
    """Name a subject by all that decides it, so that a saved one is never taken for another."""
    keys = [cell.experiment.fingerprint, cell.condition, seed, engine, cell.record if subject == 1 else 0]
    return f"{hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:16]}-{subject:05d}.json.gz"


def encode(tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Return tables as compressed JSON that keeps every digit and type.

    Fresh subjects pass through it too, so a resumed run cannot differ from an unbroken one.
    """
    plain = {
        name: {
            column: {
                "type": str(values.dtype),
                "values": values.astype(object).where(values.notna(), None).tolist(),
            }
            for column, values in table.items()
        }
        for name, table in tables.items()
    }
    return gzip.compress(
        json.dumps(plain, default=lambda value: value.item()).encode(), compresslevel=4, mtime=0
    )


def is_intact(file: Path) -> bool:
    """Return whether a saved subject is there and passes its checksum."""
    try:
        return bool(gzip.decompress(file.read_bytes()))
    except FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error:
        return False


def gather(subjects: Iterable[tuple[Mapping[str, str], bytes]]) -> dict[str, pd.DataFrame]:
    """Stack the tables of encoded subjects, each given with the columns that go in front of its own."""
    stacks: dict[str, _Stack] = {}
    for keys, data in subjects:
        for name, table in json.loads(gzip.decompress(data)).items():
            rows = max((len(column["values"]) for column in table.values()), default=0)
            labels = {key: {"type": "str", "values": [label] * rows} for key, label in keys.items()}
            stacks.setdefault(name, _Stack()).add(labels | table | labels, rows)
    return {name: stacks.pop(name).table() for name in list(stacks)}


class _Stack:
    """Joins like subjects' columns as lists, since a DataFrame for each would take longer than its JSON."""

    def __init__(self) -> None:
        self.parts: list[pd.DataFrame] = []
        self.columns: dict[tuple[str, str], list[Any]] = {}
        self.words: dict[Any, Any] = {}  # one copy of each text
        self.rows = 0

    def add(self, table: Mapping[str, Any], rows: int) -> None:
        kinds = [(name, column["type"]) for name, column in table.items()]
        if kinds != list(self.columns) or self.rows > _BATCH:
            self._close()
        for name, kind in kinds:
            values = table[name]["values"]
            shared = map(self.words.setdefault, values, values, strict=True) if kind == "str" else values
            self.columns.setdefault((name, kind), []).extend(shared)
        self.rows += rows

    def table(self) -> pd.DataFrame:
        self._close()
        return pd.concat(self.parts, ignore_index=True)

    def _close(self) -> None:
        if self.columns:
            typed = {name: pd.Series(values, dtype=kind) for (name, kind), values in self.columns.items()}
            self.parts.append(pd.DataFrame(typed))
        self.columns, self.rows = {}, 0
