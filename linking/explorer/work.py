"""What the explorer's worker processes do: run one network, or fit a model to several."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.circuits import Experiment, Recording, SubjectRun
from crosslevel.linking.explorer.readings import Activity
from crosslevel.linking.explorer.setups import ROWS, TRACED, Setup
from crosslevel.linking.workers import follow_parent
from crosslevel.tasks import Task

GLIMPSE = 12
"""The trials that are recorded and shown first."""
RASTER_TRIALS, RASTER_CELLS = 2, 8
"""The trials in the raster, and its cells of each population."""

_stale: Any = None  # the event that the parent sets when it no longer wants this worker's job


class Superseded(Exception):
    """The sliders have moved on."""


def begin(parent: int, stale: Any) -> None:
    """Set up a worker."""
    global _stale
    _stale = stale
    follow_parent(parent)


def network(
    experiment: Experiment, seed: int, number: int, trials: int | None = None, record: int = 0
) -> SubjectRun:
    """Let a network do its first `trials`, or all. Raise `Superseded` within a trial of a move.

    Its wiring, noise and order of trials depend on the seed and its `number`, and not on the sliders.
    """

    class Watched(type(experiment.task)):  # type: ignore[misc]
        def trials(self, *arguments: Any) -> Iterator[Any]:
            for row in islice(super().trials(*arguments), trials):
                if _stale.is_set():
                    raise Superseded
                yield row

    run = replace(experiment, task=Watched(**experiment.task.given)).run(seed, (number,), record=record)
    return replace(run, trials=run.trials.assign(subject=number))


def glimpse(experiment: Experiment, seed: int) -> tuple[SubjectRun, Activity]:
    """Return the first trials of the first network, and its activity during them."""
    run = network(experiment, seed, 1, GLIMPSE, GLIMPSE)
    gc.freeze()  # a full collection among Brian2's and Numba's objects would take longer than a glimpse
    assert run.recording
    return replace(run, recording=None), _activity(run.recording, run.rates)


def fit(setup: Setup, task: Task, runs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the `parameters` of one fit to several networks, with its ``pseudo_r2`` and ``converged``."""
    from crosslevel import abstractions

    trials = pd.concat(runs, ignore_index=True)
    result = abstractions.fit(
        trials, task, setup.model, fixed=setup.fixed, pooled=True, jobs=1, progress=False
    )
    quality = result.fits.iloc[0][["pseudo_r2", "converged"]]
    return result.parameters.drop(columns=["subject", "condition"]).assign(networks=len(runs), **quality)


def _activity(recording: Recording, rates: pd.DataFrame) -> Activity:
    epochs, spikes = recording.epochs, recording.spikes
    first, start = epochs[epochs["trial"] <= RASTER_TRIALS], epochs["start"].min()
    traced = replace(recording, spikes=spikes[spikes["population"].isin(TRACED)])
    spikes = spikes[spikes["time"] < first["stop"].max()]
    spikes = spikes[spikes["population"].isin(ROWS)]
    pools = np.where(spikes["channel"] > 0, 2, 1)
    cell, rows = spikes["cell"] % spikes["pool_size"], RASTER_CELLS // pools
    row, rest = divmod(cell * rows, spikes["pool_size"])
    place = ((spikes["channel"] - 1).clip(lower=0) * rows + row) / RASTER_CELLS
    # Cells are taken evenly, since a lesion silences the first of each pool.
    raster = spikes.assign(time=spikes["time"] - start, place=place)[rest < rows]
    align = "response" if epochs["response"].notna().any() else "choice"
    return Activity(
        raster[["population", "channel", "time", "place"]],
        first.assign(start=first["start"] - start, stop=first["stop"] - start),
        traced.aligned(align, (-0.5, 0.3) if align == "response" else (-0.2, 0.6), 0.04),
        align,
        rates[rates["epoch"] == "choice"].set_index("population")["rate"],
    )
