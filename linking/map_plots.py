"""Figures of a crossed or sampled study, drawn from its tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.core.plotting import GREY, INK, PALETTE, axes, literal, panels
from crosslevel.linking.emulator import Surface
from crosslevel.linking.plots import BAND, labelled, wrapped
from crosslevel.linking.report.words import fixed, number
from crosslevel.linking.space import Space
from crosslevel.linking.statistics import half_width
from crosslevel.linking.verdicts import MOVED, names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Labels = Mapping[str, str]
"""Each factor's label, in the study's order."""


def plot_sensitivity(links: pd.DataFrame, labels: Labels, title: str, ax: Axes | None = None) -> Figure:
    """Draw each quantity's change across each factor's range, with its 95% interval.

    A change that is shown to be real is coloured, in proportion to the largest in its row.
    """
    rows = list(names(links).unique())
    change = links[["slope", "low", "high"]].mul(links["span"], axis=0)
    shade = change["slope"] / change["slope"].abs().groupby(names(links)).transform("max")
    shown = links["verdict"].isin(MOVED) if "verdict" in links else links["moves"]
    ax = axes(ax, (2.3 + 1.15 * len(labels), 1.0 + 0.42 * len(rows)))
    for index, name in names(links).items():
        size, low, high = (number(value, 2) for value in change.loc[index])
        still = "verdict" in links and links.loc[index, "verdict"] == "none"
        place = list(labels).index(links.loc[index, "manipulation"]), rows.index(name)
        _cell(ax, place, f"{size}\n{low} to {high}", shade[index] if shown[index] else None, still)
    return _matrix(ax, labels.values(), rows, title)


def plot_interactions(terms: pd.DataFrame, labels: Labels, title: str, ax: Axes | None = None) -> Figure:
    """Draw one quantity's interactions, with its curvatures on the diagonal. Those present are coloured."""
    ax, order = axes(ax, (1.4 + 0.55 * max(len(labels), 3), 1.5 + 0.3 * len(labels))), list(labels)
    for row in terms.to_dict("records"):
        shade = row["size"] / terms["size"].abs().max() if row["verdict"] == "present" else None
        place = order.index(row["manipulation"]), order.index(row["other"] or row["manipulation"])
        _cell(ax, place, number(row["size"], 2), shade, row["verdict"] == "none")
    return _matrix(ax, labels.values(), labels.values(), title, slanted=True)


def plot_confounds(pairs: pd.DataFrame, labels: Labels, ax: Axes | None = None) -> Figure:
    """Draw each pair's cosine with its 95% interval. Those confounded are coloured, and the distinct grey."""
    ax, order = axes(ax, (0.9 + 1.1 * max(len(labels), 3), 0.6 + 0.45 * len(labels))), list(labels)
    for row in pairs.to_dict("records"):
        text = f"{fixed(row['cosine'])}\n{fixed(row['low'])} to {fixed(row['high'])}"
        place = order.index(row["manipulation"]), order.index(row["other"]) - 1
        shade = row["cosine"] if row["verdict"] == "confounded" else None
        _cell(ax, place, text, shade, row["verdict"] == "distinct")
    words = list(labels.values())
    return _matrix(ax, words[:-1], words[1:], "Cosine between two factors' effects")


def plot_visibility(factors: pd.DataFrame, labels: Labels, ax: Axes | None = None) -> Figure:
    """Draw each factor's whole and unique d′, with 95% intervals."""
    ax, rows = axes(ax, (6.0, 1.1 + 0.36 * len(factors))), np.arange(len(factors))
    series = {
        "whole effect": ["visibility", "low", "high"],
        "not imitated by the others": ["unique", "unique_low", "unique_high"],
    }
    for index, (label, (size, low, high)) in enumerate(series.items()):
        y = rows + 0.3 * (index - 0.5)
        ax.hlines(y, factors[low], factors[high], color=PALETTE[index], lw=1.6)
        ax.plot(factors[size], y, "os"[index], color=PALETTE[index], ms=4.5, label=label, clip_on=False)
    ax.set_xlim(left=0)
    return _ladder(ax, factors["manipulation"].map(labels), "d′ for one subject, across the range")


def plot_emulation(skills: pd.DataFrame, titles: Sequence[str], ax: Axes | None = None) -> Figure:
    """Draw each quantity's held-out R² over a bar that ends at its noise ceiling."""
    ax, rows = axes(ax, (6.8, 1.1 + 0.2 * len(skills))), np.arange(len(skills))
    ax.barh(rows, skills["ceiling"], 0.7, color="#cfd6dd", label="noise ceiling")
    ax.plot(skills["r2"].clip(lower=-0.25), rows, "o", ms=4.5, label="held-out R²", clip_on=False)
    ax.axvline(0, color=GREY, lw=0.6)
    ax.set_xlim(right=1)
    return _ladder(ax, titles, "Share of the variance between design points")


def plot_held_out(points: pd.DataFrame, title: str, ax: Axes | None = None) -> Figure:
    """Draw observed means against held-out predictions, over the line of perfect prediction."""
    ax = axes(ax, (2.6, 2.6))
    ax.plot(points["predicted"], points["observed"], "o", ms=3, alpha=0.75, mew=0)
    ends = points["predicted"].agg(["min", "max"])
    ax.plot(ends, ends, color=GREY, lw=0.8, zorder=0)
    ax.locator_params(nbins=4)
    ax.set_title(wrapped(title, 24), fontsize=9, color=INK)
    return labelled(ax, "Predicted", "Observed")


def plot_response(surface: Surface, space: Space, labels: Labels, title: str) -> Figure:
    """Draw a panel for each factor: the emulated mean with its 95% interval, and the adjusted points."""
    columns = min(len(labels), 6)
    figure, grid = panels(len(labels), columns, (min(9.3 / columns, 3.0), 2.1), sharey=True)
    residuals = surface.mean - surface.predict(surface.x)[0]
    for index, (ax, name) in enumerate(zip(grid, labels, strict=True)):
        shares = np.linspace(0, 1, 2 if space.points[name].nunique() == 2 else 30)
        line, own = np.full((len(shares), len(labels)), 0.5), np.full(surface.x.shape, 0.5)
        line[:, index], own[:, index] = shares, surface.x[:, index]
        (mean, se), x = surface.predict(line), space.decode(line)[name]
        reach = half_width(se, np.inf)
        ax.plot(space.decode(own)[name], surface.predict(own)[0] + residuals, ".", ms=2.5, color=GREY)
        ax.fill_between(x, mean - reach, mean + reach, color=PALETTE[0], alpha=0.25, lw=0)
        ax.plot(x, mean, color=PALETTE[0])
        ax.set_xscale("log" if space.log[index] else "linear")
        ticks = space.decode(np.outer([0, 0.5, 1], np.ones(len(labels))))[name]
        ax.set_xticks(ticks, [number(tick) for tick in ticks], fontsize=8)
        ax.minorticks_off()
        for tick, side in zip(ax.get_xticklabels(), ("left", "center", "right"), strict=True):
            tick.set(ha=side)  # so that those of neighbouring panels stay apart
        labelled(ax, wrapped(labels[name], 18), title * (index % columns == 0))
    return figure


def plot_design(space: Space, unhealthy: pd.Series, labels: Labels, ax: Axes | None = None) -> Figure:
    """Draw the design in parallel coordinates. `unhealthy` is each condition's share of such networks."""
    ax, x = axes(ax, (1.5 + 1.1 * max(len(labels), 3), 3.0)), np.arange(len(labels))
    points, shares = space.encode(space.points), unhealthy.reindex(space.points.index).to_numpy()
    kinds = {
        "all healthy": (shares == 0, GREY, 0.3),
        "some unhealthy": ((shares > 0) & (shares < 1), PALETTE[4], 1.0),
        "all unhealthy": (shares == 1, PALETTE[1], 1.0),
    }
    for label, (chosen, colour, alpha) in kinds.items():
        if chosen.any():
            ax.plot(x, points[chosen].T, ".-", color=colour, alpha=alpha, lw=0.4 + alpha, ms=3)
            ax.plot([], [], color=colour, label=f"{label} ({chosen.sum()})")
    ends = (f"{low:g} to {high:g}" for low, high in zip(space.low, space.high, strict=True))
    ax.set_xticks(x, [f"{wrapped(a, 15)}\n{b}" for a, b in zip(labels.values(), ends, strict=True)])
    ax.set_yticks([0, 1], ["lowest", "highest"])
    ax.legend(frameon=False, fontsize=8, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    return labelled(ax, "", "Place in the range")


def _cell(ax: Axes, place: tuple[int, int], text: str, shade: float | None, still: bool) -> None:
    """Draw one cell: orange or blue by `shade`, from 1 to -1; otherwise grey if `still`, or else blank."""
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Rectangle

    fill: Any = BAND if still else "none"
    if shade is not None:
        fill = to_rgba(PALETTE[int(shade > 0)], 0.15 + 0.45 * abs(shade))
    ax.add_patch(Rectangle((place[0] - 0.48, place[1] - 0.46), 0.96, 0.92, fc=fill, ec=BAND, lw=0.6))
    colour = "#6b7078" if shade is None and not still else "black"
    first, _, second = text.partition("\n")
    style: Any = {"ha": "center", "va": "center", "color": colour, "in_layout": False}
    ax.text(place[0], place[1] - 0.17 * bool(second), first, fontsize=8.5 if second else 7, **style)
    ax.text(place[0], place[1] + 0.22, second, fontsize=6.5, **style)


def _matrix(
    ax: Axes, across: Iterable[str], down: Iterable[str], title: str, slanted: bool = False
) -> Figure:
    columns, rows = [wrapped(text, 30 if slanted else 15) for text in across], [wrapped(t, 30) for t in down]
    slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    ax.set_xticks(range(len(columns)), columns, **slant)
    ax.set_yticks(range(len(rows)), rows)
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    ax.tick_params(length=0, labelsize=8 if slanted else 9, labeltop=not slanted, labelbottom=slanted)
    ax.spines[:].set_visible(False)
    ax.set_title(wrapped(title, 60), fontsize=9.5, loc="left", color=INK)
    return labelled(ax, "", "")


def _ladder(ax: Axes, rows: Iterable[str], label: str) -> Figure:
    ticks = [literal(text) for text in rows]
    ax.set_yticks(range(len(ticks)), ticks)
    ax.set_ylim(len(ticks) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.legend(frameon=False, fontsize=8, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    figure = labelled(ax, "", "")
    ax.set_xlabel(label, fontsize=9.5, color=INK)
    return figure
