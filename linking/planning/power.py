"""The power of a two-sided t test between two conditions, from the noncentral distribution."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ncfdtr, stdtrit

MOST_SUBJECTS = 100_000
_CERTAIN = 1e4
"""A noncentrality beyond which the distribution is not computed, since every test is significant."""


@dataclass(frozen=True)
class TTest:
    """The test that a planned experiment will make.

    Its methods take a row for each measure, with the ``sd`` and ``versus_sd`` between subjects, and the
    shares of subjects for whom the measure is defined, ``defined`` and ``versus_defined``. An effect is the
    difference between the means, over the root mean square of the two standard deviations.

    Attributes
    ----------
    alpha : float
    target : float
        The power that is wanted.
    paired : float, optional
        The correlation between conditions, if each subject does both. Otherwise the test is Welch's.
    """

    alpha: float = 0.05
    target: float = 0.8
    paired: float | None = None

    def power(self, effect: ArrayLike, subjects: ArrayLike, rows: pd.DataFrame) -> np.ndarray:
        """Return the chance of a significant result with so many `subjects` in each condition."""
        gain, df = self._scale(subjects, rows)
        centre = np.minimum(np.abs(effect) * gain, _CERTAIN)
        missed = ncfdtr(1, df, centre**2, stdtrit(df, self.alpha / 2) ** 2)
        return 1 - np.nan_to_num(missed)  # it underflows to NaN far in the tail

    def subjects(self, effect: ArrayLike, rows: pd.DataFrame) -> np.ndarray:
        """Return the fewest subjects in each condition that reach the `target`; infinite past the limit."""
        few, enough = np.full(len(rows), 1), np.full(len(rows), MOST_SUBJECTS + 1)
        while (enough - few > 1).any():
            middle = (few + enough + 1) // 2
            reached = (self.power(effect, middle, rows) >= self.target) | (middle == enough)
            few, enough = np.where(reached, few, middle), np.where(reached, middle, enough)
        return np.where(enough > MOST_SUBJECTS, np.inf, enough)

    def smallest_effect(self, subjects: ArrayLike, rows: pd.DataFrame) -> np.ndarray:
        """Return roughly the effect that so many `subjects` detect with the `target` power."""
        gain, df = self._scale(subjects, rows)
        return (stdtrit(df, self.target) - stdtrit(df, self.alpha / 2)) / gain

    def _scale(self, subjects: ArrayLike, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the noncentrality for each unit of effect, and the degrees of freedom."""
        sd, defined = (
            np.array([rows[name].to_numpy(), rows[f"versus_{name}"].to_numpy()], float)
            for name in ("sd", "defined")
        )
        variances, size = sd**2 / np.mean(sd**2, axis=0), np.asarray(subjects, float)
        if self.paired is not None:
            pairs = size * defined.prod(axis=0)
            spread = 2 - 2 * self.paired * np.sqrt(variances.prod(axis=0))
            return np.sqrt(pairs / spread), np.maximum(pairs - 1, 1)
        errors = variances / (size * defined)
        df = errors.sum(axis=0) ** 2 / (errors**2 / np.maximum(size * defined - 1, 0.5)).sum(axis=0)
        return errors.sum(axis=0) ** -0.5, df
