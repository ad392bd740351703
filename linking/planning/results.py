"""What `plan` and `distinguish` return: tables, plots and a report, all made from what a folder holds."""

import os
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.files import write_file
from crosslevel.core.folders import check, locked
from crosslevel.core.parameters import Parameter
from crosslevel.core.plotting import GREY, PALETTE, axes, colours, literal
from crosslevel.linking.report.page import Page
from crosslevel.linking.report.words import counted
from crosslevel.linking.results import Result
from crosslevel.linking.schema import pick
from crosslevel.linking.verdicts import select

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Out = str | os.PathLike | None
_SIZE = (4.6, 3.2)
_MOST_SHOWN = 15


def several(parameter: Parameter, values: Any, most: int, empty: bool = False) -> tuple[Any, ...]:
    """Return one value or several, checked and in rising order."""
    given = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not (not empty) <= len(given) <= most:
        raise InputError(f"Give from 1 to {most} values of {parameter.name}, not {len(given)}.")
    return tuple(sorted(set(map(parameter.check, given))))


def session(trials: Any, phase: Any) -> str:
    """Return where a session ends, as ``150 test trials``. An empty `phase` reads back as NaN."""
    return counted(trials, f"{phase} trial" if isinstance(phase, str) and phase else "trial")


class Planning(Result):
    """A result with a report, which is saved beside its tables."""

    @staticmethod
    def reserve(out: Out, settings: Mapping[str, Any], overwrite: bool, inputs: Sequence[Path]) -> None:
        """Refuse, before any work, a folder that could not be saved in."""
        if out is not None:
            check(out, settings, overwrite, inputs)

    @classmethod
    def made(
        cls,
        settings: Mapping[str, Any],
        tables: Mapping[str, pd.DataFrame],
        notes: Sequence[str],
        inputs: Sequence[Path],
        out: Out,
        overwrite: bool,
    ) -> Self:
        """Return a new result, saved in `out` if that is given."""
        result = cls(settings, {**tables, **({"left_out": pd.DataFrame({"note": notes})} if notes else {})})
        result.inputs = inputs
        if out is not None:
            result.save(out, overwrite)
        return result

    def page(self) -> Page:
        """Return the report as data: ``show()`` prints its findings, and ``html()`` gives the page."""
        from crosslevel.linking.report import planning

        return planning.PAGES[self.settings["command"]](self)

    def save(self, out: str | os.PathLike, overwrite: bool = False) -> Path:
        """Write ``run.json``, the tables and ``report.html``, and return the folder."""
        with locked(out):
            self.folder = super().save(out, overwrite)
            write_file(self.folder / "report.html", self.page().html())
        return self.folder

    def __repr__(self) -> str:
        page = self.page()
        return "\n".join([page.title, *(f"[{finding.tag}] {finding.text}" for finding in page.findings)])

    def _repr_html_(self) -> str:
        return self.page().html("notebook.html")


