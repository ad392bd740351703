"""The explorer's Bokeh figures. Each is built once, and `show` replaces its data."""

from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, Range1d
from bokeh.plotting import figure
from bokeh.transform import dodge, linear_cmap

from crosslevel.core.plotting import GREY, INK, PALETTE
from crosslevel.linking.explorer.readings import BIN, Activity, Behaviour
from crosslevel.linking.explorer.setups import ROWS, TRACED
from crosslevel.linking.report.words import interval

INTERVAL = ["estimate", "low", "high"]


class Chart:
    """A figure without tools, in the style of the reports, and the data sources that it draws."""

    def __init__(self, name: str, x: str, y: str, height: int = 220, **options: Any) -> None:
        options = {"x_range": Range1d(0, 1), "y_range": Range1d(0, 1)} | options
        self.figure: Any = figure(
            name=name, height=height, sizing_mode="stretch_width", tools="", toolbar_location=None, **options
        )
        self.figure.update(outline_line_color=None, min_border_right=12)
        self.figure.title.update(text_font_size="12px", text_font_style="normal", text_color=INK)
        self.figure.grid.visible = False
        self.figure.xaxis.axis_label, self.figure.yaxis.axis_label = x, y
        for axis in self.figure.axis:
            axis.update(axis_label_text_font_style="normal", axis_label_text_font_size="12px")
            axis.update(axis_line_color=GREY, major_tick_line_color=GREY, minor_tick_line_color=None)
        self.sources: dict[str, ColumnDataSource] = {}

    def source(self, name: str, *columns: str) -> ColumnDataSource:
        """Return a new, empty source."""
        self.sources[name] = ColumnDataSource(
            {column: [] for column in columns}, name=f"{self.figure.name}.{name}"
        )
        return self.sources[name]

    def fill(self, name: str, table: Any) -> None:
        """Give a source its columns of a table, or empty it for None."""
        source = self.sources[name]
        source.data = {column: [] if table is None else np.asarray(table[column]) for column in source.data}

    def cover(self, *columns: str, margin: float = 0.06, zero: bool = False) -> None:
        """Set the vertical range to hold those columns of every source, and perhaps `zero`."""
        data = [source.data.get(column, []) for source in self.sources.values() for column in columns]
        values = np.hstack([[0.0] * zero, *(part for column in data for part in column)])
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        room = margin * (high - low or 1)
        self.figure.y_range.update(start=float(low and low - room), end=float(high + room))

    def points(self, name: str, x: Any, colour: str, marker: str, hollow: bool = False) -> Any:
        """Draw a new source's estimates with their intervals, and return the renderer of the points."""
        source = self.source(name, "x", *INTERVAL)
        self.figure.segment(x, "low", x, "high", source=source, color=colour, line_width=1.5)
        fill = "white" if hollow else colour
        return self.figure.scatter(
            x, "estimate", 8, marker=marker, source=source, color=colour, fill_color=fill
        )


class Raster(Chart):
    """The spikes of a few cells of each population."""

    def __init__(self) -> None:
        super().__init__("spikes", "Time (s)", "", 250, y_range=Range1d(len(ROWS) - 0.5, -0.5))
        self.figure.yaxis.update(ticker=list(range(len(ROWS))), major_label_overrides=dict(enumerate(ROWS)))
        asked = self.source("asked", "start", "stop")
        self.figure.vstrip("start", "stop", source=asked, color=GREY, alpha=0.13, line_color=None)
        colour = linear_cmap("channel", [INK, *PALETTE[:2]], 0, 2)
        spikes = self.source("spikes", "time", "row", "channel")
        self.figure.scatter("time", "row", 1.7, marker="square", source=spikes, color=colour, line_color=None)

    def show(self, activity: Activity) -> None:
        """Draw one network's first trials."""
        spikes = activity.spikes
        row = spikes["population"].map(ROWS.index) - 0.42 + 0.9 * spikes["place"]
        self.fill(
            "spikes", spikes.assign(row=row).astype(dict.fromkeys(["time", "row", "channel"], "float32"))
        )
        self.fill("asked", activity.epochs[activity.epochs["epoch"] == "choice"])
        self.figure.x_range.end = float(activity.epochs["stop"].max())


