"""Learning the keys of 18 stimuli, which may follow a rule about rules (Badre, Kayser & D'Esposito 2010)."""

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

KEYS, STIMULI = 3, 18
LEVELS = {"colour": 2, "shape": 3, "orientation": 3}
STRUCTURES = ("hierarchical", "flat")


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
