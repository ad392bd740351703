"""An actor that is taught by the prediction errors of a critic of states."""

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import ChoiceModel, rate
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Values
from crosslevel.core.parameters import Parameter


class ActorCritic(ChoiceModel):
    """The state is the set of options shown. Weights belong to options, so they carry over to new sets."""

    name = "actor-critic"
    summary = "A critic values the set of options shown; its errors strengthen or weaken the choice made"
    source = "after Barto, Sutton & Anderson 1983"
    parameters = (
        rate("alpha_critic", "the critic's learning rate"),
        Free(
            "alpha_actor",
            0.3,
            0,
            10,
            description="the actor's step for a unit error",
            margin=0.1,
            prior_sd=1.0,
        ),
    )
    constants = (
        Parameter("beta", 1.0, 0, 100, description="inverse temperature; it only scales alpha_actor"),
    )

    def start(self, p: Values, size: int) -> State:
        return jnp.zeros(size), jnp.zeros(size)

    def logits(self, p: Values, state: State) -> Array:
        return p.beta * state[1]

    def learn(
        self, p: Values, state: State, chosen: Array, reward: Array, shown: Array
    ) -> tuple[State, Latents]:
        critic, actor = state
        # Each option carries the value of its set: a table of states, as long as trained sets do not overlap.
        value = (shown * critic).sum() / shown.sum()
        error = reward - value
        state = critic + shown * p.alpha_critic * error, actor + chosen * p.alpha_actor * error
        return state, {"value": value, "prediction_error": error}
