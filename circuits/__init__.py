"""Spiking circuits in Brian2, their manipulation and recording, and the engine that runs them fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crosslevel.circuits.anatomy import Population, Projection
from crosslevel.circuits.circuit import CIRCUITS, Circuit, Condition, get_circuit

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


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
