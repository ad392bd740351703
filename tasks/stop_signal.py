"""The stop-signal task, with a staircase on the delay of the signal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.columns import Column, milliseconds, number, refuse
from crosslevel.tasks.estimates import STOPPING, ssrt
from crosslevel.tasks.protocol import EVIDENCE, NONE, STOP, Agent, Epoch, Response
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

LONGEST_DELAY = (0.005, 5.0)
"""The range, in seconds, outside which a file's longest delay must be in another unit."""


class StopSignal(SidedTask):
    """Respond to the evidence unless a signal follows it. The delay rises after a stop, or else falls."""

    name = "stop-signal"
    summary = "Cancel a response when a signal follows the stimulus: the inhibition function and SSRT"
    parameters = (
        length(240),
        Parameter("p_stop", 0.25, 0, 1, "", "share of trials with a stop signal"),
        Parameter("delay", 0.25, 0, LONGEST_DELAY[1], "s", "first delay of the signal"),
        Parameter("step", 0.05, 0, 1, "s", "change of the delay after each stop trial; 0 for fixed delays"),
        coherence(0.5),
        INTERVAL,
        deadline(2.0),
    )
    display = display(STOP)
    epochs = ("interval", "choice", "stop")
    columns = (
        trial_type({"go": (), "stop": ()}),
        Column("delay", "the signal's delay in seconds", number, required=True, aliases=("ssd", "ssdelay")),
        Column(
            "delay_ms", "the same in milliseconds", milliseconds, aliases=("ssdms",), scales=("delay", 1000)
        ),
        DIRECTION,
        CHOICE,
        CORRECT,
        *TIMES,
    )
    withholding = True
    contrasts: Mapping[str, tuple[str, str]] = {"failed_stop_less_go": ("failed_stop_rt", "go_rt")}
    validity: Mapping[str, str] = {
        "ssrt": f"{STOPPING[0]:.0%} to {STOPPING[1]:.0%} of stops to fail, no more slowly than go responses"
    }
    headline = ("ssrt", "p_respond", "go_rt", "failed_stop_less_go")
    charts = ("inhibition", "distributions")

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        if self.settings["delay"] >= self.deadline:
            raise InputError(f"delay must be less than the deadline, {self.deadline:g} s. Lower it.")

    def longest(self, epoch: str) -> float:
        return super().longest("choice" if epoch == "stop" else epoch)

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        values, limit = self.settings, self.longest("choice")
        kinds = np.arange(values["trials"]) < round(values["p_stop"] * values["trials"])
        delay = np.full(len(rngs), values["delay"])
        for stop, side in zip(*schedule(kinds, rngs), strict=True):
            row = {"trial_type": np.where(stop, "stop", "go"), "delay": np.where(stop, delay, np.nan)}
            features = {EVIDENCE: evidence(side, values["coherence"])}
            response = self.ask(agent, features, row | {"upper": side}, duration=np.where(stop, delay, limit))
            if (waiting := stop & (response.channel == NONE)).any():
                signal = features | {STOP: np.ones((len(rngs), 1))}
                late = agent.present(
                    Epoch("stop", limit - delay, features=signal, respond=True, active=waiting)
                )
                response = Response(
                    np.where(waiting, late.channel, response.channel),
                    np.where(waiting, (delay + late.rt).round(9), response.rt),
                )
            yield row | {"direction": side} | self.outcome(response, side)
            moved = (delay + np.where(response.channel == NONE, 1, -1) * values["step"]).round(9).clip(0)
            delay = np.where(stop & (moved < limit), moved, delay)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        go = trials["trial_type"] == "go"
        return classify(trials, {"go": go, "failed stop": ~go})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        go, pressed, rt = trials["trial_type"] == "go", trials["choice"].notna().astype(float), trials["rt"]
        return {
            "p_respond": pressed.where(~go),
            "mean_delay": trials["delay"],
            "go_rt": rt.where(go),
            "failed_stop_rt": rt.where(~go),
            "go_accuracy": trials["correct"].where(go),
            "omissions": 1 - pressed.where(go),
        }

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        go, rt = (trials["trial_type"] == "go").to_numpy(), trials["rt"].to_numpy(float)
        delay = trials["delay"].to_numpy(float)[~go]
        varies = len(np.unique(delay)) > 1
        return {
            "ssrt": ssrt(rt[go], rt[~go], delay, fixed=not self.settings["step"]),
            "inhibition_slope": np.polyfit(delay, 1.0 - np.isnan(rt[~go]), 1)[0] if varies else np.nan,
        }

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        share = round(float((trials["trial_type"] == "stop").mean()), 3)
        return {**super().implied(trials), "p_stop": share}

    def complete(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        stop = trials["trial_type"] == "stop"
        trials = trials.assign(delay=trials["delay"].where(stop))
        _check_delays(trials, stop)
        if "correct" in trials:
            failed = stop & trials["rt"].notna()
            if (stop & ~failed & (trials["correct"] == 1)).any():  # it marks a stop, not the right key
                notes.append("On stop trials, correct marks stopping, so it says nothing of the key pressed.")
                unknown = np.nan if {"direction", "choice"} <= set(trials) else 1.0
                trials = trials.assign(correct=trials["correct"].mask(failed, unknown).mask(stop & ~failed))
        trials = super().complete(trials, notes)
        stops = trials[stop]
        change = -histories(stops)["delay"].diff(-1)
        tracked = ((change > 0) == stops["rt"].isna())[change.abs() > 0]
        if self.settings["step"] and tracked.mean() < 0.9:
            notes.append("The delays do not follow one staircase. If they were fixed, add --set step=0.")
        return trials


def _check_delays(trials: pd.DataFrame, stop: pd.Series) -> None:
    delay, (least, greatest) = trials["delay"], LONGEST_DELAY
    refuse(trials, stop & ~(delay >= 0), "a stop trial needs a delay of 0 or more. Check its column.")
    refuse(
        trials,
        delay > greatest,
        "the delay is {delay:g} s. If delays are in milliseconds, use --column delay_ms=HEADER.",
    )
    refuse(
        trials,
        (delay > 0) & (delay.max() < least),
        f"no delay is over {least * 1000:g} ms. If they are in seconds, use --column delay=HEADER.",
    )
