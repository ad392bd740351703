"""The delta rule in the volatile bandit. Split its rate by phase to see whether learning adapts."""

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import inverse_temperature, rate
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.forecasts import Forecaster
from crosslevel.abstractions.model import Latents, State, Trial, Values


class FixedRate(Forecaster):
    """Move the forecast a fixed share of the way to each outcome."""

    name = "fixed-rate"
    summary = "Learns which arm pays at one rate, and weighs that by the magnitudes shown"
    source = "after Behrens et al. 2007"
    parameters = (rate("alpha", "learning rate"), inverse_temperature(8.0, margin=2.0))

    def start(self, p: Values, size: int) -> State:
        return jnp.array(0.5)

    def forecast(self, p: Values, state: State, trial: Trial) -> Array:
        return state

    def revise(self, p: Values, state: State, outcome: Array) -> tuple[State, Latents]:
        return state + p.alpha * (outcome - state), {"prediction_error": outcome - state}
