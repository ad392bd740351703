"""A circuit, a task and manipulations, checked and ready to run subject after subject."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from crosslevel.circuits import health
from crosslevel.circuits.circuit import Circuit, get_circuit
from crosslevel.circuits.manipulations import Manipulation, combine, parameter_values, parse
from crosslevel.circuits.recording import Recording
from crosslevel.core.names import unknown
from crosslevel.core.seeds import stream
from crosslevel.tasks import Task, get_task

if TYPE_CHECKING:
    from crosslevel.circuits.rig import Rig

ENGINES = ("fused", "brian2")


@dataclass(frozen=True)
class SubjectRun:
    """What one network did.

    Attributes
    ----------
    trials : DataFrame
        Its trial table.
    rates : DataFrame
        ``population, epoch, rate`` in Hz, with the epoch ``rest`` from before the task.
    problems : list of str
        Signs that it fell silent or ran away.
    recording : Recording, optional
    """

    trials: pd.DataFrame
    rates: pd.DataFrame
    problems: list[str]
    recording: Recording | None = None


@dataclass(frozen=True)
class Experiment:
    """The result of `prepare`. `settings` holds those of the condition and the user, checked."""

    circuit: Circuit
    task: Task
    settings: Mapping[str, Any]
    manipulations: tuple[Manipulation, ...]

    @property
    def fingerprint(self) -> str:
        """A digest of everything but the seed and engine that decides a subject's trials."""
        parts = (self.circuit.fingerprint, self.task.name, self.task.settings, sorted(self.settings.items()))
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    @property
    def values(self) -> dict[str, Any]:
        """Every parameter's value before the task starts."""
        return parameter_values(self.circuit, (m for m in self.manipulations if m.acts(None, None, 0)))

    def run(
        self, seed: int = 0, keys: Sequence[object] = (), engine: str = "fused", record: int = 0
    ) -> SubjectRun:
        """Let one network do the task.

        Parameters
        ----------
        seed : int
        keys : sequence
            Such as condition and subject. With the seed, they decide the wiring, noise and trial order.
        engine : {"fused", "brian2"}
        record : int
            The number of trials, at the start of each phase, whose spikes and dopamine are recorded. Weights
            are then recorded on every trial.
        """
        from crosslevel.circuits.rig import get_rig

        if engine not in ENGINES:
            raise unknown("engine", engine, ENGINES)
        return self.run_on(get_rig(self.circuit, self.task.display, self.values, engine), seed, keys, record)

    def run_on(self, rig: Rig, seed: int = 0, keys: Sequence[object] = (), record: int = 0) -> SubjectRun:
        """Like `run`, on a rig that the caller has built."""
        from crosslevel.circuits.recorder import Recorder
        from crosslevel.circuits.subject import Subject

        rig.reset(self.values, stream(seed, *keys, "circuit"))
        with Subject(rig, self.manipulations) as subject:
            recorder = Recorder(subject, self.task, record) if record else None
            trials = self.task.run(recorder or subject, [stream(seed, *keys, "task")])
            problems = health.problems(subject)
        recording = recorder.recording() if recorder else None
        return SubjectRun(trials.drop(columns="subject"), health.rates(subject), problems, recording)


def prepare(
    circuit: str | Circuit | type[Circuit],
    task: str | Task,
    condition: str = "healthy",
    settings: Mapping[str, Any] | None = None,
) -> Experiment:
    """Check a circuit, task and manipulations without simulating anything.

    Parameters
    ----------
    circuit : str or Circuit
    task : str or Task
    condition : str
        One of the circuit's, or several joined by ``+``.
    settings : mapping, optional
        Parameters and manipulations, such as ``{"lesion.stn": 0.5, "dopamine@test": 1.3}``.
    """
    circuit, task = get_circuit(circuit), get_task(task)
    parsed = {
        key: parse(circuit, task, key, v) for key, v in combine(circuit, condition, settings or {}).items()
    }
    return Experiment(circuit, task, {key: m.value for key, m in parsed.items()}, tuple(parsed.values()))
