"""Delayed response: hold the position of a cue through a delay, and perhaps a distractor."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.answers import RESULTS, mark
from crosslevel.tasks.base import WHO, Row
from crosslevel.tasks.columns import Column, milliseconds, number, one_of, refuse
from crosslevel.tasks.estimates import slope
from crosslevel.tasks.keyed import (
    MEMORY_TIMING,
    MOST_TRIALS,
    Curve,
    KeyedTask,
    by_trial,
    duration,
    most_trials,
    one_hot,
    rounds,
    share,
)
from crosslevel.tasks.protocol import ITEM, MARKER, NONE, Agent, Epoch

if TYPE_CHECKING:
    import pandas as pd


MOST_POSITIONS, LONGEST_DELAY = 16, 60
_MOST_DELAYS = 12  # more than this are a continuum
_position = one_of({position: position for position in range(1, MOST_POSITIONS + 1)})


class DelayedResponse(KeyedTask):
    """The positions lie on a circle, each with its key. Without a distractor, that epoch is blank."""

    name = "delayed-response"
    summary = "Report the position of a cue after a delay, with or without a distractor"
    parameters = (
        Parameter("positions", 8, 2, MOST_POSITIONS, "", "positions around the circle, each with its key"),
        Parameter("trials", 96, 1, MOST_TRIALS, "", "number of trials"),
        Parameter(
            "delay", (3.0,), 0.05, LONGEST_DELAY, "s", "from the cue's end to the choice; one or several"
        ),
        Parameter("distractors", 0.5, 0, 1, "", "share of the trials with a distractor in mid-delay"),
        duration("cue", 0.25, "duration of the cue"),
        duration("distractor", 0.25, "duration of the distractor, which is part of the delay"),
        *MEMORY_TIMING,
    )
    epochs = ("interval", "cue", "delay", "distractor", "choice", "wait", "outcome")
    learning = False
    columns = (
        Column("cue", "a position, numbered from 1", _position, required=True, complete=True),
        Column("distractor", "a position, numbered from 1; empty if there was none", _position),
        Column("delay", "the delay in seconds", number),
        Column("delay_ms", "the delay in milliseconds", milliseconds, scales=("delay", 1000)),
        Column(
            "choice",
            "the position reported, numbered from 1",
            lambda cell: str(_position(cell)),
            required=True,
            aliases=("response",),
        ),
        *RESULTS,
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "distractor_cost": ("accuracy_undistracted", "accuracy_distracted"),
        "delay_cost": ("accuracy_shortest", "accuracy_longest"),
    }
    headline = (
        "accuracy_undistracted",
        "accuracy_distracted",
        "distractor_cost",
        "intrusions",
        "decay_slope",
    )
    curve_labels, curve_title = ("Delay (s)", "Share correct"), "Accuracy by delay"
    charts = ("reports", *KeyedTask.charts)

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        shortest, distractor = min(self.settings["delay"]), self.settings["distractor"]
        if shortest <= distractor:
            raise InputError(
                f"delay={shortest:g} leaves no room around distractor={distractor:g}. Shorten distractor."
            )
        positions = self.settings["positions"]
        self.lay_out(positions, {ITEM: positions, MARKER: 2}, place=1, identity=positions)

    def longest(self, epoch: str) -> float:
        return self._half(max(self.settings["delay"])) if epoch == "delay" else super().longest(epoch)

    def _half(self, delay: Any) -> Any:
        return (delay - self.settings["distractor"]) / 2

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        def flash(name: str, position: np.ndarray, marker: int) -> Epoch:
            markers = one_hot(np.where(position == NONE, NONE, marker), 2)
            features = {ITEM: one_hot(position, len(self.options)), MARKER: markers}
            return Epoch(name, self.settings[name], features=features)

        for row in by_trial([self._schedule(rng) for rng in rngs]):
            cue, distractor = row["cue"] - 1, np.nan_to_num(row["distractor"]).astype(int) - 1
            half = Epoch("delay", self._half(row["delay"]))
            before = flash("cue", cue, 0), half, flash("distractor", distractor, 1), half
            yield self.ask(agent, row, cue, {}, before)

    def _schedule(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        length, positions = self.settings["trials"], len(self.options)
        delay = np.sort(rounds(rng, self.settings["delay"], length))
        # Spreading the distractors evenly over the sorted delays gives each delay its share.
        distracted = np.diff(np.floor(np.arange(length + 1) * self.settings["distractors"] + 0.5)) > 0
        order, cue = rng.permutation(length), rounds(rng, np.arange(positions), length)
        other = (cue + rng.integers(1, positions, length)) % positions
        distractor = np.where(distracted[order], other + 1, np.nan)
        return {"cue": cue + 1, "distractor": distractor, "delay": delay[order]}

    def _offsets(self, trials: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        """Return the steps from the cue to the report, and the distractor's side: 1, -1 or 0."""
        count = len(self.options)
        report, distractor = (
            (trials[name].astype(float) - trials["cue"] + count // 2) % count - count // 2
            for name in ("choice", "distractor")
        )
        return report, (distractor.clip(-1, 1) * (distractor.abs() < count / 2)).fillna(0)

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        correct, distracted = trials["correct"], trials["distractor"].notna()
        delay = trials["delay"].where(~distracted)
        delays = delay.groupby([trials[name] for name in WHO], sort=False)
        shortest, longest = delays.transform("min"), delays.transform("max")
        (report, side), degrees = self._offsets(trials), 360 / len(self.options)
        return {
            **super().measures(trials),
            "accuracy_undistracted": correct.where(~distracted),
            "accuracy_distracted": correct.where(distracted),
            "accuracy_shortest": correct.where((delay == shortest) & (delay < longest)),
            "accuracy_longest": correct.where((delay == longest) & (delay > shortest)),
            "intrusions": share(
                trials["choice"].astype(float) == trials["distractor"], distracted & correct.notna()
            ),
            "error": report.abs() * degrees,
            # A report opposite the cue lies on neither side.
            "attraction": (report * side * degrees * (report.abs() * degrees < 180)).where(side != 0),
        }

    def statistics(self, trials: pd.DataFrame) -> Mapping[str, float]:
        return {"decay_slope": slope(trials["delay"], trials["correct"].where(trials["distractor"].isna()))}

    def caption(self, score: str) -> str:
        units = {"error": " (degrees)", "attraction": " (degrees)", "decay_slope": " (1/s)"}
        return super().caption(score) + units.get(score, "")

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        delay = _binned(trials["delay"])
        return {name: (delay, trials["correct"].where(rows)) for name, rows in _kinds(trials).items()}

    def breakdown(self, chart: str, trials: pd.DataFrame) -> Iterator[Curve]:
        (report, side), count = self._offsets(trials), len(self.options)
        towards = report * side.replace(0, 1) % count
        for name, rows in _kinds(trials).items():
            for step in range(-(count // 2), count // 2 + 1):
                yield name, step * 360 / count, share(towards == step % count, rows & report.notna())

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        if "positions" in self.given:
            count = len(self.options)
            refuse(
                trials,
                _highest(trials) > count,
                f"the task has {count} positions. Set positions, or use --recode.",
            )
        else:
            notes.append(f"Took the circle to have {_highest(trials).max():.0f} positions.")
        trials = trials.assign(**{name: trials.get(name, np.nan) for name in ("distractor", "delay")})
        trials = trials.astype({"cue": int, "distractor": float})
        refuse(
            trials,
            (trials["delay"] < 0) | (trials["delay"] > LONGEST_DELAY),
            f"a delay of {{delay:g}} s is outside 0 to {LONGEST_DELAY} s. For milliseconds, use "
            "--column delay_ms=HEADER.",
        )
        return mark(trials, trials["choice"].astype(float) == trials["cue"], "cue", rewarded=False)

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        found = {
            **super().implied(trials),
            "positions": int(_highest(trials).max()),
            "trials": most_trials(trials),
        }
        found["distractors"] = round(float(trials["distractor"].notna().mean()), 3)
        # A delay must have room for the distractor's epoch.
        delays = _binned(trials["delay"]).dropna().clip(lower=self.settings["distractor"] + 0.04)
        return found | ({"delay": tuple(sorted(delays.unique().tolist()))} if len(delays) else {})


def _kinds(trials: pd.DataFrame) -> dict[str, pd.Series]:
    return {"no distractor": trials["distractor"].isna(), "distractor": trials["distractor"].notna()}


def _binned(delay: pd.Series) -> pd.Series:
    """Return delays as they are or, if they are jittered, as the mean of each sixth of their range."""
    if delay.nunique() <= _MOST_DELAYS:
        return delay
    sixth = ((delay - delay.min()) / (delay.max() - delay.min()) * 6 // 1).clip(upper=5)
    return delay.groupby(sixth).transform("mean").round(2)


def _highest(trials: pd.DataFrame) -> pd.Series:
    return trials.filter(["cue", "distractor", "choice"]).astype(float).max(axis=1).clip(lower=2)
