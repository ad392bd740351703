"""EP-ABC against posteriors that are known in closed form or by quadrature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from crosslevel.abstractions.ep_abc import propagate

WIDTH = 0.5


def regression(rng, design, repeats, budget=3_000_000):
    """Return EP-ABC's answer for a linear model with unit noise, then the conjugate one."""
    kinds = np.tile(np.arange(len(design)), repeats)

    def simulate(z, kind):
        return np.round(((z * design[kind]).sum(axis=1) + rng.normal(size=len(z))) / WIDTH).astype(int)

    outcomes = simulate(np.tile(rng.normal(size=design.shape[1]), (len(kinds), 1)), kinds)
    found = propagate(simulate, kinds, outcomes, design.shape[1], rng, budget)
    x, y, noise = design[kinds], outcomes * WIDTH, 1 + WIDTH**2 / 12  # rounding adds to the noise
    precision = np.eye(x.shape[1]) + x.T @ x / noise
    mean, volume = np.linalg.solve(precision, x.T @ y / noise), len(y) * np.log(WIDTH)
    evidence = stats.multivariate_normal(cov=x @ x.T + noise * np.eye(len(y))).logpdf(y) + volume
    return found, mean, precision, evidence, stats.norm(x @ found.mean, noise**0.5).logpdf(y).sum() + volume


def deviations(precision):
    return np.sqrt(np.diag(np.linalg.inv(precision)))


def test_a_conjugate_posterior_is_recovered():
    design = np.array([[1.0, 0, 0], [1, 1, 0], [1, 1, 1]])
    found, mean, precision, evidence, likelihood = regression(np.random.default_rng(0), design, 30)
    assert found.reliable
    assert (np.abs(found.mean - mean) < 4 * found.error * deviations(precision)).all()
    assert deviations(found.precision) == pytest.approx(deviations(precision), rel=0.2)
    assert np.linalg.inv(found.precision)[0, 1] < 0  # the design makes neighbours trade off
    assert found.log_evidence == pytest.approx(evidence, abs=0.4)
    assert found.log_likelihood == pytest.approx(likelihood, abs=1)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 8))
def test_any_small_regression_is_recovered(seed, size, repeats):
    rng = np.random.default_rng(seed)
    found, mean, precision, evidence, _ = regression(rng, rng.normal(size=(2, size)), repeats)
    assert (np.abs(found.mean - mean) < 0.3 * deviations(precision)).all()
    assert deviations(found.precision) == pytest.approx(deviations(precision), rel=0.2)
    assert found.log_evidence == pytest.approx(evidence, abs=0.4)


def test_a_skewed_posterior_has_the_moments_that_quadrature_gives():
    rng, z = np.random.default_rng(0), np.linspace(-8, 8, 4001)
    density = stats.norm.pdf(z) * stats.norm.cdf(z) ** 19 * stats.norm.sf(z)
    outcomes = np.arange(20) > 0
    found = propagate(
        lambda z, _: z[:, 0] > rng.normal(size=len(z)), np.zeros(20, int), outcomes, 1, rng, 10**6
    )
    mean = np.average(z, weights=density)
    deviation = np.sqrt(np.average((z - mean) ** 2, weights=density))
    assert found.mean[0] == pytest.approx(mean, abs=0.2 * deviation)
    assert deviations(found.precision)[0] == pytest.approx(deviation, rel=0.15)
    assert found.log_evidence == pytest.approx(np.log(np.trapezoid(density, z)), abs=0.2)


def test_a_trial_that_cannot_be_simulated_is_reported_and_spoils_nothing_else():
    rng, outcomes = np.random.default_rng(0), np.array([1] * 15 + [0] * 15 + [7])
    found = propagate(
        lambda z, _: z[:, 0] > rng.normal(size=len(z)), np.zeros(31, int), outcomes, 1, rng, 500_000
    )
    assert found.unmatched == 1 and not found.reliable
    assert abs(found.mean[0]) < 0.1 and np.isfinite(found.log_evidence)


def test_too_few_simulations_are_reported():
    found, *_ = regression(np.random.default_rng(0), np.eye(3), 100, budget=5_000)
    assert not found.reliable and np.linalg.eigvalsh(found.precision).min() > 0


def test_two_distant_modes_leave_a_proper_answer_that_is_not_trusted():
    """The likelihood of |z| bends the wrong way at the prior's centre, where precision would go negative."""
    rng = np.random.default_rng(0)

    def simulate(z, _):
        return np.round(np.abs(z[:, 0]) + rng.normal(size=len(z))).astype(int)

    outcomes = simulate(np.full((8, 1), 3.5), None)
    found = propagate(simulate, np.zeros(8, int), outcomes, 1, rng, 1_000_000)
    assert np.isfinite(found.mean).all() and found.precision[0, 0] > 0
    on_a_mode = abs(abs(found.mean[0]) - outcomes.sum() / 9) < 0.3
    assert on_a_mode or not found.reliable
