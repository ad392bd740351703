"""``crosslevel link``: run a study from its file to its report."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any, Literal, overload

import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.jobs import count_jobs
from crosslevel.core.progress import step
from crosslevel.linking import accounts, analysis, behaviour, groups, maps, overlay
from crosslevel.linking.cost import Cost
from crosslevel.linking.estimator import COLUMNS
from crosslevel.linking.plan import Plan, make_plan
from crosslevel.linking.results import LinkResult
from crosslevel.linking.runner import Run
from crosslevel.linking.schema import place
from crosslevel.linking.space import Space
from crosslevel.linking.study import Study, load_study
from crosslevel.linking.verdicts import select
from crosslevel.linking.yardstick import Yardstick


@overload
def link(study: Any, *, dry_run: Literal[False] = False, **options: Any) -> LinkResult: ...
@overload
def link(study: Any, *, dry_run: Literal[True], **options: Any) -> Cost: ...
def link(  # type: ignore[misc]  # the overloads leave the options to this signature
    study: str | os.PathLike | Mapping[str, Any] | Study,
    *,
    settings: Mapping[str, Any] | None = None,
    subjects: int | None = None,
    seed: int | None = None,
    engine: str | None = None,
    record: int | None = None,
    people: str | os.PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    keep: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    reuse: bool = False,
    dry_run: bool = False,
    progress: bool = True,
) -> LinkResult | Cost:
    """Manipulate a circuit, fit abstract models to its behaviour, and measure which parameters move.

    Parameters
    ----------
    study : str, path, mapping or Study
        A bundled study's name, a TOML file, or the same keys in Python, where a circuit, task or model
        may be an object.
    settings : mapping
        Settings of the circuit or the tasks that replace the study's, such as ``{"dt": 0.25}``.
    subjects, seed, engine, record
        Replace the study's.
    people : path, optional
        People's trials on the study's task. The models' fit to them replaces the study's own yardstick.
    columns, recode, keep : mapping
        How to read that file; see `crosslevel.tasks.read_trials`.
    jobs : int, optional
        Workers; by default one for each core. The tables do not depend on it.
    scheduler : str or distributed.Client, optional
        A Dask scheduler's address, or a client, whose workers run the networks. Fitting stays here.
    out : path, optional
        A folder for the tables and the report. Each network is saved there as it finishes, so that the
        same call resumes an interrupted run, and one with more subjects or other models goes on from it.
    overwrite : bool
        Whether results with other settings in `out` may be replaced.
    reuse : bool
        Go on from `out` whatever has changed: its results move to ``earlier``, and the saved networks whose
        circuit, task, condition and seed are unchanged are used again.
    dry_run : bool
        Check everything and return the estimated `Cost`, without simulating or writing anything.
    progress : bool

    Returns
    -------
    LinkResult
    """
    reading = {"columns": columns or {}, "recode": recode or {}, "keep": keep or {}}
    if people is None and any(reading.values()):
        raise InputError(
            "--column, --recode and --keep say how to read people's trials. Give --people FILE too."
        )
    where = str(study) if isinstance(study, str | os.PathLike) else "Study"
    humans = None if people is None else [{"file": str(people)} | reading]
    study = load_study(study, subjects=subjects, seed=seed, engine=engine, record=record, people=humans)
    workers = count_jobs(jobs)
    with place(where):
        plan = make_plan(study, settings or {})
        yardstick = Yardstick(study.people, plan.estimators)
    files = [entry.file for entry in study.people if entry.file]
    run = Run(plan.cells, plan.settings(), workers, scheduler, out, overwrite, reuse, progress, files)
    if dry_run:
        return run.estimate()
    with run.started():
        on_people = yardstick.measure(study, workers, progress)
        tables = run.simulate()
        for label, observed in plan.observed.items():
            tables["trials"] = observed.of(tables["trials"], tables["trials"]["task"] == label)
        tables["design"] = groups.design(plan.cells, [*plan.given, *plan.sweeps])
        tables |= behaviour.describe(tables["trials"], plan.tasks)
        tables |= _analyse(plan, tables, workers, progress) | (on_people if study.models else {})
        tables |= _explain(plan, tables, workers, progress)
        result = LinkResult(run.settings, tables, plan.circuit)
        run.save(result)
    return result


def _analyse(
    plan: Plan, tables: Mapping[str, pd.DataFrame], jobs: int, progress: bool
) -> dict[str, pd.DataFrame]:
    study, trials, scores = plan.study, tables["trials"], tables["estimates"]
    networks = trials.drop_duplicates(["task", "subject", "condition"]).groupby(
        ["task", "condition"], sort=False
    )
    sizes = networks["unhealthy"].agg(n_subjects="size", n_unhealthy="sum").reset_index()
    parts = []
    for estimator in plan.estimators:
        mine = behaviour.healthy(select(trials, task=estimator.task_label))
        doing = "Fitting" if estimator.entry.rival else "Fitting and recovering"
        judge = None
        if plan.judging and estimator in plan.judging.estimators:
            judge = partial(plan.judging.judge, behaviour.healthy(trials))
        with step(f"{doing} {estimator.label}", progress):
            parts.append(estimator.analyse(mine, study, jobs, judge))
    found = {
        name: pd.concat(
            [part[name] for part in parts if name in part] or [pd.DataFrame(columns=columns)],
            ignore_index=True,
        )
        for name, columns in (COLUMNS if study.models else {}).items()
    } | (plan.judging.combine(parts) if plan.judging else {})

    analysed = [
        name in plan.scores[task] for task, name in zip(scores["task"], scores["parameter"], strict=True)
    ]
    estimates, levels = [scores.loc[analysed]], [sizes.assign(model="")]
    recovery = found.get("recovery_summary", pd.DataFrame(columns=analysis.RECOVERY))
    if study.models:
        samples = found.pop("samples")
        estimates += [found["estimates"]] if len(samples) else []
        found["dissociations"] = analysis.dissociations(samples, recovery, plan.sweeps, plan.expected)
    for estimator in plan.estimators:
        if not estimator.entry.rival:
            keys = {"task": estimator.task_label, "model": estimator.label}
            fits = select(found["comparison"], **keys).drop(columns=["n_subjects", *keys])
            levels.append(
                select(sizes, task=estimator.task_label).merge(fits, "left", "condition").assign(**keys)
            )
    found["estimates"] = pd.concat(estimates, ignore_index=True)
    made_of = {estimator.label: estimator.made_of for estimator in plan.estimators}
    space = Space.of(plan.settings()) if study.mapped else None
    every = pd.concat(levels, ignore_index=True)
    found |= analysis.conclude(
        found["estimates"], every, recovery, made_of, plan.sweeps, study.gates, plan.expected, space
    )
    if space:
        found |= {"health": sizes} | maps.survey({**tables, **found}, space, study.seed, progress)
    return found


def _explain(
    plan: Plan, tables: Mapping[str, pd.DataFrame], jobs: int, progress: bool
) -> dict[str, pd.DataFrame]:
    """Return the tables of the accounts and the overlay, for each sweep or for the comparison."""
    trials, parts = behaviour.healthy(tables["trials"]), []
    for factor, levels in (plan.sweeps or {"": dict.fromkeys(tables["design"]["condition"], 1.0)}).items():
        for rivals in plan.accounts:
            with step("Fitting the accounts", progress):
                mine = select(trials[trials["condition"].isin(list(levels))], task=rivals.task_label)
                parts.append((factor, rivals.compare(mine, plan.study.seed, jobs)))
        if plan.overlay and "activity" in tables:
            activity = behaviour.of_healthy(tables["activity"], trials)
            parts.append((factor, plan.overlay.compare(tables["parameters"], activity, levels)))
    wanted = (accounts.COLUMNS if plan.accounts else {}) | (overlay.COLUMNS if plan.overlay else {})
    return {
        name: pd.concat(
            [part[name].assign(manipulation=factor)[columns] for factor, part in parts if name in part]
            or [pd.DataFrame(columns=columns)],
            ignore_index=True,
        )
        for name, columns in wanted.items()
    }
