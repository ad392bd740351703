"""Prefrontal attractors that hold items and make decisions, with dopamine setting their depth."""

import json
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files

from crosslevel.circuits.anatomy import Population, Projection, count_channels, feature
from crosslevel.circuits.basal_ganglia import CUE_RATE, EVIDENCE_RATE, BasalGanglia
from crosslevel.circuits.basal_ganglia.parameters import declare
from crosslevel.circuits.basal_ganglia.populations import poisson
from crosslevel.circuits.basal_ganglia.projections import excite, inhibit, named
from crosslevel.circuits.circuit import STRUCTURE, Circuit, Condition, Values, Variables
from crosslevel.circuits.prefrontal import memory, receptors
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.protocol import EVIDENCE, ITEM, REVERSE, STOP, Display, Epoch

CALIBRATED = json.loads((files(__package__) / "calibration.json").read_text(encoding="utf-8"))
BY_HAND = {"weight.match_decision": 1.0, "weight.mismatch_decision": 1.0}
BY_HAND |= {"weight.discharge_decision": 2.0, "weight.decision_motor": 1.0}


class Prefrontal(Circuit):
    """Memory pools hold an item until the response; decision pools race on evidence, or on what is held."""

    name = "prefrontal"
    summary = "Attractors hold items and make decisions; dopamine trades their stability for flexibility"
    parameters: tuple[Parameter, ...] = (
        receptors.DOPAMINE,
        *receptors.PARAMETERS,
        *receptors.DRUGS,
        *STRUCTURE,
        *declare(CALIBRATED, "calibrated"),
        *declare(memory.BY_HAND | BY_HAND, "set by hand"),
    )
    conditions: Mapping[str, Condition] = {**Circuit.conditions, **receptors.STATES, **receptors.CONDITIONS}
    populations: Mapping[str, Population] = memory.POPULATIONS | {
        "evidence": poisson("Evidence", "channel", (4.8, 1.2), EVIDENCE),
        "keys": poisson("Keys on offer", "channel", (7.2, 1.2), ITEM),
        "decision": memory.attractor("Decision", 48, "channel", position=(7.2, 3.3)),
        "basket": memory.interneurons("Interneurons", "single", position=(9.6, 2.6)),
        "discharge": memory.DISCHARGE,
        "motor": replace(BasalGanglia.populations["motor"], position=(9.6, 4.4)),
    }
    projections: Mapping[str, Projection] = (
        memory.PROJECTIONS
        | memory.competition("decision", "basket")
        | named(
            excite("item", "memory", 30, share=1),
            excite("evidence", "decision", 30, share=1),
            excite("keys", "decision", 30, share=1),
            excite("match", "decision", 5),
            excite("mismatch", "decision", 5),
            inhibit("discharge", "decision", 1),
            replace(BasalGanglia.projections["premotor_motor"], source="decision"),
        )
    )
    needs, unseen = (EVIDENCE, ITEM), (STOP, REVERSE)

    def variables(self, display: Display, values: Values) -> Variables:
        memory.check_items(display)
        variables: Variables = {(name, "strength"): values[f"weight.{name}"] for name in self.projections}
        for name, population in self.populations.items():
            if population.kind == "neurons":
                variables[name, "bias"] = values[f"bias.{name}"] * 1e-3
        attractors = ("memory", "inhibitory", "decision", "basket")
        variables |= memory.modulated(self.projections, attractors, values["dopamine"], values)
        crowding = (count_channels(display) / 2) ** values["channels.keys_decision"]
        variables["keys_decision", "strength"] *= crowding
        return variables

    def inputs(self, display: Display, epoch: Epoch) -> Variables:
        return memory.inputs(display, epoch) | {
            ("evidence", "rate"): 2 * feature(epoch, EVIDENCE) * EVIDENCE_RATE,
            ("keys", "rate"): memory.offered(epoch) * CUE_RATE,
        }
