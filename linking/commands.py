"""``score``, ``fit`` and ``recover``: the lower layers' functions, with task settings and a report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from crosslevel import abstractions, tasks
from crosslevel.abstractions.options import listed
from crosslevel.core.errors import UnhealthyError
from crosslevel.core.folders import write_file
from crosslevel.linking.behaviour import count_unhealthy
from crosslevel.linking.groups import TASK_PREFIX
from crosslevel.linking.report.commands import page_of


def score(
    files: Any, task: str | tasks.Task, *, settings: Mapping[str, Any] | None = None, **options: Any
) -> tasks.ScoreResult:
    """Compute a task's standard scores for each subject.

    Parameters
    ----------
    files : path, list of paths or DataFrame
    task : str or Task
    settings : mapping, optional
        Settings of the task, such as ``{"arms": 4}``.
    **options
        ``columns, recode, keep, out, overwrite``: see `crosslevel.tasks.score`. The folder `out` also gets
        a ``report.html``.
    """
    return _reported(tasks.score(files, _task(task, settings), **options), options)


def fit(
    files: Any,
    task: str | tasks.Task,
    models: Any,
    *,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> abstractions.FitResult:
    """Fit abstract models to the trials of people, circuits or models, and compare them.

    Parameters
    ----------
    files : path, list of paths or DataFrame
    task : str or Task
    models : str, Model or list of them
    settings : mapping, optional
        Settings of the task.
    **options
        ``method, fixed, shared, split, formulas, pooled, abc, sampler, covariates, checks, judging, latents,
        regressors, columns, recode, keep, seed, jobs, out, overwrite, progress, starts``: see
        `crosslevel.abstractions.fit`. The folder `out` also gets a ``report.html``, and for that the
        ``default`` checks are run too, unless `checks` include ``none``.

    Raises
    ------
    UnhealthyError
        If some trials are marked as coming from a network that was silent or ran away.
    """
    how = {name: options.get(name) for name in ("columns", "recode", "keep")}
    task = _task(task, settings)
    reading = tasks.read_trials(files, task, **how)
    if ill := count_unhealthy(reading.trials):
        raise UnhealthyError(
            f"{ill:,} of these networks fell silent or ran away, so their choices mean "
            "nothing. Fit only the others with --keep unhealthy=0, or in Python keep={'unhealthy': 0}."
        )
    checks = listed(options.get("checks"))
    if options.get("out") is not None and "none" not in checks:
        options["checks"] = ["default", *checks]
    return _reported(abstractions.fit(reading, task, models, **options), options)


def recover(
    task: str | tasks.Task, models: Any, *, settings: Mapping[str, Any] | None = None, **options: Any
) -> abstractions.RecoveryResult:
    """Simulate models with known parameters, and measure how well fitting finds them and the model.

    Parameters
    ----------
    task : str or Task
    models : str, Model or list of them
    settings : mapping, optional
        Settings of the task.
    **options
        ``subjects, groups, truth`` and the options of `fit`: see `crosslevel.abstractions.recover`. The
        folder `out` also gets a ``report.html``.
    """
    return _reported(abstractions.recover(_task(task, settings), models, **options), options)


def _task(task: str | tasks.Task, settings: Mapping[str, Any] | None) -> tasks.Task:
    return tasks.get_task(task, **{key.removeprefix(TASK_PREFIX): v for key, v in (settings or {}).items()})


def _reported[Reported](result: Reported, options: Mapping[str, Any]) -> Reported:
    if options.get("out") is not None:
        write_file(Path(options["out"]).expanduser() / "report.html", page_of(result).html())
    return result
