"""A Kalman filter for each arm of a bandit, with a bonus for uncertainty."""

from typing import Any

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import Chooser, among
from crosslevel.abstractions.declarations import Array, Free
from crosslevel.abstractions.model import Latents, State, Trial, Values
from crosslevel.tasks import demands
from crosslevel.tasks.restless_bandit import GaussianBandit, Process


class KalmanBonus(Chooser):
    """The learner knows how the task's means drift and how noisy its payoffs are. Values are in points."""

    name = "kalman-bonus"
    summary = "Tracks each arm's mean and uncertainty, and is drawn to the uncertain ones"
    source = "after Daw et al. 2006"
    parameters = (
        Free("beta", 0.15, 0, 10, description="inverse temperature, for a point", margin=0.03, prior_sd=1.0),
        Free("bonus", 0.5, description="worth of a point of standard deviation", margin=0.25, prior_sd=1.0),
        Free("stickiness", 0.0, description="log odds added to the last choice", margin=0.3, prior_sd=1.0),
    )
    task_type = GaussianBandit
    meets = (demands.NEW_OPTIONS,)
    needs = "arms that pay points around a mean"

    def size(self, task: Any) -> Process:
        return task.process

    def start(self, p: Values, size: Process) -> State:
        beliefs = {"mean": size.centre, "variance": size.spread**2, "last": 0.0}
        return {name: jnp.full(size.arms, value) for name, value in beliefs.items()} | {
            "process": jnp.array(size)
        }

    def facts(self, state: State, trial: Trial) -> Trial:
        return {"mean": state["mean"], "uncertainty": jnp.sqrt(state["variance"]), "last": state["last"]}

    def policy(self, p: Values, state: State, trial: Trial) -> Array:
        value = trial["mean"] + p.bonus * trial["uncertainty"]
        return among(p.beta * value + p.stickiness * trial["last"], trial["shown"])

    def learned(self, p: Values, state: State, trial: Trial, chosen: Array) -> tuple[State, Latents]:
        (_, centre, _, decay, drift, noise), variance = state["process"], state["variance"]
        gain = chosen * variance / (variance + noise**2)
        error = GaussianBandit.full_reward * trial["reward"] - (chosen * state["mean"]).sum()
        after = {
            "mean": centre + decay * (state["mean"] + gain * error - centre),
            "variance": decay**2 * (1 - gain) * variance + drift**2,
            "last": chosen,
        }
        uncertainty = (chosen * trial["uncertainty"]).sum()
        return state | after, {
            "prediction_error": error,
            "learning_rate": gain.sum(),
            "uncertainty": uncertainty,
        }
