"""What tasks share in which a response is asked for before a deadline."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Task
from crosslevel.tasks.columns import Column, number

if TYPE_CHECKING:
    import pandas as pd

PATIENCE = 30.0
"""Seconds after which a simulated trial ends even if the task has no deadline."""

RT = Column("rt", "a response time in seconds", number, aliases=("rts", "responsetime", "reactiontime"))
DEADLINE = Column("deadline", "the time allowed, in seconds", number)


def deadline(default: float) -> Parameter:
    """Declare ``deadline``, in seconds."""
    return Parameter("deadline", default, 0, PATIENCE, "s", "time allowed for a response; 0 for no limit")


def classify(trials: pd.DataFrame, rows: Mapping[str, Any]) -> pd.Series:
    """Return, for each trial with a response time, the first name whose `rows` include it, as a category."""
    import pandas as pd

    codes = np.select(
        [np.asarray(mask & trials["rt"].notna()) for mask in rows.values()], range(len(rows)), -1
    )
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(list(rows))), trials.index)


class TimedTask(Task):
    """A task whose responses have a time. Its parameters include `deadline`."""

    charts: tuple[str, ...] = ("distributions",)

    @property
    def deadline(self) -> float:
        """Seconds allowed for a response; infinite if there is no limit, or a file states none."""
        return self.settings["deadline"] or math.inf

    def longest(self, epoch: str) -> float:
        return min(self.deadline, PATIENCE) if epoch == "choice" else super().longest(epoch)

    def upper(self, trials: pd.DataFrame) -> np.ndarray:
        """Return each trial's bound in a diffusion model: 1 upper, 0 lower, NaN without a response."""
        raise NotImplementedError

    def answered(self, trials: pd.DataFrame, upper: np.ndarray, rt: np.ndarray) -> pd.DataFrame:
        """Return the same trials with other responses: `upper` as from that method, and `rt` in seconds."""
        raise NotImplementedError

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        """Return the category of each response, for distributions of its time; NaN without a response."""
        upper = self.upper(trials)
        return classify(trials, {"correct": upper == 1, "error": upper == 0})

    def assume(self, notes: list[str], *names: str) -> None:
        """Note the defaults on which a fit will rest, of settings that no file shows."""
        if taken := [f"{name}={self.settings[name]:g}" for name in names if name not in self.given]:
            notes.append(f"Took the task to have {', '.join(taken)}. If not, use --set NAME=VALUE.")

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        stated = trials["deadline"].unique() if "deadline" in trials else []
        return {"deadline": float(stated[0]) if len(stated) == 1 and 0 < stated[0] <= PATIENCE else 0.0}
