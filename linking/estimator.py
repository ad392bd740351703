"""One model as a study fits it to one task: its estimates, its fit, what it predicts, and its recovery."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crosslevel import abstractions
from crosslevel.abstractions.fitting import Fitter
from crosslevel.abstractions.options import Options, get_models
from crosslevel.abstractions.search import Search
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.linking import behaviour
from crosslevel.linking.schema import pick
from crosslevel.linking.statistics import QUANTITY, summarise
from crosslevel.linking.study import ModelEntry, Study
from crosslevel.linking.verdicts import FIT, adjusted_pseudo_r2, names, select
from crosslevel.tasks import Reading, Task, get_task, read_trials

REACH = 3
"""True values for recovery lie within this many margins of the circuit's average fit..."""
INSIDE = 0.8
"""...and go at most this share of the way from it to a parameter's bound."""

_SUMS = ["n_subjects", "n_trials", "log_likelihood", *FIT, "bic"]
_WHO = ["task", "subject", "condition", "model"]
COLUMNS = {
    "parameters": [*_WHO, "parameter", "term", "estimate", "low", "high"],
    "fits": [*_WHO, "log_likelihood", "n_trials", "aic", "bic"],
    "comparison": ["task", "model", "condition", *_SUMS, "pseudo_r2", "converged"],
    "predictions": [*QUANTITY, "condition", "estimate"],
    "predicted_curves": [*_WHO, "curve", "x", "value"],
    "samples": [*QUANTITY, "condition", "replicate", "value"],
    "estimates": [*QUANTITY, "condition", "estimate"],
    "recovery": [*QUANTITY, "group", "true", "estimate"],
    "recovery_summary": [*QUANTITY, "margin", "recovery", "recovery_gain", "bias", "rmse", "at_bound"],
}
"""The tables of `Estimator.analyse`, and the columns that each has even when nothing could be fitted."""

Judge = Callable[[abstractions.FitResult], dict[str, pd.DataFrame]]


