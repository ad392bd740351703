"""What tasks share that train on pairs of a winner and a loser, then test new pairings without feedback."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import REWARD, ChoiceTask
from crosslevel.tasks.columns import Column, binary, one_of, refuse
from crosslevel.tasks.protocol import NONE, Agent, Display
from crosslevel.tasks.speeded import CHOICE
from crosslevel.tasks.timed import DEADLINE, RT

if TYPE_CHECKING:
    import pandas as pd

PERCENT = {"A": 80, "B": 20, "C": 70, "D": 30, "E": 60, "F": 40}
PAYS = np.array(list(PERCENT.values())) / 100
"""Frank's reward probabilities. Under any others, the options keep this order."""
PAIRS = ("AB", "CD", "EF")
PAYOFFS = ("reward_if_correct", "reward_if_error")

_option = one_of({label: label for label in PERCENT} | {p: label for label, p in PERCENT.items()})
_phase = one_of(
    dict.fromkeys(["train", "training", "learn", "learning"], "train") | {"test": "test", "transfer": "test"}
)


def _pair(cell: str) -> str:
    left, right = map(_option, re.findall(r"\d+|[^\W_]", cell))
    return left + right


def arranged(pairs: Any, repeats: int, rng: np.random.Generator) -> np.ndarray:
    """Repeat each pair, on alternate sides, in random order."""
    shown = np.repeat(np.array(pairs)[None], repeats, axis=0)
    swap = (np.arange(repeats)[:, None] + rng.integers(2, size=len(pairs))) % 2 == 1
    shown[swap] = shown[swap][:, ::-1]
    return rng.permutation(shown.reshape(-1, 2))


def payoffs(shown: np.ndarray, chances: np.ndarray, rngs: Sequence[np.random.Generator]) -> np.ndarray:
    """Return what each channel pays, in the shape of `shown` (trials, subjects, 2). Exactly one pays."""
    left_pays = np.stack([rng.random((len(shown), 1)) for rng in rngs], axis=1) < chances[shown[..., :1]]
    return np.concatenate([left_pays, ~left_pays], axis=2).astype(float)


class PairedTask(ChoiceTask):
    """A task whose winners A, C and E are trained against the losers B, D and F."""

    options: tuple[str, ...] = tuple(PERCENT)
    display = Display(channels=(tuple(range(6)),) * 2)
    option_columns = ("left", "right", "choice")
    counters = ("phase", "block", "pair")
    curve_labels = ("Showings of the pair in training", "Better option chosen")
    signed = "correct"
    columns: tuple[Column, ...] = (
        Column("phase", "train or test", _phase, complete=True),
        Column("left", "an option, A to F", _option, complete=True),
        Column("right", "an option, A to F", _option, complete=True),
        Column("pair", "two options, such as AB", _pair, complete=True),
        Column("choice", "the option chosen, A to F (for the pair shown, use the role pair)", _option),
        Column("correct", "1 (better option chosen) or 0", binary),
        Column("chosen_side", "left or right", CHOICE.parse),
        replace(REWARD, required=False, patchy=True),
        *(replace(REWARD, name=name, required=False, patchy=True) for name in PAYOFFS),
        RT,
        DEADLINE,
    )

    def trial(
        self, agent: Agent, phase: str, block: int, shown: np.ndarray, pays: Any, active: np.ndarray
    ) -> Row:
        """Present one pair to each `active` subject, and return the trial's row."""
        settled = {"block": block, **self.kinds(shown)}
        row = {"phase": phase, **settled, "left": shown[:, 0], "right": shown[:, 1], "active": active}
        return row | self.choose(
            agent, phase, shown, pays, active, settled | {"upper": PAYS[shown].argmax(1)}
        )

    def kinds(self, shown: np.ndarray) -> Row:
        """Return any columns that classify the pairs `shown`, shape (pairs, 2)."""
        return {}

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        return np.column_stack([self.numbers(trials["left"]), self.numbers(trials["right"])])

    def numbers(self, labels: pd.Series) -> np.ndarray:
        return labels.map({label: i for i, label in enumerate(PERCENT)}).fillna(NONE).to_numpy(int)

    def upper_channel(self, trials: pd.DataFrame) -> np.ndarray:
        return PAYS[self.shown(trials)].argmax(axis=1)

    def ranked(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Return `trials` with ``pair``, the better option first, and ``correct``."""
        shown = self.shown(trials)
        better, worse = np.take_along_axis(shown, np.argsort(-PAYS[shown], axis=1), axis=1).T
        names = np.array([[a + b for b in PERCENT] for a in PERCENT], dtype=object)
        return trials.assign(pair=names[better, worse], correct=self.upper(trials))

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        trials = self.ranked(trials)
        x = (histories(trials, "phase", "pair").cumcount() // 10 + 1) * 10
        correct = trials["correct"].where(trials["phase"] == "train")
        return {pair: (x, correct.where(trials["pair"] == pair)) for pair in PAIRS}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        if not {"left", "right"} <= set(trials) and "pair" in trials:
            trials = trials.assign(left=trials["pair"].str[0], right=trials["pair"].str[1])
            notes.append("Took left and right from the order within pair.")
        if not ({"left", "right"} <= set(trials) and {"choice", "chosen_side", "correct"} & set(trials)):
            raise InputError(
                f"{self.name} needs the options shown (left and right, or pair) and the response (choice, "
                "chosen_side or correct). Name them, as in --column pair=HEADER --column correct=HEADER."
            )
        refuse(trials, trials["left"] == trials["right"], "both options are {left}. Check left and right.")
        if "phase" not in trials:
            trials = trials.assign(phase="train")
            notes.append("No phase column: took every trial as training.")
        if "choice" not in trials and "chosen_side" in trials:
            side = trials["chosen_side"]
            trials = trials.assign(
                choice=trials["left"].where(side == "left", trials["right"]).where(side.notna())
            )
        if "choice" not in trials:
            pair, correct = self.ranked(trials.assign(choice=None))["pair"], trials["correct"]
            trials = trials.assign(choice=pair.str[0].where(correct == 1, pair.str[1]).where(correct.notna()))
        trials = self.ranked(trials)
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
        trials = _with_reward(trials.drop(columns="chosen_side", errors="ignore"), train)
        if fed := (~train & trials["reward"].notna()).sum():
            notes.append(f"Ignored the reward on {fed:,} test trials, which give no feedback.")
        trials["reward"] = trials["reward"].where(train)
        _check_payoffs(trials)
        return trials


def _with_reward(trials: pd.DataFrame, train: pd.Series) -> pd.DataFrame:
    """Return `trials` with ``reward``, which each file of training trials must give in some form."""
    given, correct = trials.reindex(columns=["reward", *PAYOFFS]), trials["correct"]
    if 0 < len(trials.columns.intersection(PAYOFFS)) < len(PAYOFFS):
        raise InputError("Name the columns of both {} and {}, or else that of reward.".format(*PAYOFFS))
    earned = given[PAYOFFS[0]].where(correct == 1, given[PAYOFFS[1]]).where(correct.notna())
    reward = given["reward"].where(given["reward"].notna(), earned)
    refuse(
        trials,
        train & correct.notna() & ~reward.notna().groupby(level=0, sort=False).transform("any"),
        "training needs its feedback, but there is no column for reward (1 or 0). Name it with --column "
        "reward=HEADER, or mark test trials with --column phase=HEADER.",
    )
    return trials.drop(columns=list(PAYOFFS), errors="ignore").assign(reward=reward)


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
