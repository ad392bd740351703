"""Diffusion models on trial tables: likelihoods against plain rewrites, and fits against the truth."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import optimize, stats

from crosslevel.abstractions import fit, get_model, recover, simulate_model
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.knots import place_knots
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.options import Options
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

HURRIED = get_task("random-dots", trials=240, deadline=0.9)
TRUTH = {"drift": 6.0, "boundary": 1.6, "start": 0.45, "non_decision": 0.25}
FREE_START = {"formulas": "start ~ 1", "jobs": 1, "progress": False}
MODES = np.arange(1, 301)[:, None]


def by_modes(t, upper, drift, boundary, start, later=False):
    """Return a bound's density from 300 sines or, if `later`, its integral from `t` on."""
    drift, start = np.where(upper, -drift, drift), np.where(upper, 1 - start, start)
    rates = drift**2 / 2 + (MODES * np.pi / boundary) ** 2 / 2
    terms = MODES * np.sin(MODES * np.pi * start) * np.exp(-rates * np.maximum(t, 1e-3)) / rates**later
    return np.pi / boundary**2 * np.exp(-drift * boundary * start) * terms.sum(axis=0)


def by_hand(rt, upper, deadline, drift, boundary, start, non_decision):
    """Return each trial's log-likelihood, with the default lapses and misses."""
    shape = drift, boundary, start
    density = 0.98 * by_modes(np.nan_to_num(rt) - non_decision, upper == 1, *shape) + 0.01 / deadline
    late = sum(by_modes(deadline - non_decision, side, *shape, later=True) for side in (True, False))
    return np.log(np.where(np.isnan(rt), 1e-4 + 0.9999 * 0.98 * late, 0.9999 * density))


def latents(model, task, trials, values, formulas=()):
    design = Design(get_model(model), Options(values, (), {}, False, formulas), task, trials)
    return Likelihood(design, task, trials).latents(np.zeros((trials["subject"].nunique(), len(design.free))))


@pytest.fixture(scope="module")
def hurried():
    trials = simulate_model("ddm", HURRIED, TRUTH, 30)
    return trials, fit(trials, "random-dots", "ddm", "ml", **FREE_START)


def test_a_fit_is_scipys_optimum_of_the_censored_likelihood(hurried):
    trials, result = hurried
    rt, correct, coherence = trials.query("subject == 1")[["rt", "correct", "coherence"]].to_numpy().T
    best = optimize.minimize(
        lambda x: -by_hand(rt, correct, 0.9, x[0] * coherence, *x[1:]).sum(), list(TRUTH.values())
    )
    assert result.fits["log_likelihood"].iloc[0] == pytest.approx(-best.fun, abs=1e-4)
    assert result.parameters["estimate"][:5].tolist() == pytest.approx([*best.x, best.x[1]], rel=1e-3)


def test_omissions_do_not_bias_the_estimates(hurried):
    trials, result = hurried
    assert trials["rt"].isna().mean() > 0.25 and trials["rt"].max() < 0.9 and result.fits["converged"].all()
    for name, true in TRUTH.items():
        table = result.parameters[result.parameters["parameter"] == name]
        assert stats.ttest_1samp(table["estimate"], true).pvalue > 0.001
        assert ((table["low"] < true) & (true < table["high"])).mean() > 0.8  # 3.5 standard errors below 0.95


def test_without_a_stated_deadline_the_slowest_response_stands_for_it(hurried):
    trials, stated = hurried
    guessed = fit(trials.drop(columns="deadline"), "random-dots", "ddm", "ml", **FREE_START)
    assert guessed.task.deadline == np.inf
    np.testing.assert_allclose(guessed.group["estimate"], stated.group["estimate"], rtol=0.01)


def test_a_subject_who_never_responds_is_left_empty(hurried):
    trials = hurried[0].copy()
    trials.loc[trials["subject"] == 2, ["choice", "correct", "rt"]] = np.nan
    table = fit(trials, "random-dots", "ddm", "ml", **FREE_START).parameters
    assert table["estimate"].isna().equals(table["subject"] == 2)


def test_the_pseudo_r2_is_mcfaddens_for_times_in_bins(hurried):
    trials, result = hurried
    rt = trials.query("subject == 1")["rt"]
    times, silent = rt.dropna(), rt.isna().mean()
    guesses = stats.expon.logpdf(times, scale=times.mean()) + np.log(0.01 * (1 - silent) / 2)
    chance = guesses.sum() + rt.isna().sum() * np.log(silent)
    row = result.fits.iloc[0]
    assert row["pseudo_r2"] == pytest.approx(1 - (row["log_likelihood"] + len(times) * np.log(0.01)) / chance)


def test_a_fit_responds_anew_to_its_own_trials_and_draws_them(hurried):
    trials, result = hurried
    simulated = result.simulate()
    assert simulated["coherence"].equals(trials["coherence"])
    signed = [(table["rt"] * (2 * table["correct"] - 1)).fillna(1) for table in (trials, simulated)]
    assert stats.ks_2samp(*signed).pvalue > 0.001 and (signed[0] != signed[1]).mean() > 0.8
    for chart in (None, "quantile-probability"):
        styles = {line.get_linestyle() for line in result.plot(chart=chart).axes[0].lines}
        assert {"-", "--"} <= styles
    pyplot.close("all")


def test_a_subjects_responses_do_not_depend_on_the_batch(hurried):
    pd.testing.assert_frame_equal(
        simulate_model("ddm", HURRIED, TRUTH, 20), hurried[0].query("subject <= 20")
    )


@pytest.mark.parametrize("fixed", [{"lapse": 0.02}, {"lapse": 0}])
def test_responses_faster_than_the_default_non_decision_time_are_fitted(fixed):
    task, values = get_task("two-choice"), {"drift": 4, "boundary": 0.4, "non_decision": 0.1}
    trials = simulate_model("ddm", task, values | {"lapse": 1e-9}).dropna(subset="rt").query("rt < 0.3")
    found = fit(trials, task, "ddm", "ml", fixed, starts=1, progress=False).parameters.set_index("parameter")
    assert found.loc["non_decision", "estimate"] == pytest.approx(0.1, abs=0.005)


def test_go_nogo_is_recovered_from_responses_and_their_absence():
    truth = {
        "drift[trial_type=go]": (2, 4),
        "drift[trial_type=nogo]": (-2, 0),
        "boundary": (1, 2),
        "start": 0.6,
    }
    result = recover(
        get_task("go-nogo", trials=380, p_nogo=0.4), "ddm-go-nogo", 30, truth=truth, progress=False
    )
    assert (result.summary["correlation"].dropna() > 0.8).all() and (result.summary["coverage"] > 0.8).all()


def test_the_likelihood_of_rl_ddm_is_that_of_a_loop_and_describes_its_simulation():
    task = get_task("probabilistic-selection", blocks=1, test_repeats=2, deadline=1.5)
    p = {"alpha_gain": 0.4, "alpha_loss": 0.1, "scale": 4.0, "boundary": 1.8, "non_decision": 0.3}
    trials, drifts = simulate_model("rl-ddm", task, p, 16), []
    for _, rows in trials.groupby("subject"):
        q = defaultdict(lambda: 0.5)
        for row in rows.itertuples():
            drifts.append(4 * (q[row.left] - q[row.right]))
            if not np.isnan(error := row.reward - q[row.choice]):
                q[row.choice] += (0.4 if error >= 0 else 0.1) * error
    drifts, rt, left = (
        np.array(drifts),
        trials["rt"].to_numpy(),
        (trials["choice"] == trials["left"]).to_numpy(),
    )
    assert np.isnan(rt).any()
    found = latents("rl-ddm", task, trials, p)["log_likelihood"]
    np.testing.assert_allclose(found, by_hand(rt, left, 1.5, drifts, 1.8, 0.5, 0.3), atol=1e-6)
    # Choice is a softmax with an inverse temperature of scale times boundary.
    chances = (0.01 + 0.98 / (1 + np.exp(-1.8 * np.abs(drifts))))[kept := ~np.isnan(rt) & (drifts != 0)]
    surplus = (left == (drifts > 0))[kept].sum() - chances.sum()
    assert chances.mean() > 0.75 and abs(surplus) < 3.5 * np.sqrt((chances * (1 - chances)).sum())


def test_knots_reproduce_a_smooth_function_on_every_trial():
    rng = np.random.default_rng(0)
    level, x = rng.integers(2, size=200, dtype=np.int32), rng.normal(size=(200, 2))
    rows = {"a": {"level": level, "regressors": x * level[:, None]}, "b": {"regressors": x[:, :1]}}

    def function(r):
        return r["a"]["level"] + np.exp(r["a"]["regressors"] @ [0.1, -0.2] + 0.2 * r["b"]["regressors"][:, 0])

    knots, weights = place_knots(rows, 200)
    assert weights.shape == (200, 7 + 5 * 5)
    np.testing.assert_allclose(weights @ function(knots), function(rows), rtol=2e-3)
    with pytest.raises(InputError, match="fewer regressors"):
        place_knots({"a": {"regressors": rng.normal(size=(400, 5))}}, 400)


@pytest.fixture(scope="module")
def surges():
    task, formula = get_task("two-choice", trials=380, deadline=0), "surge ~ z(theta)"
    values = {"drift": 1.5, "boundary": 1.0, "surge": 2.0, "surge[z(theta)]": 0.3, "miss": 1e-12}
    return task, formula, values, simulate_model("ddm-collapsing", task, values, 16, formulas=formula)


@pytest.mark.reproduction
def test_a_trial_wise_surge_is_recovered(surges):
    """Simulation solves the bounds on every trial, and the fit at seven values of theta."""
    task, formula, _, trials = surges
    result = fit(trials, task, "ddm-collapsing", pooled=True, formulas=formula, jobs=1, progress=False)
    table = result.parameters.set_index(["parameter", "term"])
    true = [1.5, 1.0, 0.5, 0.3, 2.0, 0.3, 0.3, 1 + 2 * 0.6 * (1 - np.exp(-0.5 / 0.3))]
    errors = (table["high"] - table["low"]) / 4
    assert ((table["estimate"] - true).abs() < 3.5 * errors).all() and result.fits["converged"].all()
    assert table.loc[("surge", "z(theta)"), "low"] > 0.2


@pytest.mark.parametrize(
    ("model", "task", "options", "message"),
    [
        ("ddm", "go-nogo", {}, "Models for go-nogo: .*ddm-go-nogo"),
        ("ddm", "stop-signal", {}, "ddm cannot do stop-signal"),
        ("rl-ddm", get_task("bandit", arms=3), {}, "rl-ddm cannot do bandit"),
        ("ddm", "random-dots", {"formulas": "boundary ~ z(rt)"}, "rt is"),
        ("ddm", "random-dots", {"fixed": {"boundary[z(theta)]": 0}}, "Add --formula 'boundary ~ z"),
    ],
)
def test_bad_requests_are_refused(model, task, options, message, hurried):
    with pytest.raises(InputError, match=message):
        fit(hurried[0].dropna(subset="rt"), task, model, progress=False, **options)


def test_recovery_refuses_a_true_value_of_a_held_parameter():
    with pytest.raises(InputError, match="Free it with --formula 'sv ~ 1'"):
        recover(HURRIED, "ddm", truth={"sv": (0, 2)})


def test_choices_without_times_are_refused():
    with pytest.raises(InputError, match="needs response times"):
        fit(pd.DataFrame({"choice": [1, 2, 1], "reward": 1}), "bandit", "rl-ddm", progress=False)
