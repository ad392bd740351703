"""A model's step, scanned over each subject's trials: likelihoods, their gradients and latent variables."""

import functools
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.backend import LANES, batched, jnp, load_jax, select
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.model import Model
from crosslevel.core.errors import InputError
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
        ``subject, condition, n_trials, chance_log_likelihood``, in order of first appearance.
    """

    def __init__(self, design: Design, task: Task, trials: pd.DataFrame, jobs: int = 1) -> None:
        model = design.model
        self.design, self.jobs = design, jobs
        self._signature = (model, model.size(task), design.layout)
        unit = trials.groupby(WHO, sort=False).ngroup().to_numpy()
        history, counts = histories(trials), np.bincount(unit)
        order = np.lexsort((history.ngroup().to_numpy(), unit))
        position = np.empty(len(unit), int)
        position[order] = np.arange(len(unit)) - np.repeat(counts.cumsum() - counts, counts)
        self._cells = unit, position
        if counts.max() > MAX_TRIALS or counts.max() * len(counts) > MAX_CELLS:
            raise InputError(
                f"{len(counts):,} subjects with up to {counts.max():,} trials are too many: the limits are "
                f"{MAX_TRIALS:,} trials each and {MAX_CELLS:,} in all. Check the subjects, or use --keep."
            )
        shape = len(counts), _padded_length(int(counts.max()))

        def pack(column: np.ndarray) -> np.ndarray:
            packed = np.zeros(shape + column.shape[1:], column.dtype)
            packed[self._cells] = column
            return packed

        encoded = model.encode(task, trials)
        self._observed = encoded["observed"]
        data = {"trial": encoded, "term": design.indices(trials)}
        if history.ngroups > len(counts):
            data["restart"] = {"now": history.cumcount().to_numpy() == 0}
        self._data = load_jax().tree.map(pack, data)
        chance = np.bincount(unit, np.where(self._observed, model.chance(encoded), 0))
        self.units = trials[WHO].drop_duplicates(ignore_index=True)
        self.units = self.units.assign(
            n_trials=np.bincount(unit, self._observed).astype(int), chance_log_likelihood=chance
        )

    def cost(self, units: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the negative log-likelihood of each of `units` at its row of `z`, and the gradient."""
        values, slopes = self.design.values(z)
        log_likelihood, gradient = self._map(_compiled(*self._signature)[0], units, values)
        with np.errstate(invalid="ignore", over="ignore"):
            return -log_likelihood, -gradient[:, self.design.places] * slopes

    def latents(self, z: np.ndarray) -> dict[str, np.ndarray]:
        """Return each trial's log-likelihood and latent variables, given a row of `z` for every unit."""
        log_p, latents = self._map(
            _compiled(*self._signature)[1], np.arange(len(z)), self.design.values(z)[0]
        )
        traces = {"log_likelihood": log_p, **latents}
        return {name: np.where(self._observed, trace[self._cells], np.nan) for name, trace in traces.items()}

    def _map(self, function: Callable, units: np.ndarray, values: np.ndarray) -> Any:
        tree = load_jax().tree

        def chunk(first: int) -> Any:
            rows = np.minimum(np.arange(first, first + LANES), len(units) - 1)
            return function(values[rows], tree.map(lambda array: array[units[rows]], self._data))

        firsts = range(0, len(units), LANES)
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


@functools.lru_cache(maxsize=64)
def _compiled(model: Model, size: Hashable, layout: tuple[tuple[str, int], ...]) -> tuple[Callable, Callable]:
    """Return the batched log-likelihood with its gradient, and the batched traces."""
    jax = load_jax()

    def traces(values: Any, data: dict) -> tuple[Any, dict]:
        numbers = iter(values)
        terms = {name: [next(numbers) for _ in range(count)] for name, count in layout}

        def on_trial(index: dict) -> SimpleNamespace:
            p = {name: options[0] for name, options in terms.items()}
            for name, which in index.items():
                for i, value in enumerate(terms[name][1:], 1):
                    p[name] = jnp.where(which == i, value, p[name])
            return SimpleNamespace(**p)

        def step(state: Any, row: dict) -> tuple[Any, Any]:
            p = on_trial(row["term"])
            if "restart" in row:
                state = select(row["restart"]["now"], model.start(p, size), state)
            state, log_p, latents = model.step(p, state, row["trial"])
            return state, (jnp.where(row["trial"]["observed"], log_p, 0), latents)

        first = on_trial({name: which[0] for name, which in data["term"].items()})
        # Recomputing a step for its gradient is faster than storing what it computed.
        return jax.lax.scan(jax.checkpoint(step, prevent_cse=False), model.start(first, size), data)[1]

    return batched(jax.value_and_grad(lambda values, data: traces(values, data)[0].sum())), batched(traces)
