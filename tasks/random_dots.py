"""Random-dot motion: a choice of direction from evidence of several strengths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from crosslevel.tasks.base import Row
from crosslevel.tasks.protocol import EVIDENCE, Agent
from crosslevel.tasks.speeded import INTERVAL, SpeededTask, coherence, evidence, length, schedule
from crosslevel.tasks.timed import deadline


class RandomDots(SpeededTask):
    """Report the direction of motion. Coherences are interleaved; at zero, one side is called correct."""

    name = "random-dots"
    summary = "Report the direction of motion at several coherences: psychometric and chronometric functions"
    parameters = (
        coherence((0.0, 0.032, 0.064, 0.128, 0.256, 0.512), "one coherence or several, sharing the trials"),
        length(600),
        INTERVAL,
        deadline(3.0),
    )
    option_columns = ("direction", "choice")

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        kinds = np.resize(self.settings["coherence"], self.settings["trials"])
        for strength, side in zip(*schedule(kinds, rngs), strict=True):
            row = {"coherence": strength}
            response = self.ask(agent, {EVIDENCE: evidence(side, strength)}, row | {"upper": side})
            yield row | {"direction": side} | self.outcome(response, side)
