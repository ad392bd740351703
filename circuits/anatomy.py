"""The parts of a circuit: populations and projections, with their Brian2 equations as text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from crosslevel.tasks import protocol
from crosslevel.tasks.protocol import NONE, Display, Epoch

SIGNALS = (
    *(protocol.EVIDENCE, protocol.STOP, protocol.REVERSE, protocol.ITEM, protocol.PROBE, protocol.MARKER),
    *(protocol.IMAGE, protocol.SLOT, protocol.PREVIEW, protocol.CARD, protocol.ATTRIBUTES, protocol.CONTEXT),
    *(protocol.STATE, protocol.AMOUNT, protocol.CHANCE, protocol.EFFORT),
)
"""Features that have inputs of their own, and are not among the `stimuli`."""

LOSSES = "losses"
"""What a population `needs` if it is built only for tasks with gains and losses of graded size."""

Layout = dict[str, np.ndarray]
"""The place of each of a population's pools on each axis. It always has ``channel``, which may be `NONE`."""


@dataclass(frozen=True)
class Population:
    """A `brian2.NeuronGroup`, made of equal pools.

    Attributes
    ----------
    label : str
        Its name in figures.
    cells : int
        Cells in each pool. Multiples of 16 run fastest.
    pools : {"channel", "single", "stimulus"} or tuple of str
        One pool for each response channel, one in all, or one for each of `stimuli`. A tuple names some of
        the circuit's `axes`, and gives a pool for each combination, or none if the task lacks one of them.
    equations, threshold, reset, refractory : str
        As in Brian2. Neurons and inputs can use ``alive`` (false if lesioned), neurons also ``stimulation``.
    kind : {"neurons", "input", "signal"}
        Inputs fire at a ``rate`` that the task sets. Signals, such as a transmitter level, are no cells.
    start : mapping of str to float
        Starting values, in SI units.
    rest : (float, float), optional
        The range of the resting rate, in Hz.
    ceiling : float
        The rate, in Hz, above which the population has run away.
    needs : str, optional
        A stimulus feature, or another of the circuit's `axes`. Only tasks that have it get the population.
    position : (float, float), optional
        Its place in the circuit diagram.
    """

    label: str
    cells: int
    pools: Literal["channel", "single", "stimulus"] | tuple[str, ...]
    equations: str
    threshold: str = ""
    reset: str = ""
    refractory: str = ""
    kind: Literal["neurons", "input", "signal"] = "neurons"
    start: Mapping[str, float] = field(default_factory=dict)
    rest: tuple[float, float] | None = None
    ceiling: float = np.inf
    needs: str | None = None
    position: tuple[float, float] | None = None

    @property
    def axes(self) -> tuple[str, ...]:
        """The axes along which its pools lie."""
        if isinstance(self.pools, tuple):
            return self.pools
        return () if self.pools == "single" else ("channel",)

    def lacks(self, axes: Mapping[str, int]) -> str | None:
        """Return a feature or axis that it needs and that is not among `axes`, if there is one."""
        return next((name for name in (self.needs, *self.axes) if name and name not in axes), None)

    def layout(self, display: Display, axes: Mapping[str, int]) -> Layout:
        """Return where its pools lie, given the length of every axis."""
        if self.pools == "stimulus":
            return {"channel": np.array([channel for channel, _ in stimuli(display)], int)}
        places = np.array(list(np.ndindex(*(axes[name] for name in self.axes))), int)
        return {"channel": np.full(len(places), NONE)} | dict(zip(self.axes, places.T, strict=True))


@dataclass(frozen=True)
class Projection:
    """A `brian2.Synapses` between two populations.

    Attributes
    ----------
    source, target : str
    on_pre : str
        As in Brian2. ``strength`` is the projection's weight over the synapses that a cell gets from a pool.
    delay : float
        Conduction delay in ms.
    pattern : {"within", "only", "others", "all"}
        Which pools are joined: those of one channel and those that serve every channel, only those of one
        channel, those of different channels, or all. Except with ``all``, they also agree on every other
        axis that both have.
    axis : str
        The axis that stands for the channel in `pattern`.
    share : float
        The share of a source pool that each target cell hears. Which cells, differs between subjects.
    effect : {"excites", "inhibits", "modulates"}
        How the diagram draws it.
    model : str
        Further synaptic variables, as in Brian2.
    weights : float, optional
        For a plastic projection, the starting value of each synapse's ``w``.
    links : mapping of str to str
        Variables that the synapses read from a signal, each with its source as ``population.variable``.
    """

    source: str
    target: str
    on_pre: str
    delay: float = 0.0
    pattern: Literal["within", "only", "others", "all"] = "within"
    share: float = 0.5
    effect: Literal["excites", "inhibits", "modulates"] = "excites"
    model: str = ""
    weights: float | None = None
    links: Mapping[str, str] = field(default_factory=dict)
    axis: str = "channel"

    def joins(self, sources: Layout, targets: Layout) -> np.ndarray:
        """Return which source pool reaches which target pool."""
        joined = np.ones((len(sources["channel"]), len(targets["channel"])), bool)
        for axis in sources.keys() & targets.keys() if self.pattern != "all" else ():
            source, target = sources[axis][:, None], targets[axis]
            if axis != self.axis or self.pattern == "within":
                joined &= (source == target) | (source == NONE) | (target == NONE)
            else:
                joined &= (source == target) == (self.pattern == "only")
        return joined


def count_channels(display: Display) -> int:
    """Return the number of action channels. A task without responses still gets two."""
    return max(len(display.channels), 2)


def feature(epoch: Epoch, name: str) -> np.ndarray | float:
    """Return the strength of each unit of a stimulus feature, or 0 if it is not shown."""
    return epoch.features[name][0] if name in epoch.features else 0.0


def stimuli(display: Display) -> list[tuple[int, int | str]]:
    """Return each stimulus as its channel and option, or as `NONE` and a feature's name."""
    options = [(channel, option) for channel, shown in enumerate(display.channels) for option in shown]
    others = [name for name, width in display.features.items() if name not in SIGNALS for _ in range(width)]
    return [*options, *((NONE, name) for name in others)]
