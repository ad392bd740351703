"""``crosslevel simulate``: a circuit or an abstract model does a task."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
from pydantic import Field

from crosslevel import abstractions, circuits
from crosslevel.abstractions.options import get_models, listed
from crosslevel.core.errors import InputError
from crosslevel.core.jobs import count_jobs
from crosslevel.linking import behaviour, groups
from crosslevel.linking.cost import Cost, check_size, check_trials, rehearse
from crosslevel.linking.results import SimulationResult
from crosslevel.linking.runner import Cell, Run
from crosslevel.linking.schema import Section, place
from crosslevel.linking.study import MAX_CONDITIONS, MAX_RECORDED, MAX_SUBJECTS, Names
from crosslevel.tasks import Task, get_task


class _Request(Section):
    conditions: Names = Field(max_length=MAX_CONDITIONS)
    subjects: int = Field(ge=1, le=MAX_SUBJECTS)
    seed: int = Field(ge=0)
    engine: Literal["fused", "brian2"]
    record: int = Field(ge=0, le=MAX_RECORDED)


@overload
def simulate(task: str | Task, *, dry_run: Literal[False] = False, **options: Any) -> SimulationResult: ...
@overload
def simulate(task: str | Task, *, dry_run: Literal[True], **options: Any) -> Cost: ...
def simulate(  # type: ignore[misc]  # the overloads leave the options to this signature
    task: str | Task,
    *,
    circuit: Any = None,
    model: Any = None,
    conditions: str | Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    formulas: str | Sequence[str] = (),
    subjects: int = 20,
    seed: int = 0,
    engine: str | None = None,
    record: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    reuse: bool = False,
    dry_run: bool = False,
    progress: bool = True,
) -> SimulationResult | Cost:
    """Let a circuit or an abstract model do a task.

    Parameters
    ----------
    task : str or Task
    circuit, model : str or object
        One of the two: a bundled name, ``module:name``, or the object itself.
    conditions : sequence of str
        Conditions of the circuit, such as ``"pd-off"`` or ``"pd-off+d2-antagonist"``. Each is a group of
        its own. By default there is one, named after the circuit's `settings`, or else ``"healthy"``. A model
        may have conditions too, as ``parallel-rl`` has; they cannot be combined.
    settings : mapping
        Parameters of the circuit, the model or the task, and manipulations such as ``{"lesion.stn": 0.5}``.
        They apply to every group.
    formulas : sequence of str
        How a model's parameters depend on columns, as for `crosslevel.fit`. `settings` give the coefficients,
        as in ``{"boundary[z(theta)]": 0.1}``.
    subjects : int
        In each group.
    seed : int
    engine : {"fused", "brian2"}
        By default, ``"fused"``.
    record : int
        The trials of each phase to record from each group's first network. By default, 10.
    jobs : int, optional
        Worker processes; by default one for each core. The tables do not depend on it.
    scheduler : str or distributed.Client, optional
        A Dask scheduler's address, or a client, whose workers run the networks.
    out : path, optional
        A folder for the tables and the report. A run of a circuit resumes from it, and one with more subjects
        or conditions goes on from it.
    overwrite : bool
        Whether results with other settings in `out` may be replaced.
    reuse, dry_run : bool
        As for `crosslevel.link`.
    progress : bool

    Returns
    -------
    SimulationResult

    Examples
    --------
    >>> result = simulate("bandit", model="q-learning", settings={"alpha": 0.3}, subjects=5)
    >>> len(result.trials)
    800
    """
    if (circuit is None) == (model is None):
        raise InputError("Give either a circuit or a model to do the task, as in --circuit basal-ganglia.")
    if model is not None and (engine or record):
        raise InputError("--engine and --record go with a circuit. To change a model, use --set NAME=VALUE.")
    if model is not None and (scheduler is not None or reuse or dry_run):
        raise InputError("--scheduler, --reuse and --dry-run go with a circuit. A model needs none of them.")
    if model is None and formulas:
        raise InputError("--formula goes with a model. To change a circuit, use --set NAME=VALUE.")
    with place("simulate"):
        request = _Request.model_validate(
            {
                "conditions": conditions or [groups.DEFAULT_CONDITION],
                "subjects": subjects,
                "seed": seed,
                "engine": engine or "fused",
                "record": 10 if record is None else record,
            }
        )
    workers, task = count_jobs(jobs), get_task(task)
    doer: Any = circuits.get_circuit(circuit) if model is None else get_models([model], task)[0]
    declared = (*doer.parameters, *getattr(doer, "constants", ()))
    own, (of_task,) = groups.route(settings or {}, [task], declared, circuit=model is None)
    task = get_task(task, **of_task)
    tasks = {task.name: task}
    run: dict[str, Any] = {
        "command": "simulate",
        "seed": request.seed,
        "subjects": request.subjects,
        "given": own,
    }
    run["tasks"] = groups.describe_tasks(tasks)
    groups.distinct("condition", request.conditions, "For a larger group, raise --subjects.")
    if model is None:
        check_size(len(request.conditions), request.subjects)
        cells = [
            Cell(task.name, label, circuits.prepare(doer, task, name, own), request.record)
            for name in request.conditions
            for label in [name if conditions else groups.label("", own)]
        ]
        run |= {"engine": request.engine, "record": request.record} | groups.describe_circuit(doer, cells)
        running = Run(cells, run, workers, scheduler, out, overwrite, reuse, progress)
        if dry_run:
            return running.estimate()
        with running.started():
            tables = running.simulate() | {"design": groups.design(cells, own)}
            result = SimulationResult(run, tables | behaviour.describe(tables["trials"], tasks), doer)
            running.save(result)
        return result

    named = {name: doer.condition(name) for name in request.conditions} if conditions else {doer.name: {}}
    check_trials(rehearse(task)[0] * len(named) * request.subjects, request.subjects)
    trials = pd.concat(
        [
            abstractions.simulate_model(doer, task, of | own, request.subjects, request.seed, name, formulas)
            for name, of in named.items()
        ],
        ignore_index=True,
    )
    given = {key: np.asarray(value, float).tolist() for key, value in own.items()}
    usual = {p.name: p.default for p in declared} | {
        p.name: p.held for p in doer.parameters if p.held is not None
    }
    values = {name: usual | of | given for name, of in named.items()}
    run |= {"model": {"name": doer.name, "summary": doer.summary}, "conditions": values}
    run |= {"formulas": listed(formulas)} if formulas else {}
    trials.insert(0, "task", task.name)
    tables = {"trials": trials, "design": pd.DataFrame([{"condition": n} | v for n, v in values.items()])}
    result = SimulationResult(run, tables | behaviour.describe(trials, tasks))
    if out is not None:
        result.save(out, overwrite)
    return result
