"""The statistics of the checks, against published values, closed forms and SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from crosslevel.abstractions import get_model
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.judging import intraclass, model_frequencies
from crosslevel.abstractions.judging.imaging import safe_labels
from crosslevel.abstractions.judging.post_hoc import baseline
from crosslevel.abstractions.judging.statistics import correlation
from crosslevel.abstractions.options import Options
from crosslevel.tasks import read_trials


def test_intraclass_correlations_are_those_of_shrout_and_fleiss():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    published = [0.29, 0.02, 0.76, 0.71, 0.34, 0.95]
    assert list(intraclass(np.array(ratings, float)).values()) == pytest.approx(published, abs=0.005)


def test_correlations_are_those_of_scipy():
    x, y = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 30).T
    found, theirs = correlation([*x, np.nan], [*y, 1]), stats.pearsonr(x, y)
    assert list(found.values()) == pytest.approx([30, theirs.statistic, *theirs.confidence_interval()])
    assert correlation(x, y, ranks=True)["correlation"] == pytest.approx(stats.spearmanr(x, y).statistic)
    assert np.isnan(correlation(x, 0 * y)["correlation"])


def test_selection_has_its_signatures():
    equal = model_frequencies(np.zeros((20, 3)))
    assert equal[["frequency", "exceedance", "protected_exceedance"]].to_numpy() == pytest.approx(1 / 3)
    outlier = np.array([[3.0, 0.0]] * 15 + [[0.0, 1000.0]])
    assert outlier.sum(axis=0).argmax() == 1 and model_frequencies(outlier)["protected_exceedance"][0] > 0.95


@pytest.mark.parametrize("counts", [(9, 3), (5, 4, 1), (2000, 1950, 0, 3)])
def test_selection_is_exact_when_each_person_is_certain(counts):
    counts, k = np.array(counts), len(counts)
    found = model_frequencies(100 * np.eye(k).repeat(counts, axis=0))
    drawn = np.random.default_rng(1).dirichlet(counts + 1, 200_000).argmax(axis=1)
    assert found["exceedance"].to_numpy() == pytest.approx(np.bincount(drawn, minlength=k) / 2e5, abs=0.004)
    differing = special.gammaln(k) + special.gammaln(counts + 1).sum() - special.gammaln(counts.sum() + k)
    assert found["omnibus_risk"][0] == pytest.approx(special.expit(-counts.sum() * np.log(k) - differing))
    assert found["frequency"].to_numpy() == pytest.approx((counts + 1) / (counts.sum() + k))


def test_the_baseline_of_times_is_a_lognormal_with_constant_responses():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"choice": [1] * 30 + [0] * 10 + [None] * 5, "rt": rng.lognormal(-0.5, 0.3, 45)})
    reading, model = read_trials(table.assign(rt=table["rt"][:40]), "two-choice"), get_model("ddm")
    design = Design(model, Options.of([model], None, None, None, False), reading.task, reading.trials)
    (found,) = baseline(design, reading.task, reading.trials, ["condition"]).itertuples()
    times, counts = table["rt"][:40], np.array([30, 10, 5])
    density = stats.lognorm.logpdf(times, *stats.lognorm.fit(times, floc=0)).sum()
    assert found.log_likelihood == pytest.approx(density + counts @ np.log(counts / 45))
    left_out = [30, 10] @ np.log([29.5 / 40, 9.5 / 40]) + [40, 5] @ np.log([39.5 / 45, 4.5 / 45])
    assert found.elpd_loo == pytest.approx(density - 2 + left_out) and found.n_parameters == 4


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.sets(st.text("aAé./\\ _0=<", max_size=3), max_size=12))
def test_file_names_are_plain_and_stay_distinct(labels):
    names = safe_labels([*labels, "007"])
    assert all(name.isascii() and name.isalnum() for name in names.values()) and names["007"] == "007"
    assert len({name.lower() for name in names.values()}) == len(names)
