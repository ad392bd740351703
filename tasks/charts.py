"""The standard figures of response times and accuracy. Each averages over subjects within a condition."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.core.plotting import GREY, axes, colours, literal, panels
from crosslevel.tasks.base import WHO
from crosslevel.tasks.estimates import fit_weibull, weibull
from crosslevel.tasks.plots import plot_learning

if TYPE_CHECKING:
    from crosslevel.tasks.timed import TimedTask

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
FEWEST = 5
"""The responses that a subject needs for quantiles."""
SECONDS = "Response time (s)"
_BINS, _MOST_LEVELS, _SIZE = 30, 20, (4.4, 3.1)
_KEYS = [*WHO, "curve"]


def quantiles(trials: pd.DataFrame, *within: str) -> pd.DataFrame:
    """Return each subject's `QUANTILES` (``x``) of ``rt`` (``value``), `within` some columns."""
    keys, timed = [*WHO, *within], trials.dropna(subset=["rt", *within])
    enough = timed[timed.groupby(keys)["rt"].transform("size") >= FEWEST]
    if enough.empty:
        return pd.DataFrame(columns=[*keys, "x", "value"])
    found = enough.groupby(keys, sort=False, observed=True)["rt"].quantile(np.array(QUANTILES))
    return found.rename_axis([*keys, "x"]).reset_index(name="value")


