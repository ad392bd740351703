"""How dopamine and drugs change prefrontal synapses, and the conditions that every setting shares."""

from crosslevel.circuits.basal_ganglia.parameters import PARAMETERS as DECLARED
from crosslevel.circuits.circuit import Condition, Values
from crosslevel.core.parameters import Parameter

# The level, where 1 is normal, that occupies half of each receptor. D2 receptors have the higher affinity.
HALF_OCCUPIED = {"d1": 1.0, "d2": 0.1}
# The change in each current when a receptor's activation doubles. The signs are those of Durstewitz &
# Seamans (2008); the sizes are not measured ones.
EFFECTS = {
    "d1": {"nmda": 0.4, "gaba": 0.3, "ampa": -0.2},
    "d2": {"nmda": -0.2, "gaba": -0.2, "ampa": 0.0},
}
# Past this activation, D1 receptors open channels that shunt the spines of recurrent synapses, and NMDA
# current falls with this slope. The effect is that of Vijayraghavan et al. (2007), with sizes set by hand.
EXCESS, SHUNT = 1.35, 1.5

DOPAMINE = Parameter("dopamine", 1.0, 0, 10, "", "prefrontal dopamine release, where 1 is normal")
DRUGS = tuple(p for p in DECLARED if p.name.partition("_")[2] in ("efficacy", "agonist", "antagonist"))
PARAMETERS = (
    Parameter("comt", 1.0, 0.1, 10, "", "clearance of prefrontal dopamine, which divides its level"),
    Parameter("nmda_efficacy", 1.0, 0, 2, "", "factor on the NMDA currents of prefrontal attractors"),
)
CONDITIONS = {
    "nmda-hypofunction": Condition("Prefrontal NMDA currents are 17% weaker", {"nmda_efficacy": 0.83}),
    "comt-met": Condition("A genotype that clears prefrontal dopamine slowly (Met/Met)", {"comt": 0.75}),
    "comt-val": Condition("A genotype that clears it quickly (Val/Val)", {"comt": 1.33}),
}
STATES = {
    "d1-state": Condition("Twice the normal dopamine: deep attractors, which resist change", {"dopamine": 2}),
    "d2-state": Condition("Half the normal dopamine: shallow attractors, which give way", {"dopamine": 0.5}),
}


def gains(release: float, values: Values, shunted: bool = True) -> dict[str, float]:
    """Return the factor on the ``nmda``, ``gaba`` and ``ampa`` currents.

    Parameters
    ----------
    release : float
        Of dopamine, where 1 is normal.
    values : mapping
        Those of `DRUGS` and `PARAMETERS`.
    shunted : bool
        Whether an excess weakens the NMDA current, as it does in cells that fire through a delay.
    """
    level, changes = release / values["comt"], dict.fromkeys(EFFECTS["d1"], 1.0)
    for receptor, half in HALF_OCCUPIED.items():
        bound = level * (1 + half) / (level + half) + values[f"{receptor}_agonist"]
        active = bound * values[f"{receptor}_efficacy"] * (1 - values[f"{receptor}_antagonist"])
        for current, effect in EFFECTS[receptor].items():
            changes[current] += effect * (active - 1)
        if receptor == "d1" and shunted:
            changes["nmda"] -= SHUNT * max(active - EXCESS, 0)
    changes["nmda"] *= values["nmda_efficacy"]
    return {current: max(gain, 0.0) for current, gain in changes.items()}
