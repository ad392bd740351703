"""Reading people's trial files, or a DataFrame, into a checked trial table."""

import hashlib
import os
from collections.abc import Mapping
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
from crosslevel.tasks.columns import (
    MISSING,
    Column,
    binary,
    canonical,
    each,
    header_key,
    milliseconds,
    number,
    refuse,
)
from crosslevel.tasks.files import is_matlab, read_cells
from crosslevel.tasks.filters import parse_filters

MAX_FILES = 10_000
LABELS = ("subject", "condition", "session")

_SUBJECT = ("subj", "subjid", "subjidx", "subno", "subjectid", "participant", "participantid", "workerid")
_COMMON = (
    Column("subject", "a name or number", complete=True, aliases=_SUBJECT),
    Column("condition", "a label", complete=True),
    Column("session", "a label", complete=True),
    Column("trial", "a trial number", number, complete=True, aliases=("trialnum", "trialnumber")),
)
_RT_MS = Column("rt_ms", "a time in milliseconds, with no thousands separator", milliseconds)
_SIGN = Column("sign", "a response time that is negative for an error or the lower response", number)
_TIMES = ("rt", "rt_ms")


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
    files : path, list of paths, DataFrame or Reading
        Text tables with a row for each trial, which may be compressed as ``.gz``, or MATLAB files with a
        matrix and its columns' names. A `Reading` is returned as it is.
    task : str or Task
    columns : mapping, optional
        The header that plays each role, such as ``{"reward": "feedback"}``. An empty header turns a role off.
        Response times are in seconds under the role ``rt``, and in milliseconds under ``rt_ms``.
    recode : mapping, optional
        For each role, codes and what they mean, such as ``{"correct": {2: 0}}``. An empty meaning is missing.
    keep : mapping, optional
        For each header, the value or list of values whose rows are kept. A header may end in a comparison,
        as in ``{"rt>": 0.1, "rt<=": 2, "stage!=": "practice"}``.

    Raises
    ------
    InputError
        If the trials cannot be read without guessing. It names the line and the option that mends it.
    """
    if isinstance(files, Reading):
        return files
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
    for name in trials.columns.difference(list(layout.roles)) if paths else ():
        trials[name] = checks.covariate(trials[name], notes)
    if "sign" in layout.roles and "sign" in trials:
        trials = checks.unsigned(trials, task.signed, notes)
    if "rt" in layout.roles:
        trials["rt"] = checks.response_times(trials, "sign" in layout.roles, notes)
    trials = task.check(trials.drop(columns="rt_ms", errors="ignore"), notes)
    task = task.matching(trials)
    trials = checks.check_histories(trials, task, notes)
    first = [name for name in (*LABELS, "trial", *layout.roles) if name in trials]
    trials = trials[list(dict.fromkeys([*first, *trials]))].reset_index(drop=True)
    digest = hashlib.sha256(pd.util.hash_pandas_object(trials, index=False).to_numpy().tobytes()).hexdigest()
    settings = task.record() | {"files": [path.name for path in paths], "checksum": digest[:16]}
    settings |= {
        "columns": layout.columns,
        "recode": layout.recode,
        "keep": {f.header + f.sign: f.values for f in layout.filters},
    }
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
    for name in (name for name in roles if name not in _TIMES):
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
        if task.signed:
            self.roles["sign"] = _SIGN
        self.columns = {self._role(role): str(header or "").strip() for role, header in columns.items()}
        self.recode = {
            self._role(role): {canonical(code): "" if to is None else str(to) for code, to in codes.items()}
            for role, codes in recode.items()
        }
        self._units = [{role.name, role.scales[0]} for role in self.roles.values() if role.scales]
        self._codes = dict(self.recode)
        for pair in (*self._units, set(_TIMES)):  # a code means the same whichever unit the column is in
            both = {code: to for name in sorted(pair) for code, to in self.recode.get(name, {}).items()}
            self._codes |= dict.fromkeys(pair, both)
        self.filters = parse_filters(keep)
        names = [name for role in self.roles.values() for name in (role.name, *role.aliases)]
        names += [*self.columns.values(), *(test.header for test in self.filters)]
        self.expected = set(map(header_key, names)) - {""}
        self.dropped, self.seen = 0, ""

    def read(self, cells: pd.DataFrame, path: Path | None, notes: list[str]) -> pd.DataFrame:
        """Return the kept rows with each role's column parsed, indexed by their source and line."""
        source = str(path or "The table")
        cells = cells.set_axis(
            pd.MultiIndex.from_product(
                [[f"{source}, {'line' if path and not is_matlab(path) else 'row'}"], cells.index]
            )
        )
        headers = self._headers(cells, source)
        cells = self._kept(cells, headers, source)
        parsed = self._parsed(cells, headers, notes)
        if "subject" not in parsed:
            notes.append(f"No subject column: took {'each file' if path else 'the table'} as one subject.")
        others = cells.loc[:, ~cells.columns.duplicated() & ~cells.columns.isin(headers.values())]
        # A column that is named like a role, but does not play it, stays under another name.
        others = others.rename(columns={h: f"file_{h.lower()}" for h in others if h.lower() in self.roles})
        if path:
            others = others.apply(lambda column: each(column, lambda cell: unescape(cell.strip()) or None))
            others = others.rename(
                columns={h: header_key(h) for h in others if header_key(h) in self.task.counters}
            )
        subject = Path(path.name.removesuffix(".gz")).stem if path else 1
        return others.assign(**{"subject": subject, "condition": UNNAMED} | parsed)

    def left_out(self) -> list[str]:
        """Return a note on the rows that were not kept, if there are any."""
        return [f"Rows left out by --keep: {self.dropped:,}."] if self.dropped else []

    def _blank(self, role: str) -> list[str]:
        """Return the codes of a role that the user has declared to be missing."""
        return [code for code, to in self._codes.get(role, {}).items() if to.strip().casefold() in MISSING]

    def _kept(self, cells: pd.DataFrame, headers: Mapping[str, str], source: str) -> pd.DataFrame:
        for test in self.filters:
            column = cells[header := _find(cells, test.header, source)]
            kept = test.passes(column, [c for r in headers if headers[r] == header for c in self._blank(r)])
            if len(kept) and not kept.any():
                self.seen = f"{header} holds {', '.join(repr(canonical(c)) for c in column.unique()[:8])}."
            self.dropped += int((~kept).sum())
            cells = cells[kept.to_numpy(bool)]
        return cells

    def _parsed(self, cells: pd.DataFrame, headers: Mapping[str, str], notes: list[str]) -> dict[str, Any]:
        """Return each role's values. A time that is recoded as missing marks a trial without a response."""
        missed = np.zeros(len(cells), bool)
        for name in (name for name in _TIMES if name in headers and self._blank(name)):
            missed |= each(cells[headers[name]], canonical).isin(self._blank(name)).to_numpy()
        if missed.any():
            notes.append("Took the trials whose response time is recoded as missing to have no response.")
        parsed: dict[str, pd.Series] = {}
        time = next((cells[headers[name]] for name in _TIMES if name in headers), None)
        for name, header in headers.items():
            role, column = self.roles[name], cells[header]
            blanked = missed.any() and name in ("choice", "correct", "reward", "sign")
            values = self._parse(column.astype(object).mask(missed) if blanked else column, role, time)
            parsed |= {role.scales[0]: (values / role.scales[1]).round(12)} if role.scales else {name: values}
        if "responded" in parsed:
            silent = (parsed.pop("responded") == 0).to_numpy()
            parsed |= {name: parsed[name].mask(silent) for name in _TIMES if name in parsed}
        return parsed

    def _role(self, name: str) -> str:
        if (role := name.strip().lower()) not in self.roles:
            raise unknown(f"role in {self.task.name}:", name, self.roles)
        return role

    def _headers(self, cells: pd.DataFrame, source: str) -> dict[str, str]:
        headers = {role: _find(cells, header, source) for role, header in self.columns.items() if header}
        spare = [h for h in cells if h not in [headers[role] for role in headers if role != "sign"]]
        # Naming a role in one unit turns off the other. A sign is only ever read from a named column.
        named = {"sign", *self.columns}.union(*(pair for pair in self._units if pair & set(headers)))
        for role in (role for role in self.roles.values() if role.name not in named):
            found = [header for header in spare if header_key(header) == header_key(role.name)]
            found = found or [header for header in spare if header_key(header) in role.aliases]
            if len(found) > 1:
                raise InputError(
                    f"{source}: {' and '.join(map(repr, found))} could each be {role.name}. "
                    f"Rename one, or choose with --column {role.name}=HEADER."
                )
            headers |= dict.fromkeys([role.name] * len(found), *found)
        given = set(headers).union(*(p for p in [*self._units, set(_TIMES)] if p & set(headers)))
        for name, role in self.roles.items():
            if name not in given and (role.required or name in self.recode):
                raise InputError(
                    f"{source} has no column for {name} ({role.expects}). Its headers are: {_listed(cells)}. "
                    f"Name the right one with --column {name}=HEADER."
                )
        header = headers.get("correct", "")
        sided = "choice" not in headers and not {"direction", "target"}.isdisjoint(headers)
        if sided and header_key(header) == "response" and "correct" not in self.columns:
            raise InputError(
                f"{source}: {header!r} could be the key that was pressed, or whether it was right. Say which "
                f"with --column choice={header} (and codes such as --recode choice:1=left), or with "
                f"--column correct={header}."
            )
        return headers

    def _parse(self, column: pd.Series, role: Column, time: pd.Series | None) -> pd.Series:
        codes, invalid = self._codes.get(role.name, {}), []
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
            except ValueError, KeyError:
                return invalid.append(cell)

        numbers = role.parse is number and not codes and column.dtype.kind in "fiu"
        values = column.astype(float) if numbers and not np.isinf(column).any() else each(column, parse)
        header, rows = str(column.name).replace("{", "{{").replace("}", "}}"), column.to_frame("cell")
        if invalid:
            example = str(invalid[0]).strip().removesuffix(".0")[:40].replace("{", "{{").replace("}", "}}")
            timeless = time is not None and set(map(canonical, time[column.isin(invalid)].unique())) == {"-1"}
            if timeless and canonical(example) == "-1":
                problem = f"{header} and the response time are -1. If that marks a miss, add --recode rt:-1="
                refuse(rows, column.isin(invalid), problem)
            refuse(
                rows,
                column.isin(invalid),
                f"{header} holds '{example}', but {role.name} must be {role.expects}. Say what it means with "
                f"--recode {role.name}:{example}=VALUE (no VALUE for missing), or name another column "
                f"with --column {role.name}=HEADER.{_other_codes(role, example, column)}",
            )
        if role.complete:
            refuse(
                rows,
                values.isna(),
                f"{header} is empty, but every row needs {role.expects}. Fill it in, or remove the row.",
            )
        return values.astype(float) if role.numeric else values


def _other_codes(role: Column, code: str, column: pd.Series) -> str:
    """Return the likely remedy for seconds under a header of ms, or for responses coded 1/2 or -1/1."""
    if role is _RT_MS:
        return " If the times are in seconds, use --column rt=HEADER."
    if role.parse is not binary or canonical(code) not in ("2", "-1"):
        return ""
    codes = set(map(canonical, column.unique()))
    zero, option = "0" in codes, f"--recode {role.name}"
    if canonical(code) == "-1" and not codes.isdisjoint({"0", "2"}):
        other = f" If 0 does, and {code} stands for 0, use {option}:0= {option}:{code}=0." * zero
        return f" If {code} marks a missed trial, that is {option}:{code}= with nothing after it.{other}"
    return (
        f" If the codes are 1 and {code}, and {code} stands for 0, that is {option}:{code}=0"
        + f", with {option}:0= if 0 marks a missed trial" * zero
        + "."
    )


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
