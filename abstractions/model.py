"""What every abstract model is: declared parameters, and one step that simulation and fitting share."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.names import load
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import TASKS, Agent, Task, get_task

if TYPE_CHECKING:
    import pandas as pd

    from crosslevel.abstractions.simulation import Subjects

MODELS = {
    "td": "crosslevel.abstractions.models.td:TemporalDifference",
    "q-learning": "crosslevel.abstractions.models.q_learning:QLearning",
    "q-gain-loss": "crosslevel.abstractions.models.q_gain_loss:QGainLoss",
    "actor-critic": "crosslevel.abstractions.models.actor_critic:ActorCritic",
    "opal": "crosslevel.abstractions.models.opal:Opal",
    "opal-star": "crosslevel.abstractions.models.opal_star:OpalStar",
}

Array = Any
"""A JAX array, for one subject."""
Values = Any
"""One subject's parameters and constants on one trial, as attributes: ``p.alpha``."""
State = Any
"""What a subject has learned: an array, or a tuple or dict of arrays."""
Latents = dict[str, Array]


@dataclass(frozen=True, kw_only=True)
class Free(Parameter):
    """A parameter that can be fitted.

    It is fitted on an unbounded scale: the logit of its place in a finite range, the log of its distance
    from a single bound, or its own value. Its prior is normal on that scale, with its median at `default`.

    Attributes
    ----------
    margin : float
        The largest change, in the parameter's unit, that counts as no effect.
    prior_sd : float
        The prior's standard deviation on the unbounded scale.
    """

    margin: float
    prior_sd: float = 1.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "default", float(self.default))
        if not (self.low < self.default < self.high and self.margin > 0 and self.prior_sd > 0):
            raise InputError(
                f"Declare {self.name} with a default strictly inside its range, since the prior is centred "
                "there, and with a positive margin and prior_sd."
            )

    def bounded(self, z: Array, xp: Any = np) -> tuple[Array, Array]:
        """Return the value at `z`, in prior standard deviations from the default, and its derivative."""
        step, below, above = self.prior_sd * z, self.default - self.low, self.high - self.default
        if math.isinf(below) and math.isinf(above):
            return self.default + step, xp.full_like(step, self.prior_sd)
        growth = xp.exp(xp.clip(step, -200, 200))
        if math.isinf(above):
            return self.low + below * growth, self.prior_sd * below * growth
        if math.isinf(below):
            return self.high - above / growth, self.prior_sd * above / growth
        odds, width = growth * below / above, self.high - self.low
        return self.low + width * (odds / (1 + odds)), self.prior_sd * width * odds / (1 + odds) ** 2


@dataclass(frozen=True)
class Derived:
    """A quantity that is computed from parameters and reported beside them.

    Attributes
    ----------
    name : str
    of : tuple of str
        The parameters that `compute` takes, in order, as arrays.
    compute : callable
    margin : float
        The largest change that counts as no effect.
    description : str
    """

    name: str
    of: tuple[str, ...]
    compute: Callable[..., Array]
    margin: float
    description: str = ""


class Model:
    """An abstract model. Most are written as a `ChoiceModel`, which needs less.

    Attributes
    ----------
    name, summary, source : str
    parameters : tuple of Free
    constants : tuple of Parameter
        Settings that can be given a value but are never fitted.
    derived : tuple of Derived
    task_type : type
        The kind of task that the model can do.
    """

    name: str = ""
    summary: str = ""
    source: str = ""
    parameters: tuple[Free, ...] = ()
    constants: tuple[Parameter, ...] = ()
    derived: tuple[Derived, ...] = ()
    task_type: type[Task] = Task

    def __init__(self) -> None:
        self.name = self.name or type(self).__name__

    def __repr__(self) -> str:
        return f"<model {self.name}: {', '.join(parameter.name for parameter in self.parameters)}>"

    @property
    def margins(self) -> dict[str, float]:
        """The no-effect margin of each parameter and derived quantity."""
        return {p.name: p.margin for p in self.parameters} | {d.name: d.margin for d in self.derived}

    def size(self, task: Any) -> Hashable:
        """Return whatever `start` needs to know about the task."""
        return None

    def start(self, p: Values, size: Any) -> State:
        """Return the state before the first trial of a session."""
        return ()

    def encode(self, task: Any, trials: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return what `step` reads, as finite arrays with a row for each trial.

        The entry ``observed`` marks the trials that count towards the likelihood. Histories are padded
        with zeros, which `step` must be able to take.
        """
        raise NotImplementedError

    def step(self, p: Values, state: State, trial: dict[str, Array]) -> tuple[State, Array, Latents]:
        """Return the next state, the log-likelihood of one trial, and its latent variables."""
        raise NotImplementedError

    def chance(self, encoded: dict[str, np.ndarray]) -> np.ndarray:
        """Return each trial's log-likelihood under guessing; NaN where that has no meaning."""
        return np.full(len(encoded["observed"]), np.nan)

    def agent(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> Agent:
        """Return an agent that does the task by calling `step` through `subjects`."""
        raise NotImplementedError

    def check_task(self, task: Task) -> None:
        """Refuse a task that this model cannot do."""
        if not isinstance(task, self.task_type):
            tasks = [name for name in TASKS if isinstance(get_task(name), self.task_type)]
            models = [name for name in MODELS if isinstance(task, get_model(name).task_type)]
            raise InputError(
                f"{self.name} cannot do {task.name}. It can do: {', '.join(tasks) or 'no bundled task'}. "
                f"Models for {task.name}: {', '.join(models) or 'none is bundled'}."
            )


def get_model(model: str | Model | type[Model]) -> Model:
    """Return a model, given a bundled name, ``module:name``, a subclass of `Model` or an instance."""
    found = load("model", model, MODELS) if isinstance(model, str) else model
    if isinstance(found, type) and issubclass(found, Model):
        found = _instance(found)  # type: ignore[arg-type]
    if not isinstance(found, Model):
        raise InputError(
            f"{model!r} is not a model. Write yours as a subclass of crosslevel.abstractions.ChoiceModel."
        )
    if not all(isinstance(parameter, Free) for parameter in found.parameters):
        raise InputError(f"Declare each parameter of {found.name} as a crosslevel.abstractions.Free.")
    return found


@functools.cache
def _instance(kind: type[Model]) -> Model:
    """Return one instance for each class, since compiled code is kept by instance."""
    return kind()
