"""Fitting models to a trial table by maximum a posteriori or maximum likelihood."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from crosslevel.abstractions.design import Design
from crosslevel.abstractions.options import Options, get_models
from crosslevel.abstractions.results import FitResult
from crosslevel.abstractions.search import Search
from crosslevel.core.folders import claim
from crosslevel.core.jobs import count_jobs
from crosslevel.core.progress import track
from crosslevel.tasks import Task, get_task
from crosslevel.tasks.reading import read_trials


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
