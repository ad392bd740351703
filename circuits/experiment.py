"""A circuit, a task and manipulations, checked and ready to run subject after subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from crosslevel.circuits import health
from crosslevel.circuits.circuit import CIRCUITS, Circuit, get_circuit
from crosslevel.circuits.manipulations import (
    NEUTRAL,
    Manipulation,
    check_reach,
    combine,
    parameter_values,
    parse,
)
from crosslevel.circuits.recording import Recording
from crosslevel.core.errors import InputError
from crosslevel.core.fingerprints import fingerprint
from crosslevel.core.names import unknown
from crosslevel.core.seeds import stream
from crosslevel.tasks import Epoch, Task, get_task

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
    activity : DataFrame
        ``population, time, rate, trials``: each measured population's mean rate in Hz, at seconds from the
        stimulus, over the trials that are still undecided.
    recording : Recording, optional
    """

    trials: pd.DataFrame
    rates: pd.DataFrame
    problems: list[str]
    activity: pd.DataFrame
    recording: Recording | None = None


@dataclass(frozen=True)
class Experiment:
    """The result of `prepare`. `settings` holds those of the condition and the user, checked."""

    circuit: Circuit
    task: Task
    settings: Mapping[str, Any]
    manipulations: tuple[Manipulation, ...]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything but the seed and engine that decides a subject's trials."""
        return fingerprint(self.circuit, self.task, sorted(self.settings.items()))

    @property
    def values(self) -> dict[str, Any]:
        """Every parameter's value before the task starts."""
        return parameter_values(self.circuit, (m for m in self.manipulations if m.acts(None, None, 0)))

    def level(self, key: str) -> Any:
        """Return the value of any setting in this experiment, including one that it leaves alone."""
        name = key.partition("@")[0].strip()
        return self.settings.get(key, self.values.get(name, NEUTRAL.get(name.partition(".")[0])))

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
        from crosslevel.circuits.electrodes import read_out
        from crosslevel.circuits.recorder import Recorder
        from crosslevel.circuits.subject import Subject

        rig.reset(self.values, stream(seed, *keys, "circuit"))
        with Subject(rig, self.manipulations) as subject:
            recorder = Recorder(subject, self.task, record) if record else None
            trials = self.task.run(recorder or subject, [stream(seed, *keys, "task")], subject.end_trial)
            problems = health.problems(subject)
        recording = recorder.recording() if recorder else None
        columns, activity = read_out(rig.electrodes, self.circuit.measures, subject.decisions)
        trials = trials.drop(columns="subject").assign(**columns, **subject.winners)
        return SubjectRun(trials, health.rates(subject), problems, activity, recording)


def check_variables(circuit: Circuit, task: Task, values: Mapping[str, Any]) -> None:
    """Refuse a circuit whose methods set something in a part that it does not have."""
    parts, display = [*circuit.populations, *circuit.projections], task.display
    try:
        used = circuit.variables(display, values) | circuit.start(display, values)
    except KeyError as error:
        raise InputError(
            f"The circuit {circuit.name} needs a parameter {error}. Add it to its parameters."
        ) from None
    for name, _ in used | circuit.inputs(display, Epoch("rest", 1.0)):
        if name not in parts:
            raise unknown(f"part of the circuit {circuit.name}", name, parts)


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
    if reason := circuit.refusal(task):
        able = [name for name in CIRCUITS if not get_circuit(name).refusal(task)]
        raise InputError(
            f"The circuit {circuit.name} cannot do {task.name}: {reason}. "
            f"Circuits for {task.name}: {', '.join(able) or 'none is bundled'}."
        )
    parsed = {
        key: parse(circuit, task, key, v) for key, v in combine(circuit, condition, settings or {}).items()
    }
    experiment = Experiment(
        circuit, task, {key: m.value for key, m in parsed.items()}, tuple(parsed.values())
    )
    check_variables(circuit, task, experiment.values)
    for key, manipulation in parsed.items():
        check_reach(circuit, task, key, manipulation, experiment.values)
    return experiment
