"""The antisaccade task: looking towards a target, or away from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.protocol import EVIDENCE, REVERSE, Agent
from crosslevel.tasks.speeded import INTERVAL, MOST_TRIALS, SpeededTask, display, evidence, schedule
from crosslevel.tasks.timed import deadline


class Antisaccade(SpeededTask):
    """Look towards the target on pro trials and away on anti trials, which lie between two pro blocks."""

    name = "antisaccade"
    summary = "Look away from a sudden target: direction errors, and their latency against correct responses"
    parameters = (
        Parameter("pro", 120, 0, MOST_TRIALS, "", "prosaccade trials, half before and half after the others"),
        Parameter("anti", 120, 0, MOST_TRIALS, "", "antisaccade trials"),
        INTERVAL,
        deadline(1.5),
    )
    display = display(REVERSE)
    option_columns = ("target", "choice")

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        if not self.settings["pro"] + self.settings["anti"]:
            raise InputError("pro and anti are both 0, which leaves no trials. Raise one of them.")

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        pro, n = self.settings["pro"], len(rngs)
        for kind, count in (("pro", pro - pro // 2), ("anti", self.settings["anti"]), ("pro", pro // 2)):
            row, cues = {"trial_type": np.full(n, kind)}, {REVERSE: np.full((n, 1), float(kind == "anti"))}
            for target in schedule(np.zeros(count), rngs)[1]:
                right = 1 - target if kind == "anti" else target
                response = self.ask(agent, {EVIDENCE: evidence(target, 1.0)}, row | {"upper": right}, cues)
                yield row | {"target": target} | self.outcome(response, right)
