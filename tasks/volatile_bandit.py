"""The bandit of Behrens et al. (2007), which is stable for a time and volatile for a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import demands
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import REWARD, TIMING, ChoiceTask, chose, opposed
from crosslevel.tasks.columns import Column, between, one_of, refuse
from crosslevel.tasks.keyed import by_trial, count, most_trials, one_hot, share
from crosslevel.tasks.protocol import AMOUNT, STATE, Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd

PHASES = ("stable", "volatile")
MAGNITUDES = ["magnitude_1", "magnitude_2"]
_arm = one_of({1: "1", 2: "2"})


class VolatileBandit(ChoiceTask):
    """Exactly one of two arms pays on each trial. Each shows the points that it would bring."""

    name = "volatile-bandit"
    summary = "One of two arms pays, by odds that first hold still and then keep reversing"
    parameters = (
        count("stable", 120, "trials in phase stable"),
        count("volatile", 170, "trials in phase volatile"),
        Parameter("first", "stable", description="the phase that comes first", choices=PHASES),
        Parameter(
            "p_stable", 0.75, 0.5, 1, "", "chance that the better arm pays, while stable", "Behrens 2007"
        ),
        Parameter("p_volatile", 0.8, 0.5, 1, "", "the same while volatile", "Behrens 2007"),
        Parameter("stretches", (30, 40), 1, 1000, "", "trials between reversals, drawn from these"),
        Parameter("magnitudes", "on", description="whether the arms' points vary", choices=("on", "off")),
        *TIMING,
    )
    options = ("1", "2")
    option_columns = ("best", "choice")
    display = Display(((0,), (1,)), {STATE: 1, AMOUNT: 2})
    demands: tuple[str, ...] = (demands.OFFERS,)
    columns = (
        Column("phase", "stable or volatile", one_of({phase: phase for phase in PHASES}), complete=True),
        *(Column(name, "the points shown, 0 to 100", between(0, 100), complete=True) for name in MAGNITUDES),
        Column("best", "the arm that is likelier to pay, 1 or 2", _arm),
        Column("choice", "the arm chosen, 1 or 2", _arm, required=True),
        replace(REWARD, expects="1 (the chosen arm paid) or 0", aliases=("feedback",)),
        RT,
        DEADLINE,
    )
    contrasts: Mapping[str, tuple[str, str]] = {"adaptation": ("reactivity_volatile", "reactivity_stable")}
    headline = ("accuracy_stable", "accuracy_volatile", "larger_chosen", "adaptation")
    curve_labels = ("Trials since the odds changed", "Likelier arm chosen")

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.phases = PHASES if self.settings["first"] == "stable" else PHASES[::-1]
        if self.settings["magnitudes"] == "off":
            self.demands = ()

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        phases = [phase for phase in self.phases for _ in range(self.settings[phase])]
        shown = np.tile([0, 1], (len(rngs), 1))
        for phase, row in zip(phases, by_trial([self._schedule(rng) for rng in rngs]), strict=True):
            payoffs, best = one_hot(row.pop("winner"), 2), row.pop("best")
            seen = {STATE: np.ones((len(rngs), 1)), AMOUNT: np.column_stack(list(row.values())) / 100}
            done = self.choose(agent, phase, shown, payoffs, row=row | {"upper": best}, features=seen)
            yield {"phase": phase} | row | {"best": best} | done

    def _schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        values = self.settings
        lengths = rng.choice(values["stretches"], values["volatile"])
        stretch = {"stable": np.zeros(values["stable"], int)}
        stretch["volatile"] = lengths.cumsum().searchsorted(np.arange(values["volatile"]), "right")
        early, late = (stretch[phase] for phase in self.phases)
        best = (rng.integers(2) + np.concatenate([early, late + early[-1] + 1])) % 2
        chance = np.concatenate([np.full(values[phase], values[f"p_{phase}"]) for phase in self.phases])
        first = rng.integers(0, 101, len(best)) if values["magnitudes"] == "on" else np.full(len(best), 50)
        winner = best ^ (rng.random(len(best)) >= chance)
        return dict(zip(MAGNITUDES, (first, 100 - first), strict=True)) | {"best": best, "winner": winner}

    def upper_channel(self, trials: pd.DataFrame) -> np.ndarray:
        return self.numbers(trials["best"]).clip(0)

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        return classify(
            trials, {"likelier": chose(trials, trials["best"]) == 1, "other": trials["choice"].notna()}
        )

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        first, (one, two) = chose(trials, "1"), (trials[name] for name in MAGNITUDES)
        paid = histories(trials.assign(paid=1 - (first - trials["reward"]).abs()))["paid"].shift()
        found = {
            "points": trials["reward"] * (first * one + (1 - first) * two),
            "larger_chosen": share(first == (one > two), first.notna() & (one != two)),
            "mean_rt": trials["rt"],
            "omissions": first.isna(),
        }
        for phase in PHASES:
            here = trials["phase"] == phase
            found[f"accuracy_{phase}"] = chose(trials, trials["best"]).where(here)
            found[f"reactivity_{phase}"] = (1 - (first - paid).abs()).where(here)
        return found

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        stretch = (histories(trials)["best"].shift() != trials["best"]).cumsum()
        x = (histories(trials.assign(stretch=stretch), "stretch").cumcount() // 5 + 1) * 5
        return {phase: (x, chose(trials, trials["best"]).where(trials["phase"] == phase)) for phase in PHASES}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        lengths = {phase: max(most_trials(trials[trials["phase"] == phase]), 1) for phase in PHASES}
        varied = "on" if (trials[MAGNITUDES[0]] != trials[MAGNITUDES[1]]).any() else "off"
        return {**super().implied(trials), **lengths, "first": trials["phase"].iloc[0], "magnitudes": varied}

    def chances(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        paid = 1 - (chose(trials, trials["best"]) - trials["reward"]).abs()
        return {f"p_{phase}": paid.where(trials["phase"] == phase) for phase in PHASES}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        one, two = MAGNITUDES
        if one not in trials and two not in trials:
            notes.append("No columns for the magnitudes: took both arms to be worth 50.")
        elif one not in trials or two not in trials:
            notes.append("Only one magnitude has a column: took the two to add up to 100.")
        if "phase" not in trials:
            notes.append("No column for phase: took all trials as volatile.")
        for name in trials.columns.intersection(MAGNITUDES):
            small = (trials[name] % 1 > 0) & (trials[name].max() <= 1)
            refuse(
                trials, small, f"no {name} is above 1, but they are points from 0 to 100. Give the points."
            )
        first = trials.get(one, 100 - trials.get(two, 50))
        magnitudes = {one: first, two: trials.get(two, 100 - first)}
        trials = trials.assign(phase=trials.get("phase", "volatile"), best=trials.get("best"), **magnitudes)
        if opposed(chose(trials, trials["best"]), trials["reward"]):
            raise InputError(
                "In these trials the arm named best pays less often. Check its codes and choice's."
            )
        return trials
