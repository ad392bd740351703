"""A study's sessions stopped early, and the time that they take.

Nothing that a network does depends on trials still to come, so the start of a session is a true shorter
session. Dropping trials from anywhere else would not be: the later ones were learned from them.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crosslevel.core.seeds import stream
from crosslevel.tasks import Epoch, Response, Task, TimedTask
from crosslevel.tasks.base import WHO

_PARTS = 4


@dataclass(frozen=True)
class Length:
    """A session that ends after so many `trials` of a `phase`, which is empty if the task has only one."""

    phase: str
    trials: int

    def of(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Return each network's trials up to the end of such a session. Earlier phases stay whole."""
        counted, who = _in_phase(trials, self.phase), [trials[name] for name in WHO]
        count = counted.groupby(who).cumsum()
        return trials[(count == 0) | (counted & (count <= self.trials))]


def phases(trials: pd.DataFrame) -> list[str]:
    """Return the phases of some trials in their order, or one empty name if there are not several."""
    found = list(trials["phase"].dropna().unique()) if "phase" in trials else []
    return found if len(found) > 1 else [""]


def longest(trials: pd.DataFrame, phase: str) -> Length:
    """Return the session that goes on to the end of a phase."""
    return Length(phase, int(_in_phase(trials, phase).groupby([trials[name] for name in WHO]).sum().max()))


def quarters(whole: Length) -> list[int]:
    """Return the numbers of trials that are planned for by default."""
    return sorted({-(-whole.trials * part // _PARTS) for part in range(1, _PARTS + 1)})


def minutes(trials: pd.DataFrame, task: Task | None, pace: float | None) -> float:
    """Return the mean duration of the sessions in `trials`, or NaN if neither `task` nor `pace` tells it.

    A trial lasts `pace` seconds. By default it lasts as the task's settings and the networks' response times
    say, up to the deadline where there is no response time.
    """
    networks = len(trials[WHO].drop_duplicates())
    if task is None:
        return len(trials) / networks * (pace or np.nan) / 60
    clock = _Clock()
    script = task.run(clock, [stream(0, "rehearsal")], clock.end_trial).assign(waiting=clock.waiting)
    script, trials = (
        table.assign(phase=table.get("phase", "")).fillna({"phase": ""}) for table in (script, trials)
    )
    planned = script.groupby("phase", sort=False)["waiting"].agg(["size", "mean"])
    done = (trials["phase"].value_counts() / networks).reindex(planned.index)
    # A phase before the last that was observed took time, whether or not its trials were kept.
    counts = done.fillna(planned["size"]).where(done.bfill().notna(), 0)
    if pace:
        return counts.sum() * pace / 60
    deadline = task.longest("choice") if isinstance(task, TimedTask) else 0.0
    responding = trials.reindex(columns=["rt"])["rt"].astype(float).fillna(deadline).mean()
    return float(counts @ (planned["mean"] + responding)) / 60


class _Clock:
    """Does a task, and notes the seconds of each trial in which no response is asked for."""

    n_subjects = 1

    def __init__(self) -> None:
        self.waiting, self._seconds = list[float](), 0.0

    def present(self, epoch: Epoch) -> Response:
        seconds = np.ravel(epoch.duration)[:1]
        if not epoch.respond and (epoch.active is None or epoch.active[0]):
            self._seconds += seconds[0]
        return Response(np.zeros(1, int), seconds / 2)

    def end_trial(self) -> None:
        self.waiting.append(self._seconds)
        self._seconds = 0.0


def _in_phase(trials: pd.DataFrame, phase: str) -> pd.Series:
    return trials["phase"] == phase if phase else pd.Series(True, trials.index)
