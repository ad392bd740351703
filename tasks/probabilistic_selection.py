"""The probabilistic selection task (Frank, Seeberger & O'Reilly 2004)."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import REWARD, RT, TIMING, ChoiceTask
from crosslevel.tasks.columns import Column, binary, one_of, refuse
from crosslevel.tasks.protocol import NONE, Agent, Display

if TYPE_CHECKING:
    import pandas as pd

PERCENT = {"A": 80, "B": 20, "C": 70, "D": 30, "E": 60, "F": 40}
PAYS = np.array(list(PERCENT.values())) / 100
PAIRS = ("AB", "CD", "EF")
MOST_BLOCKS = 100
REPEATS = 20  # of each pair in a block
CRITERION = np.array([13, 12, 10])  # 65%, 60% and 50% of REPEATS

_option = one_of({label: label for label in PERCENT} | {p: label for label, p in PERCENT.items()})
_phase = one_of(
    dict.fromkeys(["train", "training", "learning"], "train") | {"test": "test", "transfer": "test"}
)


def _pair(cell: str) -> str:
    left, right = map(_option, re.findall(r"\d+|[^\W_]", cell))
    return left + right


def _arranged(pairs: Any, repeats: int, rng: np.random.Generator) -> np.ndarray:
    """Repeat each pair, on alternate sides, in random order."""
    shown = np.repeat(np.array(pairs)[None], repeats, axis=0)
    swap = (np.arange(repeats)[:, None] + rng.integers(2, size=len(pairs))) % 2 == 1
    shown[swap] = shown[swap][:, ::-1]
    return rng.permutation(shown.reshape(-1, 2))


class ProbabilisticSelection(ChoiceTask):
    """Train on AB (80/20), CD (70/30) and EF (60/40), then choose among all pairs without feedback."""

    name = "probabilistic-selection"
    summary = "Learn three pairs by trial and error, then choose among new pairings: choose-A and avoid-B"
    parameters = (
        Parameter("blocks", 6, 1, MOST_BLOCKS, "", "training blocks, of 60 trials each", "Frank 2004"),
        Parameter(
            "criterion",
            "off",
            description="end training early once a block reaches 65% A, 60% C and 50% E",
            source="Frank 2004",
            choices=("on", "off"),
        ),
        Parameter("test_repeats", 10, 0, 200, "", "showings of each of the 15 test pairs; 0 for no test"),
        *TIMING,
    )
    options = tuple(PERCENT)
    display = Display(channels=(tuple(range(6)),) * 2)
    option_columns = ("left", "right", "choice")
    counters = ("phase", "block", "pair")
    contrasts: Mapping[str, tuple[str, str]] = {
        "bias": ("choose_a", "avoid_b"),
        "win_win_slowing": ("rt_win_win", "rt_win_lose"),
        "lose_lose_slowing": ("rt_lose_lose", "rt_win_lose"),
    }
    curve_labels = ("Showings of the pair in training", "Better option chosen")
    columns = (
        Column("phase", "train or test", _phase, complete=True),
        Column("left", "an option, A to F", _option, complete=True),
        Column("right", "an option, A to F", _option, complete=True),
        Column("pair", "two options, such as AB", _pair, complete=True),
        Column("choice", "the option chosen, A to F (for the pair shown, use the role pair)", _option),
        Column("correct", "1 (better option chosen) or 0", binary),
        REWARD,
        RT,
    )

    def __init__(self, **settings: Any) -> None:
        if isinstance(settings.get("criterion"), bool):
            settings["criterion"] = "on" if settings["criterion"] else "off"
        super().__init__(**settings)
        tested = self.settings["test_repeats"] > 0
        self.phases = ("train", "test") if tested else ("train",)
        self.headline = (
            ("choose_a", "avoid_b", "bias", "mean_rt") if tested else ("train_accuracy", "mean_rt")
        )

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        # The test has its own stream, so that it does not depend on how long others in the batch train.
        test_rngs = [np.random.default_rng(rng.integers(2**63)) for rng in rngs]
        training = np.ones(len(rngs), bool)
        for block in range(1, self.settings["blocks"] + 1):
            shown = np.stack([_arranged([(0, 1), (2, 3), (4, 5)], REPEATS, rng) for rng in rngs], axis=1)
            luck = np.stack([rng.random((len(shown), 1)) for rng in rngs], axis=1)
            left_pays = luck < PAYS[shown[..., :1]]
            payoffs = np.concatenate([left_pays, ~left_pays], axis=2).astype(float)
            choices = []
            for options, payoff in zip(shown, payoffs, strict=True):
                row = self._trial(agent, "train", block, options, payoff, training)
                choices.append(row["choice"])
                yield row
            if self.settings["criterion"] == "on":
                counts = (np.array(choices)[..., None] == [0, 2, 4]).sum(axis=0)
                training = training & (counts < CRITERION).any(axis=1)
                if not training.any():
                    break
        pairs, everyone = list(combinations(range(6), 2)), np.ones(len(rngs), bool)
        for options in np.stack(
            [_arranged(pairs, self.settings["test_repeats"], r) for r in test_rngs], axis=1
        ):
            yield self._trial(agent, "test", 1, options, None, everyone)

    def _trial(
        self, agent: Agent, phase: str, block: int, shown: np.ndarray, payoffs: Any, active: np.ndarray
    ) -> Row:
        row = {"phase": phase, "block": block, "left": shown[:, 0], "right": shown[:, 1], "active": active}
        return row | self.choose(agent, phase, shown, payoffs, active)

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        return np.column_stack([self.numbers(trials["left"]), self.numbers(trials["right"])])

    def _ranked(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Add ``pair``, with the better option first, and ``correct``."""
        shown, choice = self.shown(trials), self.numbers(trials["choice"])
        better, worse = np.take_along_axis(shown, np.argsort(-PAYS[shown], axis=1), axis=1).T
        names = np.array([[a + b for b in self.options] for a in self.options], dtype=object)
        return trials.assign(
            pair=names[better, worse], correct=np.where(choice == NONE, np.nan, choice == better)
        )

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        trials = self._ranked(trials)
        train, correct, rt = trials["phase"] == "train", trials["correct"], trials["rt"]

        def tested(pairs: str) -> pd.Series:
            return ~train & trials["pair"].isin(pairs.split())

        return {
            "choose_a": correct.where(tested("AC AD AE AF")),
            "avoid_b": correct.where(tested("CB DB EB FB")),
            "test_ab": correct.where(tested("AB")),
            "train_accuracy": correct.where(train),
            **{f"train_{p.lower()}": correct.where(train & (trials["pair"] == p)) for p in PAIRS},
            "mean_rt": rt,
            "train_rt": rt.where(train),
            "test_rt": rt.where(~train),
            "rt_win_win": rt.where(tested("AC AE CE")),
            "rt_lose_lose": rt.where(tested("DB FB FD")),
            "rt_win_lose": rt.where(tested("AD AF CB CF EB ED")),
            "omissions": correct.isna(),
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        trials = self._ranked(trials)
        x = (histories(trials, "phase", "pair").cumcount() // 10 + 1) * 10
        correct = trials["correct"].where(trials["phase"] == "train")
        return {pair: (x, correct.where(trials["pair"] == pair)) for pair in PAIRS}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        train = trials[trials["phase"] == "train"]
        if train.empty:
            return {}
        within = histories(train)
        history, block = within.ngroup(), within.cumcount() // (len(PAIRS) * REPEATS)
        counts = train[[]].assign(**{best: train["choice"] == best for best in "ACE"})
        reached = (counts.groupby([history, block]).transform("sum") >= CRITERION).all(axis=1)
        found: dict[str, Any] = {"test_repeats": 0} if len(train) == len(trials) else {}
        if (reached & (block < block.groupby(history).transform("max"))).any():  # training went on regardless
            return found | {"criterion": "off", "blocks": min(int(block.max()) + 1, MOST_BLOCKS)}
        return found | {"criterion": "on"}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        if not {"left", "right"} <= set(trials) and "pair" in trials:
            trials = trials.assign(left=trials["pair"].str[0], right=trials["pair"].str[1])
            notes.append("Took left and right from the order within pair.")
        if not ({"left", "right"} <= set(trials) and {"choice", "correct"} & set(trials)):
            raise InputError(
                f"{self.name} needs the options shown (left and right, or pair) and the response (choice or "
                "correct). Name their columns, as in --column pair=HEADER --column correct=HEADER."
            )
        refuse(trials, trials["left"] == trials["right"], "both options are {left}. Check left and right.")
        if "phase" not in trials:
            trials = trials.assign(phase="train")
            notes.append("No phase column: took every trial as training.")
        if "choice" not in trials:
            pair, correct = self._ranked(trials.assign(choice=None))["pair"], trials["correct"]
            trials = trials.assign(choice=pair.str[0].where(correct == 1, pair.str[1]).where(correct.notna()))
        trials = self._ranked(trials)
        refuse(
            trials,
            trials["choice"].notna()
            & (trials["choice"] != trials["left"])
            & (trials["choice"] != trials["right"]),
            "the choice is {choice}, but {left} and {right} were shown. Check its column and codes.",
        )
        train = trials["phase"] == "train"
        refuse(
            trials,
            train & ~trials["pair"].isin(PAIRS),
            "{pair} is not a training pair (AB, CD, EF). Mark test trials with --column phase=HEADER.",
        )
        if fed := (~train & trials["reward"].notna()).sum():
            notes.append(f"Ignored the reward on {fed:,} test trials, which give no feedback.")
        trials["reward"] = trials["reward"].where(train)
        _check_payoffs(trials)
        return trials


def _check_payoffs(trials: pd.DataFrame) -> None:
    """Refuse rewards that the schedule cannot have given: the usual sign of a wrong code or column."""
    better, worse = (trials.loc[trials["correct"] == value, "reward"].dropna() for value in (1, 0))
    if min(len(better), len(worse)) == 0:
        return
    error = 0.5 * np.sqrt(1 / len(better) + 1 / len(worse))
    if worse.mean() - better.mean() > 3 * error:
        raise InputError(
            f"The better options (A, C, E) paid on {better.mean():.0%} of trials and the worse ones on "
            f"{worse.mean():.0%}. The codes of choice, correct or reward seem reversed: use --recode."
        )
    if better.min() == 1 and worse.max() == 0 and len(better) + len(worse) >= 60:
        raise InputError(
            "correct and reward agree on every trial, but feedback in this task is probabilistic. correct "
            "must mark the better option and reward the feedback: name their columns with --column."
        )
