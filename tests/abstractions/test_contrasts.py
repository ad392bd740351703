"""Differences between conditions, against SciPy's t tests."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from crosslevel.abstractions.contrasts import differences, plot_differences
from crosslevel.core.errors import InputError


def table(**groups):
    """Return `parameters` from each condition's estimates by subject, each with an interval of −3 to +4."""
    rows = [
        (subject, condition, "m", "p", "", x, x - 3, x + 4)
        for condition, estimates in groups.items()
        for subject, x in estimates.items()
    ]
    return pd.DataFrame(
        rows, columns=["subject", "condition", "model", "parameter", "term", "estimate", "low", "high"]
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 20), st.integers(2, 20))
def test_separate_groups_get_welchs_interval_and_repeated_ones_the_paired(seed, n, m):
    rng = np.random.default_rng(seed)
    a, b, again = rng.normal(size=n), rng.normal(1, 3, m), rng.normal(size=n)
    found = differences(table(a=pd.Series(a), b=pd.Series(b, range(n, n + m)), again=pd.Series(again)[::-1]))
    welch, paired = stats.ttest_ind(b, a, equal_var=False), stats.ttest_rel(again, a)
    expected = np.array([test.confidence_interval() for test in (welch, paired)])
    assert found[["low", "high"]].to_numpy() == pytest.approx(expected)
    assert found["paired"].tolist() == [False, True] and found["n_subjects"].tolist() == [n + m, n]


def test_intervals_cover_when_some_subjects_miss_a_condition():
    rng, count = np.random.default_rng(0), 200
    tables = []
    for i in range(count):
        a, b = (pd.Series(x) for x in rng.normal(size=16) + 0.5 * rng.normal(size=(2, 16)))
        tables.append(table(a=a[:13], b=b[3:] + 1).assign(parameter=f"p{i}"))
    found = differences(pd.concat(tables))
    assert stats.binomtest(int(((found["low"] < 1) & (found["high"] > 1)).sum()), count, 0.95).pvalue > 0.01


def test_shared_estimates_combine_their_own_intervals():
    (row,) = differences(table(a={None: 1.0}, b={None: 3.0}), reference="b").itertuples()
    assert (row.condition, row.reference, row.difference, row.low, row.high) == ("a", "b", -2, -7, 3)
    assert pd.isna(row.n_subjects)


def test_one_condition_has_no_differences():
    one = table(a={1: 0.0, 2: 1.0})
    assert differences(one).empty
    with pytest.raises(InputError, match="need two conditions"):
        plot_differences(differences(one))
    with pytest.raises(InputError, match="Unknown reference condition 'b'"):
        differences(one, "b")