class Rates(Chart):
    """Trial-aligned rates."""

    def __init__(self) -> None:
        super().__init__("rates", "Time from response (s)", "Rate (Hz)", 200)
        own, other = (self.source(name, "time", "rate", "colour") for name in ("own", "other"))
        self.figure.multi_line("time", "rate", source=own, color="colour", line_width=2)
        self.figure.multi_line("time", "rate", source=other, color="colour", line_dash="4 3")

    def show(self, activity: Activity) -> None:
        """Draw the mean over one network's first trials."""
        rates = activity.aligned
        for name, rows in (("own", rates["pool"] != "other"), ("other", rates["pool"] == "other")):
            curves = dict(iter(rates[rows].groupby("population")))
            data = {
                column: [curve[column].to_numpy() for curve in curves.values()] for column in ("time", "rate")
            }
            self.sources[name].data = data | {"colour": [TRACED[population] for population in curves]}
        event = "response" if activity.align == "response" else "stimulus"
        self.figure.xaxis.axis_label = f"Time from {event} (s)"
        self.figure.x_range.update(start=float(rates["time"].min()), end=float(rates["time"].max()))
        self.cover("rate", zero=True)


class Choices(Chart):
    """The share of correct choices of each kind, now and at the reference."""

    def __init__(self, label: str, kinds: list[str]) -> None:
        super().__init__("choices", label, "Share correct", x_range=kinds, y_range=Range1d(-0.04, 1.04))
        self.figure.hspan([0.5], color=GREY, line_width=0.6)
        shifted = [dodge("x", shift, range=self.figure.x_range) for shift in (0.1, -0.1)]
        self.points("reference", shifted[1], GREY, "square", True)
        self.points("now", shifted[0], PALETTE[0], "circle")

    def show(self, name: str, behaviour: Behaviour | None) -> None:
        """Draw the behaviour ``now`` or that of the ``reference``."""
        self.fill(name, behaviour and behaviour.choices.rename(columns={"kind": "x"}))
        if name == "now" and behaviour:
            trials = behaviour.trials
            self.figure.title.text = f"{len(trials):,} trials, {trials['rt'].isna().mean():.0%} omitted"


class Times(Chart):
    """The distributions of response time, with errors below the axis."""

    def __init__(self, deadline: float) -> None:
        super().__init__("times", "Response time (s)", "Density (1/s)", x_range=Range1d(0, deadline))
        now, reference = (self.source(name, "time", "correct", "error") for name in ("now", "reference"))
        for column, colour in (("correct", PALETTE[0]), ("error", PALETTE[1])):
            self.figure.vbar("time", BIN, column, source=now, color=colour, line_color=None, alpha=0.75)
            self.figure.step("time", column, source=reference, mode="center", color=INK)

    def show(self, name: str, behaviour: Behaviour | None) -> None:
        """Draw the behaviour ``now`` or that of the ``reference``."""
        self.fill(name, behaviour and behaviour.times.assign(error=-behaviour.times["error"]))
        if name == "now" and behaviour:
            mean = behaviour.trials["rt"].mean()
            self.figure.title.text = "No responses" if np.isnan(mean) else f"Mean {mean:.2f} s"
        self.cover("correct", "error", zero=True)


class Estimates(Chart):
    """A fitted parameter, against the slider that moved last."""

    def __init__(self, name: str, parameter: str, label: str) -> None:
        super().__init__(name, "", label)
        self.parameter = parameter
        band = self.source("reference", "low", "high")
        self.figure.quad(-1e4, 1e4, "high", "low", source=band, color=GREY, alpha=0.2, line_color=None)
        self.points("visited", "x", INK, "circle", True)
        self.points("now", "x", PALETTE[0], "circle")

    def show(self, sweep: pd.DataFrame, reference: pd.DataFrame | None, level: float) -> None:
        """Draw a `Laboratory.sweep`, with the present `level` filled, over the reference's interval."""
        rows = sweep[sweep["parameter"] == self.parameter].rename(columns={"level": "x"})
        now = rows[rows["x"] == level]
        self.fill("visited", rows[rows["x"] != level])
        self.fill("now", now)
        self.fill(
            "reference", None if reference is None else reference[reference["parameter"] == self.parameter]
        )
        self.figure.title.text = interval(*now[INTERVAL].iloc[0]) if len(now) else "Not fitted"
        self.figure.yaxis.major_label_text_alpha = float(len(rows) > 0 or reference is not None)
        self.cover(*INTERVAL, margin=0.1)

    def across(self, label: str, levels: tuple[float, ...]) -> None:
        """Give the horizontal axis to a slider."""
        margin = 0.05 * (levels[-1] - levels[0])
        self.figure.x_range.update(start=levels[0] - margin, end=levels[-1] + margin)
        self.figure.xaxis.axis_label = label
