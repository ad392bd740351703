"""A built network with its monitors and its engine, kept for the next subject."""

from collections.abc import Callable
from typing import Any

import brian2 as b2
import numpy as np

from crosslevel.circuits.circuit import Circuit, Values
from crosslevel.circuits.electrodes import Electrode
from crosslevel.circuits.engine import brian
from crosslevel.circuits.engine.simulator import Simulator
from crosslevel.circuits.network import Built
from crosslevel.circuits.reference import Reference
from crosslevel.core.fingerprints import fingerprint
from crosslevel.tasks.protocol import Display

KEPT = 4  # rigs that a process holds on to
TRACE_STEP = 0.005  # seconds between samples of a recorded variable

_rigs: dict[tuple[Any, ...], Rig] = {}


class Rig(Built):
    """A network on an engine.

    Attributes
    ----------
    counters, rasters, traces : dict of str to brian2 monitor
        Spike counts, which are always on, and the spikes and variables of recorded trials.
    electrodes : dict of str to Electrode
        One in each population that the circuit measures, if the task has responses.
    engine : Simulator or Reference
    """

    def __init__(
        self, circuit: Circuit, display: Display, values: Values, engine: Callable[..., Any]
    ) -> None:
        super().__init__(circuit, display, values)
        spiking = [name for name in self.channels if circuit.populations[name].kind == "neurons"]
        slow = b2.Clock(max(1, round(TRACE_STEP / self.clock.dt_)) * self.clock.dt, name="trace_clock")
        with brian.numpy_target():
            self.counters = {
                n: b2.SpikeMonitor(self.objects[n], record=False, name=f"{n}_count") for n in spiking
            }
            self.rasters = {n: b2.SpikeMonitor(self.objects[n], name=f"{n}_raster") for n in spiking}
            self.traces = {
                variable: b2.StateMonitor(
                    self.objects[name], variable, [0], clock=slow, name=f"{variable}_trace"
                )
                for name, _, variable in (trace.partition(".") for trace in circuit.traces)
            }
            measured = {measure.population for measure in circuit.measures.values() if display.channels}
            self.electrodes = {n: Electrode(self.objects[n], slow) for n in spiking if n in measured}
        self.network.add([electrode.parts for electrode in self.electrodes.values()])
        self.network.add(*self.counters.values(), *self.rasters.values(), *self.traces.values())
        self.engine = engine(self.network)
        self.network.store()

    def reset(self, values: Values, rng: np.random.Generator) -> None:
        """Become a new subject."""
        self.network.restore()
        self.rewire(rng)
        self.initialise(values)
        self.engine.reseed(int(rng.integers(2**63)))

    def record(self, on: bool) -> None:
        """Switch the monitors of spikes and variables, from the engine's next `load` on."""
        for monitor in (*self.rasters.values(), *self.traces.values()):
            monitor.active = on


def get_rig(circuit: Circuit, display: Display, values: Values, engine: str) -> Rig:
    """Return the rig for a circuit, display and structure, building it only if this process has none."""
    key = (fingerprint(circuit), repr(display), values["dt"], values["size"], engine)
    rig = _rigs.pop(key, None) or Rig(circuit, display, values, Simulator if engine == "fused" else Reference)
    _rigs[key] = rig
    if len(_rigs) > KEPT:
        del _rigs[next(iter(_rigs))]
    return rig
