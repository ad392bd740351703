"""A study with every name and value checked, so that nothing is refused after simulation has begun."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosslevel import circuits
from crosslevel.abstractions import get_model
from crosslevel.abstractions.schedules import rehearse
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.linking import groups
from crosslevel.linking.accounts import Accounts
from crosslevel.linking.estimator import Estimator
from crosslevel.linking.judging import Judging
from crosslevel.linking.observed import Observed
from crosslevel.linking.overlay import Overlay
from crosslevel.linking.runner import Cell, check_size
from crosslevel.linking.schema import flatten, pick, place
from crosslevel.linking.space import lay_out
from crosslevel.linking.study import ZERO, Expectation, Fitting, Group, Study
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
        For each factor, its level in each of its conditions: in all of them, if the factors change together.
    estimators : list of Estimator
        One for each model in each of its tasks.
    accounts : list of Accounts
        One for each task that has any.
    overlay : Overlay or None
    judging : Judging or None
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
    accounts: list[Accounts]
    overlay: Overlay | None
    judging: Judging | None
    expected: list[Expectation]
    given: dict[str, Any]

    @property
    def observed(self) -> dict[str, Observed]:
        """The part that is analysed of each task that is not analysed whole."""
        entries = zip(self.tasks, self.study.tasks, strict=True)
        return {label: entry.observed for label, entry in entries if entry.observed != Observed()}

    def settings(self) -> dict[str, Any]:
        """Return everything that decides the results, for ``run.json``."""
        study = self.study
        told_below = {"circuit", "settings", "tasks", "factors", "models", "subjects", "seed", "engine"}
        told_below |= {"design", "points"}
        accounts = [dict(entry) | {"name": get_model(entry.name).name} for entry in study.accounts]
        return {
            "command": "link",
            "seed": study.seed,
            "subjects": study.subjects,
            "engine": study.engine,
            "given": self.given,
            **({"design": study.design} if study.mapped else {}),
            "factors": {
                f.name: {"label": f.label or f.name, "levels": self.sweeps[f.name]}
                | ({"range": f.ends, "log": f.log, "rest": self._rest(f.name)} if study.mapped else {})
                for f in study.factors
            },
            "tasks": groups.describe_tasks(self.tasks),
            "scores": self.scores,
            **({"observed": {k: v.model_dump() for k, v in self.observed.items()}} if self.observed else {}),
            "models": {
                e.label: e.settings()
                | ({"recovery_size": study.recovery_size(e.entry.pooled)} if study.mapped else {})
                for e in self.estimators
            },
            "study": study.model_dump(exclude={*told_below, "accounts"}) | {"accounts": accounts},
        } | groups.describe_circuit(self.circuit, self.cells, _other_circuits(study))

    def _rest(self, factor: str) -> float | None:
        """Return a factor's value if it were left alone; None if that depends on a task or another factor."""
        if factor in self.cells[0].changes:
            values = [
                task.settings.get(factor.removeprefix(groups.TASK_PREFIX)) for task in self.tasks.values()
            ]
        else:
            task, condition = self.cells[0].experiment.task, groups.joined(self.study.condition)
            values = [circuits.prepare(self.circuit, task, condition, self.given).level(factor)]
        known = {float(value) for v in values if v is not None for value in np.ravel(v)}
        narrowed = "@" in factor and factor.partition("@")[0] in self.sweeps
        return known.pop() if len(known) == 1 and not narrowed else None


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
    groups.distinct("factor", (factor.name for factor in study.factors), "Put all its levels in one list.")
    points = lay_out(study)
    sweeps = {
        f.name: {label: row[f.name] for label, row in points.items() if f.name in row} for f in study.factors
    }
    cells = _cells(study, circuit, tasks, points, given)

    scores = {}
    for entry, (label, task) in zip(study.tasks, tasks.items(), strict=True):
        with place(f"scores of {label}"):
            rows = guess(task)
            possible = [*task.measures(rows), *task.statistics(rows), *task.contrasts]
            scores[label] = [pick("score", name, possible) for name in entry.scores] or possible
    estimators, own_cells = [], {label: [cell for cell in cells if cell.task == label] for label in tasks}
    others = _other_circuits(study).values()
    measures = {name: m for name, m in circuit.measures.items() if all(name in c.measures for c in others)}
    example = functools.cache(lambda task: _example(measures, (c.experiment.task for c in own_cells[task])))
    for index, model in enumerate(study.models, 1):
        with place(f"models[{index}]"):
            for label in _tasks_of(model, tasks):
                variants = {cell.condition: cell.experiment.task for cell in own_cells[label] if cell.changes}
                estimators.append(Estimator(model, label, tasks[label], example(label), variants))
    for entry, (label, task) in zip(study.tasks, tasks.items(), strict=True):
        with place(f"observed of {label}"):
            entry.observed.check(task, [e.model for e in estimators if e.task_label == label])
    with place("accounts"):
        groups.distinct("account", (entry.label for entry in study.accounts), "Give each its own `label`.")
        accounts = [
            Accounts(entries, label, [cell.experiment.task for cell in own_cells[label]], example(label))
            for label in tasks
            if (entries := [entry for entry in study.accounts if label in _tasks_of(entry, tasks)])
        ]
    with place("overlay"):
        populations = [measure.population for measure in measures.values()]
        overlay = Overlay(study.overlay, estimators, populations, bool(sweeps)) if study.overlay else None

    def guessed(label: str) -> pd.DataFrame:
        return _measured(measures, guess(tasks[label]).query(f"subject < {study.subjects}"))

    with place("judging"):
        judging = Judging(study.judging, estimators, cells, guessed) if study.judging else None
    uses = {id(estimator.entry): estimator.label for estimator in estimators}
    groups.distinct("model", uses.values(), "Give each use a `label`.")
    conditions, expected = list(dict.fromkeys(cell.condition for cell in cells)), []
    for index, expectation in enumerate(study.expect, 1):
        with place(f"expect[{index}]"):
            expected.append(_complete(expectation, scores, estimators, list(sweeps), conditions))
    return Plan(
        study, circuit, tasks, scores, cells, sweeps, estimators, accounts, overlay, judging, expected, given
    )


