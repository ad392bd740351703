"""The populations and projections of the basal-ganglia circuit.

Resting ranges in the basal ganglia are those that CBGTPy accepts, and delays there are from Humphries,
Stewart & Gurney (2006).
"""

from typing import Any

from crosslevel.circuits.anatomy import Population, Projection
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


def _excite(source: str, target: str, delay: float, **rest: Any) -> Projection:
    return Projection(source, target, eq.AMPA, delay, **rest)


def _inhibit(source: str, target: str, delay: float, **rest: Any) -> Projection:
    return Projection(source, target, eq.GABA, delay, effect="inhibits", **rest)


def _plastic(target: str, model: str, on_pre: str, start: float, *modulators: str) -> Projection:
    links = {name: f"receptors.{target}_{name}" for name in modulators}
    return Projection("cue", target, on_pre, 10, share=1, model=model, weights=start, links=links)


def _conflict(source: str, own: str = eq.FIRST, rivals: str = eq.SECOND) -> dict[str, Projection]:
    """Let a conflict cell hear its own channel on one branch, and the rival channels on the other."""
    return {
        f"{source}_conflict": Projection(source, "conflict", own, 5, share=1),
        f"{source}_rivals": Projection(source, "conflict", rivals, 5, pattern="others", share=1),
    }


def _modulated(target: str) -> Projection:
    return Projection("integrator", target, eq.MODULATED, 10, links={"gain": f"receptors.{target}_gain"})


PROJECTIONS = (
    _conflict("premotor")
    | _conflict("critic", *eq.RELATIVE)
    | _conflict("integrator")
    | {
        f"{projection.source}_{projection.target}": projection
        for projection in (
            # Cortex: each offered action's pool excites itself, and all compete through shared inhibition.
            _excite("cue", "premotor", 5, pattern="only", share=1),
            Projection("premotor", "premotor", eq.NMDA, 1),
            _excite("premotor", "interneurons", 1),
            _inhibit("interneurons", "premotor", 1),
            Projection("premotor", "motor", "rate_post += strength/(20*ms)", share=1),
            # The direct, indirect and hyperdirect pathways, and the loop back through the thalamus.
            _plastic("d1", eq.ACTOR_MODEL, eq.ACTOR_SYNAPSE, 1, "gain", "teaching"),
            _plastic("d2", eq.ACTOR_MODEL, eq.ACTOR_SYNAPSE, 1, "gain", "teaching"),
            Projection("premotor", "d1", eq.EFFERENCE_COPY, 10),
            Projection("premotor", "d2", eq.EFFERENCE_COPY, 10),
            _excite("premotor", "stn", 2.5),
            _inhibit("d1", "gpi", 4),
            _inhibit("d2", "gpe", 5),
            _inhibit("gpe", "gpi", 3),
            _inhibit("gpe", "stn", 4),
            Projection("stn", "gpe", eq.TIRING, 2),
            Projection("stn", "gpi", eq.TIRING, 1.5),
            Projection("stimulator", "stn", eq.PULSE, share=1),
            _inhibit("gpi", "thalamus", 3),
            _excite("premotor", "thalamus", 5),
            Projection("thalamus", "premotor", eq.NMDA, 5),
            _excite("conflict", "stn", 2.5),
            # The integrator's pools excite themselves almost enough to hold their difference. A response resets them.
            _excite("evidence", "integrator", 30, share=1),
            Projection("integrator", "integrator", eq.NMDA, 1),
            _excite("integrator", "basket", 1),
            _inhibit("basket", "integrator", 1),
            _excite("premotor", "basket", 5),
            _excite("integrator", "premotor", 5),
            _modulated("d1"),
            _modulated("d2"),
            # A rule cell needs both the instruction and evidence for another channel, and overrides that evidence.
            Projection("instruction", "rule", eq.FIRST, 5, share=1),
            Projection("evidence", "rule", eq.SECOND, 100, pattern="others", share=1),
            _excite("rule", "integrator", 10),
            # A stop signal first pauses all responses through the STN, then cancels them in cortex.
            _excite("stop", "ifg", 120, share=1),
            Projection("ifg", "ifg", eq.NMDA, 1),
            _excite("ifg", "stn", 2.5),
            _excite("ifg", "basket", 90),
            # The critic and the dopamine cells.
            _plastic("critic", "w : 1", eq.CRITIC_SYNAPSE, 0, "teaching"),
            _inhibit("premotor", "critic", 10, pattern="others"),
            Projection("critic", "onset", eq.TRANSIENT, 5),
            _excite("onset", "dopamine", 5),
            _excite("critic", "expectation", 5),
            _excite("feedback", "expectation", 0, share=1),
            _inhibit("expectation", "dopamine", 2),
            _excite("reward", "dopamine", 10, share=1),
            Projection("dopamine", "receptors", "fast_post += strength", 5, share=1, effect="modulates"),
            Projection("feedback", "receptors", "window_post += strength", 40, share=1, effect="modulates"),
        )
    }
)
