"""A model, compiled over each subject's trials: likelihoods, their gradients and latent variables."""

import copy
import functools
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.backend import batched, jnp, load_jax
from crosslevel.abstractions.declarations import Free
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.layout import Layout, on_trials
from crosslevel.abstractions.model import Model
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.tasks import Task
from crosslevel.tasks.base import WHO, histories

MAX_TRIALS = 50_000
"""The most trials of one subject in one condition."""
MAX_CELLS = 50_000_000
"""The most subjects times trials of the longest history, which sets the memory in use."""


class Likelihood:
    """One model's likelihood of a trial table. A unit is one subject in one condition.

    Attributes
    ----------
    units : DataFrame
        ``subject, condition, n_trials, chance_log_likelihood, perfect_log_likelihood``, in order of first
        appearance.
    ceilings : ndarray, shape (units, free terms)
        The highest point, on the unbounded scale, from which a search should start.
    """

    def __init__(self, design: Design, task: Task, trials: pd.DataFrame, jobs: int = 1) -> None:
        model, tree = design.model, load_jax().tree
        self.design, self.task, self.trials, self.jobs = design, task, trials, jobs
        self.signature = (model, model.size(task), design.layout)
        unit = trials.groupby(WHO, sort=False).ngroup().to_numpy()
        history, counts = histories(trials, getattr(task, "renewed", "")), np.bincount(unit)
        order = np.lexsort((history.ngroup().to_numpy(), unit))
        position = np.empty(len(unit), int)
        position[order] = np.arange(len(unit)) - np.repeat(counts.cumsum() - counts, counts)
        self._cells, self._counts = (unit, position), counts
        if counts.max() > MAX_TRIALS or counts.max() * len(counts) > MAX_CELLS:
            raise InputError(
                f"{len(counts):,} subjects with up to {counts.max():,} trials are too many: the limits are "
                f"{MAX_TRIALS:,} trials each and {MAX_CELLS:,} in all. Check the subjects, or use --keep."
            )
        length, firsts = _padded_length(int(counts.max())), order[counts.cumsum() - counts]

        def pack(column: np.ndarray, zeros: bool = not model.timed) -> np.ndarray:
            """Give each unit a row, padded with zeros or with copies of its first trial."""
            filler = np.zeros_like(column[firsts]) if zeros else column[firsts]
            packed = filler[:, None].repeat(length, axis=1)
            packed[self._cells] = column
            return packed

        encoded = model.encode(task, trials)
        self._observed = encoded["observed"]
        data = {
            "trial": tree.map(pack, encoded) | {"observed": pack(self._observed, zeros=True)},
            "term": tree.map(lambda column: pack(column, zeros=False), design.rows(trials)),
        }
        if history.ngroups > len(counts) and not model.independent:
            data["restart"] = pack(history.cumcount().to_numpy() == 0, zeros=True)
        self._data = _digested(model, data)
        if type(model).facts is not Model.facts:
            anywhere = design.values(np.zeros((len(counts), len(design.free))))[0]
            data["trial"] |= self._map("all_facts", np.arange(len(counts)), anywhere, self._data)
        self.ceilings = np.array([self._ceilings(trial) for trial in _rows(data["trial"])])
        self._omitted, self._chance = encoded.get("omitted", np.False_), model.chance(encoded)
        self.units = trials[WHO].drop_duplicates(ignore_index=True)
        self._tally()

    def counting(self, mask: np.ndarray) -> Likelihood:
        """Return a copy in which only the trials in `mask` count. The model still learns from the others."""
        other, observed = copy.copy(self), np.zeros_like(self._data["trial"]["observed"])
        observed[self._cells] = other._observed = self._observed & mask
        other._data = self._data | {"trial": self._data["trial"] | {"observed": observed}}
        other._tally()
        return other

    def cost(self, units: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the negative log-likelihood of each of `units` at its row of `z`, and the gradient."""
        values, slopes = self.design.values(z)
        log_likelihood, gradient = self._map("gradient", units, values, self._data)
        with np.errstate(invalid="ignore", over="ignore"):
            return -log_likelihood, -gradient[:, self.design.places] * slopes

    def latents(self, z: np.ndarray) -> dict[str, np.ndarray]:
        """Return each trial's log-likelihood and latent variables, given a row of `z` for every unit."""
        if not self.design.model.has_likelihood:
            raise InputError(f"{self.design.model.name} has no likelihood of single trials. Use simulate().")
        log_p, latents = self._map("evaluate", np.arange(len(z)), self.design.values(z)[0], self._data)
        traces = {"log_likelihood": log_p, **latents}
        return {name: np.where(self._observed, trace[self._cells], np.nan) for name, trace in traces.items()}

    def pointwise(self, units: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of each trial of `units` that counts, at draws (draws, units, terms)."""
        values = self.design.values(z.reshape(-1, z.shape[2]))[0]
        log_p = self._map("pointwise", np.tile(units, len(z)), values, self._data)
        return log_p.reshape(len(z), len(units), -1)[:, self._data["trial"]["observed"][units]]

    def counted(self) -> np.ndarray:
        """Return the row in the trial table of each trial that counts, in the order of `pointwise`."""
        order = np.lexsort(self._cells[::-1])
        return order[self._observed[order]]

    def unpadded(self) -> dict[str, Any]:
        """Return all units' data, as `total` takes them, cut to the length of the longest history."""
        data: dict[str, Any] = self._data | {"digest": {}}
        longest = self._counts.max()
        return _digested(self.design.model, load_jax().tree.map(lambda array: array[:, :longest], data))

    def observations(self, unit: int) -> dict[str, Any]:
        """Return the encoded ``trial`` and the ``term`` rows of one unit's trials that count."""
        rows = np.flatnonzero(self._data["trial"]["observed"][unit])
        return load_jax().tree.map(lambda a: a[unit, rows], {k: self._data[k] for k in ("trial", "term")})

    def redraw(self, values: np.ndarray, seed: int) -> pd.DataFrame:
        """Return the trials with new responses of a model that does not learn, at units' `values`."""
        model: Any = self.design.model
        uniforms = np.full((*self._data["trial"]["observed"].shape, model.n_uniforms + 2), 0.5)
        for own, row, count in zip(uniforms, self.units.itertuples(), self._counts, strict=True):
            stream(seed, row.condition, row.subject, "redraw").random(out=own[:count])
        drawn = self._map("generate", np.arange(len(values)), values, self._data | {"uniforms": uniforms})
        return model.redrawn(self.task, self.trials, *(array[self._cells] for array in drawn))

    def _tally(self) -> None:
        unit, answered = self._cells[0], self._observed & ~self._omitted
        self.units = self.units.assign(
            n_trials=np.bincount(unit, self._observed).astype(int),
            chance_log_likelihood=np.bincount(unit, np.where(self._observed, self._chance, 0)),
            perfect_log_likelihood=self.design.model.perfect * np.bincount(unit, answered),
        )
        self.n_responses = int(answered.sum())

    def _ceilings(self, trial: dict[str, np.ndarray]) -> list[float]:
        off = [block.parameter.name for block in self.design.layout if block.off]
        limits = self.design.model.start_below(trial, off)
        return [
            p.unbounded(limits[p.name]) if isinstance(p, Free) and p.name in limits and not slope else np.inf
            for p, slope in ((term.parameter, term.slope) for term in self.design.free)
        ]

    def _map(self, name: str, units: np.ndarray, values: np.ndarray, data: dict) -> Any:
        tree, function, lanes = load_jax().tree, _compiled(*self.signature, name), self.design.model.lanes

        def chunk(first: int) -> Any:
            rows = np.minimum(np.arange(first, first + lanes), len(units) - 1)
            own = units[rows]
            return function(values[rows], tree.map(lambda array: array[own], data))

        firsts = range(0, len(units), lanes)
        parts = [chunk(0)]  # alone, so that it is compiled once
        parts += (_threads(self.jobs).map if self.jobs > 1 else map)(chunk, firsts[1:])
        return tree.map(lambda *arrays: np.concatenate(arrays)[: len(units)], *parts)


@functools.cache
def _threads(jobs: int) -> ThreadPoolExecutor:
    """Return workers that share the compiled code, which runs without Python's lock."""
    return ThreadPoolExecutor(jobs)


def _padded_length(trials: int) -> int:
    """Round up to 64, 96, 128, 192, 256 and so on, so that few shapes are ever compiled."""
    power = max(64, 1 << (trials - 1).bit_length())
    return power * 3 // 4 if power > 64 and trials <= power * 3 // 4 else power


def _rows(arrays: Any) -> list[Any]:
    """Return each unit's part of a tree of arrays."""
    leaves, structure = load_jax().tree.flatten(arrays)
    return [structure.unflatten(row) for row in zip(*leaves, strict=True)]


def _digested(model: Model, data: dict[str, Any]) -> dict[str, Any]:
    if type(model).digest is Model.digest:
        return data | {"digest": {}}
    return data | {"digest": load_jax().tree.map(_stacked, *map(model.digest, _rows(data)))}


def _stacked(*arrays: np.ndarray) -> np.ndarray:
    """Stack arrays of different shapes, padding them with zeros."""
    stack = np.zeros((len(arrays), *np.max([array.shape for array in arrays], axis=0)), arrays[0].dtype)
    for row, array in zip(stack, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return stack


def bound(model: Model, size: Hashable, layout: Layout, method: str = "evaluate") -> Callable:
    """Return a model's `method` as a JAX function of one unit's terms and data."""

    def function(values: Any, data: dict) -> Any:
        terms = list(values)
        return getattr(model, method)(
            lambda rows: SimpleNamespace(**on_trials(layout, terms, rows, jnp)), data, size
        )

    return function


def total(model: Model, size: Hashable, layout: Layout) -> Callable:
    """Return the log-likelihood as a JAX function of one unit's terms and data."""

    def function(values: Any, data: dict) -> Any:
        log_p = bound(model, size, layout)(values, data)[0]
        return jnp.where(data["trial"]["observed"], log_p, 0).sum()

    return function


@functools.lru_cache(maxsize=128)
def _compiled(model: Model, size: Hashable, layout: Layout, name: str) -> Callable:
    """Return for a batch of units a method, the ``pointwise`` log-likelihood or its sum and ``gradient``."""
    if name == "pointwise":
        return batched(lambda values, data: bound(model, size, layout)(values, data)[0])
    if name != "gradient":
        return batched(bound(model, size, layout, name))
    return batched(load_jax().value_and_grad(total(model, size, layout)))
