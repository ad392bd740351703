"""The clock task of Frank et al. (2009): the time of a response decides the odds and size of its reward."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks import demands
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING
from crosslevel.tasks.columns import Column, number, one_of
from crosslevel.tasks.keyed import count, rounds
from crosslevel.tasks.latency import LatencyTask
from crosslevel.tasks.protocol import Agent
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd

SCHEDULES = ("CEV", "DEV", "IEV", "CEVR")
"""Expected value is constant, decreasing, increasing, or constant with odds and size reversed."""
_SHORT, _SLACK = 4.0, 0.1  # seconds: the shorter version, and how late its misses may be logged


def offer(schedule: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability and the points of a reward, for schedules by their place in `SCHEDULES`."""
    chance = 1 - (seconds + 0.7) / 7
    size, bump, slow = 37 / chance, np.sin(np.pi * seconds / 5) / 4, 10 * np.log(1000 * seconds + 700)
    chances = chance, chance * (1 - bump), chance * (1 + bump), size / 200
    return np.choose(schedule, chances), np.choose(schedule, (size, slow, 2 * size - slow, 200 * chance))


def _pay(schedule: np.ndarray, luck: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    chance, size = offer(schedule, seconds)
    return (luck < chance) * size.round()


class Clock(LatencyTask):
    """Stop a hand within one turn. Each block has a new clock, and the schedules come in a random order."""

    name = "clock"
    summary = "Choose when to stop a clock's hand: learning to speed up or slow down, and exploration"
    parameters = (
        count("blocks", 4, "number of blocks", most=40),
        count("trials", 50, "trials in each block", most=1000),
        TIMING[0],
        Parameter("deadline", 5.0, 1, 5, "s", "one turn of the hand"),
        *TIMING[2:],
    )
    demands = (demands.TIMING,)
    renewed = "block"
    columns = (
        Column("block", "the block's number", number, complete=True, aliases=("run",)),
        Column(
            "schedule", "CEV, DEV, IEV or CEVR", one_of({s: s for s in SCHEDULES}), True, True, ("rewfunc",)
        ),
        Column("reward", "the points won", number, required=True, aliases=("score", "points")),
        replace(RT, required=True),
        DEADLINE,
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "go_learning": ("rt_cev", "rt_dev"),
        "nogo_learning": ("rt_iev", "rt_cev"),
        "probability_preference": ("rt_cevr", "rt_cev"),
    }
    headline = (*contrasts, "rt_swing")
    curve_labels = ("Trial of the block", "Response time (s)")

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        blocks, length = self.settings["blocks"], self.settings["trials"]
        orders = np.stack([rounds(rng, range(len(SCHEDULES)), blocks) for rng in rngs], axis=1)
        lucks = np.stack([rng.random((blocks, length)) for rng in rngs], axis=2)
        for block, (schedule, draws) in enumerate(zip(orders, lucks, strict=True), 1):
            row = {"block": block, "schedule": np.array(SCHEDULES)[schedule]}
            yield from (self.wait_for(agent, row, partial(_pay, schedule, luck)) for luck in draws)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {name: trials["schedule"] == name for name in SCHEDULES})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        rt = trials["rt"]
        return {f"rt_{name.lower()}": rt.where(trials["schedule"] == name) for name in SCHEDULES} | {
            "mean_rt": rt,
            "rt_swing": histories(trials, "block")["rt"].diff().abs(),
            "points": trials["reward"],
            "omissions": rt.isna(),
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        x = (histories(trials, "block").cumcount() // 5 + 1) * 5
        return {name: (x, trials["rt"].where(trials["schedule"] == name)) for name in SCHEDULES}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        return {
            "blocks": min(int(histories(trials)["block"].nunique().max()), 40),
            "trials": min(int(histories(trials, "block").size().max()), 1000),
            "deadline": float(trials["deadline"].max()),
        }

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        if "block" not in trials:
            notes.append("No column for block: took each change of schedule to start one.")
            changed = histories(trials)["schedule"].shift() != trials["schedule"]
            trials = trials.assign(block=histories(trials.assign(changed=changed))["changed"].cumsum())
        if "deadline" in trials and trials["deadline"].isna().all():
            trials = trials.drop(columns="deadline")
        turn = trials.get("deadline", self.deadline)
        if "deadline" not in {*trials, *self.given}:
            piled = (trials["rt"] >= _SHORT).sum() > 1 and trials["rt"].max() < _SHORT + _SLACK
            turn = _SHORT if piled else turn
            reason = (
                ", where the slowest responses pile up" if piled else ". If not, use --set deadline=SECONDS"
            )
            notes.append(f"Took a turn to last {turn:g} s{reason}.")
        if late := (trials["rt"] >= turn).sum():
            notes.append(f"Took {late:,} responses at the end of the turn to be missed.")
        rt = trials["rt"].mask(trials["rt"] >= turn)
        return super().check(
            trials.assign(rt=rt, reward=trials["reward"].where(rt.notna()), deadline=turn), notes
        )
