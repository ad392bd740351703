"""What tasks share in which one of the options shown is chosen and may be rewarded."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from crosslevel.core.errors import InputError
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


def chose(trials: pd.DataFrame, option: pd.Series | str) -> pd.Series:
    """Return whether each choice was `option`, as 1 or 0; NaN if either is missing."""
    known = trials["choice"].notna() & (isinstance(option, str) or option.notna())
    return (trials["choice"] == option).astype(float).where(known)


def opposed(first: pd.Series, second: pd.Series) -> bool:
    """Return whether two columns correlate below -0.15, and below zero by four standard errors."""
    both = first.to_frame("first").assign(second=second.to_numpy()).astype(float).dropna()
    return bool(both.corr().to_numpy()[0, 1] < min(-0.15, -4 / max(len(both), 1) ** 0.5))


def check_codes(trials: pd.DataFrame, options: Sequence[str], appeal: pd.Series) -> None:
    """Refuse choices of the second of two `options` that run against its `appeal`: the codes are swapped."""
    first, second = options
    if opposed(chose(trials, second), appeal.rank()):
        raise InputError(
            f"In these trials {second} is chosen less the better its offer. If 1 is {first} and 0 is "
            f"{second}, add --recode choice:1={first} --recode choice:0={second}"
        )


class ChoiceTask(TimedTask):
    """A task that the value-learning models can do. Its parameters include `TIMING`.

    Attributes
    ----------
    cues : mapping of str to int
        The columns that together tell the stimulus on which the right choice depends, the context first,
        with each one's number of values. They hold whole numbers from 1, in the table and in `Epoch.row`.
    renewed : str
        The column with each of whose values the stimuli are new.
    scripted : str
        What alone decides a payoff, if choices change nothing else: ``trial``, its number and the channel; or
        ``draw``, how often that channel was chosen. Free simulations are then compiled whole.
    stages : int
        The choices in a trial, of which the last brings the outcome. `decisions` gives them all.
    full_reward : float
        The ``reward`` in the table that circuits and models get as 1.
    """

    epochs: tuple[str, ...] = ("interval", "choice", "wait", "outcome")
    cues: Mapping[str, int] = {}
    renewed: str = ""
    scripted: str = ""
    stages = 1
    full_reward = 1.0

    def choose(
        self,
        agent: Agent,
        phase: str,
        shown: np.ndarray,
        payoffs: np.ndarray | None = None,
        active: np.ndarray | None = None,
        row: Row | None = None,
        features: Mapping[str, np.ndarray] | None = None,
        before: Sequence[Epoch] = (),
        losses: np.ndarray | None = None,
    ) -> Row:
        """Present one trial, and return its ``choice``, ``reward``, ``rt`` and ``deadline``.

        ``choice`` holds each subject's index into `options`, or `NONE`. The table gets the names.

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
        features : mapping of str to ndarray, optional
            What else is shown, from the choice to the end of the trial.
        before : sequence of Epoch
            What comes between the interval and the choice.
        losses : ndarray, shape (subjects, channels), optional
            The size of the loss within each of `payoffs`.
        """
        times = self.settings
        for name in ("interval", "deadline", *(() if payoffs is None else ("wait", "outcome"))):
            if name not in times:
                raise InputError(
                    f"{self.name} has no parameter {name!r}. "
                    "End its parameters with *TIMING, from crosslevel.tasks.choice."
                )
        for epoch in (Epoch("interval", times["interval"], phase, active=active), *before):
            agent.present(epoch)
        showing = partial(Epoch, phase=phase, options=shown, features=features or {})
        settled = {"phase": phase, "upper": 0, **(row or {})}
        settled = {name: np.full(len(shown), value) for name, value in settled.items()}
        response = agent.present(
            showing("choice", self.longest("choice"), respond=True, active=active, row=settled)
        )
        picked = np.arange(len(shown)), response.channel
        answered = (response.channel != NONE) & (shown[picked] != NONE)
        if active is not None:
            answered &= active
        reward = np.where(answered, np.nan if payoffs is None else payoffs[picked], np.nan)
        if payoffs is not None and answered.any():
            agent.present(showing("wait", times["wait"], active=answered))
            loss = None if losses is None else np.where(answered, losses[picked], np.nan)
            given = reward / self.full_reward
            agent.present(showing("outcome", times["outcome"], reward=given, loss=loss, active=answered))
        choice = np.where(answered, shown[picked], NONE)
        return {"choice": choice, "reward": reward, "rt": response.rt, "deadline": times["deadline"]}

    def outcomes(self, trials: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        """Return each trial's `Epoch.reward` and `Epoch.loss`. They are NaN without feedback."""
        return trials["reward"].to_numpy(float) / self.full_reward, None

    def decisions(self, trials: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return, for each of the `stages`, the options `shown` and the number of the one chosen."""
        return [(self.shown(trials), self.numbers(trials["choice"]))]

    def judged(self, trials: pd.DataFrame) -> np.ndarray:
        """Return the trials that models must explain: those whose every stage had a choice among several."""
        made = [
            (choice != NONE) & ((shown != NONE).sum(axis=1) > 1) for shown, choice in self.decisions(trials)
        ]
        return np.logical_and.reduce(made)

    def chosen(self, trials: pd.DataFrame, choice: np.ndarray) -> pd.DataFrame:
        """Return the same trials with other options chosen. What another would have paid is not known."""
        labels = np.array([*self.options, None], dtype=object)[choice]
        reward = trials["reward"].where(trials["choice"] == labels) if "reward" in trials else np.nan
        return trials.assign(choice=labels, reward=reward, rt=np.nan)

    def equal_payoffs(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Return the trials with every outcome that was delivered replaced by a full reward."""
        return trials.assign(reward=np.where(trials["reward"].notna(), self.full_reward, np.nan))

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
        marked = {"correct": upper} if "correct" in trials else {}
        trials = self.chosen(trials, np.where(np.isnan(upper), NONE, options))
        return trials.assign(rt=np.where(np.isnan(upper), np.nan, rt), **marked)

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        """Return the option on each channel, shape (trials, channels). By default each has only one."""
        return np.tile([options[0] for options in self.display.channels], (len(trials), 1))

    def numbers(self, labels: pd.Series) -> np.ndarray:
        """Return the option number of each label, or `NONE`."""
        return labels.map({label: i for i, label in enumerate(self.options)}).fillna(NONE).to_numpy(int)
