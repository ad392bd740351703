"""Spiking circuits in Brian2, their manipulation and recording, and the engine that runs them fast."""

from typing import TYPE_CHECKING

from crosslevel.circuits.anatomy import Population, Projection
from crosslevel.circuits.circuit import CIRCUITS, Circuit, Condition, Measure, get_circuit
from crosslevel.core.names import lazily

if TYPE_CHECKING:
    from crosslevel.circuits.engine.simulator import Simulator
    from crosslevel.circuits.experiment import ENGINES, Experiment, SubjectRun, prepare
    from crosslevel.circuits.recording import Recording

__all__ = [
    "CIRCUITS",
    "ENGINES",
    "Circuit",
    "Condition",
    "Experiment",
    "Measure",
    "Population",
    "Projection",
    "Recording",
    "Simulator",
    "SubjectRun",
    "get_circuit",
    "prepare",
]

# These need pandas or Brian2, which listing the circuits does not.
_LAZY = {
    **dict.fromkeys(["ENGINES", "Experiment", "SubjectRun", "prepare"], "experiment"),
    "Recording": "recording",
    "Simulator": "engine.simulator",
}
__getattr__ = lazily(__name__, _LAZY)
