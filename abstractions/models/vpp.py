"""Value plus perseverance."""

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import rate
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.abstractions.models.pvl import PvlDelta


class Vpp(PvlDelta):
    """PVL-Delta, with a separate, fading urge to stay with a deck or to leave it."""

    name = "vpp"
    summary = "PVL-Delta, mixed with a fading tendency to stay or shift after gains and after losses"
    source = "Worthy, Pang & Byrne 2013"
    parameters = (
        *PvlDelta.parameters,
        Free("stay_gain", 0.0, description="perseverance added by a net gain", margin=0.3, prior_sd=1.0),
        Free("stay_loss", 0.0, description="perseverance added by a net loss", margin=0.3, prior_sd=1.0),
        rate("retention", "share of each deck's perseverance that is left after a trial", 0.45),
        Free(
            "value_weight",
            0.5,
            0,
            1,
            description="weight of value against perseverance; held, as consistency and stay_* can undo it",
            margin=0.1,
            held=0.5,
        ),
    )

    def start(self, p: Values, size: int) -> State:
        return jnp.zeros(size), jnp.zeros(size)

    def logits(self, p: Values, state: State) -> Array:
        return super().logits(p, p.value_weight * state[0] + (1 - p.value_weight) * state[1])

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        values, latents = super().learned(p, state[0], trial, chosen)
        urges = p.retention * state[1] + chosen * jnp.where(trial["reward"] >= 0, p.stay_gain, p.stay_loss)
        return (values, urges), latents | {"perseverance": (chosen * state[1]).sum()}
