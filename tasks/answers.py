"""Reading files of the tasks in which one key is right: keys and stimuli get numbers, and must agree."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.tasks.base import histories
from crosslevel.tasks.columns import Column, binary, braced, canonical, number, refuse
from crosslevel.tasks.timed import DEADLINE, RT

if TYPE_CHECKING:
    import pandas as pd

RESULTS = (
    Column("correct", "1 (correct) or 0", binary, aliases=("cor", "corr", "acc", "accuracy")),
    Column("reward", "1 (rewarded) or 0", binary, aliases=("rew", "outcome", "feedback")),
    RT,
    DEADLINE,
)
KEYS = (
    Column("answer", "the right key", canonical, aliases=("correctresponse", "correctkey", "coraseq")),
    Column("choice", "the key pressed", canonical, required=True, aliases=("response", "keypress")),
)
"""The roles of keys that are arbitrary, so that any names will do."""


def label(name: str, expects: str, *aliases: str) -> Column:
    """Declare a column that every trial needs, and whose values may have any names."""
    return Column(name, expects, canonical, required=True, complete=True, aliases=aliases)


def _in_order(labels: Iterable[str]) -> list[str]:
    try:
        return sorted(labels, key=number)
    except ValueError:
        return sorted(labels)


def number_keys(trials: pd.DataFrame, options: Sequence[str], notes: list[str]) -> pd.DataFrame:
    """Return `trials` with ``choice`` as one of `options` and ``answer`` as a number from 1."""
    given = trials.filter(["choice", "answer"])
    counts = given.melt()["value"].value_counts()
    labels, keys = _in_order(counts.index), dict(zip(options, options, strict=True))
    if strange := [code for code in counts.index if code not in options]:
        negative = [code for code in strange if code.startswith("-")]
        if len(labels) != len(options) or negative:
            code = (negative or strange)[-1]  # the rarest
            role = "choice" if (given["choice"] == code).any() else "answer"
            problem = (
                f"{role} is '{code[:40]}', but the task has {len(options)} keys and the file's codes are "
                f"{', '.join(code[:20] for code in labels[:10])}. If it marks a missed trial, add --recode "
                f"{role}:{code[:40]}= and otherwise give each key its number from 1 with --recode."
            )
            refuse(trials, given[role] == code, braced(problem))
        keys = dict(zip(labels, options, strict=True))
        notes.append(f"Numbered the keys {', '.join(labels)} from 1, in that order.")
    answer = given["answer"].map(keys).astype(float) if "answer" in given else np.nan
    return trials.assign(choice=given["choice"].map(keys), answer=answer)


def number_values(trials: pd.DataFrame, name: str, most: Any, notes: list[str], *within: str) -> pd.Series:
    """Return a column's labels as numbers from 1 to `most`, afresh in each history and `within` it."""
    labels = _in_order(trials[name].unique())
    if all(code.isdecimal() and len(code) < 4 for code in labels):
        values = trials[name].astype(int)
        if values.between(1, most).all():
            return values
    codes = trials.assign(code=trials[name].map({code: i for i, code in enumerate(labels)}))
    groups = histories(codes, *within)["code"]
    codes = codes.assign(count=groups.transform("nunique"), most=most)
    place = " in one " + " and ".join(within) if within else ""
    refuse(
        codes,
        codes["count"] > codes["most"],
        f"subject {{subject}} has {{count}} values of {name}{place}, but the task has {{most:g}}. Name "
        f"the right column with --column {name}=HEADER, leave out practice with --keep, or tell sessions "
        "apart with --column session=HEADER.",
    )
    notes.append(f"Numbered each subject's values of {name} from 1{place.replace('one', 'each')}.")
    return groups.rank(method="dense").astype(int)


def feedback(trials: pd.DataFrame) -> pd.Series:
    """Return whether the file calls each response correct, by ``correct`` or else ``reward``."""
    given = trials.reindex(columns=["correct", "reward"]).where(trials["choice"].notna(), axis=0)
    refuse(
        given,
        (given["correct"] - given["reward"]).abs() == 1,
        "correct is {correct:g} but reward is {reward:g}, and in this task a response is rewarded if it is "
        "correct. Mend their codes with --recode, or leave one out with --column reward=",
    )
    return given["correct"].fillna(given["reward"])


def mark(trials: pd.DataFrame, right: pd.Series, source: str, rewarded: bool) -> pd.DataFrame:
    """Return `trials` with ``correct`` and ``reward``, refusing a file that says otherwise.

    Parameters
    ----------
    trials : DataFrame
    right : Series
        Whether each choice is right according to the stimuli: 1, 0, or NaN if that is not known.
    source : str
        The roles that say so, for error messages.
    rewarded : bool
        Whether a file without rewards had feedback.
    """
    said, answered = feedback(trials), trials["choice"].notna()
    right = right.astype(float).where(answered)
    refuse(
        trials.assign(said=np.where(said == 1, "correct", "wrong")),
        (said - right).abs() == 1,
        f"the file calls subject {{subject}}'s choice {{choice}} {{said}}, which does not fit {source}. "
        "Check the columns named with --column, and their codes.",
    )
    correct = right.fillna(said)
    if answered.any() and correct.isna().all():
        raise InputError(
            f"Nothing says which choices were right. Use --column to name {source}, correct or reward."
        )
    reward = trials.get("reward", correct if rewarded else np.nan)
    return trials.assign(correct=correct, reward=reward)


def mark_learned(trials: pd.DataFrame, stimulus: Sequence[str]) -> pd.DataFrame:
    """Do as `mark` where each `stimulus` has one key, given as ``answer`` or by a correct choice."""
    choice = trials["choice"].astype(float)
    table = trials.assign(answer=trials["answer"].fillna(choice.where(feedback(trials) == 1)))
    first = histories(table, *stimulus)["answer"].transform("first")
    refuse(
        table.assign(first=first),
        (table["answer"] - first).abs() > 0,
        f"the right key for subject {{subject}}'s {', '.join(f'{name} {{{name}}}' for name in stimulus)} is "
        "{answer:g}, but it was {first:g} before. If new rules start here, name the column that says so with "
        "--column session=HEADER. Otherwise check the columns and their codes.",
    )
    table["answer"] = first if first.isna().any() else first.astype(int)
    return mark(table, (choice == first).where(first.notna()), "answer", rewarded=True)
