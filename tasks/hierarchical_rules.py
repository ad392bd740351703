"""Learning the keys of 18 stimuli, which may follow a rule about rules (Badre, Kayser & D'Esposito 2010)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks import answers
from crosslevel.tasks.base import WHO, Row, histories
from crosslevel.tasks.columns import Column, one_of, refuse
from crosslevel.tasks.estimates import learning_curve
from crosslevel.tasks.keyed import (
    CONTEXT_EPOCHS,
    CONTEXT_TIMING,
    MOST_TRIALS,
    KeyedTask,
    by_trial,
    most_trials,
    one_hot,
    rounds,
)
from crosslevel.tasks.protocol import ATTRIBUTES, CONTEXT, IMAGE, Agent, Epoch

if TYPE_CHECKING:
    import pandas as pd


KEYS, STIMULI = 3, 18
LEVELS = {"colour": 2, "shape": 3, "orientation": 3}
STRUCTURES = ("hierarchical", "flat")
ONSET = 0.5
"""The accuracy at which learning is said to have set in: a quarter of the way from chance to perfect."""


class HierarchicalRules(KeyedTask):
    """In the hierarchical set, shape gives the key under one colour and orientation under the other."""

    name = "hierarchical-rules"
    summary = "Learn three keys for 18 stimuli, whose colour may say whether shape or orientation matters"
    parameters = (
        Parameter(
            "structure",
            "hierarchical",
            description="the rule set; a flat one gives each key six arbitrary stimuli",
            source="Badre et al. 2010",
            choices=STRUCTURES,
        ),
        Parameter("trials", 360, 1, MOST_TRIALS, "", "number of trials"),
        *CONTEXT_TIMING,
    )
    epochs = CONTEXT_EPOCHS
    cues = LEVELS
    columns = (
        Column(
            "structure", "hierarchical or flat", one_of({name: name for name in STRUCTURES}), complete=True
        ),
        answers.label("colour", "the border's name or number", "color", "border"),
        answers.label("shape", "the shape's name or number"),
        answers.label("orientation", "the orientation's name or number"),
        *answers.KEYS,
        *answers.RESULTS,
    )
    headline = ("accuracy", "early_accuracy", "terminal_accuracy", "steepness")
    validity: Mapping[str, str] = {"learning_onset": f"a fitted accuracy that reaches {ONSET:g}"}
    curve_labels = ("Trial", "Share correct")

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.lay_out(KEYS, {CONTEXT: 2, ATTRIBUTES: 6, IMAGE: STIMULI}, dimension=2, value=3)

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        for trial in by_trial([self._schedule(rng) for rng in rngs]):
            values = np.array(np.unravel_index(trial["image"], tuple(LEVELS.values())))
            colour = {CONTEXT: one_hot(values[0], 2)}
            rest = {ATTRIBUTES: one_hot(values[1:].T, 3), IMAGE: one_hot(trial["image"], STIMULI)}
            row = {"structure": self.settings["structure"], **dict(zip(LEVELS, values + 1, strict=True))}
            before = [Epoch("context", self.settings["context"], features=colour)]
            yield self.ask(agent, row | {"answer": trial["key"] + 1}, trial["key"], colour | rest, before)

    def _schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        image = rounds(rng, np.arange(STIMULI), self.settings["trials"])
        if self.settings["structure"] == "flat":
            keys = rng.permutation(np.arange(STIMULI) % KEYS)
        else:
            by_shape, by_orientation = rng.permutation(KEYS).repeat(3), np.tile(rng.permutation(KEYS), 3)
            keys = rng.permutation([by_shape, by_orientation]).ravel()
        return {"image": image, "key": keys[image]}

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        own = histories(trials)["correct"]
        part = own.cumcount() / own.transform("size")
        return {
            **super().measures(trials),
            "early_accuracy": trials["correct"].where(part < 1 / 3),
            "terminal_accuracy": trials["correct"].where(part >= 5 / 6),
        }

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        sessions = [own.to_numpy(float) for _, own in histories(trials)["correct"] if own.count() > STIMULI]
        curves = [learning_curve(correct, 1 / KEYS) for correct in sessions]
        onsets = [np.argmax(curve >= ONSET) + 1 for curve in curves if curve[-1] >= ONSET]
        gains = [(curve[STIMULI:] - curve[:-STIMULI]).max() for curve in curves]
        first = trials["task_set"].eq(1).groupby(trials["colour"]).mean() if "task_set" in trials else ()
        found = {"learning_onset": onsets, "steepness": gains, "gating": np.abs(np.diff(first)).tolist()}
        return {name: float(np.mean(values or np.nan)) for name, values in found.items()}

    def caption(self, score: str) -> str:
        return super().caption(score) + " (trial)" * (score == "learning_onset")

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        return {"accuracy": ((histories(trials).cumcount() // STIMULI + 1) * STIMULI, trials["correct"])}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        if "structure" in trials:
            refuse(
                trials,
                trials["structure"] != trials.groupby(WHO, sort=False)["structure"].transform("first"),
                "subject {subject} changes to the {structure} rule set, and each set is scored on its own. "
                "Name the column of structure with --column condition=HEADER.",
            )
        trials = answers.number_keys(trials, self.options, notes)
        for name, most in LEVELS.items():
            trials[name] = answers.number_values(trials, name, most, notes)
        trials = answers.mark_learned(trials, tuple(LEVELS))
        if "structure" not in trials:
            trials["structure"] = np.where(_hierarchical(trials), *STRUCTURES)
            notes.append(f"By the answers, the structure is {' or '.join(trials['structure'].unique())}.")
        return trials

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        structure = str(trials["structure"].mode().iloc[0])
        return {**super().implied(trials), "trials": most_trials(trials), "structure": structure}


def _hierarchical(trials: pd.DataFrame) -> pd.Series:
    """Return whether, in each trial's history, one dimension gives the answer under each colour."""
    decides = []
    for name in ("shape", "orientation"):
        keys = histories(trials, "colour", name)["answer"].transform("nunique")
        decides.append(histories(trials.assign(keys=keys), "colour")["keys"].transform("max") <= 1)
    return histories(trials.assign(decided=decides[0] | decides[1]))["decided"].transform("all")
