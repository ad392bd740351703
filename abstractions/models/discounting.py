"""Two ways in which money loses value with delay."""

import math
from typing import Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.model import Trial, Values
from crosslevel.abstractions.preferences import PreferenceModel
from crosslevel.tasks.delay_discounting import OFFER, DelayDiscounting

BETA = Free("beta", 0.5, 0, 100, description="inverse temperature, for a unit of money", margin=0.15)


class Discounting(PreferenceModel):
    """A softmax of the two amounts, each times its `discount`."""

    task_type = DelayDiscounting
    needs = "amounts at stated delays"

    def discount(self, p: Values, days: Array) -> Array:
        """Return the share of an amount that is left after a delay."""
        raise NotImplementedError

    def features(self, task: Any, columns: Any) -> dict[str, np.ndarray]:
        offer = np.array([columns[name] for name in OFFER], float).T
        return {"amounts": offer[:, :2], "delays": offer[:, 2:]}

    def logits(self, p: Values, trial: Trial) -> Array:
        return p.beta * trial["amounts"] * self.discount(p, trial["delays"])


class Hyperbolic(Discounting):
    """Value falls fast at first, and ever more slowly."""

    name = "hyperbolic"
    summary = "Divides an amount by one plus a rate times its delay"
    source = "Mazur 1987"
    parameters = (
        Free(
            "log_k", math.log(0.013), description="natural log of the rate, per day", margin=0.4, prior_sd=2.0
        ),
        BETA,
    )
    derived = (Derived("k", ("log_k",), np.exp, 0.005, "the rate, per day"),)

    def discount(self, p: Values, days: Array) -> Array:
        return 1 / (1 + jnp.exp(p.log_k) * days)


class BetaDelta(Discounting):
    """Any wait costs a fixed share, and each day of it costs a little more."""

    name = "beta-delta"
    summary = "Discounts each day alike, and everything but the present once more"
    source = "after Laibson 1997"
    parameters = (
        Free(
            "present_bias",
            0.85,
            0,
            1,
            description="share of value that survives any wait; 1 is no bias",
            margin=0.05,
            prior_sd=1.0,
        ),
        Free("delta", 0.995, 0, 1, description="share that survives each day", margin=0.002),
        BETA,
    )

    def discount(self, p: Values, days: Array) -> Array:
        return jnp.where(days > 0, p.present_bias * p.delta**days, 1)