def _densities(task: TimedTask, trials: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    edges = np.linspace(0, observed["rt"].quantile(0.995), _BINS + 1)
    sizes, rows = trials.groupby(WHO).size(), []
    classes = task.classes(trials)
    for name in classes.cat.categories.intersection(classes.dropna().unique(), sort=False):
        for who, times in trials["rt"].where(classes == name).groupby([trials[k] for k in WHO], sort=False):
            density = np.histogram(times.dropna(), edges)[0] / (sizes[who] * edges[1])
            rows += [(*who, name, x, y) for x, y in zip(edges[1:] - edges[1] / 2, density, strict=True)]
    return pd.DataFrame(rows, columns=[*_KEYS, "x", "value"])


def _levels(values: pd.Series, observed: pd.Series) -> pd.Series:
    """Return `values` as they are or, if the `observed` ones are many, rounded to a coarser grid."""
    if observed.nunique() <= _MOST_LEVELS:
        return values.round(6)
    width = float(f"{(observed.max() - observed.min()) / _MOST_LEVELS:.1g}")
    return ((values / width).round() * width).round(6)


def _means(trials: pd.DataFrame, curve: Any, x: pd.Series, value: pd.Series) -> pd.DataFrame:
    """Return subjects' means at each `x` that a quarter of their condition reach."""
    table = trials[WHO].assign(curve=curve, x=x, value=value).dropna()
    table = table.groupby([*_KEYS, "x"], sort=False, as_index=False, observed=True)["value"].mean()
    counts = table.groupby(["condition", "curve", "x"], observed=True)["value"].transform("size")
    return table[counts >= counts.groupby(table["condition"]).transform("max") / 4]


def _psychometric(task: TimedTask, trials: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    return _means(trials, "accuracy", _levels(trials["coherence"], observed["coherence"]), trials["correct"])


def _chronometric(task: TimedTask, trials: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    levels = _levels(trials["coherence"], observed["coherence"])
    return _means(trials, task.classes(trials).astype(object), levels, trials["rt"]).sort_values(
        "curve", kind="stable"
    )


def _inhibition(task: TimedTask, trials: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    return _means(trials, "failed stops", _levels(trials["delay"], observed["delay"]), trials["rt"].notna())


def _curves(
    table: Callable, labels: tuple[str, str], task: TimedTask, trials: pd.DataFrame, simulated: Any, ax: Any
) -> Any:
    curves = table(task, trials, trials)
    if ax is None and 1 in (curves["condition"].nunique(), curves["curve"].nunique()):
        ax = axes(size=_SIZE)
    return plot_learning(curves, labels, ax, None if simulated is None else table(task, simulated, trials))


def _with_weibull(task: TimedTask, trials: pd.DataFrame, simulated: Any, ax: Any) -> Any:
    ax, conditions = axes(ax, _SIZE), trials.groupby("condition", sort=False)
    figure = _curves(_psychometric, ("Coherence", "Share correct"), task, trials, simulated, ax)
    x = np.linspace(0, trials["coherence"].max(), 100)
    for (_, rows), colour in zip(conditions, colours(len(conditions)), strict=True):
        fitted = fit_weibull(rows["coherence"].to_numpy(float), rows["correct"].to_numpy(float))
        ax.plot(x, weibull(x, *fitted), ":", color=colour, lw=1.2)
    return figure


def _quantile_points(task: TimedTask, trials: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    """Return the mean ``share`` of each response at each level of difficulty, with its mean quantiles."""
    level = _levels(trials["coherence"], observed["coherence"]) if "psychometric" in task.charts else 0
    trials = trials.assign(level=level, upper=task.upper(trials))
    accuracy = trials.groupby([*WHO, "level"])["upper"].mean().groupby(["condition", "level"]).mean()
    points = quantiles(trials, "level", "upper").astype({"value": float})
    points = points.groupby(["condition", "level", "upper", "x"], as_index=False)["value"].mean()
    points = points.join(accuracy.rename("share"), on=["condition", "level"])
    return points.assign(share=points["share"].where(points["upper"] == 1, 1 - points["share"]))


def _quantile_probability(task: TimedTask, trials: pd.DataFrame, simulated: Any, ax: Any) -> Any:
    names = list(trials["condition"].unique())
    apart = ax is None and len(names) > 1
    grid = panels(len(names), size=(3.0, 2.7), sharey=True)[1] if apart else [axes(ax, _SIZE)] * len(names)
    palette = dict(zip(QUANTILES, colours(len(QUANTILES), ordered=True), strict=True))
    for table, style in [(trials, "o-"), *[(simulated, "x--")] * (simulated is not None)]:
        for (name, quantile), rows in _quantile_points(task, table, trials).groupby(["condition", "x"]):
            rows, label = rows.sort_values("share"), f"{quantile:g}" if table is trials else None
            panel = grid[names.index(name)]
            panel.plot(rows["share"], rows["value"], style, color=palette[quantile], ms=4, lw=1, label=label)
    for name, panel in zip(names, grid, strict=True):
        panel.axvline(0.5, color=GREY, lw=0.6, zorder=0)
        panel.set(xlabel="Share of responses", ylabel=SECONDS, xlim=(-0.03, 1.03))
        panel.set_title(literal(name) * apart, fontsize=9.5)
    handles, labels = grid[0].get_legend_handles_labels()
    place: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": "small"}
    grid[:3][-1].legend(handles[4::-1], labels[4::-1], title="Quantile", title_fontsize="small", **place)
    return grid[0].figure


@dataclass(frozen=True)
class Chart:
    """A figure's caption, and the function ``draw(task, trials, simulated, ax)`` that returns it."""

    caption: str
    draw: Callable[..., Any]
    timed: bool = True
    """Whether it needs response times."""


def _broken_down(name: str, caption: str, x: str, y: str) -> dict[str, Chart]:
    """Return the chart of choices whose curves `KeyedTask.breakdown` gives."""

    def table(task: Any, trials: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([_means(trials, curve, *xy) for curve, *xy in task.breakdown(name, trials)])

    return {name: Chart(caption, partial(_curves, table, (x, y)), timed=False)}


CHARTS = {
    "distributions": Chart(
        "Response-time distributions: the area under each is its share of all trials",
        partial(_curves, _densities, (SECONDS, "Density (1/s)")),
    ),
    "quantile-probability": Chart(
        "Quantiles of response time against the share of that response, with errors usually on the left",
        _quantile_probability,
    ),
    "psychometric": Chart("The psychometric function, with a Weibull fit (dotted)", _with_weibull),
    "chronometric": Chart(
        "The chronometric function", partial(_curves, _chronometric, ("Coherence", "Mean response time (s)"))
    ),
    "inhibition": Chart(
        "The inhibition function, at the delays that a quarter of the subjects met",
        partial(_curves, _inhibition, ("Delay of the stop signal (s)", "Share of failed stops")),
    ),
    **_broken_down(
        "reports",
        "Where the reports fall. With a distractor, positive is towards it",
        "Report less cue (degrees)",
        "Share of reports",
    ),
    **_broken_down("probes", "Accuracy for each kind of probe", "Probe", "Share correct"),
    **_broken_down("load", "Accuracy by set size, early and late in a block", "Set size", "Share correct"),
    **_broken_down(
        "forgetting",
        "Accuracy by the time since the image was last answered correctly",
        "Delay (trials)",
        "Share correct",
    ),
    **_broken_down(
        "response-demand",
        "Errors, by whether the previous key had to be pressed again",
        "Response demanded",
        "Conditional probability",
    ),
}
