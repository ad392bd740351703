"""Values learned by the delta rule, whose difference is the drift of a diffusion."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import ChoiceModel, choice_trial
from crosslevel.abstractions.declarations import Array, Derived, Free
from crosslevel.abstractions.diffusion import DiffusionModel
from crosslevel.abstractions.model import Latents, Model, State, Values
from crosslevel.abstractions.models import ddm
from crosslevel.abstractions.models.q_gain_loss import QGainLoss
from crosslevel.abstractions.models.q_learning import QLearning
from crosslevel.abstractions.timed import LAPSES, TimedAgent, Trial
from crosslevel.tasks import NONE, ChoiceTask, Epoch, Response

if TYPE_CHECKING:
    import pandas as pd

    from crosslevel.abstractions.simulation import Subjects

_DECISION = (
    Free(
        "scale",
        3.0,
        0,
        unit="1/s",
        description="drift for a unit difference in value",
        margin=0.5,
        prior_sd=1.0,
    ),
    ddm.BOUNDARY,
    ddm.NON_DECISION,
    ddm.SV,
    ddm.ST,
    *LAPSES,
)


class RlDdm(DiffusionModel):
    """The process starts midway, so it does not matter that the upper bound is the first channel's option."""

    name = "rl-ddm"
    summary = "Q-learning with rates for gains and losses; the difference in value drives a diffusion"
    source = "Pedersen, Frank & Biele 2017"
    learner: ChoiceModel = QGainLoss()
    parameters: tuple[Free, ...] = (*QGainLoss.parameters[:2], *_DECISION)
    constants = QLearning.constants
    derived: tuple[Derived, ...] = (*QGainLoss.derived, *ddm.Ddm.derived)
    task_type = ChoiceTask
    needs = "two options at a time, whose values do not depend on a stimulus"
    independent = False
    lanes, starts = 16, 6

    def can_do(self, task: Any) -> bool:
        plain = self.learner.can_do(task) and not task.cues and not task.demands
        return plain and len(task.display.channels) == 2

    def size(self, task: ChoiceTask) -> int:
        return self.learner.size(task)

    def start(self, p: Values, size: int) -> State:
        return self.learner.start(p, size)

    def encode(self, task: ChoiceTask, trials: pd.DataFrame) -> dict[str, np.ndarray]:
        choices = self.learner.encode(task, trials)
        return (
            choices
            | super().encode(task, trials)
            | {"upper": 1.0 * (choices["choice"] == choices["shown"][:, 0])}
        )

    def step(self, p: Values, state: State, trial: Trial) -> tuple[State, Array, Latents]:
        """Learn from a trial. Its likelihood is left to `evaluate`, which takes all trials at once."""
        learned, latents = self.learner.update(p, state, trial, len(state))
        return learned, 0.0, {"drift": _drift(p, state, trial["shown"]), **latents}

    def prepare(self, at: Callable, data: dict[str, Any], size: Any) -> tuple[Values, Trial, Latents]:
        latents = Model.evaluate(self, at, data, size)[1]
        return at(data["term"]), data["trial"] | {"drift": latents["drift"]}, latents

    def drift(self, p: Values, trial: Trial) -> Array:
        return trial["drift"]

    def act(self, p: Values, state: State, trial: Trial) -> tuple[Array, Array]:
        return super().act(p, state, trial | {"drift": _drift(p, state, trial["shown"])})

    def agent(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> TimedAgent:
        return _Agent(subjects, rngs)


class RlDdmOneRate(RlDdm):
    """The same, with one learning rate."""

    name = "rl-ddm-one-rate"
    summary = "Q-learning with one rate; the difference in value drives a diffusion"
    learner = QLearning()
    parameters = (QLearning.parameters[0], *_DECISION)
    derived = ddm.Ddm.derived


def _drift(p: Values, values: Array, shown: Array) -> Array:
    options = jnp.arange(len(values))
    return p.scale * (values * (1.0 * (options == shown[0]) - (options == shown[1]))).sum()


class _Agent(TimedAgent):
    _shown: Any = None

    def present(self, epoch: Epoch) -> Response:
        if epoch.reward is not None and self._shown is not None:
            reward = epoch.reward if epoch.active is None else np.where(epoch.active, epoch.reward, np.nan)
            self.subjects.step(choice_trial(self._shown, self._choice, reward))
        response = super().present(epoch)
        if epoch.respond:
            chosen = self._shown[np.arange(self.n_subjects), response.channel]
            self._choice: np.ndarray = np.where(response.channel == NONE, NONE, chosen)
        return response

    def decide(self, epoch: Epoch, trial: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        self._shown = epoch.options
        upper, rt = self.subjects.call("act", trial | {"shown": self._shown})
        return np.where(upper, 0, 1), rt
