"""The stop-signal task, with a staircase on the delay of the signal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.protocol import EVIDENCE, NONE, STOP, Agent, Epoch, Response
from crosslevel.tasks.speeded import INTERVAL, SpeededTask, coherence, display, evidence, length, schedule
from crosslevel.tasks.timed import deadline


class StopSignal(SpeededTask):
    """Respond to the evidence unless a signal follows it. The delay rises after a stop, or else falls."""

    name = "stop-signal"
    summary = "Cancel a response when a signal follows the stimulus: the inhibition function and SSRT"
    parameters = (
        length(240),
        Parameter("p_stop", 0.25, 0, 1, "", "share of trials with a stop signal"),
        Parameter("delay", 0.25, 0, 10, "s", "first delay of the signal"),
        Parameter("step", 0.05, 0, 1, "s", "change of the delay after each stop trial; 0 keeps it fixed"),
        coherence(0.5),
        INTERVAL,
        deadline(2.0),
    )
    display = display(STOP)
    epochs = ("interval", "choice", "stop")
    option_columns = ("direction", "choice")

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
