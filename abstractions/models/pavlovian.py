"""Four nested models of learning to act or hold still, from the instrumental to the Pavlovian."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.choice import Chooser, rate
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.core.errors import InputError
from crosslevel.tasks import NONE, demands
from crosslevel.tasks.approach import GO, ApproachTask


def _sensitivity(name: str, what: str) -> Free:
    return Free(name, 5.0, 0, 100, description=f"worth of {what}, in log odds", margin=1.0, prior_sd=1.0)


ALPHA, SENSITIVITY = rate("alpha", "learning rate"), _sensitivity("sensitivity", "an outcome")
LAPSE = Free("lapse", 0.05, 0, 1, description="share of choices left to a coin", margin=0.03)
GO_BIAS = Free("go_bias", 0.3, description="log odds in favour of acting", margin=0.25, prior_sd=1.0)
PAVLOVIAN = Free(
    "pavlovian", 0.3, description="weight of the stimulus's value on acting", margin=0.1, prior_sd=0.6
)


class Instrumental(Chooser):
    """Learn the value of each action for each stimulus. The others of the family add to the urge to act."""

    name = "instrumental"
    summary = "Action values by the delta rule, with lapses: the Pavlovian family's baseline"
    source = "Guitart-Masip et al. 2012"
    parameters: tuple[Free, ...] = (ALPHA, SENSITIVITY, LAPSE)
    task_type = ApproachTask
    meets = (demands.TRANSFER,)
    needs = "a choice between acting and holding still"

    def urge(self, p: Values, value: Array) -> Array:
        """Return the log odds that are added to acting, given the value of what is shown."""
        return 0.0

    def worth(self, p: Values, reward: Array) -> Array:
        """Return what an outcome counts for."""
        return p.sensitivity * reward

    def size(self, task: Any) -> int:
        return task.n_stimuli

    def features(self, task: Any, columns: Any) -> dict[str, np.ndarray]:
        return dict(zip(("answered", "seen"), task.seen(columns), strict=True))

    def start(self, p: Values, size: int) -> State:
        """Return each stimulus's value of go, of nogo, and of itself."""
        return jnp.zeros(size), jnp.zeros(size), jnp.zeros(size)

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        go, nogo, value = state
        log_odds = (trial["answered"] * (go - nogo)).sum() + self.urge(p, (trial["seen"] * value).sum())
        chances = (1 - p.lapse) * load_jax().nn.sigmoid(jnp.stack([log_odds, -log_odds])) + p.lapse / 2
        return jnp.where(trial["shown"][GO] == NONE, 0, jnp.log(chances))

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        masks, worth = (*chosen[:, None] * trial["answered"], trial["seen"]), self.worth(p, trial["reward"])
        values = [(mask * part).sum() for mask, part in zip(masks, state, strict=True)]
        after = (
            part + mask * p.alpha * (worth - v) for part, mask, v in zip(state, masks, values, strict=True)
        )
        return tuple(after), {"stimulus_value": values[2], "prediction_error": worth - values[0] - values[1]}


class GoBias(Instrumental):
    """Add a constant urge to act."""

    name = "instrumental-bias"
    summary = "The same, with a constant bias to act"
    parameters: tuple[Free, ...] = (*Instrumental.parameters, GO_BIAS)

    def urge(self, p: Values, value: Array) -> Array:
        return p.go_bias


class Pavlovian(GoBias):
    """Add an urge to approach what predicts gain, and to freeze before what predicts loss."""

    name = "pavlovian"
    summary = "The same, and the value of what is shown prompts or checks action"
    parameters: tuple[Free, ...] = (*GoBias.parameters, PAVLOVIAN)

    def encode(self, task: Any, trials: Any) -> dict[str, np.ndarray]:
        outcomes = trials["reward"][trials["cue"] > 0] if demands.TRANSFER in task.demands else trials[:0]
        if len(outcomes) and outcomes.isna().all():
            raise InputError(
                f"{self.name} learns each cue's value from its outcomes, and these trials have none. "
                "Give the trials of the phase pavlovian too."
            )
        return super().encode(task, trials)

    def urge(self, p: Values, value: Array) -> Array:
        return p.go_bias + p.pavlovian * value


class SplitPavlovian(Pavlovian):
    """Let gains and losses count for different amounts."""

    name = "pavlovian-split"
    summary = "The Pavlovian model, with one sensitivity to reward and another to punishment"
    parameters = (
        ALPHA,
        _sensitivity("reward_sensitivity", "a gain"),
        _sensitivity("punishment_sensitivity", "a loss"),
        *Pavlovian.parameters[2:],
    )

    def worth(self, p: Values, reward: Array) -> Array:
        return jnp.where(reward > 0, p.reward_sensitivity, p.punishment_sensitivity) * reward
