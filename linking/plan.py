"""A study with every name and value checked, so that nothing is refused after simulation has begun."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosslevel import circuits
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.linking import groups
from crosslevel.linking.estimator import Estimator
from crosslevel.linking.runner import Cell, check_size
from crosslevel.linking.schema import flatten, pick, place
from crosslevel.linking.study import Expectation, Study
from crosslevel.tasks import NONE, Epoch, Response, Task, get_task


@dataclass(frozen=True)
class Plan:
    """What a study will do.

    Attributes
    ----------
    study : Study
    circuit : crosslevel.circuits.Circuit
    tasks : dict of str to Task
        By label.
    scores : dict of str to list of str
        The scores to analyse in each task.
    cells : list of Cell
    sweeps : dict
        For each factor, its level in each of its conditions.
    estimators : list of Estimator
        One for each model in each of its tasks.
    expected : list of Expectation
        With their task, model and factor filled in.
    given : dict
        The circuit settings that every group shares.
    """

    study: Study
    circuit: Any
    tasks: dict[str, Task]
    scores: dict[str, list[str]]
    cells: list[Cell]
    sweeps: dict[str, dict[str, float]]
    estimators: list[Estimator]
    expected: list[Expectation]
    given: dict[str, Any]

    def settings(self) -> dict[str, Any]:
        """Return everything that decides the results, for ``run.json``."""
        study = self.study
        told_below = {"circuit", "settings", "tasks", "factors", "models", "subjects", "seed", "engine"}
        return {
            "command": "link",
            "seed": study.seed,
            "subjects": study.subjects,
            "engine": study.engine,
            "given": self.given,
            "factors": {
                f.name: {"label": f.label or f.name, "levels": self.sweeps[f.name]} for f in study.factors
            },
            "tasks": groups.describe_tasks(self.tasks),
            "scores": self.scores,
            "models": {estimator.label: estimator.settings() for estimator in self.estimators},
            "study": study.model_dump(exclude=told_below),
        } | groups.describe_circuit(self.circuit, self.cells)


def make_plan(study: Study, changes: Mapping[str, Any]) -> Plan:
    """Check a study against its circuit, tasks and models. `changes` override their settings."""
    circuit = circuits.get_circuit(study.circuit)
    listed = []
    for index, entry in enumerate(study.tasks, 1):
        with place(f"tasks[{index}]"):
            listed.append(get_task(entry.name, **entry.settings))
    own, of_tasks = groups.route(flatten(changes), listed, circuit.parameters, circuit=True)
    labels = [entry.label or task.name for entry, task in zip(study.tasks, listed, strict=True)]
    groups.distinct("task", labels, "Give each use a `label`.")
    tasks = {label: get_task(task, **new) for label, task, new in zip(labels, listed, of_tasks, strict=True)}
    given = study.settings | own
    sweeps = {f.name: {f"{f.name}={level:g}": level for level in f.levels} for f in study.factors}
    cells = _cells(study, circuit, tasks, sweeps, given)

    scores = {}
    for entry, (label, task) in zip(study.tasks, tasks.items(), strict=True):
        with place(f"scores of {label}"):
            rows = _rehearse(task)
            possible = [*task.measures(rows), *task.statistics(rows), *task.contrasts]
            scores[label] = [pick("score", name, possible) for name in entry.scores] or possible
    estimators = []
    for index, model in enumerate(study.models, 1):
        with place(f"models[{index}]"):
            for label in dict.fromkeys(pick("task", name, tasks) for name in model.tasks or tasks):
                estimators.append(Estimator(model, label, tasks[label]))
    uses = {id(estimator.entry): estimator.label for estimator in estimators}
    groups.distinct("model", uses.values(), "Give each use a `label`.")
    conditions, expected = list(dict.fromkeys(cell.condition for cell in cells)), []
    for index, expectation in enumerate(study.expect, 1):
        with place(f"expect[{index}]"):
            expected.append(_complete(expectation, scores, estimators, list(sweeps), conditions))
    return Plan(study, circuit, tasks, scores, cells, sweeps, estimators, expected, given)


def _cells(
    study: Study,
    circuit: Any,
    tasks: Mapping[str, Task],
    sweeps: Mapping[str, Mapping[str, float]],
    given: Mapping[str, Any],
) -> list[Cell]:
    groups.distinct("factor", (factor.name for factor in study.factors), "Put all its levels in one list.")
    if clash := sorted(set(sweeps) & set(given)):
        raise InputError(
            f"{clash[0]} is swept, so it cannot also be set. Change the factor's `levels` instead."
        )
    wanted = [(label, "", {f: level}) for f in sweeps for label, level in sweeps[f].items()]
    for group in study.conditions:
        own = [f"{key}={value}" for key, value in group.settings.items()]
        wanted.append((group.label or _joined(group.name, *own), group.name, group.settings))
    groups.distinct("condition", (label for label, *_ in wanted), "Give each a `label` of its own.")
    check_size(len(wanted) * len(tasks), study.subjects)
    recorded = len(study.factors[0].levels) // 2 if study.factors else 0
    cells = []
    for task in tasks:
        for index, (label, name, settings) in enumerate(wanted):
            with place(f"group {label}" + f" of {task}" * (len(tasks) > 1)):
                experiment = circuits.prepare(
                    circuit, tasks[task], _joined(study.condition, name), {**given, **settings}
                )
            cells.append(Cell(task, label, experiment, study.record * (index == recorded)))
    return cells


def _joined(*conditions: str) -> str:
    return "+".join(filter(None, conditions)) or groups.DEFAULT_CONDITION


def _complete(
    expected: Expectation,
    scores: Mapping[str, list[str]],
    estimators: list[Estimator],
    factors: list[str],
    conditions: list[str],
) -> Expectation:
    """Check an expectation's names, and fill in those that can be left out."""
    filled = {"task": (task := pick("task", expected.task, scores))}
    if expected.score:
        pick("score", expected.score, scores[task])
    else:
        linked = {e.label: e for e in estimators if e.task_label == task and not e.entry.rival}
        filled["model"] = pick("model to link", expected.model, linked)
        for name in filter(None, (expected.parameter, expected.against)):
            pick("fitted parameter", name, linked[filled["model"]].names)
    if factors:
        if expected.condition or expected.versus:
            raise InputError("`condition` and `versus` go with a comparison. In a sweep, name the `factor`.")
        filled["factor"] = pick("factor", expected.factor, factors)
    elif expected.factor or expected.against:
        raise InputError("`factor` and `against` go with a sweep. In a comparison, name the `condition`.")
    else:
        pick("condition", expected.condition, conditions)
        if expected.versus or expected.parameter:
            others = (name for name in conditions if name != expected.condition)
            filled["versus"] = pick("condition for `versus`", expected.versus, others)
    return expected.model_copy(update=filled)


class _Guesser:
    """Answers at random, to show which scores a task gives."""

    n_subjects = 4

    def __init__(self) -> None:
        self.rng = stream(0, "rehearsal")

    def present(self, epoch: Epoch) -> Response:
        channel, rt = np.full(self.n_subjects, NONE), np.full(self.n_subjects, np.nan)
        if epoch.respond:
            shown = np.ones((self.n_subjects, 2)) if epoch.options is None else epoch.options != NONE
            channel = np.argmax(self.rng.random(shown.shape) + shown, axis=1)
            rt = self.rng.random(self.n_subjects) * epoch.duration
        return Response(channel, rt, {"dopamine": self.rng.random(self.n_subjects)})


def _rehearse(task: Task) -> pd.DataFrame:
    rngs = [stream(0, "rehearsal", subject) for subject in range(_Guesser.n_subjects)]
    return task.run(_Guesser(), rngs).assign(condition="rehearsal")
