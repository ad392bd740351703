"""Delayed response: hold the position of a cue through a delay, and perhaps a distractor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.keyed import MEMORY_TIMING, MOST_TRIALS, KeyedTask, by_trial, duration, one_hot, rounds
from crosslevel.tasks.protocol import ITEM, MARKER, NONE, Agent, Epoch

if TYPE_CHECKING:
    pass

MOST_POSITIONS, LONGEST_DELAY = 16, 60


class DelayedResponse(KeyedTask):
    """The positions lie on a circle, each with its key. Without a distractor, that epoch is blank."""

    name = "delayed-response"
    summary = "Report the position of a cue after a delay, with or without a distractor"
    parameters = (
        Parameter("positions", 8, 2, MOST_POSITIONS, "", "positions around the circle, each with its key"),
        Parameter("trials", 96, 1, MOST_TRIALS, "", "number of trials"),
        Parameter(
            "delay", (3.0,), 0.05, LONGEST_DELAY, "s", "from the cue's end to the choice; one or several"
        ),
        Parameter("distractors", 0.5, 0, 1, "", "share of the trials with a distractor in mid-delay"),
        duration("cue", 0.25, "duration of the cue"),
        duration("distractor", 0.25, "duration of the distractor, which is part of the delay"),
        *MEMORY_TIMING,
    )
    epochs = ("interval", "cue", "delay", "distractor", "choice", "wait", "outcome")
    learning = False

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        shortest, distractor = min(self.settings["delay"]), self.settings["distractor"]
        if shortest <= distractor:
            raise InputError(
                f"delay={shortest:g} leaves no room around distractor={distractor:g}. Shorten distractor."
            )
        positions = self.settings["positions"]
        self.lay_out(positions, {ITEM: positions, MARKER: 2}, place=1, identity=positions)

    def longest(self, epoch: str) -> float:
        return self._half(max(self.settings["delay"])) if epoch == "delay" else super().longest(epoch)

    def _half(self, delay: Any) -> Any:
        return (delay - self.settings["distractor"]) / 2

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        def flash(name: str, position: np.ndarray, marker: int) -> Epoch:
            markers = one_hot(np.where(position == NONE, NONE, marker), 2)
            features = {ITEM: one_hot(position, len(self.options)), MARKER: markers}
            return Epoch(name, self.settings[name], features=features)

        for row in by_trial([self._schedule(rng) for rng in rngs]):
            cue, distractor = row["cue"] - 1, np.nan_to_num(row["distractor"]).astype(int) - 1
            half = Epoch("delay", self._half(row["delay"]))
            before = flash("cue", cue, 0), half, flash("distractor", distractor, 1), half
            yield self.ask(agent, row, cue, {}, before)

    def _schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        length, positions = self.settings["trials"], len(self.options)
        delay = np.sort(rounds(rng, self.settings["delay"], length))
        # Spreading the distractors evenly over the sorted delays gives each delay its share.
        distracted = np.diff(np.floor(np.arange(length + 1) * self.settings["distractors"] + 0.5)) > 0
        order, cue = rng.permutation(length), rounds(rng, np.arange(positions), length)
        other = (cue + rng.integers(1, positions, length)) % positions
        distractor = np.where(distracted[order], other + 1, np.nan)
        return {"cue": cue + 1, "distractor": distractor, "delay": delay[order]}
