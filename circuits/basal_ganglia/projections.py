"""The projections of the basal-ganglia circuit.

Delays within the basal ganglia are from Humphries, Stewart & Gurney (2006).
"""

from typing import Any

from crosslevel.circuits.anatomy import Projection
from crosslevel.circuits.basal_ganglia import equations as eq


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


_PATHWAYS = (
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
    # Conflict between responses, values or evidence brakes all channels through the STN.
    _excite("conflict", "stn", 2.5),
    # The integrator's pools excite themselves enough to hold on to their difference.
    _excite("evidence", "integrator", 30, share=1),
    Projection("integrator", "integrator", eq.NMDA, 1),
    _excite("integrator", "basket", 1),
    _inhibit("basket", "integrator", 1),
    _excite("premotor", "basket", 5),
    _excite("integrator", "premotor", 5),
    _modulated("d1"),
    _modulated("d2"),
    # A rule cell needs both the instruction and evidence for another channel, which it overrides.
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
PROJECTIONS = {
    **_conflict("premotor"),
    **_conflict("critic", *eq.RELATIVE),
    **_conflict("integrator"),
    **{f"{projection.source}_{projection.target}": projection for projection in _PATHWAYS},
}
