"""Expectation propagation with simulations in place of a likelihood (after Barthelmé & Chopin 2014).

The prior is standard normal, and the posterior is approximated by the prior times one Gaussian site for each
trial. Trials of one kind with one outcome share a site. Each round draws parameters from the current
approximation, simulates, and updates every site at once: a site accepts the simulations that gave its
outcome, and weighs them by its own reciprocal, which makes them a sample from its cavity. So every simulation
is used, and no cavity has to be positive definite.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Simulator = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes rows of parameters and a kind of trial for each; returns one or more whole-number outcomes a row."""

ENOUGH = 0.07
"""The Monte Carlo error, in posterior standard deviations, at which simulation stops."""
TOO_NOISY = 0.25
"""The Monte Carlo error above which a result is not to be trusted."""
FEW = 30
"""A site with fewer acceptances than this has not been learned."""

_SMALLEST_ROUND, _LARGEST_ROUND = 2048, 50_000  # draws of the parameters
_STEP = 0.6  # the share of the way that a site moves in one round of the search
_ROUND_ERROR = 0.15  # the Monte Carlo error that one step is sized for
_SEARCH_ROUNDS, _LEAST_ROUNDS = 60, 5
_GROWTH, _SHRINKAGE, _REACH = 4.0, 0.5, 2.0  # a round's limits on the precision, and on the mean in SDs
_LEAST_PRECISION = 0.4  # as a share of the prior's


@dataclass(frozen=True)
class Approximation:
    """A Gaussian posterior, and how far to trust it.

    Attributes
    ----------
    mean, precision : ndarray
    log_evidence : float
        The log of the outcomes' probability under the prior.
    log_likelihood : float
        The log of their probability at `mean`.
    error : float
        The largest Monte Carlo standard error of a mean or a standard deviation, in standard deviations.
    unmatched : int
        Trials that fewer than `FEW` simulations reproduced.
    settled : bool
        Whether the approximation had stopped moving, and stayed positive definite without repair.
    draws : int
        The draws of the parameters that were simulated.
    """

    mean: np.ndarray
    precision: np.ndarray
    log_evidence: float
    log_likelihood: float
    error: float
    unmatched: int
    settled: bool
    draws: int

    @property
    def reliable(self) -> bool:
        """Whether it settled, with every trial matched and little Monte Carlo error."""
        return self.settled and not self.unmatched and self.error <= TOO_NOISY


