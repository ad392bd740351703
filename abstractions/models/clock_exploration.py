"""Response times in the clock task: Go and NoGo learning, and exploration that follows uncertainty."""

from typing import Any

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.latency import LatencyModel
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.tasks.clock import Clock

RATE = 0.1
"""Of the expected reward, and of the running time that parts fast responses from slow."""


class ClockExploration(LatencyModel):
    """The intended time is a sum of terms, none of whose learning depends on the parameters."""

    name = "clock-exploration"
    summary = "Speeds up after good surprises, slows after bad ones, and tries the more uncertain times"
    source = "Frank et al. 2009"
    parameters = (
        Free("baseline", 1.0, 0, 5, "s", "time before any other term", margin=0.1, prior_sd=0.7),
        Free("inertia", 0.3, 0, 1, description="weight of the last time", margin=0.05, prior_sd=1.0),
        Free("alpha_go", 0.2, 0, 5, "ms/point", "speeding by positive errors", margin=0.1, prior_sd=1.0),
        Free("alpha_nogo", 0.2, 0, 5, "ms/point", "slowing by negative errors", margin=0.1, prior_sd=1.0),
        Free("exploit", 0.3, 0, 10, "s", "pull of the kind that more often beats expectation", margin=0.2),
        Free(
            "best_pull",
            0.1,
            0,
            2,
            description="pull of the time of a recent best reward",
            margin=0.05,
            prior_sd=1.0,
        ),
        Free("explore", 2.0, 0, 100, "s", "pull of the more uncertain kind, fast or slow", margin=0.5),
        Free("noise", 0.7, 0, unit="s", description="standard deviation of a time", margin=0.1, prior_sd=0.5),
    )
    task_type = Clock
    needs = "a reward that depends on the time of the response"

    def size(self, task: Any) -> float:
        return task.deadline

    def start(self, p: Values, size: float) -> State:
        times = dict.fromkeys(("last", "running", "best", "mean"), jnp.array(size / 2))
        sums = dict.fromkeys(
            ("value", "go", "nogo", "change", "count", "total", "squares", "most"), jnp.zeros(())
        )
        return times | sums | {"wins": jnp.full(2, 1.01), "losses": jnp.full(2, 1.01)}  # fast, then slow

    def facts(self, state: State, trial: Trial) -> Trial:
        size = state["wins"] + state["losses"]
        mean = state["wins"] / size
        spread = jnp.sqrt(mean * (1 - mean) / (size + 1))
        uncertainty = spread[1] - spread[0]
        return {name: state[name] for name in ("last", "go", "nogo", "value")} | {
            "advantage": mean[1] - mean[0],
            "to_best": state["best"] - state["mean"],
            # Whoever has just moved towards the uncertain kind does not go further.
            "uncertainty": jnp.where(uncertainty * state["change"] > 0, 0, uncertainty),
        }

    def intended(self, p: Values, state: State, trial: Trial) -> Array:
        learned = (p.alpha_nogo * trial["nogo"] - p.alpha_go * trial["go"]) / 1000
        sought = (
            p.exploit * trial["advantage"] + p.best_pull * trial["to_best"] + p.explore * trial["uncertainty"]
        )
        return p.baseline + p.inertia * trial["last"] + learned + sought

    def learned(self, p: Values, state: State, trial: Trial) -> tuple[State, Latents]:
        rt, reward, error = trial["rt"], trial["reward"], trial["reward"] - trial["value"]
        count, total, squares = state["count"] + 1, state["total"] + reward, state["squares"] + reward**2
        spread = jnp.sqrt(jnp.maximum(squares - total**2 / count, 0) / jnp.maximum(count - 1, 1))
        most, kind = jnp.maximum(state["most"], reward), jnp.arange(2) == (rt > state["running"])
        after = {
            "last": rt,
            "running": state["running"] + RATE * (rt - state["running"]),
            "best": jnp.where((error > 0) & (reward >= most - spread), rt, state["best"]),
            "mean": state["mean"] + (rt - state["mean"]) / count,
            "value": state["value"] + RATE * error,
            "go": state["go"] + jnp.maximum(error, 0),
            "nogo": state["nogo"] + jnp.maximum(-error, 0),
            "change": jnp.where(count > 1, rt - state["last"], 0),
            "wins": state["wins"] + kind * (error > 0),
            "losses": state["losses"] + kind * (error <= 0),
        }
        after |= {"count": count, "total": total, "squares": squares, "most": most}
        return after, {"prediction_error": error, "relative_uncertainty": trial["uncertainty"]}
