"""Planning that stops looking down a path, above all after a large loss."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.model import Trial, Values
from crosslevel.abstractions.preferences import PreferenceModel
from crosslevel.tasks.planning import Planning


class Pruning(PreferenceModel):
    """Each sequence is worth its payoffs, each times the chance that the search got that far."""

    name = "pruning"
    summary = "A search of whole plans that may break off at any move, and more readily after a large loss"
    source = "Huys et al. 2012"
    parameters = (
        Free("gamma_general", 0.8, 0, 1, description="chance of searching on after a move", margin=0.05),
        Free("gamma_loss", 0.5, 0, 1, description="the same after a large loss", margin=0.05),
        Free(
            "beta", 5.0, 0, 100, description="inverse temperature, for 100 points", margin=1.0, prior_sd=1.0
        ),
        Free(
            "loss_aversion",
            1.0,
            0,
            description="weight of a large loss; held at 1 unless freed",
            margin=0.2,
            prior_sd=0.5,
            held=1.0,
        ),
    )
    derived = (Derived("pruning", ("gamma_general", "gamma_loss"), np.subtract, 0.05, "their difference"),)
    task_type = Planning
    needs = "a maze to plan through"

    def features(self, task: Any, columns: Any) -> dict[str, np.ndarray]:
        payoffs = task.payoffs[np.asarray(columns["start"], int) - 1].swapaxes(1, 2)
        return {"payoffs": payoffs / task.full_reward, "large": payoffs == -task.settings["large_loss"]}

    def logits(self, p: Values, trial: Trial) -> Array:
        value = 0.0
        for payoff, large in zip(trial["payoffs"][::-1], trial["large"][::-1], strict=True):
            value = jnp.where(
                large, p.loss_aversion * payoff + p.gamma_loss * value, payoff + p.gamma_general * value
            )
        return p.beta * value
