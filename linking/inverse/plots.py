"""Figures of the inverse link. A `factor` is a mapping with its ``label``, ``range`` and ``log``."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.core.plotting import GREY, INK, PALETTE, axes, colours, literal
from crosslevel.core.seeds import stream
from crosslevel.linking.plots import BAND, PANEL, labelled, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

FARTHEST = 8
"""The normal score at which measures that lie further out are drawn."""
_BINS = 200

Factor = Mapping[str, Any]


def plot_posterior(
    draws: Mapping[Any, pd.Series], factor: Factor, conditions: Sequence[str], ax: Axes | None = None
) -> Figure:
    """Draw the density of each condition's `draws`, as a multiple of the prior's."""
    from scipy.ndimage import gaussian_filter1d

    ax, colour = axes(ax, PANEL), _colours(conditions)
    low, high = factor["range"]
    edges = np.geomspace(low, high, _BINS + 1) if factor["log"] else np.linspace(low, high, _BINS + 1)
    for condition, values in draws.items():
        counts = np.histogram(np.clip(values, low, high), edges)[0]
        width = max(np.digitize(values, edges).std() * len(values) ** -0.2, 0.5)
        density = gaussian_filter1d(counts / counts.mean(), width, mode="reflect")
        ax.plot((edges[1:] + edges[:-1]) / 2, density, color=colour[condition], label=_label(condition))
    ax.axhline(1, color=GREY, lw=1, ls="--", label="prior")
    ax.set_ylim(0, max(ax.get_ylim()[1], 2))
    _span(ax.xaxis, factor)
    ax.legend(frameon=False, fontsize=8)
    return labelled(ax, factor["label"], "Posterior over prior")


def plot_individuals(
    rows: pd.DataFrame, factor: Factor, conditions: Sequence[str], ax: Axes | None = None
) -> Figure:
    """Draw estimates with their 90% intervals, in rising order within each condition."""
    ax, start, few = axes(ax, PANEL), 0, len(rows) < 60
    for condition, colour in _colours(conditions).items():
        if len(own := rows[rows["condition"] == condition].sort_values("estimate")):
            x = start + np.arange(len(own))
            ax.vlines(x, own["low_90"], own["high_90"], color=colour, lw=1 if few else 0.4, alpha=0.5)
            ax.plot(x, own["estimate"], "o", ms=3 if few else 1.5, color=colour, label=_label(condition))
            start += len(own) + 1
    ax.set_xticks([])
    _span(ax.yaxis, factor)
    if start:
        ax.legend(frameon=False, fontsize=8, loc="upper left")
    return labelled(ax, "People, in order", factor["label"])


def plot_measures(
    rows: pd.DataFrame, limit: float, conditions: Sequence[str], ax: Axes | None = None
) -> Figure:
    """Draw each ``normal_score`` by ``measure``, over the band within `limit`."""
    place, names = rows["measure"].factorize()
    ax, rng = axes(ax, (6.8, 1.2 + 0.24 * len(names))), stream(0, "jitter")
    ax.axvspan(-limit, limit, color=BAND, lw=0, zorder=0)
    ax.axvline(0, color=GREY, lw=0.6, zorder=1)
    for index, (condition, colour) in enumerate(_colours(conditions).items()):
        own = (rows["condition"] == condition).to_numpy()
        y = place[own] + 0.7 * ((index + rng.random(own.sum())) / len(conditions) - 0.5)
        x = rows["normal_score"][own].clip(-FARTHEST, FARTHEST)
        ax.plot(x, y, "o", ms=3, mew=0, alpha=0.7, color=colour, label=_label(condition))
    ax.set_yticks(range(len(names)), map(literal, names))
    ax.set(xlim=(-FARTHEST - 0.3, FARTHEST + 0.3), ylim=(len(names) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    if len(conditions) <= len(PALETTE):
        ax.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), markerscale=1.6)
    return labelled(ax, "Normal score among networks", "")


def plot_calibration(rows: pd.DataFrame, factor: Factor, ax: Axes | None = None) -> Figure:
    """Draw each ``estimate`` against its ``true`` value, for networks and for groups of them."""
    ax = axes(ax, PANEL)
    styles = {"person": ("one network", 2.2, PALETTE[5]), "group": ("a group", 3.5, PALETTE[6])}
    for unit, own in rows.groupby("unit", sort=False):
        label, size, colour = styles[str(unit)]
        ax.plot(own["true"], own["estimate"], "o", ms=size, mew=0, color=colour, label=label, clip_on=False)
    ax.plot(factor["range"], factor["range"], color=GREY, lw=0.8, zorder=0)
    for axis in (ax.xaxis, ax.yaxis):
        _span(axis, factor)
    ax.set_title(wrapped(factor["label"], 28), fontsize=9.5, color=INK)
    ax.legend(frameon=False, fontsize=8)
    return labelled(ax, "True", "Inferred")


def _label(condition: str) -> str:
    """Name a condition in a legend, where a bare code such as 0 would say nothing."""
    return literal(f"condition {condition}" if str(condition).isdigit() else condition)


def _colours(conditions: Sequence[str]) -> dict[str, str]:
    return dict(zip(conditions, colours(len(conditions)), strict=True))


def _span(axis: Axis, factor: Factor) -> None:
    """Fit an axis to a factor's range and spacing."""
    from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

    name, (low, high) = "x" if axis is axis.axes.xaxis else "y", factor["range"]
    axis.axes.set(**{f"{name}scale": "log" if factor["log"] else "linear", f"{name}lim": (low, high)})
    if high < 20 * low or not factor["log"]:
        axis.set_major_locator(MaxNLocator(4))
        axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
