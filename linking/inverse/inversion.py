"""From measures to posteriors over a study's factors: for a person, a group, and two groups' difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from crosslevel.linking.inverse.likelihood import Likelihood, Moments
from crosslevel.linking.inverse.sampling import Posterior, cloud, resample, sample
from crosslevel.linking.inverse.variates import Variates

MIN_PAIRS = 4
"""The fewest people in both conditions from whom their correlation is estimated."""
CAUTION = 1.18
"""A factor on the variances, for the emulator's hyperparameters being estimates. With it, cross-validated
intervals in the atlas have their best interval score, and cover 90%."""
_KEPT = 1_000
"""The draws of a group that are used to pair it with another."""


@dataclass(frozen=True)
class Group:
    """The posterior of a population, in the unit cube.

    Attributes
    ----------
    draws, diversity : ndarray, shape (draws, factors)
        Its mean settings, and how much its members' differ, as for `likelihood.members`.
    effective : float
        The number of independent draws that these are worth.
    variates : DataFrame
        Of each member.
    gaps : ndarray, shape (some draws, variates)
        The members' mean, less what each of the first draws expects.
    covariance, error : ndarray, shape (variates, variates)
        Of those gaps: in all, and the emulator's part.
    """

    draws: np.ndarray
    diversity: np.ndarray
    effective: float
    variates: pd.DataFrame
    gaps: np.ndarray
    covariance: np.ndarray
    error: np.ndarray


class Inversion:
    """The inverse of one design.

    Parameters
    ----------
    values : ndarray, shape (networks, measures)
    x : ndarray, shape (networks, factors)
        Each network's settings, in the unit cube, which is also the prior.
    rough : bool
        Stop at 50 effective draws, not 400. That will do where only averages over many posteriors are kept.
    """

    def __init__(self, values: np.ndarray, x: np.ndarray, rough: bool = False) -> None:
        self.variates, self._size = Variates(values, x), x.shape[1]
        self.likelihood = Likelihood(
            self.variates(values), x, CAUTION * self.variates.optimism, self.variates.shrinkage
        )
        self._enough, self._power = (50, 10) if rough else (400, 12)

    def people(self, values: np.ndarray, rngs: Sequence[np.random.Generator]) -> list[Posterior]:
        """Return the posterior of each row of measures, on its own."""
        (start, moments), model = self._settings, self.likelihood

        def one(z: np.ndarray, rng: np.random.Generator) -> Posterior:
            known = model.of_person(z, moments)
            return sample(lambda x: model.of_person(z, model.at(x)), start, known, rng, self._enough)

        return list(map(one, self.variates(values), rngs, strict=True)) if len(values) else []

    def group(self, values: pd.DataFrame, rng: np.random.Generator) -> Group:
        """Return the posterior of the population from which two or more people's measures come."""
        (start, moments), model, z = self._populations, self.likelihood, self.variates(values.to_numpy())
        known = model.of_group(z, moments)
        found = sample(lambda u: model.of_group(z, self._over(u)), start, known, rng, self._enough)
        distinct, index = np.unique(found.draws[:_KEPT], axis=0, return_inverse=True)
        fitted = self._over(distinct)
        return Group(
            *self._split(found.draws),
            found.effective,
            pd.DataFrame(z, values.index),
            z.mean(axis=0) - fitted.mean[index],
            model.error_of_mean(z, fitted)[index].mean(axis=0),
            np.diag(fitted.error[index].mean(axis=0)),
        )

    @cached_property
    def _settings(self) -> tuple[np.ndarray, Moments]:
        start = cloud(self._size, self._power + min(self._size - 1, 2))
        return start, self.likelihood.at(start)

    @cached_property
    def _populations(self) -> tuple[np.ndarray, Moments]:
        start = cloud(2 * self._size, self._power)
        return start, self._over(start)

    def _over(self, points: np.ndarray) -> Moments:
        return self.likelihood.over(*self._split(points))

    def _split(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return mean settings and diversities. The prior favours people who are alike, and allows any."""
        return points[:, : self._size], 0.01 + 0.98 * points[:, self._size :] ** 2


def paired(first: Group, second: Group, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
    """Return joint draws of two groups that share people, or None if they share too few.

    Whoever is unusual in one condition tends to be so in the other, so the two means err together. Pairs of
    draws are weighted by a Gaussian copula, with one correlation for each axis of those errors. The
    emulator's errors are taken as independent, which can only widen a difference between like settings.
    """
    both, groups = first.variates.index.intersection(second.variates.index), (first, second)
    if (count := len(both)) < MIN_PAIRS:
        return None
    axes = np.linalg.eigh(first.covariance + second.covariance)[1]
    a, b = (group.variates.loc[both].to_numpy() @ axes for group in groups)
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    r = (a * b).sum(axis=0) / np.sqrt((a**2).sum(axis=0) * (b**2).sum(axis=0) + 1e-12)
    r = np.clip(1 - (1 - r) * (count - 1) / (count - 3), -0.5, 0.99)  # as Student's t widens for few pairs
    gaps = []
    for group in groups:
        variance, error = (np.diag(axes.T @ part @ axes) for part in (group.covariance, group.error))
        r *= np.sqrt((1 - error / variance) * count / len(group.variates))
        gaps.append(group.gaps @ axes / np.sqrt(variance))
    u, v = gaps
    alone, together = r**2 / (2 * (1 - r**2)), r / (1 - r**2)
    logs = (u * together) @ v.T - (u**2 @ alone)[:, None] - v**2 @ alone
    rows, columns = np.unravel_index(resample(logs.ravel(), rng), logs.shape)
    return first.draws[rows], second.draws[columns]
