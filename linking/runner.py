"""Running circuits subject by subject, with each subject saved as it finishes."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from crosslevel.core import folders
from crosslevel.core.files import write_file
from crosslevel.core.progress import say, step, track
from crosslevel.linking import cost, networks, workers
from crosslevel.linking.cost import Cost
from crosslevel.linking.cost import check_size as check_size
from crosslevel.linking.networks import Cell as Cell

if TYPE_CHECKING:
    from crosslevel.linking.results import Result


@dataclass
class Run:
    """One run of `crosslevel.link` or `crosslevel.simulate`, whose arguments most attributes are.

    Attributes
    ----------
    cells : sequence of Cell
    settings : mapping
        For ``run.json``, with ``subjects``, ``seed``, ``engine`` and ``fingerprints``.
    inputs : iterable of path
        Files that the run reads, and must not replace.
    """

    cells: Sequence[Cell]
    settings: Mapping[str, Any]
    jobs: int
    scheduler: Any
    out: str | os.PathLike | None
    overwrite: bool
    reuse: bool
    progress: bool
    inputs: Iterable[Any] = ()

    def __post_init__(self) -> None:
        self.folder = None if self.out is None else Path(self.out).expanduser()
        self.overwrite = self.overwrite and not self.reuse
        self._size = tuple(self.settings[key] for key in ("subjects", "seed", "engine"))
        self._client = None

    def estimate(self) -> Cost:
        """Return the cost, having refused all that `started` would. Nothing is written."""
        with workers.connected(self.scheduler) as client:
            return self._estimate(client)

    @contextmanager
    def started(self) -> Iterator[None]:
        """Check the request, show its cost, and hold the folder and any cluster until the block ends."""
        with ExitStack() as stack:
            self._client = stack.enter_context(workers.connected(self.scheduler))
            expected = self._estimate(self._client)
            if self.folder:
                stack.enter_context(folders.locked(self.folder))
                folders.claim(self.folder, self.settings, self.overwrite, self.inputs, self._extends)
            say(repr(expected), self.progress)
            try:
                yield
            except KeyboardInterrupt:
                if self.folder:
                    saved = f"{sum(self._saved()):,} of {expected.networks:,} networks are saved"
                    say(f"Stopped; {saved}. To resume, run it again with --out {self.folder}.", self.progress)
                raise

    def simulate(self) -> dict[str, pd.DataFrame]:
        """Return the tables of `run_cells`."""
        subjects, seed, engine = self._size
        return run_cells(
            self.cells, subjects, seed, engine, self.jobs, self.folder, self.progress, self._client
        )

    def save(self, result: Result) -> None:
        """Write the tables and the report, if there is a folder."""
        if self.folder:
            with step("Writing the tables and the report", self.progress):
                result.publish(self.folder, extends=self._extends)

    def _estimate(self, client: Any) -> Cost:
        subjects, _, engine = self._size
        kept = self.folder and folders.check(
            self.folder, self.settings, self.overwrite, self.inputs, self._extends
        )
        count = self.jobs if client is None else len(client.nthreads())
        expected = cost.estimate(
            self.cells, subjects, engine, self._saved() if kept else [0] * len(self.cells), count
        )
        if self.folder:
            cost.check_room(expected, self.folder)
        return expected

    def _saved(self) -> list[int]:
        """Return how many of each cell's subjects the folder holds."""
        assert self.folder
        subjects, seed, engine = self._size
        names = {file.name for file in (self.folder / folders.NETWORKS).glob("*")}
        return [
            sum(networks.file_name(cell, subject + 1, seed, engine) in names for subject in range(subjects))
            for cell in self.cells
        ]

    def _extends(self, earlier: dict[str, Any], finished: bool) -> bool:
        """Return whether this run uses every network of an earlier one, or may go on from it all the same."""
        now = self.settings
        return self.reuse or (
            all(earlier.get(key) == now[key] for key in ("command", "seed", "engine"))
            and (earlier["subjects"] <= now["subjects"] or not finished)
            and all(
                set(own) <= set(now["fingerprints"].get(c, ())) for c, own in earlier["fingerprints"].items()
            )
        )


def run_cells(
    cells: Sequence[Cell],
    subjects: int,
    seed: int,
    engine: str,
    jobs: int,
    folder: Path | None,
    progress: bool,
    client: Any = None,
) -> dict[str, pd.DataFrame]:
    """Run every subject of every cell that `folder` does not already hold, here or through a Dask `client`.

    Returns
    -------
    dict of DataFrame
        ``trials``, ``rates``, ``problems`` and, if there are any, ``activity`` and ``recording/spikes`` etc.
        Each starts with ``task``, ``subject`` and ``condition``, in the order of `cells` and subjects.
        In ``trials``, ``unhealthy`` is 1 for a network with any problem.
    """
    runs = [(index, subject) for index in range(len(cells)) for subject in range(1, subjects + 1)]
    held: dict[tuple[int, int], bytes] = {}

    def file(index: int, subject: int) -> Path:
        assert folder
        return folder / folders.NETWORKS / networks.file_name(cells[index], subject, seed, engine)

    if pending := [run for run in runs if not (folder and networks.is_intact(file(*run)))]:
        # One subject of each cell first, so that a cell that cannot run fails at once. Then like networks
        # together, since a worker keeps only a few built.
        shapes = [_shape(cell) for cell in cells]
        pending.sort(key=lambda run: (run[1] > 1, shapes[run[0]], run[1]))
        functions = [functools.partial(_run, cell, seed, engine) for cell in cells]
        calls = [(functions[index], subject) for index, subject in pending]
        results = workers.run_calls(calls, jobs, client)
        with (
            closing(results),
            closing(track(results, "Simulating networks", len(calls), progress)) as tracked,
        ):
            for number, data in tracked:
                if folder:
                    write_file(file(*pending[number]), data)
                else:
                    held[pending[number]] = data
    return networks.gather(
        (
            {"task": cells[index].task, "subject": str(subject), "condition": cells[index].condition},
            file(index, subject).read_bytes() if folder else held.pop((index, subject)),
        )
        for index, subject in runs
    )


def _shape(cell: Cell) -> str:
    experiment = cell.experiment
    return repr([experiment.task.display, *map(experiment.settings.get, ("dt", "size"))])


def _run(cell: Cell, seed: int, engine: str, subject: int) -> bytes:
    if engine == "brian2":  # Ctrl-C would otherwise cut an epoch short, and the network be saved as whole
        from brian2 import prefs

        prefs["core.stop_on_keyboard_interrupt"] = False
    record = cell.record if subject == 1 else 0
    run = cell.experiment.run(seed, (cell.condition, subject), engine=engine, record=record)
    problems = pd.DataFrame({"problem": pd.Series(run.problems, dtype=str)})
    trials = run.trials.assign(unhealthy=int(bool(run.problems)))
    tables = {"trials": trials, "rates": run.rates, "problems": problems}
    if len(run.activity):
        tables["activity"] = run.activity
    if run.recording is not None:
        tables |= {f"recording/{name}": getattr(run.recording, name) for name in networks.RECORDED}
    return networks.encode(tables)
