"""Run a Brian2 network on the fused engine."""

import sys
from collections.abc import Mapping
from typing import Any

import brian2 as b2
import numpy as np

from crosslevel.circuits.engine import brian
from crosslevel.circuits.engine.compiler import compiled
from crosslevel.circuits.engine.kernels import CONTROL, plan
from crosslevel.circuits.engine.memory import Memory, Pool, aligned
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown

STRETCH = 20_000  # steps between returns to Python, which is when Ctrl-C is noticed


def _callers_names() -> dict[str, Any]:
    frame = sys._getframe(2)
    return {**frame.f_globals, **frame.f_locals}


class Simulator:
    """Runs a `brian2.Network` as one compiled loop.

    After `run`, the network's variables, monitors, spikes in transit and time are as if Brian2 had run it,
    and changes made between runs take effect. A closed loop that cannot afford that copying calls `load`
    once, then `advance`, `read` and `write` as often as it likes, then `save`.

    Parameters
    ----------
    network : brian2.Network
    seed : int
        Seeds the noise drawn while running. Wiring and starting values are Brian2's own business.
    dtype : {"float32", "float64"}
        With float32, times, plastic weights and slow variables still stay in float64.
    noise : mapping, optional
        Draws to use instead of the engine's own, under ``"randn"`` and ``"rand"``. Equations and thresholds
        take them in the order in which Brian2's NumPy target would.

    Raises
    ------
    UnsupportedError
        When run, naming any part of the network that the engine cannot run.

    Examples
    --------
    >>> from brian2 import Network, NeuronGroup, SpikeMonitor, ms
    >>> cell = NeuronGroup(1, "dv/dt = (2 - v)/(10*ms) : 1", threshold="v > 1", reset="v = 0", method="exact")
    >>> spikes = SpikeMonitor(cell)
    >>> Simulator(Network(cell, spikes), seed=0).run(100 * ms)
    >>> int(spikes.num_spikes)
    14
    """

    _memory: Memory

    def __init__(
        self,
        network: b2.Network,
        seed: int = 0,
        dtype: Any = "float32",
        noise: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        if not isinstance(network, b2.Network):
            raise InputError(f"Simulator needs a brian2.Network, not a {type(network).__name__}.")
        name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        if name not in ("float32", "float64"):
            raise unknown("dtype", name, ("float32", "float64"))
        self.network, self.real = network, np.dtype(name)
        self._namespace = _callers_names()
        self._reader: brian.Reader | None = None
        self._never = aligned([0], np.int64)
        self.reseed(seed, noise)

    def reseed(self, seed: int, noise: Mapping[str, np.ndarray] | None = None) -> None:
        """Start the noise afresh, as for a new subject. See `Simulator`."""
        if seed < 0:
            raise InputError(f"The seed must be zero or more, not {seed}.")
        streams = zip(("rand", "randn"), np.random.SeedSequence(seed).spawn(2), strict=True)
        self._pools = {kind: Pool(self.real, seeds, (noise or {}).get(kind)) for kind, seeds in streams}

    def run(self, duration: b2.Quantity, namespace: Mapping[str, Any] | None = None) -> None:
        """Run the network, like `brian2.Network.run`.

        Parameters
        ----------
        duration : brian2.Quantity
            A time, such as ``100 * ms``.
        namespace : mapping, optional
            The names that the equations leave open; by default the caller's.
        """
        if not b2.have_same_dimensions(duration, b2.second) or not 0 <= float(duration) < np.inf:
            raise InputError(
                f"The duration must be a time of zero or more, such as 100*ms, not {duration!r}."
            )
        self.load({**self._namespace, **_callers_names()} if namespace is None else namespace)
        assert self._reader
        end = self.network.t_ + float(duration)
        try:
            self.advance(self._reader.step_at(end) - self.step)
        finally:
            self.save()
        self._reader.set_time(end)

    def load(self, namespace: Mapping[str, Any] | None = None) -> None:
        """Take over the network's present state, compiling first if its equations are new."""
        namespace = self._namespace if namespace is None else namespace
        if not (self._reader and self._reader.is_current(namespace) and self._memory.wire()):
            self._reader = None
            reader = brian.Reader(self.network, namespace, self.real == np.float32)
            self._memory = Memory(reader.program, plan(reader.program, self.real))
            self._memory.wire()
            self._advance = compiled(self._memory.plan.source)
            self._reader = reader
        self.dt, self.step = self._reader.program.dt, self._reader.step_at(self.network.t_)
        self._memory.load(self._pools)
        self._address, self._control = self._memory.table.ctypes.data, self._memory.items[CONTROL]
        self._found: dict[tuple[str, str], Any] = {}

    def advance(self, steps: int, until: Any = None) -> int:
        """Run for `steps` time steps, or until a cell of the group `until` spikes. Return the steps run."""
        fired, address = self._flag(until)
        fired[0], self._control[1] = 0, address
        start, stop = self.step, self.step + steps
        while self.step < stop and not fired[0]:
            self.step = self._advance(self._address, self.step, min(stop, self.step + STRETCH))
            if self._control[0]:
                self._memory.drain()
                self._control[0] = 0
        return self.step - start

    def fired(self, group: Any) -> bool:
        """Return whether a cell of a group spiked in the last step."""
        return bool(self._flag(group)[0][0])

    def read(self, group: Any, name: str) -> np.ndarray:
        """Return a whole group's variable, without units, between `load` and `save`."""
        array = self._array(group, name)
        return self._memory.read(array) if array in self._memory.items else array.values()

    def write(self, group: Any, name: str, values: Any) -> None:
        """Set a whole group's variable, without units, between `load` and `save`."""
        array = self._array(group, name)
        array.values()[...] = values
        if array in self._memory.items:
            self._memory.write(array, values)

    def save(self) -> None:
        """Hand variables, recordings and the time back to the network."""
        assert self._reader
        self._memory.save()
        self._reader.set_time(self.step * self.dt)
        for kind, pool in self._pools.items():
            if pool.given and pool.header[2]:
                raise InputError(f"The run needed more {kind} draws than were given.")

    def _array(self, group: Any, name: str) -> Any:
        assert self._reader
        if (group.name, name) not in self._found:
            self._found[group.name, name] = self._reader.array(group.variables[name])
        return self._found[group.name, name]

    def _flag(self, group: Any) -> tuple[np.ndarray, int]:
        assert self._reader
        key = ("" if group is None else group.name, "_fired")
        if key not in self._found:
            flag = (
                self._never if group is None else self._memory.items[self._reader.events(group), "header"][1:]
            )
            self._found[key] = (flag, flag.ctypes.data)
        return self._found[key]
