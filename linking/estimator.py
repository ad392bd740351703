"""One model as a study fits it to one task: its estimates, its fit, what it predicts, and its recovery."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from crosslevel import abstractions
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.linking import behaviour
from crosslevel.linking.schema import pick
from crosslevel.linking.statistics import QUANTITY, summarise
from crosslevel.linking.study import ModelEntry, Study
from crosslevel.linking.verdicts import adjusted_pseudo_r2, names
from crosslevel.tasks import Task, get_task

REACH = 3
"""True values for recovery lie within this many margins of the circuit's average fit..."""
INSIDE = 0.8
"""...and go at most this share of the way from it to a parameter's bound."""

_SUMS = ["n_subjects", "n_trials", "log_likelihood", "chance_log_likelihood", "aic", "bic"]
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


class Estimator:
    """A model with its fitting options, checked against a task without fitting anything.

    Attributes
    ----------
    label, task_label : str
    quantities : DataFrame
        ``parameter, term, margin`` of each free term and derived quantity.
    names : list of str
        The same, as users write them.
    made_of : dict
        The parameters from which each derived quantity is computed.
    """

    def __init__(self, entry: ModelEntry, task_label: str, task: Task) -> None:
        self.entry, self.task_label = entry, task_label
        self.task = get_task(task, **task.settings)  # all given, so that none is guessed from the trials
        self.model = abstractions.get_model(entry.name)
        self.label = entry.label or self.model.name
        self._constraints: dict[str, Any] = {
            "fixed": entry.fixed,
            "split": entry.split,
            "pooled": entry.pooled,
        }
        self.quantities = abstractions.quantities(self.model, task, **self._constraints)
        if self.quantities.empty:
            raise InputError(
                f"Every parameter of {self.label} is fixed, so there is nothing to link. Free one."
            )
        self.names = list(names(self.quantities))
        self.made_of = {derived.name: derived.of for derived in self.model.derived}
        parameters = self.quantities["parameter"]
        for name in sorted(entry.margins, key=lambda name: "[" in name):  # a term overrides its parameter
            pick("fitted parameter", name, [*parameters, *self.names])
            self.quantities.loc[(parameters == name) | (names(self.quantities) == name), "margin"] = (
                entry.margins[name]
            )

    def settings(self) -> dict[str, Any]:
        """Return the entry, with the model's name and what its parameters mean, for ``run.json``."""
        meanings = {p.name: p.description for p in self.model.parameters}
        meanings |= {derived.name: derived.description for derived in self.model.derived}
        return self.entry.model_dump(exclude={"name"}) | {"name": self.model.name, "meanings": meanings}

    def fit(self, trials: pd.DataFrame, seed: int, jobs: int) -> abstractions.FitResult:
        """Fit each subject of each condition or, if pooled, each condition."""
        return abstractions.fit(trials, self.task, self.model, **self._options(seed, jobs))

    def samples(self, fitted: abstractions.FitResult, draws: int, seed: int) -> pd.DataFrame:
        """Return subjects' estimates, or a pooled fit's bootstrap draws, for `statistics.summarise`."""
        if not self.entry.pooled:
            return fitted.parameters.rename(columns={"subject": "replicate", "estimate": "value"})
        return fitted.draws(draws, seed).merge(fitted.fits[["condition", "n_parameters"]], on="condition")

    def analyse(self, trials: pd.DataFrame, study: Study, jobs: int) -> dict[str, pd.DataFrame]:
        """Fit healthy networks' trials, and return the tables of `COLUMNS`. A rival gives the first five."""
        tables = {}
        if len(trials):
            fitted = self.fit(trials.dropna(axis=1, how="all").drop(columns="task"), study.seed, jobs)
            levels = fitted.fits.groupby("condition", sort=False)
            sums = levels[_SUMS].sum(min_count=1).assign(converged=levels["converged"].mean()).reset_index()
            simulated = fitted.simulate(study.seed).assign(task=self.task_label)
            predicted = behaviour.describe(simulated, {self.task_label: self.task})
            tables = {
                "parameters": fitted.parameters,
                "fits": fitted.fits,
                "comparison": sums.assign(
                    pseudo_r2=adjusted_pseudo_r2(sums["aic"], sums["chance_log_likelihood"])
                ),
                "predictions": predicted["estimates"],
                "predicted_curves": predicted["curves"],
            }
            if not self.entry.rival:
                tables["samples"] = self.samples(fitted, study.draws, study.seed)
                tables["estimates"] = self._estimates(tables["samples"])
                tables |= self._recover(tables["estimates"], study, jobs)
        keys = {"task": self.task_label, "model": self.label}
        return {
            name: table.assign(**keys)[[*COLUMNS[name], *table.columns.drop(COLUMNS[name], errors="ignore")]]
            for name, table in tables.items()
        }

    def _options(self, seed: int, jobs: int) -> dict[str, Any]:
        search = {"method": self.entry.method, "starts": self.entry.starts, "seed": seed}
        return self._constraints | search | {"jobs": jobs, "progress": False}

    def _estimates(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Return each level's estimates, with their intervals cut to the parameters' ranges."""
        table = summarise(samples.assign(task=self.task_label))
        low, high = self._bounds(table)
        return table.assign(low=table["low"].clip(lower=low), high=table["high"].clip(upper=high))

    def _bounds(self, table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        """Return the ends of each row's range; NaN for a derived quantity."""
        declared, column = self.model.parameters, table["parameter"]
        return column.map({p.name: p.low for p in declared}), column.map({p.name: p.high for p in declared})

    def _recover(self, estimates: pd.DataFrame, study: Study, jobs: int) -> dict[str, pd.DataFrame]:
        """Simulate groups of the study's size with known values, and estimate each like a level."""
        centres = estimates.groupby(names(estimates))["estimate"].mean()
        truth, size = self._truth(centres, study), study.subjects
        options = self._options(study.seed, jobs)
        if self.entry.pooled:
            found = abstractions.recover(self.task, self.model, size, truth=truth, **options).recovery
            group = found["condition"].factorize()[0]
        else:
            each = truth.loc[truth.index.repeat(size)]
            found = abstractions.recover(self.task, self.model, len(each), truth=each, **options).recovery
            group = found["subject"].factorize()[0] // size
        keys = ["parameter", "term"]
        groups = found.assign(group=group + 1).groupby(["model", *keys, "group"], sort=False, as_index=False)
        means = groups[["true", "estimate"]].mean()
        summary = abstractions.RecoveryResult(
            means.assign(low=np.nan, high=np.nan), pd.DataFrame(), {}
        ).summary
        summary = summary.rename(columns={"correlation": "recovery", "gain": "recovery_gain"})
        summary = self.quantities.merge(summary.assign(task=self.task_label), on=keys)
        low, high = self._bounds(estimates)
        room = np.minimum(estimates["estimate"] - low, high - estimates["estimate"])
        summary["at_bound"] = (
            names(summary).map(room.groupby(names(estimates)).median()) < summary["margin"] / 10
        )
        return {"recovery": means, "recovery_summary": summary[COLUMNS["recovery_summary"]]}

    def _truth(self, centres: pd.Series, study: Study) -> pd.DataFrame:
        """Return each group's true values. Their spread is set by the margins, never by the effects found."""
        from scipy.stats import qmc

        declared, ends = {parameter.name: parameter for parameter in self.model.parameters}, {}
        for name, row in zip(self.names, self.quantities.itertuples(), strict=True):
            if p := declared.get(row.parameter):
                centre = p.default if np.isnan(centres[name]) else centres[name]
                room = np.minimum(REACH * row.margin, INSIDE * np.array([centre - p.low, p.high - centre]))
                ends[name] = centre - room[0], centre + room[1]
        low, high = np.array(list(ends.values())).T
        rng = stream(study.seed, self.task_label, self.label, "recovery")
        shares = qmc.LatinHypercube(len(ends), scramble=False, optimization="random-cd", seed=rng)
        return pd.DataFrame(low + (high - low) * shares.random(study.recovery_groups), columns=list(ends))
