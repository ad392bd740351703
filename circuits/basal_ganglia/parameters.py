"""The parameters and conditions of the basal-ganglia circuit."""

import json
from collections.abc import Mapping
from importlib.resources import files

from crosslevel.circuits.circuit import STRUCTURE, Condition
from crosslevel.core.parameters import Parameter

CALIBRATION = files(__package__) / "calibration.json"
CALIBRATED = {
    "bias": (-20.0, 60.0, "mV", "steady input to {}"),
    "weight": (0.0, 100.0, "", "summed step that {} gives one cell from one pool"),
    "plastic": (0.0, 1.0, "", "share of the untrained input from {} that learns"),
    "speed": (0.0, 30.0, "", "factor on the learning rate of {}"),
    "forgetting": (0.0, 0.1, "", "share of the way back to its start that a spike takes a weight of {}"),
    "adaptation": (0.0, 1.0, "", "slow potassium conductance that each spike of {} adds"),
    "channels": (
        -2.0,
        2.0,
        "",
        "power of half the number of channels by which the weight of {} is multiplied",
    ),
}


def declare(values: Mapping[str, float], source: str) -> tuple[Parameter, ...]:
    """Return the parameters for values named ``KIND.PART``, where the kinds are those of `CALIBRATED`."""
    declared = []
    for name, value in values.items():
        kind, _, part = name.partition(".")
        low, high, unit, description = CALIBRATED[kind]
        declared.append(Parameter(name, float(value), low, high, unit, description.format(part), source))
    return tuple(declared)


_GRADED = {
    "bias.hypothalamus": 9.0,
    "bias.habenula": 9.0,
    "weight.gains_hypothalamus": 1.25,
    "weight.losses_habenula": 1.25,
    "weight.hypothalamus_dopamine": 0.4,
    "weight.habenula_dopamine": 0.7,
    "weight.hypothalamus_receptors": 1.5,
    "weight.habenula_receptors": 1.5,
}
_STAGED = {
    "weight.state_d1": 0.07,
    "weight.state_d2": 0.12,
    "weight.state_critic": 0.5,
    "speed.state_d1": 5.0,
    "speed.state_d2": 5.0,
    "speed.state_critic": 5.0,
    "forgetting.state_d1": 0.002,
    "forgetting.state_d2": 0.002,
}
_OFFERS = {
    "bias.offer": 14.0,
    "weight.amount_offer": 0.3,
    "weight.chance_offer": 0.3,
    "weight.offer_d1": 0.35,
    "weight.effort_d2": 0.5,
}

PARAMETERS = (
    Parameter("dopamine", 1.0, 0, 10, "", "tonic dopamine: the release of each spike, where 1 is normal"),
    *(
        parameter
        for r in ("d1", "d2")
        for parameter in (
            Parameter(f"{r}_efficacy", 1.0, 0, 2, "", f"{r.upper()} receptor signalling, where 1 is normal"),
            Parameter(
                f"{r}_agonist", 0.0, 0, 2, "", f"{r.upper()} agonist, in units of normal tonic dopamine"
            ),
            Parameter(f"{r}_antagonist", 0.0, 0, 1, "", f"share of {r.upper()} receptors blocked"),
        )
    ),
    Parameter("plasticity", 1.0, 0, 3, "", "factor on all learning; 0 freezes the weights"),
    Parameter(
        "actor_rate", 0.027, 0, 0.2, "", "relative change of a D1 or D2 weight for each spike, at most"
    ),
    Parameter("critic_rate", 0.004, 0, 0.2, "", "change of a critic weight for each spike, at most"),
    Parameter(
        "d2_potentiation",
        0.03,
        0,
        1,
        "",
        "how far a tonic lack of D2 activation strengthens active NoGo synapses, and an excess weakens them",
    ),
    Parameter("prior", 0.35, 0, 1, "", "the reward that the critic first expects of an option"),
    Parameter(
        "key_share",
        0.25,
        0,
        1,
        "",
        "what is left of the keys' plastic input where images or states have theirs",
    ),
    Parameter("dbs_frequency", 0.0, 0, 200, "Hz", "pulses of deep brain stimulation in the STN"),
    *STRUCTURE,
    *declare(json.loads(CALIBRATION.read_text(encoding="utf-8")), "calibrated"),
    *declare({"weight.image_d1": 0.03, "weight.image_d2": 0.1, "weight.image_critic": 0.5}, "set by hand"),
    *declare({"speed.image_d1": 2.5, "speed.image_d2": 2.5, "speed.image_critic": 5}, "set by hand"),
    *declare(_GRADED | _STAGED | _OFFERS, "set by hand"),
)

_PARKINSON = {"lesion.dopamine": 0.7}
CONDITIONS = {
    "healthy": Condition("No manipulation"),
    "pd-off": Condition("Parkinson's disease: 70% of the dopamine cells are lost", _PARKINSON),
    "pd-on": Condition(
        "The same on levodopa: each remaining spike releases 5.5 times as much",
        _PARKINSON | {"dopamine": 5.5},
    ),
    "stn-dbs": Condition("Deep brain stimulation of the STN at 130 Hz", {"dbs_frequency": 130}),
    "stn-lesion": Condition("All of the STN is lost", {"lesion.stn": 1.0}),
    "d1-agonist": Condition("A drug that activates D1 receptors", {"d1_agonist": 0.5}),
    "d2-agonist": Condition("A drug that activates D2 receptors", {"d2_agonist": 0.5}),
    "d1-antagonist": Condition("A drug that blocks 60% of D1 receptors", {"d1_antagonist": 0.6}),
    "d2-antagonist": Condition(
        "A drug, such as haloperidol, that blocks 60% of D2 receptors", {"d2_antagonist": 0.6}
    ),
    "d1-high": Condition("A genotype with strong D1 signalling, as for DARPP-32", {"d1_efficacy": 1.3}),
    "d1-low": Condition("A genotype with weak D1 signalling", {"d1_efficacy": 0.7}),
    "d2-high": Condition("A genotype with strong D2 signalling, as for DRD2", {"d2_efficacy": 1.3}),
    "d2-low": Condition("A genotype with weak D2 signalling", {"d2_efficacy": 0.7}),
}
