"""The volatile Kalman filter, which learns how fast the world changes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.choice import Chooser, inverse_temperature, rate
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.forecasts import Forecaster
from crosslevel.abstractions.model import Latents, Model, State, Trial, Values, get_model
from crosslevel.tasks import Task
from crosslevel.tasks.restless_bandit import RestlessBandit


def _filtered(p: Values, state: State, error: Array, speed: Callable) -> tuple[State, Latents]:
    """Return the mean, variance and volatility after an error. `speed` gives the learning rate."""
    mean, variance, volatility = state
    gain = (variance + volatility) / (variance + volatility + p.noise)
    learning_rate, after = speed(gain, variance + volatility), (1 - gain) * (variance + volatility)
    moved = (learning_rate * error) ** 2 + after + variance - 2 * (1 - gain) * variance
    latents = {"prediction_error": error, "learning_rate": learning_rate, "volatility": volatility}
    return (
        mean + learning_rate * error,
        after,
        volatility + p.volatility_rate * (moved - volatility),
    ), latents


class VolatileKalman(Forecaster):
    """The binary form, which tracks the log odds that arm 1 pays."""

    name = "volatile-kalman"
    summary = "A Kalman filter that learns the volatility, and so its own learning rate"
    source = "Piray & Daw 2020"
    parameters = (
        rate("volatility_rate", "learning rate of the volatility", 0.1),
        Free("initial_volatility", 0.1, 0, 10, description="variance of a step, at the start", margin=0.05),
        Free("noise", 0.1, 0, 10, description="variance of an observation", margin=0.05),
        inverse_temperature(8.0, margin=2.0),
    )
    needs = "a bandit whose odds or payoffs change"

    def can_do(self, task: Task) -> bool:
        return super().can_do(task) or isinstance(task, RestlessBandit)

    def for_task(self, task: Task) -> Model:
        return get_model(Continuous) if isinstance(task, RestlessBandit) else self

    def start(self, p: Values, size: int) -> State:
        return jnp.zeros(()), p.noise + jnp.zeros(()), p.initial_volatility + jnp.zeros(())

    def forecast(self, p: Values, state: State, trial: Trial) -> Array:
        return load_jax().nn.sigmoid(state[0])

    def revise(self, p: Values, state: State, outcome: Array) -> tuple[State, Latents]:
        return _filtered(
            p, state, outcome - self.forecast(p, state, {}), lambda _, variance: jnp.sqrt(variance)
        )


class Continuous(Chooser):
    """The continuous form: a filter for each arm, of its payoff in tens of points above 50."""

    name, summary, source = VolatileKalman.name, VolatileKalman.summary, VolatileKalman.source
    parameters = VolatileKalman.parameters
    task_type = RestlessBandit

    def outcome(self, reward: np.ndarray, loss: Any) -> dict[str, np.ndarray]:
        return {"payoff": np.nan_to_num(10 * reward - 5)}

    def start(self, p: Values, size: int) -> State:
        return jnp.zeros(size), jnp.full(size, p.noise), jnp.full(size, p.initial_volatility)

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        return load_jax().nn.log_softmax(p.beta * state[0] / 10)

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        own = [(chosen * part).sum() for part in state]
        after, latents = _filtered(p, own, trial["payoff"] - own[0], lambda gain, _: gain)
        return tuple(jnp.where(chosen > 0, new, old) for new, old in zip(after, state, strict=True)), latents
