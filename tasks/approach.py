"""What tasks share in which one learns whether to act or to hold still."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.tasks import demands
from crosslevel.tasks.base import Row
from crosslevel.tasks.choice import ChoiceTask, opposed
from crosslevel.tasks.columns import Column, one_of
from crosslevel.tasks.protocol import NONE, Agent, Epoch, Response
from crosslevel.tasks.timed import classify

if TYPE_CHECKING:
    import pandas as pd

GO, NOGO = 0, 1
_CODES = {"go": ("go", 1, "true", "yes"), "nogo": ("nogo", "no-go", "no_go", "no go", 0, "false", "no")}
CHOICE = Column(
    "choice",
    "go (or 1) or nogo (or 0)",
    one_of({code: choice for choice, codes in _CODES.items() for code in codes}),
    required=True,
    aliases=("keypressed", "response", "action"),
)


@dataclass
class _Still:
    """An agent whose failure to respond is a no-go."""

    agent: Agent
    n_subjects: int

    def present(self, epoch: Epoch) -> Response:
        response = self.agent.present(epoch)
        return replace(response, channel=np.where(response.channel == NONE, NOGO, response.channel))


class ApproachTask(ChoiceTask):
    """The options are ``go`` and ``nogo``. Holding still has a channel of its own, and no response time.

    Attributes
    ----------
    n_stimuli : int
        The stimuli that can acquire a value.
    """

    options = ("go", "nogo")
    demands: tuple[str, ...] = (demands.WITHHOLDING,)
    withholding = True
    n_stimuli: int

    def seen(self, columns: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return, as 1 or 0 for each stimulus, the one that is answered, and all that are shown."""
        raise NotImplementedError

    def decide(
        self, agent: Agent, row: Row, shown: np.ndarray, payoffs: Any, features: Mapping[str, np.ndarray]
    ) -> Row:
        """Present one trial, as `choose` does, and return `row` with its outcome."""
        losses = None if payoffs is None else np.maximum(-payoffs, 0)
        still, phase = _Still(agent, agent.n_subjects), row.get("phase", "")
        done = self.choose(still, phase, shown, payoffs, row=row, features=features, losses=losses)
        return row | done | {"rt": np.where(done["choice"] == GO, done["rt"], np.nan)}

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {"go": trials["choice"] == "go"})

    def complete(self, trials: pd.DataFrame, right: pd.Series, notes: list[str]) -> pd.DataFrame:
        """Take empty choices as no-go, and refuse outcomes that do not follow the `right` choices."""
        if silent := trials["choice"].isna().sum():
            notes.append(f"Took {silent:,} trials without a choice to be nogo.")
        choice, reward = trials["choice"].fillna("nogo"), trials["reward"].astype(float)
        table = trials[["stimulus"]].assign(right=(choice == right).where(right.notna()), reward=reward)
        table["reward"] -= table.groupby("stimulus")["reward"].transform("mean")
        parts = [table, *(own for _, own in table.groupby("stimulus"))]
        if any(opposed(own["right"], own["reward"]) for own in parts):
            raise InputError(
                "In these trials the wrong action pays better. Check the codes of stimulus and choice, and "
                "give each its meaning with --recode, as in --recode choice:1=nogo --recode choice:2=go"
            )
        return trials.assign(choice=choice, reward=reward, rt=trials["rt"].where(choice == "go"))
