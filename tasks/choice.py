"""What tasks share in which one of the options shown is chosen and may be rewarded."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, Task
from crosslevel.tasks.columns import Column, binary, number
from crosslevel.tasks.protocol import NONE, Agent, Epoch

if TYPE_CHECKING:
    import pandas as pd

TIMING = (
    Parameter("interval", 0.3, 0.01, 10, "s", "blank time before each choice"),
    Parameter("deadline", 3.0, 0.1, 30, "s", "time allowed for a response"),
    Parameter("wait", 0.15, 0.01, 10, "s", "time from the response to the outcome"),
    Parameter("outcome", 0.2, 0.01, 10, "s", "duration of the outcome"),
)
REWARD = Column("reward", "1 (rewarded) or 0", binary, required=True)
RT = Column("rt", "a response time in seconds", number, aliases=("rts", "responsetime", "reactiontime"))


class ChoiceTask(Task):
    """A task that the value-learning models can do. Its parameters include `TIMING`."""

    epochs = ("interval", "choice", "wait", "outcome")

    def choose(
        self,
        agent: Agent,
        phase: str,
        shown: np.ndarray,
        payoffs: np.ndarray | None = None,
        active: np.ndarray | None = None,
    ) -> Row:
        """Present one trial, and return its ``choice``, ``reward`` and ``rt``.

        Parameters
        ----------
        agent : Agent
        phase : str
        shown : ndarray of int, shape (subjects, channels)
            The option on each channel.
        payoffs : ndarray, shape (subjects, channels), optional
            What each channel would pay. Without it there is no feedback.
        active : ndarray of bool, shape (subjects,), optional
            Who does the trial.
        """
        times = self.settings
        agent.present(Epoch("interval", times["interval"], phase, active=active))
        response = agent.present(
            Epoch("choice", times["deadline"], phase, shown, respond=True, active=active)
        )
        answered = response.channel != NONE
        if active is not None:
            answered &= active
        picked = np.arange(len(shown)), response.channel
        reward = np.where(answered, np.nan if payoffs is None else payoffs[picked], np.nan)
        if payoffs is not None and answered.any():
            agent.present(Epoch("wait", times["wait"], phase, shown, active=answered))
            agent.present(Epoch("outcome", times["outcome"], phase, shown, reward=reward, active=answered))
        return {"choice": np.where(answered, shown[picked], NONE), "reward": reward, "rt": response.rt}

    def longest(self, epoch: str) -> float:
        return super().longest("deadline" if epoch == "choice" else epoch)

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        """Return the option on each channel, shape (trials, channels). By default each has only one."""
        return np.tile([options[0] for options in self.display.channels], (len(trials), 1))

    def numbers(self, labels: pd.Series) -> np.ndarray:
        """Return the option number of each label, or `NONE`."""
        return labels.map({label: i for i, label in enumerate(self.options)}).fillna(NONE).to_numpy(int)
