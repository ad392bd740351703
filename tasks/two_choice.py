"""Any choice between two responses, with its time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from crosslevel.tasks.base import Row
from crosslevel.tasks.protocol import EVIDENCE, Agent
from crosslevel.tasks.speeded import INTERVAL, SpeededTask, coherence, evidence, length, schedule
from crosslevel.tasks.timed import deadline

if TYPE_CHECKING:
    import pandas as pd


class TwoChoice(SpeededTask):
    """Choose between two responses. ``choice`` is 1 for the upper or correct one, and 0 for the other."""

    name = "two-choice"
    summary = "Any data of two responses and their times, with covariates: accuracy and RT distributions"
    parameters = (coherence(0.15), length(300), INTERVAL, deadline(3.0))
    option_columns = ()

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        for side in schedule(np.zeros(self.settings["trials"]), rngs)[1]:
            response = self.ask(
                agent, {EVIDENCE: evidence(side, self.settings["coherence"])}, {"upper": side}
            )
            row = self.outcome(response, side)
            row["choice"] = row.pop("correct")
            yield row

    def upper(self, trials: pd.DataFrame) -> np.ndarray:
        return trials["choice"].to_numpy(float)
