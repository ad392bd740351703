"""Whether people did the task that a study's networks did."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.linking.observed import Observed
from crosslevel.linking.report.words import assignments, listed
from crosslevel.tasks import Reading, Task, read_trials
from crosslevel.tasks.base import WHO

TOLERANCE = 0.25
"""The share by which a number of trials, or another quantity of the task, may differ from the study's."""
_FEW = 10
"""A setting that counts up to this, such as a bandit's arms, must be the same."""
_UNSURE = ("deadline", "criterion", "blocks")
"""Settings at which trials only hint."""
_REUSE = "and run `crosslevel link` again with --reuse, which simulates nothing"


def read_like(
    files: Any, task: Task, observed: Observed, networks: pd.DataFrame, how: Mapping[str, Any]
) -> tuple[Reading, pd.Series]:
    """Read people's trials, and refuse them if their task is not that of the `networks`.

    Returns
    -------
    Reading
        The part that the study observes, of those whose trials are as many as the networks'.
    Series
        For every subject and condition, why they were left out; empty if they were not.
    """
    # People had a deadline of their own, if any.
    protocol = type(task)(**{name: value for name, value in task.given.items() if name != "deadline"})
    try:
        reading = read_trials(files, protocol, **how)
    except InputError as error:
        raise InputError(
            f"{error}\nThe trials were read as the study's task, {task.name}. If they are of another, run a "
            "study of that task."
        ) from None
    if reading.task.name != task.name:
        raise InputError(f"These trials are of {reading.task.name}. Run a study of that, not of {task.name}.")
    trials, notes = observed.of(reading.trials), list(reading.notes)
    if dropped := len(reading.trials) - len(trials):
        notes.append(f"Left out {dropped:,} trials, since the study observes only {listed(observed.phases)}.")
    if _timed(reading.trials) and not observed.rt:
        notes.append("Left out the response times, since the study does not observe them.")
    _check_phases(trials, networks)
    if _timed(networks) and not _timed(trials):
        raise InputError(
            "The study used response times, and these trials have none. Name their column with --column "
            "rt=HEADER. Or give the study's task `observed = { rt = false }` and models of choices alone, "
            f"{_REUSE}."
        )
    reasons = _unlike(trials, networks, task).reindex(_who(reading.trials), fill_value="no observed trials")
    if (reasons != "").all():
        raise InputError(
            f"Nobody's task was the study's. Subject {reasons.index[0][0]} has {reasons.iloc[0]}. Select the "
            "trials with --keep, or run a study whose task has these people's length."
        )
    trials = trials[_who(trials, each_row=True).isin(reasons.index[reasons == ""])].reset_index(drop=True)
    _check_settings(protocol.implied(trials), protocol.implied(networks), task)
    return replace(reading, trials=trials, notes=notes), reasons


def _who(trials: pd.DataFrame, each_row: bool = False) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(trials[WHO] if each_row else trials[WHO].drop_duplicates())


def _timed(trials: pd.DataFrame) -> bool:
    return "rt" in trials and bool(trials["rt"].notna().any())


def _phases(trials: pd.DataFrame, networks: pd.DataFrame) -> pd.Series:
    """Return each trial's phase, or nothing for each if either table names none."""
    named = all("phase" in table for table in (trials, networks))
    return trials["phase"].astype(str) if named else pd.Series("", trials.index, name="phase")


def _check_phases(trials: pd.DataFrame, networks: pd.DataFrame) -> None:
    theirs, ours = (list(_phases(*tables).unique()) for tables in ((trials, networks), (networks, trials)))
    if extra := [phase for phase in theirs if phase not in ours]:
        raise InputError(
            f"These trials have the phase {listed(extra)}, which the study's task lacks. If it came last, "
            "leave it out with --keep. Otherwise run a study whose task has it."
        )
    if lacking := [phase for phase in ours if phase not in theirs]:
        observed = f"Or give the study's task `observed = {{ phases = {theirs} }}`, {_REUSE}."
        raise InputError(
            f"The study used the phase {listed(lacking)}, which these trials lack. Name the column of phases "
            f"with --column phase=HEADER. {observed * bool(theirs)}".strip()
        )


def _unlike(trials: pd.DataFrame, networks: pd.DataFrame, task: Task) -> pd.Series:
    """Return, for each subject and condition, how their trials differ in number from the networks'."""
    theirs, ours = (
        table.groupby([*WHO, _phases(table, other)], sort=False).size().unstack(fill_value=0)
        for table, other in ((trials, networks), (networks, trials))
    )
    reasons = pd.Series("", theirs.index)
    for phase, counts in theirs.items():
        low, high = ours[phase].min(), ours[phase].max()
        usual = f"{low:,}" + f" to {high:,}" * int(high > low)
        odd = counts[~counts.between(low * (1 - TOLERANCE), high / (1 - TOLERANCE))]
        kind = f"{phase} trials".strip()
        reasons[odd.index] = [f"{count:,} {kind}, where the networks had {usual}" for count in odd]
    if task.learning and "session" in trials:
        sessions = trials.groupby(WHO)["session"].nunique().reindex(reasons.index)
        reasons[sessions > 1] = "several sessions, where the networks had one (make each a condition)"
    return reasons


def _check_settings(theirs: Mapping[str, Any], ours: Mapping[str, Any], task: Task) -> None:
    """Refuse a setting that is neither the study's nor what its networks' trials imply."""
    for name, value in theirs.items():
        usual = task.settings[name]
        if name not in _UNSURE and not (_alike(value, usual) or _alike(value, ours.get(name, usual))):
            raise InputError(
                f"These trials have {assignments({name: value})}, and the study's task has "
                f"{assignments({name: usual})}. Run a study whose task has the people's settings."
            )


def _alike(first: Any, second: Any) -> bool:
    if isinstance(first, str) or isinstance(second, str):
        return first == second
    if isinstance(first, int) and first <= _FEW:
        return first == second
    first, second = np.ravel(first), np.ravel(second)
    return len(first) == len(second) and all(
        math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=1e-6) for a, b in zip(first, second, strict=True)
    )
