"""The Bayesian accumulator against the observer's own steps, and its fits by EP-ABC against exact ones."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import special, stats

from crosslevel.abstractions import fit, from_ddm, get_model, simulate_model, to_ddm, trajectories
from crosslevel.abstractions.backend import batched
from crosslevel.abstractions.observer import decisions
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

BASIC, EXTENDED = "bayesian-accumulator", "bayesian-accumulator-extended"
MODEL, TASK = get_model(BASIC), get_task("two-choice", trials=150)
CLEAN, QUIET = {"lapse": 0, "miss": 0}, {"jobs": 1, "progress": False}
OBSERVERS = st.fixed_dictionaries(
    {
        "noise": st.floats(20, 200),
        "bound": st.floats(0.75, 0.97),
        "prior": st.floats(0.35, 0.65),
        "non_decision": st.floats(0.1, 0.5),
        "dt": st.sampled_from([0.005, 0.01]),
        "diffusion": st.floats(2, 4),
    }
)


def observe(values, noise, feature=1):
    """Return each variable's choices and numbers of samples."""
    p = SimpleNamespace(**{"prior": 0.5, "dt": 0.01, "diffusion": 2.8} | values)
    paths = MODEL.observe(p, feature + p.dt**0.5 * p.noise * noise)
    return {name: decisions(name, path, p) for name, path in paths.items()}


def exact_walk(ddm, dt, steps):
    """Return the probability of crossing the upper bound at each step, by propagating the walk's density."""
    nodes, weights = np.polynomial.legendre.leggauss(150)
    a, step = ddm["boundary"], stats.norm(ddm["drift"] * dt, dt**0.5)
    x, weights, start = a * (nodes + 1) / 2, a * weights / 2, a * ddm["start"]
    kernel, leaving = step.pdf(x[:, None] - x) * weights, step.sf(a - x) * weights
    density, found = step.pdf(x - start), [step.sf(a - start)]
    for _ in range(steps - 1):
        found.append(density @ leaving)
        density = kernel @ density
    return np.array(found)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(OBSERVERS, st.sampled_from([1, -1, 0.3]), st.integers(0, 1000))
def test_with_shared_noise_three_variables_and_the_mapped_ddm_decide_alike(values, feature, seed):
    noise, ddm, dt = (
        np.random.default_rng(seed).normal(size=(1500, 40)),
        to_ddm(values, feature),
        values["dt"],
    )
    walk = ddm["start"] + np.cumsum(ddm["drift"] * dt + dt**0.5 * noise, axis=0) / ddm["boundary"]
    ended = (walk <= 0) | (walk >= 1)
    last, done = ended.argmax(axis=0), ended.any(axis=0)
    found = observe(values, noise, feature)
    assert list(found) == ["posterior", "log posterior", "log odds"] and done.mean() > 0.9
    for choice, samples in found.values():
        np.testing.assert_array_equal(choice, np.where(done, walk[last, np.arange(40)] >= 1, np.nan))
        np.testing.assert_array_equal(samples[done], last[done] + 1)


def test_the_posterior_follows_bayes_rule():
    p = SimpleNamespace(noise=50.0, bound=0.9, prior=0.6, dt=0.01, diffusion=2.8)
    samples, posterior = np.random.default_rng(0).normal(1, 5, 30), np.array([0.6, 0.4])
    for x in samples:
        posterior *= stats.norm.pdf(x, [1, -1], np.sqrt(0.01 * 2 * 50 / (0.01 * 2.8)))
        posterior /= posterior.sum()
    assert MODEL.observe(p, samples[:, None])["posterior"][:, -1, 0] == pytest.approx(posterior)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(OBSERVERS, st.booleans())
def test_the_mapping_can_be_undone(values, continuous):
    constants = {name: values[name] for name in ("dt", "diffusion")}
    back = from_ddm(to_ddm(values, continuous=continuous) | constants, continuous)
    assert {name: back[name] for name in values} == pytest.approx(values)


@pytest.mark.parametrize("bound", [0.7, 0.9])
@pytest.mark.reproduction
def test_an_observer_who_knows_its_noise_is_as_accurate_as_its_bound(bound):
    accuracy = {}
    for dt in (0.01, 0.0001):
        values = {"noise": 1 / (1.4 * dt), "bound": bound, "dt": dt}  # the noise that it assumes at 2.8
        trials = simulate_model(BASIC, get_task(TASK, deadline=0), values | CLEAN, subjects=64)
        accuracy[dt] = TASK.upper(trials).mean()
    assert accuracy[0.0001] == pytest.approx(bound, abs=0.015)
    assert accuracy[0.01] > bound + 0.005  # the overshoot


