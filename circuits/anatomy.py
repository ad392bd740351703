"""The parts of a circuit: populations and projections, with their Brian2 equations as text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from crosslevel.tasks.protocol import EVIDENCE, NONE, REVERSE, STOP, Display

SIGNALS = (EVIDENCE, STOP, REVERSE)
"""Features whose meaning is instructed. They have their own inputs, and are not among the `stimuli`."""


@dataclass(frozen=True)
class Population:
    """A `brian2.NeuronGroup`, made of equal pools.

    Attributes
    ----------
    label : str
        Its name in figures.
    cells : int
        Cells in each pool. Multiples of 16 run fastest.
    pools : {"channel", "single", "stimulus"}
        One pool for each response channel, one in all, or one for each of `stimuli`.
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
        A stimulus feature. The population is built only for tasks that can show it.
    position : (float, float), optional
        Its place in the circuit diagram.
    """

    label: str
    cells: int
    pools: Literal["channel", "single", "stimulus"]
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

    def channels(self, display: Display) -> np.ndarray:
        """Return the channel of each pool, or `NONE` where it serves them all."""
        if self.needs and self.needs not in display.features:
            return np.array([], int)
        if self.pools == "stimulus":
            return np.array([channel for channel, _ in stimuli(display)], int)
        return np.arange(count_channels(display)) if self.pools == "channel" else np.array([NONE])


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
        channel, those of different channels, or all.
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

    def joins(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return which source pool reaches which target pool, given the channel of each."""
        same = sources[:, None] == targets
        if self.pattern == "within":
            return same | (sources[:, None] == NONE) | (targets == NONE)
        return {"only": same, "others": ~same, "all": np.ones_like(same)}[self.pattern]


def count_channels(display: Display) -> int:
    """Return the number of action channels. A task without responses still gets two."""
    return max(len(display.channels), 2)


def stimuli(display: Display) -> list[tuple[int, int | str]]:
    """Return each stimulus as its channel and option, or as `NONE` and a feature's name."""
    options = [(channel, option) for channel, shown in enumerate(display.channels) for option in shown]
    others = [name for name, width in display.features.items() if name not in SIGNALS for _ in range(width)]
    return [*options, *((NONE, name) for name in others)]
