"""Expectation propagation with simulations in place of a likelihood (after Barthelmé & Chopin 2014).

The prior is standard normal, and the posterior is approximated by the prior times one Gaussian site for each
trial. Trials of one kind with one outcome share a site. Each round simulates from the current approximation
and updates every site at once: a site accepts the simulations that gave its outcome, and weighs them by its
own reciprocal, which makes them a sample from its cavity. So every simulation is used, and no cavity has to
be positive definite.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Simulator = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes parameters, shape (n, size), and the kind of trial for each row; returns whole-number outcomes."""

ENOUGH = 0.07
"""The Monte Carlo error, in posterior standard deviations, at which simulation stops."""
TOO_NOISY = 0.3
"""The Monte Carlo error above which a result is not to be trusted."""
FEW = 30
"""A site with fewer acceptances than this has not been learned."""

_CHUNK = 1 << 16
_SMALLEST_ROUND = 20_000
_ROUND_ERROR = 0.3  # the Monte Carlo error that one round is sized for
_SEARCH_ROUNDS, _LEAST_ROUNDS = 60, 5
_GROWTH, _SHRINKAGE, _REACH = 4.0, 0.5, 2.0  # a round's limits on the precision, and on the mean in SDs
_LEAST_PRECISION = 0.2  # as a share of the prior's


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
        The Monte Carlo standard error of `mean`, in posterior standard deviations.
    unmatched : int
        Trials that fewer than `FEW` simulations reproduced.
    settled : bool
        Whether the approximation had stopped moving, and stayed positive definite without repair.
    simulations : int
    """

    mean: np.ndarray
    precision: np.ndarray
    log_evidence: float
    log_likelihood: float
    error: float
    unmatched: int
    settled: bool
    simulations: int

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
    budget: int = 10_000_000,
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
        Roughly the most trials to simulate.
    """
    sites = _Sites(simulate, kinds, outcomes, size, rng)
    largest = max(budget // 20, 1)
    count, remembered, variance = min(_SMALLEST_ROUND, largest), 1.0, 0.0
    # First move from the prior in limited steps, until the sites have forgotten where they began.
    for _ in range(_SEARCH_ROUNDS):
        sample = sites.sample(count)
        step, _ = sites.update(sample, 0.6)
        remembered, variance = remembered * (1 - step), (1 - step) ** 2 * variance + step**2 * sample.variance
        count = int(np.clip(count * sample.variance * (2 * step / _ROUND_ERROR) ** 2, count, largest))
        if remembered < 0.02 or sites.simulations > 0.6 * budget:
            break
    # Then average the noise away, in ever smaller steps.
    rounds: list[_Sample] = []
    accepted = np.zeros(len(sites.counts))
    while len(rounds) < _LEAST_ROUNDS or (
        sites.simulations < budget and (variance > ENOUGH**2 or accepted.min() < FEW)
    ):
        if sample.accepted.min() < FEW / 3:
            count = min(2 * count, largest)
        rounds.append(sample := sites.sample(count))
        accepted += sample.accepted
        step, repaired = sites.update(sample, 2 / (len(rounds) + 3))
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
        simulations=sites.simulations,
    )


