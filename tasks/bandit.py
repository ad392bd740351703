"""A bandit with one best arm: plain, rich or lean (Jaskir & Frank 2023), or reversing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import REWARD, TIMING, ChoiceTask, chose
from crosslevel.tasks.columns import Column, one_of, refuse
from crosslevel.tasks.protocol import Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT, classify

if TYPE_CHECKING:
    import pandas as pd

MOST_ARMS, MOST_TRIALS = 12, 10_000
SCHEDULES = {"plain": (0.8, 0.2), "rich": (0.8, 0.7), "lean": (0.3, 0.2), "reversing": (0.8, 0.2)}
PHASES = ("baseline", "main", "washout")

_arm = one_of({arm: str(arm) for arm in range(1, MOST_ARMS + 1)})


class Bandit(ChoiceTask):
    """Choose among arms 1, 2, ..., each on its own channel. Which is best is drawn for each subject."""

    name = "bandit"
    summary = "Find the best of 2 to 12 arms, under a plain, rich, lean or reversing schedule"
    parameters = (
        Parameter("arms", 2, 2, MOST_ARMS, "", "number of arms"),
        Parameter(
            "schedule",
            "plain",
            description="plain 0.8/0.2, rich 0.8/0.7, lean 0.3/0.2, or 0.8/0.2 reversing",
            source="Jaskir & Frank 2023",
            choices=tuple(SCHEDULES),
        ),
        Parameter("p_best", 0.8, 0, 1, "", "reward probability of the best arm; by default the schedule's"),
        Parameter("p_other", 0.2, 0, 1, "", "reward probability of the others; by default the schedule's"),
        Parameter("trials", 160, 1, MOST_TRIALS, "", "trials in phase main"),
        Parameter("baseline", 0, 0, MOST_TRIALS, "", "trials in phase baseline, before main"),
        Parameter("washout", 0, 0, MOST_TRIALS, "", "trials in phase washout, after main"),
        Parameter(
            "reverse_every", 40, 1, MOST_TRIALS, "", "trials between changes of the best arm, if reversing"
        ),
        *TIMING,
    )
    option_columns = ("best", "choice")
    scripted = "trial"
    curve_labels = ("Trial", "Best arm chosen")
    columns = (
        Column("phase", "baseline, main or washout", one_of({p: p for p in PHASES}), complete=True),
        Column("best", "the best arm, numbered from 1", _arm),
        Column("choice", "the arm chosen, numbered from 1", _arm, required=True),
        replace(REWARD, aliases=("outcome", "feedback")),
        RT,
        DEADLINE,
    )

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        values = self.settings
        for name, probability in zip(("p_best", "p_other"), SCHEDULES[values["schedule"]], strict=True):
            if name not in settings:
                values[name] = probability
        if values["p_best"] < values["p_other"]:
            raise InputError(f"p_best={values['p_best']:g} is below p_other={values['p_other']:g}. Raise it.")
        if (
            "reverse_every" in settings
            and values["reverse_every"] != 40
            and values["schedule"] != "reversing"
        ):
            raise InputError("reverse_every has no effect unless schedule=reversing. Set that too.")
        self.options = tuple(str(arm + 1) for arm in range(values["arms"]))
        self.display = Display(channels=tuple((arm,) for arm in range(values["arms"])))
        self._lengths = dict(
            zip(PHASES, (values["baseline"], values["trials"], values["washout"]), strict=True)
        )
        self.phases = tuple(phase for phase in PHASES if self._lengths[phase])
        self.contrasts = {
            "slowing": ("rt_main", "rt_baseline"),
            "slowing_growth": ("rt_main_late", "rt_main_early"),
            "slowing_after": ("rt_washout_early", "rt_baseline_late"),
        }
        self.headline = ("accuracy", "win_stay", "lose_shift", "mean_rt")
        if self.phases == PHASES:
            self.headline = ("accuracy", *self.contrasts)

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        phases = [phase for phase, length in self._lengths.items() for _ in range(length)]
        best, payoffs = zip(*(self._schedule(len(phases), rng) for rng in rngs), strict=True)
        shown = np.tile(np.arange(len(self.options)), (len(rngs), 1))
        for phase, arm, payoff in zip(phases, np.stack(best, axis=1), np.stack(payoffs, axis=1), strict=True):
            yield {"phase": phase, "best": arm} | self.choose(agent, phase, shown, payoff, row={"upper": arm})

    def upper_channel(self, trials: pd.DataFrame) -> np.ndarray:
        return self.numbers(trials["best"]).clip(0)

    def _schedule(self, length: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        values, arms = self.settings, len(self.options)
        stretch = np.arange(length) // (
            values["reverse_every"] if values["schedule"] == "reversing" else length
        )
        best = (rng.integers(arms) + rng.integers(1, arms, size=stretch[-1] + 1).cumsum())[stretch] % arms
        chance = np.where(best[:, None] == np.arange(arms), values["p_best"], values["p_other"])
        return best, rng.random(chance.shape) < chance

    def classes(self, trials: pd.DataFrame) -> pd.Series:
        known, upper = trials["best"].notna(), self.upper(trials)
        return classify(trials, {"best arm": known & (upper == 1), "other arms": known, "any arm": ~known})

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        answered, rt = trials["choice"].notna(), trials["rt"]
        before = histories(trials)[["choice", "reward", "best"]].shift()
        stayed = (trials["choice"] == before["choice"]).astype(float).where(answered)
        changed = before["best"].where(before["best"] != trials["best"])
        once_best = histories(trials.assign(once_best=changed))["once_best"].ffill()
        measures = {
            "accuracy": chose(trials, trials["best"]),
            "reward_rate": trials["reward"],
            "win_stay": stayed.where(before["reward"] == 1),
            "lose_shift": 1 - stayed.where(before["reward"] == 0),
            "perseveration": chose(trials, once_best),
            "mean_rt": rt,
            "omissions": ~answered,
        }
        within = histories(trials, "phase")
        first, last = within.cumcount(), within.cumcount(ascending=False)
        quarter = (first + last + 1) / 4
        for phase in PHASES:
            here = trials["phase"] == phase
            measures[f"accuracy_{phase}"] = measures["accuracy"].where(here & ~here.all())
            measures[f"rt_{phase}"] = rt.where(here)
            measures[f"rt_{phase}_early"] = rt.where(here & (first < quarter))
            measures[f"rt_{phase}_late"] = rt.where(here & (last < quarter))
        return measures

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        x = (histories(trials).cumcount() // 10 + 1) * 10
        return {"accuracy": (x, chose(trials, trials["best"]))}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        lengths = histories(trials, "phase").size().groupby("phase").max().clip(upper=MOST_TRIALS)
        found = {"trials" if phase == "main" else phase: int(length) for phase, length in lengths.items()}
        return {**super().implied(trials), **found, "arms": int(self._highest(trials).max())}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        arms, highest = len(self.options), self._highest(trials)
        if "arms" in self.given:
            refuse(trials, highest > arms, f"the task has only {arms} arms. Set arms, or use --recode.")
        else:
            notes.append(f"Took the bandit to have {highest.max():.0f} arms.")
        if "best" not in trials:
            notes.append("No column for best, the best arm, so accuracy is not scored.")
        return trials.assign(phase=trials.get("phase", "main"), best=trials.get("best"))

    @staticmethod
    def _highest(trials: pd.DataFrame) -> pd.Series:
        return trials.filter(["choice", "best"]).astype(float).fillna(2).max(axis=1).clip(lower=2)
