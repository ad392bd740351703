"""Reading people's trial files, or a DataFrame, into a checked trial table."""

import hashlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.tables import unescape
from crosslevel.tasks import checks
from crosslevel.tasks.base import UNNAMED, Task, get_task
from crosslevel.tasks.columns import Column, canonical, header_key, milliseconds, number, refuse
from crosslevel.tasks.files import read_cells

MAX_FILES = 10_000
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "none", "null", "<na>"})
LABELS = ("subject", "condition", "session")

_SUBJECT = ("subj", "subjid", "subjidx", "subjectid", "participant", "participantid", "workerid")
_COMMON = (
    Column("subject", "a name or number", complete=True, aliases=_SUBJECT),
    Column("condition", "a label", complete=True),
    Column("session", "a label", complete=True),
    Column("trial", "a trial number", number, complete=True, aliases=("trialnum", "trialnumber")),
)
_RT_MS = Column("rt_ms", "a time in milliseconds, with no thousands separator", milliseconds)


@dataclass(frozen=True)
class Reading:
    """A trial table, and how it was read.

    Attributes
    ----------
    trials : DataFrame
        ``subject, condition, trial``, the task's own columns and the file's others. Rows keep their order.
    task : Task
        The task, with any setting that the trials determine, such as a bandit's number of arms.
    notes : list of str
        What was read, assumed and left out.
    files : list of Path
    settings : dict
        The task, the options and a checksum of the trials, for ``run.json``.
    """

    trials: pd.DataFrame
    task: Task
    notes: list[str]
    files: list[Path]
    settings: dict[str, Any]


def read_trials(
    files: Any,
    task: str | Task,
    columns: Mapping[str, str] | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    keep: Mapping[str, Any] | None = None,
) -> Reading:
    """Read trials and check them against a task.

    Parameters
    ----------
    files : path, list of paths or DataFrame
        Text tables with a row for each trial, which may be compressed as ``.gz``.
    task : str or Task
    columns : mapping, optional
        The header that plays each role, such as ``{"reward": "feedback"}``. An empty header turns a role off.
        Response times are in seconds under the role ``rt``, and in milliseconds under ``rt_ms``.
    recode : mapping, optional
        For each role, codes and what they mean, such as ``{"correct": {2: 0}}``. An empty meaning is missing.
    keep : mapping, optional
        For each header, the value or list of values whose rows are kept.

    Raises
    ------
    InputError
        If the trials cannot be read without guessing. It names the line and the option that mends it.
    """
    task, notes = get_task(task), list[str]()
    layout = _Layout(task, columns or {}, recode or {}, keep or {})
    paths = [] if isinstance(files, pd.DataFrame) else _paths(files)
    if paths:
        parts = [layout.read(read_cells(path, layout.expected), path, notes) for path in paths]
        _check_alike(parts, paths, layout.roles)
    else:
        parts = [layout.read(files.set_axis(range(1, len(files) + 1)).rename(columns=str), None, notes)]
    trials = pd.concat(parts)
    if trials.empty:
        raise InputError(f"No rows are left{'. Check --keep: ' + layout.seen if keep else ' to read.'}")
    for name in trials.columns.intersection(LABELS):
        trials[name] = checks.one_spelling(trials[name], notes)
    if "rt" in layout.roles:
        trials["rt"] = checks.response_times(trials, notes)
    trials = checks.check_histories(task.check(trials, notes), task, notes)
    first = [name for name in (*LABELS, "trial", *layout.roles) if name in trials and name != "rt_ms"]
    trials = trials[list(dict.fromkeys([*first, *trials.columns.drop("rt_ms", errors="ignore")]))]
    trials = trials.reset_index(drop=True)
    task = task.matching(trials)
    digest = hashlib.sha256(pd.util.hash_pandas_object(trials, index=False).to_numpy().tobytes()).hexdigest()
    settings = task.record() | {"files": [path.name for path in paths], "checksum": digest[:16]}
    settings |= {"columns": layout.columns, "recode": layout.recode, "keep": layout.keep}
    return Reading(
        trials, task, [checks.describe(trials), *layout.left_out(), *dict.fromkeys(notes)], paths, settings
    )


def _paths(files: Any) -> list[Path]:
    listed = list(files) if isinstance(files, list | tuple | set) or hasattr(files, "__next__") else [files]
    if not 1 <= len(listed) <= MAX_FILES or not all(isinstance(file, str | os.PathLike) for file in listed):
        raise InputError(f"Give a DataFrame, or the paths of 1 to {MAX_FILES:,} trial files.")
    paths = [Path(file).expanduser() for file in listed]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A file is named twice, which would count its trials twice. Name each once.")
    return paths


def _check_alike(parts: list[pd.DataFrame], paths: list[Path], roles: Mapping[str, Column]) -> None:
    for name in (name for name in roles if name not in ("rt", "rt_ms")):
        has = [name in part for part in parts]
        if any(has) and not all(has):
            raise InputError(
                f"{paths[has.index(True)]} has a column for {name}, but {paths[has.index(False)]} has none. "
                f"Give the files the same headers, or leave it out with --column {name}=."
            )


