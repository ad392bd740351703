"""Figures of rival accounts, and of fitted bounds against neural activity."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.core.plotting import GREY, INK, PALETTE, axes, colours, literal, panels
from crosslevel.linking.plots import BAND, labelled, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TIME = "Time from the stimulus (s)"


def plot_accounts(accounts: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw each fit's AIC above the best account's, with its 95% interval. Brackets are grey."""
    ax, rows = axes(ax, (6.4, 1.0 + 0.32 * len(accounts))), np.arange(len(accounts))
    shades = [PALETTE[0] if kind == "account" else GREY for kind in accounts["kind"]]
    ax.axvline(0, color=GREY, lw=0.6, zorder=0)
    ax.hlines(rows, accounts["low"], accounts["high"], colors=shades, lw=2)
    ax.scatter(accounts["delta_aic"], rows, s=30, c=shades, zorder=3)
    ax.set_yticks(rows, [wrapped(name, 40) for name in accounts["account"]])
    ax.set_ylim(len(accounts) - 0.4, -0.6)
    return labelled(ax, "AIC above the best account", "")


def plot_activity(
    traces: Mapping[str, pd.DataFrame], labels: tuple[str, str], ordered: bool, ax: Axes | None = None
) -> Figure:
    """Draw each named trace's ``rate`` against ``time``. `labels` are the legend's and the y axis's."""
    ax = axes(ax, (4.6, 3.2))
    for (name, trace), colour in zip(traces.items(), colours(len(traces), ordered), strict=True):
        ax.plot(trace["time"], trace["rate"], color=colour, label=literal(name))
    ax.legend(frameon=False, fontsize=8, title=wrapped(labels[0], 24), title_fontsize=8)
    return labelled(ax, _TIME, labels[1])


def plot_overlay(overlay: pd.DataFrame, rate: str) -> Figure:
    """Draw each condition's bound over its rate, whose axis is `rate` and is scaled alike in every panel."""
    conditions = overlay.groupby("condition", sort=False)
    figure, grid = panels(len(conditions), size=(3.0, 2.4), sharey=True)
    gain, offset = overlay[["gain", "offset"]].iloc[0]
    if not abs(gain) > 1e-12:  # with no line between them, the rate spans the range of the bounds
        gain = max(np.nan_to_num(overlay["bound"].max()), 1) / max(overlay["rate"].max(), 1)
        offset = 0.0
    for index, (ax, (name, rows)) in enumerate(zip(grid, conditions, strict=True)):
        if len(times := rows.loc[rows["compared"], "time"]):
            ax.axvspan(times.min(), times.max(), color=BAND, lw=0, zorder=0)
        ax.plot(rows["time"], offset + gain * rows["rate"], color=PALETTE[1], lw=1.3, label="neural trace")
        ax.plot(rows["time"], rows["bound"], "--", color=PALETTE[0], lw=1.8, label="fitted bound")
        ax.set_xlim(0, overlay["time"].max())
        ax.set_title(wrapped(str(name), 30), fontsize=9.5, loc="left")
        labelled(ax, _TIME, "Separation of the bounds" * (index % 3 == 0))
        if index % 3 == 2 or index == len(grid) - 1:
            scale: Any = (lambda y: (y - offset) / gain, lambda r: offset + gain * r)
            right = ax.secondary_yaxis("right", scale)
            right.set_ylabel(wrapped(rate, 24), fontsize=9.5, color=INK)
            right.tick_params(color=GREY, labelcolor=INK, labelsize=9, length=3)
            right.spines["right"].set_color(GREY)
    grid[0].legend(frameon=False, fontsize=8)
    return figure


def plot_matches(
    matches: pd.DataFrame, names: Mapping[str, str], across: str, ax: Axes | None = None
) -> Figure:
    """Draw the distance of each bound from each trace, with a frame on each bound's nearest.

    `names` are the conditions' short labels, and `across` says what those are.
    """
    from matplotlib.patches import Rectangle

    ticks = [wrapped(names[condition], 14) for condition in matches["condition"].unique()]
    ax, count = axes(ax, (4.6, 3.6)), len(ticks)
    distance = matches["distance"].to_numpy().reshape(count, count)
    image = ax.pcolormesh(*[np.arange(count + 1) - 0.5] * 2, distance, cmap="Blues_r", vmin=0)
    for (row, column), best in zip(np.ndindex(count, count), matches["best"], strict=True):
        if count <= 8:
            ink = "white" if distance[row, column] < distance.max() * 0.45 else INK
            ax.text(column, row, f"{distance[row, column]:.2g}", ha="center", va="center", size=8, color=ink)
        if best:
            ax.add_patch(Rectangle((column - 0.46, row - 0.46), 0.92, 0.92, fill=False, ec=PALETTE[4], lw=2))
    ax.set_xticks(range(count), ticks)
    ax.set_yticks(range(count), ticks)
    ax.set_ylim(count - 0.5, -0.5)
    bar = ax.figure.colorbar(image, ax=ax)
    bar.set_label("RMS distance (units of the bound)", fontsize=9.5, color=INK)
    bar.ax.tick_params(labelsize=9)
    return labelled(ax, f"Neural trace\n{across}".strip(), f"Fitted bound\n{across}".strip())
