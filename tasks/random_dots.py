"""Random-dot motion: a choice of direction from evidence of several strengths."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.tasks.base import Row
from crosslevel.tasks.columns import Column, number, refuse
from crosslevel.tasks.estimates import fit_weibull
from crosslevel.tasks.protocol import EVIDENCE, Agent
from crosslevel.tasks.speeded import (
    CHOICE,
    CORRECT,
    DIRECTION,
    INTERVAL,
    TIMES,
    SidedTask,
    coherence,
    evidence,
    length,
    schedule,
)
from crosslevel.tasks.timed import deadline

if TYPE_CHECKING:
    import pandas as pd

MOST_LEVELS = 50


class RandomDots(SidedTask):
    """Report the direction of motion. Coherences are interleaved; at zero, one side is called correct."""

    name = "random-dots"
    summary = "Report the direction of motion at several coherences: psychometric and chronometric functions"
    parameters = (
        coherence((0.0, 0.032, 0.064, 0.128, 0.256, 0.512), "one coherence or several, sharing the trials"),
        length(600),
        INTERVAL,
        deadline(3.0),
    )
    columns = (
        Column("coherence", "a number from 0 to 1", number, required=True, complete=True, aliases=("coh",)),
        Column(
            "coherence_percent", "a number from 0 to 100", number, complete=True, scales=("coherence", 100)
        ),
        DIRECTION,
        CHOICE,
        CORRECT,
        *TIMES,
    )
    validity: Mapping[str, str] = {
        "weibull_threshold": "three coherences above zero, with 82% correct reached between them"
    }
    headline = ("accuracy", "mean_rt", "rt_q10", "weibull_threshold")
    charts = ("psychometric", "chronometric", "quantile-probability", "distributions")

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        kinds = np.resize(self.settings["coherence"], self.settings["trials"])
        for strength, side in zip(*schedule(kinds, rngs), strict=True):
            row = {"coherence": strength}
            response = self.ask(agent, {EVIDENCE: evidence(side, strength)}, row | {"upper": side})
            yield row | {"direction": side} | self.outcome(response, side)

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        threshold, slope = fit_weibull(trials["coherence"].to_numpy(float), self.upper(trials))
        return {**super().statistics(trials), "weibull_threshold": threshold, "weibull_slope": slope}

    def either(self, trials: pd.DataFrame) -> np.ndarray:
        return (trials["coherence"] == 0).to_numpy()

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        levels = np.unique(trials["coherence"])
        if len(levels) > MOST_LEVELS:
            levels = np.quantile(trials["coherence"], (np.arange(MOST_LEVELS) + 0.5) / MOST_LEVELS)
        return {**super().implied(trials), "coherence": tuple(levels.tolist())}

    def complete(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        signed = trials["coherence"]
        refuse(
            trials,
            signed.abs() > 1,
            "coherence is {coherence:g}, but must lie from 0 to 1. If it is in percent, use "
            "--column coherence_percent=HEADER.",
        )
        refuse(
            trials,
            (signed != 0) & (signed.abs().max() <= 0.01) & (signed.nunique() > 2),
            "no coherence is over 1%. If they are not in percent, use --column coherence=HEADER.",
        )
        if (signed < 0).any():
            meaning = "" if "direction" in trials else ", taking negative as left"
            notes.append(f"Took the sign off coherence{meaning}.")
            sides = (signed / signed.abs()).map({-1: "left", 1: "right"})
            trials = trials.assign(coherence=signed.abs(), direction=trials.get("direction", sides))
        return super().complete(trials, notes)
