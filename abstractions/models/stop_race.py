"""The independent race between going and stopping."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from crosslevel.abstractions.declarations import Derived, Free
from crosslevel.abstractions.model import Values
from crosslevel.abstractions.models.later import NON_DECISION, held, rate, spread
from crosslevel.abstractions.race import Race, RaceModel, Unit
from crosslevel.abstractions.timed import LAPSES, Trial
from crosslevel.tasks.stop_signal import StopSignal

_LAPSE, _MISS = LAPSES
_TRIGGER_FAILURE = Free(
    "trigger_failure", 0.05, 0, 1, description="share of signals that are ignored", margin=0.03, prior_sd=1.0
)


class StopRace(RaceModel):
    """Two LATER units race to respond, and a third, started by the signal, cancels both if it is first."""

    name = "stop-race"
    summary = "Go units race a stop unit that the signal starts; SSRT is that unit's median time"
    source = "after Logan & Cowan 1984"
    parameters = (
        rate("rate", 2.2, "mean rate of the correct go unit"),
        rate("rival_rate", 1.0, "mean rate of the wrong go unit"),
        spread("spread", 0.5, "standard deviation of the go units' rates"),
        Free(
            "stop_rate",
            4.0,
            0,
            unit="1/s",
            description="the stop unit's mean rate",
            margin=0.25,
            prior_sd=0.5,
        ),
        spread("stop_spread", 0.8, "standard deviation of the stop unit's rate"),
        held(_TRIGGER_FAILURE, 0.0),
        NON_DECISION,
        _LAPSE,
        replace(_MISS, description="share of trials that are missed altogether", held=None),
    )
    derived = (Derived("ssrt", ("stop_rate",), np.reciprocal, 0.02, "median seconds from signal to stop"),)
    task_type = StopSignal

    def features(self, task: Any, columns: Mapping[str, Any]) -> dict[str, np.ndarray]:
        signal = np.asarray(columns["trial_type"] == "stop")
        return {"signal": 1.0 * signal, "delay": np.where(signal, columns["delay"], 0.0)}

    def race(self, p: Values, trial: Trial) -> Race:
        upper, lower = (Unit(mean, p.spread, p.non_decision) for mean in (p.rate, p.rival_rate))
        started = trial["signal"] * (1 - p.trigger_failure)
        return Race(upper, lower, Unit(p.stop_rate, p.stop_spread, trial["delay"], started))
