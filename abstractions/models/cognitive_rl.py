"""Card sorting by reinforcement learning of categories."""

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.cards import CardModel, applied, matches
from crosslevel.abstractions.choice import rate
from crosslevel.abstractions.cued import Shape
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values


def retention(name: str, of: str, default: float) -> Free:
    """Declare a retention rate."""
    return Free(name, default, 0, 1, description=f"share of {of} values kept after a trial", margin=0.1)


class CognitiveRl(CardModel):
    """Each category has a value that predicts feedback of +1 or −1, and fades."""

    name = "cognitive-rl"
    summary = "Card sorting: the values of categories are learned from feedback, and fade"
    source = "Steinke, Lange & Kopp 2020"
    parameters: tuple[Free, ...] = (
        rate("alpha_cognitive_gain", "learning rate of categories after positive feedback", 0.9),
        rate("alpha_cognitive_loss", "learning rate of categories after negative feedback", 0.6),
        retention("retention_cognitive", "the categories'", 0.3),
        Free("temperature", 0.2, 0, 5, description="noise in choice (tau)", margin=0.03, prior_sd=0.7),
    )

    def start(self, p: Values, size: Shape) -> State:
        return jnp.zeros(len(size) - 1)

    def preference(self, p: Values, state: State, trial: Trial) -> Array:
        """Return the feedback that each key is expected to bring."""
        return by_key(state, trial)

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        return load_jax().nn.log_softmax(self.preference(p, state, trial) / p.temperature)

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        rates = p.alpha_cognitive_gain, p.alpha_cognitive_loss
        new, error = learn(state, applied(trial), trial["reward"], p.retention_cognitive, *rates)
        return new, {"value": (applied(trial) * state).sum(), "prediction_error": error}


def by_key(values: Array, trial: Trial) -> Array:
    """Return the summed values of the categories that each key matches, or −1 if it matches none."""
    match = matches(trial)
    return jnp.where(match.any(axis=1), (match * values).sum(axis=1), -1)


def learn(values: Array, used: Array, reward: Array, kept: Array, gain: Array, loss: Array) -> tuple:
    """Return values after they have faded and those `used` have learned, and their mean prediction error."""
    errors = used * (2 * reward - 1 - kept * values)
    return kept * values + jnp.where(reward > 0, gain, loss) * errors, errors.sum() / jnp.maximum(
        used.sum(), 1
    )