class PlanResult(Planning):
    """The plan of an experiment. ``docs/planning.md`` describes every column.

    Attributes
    ----------
    advice : DataFrame
        The design and measure that need the fewest subjects, and those that need the least time.
    task_designs : DataFrame
        Each task at each length, with its best measure.
    effect_sizes : DataFrame
        Every measure in every design, as if it had been named in advance.
    power_curves : DataFrame
        The power of those measures, and of each design's ``picked`` one, at each number of ``subjects``.
    """

    def plot_power(
        self, task: str | None = None, measure: str | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw power against subjects for each length of a task, by one `measure` or by each length's best.

        The longest session's 95% interval is shaded.
        """
        task = pick("task", task, self.power_curves["task"])
        rows = select(self.power_curves, task=task, picked=measure is None)
        rows = rows if measure is None else select(rows, measure=pick("measure", measure, rows["measure"]))
        ax, lengths = axes(ax, _SIZE), list(rows.groupby("trials"))
        for (trials, own), colour in zip(lengths, colours(len(lengths), ordered=True)[::-1], strict=True):
            name = literal(f"{session(trials, own['phase'].iloc[0])}: {own['measure'].iloc[0]}")
            ax.plot(own["subjects"], own["power"], "o-", ms=2.5, color=colour, label=name)
        ax.fill_between(own["subjects"], own["power_low"], own["power_high"], color=colour, alpha=0.15, lw=0)
        return _against_subjects(ax, task, ("Subjects in each condition", "Power"), self.settings["power"])

    def plot_effects(
        self, task: str | None = None, trials: int | None = None, ax: Axes | None = None
    ) -> Figure:
        """Draw the largest effects in a task, with their intervals. By default, in its longest session."""
        task = pick("task", task, self.effect_sizes["task"])
        rows = select(self.effect_sizes, task=task)
        trials = int(pick("number of trials", str(trials or rows["trials"].max()), map(str, rows["trials"])))
        rows = select(rows, trials=trials).sort_values("effect", key=np.abs).tail(_MOST_SHOWN)
        ax, places = axes(ax, (_SIZE[0], 1.1 + 0.2 * len(rows))), np.arange(len(rows))
        shades = np.where(rows["clear"], PALETTE[0], GREY).tolist()
        ax.axvline(0, color=GREY, lw=0.8)
        ax.hlines(places, rows["low"], rows["high"], colors=shades, lw=1.4)
        ax.scatter(rows["effect"], places, s=18, c=shades)
        ax.set_yticks(places, [literal(textwrap.fill(name, 40)) for name in rows["measure"]])
        ax.set_xlabel("Effect (standard deviations)")
        ax.set_title(literal(f"{task}, {session(trials, rows['phase'].iloc[0])}"), fontsize=9.5, loc="left")
        return ax.figure  # type: ignore[return-value]


class DistinctionResult(Planning):
    """Whether candidate variables can be told apart. ``docs/planning.md`` describes every column.

    Attributes
    ----------
    separation : DataFrame
        For each design, ``snr`` and number of ``trials``: the hardest candidate, and the subjects needed.
    signal_correlations : DataFrame
        Between each pair of candidates' predicted signals.
    identification : DataFrame
        The ``rate`` at which each candidate is ``picked`` when each is ``true``.
    """

    @property
    def snr(self) -> float:
        """The middle one of the ratios of signal to noise, which the findings and plots use by default."""
        return self.settings["snr"][(len(self.settings["snr"]) - 1) // 2]

    def plot(self, design: str | None = None, snr: float | None = None, ax: Axes | None = None) -> Figure:
        """Draw how often each candidate is picked when it is the true one, in a design's longest session."""
        design = pick("design", design, self.identification["design"], first=True)
        ratios = {f"{ratio:g}": ratio for ratio in self.settings["snr"]}
        rows = select(
            self.identification, design=design, snr=ratios[pick("snr", f"{snr or self.snr:g}", ratios)]
        )
        rows, ax = select(rows[rows["true"] == rows["picked"]], trials=rows["trials"].max()), axes(ax, _SIZE)
        for name, own in rows.groupby("true", sort=False):
            ax.plot(own["subjects"], own["rate"], "o-", ms=2.5, label=literal(name))
        return _against_subjects(ax, design, ("Subjects", "Picked when it is true"), self.settings["target"])


def _against_subjects(ax: Axes, title: str, labels: tuple[str, str], target: float) -> Figure:
    from matplotlib.ticker import LogLocator

    ax.axhline(target, color=GREY, lw=0.8, ls="--")
    ax.set(xscale="log", ylim=(0, 1.03), xlabel=labels[0], ylabel=labels[1])
    ax.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
    ax.minorticks_off()
    ax.set_title(literal(textwrap.fill(title, 50)), fontsize=9.5, loc="left")
    ax.legend(frameon=False, fontsize="x-small")
    return ax.figure  # type: ignore[return-value]
