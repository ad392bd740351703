"""What every abstract model is: declared parameters, and one step that simulation and fitting share."""

import copy
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.abstractions.backend import LANES, load_jax, select
from crosslevel.abstractions.declarations import Array, Condition, Derived, Free
from crosslevel.core.errors import InputError
from crosslevel.core.names import load, unknown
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
    "evl": "crosslevel.abstractions.models.evl:Evl",
    "pvl-delta": "crosslevel.abstractions.models.pvl:PvlDelta",
    "pvl-decay": "crosslevel.abstractions.models.pvl:PvlDecay",
    "vpp": "crosslevel.abstractions.models.vpp:Vpp",
    "orl": "crosslevel.abstractions.models.orl:Orl",
    "rlwm": "crosslevel.abstractions.models.rlwm:Rlwm",
    "attentional-updating": "crosslevel.abstractions.models.attentional_updating:AttentionalUpdating",
    "cognitive-rl": "crosslevel.abstractions.models.cognitive_rl:CognitiveRl",
    "parallel-rl": "crosslevel.abstractions.models.parallel_rl:ParallelRl",
    "parallel-rl-weighted": "crosslevel.abstractions.models.parallel_rl:WeightedParallelRl",
    "c-ts": "crosslevel.abstractions.models.c_ts:ContextTaskSets",
    "mixture-of-experts": "crosslevel.abstractions.models.mixture_of_experts:MixtureOfExperts",
    "hybrid": "crosslevel.abstractions.models.hybrid:Hybrid",
    "hybrid-arbitration": "crosslevel.abstractions.models.hybrid:Arbitration",
    "pruning": "crosslevel.abstractions.models.pruning:Pruning",
    "options": "crosslevel.abstractions.models.options:Options",
    "horizon-logistic": "crosslevel.abstractions.models.horizon_logistic:HorizonLogistic",
    "clock-exploration": "crosslevel.abstractions.models.clock_exploration:ClockExploration",
    "kalman-bonus": "crosslevel.abstractions.models.kalman_bonus:KalmanBonus",
    "fixed-rate": "crosslevel.abstractions.models.fixed_rate:FixedRate",
    "volatile-kalman": "crosslevel.abstractions.models.volatile_kalman:VolatileKalman",
    "behrens": "crosslevel.abstractions.models.behrens:Behrens",
    "instrumental": "crosslevel.abstractions.models.pavlovian:Instrumental",
    "instrumental-bias": "crosslevel.abstractions.models.pavlovian:GoBias",
    "pavlovian": "crosslevel.abstractions.models.pavlovian:Pavlovian",
    "pavlovian-split": "crosslevel.abstractions.models.pavlovian:SplitPavlovian",
    "vigor": "crosslevel.abstractions.models.vigor:Vigor",
    "cost-benefit": "crosslevel.abstractions.models.cost_benefit:CostBenefit",
    "hyperbolic": "crosslevel.abstractions.models.discounting:Hyperbolic",
    "beta-delta": "crosslevel.abstractions.models.discounting:BetaDelta",
    "inequity-aversion": "crosslevel.abstractions.models.inequity_aversion:InequityAversion",
    "ddm": "crosslevel.abstractions.models.ddm:Ddm",
    "ddm-collapsing": "crosslevel.abstractions.models.ddm_collapsing:DdmCollapsing",
    "rl-ddm": "crosslevel.abstractions.models.rl_ddm:RlDdm",
    "rl-ddm-one-rate": "crosslevel.abstractions.models.rl_ddm:RlDdmOneRate",
    "ddm-go-nogo": "crosslevel.abstractions.models.ddm_go_nogo:DdmGoNoGo",
    "later": "crosslevel.abstractions.models.later:Later",
    "later-go-nogo": "crosslevel.abstractions.models.later:LaterGoNoGo",
    "later-antisaccade": "crosslevel.abstractions.models.later:LaterAntisaccade",
    "stop-race": "crosslevel.abstractions.models.stop_race:StopRace",
    "bayesian-accumulator": "crosslevel.abstractions.models.bayesian_accumulator:BayesianAccumulator",
    "bayesian-accumulator-extended": "crosslevel.abstractions.models.bayesian_accumulator:Extended",
    "bayesian-accumulator-lognormal": "crosslevel.abstractions.models.bayesian_accumulator:Lognormal",
}

