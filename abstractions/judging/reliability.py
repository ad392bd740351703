"""Whether people's estimates keep their order: between halves of a session, and between occasions."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crosslevel.abstractions import summaries
from crosslevel.abstractions.design import QUANTITY
from crosslevel.abstractions.judging import statistics, transfer
from crosslevel.abstractions.judging.statistics import FEWEST
from crosslevel.core.progress import track

if TYPE_CHECKING:
    from crosslevel.abstractions.results import FitResult


def spearman_brown(r: pd.Series) -> pd.Series:
    """Return the reliability of the whole from the correlation of its halves. It stays within ±1."""
    return 2 * r / (1 + r.abs())


def split_half(fit: FitResult, splits: int, seed: int, progress: bool) -> dict[str, pd.DataFrame]:
    """Fit random halves of the likelihood's terms, with learning over all trials, and correlate the two."""
    rows, keys = [], ["condition", *QUANTITY]
    jobs = [(solution, split) for solution in fit.solutions.values() for split in range(splits)]
    for solution, split in track(jobs, "Fitting halves", enabled=progress):
        likelihood = solution.estimator.likelihood
        part = transfer.parts(likelihood, 2, seed, "halves", split)
        halves = (fit.fitter.search.fit(likelihood.counting(part == half)) for half in (0, 1))
        first, second = (summaries.estimates(half, half.z) for half in halves)
        table = summaries.by_unit(solution, first=first, second=second).dropna(subset="subject")
        rows += [
            dict(zip(keys, key, strict=True)) | statistics.correlation(own["first"], own["second"])
            for key, own in table.groupby(keys, sort=False)
        ]
    table = pd.DataFrame(rows).groupby(keys, sort=False).agg({"n_subjects": "min", "correlation": "median"})
    low, high = statistics.fisher_interval(table["correlation"], table["n_subjects"])
    whole = {"reliability": table["correlation"], "low": low, "high": high}
    table = table.assign(**{name: spearman_brown(r) for name, r in whole.items()}, splits=splits)
    return {"split_half": table.reset_index()}


def retest(fit: FitResult, second: FitResult | None) -> dict[str, pd.DataFrame]:
    """Return intraclass correlations between two fits or, without a `second`, between the conditions."""
    if second is not None:
        table, keys = transfer.paired_estimates(fit, second), ["condition", *QUANTITY]
        scores = {key: rows[["estimate", "second"]] for key, rows in table.groupby(keys, sort=False)}
    else:
        apart = [fit]
        if fit.fitter.pools_people:  # one hierarchy would draw a person's occasions together
            occasions = (
                rows.reset_index(drop=True) for _, rows in fit.trials.groupby("condition", sort=False)
            )
            apart = [fit.fitter.fit(replace(fit.reading, trials=rows)) for rows in occasions]
        scores = {
            (None, *key): rows.pivot(index="subject", columns="condition", values="estimate")
            for key, rows in pd.concat(map(transfer.own_estimates, apart)).groupby(QUANTITY, sort=False)
        }
    rows = []
    for key, table in scores.items():
        complete = table.dropna().to_numpy(float)
        found = statistics.intraclass(complete if len(complete) >= FEWEST else np.full((2, 2), np.nan))
        labels = dict(zip(["condition", *QUANTITY], key, strict=True))
        rows.append(labels | {"n_subjects": len(complete), "occasions": table.shape[1]} | found)
    return {"test_retest": pd.DataFrame(rows)}
