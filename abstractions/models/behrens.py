"""The Bayesian learner of Behrens et al. (2007), on a grid."""

import functools

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import inverse_temperature
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.forecasts import Forecaster
from crosslevel.abstractions.model import Latents, State, Trial, Values

CHANCE = np.linspace(0.01, 0.99, 33)
LOG_PRECISION = np.linspace(np.log(2), np.log(1e4), 18)
LOG_DRIFT = np.linspace(np.log(5e-4), np.log(20), 10)


@functools.cache
def _steps() -> tuple[np.ndarray, np.ndarray]:
    """Return the chances of each step: of the precision, given its drift; and of the chance, given that."""
    from scipy.special import softmax

    gaps, size = LOG_PRECISION - LOG_PRECISION[:, None], np.exp(LOG_PRECISION)[:, None, None]
    beta = size * (CHANCE[:, None] * np.log(CHANCE) + (1 - CHANCE[:, None]) * np.log(1 - CHANCE))
    return softmax(-((gaps / np.exp(LOG_DRIFT)[:, None, None]) ** 2) / 2, axis=2), softmax(beta, axis=2)


class Behrens(Forecaster):
    """A belief over the chance that arm 1 pays, the precision of its steps, and how fast that changes."""

    name = "behrens"
    summary = "Infers the odds and their volatility by Bayes' rule, with no free parameter of learning"
    source = "Behrens et al. 2007"
    parameters = (inverse_temperature(8.0, margin=2.0),)
    lanes = 16

    def start(self, p: Values, size: int) -> State:
        shape = len(LOG_DRIFT), len(LOG_PRECISION), len(CHANCE)
        return jnp.full(shape, 1 / np.prod(shape))

    def facts(self, state: State, trial: Trial) -> Trial:
        return {"forecast": state.sum(axis=(0, 1)) @ CHANCE}

    def forecast(self, p: Values, state: State, trial: Trial) -> Array:
        return trial["forecast"]

    def revise(self, p: Values, state: State, outcome: Array) -> tuple[State, Latents]:
        precision, chance = _steps()
        belief = state * (outcome * CHANCE + (1 - outcome) * (1 - CHANCE))
        belief = jnp.einsum("kip,kij->kjp", belief / belief.sum(), precision)
        return jnp.einsum("kjp,jpq->kjq", belief, chance), {
            "volatility": -state.sum(axis=(0, 2)) @ LOG_PRECISION
        }
