"""What the models of the gambling tasks share."""

from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.choice import Chooser
from crosslevel.abstractions.declarations import Array
from crosslevel.abstractions.model import State, Trial, Values
from crosslevel.tasks import Task


class DeckModel(Chooser):
    """A model of choice among decks that are all on offer. Write `start`, `logits` and `learned`.

    A trial holds the net ``reward``, the ``log_size`` of that, and the size of the ``loss`` within it, all in
    the task's ``unit`` of money.
    """

    needs = "gains and losses of graded size"

    def logits(self, p: Values, state: State) -> Array:
        """Return each deck's preference. The choice is a softmax over them."""
        raise NotImplementedError

    def can_do(self, task: Task) -> bool:
        return super().can_do(task) and task.display.graded

    def outcome(self, reward: np.ndarray, loss: Any) -> dict[str, np.ndarray]:
        size = np.abs(np.nan_to_num(reward))
        return {"loss": np.nan_to_num(loss), "log_size": np.log(np.where(size > 0, size, 1))}

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        return load_jax().nn.log_softmax(self.logits(p, state))


def delta_rule(values: Array, chosen: Array, utility: Array, rate: Array) -> tuple[Array, dict[str, Array]]:
    """Move the chosen deck's value towards a utility. Return the values and the latent variables."""
    value = (chosen * values).sum()
    error = utility - value
    return values + chosen * (rate * error), {"value": value, "utility": utility, "prediction_error": error}


def power_of_three(exponent: Array) -> Array:
    """Return 3 to a power, by an exponential, which is quicker."""
    return jnp.exp(np.log(3) * exponent)
