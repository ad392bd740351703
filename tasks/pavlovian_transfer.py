"""Pavlovian-instrumental transfer (after Huys et al. 2011)."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks import demands
from crosslevel.tasks.approach import CHOICE, GO, NOGO, ApproachTask
from crosslevel.tasks.base import Row
from crosslevel.tasks.choice import TIMING, chose
from crosslevel.tasks.columns import Column, between, one_of, refuse
from crosslevel.tasks.keyed import count, most_trials, one_hot, rounds, share
from crosslevel.tasks.protocol import IMAGE, NONE, Agent, Display
from crosslevel.tasks.timed import DEADLINE, RT

if TYPE_CHECKING:
    import pandas as pd

PHASES = ("instrumental", "pavlovian", "transfer")
STIMULI = 6
"""The first half call for go, and the others for nogo."""
VALUES = (-1.0, -0.5, 0.0, 0.5, 1.0)
"""What follows each Pavlovian cue."""


class PavlovianTransfer(ApproachTask):
    """Learn what to approach, then watch cues predict outcomes, then choose with a cue behind each stimulus.

    ``stimulus`` and ``cue`` count from 1, and are 0 where none is shown. The last phase has no feedback.
    """

    name = "pavlovian-transfer"
    summary = "Do cues that merely predict gains and losses prompt and check a learned action?"
    parameters = (
        count("instrumental_trials", 120, "trials of learning to go or not"),
        count("pavlovian_trials", 60, "trials of watching a cue and its outcome"),
        count("transfer_trials", 90, "trials with both, and no feedback"),
        Parameter("validity", 0.75, 0.5, 1, "", "chance that the right action wins 1, and does not lose 1"),
        *TIMING,
    )
    phases = PHASES
    n_stimuli = STIMULI + len(VALUES)
    display = Display(((0,), (1,)), {IMAGE: n_stimuli}, graded=True)
    demands = (demands.TRANSFER, demands.WITHHOLDING)
    columns = (
        Column("stimulus", "1 to 3 for go, 4 to 6 for nogo, or 0", between(0, STIMULI, True), required=True),
        Column("cue", "1 (worst) to 5 (best), or 0", between(0, len(VALUES), True), required=True),
        Column("phase", ", ".join(PHASES), one_of({phase: phase for phase in PHASES}), complete=True),
        CHOICE,
        Column("reward", "an outcome from -1 to 1", between(-1, 1), True, aliases=("outcome", "feedback")),
        RT,
        DEADLINE,
    )
    contrasts: Mapping[str, tuple[str, str]] = {"transfer": ("go_appetitive", "go_aversive")}
    headline = ("accuracy", "go_aversive", "go_appetitive", "transfer")
    curve_labels = ("Outcome that the cue predicts", "Share of go")
    curve_title = "Approach under each cue"

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        stimuli, cues = range(1, STIMULI + 1), range(1, len(VALUES) + 1)
        for phase, pairs in zip(PHASES, [(stimuli, [0]), ([0], cues), (stimuli, cues)], strict=True):
            length, cells = self.settings[f"{phase}_trials"], list(itertools.product(*pairs))
            dealt = np.stack([rounds(rng, cells, length) for rng in rngs], axis=2)
            misleading = np.stack([rng.random(length) >= self.settings["validity"] for rng in rngs], axis=1)
            shown = np.tile([NONE if phase == "pavlovian" else GO, NOGO], (len(rngs), 1))
            for (stimulus, cue), misleads in zip(dealt, misleading, strict=True):
                payoffs = {
                    "instrumental": 2 * one_hot((stimulus > STIMULI / 2) ^ misleads, 2) - 1,
                    "pavlovian": np.array(VALUES)[cue - 1, None].repeat(2, axis=1),
                }
                row = {"phase": phase, "stimulus": stimulus, "cue": cue}
                yield self.decide(agent, row, shown, payoffs.get(phase), {IMAGE: self.seen(row)[1]})

    def seen(self, columns: Any) -> tuple[np.ndarray, np.ndarray]:
        stimulus, cue = (np.asarray(columns[name], int) - 1 for name in ("stimulus", "cue"))
        shown = np.hstack([one_hot(stimulus, STIMULI), one_hot(cue, len(VALUES))])
        return one_hot(stimulus, self.n_stimuli), shown

    def shown(self, trials: pd.DataFrame) -> np.ndarray:
        return np.column_stack([np.where(trials["stimulus"] == 0, NONE, GO), np.full(len(trials), NOGO)])

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        correct, (value, go) = chose(trials, _right(trials)), self.traces(trials)["transfer"]
        return {
            "accuracy": correct.where(trials["phase"] == "instrumental"),
            "transfer_accuracy": correct.where(trials["phase"] == "transfer"),
            "go_aversive": go.where(value < 0),
            "go_appetitive": go.where(value > 0),
            "go_rt": trials["rt"],
        }

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        value = trials["cue"].map(dict(enumerate(VALUES, 1)))
        return {"transfer": (value, chose(trials, "go").where(trials["phase"] == "transfer"))}

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        lengths = {
            f"{phase}_trials": max(most_trials(trials[trials["phase"] == phase]), 1) for phase in PHASES
        }
        return {**super().implied(trials), **lengths}

    def chances(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        taught = (trials["phase"] == "instrumental") & trials["reward"].notna()
        return {"validity": share((trials["reward"] > 0) == (trials["choice"] == _right(trials)), taught)}

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        trials = trials.assign(**trials[["stimulus", "cue"]].astype(float).fillna(0).astype(int))
        shown = (trials["stimulus"] > 0) + 2 * (trials["cue"] > 0)
        phase = shown.map(dict(enumerate(PHASES, 1)))
        refuse(
            trials,
            phase.isna() | (phase != trials.get("phase", phase)),
            "stimulus {stimulus} and cue {cue} do not fit the phase. An instrumental trial shows a stimulus, "
            "a pavlovian one a cue, and one of transfer both. Mend their codes.",
        )
        reward, usual = trials["reward"].astype(float), trials["cue"].map(dict(enumerate(VALUES, 1)))
        mean = reward.where(phase == "pavlovian").groupby(trials["cue"].to_numpy()).transform("mean")
        refuse(
            trials.assign(mean=mean, usual=usual),
            (mean - usual).abs() > 0.75,
            "cue {cue} is followed by {mean:.2g} on average, not {usual:g}. Number the cues from 1 (worst) "
            "through 3 (neutral) to 5 (best), with --recode cue:CODE=NUMBER.",
        )
        if reward[phase == "transfer"].abs().max() == 0:
            notes.append("Took the outcomes of 0 in the phase transfer to mean that there was no feedback.")
            reward = reward.mask(phase == "transfer")
        watched = trials["choice"].mask(phase == "pavlovian", "nogo")
        return self.complete(trials.assign(phase=phase, choice=watched, reward=reward), _right(trials), notes)


def _right(trials: pd.DataFrame) -> pd.Series:
    return (trials["stimulus"] <= STIMULI / 2).map({True: "go", False: "nogo"}).where(trials["stimulus"] > 0)
