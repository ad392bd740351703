"""Many free runs of a model, each reduced to the task's learning curves.

A `scripted` task is dealt beforehand, so that whole runs are compiled. Any other is run trial by trial.
"""

import functools
import itertools
from collections.abc import Callable, Hashable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions import simulation
from crosslevel.abstractions.backend import jnp, load_jax
from crosslevel.abstractions.choice import Chooser
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.layout import Layout, on_trials
from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, Epoch, Response, Task
from crosslevel.tasks.base import UNNAMED, WHO, histories

_LANES = 256
_MOST_SCRIPTS, _FEWEST_SCRIPTS, _SCRIPT_ROWS = 128, 8, 400_000
_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
_ROWS = 500_000  # of simulated trials in memory at a time


def is_compiled(design: Design, task: Task) -> bool:
    """Return whether whole runs can be compiled. A subclass that deals otherwise must say so again."""
    dealer = next(kind for kind in type(task).__mro__ if "trials" in vars(kind))
    scripted = getattr(task, "scripted", "") if "scripted" in vars(dealer) else ""
    return bool(scripted) and isinstance(design.model, Chooser) and not _reads_people(design, task)


def _reads_people(design: Design, task: Task) -> bool:
    return any(factor.standardised for factor in design.factors) or bool(simulation.lacking(design, task))


class _Stubborn:
    """Subjects who each keep to one channel."""

    def __init__(self, channels: np.ndarray) -> None:
        self.n_subjects, self._response = len(channels), Response(channels, np.full(len(channels), np.nan))

    def present(self, epoch: Epoch) -> Response:
        return self._response


