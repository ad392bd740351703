"""What can be inferred from a study: the factors that vary together, over the ranges that they covered."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.linking.emulator import MIN_POINTS
from crosslevel.linking.groups import TASK_PREFIX
from crosslevel.linking.results import LinkResult
from crosslevel.linking.space import Space

MIN_NETWORKS = 40


@dataclass(frozen=True)
class Prior:
    """Factors that are inferred jointly, each uniform over its range (in logarithms, if it is so spaced).

    Attributes
    ----------
    manipulation : str
        The factor, if it was swept alone.
    space : Space
    sampled : bool
        Whether the design's points are themselves draws from the prior, and not chosen levels.
    """

    manipulation: str
    space: Space
    sampled: bool

    def place(self, networks: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the measures of this design's networks, and their settings in the unit cube."""
        own = networks[networks.index.isin(self.space.points.index, "condition")]
        return own, self.space.encode(self.space.points.loc[own.index.get_level_values("condition")])


def priors_of(study: LinkResult, task: str, trials: pd.DataFrame) -> list[Prior]:
    """Return one prior for a crossed or sampled study, or else one for each factor of the circuit.

    `trials` are those of the healthy networks in `task`.
    """
    settings = study.settings
    factors, design = settings["factors"], settings.get("design", "sweep")
    own = {parameter.name for parameter in getattr(study.circuit, "parameters", ())}
    of_tasks = {name for known in settings["tasks"].values() for name in known["settings"]} - own
    circuits = [name for name in factors if name not in of_tasks and not name.startswith(TASK_PREFIX)]
    if not circuits or (design != "sweep" and len(circuits) < len(factors)):
        raise InputError(
            "The inverse link needs a study whose `factors` are settings of the circuit, such as "
            f"`dopamine` or `atlas`. This one {'varies the task' if factors else 'compares conditions'}."
        )
    sizes = trials.groupby("condition")["subject"].nunique()
    together = {name: [name] for name in circuits} if design == "sweep" else {"": circuits}
    return [
        Prior(label, _space({name: factors[name] for name in names}, sizes, task), design == "sampled")
        for label, names in together.items()
    ]


def _space(factors: dict[str, Any], sizes: pd.Series, task: str) -> Space:
    points = pd.DataFrame({name: factor["levels"] for name, factor in factors.items()})
    points = points[points.index.isin(sizes.index)]  # a level with no healthy network shows nothing
    sizes = sizes[points.index]
    if sizes.sum() < MIN_NETWORKS or len(points) < MIN_POINTS or sizes.median() < 2:
        raise InputError(
            f"The study has {sizes.sum()} healthy networks at {len(points)} settings of "
            f"{', '.join(factors)} in {task}. The inverse link needs {MIN_NETWORKS} networks, {MIN_POINTS} "
            "settings, and two networks at most settings. Run `crosslevel link` again with more --subjects."
        )
    return Space.of({"factors": factors, "conditions": points.to_dict("index")})
