"""The populations of the basal-ganglia circuit.

Resting ranges in the basal ganglia are those that CBGTPy accepts.
"""

from typing import Any

from crosslevel.circuits.anatomy import LOSSES, Population
from crosslevel.circuits.basal_ganglia import equations as eq
from crosslevel.tasks.protocol import AMOUNT, EFFORT, EVIDENCE, IMAGE, REVERSE, STATE, STOP


def neurons(label: str, cells: int, pools: Any, equations: str, also: str = "", **rest: Any) -> Population:
    """Return integrate-and-fire cells. `also` is what a spike does besides resetting the voltage."""
    reset = f"{eq.RESET}\n{also}".strip()
    start = {"v": -0.06} | rest.pop("start", {})
    return Population(label, cells, pools, equations, eq.THRESHOLD, reset, "2*ms", start=start, **rest)


def poisson(
    label: str, pools: Any, position: tuple[float, float] | None, needs: str | None = None, cells: int = 16
) -> Population:
    """Return an input whose rate the task sets."""
    fires = "rand() < rate*dt and alive"
    return Population(label, cells, pools, eq.POISSON, fires, kind="input", needs=needs, position=position)


def _coincidence(label: str, **rest: Any) -> Population:
    return neurons(label, 16, "channel", eq.COINCIDENCE, eq.COINCIDENCE_RESET, ceiling=100, **rest)


def _spiny(label: str, position: tuple[float, float]) -> Population:
    return neurons(label, 32, "channel", eq.SPINY, eq.SPINY_RESET, rest=(0, 5), ceiling=60, position=position)


def _relay(label: str, position: tuple[float, float]) -> Population:
    equations = eq.AFTERDISCHARGE, eq.AFTERDISCHARGE_RESET
    return neurons(label, 16, "single", *equations, rest=(0, 5), ceiling=100, needs=LOSSES, position=position)


POPULATIONS = {
    "cue": poisson("Sensory cortex", "stimulus", (3.2, 5)),
    "reward": poisson("Reward", "single", (-1.3, 0.7)),
    "feedback": poisson("Feedback\nonset", "single", (-1.3, 2.3)),
    "premotor": neurons(
        "Premotor cortex", 48, "channel", eq.PYRAMIDAL, rest=(1, 6), ceiling=100, position=(7, 5)
    ),
    "interneurons": neurons("Interneurons", 16, "single", eq.membrane(10), ceiling=200, position=(9.4, 5)),
    "d1": _spiny("D1 (Go)", (6, 3.2)),
    "d2": _spiny("D2 (NoGo)", (4, 3.2)),
    "gpe": neurons("GPe", 16, "channel", eq.membrane(12), rest=(40, 90), ceiling=150, position=(5, 1.4)),
    "stn": neurons(
        "STN",
        32,
        "single",
        eq.SUBTHALAMIC,
        start={"fidelity": 1},
        rest=(10, 35),
        ceiling=100,
        position=(7.7, 2.2),
    ),
    "gpi": neurons("GPi", 16, "channel", eq.membrane(12), rest=(40, 90), ceiling=150, position=(7, 0)),
    "thalamus": neurons(
        "Thalamus", 32, "channel", eq.membrane(15), rest=(4, 20), ceiling=100, position=(9.4, 2.2)
    ),
    "critic": neurons(
        "Critic (ventral\nstriatum)",
        16,
        "channel",
        eq.membrane(15),
        rest=(0, 5),
        ceiling=60,
        position=(0.9, 3.6),
    ),
    "onset": neurons(
        "Cue onset\n(PPN)",
        16,
        "single",
        eq.ONSET,
        ceiling=100,
        position=(-1.3, 3.6),
    ),
    "expectation": neurons(
        "Expectation\n(VTA GABA)", 16, "single", eq.membrane(10), ceiling=200, position=(0.9, 2.45)
    ),
    "dopamine": neurons(
        "Dopamine cells", 48, "single", eq.membrane(15), rest=(1, 8), ceiling=100, position=(0.9, 0.7)
    ),
    "conflict": _coincidence("Conflict\n(medial frontal)", rest=(0, 6), position=(8.9, 3.6)),
    "evidence": poisson("Evidence", "channel", (0.9, 7.4), EVIDENCE),
    "integrator": neurons(
        "Integrator\n(parietal)",
        48,
        "channel",
        eq.PYRAMIDAL,
        rest=(1, 6),
        ceiling=100,
        needs=EVIDENCE,
        position=(4.6, 6.6),
    ),
    "basket": neurons(
        "Basket cells", 16, "single", eq.membrane(10), ceiling=200, needs=EVIDENCE, position=(7, 7.4)
    ),
    "instruction": poisson("Instruction", "single", (0.9, 8.6), REVERSE),
    "rule": _coincidence("Rule\n(prefrontal)", needs=REVERSE, position=(3.6, 8.4)),
    "stop": poisson("Stop", "single", (11.6, 5), STOP),
    "ifg": neurons(
        "Inferior\nfrontal",
        16,
        "single",
        eq.PYRAMIDAL,
        rest=(0, 6),
        ceiling=100,
        needs=STOP,
        position=(11.6, 3.4),
    ),
    "image": poisson("Image", (IMAGE,), (0.9, 5), cells=4),
    "state": poisson("State", (STATE,), (-1.3, 5), cells=4),
    "amount": poisson("Amount", "channel", (9.4, 8.6), AMOUNT),
    "chance": poisson("Chance", "channel", (11.6, 7.4), AMOUNT),
    "offer": _coincidence("Offer value\n(orbitofrontal)", needs=AMOUNT, position=(9.4, 7.2)),
    "effort": poisson("Effort", "channel", (-1.3, 6.4), EFFORT),
    "gains": poisson("Gain", "single", (-1.3, -0.7), LOSSES, cells=64),
    "losses": poisson("Loss", "single", (5.2, -0.7), LOSSES, cells=64),
    "hypothalamus": _relay("Lateral\nhypothalamus", (0.9, -0.7)),
    "habenula": _relay("Lateral\nhabenula", (3.1, -0.7)),
    "stimulator": Population(
        "Stimulator", 1, "single", eq.STIMULATOR, "phase > 1", "phase -= 1", kind="signal", position=(9.4, 0)
    ),
    "receptors": Population(
        "Dopamine level", 1, "single", eq.RECEPTORS, kind="signal", start={"slow": 1}, position=(3.1, 1.1)
    ),
    "motor": Population("Response", 1, "channel", eq.MOTOR, "rate > 38*Hz", kind="signal", position=(8.2, 6)),
}