Values = Any
"""One subject's parameters and constants on one trial, as attributes: ``p.alpha``."""
State = Any
"""What a subject has learned: an array, or a tuple or dict of arrays."""
Latents = dict[str, Array]
Trial = dict[str, Array]
"""What a model reads of one trial."""


class Model:
    """An abstract model. Most are written as a `ChoiceModel`, which needs less.

    Attributes
    ----------
    name, summary, source : str
    parameters : tuple of Free
    constants : tuple of Parameter
        Settings that can be given a value but are never fitted.
    derived : tuple of Derived
    defaults : mapping of str to float
        Defaults of single levels, such as ``drift[trial_type=nogo]``, that differ from their parameter's.
    conditions : mapping of str to Condition
    task_type : type
        The kind of task that the model can do.
    meets : tuple of str
        The `Task.demands` that it meets, besides those of its `task_type`.
    needs : str
        What it needs of a task, to explain a refusal.
    timed, independent : bool
        Whether it explains response times, and whether it learns nothing from trial to trial.
    has_likelihood : bool
        Whether it has one. If not, it can be fitted only from its simulations.
    explains : tuple of str
        The columns that no formula may read.
    perfect : float
        The log-likelihood of a response that is foreseen perfectly, for the pseudo-R².
    lanes, starts : int
        The subjects in each compiled call, and the starting points of a subject's fit.
    """

    name: str = ""
    summary: str = ""
    source: str = ""
    parameters: tuple[Free, ...] = ()
    constants: tuple[Parameter, ...] = ()
    derived: tuple[Derived, ...] = ()
    defaults: Mapping[str, float] = {}
    conditions: Mapping[str, Condition] = {}
    task_type: type[Task] = Task
    meets: tuple[str, ...] = ()
    needs = ""
    timed = independent = False
    has_likelihood = True
    explains: tuple[str, ...] = ()
    perfect = 0.0
    lanes, starts = LANES, 10

    def __init__(self) -> None:
        self.name = self.name or type(self).__name__

    def __repr__(self) -> str:
        return f"<model {self.name}: {', '.join(parameter.name for parameter in self.parameters)}>"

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

    def evaluate(self, at: Callable[[Any], Values], data: dict[str, Any], size: Any) -> tuple[Array, Latents]:
        """Return the log-likelihood and latent variables of each of one subject's trials, by scanning `step`.

        `data` holds the encoded ``trial``, the `digest`, and in ``term`` the rows from which `at` gives the
        parameters.
        """
        return self._scan(self.step, at, data, size)

    def facts(self, state: State, trial: Trial) -> Trial:
        """Return entries to add to a trial, which follow from earlier trials whatever the parameters.

        A fit works them out once, and the state from which they come then costs it nothing.
        """
        return {}

    def all_facts(self, at: Callable[[Any], Values], data: dict[str, Any], size: Any) -> Trial:
        """Return the `facts` of each of one subject's trials. The arguments are those of `evaluate`."""

        def step(p: Values, state: State, trial: Trial) -> tuple[State, Trial]:
            facts = self.facts(state, trial)
            return self.step(p, state, trial | facts)[0], facts

        return self._scan(step, at, data, size)[0]

    def _scan(self, function: Callable, at: Callable[[Any], Values], data: dict[str, Any], size: Any) -> Any:
        jax = load_jax()

        def step(state: State, row: dict) -> tuple[State, Any]:
            p = at(row["term"])
            if "restart" in row:
                state = select(row["restart"], self.start(p, size), state)
            state, *results = function(p, state, row["trial"])
            return state, tuple(results)

        first = self.start(at(jax.tree.map(lambda column: column[0], data["term"])), size)
        # Recomputing a step for its gradient is faster than storing what it computed.
        return jax.lax.scan(jax.checkpoint(step, prevent_cse=False), first, data | {"digest": {}})[1]

    def digest(self, data: dict[str, Any]) -> dict[str, Any]:
        """Return arrays to work out once from a subject's `data`. They may be padded with zeros."""
        return {}

    def regressors(self, task: Any) -> Mapping[str, str]:
        """Return the column, if any, that each parameter follows by default, as in ``drift ~ 0 + column``."""
        return {}

    def held(self, task: Any) -> dict[str, float]:
        """Return the parameters that are held, unless they are freed, and their values."""
        return {p.name: p.held for p in self.parameters if p.held is not None}

    def start_below(self, trial: dict[str, np.ndarray], off: Sequence[str]) -> Mapping[str, float]:
        """Return values above which no fit to a subject's trials should start, given the parameters `off`."""
        return {}

    def chance(self, encoded: dict[str, np.ndarray]) -> np.ndarray:
        """Return each trial's log-likelihood under guessing; NaN where that has no meaning."""
        return np.full(len(encoded["observed"]), np.nan)

    def agent(self, subjects: Subjects, rngs: Sequence[np.random.Generator]) -> Agent:
        """Return an agent that does the task by calling `step` through `subjects`."""
        raise NotImplementedError

    def condition(self, name: str) -> dict[str, float]:
        """Return the parameters that one of the model's `conditions` sets."""
        if not self.conditions:
            raise InputError(
                f"{self.name} has no conditions: most go with a circuit. To change it, use --set NAME=VALUE."
            )
        if name not in self.conditions:
            raise unknown(f"condition of {self.name}", name, self.conditions)
        found = self.conditions[name]
        return (self.condition(found.against) if found.against else {}) | dict(found.changes)

    def directions(self) -> pd.DataFrame:
        """Return ``condition, against, parameter, direction``: ``up`` or ``down`` for each change."""
        import pandas as pd

        rows, defaults = [], {p.name: p.default for p in self.parameters}
        for name, found in self.conditions.items():
            before = defaults | (self.condition(found.against) if found.against else {})
            rows += [
                (name, found.against, parameter, "up" if value > before[parameter] else "down")
                for parameter, value in found.changes.items()
            ]
        return pd.DataFrame(rows, columns=["condition", "against", "parameter", "direction"])

    def check_finite(self, numbers: np.ndarray) -> None:
        """Refuse to go on simulating once the model's numbers have overflowed."""
        if not np.isfinite(numbers).all():
            raise InputError(f"{self.name} gave numbers that are not finite. Try less extreme parameters.")

    def can_do(self, task: Task) -> bool:
        """Return whether the model can do a task."""
        return isinstance(task, self.task_type) and not self._unmet(task)

    def _unmet(self, task: Task) -> str:
        return task.unmet((*self.meets, *self.task_type.demands))

    def for_task(self, task: Task) -> Model:
        """Return the form that the model takes on a task that it can do."""
        return self

    def variant(self, **attributes: Hashable) -> Model:
        """Return a copy with other attributes: always the same one, as compiled code is kept by instance."""
        return _variant(self, **attributes)

    def check_task(self, task: Task) -> None:
        """Refuse a task that this model cannot do."""
        if not self.can_do(task):
            tasks = [name for name in TASKS if self.can_do(get_task(name))]
            models = [name for name in MODELS if get_model(name).can_do(task)]
            reason = self._unmet(task) or f"it needs {self.needs}" * bool(self.needs)
            raise InputError(
                f"{self.name} cannot do {task.name}{': ' * bool(reason)}{reason}. "
                f"It can do: {', '.join(tasks) or 'no bundled task'}. "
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
def _variant(model: Model, **attributes: Hashable) -> Model:
    vars(found := copy.copy(model)).update(attributes)
    return found


@functools.cache
def _instance(kind: type[Model]) -> Model:
    """Return one instance for each class, since compiled code is kept by instance."""
    return kind()
