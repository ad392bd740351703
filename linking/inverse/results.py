"""What `infer` returns."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosslevel.core.errors import InputError
from crosslevel.core.files import write_file
from crosslevel.core.folders import locked
from crosslevel.linking.inverse import plots
from crosslevel.linking.report.page import Page
from crosslevel.linking.results import Result
from crosslevel.linking.schema import pick
from crosslevel.linking.verdicts import select

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class InferenceResult(Result):
    """The circuit settings that would produce some people's behaviour. ``docs/inverse.md`` has the columns.

    Attributes
    ----------
    individuals, groups : DataFrame
        Each factor's estimate, intervals and verdict, for each person in each condition, and each condition.
    differences : DataFrame
        Each condition less the reference.
    posterior : DataFrame
        Draws of every factor. ``subject`` is empty for a condition.
    measures, outside : DataFrame
        Everyone's scores and fitted parameters, and those for which an answer was withheld.
    calibration, held_out : DataFrame
        The same inference on the study's own networks: in sum, and one by one.
    """

    def page(self) -> Page:
        """Return the report as data: ``show()`` prints its findings, and ``html()`` gives the page."""
        from crosslevel.linking.report.inverse import page

        return page(self)

    def __repr__(self) -> str:
        return "\n".join(f"[{finding.tag or 'note'}] {finding.text}" for finding in self.page().findings)

    def _repr_html_(self) -> str:
        return self.page().html("notebook.html")

    def save(self, out: str | os.PathLike, overwrite: bool = False) -> Path:
        """Write ``run.json``, the tables and ``report.html``, and return the folder."""
        with locked(out):
            self.folder = super().save(out, overwrite)
            write_file(self.folder / "report.html", self.page().html())
        return self.folder

    def plot_posterior(
        self, parameter: str | None = None, subject: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw a factor's posterior in each condition over its prior: the group's, or one `subject`'s."""
        name, factor = self._factor(parameter)
        draws = self.posterior.dropna(subset=name).fillna({"subject": ""})
        who = "" if subject is None else pick("subject", str(subject), self.individuals["subject"])
        if (draws := select(draws, subject=who)).empty:
            raise InputError("The answer was withheld, so there is no posterior. See plot_measures().")
        return plots.plot_posterior(
            dict(list(draws.groupby("condition", sort=False)[name])), factor, self._conditions, ax
        )

    def plot_individuals(self, parameter: str | None = None, ax: Axes | None = None) -> Figure:
        """Draw each person's estimate of a factor, with its 90% interval."""
        name, factor = self._factor(parameter)
        rows = select(self.individuals, parameter=name).dropna(subset="estimate")
        return plots.plot_individuals(rows, factor, self._conditions, ax)

    def plot_measures(self, parameter: str | None = None, ax: Axes | None = None) -> Figure:
        """Draw where each person's measures lie among those of the networks that vary in a factor."""
        name, factor = self._factor(parameter or next(iter(self.settings["factors"])))
        rows = select(self.measures, manipulation=factor["manipulation"])
        return plots.plot_measures(
            rows, select(self.calibration, parameter=name)["limit"].iloc[0], self._conditions, ax
        )

    def plot_calibration(self, parameter: str | None = None, ax: Axes | None = None) -> Figure:
        """Draw held-out networks' estimates of a factor against the truth."""
        name, factor = self._factor(parameter)
        return plots.plot_calibration(select(self.held_out, parameter=name), factor, ax)

    @property
    def _conditions(self) -> list[str]:
        return list(self.groups["condition"].unique())

    def _factor(self, parameter: str | None) -> tuple[str, dict[str, Any]]:
        name = pick("parameter", parameter, self.settings["factors"])
        return name, self.settings["factors"][name]