class Estimator:
    """A model with its fitting options, checked against a task without fitting anything.

    Parameters
    ----------
    entry : ModelEntry
    task_label : str
    task : Task
    example : DataFrame, optional
        Trials with the columns that the circuit will leave, for checking formulas.
    variants : mapping of str to Task, optional
        The task of each condition that changes its settings.

    Attributes
    ----------
    label, task_label : str
    quantities : DataFrame
        ``parameter, term, margin, default, low, high`` of each free term and derived quantity.
    names : list of str
        The same, as users write them.
    made_of : dict
        The parameters from which each derived quantity is computed.
    """

    def __init__(
        self,
        entry: ModelEntry,
        task_label: str,
        task: Task,
        example: pd.DataFrame | None = None,
        variants: Mapping[str, Task] | None = None,
    ) -> None:
        self.entry, self.task_label, self.task = entry, task_label, _stated(task)
        self._variants = {condition: _stated(own) for condition, own in (variants or {}).items()}
        (self.model,) = get_models([entry.name], task)
        self.label = entry.label or self.model.name
        if entry.phase:
            pick("phase", entry.phase, task.phases)
            if not self.model.independent:
                raise InputError(f"{self.label} learns, so it needs every phase. Use `split`, not `phase`.")
        self._constraints: dict[str, Any] = {
            name: getattr(entry, name) for name in ("fixed", "split", "pooled", "formulas")
        }
        self.quantities = self._quantities(example)
        if self.quantities.empty:
            raise InputError(
                f"Every parameter of {self.label} is fixed, so there is nothing to link. Free one."
            )
        self.names = list(names(self.quantities))
        self.made_of = {derived.name: derived.of for derived in self.model.derived}
        for name in entry.margins:
            pick("fitted parameter", name, [*self.quantities["parameter"], *self.names])

    def settings(self) -> dict[str, Any]:
        """Return the entry, with the model's name and what its parameters mean, for ``run.json``."""
        meanings = {p.name: p.description for p in self.model.parameters}
        unused = {p.name for p in self.model.parameters if p.held == 0} - {*self.quantities["parameter"]}
        meanings = {name: text for name, text in meanings.items() if name not in unused}
        meanings |= {derived.name: derived.description for derived in self.model.derived}
        return self.entry.model_dump(exclude={"name"}) | {"name": self.model.name, "meanings": meanings}

    def fit(
        self, trials: pd.DataFrame | Reading, seed: int, jobs: int, task: Task | None = None
    ) -> abstractions.FitResult:
        """Fit each subject of each condition or, if pooled, each condition."""
        if isinstance(trials, Reading):
            data: Any = replace(trials, trials=self._rows(trials.trials))
        else:
            data = self._rows(trials)
        return abstractions.fit(data, task or self.task, self.model, **self._options(seed, jobs))

    def prepared(self, trials: pd.DataFrame) -> tuple[Fitter, Reading]:
        """Return how `trials` would be fitted, and as what they would be read."""
        options, search = (
            Options.of([self.model], shared=None, **self._constraints),
            Search.of(self.entry.method, None, 0),
        )
        return Fitter(self.task, self.model, options, search, 1, {}), read_trials(
            self._rows(trials), self.task
        )

    def samples(self, fitted: abstractions.FitResult, draws: int, seed: int) -> pd.DataFrame:
        """Return subjects' estimates, or a pooled fit's bootstrap draws, for `statistics.summarise`."""
        if not self.entry.pooled:
            return fitted.parameters.rename(columns={"subject": "replicate", "estimate": "value"})
        return fitted.draws(draws, seed).merge(fitted.fits[["condition", "n_parameters"]], on="condition")

    def summary(self, fitted: abstractions.FitResult, draws: int, seed: int) -> pd.DataFrame:
        """Return each condition's estimates from a fit, with their intervals."""
        samples = self.samples(fitted, draws, seed).assign(model=self.label)
        return self._estimates(samples, self._quantities(fitted.trials))

    def analyse(
        self, trials: pd.DataFrame, study: Study, jobs: int, judge: Judge | None = None
    ) -> dict[str, pd.DataFrame]:
        """Fit healthy networks' trials, and return the tables of `COLUMNS`, with any that `judge` gives.

        A rival gives only the first five of `COLUMNS`.
        """
        tables = {}
        if len(trials):
            versions = {condition: repr(task) for condition, task in self._variants.items()}
            changed = trials["condition"].map(lambda condition: versions.get(condition, ""))
            parts = [
                self._describe(rows, study, jobs, judge) for _, rows in trials.groupby(changed, sort=False)
            ]
            for name in dict.fromkeys(name for part in parts for name in part):
                tables[name] = pd.concat([part[name] for part in parts if name in part], ignore_index=True)
            if not self.entry.rival:
                quantities = self._quantities(trials)
                tables["estimates"] = self._estimates(tables["samples"], quantities)
                tables |= self._recover(tables["estimates"], quantities, trials, study, jobs)
        keys = {"task": self.task_label, "model": self.label}
        return {
            name: table.assign(**keys)[list(dict.fromkeys([*COLUMNS.get(name, ["task"]), *table]))]
            for name, table in tables.items()
        }

    def _options(self, seed: int, jobs: int) -> dict[str, Any]:
        search = {"method": self.entry.method, "starts": self.entry.starts, "seed": seed}
        return self._constraints | search | {"jobs": jobs, "progress": False}

    def _rows(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Return the trials to fit, without the columns of a study's other tasks."""
        trials = own_columns(trials, self.task)
        return (select(trials, phase=self.entry.phase) if self.entry.phase else trials).reset_index(drop=True)

    def _replayed(self, trials: pd.DataFrame | None) -> pd.DataFrame | None:
        """Return the trials on which to simulate the model, or None if it needs only the task."""
        needed = self.model.independent or self.entry.formulas or set(self.entry.split.values()) - {"phase"}
        return self._rows(trials) if needed and trials is not None else None

    def _quantities(self, trials: pd.DataFrame | None) -> pd.DataFrame:
        table = abstractions.quantities(
            self.model, self.task, **self._constraints, trials=self._replayed(trials)
        )
        for name in sorted(
            self.entry.margins, key=lambda name: "[" in name
        ):  # a term overrides its parameter
            table.loc[(table["parameter"] == name) | (names(table) == name), "margin"] = self.entry.margins[
                name
            ]
        return table

    def _describe(
        self, trials: pd.DataFrame, study: Study, jobs: int, judge: Judge | None
    ) -> dict[str, pd.DataFrame]:
        """Fit conditions that share one version of the task, and simulate the fits."""
        task = self._variants.get(trials["condition"].iloc[0], self.task)
        fitted = self.fit(trials, study.seed, jobs, task)
        levels = fitted.fits.groupby("condition", sort=False)
        sums = levels[_SUMS].sum(min_count=1).assign(converged=levels["converged"].mean()).reset_index()
        simulated = fitted.simulate(study.seed).drop(columns="unhealthy", errors="ignore")
        predicted = behaviour.describe(simulated.assign(task=self.task_label), {self.task_label: task})
        return {
            "parameters": fitted.parameters,
            "fits": fitted.fits,
            "comparison": sums.assign(pseudo_r2=adjusted_pseudo_r2(sums)),
            "predictions": predicted["estimates"],
            "predicted_curves": predicted["curves"],
            **(judge(fitted) if judge else {}),
        } | ({} if self.entry.rival else {"samples": self.samples(fitted, study.draws, study.seed)})

    def _estimates(self, samples: pd.DataFrame, quantities: pd.DataFrame) -> pd.DataFrame:
        """Return each level's estimates, with their intervals cut to the parameters' ranges."""
        table = summarise(samples.assign(task=self.task_label))
        low, high = _bounds(table, quantities)
        return table.assign(low=table["low"].clip(lower=low), high=table["high"].clip(upper=high))

    def _recover(
        self, estimates: pd.DataFrame, quantities: pd.DataFrame, trials: pd.DataFrame, study: Study, jobs: int
    ) -> dict[str, pd.DataFrame]:
        """Simulate groups of the study's size with known values, and estimate each like a level."""
        centres = estimates.groupby(names(estimates))["estimate"].mean()
        truth, task = self._truth(centres, quantities, study), self.task
        size = study.recovery_size(self.entry.pooled)
        if self._variants:  # the middle group's version stands for them all
            conditions = trials["condition"].unique()
            middle = conditions[len(conditions) // 2]
            task, trials = self._variants.get(middle, task), select(trials, condition=middle)
        options = self._options(study.seed, jobs)
        options["trials"] = self._replayed(trials)
        if self.entry.pooled:
            found = abstractions.recover(task, self.model, size, truth=truth, **options).recovery
            group = found["condition"].factorize()[0]
        else:
            each = truth.loc[truth.index.repeat(size)]
            found = abstractions.recover(task, self.model, len(each), truth=each, **options).recovery
            group = found["subject"].factorize()[0] // size
        keys = ["parameter", "term"]
        groups = found.assign(group=group + 1).groupby(["model", *keys, "group"], sort=False, as_index=False)
        means = groups[["true", "estimate"]].mean()
        summary = abstractions.RecoveryResult(
            means.assign(low=np.nan, high=np.nan), pd.DataFrame(), {}
        ).summary
        summary = summary.rename(columns={"correlation": "recovery", "gain": "recovery_gain"})
        summary = quantities.merge(summary.assign(task=self.task_label), on=keys)
        low, high = _bounds(estimates, quantities)
        room = np.minimum(estimates["estimate"] - low, high - estimates["estimate"])
        summary["at_bound"] = (
            names(summary).map(room.groupby(names(estimates)).median()) < summary["margin"] / 10
        )
        return {"recovery": means, "recovery_summary": summary[COLUMNS["recovery_summary"]]}

    def _truth(self, centres: pd.Series, quantities: pd.DataFrame, study: Study) -> pd.DataFrame:
        """Return each group's true values. Their spread is set by the margins, never by the effects found."""
        from scipy.stats import qmc

        terms, ends = quantities.dropna(subset="default"), {}
        for name, p in zip(names(terms), terms.itertuples(), strict=True):
            centre = centres.dropna().get(name, p.default)
            room = np.minimum(REACH * p.margin, INSIDE * np.array([centre - p.low, p.high - centre]))
            ends[name] = centre - room[0], centre + room[1]
        low, high = np.array(list(ends.values())).T
        rng = stream(study.seed, self.task_label, self.label, "recovery")
        shares = qmc.LatinHypercube(len(ends), scramble=False, optimization="random-cd", seed=rng)
        return pd.DataFrame(low + (high - low) * shares.random(study.recovery_groups), columns=list(ends))


def own_columns(trials: pd.DataFrame, task: Task) -> pd.DataFrame:
    """Return one task's trials without the columns of a study's other tasks."""
    required = [column.name for column in task.columns if column.required]
    others = trials.columns[trials.isna().all()].difference(required).union(["task"])
    return trials.drop(columns=others, errors="ignore")


def _stated(task: Task) -> Task:
    """Return the task with all its settings given, so that none is guessed from the trials."""
    return get_task(task, **task.settings)


def _bounds(table: pd.DataFrame, quantities: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the ends of each row's range; NaN for a derived quantity."""
    declared = quantities.set_index(names(quantities))
    return names(table).map(declared["low"]), names(table).map(declared["high"])
