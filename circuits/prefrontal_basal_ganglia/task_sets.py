"""A second loop, in which the context selects a task set that then steers the motor loop."""

from dataclasses import replace

import numpy as np

from crosslevel.circuits.anatomy import Projection, feature
from crosslevel.circuits.basal_ganglia import CUE_RATE
from crosslevel.circuits.basal_ganglia import equations as eq
from crosslevel.circuits.basal_ganglia.parameters import declare
from crosslevel.circuits.basal_ganglia.populations import poisson
from crosslevel.circuits.basal_ganglia.projections import actor, excite, inhibit, named
from crosslevel.circuits.circuit import Values, Variables
from crosslevel.circuits.prefrontal_basal_ganglia.loops import GATE, copy_loop, placed
from crosslevel.circuits.prefrontal_basal_ganglia.memory import branch, conjunction, store
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.protocol import ATTRIBUTES, CARD, CONTEXT, Display, Epoch

SET, STRIPES = "set", 4

_LOOP = copy_loop(SET, (SET,), SET, ("premotor", "interneurons", "stn", *GATE), 3)
_KEPT = store("kept", "Rule to keep", (SET,), (), "set_cortex", CARD)
_DROPPED = store("dropped", "Rules ruled out", (SET,), (), "set_cortex", CARD)
_POPULATIONS = {
    "context": poisson("Context", (CONTEXT,), None),
    "trial": poisson("Any context", "single", None, SET),
    "topography": poisson("Context, by stripe", (SET,), None),
    "attributes": poisson("Attributes", (SET, "value"), None),
    "card": poisson("Card", (SET, "channel"), None, CARD),
    "set_conflict": conjunction("Conflict\n(task sets)", (SET,), SET),
    "attended": conjunction("Attended\nattribute", (SET, "value"), ATTRIBUTES),
    "matching": conjunction("Attended\nmatch", (SET, "channel"), CARD),
    **_LOOP.populations,
    **_KEPT.populations,
    **_DROPPED.populations,
}
POPULATIONS = placed(
    _POPULATIONS,
    **{"context": (-1.3, 9.2), "attributes": (0.9, 6.6), "card": (0.9, 6.6)},
    **{"attended": (4.6, 6.6), "matching": (4.6, 6.6), "set_cortex": (6, 8), "set_conflict": (10.6, 6.6)},
    **{"set_d1": (2.4, 10.2), "set_d2": (2.4, 11.4), "set_gpe": (4.8, 11.4), "set_gpi": (6, 10.2)},
    **{"set_thalamus": (8.6, 9.2), "kept": (2.4, 8), "dropped": (0, 10.6)},
)


def _modulated(source: str, receptor: str) -> Projection:
    links = {"gain": f"receptors.{receptor}_gain"}
    return Projection(source, f"set_{receptor}", "g_ampa_post += strength*gain", 10, share=1, links=links)


