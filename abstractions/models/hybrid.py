"""Model-free and model-based learning in the two-step task, mixed by a weight."""

from typing import Any

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import Chooser, among, one_hot, rate
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.two_step import TwoStep


class Hybrid(Chooser):
    """The first choice follows a mix of cached values and of values planned through the known transitions."""

    name = "hybrid"
    summary = "A fixed weight mixes model-based planning with model-free habit"
    source = "Daw et al. 2011"
    parameters: tuple[Free, ...] = (
        Free("weight", 0.4, 0, 1, description="share of the first choice that is model-based", margin=0.15),
        rate("alpha_1", "learning rate of the first stage", 0.5),
        rate("alpha_2", "learning rate of the second stage", 0.4),
        Free("beta_1", 5.0, 0, 100, description="inverse temperature, first stage", margin=1.0, prior_sd=1.0),
        Free(
            "beta_2", 4.0, 0, 100, description="inverse temperature, second stage", margin=1.0, prior_sd=1.0
        ),
        Free(
            "eligibility",
            0.6,
            0,
            1,
            description="share of the last error that the first stage gets",
            margin=0.15,
        ),
        Free(
            "stickiness",
            0.1,
            description="value of repeating the last first choice",
            margin=0.05,
            prior_sd=0.3,
        ),
    )
    derived = (
        Derived("model_based", ("beta_1", "weight"), lambda beta, w: beta * w, 0.5, "beta_1 times weight"),
        Derived(
            "model_free", ("beta_1", "weight"), lambda beta, w: beta * (1 - w), 0.5, "the rest of beta_1"
        ),
    )
    task_type = TwoStep
    needs = "two choices in turn"

    def size(self, task: Any) -> float:
        return task.settings["p_common"]

    def start(self, p: Values, size: float) -> State:
        return {
            "first": jnp.zeros(2),
            "second": jnp.zeros(4),
            "last": jnp.zeros(2),
            "common": jnp.array(size),
        }

    def weight(self, p: Values, state: State) -> Array:
        """Return the model-based share of the first choice."""
        return p.weight

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        best, weight = jnp.maximum(state["second"][::2], state["second"][1::2]), self.weight(p, state)
        planned = state["common"] * best + (1 - state["common"]) * best[::-1]
        first = weight * planned + (1 - weight) * state["first"] + p.stickiness * state["last"]
        return among(jnp.concatenate([p.beta_1 * first, p.beta_2 * state["second"]]), trial["shown"])

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        first, second = one_hot(trial["earlier_choice"][0], 2), chosen[2:]
        reached = (second * state["second"]).sum()
        early, late = reached - (first * state["first"]).sum(), trial["reward"] - reached
        changed = {
            "first": state["first"] + first * p.alpha_1 * (early + p.eligibility * late),
            "second": state["second"] + second * p.alpha_2 * late,
            "last": first,
        }
        return state | changed, {"transition_error": early, "prediction_error": late}


class Arbitration(Hybrid):
    """Each system's reliability is one less its recent unsigned errors: of state, or of reward."""

    name = "hybrid-arbitration"
    summary = "The hybrid, with a weight that shifts to whichever system has lately been more reliable"
    source = "after Daw et al. 2005, as surveyed in Frank 2016"
    parameters = (
        *Hybrid.parameters,
        Free(
            "arbitration",
            3.0,
            0,
            description="log odds of weight for a unit of reliability",
            margin=1.0,
            prior_sd=1.0,
        ),
    )
    constants = (Parameter("tracking", 0.2, 0, 1, description="rate at which reliabilities are learned"),)

    def start(self, p: Values, size: float) -> State:
        return super().start(p, size) | {"advantage": jnp.zeros(())}

    def weight(self, p: Values, state: State) -> Array:
        odds = jnp.exp(jnp.clip(p.arbitration * state["advantage"], -30, 30))
        return p.weight * odds / (p.weight * odds + 1 - p.weight)

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        after, latents = super().learned(p, state, trial, chosen)
        common = trial["choice"] // 2 - 1 == trial["earlier_choice"][0]
        surprise = jnp.where(common, 1 - state["common"], state["common"])
        lead = jnp.abs(latents["transition_error"] + latents["prediction_error"]) - surprise
        advantage = state["advantage"] + p.tracking * (lead - state["advantage"])
        return after | {"advantage": advantage}, latents | {"weight": self.weight(p, state)}
