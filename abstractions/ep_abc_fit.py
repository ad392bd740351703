"""Fitting a timed model by EP-ABC, from its simulations alone."""

import functools
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from crosslevel.abstractions import ep_abc
from crosslevel.abstractions.backend import batched, jnp, load_jax
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.estimation import Estimator, Groups
from crosslevel.abstractions.layout import Layout, on_trials
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.timed import TimedModel
from crosslevel.abstractions.uncertainty import Solution
from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter, resolve
from crosslevel.core.seeds import stream

METHOD = "ep-abc"
SETTINGS = (
    Parameter("tolerance", 0.0, 0, 0.5, "s", "half the width of the bins of time; 0 to suit each subject"),
    Parameter(
        "simulations", 50_000_000, 100_000, 10**10, "", "roughly the most trials to simulate a subject"
    ),
)

_REPEATS, _STRIDE = 64, 19  # the points of a lattice of uniform numbers, and its generator
_BATCH = 256
_BINS = 8  # between the quartiles of a subject's response times
_NARROWEST, _FALLBACK = 0.002, 0.05  # bin widths in seconds
_OMITTED = -1
_RESPONSE = ("upper", "rt", "omitted", "observed", "chance")  # entries of a trial that no simulation reads


@dataclass(frozen=True)
class Posterior(Solution):
    """Each unit's Gaussian posterior. `z` is its mean, and `hessian` its precision less the prior's.

    Attributes
    ----------
    approximations : list of Approximation
    log_evidence : ndarray, shape (units,)
        On the scale of the likelihood: a density, per second, of each response.
    """

    approximations: list[ep_abc.Approximation]
    log_evidence: np.ndarray

    @functools.cached_property
    def informed(self) -> np.ndarray:
        return _informed(self.estimator.likelihood)

    @property
    def extras(self) -> dict[str, np.ndarray]:
        return {"log_evidence": self.log_evidence}

    def failures(self) -> list[str]:
        more, found = "Raise --abc simulations=N", self.approximations
        faults = {
            f"are noisy, with a Monte Carlo error over {ep_abc.TOO_NOISY:g} posterior SD. {more}": [
                a.error > ep_abc.TOO_NOISY for a in found
            ],
            "have trials that hardly any simulation matched, which were left out. Check for outliers, keep "
            "lapse and miss above 0, or raise --abc tolerance=SECONDS": [a.unmatched > 0 for a in found],
            f"did not settle on one normal posterior. {more}, or fix a parameter": [
                not a.settled for a in found
            ],
        }
        return [
            f"{sum(faulty)} of {len(found)} fits by {METHOD} are unreliable: they {fault}."
            for fault, faulty in faults.items()
            if any(faulty)
        ]


def checked(method: str, given: Mapping[str, Any] | None, starts: int | None) -> dict[str, Any] | None:
    """Return EP-ABC's settings if that is the method, and refuse those that do not go with the method."""
    if method != METHOD:
        if given:
            raise InputError(f"The settings under abc are for {METHOD}. Add --method {METHOD}, or drop them.")
        return None
    if starts is not None:
        raise InputError(f"{METHOD} starts from the prior, so it has no starts. Leave that option out.")
    return resolve(SETTINGS, given or {}, METHOD)


def check(design: Design, method: str) -> None:
    """Refuse a design that `method` cannot fit, with the reason."""
    model = design.model
    if not (model.has_likelihood or model.independent):
        raise InputError(f"{model.name} learns from choices that nobody sees, so it can only be simulated.")
    if method != METHOD:
        if not model.has_likelihood:
            raise InputError(f"{model.name} has no likelihood for {method} to use. Add --method {METHOD}.")
    elif not (isinstance(model, TimedModel) and model.independent):
        raise InputError(
            f"{METHOD} simulates each trial on its own, so it needs a model of response times that does not "
            f"learn, and {model.name} is not one. Use --method map."
        )
    elif design.n_shared:
        raise InputError(
            f"{METHOD} fits each subject on its own. Drop pooled and shared, or use --method map."
        )
    elif not design.free:
        raise InputError(f"Every parameter of {model.name} is fixed, which leaves {METHOD} nothing to fit.")


