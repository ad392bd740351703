"""Reading people's trial files, or a DataFrame, into a checked trial table."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.tasks import checks, sources
from crosslevel.tasks.base import Task, get_task, histories
from crosslevel.tasks.columns import header_key
from crosslevel.tasks.conventions import BESIDE
from crosslevel.tasks.files import MAX_FILES, read_sheets
from crosslevel.tasks.roles import LABELS, Roles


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
        Tables with a row for each trial: text, which may be compressed; workbooks; zip archives of those; or
        MATLAB files with a matrix and its columns' names. A `Reading` is returned as it is.
    task : str or Task
    columns : mapping, optional
        The header that plays each role, such as ``{"reward": "feedback"}``. An empty header turns a role off.
        Response times are in seconds under the role ``rt``, and in milliseconds under ``rt_ms``. A header may
        also be ``file``, ``sheet`` or ``folder``, for that name; a part of a name or cell, as in
        ``"file:sub-{}_*"``; or several joined, as in ``"file+subjID"``.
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
    task, notes, skipped = get_task(task), list[str](), list[str]()
    roles = Roles(task, columns or {}, recode or {}, keep or {})
    paths = [] if isinstance(files, pd.DataFrame) else _paths(files)
    sheets = (sheet for path in paths for sheet in read_sheets(path, roles.expected, roles.wanted, skipped))
    batches, names = sources.batches(sheets, skipped) if paths else ([sources.Batch.of_frame(files)], None)
    trials = _joined(roles.read(batches, notes), names)
    del batches  # the cells take several times the memory of the trials
    notes += skipped
    task = _with_file_beside(task, trials, paths, notes)
    for name in trials.columns.intersection(LABELS):
        trials[name] = checks.one_spelling(trials[name], notes)
    for name in trials.columns.difference(list(roles.known)) if paths else ():
        trials[name] = checks.covariate(trials[name], notes)
    if names is not None and len(names) > 1 and "condition" not in roles.headers | roles.columns:
        trials = sources.as_groups(trials, names, notes)
    if roles.interleaved:
        trials = trials.iloc[np.argsort(histories(trials).ngroup().to_numpy(), kind="stable")]
    if "sign" in roles.headers:
        trials = checks.unsigned(trials, task.signed, notes)
    if "rt" in roles.known:
        trials["rt"] = checks.response_times(trials, "sign" in roles.known, notes)
    trials = task.check(trials.drop(columns="rt_ms", errors="ignore"), notes)
    notes += [
        f"Took {name} to be {chance:g}, as these trials show. If it was not, use --set {name}=VALUE."
        for name, chance in task.other_odds(trials).items()
    ]
    task = task.matching(trials)
    if names is not None and len(names) > 1:
        sources.check_recurrence(
            trials, task, names, roles.headers, roles.columns.get("session") == "", notes
        )
    trials = checks.check_histories(trials, task, notes)
    summary = checks.describe(trials, names)
    first = [name for name in (*LABELS, "trial", *roles.known) if name in trials]
    trials = trials[list(dict.fromkeys([*first, *trials]))].reset_index(drop=True)
    digest = hashlib.sha256(pd.util.hash_pandas_object(trials, index=False).to_numpy().tobytes()).hexdigest()
    settings = task.record() | {"files": [path.name for path in paths], "checksum": digest[:16]}
    settings |= {
        "columns": roles.columns,
        "recode": roles.recode,
        "keep": {test.header + test.sign: test.values for test in roles.filters},
    }
    return Reading(trials, task, [summary, *dict.fromkeys(notes)], paths, settings)


def _paths(files: Any) -> list[Path]:
    listed = list(files) if isinstance(files, list | tuple | set) or hasattr(files, "__next__") else [files]
    if not 1 <= len(listed) <= MAX_FILES or not all(isinstance(file, str | os.PathLike) for file in listed):
        raise InputError(f"Give a DataFrame, or the paths of 1 to {MAX_FILES:,} trial files.")
    paths = [Path(file).expanduser() for file in listed]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A file is named twice, which would count its trials twice. Name each once.")
    return paths


def _joined(parts: Sequence[pd.DataFrame], names: pd.DataFrame | None) -> pd.DataFrame:
    """Return the rows of all batches, in the order in which their files were given."""
    if names is None or len(parts) == 1:
        return parts[0]
    trials = pd.concat(parts)
    return trials.iloc[np.argsort(names.index.get_indexer(trials.index.get_level_values(0)), kind="stable")]


def _with_file_beside(task: Task, trials: pd.DataFrame, paths: Sequence[Path], notes: list[str]) -> Task:
    """Return the task with a file that it needs, if just one such lies beside the trials."""
    setting, mark, role = BESIDE.get(task.name, ("", "", ""))
    if not setting or task.settings[setting] or role in trials:
        return task
    folders = {path.parent for path in paths}
    found = [file for folder in folders for file in folder.iterdir() if mark in header_key(file.name)]
    if len(found) != 1:
        return task
    notes.append(f"Took {found[0].name}, beside the trials, as the {setting}.")
    return get_task(task, **{setting: found[0]})
