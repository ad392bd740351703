"""What `simulate` and `link` return: tables, plots and a report, all made from what a result folder holds."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from crosslevel import circuits
from crosslevel.core.errors import InputError
from crosslevel.core.files import write_file
from crosslevel.core.folders import OUTPUTS, Extends, as_saved, check_whole, locked, publish, read_run
from crosslevel.core.names import load, unknown
from crosslevel.core.plotting import axes, literal
from crosslevel.core.tables import Tables, read_table
from crosslevel.linking import mechanism_plots, plots
from crosslevel.linking.behaviour import healthy, of_healthy
from crosslevel.linking.maps import Map
from crosslevel.linking.networks import RECORDED
from crosslevel.linking.overlay import mean_trace
from crosslevel.linking.report.page import Page
from crosslevel.linking.schema import pick
from crosslevel.linking.verdicts import names, select
from crosslevel.tasks import TASKS, Task, get_task
from crosslevel.tasks.plots import plot_curves

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_WORDS = ("model", "term", "manipulation", "other", "condition", "versus", "verdict", "reason", "source")
"""Columns in which an empty cell is empty text."""
_KINDS = {
    "distinguish": "crosslevel.linking.planning.results:DistinctionResult",
    "plan": "crosslevel.linking.planning.results:PlanResult",
    "infer": "crosslevel.linking.inverse.results:InferenceResult",
    "link": "crosslevel.linking.results:LinkResult",
    "simulate": "crosslevel.linking.results:SimulationResult",
}
"""The class as which each command's folder reopens. It is given the settings and the tables."""


class Result(Tables):
    """The tables of one run. Each is an attribute, and a CSV file of the same name once saved.

    Attributes
    ----------
    settings : dict
        As in ``run.json``.
    tables : dict of DataFrame
    folder : Path or None
        Where it was saved, or read from.
    """

    folder: Path | None = None

    def __init__(
        self, settings: Mapping[str, Any], tables: Mapping[str, pd.DataFrame], circuit: Any = None
    ) -> None:
        self.settings, self.tables, self.notes = as_saved(settings), dict(tables), []
        self.saved = tuple(tables)
        self._circuit = circuit

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(str(unknown("table", name, tables)))
        return tables[name]

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self.tables)]

    def shown(self) -> dict[str, pd.DataFrame]:
        return {name: table.head() for name, table in self.tables.items()}


