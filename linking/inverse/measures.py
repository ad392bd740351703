"""The scores and fitted parameters by which a study's networks and people are compared."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from crosslevel.abstractions import MODELS
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.linking.behaviour import healthy
from crosslevel.linking.estimator import Estimator, own_columns
from crosslevel.linking.observed import Observed
from crosslevel.linking.plan import guess
from crosslevel.linking.report.words import listed
from crosslevel.linking.results import LinkResult
from crosslevel.linking.schema import pick, place
from crosslevel.linking.study import ModelEntry
from crosslevel.linking.verdicts import names, select
from crosslevel.tasks import Reading, Task, get_task
from crosslevel.tasks.base import WHO

GUESSERS = 200


class Measurer:
    """One task of a finished study, with the scores and models that the study applied to it.

    Parameters
    ----------
    study : LinkResult
    task : str or Task, optional
        The label of one of the study's tasks or, if that is a user's own, the task itself.
    wanted : sequence of str
        Measures, or models for all of theirs. By default, all.

    Attributes
    ----------
    label : str
    task : Task
    observed : Observed
    trials : DataFrame
        Of the healthy networks.
    notes : list of str
    """

    def __init__(self, study: LinkResult, task: str | Task | None, wanted: Sequence[str]) -> None:
        self._study, self._wanted, self.notes = study, list(wanted), list[str]()
        self.label, self.task = _task(study, task)
        self.observed = Observed.model_validate(study.settings.get("observed", {}).get(self.label, {}))
        self.trials = own_columns(select(healthy(study.trials), task=self.label), self.task)
        self._scores = study.settings["scores"][self.label]
        self._estimators = list(self._models())
        known = [*self._scores, *(name for e in self._estimators for name in (e.label, *_measures(e)))]
        for name in set(wanted) - set(known):
            raise unknown("measure", name, known)
        self._estimators = [e for e in self._estimators if any(map(self._is_wanted, _measures(e)))]

    def measure(self, reading: Reading, jobs: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the networks' measures and the people's, with a row for each subject and condition."""
        settings, seed = self._study.settings, self._study.settings["seed"]
        ours, theirs = (
            [select(healthy(self._study.scores), task=self.label)],
            [reading.task.score(reading.trials)],
        )
        ours, theirs = ([part[part["score"].isin(self._scores)] for part in side] for side in (ours, theirs))
        for estimator in self._estimators:
            try:
                fitted = estimator.fit(reading, seed, jobs)
            except InputError as error:  # as when a formula uses a neural measure
                self.notes.append(f"Left out {estimator.label}, which cannot be fitted to people: {error}")
                continue
            theirs += _fitted(estimator.label, fitted.parameters, fitted.fits)
            if settings["models"][estimator.label]["pooled"]:  # the study has no fit of a single network
                fitted = estimator.fit(self.trials, seed, jobs)
                ours += _fitted(estimator.label, fitted.parameters, fitted.fits)
            else:
                saved = (self._study.parameters, self._study.fits)
                ours += _fitted(
                    estimator.label, *(select(t, task=self.label, model=estimator.label) for t in saved)
                )
        networks, people = self._wide(ours, self.trials), self._wide(theirs, reading.trials)
        # A measure that hardly ever varies, as omissions may not, has no spread to judge anyone by.
        networks = networks.loc[
            :, [own.value_counts().max() <= 0.9 * len(own) for _, own in networks.items()]
        ]
        networks = networks.loc[:, ~networks.round(9).T.duplicated()]
        if len(patchy := networks.columns[networks.isna().mean() > 0.05]):
            self.notes.append(f"Left out {listed(patchy)}, which over 5% of the networks lack.")
        if (networks := networks.drop(columns=patchy).dropna()).empty:
            raise InputError("No measure varies between the study's healthy networks. Use other measures.")
        return networks, people.reindex(columns=networks.columns)

    def guessers(self) -> pd.DataFrame:
        """Return the scores of subjects who choose at random, without those that need response times."""
        trials = self.observed.model_copy(update={"rt": False}).of(guess(self.task, GUESSERS))
        return self._wide([self.task.score(trials)], trials)

    def _models(self) -> list[Estimator]:
        found, tables = [], self._study.tables
        fitted = set(select(tables["fits"], task=self.label)["model"]) if "fits" in tables else set()
        for label, saved in self._study.settings["models"].items():
            if label not in fitted or saved["rival"]:
                continue
            if saved["name"] not in MODELS:
                self.notes.append(f"Left out {label}, since a model named in a folder is never imported.")
                continue
            keys = {key: value for key, value in saved.items() if key in ModelEntry.model_fields}
            with place(f"The study's model {label}"):
                entry = ModelEntry.model_validate(keys | {"pooled": False})
                found.append(Estimator(entry, self.label, self.task, self.trials))
        return found

    def _is_wanted(self, name: str) -> bool:
        return not self._wanted or any(name == w or name.startswith(f"{w}:") for w in self._wanted)

    def _wide(self, parts: list[pd.DataFrame], trials: pd.DataFrame) -> pd.DataFrame:
        values = pd.concat(parts).set_index([*WHO, "score"])["value"].astype(float)
        order = [name for name in values.index.unique("score") if self._is_wanted(name)]
        who = pd.MultiIndex.from_frame(trials[WHO].drop_duplicates())
        table = values.unstack("score").reindex(index=who, columns=order).rename_axis(columns="measure")
        return table.where(table.abs() < float("inf"))


def _task(study: LinkResult, task: Any) -> tuple[str, Task]:
    """Return the label of the task that is meant, and the task with the study's settings."""
    known, own = study.settings["tasks"], None
    if task is None or (isinstance(task, str) and task in known):
        label = pick("task of the study, with --task", task, known)
    else:
        own = get_task(task)
        if not (labels := [label for label in known if known[label]["name"] == own.name]):
            raise InputError(f"The study has {listed(known)}, not {own.name}. Run a study of that task.")
        label = pick("task of the study, with --task", None, labels)
    if found := study.task(label) if own is None else type(own)(**known[label]["given"]):
        return label, found
    raise InputError(
        f"The study's task, {known[label]['name']}, is not bundled, and code named in a folder is never "
        "imported. Name it with --task module:name."
    )


def _measures(estimator: Estimator) -> list[str]:
    return [f"{estimator.label}:{name}" for name in (*estimator.names, "pseudo_r2")]


def _fitted(label: str, parameters: pd.DataFrame, fits: pd.DataFrame) -> list[pd.DataFrame]:
    """Return a model's estimates, and how well it fits each subject, in the form of scores."""
    return [
        parameters[WHO].assign(score=f"{label}:" + names(parameters), value=parameters["estimate"]),
        fits[WHO].assign(score=f"{label}:pseudo_r2", value=fits["pseudo_r2"]),
    ]
