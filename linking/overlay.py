"""Each group's fitted decision bound, set against neural activity that the fit never saw."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.linking.estimator import Estimator
from crosslevel.linking.schema import pick
from crosslevel.linking.study import OverlayEntry
from crosslevel.linking.verdicts import select

UNDECIDED = 0.1
"""A trace ends when fewer than this share of the trials are still undecided."""
DECIDED = 0.01
"""A bound is compared once this share of the trials have ended. Before that, no response tells its height."""
FEWEST_TIMES = 3

_WHO = ["manipulation", "task", "model", "population"]
COLUMNS = {
    "overlay": [*_WHO, "condition", "time", "bound", "rate", "compared", "gain", "offset"],
    "matches": [*_WHO, "condition", "trace", "distance", "best"],
}


class Overlay:
    """A study's ``overlay``, with its names checked."""

    def __init__(
        self, entry: OverlayEntry, estimators: Sequence[Estimator], populations: Collection[str], swept: bool
    ) -> None:
        bounded = [e for e in estimators if hasattr(e.model, "separation")]
        task = pick("task with a diffusion model", entry.task, (e.task_label for e in bounded))
        models = {e.label: e for e in bounded if e.task_label == task}
        self.entry, self.estimator = entry, models[pick("diffusion model", entry.model, models)]
        pick("population with recorded activity", entry.population, populations)
        if entry.weighted and not swept:
            raise InputError("`weighted` multiplies the rate by a factor's level, so it needs a sweep.")
        quantities, times = self.estimator.quantities, np.linspace(0, 2, 21)
        for p in self.estimator.model.parameters:
            terms = set(select(quantities, parameter=p.name)["term"])
            moved = self._bound({p.name: (p.default + min(p.high, p.default + 1)) / 2}, times)
            if (
                terms
                and "" not in terms
                and not np.array_equal(moved, self._bound({}, times), equal_nan=True)
            ):
                raise InputError(f"{p.name} is split, so a group has no single bound. Use another model.")

    def compare(
        self, parameters: pd.DataFrame, activity: pd.DataFrame, levels: Mapping[str, float]
    ) -> dict[str, pd.DataFrame]:
        """Return the tables of `COLUMNS` for the conditions in `levels`, from healthy networks' tables."""
        keys = {"task": self.estimator.task_label, "model": self.estimator.label}
        fitted = select(parameters, **keys, term="")
        activity = select(activity, task=keys["task"], population=self.entry.population)
        parts = []
        for condition, level in levels.items():
            trace = mean_trace(select(activity, condition=condition))
            values = select(fitted, condition=condition).groupby("parameter")["estimate"].mean()
            if len(trace) and len(values):
                bound = self._bound(values.to_dict(), trace["time"].to_numpy() + self.entry.lag)
                rate = trace["rate"] * (level if self.entry.weighted else 1)
                parts.append(trace.assign(condition=condition, bound=bound, rate=rate))
        traces = pd.concat(parts, ignore_index=True) if len(parts) > 1 else None
        found = {} if traces is None else match(traces, traces.query("decided < @DECIDED")["time"].max())
        return {name: table.assign(**keys, population=self.entry.population) for name, table in found.items()}

    def _bound(self, values: Mapping, times: np.ndarray) -> np.ndarray:
        held = {name: value for name, value in self.estimator.entry.fixed.items() if "[" not in name}
        return self.estimator.model.separation(held | dict(values), times)  # type: ignore[attr-defined]


def mean_trace(activity: pd.DataFrame) -> pd.DataFrame:
    """Return ``time, rate, decided``: the mean in Hz over the undecided trials, while enough are left."""
    sums = (
        activity.assign(total=activity["rate"] * activity["trials"])
        .groupby("time")[["total", "trials"]]
        .sum()
    )
    left = sums["trials"] / sums["trials"].max()
    trace = pd.DataFrame({"rate": sums["total"] / sums["trials"], "decided": 1 - left})
    return trace[left >= UNDECIDED].reset_index()


def match(traces: pd.DataFrame, after: float = -np.inf) -> dict[str, pd.DataFrame]:
    """Score every condition's bound against every condition's rate.

    One line, ``bound = offset + gain * rate``, is fitted to all conditions at the times that they all cover.
    Unlike a correlation, the distance from it tells apart traces of one shape and different heights.

    Parameters
    ----------
    traces : DataFrame
        ``condition, time, bound, rate``.
    after : float
        Only times later than this, in seconds, are compared.

    Returns
    -------
    dict of DataFrame
        ``overlay``: `traces` with ``compared``, ``gain`` and ``offset``. ``matches``: the root-mean-square
        ``distance`` of each ``condition``'s bound from each ``trace``, and whether that is its ``best``.
        It is absent if too few times are shared, or the rate never varies.
    """
    names = list(traces["condition"].unique())
    bounds = traces.pivot(index="time", columns="condition", values="bound")[names].dropna()
    bounds = bounds[bounds.index > after]
    rates = traces.pivot(index="time", columns="condition", values="rate").loc[bounds.index, names].to_numpy()
    if len(bounds) < FEWEST_TIMES or not np.ptp(rates):
        return {"overlay": traces.assign(compared=False, gain=np.nan, offset=np.nan)}
    gain, offset = np.polyfit(rates.ravel(), bounds.to_numpy().ravel(), 1)
    gaps = bounds.to_numpy()[:, :, None] - (offset + gain * rates)[:, None, :]
    distance = np.sqrt(np.mean(gaps**2, axis=0))
    nearest = distance == distance.min(axis=1, keepdims=True)
    best = nearest & (nearest.sum(axis=1, keepdims=True) == 1)  # a tie is no match
    pairs = pd.MultiIndex.from_product([names, names], names=["condition", "trace"])
    return {
        "overlay": traces.assign(compared=traces["time"].isin(bounds.index), gain=gain, offset=offset),
        "matches": pd.DataFrame({"distance": distance.ravel(), "best": best.ravel()}, pairs).reset_index(),
    }
