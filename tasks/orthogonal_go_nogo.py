"""The go/no-go task of Guitart-Masip et al. (2012), in which action and valence are crossed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.approach import CHOICE, ApproachTask
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.choice import TIMING, chose
from crosslevel.tasks.columns import Column, one_of, refuse
from crosslevel.tasks.keyed import count, most_trials, one_hot, rounds, share
from crosslevel.tasks.protocol import STATE, Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT, deadline

if TYPE_CHECKING:
    import pandas as pd

STIMULI = ("go_to_win", "go_to_avoid", "nogo_to_win", "nogo_to_avoid")
_NAMES = {name.replace("_", mark): i for i, name in enumerate(STIMULI, 1) for mark in "_- "}


class OrthogonalGoNoGo(ApproachTask):
    """Stimuli 1 to 4 are `STIMULI`. Those to win pay 1 or 0, and those to avoid pay 0 or -1."""

    name = "orthogonal-go-nogo"
    summary = "Learn to act or hold still, to win or to avoid a loss: the Pavlovian bias"
    parameters = (
        count("trials", 240, "number of trials, a quarter with each stimulus"),
        Parameter("validity", 0.8, 0.5, 1, "", "chance that the right action brings the better outcome"),
        TIMING[0],
        deadline(1.5),
        *TIMING[2:],
    )
    display = Display(((0,), (1,)), {STATE: 4}, graded=True)
    cues: Mapping[str, int] = {"stimulus": 4}
    n_stimuli = 4
    columns = (
        Column(
            "stimulus",
            "1 go-to-win, 2 go-to-avoid, 3 nogo-to-win or 4 nogo-to-avoid",
            one_of(_NAMES | {i: i for i in range(1, 5)}),
            required=True,
            complete=True,
            aliases=("cue",),
        ),
        CHOICE,
        Column("reward", "1, 0 or -1", one_of({-1: -1, 0: 0, 1: 1}), True, aliases=("outcome", "feedback")),
        RT,
        DEADLINE,
    )
    contrasts: Mapping[str, tuple[str, str]] = {"pavlovian_bias": ("congruent", "incongruent")}
    headline = (*STIMULI, "pavlovian_bias")
    curve_labels = ("Presentation of the stimulus", "Share of go")

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        length, shown = self.settings["trials"], np.tile([0, 1], (len(rngs), 1))
        stimuli = np.stack([rounds(rng, np.arange(12) % 4, length) for rng in rngs], axis=1)
        misleading = np.stack([rng.random(length) >= self.settings["validity"] for rng in rngs], axis=1)
        for stimulus, misleads in zip(stimuli, misleading, strict=True):
            payoffs = one_hot(stimulus // 2 ^ misleads, 2) - stimulus[:, None] % 2
            yield self.decide(
                agent, {"stimulus": stimulus + 1}, shown, payoffs, {STATE: one_hot(stimulus, 4)}
            )

    def seen(self, columns: Any) -> tuple[np.ndarray, np.ndarray]:
        stimulus = one_hot(np.asarray(columns["stimulus"], int) - 1, 4)
        return stimulus, stimulus

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        stimulus, correct = trials["stimulus"], chose(trials, _right(trials))
        return {name: correct.where(stimulus == i) for i, name in enumerate(STIMULI, 1)} | {
            "accuracy": correct,
            "congruent": correct.where(stimulus.isin([1, 4])),
            "incongruent": correct.where(stimulus.isin([2, 3])),
            "go": chose(trials, "go"),
            "go_rt": trials["rt"],
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        x, go = (histories(trials, "stimulus").cumcount() // 5 + 1) * 5, chose(trials, "go")
        return {
            name.replace("_", " "): (x, go.where(trials["stimulus"] == i))
            for i, name in enumerate(STIMULI, 1)
        }

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        return {**super().implied(trials), "trials": most_trials(trials)}

    def chances(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        better = trials["reward"] == trials["stimulus"] % 2
        return {"validity": share(better == (trials["choice"] == _right(trials)), trials["reward"].notna())}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        refuse(
            trials,
            trials["reward"] == np.where(trials["stimulus"] % 2, -1, 1),
            "stimulus {stimulus} has the outcome {reward:g}, but 1 and 3 are to win, and 2 and 4 to avoid a "
            "loss. Give each code its number with --recode stimulus:CODE=NUMBER.",
        )
        if blank := trials["reward"].isna().sum():
            notes.append(f"Took {blank:,} empty outcomes to teach nothing. If they were neutral, write 0.")
        return self.complete(trials, _right(trials), notes)


def _right(trials: pd.DataFrame) -> pd.Series:
    return (trials["stimulus"] <= 2).map({True: "go", False: "nogo"})
