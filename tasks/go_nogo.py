"""The go/no-go task of Samea et al. (2023)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.protocol import EVIDENCE, STOP, Agent
from crosslevel.tasks.speeded import INTERVAL, SpeededTask, coherence, display, evidence, length, schedule
from crosslevel.tasks.timed import deadline

if TYPE_CHECKING:
    import pandas as pd


class GoNoGo(SpeededTask):
    """Press the key that an arrow points to, and withhold the press when it points both ways."""

    name = "go-nogo"
    summary = "Respond to frequent arrows and withhold to rare two-headed ones: commissions and d'"
    parameters = (
        length(100),
        Parameter("p_nogo", 0.2, 0, 1, "", "share of no-go trials", "Samea 2023"),
        coherence(0.5),
        INTERVAL,
        deadline(1.5),
    )
    display = display(STOP)
    option_columns = ("direction", "choice")

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        values = self.settings
        kinds = np.arange(values["trials"]) < round(values["p_nogo"] * values["trials"])
        for nogo, side in zip(*schedule(kinds, rngs), strict=True):
            row = {"trial_type": np.where(nogo, "nogo", "go")}
            features = {EVIDENCE: evidence(side, values["coherence"] * ~nogo), STOP: 1.0 * nogo[:, None]}
            response = self.ask(agent, features, row | {"upper": side})
            outcome = self.outcome(response, side)
            outcome["correct"][nogo] = np.nan
            yield row | {"direction": np.where(nogo, -1, side)} | outcome

    def upper(self, trials: pd.DataFrame) -> np.ndarray:
        return np.where(trials["choice"].notna(), 1.0, np.nan)
