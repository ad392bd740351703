"""One network living through a task: epochs become input rates, and spikes become responses."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from crosslevel.circuits.circuit import Variables
from crosslevel.circuits.manipulations import Manipulation, apply
from crosslevel.circuits.network import explained
from crosslevel.circuits.rig import Rig
from crosslevel.tasks.protocol import NONE, STOP, Epoch, Response

REST = "rest"


class Subject:
    """The `Agent` that a circuit is. Use it as a context manager, which starts with a spell of rest.

    Attributes
    ----------
    spikes : dict of str to ndarray
        For each kind of epoch, every neuron's spikes so far, in the order of `slices`.
    seconds : Counter
        The time spent in each kind of epoch.
    response_times : dict of str to list of float
        For each phase, the time in seconds of every response that was asked for, or NaN. Trials with a signal
        to stop are left out, since silence is then right.
    by_phase : dict of str to ndarray
        Every neuron's spikes in each phase.
    decisions : list of (float, float)
        For each finished trial, the time at which a response was first asked for, and the seconds until it
        came or the asking ended. NaN if none was asked for.
    winners : dict of str to list of float
        For each of the circuit's `winners` that is built, the pool of each finished trial; NaN if none fired.
    """

    n_subjects = 1

    def __init__(self, rig: Rig, manipulations: Sequence[Manipulation]) -> None:
        self.rig, self.engine, self.manipulations = rig, rig.engine, manipulations
        ends = np.cumsum([0, *(len(rig.objects[name]) for name in rig.counters)]).tolist()
        self.slices = {name: slice(*pair) for name, pair in zip(rig.counters, pairwise(ends), strict=True)}
        self.spikes: dict[str, np.ndarray] = {}
        self.seconds: Counter[str] = Counter()
        self.response_times: dict[str, list[float]] = {}
        self.by_phase: dict[str, np.ndarray] = {}
        self.decisions: list[tuple[float, float]] = []
        self.winners: dict[str, list[float]] = {
            c: [] for c, n in rig.circuit.winners.items() if n in self.slices
        }
        self._asked: list[tuple[float, float, bool]] = []
        self._counted = self._latest = np.zeros(ends[-1], np.int32)
        self._schedules: dict[tuple[str | None, str | None], list[tuple[float, tuple[int, ...]]]] = {}
        self._states: dict[tuple[int, ...], Variables] = {}
        self._changes: dict[tuple[Any, Any], Variables] = {}
        self._acting: tuple[int, ...] | None = None

    def __enter__(self) -> Subject:
        self.rig.record(False)
        self._load()
        steps = round(self.rig.circuit.settling / self.engine.dt)
        for name, length in (("settling", steps // 5), (REST, steps - steps // 5)):
            self._count(name, self._run(None, None, length, None))
        del self.spikes["settling"], self.seconds["settling"]
        return self

    def __exit__(self, *_: object) -> None:
        if self.rig.electrodes and self.decisions:  # the last trial's windows must close
            self.engine.advance(
                round(max(m.window[1] for m in self.rig.circuit.measures.values()) / self.engine.dt)
            )
        self.engine.save()

    def end_trial(self) -> None:
        """Note the timing and the winners of the trial that has just ended."""
        for column, pools in self.winners.items():
            name = self.rig.circuit.winners[column]
            spikes = np.bincount(self.rig.pools(name), self._latest[self.slices[name]])
            pools.append(spikes.argmax() + 1.0 if spikes.any() else math.nan)
        onset, seconds = self._asked[0][0] if self._asked else math.nan, 0.0
        for _, length, answered in self._asked:
            seconds += length
            if answered:
                break
        self.decisions.append((onset, seconds))
        self._asked = []

    def record(self, on: bool) -> None:
        """Switch the recording of spikes and variables."""
        self.engine.save()
        self.rig.record(on)
        self._load()

    def present(self, epoch: Epoch) -> Response:
        """Live through an epoch."""
        rig, channel, rt, measures = self.rig, NONE, math.nan, {}
        if epoch.active is None or epoch.active[0]:
            for (name, variable), value in rig.circuit.inputs(rig.display, epoch).items():
                if name in rig.objects:
                    cells = value.repeat(rig.cells[name]) if isinstance(value, np.ndarray) else value
                    self.engine.write(rig.objects[name], variable, cells)
            readout = rig.objects[rig.circuit.readout] if epoch.respond else None
            duration = epoch.duration if isinstance(epoch.duration, float) else np.ravel(epoch.duration)[0]
            steps = self._run(epoch.phase, epoch.name, max(1, round(duration / self.engine.dt)), readout)
            spikes, seconds = self._count(epoch.name, steps), steps * self.engine.dt
            self.by_phase[epoch.phase] = self.by_phase.get(epoch.phase, 0) + spikes
            if epoch.respond:
                if self.engine.fired(readout):
                    channel, rt = int(self.engine.read(readout, "rate").argmax()), round(seconds, 9)
                self._asked.append((self.engine.step * self.engine.dt - seconds, seconds, channel != NONE))
                times = self.response_times.setdefault(epoch.phase, [])
                times.append(rt)
                if np.any(epoch.features.get(STOP, 0)):
                    del times[-len(self._asked) :]
            if rig.circuit.dopamine:
                cells = spikes[self.slices[rig.circuit.dopamine]]
                measures["dopamine"] = np.array([cells.sum() / len(cells) / seconds])
        return Response(np.array([channel]), np.array([rt]), measures)

    def _load(self) -> None:
        with explained(self.rig.circuit):
            self.engine.load()
        self._counts = [self.engine.read(counter, "count") for counter in self.rig.counters.values()]

    def _count(self, name: str, steps: int) -> np.ndarray:
        before, self._counted = self._counted, np.concatenate(self._counts)
        spikes = self._latest = self._counted - before
        self.spikes[name] = self.spikes.get(name, 0) + spikes
        self.seconds[name] += steps * self.engine.dt  # type: ignore[assignment]
        return spikes

    def _run(self, phase: str | None, epoch: str | None, steps: int, until: Any) -> int:
        done = 0
        for stop, acting in self._schedule(phase, epoch):
            if acting != self._acting:
                for (name, variable), value in self._change(acting).items():
                    self.engine.write(self.rig.objects[name], variable, value)
                self._acting = acting
            done += self.engine.advance(int(min(stop, steps)) - done, until)
            if done >= steps or (until is not None and self.engine.fired(until)):
                break
        return done

    def _schedule(self, phase: str | None, epoch: str | None) -> list[tuple[float, tuple[int, ...]]]:
        """Return an epoch's stretches: the step at which each ends, and the manipulations that act in it."""
        if (phase, epoch) not in self._schedules:
            dt = self.engine.dt
            edges = {np.round(t / dt) for m in self.manipulations if m.epoch == epoch for t in m.window}
            self._schedules[phase, epoch] = [
                (
                    stop,
                    tuple(
                        i
                        for i, m in enumerate(self.manipulations)
                        if m.acts(phase, epoch, (start + 0.5) * dt)
                    ),
                )
                for start, stop in pairwise(sorted({0, *edges, math.inf}))
            ]
        return self._schedules[phase, epoch]

    def _change(self, acting: tuple[int, ...]) -> Variables:
        """Return the variables that differ between the present manipulations and others."""
        if acting not in self._states:
            self._states[acting] = apply(self.rig, [self.manipulations[i] for i in acting])
        if (self._acting, acting) not in self._changes:
            old, new = ({} if self._acting is None else self._states[self._acting]), self._states[acting]
            self._changes[self._acting, acting] = {k: v for k, v in new.items() if np.any(v != old.get(k))}
        return self._changes[self._acting, acting]
