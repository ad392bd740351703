"""Card sorting by reinforcement learning of categories and, in parallel, of keys."""

from collections.abc import Mapping

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import rate
from crosslevel.abstractions.cued import Shape
from crosslevel.abstractions.declarations import Array, Condition, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.abstractions.models.cognitive_rl import CognitiveRl, by_key, learn, retention

_EXAMPLE = "directions of Steinke & Kopp 2020, not published values"


class ParallelRl(CognitiveRl):
    """Keys have values too, so a key that has just failed is avoided whatever category it now stands for."""

    name = "parallel-rl"
    summary = "Card sorting: values of categories and of keys are learned side by side, and add up"
    parameters: tuple[Free, ...] = (
        *CognitiveRl.parameters,
        rate("alpha_motor_gain", "learning rate of keys after positive feedback", 0.02),
        rate("alpha_motor_loss", "learning rate of keys after negative feedback", 0.1),
        retention("retention_motor", "the keys'", 0.4),
    )
    conditions: Mapping[str, Condition] = {
        "healthy": Condition("The defaults"),
        "pd-off": Condition(
            f"Parkinson's disease ({_EXAMPLE})",
            {"retention_cognitive": 0.45, "retention_motor": 0.2},
            "healthy",
        ),
        "pd-on": Condition(
            f"Parkinson's disease on dopamine medication ({_EXAMPLE})",
            {"retention_cognitive": 0.6, "alpha_cognitive_gain": 0.7},
            "pd-off",
        ),
        "als": Condition(
            f"Amyotrophic lateral sclerosis ({_EXAMPLE})",
            {"retention_cognitive": 0.45, "temperature": 0.27},
            "healthy",
        ),
    }

    def start(self, p: Values, size: Shape) -> State:
        return super().start(p, size), jnp.zeros(size[-1])

    def preference(self, p: Values, state: State, trial: Trial) -> Array:
        return by_key(state[0], trial) + state[1]

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        categories, latents = super().learned(p, state[0], trial, chosen)
        rates = p.alpha_motor_gain, p.alpha_motor_loss
        keys, error = learn(state[1], chosen, trial["reward"], p.retention_motor, *rates)
        return (categories, keys), latents | {"motor_value": (chosen * state[1]).sum(), "motor_error": error}


class WeightedParallelRl(ParallelRl):
    """The same, with a weight between the two."""

    name = "parallel-rl-weighted"
    summary = "Card sorting: parallel-rl with a weight of categories over keys, which is hard to recover"
    parameters = (
        *ParallelRl.parameters,
        Free("weight", 0.7, 0, 1, description="weight of categories over keys", margin=0.1),
    )
    conditions: Mapping[str, Condition] = {}

    def preference(self, p: Values, state: State, trial: Trial) -> Array:
        return by_key(p.weight * state[0], trial) + (1 - p.weight) * state[1]