def solve(likelihood: Likelihood, groups: Groups, seed: int, tolerance: float, simulations: int) -> Posterior:
    """Return the posterior of each unit of `likelihood`, of which only the trials are used.

    Parameters
    ----------
    likelihood : Likelihood
    groups : sequence of ndarray
        The units of each condition.
    seed : int
    tolerance, simulations
        See `SETTINGS`.
    """
    design, tree = likelihood.design, load_jax().tree
    size = len(design.free)

    def one(unit: int) -> tuple[ep_abc.Approximation, float]:
        data, (subject, condition) = likelihood.observations(unit), likelihood.units.iloc[unit, :2]
        trial = data["trial"]
        if not len(trial["rt"]):
            return ep_abc.Approximation(np.zeros(size), np.eye(size), 0, 0, 0, 0, True, 0), 0.0
        width = _width(trial["rt"][~trial["omitted"]], tolerance)
        outcomes = _outcome(trial["upper"], np.where(trial["omitted"], np.inf, trial["rt"]), width, np)
        shown = {"term": data["term"], "trial": {k: v for k, v in trial.items() if k not in _RESPONSE}}
        table = np.column_stack([leaf.reshape(len(outcomes), -1) for leaf in tree.leaves(shown)])
        _, firsts, kinds = np.unique(table, axis=0, return_index=True, return_inverse=True)
        rng = stream(seed, condition, subject, METHOD)
        simulate = _simulator(design, tree.map(lambda array: array[firsts], shown), width, rng)
        found = ep_abc.propagate(simulate, kinds, outcomes, size, rng, simulations // _REPEATS)
        return found, np.log(width) * (outcomes != _OMITTED).sum()

    with ThreadPoolExecutor(likelihood.jobs) as workers:
        fitted = [one(0), *workers.map(one, range(1, len(likelihood.units)))]  # the first compiles alone
    found, log_volume = [a for a, _ in fitted], np.array([volume for _, volume in fitted])
    z = np.array([a.mean for a in found])
    return Posterior(
        Estimator(likelihood, 1.0),
        groups,
        z,
        converged=np.array([a.reliable for a in found]),
        cost=log_volume - [a.log_likelihood for a in found],
        gradient=-z,
        hessian=np.array([a.precision for a in found]) - np.eye(size),
        approximations=found,
        log_evidence=[a.log_evidence for a in found] - log_volume,
    )


def _width(times: np.ndarray, tolerance: float) -> float:
    """Return the width of a subject's bins in seconds. One that is not given is whole milliseconds."""
    if tolerance:
        return max(2 * tolerance, _NARROWEST)
    spread = np.ptp(np.quantile(times, [0.25, 0.75])) if len(times) >= 2 * _BINS else 0
    return max(round(float(spread) / _BINS, 3), _NARROWEST) if spread else _FALLBACK


def _outcome(upper: Any, rt: Any, width: Any, xp: Any) -> Any:
    """Number a response and the bin of its time, which is infinite for an omission.

    A bin holds its upper edge, so that a response at the very deadline can be matched.
    """
    return xp.where(xp.isinf(rt), _OMITTED, 2 * xp.ceil(rt / width - 1e-9) + upper).astype(np.int32)


def _simulator(design: Design, shown: dict, width: float, rng: np.random.Generator) -> ep_abc.Simulator:
    """Return the simulator of one subject, where `shown` holds a row for each kind of trial."""
    model: Any = design.model
    compiled, tree, widths = _compiled(model, design.layout), load_jax().tree, np.full(_BATCH, width)

    def simulate(z: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        values, u = design.values(z)[0], rng.random((len(z), model.n_uniforms + 2))
        batches = np.minimum(np.arange(-(-len(z) // _BATCH) * _BATCH), len(z) - 1).reshape(-1, _BATCH)
        outcomes = [
            compiled(values[rows], tree.map(lambda array, k=kinds[rows]: array[k], shown), u[rows], widths)
            for rows in batches
        ]
        return np.concatenate(outcomes)[: len(z)]

    return simulate


@functools.lru_cache(maxsize=32)
def _compiled(model: TimedModel, layout: Layout) -> Callable:
    """Return a function that simulates a trial many times for each row of values.

    The repeats take their uniform numbers from a randomly shifted lattice, which spreads them evenly, and
    share the `costly` ones, so that the work that depends on those is done once.
    """
    count = model.n_uniforms + 2
    strides = np.roll([pow(_STRIDE, i, _REPEATS) for i in range(count)], 2)  # the first two are the lapses'
    lattice = np.outer(np.arange(_REPEATS), strides) % _REPEATS / _REPEATS

    def simulate(values: Any, shown: dict, shift: Any, width: Any) -> Any:
        p = SimpleNamespace(**on_trials(layout, list(values), shown["term"], jnp))

        def repeat(point: Any) -> Any:
            u = jnp.maximum((shift + point) % 1, 1e-16)
            if model.costly:
                u = tuple(shift[i] if i - 2 in model.costly else u[i] for i in range(count))
            return _outcome(*model.respond(p, shown["trial"], u), width, jnp)

        return load_jax().vmap(repeat)(lattice)

    return batched(simulate)


def _informed(likelihood: Likelihood) -> np.ndarray:
    """Return whether each free term applies to any of each unit's trials."""
    design, units = likelihood.design, likelihood.units
    values = design.values(np.vstack([np.zeros(len(design.free)), np.eye(len(design.free))]))[0]
    informed = np.zeros((len(units), len(design.free)), bool)
    for unit in np.flatnonzero(units["n_trials"]).tolist():
        found = on_trials(design.layout, values.T[:, :, None], likelihood.observations(unit)["term"], np)
        for i, name in enumerate(term.parameter.name for term in design.free):
            informed[unit, i] = (found[name][i + 1] != found[name][0]).any()
    return informed
