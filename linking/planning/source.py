"""A finished study's networks, scored and fitted again from the trials that it saved."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from crosslevel import abstractions
from crosslevel.abstractions.options import listed
from crosslevel.abstractions.summaries import estimates
from crosslevel.core.errors import InputError
from crosslevel.core.jobs import count_jobs
from crosslevel.core.names import load, unknown
from crosslevel.linking.behaviour import healthy, score_samples
from crosslevel.linking.estimator import Estimator, own_columns
from crosslevel.linking.groups import TASK_PREFIX
from crosslevel.linking.planning.sessions import Length
from crosslevel.linking.results import SimulationResult, reopen
from crosslevel.linking.study import ModelEntry
from crosslevel.linking.verdicts import names, select
from crosslevel.tasks import Task, get_task, read_trials

SCORES = "scores"
MIN_POOLED = 8
"""The networks in a group from which a pooled estimate's variation is taken."""
NETWORK = ["condition", "subject"]


@dataclass(frozen=True, eq=False)
class Source:
    """The result of `link` or `simulate`. A score goes by its name, and a parameter by ``MODEL:NAME``.

    Attributes
    ----------
    result : SimulationResult
    own : dict
        The user's own tasks and models, by name. A folder alone never has them imported.
    jobs : int
    notes : list of str
        What was left out, and why.
    """

    result: SimulationResult
    own: dict[str, Any]
    jobs: int
    notes: list[str] = field(default_factory=list)
    _read: dict[Any, list[tuple[Task, pd.DataFrame]]] = field(default_factory=dict)

    @classmethod
    def of(cls, study: str | os.PathLike | SimulationResult, own: Any, jobs: int | None) -> Self:
        """Open a result, and load the tasks and models that are listed in `own`."""
        result = reopen(study) if isinstance(study, str | os.PathLike) else study
        if not isinstance(result, SimulationResult):
            raise InputError("This is not a study. Give the folder or the result of `link` or `simulate`.")
        parts = [load("task or model", part, {}) if isinstance(part, str) else part for part in listed(own)]
        made = [part() if isinstance(part, type) else part for part in parts]
        if not all(isinstance(part, Task | abstractions.Model) for part in made):
            raise InputError("--own takes your own task or model, as module:name.")
        return cls(result, {part.name: part for part in made}, count_jobs(jobs))

    @property
    def files(self) -> list[Path]:
        """What saving must never replace."""
        return [self.result.folder / "trials.csv"] if self.result.folder else []

    def record(self) -> dict[str, Any]:
        """Return what tells this study from another, for ``run.json``."""
        settings = self.result.settings
        study = settings.get("study", {})
        known = {name: settings.get(name) for name in ("seed", "subjects", "given")}
        return known | {"name": study.get("name", "simulation"), "circuit": settings.get("circuit")}

    def tasks(self, wanted: Any) -> list[str]:
        """Return the labels of the tasks that are `wanted`, by default all."""
        known = list(self.result.settings["tasks"])
        for label in set(listed(wanted)).difference(known):
            raise unknown("task", str(label), known)
        return list(dict.fromkeys(listed(wanted))) or known

    def trials(self, label: str, conditions: Collection[str]) -> pd.DataFrame:
        """Return the healthy networks' trials of one task in some conditions."""
        trials = select(healthy(self.result.trials), task=label)
        return trials[trials["condition"].isin(list(conditions))]

    def task(self, label: str, condition: str = "") -> Task | None:
        """Return a task as one condition did it, or None if it is a user's own that was not given."""
        known, circuit = self.result.settings["tasks"][label], self.result.circuit
        task = self.own.get(known["name"]) or self.result.task(label)
        if task is None:
            return None
        of_circuit = [p.name for p in circuit.parameters] if circuit else []
        levels = self.result.settings.get("conditions", {}).get(condition, {})
        changes = {key.removeprefix(TASK_PREFIX): v for key, v in levels.items() if key not in of_circuit}
        task = get_task(task, **{k: v for k, v in (known["given"] | changes).items() if k in task.settings})
        return get_task(task, **task.settings)  # so that no setting is guessed from a short session

    def measures(self, labels: Sequence[str], wanted: Any) -> dict[str, list[str]]:
        """Return each task's measures that are `wanted`; by default, all that the study analysed."""
        found: dict[str, list[str]] = {label: [] for label in labels}
        every = self._measures[self._measures["task"].isin(labels)]
        for name in listed(wanted) or [""]:
            analysed = every["analysed"] & (not name or every["kind"] == name)
            rows = every[analysed | (every["measure"] == name) | (every["name"] == name)]
            if rows.empty:
                raise unknown("measure", str(name), [*every["measure"], *every["kind"]])
            for label, measure in zip(rows["task"], rows["measure"], strict=True):
                found[label] += [measure] * (measure not in found[label])
        return {label: own for label, own in found.items() if own}

    def models(self, label: str) -> list[str]:
        """Return the labels of the models that were fitted to a task, rivals included."""
        fitted = self.result.tables.get("parameters", pd.DataFrame(columns=["task", "model"]))
        return list(select(fitted, task=label)["model"].unique())

    def values(self, label: str, trials: pd.DataFrame, length: Length, measures: list[str]) -> pd.DataFrame:
        """Return a row for each network and a column for each of `measures`, in a session of `length`."""
        kept, networks = length.of(trials), pd.MultiIndex.from_frame(trials[NETWORK].drop_duplicates())
        kinds = select(self._measures, task=label).set_index("measure").loc[measures, "kind"].unique()
        parts = [pd.DataFrame(columns=[*NETWORK, "measure", "value"])]
        for kind in kinds:
            pooled = kind != SCORES and self.result.settings["models"][kind]["pooled"]
            try:
                if len(kept) == len(trials) and not pooled:
                    parts.append(select(self._saved, task=label, kind=kind))
                elif kind == SCORES:
                    scores = [task.score(rows) for task, rows in self._versions(label, trials, length)]
                    parts.append(pd.concat(scores).rename(columns={"score": "measure"}))
                else:
                    if pooled and networks.to_frame()["condition"].value_counts().min() < MIN_POOLED:
                        raise InputError(f"A pooled fit needs {MIN_POOLED} networks in each group.")
                    for fit in self.fits(label, kind, trials, length):
                        table = _shares(fit) if pooled else fit.parameters
                        parts.append(table.assign(measure=kind + ":" + names(table), value=table["estimate"]))
            except InputError as error:
                note = f"Left out {kind} in {label}, at one length or more. {error}"
                self.notes.extend({note}.difference(self.notes))
        values = pd.concat(parts).set_index([*NETWORK, "measure"])["value"].astype(float)
        return values.unstack("measure").reindex(index=networks, columns=measures)

    def fits(
        self, label: str, model: str, trials: pd.DataFrame, length: Length | None = None
    ) -> Iterator[abstractions.FitResult]:
        """Fit a model just as the study did, once for each version of the task."""
        entry = dict(self.result.settings["models"][model])
        name = entry["name"]
        if name not in self.own and name not in abstractions.MODELS:
            raise InputError(f"The model {name} is not bundled. Name it with --own module:name.")
        entry = {key: entry[key] for key in ModelEntry.model_fields if key in entry}
        stated = ModelEntry.model_validate(entry | {"name": self.own.get(name, name)})
        for task, rows in self._versions(label, trials, length):
            yield Estimator(stated, label, task, rows).fit(rows, self.result.settings["seed"], self.jobs)

    def _versions(
        self, label: str, trials: pd.DataFrame, length: Length | None
    ) -> Iterator[tuple[Task, pd.DataFrame]]:
        """Yield each version of a task with its trials, whose columns have the types that it expects."""
        conditions = tuple(trials["condition"].unique())
        if (key := (label, conditions, len(trials))) not in self._read:
            tasks = {condition: self.task(label, condition) for condition in conditions}
            if None in tasks.values():
                raise InputError("The task is not bundled. Name it with --own module:name.")
            versions = trials["condition"].map({condition: repr(task) for condition, task in tasks.items()})
            parts: list = [
                (tasks[rows["condition"].iloc[0]], rows) for _, rows in trials.groupby(versions, sort=False)
            ]
            self._read[key] = [
                (task, read_trials(own_columns(rows, task).reset_index(drop=True), task).trials)
                for task, rows in parts
            ]
        for task, rows in self._read[key]:
            yield task, length.of(rows) if length else rows

    @cached_property
    def _saved(self) -> pd.DataFrame:
        """Every score and estimate of the whole sessions."""
        parts = [score_samples(self.result.scores).assign(kind=SCORES, prefix="")]
        if len(fitted := self.result.tables.get("parameters", ())):
            parts.append(
                fitted.assign(kind=fitted["model"], prefix=fitted["model"] + ":", value=fitted["estimate"])
            )
        table = pd.concat(parts, ignore_index=True)
        table["name"] = names(table)
        return table.assign(measure=table["prefix"] + table["name"])

    @cached_property
    def _measures(self) -> pd.DataFrame:
        table = self._saved[["task", "kind", "name", "measure"]].drop_duplicates()
        settings = self.result.settings
        analysed = [
            name in settings.get("scores", {}).get(task, [name])
            if kind == SCORES
            else not settings["models"][kind]["rival"]
            for task, kind, name in table[["task", "kind", "name"]].itertuples(index=False)
        ]
        return table.assign(analysed=np.array(analysed, bool))


def _shares(fit: abstractions.FitResult) -> pd.DataFrame:
    """Return a value for each network of a pooled fit, whose mean is the estimate and varies as it does.

    It comes from how far counting that network twice moves the estimate, as in the study's bootstrap.
    """
    (solution,), tables = fit.solutions.values(), []
    likelihood = solution.estimator.likelihood
    quantities = likelihood.design.quantities()[["parameter", "term"]]
    for group in solution.groups:
        count, first = len(group), group[:1]
        moved = estimates(solution, solution.resample(group, np.arange(count)[:, None], False), first)
        reach = count * np.sqrt((count - 1) / max(count - solution.n_shared, 1))
        values = estimates(solution, solution.z[first], first) + reach * (moved - moved.mean(axis=0))
        table = likelihood.units.iloc[group][NETWORK].merge(quantities, how="cross")
        tables.append(table.assign(estimate=values.ravel()))
    return pd.concat(tables, ignore_index=True)
