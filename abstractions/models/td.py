"""Temporal-difference learning with a serial compound, as an account of dopamine in conditioning."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import rate
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, Model, State, Values
from crosslevel.tasks import NONE, Epoch, Response
from crosslevel.tasks.conditioning import Conditioning

if TYPE_CHECKING:
    import pandas as pd

    from crosslevel.abstractions.simulation import Subjects

STEP = 0.1  # seconds


class TemporalDifference(Model):
    """TD(0). Dopamine above baseline is `gain` times an epoch's summed error, plus normal `noise`."""

    name = "td"
    summary = "Temporal-difference errors over the time from cue to reward, fitted to dopamine responses"
    source = "after Schultz, Dayan & Montague 1997"
    parameters = (
        rate("alpha", "learning rate", 0.3),
        Free("gamma", 0.98, 0, 1, description="discount for each 0.1 s", margin=0.01),
        Free("gain", 1.0, 0, description="dopamine response to a unit error", margin=0.2, prior_sd=2.0),
        Free("noise", 0.1, 0, description="standard deviation of a response", margin=0.1, prior_sd=2.0),
    )
    task_type = Conditioning

    def size(self, task: Conditioning) -> tuple[int, ...]:
        return tuple(max(round(task.settings[epoch] / STEP), 1) for epoch in ("cue", "delay"))

    def start(self, p: Values, size: tuple[int, int]) -> State:
        """Return the weight of each time step of the cue epoch and of the delay."""
        return jnp.zeros(size[0]), jnp.zeros(size[1])

    def encode(self, task: Conditioning, trials: pd.DataFrame) -> dict[str, np.ndarray]:
        responses = np.column_stack(task.responses(trials))
        return _trial(trials["cue"].to_numpy(float), trials["reward"].to_numpy(float), responses)

    def step(self, p: Values, state: State, trial: dict[str, Array]) -> tuple[State, Array, Latents]:
        weights, split = jnp.concatenate(state), len(state[0])
        value = jnp.pad(trial["cue"] * weights, 1)  # nothing is expected before the cue or after the outcome
        error = (p.gamma * value[1:] - value[:-1]).at[-1].add(trial["reward"])
        weights = weights + p.alpha * trial["cue"] * error[1:]
        errors = {"cue": error[:split].sum(), "delay": error[split:-1].sum(), "outcome": error[-1]}
        residual = (trial["responses"] - p.gain * jnp.stack([errors["cue"], errors["outcome"]])) / p.noise
        log_p = -(trial["measured"] * (residual**2 / 2 + jnp.log(p.noise * math.sqrt(math.tau)))).sum()
        return (weights[:split], weights[split:]), log_p, {f"error_{name}": e for name, e in errors.items()}

    def agent(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> _Agent:
        return _Agent(subjects, rngs)


def _trial(cue: np.ndarray, reward: np.ndarray, responses: np.ndarray) -> dict[str, np.ndarray]:
    measured = ~np.isnan(responses)
    data = {"responses": np.nan_to_num(responses), "measured": measured, "observed": measured.any(axis=1)}
    return {"cue": cue, "reward": reward} | data


class _Agent:
    def __init__(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> None:
        self.subjects, self.rngs, self.n_subjects = subjects, rngs, len(rngs)

    def present(self, epoch: Epoch) -> Response:
        zeros = dopamine = np.zeros(self.n_subjects)
        if epoch.features:
            # Errors before the outcome do not depend on it, so those epochs look ahead and learn nothing.
            reward = zeros if epoch.reward is None else epoch.reward
            trial = _trial(epoch.features["cue"][:, 0], reward, np.zeros((self.n_subjects, 2)))
            errors = self.subjects.step(trial, learn=epoch.reward is not None)
            active = np.ones(self.n_subjects, bool) if epoch.active is None else epoch.active
            noise = [rng.normal() if on else 0.0 for rng, on in zip(self.rngs, active, strict=True)]
            p = self.subjects.values()
            dopamine = p["gain"] * errors[f"error_{epoch.name}"] + p["noise"] * noise
        return Response(np.full(self.n_subjects, NONE), zeros + np.nan, {"dopamine": dopamine})
