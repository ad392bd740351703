"""The link statistics on synthetic data, where the truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from crosslevel.linking import statistics

X = np.array([0.4, 0.7, 1.0, 1.3, 1.6])
LEVELS = {f"c{i}": x for i, x in enumerate(X)}


def samples(values, pooled=None, n_subjects=None):
    """Return the table for values of shape (quantities, levels, subjects or draws)."""
    quantity, level, replicate = np.indices(values.shape).reshape(3, -1)
    table = pd.DataFrame(
        {"task": "t", "model": "m", "parameter": quantity, "term": "", "replicate": replicate}
    ).assign(condition=np.array(list(LEVELS))[level], value=values.ravel())
    return table if pooled is None else table.assign(pooled=pooled[quantity, level], n_subjects=n_subjects)


def bootstrapped(values, rng, draws=100):
    n = values.shape[-1]
    weights = rng.multinomial(n, np.full(n, 1 / n), size=(len(X), draws)) / n
    return samples(np.einsum("qls,lds->qld", values, weights), values.mean(-1), n)


def slopes(table):
    return statistics.slopes(statistics.summarise(table), LEVELS)


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("n", [3, 30])
def test_intervals_cover_the_true_slope_even_with_few_subjects_and_unequal_variances(n, pooled):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(1000, len(X), n)) * np.array([1, 1, 1, 2, 4])[:, None]
    values = 0.7 * X[:, None] + noise
    found = slopes(bootstrapped(values, rng) if pooled else samples(values))
    coverage = ((found.low <= 0.7) & (found.high >= 0.7)).mean()
    assert coverage >= 0.935  # two standard errors under 95%
    assert coverage <= 0.975 or n == 3  # and not needlessly wide, given enough subjects
    assert found.slope.mean() == pytest.approx(0.7, abs=0.15)


@pytest.mark.parametrize("pooled", [False, True])
def test_a_sham_study_rarely_claims_any_link(pooled):
    rng = np.random.default_rng(1)
    studies, family = 400, 6
    values = rng.exponential(size=(studies * family, len(X), 8))  # few subjects, and skewed
    found = statistics.simultaneous(
        slopes(bootstrapped(values, rng) if pooled else samples(values)), "slope", family
    )
    assert found.moves.to_numpy().reshape(studies, family).any(axis=1).mean() <= 0.06
    uncorrected = ((found.low > 0) | (found.high < 0)).to_numpy().reshape(studies, family).any(axis=1)
    assert uncorrected.mean() > 0.06


def test_power_is_what_theory_gives():
    rng = np.random.default_rng(2)
    n, slope, family = 40, 0.6, 15
    found = slopes(samples(slope * X[:, None] + rng.normal(size=(600, len(X), n))))
    se = 1 / np.sqrt(n * ((X - X.mean()) ** 2).sum())
    theory = stats.norm.sf(stats.t.isf(0.025 / family, n - 1) - slope / se)
    assert statistics.simultaneous(found, "slope", family).moves.mean() == pytest.approx(theory, abs=0.07)


def test_a_contrast_has_welchs_statistic():
    values = np.random.default_rng(3).normal(size=(1, len(X), 9)) * X[:, None]
    found = statistics.contrasts(statistics.summarise(samples(values)), ["c0", "c4"]).iloc[0]
    expected = stats.ttest_ind(values[0, 4], values[0, 0], equal_var=False)
    assert (found.condition, found.versus) == ("c4", "c0")
    assert found.difference / found.se == pytest.approx(expected.statistic)
    assert found.high - found.difference == pytest.approx(found.se * stats.t.ppf(0.975, 8))


def test_a_constant_does_not_move():
    found = statistics.simultaneous(slopes(samples(np.full((1, len(X), 7), 0.1))), "slope", 1).iloc[0]
    assert (found.slope, found.moves, found.bend) == (0, False, False)
    assert np.isnan(found.rank_correlation)


def test_a_u_shape_is_noticed_and_a_line_is_not():
    noise = np.random.default_rng(4).normal(size=(2, len(X), 30)) * 0.1
    assert slopes(samples(noise + np.array([(X - 1) ** 2, X])[:, :, None])).bend.tolist() == [True, False]


def test_too_few_usable_levels_give_no_slope():
    values = np.random.default_rng(5).normal(size=(1, len(X), 4))
    values[:, 2:] = np.nan
    found = statistics.simultaneous(slopes(samples(values)), "slope", 1).iloc[0]
    assert np.isnan(found.slope) and found.n_levels == 2 and not found.moves


def test_dissociation_is_in_margins_and_cancels_shared_noise():
    rng = np.random.default_rng(6)
    shared = rng.normal(size=(1, len(X), 50))
    first = 0.1 * (5 * X[:, None] + shared)
    second = -0.2 * (2 * X[:, None] + shared + 0.05 * rng.normal(size=shared.shape))
    found = statistics.dissociation(samples(first), samples(second), (0.1, 0.2), LEVELS)
    assert found["change_low"] < 6 < found["change_high"]
    assert found["against_change_low"] < -2.4 < found["against_change_high"]
    assert found["difference"] == pytest.approx(3.6, abs=0.05)
    assert found["difference_high"] - found["difference_low"] < 0.2 * (
        found["change_high"] - found["change_low"]
    )


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.floats(0.01, 100), st.floats(-100, 100))
def test_slopes_follow_the_units_and_ignore_row_order(seed, scale, shift):
    values = np.random.default_rng(seed).normal(size=(1, len(X), 5))
    plain = slopes(samples(values)).iloc[0]
    other = slopes(samples(shift - scale * values).sample(frac=1, random_state=seed)).iloc[0]
    assert (other.slope, other.low) == pytest.approx((-scale * plain.slope, -scale * plain.high), rel=1e-6)
    assert plain.slope == pytest.approx(stats.linregress(X, values[0].mean(1)).slope)
    assert other.rank_correlation == pytest.approx(-stats.spearmanr(X, values[0].mean(1)).statistic)


def test_a_pooled_regression_of_many_parameters_on_few_subjects_keeps_its_standard_error():
    rng, n, p = np.random.default_rng(7), 12, 5
    x, y = rng.normal(size=(300, len(X), n, p)), rng.normal(size=(300, len(X), n, 1))
    hat = np.linalg.pinv(x)
    influence = hat[..., 0, :] * (y - x @ hat @ y)[..., 0]
    estimate, weights = (hat @ y)[..., 0, 0], rng.multinomial(n, np.full(n, 1 / n), size=60) - 1
    draws = samples(estimate[..., None] + influence @ weights.T, estimate, n)
    plain, corrected = (
        np.sqrt((statistics.summarise(table).se ** 2).mean()) / estimate.std()
        for table in (draws, draws.assign(n_parameters=p))
    )
    assert plain < 0.8 < corrected < 1.1
