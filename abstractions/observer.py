"""The Bayesian accumulator's decision variables over time, and its mapping to the diffusion model."""

import functools
import math
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.backend import batched
from crosslevel.abstractions.layout import on_trials
from crosslevel.abstractions.model import Model, Values, get_model
from crosslevel.abstractions.models.bayesian_accumulator import (
    OVERSHOOT,
    BayesianAccumulator,
    belief,
    equivalent,
)
from crosslevel.abstractions.models.ddm import BOUNDARY, DRIFT, NON_DECISION, START
from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter, resolve
from crosslevel.core.plotting import colours, literal, panels
from crosslevel.core.seeds import stream

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASIC = BayesianAccumulator.name
MOST_SAMPLES = 5_000_000
"""The most steps times trials in one set of trajectories."""

_FEATURE = Parameter("feature", 1.0, -1000, 1000)
_DURATION = Parameter("duration", 1.0, 0.05, 30, "s")
_TRIALS = Parameter("trials", 1000, 1, 100_000)


def to_ddm(
    parameters: Mapping[str, float] | None = None, feature: float = 1.0, continuous: bool = False
) -> dict[str, float]:
    """Return the diffusion model that equals a basic Bayesian accumulator.

    Parameters
    ----------
    parameters : mapping, optional
        The accumulator's parameters and constants. The others keep their defaults.
    feature : float
        The stimulus: 1 for the upper alternative, −1 for the lower.
    continuous : bool
        By default the diffusion moves in steps of ``dt``, and the mapping is exact. With `continuous`, it
        allows for a step's overshoot, and gives the values for the model ``ddm``.

    Returns
    -------
    dict
        ``drift`` (per second, with unit noise), ``boundary``, ``start`` and ``non_decision`` (seconds).
    """
    p = checked(accumulator(BASIC), parameters)
    return {name: float(x) for name, x in equivalent(p, _FEATURE.check(feature), continuous).items()}


def from_ddm(parameters: Mapping[str, float], continuous: bool = False) -> dict[str, float]:
    """Return the basic Bayesian accumulator that equals a diffusion model, for a feature of 1.

    Parameters
    ----------
    parameters : mapping
        ``drift``, ``boundary``, ``start`` and ``non_decision``, and any constants of the accumulator.
    continuous : bool
        As for `to_ddm`.

    Returns
    -------
    dict
        ``noise``, ``bound``, ``prior`` and ``non_decision`` (seconds), and the constants.
    """
    constants = BayesianAccumulator.constants
    p = SimpleNamespace(**resolve((DRIFT, BOUNDARY, START, NON_DECISION, *constants), parameters, "ddm"))
    bound = p.diffusion * (p.boundary / 2 - continuous * OVERSHOOT * p.dt**0.5)
    start, delay = p.diffusion * p.boundary * (p.start - 0.5), p.non_decision - continuous * p.dt / 4
    if p.drift <= 0:
        raise InputError(
            "The observer drifts towards the stimulus, so drift must be positive. Swap the bounds."
        )
    if abs(start) >= bound or delay < 0:
        raise InputError("start or non_decision lies within a step of its limit. Move it, or lower dt.")
    return {
        "noise": 1 / (p.dt * p.drift),
        "bound": (1 + math.tanh(bound / 2)) / 2,
        "prior": (1 + math.tanh(start / 2)) / 2,
        "non_decision": delay,
    } | {constant.name: getattr(p, constant.name) for constant in constants}


def decisions(variable: str, path: np.ndarray, p: Values) -> tuple[np.ndarray, np.ndarray]:
    """Return each trial's choice (1 upper, 0 lower) and the samples that it took, by one variable's own rule.

    `path` is an entry of `BayesianAccumulator.observe`. A trial that is undecided at its end has NaN and the
    number of samples in it.
    """
    height = {"posterior": p.bound, "log posterior": np.log(p.bound), "log odds": belief(p)[1]}[variable]
    upper, lower = (np.concatenate([path, -path]) if variable == "log odds" else path)[:, 1:] >= height
    decided = (upper | lower).any(axis=0)
    step = np.where(decided, (upper | lower).argmax(axis=0), len(upper) - 1)
    return np.where(decided, upper[step, np.arange(len(step))], np.nan), step + 1


def walk(
    model: BayesianAccumulator,
    values: Mapping[str, float],
    features: np.ndarray,
    steps: int,
    seed: int,
    *keys: object,
) -> tuple[Values, dict[str, np.ndarray]]:
    """Return the parameters of a trial for each of `features`, and what `model` observes of its samples."""
    count = len(features)
    u = stream(seed, "variation", *keys).random((count, model.n_uniforms))
    p = SimpleNamespace(sign=1.0, **values)
    vars(p).update(_varied(model)({name: np.full(count, float(x)) for name, x in values.items()}, u))
    noise = stream(seed, "samples", *keys).standard_normal((steps, count))
    return p, model.observe(p, p.sign * features + p.dt**0.5 * p.noise * noise)


