"""Prefrontal cells that hold what a gate lets in, and cells that pass on what is held."""

from dataclasses import replace
from typing import Any

from crosslevel.circuits.anatomy import Population, Projection
from crosslevel.circuits.basal_ganglia import equations as eq
from crosslevel.circuits.basal_ganglia.populations import neurons
from crosslevel.circuits.basal_ganglia.projections import excite, inhibit
from crosslevel.circuits.prefrontal.equations import PYRAMIDAL, PYRAMIDAL_RESET, SATURATING_NMDA
from crosslevel.circuits.prefrontal_basal_ganglia.loops import Loop, copy_loop

_BRANCHES = """
g_both = clip(g_first, 0, 1)*clip(g_second, 0, 1) : 1
dg_first/dt = -g_first/(30*ms) : 1
dg_second/dt = -g_second/(30*ms) : 1
"""
_AND = eq.membrane(20, "+ g_both*(0*mV - v)") + _BRANCHES
_HOLDING = PYRAMIDAL.replace("+ synaptic", "+ synaptic + g_both*(0*mV - v)") + _BRANCHES


def conjunction(label: str, axes: tuple[str, ...], needs: str, cells: int = 8) -> Population:
    """Return cells that fire only when both of their branches are driven."""
    return neurons(label, cells, axes, _AND, ceiling=150, needs=needs)


def branch(source: str, target: str, on_pre: str, **rest: Any) -> Projection:
    """Return a projection to one branch of `conjunction` or `store` cells."""
    return Projection(source, target, on_pre, 5, share=1, **rest)


def store(
    name: str, label: str, axes: tuple[str, ...], stripes: tuple[str, ...], content: str, needs: str
) -> Loop:
    """Return attractors that take in what `content` is doing while their gate is open.

    The gate, ``NAME_d1`` to ``NAME_gpi`` to ``NAME_thalamus``, has a pool for each stripe. The pools share
    ``NAME_interneurons``, whose inhibition limits how many can hold on at once.
    """
    gate = copy_loop(name, stripes, needs, ("d1", "gpi", "thalamus"))
    inhibitory = f"{name}_interneurons"
    populations = {n: replace(p, cells=8 if stripes else 16) for n, p in gate.populations.items()} | {
        name: neurons(label, 16, axes, _HOLDING, PYRAMIDAL_RESET, ceiling=100, needs=needs),
        inhibitory: neurons("Interneurons", 16, "single", eq.membrane(10), ceiling=250, needs=needs),
    }
    projections = {n: replace(p, share=1) for n, p in gate.projections.items()} | {
        f"{content}_{name}": branch(content, name, eq.SECOND),
        f"{name}_gate": branch(f"{name}_thalamus", name, eq.FIRST),
        f"{name}_{name}": Projection(name, name, SATURATING_NMDA, 1, share=1),
        f"{name}_crowding": excite(name, inhibitory, 1, share=1),
        f"{name}_inhibition": inhibit(inhibitory, name, 1, share=1),
    }
    values = gate.values | {
        f"bias.{name}": 8,
        f"bias.{name}_gpi": 25,
        f"bias.{name}_thalamus": 24,
        f"bias.{inhibitory}": 16,
        f"weight.{content}_{name}": 0.35,
        f"weight.{name}_{name}": 5,
        f"weight.{name}_gate": 0.25,
        f"weight.{name}_crowding": 0.4,
        f"weight.{name}_inhibition": 0.55,
    }
    return Loop(populations, projections, values)
