"""The antisaccade task: looking towards a target, or away from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.protocol import EVIDENCE, REVERSE, Agent
from crosslevel.tasks.speeded import (
    CHOICE,
    CORRECT,
    DIRECTION,
    INTERVAL,
    MOST_TRIALS,
    TIMES,
    SidedTask,
    display,
    evidence,
    most,
    schedule,
    trial_type,
)
from crosslevel.tasks.timed import classify, deadline

if TYPE_CHECKING:
    import pandas as pd


class Antisaccade(SidedTask):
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
    columns = (
        trial_type({"pro": ("prosaccade",), "anti": ("antisaccade",)}),
        replace(DIRECTION, name="target"),
        CHOICE,
        CORRECT,
        *TIMES,
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "error_less_correct": ("anti_error_rt", "anti_rt"),
        "anti_less_pro": ("anti_rt", "pro_rt"),
    }
    headline = ("anti_errors", "anti_rt", "anti_less_pro", "error_less_correct")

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

    def away(self, trials: pd.DataFrame) -> np.ndarray:
        return (trials["trial_type"] == "anti").to_numpy()

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        anti, correct = self.away(trials), trials["correct"] == 1
        return classify(trials, {"pro": ~anti & correct, "anti": anti & correct, "anti error": anti})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        anti, errors, classes = self.away(trials), 1 - trials["correct"], self.classes(trials)
        return {
            "pro_errors": errors.where(~anti),
            "anti_errors": errors.where(anti),
            **{f"{c.replace(' ', '_')}_rt": trials["rt"].where(classes == c) for c in classes.cat.categories},
            "omissions": errors.isna(),
        }

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        return {}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        anti = self.away(trials)
        return {**super().implied(trials), "pro": most(trials[~anti]), "anti": most(trials[anti])}
