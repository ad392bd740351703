"""Time PVL-Delta against a compiled likelihood under SciPy, and fits of ten times the subjects.

The rival has the same prior and starting points, a Numba likelihood, and L-BFGS-B with its defaults. Ours is
the public function, which also checks the trials and finds intervals. Times are warm processor times.
"""

import math
import sys
import time
import tracemalloc
from collections.abc import Callable

import numba
import numpy as np
import pandas as pd
from hierarchical import simulated
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from crosslevel.abstractions import fit, get_model, simulate_model
from crosslevel.abstractions.estimation import starting_points
from crosslevel.core.seeds import stream

TARGET, SUBJECTS = 3, 600
SLACK = 1.3  # by which ten times the subjects may take more than ten times as long
TASK, MODEL = "iowa-gambling", get_model("pvl-delta")
LOW, HIGH, DEFAULT, PRIOR_SD = (
    np.array([getattr(p, name) for p in MODEL.parameters], float)
    for name in ("low", "high", "default", "prior_sd")
)


@numba.njit(fastmath=True)
def cost(z: np.ndarray, choices: np.ndarray, outcomes: np.ndarray) -> float:
    """Return one subject's negative log posterior."""
    odds = np.exp(PRIOR_SD * z) * (DEFAULT - LOW) / (HIGH - DEFAULT)
    alpha, shape, aversion, consistency = HIGH - (HIGH - LOW) / (1 + odds)
    values, sharpness, total = np.zeros(4), 3**consistency - 1, (z * z).sum() / 2
    for trial in range(len(choices)):
        deck, x, best, mass = choices[trial], outcomes[trial], values.max(), 0.0
        for value in values:
            mass += math.exp(sharpness * (value - best))
        total += math.log(mass) - sharpness * (values[deck] - best)
        utility = x**shape if x > 0 else -aversion * (-x) ** shape if x < 0 else 0.0
        values[deck] += alpha * (utility - values[deck])
    return total


def gamblers(count: int) -> pd.DataFrame:
    """Return the trials of subjects drawn from the prior, narrowed to 0.7 of its width."""
    rng = np.random.default_rng(0)
    values = {p.name: p.bounded(rng.normal(0, 0.7, count))[0] for p in MODEL.parameters}
    return simulate_model(MODEL, TASK, values, count)[["subject", "choice", "gain", "loss"]]


def histories(trials: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each subject's decks and net outcomes."""
    table = trials.assign(
        deck=trials["choice"].map("ABCD".index), net=(trials["gain"] + trials["loss"]) / 100
    )
    return [(own["deck"].to_numpy(int), own["net"].to_numpy()) for _, own in table.groupby("subject")]


def timed[Result](function: Callable[[], Result]) -> tuple[float, Result]:
    """Return the seconds that a call takes, and its result."""
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def against_scipy() -> list[str]:
    """Print both times, and return the failures."""
    trials = gamblers(SUBJECTS)
    own, starts = histories(trials), starting_points(MODEL.starts, 4, 2.0, stream(0, "starts"))
    cost(starts[0], *own[0])
    runs = [timed(lambda: fit(trials, TASK, MODEL, jobs=1, progress=False)) for _ in range(3)]
    seconds, result = min(runs[1:], key=lambda run: run[0])
    rival, best = timed(
        lambda: [min(minimize(cost, z, data, "L-BFGS-B").fun for z in starts) for data in own]
    )
    estimates = result.parameters.pivot_table("estimate", "subject", "parameter", sort=False)
    z = np.array([[p.unbounded(value) for value in estimates[p.name]] for p in MODEL.parameters]).T
    gap = np.array([cost(row.copy(), *data) for row, data in zip(z, own, strict=True)]) - best
    print(
        f"{SUBJECTS} subjects of {MODEL.name}: {seconds:.2f} s; SciPy {rival:.2f} s, {rival / seconds:.1f}x"
    )
    print(
        f"Log posterior: better by over 0.01 in {(gap < -0.01).sum()}, worse in {(gap > 0.01).sum()}",
        flush=True,
    )
    return [f"under {TARGET}x SciPy"] * (rival < TARGET * seconds) + ["worse fits"] * int(gap.mean() > 0.01)


def tenfold(title: str, trials: pd.DataFrame, *arguments: object, **options: object) -> list[str]:
    """Print the time and peak memory of a tenth of the subjects and of all, and return the failures."""
    count, figures = trials["subject"].nunique(), []
    for part in (trials[trials["subject"] <= count // 10], trials):
        tracemalloc.start()  # this run also compiles
        fit(part, *arguments, **options, jobs=1, progress=False)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        figures.append(
            (timed(lambda part=part: fit(part, *arguments, **options, jobs=1, progress=False))[0], peak)
        )
    (few, little), (many, much) = figures
    print(
        f"{title}, {count // 10:,} and {count:,} subjects: {few:.1f} and {many:.1f} s, "
        f"{little:.0f} and {much:.0f} MB",
        flush=True,
    )
    return [f"{title} scales badly"] * (many > 10 * SLACK * few or much > 10 * little)


def main() -> None:
    """Run every comparison, and fail if one misses its target."""
    threadpool_limits(1)  # idle BLAS threads spin, which would be charged to SciPy
    failures = against_scipy() + tenfold("MAP", gamblers(10 * SUBJECTS), TASK, MODEL)
    sampler = {"chains": 2, "warmup": 150, "draws": 250, "rounds": 1}
    failures += tenfold(
        "Hierarchical", simulated(140, 100), "two-choice", "ddm", "hierarchical", sampler=sampler
    )
    sys.exit("; ".join(failures) or 0)


if __name__ == "__main__":
    main()
