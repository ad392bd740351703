"""Prospect-valence learning, with the delta rule or with decay."""

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import rate
from crosslevel.abstractions.decks import DeckModel, delta_rule, power_of_three
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values

_SHARED = (
    Free("shape", 0.5, 0, 2, description="power to which an outcome's size is raised", margin=0.15),
    Free("loss_aversion", 1.0, 0, 10, description="weight of a loss, where a gain's is 1", margin=0.3),
    Free(
        "consistency",
        1.0,
        0,
        5,
        description="the inverse temperature is 3 to this power, less 1",
        margin=0.2,
        prior_sd=1.0,
    ),
)


class PvlDelta(DeckModel):
    """Move the chosen deck's value towards the prospect-theory utility of each net outcome."""

    name = "pvl-delta"
    summary = "Prospect-theory utility, learned by the delta rule"
    source = "Ahn, Busemeyer, Wagenmakers & Stout 2008"
    parameters: tuple[Free, ...] = (rate("alpha", "learning rate"), *_SHARED)

    def start(self, p: Values, size: int) -> State:
        return jnp.zeros(size)

    def logits(self, p: Values, state: State) -> Array:
        return (power_of_three(p.consistency) - 1) * state

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        return delta_rule(state, chosen, utility(p, trial), p.alpha)


class PvlDecay(PvlDelta):
    """Let every deck's value fade, and add each utility to the chosen deck's."""

    name = "pvl-decay"
    summary = "Prospect-theory utility, added to values that fade on every trial"
    parameters = (rate("retention", "share of each deck's value that is left after a trial", 0.7), *_SHARED)

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        felt = utility(p, trial)
        return p.retention * state + chosen * felt, {"value": (chosen * state).sum(), "utility": felt}


def utility(p: Values, trial: Trial) -> Array:
    """Return the utility of a trial's net outcome. That of nothing is 0, whatever the shape."""
    weight = jnp.where(trial["reward"] < 0, -p.loss_aversion, 1.0 * (trial["reward"] > 0))
    return weight * jnp.exp(p.shape * trial["log_size"])
