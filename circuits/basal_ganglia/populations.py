"""The populations of the basal-ganglia circuit.

Resting ranges in the basal ganglia are those that CBGTPy accepts.
"""

from typing import Any

from crosslevel.circuits.anatomy import Population
from crosslevel.circuits.basal_ganglia import equations as eq
from crosslevel.tasks.protocol import EVIDENCE, REVERSE, STOP


def _neurons(label: str, cells: int, pools: Any, equations: str, also: str = "", **rest: Any) -> Population:
    reset = f"{eq.RESET}\n{also}".strip()
    start = {"v": -0.06} | rest.pop("start", {})
    return Population(label, cells, pools, equations, eq.THRESHOLD, reset, "2*ms", start=start, **rest)


def _input(label: str, pools: Any, position: tuple[float, float], needs: str | None = None) -> Population:
    fires = "rand() < rate*dt and alive"
    return Population(label, 16, pools, eq.POISSON, fires, kind="input", needs=needs, position=position)


def _coincidence(label: str, **rest: Any) -> Population:
    return _neurons(label, 16, "channel", eq.COINCIDENCE, eq.COINCIDENCE_RESET, ceiling=100, **rest)


def _spiny(label: str, position: tuple[float, float]) -> Population:
    return _neurons(
        label, 32, "channel", eq.SPINY, eq.SPINY_RESET, rest=(0, 5), ceiling=60, position=position
    )


POPULATIONS = {
    "cue": _input("Sensory cortex", "stimulus", (3.2, 5)),
    "reward": _input("Reward", "single", (-1.3, 0.7)),
    "feedback": _input("Feedback\nonset", "single", (-1.3, 2.3)),
    "premotor": _neurons(
        "Premotor cortex", 48, "channel", eq.PYRAMIDAL, rest=(1, 6), ceiling=100, position=(7, 5)
    ),
    "interneurons": _neurons("Interneurons", 16, "single", eq.membrane(10), ceiling=200, position=(9.4, 5)),
    "d1": _spiny("D1 (Go)", (6, 3.2)),
    "d2": _spiny("D2 (NoGo)", (4, 3.2)),
    "gpe": _neurons("GPe", 16, "channel", eq.membrane(12), rest=(40, 90), ceiling=150, position=(5, 1.4)),
    "stn": _neurons(
        "STN",
        32,
        "single",
        eq.SUBTHALAMIC,
        start={"fidelity": 1},
        rest=(10, 35),
        ceiling=100,
        position=(7.7, 2.2),
    ),
    "gpi": _neurons("GPi", 16, "channel", eq.membrane(12), rest=(40, 90), ceiling=150, position=(7, 0)),
    "thalamus": _neurons(
        "Thalamus", 32, "channel", eq.membrane(15), rest=(4, 20), ceiling=100, position=(9.4, 2.2)
    ),
    "critic": _neurons(
        "Critic (ventral\nstriatum)",
        16,
        "channel",
        eq.membrane(15),
        rest=(0, 5),
        ceiling=60,
        position=(0.9, 3.6),
    ),
    "onset": _neurons(
        "Cue onset\n(PPN)",
        16,
        "single",
        eq.ONSET,
        ceiling=100,
        position=(-1.3, 3.6),
    ),
    "expectation": _neurons(
        "Expectation\n(VTA GABA)", 16, "single", eq.membrane(10), ceiling=200, position=(0.9, 2.45)
    ),
    "dopamine": _neurons(
        "Dopamine cells", 48, "single", eq.membrane(15), rest=(1, 8), ceiling=100, position=(0.9, 0.7)
    ),
    "conflict": _coincidence("Conflict\n(medial frontal)", rest=(0, 6), position=(8.4, 3.7)),
    "evidence": _input("Evidence", "channel", (0.9, 7.4), EVIDENCE),
    "integrator": _neurons(
        "Integrator\n(parietal)",
        48,
        "channel",
        eq.PYRAMIDAL,
        rest=(1, 6),
        ceiling=100,
        needs=EVIDENCE,
        position=(5, 6.6),
    ),
    "basket": _neurons(
        "Basket cells", 16, "single", eq.membrane(10), ceiling=200, needs=EVIDENCE, position=(7.4, 7.4)
    ),
    "instruction": _input("Instruction", "single", (0.9, 8.6), REVERSE),
    "rule": _coincidence("Rule\n(prefrontal)", needs=REVERSE, position=(3.6, 8.4)),
    "stop": _input("Stop", "single", (11.6, 5), STOP),
    "ifg": _neurons(
        "Inferior\nfrontal",
        16,
        "single",
        eq.PYRAMIDAL,
        rest=(0, 6),
        ceiling=100,
        needs=STOP,
        position=(11.6, 3.4),
    ),
    "stimulator": Population(
        "Stimulator", 1, "single", eq.STIMULATOR, "phase > 1", "phase -= 1", kind="signal", position=(9.4, 0)
    ),
    "receptors": Population(
        "Dopamine level", 1, "single", eq.RECEPTORS, kind="signal", start={"slow": 1}, position=(3.1, 1.1)
    ),
    "motor": Population("Response", 1, "channel", eq.MOTOR, "rate > 38*Hz", kind="signal", position=(7, 6)),
}
