"""Outcome-representation learning."""

from operator import sub

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import rate
from crosslevel.abstractions.decks import DeckModel, power_of_three
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values


class Orl(DeckModel):
    """Track how much and how often each deck wins. A win also counts against the decks not chosen."""

    name = "orl"
    summary = "Expected value and win frequency, with rates for gains and losses, plus perseverance"
    source = "Haines, Vassileva & Ahn 2018"
    parameters = (
        rate("alpha_gain", "learning rate after a net gain"),
        rate("alpha_loss", "learning rate after a net loss", 0.07),
        Free("decay", 0.6, 0, 5, description="a trial divides perseverance by 3 to this power", margin=0.3),
        Free("beta_frequency", 1.0, description="weight of win frequency", margin=0.5, prior_sd=2.0),
        Free("beta_perseverance", 0.0, description="weight of perseverance", margin=0.5, prior_sd=2.5),
    )
    derived = (Derived("learning_bias", ("alpha_gain", "alpha_loss"), sub, 0.05, "alpha_gain − alpha_loss"),)

    def start(self, p: Values, size: int) -> State:
        return jnp.zeros(size), jnp.zeros(size), jnp.zeros(size)

    def logits(self, p: Values, state: State) -> Array:
        values, frequencies, urges = state
        return values + p.beta_frequency * frequencies + p.beta_perseverance * urges

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        (values, frequencies, urges), reward, others = state, trial["reward"], 1 - chosen
        own = jnp.where(reward >= 0, p.alpha_gain, p.alpha_loss)
        fictive = p.alpha_gain + p.alpha_loss - own
        value, frequency, sign = (chosen * values).sum(), (chosen * frequencies).sum(), jnp.sign(reward)
        learned = (
            values + chosen * (own * (reward - value)),
            frequencies
            + chosen * (own * (sign - frequency))
            - others * fictive * (sign / (len(chosen) - 1) + frequencies),
            (chosen + others * urges) * power_of_three(-p.decay),
        )
        return learned, {
            "value": value,
            "prediction_error": reward - value,
            "frequency": frequency,
            "frequency_error": sign - frequency,
            "perseverance": (chosen * urges).sum(),
        }
