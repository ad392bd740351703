"""What judging returns, and the ranking of the models by every criterion."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.judging.post_hoc import gain_in
from crosslevel.abstractions.judging.statistics import means
from crosslevel.core.errors import InputError
from crosslevel.core.tables import Tables
from crosslevel.tasks.base import WHO

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from crosslevel.abstractions.results import FitResult
    from crosslevel.tasks.reading import Reading

POST_HOC, BY_PERSON, BY_GROUP = "post hoc fit", "simulation by person", "simulation by group"
_CRITERIA = {
    POST_HOC: ("post_hoc", "bic_gain", 1),
    BY_PERSON: ("simulation", "msd", -1),
    BY_GROUP: ("simulation_summary", "msd_group", -1),
    "cross-validation": ("cross_validation", "elpd", 1),
    "generalization": ("generalization", "g2", 1),
}
"""Each criterion's table and column, and 1 if more is better."""
_SHOWN = ("ranking", "selection", "consistency", "split_half", "test_retest", "measures", "influence")


def ranking(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return ``criterion, model, value, rank``, and how far ``behind`` the best it is, with a 95% interval.

    Values are means for a person, over all conditions. Intervals come from the paired differences of people,
    each counted once.
    """
    parts = []
    for criterion, (name, column, sign) in _CRITERIA.items():
        if name not in tables:
            continue
        table = tables[name].assign(people=tables[name].get("n_subjects", 1))
        column = gain_in(table) if criterion == POST_HOC else column
        table["total"] = table[column] * (table["people"] if criterion == BY_GROUP else 1)
        sums = table.dropna(subset=column).groupby("model", sort=False)[["total", "people"]].sum()
        value = (sums["total"] / sums["people"]).sort_values(ascending=sign < 0, kind="stable")
        part = pd.DataFrame({"criterion": criterion, "value": value})
        part["rank"] = value.rank(method="min", ascending=sign < 0).astype(int)
        part["behind"], part["low"], part["high"] = (value - value.iloc[0]).abs(), np.nan, np.nan
        if "subject" in table and table["subject"].notna().all():
            best = table[table["model"] == value.index[0]].set_index(WHO)[column].rename("best")
            gaps = table.join(best, on=WHO).eval(f"gap = {sign} * (best - {column})")
            gaps = means(gaps.groupby(["model", "subject"], as_index=False)["gap"].mean(), "gap", ["model"])
            for end in ("low", "high"):
                part[end] = part["behind"] + gaps[end] - gaps["gap"]
        parts.append(part.reset_index())
    columns = ["criterion", "model", "value", "rank", "behind", "low", "high"]
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)


def _legible(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table with its numbers as text, since deviations are too small for three decimals."""
    numbers = table.select_dtypes(float).map("{:.4g}".format, na_action="ignore")
    return table.assign(**dict(numbers.items()))


class Judgement(Tables):
    """The tables of the checks that were run, each an attribute under its name.

    Attributes
    ----------
    tables : dict of str to DataFrame
        With several models they include ``ranking``, which sets every criterion side by side.
    notes : list of str
        Which checks were left out, and why.
    settings : dict
    """

    def __init__(
        self,
        fit: FitResult,
        tables: dict[str, pd.DataFrame],
        notes: Sequence[str],
        settings: Mapping[str, Any],
        second: Reading | None,
    ) -> None:
        self.tables, self.notes, self.task = tables, list(notes), fit.task
        self.settings = fit.settings | {"command": "judge", "checks": dict(settings)}
        self.inputs = [*fit.inputs, *(second.files if second else ())]
        if len(fit.designs) > 1 and len(ranks := ranking(tables)):
            self.tables = {"ranking": ranks} | tables
        self.saved = tuple(self.tables)

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(
                f"No table is called {name}. These checks gave: {', '.join(tables) or 'none'}."
            )
        return tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def shown(self) -> dict[str, pd.DataFrame]:
        found = {name: t for name, t in self.tables.items() if name in _SHOWN or name.endswith("_summary")}
        if "simulated_fit" in self.tables:
            table = self.simulated_fit
            kind = table["subject"].isna().map({True: "group", False: "person"}).rename("by")
            groups = table.drop(columns="subject").groupby([kind, "condition", "model"], sort=False)
            found["simulated_fit"] = groups.mean().reset_index()
        return {name: _legible(table) for name, table in found.items()}

    def plot_simulation(self) -> Figure:
        """Draw people's learning curves and each model's free runs, with a row for each condition."""
        from crosslevel.abstractions.judging.plots import plot_curves

        return plot_curves(self._simulated("simulation_curves"), self.task.curve_labels)

    def plot_people(self) -> Figure:
        """Draw how well each model does for each person, by post hoc fit and by simulation."""
        from crosslevel.abstractions.judging.plots import plot_people

        return plot_people(self.tables.get("post_hoc"), self._simulated("simulation"))

    def _simulated(self, name: str) -> pd.DataFrame:
        if name not in self.tables:
            raise InputError('This figure needs the simulation method. Run judge("simulation").')
        return self.tables[name]
