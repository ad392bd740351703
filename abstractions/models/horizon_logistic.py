"""Directed and random exploration in the first free choice of the horizon task."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import Chooser, among
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.tasks.horizon import Horizon


def _points(name: str, default: float, description: str, prior_sd: float, low: float = -np.inf) -> Free:
    return Free(name, default, low, unit="points", description=description, margin=1.5, prior_sd=prior_sd)


class HorizonLogistic(Chooser):
    """A logistic function of the arms' observed means, with a bonus for the one that was drawn less often."""

    name = "horizon-logistic"
    summary = "An information bonus and decision noise, at a short horizon and at a long one"
    source = "after Wilson et al. 2014"
    parameters = (
        _points("bonus_short", 0.0, "worth of information with one choice to make", 8.0),
        _points("bonus_long", 5.0, "the same with six", 8.0),
        _points("noise_short", 4.0, "scale of the logistic with one choice to make", 0.8, low=0),
        _points("noise_long", 8.0, "the same with six", 0.8, low=0),
        _points("bias_short", 0.0, "preference for arm 2 with one choice to make", 4.0),
        _points("bias_long", 0.0, "the same with six", 4.0),
    )
    derived = (
        Derived("directed", ("bonus_long", "bonus_short"), np.subtract, 1.5, "rise of the bonus"),
        Derived("random", ("noise_long", "noise_short"), np.subtract, 1.5, "rise of the noise"),
    )
    task_type = Horizon
    needs = "games with a short or a long horizon"

    def features(self, task: Any, columns: Any) -> dict[str, np.ndarray]:
        return {"long": np.asarray(columns["horizon"]) > 1}

    def start(self, p: Values, size: int) -> State:
        """Return each arm's draws and points."""
        return jnp.zeros(size), jnp.zeros(size)

    def facts(self, state: State, trial: Trial) -> Trial:
        draws, points = state
        means = jnp.where(draws > 0, points / jnp.maximum(draws, 1), Horizon.process.centre)
        return {"advantage": means[1] - means[0], "information": jnp.sign(draws[0] - draws[1])}

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        bonus, noise, bias = (
            jnp.where(trial["long"], getattr(p, f"{name}_long"), getattr(p, f"{name}_short"))
            for name in ("bonus", "noise", "bias")
        )
        log_odds = (trial["advantage"] + bonus * trial["information"] + bias) / noise
        return among(jnp.stack([0, log_odds]), trial["shown"])

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        after = state[0] + chosen, state[1] + chosen * Horizon.full_reward * trial["reward"]
        return after, {name: trial[name] for name in ("advantage", "information")}
