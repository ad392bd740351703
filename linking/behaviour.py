"""Scores and learning curves of simulated groups, with the means that reports show."""

from collections.abc import Mapping

import pandas as pd

from crosslevel.linking.statistics import summarise
from crosslevel.linking.verdicts import select
from crosslevel.tasks import Task


def healthy(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a table of trials or scores that come from networks with no problem."""
    return select(table, unhealthy=0) if "unhealthy" in table else table


def of_healthy(table: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of any table of networks that belong to those which `trials` show to be healthy."""
    return table.merge(healthy(trials)[["task", "subject", "condition"]].drop_duplicates())


def count_unhealthy(trials: pd.DataFrame) -> int:
    """Return the number of networks that a trial table, perhaps read from a file, marks as unhealthy."""
    if "unhealthy" not in trials:
        return 0
    marked = pd.to_numeric(trials["unhealthy"], errors="coerce") == 1
    return len(trials.loc[marked, ["subject", "condition"]].drop_duplicates())


def describe(trials: pd.DataFrame, tasks: Mapping[str, Task]) -> dict[str, pd.DataFrame]:
    """Return everyone's ``scores`` and ``curves``, and ``estimates``, the healthy subjects' mean scores.

    Parameters
    ----------
    trials : DataFrame
        With a ``task`` column and, for circuits, ``unhealthy``.
    tasks : mapping of str to Task
        By the labels in that column.
    """
    who = trials.filter(["task", "subject", "condition", "unhealthy"]).drop_duplicates()
    parts = {label: select(trials, task=label) for label in tasks}
    tables = {}
    for name, method in {"scores": "score", "curves": "curves"}.items():
        table = pd.concat(getattr(tasks[label], method)(parts[label]).assign(task=label) for label in tasks)
        table = table.merge(who, on=["task", "subject", "condition"])
        tables[name] = table[["task", *table.columns.drop("task")]]
    return tables | {"estimates": summarise(score_samples(tables["scores"]))}


def score_samples(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the healthy subjects' scores in the form that `statistics.summarise` takes."""
    return healthy(scores).rename(columns={"score": "parameter"}).assign(model="", term="")
