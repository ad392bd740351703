"""How often a regression picks out which of several candidate variables a noisy recording follows.

The recordings are regressed on each candidate's predicted signal, standardised within subjects, with one
slope for all. The candidate that leaves the least squared error is picked. That depends on the signals only
through their correlations and their length, so no recording has to be made.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

RUNS = 2000
"""The experiments that are simulated for each rate."""
_BANK = 10_000


@dataclass(frozen=True)
class Signals:
    """The candidates in one design.

    Attributes
    ----------
    names : list of str
    trials : int
        The length of a whole session.
    sums : callable
        Given a number of trials, returns `products` over so many for each of some subjects.
    """

    names: list[str]
    trials: int
    sums: Callable[[int], np.ndarray]

    def correlations(self, trials: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each subject's number of samples, and the correlations of predicted and then actual signals.

        A signal that does not vary correlates with nothing, itself included.
        """
        sums = self.sums(trials)
        count, totals = sums[:, 0, 0], sums[:, 0, 1:]
        centred = sums[:, 1:, 1:] - totals[:, :, None] * totals[:, None] / count[:, None, None]
        squares, raw = (np.diagonal(table, axis1=1, axis2=2) for table in (centred, sums[:, 1:, 1:]))
        scale = np.sqrt(np.where(squares > 1e-12 * raw, squares, np.inf))
        return count, centred / scale[:, :, None] / scale[:, None]


def products(predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Return the sums over samples of all products of 1, the `predicted` signals and the `actual` ones.

    Both have the shape (..., samples, candidates). They differ by what the experimenter cannot know.
    """
    columns = np.concatenate([np.ones_like(actual[..., :1]), predicted, actual], axis=-1)
    return columns.swapaxes(-1, -2) @ columns


def confusion(
    count: np.ndarray, correlations: np.ndarray, snr: float, subjects: Sequence[int], rng: np.random.Generator
) -> np.ndarray:
    """Return how often each candidate is picked, with the shape (subjects, true candidate, picked candidate).

    Parameters
    ----------
    count, correlations : ndarray
        As from `Signals.correlations`.
    snr : float
        The standard deviation of the true signal over that of each sample's independent noise.
    subjects : sequence of int
        In rising order.
    rng : numpy.random.Generator
    """
    size, copies = correlations.shape[1] // 2, -(-_BANK // len(count))
    values, vectors = np.linalg.eigh(correlations[:, :size, :size])
    root = (vectors * np.sqrt(values.clip(0))[:, None]).swapaxes(1, 2)
    noise = rng.standard_normal((len(count), copies, size)) @ root
    noise = np.concatenate([noise, -noise], axis=1)  # so that it cannot add up to a signal
    signal = snr * np.sqrt(count)[:, None, None] * correlations[:, size:, :size]
    # Each subject adds to a regressor's product with the recording, and to its own sum of squares.
    crossed = (signal[:, None] + noise[:, :, None]) * np.sqrt(count)[:, None, None, None]
    squares = count[:, None] * np.diagonal(correlations, axis1=1, axis2=2)[:, :size]
    totals, sizes, rates = np.zeros((RUNS, size, size)), np.full((RUNS, size), 1e-300), []
    for added in np.diff(subjects, prepend=0):
        for _ in range(added):
            who = rng.integers(len(count), size=RUNS)
            totals += crossed[who, rng.integers(2 * copies, size=RUNS)]
            sizes += squares[who]
        explained = totals**2 / sizes[:, None]
        tied = explained >= explained.max(axis=2, keepdims=True) * (1 - 1e-7)
        rates.append((tied / tied.sum(axis=2, keepdims=True)).mean(axis=0))
    return np.array(rates)