class _Layout:
    """Which header plays which role, what its codes mean, and which rows are kept."""

    def __init__(self, task: Task, columns: Mapping, recode: Mapping, keep: Mapping) -> None:
        self.task = task
        self.roles = {column.name: column for column in (*_COMMON, *task.columns)}
        if "rt" in self.roles:
            self.roles["rt_ms"] = _RT_MS
        self.columns = {self._role(role): str(header or "").strip() for role, header in columns.items()}
        self.recode = {
            self._role(role): {canonical(code): "" if to is None else str(to) for code, to in codes.items()}
            for role, codes in recode.items()
        }
        self.keep = {
            header: sorted(map(canonical, values if isinstance(values, list | tuple | set) else [values]))
            for header, values in keep.items()
        }
        names = [name for role in self.roles.values() for name in (role.name, *role.aliases)]
        self.expected = set(map(header_key, [*names, *self.columns.values(), *self.keep])) - {""}
        self.dropped, self.seen = 0, ""

    def read(self, cells: pd.DataFrame, path: Path | None, notes: list[str]) -> pd.DataFrame:
        """Return the kept rows with each role's column parsed, indexed by their source and line."""
        source = str(path or "The table")
        cells = cells.set_axis(
            pd.MultiIndex.from_product([[f"{source}, {'line' if path else 'row'}"], cells.index])
        )
        headers = self._headers(cells, source)
        for wanted, values in self.keep.items():
            column = cells[_find(cells, wanted, source)]
            codes = _each(column, lambda cell: "" if pd.isna(cell) else canonical(cell))
            kept = codes.isin(values)
            if len(kept) and not kept.any():
                self.seen = f"{wanted} holds {', '.join(map(repr, codes.unique()[:8]))}."
            self.dropped += int((~kept).sum())
            cells = cells[kept]
        parsed = {role: self._parse(cells[header], self.roles[role]) for role, header in headers.items()}
        if "subject" not in parsed:
            notes.append(f"No subject column: took {'each file' if path else 'the table'} as one subject.")
        others = cells.loc[:, ~cells.columns.duplicated() & ~cells.columns.isin(headers.values())]
        # A column that is named like a role, but does not play it, stays under another name.
        others = others.rename(columns={h: f"file_{h.lower()}" for h in others if h.lower() in self.roles})
        if path:
            others = others.apply(lambda column: _each(column, lambda cell: unescape(cell.strip()) or None))
            others = others.rename(
                columns={h: header_key(h) for h in others if header_key(h) in self.task.counters}
            )
        subject = Path(path.name.removesuffix(".gz")).stem if path else 1
        return others.assign(**{"subject": subject, "condition": UNNAMED} | parsed)

    def left_out(self) -> list[str]:
        """Return a note on the rows that were not kept, if there are any."""
        return [f"Rows left out by --keep: {self.dropped:,}."] if self.dropped else []

    def _role(self, name: str) -> str:
        if (role := name.strip().lower()) not in self.roles:
            raise unknown(f"role in {self.task.name}:", name, self.roles)
        return role

    def _headers(self, cells: pd.DataFrame, source: str) -> dict[str, str]:
        headers = {role: _find(cells, header, source) for role, header in self.columns.items() if header}
        spare = [header for header in cells if header not in headers.values()]
        for role in (role for role in self.roles.values() if role.name not in self.columns):
            found = [header for header in spare if header_key(header) == header_key(role.name)]
            found = found or [header for header in spare if header_key(header) in role.aliases]
            if len(found) > 1:
                raise InputError(
                    f"{source}: {' and '.join(map(repr, found))} could each be {role.name}. "
                    f"Rename one, or choose with --column {role.name}=HEADER."
                )
            headers |= dict.fromkeys([role.name] * len(found), *found)
        for name, role in self.roles.items():
            if name not in headers and (role.required or name in self.recode):
                raise InputError(
                    f"{source} has no column for {name} ({role.expects}). Its headers are: {_listed(cells)}. "
                    f"Name the right one with --column {name}=HEADER."
                )
        return headers

    def _parse(self, column: pd.Series, role: Column) -> pd.Series:
        codes, invalid = self.recode.get(role.name, {}), []
        missing = {""} if role.name in LABELS else MISSING  # "NA" may be initials, and "none" a condition

        def parse(cell: Any) -> Any:
            text = "" if pd.isna(cell) else unescape(str(cell).strip())
            text = codes.get(canonical(text), text).strip()
            if text.casefold() in missing:
                return None
            if role.name in LABELS:
                return text if codes or isinstance(cell, str) else cell
            try:
                return role.parse(text)
            except (ValueError, KeyError):
                return invalid.append(cell)

        numbers = role.parse is number and not codes and column.dtype.kind in "fiu"
        values = column.astype(float) if numbers and not np.isinf(column).any() else _each(column, parse)
        header, rows = str(column.name).replace("{", "{{").replace("}", "}}"), column.to_frame("cell")
        if invalid:
            example = str(invalid[0]).strip()[:40].replace("{", "{{").replace("}", "}}")
            refuse(
                rows,
                column.isin(invalid),
                f"{header} holds '{example}', but {role.name} must be {role.expects}. Say what it means with "
                f"--recode {role.name}:{example}=VALUE (no VALUE for missing), or name another column "
                f"with --column {role.name}=HEADER.",
            )
        if role.complete:
            refuse(
                rows,
                values.isna(),
                f"{header} is empty, but every row needs {role.expects}. Fill it in, or remove the row.",
            )
        return values.astype(float) if role.numeric else values


def _each(column: pd.Series, change: Callable[[Any], Any]) -> pd.Series:
    """Apply `change` once to each distinct cell."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    return pd.Series([change(cell) for cell in cells]).take(codes).set_axis(column.index)


def _find(cells: pd.DataFrame, wanted: str, source: str) -> str:
    found = [header for header in cells if header == wanted]
    found = found or [header for header in cells if header_key(header) == header_key(wanted)]
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns named {wanted!r}. Rename all but one.")
    if not found:
        raise unknown(f"column of {source}:", wanted, list(cells.columns[:200]))
    return found[0]


def _listed(cells: pd.DataFrame) -> str:
    return ", ".join(header[:40] for header in cells.columns[:30]) + ", ..." * (cells.shape[1] > 30)
