"""Pools that hold one item at each place, and the cells that compare them with a probe."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crosslevel.circuits.anatomy import Layout, Population, Projection, feature
from crosslevel.circuits.basal_ganglia import CUE_RATE
from crosslevel.circuits.basal_ganglia import equations as bg
from crosslevel.circuits.basal_ganglia.populations import neurons, poisson
from crosslevel.circuits.basal_ganglia.projections import excite, inhibit, named
from crosslevel.circuits.circuit import Values, Variables
from crosslevel.circuits.prefrontal import equations as eq
from crosslevel.circuits.prefrontal import receptors
from crosslevel.core.errors import InputError
from crosslevel.tasks.protocol import ITEM, NONE, PROBE, Display, Epoch

GRID = ("place", "identity")
MOST_ITEMS = 12  # more pools drive so much inhibition at rest that a cue often fails to get in
CURRENTS = {eq.SATURATING_NMDA: "nmda", bg.AMPA: "ampa", bg.GABA: "gaba"}


@dataclass(frozen=True)
class Answering(Population):
    """Pools that stand for a key, as instructed: `key` if the task has a probe, or else each item's own."""

    key: int = 0

    def layout(self, display: Display, axes: Mapping[str, int]) -> Layout:
        layout = super().layout(display, axes)
        items = layout["identity"]
        return layout | {"channel": np.full_like(items, self.key) if PROBE in display.features else items}


def attractor(label: str, cells: int, pools: Any, **rest: Any) -> Population:
    """Return compact pyramidal cells."""
    return neurons(label, cells, pools, eq.PYRAMIDAL, eq.FACILITATING, rest=(1, 6), ceiling=100, **rest)


def interneurons(label: str, pools: Any, **rest: Any) -> Population:
    """Return the fast cells through which pools compete."""
    return neurons(label, 16, pools, bg.membrane(10), ceiling=200, **rest)


def competition(cells: str, inhibitory: str) -> dict[str, Projection]:
    """Return the projections by which each pool of `cells` excites itself and inhibits the others."""
    recurrent = Projection(cells, cells, eq.SATURATING_NMDA, 1)
    return named(recurrent, excite(cells, inhibitory, 1), inhibit(inhibitory, cells, 1))


def conjunction(label: str, **rest: Any) -> Population:
    """Return cells for each item at each place, which fire only if both of their branches are driven."""
    return neurons(label, 16, GRID, bg.COINCIDENCE, bg.COINCIDENCE_RESET, ceiling=100, **rest)


def _comparison(label: str, key: int, needs: str, position: tuple[float, float]) -> Population:
    return Answering(**vars(conjunction(label, needs=needs, position=position)), key=key)


POPULATIONS = {
    "item": poisson("Item", GRID, (0, 4), ITEM),
    "memory": attractor("Memory", 32, GRID, needs=ITEM, position=(2.4, 4)),
    "inhibitory": interneurons("Interneurons", ("place",), needs=ITEM, position=(2.4, 5.4)),
    "probe": poisson("Probe", GRID, (2.4, 2.6), ITEM),
    "match": _comparison("Match", 1, ITEM, (4.8, 4)),
    "mismatch": _comparison("Mismatch", 0, PROBE, (4.8, 2.6)),
}
PROJECTIONS = competition("memory", "inhibitory") | named(
    Projection("memory", "match", bg.FIRST, 5),
    Projection("memory", "mismatch", bg.FIRST, 5, pattern="others", axis="identity"),
    Projection("probe", "match", bg.SECOND, 5, share=1),
    Projection("probe", "mismatch", bg.SECOND, 5, share=1),
    Projection("motor", "discharge", eq.COROLLARY, 5, share=1),
    inhibit("discharge", "memory", 1),
)
BY_HAND = (
    {f"bias.{name}": 6.0 for name in ("match", "mismatch")}
    | {f"weight.memory_{name}": 1.2 for name in ("match", "mismatch")}
    | {f"weight.probe_{name}": 0.2 for name in ("match", "mismatch")}
    | {"bias.discharge": 0.0, "weight.motor_discharge": 1.0, "weight.discharge_memory": 2.0}
)
DISCHARGE = neurons("Corollary\ndischarge", 16, "single", eq.DISCHARGE, ceiling=200, position=(7.2, 5.4))


def modulated(
    projections: Mapping[str, Projection], targets: Collection[str], dopamine: float, values: Values
) -> Variables:
    """Return the weights of the projections to `targets`, each with the gain of its receptor."""
    gains = {target: receptors.gains(dopamine, values, target == "memory") for target in targets}
    return {
        (name, "strength"): values[f"weight.{name}"] * gains[projection.target][CURRENTS[projection.on_pre]]
        for name, projection in projections.items()
        if projection.target in targets
    }


def check_items(display: Display) -> None:
    """Refuse a task with more items than memory can tell apart."""
    if (items := display.axes.get("identity", 0)) > MOST_ITEMS:
        raise InputError(
            f"Prefrontal memory tells up to {MOST_ITEMS} items apart at one place, not {items}. "
            "Set the task's positions, or items, to that or fewer."
        )


def offered(epoch: Epoch) -> np.ndarray | float:
    """Return 1 for each key on offer, and otherwise 0."""
    return 0.0 if epoch.options is None else (epoch.options[0] != NONE).astype(float)


def inputs(display: Display, epoch: Epoch) -> Variables:
    """Return the rates of `item` and `probe`. If the task has no probe, each key on offer is one."""
    probed = feature(epoch, PROBE) if PROBE in display.features else offered(epoch)
    return {("item", "rate"): feature(epoch, ITEM) * CUE_RATE, ("probe", "rate"): probed * CUE_RATE}
