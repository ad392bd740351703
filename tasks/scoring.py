"""A task's standard scores for each subject, and their means in each condition."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd
from scipy.special import stdtrit

from crosslevel.core.tables import Tables
from crosslevel.tasks.base import WHO, Task
from crosslevel.tasks.reading import Reading, read_trials

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class ScoreResult(Tables):
    """Scored trials.

    Attributes
    ----------
    scores : DataFrame
        ``subject, condition, score, value``.
    summary : DataFrame
        ``condition, score, estimate, low, high, n_subjects``: the mean over subjects, with its 95% interval.
    curves : DataFrame
        ``subject, condition, curve, x, value``.
    trials : DataFrame
    task : Task
    notes : list of str
        What was read, assumed and left out.
    settings : dict
    """

    saved = ("scores", "curves", "trials")

    def __init__(self, reading: Reading) -> None:
        self.trials, self.task, self.notes, self.inputs = (
            reading.trials,
            reading.task,
            reading.notes,
            reading.files,
        )
        self.settings = {"command": "score", **reading.settings}
        self.scores, self.curves = self.task.score(self.trials), self.task.curves(self.trials)
        groups = self.scores.groupby(["condition", "score"], sort=False)["value"]
        mean, count = groups.mean(), groups.count()
        reach = groups.sem() * stdtrit(count - 1, 0.975)
        columns = {"estimate": mean, "low": mean - reach, "high": mean + reach, "n_subjects": count}
        self.summary = pd.DataFrame(columns).reset_index()
        self.notes = [*self.notes, *self._undefined()]

    def _undefined(self) -> list[str]:
        """Return a note on each score with rules of validity that some subjects lack."""
        total = len(self.trials[WHO].drop_duplicates())
        counts = self.summary.groupby("score")["n_subjects"].sum()
        return [
            f"{name} is left empty in {total - counts.get(name, 0):,} of {total:,} cases. It needs {rule}."
            for name, rule in self.task.validity.items()
            if counts.get(name, 0) < total
        ]

    def shown(self) -> dict[str, pd.DataFrame]:
        return {"Scores": self.summary}

    def plot(self, ax: Axes | None = None, chart: str | None = None) -> Figure:
        """Draw the mean curves, or a `chart` of ``task.charts``, with standard errors."""
        return self.task.plot(self.trials, ax, chart)

    def plot_scores(self, ax: Axes | None = None) -> Figure:
        """Draw the means of the task's headline scores, with their 95% intervals."""
        from crosslevel.tasks.plots import plot_intervals

        headline = self.summary[self.summary["score"].isin(self.task.headline)]
        shown = headline if len(headline) else self.summary
        return plot_intervals(shown.assign(score=shown["score"].map(self.task.caption)), "score", ax)


def score(
    files: Any,
    task: str | Task,
    columns: Mapping[str, str] | None = None,
    recode: Mapping[str, Mapping[Any, Any]] | None = None,
    keep: Mapping[str, Any] | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> ScoreResult:
    """Read trials and compute the task's standard scores.

    Parameters
    ----------
    files, task, columns, recode, keep
        As for `read_trials`.
    out : path, optional
        A folder to save the tables in.
    overwrite : bool
        Replace results with other settings in `out`.
    """
    result = ScoreResult(read_trials(files, task, columns, recode, keep))
    if out is not None:
        result.save(out, overwrite)
    return result
