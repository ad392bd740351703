"""`distinguish`, against a closed form and against regressions on recordings that are really made."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import crosslevel
from crosslevel.abstractions import trajectories
from crosslevel.core.errors import InputError
from crosslevel.linking.planning.decision_variables import Accumulation
from crosslevel.linking.planning.identification import confusion

QUIET = {"progress": False, "jobs": 1}


def picked(recordings, predicted):
    """The candidate with the least squared error in each run, from (runs, subjects, samples) recordings."""
    centred, x = recordings - recordings.mean(2, keepdims=True), predicted - predicted.mean(-2, keepdims=True)
    slopes = (centred[..., None] * x).sum(2, keepdims=True).mean(1, keepdims=True) / (x**2).sum(0)
    return ((centred[..., None] - slopes * x) ** 2).sum((1, 2)).argmin(1)


@pytest.mark.parametrize("r", [0.0, 0.9, -0.9, 1.0])
def test_two_candidates_have_a_closed_form(r):
    correlations = np.tile([[1, r], [r, 1]], (1, 2, 2))
    rates = confusion(np.array([20.0]), correlations, 0.3, [5], np.random.default_rng(0))[0]
    apart, along = ndtr(3 * np.sqrt([(1 - r) / 2, (1 + r) / 2]))
    assert np.diag(rates) == pytest.approx(apart * along + (1 - apart) * (1 - along), abs=0.035)


def test_rates_match_regressions_on_noisy_recordings(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 3)) @ [[1, 1, 1], [0, 0.4, 0], [0, 0, 2]] + 1e6
    table = pd.DataFrame(x, columns=["a", "b", "=c"])
    found = crosslevel.distinguish(table, list(table), snr=0.4, trials=30, subjects=4, **QUIET)
    rates = found.identification.query("subjects == 4")["rate"].to_numpy().reshape(3, 3)
    for true, signal in enumerate(x.T):
        recordings = signal + signal.std() / 0.4 * rng.normal(size=(3000, 4, 30))
        assert rates[true] == pytest.approx(np.bincount(picked(recordings, x), minlength=3) / 3000, abs=0.04)
    assert found.signal_correlations["correlation"][0] == pytest.approx(table["a"].corr(table["b"]))
    assert found.separation["hardest"][0] in "ab" and "a and b are the most alike" in repr(found)


def test_the_accumulator_matches_one_written_afresh():
    """Go trials, no bound, and signals predicted from the stimulus alone."""
    rng, times = np.random.default_rng(0), np.arange(0, 11) * 0.05
    steps = rng.normal(2.8 / (0.01 * 60) * 0.05, 2.8 * 0.05**0.5, (1000, 3, 20, 10))
    odds = np.pad(steps.cumsum(-1), ((0, 0),) * 3 + ((1, 0),))
    paths = np.stack([expit(odds), np.log(expit(odds)), odds], -1)
    predicted = np.tile(paths.mean((0, 1, 2)), (20, 1))
    settings = {"noise": 60, "p_nogo": 0, "non_decision": 0.3, "deadline": 0.3 + times[-1]}
    found = crosslevel.distinguish(
        settings=settings, known="stimulus", snr=0.3, trials=20, subjects=3, **QUIET
    )
    rates = found.identification.query("subjects == 3 and design == 'go-nogo, no bound'")["rate"].to_numpy()
    for true in range(3):
        signal = paths[..., true].reshape(1000, 3, -1)
        recordings = signal / signal.std(2, keepdims=True) + rng.normal(size=signal.shape) / 0.3
        direct = np.bincount(picked(recordings, predicted), minlength=3) / 1000
        assert rates.reshape(3, 3)[true] == pytest.approx(direct, abs=0.06)


def test_a_low_bound_makes_the_variables_alike():
    low, high = (
        Accumulation.of("go-nogo", "bayesian-accumulator", {"bound": bound, "deadline": 0.8}, 0.1)
        for bound in (0.6, 0.99)
    )
    signals = low.signals("samples", 0)[True], high.signals("samples", 0)[True]
    alike, unlike = (s.correlations(100)[1][:, 0, 1:3].mean(axis=0) for s in signals)
    assert (alike > 0.98).all() and (unlike < 0.97).all()
    sums = high.signals("response", 0)[True].sums(100).sum(axis=0)
    go, nogo = (
        trajectories({"bound": 0.99}, feature=sign, duration=0.5, trials=4000)
        .query("bounded and variable == 'posterior' and alternative == 'upper'")["mean"]
        .to_numpy()[high.times]
        .mean()
        for sign in (1, -1)
    )
    assert sums[0, 1] / sums[0, 0] == pytest.approx(0.8 * go + 0.2 * nogo, abs=0.01)


@pytest.mark.reproduction
def test_latent_variables_come_alike_from_a_study_a_fit_and_its_folder(study, tmp_path):
    result = crosslevel.link(study | {"models": [{"name": "q-learning", "rival": True}]}, **QUIET)
    fit = crosslevel.fit(
        result.trials, "bandit", "q-learning", out=tmp_path, latents=True, checks="none", **QUIET
    )
    names = ["reward", "q-learning:prediction_error"]
    expected = (
        fit.latents()
        .groupby(["condition", "subject"])
        .apply(lambda t: t["reward"].corr(t["prediction_error"]))
    )
    for source in (result, fit, tmp_path):
        found = crosslevel.distinguish(source, names, **QUIET).signal_correlations
        assert found["correlation"].item() == pytest.approx(expected.mean(), abs=1e-4)


TABLE = pd.DataFrame({"a": range(9), "b": [0, 1, 5] * 3, "flat": 1})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "ddm"}, "no posterior"),
        ({"task": "bandit"}, "cannot do|cannot be"),
        ({"designs": ["bond=0.9"]}, "Did you mean 'bound'"),
        ({"designs": ["bound"]}, "KEY=VALUE"),
        ({"settings": {"dt": 0.0001}}, "5,000 steps"),
        ({"candidates": ["a", "b"]}, "go with a result folder"),
        ({"source": TABLE}, "Name 2 to 8 candidates.*a, b"),
        ({"source": TABLE, "candidates": ["a", "flat"]}, "varying candidate 'flat'"),
        ({"source": TABLE, "candidates": ["a", "b"], "trials": 10}, "at most 9 trials"),
    ],
)
def test_bad_requests_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        crosslevel.distinguish(**options, **QUIET)
