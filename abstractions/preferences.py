"""Models that choose among stated offers, and learn nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import Chooser, among_many, on_offer
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.tasks import NONE, ChoiceTask

if TYPE_CHECKING:
    import pandas as pd


class PreferenceModel(Chooser):
    """A subclass declares its parameters, and writes `features`, to read the offers, and `logits`."""

    independent = True

    def logits(self, p: Values, trial: Trial) -> Array:
        """Return each option's preference. The choice is a softmax over those shown."""
        raise NotImplementedError

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        return among_many(self.logits(p, trial), trial["shown"])

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        return state, {}

    def generate(self, at: Callable, data: dict[str, Any], size: Any) -> tuple[Array]:
        """Return new choices on one subject's trials, from the numbers ``uniforms``."""

        def draw(p: Values, state: State, trial: Trial) -> tuple[State, Array]:
            policy = self.policy(p, state, trial)
            chances = jnp.where(on_offer(trial["shown"], len(policy)), jnp.exp(policy), 0).cumsum()
            return state, (chances > trial["uniform"] * chances[-1]).argmax()

        return self._scan(
            draw, at, data | {"trial": data["trial"] | {"uniform": data["uniforms"][:, 0]}}, size
        )

    def redrawn(self, task: ChoiceTask, trials: pd.DataFrame, choice: np.ndarray) -> pd.DataFrame:
        """Return the trials with the choices that `generate` gave. Missed trials stay so."""
        return task.chosen(trials, np.where(trials["choice"].isna(), NONE, choice))
