"""Running circuits subject by subject, on all cores, with each subject saved as it finishes."""

import dataclasses
import functools
import gzip
import hashlib
import json
import multiprocessing
import os
import signal
import sys
import threading
import time
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.folders import write_file
from crosslevel.core.progress import track

MAX_RUNS = 100_000
RECORDED = ("spikes", "epochs", "dopamine", "weights")


@dataclasses.dataclass(frozen=True)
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
    changes: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def check_size(cells: int, subjects: int) -> None:
    """Refuse a request for more networks than one folder should hold."""
    if cells * subjects > MAX_RUNS:
        raise InputError(
            f"{cells} groups of {subjects:,} subjects make {cells * subjects:,} simulations, and the limit "
            f"is {MAX_RUNS:,}. Use at most {MAX_RUNS // cells:,} subjects, or fewer groups."
        )


def run_cells(
    cells: Sequence[Cell],
    subjects: int,
    seed: int,
    engine: str,
    jobs: int,
    folder: Path | None,
    progress: bool,
) -> dict[str, pd.DataFrame]:
    """Run every subject of every cell that `folder` does not already hold.

    Returns
    -------
    dict of DataFrame
        ``trials``, ``rates``, ``problems`` and, if there are any, ``activity`` and ``recording/spikes`` etc.
        Each starts with ``task``, ``subject`` and ``condition``, in the order of `cells` and subjects.
        In ``trials``, ``unhealthy`` is 1 for a network with any problem.
    """
    runs = [(cell, subject) for cell in cells for subject in range(1, subjects + 1)]
    files = [folder and folder / "subjects" / _file_name(*run, seed, engine) for run in runs]
    done = {index: tables for index, file in enumerate(files) if file and (tables := _saved(file))}
    # Subject by subject across the cells, so that a cell that cannot run fails at once.
    pending = sorted(set(range(len(runs))) - set(done), key=lambda index: runs[index][1])
    if pending:
        packed = {id(cell): cloudpickle.dumps(cell) if jobs > 1 else cell for cell in cells}
        calls = (
            joblib.delayed(_run)(index, packed[id(runs[index][0])], sys.path, runs[index][1], seed, engine)
            for index in pending
        )
        parallel = joblib.Parallel(min(jobs, len(pending)), return_as="generator_unordered", batch_size=1)
        description = f"Resuming, with {len(done)} of {len(runs)} saved" if done else "Simulating networks"
        try:
            for index, data in track(parallel(calls), description, len(pending), progress):
                if file := files[index]:
                    file.parent.mkdir(exist_ok=True)
                    write_file(file, data)
                done[index] = _decode(data)
        except KeyboardInterrupt:
            if folder and progress:
                saved = f"{len(done)} of {len(runs)} networks are saved"
                print(f"Stopped; {saved}. To resume, run it again with --out {folder}.", file=sys.stderr)
            raise
    parts: dict[str, list[pd.DataFrame]] = {}
    for index, (cell, subject) in enumerate(runs):
        keys = {"task": cell.task, "subject": str(subject), "condition": cell.condition}
        for name, table in done.pop(index).items():
            parts.setdefault(name, []).append(
                table.assign(**keys)[[*keys, *(c for c in table if c not in keys)]]
            )
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def _run(
    index: int, cell: Cell | bytes, path: list[str], subject: int, seed: int, engine: str
) -> tuple[int, bytes]:
    if isinstance(cell, bytes):
        _follow_parent()
        # A worker may be older than the import of the user's own module.
        sys.path.extend([entry for entry in path if entry not in sys.path])
        cell = _unpack(cell)
    record = cell.record if subject == 1 else 0
    run = cell.experiment.run(seed, (cell.condition, subject), engine=engine, record=record)
    problems = pd.DataFrame({"problem": pd.Series(run.problems, dtype=str)})
    trials = run.trials.assign(unhealthy=int(bool(run.problems)))
    tables = {"trials": trials, "rates": run.rates, "problems": problems}
    if len(run.activity):
        tables["activity"] = run.activity
    if run.recording is not None:
        tables |= {f"recording/{name}": getattr(run.recording, name) for name in RECORDED}
    return index, _encode(tables)


@functools.cache
def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, which ends its workers; and exit if the parent is killed before it can."""
    if not multiprocessing.current_process().name.startswith("LokyProcess"):
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@functools.lru_cache(maxsize=256)
def _unpack(cell: bytes) -> Cell:
    """Unpickle once in each worker, so that a user's own circuit stays one object and is built once."""
    return cloudpickle.loads(cell)


def _encode(tables: Mapping[str, pd.DataFrame]) -> bytes:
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


def _decode(data: bytes) -> dict[str, pd.DataFrame]:
    return {
        name: pd.DataFrame({column: pd.Series(c["values"], dtype=c["type"]) for column, c in table.items()})
        for name, table in json.loads(gzip.decompress(data)).items()
    }


def _saved(file: Path) -> dict[str, pd.DataFrame] | None:
    """Return a saved subject, or None if it is missing or fails its checksum and must be run again."""
    try:
        return _decode(file.read_bytes())
    except FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error, ValueError:
        return None


def _file_name(cell: Cell, subject: int, seed: int, engine: str) -> str:
    """Name a subject by all that decides it, so that a saved one is never taken for another."""
    keys = [cell.experiment.fingerprint, cell.condition, seed, engine, cell.record if subject == 1 else 0]
    return f"{hashlib.sha256(json.dumps(keys).encode()).hexdigest()[:16]}-{subject:05d}.json.gz"
