"""The inverse link tried on a study's own networks, each by a fit that never saw it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crosslevel.core.seeds import stream
from crosslevel.linking.inverse.extremes import Extremes
from crosslevel.linking.inverse.inversion import Inversion
from crosslevel.linking.inverse.priors import Prior
from crosslevel.linking.inverse.sampling import interval

FOLDS = 5
LEVEL = 0.9
_MOST_NETWORKS, _MOST_GROUPS = 120, 6  # in each fold
_MANY_POINTS = 25
"""With so many, whole design points are held out. With fewer, that would be extrapolation."""


@dataclass(frozen=True)
class Calibration:
    """What cross-validation shows.

    Attributes
    ----------
    held_out : DataFrame
        For each network, or group of one setting's networks, and each factor: the ``true`` value, the
        ``estimate`` and whether the 90% interval ``covered`` it.
    summary : DataFrame
        For each factor and ``unit``: ``coverage``, ``correlation`` and mean ``narrowing``.
    strangeness : ndarray
        Each network's largest `Extremes.strangeness`.
    """

    held_out: pd.DataFrame
    summary: pd.DataFrame
    strangeness: np.ndarray


def cross_validate(prior: Prior, values: np.ndarray, x: np.ndarray, groups: bool) -> Calibration:
    """Refit everything without each fold in turn, and infer that fold's networks and, if asked, `groups`."""
    rng, point = stream(0, "folds"), np.unique(x, axis=0, return_inverse=True)[1]
    if point.max() + 1 >= _MANY_POINTS:
        fold = rng.permutation(point.max() + 1)[point] % FOLDS
    else:
        fold = np.argsort(np.lexsort([rng.random(len(x)), point])) % FOLDS
    strangeness, found = np.empty(len(x)), []
    for unseen in (fold == number for number in range(FOLDS)):
        seen = values[~unseen], x[~unseen]
        strangeness[unseen] = Extremes(*seen).strangeness(values[unseen]).max(axis=1)
        inversion, rows = Inversion(*seen, rough=True), rng.permutation(np.flatnonzero(unseen))
        some = rows[:_MOST_NETWORKS]
        posteriors = inversion.people(values[some], [rng] * len(some))
        found += [(1, x[row], *_summary(p.draws)) for row, p in zip(some, posteriors, strict=True)]
        teams = [team for at in pd.unique(point[rows]) if len(team := rows[point[rows] == at]) > 1]
        for team in teams[: _MOST_GROUPS * groups]:
            draws = inversion.group(pd.DataFrame(values[team]), rng).draws
            found.append((len(team), x[team[0]], *_summary(draws)))
    size, true, estimate, low, high = map(np.array, zip(*found, strict=True))
    names, decoded = prior.space.names, [prior.space.decode(part).to_numpy() for part in (true, estimate)]
    columns = {
        "unit": np.where(size == 1, "person", "group").repeat(len(names)),
        "n_subjects": size.repeat(len(names)),
        "parameter": np.tile(names, len(size)),
        "true": decoded[0],
        "estimate": decoded[1],
        "covered": (low - 1e-9 <= true) & (true <= high + 1e-9),
        "narrowing": 1 - (high - low) / LEVEL,
        "weight": np.ones_like(true) if prior.sampled else np.column_stack([_shares(t) for t in true.T]),
        "true_share": true,
        "share": estimate,
    }
    table = pd.DataFrame({name: np.ravel(column) for name, column in columns.items()})
    summary = table.groupby(["unit", "parameter"], sort=False).apply(_judge).reset_index()
    return Calibration(table.iloc[:, :6], summary.astype({"n_tried": int, "n_subjects": int}), strangeness)


def _summary(draws: np.ndarray) -> tuple[np.ndarray, ...]:
    return np.median(draws, axis=0), *interval(draws, LEVEL)


def _shares(true: np.ndarray) -> np.ndarray:
    """Return the share of the prior that lies nearest to each value's level."""
    levels, level = np.unique(true, return_inverse=True)
    return np.diff([0, *(levels[1:] + levels[:-1]) / 2, 1])[level]


def _judge(rows: pd.DataFrame) -> pd.Series:
    varies = min(rows["share"].nunique(), rows["true_share"].nunique()) > 1
    return pd.Series(
        {
            "n_tried": len(rows),
            "n_subjects": rows["n_subjects"].median(),
            "coverage": np.average(rows["covered"], weights=rows["weight"]),
            "correlation": rows["share"].corr(rows["true_share"]) if varies else np.nan,
            "narrowing": np.average(rows["narrowing"], weights=rows["weight"]),
        }
    )
