"""What a fit returns."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.abstractions import contrasts, summaries
from crosslevel.abstractions.design import Design, label
from crosslevel.abstractions.simulation import replay
from crosslevel.abstractions.uncertainty import Solution
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.parameters import Parameter
from crosslevel.core.seeds import stream
from crosslevel.core.tables import Tables, write_table
from crosslevel.tasks.reading import Reading

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from crosslevel.abstractions.fitting import Fitter
    from crosslevel.abstractions.judging import Judgement

_DRAWS = Parameter("n", 200, 1, 100_000)
_DRAW_COLUMNS = ["condition", "model", "parameter", "term", "replicate", "value", "pooled", "n_subjects"]


class FitResult(Tables):
    """Fitted models.

    Attributes
    ----------
    parameters : DataFrame
        ``subject, condition, model, parameter, term, estimate, low, high``, for every free term and derived
        quantity. ``subject`` is empty for a shared value, and ``low`` and ``high`` bound a 95% interval.
    fits : DataFrame
        ``subject, condition, model, log_likelihood, n_trials, aic, bic, n_parameters, n_subjects,
        chance_log_likelihood, perfect_log_likelihood, pseudo_r2, converged``. A model that shares parameters
        has one row for each condition, with ``subject`` empty. A fit by ep-abc adds ``log_evidence``.
    trials : DataFrame
        The trials as they were read.
    task : Task
    notes : list of str
        What was assumed in reading, and any doubts about the fit.
    settings : dict
        Everything that decided the result.
    checks : Judgement or None
        The checks that were run with the fit. For others, call `judge`.
    """

    saved: tuple[str, ...] = ("parameters", "group", "differences", "fits", "comparison", "trials")
    warnings: Sequence[str] = ()
    checks: Judgement | None = None
    fitter: Fitter

    def __init__(self, reading: Reading, solutions: Sequence[Solution], settings: dict[str, Any]) -> None:
        self.trials, self.task, self.inputs, self.settings = (
            reading.trials,
            reading.task,
            reading.files,
            settings,
        )
        self.reading, self.solutions = (
            reading,
            {s.estimator.likelihood.design.model.name: s for s in solutions},
        )
        self.designs: dict[str, Design] = {
            name: s.estimator.likelihood.design for name, s in self.solutions.items()
        }
        self.parameters = pd.concat(map(summaries.parameter_table, solutions), ignore_index=True)
        self.fits = pd.concat(map(summaries.fit_table, solutions), ignore_index=True)
        self.notes = [*reading.notes, *(note for name in self.solutions for note in self._doubts(name))]

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Each model's totals, best AIC first."""
        return summaries.compare(self.fits)

    @cached_property
    def group(self) -> pd.DataFrame:
        """Each quantity's mean over the subjects of a condition, or its shared value, with a 95% interval."""
        return summaries.group_table(self.parameters, self.fits)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each condition's estimates less the first's, with 95% intervals: see `differences`."""
        return contrasts.differences(self.parameters)

    @property
    def summary(self) -> pd.DataFrame:
        """Each quantity by condition: its one estimate and interval, or the median and quartiles."""
        keys, table = ["model", "parameter", "term", "condition"], self.parameters
        groups = table.groupby(keys, sort=False)
        single, values = groups["subject"].count() <= 1, groups["estimate"]
        columns = {
            "estimate": values.median(),
            "low": groups["low"].first().where(single, values.quantile(0.25)),
            "high": groups["high"].first().where(single, values.quantile(0.75)),
            "range": single.map({True: "95% interval", False: "quartiles"}),
        }
        return pd.DataFrame(columns).reset_index()

    def shown(self) -> dict[str, pd.DataFrame]:
        tables = {"Models": self.comparison, "Parameters": self.summary}
        if self.settings.get("formulas") and (self.summary["range"] == "quartiles").any():
            tables["Means over subjects, with 95% intervals"] = self.group
        return tables

    def save(self, out: str | os.PathLike, overwrite: bool = False) -> Path:
        with self.saving(out, overwrite) as folder:
            for name, table in self.checks.tables.items() if self.checks else ():
                write_table(table, folder / f"{name}.csv")
        return folder

    def judge(self, checks: str | Sequence[str] = "default", **options: Any) -> Judgement:
        """Run checks of the models by name: see `crosslevel.abstractions.judging.judge`."""
        from crosslevel.abstractions.judging import judge

        return judge(self, checks, **options)

    def export_regressors(
        self,
        out: str | os.PathLike,
        onset: str | Mapping[str, str],
        duration: float | str = 1.0,
        scan_run: str | None = None,
        centre: bool = False,
        model: str | None = None,
        overwrite: bool = False,
    ) -> pd.DataFrame:
        """Write each subject's `latents` as BIDS events and FSL three-column files, and return their index.

        Parameters
        ----------
        out : path
            A folder, which gets one for each model.
        onset : str or mapping
            The column of onsets, in seconds; or one for each latent variable, with any others' under ``""``.
        duration : float or str
            Seconds, or their column.
        scan_run : str, optional
            The column with each of whose values the scanner's clock restarts. It also does with each session.
        centre : bool
            Subtract each variable's mean within each file.
        model : str, optional
            By default all.
        overwrite : bool
        """
        from crosslevel.abstractions.judging.imaging import Events

        models = list(self._chosen(model))
        events = Events.of(self.reading, [self.designs[m] for m in models], onset, duration, scan_run, centre)
        return events.write(self, Path(out).expanduser(), models, overwrite)

    def latents(self, model: str | None = None) -> pd.DataFrame:
        """Return the trials with their ``log_likelihood`` and latent variables, for one ``model`` or all.

        Values and weights are those of the chosen option before learning from the trial. A column of the
        trials that has such a name is kept as ``file_NAME``.
        """
        found = [
            {"model": name} | s.estimator.likelihood.latents(s.z) for name, s in self._chosen(model).items()
        ]
        trials = self.trials.rename(columns={name: f"file_{name}" for own in found for name in own})
        return pd.concat([trials.assign(**own) for own in found], ignore_index=True)

    def simulate(self, seed: int = 0, model: str | None = None) -> pd.DataFrame:
        """Return fresh trials of each subject, simulated at their estimates, for one ``model`` or all.

        A model that does not learn responds anew to the trials that were fitted. Any other does the task
        afresh, and replays the columns that the task lacks.
        """
        tables = []
        for name, solution in self._chosen(model).items():
            design = solution.estimator.likelihood.design
            values = design.values(solution.z)[0]
            tables.append(replay(design, self.task, values, self.trials, seed).assign(model=name))
        return pd.concat(tables, ignore_index=True)

    def draws(self, n: int = 200, seed: int = 0, exact: bool = False) -> pd.DataFrame:
        """Return bootstrap draws of the shared estimates, resampling subjects within each condition.

        Parameters
        ----------
        n : int
        seed : int
        exact : bool
            Refit each resample. By default each is one Newton step from the estimate, which is far quicker.

        Returns
        -------
        DataFrame
            ``condition, model, parameter, term, replicate, value``, with the estimate itself in ``pooled``,
            and ``n_subjects``. One replicate is the same resample for every quantity and model.
        """
        n, tables = _DRAWS.check(n), []
        for name, solution in self.solutions.items():
            likelihood = solution.estimator.likelihood
            quantities = likelihood.design.quantities()
            for group in solution.groups if solution.n_shared else ():
                condition, first = likelihood.units["condition"].iloc[group[0]], group[:1]
                picks = stream(seed, condition, "draws").integers(len(group), size=(n, len(group)))
                z = np.tile(solution.z[first], (n, 1))
                z[:, : solution.n_shared] = solution.resample(group, picks, exact)
                table = quantities.assign(pooled=summaries.estimates(solution, solution.z[first], first)[0])
                table = table.merge(pd.DataFrame({"replicate": range(n)}), how="cross")
                table["value"] = summaries.estimates(solution, z, first).T.ravel()
                tables.append(
                    table[table["shared"]].assign(condition=condition, model=name, n_subjects=len(group))
                )
        if not tables:
            raise InputError("Draws are of shared estimates, and this fit has none. Use pooled or shared.")
        return pd.concat(tables, ignore_index=True)[_DRAW_COLUMNS]

    def plot_parameters(self, model: str | None = None) -> Figure:
        """Draw the estimates of `model`, by default the best by AIC, with a panel for each quantity."""
        from crosslevel.abstractions.plots import plot_parameters

        return plot_parameters(self.parameters[self.parameters["model"] == self._one(model)])

    def plot_differences(self, model: str | None = None) -> Figure:
        """Draw the `differences` between conditions in `model`, by default the best by AIC."""
        return contrasts.plot_differences(self.differences[self.differences["model"] == self._one(model)])

    def trajectories(self, model: str | None = None, **options: Any) -> pd.DataFrame:
        """Return a Bayesian accumulator's decision variables at each ``condition``'s mean estimates.

        The `options` (``feature, duration, trials, seed``) and the table are those of `trajectories`.
        """
        from crosslevel.abstractions.observer import group_trajectories

        return group_trajectories(self.solutions[self._one(model)], **options)

    def plot_trajectories(self, model: str | None = None, **options: Any) -> Figure:
        """Draw `trajectories`, with and without the bound, in a colour for each condition."""
        from crosslevel.abstractions.observer import plot_trajectories

        return plot_trajectories(self.trajectories(model, **options))

    def plot_comparison(self, ax: Axes | None = None) -> Figure:
        """Draw how far each model's AIC and BIC lie above the best."""
        from crosslevel.abstractions.plots import plot_comparison

        return plot_comparison(self.comparison, ax)

    def plot(
        self, model: str | None = None, ax: Axes | None = None, seed: int = 0, chart: str | None = None
    ) -> Figure:
        """Draw the observed behaviour and, dashed, what `model` (by default the best) simulates.

        `chart` is one of the task's, such as ``"quantile-probability"``. By default it is the distributions
        of response times for a model of them, and otherwise the learning curves.
        """
        from crosslevel.abstractions.plots import plot_prediction

        model = self._one(model)
        if chart is None and self.designs[model].model.timed:
            chart = "distributions"
        return plot_prediction(self.task, self.trials, self.simulate(seed, model), model, ax, chart)

    def _one(self, model: str | None) -> str:
        return next(iter(self._chosen(model or self.comparison["model"].iloc[0])))

    def _chosen(self, model: str | None) -> dict[str, Solution]:
        if model is not None and model not in self.solutions:
            raise unknown("fitted model", model, self.solutions)
        return {name: solution for name, solution in self.solutions.items() if model in (None, name)}

    def _doubts(self, name: str) -> list[str]:
        fits, table = (t[t["model"] == name] for t in (self.fits, self.parameters))
        declared = {t.key: t.parameter for t in self.designs[name].free}
        notes = [f"{name}: {failure}" for failure in self.solutions[name].failures()]
        if not notes and (failed := (~fits["converged"]).sum()):
            notes.append(
                f"{name}: {failed} of {len(fits)} fits did not converge. Try more starts, or fix a parameter."
            )
        if poor := (fits["aic"] >= -2 * fits["chance_log_likelihood"]).sum():
            notes.append(
                f"{name}: {poor} of {len(fits)} fits are no better than chance by AIC, so their "
                "estimates mean little."
            )
        for (parameter, term), values in table.groupby(["parameter", "term"], sort=False)["estimate"]:
            key = label(str(parameter), str(term))
            start = f"{name}: {key}"
            if empty := values.isna().sum():
                notes.append(
                    f"{start} is left empty in {empty} of {len(values)} fits, where no trial bears on it."
                )
            p: Any = declared.get(key)
            if p and (edge := (np.minimum(values - p.low, p.high - values) < p.margin / 100).sum()):
                remedy = "Use method map, or pool" if self.settings["method"] == "ml" else "Fix it, or pool"
                notes.append(
                    f"{start} is at a bound in {edge} of {len(values)} fits, where its interval is "
                    f"rough. {remedy} subjects."
                )
        return notes
