"""Figures of behaviour."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.plotting import axes, colours, literal, panels, wrapped


def plot_curves(curves: pd.DataFrame, labels: tuple[str, str], ax: Any = None, overlay: bool = False) -> Any:
    """Draw the mean of `Task.curves` over subjects, with standard errors, and return the figure.

    Several conditions differ in colour and their curves in marker; the curves of one condition differ in
    colour. An `overlay` is dashed and has no error band or legend.
    """
    ax = axes(ax)
    by = "condition" if curves["condition"].nunique() > 1 else "curve"
    palette = dict(zip(curves[by].unique(), colours(curves[by].nunique()), strict=True))
    markers = dict(zip(curves["curve"].unique(), cycle("os^Dv")))
    for (condition, name), curve in curves.groupby(["condition", "curve"], sort=False):
        stats = curve.groupby("x")["value"].agg(["mean", "sem"])
        x, mean, error = stats.index, stats["mean"], stats["sem"].fillna(0)
        colour = palette[condition if by == "condition" else name]
        if overlay:
            ax.plot(x, mean, "--", color=colour)
            continue
        label = name if by == "curve" else condition if len(markers) == 1 else f"{condition}: {name}"
        ax.plot(x, mean, color=colour, marker=markers[name], markersize=3, label=literal(label))
        ax.fill_between(x, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    ax.set(xlabel=wrapped(labels[0], 30), ylabel=wrapped(labels[1], 30))
    if curves["x"].dtype.kind in "if" and curves["x"].nunique() > 1 and (curves["x"] % 1 == 0).all():
        ax.locator_params(axis="x", integer=True)
    elif curves["x"].dtype.kind not in "if":  # categories
        ax.margins(x=0.2)
    if not overlay and len(ax.lines) > 1:
        ax.legend(frameon=False, fontsize="small", ncols=1 + len(ax.lines) // 7)
    return ax.figure


def plot_learning(
    curves: pd.DataFrame, labels: tuple[str, str], ax: Any = None, simulated: pd.DataFrame | None = None
) -> Any:
    """Draw `curves`, and over them the `simulated` ones, dashed.

    Without `ax`, several conditions get a panel for each curve.
    """
    parts, grid = [curves], [ax]
    if ax is None and curves["condition"].nunique() > 1 and curves["curve"].nunique() > 1:
        parts = [part for _, part in curves.groupby("curve", sort=False)]
        grid = panels(len(parts), size=(3.3, 3.0), sharey=True)[1]
    for part, panel in zip(parts, map(axes, grid), strict=True):
        plot_curves(part, labels, panel)
        if len(parts) > 1:
            panel.set_title(literal(part["curve"].iloc[0]), fontsize=9.5, loc="left")
        if simulated is not None:
            covered = part[["condition", "curve", "x"]].drop_duplicates().merge(simulated)
            plot_curves(covered, labels, panel, overlay=True)
    return panel.figure


def plot_intervals(table: pd.DataFrame, by: str, ax: Any = None) -> Any:
    """Draw each ``estimate`` with its ``low`` and ``high``, across `by` and coloured by ``condition``."""
    ax = axes(ax)
    places = {name: i for i, name in enumerate(table[by].unique())}
    groups = table.groupby("condition", sort=False)
    shifts = (np.arange(len(groups)) - (len(groups) - 1) / 2) * 0.6 / max(len(groups), 1)
    for (condition, rows), shift, colour in zip(groups, shifts, colours(len(groups)), strict=True):
        x = rows[by].map(places) + shift
        ax.vlines(x, rows["low"], rows["high"], color=colour)
        ax.plot(x, rows["estimate"], "o", color=colour, label=literal(condition))
    ticks = [literal(name).replace(" (", "\n(") for name in places]
    ax.set_xticks(list(places.values()), ticks, fontsize=9 if sum(map(len, ticks)) < 65 else 7.5)
    ax.set_ylabel("Mean over subjects")
    ax.set_xlim(-0.6, len(places) - 0.4)
    if len(groups) > 1:
        ax.legend(frameon=False, fontsize="small")
    return ax.figure