class SimulationResult(Result):
    """Groups of circuits or models that did a task.

    Attributes
    ----------
    trials, scores, curves : DataFrame
        For each subject. ``unhealthy`` is 1 for a network with a problem.
    estimates : DataFrame
        Each condition's mean with its 95% interval, over healthy networks.
    design : DataFrame
        What differs between conditions.
    rates, problems : DataFrame
        For circuits: each network's mean firing rates in Hz, and a sentence for each problem.
    activity : DataFrame
        For circuits: each network's stimulus-locked rates in Hz, over the trials still undecided.
    """

    def page(self) -> Page:
        """Return the report as data: ``show()`` prints its findings, and ``html()`` gives the page."""
        from crosslevel.linking.report.simulation import page

        return page(self)

    def __repr__(self) -> str:
        page = self.page()
        return "\n".join([page.title, *(f"[{finding.tag}] {finding.text}" for finding in page.findings)])

    def _repr_html_(self) -> str:
        return self.page().html("notebook.html")

    def save(self, out: str | os.PathLike, overwrite: bool = False) -> Path:
        """Write ``run.json``, the tables and ``report.html``, and return the folder."""
        return self.publish(out, overwrite)

    def publish(
        self, out: str | os.PathLike, overwrite: bool = False, extends: Extends | None = None
    ) -> Path:
        """As `save`, but also over an earlier run that `extends` accepts, whose results are kept."""
        with locked(out):
            self.folder = publish(out, self.settings, self._writers(), overwrite, self.inputs, extends)
            write_file(self.folder / "report.html", self.page().html())
        return self.folder

    def places(self, factor: str | None = None) -> dict[str, float] | list[str]:
        """Return the level of a swept `factor` in each of its conditions, or else all the conditions."""
        factors = self.settings.get("factors")
        return factors[pick("factor", factor, factors)]["levels"] if factors else list(self.design.condition)

    def recording(self, condition: str | None = None, task: str | None = None) -> Any:
        """Return the `crosslevel.circuits.Recording` of a condition's first network."""
        if "recording/epochs" not in self.tables:
            raise InputError("Nothing was recorded. Run a circuit with record=10, or --record 10.")
        epochs = self.tables["recording/epochs"]
        task = pick("recorded task", task, epochs["task"], first=True)
        condition = pick("recorded condition", condition, select(epochs, task=task)["condition"], first=True)
        parts = (
            select(self.tables[f"recording/{name}"], task=task, condition=condition) for name in RECORDED
        )
        keys = ["task", "subject", "condition"]
        return circuits.Recording(*(part.drop(columns=keys).reset_index(drop=True) for part in parts))

    @property
    def circuit(self) -> Any:
        """The circuit, or None. Reopening a folder never imports a user's own."""
        known = self.settings.get("circuit", {})
        if self._circuit is None and known.get("bundled") and known["name"] in circuits.CIRCUITS:
            self._circuit = circuits.get_circuit(known["name"])
        return self._circuit

    def task(self, label: str | None = None) -> Task | None:
        """Return a task with its settings, or None if it is a user's own, which is never imported."""
        known = self.settings["tasks"][pick("task", label, self.settings["tasks"])]
        if known["name"] not in TASKS:
            return None
        declared = get_task(known["name"]).settings
        return get_task(known["name"], **{k: v for k, v in known["given"].items() if k in declared})

    def healthy_trials(self, task: str | None = None, factor: str | None = None) -> pd.DataFrame:
        """Return the healthy subjects' trials of one task, in the conditions of one sweep or in all."""
        trials = select(healthy(self.trials), task=pick("task", task, self.settings["tasks"]))
        return trials[trials["condition"].isin(list(self.places(factor)))]

    def plot_chart(
        self, chart: str, task: str | None = None, factor: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw one of a bundled task's `Task.charts`, such as ``"quantile-probability"``."""
        if (found := self.task(task)) is None:
            raise InputError("This task is not bundled. Draw it with its own plot(result.trials, chart=...).")
        return found.plot(self.healthy_trials(task, factor), ax, chart)

    def plot_activity(
        self, population: str, task: str | None = None, factor: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw a population's stimulus-locked rate in each condition, over the trials still undecided."""
        if "activity" not in self.tables:
            raise InputError("There is no activity. It needs a circuit, and a task with responses.")
        rows = of_healthy(self.activity, self.healthy_trials(task, factor))
        rows = select(rows, population=pick("population", population, rows["population"]))
        short, across = self._short(factor)
        traces = {short[str(name)]: mean_trace(own) for name, own in rows.groupby("condition", sort=False)}
        label = self._of_task(f"Rate of {population} (Hz)", pick("task", task, self.settings["tasks"]))
        return mechanism_plots.plot_activity(traces, (across, label.replace(": ", ":\n")), bool(across), ax)

    def plot_score(
        self,
        score: str,
        task: str | None = None,
        factor: str | None = None,
        predicted: bool = False,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw a score's mean and 95% interval in each condition; if `predicted`, with the fitted models'."""
        task = pick("task", task, self.settings["tasks"])
        means = select(self.estimates, task=task, model="")
        series = {"circuit": select(means, parameter=pick("score", score, means["parameter"]))}
        if predicted and "predictions" in self.tables:
            models = select(self.predictions, task=task).groupby("model", sort=False)
            series |= {str(model): select(rows, parameter=score) for model, rows in models}
        name = known.caption(score) if (known := self.task(task)) else score
        return self._plot(series, factor, self._of_task(name, task), False, ax)

    def plot_curves(
        self,
        curve: str | None = None,
        task: str | None = None,
        factor: str | None = None,
        model: str | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw mean learning curves with standard errors: all of them, or one `curve`.

        With a `model`, the conditions are averaged and its simulation is laid over them, dashed.
        A curve ends where fewer than a quarter of the subjects are left, as after training to a criterion.
        """
        task = pick("task", task, self.settings["tasks"])
        x, y = self.settings["tasks"][task]["curve_labels"]
        places, ax = self.places(factor), axes(ax, (4.4, 2.9))

        def chosen(table: pd.DataFrame) -> pd.DataFrame:
            table = select(table[table["condition"].isin(list(places))], task=task)
            table = table if curve is None else select(table, curve=pick("curve", curve, table["curve"]))
            counts = table.groupby(["curve", "x"])["value"].transform("size")
            table = table[counts >= counts.groupby(table["curve"]).transform("max") / 4]
            if model is None and curve is not None:  # one line for each condition, under its name alone
                table = table.assign(curve=table["condition"])
            return table if model is curve is None else table.assign(condition="all")

        figure = plot_curves(chosen(healthy(self.curves)), (x, y), ax)
        if model is not None:
            fitted = self.tables.get("predicted_curves", pd.DataFrame({"model": []}))
            fitted = select(fitted, model=pick("fitted model", model, fitted["model"]))
            plot_curves(chosen(fitted), (x, y), ax, overlay=True)
        title = self._of_task(curve or model or "", task)
        ax.set_title(literal(title.replace(": ", ":\n", len(title) > 20)), fontsize=9.5, loc="left")
        return figure

    def _short(self, factor: str | None) -> tuple[dict[str, str], str]:
        """Return each condition's level as text and the factor's label or, in a comparison, their names."""
        places, factors = self.places(factor), self.settings.get("factors", {})
        if isinstance(places, list):
            return {name: name for name in places}, ""
        label = factors[pick("factor", factor, factors)]["label"]
        return {name: f"{level:g}" for name, level in places.items()}, label

    def _of_task(self, text: str, task: str) -> str:
        return f"{task}: {text}".removesuffix(": ") if len(self.settings["tasks"]) > 1 else text

    def _plot(self, series: dict, factor: str | None, label: str, line: bool, ax: Axes | None) -> Figure:
        return plots.plot_estimates(series, self.places(factor), (self._short(factor)[1], label), line, ax)


class LinkResult(SimulationResult, Map):
    """A study. ``docs/studies.md`` describes every table.

    Attributes
    ----------
    links, score_links : DataFrame
        For a sweep, the slope of each model parameter, with its verdict, and of each score.
    contrasts : DataFrame
        For a comparison, the difference between each pair of conditions.
    expectations, dissociations, gates : DataFrame
    parameters, fits, comparison, predictions, recovery, recovery_summary, people : DataFrame
        If the study has models.
    accounts, account_parameters, overlay, matches : DataFrame
        If it has accounts, or an overlay.
    ranking, post_hoc, simulation, generalization : DataFrame
        If it judges its models by those checks. Each check also has a summary by condition.
    interactions, visibility, confounds, combinations, emulation, held_out, kernels, health : DataFrame
        If its design is crossed or sampled. It can then `predict`.
    """

    def page(self) -> Page:
        from crosslevel.linking.report.study import page

        return page(self)

    def plot_parameter(
        self,
        parameter: str,
        model: str | None = None,
        task: str | None = None,
        factor: str | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw a parameter, such as ``"rho[phase=test]"``, in each condition, with its 95% interval."""
        from crosslevel.abstractions.plots import in_units

        rows = self._of_model(self.estimates[self.estimates["model"] != ""], model, task, parameter)
        first = rows.iloc[0]
        named = self.settings["models"][first["model"]]["name"], first["parameter"], first["term"]
        label = self._of_task(in_units(f"{first['model']} {parameter}", *named), first["task"])
        return self._plot({"circuit": rows}, factor, label, True, ax)

    def plot_links(
        self,
        model: str | None = None,
        task: str | None = None,
        factor: str | None = None,
        ax: Axes | None = None,
    ) -> Figure:
        """Draw how far each of a model's parameters moves across a sweep, in units of its margin."""
        rows = self._of_model(self.links, model, task)
        factor = pick("factor", factor, rows["manipulation"])
        title = f"{rows['model'].iloc[0]} against {self.settings['factors'][factor]['label']}"
        title = self._of_task(title, rows["task"].iloc[0])
        return plots.plot_changes(select(rows, manipulation=factor), title, ax)

    def plot_recovery(
        self, parameter: str, model: str | None = None, task: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw a parameter's recovered values against the true ones, a point for each simulated group."""
        rows = self._of_model(self.recovery, model, task, parameter)
        r = self._of_model(self.recovery_summary, model, task, parameter)["recovery"].iloc[0]
        return plots.plot_recovery(rows, f"{parameter}\nr = {r:.2f}", ax)

    def plot_accounts(
        self, task: str | None = None, factor: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw how far each account's AIC lies above the best, with its 95% interval."""
        rows = self._of_factor("accounts", factor)
        return mechanism_plots.plot_accounts(select(rows, task=pick("task", task, rows["task"])), ax)

    def plot_overlay(self, factor: str | None = None) -> Figure:
        """Draw each condition's fitted bound over its neural trace, with a panel for each."""
        rows = self._of_factor("overlay", factor)
        return mechanism_plots.plot_overlay(rows, f"Mean {self.rate_label(rows['population'].iloc[0])} (Hz)")

    def plot_matches(self, factor: str | None = None, ax: Axes | None = None) -> Figure:
        """Draw the distance of every condition's bound from every condition's neural trace."""
        return mechanism_plots.plot_matches(self._of_factor("matches", factor), *self._short(factor), ax)

    def rate_label(self, population: str) -> str:
        """Return, in words, what the overlay sets the bound against."""
        return f"rate of {population}" + " × the level" * self.settings["study"]["overlay"]["weighted"]

    def _of_factor(self, name: str, factor: str | None) -> pd.DataFrame:
        if not len(table := self.tables.get(name, pd.DataFrame())):
            raise InputError(f"This study has no {name}.")
        return select(table, manipulation=pick("factor", factor, table["manipulation"]))

    @staticmethod
    def _of_model(
        table: pd.DataFrame, model: str | None, task: str | None, parameter: str = ""
    ) -> pd.DataFrame:
        table = select(table, model=pick("linked model", model, table["model"]))
        table = select(table, task=pick("task", task, table["task"]))
        return table[names(table) == pick("parameter", parameter, names(table))] if parameter else table


def reopen(folder: str | os.PathLike) -> Result:
    """Read a result folder back. Only JSON and CSV files are read, and no code named in them is run.

    Returns
    -------
    Result
        A `LinkResult` or `SimulationResult` if the folder is one of those; otherwise just its tables.
    """
    folder = Path(folder).expanduser()
    check_whole(folder, run := read_run(folder))
    files = [
        folder / name for name in OUTPUTS if name.endswith(".csv") and name not in run.get("foreign", {})
    ]
    files += [folder / "recording" / f"{name}.csv" for name in RECORDED]
    tables = {
        file.relative_to(folder).with_suffix("").as_posix(): _read(file) for file in files if file.is_file()
    }
    if repr(read_run(folder)) != repr(run):
        raise InputError(f"Another run changed {folder} while it was read. Open it again.")
    command = run["settings"].get("command")
    kind = load("result", command, _KINDS) if command in list(_KINDS) else Result
    result = kind(run["settings"], tables)
    result.folder = folder
    return result


def _read(file: Path) -> pd.DataFrame:
    try:
        table = read_table(file)
    except ValueError as error:
        raise InputError(f"{file} is damaged: {error}. Repeat the command that made the folder.") from None
    return table.assign(**{name: table[name].astype(object).fillna("") for name in _WORDS if name in table})
