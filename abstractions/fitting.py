"""Fitting models to a trial table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from crosslevel.abstractions.design import Design
from crosslevel.abstractions.options import Options, get_models
from crosslevel.abstractions.results import FitResult
from crosslevel.abstractions.search import Search
from crosslevel.core.errors import InputError
from crosslevel.core.folders import claim
from crosslevel.core.jobs import count_jobs
from crosslevel.core.progress import track
from crosslevel.core.tables import write_table
from crosslevel.tasks import Task, get_task
from crosslevel.tasks.reading import Reading, read_trials


@dataclass(frozen=True)
class Fitter:
    """How a fit was made, so that checks can make it again on other trials.

    Attributes
    ----------
    task, models
        As they were given, before the trials or the task changed them.
    options : Options
    search : Search
    jobs : int
    how : mapping
        The options of `read_trials`.
    """

    task: Task
    models: Any
    options: Options
    search: Search
    jobs: int
    how: Mapping[str, Any]

    @property
    def pools_people(self) -> bool:
        """Whether each person's estimates borrow from the others'."""
        return bool(self.search.sampler)

    def designs(self, reading: Reading) -> list[Design]:
        """Return each model's terms on some trials, or refuse a model that cannot be fitted to them."""
        task, trials = reading.task, reading.trials
        designs = [Design(model, self.options, task, trials) for model in get_models(self.models, task)]
        self.search.check(designs)
        return designs

    def record(self, reading: Reading, designs: Sequence[Design]) -> dict[str, Any]:
        """Return the settings for ``run.json``."""
        settings = {"command": "fit", **reading.settings, "models": [d.model.name for d in designs]}
        return settings | self.search.record() | asdict(self.options)

    def fit(
        self, reading: Reading, designs: Sequence[Design] | None = None, progress: bool = False
    ) -> FitResult:
        """Fit every model to some trials."""
        designs = designs or self.designs(reading)
        solutions = [
            self.search.solve(design, reading.task, reading.trials, self.jobs, progress)
            for design in track(designs, "Fitting models", enabled=progress and not self.pools_people)
        ]
        result = self.search.result(reading, solutions, self.record(reading, designs))
        result.fitter = self
        return result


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
    sampler: Mapping[str, Any] | None = None,
    covariates: str | Sequence[str] | None = None,
    checks: str | Sequence[str] | None = None,
    judging: Mapping[str, Any] | None = None,
    latents: bool = False,
    regressors: Mapping[str, Any] | None = None,
) -> FitResult:
    """Fit models to trials, for each subject and condition. Learning restarts with each session.

    Parameters
    ----------
    data : path, list of paths or DataFrame
    task : str or Task
    models : str, Model or list of them
        `fixed`, `shared`, `split` and `formulas` apply to each model that has the parameter named.
    method : {"map", "ml", "hierarchical", "ep-abc"}
        Maximum a posteriori, under each parameter's declared prior; maximum likelihood; hierarchical Bayes;
        or, for a model of response times that does not learn, each subject's posterior by simulation.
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
        Places the starting points, and seeds the sampler and any simulations.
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
    sampler : mapping, optional
        For a hierarchical fit: ``chains, warmup, draws, rounds, acceptance, depth``.
    covariates : list of str, optional
        For a hierarchical fit, columns that differ between subjects: ``"age"``, or ``"alpha=age"``.
    checks : list of str, optional
        Checks to run and save with the fit, as its ``checks``: see `crosslevel.abstractions.judging.judge`.
    judging : mapping, optional
        That function's other settings, such as ``{"second": files, "second_task": name}``.
    latents : bool
        Save ``latents.csv`` in `out`.
    regressors : mapping, optional
        Save that, and a folder ``regressors``, given the ``onset, duration, scan_run, centre`` of
        `FitResult.export_regressors`.
    """
    task, how = get_task(task), {"columns": columns, "recode": recode, "keep": keep}
    options = Options.of(get_models(models, task), fixed, shared, split, pooled, formulas)
    search = Search.of(method, starts, seed, abc, sampler, covariates)
    fitter = Fitter(task, models, options, search, count_jobs(jobs), how)
    reading = read_trials(data, task, columns, recode, keep)
    designs, inputs, more, plan, events = fitter.designs(reading), [*reading.files], {}, None, None
    if checks or judging:
        from crosslevel.abstractions.judging.checks import Plan, Request

        plan = Plan.of(Request.of(fitter, reading, designs, **judging or {}), checks or "none")
        more["checks"] = plan.record()
        inputs += plan.request.second.files if plan.request.second else []
    if latents := latents or bool(regressors):
        if out is None:
            raise InputError(
                "latents and regressors are saved in out. Give it, or call the result's latents()."
            )
        for design in (design for design in designs if not design.model.has_likelihood):
            raise InputError(f"{design.model.name} has no latent variables of single trials to save.")
    if regressors:
        from crosslevel.abstractions.judging.imaging import Events

        events = Events.of(reading, designs, **regressors)
        more["regressors"] = asdict(events)
    if out is not None and not overwrite:
        claim(
            out, fitter.record(reading, designs) | more, inputs=inputs
        )  # refuse a used folder before the work
    result = fitter.fit(reading, designs, progress)
    result.settings, result.inputs = result.settings | more, inputs
    if out is None:
        result.checks = plan.run(result, progress) if plan else None
        return result
    with result.saving(out, overwrite) as folder:  # before the checks, which can take longer than the fit
        if latents:
            write_table(result.latents(), folder / "latents.csv")
        if events:
            events.write(result, folder / "regressors", result.designs, overwrite=True)
        if plan:
            result.checks = plan.run(result, progress)
            for name, table in result.checks.tables.items():
                write_table(table, folder / f"{name}.csv")
    return result
