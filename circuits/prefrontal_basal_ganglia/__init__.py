"""The basal ganglia with prefrontal memory and task sets, which further loops through the striatum gate."""

from collections.abc import Mapping
from typing import Any

from crosslevel.circuits.anatomy import Population, Projection
from crosslevel.circuits.basal_ganglia import BasalGanglia
from crosslevel.circuits.circuit import Condition, Values, Variables
from crosslevel.circuits.prefrontal import receptors
from crosslevel.circuits.prefrontal_basal_ganglia import associations, gating, task_sets
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import get_task
from crosslevel.tasks.protocol import Display, Epoch

PARTS = (associations, gating, task_sets)
STORES = ("pairs_pairs", "kept_kept", "dropped_dropped")


class PrefrontalBasalGanglia(BasalGanglia):
    """Each part is built only for the tasks that show its features."""

    name = "prefrontal-basal-ganglia"
    summary = "Striatal gates fill prefrontal memory and select task sets, which steer the motor loop"
    parameters: tuple[Parameter, ...] = (
        Parameter("integrity", 1.0, 0, 1.5, "", "factor on the recurrent synapses that hold memories"),
        *BasalGanglia.parameters,
        *(parameter for part in PARTS for parameter in part.PARAMETERS),
    )
    conditions: Mapping[str, Condition] = {
        **BasalGanglia.conditions,
        **receptors.CONDITIONS,
        "prefrontal-lesion": Condition(
            "A third of memory's recurrent synapses are lost", {"integrity": 2 / 3}
        ),
    }
    populations: Mapping[str, Population] = {
        **BasalGanglia.populations,
        **{name: population for part in PARTS for name, population in part.POPULATIONS.items()},
    }
    projections: Mapping[str, Projection] = {
        **BasalGanglia.projections,
        **{name: projection for part in PARTS for name, projection in part.PROJECTIONS.items()},
    }

    unseen = ()
    winners: Mapping[str, str] = {"task_set": "set_cortex"}

    def plot(self, ax: Any = None, display: Display | None = None) -> Any:
        """Draw the parts built for a task's `display`, by default that of card sorting."""
        return super().plot(ax, display or get_task("card-sorting").display)

    def axes(self, display: Display) -> dict[str, int]:
        return super().axes(display) | task_sets.axes(display)

    def variables(self, display: Display, values: Values) -> Variables:
        variables = super().variables(display, values)
        for part in PARTS:
            variables |= part.variables(display, values)
        for name in STORES:  # `gating` gives memory its NMDA efficacy, with dopamine's effects
            variables[name, "strength"] *= values["nmda_efficacy"]
        for name in ("memory_memory", *STORES):
            variables[name, "strength"] *= values["integrity"]
        return variables

    def inputs(self, display: Display, epoch: Epoch) -> Variables:
        rates = super().inputs(display, epoch)
        for part in PARTS:
            rates |= part.inputs(display, epoch)
        return rates