PROJECTIONS = {
    **_LOOP.projections,
    **_KEPT.projections,
    **_DROPPED.projections,
    "set_rivals": replace(branch("set_cortex", "set_conflict", eq.SECOND), pattern="others", axis=SET),
    **named(
        excite("context", "set_cortex", 5, share=1),
        excite("topography", "set_cortex", 5, share=1),
        actor("context", "set_d1", "d1", quick=True),
        actor("context", "set_d2", "d2", quick=True),
        actor("trial", "set_d1", "d1", quick=True),  # task sets that have paid anywhere are tried first
        # While task sets compete, the motor loop waits.
        branch("set_cortex", "set_conflict", eq.FIRST),
        excite("set_conflict", "stn", 2.5),
        excite("set_conflict", "set_stn", 2.5),  # or two of them could stay gated at once
        # Some reward is always expected, so that even a long run of errors makes dopamine dip.
        excite("trial", "critic", 10, share=1),
        # The motor striatum learns what each attribute calls for under the task set in force.
        branch("attributes", "attended", eq.FIRST),
        branch("set_cortex", "attended", eq.SECOND),
        actor("attended", "d1", "d1", quick=True),
        actor("attended", "d2", "d2", quick=True),
        # Key cards are on view, so each value of a card already leads to its key.
        branch("card", "matching", eq.FIRST),
        branch("set_cortex", "matching", eq.SECOND),
        excite("matching", "premotor", 5, share=1),
        excite("matching", "d1", 10, share=1),
        # An outcome files the rule just used as one to keep or to drop, and empties the other store.
        excite("reward", "kept_d1", 10, share=1),
        excite("feedback", "dropped_d1", 15, share=1),
        inhibit("reward", "dropped_d1", 10, share=1),
        excite("kept_thalamus", "dropped_interneurons", 5),
        excite("dropped_thalamus", "kept_interneurons", 5),
        _modulated("kept", "d1"),
        _modulated("dropped", "d2"),
        excite("kept", "set_cortex", 5, share=1),
    ),
}
_VALUES = {
    **_LOOP.values,
    **_KEPT.values,
    **_DROPPED.values,
    **{"bias.set_conflict": 8, "bias.attended": 8, "bias.matching": 8},
    **{"weight.context_set_cortex": 0.58, "weight.topography_set_cortex": 0.58},
    **{"weight.context_set_d1": 0.53, "plastic.context_set_d1": 0.08, "speed.context_set_d1": 5},
    **{"weight.context_set_d2": 0.57, "plastic.context_set_d2": 0.15, "speed.context_set_d2": 5},
    **{"weight.trial_set_d1": 0.015, "speed.trial_set_d1": 1, "weight.set_interneurons_cortex": 0.65},
    **{"weight.set_cortex_set_conflict": 1.0, "weight.set_rivals": 0.5, "weight.set_conflict_stn": 0.5},
    **{"weight.set_conflict_set_stn": 0.6, "weight.trial_critic": 0.15},
    **{"forgetting.context_set_d1": 0.0005, "forgetting.context_set_d2": 0.0015},
    **{"weight.attributes_attended": 0.5, "weight.set_cortex_attended": 0.35},
    **{"weight.attended_d1": 0.06, "speed.attended_d1": 2.5},
    **{"weight.attended_d2": 0.15, "speed.attended_d2": 2.5},
    **{"weight.card_matching": 0.5, "weight.set_cortex_matching": 0.35},
    **{"weight.matching_premotor": 0.2, "weight.matching_d1": 0.08},
    **{"weight.reward_kept_d1": 0.48, "weight.feedback_dropped_d1": 0.48, "weight.reward_dropped_d1": 2},
    **{"weight.kept_thalamus_dropped_interneurons": 3, "weight.dropped_thalamus_kept_interneurons": 3},
    **{"weight.kept_set_d1": 0.3, "weight.kept_set_cortex": 0.2, "weight.kept_inhibition": 1.0},
    "weight.dropped_set_d2": 1.0,
}
PARAMETERS = (
    Parameter("sparseness", 0.0, 0, 1, "", "share of a context's input that reaches only its own task set"),
    Parameter("image_share", 0.3, 0, 1, "", "what is left of an image's input where task sets have theirs"),
    Parameter("gate_plasticity", 1.0, 0, 3, "", "factor on learning which task set to select"),
    *declare(_VALUES, "set by hand"),
)


def axes(display: Display) -> dict[str, int]:
    """Return the number of task sets: one for each dimension of the stimuli, or `STRIPES` if there is one."""
    dimensions = display.axes.get("dimension")
    return {SET: dimensions if dimensions > 1 else STRIPES} if dimensions else {}


def variables(display: Display, values: Values) -> Variables:
    """Return the variables that this part's other parameters set."""
    shares = {"context_set_cortex": 1 - values["sparseness"], "topography_set_cortex": values["sparseness"]}
    if axes(display):
        shares |= dict.fromkeys(("image_d1", "image_d2"), values["image_share"])
    gates = ("context_set_d1", "context_set_d2", "trial_set_d1")
    return {
        **{(name, "strength"): values[f"weight.{name}"] * share for name, share in shares.items()},
        **{(name, "speed"): values[f"speed.{name}"] * values["gate_plasticity"] for name in gates},
    }


def inputs(display: Display, epoch: Epoch) -> Variables:
    """Return the rates of this part's inputs. Every task set sees a stimulus that has only one dimension."""
    rates: Variables = {
        (name, "rate"): feature(epoch, name) * CUE_RATE for name in (CONTEXT, CARD, ATTRIBUTES)
    }
    shown = np.atleast_1d(rates[CONTEXT, "rate"])
    stripes = axes(display).get(SET, 1)
    rates["trial", "rate"] = shown.sum()
    rates["topography", "rate"] = np.bincount(np.arange(len(shown)) % stripes, shown, stripes)
    if ATTRIBUTES in epoch.features:
        rates[ATTRIBUTES, "rate"] = np.resize(rates[ATTRIBUTES, "rate"], stripes * display.axes["value"])
    return rates
