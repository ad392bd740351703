"""Expectancy-valence learning."""

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import rate
from crosslevel.abstractions.decks import DeckModel, delta_rule
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values


class Evl(DeckModel):
    """Weigh each card's loss against its gain, learn by the delta rule, and choose ever more firmly."""

    name = "evl"
    summary = "A weighted sum of gain and loss, the delta rule, and choice that firms up or loosens with time"
    source = "after Busemeyer & Stout 2002"
    parameters = (
        rate("alpha", "learning rate"),
        Free("loss_weight", 0.4, 0, 1, description="attention to losses, as against gains", margin=0.1),
        Free(
            "consistency",
            0.3,
            -5,
            5,
            description="the sensitivity at choice n is (n/10) to this power",
            margin=0.25,
            prior_sd=0.5,
        ),
    )

    def start(self, p: Values, size: int) -> State:
        return jnp.zeros(size), jnp.ones(())

    def logits(self, p: Values, state: State) -> Array:
        values, n = state
        return jnp.exp(p.consistency * jnp.log(n / 10)) * values

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        gain, loss = trial["reward"] + trial["loss"], trial["loss"]
        utility = (1 - p.loss_weight) * gain - p.loss_weight * loss
        values, latents = delta_rule(state[0], chosen, utility, p.alpha)
        return (values, state[1] + 1), latents
