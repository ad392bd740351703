"""From the effects of every measure in every design to the subjects that each needs, and the best of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crosslevel.core.seeds import stream
from crosslevel.linking.planning.effects import Effects, spread
from crosslevel.linking.planning.power import TTest

DESIGN = ["task", "phase", "trials"]
FEWEST, QUICKEST = "fewest subjects", "least time"
_ENDS = ("", "_low", "_high")
_KEPT = ["mean", "versus_mean", "sd", "versus_sd", "defined", "versus_defined"]


@dataclass(frozen=True)
class Request:
    """What is asked of a plan. The attributes are as in `plan`."""

    test: TTest
    subjects: tuple[int, ...]
    inflation: float
    setup: float
    hours: float | None
    seed: int

    def advise(self, moments: pd.DataFrame, deviations: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Return the tables of a plan.

        Parameters
        ----------
        moments : DataFrame
            For each design and ``measure``: `effects.MOMENTS`, the session's ``minutes``, and ``whole_sd``,
            the `effects.spread` in the longest session.
        deviations : DataFrame
            The networks' `effects.residuals`, with a column for each of those rows.
        """
        # People's own differences do not average out over trials, so they add the same at every length.
        lasting = (moments["whole_sd"] / spread(moments)).fillna(1).clip(upper=1)
        widening = np.sqrt(1 + (self.inflation**2 - 1) * lasting**2).to_numpy()
        found = Effects.of(moments, deviations, stream(self.seed, "plan")).scaled(1 / widening)
        rows = moments[[*DESIGN, "minutes", "measure", *_KEPT]].assign(
            effect=found.estimate, low=found.low, high=found.high, clear=(found.low > 0) | (found.high < 0)
        )

        def best(weights: np.ndarray) -> pd.Series:
            place, effect, wins = found.best(weights)
            same = (rows[DESIGN] == rows[DESIGN].iloc[place]).all(axis=1)
            return pd.Series(dict(rows.iloc[place]) | {"effect": effect, "certainty": wins[same].sum()})

        # A measure that some subjects lack counts for less.
        merit = self.test.smallest_effect(1000, rows) ** -1
        groups = rows.groupby(DESIGN, sort=False).ngroup()
        designs = pd.DataFrame([best(merit * (groups == group).to_numpy()) for group in groups.unique()])
        goals = {FEWEST: merit, QUICKEST: merit / np.sqrt(self._hours(rows))}
        if self.hours:
            affordable = self._affordable(rows)
            goals[QUICKEST] = (affordable >= 2) / self.test.smallest_effect(affordable.clip(2), rows)
        picked = {goal: np.nan_to_num(weights) for goal, weights in goals.items()}
        advice = pd.DataFrame({goal: best(w) for goal, w in picked.items() if w.any()}).T.infer_objects()
        designs = designs.drop(columns="certainty")
        return {
            "advice": self._needs(advice.rename_axis("goal").reset_index()),
            "task_designs": self._needs(designs),
            "effect_sizes": self._needs(rows),
            "power_curves": pd.concat(
                [self._curves(designs, True), self._curves(rows, False)], ignore_index=True
            ),
        }

    def _hours(self, rows: pd.DataFrame) -> np.ndarray:
        """Return the testing time that one more subject in each of the two conditions takes."""
        return 2 * (self.setup + rows["minutes"].to_numpy(float)) / 60

    def _affordable(self, rows: pd.DataFrame) -> np.ndarray:
        return np.floor(np.nan_to_num((self.hours or 0) / self._hours(rows)) + 1e-9)

    def _needs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add the subjects and hours that are needed, and the power that the hours at hand give."""
        estimate, least, most = _sizes(rows)
        needed = [self.test.subjects(size, rows) for size in (estimate, most, least)]
        needed[0] = np.where(rows["clear"], needed[0], np.nan)
        columns = {f"subjects{end}": count for end, count in zip(_ENDS, needed, strict=True)}
        columns |= {
            f"hours{end}": count * self._hours(rows) for end, count in zip(_ENDS, needed, strict=True)
        }
        if self.hours:
            columns["affordable"] = self._affordable(rows)
            columns |= self._power(rows, np.where(columns["affordable"] >= 2, columns["affordable"], np.nan))
        return rows.assign(**columns)

    def _curves(self, rows: pd.DataFrame, picked: bool) -> pd.DataFrame:
        grid = rows.merge(pd.DataFrame({"subjects": self.subjects}), how="cross").assign(picked=picked)
        return grid[[*DESIGN, "measure", "picked", "subjects"]].assign(
            **self._power(grid, grid["subjects"].to_numpy())
        )

    def _power(self, rows: pd.DataFrame, subjects: np.ndarray) -> dict[str, np.ndarray]:
        return {
            f"power{end}": np.where(np.isnan(subjects), np.nan, self.test.power(size, subjects, rows))
            for end, size in zip(_ENDS, _sizes(rows), strict=True)
        }


def _sizes(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the size of each effect, and the least and the most that its interval allows."""
    ends = np.abs(rows[["low", "high"]].to_numpy(float))
    return (
        np.abs(rows["effect"].to_numpy(float)),
        np.where(rows["clear"], ends.min(axis=1), 0),
        ends.max(axis=1),
    )
