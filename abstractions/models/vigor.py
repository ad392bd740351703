"""Vigor as a trade between the cost of haste and the reward that waiting forgoes."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.latency import LatencyModel
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.free_operant import FreeOperant

LEAST_RATE = 1e-3  # rewards a second


class Vigor(LatencyModel):
    """The best latency is the root of the vigor cost over the reward rate, or tonic dopamine."""

    name = "vigor"
    summary = "Responds sooner the higher the average reward, which is the cost of time"
    source = "after Niv et al. 2007"
    parameters = (
        Free("vigor_cost", 0.2, 0, unit="reward·s", description="cost of a one-second latency", margin=0.03),
        Free("alpha", 0.05, 0, 1, description="learning rate of the reward rate, for a second", margin=0.02),
        Free("noise", 0.3, 0, description="standard deviation of a log latency", margin=0.05, prior_sd=0.7),
    )
    constants = (Parameter("initial", 0.35, LEAST_RATE, unit="1/s", description="reward rate at the start"),)
    task_type = FreeOperant
    needs = "responses at one's own pace"
    lognormal = True

    def size(self, task: Any) -> float:
        return task.pause

    def encode(self, task: Any, trials: Any) -> dict[str, np.ndarray]:
        """Count rewards in units of the mean one, as `initial` does, whether a file has points or cents."""
        reward = trials["reward"].astype(float)
        unit = reward[reward > 0].mean() if (reward > 0).any() else 1
        return super().encode(task, trials.assign(reward=reward / unit))

    def start(self, p: Values, size: float) -> State:
        return {"rate": p.initial + jnp.zeros(()), "pause": jnp.array(size)}

    def intended(self, p: Values, state: State, trial: Trial) -> Array:
        return jnp.sqrt(p.vigor_cost / state["rate"])

    def learned(self, p: Values, state: State, trial: Trial) -> tuple[State, Latents]:
        seconds, rate = trial["rt"] + state["pause"], state["rate"]
        after = rate + (1 - (1 - p.alpha) ** seconds) * (trial["reward"] / seconds - rate)
        return state | {"rate": jnp.maximum(after, LEAST_RATE)}, {"reward_rate": rate}
