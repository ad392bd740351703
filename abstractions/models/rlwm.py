"""Reinforcement learning beside a working memory that is quick, small and short-lived."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import one_hot, rate
from crosslevel.abstractions.cued import CuedModel, Shape, pick, softmax
from crosslevel.abstractions.declarations import Array, Derived, Free, is_off
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import ChoiceTask
from crosslevel.tasks.set_size import SetSize


def share_held(capacity: Array, set_size: Array, xp: Any = np) -> Array:
    """Return min(1, capacity / set_size): exactly for whole capacities, and without a corner between them."""
    excess = xp.maximum(set_size - capacity, 0)
    return 1 - xp.where(excess < 1, excess**2 * (2 - excess), excess) / xp.maximum(set_size, 1)


def _reliance(rho: Array, capacity: Array) -> Array:
    return rho * np.mean([share_held(capacity, set_size) for set_size in range(2, 7)], axis=0)


class Rlwm(CuedModel):
    """Each choice comes from memory or from slowly learned values. Memory is used less in larger sets."""

    name = "rlwm"
    summary = "Slow reinforcement learning mixed with a working memory of limited capacity that decays"
    source = "Collins & Frank 2012, in the form of Collins 2025"
    task_type = SetSize
    needs = "blocks of stimuli whose set size varies"
    parameters = (
        Free("alpha", 0.05, 0, 1, description="learning rate of the values", margin=0.02, prior_sd=1.0),
        Free("rho", 0.85, 0, 1, description="weight of memory in a set that it can hold", margin=0.1),
        Free("capacity", 3.5, 1, 7, description="stimuli that memory can hold", margin=0.5, prior_sd=1.0),
        rate("decay", "share of each memory that is lost on every trial"),
        Free("lapse", 0.02, 0, 1, description="share of guesses", margin=0.02),
        Free(
            "neglect",
            0.5,
            0,
            1,
            description="share of both updates that is left out after an error; held at 0 unless freed",
            margin=0.1,
            held=0.0,
        ),
        Free(
            "stickiness",
            0.0,
            -1,
            1,
            description="value added to the key that was pressed last; held at 0 unless freed",
            margin=0.01,
            prior_sd=0.1,
            held=0.0,
        ),
    )
    constants = (Parameter("beta", 25.0, 0, 100, description="inverse temperature of both systems"),)
    derived = (
        Derived(
            "memory_reliance", ("rho", "capacity"), _reliance, 0.05, "memory's mean weight in sets of 2–6"
        ),
    )
    starts = 5

    def features(self, task: ChoiceTask, columns: Any) -> dict[str, np.ndarray]:
        return super().features(task, columns) | {"set_size": np.asarray(columns["set_size"], float)}

    def start(self, p: Values, size: Shape) -> State:
        return jnp.full(size, 1 / size[-1]), jnp.full(size, 1 / size[-1]), jnp.zeros(size[-1])

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        *tables, last = state
        bonus, weight = 0 if is_off(p.stickiness) else p.stickiness * last, _weight(p, trial)
        slow, quick = (softmax(p.beta * (pick(table, trial["stimulus"]) + bonus)) for table in tables)
        return jnp.log((1 - p.lapse) * (weight * quick + (1 - weight) * slow) + p.lapse / len(last))

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        values, memory, _ = state
        stimulus, reward = trial["stimulus"], trial["reward"]
        memory += p.decay * (1 / len(chosen) - memory)
        heeded = one_hot(stimulus, len(values))[:, None] * chosen * (1 - p.neglect * (1 - reward))
        value = (chosen * pick(values, stimulus)).sum()
        state = values + heeded * p.alpha * (reward - value), memory + heeded * (reward - memory), chosen
        return state, {"value": value, "prediction_error": reward - value, "memory_weight": _weight(p, trial)}


def _weight(p: Values, trial: Trial) -> Array:
    return p.rho * share_held(p.capacity, trial["set_size"], jnp)
