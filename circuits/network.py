"""Build a circuit's Brian2 network once, and turn it into one subject after another."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import brian2 as b2
import numpy as np
from brian2.equations.equations import EquationError

from crosslevel.circuits.anatomy import Layout, Population, Projection
from crosslevel.circuits.circuit import Circuit, Values, Variables
from crosslevel.circuits.engine import brian
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.tasks.protocol import Display

MANIPULABLE = {"neurons": "\nalive : boolean\nstimulation : volt", "input": "\nalive : boolean", "signal": ""}


@contextmanager
def explained(circuit: Circuit, part: str = "equations") -> Iterator[None]:
    """Turn Brian2's complaint about a circuit's equations into a short error."""
    try:
        yield
    except (b2.BrianObjectException, b2.DimensionMismatchError, EquationError, SyntaxError) as error:
        place, cause = part, error
        if isinstance(error, b2.BrianObjectException):
            place, cause = error._brian_objname, error.__cause__  # type: ignore[assignment]
        raise InputError(f"Mend the circuit {circuit.name}, in {place}: {cause}") from None


class Built:
    """A circuit's network for one display.

    Attributes
    ----------
    network : brian2.Network
    objects : dict
        The groups and synapses, by name. Parts that the display does not need are left out.
    layouts, channels : dict
        Where the pools of each group lie, and the channel of each.
    cells : dict of str to int
        The cells in each pool of each group.
    """

    def __init__(self, circuit: Circuit, display: Display, values: Values, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        self.circuit, self.display = circuit, display
        self.clock = b2.Clock(values["dt"] * b2.ms, name="clock")
        self.objects: dict[str, b2.Group] = {}
        axes = circuit.axes(display)
        layouts = {
            name: population.layout(display, axes) for name, population in circuit.built(display).items()
        }
        self.layouts: dict[str, Layout] = {n: at for n, at in layouts.items() if len(at["channel"])}
        self.channels = {name: layout["channel"] for name, layout in self.layouts.items()}
        self.cells: dict[str, int] = {}
        self._pairs: dict[str, np.ndarray] = {}
        with brian.numpy_target():
            for name in self.layouts:
                population = circuit.populations[name]
                self.cells[name] = population.cells * (1 if population.kind == "signal" else values["size"])
                with explained(circuit, name):
                    self.objects[name] = self._group(name, population)
            for name, projection in circuit.projections.items():
                if {projection.source, projection.target} <= self.channels.keys():
                    joined = projection.joins(
                        self.layouts[projection.source], self.layouts[projection.target]
                    )
                    if joined.any():
                        self._pairs[name] = np.argwhere(joined)
                        with explained(circuit, name):
                            self.objects[name] = self._synapses(name, projection, rng)
        self.network = b2.Network(*self.objects.values(), name="circuit")

    def rewire(self, rng: np.random.Generator) -> None:
        """Draw a new subject's wiring."""
        for name in self._pairs:
            if self.circuit.projections[name].share < 1:
                brian.rewire(self.objects[name], *self._wiring(name, rng))

    def initialise(self, values: Values) -> None:
        """Give a network that has not run, or has been restored, its parameters and starting state."""
        for (name, variable), value in self.circuit.start(self.display, values).items():
            if name in self.objects:
                pools = self.source_pools(name) if name in self._pairs else self.pools(name)
                self._set(name, variable, np.asarray(value)[pools])
        for (name, variable), value in self.variables(values).items():
            self._set(name, variable, value)

    def variables(self, values: Values) -> Variables:
        """Return the variables that parameters set, with weights spread over the synapses that share them."""
        return {
            (name, variable): value / self._fan_in(name) if variable == "strength" else value
            for (name, variable), value in self.circuit.variables(self.display, values).items()
            if name in self.objects
        }

    def pools(self, name: str) -> np.ndarray:
        """Return the pool of each cell of a group."""
        return np.arange(len(self.objects[name])) // self.cells[name]

    def source_pools(self, name: str) -> np.ndarray:
        """Return the source pool of each synapse of a projection."""
        return brian.values(self.objects[name], "i") // self.cells[self.circuit.projections[name].source]

    def _set(self, name: str, variable: str, value: Any) -> None:
        known = self.objects[name].variables
        if variable not in known:
            raise unknown(f"variable of {name}", variable, (v for v in known if not v.startswith("_")))
        known[variable].set_value(value)

    def _group(self, name: str, population: Population) -> b2.NeuronGroup:
        group = b2.NeuronGroup(
            self.cells[name] * len(self.channels[name]),
            population.equations + MANIPULABLE[population.kind],
            threshold=population.threshold or None,
            reset=population.reset if population.threshold else None,
            refractory=population.refractory or False,
            method="euler",
            clock=self.clock,
            namespace={},
            name=name,
        )
        alive = {} if population.kind == "signal" else {"alive": True}
        for variable, value in {**alive, **population.start}.items():
            group.variables[variable].set_value(value)
        return group

    def _synapses(self, name: str, projection: Projection, rng: np.random.Generator) -> b2.Synapses:
        linked = [f"{variable} : 1 (linked)" for variable in projection.links]
        synapses = b2.Synapses(
            self.objects[projection.source],
            self.objects[projection.target],
            "\n".join(["strength : 1 (shared)", projection.model, *linked]),
            on_pre=projection.on_pre or None,
            delay=projection.delay * b2.ms if projection.on_pre else None,
            method="euler",
            clock=self.clock,
            namespace={},
            name=name,
        )
        sources, targets = self._wiring(name, rng)
        synapses.connect(i=sources, j=targets, namespace={})
        if projection.weights is not None:
            synapses.w = projection.weights
        for variable, source in projection.links.items():
            group, _, original = source.partition(".")
            setattr(synapses, variable, b2.linked_var(self.objects[group], original))
        return synapses

    def _fan_in(self, name: str) -> int:
        projection = self.circuit.projections[name]
        return max(1, round(projection.share * self.cells[projection.source]))

    def _wiring(self, name: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Let each target cell hear equally many cells, drawn at random, of each pool that reaches it."""
        projection, pairs = self.circuit.projections[name], self._pairs[name]
        width, height = self.cells[projection.source], self.cells[projection.target]
        heard = rng.random((len(pairs), height, width)).argsort()[..., : self._fan_in(name)]
        sources = heard + width * pairs[:, :1, None]
        targets = np.broadcast_to(np.arange(height)[:, None] + height * pairs[:, 1:, None], sources.shape)
        order = np.argsort(sources, axis=None, kind="stable")
        return sources.ravel()[order], targets.ravel()[order]
