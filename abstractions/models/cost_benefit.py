"""Choosing by the expected benefit of each option, less the cost of its effort."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.model import Trial, Values
from crosslevel.abstractions.preferences import PreferenceModel
from crosslevel.tasks.effort_choice import HARD_PRESSES, EffortChoice


class CostBenefit(PreferenceModel):
    """An option is worth its amount times a power of its probability, less a price for each press."""

    name = "cost-benefit"
    summary = "Weighs an offer's amount and chance against its effort"
    source = "for the task of Treadway et al. 2009"
    parameters = (
        Free(
            "beta",
            2.0,
            0,
            100,
            description="sensitivity to benefit: log odds for a unit of money",
            margin=0.4,
            prior_sd=1.0,
        ),
        Free("effort_cost", 1.3, 0, description="money that 100 presses cost", margin=0.25, prior_sd=1.0),
        Free(
            "probability_weight",
            1.0,
            0,
            10,
            description="exponent of the chance of payment",
            margin=0.2,
            prior_sd=0.7,
        ),
    )
    derived = (
        Derived("cost_sensitivity", ("beta", "effort_cost"), np.multiply, 0.4, "log odds for 100 presses"),
    )
    task_type = EffortChoice
    needs = "offers that differ in effort"

    def features(self, task: Any, columns: Any) -> dict[str, np.ndarray]:
        return {
            "more_money": np.asarray(columns["amount"], float) - task.settings["easy_amount"],
            "more_effort": (np.asarray(columns["effort"], float) - task.settings["easy_effort"])
            / HARD_PRESSES,
            "log_chance": np.log(np.asarray(columns["probability"], float)),
        }

    def logits(self, p: Values, trial: Trial) -> Array:
        benefit = jnp.exp(p.probability_weight * trial["log_chance"]) * trial["more_money"]
        return jnp.stack([0, p.beta * (benefit - p.effort_cost * trial["more_effort"])])
