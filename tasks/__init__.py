"""Tasks, the trial table, standard scores and the reader of people's files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crosslevel.tasks.base import TASKS, Task, get_task
from crosslevel.tasks.choice import ChoiceTask
from crosslevel.tasks.columns import Column
from crosslevel.tasks.protocol import NONE, Agent, Display, Epoch, Response

if TYPE_CHECKING:
    from crosslevel.tasks.reading import Reading, read_trials
    from crosslevel.tasks.scoring import ScoreResult, score

__all__ = [
    "NONE",
    "TASKS",
    "Agent",
    "ChoiceTask",
    "Column",
    "Display",
    "Epoch",
    "Reading",
    "Response",
    "ScoreResult",
    "Task",
    "get_task",
    "read_trials",
    "score",
]

# These need pandas, which listing the tasks does not.
_LAZY = {"Reading": "reading", "read_trials": "reading", "ScoreResult": "scoring", "score": "scoring"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
