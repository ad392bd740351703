"""Further loops through the basal ganglia, as copies of the motor loop's parts."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from crosslevel.circuits.anatomy import Population, Projection
from crosslevel.circuits.basal_ganglia import BasalGanglia

GATE = ("d1", "d2", "gpe", "gpi", "thalamus")


class Loop(NamedTuple):
    """Copied parts, and the `values` of their ``bias`` and ``weight`` parameters."""

    populations: dict[str, Population]
    projections: dict[str, Projection]
    values: dict[str, float]


def placed(populations: Mapping[str, Population], **positions: tuple[float, float]) -> dict[str, Population]:
    """Return the populations, with those named given a place in the diagram."""
    return {name: replace(p, position=positions.get(name)) for name, p in populations.items()}


def copy_loop(
    prefix: str, axes: tuple[str, ...], needs: str, names: Collection[str] = GATE, width: int = 2
) -> Loop:
    """Return populations of the motor loop and the projections among them, each named ``PREFIX_NAME``.

    The copy of ``premotor`` is named ``PREFIX_cortex``.

    Parameters
    ----------
    prefix : str
    axes : tuple of str
        They replace the channel. With none, each population is one pool.
    needs : str
        The feature or axis that a task must have.
    names : collection of str
        The populations to copy.
    width : int
        The number of channels whose calibrated weights are taken.
    """
    defaults = {parameter.name: parameter.default for parameter in BasalGanglia.parameters}
    loop = Loop({}, {}, {})

    def copied(name: str) -> str:
        return f"{prefix}_{name}".replace("premotor", "cortex")

    for name in names:
        original = BasalGanglia.populations[name]
        pools = axes if original.pools == "channel" else original.pools
        label = f"{original.label.replace('Premotor', 'Prefrontal')}\n({prefix} loop)"
        loop.populations[copied(name)] = replace(
            original, label=label, pools=pools, needs=needs, position=None
        )
        loop.values[f"bias.{copied(name)}"] = defaults[f"bias.{name}"]
    for name, projection in BasalGanglia.projections.items():
        if projection.source in names and projection.target in names:
            loop.projections[copied(name)] = replace(
                projection,
                source=copied(projection.source),
                target=copied(projection.target),
                axis=axes[-1] if axes else projection.axis,
            )
            crowding = (width / 2) ** defaults.get(f"channels.{name}", 0)
            loop.values[f"weight.{copied(name)}"] = float(f"{defaults[f'weight.{name}'] * crowding:.4g}")
    return loop
