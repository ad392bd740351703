"""Contexts that are clustered by the task-set which they call for."""

import math
from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.choice import inverse_temperature, one_hot
from crosslevel.abstractions.cued import CuedModel, Shape, pick, put
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values


class ContextTaskSets(CuedModel):
    """The first cue is the context. A new one may reuse a task-set, the more readily if that is popular."""

    name = "c-ts"
    summary = "Contexts select task-sets, and a new context reuses one or starts afresh"
    source = "after Collins & Frank 2013"
    needs = "stimuli that are shown in several contexts"
    parameters = (
        Free("alpha", 2.5, 0, description="readiness to start a new task-set", margin=1.0, stepped=True),
        inverse_temperature(8.0, margin=1.0),
    )
    derived = (Derived("log_alpha", ("alpha",), np.log, 0.3, "natural logarithm of alpha"),)
    starts = 2

    def can_do(self, task: Any) -> bool:
        return super().can_do(task) and len(task.cues) > 1

    def start(self, p: Values, size: Shape) -> State:
        """Return each context's belief in each task-set, and Beta counts by stimulus, task-set and key."""
        ones = jnp.ones((math.prod(size[1:-1]), size[0], size[-1]))
        return jnp.zeros((size[0], size[0])), ones, 2 * ones

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        belief, expected = _inferred(p, state, trial)
        return load_jax().nn.log_softmax(p.beta * pick(expected, _likeliest(belief)))

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        (beliefs, wins, tries), reward = state, trial["reward"]
        before, expected = _inferred(p, state, trial)
        value = (chosen * expected).sum(axis=1)
        belief = before * jnp.where(reward > 0, value, 1 - value)
        count = one_hot(trial["stimulus"] % len(wins), len(wins))[:, None, None] * chosen
        count *= one_hot(_likeliest(belief), len(belief))[:, None]
        state = put(beliefs, trial["cues"][0], belief / belief.sum()), wins + count * reward, tries + count
        used = _likeliest(before)
        return state, {"task_set": used + 1.0, "confidence": before.max(), "value": pick(value, used)}


def _likeliest(belief: Array) -> Array:
    """Return the most probable task-set. A tie goes to the newer one, whatever the rounding errors."""
    return (belief * (1 + 1e-9 * jnp.arange(len(belief)))).argmax()


def _inferred(p: Values, state: State, trial: Trial) -> tuple[Array, Array]:
    """Return the belief in each task-set, and the reward that each expects of each key."""
    beliefs, wins, tries = state
    own, stimulus = pick(beliefs, trial["cues"][0]), trial["stimulus"] % len(wins)
    prior = beliefs.sum(axis=0) + p.alpha * one_hot(jnp.round(beliefs.sum()), len(own))
    return jnp.where(own.any(), own, prior / prior.sum()), pick(wins, stimulus) / pick(tries, stimulus)
