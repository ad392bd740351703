"""Choices between learned winners and losers, under high and low conflict (Frank 2007; Cavanagh 2011)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING
from crosslevel.tasks.columns import Column, one_of, refuse
from crosslevel.tasks.paired import PAIRS, PERCENT, PairedTask, arranged, payoffs
from crosslevel.tasks.protocol import Agent, Display
from crosslevel.tasks.timed import classify

if TYPE_CHECKING:
    import pandas as pd

MOST_TRIALS = 10_000
TYPES = ("win-win", "win-lose", "lose-lose")  # by the number of losers shown
EXAMPLES = dict(zip(TYPES, ("AC", "AD", "DB"), strict=True))

_type = one_of(
    {kind.replace("-", mark): kind for kind in TYPES for mark in ("-", "_", "/", " ", "")}
    | {"ww": "win-win", "wl": "win-lose", "lw": "win-lose", "ll": "lose-lose"}
)
_conflict = one_of({"high": "high", "hc": "high", "low": "low", "lc": "low"})


def _drawn(pairs: Sequence[tuple[int, int]], count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` showings, shared among `pairs` and the two sides as evenly as they can be."""
    rounds = [arranged(pairs, 2, rng) for _ in range(count // (2 * len(pairs)) + 1)]
    return np.concatenate(rounds)[:count]


class RewardConflict(PairedTask):
    """Train on winner-loser pairs, then test win-win, lose-lose and new win-lose pairs without feedback."""

    name = "reward-conflict"
    summary = "Choose between two learned winners, two losers or one of each: slowing under conflict"
    parameters = (
        Parameter(
            "probabilities",
            (0.9, 0.75),
            0.5,
            1,
            description="reward probabilities of the 2 or 3 winners, falling; each loser has the rest",
        ),
        Parameter("train_trials", 240, 0, MOST_TRIALS, "", "training trials, shared among the pairs"),
        Parameter("test_trials", 180, 3, MOST_TRIALS, "", "test trials, shared among the three types"),
        *TIMING,
    )
    columns = (
        *(
            replace(column, aliases=("response",)) if column.name == "correct" else column
            for column in PairedTask.columns
        ),
        Column("pair_type", "win-win, lose-lose or win-lose (WW, LL, WL)", _type, aliases=("stim",)),
        Column("conflict", "high or low (HC, LC)", _conflict, aliases=("conf",)),
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "win_win_slowing": ("rt_win_win", "rt_win_lose"),
        "lose_lose_slowing": ("rt_lose_lose", "rt_win_lose"),
        "conflict_slowing": ("rt_high_conflict", "rt_win_lose"),
    }
    headline = ("train_accuracy", "test_accuracy", "conflict_slowing", "win_win_slowing", "lose_lose_slowing")

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        chances = self.settings["probabilities"]
        if len(chances) not in (2, 3) or any(a <= b for a, b in pairwise([*chances, 0.5])):
            raise InputError("probabilities needs 2 or 3 falling values above 0.5, such as 0.8,0.7,0.6.")
        self.options = tuple(PERCENT)[: 2 * len(chances)]
        self.display = Display(channels=(tuple(range(len(self.options))),) * 2)
        self.learning = self.settings["train_trials"] > 0
        self.phases = ("train", "test") if self.learning else ("test",)

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        values, everyone = self.settings, np.ones(len(rngs), bool)
        chances = np.ravel([(chance, 1 - chance) for chance in values["probabilities"]])
        trained = [(winner, winner + 1) for winner in range(0, len(chances), 2)]
        shown = np.stack([_drawn(trained, values["train_trials"], rng) for rng in rngs], axis=1)
        for options, pays in zip(shown, payoffs(shown, chances, rngs), strict=True):
            yield self.trial(agent, "train", 1, options, pays, everyone)
        new = [pair for pair in combinations(range(len(chances)), 2) if pair not in trained]
        types = [[pair for pair in new if pair[0] % 2 + pair[1] % 2 == losers] for losers in range(3)]
        counts = [len(part) for part in np.array_split(range(values["test_trials"]), 3)]
        tests = [
            rng.permutation(np.concatenate([_drawn(*kind, rng) for kind in zip(types, counts, strict=True)]))
            for rng in rngs
        ]
        for options in np.stack(tests, axis=1):
            yield self.trial(agent, "test", 1, options, None, everyone)

    def kinds(self, shown: np.ndarray) -> Row:
        losers = (shown % 2).sum(axis=1)
        return {"pair_type": np.array(TYPES)[losers], "conflict": np.where(losers == 1, "low", "high")}

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        trials = self.ranked(trials)
        test, correct, rt = trials["phase"] == "test", trials["correct"], trials["rt"]
        types = {kind.replace("-", "_"): test & (trials["pair_type"] == kind) for kind in TYPES}
        return {
            "train_accuracy": correct.where(~test),
            **{f"train_{pair.lower()}": correct.where(~test & (trials["pair"] == pair)) for pair in PAIRS},
            "test_accuracy": correct.where(test),
            **{f"accuracy_{kind}": correct.where(rows) for kind, rows in types.items()},
            "mean_rt": rt,
            **{f"rt_{kind}": rt.where(rows) for kind, rows in types.items()},
            "rt_high_conflict": rt.where(test & (trials["conflict"] == "high")),
            "omissions": correct.isna(),
        }

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        test = trials["phase"] == "test"
        return classify(trials, {kind: test & (trials["pair_type"] == kind) for kind in TYPES})

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        sizes = histories(trials, "phase").size().groupby("phase").max().clip(upper=MOST_TRIALS)
        found = {"train_trials": int(sizes.get("train", 0)), "test_trials": max(int(sizes.get("test", 0)), 3)}
        third = {"probabilities": (0.8, 0.7, 0.6)} if self.shown(trials).max() > 3 else {}
        return {**super().implied(trials), **found, **third}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        if {"phase", "reward", "reward_if_correct"}.isdisjoint(trials):
            trials = trials.assign(phase="test")
            notes.append("No phase or reward column: took every trial as a test.")
        if not {"left", "right", "pair"} & set(trials):
            trials = self._from_types(trials, notes)
        trials = super().check(trials, notes)
        shown = self.shown(trials)
        if "probabilities" in self.given:
            beyond = shown.max(axis=1) >= len(self.options)
            refuse(trials, beyond, "{pair} needs three pairs. Give three probabilities, or none.")
        for name, values in self.kinds(shown).items():
            if name in trials:
                problem = f"{name} is {{{name}}}, which does not suit the pair {{pair}}. Check its codes."
                refuse(trials, trials[name].notna() & (trials[name] != values), problem)
        return trials.assign(**self.kinds(shown))

    def _from_types(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        """Stand one pair in for each type, in a file that does not say which options were shown."""
        if not {"pair_type", "correct"} <= set(trials) or "choice" in trials:
            raise InputError(
                f"{self.name} needs the options shown (left and right, or pair), or else pair_type and "
                "correct with no choice. Name them, as in --column pair_type=HEADER --column correct=HEADER."
            )
        refuse(
            trials,
            trials["pair_type"].isna() | (trials.get("phase", "train") == "train"),
            "without the options shown, only test trials with a pair_type can be read. Use --keep.",
        )
        notes.append("No options are named: took win-win as AC, win-lose as AD and lose-lose as DB.")
        pair = trials["pair_type"].map(EXAMPLES)
        return trials.assign(left=pair.str[0], right=pair.str[1])
