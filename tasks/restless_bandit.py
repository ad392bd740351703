"""Bandits that pay points around unknown means, and the one of Daw et al. (2006) whose means drift."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING, ChoiceTask, chose
from crosslevel.tasks.columns import Column, between, one_of, refuse
from crosslevel.tasks.keyed import by_trial, count, most_trials, share
from crosslevel.tasks.protocol import STATE, Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd


class Process(NamedTuple):
    """How arms pay, in points: means start about `centre` and move by `decay` and `drift`, with `noise`."""

    arms: int
    centre: float
    spread: float
    decay: float
    drift: float
    noise: float


def arm_columns(arms: int) -> tuple[Column, ...]:
    """Declare the roles of a bandit that pays points."""
    arm = one_of({arm: str(arm) for arm in range(1, arms + 1)})
    return (
        Column("best", "the arm with the highest mean, numbered from 1", arm),
        Column("choice", "the arm chosen, numbered from 1", arm, required=True),
        Column(
            "reward", "points from 0 to 100", between(0, 100), True, aliases=("points", "payoff", "outcome")
        ),
        RT,
        DEADLINE,
    )


class GaussianBandit(ChoiceTask):
    """A bandit whose payoffs are normal, rounded and kept within 1 to 100. `process` tells models how."""

    process: Process
    full_reward = 100.0
    option_columns = ("best", "choice")

    def pay(self, means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a payoff for each of `means`."""
        return rng.normal(means, self.process.noise).round().clip(1, 100)

    def upper_channel(self, trials: pd.DataFrame) -> np.ndarray:
        return self.numbers(trials["best"]).clip(0)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(
            trials, {"best arm": chose(trials, trials["best"]) == 1, "others": trials["choice"].notna()}
        )

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        trials = trials.assign(best=trials.get("best"), reward=trials["reward"].astype(float))
        small = (trials["reward"] > 0) & (trials["reward"].max() <= 1)
        refuse(trials, small, "no reward is above 1, but this task pays 1 to 100 points. Give the points.")
        if trials["best"].isna().all():
            notes.append("No column for best, the best arm, so accuracy is not scored.")
        return trials


class RestlessBandit(GaussianBandit):
    """Four arms, whose means wander about 50 points."""

    name = "restless-bandit"
    summary = "Four arms whose payoffs drift, so that the unchosen ones grow uncertain"
    parameters = (
        count("trials", 300, "number of trials"),
        Parameter(
            "decay", 0.9836, 0, 0.9999, "", "share of its distance from 50 that a mean keeps", "Daw 2006"
        ),
        Parameter("drift", 2.8, 0.01, 20, "points", "standard deviation of each step of a mean", "Daw 2006"),
        Parameter("payoff_sd", 4.0, 0.01, 50, "points", "standard deviation of a payoff", "Daw 2006"),
        *TIMING,
    )
    options = ("1", "2", "3", "4")
    display = Display(((0,), (1,), (2,), (3,)), {STATE: 1})
    columns = arm_columns(4)
    headline = ("accuracy", "points", "exploration", "switches")
    curve_labels = ("Trial", "Points")

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        decay, drift, noise = (self.settings[name] for name in ("decay", "drift", "payoff_sd"))
        self.process = Process(4, 50.0, drift / (1 - decay**2) ** 0.5, decay, drift, noise)

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        shown, scene = np.tile(np.arange(4), (len(rngs), 1)), {STATE: np.ones((len(rngs), 1))}
        for dealt in by_trial([self._schedule(rng) for rng in rngs]):
            arm, pays = dealt["best"], dealt["payoffs"]
            yield {"best": arm} | self.choose(agent, "", shown, pays, row={"upper": arm}, features=scene)

    def _schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        arms, centre, spread, decay, drift, _ = self.process
        gaps = rng.normal(0, drift, (self.settings["trials"], arms))
        gaps[0] *= spread / drift
        for trial in range(1, len(gaps)):
            gaps[trial] += decay * gaps[trial - 1]
        return {"best": gaps.argmax(axis=1), "payoffs": self.pay(centre + gaps, rng)}

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        arms, choice = list(self.options), self.numbers(trials["choice"])
        paid = trials.assign(**{arm: trials["reward"].where(trials["choice"] == arm) for arm in arms})
        latest = histories(trials.assign(**histories(paid)[arms].ffill()))[arms].shift()
        own = latest.to_numpy(float)[np.arange(len(trials)), choice]
        highest = latest.max(axis=1).where(trials["choice"].notna())
        return {
            "accuracy": chose(trials, trials["best"]),
            "points": trials["reward"],
            "exploration": share(highest != own, highest.notna()),
            "switches": 1 - chose(trials, histories(trials)["choice"].shift()),
            "mean_rt": trials["rt"],
            "omissions": trials["choice"].isna(),
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        return {"points": ((histories(trials).cumcount() // 20 + 1) * 20, trials["reward"])}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        return {**super().implied(trials), "trials": most_trials(trials)}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        self.assume(notes, "decay", "drift", "payoff_sd")
        trials = super().check(trials, notes)
        unused = sorted(set(self.options).difference(trials["choice"].dropna()))
        if unused and trials["subject"].nunique() > 2 and trials["choice"].count() > 300:
            raise InputError(f"Nobody chooses arm {unused[0]}, but this task has four. Check the codes.")
        return trials
