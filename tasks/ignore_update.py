"""Ignore or update (Fallon & Cools 2014): a second display either must not enter memory, or replaces it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter
from crosslevel.tasks.answers import RESULTS, feedback, mark
from crosslevel.tasks.base import Row, histories
from crosslevel.tasks.columns import Column, binary, header_key, one_of, refuse
from crosslevel.tasks.keyed import (
    MEMORY_TIMING,
    MOST_TRIALS,
    Curve,
    KeyedTask,
    by_trial,
    duration,
    most_trials,
    one_hot,
    rounds,
)
from crosslevel.tasks.protocol import ITEM, MARKER, NONE, PROBE, Agent, Epoch

if TYPE_CHECKING:
    import pandas as pd


TYPES = ("ignore", "update", "ignore-control", "update-control")
PROBES = ("target", "discarded", "novel")
_TARGET, _DISCARDED, _NOVEL = range(3)
_DISPLAYS = np.array([(_TARGET, _DISCARDED), (_DISCARDED, _TARGET), (_TARGET, NONE), (NONE, _TARGET)])
"""For each of `TYPES`, the items in the first and the second display."""
_MARKERS = np.array([(0, 1), (0, 0), (0, NONE), (NONE, 0)])
_KEYS = ("no-match", "match")
_BIN = 32


def _words(names: Sequence[str], **others: str) -> Callable[[str], str]:
    """Return a parser of `names`, however their words are joined, and of `others` that stand for them."""
    meanings = {header_key(name): name for name in names} | others
    return lambda cell: meanings[header_key(cell)]


def _key(cell: str) -> str:
    return (
        _KEYS[int(binary(cell))] if "match" not in cell.casefold() else _words(_KEYS, nonmatch=_KEYS[0])(cell)
    )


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
    columns = (
        Column("phase", "practice or test", one_of({"practice": "practice", "test": "test"}), complete=True),
        Column("trial_type", f"one of {', '.join(TYPES)}", _words(TYPES), required=True, complete=True),
        Column("probe_type", f"one of {', '.join(PROBES)}", _words(PROBES), required=True, complete=True),
        Column("choice", "match (1) or no-match (0)", _key, aliases=("response",)),
        *RESULTS,
    )
    contrasts: Mapping[str, tuple[str, str]] = {
        "ignore_cost": ("accuracy_ignore_control", "accuracy_ignore"),
        "update_cost": ("accuracy_update_control", "accuracy_update"),
        "delay_cost": ("accuracy_update_control", "accuracy_ignore_control"),
        "ignore_less_update": ("accuracy_ignore", "accuracy_update"),
    }
    headline = ("accuracy", "accuracy_ignore", "accuracy_update", "ignore_cost", "update_cost")
    curve_labels = ("Trial", "Share correct")
    charts = ("probes", *KeyedTask.charts)

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        load, items = self.settings["load"], self.settings["items"]
        features = {ITEM: load * items, PROBE: load * items, MARKER: 2}
        self.lay_out(_KEYS, features, place=load, identity=items)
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
        told = values["feedback"] in ("always", phase)
        return self.ask(agent, row, 1 * (probe == _TARGET), shown, before, feedback=told)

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

    def upper_channel(self, trials: pd.DataFrame) -> np.ndarray:
        return (trials["probe_type"] == "target").to_numpy(int)

    def measures(self, trials: pd.DataFrame) -> Mapping[str, pd.Series]:
        test = trials["phase"] == "test"
        measures = {name: values.astype(float) for name, values in super().measures(trials).items()}
        errors = 1 - trials["correct"]
        measures["intrusions"] = errors.where(trials["probe_type"] == "discarded")
        measures["false_alarms"] = errors.where(trials["probe_type"] == "novel")
        measures["misses"] = errors.where(trials["probe_type"] == "target")
        for kind in TYPES:
            name, rows = kind.replace("-", "_"), trials["trial_type"] == kind
            measures[f"accuracy_{name}"] = trials["correct"].where(rows)
            measures[f"intrusions_{name}"] = measures["intrusions"].where(rows)
            measures[f"rt_{name}"] = trials["rt"].where(rows & (errors == 0))
        return {name: values.where(test) for name, values in measures.items()}

    def traces(self, trials: pd.DataFrame) -> Mapping[str, tuple[pd.Series, pd.Series]]:
        x = (histories(trials).cumcount() // _BIN + 1) * _BIN
        return {kind: (x, trials["correct"].where(trials["trial_type"] == kind)) for kind in TYPES}

    def breakdown(self, chart: str, trials: pd.DataFrame) -> Iterator[Curve]:
        for kind in TYPES:
            rows = (trials["trial_type"] == kind) & (trials["phase"] == "test")
            yield kind, trials["probe_type"], trials["correct"].where(rows)

    def check(self, trials: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        refuse(
            trials,
            trials["trial_type"].isin(TYPES[2:]) & (trials["probe_type"] == "discarded"),
            "nothing is discarded in an {trial_type} trial, so its probe is a target or novel. Check the "
            "codes of trial_type and probe_type.",
        )
        target = trials["probe_type"] == "target"
        if "choice" not in trials:
            if trials.filter(["correct", "reward"]).empty:
                raise InputError(
                    "There is no column for choice or correct. Name one with --column choice=HEADER."
                )
            correct = feedback(trials.assign(choice=""))
            trials = trials.assign(
                choice=(correct == target).map(dict(enumerate(_KEYS)).get).where(correct.notna())
            )
        trials = trials.assign(phase=trials.get("phase", "test"))
        return mark(trials, (trials["choice"] == "match") == target, "probe_type", rewarded=False)

    def implied(self, trials: pd.DataFrame) -> Mapping[str, Any]:
        test = trials["phase"] == "test"
        return {
            **super().implied(trials),
            "trials": max(most_trials(trials[test]), 1),
            "practice": most_trials(trials[~test]),
            "controls": "on" if trials["trial_type"].isin(TYPES[2:]).any() else "off",
            "feedback": "always" if trials.loc[test, "reward"].notna().any() else "practice",
        }