class _Sample(NamedTuple):
    """One round. Moments are in the units in which the approximation was standard normal."""

    centre: np.ndarray
    whiten: np.ndarray  # parameters less `centre`, times this, are standard normal
    accepted: np.ndarray  # each site's effective number of acceptances
    gain: np.ndarray  # how far each site's moments are believed
    mean: np.ndarray
    covariance: np.ndarray
    variance: float  # of the posterior's mean, if this round alone were believed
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
        self.simulate, self.size, self.rng, self.simulations = simulate, size, rng, 0
        self.trials = np.bincount(kinds)
        self.keys, self.counts = np.unique(self._key(kinds, outcomes), return_counts=True)
        self.kinds = self.keys % len(self.trials)
        self.shift, self.curvature = np.zeros((len(self.keys), size)), np.zeros((len(self.keys), size, size))

    @property
    def precision(self) -> np.ndarray:
        return np.eye(self.size) + np.tensordot(self.counts, self.curvature, 1)

    @property
    def mean(self) -> np.ndarray:
        return np.linalg.solve(self.precision, self.counts @ self.shift)

    def sample(self, count: int) -> _Sample:
        """Simulate about `count` trials, and return the moments of each site's tilted distribution."""
        centre, whiten, shares = self.mean, np.linalg.cholesky(self.precision), self._shares(count)
        colour = np.linalg.inv(whiten)
        shift = (self.shift - self.curvature @ centre) @ colour.T
        curvature = colour @ self.curvature @ colour.T
        total, squares = np.zeros((2, len(self.keys)))
        first, second = np.zeros_like(shift), np.zeros_like(curvature)
        for kinds in _chunks(shares):
            normal = _matched_normals(kinds, self.size, self.rng)
            sites = self._accepting(centre + normal @ colour, kinds)
            ends = np.bincount(sites, minlength=len(self.keys)).cumsum()
            for i, u in enumerate(np.split(normal[np.argsort(sites, kind="stable")], ends)[: len(self.keys)]):
                if len(u):
                    weight = np.exp(np.minimum(np.einsum("ij,ij->i", u @ curvature[i] / 2 - shift[i], u), 50))
                    total[i] += weight.sum()
                    squares[i] += weight @ weight
                    first[i] += weight @ u
                    second[i] += (u.T * weight) @ u
        accepted = np.divide(total**2, squares, out=np.zeros_like(total), where=squares > 0)
        gain = np.where(accepted > 2, accepted / (accepted + FEW / 2), 0)
        usable, mass = np.maximum(accepted, 2), np.where(total > 0, total, 0.5)
        mean = first / mass[:, None]
        scatter = second / mass[:, None, None] - mean[:, :, None] * mean[:, None, :]
        # Each kind's normals have exact moments, so the part of the noise that its sites share cancels.
        believed = self.counts * gain
        variance = (believed**2 / usable).sum() - (np.bincount(self.kinds, believed) ** 2 / shares).sum()
        log_volume = -centre @ centre / 2 - np.log(np.diag(whiten)).sum()
        return _Sample(
            centre,
            whiten,
            accepted,
            gain,
            mean,
            scatter * (usable / (usable - 1))[:, None, None],
            max(float(variance), self.counts.sum() / shares.sum()),
            float(self.counts @ np.log(mass / shares[self.kinds]) + log_volume),
        )

    def update(self, sample: _Sample, step: float) -> tuple[float, bool]:
        """Move the sites towards the sample's moments. Return the step taken, and if it needed repair."""
        whiten, precision = sample.whiten, _precisions(sample.covariance, sample.accepted)
        shift = sample.gain[:, None] * np.einsum("ijk,ik->ij", precision, sample.mean)
        curvature = sample.gain[:, None, None] * (precision - np.eye(self.size))
        values, vectors = np.linalg.eigh(np.tensordot(self.counts, curvature, 1))
        pull = self.counts @ shift @ vectors
        while True:
            scale = np.maximum(1 + step * values, _SHRINKAGE)
            if (scale <= _GROWTH).all() and np.linalg.norm(step * pull / scale) <= _REACH:
                break
            step *= 0.8
        repair = (vectors * (scale - 1 - step * values)) @ vectors.T
        self._add(step * shift @ whiten.T, whiten @ (step * curvature) @ whiten.T, sample.centre)
        self._add(0, whiten @ repair @ whiten.T / self.counts.sum(), sample.centre)
        values, vectors = np.linalg.eigh(self.precision)
        floor = (vectors * np.maximum(_LEAST_PRECISION - values, 0)) @ vectors.T
        self._add(0, floor / self.counts.sum(), sample.centre)
        return step, bool((scale == _SHRINKAGE).any() or floor.any())

    def log_likelihood(self, z: np.ndarray, count: int) -> float:
        """Return the log-probability of the outcomes at `z`. One that never occurs counts as half a hit."""
        shares, hits = self._shares(count), np.zeros(len(self.keys) + 1)
        for kinds in _chunks(shares):
            hits += np.bincount(self._accepting(np.tile(z, (len(kinds), 1)), kinds), minlength=len(hits))
        return float(self.counts @ np.log(np.maximum(hits[:-1], 0.5) / shares[self.kinds]))

    def _add(self, shift: np.ndarray | float, curvature: np.ndarray, centre: np.ndarray) -> None:
        self.shift += shift + curvature @ centre
        self.curvature += curvature

    def _shares(self, count: int) -> np.ndarray:
        return np.maximum(count * self.trials // self.trials.sum(), 10 * (self.size + 1))

    def _key(self, kinds: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        return outcomes.astype(np.int64) * len(self.trials) + kinds

    def _accepting(self, z: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        """Simulate, and return the site that accepts each row, or the number of sites if none does."""
        self.simulations += len(z)
        keys = self._key(kinds, self.simulate(z, kinds))
        sites = np.searchsorted(self.keys, keys)
        sites[self.keys.take(sites, mode="clip") != keys] = len(self.keys)
        return sites.astype(np.min_scalar_type(len(self.keys)))  # small whole numbers sort fastest


def _precisions(covariance: np.ndarray, accepted: np.ndarray) -> np.ndarray:
    """Invert covariances that lie near the identity, without bias: to first order if `accepted` is small."""
    size = covariance.shape[1]
    precision, many = 2 * np.eye(size) - covariance, accepted > 5 * (size + 2)
    unbiased = (accepted[many] - size - 2) / (accepted[many] - 1)
    precision[many] = np.linalg.inv(covariance[many]) * unbiased[:, None, None]
    return precision


def _chunks(shares: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the kind of each simulation, in order, in pieces that fit the processor's cache."""
    kinds = np.repeat(np.arange(len(shares), dtype=np.int32), shares)
    yield from np.array_split(kinds, -(-len(kinds) // _CHUNK))


def _matched_normals(kinds: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return a standard normal row for each simulation, with the moments of each kind's rows made exact."""
    normal = rng.standard_normal((len(kinds), size))
    for block in np.split(normal, np.flatnonzero(np.diff(kinds)) + 1):
        if len(block) >= 10 * (size + 1):
            block -= np.ones(len(block)) @ block / len(block)
            block[:] = block @ np.linalg.inv(np.linalg.cholesky(block.T @ block / len(block))).T
    return normal
