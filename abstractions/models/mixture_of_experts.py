"""Experts that each see part of a stimulus, mixed by how well they have predicted reward."""

import itertools
import math
from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import inverse_temperature, one_hot
from crosslevel.abstractions.cued import CuedModel, Shape, pick, softmax
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.tasks import ChoiceTask

_STEEP = 20.0  # a mixture's favourite is a steep softmax of its policy, so that the likelihood has no jumps


class MixtureOfExperts(CuedModel):
    """A flat expert sees each subset of the cues. The hierarchical one lets the first cue pick one other."""

    name = "mixture-of-experts"
    summary = "Flat experts and a hierarchical one, which lets the context choose the dimension that counts"
    source = "after Frank & Badre 2012"
    needs = "stimuli with a context and at least two other dimensions"
    parameters = (
        inverse_temperature(10.0, margin=1.0),
        Free("zeta", 10.0, 0, 100, description="gain from credit to weight", margin=2.0, prior_sd=1.0),
        Free("hierarchy", 0.5, 0, 1, description="hierarchical expert's weight at equal credit", margin=0.1),
    )
    starts = 4

    def can_do(self, task: Any) -> bool:
        return super().can_do(task) and len(task.cues) > 2

    def features(self, task: ChoiceTask, columns: Any) -> dict[str, np.ndarray]:
        """Add ``seen``: the stimulus as each flat expert numbers it."""
        found, size = super().features(task, columns), np.array(self.size(task))
        seen = [np.ravel_multi_index(found["cues"].T[view], size[view]) for view in _views(len(size) - 1)]
        return found | {"seen": np.array(seen, np.int32).T}

    def start(self, p: Values, size: Shape) -> State:
        """Return Beta counts of each flat expert's rewards, and of the credit at each of three levels."""
        views = _views(len(size) - 1)
        rewards = [jnp.ones((math.prod(size[i] for i in view), 2, size[-1])) for view in views]
        return rewards, (jnp.ones((2, len(views))), jnp.ones((size[0], 2, len(size) - 2)), jnp.ones((2, 2)))

    def facts(self, state: State, trial: Trial) -> Trial:
        """Return each flat expert's mean rewards, and the mean credit of those and of the sub-experts."""
        rewards, (flat, within, _) = state
        means = [_mean(pick(counts, seen)) for counts, seen in zip(rewards, trial["seen"], strict=True)]
        return {
            "means": jnp.stack(means),
            "flat": _mean(flat),
            "within": _mean(pick(within, trial["cues"][0])),
        }

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        return jnp.log(_mixed(_weights(p, state), _mixtures(p, trial)))

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        (rewards, (flat, within, top)), means = state, trial["means"]
        outcome = jnp.stack([trial["reward"], 1 - trial["reward"]])[:, None]

        def credit(favourites: Array) -> Array:
            followed = (chosen * favourites).sum(axis=1)
            return outcome * followed + (1 - outcome) * (1 - followed)

        best = means == means.max(axis=1, keepdims=True)
        earned = credit(best / best.sum(axis=1, keepdims=True))
        rewards = [
            counts + one_hot(seen, len(counts))[:, None, None] * outcome * chosen
            for counts, seen in zip(rewards, trial["seen"], strict=True)
        ]
        within += one_hot(trial["cues"][0], len(within))[:, None, None] * earned[:, _paired(trial)]
        credits = flat + earned, within, top + credit(softmax(_STEEP * _mixtures(p, trial)))
        return (rewards, credits), {"hierarchical_weight": _weights(p, state)[1]}


def _views(n_cues: int) -> list[list[int]]:
    """Return the cues that each flat expert sees: each alone, then the first with each other, and so on."""
    return [list(view) for n in range(n_cues) for view in itertools.combinations(range(n_cues), n + 1)]


def _paired(trial: Trial) -> slice:
    """Return the flat experts that see the context and one other cue. The sub-experts share their counts."""
    return slice(len(trial["cues"]), 2 * len(trial["cues"]) - 1)


def _mixtures(p: Values, trial: Trial) -> Array:
    """Return the policy of the flat experts together, and that of the hierarchical expert."""
    policies = softmax(p.beta * trial["means"])
    levels = (trial["flat"], policies), (trial["within"], policies[_paired(trial)])
    return jnp.stack([_mixed(softmax(p.zeta * credit), own) for credit, own in levels])


def _weights(p: Values, state: State) -> Array:
    """Return the weights of the two `_mixtures`."""
    weights = jnp.stack([1 - p.hierarchy, p.hierarchy]) * jnp.exp(p.zeta * _mean(state[1][2]))
    return weights / weights.sum()


def _mean(counts: Array) -> Array:
    return counts[0] / (counts[0] + counts[1])


def _mixed(weights: Array, policies: Array) -> Array:
    return (weights[:, None] * policies).sum(axis=0)
