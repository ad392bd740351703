"""Figures of estimates, model comparison and recovery."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crosslevel.abstractions import MODELS, get_model
from crosslevel.abstractions.design import label
from crosslevel.core.plotting import GREY, INK, PALETTE, axes, literal, panels
from crosslevel.tasks import Task


def in_units(text: str, model: str, parameter: str, term: str = "") -> str:
    """Return an axis label with the unit of a bundled model's parameter. A slope has none."""
    declared = get_model(model).parameters if model in MODELS and (not term or "=" in term) else ()
    unit = next((p.unit for p in declared if p.name == parameter and " vs " not in term), "")
    return f"{text} ({unit})" if unit else text


def plot_parameters(parameters: pd.DataFrame) -> Figure:
    """Draw one model's estimates by condition: a group's with its interval, and subjects' as dots."""
    quantities = parameters.groupby(["parameter", "term"], sort=False)
    figure, grid = panels(len(quantities))
    for ax, (key, table) in zip(grid, quantities, strict=True):
        conditions = table.groupby("condition", sort=False)
        for x, (_, rows) in enumerate(conditions):
            own, group = rows[rows["subject"].notna()], rows[rows["subject"].isna()]
            if len(own):
                spread = np.linspace(-0.2, 0.2, len(own) + 2)[1:-1]
                ax.plot(x + spread, own["estimate"], ".", color=PALETTE[0], alpha=0.5)
            if len(group):
                place, colour = (x + 0.32, INK) if len(own) else (x, PALETTE[0])
                ax.vlines(place, group["low"], group["high"], color=colour)
                ax.plot([place], group["estimate"], "o", color=colour)
            else:
                ax.hlines(own["estimate"].median(), x - 0.3, x + 0.3, color=INK)
        names = [literal(name) for name, _ in conditions]
        slant = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 24 else {}
        ax.set_xticks(range(len(names)), names, **slant)  # type: ignore[arg-type]
        ax.set_xlim(-0.6, len(names) - 0.4)
        ax.set_title(literal(label(*key)), fontsize=10)
        ax.set_ylabel(in_units("Estimate", table["model"].iloc[0], *key))
    return figure


def plot_prediction(
    task: Task, trials: pd.DataFrame, simulated: pd.DataFrame, model: str, ax: Axes | None, chart: str | None
) -> Figure:
    """Draw one of the task's charts, with a model's simulated behaviour over the observed."""
    figure = task.plot(trials, ax, chart, simulated)
    title = literal(f"Observed (solid) and simulated by {model} (dashed)")
    (figure.suptitle if ax is None else ax.set_title)(title, fontsize=10)
    return figure


def plot_comparison(comparison: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw each model's AIC and BIC above the best."""
    ax = axes(ax, (5.5, 1.2 + 0.5 * len(comparison)))
    y = np.arange(len(comparison))
    for shift, name in ((-0.18, "aic"), (0.18, "bic")):
        bars = ax.barh(y + shift, comparison[f"delta_{name}"], 0.34, label=name.upper())
        ax.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=8)
    ax.set_yticks(y, [literal(name) for name in comparison["model"]])
    ax.set(xlabel="Above the best model (lower is better)", ylim=(len(y) - 0.5, -0.5))
    ax.legend(frameon=False, fontsize="small")
    return ax.figure  # type: ignore[return-value]


def plot_recovery(recovery: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """Draw estimates against true values, over the line of perfect recovery."""
    quantities = recovery.groupby(["model", "parameter", "term"], sort=False)
    figure, grid = panels(len(quantities), size=(3.0, 2.8))
    for ax, ((model, *key), table), r in zip(grid, quantities, summary["correlation"], strict=True):
        ax.plot(table["true"], table["estimate"], "o", markersize=4, alpha=0.6)
        ax.axline((table["true"].mean(),) * 2, slope=1, color=GREY, linewidth=1)
        ax.set_title(literal(f"{model}: {label(*key)}\nr = {r:.2f}"), fontsize=10)
        ax.set(xlabel=in_units("True", model, *key), ylabel=in_units("Estimated", model, *key))
    return figure
