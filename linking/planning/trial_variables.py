"""Fitted models' latent variables, and a circuit's neural measures, as candidates with one value a trial."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions import FitResult
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.linking.planning.identification import Signals, products
from crosslevel.linking.planning.source import Source
from crosslevel.linking.results import SimulationResult, reopen
from crosslevel.linking.schema import pick
from crosslevel.linking.verdicts import select
from crosslevel.tasks.base import WHO, with_condition

MOST_CANDIDATES = 8
MIN_TRIALS = 4
_NETWORKS = 100
"""About as many of a study's networks are fitted again, since only their correlations are needed."""
_TRIAL = [*WHO, "place"]


def tables(
    source: Any,
    candidates: Sequence[str],
    task: str | None,
    condition: str | None,
    own: Any,
    jobs: int | None,
) -> tuple[dict[str, pd.DataFrame], list[Path]]:
    """Return each task's trials with a column for each candidate, and the files that were read."""
    if isinstance(source, str | os.PathLike):
        source = reopen(source)
    if isinstance(source, SimulationResult):
        study = Source.of(source, own, jobs)
        known = list(source.design["condition"])
        conditions = [pick("condition", condition, known)] if condition else known
        return {
            label: _of_study(study, label, conditions, candidates) for label in study.tasks(task)
        }, study.files
    if isinstance(source, pd.DataFrame):
        name, table, files = "table", with_condition(source.assign(subject=source.get("subject", 1))), []
    elif isinstance(source, FitResult):
        name, table, files = source.task.name, _joined(source.trials, source.latents()), list(source.inputs)
    elif "latents" in getattr(source, "tables", ()):
        name, table = source.settings["task"], _joined(source.trials, source.latents)
        files = [source.folder / "latents.csv"]
    else:
        raise InputError("This holds no variables of single trials. Give a study, or a fit with --latents.")
    if condition:
        table = select(table, condition=pick("condition", condition, table["condition"]))
    return {name: table}, files


def signals(table: pd.DataFrame, candidates: Sequence[str], phase: str) -> Signals:
    """Return the candidates over the trials on which all are defined, in one `phase` or in all."""
    numeric = table.drop(columns=[*_TRIAL, "unhealthy"], errors="ignore").select_dtypes("number")
    valid = [str(name) for name in numeric.columns[numeric.nunique() > 1]]
    if not 2 <= len(candidates) <= MOST_CANDIDATES:
        raise InputError(
            f"Name 2 to {MOST_CANDIDATES} candidates, each with --candidate: {', '.join(valid)}."
        )
    for name in (name for name in candidates if name not in valid):
        raise unknown("varying candidate", name, valid)
    if phase:
        table = select(table, phase=pick("phase", phase, table.get("phase", ())))
    table = table[np.isfinite(table[list(candidates)].astype(float)).all(axis=1)]
    each = [rows.to_numpy(float) for _, rows in table.groupby(WHO, sort=False)[list(candidates)]]
    each = [values - values[0] for values in each if len(values) >= MIN_TRIALS]
    if not each:
        raise InputError(f"Nobody has {MIN_TRIALS} trials on which every candidate is defined. Drop one.")
    return Signals(
        list(candidates),
        max(map(len, each)),
        lambda count: np.array([products(v[:count], v[:count]) for v in each]),
    )


def _of_study(study: Source, label: str, conditions: list[str], candidates: Sequence[str]) -> pd.DataFrame:
    trials = study.trials(label, conditions)
    first = trials["subject"].unique()[: -(-_NETWORKS // len(conditions))]
    trials, models = trials[trials["subject"].isin(first)], study.models(label)
    named = dict.fromkeys(name.rpartition(":")[0] for name in candidates if ":" in name)
    for model in [pick("model", name, models) for name in named] if candidates else models:
        latents = pd.concat(fit.latents().assign(model=model) for fit in study.fits(label, model, trials))
        trials = _joined(trials, latents)
    return trials


def _joined(trials: pd.DataFrame, latents: pd.DataFrame) -> pd.DataFrame:
    """Return `trials` with a column ``MODEL:NAME`` for each latent variable of each model."""

    def placed(table: pd.DataFrame) -> pd.DataFrame:
        """Number the trials within each phase, since a model may have been fitted to only one."""
        return table.assign(place=table.groupby(keys[:-1], dropna=False).cumcount())

    keys = [*WHO, *({"phase"} & {*trials} & {*latents}), "place"]
    own = list(latents.columns[latents.columns.get_loc("model") + 1 :])  # type: ignore[operator]
    for model, rows in latents.groupby("model", sort=False):
        columns = placed(rows).set_index(keys)[own].add_prefix(f"{model}:")
        trials = placed(trials).join(columns, on=keys)
    return trials
