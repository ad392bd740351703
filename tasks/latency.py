"""What tasks share in which there is one response, and only its time is chosen."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from crosslevel.tasks.base import Row
from crosslevel.tasks.protocol import NONE, Agent, Display, Epoch
from crosslevel.tasks.timed import TimedTask, classify

if TYPE_CHECKING:
    import pandas as pd


class LatencyTask(TimedTask):
    """A task that a `LatencyModel` can do. Its parameters include those of `choice.TIMING`.

    Attributes
    ----------
    renewed : str
        The column with each of whose values learning starts again.
    """

    options = ("press",)
    display = Display(channels=((0,),))
    epochs = ("interval", "choice", "wait", "outcome")
    renewed = ""

    def wait_for(self, agent: Agent, row: Row, payoff: Callable[[np.ndarray], np.ndarray]) -> Row:
        """Present one trial, whose reward is `payoff` of the seconds taken. Return `row` with the outcome."""
        times, shown = self.settings, np.zeros((agent.n_subjects, 1), int)
        settled = {name: np.full(len(shown), value) for name, value in row.items()}
        agent.present(Epoch("interval", times["interval"]))
        response = agent.present(
            Epoch("choice", self.longest("choice"), "", shown, respond=True, row=settled)
        )
        made = response.channel == 0
        rt = np.where(made, response.rt, np.nan)
        reward = np.where(made, payoff(np.nan_to_num(rt)), np.nan)
        agent.present(Epoch("wait", times["wait"], options=shown, active=made))
        agent.present(Epoch("outcome", times["outcome"], options=shown, reward=reward, active=made))
        return row | {
            "choice": np.where(made, 0, NONE),
            "reward": reward,
            "rt": rt,
            "deadline": times["deadline"],
        }

    def upper(self, trials: pd.DataFrame) -> np.ndarray:
        return np.where(trials["rt"].notna(), 1.0, np.nan)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {"press": trials["rt"].notna()})

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        return trials.assign(choice=trials["rt"].map(lambda _: self.options[0], na_action="ignore"))
