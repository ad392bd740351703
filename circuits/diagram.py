"""Draw a circuit from its populations and projections."""

import math
from itertools import product
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from crosslevel.circuits.circuit import Circuit
from crosslevel.core.plotting import GREY, INK, PALETTE, axes, literal
from crosslevel.tasks.protocol import Display

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, HEIGHT = 1.5, 0.56
COLOURS = {"excites": PALETTE[0], "inhibits": PALETTE[1], "modulates": PALETTE[2]}
FILLS = {"neurons": "#eef2f7", "input": "#ffffff", "signal": "#e4f4ee"}
STACKED = 0.07
"""The shift of the box that is drawn behind a population of several pools."""

_HALF = np.array([WIDTH, HEIGHT]) / 2
_BENDS = np.array(list(product((0, -0.35, 0.35, -0.7, 0.7, -1.2, 1.2, -1.8, 1.8, -2.6, 2.6), repeat=2)))
_ALONG = np.linspace(0, 1, 160)[:, None]
_CELL = 0.09  # arrows in neighbouring cells of this size are hard to tell apart


class Arrow(NamedTuple):
    """A projection's `line`, and its `head`: a triangle, or a bar if it inhibits. Both are (points, 2)."""

    source: str
    target: str
    effect: str
    plastic: bool
    line: np.ndarray
    head: np.ndarray


class Diagram(NamedTuple):
    """The centre of each box, the arrows, and the lower and upper corners of the whole."""

    places: dict[str, tuple[float, float]]
    arrows: list[Arrow]
    corners: np.ndarray


def lay_out(circuit: Circuit, display: Display | None = None) -> Diagram:
    """Return the populations that have a position, and arrows that bend round other boxes and arrows."""
    built = circuit.built(display) if display else circuit.populations
    places = {name: p.position for name, p in built.items() if p.position}
    edges = {(p.source, p.target): (p.effect, p.weights is not None) for p in circuit.projections.values()}
    for p in circuit.projections.values():
        edges |= {(link.partition(".")[0], p.target): ("modulates", False) for link in p.links.values()}
    centres = {name: np.array(place, float) for name, place in places.items()}
    low, high = np.min([*centres.values()], axis=0), np.max([*centres.values()], axis=0)
    corners = np.array([low - _HALF - 0.15, high + _HALF + 0.2])
    grid = np.dstack(np.meshgrid(*(np.arange(a, b, _CELL) + _CELL / 2 for a, b in corners.T), indexing="ij"))
    boxes = {name: 30.0 * _near(grid, centre, 0.14) for name, centre in centres.items()}
    costs = np.pad(np.ones(np.array(grid.shape[:2]) - 2), 1, constant_values=30) + sum(boxes.values())
    pairs, arrows = [(a, b) for a, b in edges if a != b and {a, b} <= places.keys()], []
    for a, b in sorted(pairs, key=lambda pair: math.dist(places[pair[0]], places[pair[1]])):
        line = _route(centres[a], centres[b], corners[0], costs - boxes[a] - boxes[b])
        if len(line) > 1:  # boxes that overlap leave no room
            arrows.append(Arrow(a, b, *edges[a, b], *_tipped(line, *edges[a, b])))
            crowded = np.zeros_like(costs)
            for x, y in ((line - corners[0]) / _CELL).astype(int).clip(1).tolist():
                crowded[x - 1 : x + 2, y - 1 : y + 2] = 0.8
            crowded[x - 1 : x + 2, y - 1 : y + 2] = 6  # its head needs more room
            costs += crowded
    return Diagram(places, arrows, corners)


def _near(points: np.ndarray, centre: np.ndarray, margin: float) -> np.ndarray:
    """Return which points lie within a `margin` of a box."""
    apart = np.abs(points - centre - STACKED / 2)
    return (apart[..., 0] < _HALF[0] + margin) & (apart[..., 1] < _HALF[1] + margin)


def _route(start: np.ndarray, end: np.ndarray, origin: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Return the cheapest of some cubic curves between two boxes, over a grid of `costs` from `origin`."""
    t, span = _ALONG, end - start
    sideways = 3 * t * (1 - t) * (_BENDS[:, None, :1] * (1 - t) + _BENDS[:, None, 1:] * t)
    curves = start + t * span + sideways * [-span[1], span[0]] / max(np.hypot(*span), 1e-9)
    drawn = ~_near(curves, start, -STACKED) & ~_near(curves, end, 0.06)
    cells = ((curves - origin) / _CELL).astype(int).clip(0, np.array(costs.shape) - 1)
    steps = np.hypot(*np.gradient(curves, axis=1).T).T * drawn
    total = (steps * costs[cells[..., 0], cells[..., 1]]).sum(axis=1) + 0.15 * np.abs(_BENDS).sum(axis=1)
    return curves[total.argmin(), drawn[total.argmin()]]


def _tipped(line: np.ndarray, effect: str, plastic: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return a line that stops short of its head, and the head."""
    size, tip = 0.19 if plastic else 0.14, line[-1]
    shaft = line[: max(1, int((np.linalg.norm(line - tip, axis=1) > size).sum()))]
    along = size * (tip - shaft[-1]) / np.hypot(*(tip - shaft[-1]))
    across = np.array([-along[1], along[0]])
    if effect == "inhibits":
        return line, tip + np.array([[0.65], [0.65], [-0.65], [-0.65]]) * across - [
            [0],
            [0.2],
            [0.2],
            [0],
        ] * along
    return np.vstack([shaft, tip - along / 2]), np.array([tip, *(tip - along + [[0.4], [-0.4]] * across)])


def draw(circuit: Circuit, ax: Axes | None = None, display: Display | None = None) -> Figure:
    """Draw every population that has a position, and return the figure. Plastic projections are thick."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import FancyBboxPatch

    places, arrows, corners = lay_out(circuit, display)
    width, height = np.ptp(corners, axis=0)
    ax = axes(ax, (max(0.75 * width, 4.4), 0.68 * height + 0.4))
    for name, (x, y) in places.items():
        population = circuit.populations[name]
        for shift in [STACKED, 0] if population.pools != "single" else [0]:
            corner = (x - WIDTH / 2 + shift, y - HEIGHT / 2 + shift)
            box = FancyBboxPatch(corner, WIDTH, HEIGHT, "round,pad=0,rounding_size=0.1")
            box.set(facecolor=FILLS[population.kind], edgecolor=GREY, linewidth=0.9, zorder=3)
            ax.add_patch(box)
        ax.text(x, y, literal(population.label), ha="center", va="center", size=8, color=INK, zorder=4)

    def style(effect: str, plastic: bool = False) -> dict:
        dashes = "--" if effect == "modulates" else "-"
        return {"color": COLOURS[effect], "linestyle": dashes, "linewidth": 2.2 if plastic else 1}

    for arrow in arrows:
        ax.plot(*arrow.line.T, solid_capstyle="butt", **style(arrow.effect, arrow.plastic))
        ax.fill(*arrow.head.T, color=COLOURS[arrow.effect], linewidth=0.5, zorder=2)
    marks = {"excites": ">", "inhibits": "|", "modulates": ">"}
    keys = [Line2D([], [], marker=mark, markersize=5, label=e, **style(e)) for e, mark in marks.items()]
    keys.append(Line2D([], [], label="plastic", **style("excites", True)))
    ax.legend(handles=keys, ncols=4, frameon=False, fontsize=8, loc="upper center", bbox_to_anchor=(0.5, 0))
    ax.set(xlim=corners[:, 0], ylim=corners[:, 1])
    ax.set_axis_off()
    return cast("Figure", ax.figure)
