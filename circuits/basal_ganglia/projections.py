"""The projections of the basal-ganglia circuit.

Delays within the basal ganglia are from Humphries, Stewart & Gurney (2006).
"""

from dataclasses import replace
from typing import Any

from crosslevel.circuits.anatomy import Projection
from crosslevel.circuits.basal_ganglia import equations as eq


def excite(source: str, target: str, delay: float, **rest: Any) -> Projection:
    """Return a projection through AMPA receptors, with a delay in ms."""
    return Projection(source, target, eq.AMPA, delay, **rest)


def inhibit(source: str, target: str, delay: float, **rest: Any) -> Projection:
    """Return a projection through GABA receptors, with a delay in ms."""
    return Projection(source, target, eq.GABA, delay, effect="inhibits", **rest)


def actor(source: str, target: str, receptor: str, quick: bool = False) -> Projection:
    """Return a plastic projection to spiny cells, whose `receptor` is ``d1`` or ``d2``."""
    links = {name: f"receptors.{receptor}_{name}" for name in ("gain", "teaching")}
    on_pre, model = (eq.QUICK_SYNAPSE, eq.QUICK_MODEL) if quick else (eq.ACTOR_SYNAPSE, eq.ACTOR_MODEL)
    return Projection(source, target, on_pre, 10, share=1, model=model, weights=1, links=links)


def _tagged(target: str) -> Projection:
    return replace(actor("state", target, target), on_pre=eq.TAGGED_SYNAPSE, model=eq.TAGGED_MODEL)


def critic(source: str) -> Projection:
    """Return a plastic projection to the critic."""
    links = {"teaching": "receptors.critic_teaching"}
    return Projection(
        source, "critic", eq.CRITIC_SYNAPSE, 10, share=1, model=eq.CRITIC_MODEL, weights=0, links=links
    )


def named(*projections: Projection) -> dict[str, Projection]:
    """Return projections by their names, ``SOURCE_TARGET``."""
    return {f"{projection.source}_{projection.target}": projection for projection in projections}


def _conflict(source: str, own: str = eq.FIRST, rivals: str = eq.SECOND) -> dict[str, Projection]:
    """Let a conflict cell hear its own channel on one branch, and the rival channels on the other."""
    return {
        f"{source}_conflict": Projection(source, "conflict", own, 5, share=1),
        f"{source}_rivals": Projection(source, "conflict", rivals, 5, pattern="others", share=1),
    }


def _modulated(source: str, target: str, on_pre: str, **rest: Any) -> Projection:
    return Projection(source, target, on_pre, 10, links={"gain": f"receptors.{target}_gain"}, **rest)


_PATHWAYS = (
    # Cortex: each offered action's pool excites itself, and all compete through shared inhibition.
    excite("cue", "premotor", 5, pattern="only", share=1),
    Projection("premotor", "premotor", eq.NMDA, 1),
    excite("premotor", "interneurons", 1),
    inhibit("interneurons", "premotor", 1),
    Projection("premotor", "motor", "rate_post += strength/(20*ms)", share=1),
    # The direct, indirect and hyperdirect pathways, and the loop back through the thalamus.
    actor("cue", "d1", "d1"),
    actor("cue", "d2", "d2"),
    Projection("premotor", "d1", eq.EFFERENCE_COPY, 10),
    Projection("premotor", "d2", eq.EFFERENCE_COPY, 10),
    excite("premotor", "stn", 2.5),
    inhibit("d1", "gpi", 4),
    inhibit("d2", "gpe", 5),
    inhibit("gpe", "gpi", 3),
    inhibit("gpe", "stn", 4),
    Projection("stn", "gpe", eq.TIRING, 2),
    Projection("stn", "gpi", eq.TIRING, 1.5),
    Projection("stimulator", "stn", eq.PULSE, share=1),
    inhibit("gpi", "thalamus", 3),
    excite("premotor", "thalamus", 5),
    Projection("thalamus", "premotor", eq.NMDA, 5),
    # Conflict between responses, values or evidence brakes all channels through the STN.
    excite("conflict", "stn", 2.5),
    # The integrator's pools excite themselves enough to hold on to their difference.
    excite("evidence", "integrator", 30, share=1),
    Projection("integrator", "integrator", eq.NMDA, 1),
    excite("integrator", "basket", 1),
    inhibit("basket", "integrator", 1),
    excite("premotor", "basket", 5),
    excite("integrator", "premotor", 5),
    _modulated("integrator", "d1", eq.MODULATED),
    _modulated("integrator", "d2", eq.MODULATED),
    # A rule cell needs both the instruction and evidence for another channel, which it overrides.
    Projection("instruction", "rule", eq.FIRST, 5, share=1),
    Projection("evidence", "rule", eq.SECOND, 100, pattern="others", share=1),
    excite("rule", "integrator", 10),
    excite("instruction", "stn", 5, share=1),  # proactive braking, which gives the rule time to act
    # A stop signal first pauses all responses through the STN, then cancels them in cortex.
    excite("stop", "ifg", 120, share=1),
    Projection("ifg", "ifg", eq.NMDA, 1),
    excite("ifg", "stn", 2.5),
    excite("ifg", "basket", 90),
    # The critic and the dopamine cells.
    critic("cue"),
    inhibit("premotor", "critic", 10, pattern="others"),
    Projection("critic", "onset", eq.TRANSIENT, 5),
    excite("onset", "dopamine", 5),
    excite("critic", "expectation", 5),
    excite("feedback", "expectation", 0, share=1),
    inhibit("expectation", "dopamine", 2),
    excite("reward", "dopamine", 10, share=1),
    Projection("dopamine", "receptors", "fast_post += strength", 5, share=1, effect="modulates"),
    Projection("feedback", "receptors", eq.WINDOW, 40, share=1, effect="modulates"),
    # A large gain or loss prolongs the burst or the pause, and holds the window for plasticity open as long.
    Projection("gains", "hypothalamus", eq.CHARGE, share=1),
    Projection("losses", "habenula", eq.CHARGE, share=1),
    excite("hypothalamus", "dopamine", 5),
    inhibit("habenula", "dopamine", 5),
    Projection("hypothalamus", "receptors", eq.WINDOW, 40, share=1, effect="modulates"),
    Projection("habenula", "receptors", eq.WINDOW, 40, share=1, effect="modulates"),
    # An image adds a little to the drive of every channel, and all of that learns.
    actor("image", "d1", "d1", quick=True),
    actor("image", "d2", "d2", quick=True),
    critic("image"),
    # So does a state, whose synapses can still learn once it has gone.
    _tagged("d1"),
    _tagged("d2"),
    critic("state"),
    # An offer's amount and chance multiply in orbitofrontal cells, which say Go. Its effort says NoGo.
    Projection("amount", "offer", eq.FIRST, 5, share=1),
    Projection("chance", "offer", eq.SECOND, 5, share=1),
    _modulated("offer", "d1", eq.GAINED, share=1),
    _modulated("effort", "d2", eq.GAINED, share=1),
)
PROJECTIONS = {
    **_conflict("premotor"),
    **_conflict("critic", *eq.RELATIVE),
    **_conflict("integrator"),
    **named(*_PATHWAYS),
}
