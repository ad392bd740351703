"""What a crossed or sampled study adds: confounded mechanisms, an emulator, and their figures."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.progress import track
from crosslevel.core.seeds import stream
from crosslevel.linking import map_plots
from crosslevel.linking.confounds import tell_apart
from crosslevel.linking.emulator import Emulator, hyperparameters, one_thread, skill, subject_values
from crosslevel.linking.schema import flatten, pick
from crosslevel.linking.space import Space
from crosslevel.linking.statistics import QUANTITY, half_width
from crosslevel.linking.verdicts import names, select

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_SETTINGS = 100_000
WITHHELD = 0.5
"""Nothing is predicted where this share of the networks nearby were unhealthy."""
COLUMNS = {
    "emulation": [*QUANTITY, "r2", "ceiling", "rmse", "coverage", "n_points"],
    "held_out": [*QUANTITY, "condition", "observed", "se", "predicted", "low", "high"],
    "kernels": [*QUANTITY, "hyperparameter", "value"],
}


def survey(
    tables: Mapping[str, pd.DataFrame], space: Space, seed: int, progress: bool
) -> dict[str, pd.DataFrame]:
    """Return the tables of `COLUMNS` and of `confounds.tell_apart`, from a study's other tables."""
    emulator = Emulator.of_estimates(space, tables["estimates"])
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in COLUMNS}
    with one_thread():
        for key in track(emulator.quantities, "Cross-validating", len(emulator.quantities), progress):
            held_out, kernel = emulator.held_out(key), np.exp(emulator.surface(key).kernel)
            own = {
                "emulation": pd.DataFrame([skill(held_out)]),
                "held_out": held_out,
                "kernels": pd.DataFrame({"hyperparameter": hyperparameters(space.names), "value": kernel}),
            }
            for name, table in own.items():
                parts[name].append(table.assign(**dict(zip(QUANTITY, key, strict=True))))
        values = subject_values(tables)
        values = values.loc[:, values.columns.isin(emulator.quantities)]
        found = tell_apart(values, space, stream(seed, "confounds"))
    if reasons := select(tables["gates"], model="", passed=False)["reason"].unique().tolist():
        found["confounds"] = found["confounds"].assign(verdict="unresolved", reason="; ".join(reasons))
    return found | {
        name: pd.concat(parts[name] or [pd.DataFrame(columns=columns)], ignore_index=True)[columns]
        for name, columns in COLUMNS.items()
    }


