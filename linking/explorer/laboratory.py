"""Simulate and fit whatever the sliders ask for, most urgent first. It knows nothing of the page."""

import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from typing import Any, cast

import pandas as pd
from joblib.externals import loky

from crosslevel.circuits import Circuit, Experiment, SubjectRun, get_circuit, prepare
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.parameters import Parameter
from crosslevel.core.seeds import stream
from crosslevel.linking.explorer import work
from crosslevel.linking.explorer.readings import FEWEST, Activity, Reading, summarise
from crosslevel.linking.explorer.setups import SETUPS, SLIDERS, Slider
from crosslevel.tasks import get_task
from crosslevel.tasks.timed import TimedTask

KEPT = 60
"""The positions whose readings are remembered."""
BREATH = 0.5
"""Seconds for which a worker leaves its core to the browser after a glimpse, unless a slider moves."""
MOST_SLIDERS, MOST_LEVELS, MOST_NETWORKS = 12, 50, 200

Position = tuple[float, ...]
"""The value of each slider."""
Job = tuple[Position, Callable[[], Any], Callable[[Reading, Any], Reading]]
"""What a worker is to call, and how its result changes the position's reading."""


class Laboratory:
    """Readings of a circuit at the positions that it is moved to. See `crosslevel.explore` for the arguments.

    After a `move`, work on the last position stops within a trial. The first worker records a few trials,
    then all run whole networks while one more fits them. The `reference` is finished afterwards.

    Attributes
    ----------
    sliders : dict of str to Slider
    normal, position, reference : Position
        The circuit's own values, those asked for, and those to compare with.
    swept : str
        The slider that moved last.
    listeners : set of callable
        Each is called after any change, from any thread.
    """

    def __init__(
        self,
        task: str = "random-dots",
        circuit: Any = "basal-ganglia",
        sliders: Mapping[str, Any] | None = None,
        subjects: int | None = None,
        seed: int = 0,
        jobs: int = 1,
    ) -> None:
        if task not in SETUPS:
            raise unknown("task of the explorer", str(task), SETUPS)
        stream(seed)  # refuses a bad seed
        self.setup, self.seed, self.jobs = SETUPS[task], seed, jobs
        self.task, self.circuit = cast(TimedTask, get_task(task, **self.setup.settings)), get_circuit(circuit)
        networks = Parameter("subjects", self.setup.networks, FEWEST, MOST_NETWORKS)
        self.subjects = networks.check(networks.default if subjects is None else subjects)
        self.sliders = _sliders(self.circuit, self.task, sliders or {})
        self.normal: Position = tuple(map(prepare(self.circuit, self.task).level, self.sliders))
        self.position = self.reference = self.normal
        self.swept, self.listeners = next(iter(self.sliders)), set[Callable[[], None]]()
        self._readings: dict[Position, Reading] = {}
        self._changed, self._closed = threading.Condition(), False
        self._stale: dict[int, Any] = {}
        self._running: dict[int, tuple[Position, int]] = {}  # each worker's network
        self._early: dict[tuple[Position, int], SubjectRun] = {}  # those that finished out of turn
        self._pools: dict[int, Any] = {}
        self._threads: list[threading.Thread] = []

    def settings(self, position: Position) -> dict[str, float]:
        """Return the sliders that are away from normal, as settings of `crosslevel.simulate`."""
        levels = zip(self.sliders, position, self.normal, strict=True)
        return {name: level for name, level, normal in levels if level != normal}

    def experiment(self, position: Position) -> Experiment:
        """Return what is simulated at a position."""
        return prepare(self.circuit, self.task, settings=self.settings(position))

    def reading(self, position: Position | None = None) -> Reading:
        """Return what is known so far of a position, by default the present one."""
        return self._readings.get(position or self.position, Reading())

    def finished(self, reading: Reading) -> bool:
        """Return whether nothing more will be added to a reading."""
        return bool(reading.error) or (len(reading.runs) == self.subjects and not self._due(reading))

    def sweep(self) -> pd.DataFrame:
        """Return the fits at each visited ``level`` of the `swept` slider, with the others as they are."""
        with self._changed:
            i, now, readings = list(self.sliders).index(self.swept), self.position, dict(self._readings)
        fits = [
            reading.fit.assign(level=at[i])
            for at, reading in sorted(readings.items())
            if reading.fit is not None and (at[:i], at[i + 1 :]) == (now[:i], now[i + 1 :])
        ]
        return (
            pd.concat(fits)
            if fits
            else pd.DataFrame(columns=["parameter", "estimate", "low", "high", "level"])
        )

    def move(self, settings: Mapping[str, float]) -> None:
        """Set some sliders, and start work if it has not begun."""
        for name, level in settings.items():
            if name not in self.sliders:
                raise unknown("slider", name, self.sliders)
            if level not in (levels := self.sliders[name].levels):
                raise InputError(
                    f"The slider {name} takes {', '.join(f'{x:g}' for x in levels)}, not {level}."
                )
        with self._changed:
            before = dict(zip(self.sliders, self.position, strict=True))
            if moved := [name for name, level in settings.items() if level != before[name]]:
                self.position, self.swept = tuple((before | dict(settings)).values()), moved[0]
                for event in self._stale.values():
                    event.set()
            reading = self._readings.pop(self.position, Reading())
            self._readings[self.position] = replace(reading, error="")
            for old in [at for at in self._readings if at != self.reference][:-KEPT]:
                del self._readings[old]
            for worker in () if self._threads else range(self.jobs + 1):
                self._threads.append(threading.Thread(target=self._serve, args=(worker,), daemon=True))
                self._threads[-1].start()
        self._announce()

    def pin(self) -> None:
        """Make the present position the reference."""
        self.reference = self.position
        self._announce()

    def wait(self, ready: Callable[[Reading], Any] | None = None, timeout: float | None = None) -> Reading:
        """Return the present reading once it is finished or `ready`, or after `timeout` seconds."""
        self.move({})
        with self._changed:
            self._changed.wait_for(
                lambda: self._closed or self.finished(self.reading()) or (ready and ready(self.reading())),
                timeout,
            )
            return self.reading()

    def close(self) -> None:
        """End the workers. The readings stay."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)

    def _announce(self) -> None:
        with self._changed:
            self._changed.notify_all()
        for listener in list(self.listeners):
            listener()

    def _serve(self, worker: int) -> None:
        """Hand a worker process one job after another, so that no stale job ever waits in a queue."""
        while True:
            with self._changed:
                while not self._closed and not (job := self._next(worker)):
                    self._changed.wait()
                if self._closed:
                    return
                assert job
                (position, call, add), outcome = job, None
                if worker not in self._pools:
                    self._stale[worker] = loky.backend.get_context().Event()
                    shared = (os.getpid(), self._stale[worker])
                    self._pools[worker] = loky.ProcessPoolExecutor(1, initializer=work.begin, initargs=shared)
                self._stale[worker].clear()
            try:
                outcome = self._pools[worker].submit(call).result()
            except work.Superseded:
                pass
            except Exception as error:  # such as a mistake in a user's circuit, which the page must show
                outcome, add = error, _failed
            with self._changed:
                self._running.pop(worker, None)
                if isinstance(outcome, BrokenExecutor) and not self._closed:
                    del self._pools[worker]
                if outcome is not None and position in self._readings and not self._closed:
                    self._readings[position] = add(self._readings[position], outcome)
            self._announce()
            if add == self._glimpsed:
                self._stale[worker].wait(BREATH)

    def _next(self, worker: int) -> Job | None:
        """Return a worker's most urgent job. The last worker only fits."""
        for position in (self.position, self.reference):
            reading = self._readings.setdefault(position, Reading())
            if reading.error:
                continue
            if worker == self.jobs:
                if self._due(reading):
                    call = partial(work.fit, self.setup, self.task, reading.healthy)
                    return position, call, lambda reading, fit: replace(reading, fit=fit)
            elif reading.activity is None:
                call = partial(work.glimpse, self.experiment(position), self.seed)
                return None if worker else (position, call, self._glimpsed)
            else:
                for number in range(len(reading.runs) + 1, self.subjects + 1):
                    if (position, number) not in (*self._running.values(), *self._early):
                        self._running[worker] = position, number
                        call = partial(work.network, self.experiment(position), self.seed, number)
                        return position, call, partial(self._ran, position, number)
        return None

    def _due(self, reading: Reading) -> bool:
        """Return whether to fit: when the networks have doubled, and at the end."""
        count, ended = len(reading.healthy), len(reading.runs) == self.subjects
        return count >= FEWEST and (count > reading.fitted if ended else count >= 2 * reading.fitted)

    def _glimpsed(self, reading: Reading, seen: tuple[SubjectRun, Activity]) -> Reading:
        behaviour = summarise(self.setup, self.task, seen[:1])
        return replace(reading, glimpse=seen[0], activity=seen[1], behaviour=behaviour)

    def _ran(self, position: Position, number: int, reading: Reading, run: SubjectRun) -> Reading:
        """Add networks in the order of their numbers, so that no reading depends on the workers."""
        self._early[position, number], runs = run, reading.runs
        while (position, len(runs) + 1) in self._early:
            runs += (self._early.pop((position, len(runs) + 1)),)
        if len(runs) == len(reading.runs):
            return reading
        return replace(reading, runs=runs, behaviour=summarise(self.setup, self.task, runs))


