"""Draw a circuit from its populations and projections."""

from typing import cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from crosslevel.circuits.circuit import Circuit
from crosslevel.core.plotting import GREY, INK, PALETTE, axes, literal
from crosslevel.tasks.protocol import Display

WIDTH, HEIGHT = 1.5, 0.56
ARROWS = {
    "excites": (PALETTE[0], "-|>"),
    "inhibits": (PALETTE[1], "-[,widthB=0.35,lengthB=0"),
    "modulates": (PALETTE[2], "-|>"),
}
FILLS = {"neurons": "#eef2f7", "input": "#ffffff", "signal": "#e4f4ee"}


def draw(circuit: Circuit, ax: Axes | None = None, display: Display | None = None) -> Figure:
    """Draw every population that has a position, and return the figure. Plastic projections are thick."""
    built = circuit.built(display) if display else circuit.populations
    places = {name: p.position for name, p in built.items() if p.position}
    xs, ys = zip(*places.values(), strict=True)
    ax = axes(ax, (0.7 * (max(xs) - min(xs) + 2), 0.65 * (max(ys) - min(ys) + 2)))
    boxes = {}
    for name, (x, y) in places.items():
        population = circuit.populations[name]
        stacked = [0.07, 0] if population.pools != "single" else [0]  # one behind another for many pools
        for shift in stacked:
            corner = (x - WIDTH / 2 + shift, y - HEIGHT / 2 + shift)
            boxes[name] = FancyBboxPatch(corner, WIDTH, HEIGHT, "round,pad=0,rounding_size=0.1")
            boxes[name].set(facecolor=FILLS[population.kind], edgecolor=GREY, linewidth=0.9, zorder=2)
            ax.add_patch(boxes[name])
        ax.text(x, y, literal(population.label), ha="center", va="center", size=7.5, color=INK, zorder=3)
    edges = {(p.source, p.target): (p.effect, p.weights is not None) for p in circuit.projections.values()}
    for p in circuit.projections.values():
        edges |= {(link.partition(".")[0], p.target): ("modulates", False) for link in p.links.values()}
    for (source, target), (effect, plastic) in edges.items():
        if source != target and {source, target} <= places.keys():
            colour, head = ARROWS[effect]
            bend = 0.18 if (target, source) in edges else 0
            arrow = FancyArrowPatch(
                places[source],
                places[target],
                arrowstyle=head,
                connectionstyle=f"arc3,rad={bend}",
                patchA=boxes[source],
                patchB=boxes[target],
                shrinkB=5,
                mutation_scale=10,
                color=colour,
                linewidth=2.4 if plastic else 1,
                zorder=2.5,
            )
            ax.add_patch(arrow)
    keys = [Line2D([], [], color=colour, linewidth=1, label=effect) for effect, (colour, _) in ARROWS.items()]
    keys.append(Line2D([], [], color=PALETTE[0], linewidth=2.4, label="plastic"))
    ax.legend(handles=keys, ncols=4, frameon=False, fontsize=8, loc="upper center", bbox_to_anchor=(0.5, 0))
    ax.set(xlim=(min(xs) - 0.9, max(xs) + 0.9), ylim=(min(ys) - 0.4, max(ys) + 0.45))
    ax.set_axis_off()
    return cast(Figure, ax.figure)
