"""Multilevel modelling in cognitive neuroscience: spiking circuits, abstract models and their links.

Each command is one function here. They are imported on first use, so importing the package is quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crosslevel.lessons import copy_lessons
    from crosslevel.linking.catalogue import catalogue
    from crosslevel.linking.commands import fit, recover, score
    from crosslevel.linking.explorer.command import explore
    from crosslevel.linking.inverse.command import infer
    from crosslevel.linking.planning.candidates import distinguish
    from crosslevel.linking.planning.planner import plan
    from crosslevel.linking.report.rebuild import report
    from crosslevel.linking.results import reopen
    from crosslevel.linking.simulation import simulate
    from crosslevel.linking.sweep import link
    from crosslevel.tasks.datasets import example_data

__all__ = [
    "catalogue",
    "copy_lessons",
    "distinguish",
    "example_data",
    "explore",
    "fit",
    "infer",
    "link",
    "plan",
    "recover",
    "reopen",
    "report",
    "score",
    "simulate",
]

_HOMES = {
    "catalogue": "linking.catalogue",
    "copy_lessons": "lessons",
    "distinguish": "linking.planning.candidates",
    "example_data": "tasks.datasets",
    "explore": "linking.explorer.command",
    "fit": "linking.commands",
    "infer": "linking.inverse.command",
    "link": "linking.sweep",
    "plan": "linking.planning.planner",
    "recover": "linking.commands",
    "reopen": "linking.results",
    "report": "linking.report.rebuild",
    "score": "linking.commands",
    "simulate": "linking.simulation",
}
_LAYERS = ("abstractions", "circuits", "core", "lessons", "linking", "tasks")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _LAYERS:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_LAYERS, "__version__"]
