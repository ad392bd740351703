"""Tasks, the trial table, standard scores and the reader of people's files."""

from typing import TYPE_CHECKING

from crosslevel.core.names import lazily
from crosslevel.tasks.base import TASKS, Task, get_task
from crosslevel.tasks.choice import ChoiceTask
from crosslevel.tasks.columns import Column
from crosslevel.tasks.protocol import EVIDENCE, NONE, REVERSE, STOP, Agent, Display, Epoch, Response
from crosslevel.tasks.speeded import SpeededTask
from crosslevel.tasks.timed import TimedTask

if TYPE_CHECKING:
    from crosslevel.tasks.reading import Reading, read_trials
    from crosslevel.tasks.scoring import ScoreResult, score

__all__ = [
    "EVIDENCE",
    "NONE",
    "REVERSE",
    "STOP",
    "TASKS",
    "Agent",
    "ChoiceTask",
    "Column",
    "Display",
    "Epoch",
    "Reading",
    "Response",
    "ScoreResult",
    "SpeededTask",
    "Task",
    "TimedTask",
    "get_task",
    "read_trials",
    "score",
]

# These need pandas, which listing the tasks does not.
_LAZY = {"Reading": "reading", "read_trials": "reading", "ScoreResult": "scoring", "score": "scoring"}
__getattr__ = lazily(__name__, _LAZY)
