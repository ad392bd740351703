"""Trust as a dislike of unequal payoffs, with a learned belief about each partner."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import Chooser, among_many, rate
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.tasks.trust_game import FAIR, GROWTH, TrustGame


class InequityAversion(Chooser):
    """The investor believes that a partner either repays twice the investment or keeps it all."""

    name = "inequity-aversion"
    summary = "Dislikes earning less or more than the partner, and learns who repays"
    source = "after Fehr & Schmidt 1999"
    parameters = (
        Free(
            "envy",
            0.2,
            0,
            10,
            description="cost of each unit less than the partner",
            margin=0.1,
            prior_sd=1.0,
        ),
        Free(
            "guilt",
            0.4,
            0,
            1,
            description="cost of each unit more than the partner",
            margin=0.05,
            prior_sd=1.0,
        ),
        rate("alpha", "learning rate of the belief that the partner repays", 0.3),
        Free(
            "beta",
            0.5,
            0,
            100,
            description="inverse temperature, for a unit of money",
            margin=0.15,
            prior_sd=1.0,
        ),
    )
    task_type = TrustGame
    needs = "a partner with a payoff of their own"

    def size(self, task: Any) -> tuple[int, int]:
        return task.settings["endowment"], task.settings["trustee_endowment"]

    def features(self, task: Any, columns: Any) -> dict[str, np.ndarray]:
        return {
            "trustee": np.asarray(columns["phase"]) == "repay",
            "received": np.asarray(columns["received"], float),
        }

    def start(self, p: Values, size: tuple[int, int]) -> State:
        return {"belief": jnp.array(0.5), "endowments": jnp.array(size, float)}

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        def payoffs(invested: Array, returned: Array) -> tuple[Array, Array]:
            investor, trustee = state["endowments"]
            return investor - invested + returned, trustee + GROWTH * invested - returned

        def utility(own: Array, other: Array) -> Array:
            return own - p.envy * jnp.maximum(other - own, 0) - p.guilt * jnp.maximum(own - other, 0)

        sent, belief = jnp.arange(len(trial["shown"])), state["belief"]
        investing = belief * utility(*payoffs(sent, FAIR * sent)) + (1 - belief) * utility(*payoffs(sent, 0))
        repaying = utility(*payoffs(trial["received"], sent)[::-1])
        return among_many(p.beta * jnp.where(trial["trustee"], repaying, investing), trial["shown"])

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        repaid = jnp.minimum(trial["reward"] / (FAIR * jnp.maximum(trial["choice"], 1)), 1)
        error = (trial["choice"] > 0) * (repaid - state["belief"])  # nothing ventured, nothing learned
        return state | {"belief": state["belief"] + p.alpha * error}, {
            "belief": state["belief"],
            "prediction_error": error,
        }
