"""The small statistics that the checks share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from crosslevel.abstractions.declarations import Array

FEWEST = 4
"""The people that a correlation and its interval need."""


def means(table: pd.DataFrame, column: str, by: Sequence[str] = ("condition", "model")) -> pd.DataFrame:
    """Return the mean of a column within groups, with ``low`` and ``high`` by Student's t, and the count."""
    values = table.groupby(list(by), sort=False)[column]
    mean, reach = values.mean(), values.sem() * special.stdtrit(values.count() - 1, 0.975)
    return pd.DataFrame(
        {"n_subjects": values.count(), column: mean, "low": mean - reach, "high": mean + reach}
    )


def correlation(first: Array, second: Array, ranks: bool = False) -> dict[str, float]:
    """Return ``n_subjects, correlation, low, high`` over the complete pairs: Pearson's, or of the `ranks`."""
    pairs = pd.DataFrame({"first": np.asarray(first, float), "second": np.asarray(second, float)}).dropna()
    varies = len(pairs) >= FEWEST and (pairs.nunique() > 1).all()
    r = pairs.corr("spearman" if ranks else "pearson").to_numpy()[0, 1] if varies else np.nan
    low, high = fisher_interval(r, len(pairs), ranks)
    return {"n_subjects": len(pairs), "correlation": r, "low": low, "high": high}


def fisher_interval(r: Array, n: Array, ranks: bool = False) -> tuple[Array, Array]:
    """Return the 95% limits of a correlation among `n` people. That of `ranks` has a wider variance."""
    with np.errstate(divide="ignore", invalid="ignore"):
        reach = special.ndtri(0.975) * np.sqrt(np.divide(1 + ranks * r**2 / 2, n - 3))
        centre = np.arctanh(np.clip(r, -1, 1))
        return np.tanh(centre - reach), np.tanh(centre + reach)


def intraclass(scores: np.ndarray) -> dict[str, float]:
    """Return ICC(2,1) as ``agreement`` and ICC(3,1) as ``consistency``, each with its 95% limits.

    Parameters
    ----------
    scores : ndarray, shape (people, occasions)
    """
    (n, k), centred = scores.shape, scores - scores.mean()
    rows, columns = centred.mean(axis=1, keepdims=True), centred.mean(axis=0, keepdims=True)
    people, occasions = k * (rows**2).sum() / (n - 1), n * (columns**2).sum() / (k - 1)
    freedom = (n - 1) * (k - 1)
    error = ((centred - rows - columns) ** 2).sum() / freedom

    def icc(between: Array, drift: float) -> Array:
        return (between - error) / (between + (k - 1) * error + k * drift / n)

    def limits(freedom: float) -> np.ndarray:
        return people / special.fdtri(n - 1, freedom, np.array([0.975, 0.025]))

    with np.errstate(divide="ignore", invalid="ignore"):
        agreement = icc(people, occasions - error)
        a, b = k * agreement * occasions, (n * (1 - agreement) + k * agreement * (n - 1)) * error
        satterthwaite = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / freedom)
        found = {
            "agreement": (agreement, *icc(limits(satterthwaite), occasions - error)),
            "consistency": (icc(people, 0), *icc(limits(freedom), 0)),
        }
    return {
        name + end: float(value)
        for name, values in found.items()
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }
