"""Figures of the simulation method."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crosslevel.abstractions.judging.post_hoc import gain_in
from crosslevel.core.plotting import GREY, INK, colours, literal, panels, wrapped


def _palette(table: pd.DataFrame) -> dict[str, str]:
    models = table["model"].unique()
    return dict(zip(models, colours(len(models)), strict=True))


def plot_curves(curves: pd.DataFrame, labels: tuple[str, str]) -> Figure:
    """Draw ``simulation_curves``, with a panel for each condition and curve. Bands hold 95% of the runs."""
    conditions, names = curves["condition"].unique(), curves["curve"].unique()
    across = len(names) if len(names) > 1 else 3
    size = (2.2, 2.0) if across > 3 else (3.0, 2.4) if len(conditions) * len(names) > 1 else (4.6, 3.2)
    figure, grid = panels(len(conditions) * len(names), across, size, sharey=True)
    palette, handles = _palette(curves), {}
    for ax, (condition, name) in zip(grid, ((c, n) for c in conditions for n in names), strict=True):
        own = curves[(curves["condition"] == condition) & (curves["curve"] == name)]
        for model, rows in own.groupby("model", sort=False):
            colour = palette[str(model)]
            ax.fill_between(rows["x"], rows["low"], rows["high"], color=colour, alpha=0.12, linewidth=0)
            (handles[literal(model)],) = ax.plot(rows["x"], rows["simulated"], color=colour, linewidth=1.4)
        points = own.drop_duplicates("x")
        (handles["observed"],) = ax.plot(points["x"], points["observed"], "o:", color=INK, markersize=4)
        title = [str(condition)] * (len(conditions) > 1) + [str(name)] * (len(names) > 1)
        ax.set_title(literal(": ".join(title)), fontsize=9.5)
    figure.supxlabel(wrapped(labels[0], 30), fontsize=9.5)
    figure.supylabel(labels[1], fontsize=9.5)
    figure.legend(
        handles.values(),
        handles.keys(),
        loc="outside upper center",
        ncols=int(figure.get_figwidth() / 1.4),
        frameon=False,
        fontsize="small",
    )
    return figure


def plot_people(post_hoc: pd.DataFrame | None, simulation: pd.DataFrame) -> Figure:
    """Draw each person's gain over the baseline, and deviation from the free runs, with the means."""
    shown = [(simulation, "msd", "Simulation", "Mean squared deviation (less is better)")]
    if post_hoc is not None and post_hoc["subject"].notna().all():
        gain = gain_in(post_hoc)
        shown.insert(
            0, (post_hoc, gain, "Post hoc fit", f"{gain[:3].upper()} gain over the baseline (more is better)")
        )
    palette = _palette(simulation)
    figure, grid = panels(len(shown), size=(4.2, 1.1 + 0.42 * len(palette)), sharey=True)
    for ax, (table, column, title, axis) in zip(grid, shown, strict=True):
        ax.axvline(0, color=GREY, linewidth=1)
        for y, (model, colour) in enumerate(palette.items()):
            values = table.loc[table["model"] == model, column]
            spread = np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
            ax.plot(values, y + spread, ".", color=colour, alpha=0.5, markersize=4)
            ax.vlines(values.mean(), y - 0.35, y + 0.35, color=INK, zorder=3)
        ax.set_yticks(range(len(palette)), list(map(literal, palette)))
        ax.set(xlabel=axis, ylim=(len(palette) - 0.5, -0.5))
        ax.set_title(title, fontsize=10)
    return figure
