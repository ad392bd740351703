"""What the explorer offers: its sliders, and its tasks with the model that is fitted to each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from crosslevel.core.plotting import INK, PALETTE

if TYPE_CHECKING:
    import pandas as pd

    from crosslevel.tasks import Task

ROWS = ("premotor", "conflict", "d1", "d2", "stn", "gpe", "gpi", "thalamus", "dopamine")
"""The populations in the raster."""
TRACED = {"premotor": PALETTE[0], "d1": PALETTE[2], "stn": PALETTE[3], "gpi": PALETTE[1], "thalamus": INK}
"""Those whose rates are drawn, with their colours."""


class Slider(NamedTuple):
    """A setting's name on the page, and the values that it can take."""

    label: str
    levels: tuple[float, ...]


def _fifths(count: int) -> tuple[float, ...]:
    return tuple(round(0.2 * step, 1) for step in range(1, count + 1))


_SHARES = tuple(step / 10 for step in range(11))
SLIDERS = {
    "dopamine": Slider("Dopamine (1 = normal)", (*_fifths(10), 2.5, 3, 4, 5.5)),
    "scale.stn_gpi": Slider("STN output (1 = normal)", (0, *_fifths(10))),
    "dbs_frequency": Slider("STN stimulation (Hz)", (0, 20, 50, 80, 130, 180)),
    "lesion.dopamine": Slider("Dopamine cells lost", _SHARES),
    "lesion.stn": Slider("STN cells lost", _SHARES),
    "lesion.d1": Slider("D1 (Go) cells lost", _SHARES),
    "lesion.d2": Slider("D2 (NoGo) cells lost", _SHARES),
    "lesion.gpi": Slider("GPi cells lost", _SHARES),
}


@dataclass(frozen=True)
class Setup:
    """A task as the explorer runs it.

    Attributes
    ----------
    settings : mapping
        Those of the task.
    networks : int
        How many do it at each position of the sliders.
    choices : callable
        From the task and some trials, each kind of choice's label and its 1, 0 or NaN on every trial.
    kinds : str
        What those labels are.
    model : str
    shown : mapping of str to str
        The fitted parameters to show, with their axis labels.
    fixed : mapping of str to float
        The parameters that are held.
    """

    settings: Mapping[str, Any]
    networks: int
    choices: Callable[[Task, pd.DataFrame], Mapping[str, pd.Series]]
    kinds: str
    model: str
    shown: Mapping[str, str]
    fixed: Mapping[str, float] = field(default_factory=dict)


def _by_coherence(task: Task, trials: pd.DataFrame) -> dict[str, pd.Series]:
    return {f"{c:g}": trials["correct"].where(trials["coherence"] == c) for c in task.settings["coherence"]}


def _by_pair(task: Task, trials: pd.DataFrame) -> dict[str, pd.Series]:
    measures = task.measures(trials)
    trained = {pair: measures[f"train_{pair.lower()}"] for pair in ("AB", "CD", "EF")}
    return trained | {"choose\nA": measures["choose_a"], "avoid\nB": measures["avoid_b"]}


SETUPS = {
    "random-dots": Setup(
        {"trials": 64, "coherence": (0.032, 0.064, 0.128, 0.256)},
        16,
        _by_coherence,
        "Coherence",
        "ddm",
        {
            "boundary": "Boundary separation",
            "drift": "Drift / coherence (1/s)",
            "non_decision": "Non-decision time (s)",
        },
    ),
    # The values held are those of the study dopamine-learning.
    "probabilistic-selection": Setup(
        {},
        16,
        _by_pair,
        "Training, then test",
        "opal",
        {
            "learning_bias": "Go less NoGo rate",
            "alpha_go": "Go learning rate",
            "alpha_nogo": "NoGo learning rate",
        },
        {"beta": 0.3, "alpha_critic": 0.005, "rho": 0},
    ),
}
