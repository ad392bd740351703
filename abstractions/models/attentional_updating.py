"""Card sorting by attention to categories."""

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.cards import CardModel, applied, matches
from crosslevel.abstractions.choice import rate
from crosslevel.abstractions.cued import Shape
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values

_LEAST = 1e-4  # attention that every category keeps, so that none is lost for good


class AttentionalUpdating(CardModel):
    """Feedback draws attention to the categories with which it agrees."""

    name = "attentional-updating"
    summary = "Card sorting: attention moves to the categories that agree with the feedback"
    source = "Bishara et al. 2010"
    parameters = (
        rate("alpha_gain", "share of attention that moves after positive feedback (r)", 0.85),
        rate("alpha_loss", "share of attention that moves after negative feedback (p)", 0.6),
        Free("consistency", 1.5, 0, 5, description="power of attention in choice (d)", margin=0.25),
        Free("lapse", 0.02, 0, 1, description="share of guesses among all the keys", margin=0.02),
        Free(
            "focus",
            1.0,
            0,
            5,
            description="power of attention in sharing out the feedback (f); held at 1 unless freed",
            margin=0.25,
            held=1.0,
        ),
    )

    def start(self, p: Values, size: Shape) -> State:
        return jnp.full(len(size) - 1, 1 / (len(size) - 1))

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        power = _power(state, p.consistency)
        meant = (matches(trial) * power).sum(axis=1) / power.sum()
        return jnp.log((1 - p.lapse) * meant + p.lapse / len(meant))

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        won, used = trial["reward"] > 0, applied(trial)
        agrees = jnp.where(won, used, 1 - used)
        signal, explained = agrees * _power(state, p.focus), agrees.any()
        signal /= jnp.where(explained, signal.sum(), 1)
        step = explained * jnp.where(won, p.alpha_gain, p.alpha_loss)
        return state + step * (signal - state), {"attention": (used * state).sum()}


def _power(attention: Array, exponent: Array) -> Array:
    return jnp.exp(exponent * jnp.log(_LEAST + (1 - _LEAST) * attention))
