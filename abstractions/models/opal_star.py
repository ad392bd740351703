"""OpAL*, in which a meta-critic sets dopamine from how rich the environment is."""

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import rate
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.model import Latents, State, Values
from crosslevel.abstractions.models import opal
from crosslevel.core.parameters import Parameter


class OpalStar(opal.Opponent):
    """OpAL for rewards of 0 and 1. Its rho follows the reward rate, and its actors settle with time."""

    name = "opal-star"
    summary = "OpAL whose dopamine rises in rich environments and falls in lean ones, with annealed learning"
    source = "Jaskir & Frank 2023"
    parameters = (
        opal.ALPHA_CRITIC,
        rate("alpha_actor", "the actors' learning rate before annealing"),
        opal.BETA,
    )
    constants = (
        Parameter("k", 20.0, 0, 1000, description="gain from the estimated reward rate to rho"),
        Parameter("phi", 1.0, 0, 100, description="standard deviations from one half before rho moves"),
        Parameter(
            "annealing", 100.0, 1e-3, 1e12, description="T; larger values keep the actors learning for longer"
        ),
    )

    def start(self, p: Values, size: int) -> State:
        return opal.naive(size), jnp.ones(()), jnp.ones(())

    def logits(self, p: Values, state: State) -> Array:
        return p.beta * opal.balance(state[0], _meta_critic(p, state)[0])

    def learn(
        self, p: Values, state: State, chosen: Array, reward: Array, shown: Array
    ) -> tuple[State, Latents]:
        weights, wins, losses = state
        rho, variance = _meta_critic(p, state)
        alpha = p.alpha_actor / (1 + 1 / (p.annealing * variance))
        weights, latents = opal.update(weights, chosen, reward, p.alpha_critic, alpha, alpha)
        return (weights, wins + reward, losses + 1 - reward), latents | {"rho": rho}


def _meta_critic(p: Values, state: State) -> tuple[Array, Array]:
    """Return rho, and the variance of the Beta belief about the reward rate."""
    (critic, _, _), wins, losses = state
    count = wins + losses
    mean = wins / count
    variance = mean * (1 - mean) / (1 + jnp.where(count == 2, 2, count / len(critic)))
    return jnp.where(jnp.abs(mean - 0.5) > p.phi * jnp.sqrt(variance), p.k * (mean - 0.5), 0), variance