def _failed(reading: Reading, error: Exception) -> Reading:
    return replace(reading, error=str(error) if isinstance(error, InputError) else repr(error))


def _sliders(circuit: Circuit, task: TimedTask, own: Mapping[str, Any]) -> dict[str, Slider]:
    """Return the usual sliders and the user's `own`, each with its normal value among its checked levels."""
    healthy, sliders = prepare(circuit, task), dict(SLIDERS)
    for name, levels in own.items():
        label = SLIDERS[name].label if name in SLIDERS else name
        sliders[name] = Slider(label, Parameter(f"Each level of {name}", (1.0,)).check(levels))
    if len(sliders) > MOST_SLIDERS or any(len(slider.levels) > MOST_LEVELS for slider in sliders.values()):
        raise InputError(f"Add at most {MOST_SLIDERS - len(SLIDERS)} sliders, of up to {MOST_LEVELS} levels.")
    for name, (label, levels) in sliders.items():
        try:
            for level in levels if name in own else levels[-1:]:
                prepare(circuit, task, settings={name: level})
        except InputError as error:
            hint = "" if name in own else " The explorer needs basal-ganglia, or a subclass of it."
            raise InputError(f"{error}{hint}") from None
        sliders[name] = Slider(label, tuple(sorted({*levels, healthy.level(name)})))
        if len(sliders[name].levels) < 2:
            raise InputError(f"The slider {name} needs a level other than its normal {levels[0]:g}.")
    return sliders
