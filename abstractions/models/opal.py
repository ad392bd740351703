"""Opponent actor learning."""

from operator import sub

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import ChoiceModel, inverse_temperature, rate
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.model import Latents, State, Values
from crosslevel.tasks import Task

ALPHA_CRITIC = rate("alpha_critic", "the critic's learning rate", 0.1)
BETA = inverse_temperature(2.0, margin=0.5)


class Opponent(ChoiceModel):
    """A model whose weights are multiplied by their errors, so that one large loss would wipe them out."""

    needs = f"rewards from 0 to 1, and {ChoiceModel.needs}"

    def can_do(self, task: Task) -> bool:
        return super().can_do(task) and not task.display.graded


class Opal(Opponent):
    """Go and NoGo weights learn in opposite directions, and dopamine at choice tilts the balance."""

    name = "opal"
    summary = "Opponent Go and NoGo actors; rho is dopamine at choice, the learning bias dopamine in learning"
    source = "Collins & Frank 2014"
    parameters = (
        ALPHA_CRITIC,
        rate("alpha_go", "learning rate of the Go weights", 0.1),
        rate("alpha_nogo", "learning rate of the NoGo weights", 0.1),
        BETA,
        Free("rho", 0.0, -1, 1, description="weight of Go over NoGo at choice", margin=0.2),
    )
    derived = (Derived("learning_bias", ("alpha_go", "alpha_nogo"), sub, 0.05, "alpha_go − alpha_nogo"),)

    def start(self, p: Values, size: int) -> State:
        return naive(size)

    def logits(self, p: Values, state: State) -> Array:
        return p.beta * balance(state, p.rho)

    def learn(
        self, p: Values, state: State, chosen: Array, reward: Array, shown: Array
    ) -> tuple[State, Latents]:
        return update(state, chosen, reward, p.alpha_critic, p.alpha_go, p.alpha_nogo)


def naive(size: int) -> State:
    """Return the critic's values and the Go and NoGo weights before learning."""
    return jnp.full(size, 0.5), jnp.ones(size), jnp.ones(size)


def balance(state: State, rho: Array) -> Array:
    """Return each option's Go weight less its NoGo weight, as dopamine weighs them."""
    _, go, nogo = state
    return jnp.maximum(1 + rho, 0) * go - jnp.maximum(1 - rho, 0) * nogo


def update(
    state: State, chosen: Array, reward: Array, alpha_critic: Array, alpha_go: Array, alpha_nogo: Array
) -> tuple[State, Latents]:
    """Change the chosen option's weights in proportion to themselves and to the critic's error."""
    critic, go, nogo = state
    value = (chosen * critic).sum()
    error = reward - value
    state = (
        critic + chosen * (alpha_critic * error),
        go * (1 + chosen * jnp.maximum(alpha_go * error, -1)),
        nogo * (1 + chosen * jnp.maximum(-alpha_nogo * error, -1)),
    )
    return state, {
        "value": value,
        "prediction_error": error,
        "go": (chosen * go).sum(),
        "nogo": (chosen * nogo).sum(),
    }
