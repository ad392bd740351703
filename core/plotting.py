"""The look of every figure. It is set on each axes, so users' global Matplotlib settings stay as they are."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe and Ito's colours, which stay apart under the common kinds of colour blindness."""

INK = "#333333"
GREY = "#8a8f98"


def axes(ax: Axes | None = None, size: tuple[float, float] = (5.5, 3.4)) -> Axes:
    """Return `ax`, or the axes of a new figure of `size` inches, in the shared style."""
    if ax is None:
        ax = new_figure(size).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9, length=3)
    if not ax.has_data():
        ax.set_prop_cycle(color=PALETTE)
    return ax


def panels(
    count: int, columns: int = 3, size: tuple[float, float] = (3.0, 2.5), **shared: bool
) -> tuple[Figure, list[Axes]]:
    """Return a new figure with `count` styled axes, each `size` inches, in rows of at most `columns`.

    ``sharex`` and ``sharey`` are passed to Matplotlib.
    """
    columns = max(1, min(columns, count))
    rows = max(1, -(-count // columns))
    figure = new_figure((size[0] * columns, size[1] * rows))
    grid = figure.subplots(
        rows, columns, squeeze=False, sharex=shared.get("sharex", False), sharey=shared.get("sharey", False)
    ).ravel()
    for unused in grid[count:]:
        unused.remove()
    return figure, [axes(ax) for ax in grid[:count]]


def new_figure(size: tuple[float, float]) -> Figure:
    """Return an empty pyplot figure of `size` inches, which ``plt.show()`` and notebooks display."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def colours(count: int, ordered: bool = False) -> list[str]:
    """Return `count` colours: from `PALETTE`, or from dark to light for `ordered` levels or many groups."""
    if count <= len(PALETTE) and not ordered:
        return list(PALETTE[:count])
    from matplotlib import colormaps, colors

    return [colors.to_hex(colour) for colour in colormaps["viridis"](np.linspace(0.0, 0.85, count))]


def literal(text: object) -> str:
    """Return a user's text in a form that Matplotlib draws as it is, not as mathematics."""
    return str(text).replace("$", r"\$")


def wrapped(text: str, width: int) -> str:
    """Return a user's text in lines of at most `width` characters, to be drawn as it is."""
    lines = [textwrap.fill(line, width, max_lines=3, placeholder="…") for line in text.splitlines()]
    return literal("\n".join(lines))