def trajectories(
    parameters: Mapping[str, float] | None = None,
    model: str | Model = BASIC,
    feature: float = 1.0,
    duration: float = 1.0,
    trials: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """Return the course of a Bayesian accumulator's three decision variables, with and without its bound.

    All see the same samples. With the bound, a variable stays where it was at the decision.

    Parameters
    ----------
    parameters : mapping, optional
        Parameters and constants. The others keep their defaults.
    model : str or Model
        ``bayesian-accumulator`` or one of its extensions.
    feature : float
        The stimulus: 1 for the upper alternative, or a go trial, and −1 for the lower.
    duration : float
        Seconds of accumulation.
    trials : int
        The trials to average over. With 1, the result is a single trial.
    seed : int

    Returns
    -------
    DataFrame
        ``variable, bounded, alternative, time, mean, low, high``, where ``time`` is in seconds from the start
        of accumulation, and ``low`` and ``high`` are the quartiles over trials.
    """
    observer, count = accumulator(model), _TRIALS.check(trials)
    values = vars(checked(observer, parameters))
    steps = round(_DURATION.check(duration) / values["dt"])
    if steps * count > MOST_SAMPLES:
        raise InputError(f"{count:,} trials of {steps:,} steps are too many. Lower trials or duration.")
    p, variables = walk(observer, values, np.full(count, _FEATURE.check(feature)), steps, seed)
    step, tables = np.arange(steps + 1), []
    for variable, free in variables.items():
        held = np.take_along_axis(free, np.minimum(step[:, None], decisions(variable, free, p)[1])[None], 1)
        for bounded, paths in ((True, held), (False, free)):
            for alternative, path in zip(("upper", "lower"), paths, strict=False):
                low, high = np.quantile(path, [0.25, 0.75], axis=1)
                names = {"variable": variable, "bounded": bounded, "alternative": alternative}
                course = {"time": step * p.dt, "mean": path.mean(axis=1), "low": low, "high": high}
                tables.append(pd.DataFrame(names | course))
    return pd.concat(tables, ignore_index=True)


def group_trajectories(solution: Any, **options: Any) -> pd.DataFrame:
    """Return `trajectories` at each condition's mean estimates, with its ``condition``, on the same noise."""
    design, units = solution.estimator.likelihood.design, solution.estimator.likelihood.units
    model, values, tables = accumulator(design.model), design.values(solution.z)[0], []
    for group in solution.groups:
        fitted = [unit for unit in group if units["n_trials"].iloc[unit]]
        if fitted:
            table = trajectories(_typical(solution, values, fitted), model, **options)
            tables.append(table.assign(condition=units["condition"].iloc[group[0]]))
    return pd.concat(tables, ignore_index=True)[["condition", *table.columns]]


def plot_trajectories(table: pd.DataFrame) -> Figure:
    """Draw `trajectories`: a column for each variable, with the bound above and without it below.

    Each ``condition``, if there are any, has a colour. The upper alternative is solid, with its quartiles
    shaded, and the lower is dashed.
    """
    table = table if "condition" in table else table.assign(condition="")
    conditions, variables = table["condition"].unique(), list(table["variable"].unique())
    colour = dict(zip(conditions, colours(len(conditions)), strict=True))
    figure, grid = panels(2 * len(variables), len(variables), sharex=True)
    for key, rows in table.groupby(["bounded", "variable", "condition", "alternative"], sort=False):
        bounded, variable, condition, alternative = key
        ax, upper = grid[variables.index(variable) + len(variables) * (not bounded)], alternative == "upper"
        name = literal(condition) if upper else None
        ax.plot(rows["time"], rows["mean"], "-" if upper else "--", color=colour[condition], label=name)
        if upper:
            ax.fill_between(
                rows["time"], rows["low"], rows["high"], color=colour[condition], alpha=0.15, lw=0
            )
        ax.set_title(f"{variable.capitalize()}, {'with the' if bounded else 'no'} bound", fontsize=10)
        ax.set_xlabel("" if bounded else "Accumulation (s)")
    if len(conditions) > 1:
        grid[-1].legend(frameon=False, fontsize="small")
    return figure


def accumulator(model: str | Model) -> BayesianAccumulator:
    """Return a model, once it is known to be a Bayesian accumulator."""
    if not isinstance(found := get_model(model), BayesianAccumulator):
        raise InputError(f"{found.name} has no posterior to follow. Use {BASIC}, or one of its extensions.")
    return found


def checked(model: Model, given: Mapping[str, float] | None) -> Values:
    """Return all of an accumulator's parameters and constants, with those `given` checked."""
    p = SimpleNamespace(**resolve((*model.parameters, *model.constants), given or {}, model.name))
    if not (0 < 1 - p.bound < p.prior < p.bound and p.noise > 0):
        raise InputError("The observer needs noise above 0, and 0 < 1 − bound < prior < bound. Change one.")
    return p


def _typical(solution: Any, values: np.ndarray, units: list[int]) -> dict[str, float]:
    """Return each parameter's mean over the trials of each of `units`, and then over them."""
    likelihood = solution.estimator.likelihood
    own = [
        on_trials(likelihood.design.layout, values[u], likelihood.observations(u)["term"], np) for u in units
    ]
    return {name: float(np.mean([np.mean(p[name]) for p in own]).round(12)) for name in own[0]}


@functools.lru_cache(maxsize=8)
def _varied(model: BayesianAccumulator) -> Callable:
    return batched(lambda p, u: model.vary(SimpleNamespace(**p), u))
