"""One browser tab's controls and figures, which follow a `Laboratory`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jinja2
import numpy as np
from bokeh.core.templates import FILE
from bokeh.document import Document
from bokeh.models import Button, CategoricalSlider, Div, Select

from crosslevel.circuits import diagram
from crosslevel.core.plotting import PALETTE
from crosslevel.linking.explorer import charts, work
from crosslevel.linking.explorer.laboratory import Laboratory, Position
from crosslevel.linking.explorer.readings import FEWEST, Activity, Reading
from crosslevel.linking.explorer.setups import TRACED
from crosslevel.linking.report.words import assignments, counted

OWN = "(set by the sliders)"
NOTABLE = 1.25
"""The ratio to its reference rate from which a population is marked, if they also differ by 1 Hz."""


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=name != "page.html")
    return environment.get_template(name)


class View:
    """Fills a Bokeh document. All tabs show the same position of the sliders."""

    def __init__(self, lab: Laboratory, layout: diagram.Diagram, document: Document) -> None:
        self.lab, self.layout, self.document = lab, layout, document
        self._shown: dict[str, tuple[Any, ...]] = {}
        self._pending = self._following = False
        wide: Any = {"sizing_mode": "stretch_width"}
        self.sliders = {
            name: CategoricalSlider(
                title=label, categories=[f"{x:g}" for x in levels], value=f"{at:g}", **wide
            )
            for (name, (label, levels)), at in zip(lab.sliders.items(), lab.position, strict=True)
        }
        for name, slider in self.sliders.items():
            slider.on_change("value", self._listening(partial(self._slid, name)))
        normal = dict(zip(lab.sliders, lab.normal, strict=True))
        self.conditions = {
            name: normal | dict(condition.settings)
            for name, condition in lab.circuit.conditions.items()
            if all(k in lab.sliders and v in lab.sliders[k].levels for k, v in condition.settings.items())
        }
        self.condition = Select(title="Condition", options=[*self.conditions, OWN], **wide)
        self.condition.on_change(
            "value", self._listening(lambda name: lab.move(self.conditions.get(name, {})))
        )
        pin = Button(label="Make this the reference", **wide)
        pin.on_click(lab.pin)
        self.status, self.diagram = (Div(name=name, margin=0, **wide) for name in ("status", "diagram"))
        self.diagram.stylesheets = [".bk-clearfix { width: 100%; }"]
        self.raster, self.rates, self.times = charts.Raster(), charts.Rates(), charts.Times(lab.task.deadline)
        self.choices = charts.Choices(lab.setup.kinds, [])
        self.estimates = [
            charts.Estimates(f"fit{i}", *item) for i, item in enumerate(lab.setup.shown.items())
        ]
        controls = [self.condition, *self.sliders.values(), pin]
        for index, control in enumerate(controls):
            control.name = f"control{index}"
        figures = [
            chart.figure for chart in (self.raster, self.rates, self.choices, self.times, *self.estimates)
        ]
        for root in (*controls, self.status, self.diagram, *figures):
            document.add_root(root)
        document.title, document.template = "crosslevel explorer", _template("page.html")
        document.template_variables.update(
            base=FILE,
            lab=lab,
            traced=TRACED,
            palette=PALETTE,
            controls=len(controls),
            glimpse=work.GLIMPSE,
            held=assignments(lab.setup.fixed),
        )
        lab.listeners.add(self._changed)
        document.on_session_destroyed(lambda _: lab.listeners.discard(self._changed))
        lab.move({})

    def _listening(self, act: Callable[[Any], None]) -> Callable[[str, Any, Any], None]:
        """Return a widget's callback that ignores the changes which `refresh` itself makes."""
        return lambda attr, old, new: None if self._following else act(new)

    def _slid(self, name: str, text: str) -> None:
        self.lab.move({name: self.lab.sliders[name].levels[self.sliders[name].categories.index(text)]})

    def _changed(self) -> None:
        if not self._pending:
            self._pending = True
            self.document.add_next_tick_callback(self.refresh)

    def _new(self, part: str, *sources: Any) -> bool:
        """Return whether a part of the page was last drawn from other objects than these."""
        old, self._shown[part] = self._shown.get(part), sources
        return old is None or any(a is not b for a, b in zip(old, sources, strict=True))

    def refresh(self) -> None:
        """Redraw what has changed. Until a new position's first trials arrive, the last one's stay."""
        self._pending, lab = False, self.lab
        position, now, reference = lab.position, lab.reading(), lab.reading(lab.reference)
        if self._new("controls", position):
            self._follow(position)
        if now.activity and now.behaviour:
            if self._new("activity", now.activity):
                self.raster.show(now.activity)
                self.rates.show(now.activity)
            if self._new("diagram", now.activity, reference.activity):
                self.diagram.text = self._drawing(position, now.activity, reference.activity)
            self.choices.figure.x_range.factors = list(now.behaviour.choices["kind"])
            for name, behaviour in (("now", now.behaviour), ("reference", reference.behaviour)):
                if self._new(name, behaviour):
                    self.choices.show(name, behaviour)
                    self.times.show(name, behaviour)
        if (now.activity or now.error) and self._new("fits", position, now.fit, reference.fit):
            sweep, level = lab.sweep(), position[list(lab.sliders).index(lab.swept)]
            for chart in self.estimates:
                chart.across(*lab.sliders[lab.swept])
                chart.show(sweep, reference.fit, level)
        self.status.text = self._status(position, now)

    def _follow(self, position: Position) -> None:
        levels, self._following = dict(zip(self.sliders, position, strict=True)), True
        for name, slider in self.sliders.items():
            slider.value = f"{levels[name]:g}"
        self.condition.value = next((name for name, of in self.conditions.items() if of == levels), OWN)
        self._following = False

    def _status(self, position: Position, reading: Reading) -> str:
        lab = self.lab
        return _template("status.html").render(
            reading=reading,
            now=assignments(lab.settings(position)) or "healthy",
            reference=assignments(lab.settings(lab.reference)) or "healthy",
            subjects=counted(lab.subjects, "network"),
            finished=lab.finished(reading),
            started=bool(self._shown.get("activity")),
            fewest=FEWEST,
        )

    def _drawing(self, position: Position, activity: Activity, reference: Activity | None) -> str:
        """Return the diagram as SVG, with each population's rate, lesion and change from the reference."""
        circuit, settings, boxes = self.lab.circuit, self.lab.settings(position), []
        for name, place in self.layout.places.items():
            rate = activity.rates.get(name, np.nan)
            usual = reference.rates.get(name, np.nan) if reference else np.nan
            change = (rate > max(usual * NOTABLE, usual + 1)) * 1 - (
                usual > max(rate * NOTABLE, rate + 1)
            ) * 1
            label = (
                circuit.populations[name]
                .label.split("\n")[0]
                .removesuffix(" (ventral")
                .removesuffix(" cortex")
            )
            fill = diagram.FILLS[circuit.populations[name].kind]
            boxes.append((name, label, *place, fill, rate, change, settings.get(f"lesion.{name}", 0)))
        scales = {
            (p.source, p.target): settings[f"scale.{name}"]
            for name, p in circuit.projections.items()
            if f"scale.{name}" in settings
        }
        return _template("diagram.html").render(boxes=boxes, scales=scales, layout=self.layout, style=diagram)
