"""LATER: signals that rise linearly to a threshold, at rates that vary from trial to trial."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.declarations import Free
from crosslevel.abstractions.model import Model, Values, get_model
from crosslevel.abstractions.race import Race, RaceModel, Unit
from crosslevel.abstractions.timed import LAPSES, Trial
from crosslevel.tasks import Task
from crosslevel.tasks.antisaccade import Antisaccade
from crosslevel.tasks.go_nogo import GoNoGo


def rate(name: str, default: float, description: str) -> Free:
    """Declare a unit's mean rate of rise."""
    return Free(name, default, unit="1/s", description=description, margin=0.25, prior_sd=2.0)


def spread(name: str, default: float, description: str = "standard deviation of the rates") -> Free:
    """Declare the standard deviation of a unit's rate."""
    return Free(name, default, 0, unit="1/s", description=description, margin=0.1, prior_sd=0.6)


def held(parameter: Free, value: float) -> Free:
    """Make a parameter optional."""
    return replace(
        parameter, description=f"{parameter.description}; held at {value:g} unless freed", held=value
    )


NON_DECISION = held(
    Free("non_decision", 0.06, 0, unit="s", description="time before units rise", margin=0.03, prior_sd=0.7),
    0.06,
)


class LaterGoNoGo(RaceModel):
    """One unit, whose rate is lower on no-go trials. It withholds by not finishing in time."""

    name = "later-go-nogo"
    summary = "One LATER unit with a rate for each trial type; what later is on go-nogo"
    source = "after Noorani & Carpenter"
    parameters = (rate("rate", 3.0, "mean rate of rise"), spread("spread", 0.8), NON_DECISION, *LAPSES)
    defaults: Mapping[str, float] = {"rate[trial_type=nogo]": 0.0}
    task_type = GoNoGo
    two_responses = False

    def regressors(self, task: Task) -> Mapping[str, str]:
        return {"rate": "trial_type"}

    def race(self, p: Values, trial: Trial) -> Race:
        unit = Unit(p.rate, p.spread, p.non_decision)
        return Race(unit, replace(unit, chance=0.0))


class LaterAntisaccade(RaceModel):
    """A reflexive unit looks at the target. On anti trials a stop unit and a later anti unit race it.

    On some trials an early unit anticipates the target. Without it, the fastest saccades count as lapses.
    """

    name = "later-antisaccade"
    summary = "The race of reflexive, stop and anti units; what later is on antisaccade"
    source = "after Noorani & Carpenter"
    parameters = (
        rate("rate", 6.0, "mean rate of the reflexive and anti units"),
        spread("spread", 1.5),
        rate("stop_rate", 8.0, "mean rate of the stop unit"),
        spread("stop_spread", 1.5, "standard deviation of the stop unit's rate"),
        Free("anti_delay", 0.05, 0, unit="s", description="the anti unit's lag", margin=0.01, prior_sd=0.7),
        Free(
            "early", 0.05, 0, 1, description="share of trials with an early unit", margin=0.03, prior_sd=1.0
        ),
        held(rate("early_rate", 8.0, "mean rate of the early unit, which looks either way"), 8.0),
        held(spread("early_spread", 5.0, "standard deviation of the early unit's rate"), 5.0),
        NON_DECISION,
        *LAPSES,
    )
    task_type = Antisaccade

    def features(self, task: Any, columns: Mapping[str, Any]) -> dict[str, np.ndarray]:
        return {"anti": np.asarray(columns["trial_type"] == "anti", float)}

    def race(self, p: Values, trial: Trial) -> Race:
        anti = trial["anti"]  # on a pro trial the reflexive unit is the correct one, and runs alone
        correct = Unit(p.rate, p.spread, p.non_decision + jnp.where(anti, p.anti_delay, 0))
        error = Unit(p.rate, p.spread, p.non_decision, chance=anti)
        stop = Unit(p.stop_rate, p.stop_spread, p.non_decision)
        return Race(correct, error, stop, True, Unit(p.early_rate, p.early_spread, 0.0, p.early))


class Later(RaceModel):
    """A unit for each response. The correct one's rate is higher by the `advantage`."""

    name = "later"
    summary = "Units rise to a threshold at random rates: a race of two responses, or the task's own race"
    source = "after Noorani & Carpenter"
    parameters = (
        rate("rate", 2.0, "mean of the two units' rates"),
        rate("advantage", 1.0, "the correct unit's rate less the other's"),
        spread("spread", 0.6),
        NON_DECISION,
        *LAPSES,
    )

    def can_do(self, task: Task) -> bool:
        return isinstance(task, Antisaccade | GoNoGo) or get_model("ddm").can_do(task)

    def for_task(self, task: Task) -> Model:
        own = (get_model(model) for model in (LaterAntisaccade, LaterGoNoGo))
        return next((model.variant(name=self.name) for model in own if model.can_do(task)), self)

    def regressors(self, task: Task) -> Mapping[str, str]:
        column = get_model("ddm").regressors(task).get("drift")
        return {"advantage": column} if column else {}

    def race(self, p: Values, trial: Trial) -> Race:
        upper, lower = (Unit(p.rate + side * p.advantage, p.spread, p.non_decision) for side in (0.5, -0.5))
        return Race(upper, lower)
