"""Q-learning without future states: the delta rule."""

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import ChoiceModel, inverse_temperature, rate
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Values
from crosslevel.core.parameters import Parameter


class QLearning(ChoiceModel):
    """Move the chosen option's value towards each reward."""

    name = "q-learning"
    summary = "One value for each option, learned by the delta rule, with softmax choice"
    source = "Watkins & Dayan 1992"
    parameters: tuple[Free, ...] = (rate("alpha", "learning rate"), inverse_temperature(4.0, margin=1.0))
    constants = (Parameter("initial", 0.5, description="value of every option at the start"),)

    def start(self, p: Values, size: int) -> State:
        return jnp.full(size, p.initial)

    def logits(self, p: Values, state: State) -> Array:
        return p.beta * state

    def learning_rate(self, p: Values, error: Array) -> Array:
        """Return the rate for a prediction error."""
        return p.alpha

    def learn(
        self, p: Values, state: State, chosen: Array, reward: Array, shown: Array
    ) -> tuple[State, Latents]:
        value = (chosen * state).sum()
        error = reward - value
        return state + chosen * self.learning_rate(p, error) * error, {
            "value": value,
            "prediction_error": error,
        }
