"""The planner's statistics, against closed forms and against experiments simulated from known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from crosslevel.linking.planning import effects
from crosslevel.linking.planning.effects import Effects
from crosslevel.linking.planning.power import TTest


def measure(sd=1.0, versus_sd=1.0, defined=1.0, rows=1):
    return pd.DataFrame(
        {"sd": sd, "versus_sd": versus_sd, "defined": defined, "versus_defined": defined}, range(rows)
    )


def estimated(first, second):
    index = pd.MultiIndex.from_product([["a", "b"], range(len(first))], names=["condition", "subject"])
    values = pd.DataFrame(np.concatenate([first, second]), index)
    return Effects.of(effects.between(values, "a", "b"), effects.residuals(values), np.random.default_rng(0))


@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_power_is_the_noncentral_t(alpha):
    rng = np.random.default_rng(0)
    effect, n = rng.uniform(0, 1.2, 50), rng.integers(2, 80, 50)
    for paired, df, centre in (
        (None, 2 * n - 2, effect * (n / 2) ** 0.5),
        (0.6, n - 1, effect * (n / 0.8) ** 0.5),
    ):
        limit = stats.t.isf(alpha / 2, df)
        exact = stats.nct.sf(limit, df, centre) + stats.nct.sf(limit, df, -centre)
        assert TTest(alpha, paired=paired).power(-effect, n, measure(rows=50)) == pytest.approx(
            exact, abs=1e-8
        )


def test_the_subjects_needed_are_the_textbook_ones():
    found = TTest().subjects([0.2, 0.5, 0.8, 0, 1e9], measure(rows=5))
    assert found.tolist() == [394, 64, 26, np.inf, 2]
    assert TTest().power(0, 10, measure()) == pytest.approx(0.05)


def test_unequal_spreads_and_missing_scores_match_simulated_welch_tests():
    rng = np.random.default_rng(0)
    groups = rng.normal(1.5, 3, (20_000, 15)), rng.normal(0, 1, (20_000, 15))
    rate = (stats.ttest_ind(*groups, axis=1, equal_var=False).pvalue < 0.05).mean()
    assert TTest().power(1.5 / 5**0.5, 20, measure(3, 1, 0.75)) == pytest.approx(rate, abs=0.015)


@pytest.mark.parametrize("shift", [-0.4, 0.0, 3.0, 60.0])
def test_one_effect_has_the_exact_interval(shift):
    even = np.linspace(-1, 1, 12)[:, None]
    found, t = estimated(even + shift, even), stats.ttest_ind(even + shift, even).statistic[0]
    for end, below in ((found.low, 0.975), (found.estimate, 0.5), (found.high, 0.025)):
        exact = optimize.brentq(
            lambda c, p=below: stats.nct.cdf(t, 22, c) - p, t - 3 - abs(t) / 2, t + 3 + abs(t) / 2
        )
        assert end[0] == pytest.approx(exact / 6**0.5, rel=1e-3, abs=1e-6)
    assert found.best(np.ones(1))[1] == pytest.approx(found.estimate[0])


def test_the_largest_of_normal_estimates_is_corrected():
    rng, truth = np.random.default_rng(0), np.linspace(0.5, 0.7, 12)
    errors, gaps = rng.normal(0, 0.25, (250, 12)), []
    for estimate in rng.normal(truth, 0.25, (400, 12)):
        found = Effects(estimate, estimate - 0.72, estimate + 0.72, np.concatenate([errors, -errors]))
        place, effect, _ = found.best(np.ones(12))
        gaps.append(np.array([estimate[place], effect]) - truth[place])
    naive, corrected = np.mean(gaps, axis=0)
    assert naive > 0.3 and abs(corrected) < 0.04


@pytest.mark.reproduction
def test_the_best_of_many_measures_is_not_flattered():
    rng, truth, rows = np.random.default_rng(2027), np.linspace(0.5, 0.7, 12), []
    for _ in range(300):
        found = estimated(*(rng.normal(mean, 1, (30, 12)) for mean in (truth, 0)))
        place, effect, _ = found.best(np.ones(12))
        covered = ((found.low <= truth) & (truth <= found.high)).all()
        rows.append((found.estimate[place] - truth[place], effect - truth[place], covered))
    naive, corrected, coverage = np.mean(rows, axis=0)
    print(naive, corrected, coverage)
    assert naive > 0.3 and abs(corrected) < 0.06 and coverage >= 0.9


def test_copies_of_one_measure_cost_nothing():
    first, second = np.random.default_rng(2).normal([[[1.2]], [[0]]], 1, (2, 30, 1))
    one, many = estimated(first, second), estimated(first * [1, -2, 3], second * [1, -2, 3])
    assert many.low[0] == pytest.approx(one.low[0], abs=0.02)
    assert abs(many.best(np.ones(3))[1]) == pytest.approx(one.estimate[0], abs=0.01)
