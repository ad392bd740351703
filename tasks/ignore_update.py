"""Ignore or update (Fallon & Cools 2014): a second display either must not enter memory, or replaces it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.parameters import Parameter
from crosslevel.tasks.base import Row
from crosslevel.tasks.keyed import MEMORY_TIMING, MOST_TRIALS, KeyedTask, by_trial, duration, one_hot, rounds
from crosslevel.tasks.protocol import ITEM, MARKER, NONE, PROBE, Agent, Epoch

if TYPE_CHECKING:
    pass

TYPES = ("ignore", "update", "ignore-control", "update-control")
PROBES = ("target", "discarded", "novel")
_TARGET, _DISCARDED, _NOVEL = range(3)
_DISPLAYS = np.array([(_TARGET, _DISCARDED), (_DISCARDED, _TARGET), (_TARGET, NONE), (NONE, _TARGET)])
"""For each of `TYPES`, the items in the first and the second display."""
_MARKERS = np.array([(0, 1), (0, 0), (0, NONE), (NONE, 0)])


class IgnoreUpdate(KeyedTask):
    """Each place has its own items. A control leaves blank the display that would be discarded."""

    name = "ignore-update"
    summary = "Hold items, ignore or take in new ones as a marker says, then judge a probe"
    parameters = (
        Parameter("load", 2, 1, 6, "", "places, each of which shows one item"),
        Parameter("items", 4, 3, 16, "", "items that can appear at each place"),
        Parameter("trials", 128, 1, MOST_TRIALS, "", "trials in phase test, shared equally by the types"),
        Parameter("practice", 0, 0, MOST_TRIALS, "", "trials in phase practice, which are not scored"),
        Parameter("controls", "on", description="whether there are control trials", choices=("on", "off")),
        Parameter("feedback", "always", description="when there is feedback", choices=("always", "practice")),
        duration("encode", 2.0, "duration of the first display"),
        duration("delay", 2.0, "blank time after each display"),
        duration("interfere", 2.0, "duration of the second display"),
        *MEMORY_TIMING,
    )
    epochs = ("interval", "encode", "delay", "interfere", "choice", "wait", "outcome")
    learning = False

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        load, items = self.settings["load"], self.settings["items"]
        features = {ITEM: load * items, PROBE: load * items, MARKER: 2}
        self.lay_out(("no-match", "match"), features, place=load, identity=items)
        self.phases = ("practice", "test") if self.settings["practice"] else ("test",)

    def trials(self, agent: Agent, rngs: Sequence[np.random.Generator]) -> Iterator[Row]:
        for phase in self.phases:
            length = self.settings["trials" if phase == "test" else phase]
            for trial in by_trial([self._schedule(length, rng) for rng in rngs]):
                yield self._present(agent, phase, trial)

    def _present(self, agent: Agent, phase: str, trial: Row) -> Row:
        values, kind, probe = self.settings, trial["kind"], trial["probe"]

        def items(role: np.ndarray, places: Any = True) -> np.ndarray:
            chosen = trial["items"][np.arange(len(role)), :, role]
            return one_hot(np.where(places & (role != NONE)[:, None], chosen, NONE), values["items"])

        before = []
        for i, name in enumerate(("encode", "interfere")):
            features = {ITEM: items(_DISPLAYS[kind, i]), MARKER: one_hot(_MARKERS[kind, i], 2)}
            before += [
                Epoch(name, values[name], phase, features=features),
                Epoch("delay", values["delay"], phase),
            ]
        row = {"phase": phase, "trial_type": np.array(TYPES)[kind], "probe_type": np.array(PROBES)[probe]}
        shown = {PROBE: items(probe, trial["place"][:, None] == np.arange(values["load"]))}
        feedback = values["feedback"] in ("always", phase)
        return self.ask(agent, row, 1 * (probe == _TARGET), shown, before, feedback=feedback)

    def _schedule(self, length: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Return each trial's type and probe, the place probed, and the items for each of `PROBES`."""
        load, items = self.settings["load"], self.settings["items"]
        cells = [
            (kind, probe)
            for kind in range(4 if self.settings["controls"] == "on" else 2)
            for probe in (_TARGET, _TARGET, _DISCARDED if _DISCARDED in _DISPLAYS[kind] else _NOVEL, _NOVEL)
        ]
        kind, probe = rounds(rng, cells, length).T
        drawn = rng.random((length, load, items)).argsort()[..., : len(PROBES)]
        return {"kind": kind, "probe": probe, "place": rng.integers(load, size=length), "items": drawn}
