"""The diffusion model with bounds that start high and collapse."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crosslevel.abstractions import volterra
from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.diffusion import Density
from crosslevel.abstractions.knots import place_knots
from crosslevel.abstractions.model import Latents, Values
from crosslevel.abstractions.models import ddm
from crosslevel.abstractions.timed import LAPSES, Trial
from crosslevel.core.parameters import Parameter

_SHAPE = ("boundary", "surge", "surge_decay", "start")  # drift needs no solution of its own


def mean_separation(boundary: Array, surge: Array, decay: Array, window: Array) -> Array:
    """Return the mean separation over the first `window` seconds of accumulation."""
    return boundary - surge * decay / window * np.expm1(-window / decay)


class DdmCollapsing(ddm.Ddm):
    """The bounds are `boundary` + `surge` · exp(−t / `surge_decay`) apart after t seconds of accumulation."""

    name = "ddm-collapsing"
    summary = "Diffusion between bounds that a surge holds apart at first, and that then collapse"
    source = "after Ratcliff & Frank 2012"
    parameters = (
        ddm.DRIFT,
        ddm.BOUNDARY,
        ddm.START,
        ddm.NON_DECISION,
        Free("surge", 1.0, 0, 20, description="extra separation at first", margin=0.25, prior_sd=1.0),
        Free(
            "surge_decay",
            0.3,
            0.01,
            10,
            unit="s",
            description="time constant of the surge",
            margin=0.1,
            prior_sd=0.8,
        ),
        ddm.SV,
        ddm.ST,
        *LAPSES,
    )
    constants = (Parameter("window", 0.5, 0.001, 30, "s", "time over which threshold is averaged"),)
    derived = (
        Derived(
            "threshold",
            ("boundary", "surge", "surge_decay", "window"),
            mean_separation,
            0.1,
            "mean separation over the window, from the start of accumulation",
        ),
    )

    def gap(self, p: Values, t: Array, xp: Any = jnp) -> Array:
        return _bounds(p).gap(t, xp)

    def clock(self, p: Values, t: Array) -> Array:
        return _bounds(p).clock(t)

    def driftless(self, p: Values, trial: Trial, start: Array) -> Density:
        bounds = _bounds(p)
        solved = (
            (p.solutions, trial["weights"])
            if "weights" in trial
            else (volterra.solve(bounds)[None], jnp.ones(1))
        )
        return lambda t, upper: volterra.log_driftless(t, upper, bounds, *solved)

    def digest(self, data: dict[str, Any]) -> dict[str, Any]:
        """Also find the few settings of the bounds that have to be solved."""
        shaping = {name: rows for name, rows in data["term"].items() if name in _SHAPE}
        knots, weights = place_knots(shaping, len(data["trial"]["rt"]))
        return super().digest(data) | {"knots": knots, "weights": weights}

    def prepare(self, at: Callable, data: dict[str, Any], size: Any) -> tuple[Values, Trial, Latents]:
        jax, (p, trials, latents) = load_jax(), super().prepare(at, data, size)
        digest = data["digest"]
        # Parameters outside the bounds' shape are not read, so any one trial's rows will do for them.
        rows = jax.tree.map(lambda column: column[0], data["term"]) | digest["knots"]
        knots = (jnp.broadcast_to(value, digest["weights"].shape[1]) for value in _bounds(at(rows)))
        p.solutions = jax.vmap(volterra.solve)(volterra.Bounds(*knots))
        return p, trials | {"weights": digest["weights"]}, latents


def _bounds(p: Values) -> volterra.Bounds:
    return volterra.Bounds(*(getattr(p, name) for name in _SHAPE))
