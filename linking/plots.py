"""Figures of estimates, links and recovery, drawn from the result tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crosslevel.core.plotting import GREY, INK, PALETTE, axes, literal, wrapped
from crosslevel.linking.verdicts import names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANEL = (3.0, 2.5)
"""Inches. Three fit across a report, and one across a telephone."""

VERDICT_COLOURS = {"selective": PALETTE[2], "shared": PALETTE[0], "none": INK, "unresolved": PALETTE[4]}
BAND = "#e9ecef"


def plot_estimates(
    series: Mapping[str, pd.DataFrame],
    places: Mapping[str, float] | list[str],
    labels: tuple[str, str],
    line: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """Draw estimates with their 95% intervals, condition by condition.

    Parameters
    ----------
    series : mapping of str to DataFrame
        Tables with ``condition, estimate, low, high``, by legend label. The first is drawn as points, and
        the others, such as models' predictions, as open markers.
    places : mapping or list
        Each condition's level in a sweep, or the conditions of a comparison.
    labels : (str, str)
        The axis labels.
    line : bool
        Whether to add the least-squares line of the first series.
    ax : Axes, optional
    """
    ax, swept = axes(ax, PANEL), isinstance(places, Mapping)
    at = dict(places) if isinstance(places, Mapping) else {name: float(i) for i, name in enumerate(places)}
    for index, (label, table) in enumerate(series.items()):
        table = table[table["condition"].isin(at)].dropna(subset="estimate")
        x, y = table["condition"].map(at).to_numpy(float), table["estimate"].to_numpy(float)
        style = {"color": PALETTE[index % len(PALETTE)], "label": literal(label)}
        if index:  # an empty series keeps its colour and marker from the others, so that figures agree
            if len(x):
                marks = "s^Dv"[(index - 1) % 4] + "--" * swept
                ax.plot(x, y, marks, mfc="none", ms=4.5, lw=1.1, **style)  # type: ignore[arg-type]
            continue
        ax.vlines(x, table["low"], table["high"], color=PALETTE[0], lw=1.4, zorder=3)
        ax.plot(x, y, "o", ms=5, zorder=3, **style)  # type: ignore[arg-type]
        if line and swept and len(x) > 2:
            ax.plot(x, np.polyval(np.polyfit(x, y, 1), x), color=PALETTE[0], lw=1, alpha=0.55)
    if not swept:
        crowded = len(at) > 3 or max(map(len, at)) > 12
        ticks = [wrapped(name, 24) for name in at]
        ax.set_xticks(list(at.values()), ticks, rotation=30 * crowded, ha="right" if crowded else "center")
        ax.set_xlim(-0.5, len(at) - 0.5)
    elif len(at) <= 7:
        ax.set_xticks(list(at.values()), [f"{level:g}" for level in at.values()])
    low, high = ax.get_ylim()
    if low < 0 < high:
        ax.axhline(0, color=GREY, lw=0.6, zorder=0)
    if len(series) > 1:
        ax.legend(frameon=False, fontsize=8, handlelength=1.6, labelspacing=0.25)
    return labelled(ax, *labels)


def plot_changes(links: pd.DataFrame, title: str, ax: Axes | None = None) -> Figure:
    """Draw how far each quantity of one model moves, in units of its margin, coloured by verdict.

    Thick bars are 95% intervals, thin bars allow for the number of quantities, and the band is the margin.
    """
    ax = axes(ax, (6.8, 1.35 + 0.29 * len(links)))
    rows, colours = np.arange(len(links)), [VERDICT_COLOURS[verdict] for verdict in links["verdict"]]
    scaled = links[["slope", "low", "high", "simultaneous_low", "simultaneous_high"]].mul(
        links["span"] / links["margin"], axis=0
    )
    ax.axvspan(-1, 1, color=BAND, lw=0, zorder=0)
    ax.axvline(0, color=GREY, lw=0.6, zorder=1)
    ax.hlines(rows, scaled["simultaneous_low"], scaled["simultaneous_high"], colors=colours, lw=1)
    ax.hlines(rows, scaled["low"], scaled["high"], colors=colours, lw=3)
    ax.scatter(scaled["slope"], rows, s=34, c="white", edgecolors=colours, linewidths=1.5, zorder=3)
    ax.set_yticks(rows, map(literal, names(links)))
    ax.set_ylim(len(links) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    for verdict in (verdict for verdict in VERDICT_COLOURS if verdict in set(links["verdict"])):
        ax.plot([], [], color=VERDICT_COLOURS[verdict], lw=3, label=verdict)
    ax.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    ax.set_title(wrapped(title, 60), fontsize=9.5, loc="left", color=INK)
    return labelled(ax, "Change, in margins", "")


def plot_recovery(rows: pd.DataFrame, title: str, ax: Axes | None = None) -> Figure:
    """Draw each ``estimate`` against its ``true`` value, over the line of perfect recovery."""
    ax = axes(ax, (2.25, 2.25))
    ax.plot(rows["true"], rows["estimate"], "o", ms=4 if len(rows) < 50 else 2.5, alpha=0.8, mew=0)
    ends = rows["true"].agg(["min", "max"])
    ax.plot(ends, ends, color=GREY, lw=0.8, zorder=0)
    ax.locator_params(nbins=3)
    ax.set_title(wrapped(title, 24), fontsize=9, color=INK)
    return labelled(ax, "True", "Recovered")


def labelled(ax: Axes, x: str, y: str) -> Figure:
    """Label the axes, and return their figure."""
    ax.set_xlabel(wrapped(x, 28), fontsize=9.5, color=INK)
    ax.set_ylabel(wrapped(y, 24), fontsize=9.5, color=INK)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure
