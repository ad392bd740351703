"""Learning a rule for each context, and reusing it in a new one (Collins & Frank 2013, 2016)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks import answers
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.columns import Column, one_of
from crosslevel.tasks.keyed import (
    CONTEXT_EPOCHS,
    CONTEXT_TIMING,
    MOST_TRIALS,
    KeyedTask,
    by_trial,
    most_trials,
    one_hot,
    rounds,
    share,
)
from crosslevel.tasks.protocol import ATTRIBUTES, CONTEXT, IMAGE, Agent, Epoch

if TYPE_CHECKING:
    import pandas as pd


KEYS, SHAPES, PHASES = 4, 2, ("train", "transfer")
_FIRST, _SECOND, _NEW = (0, 1), (2, 3), (0, 3)
DESIGNS: dict[str, dict[str, Any]] = {
    "transfer": {"rules": (_FIRST, _SECOND, _FIRST, _NEW), "train": (0, 1), "transfer": (2, 3)},
    "popularity": {
        "rules": (_FIRST, _FIRST, _SECOND, _FIRST, _SECOND, _NEW),
        "train": (0, 1, 2, 2),  # both rules are practised equally often
        "transfer": (3, 4, 5),
    },
}
"""Each context's key for each shape, and the contexts of each phase."""
EARLY = 16
"""The first trials of a new context, over which transfer is scored."""
_MOST_CONTEXTS = max(len(design["rules"]) for design in DESIGNS.values())


