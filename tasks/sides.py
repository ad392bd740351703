"""Completing a file's stimulus, response and accuracy from any two of them."""

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.tasks.columns import refuse
from crosslevel.tasks.speeded import SIDES, SidedTask


def numbered(sides: pd.Series) -> pd.Series:
    """Return 0 for left, 1 for right and NaN for neither."""
    return sides.astype(object).map({side: i for i, side in enumerate(SIDES)}).astype(float)


def named(sides: pd.Series) -> pd.Series:
    """Undo `numbered`."""
    return sides.map(dict(enumerate(SIDES))).astype(object)


def complete(task: SidedTask, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return `trials` with the side of the stimulus, ``choice`` and ``correct``, which must agree."""
    stimulus = task.option_columns[0]
    if "correct" not in trials and not {stimulus, "choice"} <= set(trials):
        if not task.withholding:
            raise InputError(
                f"{task.name} needs correct, or both {stimulus} and choice. Name their columns, as in "
                "--column correct=HEADER."
            )
        notes.append("No column for correct: took every response to be the right key.")
        trials = trials.assign(
            correct=np.where(trials.get("choice", trials["rt"]).notna(), 1.0, np.nan),
        )
    if stimulus not in trials and "choice" not in trials:
        notes.append(f"No column for {stimulus} or choice: called the correct side right.")
    given = trials.reindex(columns=[stimulus, "choice", "correct"])
    away, either = task.away(trials), task.either(trials)
    choice, correct = numbered(given["choice"]), given["correct"].astype(float)
    answered = answers(trials, choice.notna() | correct.notna(), notes)
    right = (numbered(given[stimulus]) - away).abs().mask(either & correct.notna() & choice.notna())
    refuse(
        given.rename(columns={stimulus: "side"}),
        answered & ((choice - right).abs() == correct),
        f"{stimulus} is {{side}} and choice is {{choice}}, but correct is {{correct:g}}. Check their codes, "
        "or leave one out, as in --column correct=",
    )
    right = right.fillna((choice - 1 + correct).abs())
    refuse(
        trials,
        answered & right.isna() & correct.isna() & ~either,
        f"there is a choice, but neither {stimulus} nor correct. Fill one in.",
    )
    right = right.fillna(1)
    choice = choice.fillna((right - 1 + correct).abs()).where(answered)
    return trials.assign(
        **{stimulus: named((right - away).abs())},
        choice=named(choice),
        correct=1 - (choice - right).abs(),
        rt=trials["rt"].where(answered),
    )


def answers(trials: pd.DataFrame, responded: pd.Series, notes: list[str]) -> pd.Series:
    """Return which trials have both a response and its time, with a note on those that have only one."""
    timed = trials["rt"].notna()
    if not timed.any() and responded.any():
        raise InputError("No trial has a response time. Name the right column with --column rt=HEADER.")
    if count := (responded & ~timed).sum():
        notes.append(f"Took {count:,} trials with no response time to have no response.")
    if count := (timed & ~responded).sum():
        notes.append(f"Ignored rt on {count:,} trials without a choice.")
    return responded & timed
