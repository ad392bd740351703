"""A spiking cortex, basal ganglia and dopamine system that selects actions and learns from their outcomes."""

from collections.abc import Mapping

import numpy as np

from crosslevel.circuits.anatomy import SIGNALS, Population, Projection, count_channels, feature, stimuli
from crosslevel.circuits.basal_ganglia.parameters import CONDITIONS, PARAMETERS
from crosslevel.circuits.basal_ganglia.populations import POPULATIONS
from crosslevel.circuits.basal_ganglia.projections import PROJECTIONS
from crosslevel.circuits.circuit import Circuit, Condition, Measure, Values, Variables
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import demands
from crosslevel.tasks.protocol import (
    AMOUNT,
    CARD,
    CHANCE,
    EFFORT,
    EVIDENCE,
    IMAGE,
    ITEM,
    NONE,
    REVERSE,
    STATE,
    STOP,
    Display,
    Epoch,
)

CUE_RATE, OUTCOME_RATE, EVIDENCE_RATE = 60.0, 200.0, 40.0  # Hz
AMOUNT_RATE = 20.0  # Hz for each unit of gain or loss
NEUTRAL = 0.25
"""Among gains and losses, the reward that any outcome brings. A critic that expects less expects a loss."""
EVEN = 0.5
"""The chance of payment for an amount whose chance is not stated."""


class BasalGanglia(Circuit):
    """Go and NoGo pathways gate premotor cortex, and learn from errors that a spiking critic computes."""

    name = "basal-ganglia"
    summary = (
        "Go, NoGo and hyperdirect pathways gate premotor cortex; a spiking critic teaches them by dopamine"
    )
    parameters: tuple[Parameter, ...] = PARAMETERS
    conditions: Mapping[str, Condition] = CONDITIONS
    populations: Mapping[str, Population] = POPULATIONS
    projections: Mapping[str, Projection] = PROJECTIONS
    dopamine = "dopamine"
    traces = ("receptors.level", "receptors.tonic")
    measures: Mapping[str, Measure] = {
        "stn_rate": Measure("stn", (0.05, 0.25)),
        "cortical_conflict": Measure("conflict", (0.05, 0.25)),
        "theta": Measure("conflict", (-0.1, 0.4), (4, 8)),
        "stn_beta": Measure("stn", (-0.1, 0.4), (13, 30)),
    }
    paced: Mapping[str, str] = {"stn": "dbs_frequency"}
    initial = ("prior",)
    meets = (demands.STAGES, demands.OFFERS, demands.WITHHOLDING)
    unseen: tuple[str, ...] = (ITEM, CARD)
    settling = 5.0

    def variables(self, display: Display, values: Values) -> Variables:
        variables: Variables = {("receptors", "release"): values["dopamine"]}
        variables["stimulator", "frequency"] = values["dbs_frequency"]
        variables |= {(name, "adaptation"): values[f"adaptation.{name}"] for name in ("conflict", "rule")}
        for name in (
            "d1_agonist",
            "d2_agonist",
            "plasticity",
            "actor_rate",
            "critic_rate",
            "d2_potentiation",
        ):
            variables["receptors", name] = values[name]
        for r in ("d1", "d2"):
            variables["receptors", f"{r}_available"] = values[f"{r}_efficacy"] * (
                1 - values[f"{r}_antagonist"]
            )
        for name, population in self.populations.items():
            if population.kind == "neurons":
                variables[name, "bias"] = values[f"bias.{name}"] * 1e-3
        for name in self.projections:
            crowding = (count_channels(display) / 2) ** values.get(f"channels.{name}", 0)
            variables[name, "strength"] = values[f"weight.{name}"] * crowding
            for kind, default in (("plastic", 1.0), ("speed", 1.0), ("forgetting", 0.0)):
                if f"{kind} :" in self.projections[name].model:
                    variables[name, kind] = values.get(f"{kind}.{name}", default)
        if IMAGE in display.features or STATE in display.features:
            for name in ("cue_d1", "cue_d2"):
                variables[name, "plastic"] *= values["key_share"]
        return variables

    def start(self, display: Display, values: Values) -> Variables:
        """The critic starts out expecting `prior` of an option, and nothing of other stimuli."""
        return {("cue_critic", "w"): [values["prior"] * (channel != NONE) for channel, _ in stimuli(display)]}

    def inputs(self, display: Display, epoch: Epoch) -> Variables:
        """Each stimulus shown drives its own pool. An outcome drives `feedback`, and others by its size."""
        options = [NONE] * len(display.channels) if epoch.options is None else epoch.options[0].tolist()
        shown: list[float] = [
            option == now for now, all_ in zip(options, display.channels, strict=True) for option in all_
        ]
        for name, width in display.features.items():
            if name not in SIGNALS:
                shown += epoch.features[name][0].tolist() if name in epoch.features else [0] * width
        evidence = feature(epoch, EVIDENCE)
        reward = np.nan if epoch.reward is None else float(epoch.reward[0])
        gain = loss = 0.0
        if epoch.loss is not None and not np.isnan(reward):
            gain, loss, reward = reward + float(epoch.loss[0]), float(epoch.loss[0]), NEUTRAL
        return {
            ("cue", "rate"): np.array(shown) * CUE_RATE,
            ("evidence", "rate"): (evidence + np.sum(evidence)) * EVIDENCE_RATE,
            ("stop", "rate"): feature(epoch, STOP) * CUE_RATE,
            ("instruction", "rate"): feature(epoch, REVERSE) * CUE_RATE,
            ("image", "rate"): feature(epoch, IMAGE) * CUE_RATE,
            ("state", "rate"): feature(epoch, STATE) * CUE_RATE,
            ("amount", "rate"): feature(epoch, AMOUNT) * CUE_RATE,
            ("chance", "rate"): (feature(epoch, CHANCE) if CHANCE in display.features else EVEN) * CUE_RATE,
            ("effort", "rate"): feature(epoch, EFFORT) * CUE_RATE,
            ("feedback", "rate"): 0.0 if np.isnan(reward) else OUTCOME_RATE,
            ("reward", "rate"): OUTCOME_RATE * reward if reward > 0 else 0.0,
            ("gains", "rate"): AMOUNT_RATE * gain,
            ("losses", "rate"): AMOUNT_RATE * loss,
        }