class Runs:
    """People's learning curves, and those of models that do the task in their place.

    Attributes
    ----------
    units : DataFrame
        ``subject, condition``, in the order of a likelihood's.
    cells : MultiIndex
        The ``curve`` and ``x`` of each point that somebody's curves have.
    observed : ndarray, shape (units, cells)
        NaN where a person lacks the point.
    """

    def __init__(self, task: Task, trials: pd.DataFrame, seed: int) -> None:
        self.task, self.trials, self.seed = task, trials, seed
        self.units, curves = trials[WHO].drop_duplicates(ignore_index=True), task.curves(trials)
        points = curves[["curve", "x"]].drop_duplicates()
        self.cells = pd.MultiIndex.from_frame(
            points.iloc[np.lexsort((points["x"], points["curve"].factorize()[0]))]
        )
        self.observed = self._spread(curves, self.units)
        self._own = list(trials.groupby(WHO, sort=False).indices.values())
        self._players: dict[Design, Callable] = {}

    def __call__(self, design: Design, values: np.ndarray, units: np.ndarray, purpose: str) -> np.ndarray:
        """Return simulated curves, shape (rows, runs, cells), with NaN where the person or the run has none.

        Parameters
        ----------
        design : Design
        values : ndarray, shape (rows, runs, terms)
        units : ndarray, shape (rows,)
            Whose place each row takes.
        purpose : str
            With the unit and the run's number, it alone decides the random numbers. They are thus common to
            all models and parameters.
        """
        if design not in self._players:
            play = self._compiled(design) if is_compiled(design, self.task) else self._stepped(design)
            self._players[design] = play
        found = self._players[design](values, units, purpose).reshape(*values.shape[:2], -1)
        return np.where(np.isnan(self.observed[units, None]), np.nan, found)

    def _spread(self, curves: pd.DataFrame, who: pd.DataFrame) -> np.ndarray:
        rows = pd.MultiIndex.from_frame(who).get_indexer(pd.MultiIndex.from_frame(curves[WHO]))
        cells = self.cells.get_indexer(pd.MultiIndex.from_frame(curves[["curve", "x"]]))
        found = np.full((len(who), len(self.cells) + 1), np.nan)  # the last takes points that nobody has
        found[rows, cells] = curves["value"]
        return found[:, :-1]

    def _stepped(self, design: Design) -> Callable:
        replayed = _reads_people(design, self.task)
        labels = list(self.units.itertuples(index=False))
        width = max(_ROWS // max(map(len, self._own)), 1)

        def some(values: np.ndarray, units: np.ndarray, runs: np.ndarray, purpose: str) -> np.ndarray:
            who, rows = pd.DataFrame({"subject": np.arange(len(values)), "condition": UNNAMED}), None
            if replayed:
                own = [self._own[unit] for unit in units]
                subject = who["subject"].to_numpy().repeat(list(map(len, own)))
                rows = self.trials.iloc[np.concatenate(own)].reset_index(drop=True)
                rows = rows.assign(subject=subject, condition=UNNAMED)
            luck = [(*labels[unit], run, purpose) for unit, run in zip(units, runs, strict=True)]
            table = simulation.run(design, self.task, values, who, self.seed, rows, luck)
            return self._spread(self.task.curves(table), who)

        def play(values: np.ndarray, units: np.ndarray, purpose: str) -> np.ndarray:
            rows, runs = np.indices(values.shape[:2]).reshape(2, -1)
            parts = (slice(first, first + width) for first in range(0, len(rows), width))
            return np.vstack(
                [some(values[rows[i], runs[i]], units[rows[i]], runs[i], purpose) for i in parts]
            )

        return play

    @functools.cached_property
    def _scripts(self) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """Return what the task deals to a subject who keeps to each channel, and what that adds to each cell.

        The table's rows have the shape of ``value`` without its last axis: (scripts, channels, trials).
        """
        channels, length = len(self.task.display.channels), histories(self.trials).size().max()
        count = int(np.clip(_SCRIPT_ROWS // (channels * length), _FEWEST_SCRIPTS, _MOST_SCRIPTS))
        script, channel = np.indices((count, channels)).reshape(2, -1)
        table = self.task.run(_Stubborn(channel), [stream(self.seed, "script", number) for number in script])
        table, cells, values = table.assign(condition=UNNAMED), [], []
        for name, (x, value) in self.task.traces(table).items():
            cell = self._cells_of(name, x.to_numpy())
            cells.append(np.where(value.isna() | (cell < 0), len(self.cells), cell))
            values.append(value.fillna(0).to_numpy(float))
        cell, value = (np.stack(a, axis=1).reshape(count, channels, -1, len(a)) for a in (cells, values))
        sizes = np.array([np.bincount(own.ravel(), minlength=len(self.cells) + 1) for own in cell[:, 0]])
        return table, {"cell": cell[:, 0], "value": value, "size": np.where(sizes, sizes, np.nan)}

    def _cells_of(self, curve: str, x: np.ndarray) -> np.ndarray:
        own = np.flatnonzero(self.cells.get_level_values("curve") == curve)
        return np.append(own, -1)[self.cells.get_level_values("x")[own].get_indexer(pd.Index(x))]

    def _compiled(self, design: Design) -> Callable:
        jax, model, (table, tally) = load_jax(), design.model, self._scripts
        shape, task = tally["value"].shape[:3], self.task
        rows = {"trial": model.encode(task, table), "term": design.rows(table)}
        with jax.enable_x64(True):
            tape = jax.device_put(jax.tree.map(lambda a: a.reshape(*shape, *a.shape[1:]), rows) | tally)
        function = _whole_runs(
            model, model.size(task), design.layout, getattr(task, "scripted", "") == "draw"
        )
        labels = list(self.units.itertuples(index=False))

        def play(values: np.ndarray, units: np.ndarray, purpose: str) -> np.ndarray:
            (count, runs), (people, person) = values.shape[:2], np.unique(units, return_inverse=True)
            uniforms = np.array(
                [stream(self.seed, *labels[unit], purpose).random((runs, shape[2] + 1)) for unit in people]
            )
            parts = []
            for first in range(0, count * runs, _LANES):
                row, run = np.divmod(np.minimum(np.arange(first, first + _LANES), count * runs - 1), runs)
                with jax.enable_x64(True):
                    parts.append(function(values[row, run], uniforms[person[row], run], tape))
            curves, checks = (np.concatenate(arrays)[: count * runs] for arrays in zip(*parts, strict=True))
            model.check_finite(checks)
            return curves

        return play


@functools.lru_cache(maxsize=32)
def _whole_runs(model: Any, size: Hashable, layout: Layout, by_draw: bool) -> Callable:
    """Compile a batch of runs. Each gives its curves, and a number that is finite if its policy was."""
    jax = load_jax()

    def run(values: Any, uniforms: Any, tape: dict[str, Any]) -> tuple[Any, Any]:
        scripts, channels, length = tape["value"].shape[:3]
        terms, script = list(values), (uniforms[0] * scripts).astype(int)

        def dealt(name: str, channel: Any, place: Any) -> Any:
            # One flat index, with no check of its bounds, compiles and runs far quicker than three.
            row = (script * channels + channel) * length + place
            flat = jax.tree.map(lambda array: array.reshape(-1, *array.shape[3:]), tape[name])
            return jax.tree.map(lambda array: array.at[row].get(**_UNCHECKED), flat)

        def at(t: Any) -> SimpleNamespace:
            return SimpleNamespace(**on_trials(layout, terms, dealt("term", 0, t), jnp))

        def step(carried: Any, now: Any) -> tuple[Any, Any]:
            (state, taken, check), (t, uniform) = carried, now
            p, offer = at(t), dealt("trial", 0, t)
            chances = jnp.exp(model.policy(p, state, offer | model.facts(state, offer)))
            options = jnp.arange(len(chances))
            offered = (jnp.where((options == on) & (on != NONE), chances, 0).sum() for on in offer["shown"])
            *edges, total = itertools.accumulate(offered)
            channel = sum((edge <= uniform * total).astype(int) for edge in edges)
            chosen = jnp.arange(channels) == channel
            trial = dealt("trial", channel, (chosen * taken).sum() if by_draw else t)
            state = model.step(p, state, trial | model.facts(state, trial))[0]
            return (state, taken + chosen, check + total), channel

        first, trials = (model.start(at(0), size), jnp.zeros(channels, int), 0.0), jnp.arange(length)
        (*_, check), channel = jax.lax.scan(step, first, (trials, uniforms[1:]))
        sizes = tape["size"][script]
        totals = (
            jnp.zeros_like(sizes).at[tape["cell"][script]].add(dealt("value", channel, trials), **_UNCHECKED)
        )
        return (totals / sizes)[:-1], check

    return jax.jit(jax.vmap(run, in_axes=(0, 0, None)))