class TaskSets(KeyedTask):
    """Colours are contexts, and shapes stimuli. Which key plays which part is drawn for each subject."""

    name = "task-sets"
    summary = "Learn a rule for each colour, then meet new colours whose rule is old or new"
    parameters = (
        Parameter(
            "design",
            "transfer",
            description="transfer has 2 + 2 contexts; popularity has 3 + 3, two trained ones sharing a rule",
            source="Collins & Frank 2013, 2016",
            choices=tuple(DESIGNS),
        ),
        Parameter("train", 80, 1, MOST_TRIALS, "", "trials in phase train"),
        Parameter("transfer", 80, 1, MOST_TRIALS, "", "trials in phase transfer"),
        *CONTEXT_TIMING,
    )
    phases, epochs = PHASES, CONTEXT_EPOCHS
    columns = (
        Column("phase", "train or transfer", one_of({phase: phase for phase in PHASES}), complete=True),
        answers.label("context", "the colour's name or number", "colour", "color"),
        answers.label("shape", "the shape's name or number"),
        *answers.KEYS,
        *answers.RESULTS,
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "transfer": ("early_old", "early_new"),
        "popularity": ("early_popular", "early_rare"),
        "switch_cost": ("rt_switch", "rt_stay"),
    }
    headline = ("train_accuracy", "transfer", "popularity", "old_rule_errors", "switch_cost")
    curve_labels = ("Presentation of the stimulus", "Share correct")

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        contexts = len(DESIGNS[self.settings["design"]]["rules"])
        self.cues = {"context": contexts, "shape": SHAPES}
        features = {CONTEXT: contexts, ATTRIBUTES: SHAPES, IMAGE: contexts * SHAPES}
        self.lay_out(KEYS, features, dimension=1, value=SHAPES)

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        phases = [phase for phase in PHASES for _ in range(self.settings[phase])]
        widths = self.display.features
        for phase, row in zip(phases, by_trial([self._schedule(rng) for rng in rngs]), strict=True):
            context, shape = row["context"] - 1, row["shape"] - 1
            colour = {CONTEXT: one_hot(context, widths[CONTEXT])}
            rest = {
                ATTRIBUTES: one_hot(shape, SHAPES),
                IMAGE: one_hot(context * SHAPES + shape, widths[IMAGE]),
            }
            before = [Epoch("context", self.settings["context"], phase, features=colour)]
            yield self.ask(agent, {"phase": phase} | row, row["answer"] - 1, colour | rest, before)

    def _schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        design, parts = DESIGNS[self.settings["design"]], []
        keys = rng.permutation(KEYS)[np.array(design["rules"])]
        for phase in PHASES:
            cells = [(context, shape) for context in design[phase] for shape in range(SHAPES)]
            parts.append(rounds(rng, 2 * cells, self.settings[phase]))
        context, shape = np.concatenate(parts).T
        return {"context": context + 1, "shape": shape + 1, "answer": keys[context, shape] + 1}

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        correct, train = trials["correct"], trials["phase"] == "train"
        kinds, fits_old = _against_training(trials)
        early = correct.where(histories(trials, "phase", "context").cumcount() < EARLY)
        previous = histories(trials)["context"].shift()
        rt = trials["rt"].where(train & (correct == 1) & previous.notna())
        return {
            **super().measures(trials),
            "train_accuracy": correct.where(train),
            "transfer_accuracy": correct.where(~train),
            **{f"early_{name}": early.where(rows) for name, rows in kinds.items()},
            "old_rule_errors": share(fits_old, kinds["new"] & (correct == 0)),
            "rt_switch": rt.where(trials["context"] != previous),
            "rt_stay": rt.where(trials["context"] == previous),
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        kinds, x = _against_training(trials)[0], histories(trials, "phase", *self.cues).cumcount() + 1
        kinds["old"] &= ~kinds["popular"] & ~kinds["rare"]
        curves = {"training": trials["phase"] == "train"} | {
            f"{name} rule": rows for name, rows in kinds.items()
        }
        return {name: (x, trials["correct"].where(rows)) for name, rows in curves.items()}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        trials = answers.number_keys(trials, self.options, notes)
        limits = self.cues if "design" in self.given else {**self.cues, "context": _MOST_CONTEXTS}
        for name, most in limits.items():
            trials[name] = answers.number_values(trials, name, most, notes)
        if "phase" not in trials:
            notes.append("No column for phase: took all trials as training, so transfer is not scored.")
        return answers.mark_learned(trials.assign(phase=trials.get("phase", "train")), tuple(self.cues))

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        lengths = {phase: max(most_trials(trials[trials["phase"] == phase]), 1) for phase in PHASES}
        design = next(name for name, d in DESIGNS.items() if trials["context"].max() <= len(d["rules"]))
        return {**super().implied(trials), **lengths, "design": design}


def _against_training(trials: pd.DataFrame) -> tuple[dict[str, np.ndarray], pd.Series]:
    """Return the trials of new contexts by their rule, and whether each choice fits a trained rule.

    A rule is old or new, and an old one may be popular or rare, by how many trained contexts had it.
    """
    history = histories(trials).ngroup().to_numpy()
    context, shape = (trials[name].to_numpy(int) - 1 for name in ("context", "shape"))
    rules = np.full((history.max() + 1, _MOST_CONTEXTS, SHAPES), np.nan)
    rules[history, context, shape] = trials["answer"]
    trained, train = np.zeros(rules.shape[:2], bool), (trials["phase"] == "train").to_numpy()
    trained[history[train], context[train]] = True
    shared = ((rules[:, :, None] == rules[:, None]).all(axis=3) & trained[:, None]).sum(axis=2)
    fewest = shared.min(axis=1, where=trained, initial=_MOST_CONTEXTS, keepdims=True)
    most = shared.max(axis=1, keepdims=True)
    # A rule is not known if the file has no answers, and the subject never found one of them.
    fresh = ~trained & ~np.isnan(rules).any(axis=2) & (fewest > 0) & (most > 0)
    kinds = {
        "old": shared > 0,
        "popular": (shared == most) & (most > fewest),
        "rare": (shared == fewest) & (most > fewest),
        "new": shared == 0,
    }
    old_keys = np.where(trained[history], rules[history, :, shape], np.nan)
    choice = trials["choice"].astype(float)
    fits_old = choice.notna() & (old_keys == choice.to_numpy()[:, None]).any(axis=1)
    return {name: (kind & fresh)[history, context] for name, kind in kinds.items()}, fits_old
