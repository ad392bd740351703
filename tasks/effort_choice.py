"""Choosing how hard to work for money: the EEfRT of Treadway et al. (2009)."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import demands
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING, ChoiceTask, check_codes, chose
from crosslevel.tasks.columns import Column, between, number, one_of, refuse
from crosslevel.tasks.keyed import by_trial, count, most_trials, rounds
from crosslevel.tasks.protocol import AMOUNT, CHANCE, EFFORT, Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd

AMOUNTS = (1.24, 4.30)
"""The least and the most that the hard option pays."""
MOST_PRESSES = 200
HARD_PRESSES = 100


def _chance(cell: str) -> float:
    return between(1e-7, 100)(cell[:-1]) / 100 if cell.endswith("%") else between(1e-9, 1)(cell)


class EffortChoice(ChoiceTask):
    """An easy option pays little, and a hard one more, at one stated chance. No presses are simulated."""

    name = "effort-choice"
    summary = "Take an easy job for little or a hard one for more, at a stated chance of being paid"
    parameters = (
        count("trials", 50, "number of trials"),
        Parameter("probabilities", (0.12, 0.5, 0.88), 0.01, 1, "", "the chances of payment", "Treadway 2009"),
        Parameter("efforts", (HARD_PRESSES,), 1, MOST_PRESSES, "presses", "what the hard option can take"),
        Parameter("easy_effort", 30, 0, MOST_PRESSES, "presses", "what the easy option takes"),
        Parameter("easy_amount", 1.0, 0, AMOUNTS[1], "", "what the easy option pays"),
        *TIMING,
    )
    options = ("easy", "hard")
    display = Display(((0, 1), (0, 1)), dict.fromkeys((AMOUNT, CHANCE, EFFORT), 2))
    demands = (demands.OFFERS,)
    learning = False
    full_reward = AMOUNTS[1]
    columns = (
        Column("amount", "what the hard option pays", between(0, np.inf), True, True, ("hardamount",)),
        Column(
            "probability",
            "a chance up to 1, or as in 88%; for 88 use probability_percent",
            _chance,
            True,
            True,
        ),
        Column(
            "probability_percent", "0 to 100", between(1e-7, 100), complete=True, scales=("probability", 100)
        ),
        Column("effort", "the presses that the hard option takes", between(0, np.inf), complete=True),
        Column(
            "choice",
            "easy (or 0) or hard (or 1)",
            one_of({"easy": "easy", "hard": "hard", 0: "easy", 1: "hard"}),
            required=True,
        ),
        Column("reward", "the money paid", number),
        RT,
        DEADLINE,
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "amount_effect": ("hard_large", "hard_small"),
        "probability_effect": ("hard_likely", "hard_unlikely"),
    }
    headline = ("hard", *contrasts, "mean_rt")
    curve_labels = ("Amount for the hard option", "Hard option chosen")
    curve_title = "Choices at each chance of payment"

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        values = self.settings
        for row in by_trial([self._schedule(rng) for rng in rngs]):
            side, paid = row.pop("side"), row.pop("paid")
            hard = np.arange(2) == side[:, None]
            amounts = np.where(hard, row["amount"][:, None], values["easy_amount"])
            offers = {
                AMOUNT: amounts / self.full_reward,
                CHANCE: row["probability"][:, None].repeat(2, axis=1),
                EFFORT: np.where(hard, row["effort"][:, None], values["easy_effort"]) / MOST_PRESSES,
            }
            payoffs, settled = amounts * paid[:, None], row | {"upper": side}
            yield row | self.choose(agent, "", 1 * hard, payoffs, row=settled, features=offers)

    def _schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        values, length = self.settings, self.settings["trials"]
        cells = list(itertools.product(values["probabilities"], values["efforts"], (0, 1)))
        probability, effort, side = rounds(rng, cells, length).T
        offers = {
            "amount": rng.permutation(np.linspace(*AMOUNTS, length)).round(2),
            "probability": probability,
        }
        return offers | {"effort": effort, "side": side.astype(int), "paid": rng.random(length) < probability}

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        return np.tile([0, 1], (len(trials), 1))

    def upper_channel(self, trials: pd.DataFrame) -> np.ndarray:
        return np.ones(len(trials), int)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {option: trials["choice"] == option for option in self.options})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        hard, amounts = chose(trials, "hard"), histories(trials)["amount"]
        large = trials["amount"] > (amounts.transform("min") + amounts.transform("max")) / 2
        return {
            "hard": hard,
            "hard_small": hard.where(~large),
            "hard_large": hard.where(large),
            "hard_unlikely": hard.where(trials["probability"] < 0.5),
            "hard_likely": hard.where(trials["probability"] > 0.5),
            "mean_rt": trials["rt"],
            "omissions": hard.isna(),
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        chance, hard = trials["probability"], chose(trials, "hard")
        kinds = {"under half": chance < 0.5, "half": chance == 0.5, "over half": chance > 0.5}
        return {
            name: ((trials["amount"] * 2).round().clip(3, 8) / 2, hard.where(rows))
            for name, rows in kinds.items()
        }

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        return {**super().implied(trials), "trials": most_trials(trials)}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        effort, *others = sorted(set(self.settings["efforts"]))
        if "effort" not in trials:
            if others:
                raise InputError("efforts has several values. Name their column with --column effort=HEADER.")
            notes.append(f"No column for effort: took the hard option to need {effort} presses.")
        trials = trials.assign(effort=trials.get("effort", effort), reward=trials.get("reward", np.nan))
        self.assume(notes, "easy_amount", "easy_effort")
        if self.given.keys().isdisjoint({"easy_effort", "efforts"}):
            light = trials["effort"] <= self.settings["easy_effort"]
            refuse(
                trials,
                light & (light.mean() > 0.5),
                "the hard option's {effort:g} presses are no more than the easy one's. Give those with "
                "--set easy_effort=PRESSES.",
            )
        if "easy_amount" not in self.given and trials["amount"].min() > AMOUNTS[1]:
            raise InputError(
                f"The hard option pays at least {trials['amount'].min():g}, and the easy one 1. Give amounts "
                "in units of the easy one, not in cents or points. If they are, add --set easy_amount=1"
            )
        check_codes(trials, self.options, trials["amount"] * trials["probability"] / trials["effort"])
        return trials
