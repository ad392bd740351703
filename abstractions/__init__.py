"""Abstract models: their simulation, fitting, comparison and recovery."""

from typing import TYPE_CHECKING

from crosslevel.abstractions.backend import jnp
from crosslevel.abstractions.choice import ChoiceModel
from crosslevel.abstractions.cued import CuedModel
from crosslevel.abstractions.declarations import Derived, Free
from crosslevel.abstractions.latency import LatencyModel
from crosslevel.abstractions.model import MODELS, Model, get_model
from crosslevel.abstractions.preferences import PreferenceModel
from crosslevel.abstractions.timed import LAPSES, TimedModel
from crosslevel.core.names import lazily

if TYPE_CHECKING:
    from crosslevel.abstractions.contrasts import differences
    from crosslevel.abstractions.fitting import fit
    from crosslevel.abstractions.hierarchy.results import HierarchicalResult
    from crosslevel.abstractions.judging import Judgement, judge
    from crosslevel.abstractions.observer import from_ddm, plot_trajectories, to_ddm, trajectories
    from crosslevel.abstractions.recovery import RecoveryResult, recover
    from crosslevel.abstractions.results import FitResult
    from crosslevel.abstractions.schedules import quantities
    from crosslevel.abstractions.simulation import simulate_model

__all__ = [
    "LAPSES",
    "MODELS",
    "ChoiceModel",
    "CuedModel",
    "Derived",
    "FitResult",
    "Free",
    "HierarchicalResult",
    "Judgement",
    "LatencyModel",
    "Model",
    "PreferenceModel",
    "RecoveryResult",
    "TimedModel",
    "differences",
    "fit",
    "from_ddm",
    "get_model",
    "jnp",
    "judge",
    "plot_trajectories",
    "quantities",
    "recover",
    "simulate_model",
    "to_ddm",
    "trajectories",
]

# These need pandas and SciPy, which listing the models does not.
_LAZY = {
    "FitResult": "results",
    "HierarchicalResult": "hierarchy.results",
    "Judgement": "judging",
    "RecoveryResult": "recovery",
    "differences": "contrasts",
    "fit": "fitting",
    "judge": "judging",
    **dict.fromkeys(("from_ddm", "plot_trajectories", "to_ddm", "trajectories"), "observer"),
    "quantities": "schedules",
    "recover": "recovery",
    "simulate_model": "simulation",
}
__getattr__ = lazily(__name__, _LAZY)
