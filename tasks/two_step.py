"""The two-step task of Daw et al. (2011), which tells habits from planning."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import demands
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import REWARD, TIMING, ChoiceTask
from crosslevel.tasks.columns import Column, between, milliseconds, number, one_of, refuse
from crosslevel.tasks.keyed import by_trial, count, most_trials, one_hot, share
from crosslevel.tasks.protocol import NONE, STATE, Agent, Display, Epoch
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd

LOW, HIGH = 0.25, 0.75
"""The reward probabilities at which the random walks are reflected."""
_AFTER = {"rewarded": 1, "unrewarded": 0}
_KINDS = ("common", "rare")


class TwoStep(ChoiceTask):
    """Choice 1 usually leads to state 1, and choice 2 to state 2. There a second choice may be rewarded."""

    name = "two-step"
    summary = "Two choices in turn, with a chancy step between them: habit against planning"
    parameters = (
        count("trials", 201, "number of trials"),
        Parameter("p_common", 0.7, 0.5, 1, "", "chance that a first choice leads to its usual state"),
        Parameter("drift", 0.025, 0, 0.25, "", "standard deviation of each step of a reward probability"),
        *TIMING,
    )
    options = ("1", "2", "1a", "1b", "2a", "2b")
    display = Display(channels=((0, 2, 4), (1, 3, 5)), features={STATE: 3})
    demands = (demands.STAGES,)
    stages = 2
    columns = (
        Column(
            "choice",
            "the first choice: 1 or 2, or 0 if missed",
            one_of({0: "0", 1: "1", 2: "2"}),
            required=True,
            aliases=("choice1", "level1choice", "firstchoice"),
        ),
        Column("state", "the second state: 1 or 2, or else 2 or 3", between(0, 3, whole=True)),
        Column("transition", "common or rare", one_of({kind: kind for kind in _KINDS})),
        Column(
            "second_choice",
            "1 or 2, or 0 if missed; 1 to 4 if it also tells the state",
            between(0, 4, whole=True),
            required=True,
            aliases=("choice2", "level2choice"),
        ),
        replace(REWARD, aliases=("outcome", "money")),
        RT,
        Column("second_rt", "the second response time in seconds", number),
        Column("second_rt_ms", "the same in milliseconds", milliseconds, scales=("second_rt", 1000)),
        DEADLINE,
    )
    headline = ("reward_effect", "interaction", "stay", "reward_rate")
    curve_labels = ("Reward on the last trial", "First choice repeated")
    curve_title = "Staying after common and rare transitions"

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        everyone = np.arange(len(rngs))
        pair, start = np.tile([0, 1], (len(rngs), 1)), {STATE: one_hot(0 * everyone, 3)}
        for dealt in by_trial([self._schedule(rng) for rng in rngs]):
            crossed, pays = dealt["rare"], dealt["payoffs"]
            first = self.choose(agent, "", pair, features=start)
            made, state = first["choice"] != NONE, first["choice"].clip(0) ^ crossed
            agent.present(Epoch("wait", self.settings["wait"], options=pair, features=start, active=made))
            shown, there = pair + 2 + 2 * state[:, None], {STATE: one_hot(state + 1, 3)}
            second = self.choose(agent, "", shown, pays[everyone, state], made, features=there)
            yield first | {
                "transition": np.where(made, np.array(_KINDS, object)[1 * crossed], None),
                "state": np.where(made, state + 1, np.nan),
                "second_choice": np.where(second["choice"] == NONE, np.nan, second["choice"] % 2 + 1),
                "second_rt": np.where(made, second["rt"], np.nan),
                "reward": second["reward"],
            }

    def _schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        length, width = self.settings["trials"], HIGH - LOW
        free = rng.uniform(0, width, (2, 2)) + rng.normal(0, self.settings["drift"], (length, 2, 2)).cumsum(0)
        chances = HIGH - np.abs(free % (2 * width) - width)  # a free walk, folded, is a reflected one
        rare = rng.random(length) >= self.settings["p_common"]
        return {"rare": rare, "payoffs": rng.random(chances.shape) < chances}

    def decisions(self, trials: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        pair, first = np.tile([0, 1], (len(trials), 1)), 2 * trials["state"].astype(float).fillna(1)
        second = (first + trials["second_choice"].astype(float) - 1).fillna(NONE).to_numpy(int)
        return [(pair, self.numbers(trials["choice"])), (pair + first.to_numpy(int)[:, None], second)]

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {"first choice": trials["choice"].notna()})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        stay, before = _stays(trials)
        cells = {
            f"stay_{outcome}_{kind}": stay.where(
                (before["reward"] == reward) & (before["transition"] == kind)
            )
            for outcome, reward in _AFTER.items()
            for kind in _KINDS
        }
        return cells | {
            "stay": stay,
            "reward_rate": trials["reward"],
            "mean_rt": trials["rt"],
            "omissions": trials["second_choice"].isna(),
        }

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        stay = self.measures(trials)
        common, rare = (
            stay[f"stay_rewarded_{k}"].mean() - stay[f"stay_unrewarded_{k}"].mean() for k in _KINDS
        )
        return {"reward_effect": (common + rare) / 2, "interaction": (common - rare) / 2}

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        stay, before = _stays(trials)
        return {kind: (before["reward"], stay.where(before["transition"] == kind)) for kind in _KINDS}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        return {**super().implied(trials), "trials": most_trials(trials)}

    def chances(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        return {"p_common": share(trials["transition"] == "common", trials["transition"].notna())}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        for name in trials.columns.intersection(["choice", "state", "second_choice"]):
            _check_zeros(trials, name)
        trials = trials.assign(choice=trials["choice"].mask(trials["choice"] == "0"))
        first, second = (
            trials["choice"].astype(float),
            trials["second_choice"].astype(float).replace(0, np.nan),
        )
        common = trials.get("transition", first * np.nan).map({"common": True, "rare": False}).astype(float)
        state = _states(trials, first, second, common).where(first.notna())
        # Which state goes with which choice is often counterbalanced, so each subject's are renumbered.
        crossed = share(state != first, state.notna())
        clue = (crossed - (1 - common)).abs() if common.notna().any() else crossed
        swapped = histories(trials.assign(clue=clue))["clue"].transform("mean") > 0.5
        refuse(
            trials,
            common.notna() & (clue == 1 - swapped),
            "choice and state do not fit the transition, {transition}, as they do on this subject's other "
            "trials. Mend their codes, or leave one out with --column transition=",
        )
        if swapped.any():
            notes.append(
                "Renumbered states so that each first choice usually leads to the one of its number."
            )
        state = state.mask(swapped, 3 - state)
        second = ((second - 1) % 2 + 1).where(state.notna())
        return trials.assign(
            state=state,
            transition=(state == first).map({True: "common", False: "rare"}).where(state.notna()),
            second_choice=second,
            reward=trials["reward"].where(second.notna()),
        )


def _check_zeros(trials: pd.DataFrame, name: str) -> None:
    """Refuse options that are numbered from 0, which would be taken for misses."""
    codes = trials[name].astype(float)
    if (top := codes.max()) == 1 or (top == 3 and (codes == 1).any()):
        shift = " ".join(f"--recode {name}:{code}={code + 1}" for code in range(int(top) + 1))
        refuse(
            trials,
            codes == 0,
            f"{name} is 0, and never {top + 1:g}. If it counts from 0, add {shift}. If 0 is a miss, add "
            f"--recode {name}:0=",
        )


def _states(trials: pd.DataFrame, first: pd.Series, second: pd.Series, common: pd.Series) -> pd.Series:
    """Return each trial's second state, 1 or 2, from whichever column tells it."""
    if "state" in trials:
        state = trials["state"].astype(float).replace(0, np.nan)
        mixed = (state == 1) & (state == 3).any()
        refuse(trials, mixed, "state is 1 here and 3 elsewhere, but there are two. Use --recode state:3=1")
        return state - (state == 3).any()
    if (second > 2).any():
        return (second + 1) // 2
    if common.isna().all():
        raise InputError("Nothing tells the second state. Use --column to name state or transition.")
    return first.where(common == 1, 3 - first).where(common.notna())


def _stays(trials: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    """Return whether each first choice repeats that of a complete last trial, and that trial."""
    before = histories(trials)[["choice", "transition", "reward"]].shift()
    return share(
        trials["choice"] == before["choice"], trials["choice"].notna() & before["reward"].notna()
    ), before