def propagate(
    simulate: Simulator,
    kinds: np.ndarray,
    outcomes: np.ndarray,
    size: int,
    rng: np.random.Generator,
    budget: int,
) -> Approximation:
    """Approximate the posterior of independent trials, under a standard normal prior.

    Parameters
    ----------
    simulate : callable
        See `Simulator`. A simulation is accepted if its kind and outcome equal a trial's.
    kinds, outcomes : ndarray of int, shape (trials,)
        Kinds are numbered from 0 without gaps. Trials of one kind have one distribution of outcomes.
    size : int
        The number of parameters.
    rng : numpy.random.Generator
    budget : int
        Roughly the most draws of the parameters to simulate.
    """
    sites = _Sites(simulate, kinds, outcomes, size, rng)
    largest = min(budget // 20, _LARGEST_ROUND)
    count, remembered, variance = min(_SMALLEST_ROUND, largest), 1.0, 0.0
    # First move from the prior in limited steps, until the sites have forgotten where they began.
    for _ in range(_SEARCH_ROUNDS):
        sample = sites.sample(count, _STEP)
        step, _ = sites.update(sample)
        remembered, variance = remembered * (1 - step), (1 - step) ** 2 * variance + step**2 * sample.variance
        count = int(np.clip(count * sample.variance * (step / _ROUND_ERROR) ** 2, count / 2, largest))
        count = max(count, min(_SMALLEST_ROUND, largest))
        if remembered < 0.02 or sites.draws > 0.6 * budget:
            break
    # Then average the noise away, in ever smaller steps.
    rounds: list[_Sample] = []
    accepted = np.zeros(len(sites.counts))
    while len(rounds) < _LEAST_ROUNDS or (
        sites.draws < budget and (variance > ENOUGH**2 or accepted.min() < FEW)
    ):
        if sample.accepted.min() < FEW / 3:
            count = min(2 * count, largest)
        rounds.append(sample := sites.sample(count, 2 / (len(rounds) + 4)))
        accepted += sample.accepted
        step, repaired = sites.update(sample)
        remembered, variance = remembered * (1 - step), (1 - step) ** 2 * variance + step**2 * sample.variance
    mean, late = sites.mean, rounds[len(rounds) // 2 :]
    moved = mean - late[0].centre
    still = moved @ sites.precision @ moved < size * (0.25**2 + 9 * variance)
    return Approximation(
        mean,
        sites.precision,
        log_evidence=float(np.mean([sample.log_evidence for sample in late])),
        log_likelihood=sites.log_likelihood(mean, 2 * count),
        error=float(np.sqrt(variance)),
        unmatched=int(sites.counts[accepted < FEW].sum()),
        settled=bool(still and remembered < 0.05 and not repaired),
        draws=sites.draws,
    )


class _Sample(NamedTuple):
    """One round: each site's tilted distribution, in the units in which the draws were standard normal."""

    step: float  # the share of the way that the sites are to move
    centre: np.ndarray
    whiten: np.ndarray  # parameters less `centre`, times this, are in those units
    accepted: np.ndarray  # each site's effective number of accepted draws
    shift: np.ndarray  # how each site would change, if this round alone were believed
    curvature: np.ndarray
    variance: float  # the Monte Carlo variance that the posterior's noisiest moment would then have
    log_evidence: float


class _Sites:
    """The Gaussian factor ``exp(shift·z − z·curvature·z/2)`` of each distinct trial."""

    def __init__(
        self,
        simulate: Simulator,
        kinds: np.ndarray,
        outcomes: np.ndarray,
        size: int,
        rng: np.random.Generator,
    ) -> None:
        self.simulate, self.size, self.rng, self.draws = simulate, size, rng, 0
        self.trials = np.bincount(kinds)
        (own, self.outcomes), self.counts = np.unique([kinds, outcomes], axis=1, return_counts=True)
        self.members = np.split(np.arange(len(own)), np.bincount(own).cumsum()[:-1])
        self.shift, self.curvature = np.zeros((len(own), size)), np.zeros((len(own), size, size))

    @property
    def precision(self) -> np.ndarray:
        return np.eye(self.size) + np.tensordot(self.counts, self.curvature, 1)

    @property
    def mean(self) -> np.ndarray:
        return np.linalg.solve(self.precision, self.counts @ self.shift)

    def sample(self, count: int, step: float) -> _Sample:
        """Simulate about `count` draws from the approximation, and see how each site would change."""
        centre, whiten = self.mean, np.linalg.cholesky(self.precision)
        colour = np.linalg.inv(whiten)
        shift = (self.shift - self.curvature @ centre) @ colour.T
        curvature = colour @ self.curvature @ colour.T
        normals = [_matched_normals(share, self.size, self.rng) for share in self._shares(count)]
        shares = self._accept([centre + u @ colour for u in normals])
        accepted, variance = np.empty(len(self.counts)), np.zeros(2 * self.size)
        log_evidence = -centre @ centre / 2 - np.log(np.diag(whiten)).sum()
        for own, u, (hits, least) in zip(self.members, normals, shares, strict=True):
            squares = (u[:, :, None] * u[:, None, :]).reshape(len(u), -1)
            log_site = u @ shift[own].T - squares @ curvature[own].reshape(len(own), -1).T / 2
            weights = hits * np.exp(np.clip(-log_site, -50, 50))
            mass = np.where(hits.any(axis=0), weights.mean(axis=0), least)
            # A site whose cavity is out of reach is estimated afresh, with the approximation as its cavity.
            afresh = _effective(weights) < np.maximum(FEW / 3, 0.1 * _effective(hits))
            weights[:, afresh] = hits[:, afresh]
            weights /= np.maximum(weights.sum(axis=0), 1e-100)
            accepted[own] = _effective(weights)
            gain = accepted[own] / (accepted[own] + 10 * self.size * step)  # few move a site but a little
            noise = 1 / np.maximum(accepted[own], 2) - 1 / len(u)
            mean, second = weights.T @ u, (weights.T @ squares).reshape(curvature[own].shape)
            precision = _precisions(second - mean[:, :, None] * mean[:, None, :], noise)
            shift[own] = (
                gain[:, None] * np.einsum("ijk,ik->ij", precision, mean) - afresh[:, None] * shift[own]
            )
            change = gain[:, None, None] * (precision - np.eye(self.size))
            curvature[own] = change - afresh[:, None, None] * curvature[own]
            pull = weights @ (gain * self.counts[own])
            variance += (pull - pull.mean()) ** 2 @ np.hstack([u**2, (u**2 - 1) ** 2 / 4])
            log_evidence += self.counts[own] @ np.log(mass)
        return _Sample(step, centre, whiten, accepted, shift, curvature, variance.max(), float(log_evidence))

    def update(self, sample: _Sample) -> tuple[float, bool]:
        """Move the sites. Return the step taken, which may be shorter, and whether it needed repair."""
        values, vectors = np.linalg.eigh(np.tensordot(self.counts, sample.curvature, 1))
        pull, whiten, step = self.counts @ sample.shift @ vectors, sample.whiten, sample.step
        while True:
            scale = np.maximum(1 + step * values, _SHRINKAGE)
            if (scale <= _GROWTH).all() and np.linalg.norm(step * pull / scale) <= _REACH:
                break
            step *= 0.8
        self._add(
            step * sample.shift @ whiten.T, whiten @ (step * sample.curvature) @ whiten.T, sample.centre
        )
        # Precision that falls too fast, or too low, is made up by all the sites alike.
        repair = (vectors * (scale - 1 - step * values)) @ vectors.T
        self._add(0, whiten @ repair @ whiten.T / self.counts.sum(), sample.centre)
        values, vectors = np.linalg.eigh(self.precision)
        floor = (vectors * np.maximum(_LEAST_PRECISION - values, 0)) @ vectors.T
        self._add(0, floor / self.counts.sum(), sample.centre)
        return step, bool((scale == _SHRINKAGE).any() or floor.any())

    def log_likelihood(self, z: np.ndarray, count: int) -> float:
        """Return the log-probability of the outcomes at `z`, from about `count` draws."""
        shares = self._accept([np.tile(z, (share, 1)) for share in self._shares(count)])
        found = np.concatenate([np.maximum(hits.mean(axis=0), least) for hits, least in shares])
        return float(self.counts @ np.log(found))

    def _add(self, shift: np.ndarray | float, curvature: np.ndarray, centre: np.ndarray) -> None:
        self.shift += shift + curvature @ centre
        self.curvature += curvature

    def _shares(self, count: int) -> np.ndarray:
        need = np.sqrt(self.trials)
        return np.maximum(count * need / need.sum(), 10 * (self.size + 1)).astype(int)

    def _accept(self, draws: list[np.ndarray]) -> Iterator[tuple[np.ndarray, float]]:
        """Simulate each kind's draws.

        Yield, for each kind, the share of each draw's simulations that each site accepts, and the share of
        half a simulation among them all, which stands in for none.
        """
        lengths = np.array([len(z) for z in draws])
        self.draws += int(lengths.sum())
        outcomes = self.simulate(np.concatenate(draws), np.repeat(np.arange(len(draws)), lengths))
        blocks = np.split(outcomes.reshape(lengths.sum(), -1).astype(np.intp), lengths.cumsum()[:-1])
        for own, block in zip(self.members, blocks, strict=True):
            wanted, width = self.outcomes[own], len(own) + 1
            site = np.full(np.ptp(wanted) + 3, len(own))  # its ends catch the outcomes beyond them
            site[wanted - wanted[0] + 1] = np.arange(len(own))
            cells = site.take(block - wanted[0] + 1, mode="clip") + width * np.arange(len(block))[:, None]
            hits = np.bincount(cells.ravel(), minlength=width * len(block)).reshape(-1, width)
            yield hits[:, :-1] / block.shape[1], 0.5 / block.size


def _effective(weights: np.ndarray) -> np.ndarray:
    """Return the effective sample size of each column of weights."""
    return weights.sum(axis=0) ** 2 / np.maximum((weights**2).sum(axis=0), 1e-200)


def _precisions(covariance: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Invert covariances near the identity without bias, given the sampling variance of their means.

    Where that `noise` is large the inverse is taken to first order, so that it is never singular.
    """
    size, noise = covariance.shape[1], noise[:, None, None]
    precision, sound = 2 * np.eye(size) - covariance / (1 - noise), noise.ravel() < 0.2 / (size + 2)
    precision[sound] = np.linalg.inv(covariance[sound]) * (1 - (size + 2) * noise[sound])
    return precision


def _matched_normals(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return a standard normal sample with exact moments, so that the noise that sites share cancels."""
    normal = rng.standard_normal((count, size))
    normal -= normal.mean(axis=0)
    return normal @ np.linalg.inv(np.linalg.cholesky(normal.T @ normal / count)).T
