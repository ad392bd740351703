"""Working memory for which key went with which image, beside the striatum's slow learning of the same."""

from crosslevel.circuits.anatomy import feature
from crosslevel.circuits.basal_ganglia import CUE_RATE
from crosslevel.circuits.basal_ganglia import equations as eq
from crosslevel.circuits.basal_ganglia.parameters import declare
from crosslevel.circuits.basal_ganglia.populations import poisson
from crosslevel.circuits.basal_ganglia.projections import excite, named
from crosslevel.circuits.circuit import Values, Variables
from crosslevel.circuits.prefrontal_basal_ganglia.loops import placed
from crosslevel.circuits.prefrontal_basal_ganglia.memory import branch, conjunction, store
from crosslevel.tasks.protocol import PREVIEW, SLOT, Display, Epoch

_PAIRS = store("pairs", "Held pairs", (SLOT, "channel"), (SLOT,), "premotor", SLOT)
_POPULATIONS = _PAIRS.populations | {
    "slot": poisson("Slot", (SLOT,), None),
    "preview": poisson("New set", (PREVIEW,), None),
    "recall": conjunction("Recall", (SLOT, "channel"), SLOT),
}
POPULATIONS = placed(
    _POPULATIONS,
    **{"slot": (0.9, 7), "pairs_d1": (-1.3, 8.4), "pairs_gpi": (3.2, 8.4), "pairs_thalamus": (5.4, 8.4)},
    **{"pairs": (7, 7.4), "pairs_interneurons": (9.4, 7.4), "preview": (9.4, 8.4), "recall": (4.6, 6.4)},
)
PROJECTIONS = _PAIRS.projections | named(
    # A reward opens the stripe of the image on view, which takes in the key just pressed.
    excite("slot", "pairs_d1", 10, share=1),
    excite("reward", "pairs_d1", 10, share=1),
    excite("preview", "pairs_interneurons", 5, share=1),
    branch("slot", "recall", eq.FIRST),
    branch("pairs", "recall", eq.SECOND),
    excite("recall", "premotor", 5, share=1),
    excite("recall", "d1", 10, share=1),
)
PARAMETERS = declare(
    _PAIRS.values
    | {"bias.pairs_d1": -19, "bias.recall": 8}
    | {"weight.slot_pairs_d1": 2.2, "weight.reward_pairs_d1": 0.8, "weight.preview_pairs_interneurons": 2}
    | {"weight.slot_recall": 0.5, "weight.pairs_recall": 0.4}
    | {"weight.recall_premotor": 0.3, "weight.recall_d1": 0.3},
    "set by hand",
)


def variables(display: Display, values: Values) -> Variables:
    """Return the variables that this part's other parameters set."""
    return {}


def inputs(display: Display, epoch: Epoch) -> Variables:
    """Return the rates of this part's inputs."""
    return {(name, "rate"): feature(epoch, name) * CUE_RATE for name in (SLOT, PREVIEW)}