@pytest.mark.parametrize(
    "values", [{}, {"noise": 25, "bound": 0.8}, {"noise": 200, "bound": 0.95, "prior": 0.3}]
)
def test_the_likelihood_is_that_of_the_observers_steps(values):
    values, steps = (
        {"noise": 60, "bound": 0.88, "prior": 0.5, "non_decision": 0.3} | values,
        np.arange(1, 151),
    )
    trials = pd.DataFrame({"subject": 1, "choice": 1, "rt": 0.3 + 0.01 * steps})
    latents = fit(trials, get_task(TASK, deadline=3), BASIC, fixed=values | CLEAN, **QUIET).latents()
    found = 0.01 * np.exp(latents["log_likelihood"].to_numpy())
    assert np.abs(np.cumsum(found - exact_walk(to_ddm(values), 0.01, len(steps)))).max() < 0.003


def test_simulated_responses_are_distributed_as_the_observers():
    values = {"noise": 70, "bound": 0.85, "prior": 0.6}
    choice, samples = observe(values, np.random.default_rng(0).normal(size=(300, 5000)))["posterior"]
    trials = simulate_model(BASIC, get_task(TASK, deadline=0), values | CLEAN, subjects=64)
    steps = np.round((trials["rt"] - 0.3) / 0.01) * (2 * TASK.upper(trials) - 1)
    assert stats.ks_2samp(steps, samples * np.where(choice == 0, -1, 1)).pvalue > 0.01


def test_the_extensions_vary_as_declared():
    p = {"noise": 60.0, "prior": 0.5, "non_decision": 0.3, "prior_range": 0.2, "non_decision_range": 0.1}
    p = SimpleNamespace(**p, noise_variability=0.01, noise_spread=0.4, non_decision_spread=0.2)
    u = np.random.default_rng(0).random((5000, 5))
    fard = batched(lambda u: get_model(EXTENDED).vary(p, u))(u)
    samea = batched(lambda u: get_model("bayesian-accumulator-lognormal").vary(p, u))(u)
    for found, expected in [
        (fard["noise"], stats.invgauss(60 * 0.01, scale=1 / 0.01)),
        (fard["prior"], stats.uniform(0.4, 0.2)),
        (fard["non_decision"], stats.uniform(0.25, 0.1)),
        (samea["noise"], stats.lognorm(0.4, scale=60)),
        (samea["non_decision"], stats.lognorm(0.2, scale=0.3)),
    ]:
        assert stats.kstest(found, expected.cdf).pvalue > 0.001
    assert stats.binomtest(int((fard["sign"] < 0).sum()), len(u), stats.norm.cdf(-(0.6**-0.5))).pvalue > 0.001


def test_random_dots_are_as_hard_as_their_coherence():
    task = get_task("random-dots", coherence=(0.0, 0.05, 0.3), trials=60, deadline=0)
    trials = simulate_model(BASIC, task, CLEAN, subjects=64)
    for coherence, correct in trials.groupby("coherence")["correct"]:
        ddm = to_ddm(feature=coherence / 0.15, continuous=True)
        expected = special.expit(ddm["drift"] * ddm["boundary"])
        assert stats.binomtest(int(correct.sum()), len(correct), expected).pvalue > 0.01


def test_the_variables_part_ways_only_without_a_bound():
    table = trajectories({"noise": 40, "bound": 0.9}, duration=3, trials=400)
    mean = table.set_index(["bounded", "variable", "alternative", "time"])["mean"].sort_index()
    slope = 2.8 / (0.01 * 40)
    assert mean[False, "log odds", "upper"].iloc[[100, 300]].tolist() == pytest.approx(
        [slope, 3 * slope], 0.05
    )
    assert mean[False, "log posterior", "lower"].iloc[-1] == pytest.approx(-3 * slope, 0.05)
    assert mean[False, "log posterior", "upper"].iloc[-1] == pytest.approx(0, abs=0.01)
    assert mean[False, "posterior", "upper"].iloc[-1] == pytest.approx(1, abs=0.01)
    last = table.query("bounded and variable == 'posterior' and alternative == 'upper'").iloc[-1]
    assert 0.9 <= last["low"] < last["high"] < 0.94


@pytest.mark.parametrize("model", [BASIC, "ddm"])
@pytest.mark.reproduction
def test_ep_abc_agrees_with_the_exact_posterior(model):
    """The reference is importance sampling of the exact likelihood, from a wide guess about its mode."""
    trials = simulate_model(model, TASK)
    abc = fit(trials, TASK, model, "ep-abc", abc={"tolerance": 0.01}, **QUIET)
    mode = fit(trials, TASK, model, **QUIET).solutions[model]
    guess = stats.multivariate_t(mode.z[0], 1.5 * np.linalg.inv(mode.hessian[0] + np.eye(4)), df=6, seed=0)
    z, likelihood = guess.rvs(2000), mode.estimator.likelihood
    log_w = stats.norm.logpdf(z).sum(axis=1) - likelihood.cost(np.zeros(len(z), int), z)[0] - guess.logpdf(z)
    values, weights = likelihood.design.report(likelihood.design.values(z)[0]), special.softmax(log_w)
    low, median, high = np.quantile(
        values, [0.025, 0.5, 0.975], axis=0, weights=weights, method="inverted_cdf"
    )
    found = abc.parameters
    assert abc.fits["converged"].all()
    assert (np.abs(found["estimate"] - median) < 0.5 * (high - low) / 3.92).all()
    assert (found["high"] - found["low"]).tolist() == pytest.approx(high - low, rel=0.3)
    assert abc.comparison["log_evidence"][0] == pytest.approx(
        special.logsumexp(log_w) - np.log(len(z)), abs=2
    )


