"""Learning a rule for each context, and reusing it in a new one (Collins & Frank 2013, 2016)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.keyed import (
    CONTEXT_EPOCHS,
    CONTEXT_TIMING,
    MOST_TRIALS,
    KeyedTask,
    by_trial,
    one_hot,
    rounds,
)
from crosslevel.tasks.protocol import ATTRIBUTES, CONTEXT, IMAGE, Agent, Epoch

if TYPE_CHECKING:
    pass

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
        answers = rng.permutation(KEYS)[np.array(design["rules"])]
        for phase in PHASES:
            cells = [(context, shape) for context in design[phase] for shape in range(SHAPES)]
            parts.append(rounds(rng, 2 * cells, self.settings[phase]))
        context, shape = np.concatenate(parts).T
        return {"context": context + 1, "shape": shape + 1, "answer": answers[context, shape] + 1}
