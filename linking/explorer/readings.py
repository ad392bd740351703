"""What is known of one position of the sliders. It grows as networks finish and fits arrive."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crosslevel.circuits import SubjectRun
from crosslevel.linking.explorer.setups import Setup
from crosslevel.linking.statistics import half_width
from crosslevel.tasks.timed import TimedTask

FEWEST = 3
"""The networks needed for an interval or a fit."""
BIN = 0.05
"""Seconds in a bin of response times."""


@dataclass(frozen=True)
class Activity:
    """One network's first trials. Times are in seconds, and rates in Hz.

    Attributes
    ----------
    spikes : DataFrame
        ``population, channel, time, place`` of some cells, with ``place`` from 0 to 1 within the population.
    epochs : DataFrame
        Those that `spikes` cover, as in `Recording.epochs`.
    aligned : DataFrame
        As from `Recording.aligned`.
    align : str
        ``response`` or, if there was none, ``choice``.
    rates : Series
        Each population's mean from stimulus to response, lesioned cells included.
    """

    spikes: pd.DataFrame
    epochs: pd.DataFrame
    aligned: pd.DataFrame
    align: str
    rates: pd.Series


@dataclass(frozen=True)
class Behaviour:
    """The choices and response times of some networks.

    Attributes
    ----------
    trials : DataFrame
    choices : DataFrame
        ``kind, estimate, low, high``: the mean share correct, with a 95% interval over networks.
    times : DataFrame
        ``time, correct, error``: densities per second at the middle of each `BIN`, over all trials.
    """

    trials: pd.DataFrame
    choices: pd.DataFrame
    times: pd.DataFrame


@dataclass(frozen=True)
class Reading:
    """Everything so far. `runs` are whole networks, in order; `fit` is of the healthy ones among them."""

    glimpse: SubjectRun | None = None
    activity: Activity | None = None
    runs: tuple[SubjectRun, ...] = ()
    behaviour: Behaviour | None = None
    fit: pd.DataFrame | None = None
    error: str = ""

    @property
    def healthy(self) -> list[pd.DataFrame]:
        """The trials of each network that neither fell silent nor ran away."""
        return [run.trials for run in self.runs if not run.problems]

    @property
    def fitted(self) -> int:
        """The number of networks in `fit`."""
        return 0 if self.fit is None else int(self.fit["networks"].iloc[0])

    @property
    def problems(self) -> list[str]:
        """The signs that networks fell silent or ran away."""
        runs = self.runs or ([self.glimpse] if self.glimpse else [])
        return list(dict.fromkeys(problem for run in runs for problem in run.problems))


def summarise(setup: Setup, task: TimedTask, runs: Sequence[SubjectRun]) -> Behaviour:
    """Return the behaviour of some networks, healthy or not."""
    trials = pd.concat([run.trials for run in runs], ignore_index=True)
    shares = pd.DataFrame(setup.choices(task, trials), dtype=float).groupby(trials["subject"]).mean()
    mean, count = shares.mean(), shares.count()
    reach = half_width(shares.sem(), (count - 1).where(count >= FEWEST))
    choices = pd.DataFrame({"estimate": mean, "low": mean - reach, "high": mean + reach}).clip(0, 1)
    edges, upper = np.arange(round(task.deadline / BIN) + 1) * BIN, task.upper(trials)
    times = {
        name: np.histogram(trials["rt"][upper == bound], edges)[0] / (len(trials) * BIN)
        for name, bound in (("correct", 1), ("error", 0))
    }
    return Behaviour(
        trials,
        choices.rename_axis("kind").reset_index(),
        pd.DataFrame({"time": edges[1:] - BIN / 2, **times}),
    )