@pytest.mark.reproduction
def test_two_groups_are_compared_on_go_nogo_as_in_the_paper():
    groups = {"control": {"noise": 35, "non_decision": 0.25}, "patient": {"noise": 90, "non_decision": 0.45}}
    task = get_task("go-nogo", trials=200)
    trials = pd.concat([simulate_model(EXTENDED, task, p, condition=name) for name, p in groups.items()])
    result = fit(trials, task, EXTENDED, "ep-abc", abc={"tolerance": 0.05}, **QUIET)
    assert (result.differences.set_index("parameter").loc[["noise", "non_decision"], "low"] > 0).all()
    ends = result.trajectories().query("not bounded and variable == 'log odds'").groupby("condition")["mean"]
    assert ends.last()["control"] > 1.5 * ends.last()["patient"] > 0
    assert len(result.plot_trajectories().axes) == 6 and len(result.plot_differences().axes) == 8
    pyplot.close("all")
    assert result.simulate()["rt"].mean() == pytest.approx(trials["rt"].mean(), abs=0.05)
    with pytest.raises(InputError, match="no likelihood of single trials"):
        result.latents()


def test_ep_abc_is_seeded_by_subject_and_says_when_it_is_unreliable():
    trials = simulate_model(BASIC, TASK, subjects=3)

    def quick(trials, **options):
        return fit(trials, TASK, BASIC, "ep-abc", abc={"simulations": 100_000}, **QUIET | options)

    everyone, alone = quick(trials, jobs=2), quick(trials[trials["subject"] == 3])
    assert everyone.fits["log_evidence"].iloc[-1] == alone.fits["log_evidence"].item()
    assert quick(trials, seed=1).fits["log_evidence"].iloc[-1] != alone.fits["log_evidence"].item()
    assert not everyone.fits["converged"].any()
    assert any("3 of 3 fits by ep-abc are unreliable" in note for note in everyone.notes)


def test_ep_abc_matches_a_response_at_the_very_deadline():
    trials = pd.DataFrame({"subject": 1, "choice": [1, 1, 0, 1], "rt": [0.5, 0.6, 0.7, 1.0]})
    result = fit(trials, get_task(TASK, deadline=1), BASIC, "ep-abc", abc={"tolerance": 0.05}, **QUIET)
    assert result.fits["converged"].all()


def test_ep_abc_leaves_a_term_empty_if_no_trial_bears_on_it():
    trials = simulate_model(BASIC, TASK, subjects=2)
    trials["block"] = np.where((trials["subject"] == 1) & (trials["trial"] > 75), "b", "a")
    result = fit(
        trials, TASK, BASIC, "ep-abc", split={"noise": "block"}, abc={"simulations": 100_000}, **QUIET
    )
    empty = result.parameters[result.parameters["estimate"].isna()]
    assert set(zip(empty["subject"].astype(int), empty["term"], strict=True)) == {(2, "block=b")}


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (EXTENDED, {"method": "ml"}, "has no likelihood for ml to use. Add --method ep-abc"),
        (BASIC, {"method": "ep-abc", "pooled": True}, "fits each subject on its own"),
        (BASIC, {"method": "ep-abc", "starts": 3}, "has no starts"),
        (BASIC, {"method": "ep-abc", "abc": {"tolerance": 50}}, "tolerance=50 is outside its range"),
        (BASIC, {"method": "ep-abc", "abc": {"tolerence": 0.1}}, "Did you mean 'tolerance'"),
        (BASIC, {"abc": {"tolerance": 0.1}}, "Add --method ep-abc"),
    ],
)
def test_a_method_that_does_not_apply_is_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        fit(pd.DataFrame({"subject": 1, "choice": [1, 0], "rt": 0.5}), TASK, model, **options, **QUIET)


def test_ep_abc_refuses_a_model_that_learns():
    trials = pd.DataFrame({"subject": 1, "choice": [1, 2], "reward": 1})
    with pytest.raises(InputError, match="does not learn, and q-learning is not one"):
        fit(trials, "bandit", "q-learning", "ep-abc", **QUIET)


def test_impossible_observers_are_refused():
    with pytest.raises(InputError, match="prior < bound"):
        to_ddm({"prior": 0.9, "bound": 0.8})
    with pytest.raises(InputError, match="drift must be positive"):
        from_ddm({"drift": -1})
    with pytest.raises(InputError, match="ddm has no posterior to follow"):
        trajectories(model="ddm")