def _tasks_of(entry: Fitting, tasks: Mapping[str, Task]) -> list[str]:
    return list(dict.fromkeys(pick("task", name, tasks) for name in entry.tasks or tasks))


def _label(group: Group) -> str:
    other = circuits.get_circuit(group.circuit).name if group.circuit else ""
    return group.label or groups.label("+".join(filter(None, (other, group.name))), group.settings)


def _other_circuits(study: Study) -> dict[str, Any]:
    """Return the circuit of each group that names its own."""
    found = {}
    for index, group in enumerate(study.conditions, 1):
        if group.circuit:
            with place(f"conditions[{index}]"):
                found[_label(group)] = circuits.get_circuit(group.circuit)
    return found


def _cells(
    study: Study,
    circuit: Any,
    tasks: Mapping[str, Task],
    points: Mapping[str, Mapping[str, float]],
    given: Mapping[str, Any],
) -> list[Cell]:
    settled = {
        *given,
        *(prefix + key for t in tasks.values() for key in t.given for prefix in ("", groups.TASK_PREFIX)),
    }
    if clash := sorted({factor.name for factor in study.factors} & settled):
        raise InputError(
            f"{clash[0]} is swept, so it cannot also be set. Change the factor's `levels` instead."
        )
    wanted = [(label, "", levels) for label, levels in points.items()]
    others = _other_circuits(study)
    wanted += [(_label(group), group.name, group.settings) for group in study.conditions]
    groups.distinct("condition", (label for label, *_ in wanted), "Give each a `label` of its own.")
    check_size(len(wanted) * len(tasks), study.subjects)
    recorded = len(study.factors[0].levels) // 2 if study.factors and not study.mapped else 0
    cells = []
    for task in tasks:
        for index, (label, name, settings) in enumerate(wanted):
            with place(f"group {label}" + f" of {task}" * (len(tasks) > 1)):
                doer = others.get(label, circuit)
                own, changes = groups.route(settings, list(tasks.values()), doer.parameters, circuit=True)
                version = get_task(tasks[task], **changes[list(tasks).index(task)])
                condition = groups.joined(study.condition, name)
                experiment = circuits.prepare(doer, version, condition, {**given, **own})
            of_task = {key: value for key, value in settings.items() if key not in own}
            cells.append(Cell(task, label, experiment, study.record * (index == recorded), of_task))
    return cells


def _example(measures: Iterable[str], tasks: Iterable[Task]) -> pd.DataFrame:
    """Return trials with every column that a formula may use: the task's, and the circuit's measures."""
    versions = {repr(task): task for task in tasks}.values()
    return _measured(measures, pd.concat([rehearse(task)[0] for task in versions], ignore_index=True))


def _measured(measures: Iterable[str], table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: stream(0, name).lognormal(size=len(table)) for name in measures})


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
        if expected.versus == ZERO:
            if expected.parameter and expected.direction == "none":
                raise InputError('Against zero, a parameter\'s `direction` is "up" or "down".')
            filled["versus"] = ""
        elif expected.versus or expected.parameter:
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


def guess(task: Task, count: int = _Guesser.n_subjects) -> pd.DataFrame:
    """Return the trials of `count` subjects who answer at random."""
    agent = _Guesser()
    agent.n_subjects = count
    rngs = [stream(0, "rehearsal", subject) for subject in range(count)]
    return task.run(agent, rngs).assign(condition="rehearsal")
