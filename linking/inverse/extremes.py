"""Whether behaviour lies outside what the circuit produced, and in which measures."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special, stats

from crosslevel.linking.emulator import Surface
from crosslevel.linking.inverse.likelihood import surface_of
from crosslevel.linking.inverse.sampling import cloud

FALSE_ALARMS = 0.01
"""The share of the circuit's own subjects, or of its groups, that each check may take to lie outside."""
SLACK = 0.5
"""The standard deviations by which a group's mean may be missed however large the group is."""
_WORTH = 10
"""The degrees of freedom that the emulator's spread adds to a group's own."""
_SHRINKAGE = 0.1
_TAIL = 1.5
"""Beyond the networks, a normal score goes on at the slope of its last so many units."""
_NAMED = 3


class NormalScores:
    """Each column's ranks among `values`, as normal deviates, so that a skewed measure is no stranger."""

    def __init__(self, values: np.ndarray) -> None:
        self._knots = []
        for column in values.T:
            levels, counts = np.unique(column, return_counts=True)
            scores = special.ndtri((counts.cumsum() - counts / 2) / len(column))
            within = np.interp([scores[0] + _TAIL, scores[-1] - _TAIL], scores, levels)
            runs = np.abs(within - levels[[0, -1]]).clip(min=1e-12)
            self._knots.append((levels, scores, _TAIL / runs))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the scores of rows of values."""
        return np.column_stack(
            [
                np.interp(x, levels, scores)
                + down * (x - levels[0]).clip(max=0)
                + up * (x - levels[-1]).clip(min=0)
                for x, (levels, scores, (down, up)) in zip(values.T, self._knots, strict=True)
            ]
        )


class Extremes:
    """The reach of some networks' measures.

    Parameters
    ----------
    values : ndarray, shape (networks, measures)
    x : ndarray, shape (networks, factors)
        Each network's settings, in the unit cube.
    """

    def __init__(self, values: np.ndarray, x: np.ndarray) -> None:
        self.scores, self._values, self._x = NormalScores(values), values, x
        own = self.scores(values)
        covariance = own.T @ own / len(values)
        self._precision = np.linalg.inv(covariance + _SHRINKAGE * np.eye(len(covariance)))
        self._reach = np.abs(own).max()
        squared = self._distance(own) ** 2
        self._joint = NormalScores(np.sqrt(squared / (1 - squared / len(own))))  # as if each were left out

    def strangeness(self, values: np.ndarray) -> np.ndarray:
        """Return how far out each row lies, in normal scores: in each measure, then in all together."""
        scores = self.scores(values)
        together = self._distance(scores.clip(-self._reach, self._reach))
        return np.hstack([np.abs(scores), self._joint(together)])

    def at_odds(self, values: np.ndarray) -> np.ndarray:
        """Return the few measures whose means over the rows the other measures predict worst."""
        surprise = self._precision @ self.scores(values).mean(axis=0) / np.sqrt(np.diag(self._precision))
        return np.argsort(-np.abs(surprise))[:_NAMED]

    def unreached(self, values: np.ndarray, likely: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        """Return the measures in which a group's mean is not the circuit's, and in what way.

        A mean is missed if it is further from the emulator's than their errors allow, with Bonferroni's
        allowance, and by `SLACK`. Measures missed at every setting are ``beyond``. Failing those, and given
        rows of `likely` settings, the ``combination`` is those missed at the setting nearest in all.
        """
        more = [] if likely is None else [self._at(np.unique(likely, axis=0))]
        expected, error, spread = np.concatenate([self._anywhere, *more], axis=1)
        (count, size), sd = values.shape, np.maximum(values.std(axis=0, ddof=1), spread)
        limit = stats.t.isf(FALSE_ALARMS / (2 * size), count - 1 + _WORTH)
        gaps = (values.mean(axis=0) - expected) / np.maximum(
            limit * np.hypot(sd / count**0.5, error), SLACK * sd
        )
        alone = np.flatnonzero((gaps > 1).all(axis=0) | (gaps < -1).all(axis=0))
        if len(alone) or likely is None:
            return alone, "beyond"
        return np.flatnonzero(np.abs(gaps[np.abs(gaps).max(axis=1).argmin()]) > 1), "combination"

    def ends(self, means: bool) -> np.ndarray:
        """Return rows of each measure's least and greatest: in any network, or of its emulated `means`."""
        values = self._anywhere[0] if means else self._values
        return np.array([values.min(axis=0), values.max(axis=0)])

    def _at(self, x: np.ndarray) -> np.ndarray:
        return np.stack([(*surface.predict(x), surface.spread(x)) for surface in self._surfaces], axis=-1)

    @cached_property
    def _anywhere(self) -> np.ndarray:
        within = cloud(self._x.shape[1], 9)
        return self._at(np.vstack([within, np.unique(within.round(), axis=0)]))  # with the corners

    @cached_property
    def _surfaces(self) -> list[Surface]:
        return [surface_of(column, self._x) for column in self._values.T]

    def _distance(self, scores: np.ndarray) -> np.ndarray:
        return np.sqrt((scores @ self._precision * scores).sum(axis=1, keepdims=True))


class Guessing:
    """A check aimed at random choice, which can be unremarkable in each measure and still unlike the circuit.

    Scores are weighted to set the networks' mean furthest from the guessers', in the guessers' own noise.

    Parameters
    ----------
    networks, guessers : DataFrame
        Measures. Those that some guessers lack, or in which they are all alike, are not used.

    Attributes
    ----------
    rate : float
        Of false alarms.
    """

    def __init__(self, networks: pd.DataFrame, guessers: pd.DataFrame) -> None:
        guessers = guessers.filter(networks.columns).dropna(axis=1)
        guessers = guessers.loc[:, guessers.nunique() > 1]
        lead = (networks.mean()[guessers.columns] - guessers.mean()) / guessers.std()
        weights = np.linalg.solve(guessers.corr() + _SHRINKAGE * np.eye(len(lead)), lead)
        self._weights = -weights / guessers.std()
        self._named = networks.columns.get_indexer((weights * lead).nlargest(_NAMED).index)
        self._limit, rate = threshold(self._likeness(networks).to_numpy())
        self.rate = rate * bool(len(lead))

    def __call__(self, person: pd.DataFrame) -> np.ndarray:
        """Return the most telling measures if one row is nearer to guessing than nearly every network."""
        return self._named if self._likeness(person).item() > self._limit else self._named[:0]

    def _likeness(self, values: pd.DataFrame) -> pd.Series:
        return values[self._weights.index] @ self._weights


def threshold(held_out: np.ndarray) -> tuple[float, float]:
    """Return the strangeness above which a subject is outside, and the rate of false alarms that it gives.

    `held_out` is the largest `Extremes.strangeness` of each network, by a fit that never saw it. A new
    network is as likely to take any rank among these, which is conformal prediction.
    """
    rank = max(int(FALSE_ALARMS * (len(held_out) + 1)), 1)
    return float(np.sort(held_out)[-rank]), rank / (len(held_out) + 1)
