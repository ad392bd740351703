"""The go/no-go task of Samea et al. (2023)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.columns import Column, binary, refuse
from crosslevel.tasks.estimates import detection
from crosslevel.tasks.protocol import EVIDENCE, NONE, STOP, Agent
from crosslevel.tasks.speeded import (
    CHOICE,
    CORRECT,
    DIRECTION,
    INTERVAL,
    TIMES,
    SidedTask,
    coherence,
    display,
    evidence,
    length,
    schedule,
    trial_type,
)
from crosslevel.tasks.timed import classify, deadline

if TYPE_CHECKING:
    import pandas as pd


class GoNoGo(SidedTask):
    """Press the key that an arrow points to, and withhold the press when it points both ways."""

    name = "go-nogo"
    summary = "Respond to frequent arrows and withhold to rare two-headed ones: commissions and d'"
    parameters = (
        length(100),
        Parameter("p_nogo", 0.2, 0, 1, "", "share of no-go trials", "Samea 2023"),
        coherence(0.5),
        Parameter("salience", 0.6, 0, 1, "", "strength of the cue to withhold, on no-go trials"),
        INTERVAL,
        deadline(1.5),
    )
    display = display(STOP)
    columns = (
        trial_type({"go": (), "nogo": ("no-go", "no_go", "no go")}),
        DIRECTION,
        CHOICE,
        replace(CORRECT, aliases=("accuracy", "acc")),
        Column("responded", "1 (a key was pressed) or 0", binary, aliases=("response",)),
        *TIMES,
    )
    withholding, signed = True, ""
    contrasts: Mapping[str, tuple[str, str]] = {"commission_less_go": ("commission_rt", "go_rt")}
    headline = ("commissions", "omissions", "go_rt", "d_prime")

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        values = self.settings
        kinds = np.arange(values["trials"]) < round(values["p_nogo"] * values["trials"])
        for nogo, side in zip(*schedule(kinds, rngs), strict=True):
            row = {"trial_type": np.where(nogo, "nogo", "go")}
            arrow = evidence(side, values["coherence"])
            features = {
                EVIDENCE: np.where(nogo[:, None], arrow.max(), arrow),
                STOP: values["salience"] * nogo[:, None],
            }
            response = self.ask(agent, features, row | {"upper": side})
            outcome = self.outcome(response, side)
            outcome["correct"][nogo] = np.nan
            yield row | {"direction": np.where(nogo, NONE, side)} | outcome

    def upper(self, trials: pd.DataFrame) -> np.ndarray:
        return np.where(trials["choice"].notna(), 1.0, np.nan)

    def answered(self, trials: pd.DataFrame, upper: np.ndarray, rt: np.ndarray) -> pd.DataFrame:
        return self._without_sides(super().answered(trials, np.where(upper == 1, 1.0, np.nan), rt))

    def either(self, trials: pd.DataFrame) -> np.ndarray:
        return (trials["trial_type"] == "nogo").to_numpy()

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {"go": ~self.either(trials), "commission": self.either(trials)})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        go, pressed, rt = ~self.either(trials), trials["choice"].notna().astype(float), trials["rt"]
        return {
            "commissions": pressed.where(~go),
            "omissions": 1 - pressed.where(go),
            "wrong_keys": 1 - trials["correct"].where(go),
            "go_rt": rt.where(go),
            "commission_rt": rt.where(~go),
        }

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        go, pressed = ~self.either(trials), trials["choice"].notna().to_numpy()
        d_prime, criterion = detection(pressed[go], pressed[~go])
        return {"go_rt_sd": trials.loc[go, "rt"].std(), "d_prime": d_prime, "criterion": criterion}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        return {**super().implied(trials), "p_nogo": round(float(self.either(trials).mean()), 3)}

    def complete(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        nogo = self.either(trials)
        if "correct" in trials:
            refuse(
                trials,
                nogo & (trials["correct"] == 1) & trials["rt"].notna(),
                "a no-go trial is correct, but has a response time of {rt:g} s. If that marks no response, "
                "recode it as missing with --recode. Otherwise check the codes of trial_type and correct.",
            )
            pressed = trials.get("choice", trials["rt"]).notna()
            trials = trials.assign(correct=trials["correct"].mask(nogo, 1.0).where(pressed))
        return self._without_sides(super().complete(trials, notes))

    def _without_sides(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Leave no-go trials with no direction, and so with no correct key."""
        go = ~self.either(trials)
        return trials.assign(direction=trials["direction"].where(go), correct=trials["correct"].where(go))
