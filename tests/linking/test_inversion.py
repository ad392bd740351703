"""The statistics of the inverse link, on made-up measures whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from crosslevel.linking.inverse.extremes import Extremes, Guessing, threshold
from crosslevel.linking.inverse.inversion import Inversion, paired
from crosslevel.linking.inverse.likelihood import members
from crosslevel.linking.inverse.sampling import cloud, interval, sample


def behave(x, rng):
    """One bent and one skewed measure, their sum, and noise. The noise has long tails and grows with x."""
    noise = rng.standard_t(5, (len(x), 3)) * 0.15 * np.exp(x[:, :1])
    bent, skewed = 2 * x[:, 0] + 2 * x[:, 0] ** 2 + noise[:, 0], np.exp(2 * x[:, 1] + noise[:, 1])
    return np.column_stack([bent, skewed, bent + skewed, noise[:, 2]])


@pytest.fixture(scope="module")
def networks():
    x = cloud(2, 5).repeat(8, axis=0)
    return behave(x, np.random.default_rng(0)), x


@pytest.fixture(scope="module")
def inversion(networks):
    return Inversion(*networks, rough=True)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def group_at(inversion, x, rng):
    return inversion.group(pd.DataFrame(behave(np.array(x), rng)), rng)


@pytest.mark.parametrize(("mean", "diversity"), [(0.5, 0.1), (0.2, 0.5), (0.9, 0.3), (0.4, 0.95)])
def test_two_members_and_the_mean_have_a_beta_populations_moments(mean, diversity):
    levels, weights = members(np.array(mean), np.array(diversity))
    size = 1 / diversity**2 - 1
    population = stats.beta(mean * size, (1 - mean) * size)
    for power in range(1, 5):
        ours = weights @ levels**power + (1 - weights.sum()) * mean**power
        assert ours == pytest.approx(population.moment(power), abs=1e-9 if power < 3 else 0.005)
    assert weights.sum() <= 1


def test_a_thin_ridge_is_sampled_as_its_closed_form_says(rng):
    truth = stats.multivariate_normal([0.3, 0.6, 0.5], 1e-4 * np.array([[9, 8.9, 0], [8.9, 9, 0], [0, 0, 1]]))
    start = cloud(3, 10)
    found = sample(truth.logpdf, start, truth.logpdf(start), rng, 1000)
    assert found.effective >= 1000
    np.testing.assert_allclose(found.draws.mean(axis=0), truth.mean, atol=0.003)
    np.testing.assert_allclose(found.draws.std(axis=0), [0.03, 0.03, 0.01], rtol=0.08)
    assert np.corrcoef(found.draws.T)[0, 1] == pytest.approx(8.9 / 9, abs=0.003)


def test_an_interval_reaches_an_end_of_the_range_only_if_the_mass_lies_there():
    shares = np.linspace(0, 1, 2001)
    piled, central = stats.beta(1, 5), stats.beta(5, 5)
    found = interval(np.column_stack([piled.ppf(shares), central.ppf(shares)]), 0.9)
    np.testing.assert_allclose(found.T, [[0, piled.ppf(0.9)], central.interval(0.9)], atol=1e-3)


def test_intervals_cover_new_subjects_whether_they_are_quiet_or_noisy(inversion, rng):
    x = rng.random((400, 2))
    ends = np.array([interval(p.draws, 0.9) for p in inversion.people(behave(x, rng), [rng] * len(x))])
    covered, width = (ends[:, 0] <= x) & (x <= ends[:, 1]), ends[:, 1] - ends[:, 0]
    quiet = x[:, 0] < 0.5
    for rows in (quiet, ~quiet):
        assert covered[rows].mean(axis=0) == pytest.approx(0.9, abs=0.06)
    assert width.mean() < 0.45 and width[quiet, 1].mean() < 0.85 * width[~quiet, 1].mean()


def test_a_huge_group_is_no_surer_than_the_emulator(inversion, rng):
    few, many = (group_at(inversion, [[0.5, 0.5]] * count, rng).draws for count in (50, 20_000))
    assert (many.std(axis=0) < few.std(axis=0)).all()
    assert (many.std(axis=0) > few.std(axis=0) / 4).all()  # 20 times narrower, if only noise counted
    assert (np.abs(many.mean(axis=0) - 0.5) < 3 * many.std(axis=0)).all()


def test_people_who_differ_widen_their_groups_mean_and_do_not_bias_it(inversion, rng):
    alike = group_at(inversion, [[0.5, 0.5]] * 40, rng)
    split = group_at(inversion, [[0.1, 0.5], [0.9, 0.5]] * 20, rng)
    assert split.draws[:, 0].std() == pytest.approx(0.4 / np.sqrt(40), rel=0.35)
    assert alike.draws[:, 0].std() < split.draws[:, 0].std() / 2.5
    assert split.draws[:, 0].mean() == pytest.approx(0.5, abs=0.05)
    assert np.median(split.diversity[:, 0]) > 0.55 > 0.2 > np.median(alike.diversity[:, 0])


def test_pairing_takes_out_what_people_keep_between_conditions(inversion, rng):
    x = np.column_stack([np.linspace(0.05, 0.85, 30), np.full(30, 0.5)])
    before, after = (group_at(inversion, x + shift, rng) for shift in ([0, 0], [0.1, 0]))
    change, unpaired = np.subtract(*paired(after, before, rng))[:, 0], (after.draws - before.draws)[:, 0]
    assert change.std() < 0.65 * unpaired.std() and abs(change.mean() - 0.1) < 2.5 * change.std()
    shuffled = group_at(inversion, rng.permutation(x), rng)
    assert np.subtract(*paired(shuffled, before, rng))[:, 0].std() > 0.7 * unpaired.std()
    before.variates.index += 100
    assert paired(after, before, rng) is None


def test_measures_that_follow_nothing_leave_the_prior(networks, rng):
    inversion = Inversion(rng.normal(size=(256, 12)), networks[1], rough=True)
    values = rng.normal(size=(200, 12))
    for found in (*inversion.people(values[:1], [rng]), inversion.group(pd.DataFrame(values), rng)):
        assert stats.kstest(found.draws[:, 0], "uniform").statistic < 0.02


def test_false_alarms_come_at_the_stated_rate_and_strangers_are_named(networks, rng):
    extremes = Extremes(*networks)
    held_out, new = (extremes.strangeness(behave(rng.random((5000, 2)), rng)).max(axis=1) for _ in range(2))
    limit, rate = threshold(held_out)
    assert rate == pytest.approx(0.01, abs=1e-3) and (new > limit).mean() == pytest.approx(rate, abs=0.005)
    assert threshold(held_out[:49]) == (held_out[:49].max(), 1 / 50)
    assert (extremes.strangeness(np.array([[1.5, 3, 4.5, 9]]))[0, :4] > limit).tolist() == [0, 0, 0, 1]


def test_guessing_is_seen_in_the_sum_of_scores_that_are_each_in_range(rng):
    def scores(count, skill):
        return pd.DataFrame(rng.normal(skill, 1, (count, 9))).assign(rt=rng.random(count))

    guessing = Guessing(scores(999, 2), scores(200, 0).drop(columns="rt"))
    flagged = [np.mean([len(guessing(scores(1, skill))) > 0 for _ in range(100)]) for skill in (0, 2)]
    assert flagged[0] > 0.95 and flagged[1] < 0.05 and guessing.rate == 0.01
    blind = Guessing(scores(999, 2), pd.DataFrame({"omissions": [0, 0]}))
    assert not len(blind(scores(1, 0))) and blind.rate == 0


def test_a_group_is_outside_only_if_no_setting_gives_its_means(networks, rng):
    extremes = Extremes(*networks)
    for corner in ([0, 0], [0, 1], [1, 0], [1, 1]):
        assert not len(extremes.unreached(behave(np.array([corner] * 30), rng), np.array([corner]))[0])
    shifted = behave(np.full((30, 2), 0.5), rng) + np.array([0, 0, 0, 0.6])
    assert extremes.unreached(shifted)[0].tolist() == [3]
    low, high = (behave(np.full((30, 2), level), rng) for level in (0.2, 0.8))
    assert not len(extremes.unreached(np.vstack([low, high]), cloud(2, 8))[0])
    missed, kind = extremes.unreached(np.hstack([low[:, :2], high[:, 2:]]), cloud(2, 8))
    assert 2 in missed and kind == "combination"
