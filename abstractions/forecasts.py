"""What the models of the volatile bandit share: they forecast which arm will pay."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.choice import Chooser
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.tasks import Task
from crosslevel.tasks.volatile_bandit import MAGNITUDES, VolatileBandit


class Forecaster(Chooser):
    """Choice is a softmax, by ``beta``, of each arm's chance times its magnitude in hundreds.

    A subclass writes `start`, `forecast` and `revise`.
    """

    task_type: type[Task] = VolatileBandit
    needs = "two arms of which exactly one pays"

    def forecast(self, p: Values, state: State, trial: Trial) -> Array:
        """Return the probability that arm 1 pays."""
        raise NotImplementedError

    def revise(self, p: Values, state: State, outcome: Array) -> tuple[State, Latents]:
        """Return the state and the latent variables, once `outcome` says whether arm 1 paid."""
        raise NotImplementedError

    def features(self, task: Any, columns: Any) -> dict[str, np.ndarray]:
        return {"magnitudes": np.column_stack([columns[name] for name in MAGNITUDES]) / 100}

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        chance = self.forecast(p, state, trial)
        return load_jax().nn.log_softmax(p.beta * jnp.stack([chance, 1 - chance]) * trial["magnitudes"])

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        after, latents = self.revise(p, state, jnp.abs(chosen[1] - trial["reward"]))
        return after, {"forecast": self.forecast(p, state, trial), **latents}
