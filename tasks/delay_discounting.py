"""Choices between less money sooner and more later: the questionnaire of Kirby et al. (1999)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks import demands
from crosslevel.tasks.base import Row
from crosslevel.tasks.choice import TIMING, ChoiceTask, check_codes, chose
from crosslevel.tasks.columns import Column, between, one_of, refuse
from crosslevel.tasks.keyed import count, rounds
from crosslevel.tasks.protocol import Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd

ITEMS = (
    *((34, 35, 186), (54, 55, 117), (78, 80, 162), (28, 30, 179), (47, 50, 160), (80, 85, 157)),
    *((22, 25, 136), (54, 60, 111), (67, 75, 119), (25, 30, 80), (49, 60, 89), (69, 85, 91)),
    *((19, 25, 53), (40, 55, 62), (55, 75, 61), (24, 35, 29), (34, 50, 30), (54, 80, 30)),
    *((14, 25, 19), (27, 50, 21), (41, 75, 20), (15, 35, 13), (25, 60, 14), (33, 80, 14)),
    *((11, 30, 7), (20, 55, 7), (31, 85, 7)),
)
"""The sooner amount, the later one, and the days between them. Each three share a rate of indifference."""
OFFER = ["amount_sooner", "amount_later", "delay_sooner", "delay_later"]
_POSITIVE = between(0, np.inf)


class DelayDiscounting(ChoiceTask):
    """Each item is asked once for each of `added_delays`, which postpones both of its options."""

    name = "delay-discounting"
    summary = "Less money sooner or more later, with and without a wait for both: impatience and present bias"
    parameters = (
        Parameter("added_delays", (0, 30), 0, 3650, "days", "waits for the sooner amount; 0 is Kirby's own"),
        count("repeats", 1, "times that each question is asked", most=50),
        *TIMING[:2],
    )
    options = ("sooner", "later")
    display = Display(((0,), (1,)))
    epochs = ("interval", "choice")
    demands = (demands.DELAYS, demands.OFFERS)
    learning = False
    columns = (
        Column("amount_sooner", "the smaller amount", _POSITIVE, True, True, ("sooneramount", "sooner")),
        Column("amount_later", "the larger amount", _POSITIVE, True, True, ("lateramount", "later")),
        Column("delay_sooner", "days until the first", _POSITIVE, complete=True, aliases=("soonerdelay",)),
        Column("delay_later", "days until the second", _POSITIVE, True, True, ("laterdelay", "delay")),
        Column(
            "choice",
            "sooner (or 0) or later (or 1)",
            one_of({"sooner": "sooner", "later": "later", 0: "sooner", 1: "later"}),
            required=True,
        ),
        RT,
        DEADLINE,
    )
    contrasts: Mapping[str, tuple[str, str]] = {"present_bias": ("later_postponed", "later_immediate")}
    headline = ("log_k", "consistency", "present_bias")
    curve_labels = ("Rate of indifference (log₁₀, per day)", "Later amount chosen")
    curve_title = "Patience, with the sooner amount immediate or postponed"

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        offers = [
            (*item[:2], wait, wait + item[2]) for item in ITEMS for wait in self.settings["added_delays"]
        ]
        length, shown = len(offers) * self.settings["repeats"], np.tile([0, 1], (len(rngs), 1))
        for offer in np.stack([rounds(rng, offers, length) for rng in rngs], axis=2):
            row = dict(zip(OFFER, offer, strict=True))
            yield row | self.choose(agent, "", shown, row=row | {"upper": 1})

    def upper_channel(self, trials: pd.DataFrame) -> np.ndarray:
        return np.ones(len(trials), int)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(trials, {option: trials["choice"] == option for option in self.options})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        curves = {f"later_{name}": later for name, (_, later) in self.traces(trials).items()}
        later = chose(trials, "later")
        return {"later": later, **curves, "mean_rt": trials["rt"], "omissions": later.isna()}

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        """Return the log of the hyperbolic rate that fits the most immediate choices, and their share."""
        now = trials[(trials["delay_sooner"] == 0) & trials["choice"].notna()]
        rates, later = _rates(now).to_numpy(), (now["choice"] == "later").to_numpy()
        if not len(levels := np.unique(rates[np.isfinite(rates)])):
            return {"log_k": np.nan, "consistency": np.nan}
        # A rate below every level fits the later choices. Each level that it passes turns some round.
        turned = [(~later[rates == level]).sum() - later[rates == level].sum() for level in levels]
        fits = later[rates > -np.inf].sum() + (~later[rates == -np.inf]).sum() + np.cumsum([0, *turned])
        tried = np.concatenate([levels[:1], (levels[1:] + levels[:-1]) / 2, levels[-1:]])
        return {"log_k": tried[fits == fits.max()].mean(), "consistency": fits.max() / len(now)}

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        x = (
            (_rates(trials) / np.log(10) + 3.8) / 0.4
        ).round() * 0.4 - 3.8  # Kirby's nine rates lie on this grid
        x, later, now = x.where(np.isfinite(x)).round(1), chose(trials, "later"), trials["delay_sooner"] == 0
        return {"immediate": (x, later.where(now)), "postponed": (x, later.where(~now))}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        trials = trials.assign(delay_sooner=trials.get("delay_sooner", 0), reward=np.nan)
        refuse(
            trials,
            trials["delay_later"] <= trials["delay_sooner"],
            "the later delay, {delay_later:g} days, is not longer than the sooner, {delay_sooner:g}. Check "
            "their columns, or leave such rows out with --keep.",
        )
        smaller = trials["amount_later"] < trials["amount_sooner"]
        refuse(
            trials,
            smaller & (smaller.mean() > 0.5),
            "the later amount, {amount_later:g}, is below the sooner, as most are. Check their columns.",
        )
        check_codes(trials, self.options, _rates(trials))
        return trials


def _rates(trials: pd.DataFrame) -> pd.Series:
    """Return the log of the rate, per day, at which each pair would tie if the sooner came at once."""
    sooner, later, first, second = (trials[name].astype(float) for name in OFFER)
    with np.errstate(divide="ignore"):
        return np.log((later / sooner - 1).clip(lower=0) / (second - first))  # type: ignore[return-value]
