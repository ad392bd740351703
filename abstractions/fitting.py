"""Fitting models to a trial table by maximum a posteriori or maximum likelihood."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions import ep_abc_fit, stepped
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.estimation import Estimator, starting_points
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.options import Options, get_models
from crosslevel.abstractions.results import FitResult
from crosslevel.abstractions.uncertainty import Solution
from crosslevel.core.errors import InputError
from crosslevel.core.folders import claim
from crosslevel.core.jobs import count_jobs
from crosslevel.core.parameters import Parameter
from crosslevel.core.progress import track
from crosslevel.core.seeds import stream
from crosslevel.tasks import Task, get_task
from crosslevel.tasks.reading import read_trials

_METHOD = Parameter("method", "map", choices=("map", "ml", ep_abc_fit.METHOD))
_STARTS = Parameter("starts", 5, 1, 200)


@dataclass(frozen=True)
class Search:
    """How optima are sought: the method, the number of starting points and their seed."""

    method: str
    starts: int | None
    seed: int
    abc: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, method: str, starts: int | None, seed: int, abc: Mapping[str, Any] | None = None) -> Search:
        """Return the checked settings. Without `starts`, each model has its own number."""
        stream(seed)  # refuses a bad seed
        starts = None if starts is None else _STARTS.check(starts)
        method = _METHOD.check(str(method).lower())
        return cls(method, starts, seed, ep_abc_fit.checked(method, abc, starts))

    def check(self, designs: Sequence[Design]) -> None:
        """Refuse, before any is fitted, a model that the method cannot fit."""
        for design in designs:
            ep_abc_fit.check(design, self.method)

    def solve(self, design: Design, task: Task, trials: pd.DataFrame, jobs: int) -> Solution:
        """Fit one model to trials that have been checked."""
        likelihood = Likelihood(design, task, trials, jobs)
        units, model = likelihood.units, design.model.name
        if not likelihood.n_responses:
            raise InputError(
                f"No trial has a response for {model} to fit. Check the columns and their codes."
            )
        groups = list(units.groupby("condition", sort=False).indices.values())
        if self.abc:
            return ep_abc_fit.solve(likelihood, groups, self.seed, **self.abc)
        pooled = design.n_shared == len(design.free)
        # A pooled likelihood has fewer local optima.
        count = self.starts or (-(-design.model.starts // 2) if pooled else design.model.starts)
        # One subject's second optimum often lies far out, such as a tiny learning rate with a large beta.
        spread = 1.0 if pooled else 2.0
        starts = starting_points(count, len(design.free), spread, stream(self.seed, "starts"))
        find = stepped.find if stepped.terms(design) else Solution.find
        solution = find(Estimator(likelihood, float(self.method == "map")), groups, starts)
        if len(failed := units[~np.isfinite(solution.cost)]):
            raise InputError(
                f"The likelihood of {model} is not finite for subject {failed['subject'].iloc[0]} from any "
                "start. Check the fixed values"
                + ", such as a non_decision above the fastest response," * design.model.timed
                + " and, in your own model, divisions and logarithms."
            )
        return solution


def fit(
    data: Any,
    task: str | Task,
    models: Any,
    method: str = "map",
    fixed: Mapping[str, float] | None = None,
    shared: str | Sequence[str] | None = None,
    split: Mapping[str, str] | None = None,
    pooled: bool = False,
    columns: Mapping[str, str] | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    keep: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
    starts: int | None = None,
    formulas: str | Sequence[str] | None = None,
    abc: Mapping[str, Any] | None = None,
) -> FitResult:
    """Fit models to trials, for each subject and condition. Learning restarts with each session.

    Parameters
    ----------
    data : path, list of paths or DataFrame
    task : str or Task
    models : str, Model or list of them
        `fixed`, `shared`, `split` and `formulas` apply to each model that has the parameter named.
    method : {"map", "ml", "ep-abc"}
        Maximum a posteriori, under each parameter's declared prior; maximum likelihood; or, for a model of
        response times that does not learn, each subject's posterior from simulations alone.
    fixed : mapping, optional
        Values to hold, such as ``{"beta": 3}`` or ``{"rho[phase=train]": 0}``.
    shared : list of str, optional
        Parameters that take one value for all subjects of a condition.
    split : mapping, optional
        Parameters that take a value for each level of a column, such as ``{"rho": "phase"}``.
    pooled : bool
        Share every parameter.
    columns, recode, keep : mapping, optional
        How to read the data: see `crosslevel.tasks.read_trials`.
    seed : int
        Places the starting points, or seeds the simulations of ep-abc.
    jobs : int, optional
        Threads; by default one for each core. Results do not depend on it.
    out : path, optional
        A folder to save the tables in.
    overwrite : bool
        Replace results with other settings in `out`.
    progress : bool
    starts : int, optional
        Starting points for each fit: by default the model's own number, 4 to 10, or half if pooled.
    formulas : list of str, optional
        How parameters depend on columns, such as ``"boundary ~ conflict * z(theta)"``. ``z()`` standardises
        within each subject and condition. Slopes are on the parameter's unbounded scale.
    abc : mapping, optional
        For ep-abc: ``tolerance`` in seconds, by default a sixteenth of each subject's interquartile range of
        times, and the most ``simulations`` a subject (50 million).
    """
    task = get_task(task)
    models = get_models(models, task)
    options = Options.of(models, fixed, shared, split, pooled, formulas)
    search, threads = Search.of(method, starts, seed, abc), count_jobs(jobs)
    reading = read_trials(data, task, columns, recode, keep)
    designs = [Design(model, options, reading.task, reading.trials) for model in models]
    search.check(designs)
    settings = {"command": "fit", **reading.settings, "models": [model.name for model in models]}
    settings |= asdict(search) | asdict(options)
    if out is not None and not overwrite:
        claim(out, settings, inputs=reading.files)  # refuse a used folder before the work
    solutions = [
        search.solve(design, reading.task, reading.trials, threads)
        for design in track(designs, "Fitting models", enabled=progress)
    ]
    result = FitResult(reading, solutions, settings)
    if out is not None:
        result.save(out, overwrite)
    return result
