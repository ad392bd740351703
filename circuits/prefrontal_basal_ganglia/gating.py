"""A gate that learns which items to let into prefrontal memory.

The gate is one more channel of the basal ganglia, whose action is to take in what is shown. Either marker
offers that action equally. Only dopamine, at the end of a trial, makes the striatum tell them apart.
"""

from dataclasses import replace

from crosslevel.circuits.anatomy import Projection, feature
from crosslevel.circuits.basal_ganglia import CUE_RATE
from crosslevel.circuits.basal_ganglia import equations as eq
from crosslevel.circuits.basal_ganglia.parameters import declare
from crosslevel.circuits.basal_ganglia.populations import poisson
from crosslevel.circuits.basal_ganglia.projections import excite, named
from crosslevel.circuits.circuit import Values, Variables
from crosslevel.circuits.prefrontal import CALIBRATED, memory, receptors
from crosslevel.circuits.prefrontal_basal_ganglia.loops import GATE, copy_loop, placed
from crosslevel.tasks.protocol import ITEM, MARKER, Display, Epoch

# A spike tags its synapse if the cell's calcium is high, as it is only while the gate is open. The tag lasts
# for seconds, and dopamine then changes the weight in proportion to it.
_TAGGED = """
dtag/dt = -tag/(4*second) : 1 (clock-driven)
dw/dt = w*(1 - w/1.6)*tag*teaching*speed*60*Hz : 1 (clock-driven)
speed : 1 (shared)
"""
_TAGGING = """
g_ampa_post += strength*clip(w, 0, {most})*(0.8 + 0.2*gain)
tag += 0.3*(1 - tag)*clip(calcium_post - 3, 0, 1)
"""


def _learning(receptor: str, most: float) -> Projection:
    """Return the marker's synapses on one pathway, whose transmission saturates at a weight of `most`."""
    links = {name: f"receptors.{receptor}_{name}" for name in ("gain", "teaching")}
    on_pre = _TAGGING.format(most=most)
    return Projection(
        "marker", f"gate_{receptor}", on_pre, 10, share=1, model=_TAGGED, weights=1, links=links
    )


_LOOP = copy_loop("gate", (), ITEM, (*GATE, "stn", "premotor", "interneurons"))
_MEMORY = memory.POPULATIONS | {"discharge": replace(memory.DISCHARGE, needs=ITEM)}

_POPULATIONS = {
    **_MEMORY,
    **_LOOP.populations,
    "marker": poisson("Marker", (MARKER,), None),
    "entry": memory.conjunction("Entry", needs=ITEM),
}
POPULATIONS = placed(
    _POPULATIONS,
    **{"marker": (-1.3, 9.6), "gate_d1": (1.4, 9), "gate_d2": (1.4, 10.4), "gate_gpe": (4, 10.4)},
    **{"gate_gpi": (4, 9), "gate_thalamus": (6.6, 9), "item": (1.4, 7.6), "entry": (4, 7.6)},
    **{"memory": (6.6, 7.6), "probe": (1.4, 6.4), "match": (4.4, 6.4), "mismatch": (9.8, 7.6)},
)
PROJECTIONS = {
    **memory.PROJECTIONS,
    **_LOOP.projections,
    **named(
        _learning("d1", 1.25),
        _learning("d2", 1.6),
        excite("marker", "gate_cortex", 5, share=1),
        # An item reaches memory only through cells that also need the gate's thalamus.
        Projection("item", "entry", eq.FIRST, 30, share=1),
        Projection("gate_thalamus", "entry", eq.SECOND, 5),
        excite("entry", "memory", 5),
        *(excite(cells, target, 10) for cells in ("match", "mismatch") for target in ("premotor", "d1")),
    ),
}
_SHARED = {f"bias.{name}" for name in _MEMORY} | {f"weight.{name}" for name in memory.PROJECTIONS}
PARAMETERS = (
    replace(receptors.DOPAMINE, name="prefrontal_dopamine"),
    *receptors.PARAMETERS,
    *declare(_LOOP.values | {name: v for name, v in CALIBRATED.items() if name in _SHARED}, "calibrated"),
    *declare(
        memory.BY_HAND
        | {"weight.motor_discharge": 0.55}  # the basal ganglia hold a response for longer
        | {"weight.marker_gate_d1": 0.68, "weight.marker_gate_d2": 0.5, "weight.marker_gate_cortex": 0.6}
        | {"speed.marker_gate_d1": 2.0, "speed.marker_gate_d2": 2.0}
        | {
            "bias.entry": 2,
            "weight.item_entry": 2,
            "weight.gate_thalamus_entry": 0.22,
            "weight.entry_memory": 1.2,
        }
        | {
            f"weight.{cells}_{target}": 0.2
            for cells in ("match", "mismatch")
            for target in ("premotor", "d1")
        },
        "set by hand",
    ),
)


def variables(display: Display, values: Values) -> Variables:
    """Return the weights that prefrontal dopamine changes."""
    memory.check_items(display)
    return memory.modulated(PROJECTIONS, ("memory", "inhibitory"), values["prefrontal_dopamine"], values)


def inputs(display: Display, epoch: Epoch) -> Variables:
    """Return the rates of this part's inputs."""
    return memory.inputs(display, epoch) | {("marker", "rate"): feature(epoch, MARKER) * CUE_RATE}
