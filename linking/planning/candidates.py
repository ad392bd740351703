"""``crosslevel distinguish``: whether a task can tell apart the variables that the brain might compute."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.observer import BASIC
from crosslevel.abstractions.options import listed
from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.core.progress import step as doing
from crosslevel.core.progress import track
from crosslevel.core.seeds import stream
from crosslevel.linking.groups import distinct, label
from crosslevel.linking.planning import decision_variables, trial_variables
from crosslevel.linking.planning.decision_variables import KNOWN, Accumulation
from crosslevel.linking.planning.identification import Signals, confusion
from crosslevel.linking.planning.manipulation import Setting, assignments
from crosslevel.linking.planning.results import DistinctionResult, several
from crosslevel.linking.schema import pick, place
from crosslevel.tasks import Task

_SNR = Parameter("snr", 0.3, 0.001, 100)
_TRIALS = Parameter("trials", 100, trial_variables.MIN_TRIALS, decision_variables.MOST_TRIALS)
_SUBJECTS = Parameter("subjects", 20, 1, 1000)
_TARGET = Parameter("target", 0.8, 0.55, 0.99)
_STEP = Parameter("step", 0.05, 0.001, 3, "s")
_SEED = Parameter("seed", 0, 0)
_GRID = (1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 60, 80, 120, 160, 240)
_MOST = 10


def distinguish(
    source: Any = None,
    candidates: Sequence[str] = (),
    *,
    task: str | Task | None = None,
    model: Any = None,
    settings: Mapping[str, Any] | None = None,
    designs: Sequence[Setting] = (),
    known: str | None = None,
    step: float | None = None,
    condition: str | None = None,
    phase: str = "",
    snr: float | Iterable[float] = (0.1, 0.3, 1.0),
    trials: int | Iterable[int] = (),
    subjects: int = 20,
    target: float = 0.8,
    own: Any = (),
    seed: int = 0,
    jobs: int | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> DistinctionResult:
    """Say how alike candidate neural variables are in a task, and how often the true one is picked out.

    Parameters
    ----------
    source : path, result or DataFrame, optional
        A study or simulation, a fit with its latents, or a table with a row for each trial. Without it, the
        candidates are a Bayesian accumulator's posterior, log posterior and log odds.
    candidates : list of str
        With a `source`: its columns, such as ``"stn_rate"``, and latent variables, as ``"opal:go"``.
    task : str or Task
        The accumulator's task, by default ``go-nogo``; or one of a study's, which by default are all used.
    model : str or Model
        The accumulator, by default the basic one.
    settings : mapping
        Of the accumulator or its task.
    designs : list of str or mapping
        Other designs, each as the settings that it changes, such as ``"p_nogo=0.5"``. One may be ``task``.
    known : {"response", "stimulus", "samples"}
        What an accumulator's signal is predicted from: the stimulus with the response and the tertile of its
        time, the stimulus alone, or the very samples that it saw.
    step : float
        Seconds between samples of an accumulator's signal, by default 0.05.
    condition, phase : str
        To use only part of a `source`.
    snr : float or list of float
        The standard deviation of the true signal over that of each sample's independent noise.
    trials : int or list of int
        By default a quarter, a half and the whole of a session.
    subjects : int
        The size of the planned experiment.
    target : float
        How often each candidate should be picked when it is the true one.
    own, seed, jobs, out, overwrite, progress
        As for `plan`.

    Returns
    -------
    DistinctionResult
    """
    ratios, counts = several(_SNR, snr, _MOST), several(_TRIALS, trials, _MOST, empty=True)
    subjects, target, seed = _SUBJECTS.check(subjects), _TARGET.check(target), _SEED.check(seed)
    run = {
        "command": "distinguish",
        "snr": ratios,
        "trials": counts,
        "subjects": subjects,
        "target": target,
        "seed": seed,
    }
    files: list[Path] = []
    found: dict[str, Signals] = {}
    if source is None:
        if candidates or condition or phase:
            raise InputError("--candidate, --condition and --phase go with a result folder. Give one.")
        known, step = pick("value of known", known or "response", KNOWN), _STEP.check(step or _STEP.default)
        walks = _accumulations(task or "go-nogo", model or BASIC, settings or {}, designs, step)
        stated = {
            name: walk.task.record() | {"model": walk.model.name, "values": walk.values}
            for name, walk in walks.items()
        }
        run |= {"known": known, "step": step, "designs": stated}
        DistinctionResult.reserve(out, run, overwrite, files)
        for name, walk in track(walks.items(), "Simulating the accumulator", enabled=progress):
            for bounded, signals in walk.signals(known, seed).items():
                found[f"{name}, {'with the' if bounded else 'no'} bound"] = signals
    else:
        if model or settings or designs or known or step:
            raise InputError(
                "--model, --set, --design, --known and --step go with no folder. Drop them, or it."
            )
        candidates = listed(candidates)
        distinct("candidate", candidates, "Name it once.")
        with doing("Reading the trials and fitting", progress):
            tables, files = trial_variables.tables(source, candidates, task, condition, own, jobs)  # type: ignore[arg-type]
        for name, table in tables.items():
            with place(name):
                found[name] = trial_variables.signals(table, candidates, phase)
        if counts and max(counts) > (most := min(signals.trials for signals in found.values())):
            raise InputError(
                f"Every candidate is defined on at most {most:,} trials of a session. Lower --trials."
            )
        run |= {"candidates": candidates, "designs": list(found), "condition": condition, "phase": phase}

    grid = sorted({*_GRID, subjects})
    parts = [_judge(name, signals, ratios, counts, grid, seed) for name, signals in found.items()]
    alike, rates = (pd.concat(part, ignore_index=True) for part in zip(*parts, strict=True))
    made = {
        "separation": _separation(rates, subjects, target),
        "signal_correlations": alike,
        "identification": rates,
    }
    return DistinctionResult.made(run, made, [], files, out, overwrite)


def _accumulations(
    task: str | Task, model: Any, settings: Mapping[str, Any], designs: Sequence[Setting], step: float
) -> dict[str, Accumulation]:
    changes = [assignments(d) for d in ([designs] if isinstance(designs, str | Mapping) else designs)]
    if len(changes) > _MOST:
        raise InputError(f"{len(changes)} designs are too many. Give at most {_MOST}.")
    walks = []
    for change in [{}, *changes]:
        with place(f"design {label('', change)}" if change else "design"):
            other = change.pop("task", task)
            walk = Accumulation.of(other, model, {**settings, **change}, step)
        walks.append((label(walk.task.name, change), walk))
    distinct("design", (name for name, _ in walks), "Give it once.")
    return dict(walks)


def _judge(
    design: str, signals: Signals, ratios: Sequence[float], counts: Sequence[int], grid: list[int], seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one design's correlations in its longest session, and its rates."""
    shares = np.clip([-(-signals.trials // part) for part in (4, 2, 1)], _TRIALS.low, _TRIALS.high)
    names, rates = signals.names, []
    cells = pd.MultiIndex.from_product([grid, names, names], names=["subjects", "true", "picked"]).to_frame(
        False
    )
    for trials in counts or np.unique(shares).astype(int).tolist():
        samples, correlations = signals.correlations(trials)
        for snr in ratios:
            rate = confusion(samples, correlations, snr, grid, stream(seed, "noise", trials)).ravel()
            rates.append(
                pd.DataFrame({"design": design, "snr": snr, "trials": trials, **cells, "rate": rate})
            )
    alike = []
    for (i, first), (j, second) in combinations(enumerate(names), 2):
        r = pd.Series(correlations[:, i, j])[correlations[:, i, i] * correlations[:, j, j] > 0]
        alike.append((design, trials, first, second, r.mean(), *r.quantile([0.025, 0.975])))
    columns = ["design", "trials", "first", "second", "correlation", "low", "high"]
    return pd.DataFrame(alike, columns=columns), pd.concat(rates)


def _separation(rates: pd.DataFrame, subjects: int, target: float) -> pd.DataFrame:
    """Return how the candidate that is hardest to pick out fares, and the subjects that all need."""
    rows = []
    for (design, snr, trials), table in rates.groupby(["design", "snr", "trials"], sort=False):
        right = table[table["true"] == table["picked"]]
        worst = right.groupby("subjects")["rate"].min()
        hardest = right[right["subjects"] == subjects].nsmallest(1, "rate").iloc[0]
        wrong = table.drop(right.index).loc[
            lambda t, name=hardest["true"]: (t["subjects"] == subjects) & (t["true"] == name)
        ]
        rival = wrong.nlargest(1, "rate").iloc[0]
        needed = min(worst.index[worst >= target], default=np.inf)
        rows.append(
            (
                design,
                snr,
                trials,
                subjects,
                hardest["true"],
                hardest["rate"],
                rival["picked"] if rival["rate"] else None,
                needed,
            )
        )
    columns = ["design", "snr", "trials", "subjects", "hardest", "rate", "taken_for", "subjects_needed"]
    return pd.DataFrame(rows, columns=columns).astype({"subjects_needed": float})
