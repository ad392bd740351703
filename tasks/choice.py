"""What tasks share in which one of the options shown is chosen and may be rewarded."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.columns import Column, binary
from crosslevel.tasks.protocol import NONE, Agent, Epoch
from crosslevel.tasks.timed import TimedTask, deadline

if TYPE_CHECKING:
    import pandas as pd

TIMING = (
    Parameter("interval", 0.3, 0.01, 10, "s", "blank time before each choice"),
    deadline(3.0),
    Parameter("wait", 0.15, 0.01, 10, "s", "time from the response to the outcome"),
    Parameter("outcome", 0.2, 0.01, 10, "s", "duration of the outcome"),
)
REWARD = Column("reward", "1 (rewarded) or 0", binary, required=True)


class ChoiceTask(TimedTask):
    """A task that the value-learning models can do. Its parameters include `TIMING`."""

    epochs = ("interval", "choice", "wait", "outcome")

    def choose(
        self,
        agent: Agent,
        phase: str,
        shown: np.ndarray,
        payoffs: np.ndarray | None = None,
        active: np.ndarray | None = None,
        row: Row | None = None,
    ) -> Row:
        """Present one trial, and return its ``choice``, ``reward``, ``rt`` and ``deadline``.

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
        row : dict, optional
            The trial's other settled columns, for `Epoch.row`. ``upper`` is by default the first channel.
        """
        times = self.settings
        agent.present(Epoch("interval", times["interval"], phase, active=active))
        settled = {"phase": phase, "upper": 0, **(row or {})}
        settled = {name: np.full(len(shown), value) for name, value in settled.items()}
        response = agent.present(
            Epoch("choice", self.longest("choice"), phase, shown, respond=True, active=active, row=settled)
        )
        answered = response.channel != NONE
        if active is not None:
            answered &= active
        picked = np.arange(len(shown)), response.channel
        reward = np.where(answered, np.nan if payoffs is None else payoffs[picked], np.nan)
        if payoffs is not None and answered.any():
            agent.present(Epoch("wait", times["wait"], phase, shown, active=answered))
            agent.present(Epoch("outcome", times["outcome"], phase, shown, reward=reward, active=answered))
        choice = np.where(answered, shown[picked], NONE)
        return {"choice": choice, "reward": reward, "rt": response.rt, "deadline": times["deadline"]}

    def upper_channel(self, trials: pd.DataFrame) -> np.ndarray:
        """Return the channel of each trial's better option, or the first where that is not known."""
        return np.zeros(len(trials), int)

    def upper(self, trials: pd.DataFrame) -> np.ndarray:
        choice = self.numbers(trials["choice"])
        better = self.shown(trials)[np.arange(len(trials)), self.upper_channel(trials)]
        return np.where(choice == NONE, np.nan, choice == better)

    def answered(self, trials: pd.DataFrame, upper: np.ndarray, rt: np.ndarray) -> pd.DataFrame:
        better = self.upper_channel(trials)
        options = self.shown(trials)[np.arange(len(trials)), np.where(upper == 1, better, 1 - better)]
        choice = np.array([*self.options, None], dtype=object)[np.where(np.isnan(upper), NONE, options)]
        reward = trials["reward"].where(trials["choice"] == choice) if "reward" in trials else np.nan
        marked = {"correct": upper} if "correct" in trials else {}
        return trials.assign(choice=choice, reward=reward, rt=np.where(np.isnan(upper), np.nan, rt), **marked)

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        """Return the option on each channel, shape (trials, channels). By default each has only one."""
        return np.tile([options[0] for options in self.display.channels], (len(trials), 1))

    def numbers(self, labels: pd.Series) -> np.ndarray:
        """Return the option number of each label, or `NONE`."""
        return labels.map({label: i for i, label in enumerate(self.options)}).fillna(NONE).to_numpy(int)