class Map:
    """The methods of a `LinkResult` that need a crossed or sampled design."""

    settings: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    @cached_property
    def space(self) -> Space:
        """The factors' ranges and the design points."""
        if "design" not in self.settings:
            raise InputError('This needs a study with design = "crossed" or "sampled", such as atlas.')
        return Space.of(self.settings)

    @cached_property
    def emulator(self) -> Emulator:
        """The Gaussian processes behind `predict`, rebuilt from the tables."""
        return Emulator.of_estimates(self.space, self.tables["estimates"], self.tables["kernels"])

    def predict(
        self,
        settings: Mapping[str, Any] | pd.DataFrame,
        quantities: str | Sequence[str] = (),
        model: str | None = None,
        task: str | None = None,
    ) -> pd.DataFrame:
        """Predict scores and abstract parameters at new settings of the factors, without simulating.

        Parameters
        ----------
        settings : mapping or DataFrame
            A value or a list of values for each factor, as in ``{"dopamine": [0.5, 1.5]}``. A factor that is
            left out keeps the circuit's own value. Values outside the study's ranges are refused.
        quantities : str or sequence of str
            Names of scores or parameters; by default all.
        model, task : str, optional
            Keep to one of these.

        Returns
        -------
        DataFrame
            A row for each setting and quantity. ``estimate`` is the mean over healthy networks, with its
            ``se`` and its 95% interval from ``low`` to ``high``; ``subject_sd`` is how far single networks
            scatter about it; ``r2`` is the emulator's held-out R². ``unhealthy`` is the share of such
            networks at the nearest design points, and from one half on the estimates are left empty.
        """
        asked = self._complete(settings)
        x, parts = self.space.encode(asked), []
        for row in self._emulated(quantities, model, task).itertuples():
            key = tuple(getattr(row, column) for column in QUANTITY)
            surface, unhealthy = self.emulator.surface(key), self._unhealthy(str(row.task), x)
            mean, se = surface.predict(x)
            reach = half_width(se, np.inf)
            found = pd.DataFrame({"estimate": mean, "se": se, "low": mean - reach, "high": mean + reach})
            found["subject_sd"] = surface.spread(x)
            found.loc[unhealthy >= WITHHELD] = np.nan
            named = asked.assign(**dict(zip(QUANTITY, key, strict=True)))
            parts.append(pd.concat([named, found.assign(r2=row.r2, unhealthy=unhealthy)], axis=1))
        return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)

    def plot_sensitivity(self, model: str = "", task: str | None = None, ax: Axes | None = None) -> Figure:
        """Draw how far each factor moves each of a `model`'s parameters or, by default, each score."""
        labels = self._labels()
        rows = self._of(self.tables["links" if model else "score_links"], model, task)
        return map_plots.plot_sensitivity(rows, labels, self._title(rows), ax)

    def plot_interactions(
        self, quantity: str, model: str | None = None, task: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw a quantity's interaction for each pair of factors, with the curvatures on the diagonal."""
        row = self._one(quantity, model, task)
        rows = select(self.tables["interactions"], **row[QUANTITY])
        return map_plots.plot_interactions(rows, self._labels(), self._title(rows, quantity), ax)

    def plot_response(self, quantity: str, model: str | None = None, task: str | None = None) -> Figure:
        """Draw the emulated quantity against each factor, with the others at their middles.

        Each design point is drawn too, less what the emulator puts down to the other factors.
        """
        key = tuple(self._one(quantity, model, task)[QUANTITY])
        title = self._title(pd.DataFrame([key], columns=QUANTITY), quantity)
        return map_plots.plot_response(self.emulator.surface(key), self.space, self._labels(), title)

    def plot_confounds(self, ax: Axes | None = None) -> Figure:
        """Draw the cosine between each two factors' effects on behaviour, whitened by its noise."""
        return map_plots.plot_confounds(self._told("confounds"), self._labels(), ax)

    def plot_visibility(self, ax: Axes | None = None) -> Figure:
        """Draw each factor's d′ for one subject, and the part of it that the others cannot imitate."""
        return map_plots.plot_visibility(self._told("visibility"), self._labels(), ax)

    def plot_emulation(self, ax: Axes | None = None) -> Figure:
        """Draw the emulator's held-out R² beside the noise ceiling, for each quantity."""
        rows = self._emulated((), None, None).dropna(subset="r2")
        titles = [self._title(rows.loc[[index]], name) for index, name in names(rows).items()]
        return map_plots.plot_emulation(rows, titles, ax)

    def plot_held_out(
        self, quantity: str, model: str | None = None, task: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw each design point's mean against the prediction of an emulator that never saw it."""
        row = self._one(quantity, model, task)
        rows = select(self.tables["held_out"], **row[QUANTITY])
        return map_plots.plot_held_out(rows, self._title(rows, quantity), ax)

    def plot_design(self, ax: Axes | None = None) -> Figure:
        """Draw each design point as a line through its levels, marking those with unhealthy networks."""
        space, counts = self.space, self.tables["health"].groupby("condition").sum(numeric_only=True)
        return map_plots.plot_design(space, counts["n_unhealthy"] / counts["n_subjects"], self._labels(), ax)

    def _labels(self) -> dict[str, str]:
        return {name: self.settings["factors"][name]["label"] for name in self.space.names}

    def _title(self, rows: pd.DataFrame, quantity: str = "") -> str:
        task, model = rows[["task", "model"]].iloc[0]
        return f"{task}: " * (len(self.settings["tasks"]) > 1) + (f"{model} {quantity}".strip() or "scores")

    def _told(self, name: str) -> pd.DataFrame:
        if self.space and self.tables[name].empty:
            raise InputError(f"The table {name} is empty. It needs more subjects, or more factors.")
        return self.tables[name]

    @staticmethod
    def _of(table: pd.DataFrame, model: str, task: str | None) -> pd.DataFrame:
        table = select(table, model=pick("linked model", model, table["model"])) if model else table
        return select(table, task=pick("task", task, table["task"]))

    def _emulated(self, quantities: str | Sequence[str], model: str | None, task: str | None) -> pd.DataFrame:
        if self.space and (rows := self.tables["emulation"]).empty:
            raise InputError("Too few design points have healthy networks for anything to be emulated.")
        if task:
            rows = select(rows, task=pick("task", task, rows["task"]))
        if model is not None:
            rows = select(rows, model=model and pick("linked model", model, filter(None, rows["model"])))
        wanted = [quantities] if isinstance(quantities, str) else quantities
        chosen = [pick("score or parameter", name, names(rows)) for name in wanted]
        return rows[names(rows).isin(chosen)] if chosen else rows

    def _one(self, quantity: str, model: str | None, task: str | None) -> pd.Series:
        rows = self._emulated(quantity, model, task)
        pick("task", task, rows["task"])
        pick("model", model, rows["model"])
        return rows.iloc[0]

    def _complete(self, settings: Mapping[str, Any] | pd.DataFrame) -> pd.DataFrame:
        """Return a row for each setting asked for, with a checked value of every factor."""
        space, factors = self.space, self.settings["factors"]
        given = {name: np.ravel(values) for name, values in flatten(dict(settings)).items()}
        lengths = {len(values) for values in given.values()} - {1} or {1}
        if len(lengths) > 1 or not 0 < max(lengths) <= MAX_SETTINGS:
            raise InputError(
                f"Give each factor one value, or lists of one length, from 1 to {MAX_SETTINGS:,} values."
            )
        rests = {
            name: [factor["rest"]]
            for name, factor in factors.items()
            if factor["rest"] is not None and factor["range"][0] <= factor["rest"] <= factor["range"][1]
        }
        columns = {name: np.resize(values, max(lengths)) for name, values in (rests | given).items()}
        return space.check(pd.DataFrame(columns))

    def _unhealthy(self, task: str, x: np.ndarray) -> np.ndarray:
        health = select(self.tables["health"], task=task).set_index("condition")
        if not health["n_unhealthy"].any():
            return np.zeros(len(x))
        return self.space.nearby(health["n_unhealthy"] / health["n_subjects"], x)
