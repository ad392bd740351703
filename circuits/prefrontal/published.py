"""The networks of Wang (2002) and Brunel & Wang (2001), at their published sizes and conductances.

Every cell hears every other, so gates are summed once for each pool and not for each synapse. A selective
cell gets the weight w- from all pyramidal cells (`common`), and w+ less w- more from its own `pool`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from crosslevel.circuits.anatomy import Population, Projection, count_channels, feature
from crosslevel.circuits.basal_ganglia.equations import MOTOR
from crosslevel.circuits.basal_ganglia.projections import named
from crosslevel.circuits.circuit import STRUCTURE, Circuit, Condition, Values, Variables
from crosslevel.circuits.prefrontal import equations as eq
from crosslevel.circuits.prefrontal import receptors
from crosslevel.circuits.prefrontal.memory import offered
from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.protocol import EVIDENCE, ITEM, PROBE, REVERSE, STOP, Display, Epoch

UNIT = 80  # nonselective cells are added in pools of this size
LEAK = {"pyramidal": 25.0, "inhibitory": 20.0}  # nS
DISCHARGE = 10.0  # open GABA gates that a response adds on selective cells, which ends the attractor
RECEPTORS = ("ampa", "nmda", "gaba")
TARGETS = {
    "pool_selective": "pyramidal",
    "common_nonselective": "pyramidal",
    "common_inhibitory": "inhibitory",
}

_COMMON = """
dampa/dt = -ampa/(2*ms) : 1
dgaba/dt = -gaba/gaba_decay : 1
ddischarge/dt = -discharge/(80*ms) : 1
nmda = from_selective + from_nonselective : 1
from_selective : 1
from_nonselective : 1
gaba_decay : second (shared)
"""
_POOL = """
down_ampa/dt = -own_ampa/(2*ms) : 1
ampa = weak*all_ampa + (strong - weak)*own_ampa : 1
nmda = weak*all_nmda + (strong - weak)*own_nmda : 1
own_nmda : 1
all_ampa : 1
all_nmda : 1
gaba : 1
weak : 1 (shared)
strong : 1 (shared)
"""
_SHARING = """
all_ampa_post = strength*ampa_pre : 1 (summed)
all_nmda_post = strength*nmda_pre : 1 (summed)
gaba_post = strength*(gaba_pre + discharge_pre) : 1 (summed)
"""
_CONDUCTANCES = "".join(
    f"peak_{r} : 1 (shared)\ng_{r}_post = strength*peak_{r}*{r}_pre : 1 (summed)\n" for r in RECEPTORS
)
# A channel's pool is heard from 100 ms after its key is offered or its evidence is shown.
_MOTOR = MOTOR + "\ndready/dt = (asked - ready)/(100*ms) : 1\nasked : 1\nthreshold : Hz (shared)"


def _cells(label: str, cells: int, pools: Any, position: tuple[float, float]) -> Population:
    rest: dict[str, Any] = {"start": {"v": -0.06}, "position": position, "threshold": "v > -50*mV and alive"}
    if pools == "single":
        return Population(
            label, cells, pools, eq.published_cell(10), reset=eq.RESET, refractory="1*ms", ceiling=200, **rest
        )
    equations, reset = eq.published_cell(20) + eq.RISING_GATE, f"{eq.RESET}\nglutamate += 1"
    return Population(
        label, cells, pools, equations, reset=reset, refractory="2*ms", rest=(1, 6), ceiling=100, **rest
    )


def _populations(selective: int, inhibitory: int) -> dict[str, Population]:
    return {
        "selective": _cells("Selective\npyramidal", selective, "channel", (0, 2)),
        "nonselective": _cells("Nonselective\npyramidal", UNIT, ("spare",), (5, 3)),
        "inhibitory": _cells("Interneurons", inhibitory, "single", (5, 1)),
        "pool": Population("A pool's gates", 1, "channel", _POOL, kind="signal", position=(1.2, 0.5)),
        "common": Population("All gates", 1, "single", _COMMON, kind="signal", position=(2.5, 2)),
        "motor": Population(
            "Response", 1, "channel", _MOTOR, "rate > threshold", kind="signal", position=(1.2, 3.5)
        ),
    }


def _gates(source: str, target: str, ampa: str, nmda: str) -> Projection:
    summed = f"{nmda}_post = strength*gate_pre : 1 (summed)"
    return Projection(source, target, f"{ampa}_post += strength", 0.5, share=1, model=summed)


def _parameters(
    source: str, w_plus: float, gaba_decay: float, stimulus: Parameter, **conductances: tuple[float, float]
) -> tuple[Parameter, ...]:
    return (
        receptors.DOPAMINE,
        *receptors.PARAMETERS,
        *receptors.DRUGS,
        Parameter("w_plus", w_plus, 1, 4, "", "relative weight within a selective pool", source),
        *(
            Parameter(f"{name}.{cell}", value, 0, 10, "nS", f"each {name} synapse on {cell} cells", source)
            for name, pair in conductances.items()
            for cell, value in zip(LEAK, pair, strict=True)
        ),
        Parameter("gaba_decay", gaba_decay, 1, 50, "ms", "decay of inhibition", source),
        Parameter("background", 2400.0, 0, 3000, "Hz", "Poisson input to every cell", source),
        stimulus,
        Parameter("threshold", 15.0, 5, 100, "Hz", "the rate of a pool that is a response", "Wang 2002"),
        replace(STRUCTURE[0], default=0.1, high=0.1),
        *STRUCTURE[1:],
    )


def _stimulus(default: float, source: str) -> Parameter:
    return Parameter("stimulus", default, 0, 1000, "Hz", "input from a cue, or at full coherence", source)


class Wang(Circuit):
    """Two pools among 2,000 cells make a slow winner-take-all decision."""

    name = "prefrontal-wang"
    summary = "The published decision network of Wang (2002): 2,000 cells"
    parameters = _parameters(
        "Wang 2002",
        1.7,
        5.0,
        _stimulus(80.0, "Wang 2002"),
        external=(2.1, 1.62),
        ampa=(0.05, 0.04),
        nmda=(0.165, 0.13),
        gaba=(1.3, 1.0),
    )
    conditions: Mapping[str, Condition] = {**Circuit.conditions, **receptors.STATES, **receptors.CONDITIONS}
    populations: Mapping[str, Population] = _populations(240, 400)
    projections: Mapping[str, Projection] = named(
        _gates("selective", "pool", "own_ampa", "own_nmda"),
        _gates("selective", "common", "ampa", "from_selective"),
        _gates("nonselective", "common", "ampa", "from_nonselective"),
        Projection("inhibitory", "common", "gaba_post += strength", 0.5, share=1, effect="inhibits"),
        Projection("common", "pool", "", share=1, model=_SHARING),
        Projection("pool", "selective", "", share=1, model=_CONDUCTANCES),
        Projection("common", "nonselective", "", share=1, model=_CONDUCTANCES),
        Projection("common", "inhibitory", "", share=1, model=_CONDUCTANCES),
        Projection("selective", "motor", "rate_post += strength*int(ready_post > 0.63)/(20*ms)", share=1),
        Projection("motor", "common", "discharge_post = strength", 5, share=1, effect="inhibits"),
    )
    needs, unseen = (EVIDENCE, ITEM), (STOP, REVERSE)
    pyramidal, pools = 1600, 2

    def axes(self, display: Display) -> dict[str, int]:
        """A task with more keys than the published pools takes further ones from the nonselective cells."""
        pools, cells = max(self.pools, count_channels(display)), self.populations["selective"].cells
        if PROBE in display.features:
            raise InputError(f"{self.name} has no cells that judge a probe. Use the circuit prefrontal.")
        if pools * cells >= self.pyramidal:
            most = (self.pyramidal - 1) // cells
            raise InputError(
                f"{self.name} has cells for {most} keys, not {pools}. Set positions={most} or fewer."
            )
        return super().axes(display) | {"channel": pools, "spare": (self.pyramidal - pools * cells) // UNIT}

    def variables(self, display: Display, values: Values) -> Variables:
        self.axes(display)
        gains, strong = receptors.gains(values["dopamine"], values), values["w_plus"]
        share = self.populations["selective"].cells / self.pyramidal
        variables: Variables = {
            ("pool", "strong"): strong,
            ("pool", "weak"): 1 - share * (strong - 1) / (1 - share),
            ("common", "gaba_decay"): values["gaba_decay"] * 1e-3,
            ("motor", "threshold"): values["threshold"],
        }
        # A weight is spread over its source's cells, so a larger `size` leaves each sum as published.
        variables |= {(n, "strength"): self.populations[p.source].cells for n, p in self.projections.items()}
        variables |= {("selective_motor", "strength"): 1, ("motor_common", "strength"): DISCHARGE}
        for name, cell in TARGETS.items():
            target = self.projections[name].target
            variables |= {
                (name, f"peak_{r}"): gains[r] * values[f"{r}.{cell}"] / LEAK[cell] for r in RECEPTORS
            }
            variables |= {(target, key): values[key] for key in ("background", "stimulus")}
            variables[target, "external"] = values[f"external.{cell}"] / LEAK[cell]
        return variables

    def inputs(self, display: Display, epoch: Epoch) -> Variables:
        shown, asked = np.zeros((2, self.axes(display)["channel"]))
        keys = len(display.channels)
        shown[:keys] = feature(epoch, EVIDENCE) + feature(epoch, ITEM)
        asked[:keys] = 1 if EVIDENCE in epoch.features else offered(epoch)
        return {("selective", "shown"): shown, ("motor", "asked"): asked}


class BrunelWang(Wang):
    """Five pools among 1,000 cells hold a cue."""

    name = "prefrontal-brunel-wang"
    summary = "The published memory network of Brunel & Wang (2001): 1,000 cells"
    parameters = _parameters(
        "Brunel & Wang 2001",
        2.1,
        10.0,
        _stimulus(250.0, "set by hand"),
        external=(2.08, 1.62),
        ampa=(0.104, 0.081),
        nmda=(0.327, 0.258),
        gaba=(1.25, 0.973),
    )
    populations: Mapping[str, Population] = _populations(80, 200)
    pyramidal, pools = 800, 5
