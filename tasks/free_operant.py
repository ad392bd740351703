"""Pressing a lever at one's own pace, in rich and lean blocks (after Niv et al. 2007)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING
from crosslevel.tasks.columns import Column, between, number, one_of
from crosslevel.tasks.keyed import count, most_trials, share
from crosslevel.tasks.latency import LatencyTask
from crosslevel.tasks.protocol import Agent
from crosslevel.tasks.timed import DEADLINE, RT, deadline

if TYPE_CHECKING:
    import pandas as pd

SCHEDULES = ("lean", "rich")


class FreeOperant(LatencyTask):
    """A trial is one press, on a random-ratio schedule. Nothing signals whether a block is rich or lean."""

    name = "free-operant"
    summary = "Press a lever at any pace while the rate of reward rises and falls: vigor"
    parameters = (
        count("trials", 320, "number of presses"),
        count("block_length", 40, "presses in each block; lean and rich ones alternate"),
        Parameter("p_lean", 0.2, 0, 1, "", "chance that a press pays in a lean block"),
        Parameter("p_rich", 0.8, 0, 1, "", "the same in a rich block"),
        TIMING[0],
        deadline(10.0),
        *TIMING[2:],
    )
    columns = (
        Column("block", "the block's number", number, complete=True),
        Column("schedule", "lean or rich", one_of({name: name for name in SCHEDULES}), complete=True),
        Column("reward", "the reward, 0 or more", between(0, np.inf), required=True, aliases=("outcome",)),
        replace(RT, required=True, aliases=(*RT.aliases, "latency")),
        DEADLINE,
    )
    contrasts: Mapping[str, tuple[str, str]] = {"invigoration": ("rt_lean", "rt_rich")}
    headline = ("mean_rt", "invigoration")
    curve_labels = ("Press of the block", "Latency (s)")

    @property
    def pause(self) -> float:
        """The seconds of a trial in which the lever cannot be pressed."""
        return sum(self.settings[epoch] for epoch in ("interval", "wait", "outcome"))

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        values = self.settings
        blocks = np.arange(values["trials"]) // values["block_length"]
        rich = np.stack([(blocks + rng.integers(2)) % 2 for rng in rngs], axis=1)
        luck = np.stack([rng.random(len(blocks)) for rng in rngs], axis=1)
        paid = luck < np.where(rich, values["p_rich"], values["p_lean"])
        for block, kind, pays in zip(blocks + 1, rich, paid, strict=True):
            row = {"block": block, "schedule": np.array(SCHEDULES)[kind]}
            yield self.wait_for(agent, row, lambda _, pays=pays: pays)  # type: ignore[misc]

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        rt = trials["rt"].astype(float)
        times = {f"rt_{name}": rt.where(trials["schedule"] == name) for name in SCHEDULES}
        return times | {"mean_rt": rt, "reward_rate": trials["reward"], "omissions": rt.isna()}

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        x, schedule = (histories(trials, "block").cumcount() // 5 + 1) * 5, trials["schedule"].fillna("all")
        return {name: (x, trials["rt"].where(schedule == name)) for name in sorted(schedule.unique())}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        return {**super().implied(trials), "trials": most_trials(trials)}

    def chances(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        paid = share(trials["reward"] > 0, trials["rt"].notna() & trials["reward"].notna())
        return {f"p_{name}": paid.where(trials["schedule"] == name) for name in SCHEDULES}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        self.assume(notes, "interval", "wait", "outcome")
        known = {"block": trials.get("block", 1), "schedule": trials.get("schedule")}
        return super().check(trials.assign(reward=trials["reward"].astype(float), **known), notes)
