"""What a run will cost, from a rehearsal of its tasks with no network; and the limits on that cost."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crosslevel import circuits
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.linking.networks import Cell
from crosslevel.linking.report.words import counted
from crosslevel.tasks import NONE, Epoch, Response, Task

HOUR, DAY, YEAR = 3600.0, 86_400.0, 365 * 86_400.0
MAX_RUNS = 100_000
MAX_TRIALS = 20_000_000
MAX_SESSION, MAX_SIMULATED = DAY, 2 * YEAR
MAX_PROCESSOR = 10_000 * HOUR

RESPONSE = 0.7  # seconds that a response is taken to need
VERSIONS = 12  # of one task that are rehearsed; any others are taken to be like the nearest

# Processor seconds and bytes, as measured on the bundled circuits: see docs/long-studies.md.
_START, _NETWORK, _TRIAL = 10.0, 0.15, 0.001
_UNIT_STEP, _BRIAN_STEP = 4e-9, 3e-3
_UNCOUNTED = "Any fitting and analysis are not estimated. They run on this machine, afresh each time."
_BYTES_OF_REPORT = 1_500_000
_BYTES_A_TRIAL, _BYTES_SAVED, _BYTES_A_NETWORK, _BYTES_A_RECORDED_SECOND = 100, 25, 20_000, 450_000


@dataclass(frozen=True)
class Cost:
    """An estimate of what simulating will take. Fitting is not included.

    Attributes
    ----------
    networks, saved : int
        The networks of the whole run, and those of them that its folder already holds.
    trials : int
        Of the whole run.
    simulated : float
        Seconds that the networks still to run will live through.
    processor : float
        Seconds of processor time for them.
    workers : int
        Worker processes. It is 0 for a cluster that has none yet.
    disk : float
        Bytes for those networks and for the whole run's tables.
    """

    networks: int
    saved: int
    trials: int
    simulated: float
    processor: float
    workers: int
    disk: float

    @property
    def seconds(self) -> float:
        """The time on the clock, with the workers' start."""
        return self.processor and _START + self.processor / max(self.workers, 1)

    def __repr__(self) -> str:
        if self.saved == self.networks:
            saved = f"{self.saved:,} of {counted(self.networks, 'network')} saved"
            return f"Nothing to simulate: {saved}.\n{_UNCOUNTED}"
        workers = counted(self.workers, "worker") if self.workers else "one worker (the cluster has none yet)"
        return (
            f"{counted(self.networks - self.saved, 'network')} to run, {self.saved:,} already saved; "
            f"{duration(self.simulated)} of simulated time.\n"
            f"Simulating takes roughly {duration(self.seconds)} on {workers}, and the run {size(self.disk)} "
            f"of disk.\n{_UNCOUNTED}"
        )


def estimate(cells: Sequence[Cell], subjects: int, engine: str, saved: Sequence[int], workers: int) -> Cost:
    """Return the cost of the subjects of each cell that are not `saved`. Refuse a run that passes a limit."""
    check_size(len(cells), subjects)
    trials, seconds = np.array(_sessions(cells)).T
    check_trials(int(trials.sum()) * subjects, subjects)
    if seconds.max() > MAX_SESSION:
        raise InputError(
            f"One network would live through {duration(seconds.max())} of {cells[seconds.argmax()].task}, "
            f"and the limit is {duration(MAX_SESSION)}. Use fewer or shorter trials."
        )
    if (simulated := seconds.sum() * subjects) > MAX_SIMULATED:
        raise InputError(
            f"This run has {duration(simulated)} of simulated time, and the limit is "
            f"{duration(MAX_SIMULATED)}. Use fewer subjects, groups or trials."
        )
    each = _NETWORK + _TRIAL * trials + seconds * [_pace(cell.experiment, engine) for cell in cells]
    left = subjects - np.array(saved)
    if each @ left > MAX_PROCESSOR:
        raise InputError(
            f"This run would take about {each @ left / HOUR:,.0f} processor hours, and the limit is "
            f"{MAX_PROCESSOR / HOUR:,.0f}. Use fewer subjects or trials, or a faster network or engine."
        )
    recorded = np.minimum(
        np.array([cell.record * len(cell.experiment.task.phases or [0]) for cell in cells]), trials
    )
    disk = subjects * (_BYTES_A_TRIAL * trials + _BYTES_A_NETWORK).sum() + _BYTES_SAVED * trials @ left
    disk += _BYTES_OF_REPORT + _BYTES_A_RECORDED_SECOND * recorded @ (seconds / np.maximum(trials, 1))
    return Cost(
        networks=len(cells) * subjects,
        saved=sum(saved),
        trials=int(trials.sum()) * subjects,
        simulated=float(seconds @ left),
        processor=float(each @ left),
        workers=min(workers, int(left.sum())),
        disk=float(disk),
    )


