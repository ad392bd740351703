"""What tasks share in which one of two responses is made quickly to sensory evidence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.protocol import EVIDENCE, NONE, Agent, Display, Epoch, Response
from crosslevel.tasks.timed import TimedTask

if TYPE_CHECKING:
    import pandas as pd

MOST_TRIALS = 20_000
SIDES = ("left", "right")
INTERVAL = Parameter("interval", 0.5, 0.01, 10, "s", "blank time before each stimulus")


def length(default: int) -> Parameter:
    """Declare ``trials``."""
    return Parameter("trials", default, 1, MOST_TRIALS, "", "number of trials")


def coherence(default: float | tuple[float, ...], description: str = "strength of the evidence") -> Parameter:
    """Declare ``coherence``: 0 is equal evidence for both responses, and 1 is evidence for one only."""
    return Parameter("coherence", default, 0, 1, "", description)


def display(*signals: str) -> Display:
    """Return the display of two channels with their evidence, and any other `signals`."""
    return Display(channels=((), ()), features={EVIDENCE: 2, **dict.fromkeys(signals, 1)})


def evidence(side: np.ndarray, strength: float | np.ndarray) -> np.ndarray:
    """Return each channel's evidence, shape (subjects, 2): ``(1 + strength) / 2`` on `side`."""
    lead = np.where(side == 0, strength, -strength)
    return np.column_stack([1 + lead, 1 - lead]) / 2


def schedule(kinds: np.ndarray, rngs: Sequence[np.random.Generator]) -> tuple[np.ndarray, np.ndarray]:
    """Shuffle trials for each subject, with the two sides balanced within each kind.

    Parameters
    ----------
    kinds : ndarray, shape (trials,)
        Each trial's kind, such as its coherence.
    rngs : sequence of numpy.random.Generator

    Returns
    -------
    kinds, sides : ndarray, shape (trials, subjects)
    """
    orders = np.stack([rng.permutation(len(kinds)) for rng in rngs], axis=1)
    return np.sort(kinds)[orders], (orders + np.array([rng.integers(2) for rng in rngs])) % 2


class SpeededTask(TimedTask):
    """A task of two responses and no learning. Its parameters include `INTERVAL` and a deadline."""

    options: tuple[str, ...] = SIDES
    display = display()
    epochs: tuple[str, ...] = ("interval", "choice")
    learning = False

    def ask(
        self,
        agent: Agent,
        features: Mapping[str, np.ndarray],
        row: Mapping[str, Any],
        cues: Mapping[str, np.ndarray] | None = None,
        duration: np.ndarray | None = None,
    ) -> Response:
        """Present the interval and the stimulus, and return the response.

        Parameters
        ----------
        agent : Agent
        features : mapping of str to ndarray, shape (subjects, width)
        row : mapping
            The trial's settled columns, with ``upper``.
        cues : mapping of str to ndarray, shape (subjects, width), optional
            Features shown during the interval as well.
        duration : ndarray, shape (subjects,), optional
            Seconds for which to wait; by default until the deadline.
        """
        agent.present(Epoch("interval", self.settings["interval"], features=cues or {}))
        seconds = self.longest("choice") if duration is None else duration
        shown = {**features, **(cues or {})}
        return agent.present(Epoch("choice", seconds, features=shown, respond=True, row=row))

    def outcome(self, response: Response, right: np.ndarray) -> Row:
        """Return ``choice``, ``correct``, ``rt`` and ``deadline``, given the channel that is `right`."""
        correct = np.where(response.channel == NONE, np.nan, response.channel == right)
        limit = self.settings["deadline"]
        return {"choice": response.channel, "correct": correct, "rt": response.rt, "deadline": limit}

    def upper(self, trials: pd.DataFrame) -> np.ndarray:
        return trials["correct"].to_numpy(float)

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        correct = trials["rt"].copy()
        correct[:] = self.upper(trials)
        return {"accuracy": correct, "mean_rt": trials["rt"], "omissions": correct.isna()}
