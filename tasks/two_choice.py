"""Any choice between two responses, with its time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.tasks.base import Row
from crosslevel.tasks.columns import Column, binary
from crosslevel.tasks.protocol import EVIDENCE, Agent
from crosslevel.tasks.speeded import (
    CORRECT,
    INTERVAL,
    TIMES,
    SpeededTask,
    coherence,
    evidence,
    length,
    schedule,
)
from crosslevel.tasks.timed import deadline

if TYPE_CHECKING:
    import pandas as pd


class TwoChoice(SpeededTask):
    """Choose between two responses. ``choice`` is 1 for the upper or correct one, and 0 for the other."""

    name = "two-choice"
    summary = "Any data of two responses and their times, with covariates: accuracy and RT distributions"
    parameters = (coherence(0.15), length(300), INTERVAL, deadline(3.0))
    option_columns = ()
    columns = (
        Column("choice", "1 (upper or correct) or 0", binary, aliases=("response", "resp")),
        replace(
            CORRECT, expects="1 (correct) or 0; it stands for a missing choice", aliases=("accuracy", "acc")
        ),
        *TIMES,
    )
    signed = "choice"
    charts = ("distributions", "quantile-probability")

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

    def answered(self, trials: pd.DataFrame, upper: np.ndarray, rt: np.ndarray) -> pd.DataFrame:
        return trials.assign(choice=upper, rt=np.where(np.isnan(upper), np.nan, rt))

    def complete(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        from crosslevel.tasks.sides import answers

        if "choice" not in trials:
            if "correct" not in trials:
                raise InputError(
                    f"{self.name} needs the response, as 1 or 0. Name its column with --column choice=HEADER."
                )
            notes.append("No column for choice: took it from correct.")
            trials = trials.rename(columns={"correct": "choice"})
        answered = answers(trials, trials["choice"].notna(), notes)
        return trials.assign(choice=trials["choice"].where(answered), rt=trials["rt"].where(answered))