def check_size(cells: int, subjects: int) -> None:
    """Refuse a request for more networks than one folder should hold."""
    if cells * subjects > MAX_RUNS:
        raise InputError(
            f"{cells} groups of {subjects:,} subjects make {cells * subjects:,} simulations, and the limit "
            f"is {MAX_RUNS:,}. Use at most {MAX_RUNS // cells:,} subjects, or fewer groups."
        )


def check_trials(trials: int, subjects: int) -> None:
    """Refuse a request for more trials, over all groups of `subjects`, than one table should hold."""
    if trials > MAX_TRIALS:
        most = MAX_TRIALS * subjects // trials
        raise InputError(
            f"This run has up to {trials:,} trials, and the limit is {MAX_TRIALS:,}. "
            f"Use {f'at most {most:,} subjects, or ' * (most > 0)}fewer trials or groups."
        )


def check_room(cost: Cost, folder: Path) -> None:
    """Refuse to start simulating onto a disk that has less room than the run needs."""
    free = shutil.disk_usage(next(filter(Path.exists, [folder, *folder.absolute().parents]))).free
    if cost.saved < cost.networks and free < cost.disk:
        raise InputError(
            f"This run needs about {size(cost.disk)}, and the disk of {folder} has {size(free)} free. "
            "Make room, or give another --out."
        )


def rehearse(task: Task) -> tuple[int, float]:
    """Return the trials and seconds of a session. With a criterion to reach, they are about the most."""
    watch = _Stopwatch()
    for count, _ in enumerate(task.trials(watch, [stream(0, "cost")]), 1):
        if count > MAX_RUNS:
            raise InputError(f"A session of {task.name} has over {MAX_RUNS:,} trials, which is the limit.")
        watch.trials = count
    return watch.trials, watch.seconds


def duration(seconds: float) -> str:
    """Return a time in the unit that suits it, to two digits."""
    units = {"years": YEAR, "days": DAY, "hours": HOUR, "minutes": 60.0, "seconds": 1.0}
    name = next((name for name, unit in units.items() if seconds >= 2 * unit), "seconds")
    return f"{_rounded(seconds / units[name])} {name}"


def size(count: float) -> str:
    """Return a number of bytes, to two digits."""
    return f"{_rounded(count / 1e9)} GB" if count >= 1e9 else f"{_rounded(count / 1e6)} MB"


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def _sessions(cells: Sequence[Cell]) -> list[tuple[int, float]]:
    """Return each cell's trials and simulated seconds, with the rest before the task."""
    versions: dict[str, dict[str, Task]] = {}
    for cell in cells:
        versions.setdefault(cell.task, {})[repr(cell.experiment.task)] = cell.experiment.task
    found: dict[tuple[str, str], tuple[int, float]] = {}
    for label, tasks in versions.items():
        for batch in np.array_split(list(tasks), math.ceil(len(tasks) / math.ceil(len(tasks) / VERSIONS))):
            found |= dict.fromkeys(((label, key) for key in batch), rehearse(tasks[batch[-1]]))
    return [found[cell.task, repr(cell.experiment.task)] for cell in cells]


def _pace(experiment: Any, engine: str) -> float:
    """Return the processor seconds that a simulated second takes."""
    if not isinstance(experiment, circuits.Experiment):
        return 0.0
    circuit, display, values = experiment.circuit, experiment.task.display, experiment.values
    axes = circuit.axes(display)
    units = sum(p.cells * len(p.layout(display, axes)["channel"]) for p in circuit.built(display).values())
    return (_BRIAN_STEP if engine == "brian2" else _UNIT_STEP * units * values["size"]) * 1e3 / values["dt"]


class _Stopwatch:
    """An agent that always takes the first option, and adds up the time."""

    n_subjects = 1

    def __init__(self) -> None:
        self.trials, self.seconds = 0, 0.0

    def present(self, epoch: Epoch) -> Response:
        channel, rt, seconds = NONE, math.nan, float(np.ravel(epoch.duration)[0])
        if epoch.respond:
            channel = 0 if epoch.options is None else int(np.argmax(epoch.options[0] != NONE))
            seconds = rt = min(RESPONSE, seconds)
        self.seconds += seconds * bool(epoch.active is None or epoch.active[0])
        return Response(np.array([channel]), np.array([rt]), {"dopamine": np.ones(1)})
