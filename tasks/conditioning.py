"""Pavlovian conditioning, with omitted and uncued rewards (after Schultz, Dayan & Montague 1997)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, Task, histories
from crosslevel.tasks.choice import REWARD
from crosslevel.tasks.columns import Column, binary, number, one_of
from crosslevel.tasks.protocol import Agent, Display, Epoch

if TYPE_CHECKING:
    import pandas as pd

PHASES = ("acquisition", "probe")
EARLY, LATE = 5, 20  # trials at the start and the end of acquisition


class Conditioning(Task):
    """A cue comes before reward. Probe trials then omit some rewards and give others without the cue."""

    name = "conditioning"
    summary = "A cue predicts reward; probes omit it or give it uncued. Records dopamine, with no responses"
    parameters = (
        Parameter("trials", 200, 1, 10_000, "", "acquisition trials"),
        Parameter("probes", 100, 0, 10_000, "", "trials in phase probe, after acquisition"),
        Parameter("p_reward", 1.0, 0, 1, "", "probability that reward follows the cue"),
        Parameter("omitted", 0.1, 0, 1, "", "share of probe trials whose reward is withheld"),
        Parameter("uncued", 0.1, 0, 1, "", "share of probe trials with a reward and no cue"),
        Parameter("interval", 0.6, 0.6, 30, "s", "shortest time before a trial"),
        Parameter("jitter", 0.4, 0, 30, "s", "mean of the exponential time added to the interval"),
        Parameter("cue", 0.2, 0.05, 2, "s", "the time after cue onset over which its response is measured"),
        Parameter("delay", 0.8, 0.05, 5, "s", "further time until the outcome"),
        Parameter("outcome", 0.2, 0.05, 2, "s", "duration of the outcome"),
    )
    display = Display(channels=(), features={"cue": 1})
    epochs = ("interval", "cue", "delay", "outcome")
    headline = ("cue_late", "reward_unexpected", "reward_expected", "omission")
    curve_labels = ("Acquisition trial", "Dopamine above baseline")
    columns = (
        Column("phase", "acquisition or probe", one_of({p: p for p in PHASES}), required=True, complete=True),
        Column("cue", "1 (cue shown) or 0", binary, required=True, complete=True),
        replace(REWARD, complete=True),
        *(Column(f"dopamine_{epoch}", "a number", number, required=epoch != "delay") for epoch in epochs),
    )

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        if self.settings["omitted"] + self.settings["uncued"] > 1:
            raise InputError("omitted and uncued are shares of the same trials. Keep their sum at most 1.")
        self.phases = PHASES if self.settings["probes"] else PHASES[:1]

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        times = self.settings
        schedule = np.stack([self._schedule(rng) for rng in rngs], axis=2)
        for trial, (interval, cue, reward) in enumerate(schedule):
            phase = PHASES[trial >= times["trials"]]
            cued, features = cue > 0, {"cue": cue[:, None]}
            row: Row = {"phase": phase, "cue": cued.astype(int), "reward": reward}
            for epoch in (
                Epoch("interval", interval, phase),
                Epoch("cue", times["cue"], phase, features=features, active=cued),
                Epoch("delay", times["delay"], phase, features=features, active=cued),
                Epoch("outcome", times["outcome"], phase, features=features, reward=reward),
            ):
                active = np.True_ if epoch.active is None else epoch.active
                measures = agent.present(epoch).measures if active.any() else {}
                row[f"dopamine_{epoch.name}"] = np.where(active, measures.get("dopamine", np.nan), np.nan)
            yield row

    def longest(self, epoch: str) -> float:
        return np.inf if epoch == "interval" and self.settings["jitter"] else super().longest(epoch)

    def _schedule(self, rng: np.random.Generator) -> np.ndarray:
        """Return each trial's interval, cue and reward, shape (trials, 3)."""
        values = self.settings
        length, probes = values["trials"] + values["probes"], values["probes"]
        rank = np.concatenate([np.full(values["trials"], np.nan), rng.permutation(probes)])
        omitted = rank < np.ceil(round(values["omitted"] * probes, 6))
        uncued = ~omitted & (rank >= probes - np.ceil(round(values["uncued"] * probes, 6)))
        reward = uncued | (~omitted & (rng.random(length) < values["p_reward"]))
        interval = values["interval"] + np.round(rng.exponential(values["jitter"], length), 2)
        return np.column_stack([interval, ~uncued, reward])

    def responses(self, trials: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        """Return dopamine at the cue and at the outcome, less the session's mean between trials."""
        baseline = histories(trials, "phase")["dopamine_interval"].transform("mean")
        return trials["dopamine_cue"] - baseline, trials["dopamine_outcome"] - baseline

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        at_cue, at_outcome = self.responses(trials)
        within, probe = histories(trials, "phase"), trials["phase"] == "probe"
        early, late = ~probe & (within.cumcount() < EARLY), ~probe & (within.cumcount(ascending=False) < LATE)
        cued, rewarded = trials["cue"] == 1, trials["reward"] == 1
        return {
            "baseline": trials["dopamine_interval"],
            "cue_early": at_cue.where(early),
            "cue_late": at_cue.where(late),
            "reward_early": at_outcome.where(early & rewarded),
            "reward_unexpected": at_outcome.where(~cued & rewarded),
            "reward_expected": at_outcome.where((probe | late) & cued & rewarded),
            "omission": at_outcome.where(probe & cued & ~rewarded),
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        at_cue, at_outcome = self.responses(trials)
        x = ((histories(trials).cumcount() // 5 + 1) * 5).where(trials["phase"] == "acquisition")
        return {"cue": (x, at_cue), "reward": (x, at_outcome.where(trials["reward"] == 1))}
