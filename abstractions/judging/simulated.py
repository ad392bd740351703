"""The simulation method, and fitting by simulated participants. Both compare free runs with people."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crosslevel.abstractions.design import Design
from crosslevel.abstractions.estimation import starting_points
from crosslevel.abstractions.judging.runs import Runs
from crosslevel.abstractions.judging.statistics import means
from crosslevel.abstractions.uncertainty import Solution
from crosslevel.core.progress import track
from crosslevel.core.seeds import stream

if TYPE_CHECKING:
    from crosslevel.abstractions.results import FitResult

_AT_ONCE = 32_768  # runs
_CANDIDATES, _GENERATIONS = 32, 40
_PERSON_RUNS, _GROUP_RUNS = 32, 128  # for each candidate
_REACH = 3.0  # prior standard deviations


def _mean(array: np.ndarray, axis: int, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """Return the mean of the numbers that are there, and NaN where none is."""
    with np.errstate(invalid="ignore"):
        return np.nansum(array * weights, axis) / (~np.isnan(array) * weights).sum(axis)


def _deviation(simulated: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return the mean squared deviation from the mean curves of people, each point weighted by its people."""
    return _mean((simulated - _mean(observed, 0)) ** 2, -1, (~np.isnan(observed)).sum(axis=0))


def _play(runs: Runs, design: Design, z: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's mean curves, and each run's mean over them. `z` is (runs, `units`, free terms)."""
    people, totals, counts = [], np.zeros(1), np.zeros(1)
    for rows in np.array_split(np.arange(len(units)), min(len(units), -(-len(z) * len(units) // _AT_ONCE))):
        curves = runs(design, design.values(z[:, rows].swapaxes(0, 1))[0], units[rows], "judging")
        people.append(_mean(curves, 1))
        totals, counts = totals + np.nansum(curves, axis=0), counts + (~np.isnan(curves)).sum(axis=0)
    return np.vstack(people), totals / np.where(counts, counts, np.nan)


def _groups(runs: Runs) -> Iterator[tuple[object, np.ndarray]]:
    """Yield each condition, with those of its units that have curves."""
    drawn = ~np.isnan(runs.observed).all(axis=1)
    for condition, units in runs.units.groupby("condition", sort=False).indices.items():
        if drawn[units].any():
            yield condition, units[drawn[units]]


def simulation_method(fit: FitResult, count: int, seed: int) -> dict[str, pd.DataFrame]:
    """Let each model do the task `count` times for each person, and compare the learning curves."""
    runs, people, groups, curves = Runs(fit.task, fit.trials, seed), [], [], []
    for model, solution in fit.solutions.items():
        z = solution.sample(count)
        for condition, units in _groups(runs):
            own, together = _play(runs, fit.designs[model], z[:, units], units)
            observed, labels = runs.observed[units], {"condition": condition, "model": model}
            people.append(runs.units.iloc[units].assign(model=model, msd=_mean((own - observed) ** 2, 1)))
            groups.append(labels | {"msd_group": _deviation(_mean(own, 0), observed), "runs": count})
            low, high = pd.DataFrame(together).quantile([0.025, 0.975]).to_numpy()
            points = labels | dict(runs.cells.to_frame(index=False).items())
            points |= {"observed": _mean(observed, 0), "simulated": _mean(own, 0), "low": low, "high": high}
            curves.append(pd.DataFrame(points).dropna(subset="observed"))
    table = pd.concat(people, ignore_index=True)
    summary = means(table, "msd").rename(columns={"msd": "msd_person"}).reset_index()
    return {
        "simulation": table,
        "simulation_summary": summary.merge(pd.DataFrame(groups).astype({"msd_group": float})),
        "simulation_curves": pd.concat(curves, ignore_index=True),
    }


def simulated_fit(
    fit: FitResult, by_person: bool, count: int, seed: int, progress: bool
) -> dict[str, pd.DataFrame]:
    """Find the parameters whose free runs match each person's or each condition's curves.

    They are then set against the one-step-ahead estimates, on `count` fresh runs for each person.
    """
    runs, scores, parameters = Runs(fit.task, fit.trials, seed), [], []
    targets = [units for _, units in _groups(runs)]
    targets = list(np.concatenate(targets)[:, None]) if by_person else targets
    jobs = [(model, units) for model in fit.solutions for units in targets]
    for model, units in track(jobs, "Fitting simulated participants", enabled=progress):
        solution, design = fit.solutions[model], fit.designs[model]
        subject, condition = runs.units.iloc[units[0]]
        labels = {"subject": subject if by_person else None, "condition": condition, "model": model}
        each = _PERSON_RUNS if by_person else -(-_GROUP_RUNS // len(units))
        z = _search(runs, solution, units, each, stream(seed, condition, subject, "simulated fit"))
        found = {"one_step": solution.z[units], "simulated": np.tile(z, (len(units), 1))}
        score, table = dict(labels), design.quantities()[["parameter", "term"]]
        for name, points in found.items():
            own = _play(runs, design, np.broadcast_to(points, (count, *points.shape)), units)[0]
            score[f"msd_{name}"] = float(_deviation(_mean(own, 0), runs.observed[units]))
            score[f"log_likelihood_{name}"] = -solution.estimator.likelihood.cost(units, points)[0].sum()
            table = table.assign(**{name: np.median(design.report(design.values(points)[0]), axis=0)})
        scores.append(score)
        parameters.append(pd.DataFrame(labels | dict(table.items())))
    return {
        "simulated_fit": pd.DataFrame(scores),
        "simulated_parameters": pd.concat(parameters, ignore_index=True),
    }


def _search(
    runs: Runs, solution: Solution, units: np.ndarray, each: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the `z` that best matches some people, by differential evolution on common random numbers."""
    from scipy.optimize import differential_evolution

    design, size = solution.estimator.likelihood.design, solution.z.shape[1]

    def deviation(candidates: np.ndarray) -> np.ndarray:
        values = design.values(candidates.T)[0].repeat(len(units), axis=0)[:, None].repeat(each, axis=1)
        curves = runs(design, values, np.tile(units, candidates.shape[1]), "search")
        together = _mean(curves.reshape(candidates.shape[1], -1, curves.shape[2]), 1)
        return np.nan_to_num(_deviation(together, runs.observed[units]), nan=1.0)

    first = np.vstack(
        [np.median(solution.z[units], axis=0), starting_points(_CANDIDATES - 1, size, 1.0, rng)]
    )
    return differential_evolution(
        deviation,
        [(-_REACH, _REACH)] * size,
        init=first.clip(-_REACH, _REACH),
        maxiter=_GENERATIONS,
        tol=0.03,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=rng,
    ).x
