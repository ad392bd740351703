"""``crosslevel plan``: the subjects, trials and task that an experiment needs, from a finished study."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.core.progress import track
from crosslevel.linking.behaviour import count_unhealthy
from crosslevel.linking.planning import effects, sessions
from crosslevel.linking.planning.advice import Request
from crosslevel.linking.planning.manipulation import Manipulation, Setting
from crosslevel.linking.planning.power import MOST_SUBJECTS, TTest
from crosslevel.linking.planning.results import PlanResult, several
from crosslevel.linking.planning.sessions import Length
from crosslevel.linking.planning.source import Source
from crosslevel.linking.report.words import counted, listed
from crosslevel.linking.results import SimulationResult
from crosslevel.linking.schema import pick
from crosslevel.linking.verdicts import select

_NUMBERS = (
    Parameter("power", 0.8, 0.5, 0.999),
    Parameter("alpha", 0.05, 1e-8, 0.2),
    Parameter("inflation", 1.0, 1, 100),
    Parameter("paired", 0.5, 0, 0.99),
    Parameter("hours", 20.0, 0.01, 1e6, "h"),
    Parameter("setup", 10.0, 0, 1000, "min"),
    Parameter("pace", 3.0, 0.05, 1000, "s"),
    Parameter("seed", 0, 0),
)
_OPTIONAL = ("paired", "hours", "pace")
_SUBJECTS = Parameter("subjects", 20, 2, MOST_SUBJECTS)
_TRIALS = Parameter("trials", 100, 1, 1e9)
_MOST_LENGTHS = 12


def plan(
    study: str | os.PathLike | SimulationResult,
    condition: Setting | None = None,
    versus: Setting | None = None,
    *,
    measures: str | Sequence[str] = (),
    tasks: str | Sequence[str] = (),
    trials: int | Iterable[int] = (),
    phase: str = "",
    subjects: int | Iterable[int] = (5, 7, 10, 15, 20, 30, 40, 60, 80, 120, 160, 240, 320),
    power: float = 0.8,
    alpha: float = 0.05,
    inflation: float = 1.0,
    paired: float | None = None,
    hours: float | None = None,
    setup: float = 10.0,
    pace: float | None = None,
    own: Any = (),
    seed: int = 0,
    jobs: int | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> PlanResult:
    """Say how many subjects and trials detect a manipulation, and in which task. No circuit is simulated.

    Parameters
    ----------
    study : path or result
        Of `link`, or of `simulate` with several conditions.
    condition, versus : str or mapping
        Two of its conditions, or settings of its factors within their ranges, as ``"dopamine=1.3"`` or
        ``{"dopamine": 1.3}``. By default `versus` is the first condition, or the factors left alone.
    measures : list of str
        Scores; parameters, as ``"beta"`` or ``"opal:rho[phase=test]"``; a model, for all of its parameters;
        or ``"scores"``. By default, all that the study analysed.
    tasks : list of str
        By default, all.
    trials : list of int
        The trials of `phase` after which a session ends, up to the study's own. By default, each quarter.
    phase : str
        The phase in which a session ends; by default the last.
    subjects : list of int
        The numbers in each condition at which to give the power.
    power, alpha : float
        The power that is wanted of a two-sided t test, and its level.
    inflation : float
        How many times the networks' standard deviation that of people is, over a whole session.
    paired : float, optional
        If each subject does both conditions, the measure's correlation between them.
    hours : float, optional
        The testing time at hand, for all subjects together.
    setup : float
        Minutes that a session takes besides its trials.
    pace : float, optional
        Seconds that a trial takes. By default, what it took the networks.
    own : list
        The study's tasks and models that are not bundled, as objects or ``module:name``.
    seed : int
    jobs : int, optional
        Threads for fitting.
    out : path, optional
        A folder for the tables and the report.
    overwrite, progress : bool

    Returns
    -------
    PlanResult
    """
    given = zip(_NUMBERS, (power, alpha, inflation, paired, hours, setup, pace, seed), strict=True)
    asked: dict[str, Any] = {p.name: v if v is None and p.name in _OPTIONAL else p.check(v) for p, v in given}
    sizes, counts = several(_SUBJECTS, subjects, 100), several(_TRIALS, trials, _MOST_LENGTHS, empty=True)
    source = Source.of(study, own, jobs)
    known = list(source.result.design["condition"])
    change = Manipulation.of(source.result.settings, known, condition, versus)
    wanted = source.measures(source.tasks(tasks), measures)
    kept = {label: source.trials(label, change.conditions) for label in wanted}
    kept = _with_networks(kept, source, change)
    lengths = _lengths(kept, phase, counts, source.notes)
    if hours and not pace and any(source.task(label) is None for label in lengths):
        raise InputError("--hours needs the length of a trial. Give --pace, or your task with --own.")
    settings = asked | {
        "command": "plan",
        "study": source.record(),
        "condition": change.condition,
        "versus": change.versus,
        "emulated": change.space is not None,
        "held": change.held,
        "measures": wanted,
        "trials": counts,
        "phase": phase,
        "subjects": sizes,
    }
    PlanResult.reserve(out, settings, overwrite, source.files)

    parts = [
        _measure(source, change, label, kept[label], length, wanted[label], asked)
        for label, length in track(
            [(k, n) for k in lengths for n in lengths[k]], "Scoring and fitting", enabled=progress
        )
    ]
    moments = _with_whole(pd.concat([part[0] for part in parts], ignore_index=True))
    shown = moments["trials"].isin(counts) | (not counts)
    good = shown & effects.usable(moments)
    if not good.any():
        remedy = source.notes[-1] if source.notes else "Try other measures, more trials or a larger study."
        raise InputError(
            "No measure varies, and is defined for half of each condition's networks and for at least "
            f"{effects.MIN_NETWORKS}. {remedy}"
        )
    for label, rows in moments[shown].groupby("task", sort=False):
        if never := [
            name for name, any_ in good.groupby(rows["measure"], sort=False).any().items() if not any_
        ]:
            source.notes.append(f"Constant or too seldom defined in {label}, and left out: {listed(never)}.")
    deviations = pd.concat([part[1] for part in parts], axis=1).loc[:, good.to_numpy()]
    test = TTest(asked["alpha"], asked["power"], asked["paired"])
    request = Request(test, sizes, asked["inflation"], asked["setup"], asked["hours"], asked["seed"])
    tables = request.advise(moments[good].reset_index(drop=True), deviations)
    return PlanResult.made(settings, tables, source.notes, source.files, out, overwrite)


def _with_networks(
    kept: dict[str, pd.DataFrame], source: Source, change: Manipulation
) -> dict[str, pd.DataFrame]:
    """Return the trials of the tasks in which both conditions have healthy networks."""
    every = source.result.trials
    if ill := count_unhealthy(
        every[every["condition"].isin(change.conditions) & every["task"].isin(list(kept))]
    ):
        source.notes.append(
            f"{counted(ill, 'network')} fell silent or ran away. The plan describes only the others."
        )
    lost = [label for label in kept if not change.is_healthy(select(every, task=label))]
    who = "Half or more of the networks near" if change.space else "Every network of"
    if len(lost) == len(kept):
        raise InputError(f"{who} a condition fell silent or ran away. Plan for another condition.")
    if lost:
        source.notes.append(f"{who} a condition fell silent or ran away in {listed(lost)}.")
    return {label: rows for label, rows in kept.items() if label not in lost}


def _lengths(
    kept: dict[str, pd.DataFrame], phase: str, counts: Sequence[int], notes: list[str]
) -> dict[str, list[Length]]:
    """Return the sessions to measure in each task. The longest is always among them."""
    phases = {label: sessions.phases(rows) for label, rows in kept.items()}
    if phase:
        pick("phase", phase, filter(None, (name for own in phases.values() for name in own)))
    whole = {k: sessions.longest(kept[k], phase if phase in own else own[-1]) for k, own in phases.items()}
    ran = listed(f"{n.trials:,}{n.phase and ' ' + n.phase} trials of {label}" for label, n in whole.items())
    if counts and max(counts) > max(length.trials for length in whole.values()):
        raise InputError(
            f"The study ran {ran}, and says nothing of {max(counts):,}. Run it again with a longer task."
        )
    if counts and max(counts) > min(length.trials for length in whole.values()):
        notes.append(f"The study ran {ran}. No task is taken beyond its own length.")
    return {
        label: [
            Length(n.phase, c) for c in sorted({*(counts or sessions.quarters(n)), n.trials}) if c <= n.trials
        ]
        for label, n in whole.items()
    }


def _measure(
    source: Source,
    change: Manipulation,
    label: str,
    trials: pd.DataFrame,
    length: Length,
    measures: list[str],
    asked: dict[str, Any],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the moments of each measure in one design, and the networks' residuals."""
    values = source.values(label, trials, length, measures).replace([np.inf, -np.inf], np.nan)
    minutes = sessions.minutes(length.of(trials), source.task(label), asked["pace"])
    moments = change.moments(values).rename_axis("measure").reset_index()
    design = {"task": label, "phase": length.phase, "trials": length.trials, "minutes": minutes}
    return moments.assign(**design), effects.residuals(values)


def _with_whole(moments: pd.DataFrame) -> pd.DataFrame:
    """Add each measure's spread in the longest session that has it."""
    spreads = effects.spread(moments).groupby([moments["task"], moments["measure"]])
    return moments.assign(whole_sd=spreads.transform("last"))
