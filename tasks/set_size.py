"""Learning the keys of 2 to 6 images at once, which loads working memory (Collins & Frank 2012)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.choice import TIMING
from crosslevel.tasks.keyed import KeyedTask, duration, one_hot
from crosslevel.tasks.protocol import IMAGE, PREVIEW, SLOT, Agent, Epoch

if TYPE_CHECKING:
    pass

KEYS, LARGEST, MOST_BLOCKS, MOST_PRESENTATIONS = 3, 6, 100, 100
CRITERION = (4, 5)
"""A set is learned when each image was answered correctly on this many of its last so many presentations."""
_SHUFFLED = 3  # presentations of each image that are shuffled together


class SetSize(KeyedTask):
    """Each block has new images. Their keys are drawn independently, so one says nothing of another."""

    name = "set-size"
    summary = "Learn which of three keys goes with each of 2 to 6 images, in blocks (RLWM)"
    parameters = (
        Parameter(
            "set_sizes",
            (2,) * 5 + (3,) * 4 + (4, 4, 4, 5, 5, 5, 6, 6, 6),
            1,
            LARGEST,
            description="the set size of each block; their order is shuffled",
            source="Collins & Frank 2012",
        ),
        Parameter("presentations", 9, 1, MOST_PRESENTATIONS, "", "times that each image is shown at least"),
        Parameter("extra", 6, 0, MOST_PRESENTATIONS, "", "further times at most, until the set is learned"),
        duration("preview", 1.5, "time for which a new set is shown"),
        *TIMING,
    )
    epochs = ("preview", *KeyedTask.epochs)
    cues, renewed = {"stimulus": LARGEST}, "block"

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        sizes = self.settings["set_sizes"]
        if len(sizes) > MOST_BLOCKS:
            raise InputError(f"set_sizes names {len(sizes)} blocks. Give at most {MOST_BLOCKS}.")
        self.lay_out(KEYS, {IMAGE: sum(sizes), SLOT: LARGEST, PREVIEW: 1})

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        sizes = np.array([rng.permutation(self.settings["set_sizes"]) for rng in rngs]).T
        for block, (size, first) in enumerate(zip(sizes, sizes.cumsum(axis=0) - sizes, strict=True), 1):
            agent.present(
                Epoch("preview", self.settings["preview"], features={PREVIEW: np.ones((len(rngs), 1))})
            )
            yield from self._block(agent, rngs, block, size, first)

    def _block(
        self,
        agent: Agent,
        rngs: Sequence[np.random.Generator],
        block: int,
        size: np.ndarray,
        first: np.ndarray,
    ) -> Iterator[Row]:
        """Present a block of each subject's `size`, whose images are numbered from `first`."""
        least = self.settings["presentations"]
        most, shape = least + self.settings["extra"], (len(rngs), LARGEST)
        answers = np.array([rng.integers(KEYS, size=LARGEST) for rng in rngs])
        order = np.array(
            [np.resize(self._order(n, rng), most * LARGEST) for n, rng in zip(size, rngs, strict=True)]
        )
        seen, last_right, recent = (
            np.zeros(shape, int),
            np.full(shape, np.nan),
            np.zeros((*shape, CRITERION[1])),
        )
        active, unused = np.ones(len(rngs), bool), np.arange(LARGEST) >= size[:, None]
        for t, slot in enumerate(order.T):
            learned = (unused | (recent.sum(axis=2) >= CRITERION[0])).all(axis=1)
            active = active & (t < size * np.where(learned, least, most))
            if not active.any():
                return
            at = np.arange(len(rngs)), slot
            seen[at] += 1
            row = {"block": block, "set_size": size, "stimulus": slot + 1, "answer": answers[at] + 1}
            row |= {"presentation": seen[at], "delay": t - last_right[at]}
            features = {
                IMAGE: one_hot(first + slot, self.display.features[IMAGE]),
                SLOT: one_hot(slot, LARGEST),
            }
            yield (done := self.ask(agent, row, answers[at], features, active=active))
            recent[(*at, seen[at] % CRITERION[1])] = right = done["correct"] == 1
            last_right[at] = np.where(right, t, last_right[at])

    def _order(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Return the images of the longest block. All have been shown equally often when it can first end."""
        totals = self.settings["presentations"], self.settings["extra"]
        times = [min(_SHUFFLED, total - done) for total in totals for done in range(0, total, _SHUFFLED)]
        return np.concatenate([rng.permutation(np.arange(size).repeat(n)) for n in times])
