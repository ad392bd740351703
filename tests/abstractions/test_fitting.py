"""Estimates and intervals against SciPy, closed forms and known truths."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import optimize, special

from crosslevel.abstractions import MODELS, ChoiceModel, Free, fit, get_model, quantities, simulate_model
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.optimise import minimise
from crosslevel.abstractions.options import Options
from crosslevel.core.errors import InputError
from crosslevel.core.tables import read_table
from crosslevel.tasks import get_task

BANDIT = get_task("bandit", schedule="reversing")
SELECTION = get_task("probabilistic-selection", criterion="off")
BY_PHASE = {"pooled": True, "split": {"beta": "phase", "rho": "phase"}, "fixed": {"rho[phase=train]": 0}}


def quiet(*arguments, **options):
    return fit(*arguments, progress=False, **options)


def varied(subjects, seed=0):
    rng = np.random.default_rng(seed)
    values = {"alpha": rng.uniform(0.1, 0.6, subjects), "beta": rng.uniform(2, 7, subjects)}
    return simulate_model("q-learning", BANDIT, values, subjects, seed)


def q_cost(trials, alpha, beta):
    """Return Q-learning's negative log-likelihood, for parameters that may differ by subject."""
    choices, rewards = (
        trials.pivot(index="trial", columns="subject", values=c) for c in ("choice", "reward")
    )
    q, rows, cost = np.full((choices.shape[1], 2), 0.5), np.arange(choices.shape[1]), 0.0
    for choice, reward in zip(choices.to_numpy(int) - 1, rewards.to_numpy(), strict=True):
        cost -= special.log_expit(beta * (q[rows, choice] - q[rows, 1 - choice])).sum()
        q[rows, choice] += alpha * (reward - q[rows, choice])
    return cost


@pytest.fixture(scope="module")
def people():
    return varied(4)


def test_pooled_maximum_likelihood_and_its_criteria(people):
    best = optimize.minimize(lambda x: q_cost(people, *x), [0.5, 2], bounds=[(0, 1), (0, 100)])
    result = quiet(people, BANDIT, "q-learning", "ml", pooled=True)
    assert result.parameters["estimate"].tolist() == pytest.approx(best.x, rel=1e-3)
    assert result.parameters["subject"].isna().all()
    expected = [2 * best.fun + 4, 2 * best.fun + 2 * np.log(640), 1 - best.fun / (640 * np.log(2))]
    assert result.fits[["aic", "bic", "pseudo_r2"]].iloc[0].tolist() == pytest.approx(expected)


def test_map_with_a_shared_parameter_is_the_joint_optimum(people):
    def natural(z):
        return special.expit(special.logit(0.2) + 1.5 * z[1:]), 100 * special.expit(
            special.logit(0.04) + z[0]
        )

    best = optimize.minimize(lambda z: q_cost(people, *natural(z)) + z @ z / 2, np.zeros(5))
    result = quiet(people, BANDIT, "q-learning", shared="beta")
    estimates = result.parameters.groupby("parameter")["estimate"].agg(list)
    assert [*estimates["alpha"], *estimates["beta"]] == pytest.approx(np.hstack(natural(best.x)), rel=1e-3)
    assert result.fits[["n_parameters", "converged"]].to_numpy().tolist() == [[5, True]]


@pytest.mark.parametrize("name", ["td", *(n for n in MODELS if isinstance(get_model(n), ChoiceModel))])
@pytest.mark.reproduction
def test_every_models_optimum_is_as_good_as_scipys(name):
    task, model = get_task("conditioning") if name == "td" else BANDIT, get_model(name)
    trials = simulate_model(name, task, subjects=3)
    likelihood = Likelihood(Design(model, Options({}, (), {}, False), task, trials), task, trials)

    def posterior(z, unit):
        cost, gradient = likelihood.cost(np.array([unit]), z[None])
        return cost[0] + z @ z / 2, gradient[0] + z

    found = quiet(trials, task, name).solutions[name].z
    for unit, z in enumerate(found):
        starts = np.random.default_rng(unit).normal(size=(4, len(z)))
        best = min(optimize.minimize(posterior, x, (unit,), "L-BFGS-B", jac=True).fun for x in starts)
        assert posterior(z, unit)[0] <= best + 1e-5


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-3, 3), st.floats(-3, 3)), min_size=1, max_size=4))
def test_the_optimiser_solves_rosenbrocks_valley_from_anywhere(starts):
    found = minimise(lambda _, x: (optimize.rosen(x.T), optimize.rosen_der(x.T).T), np.array(starts))
    assert found.converged.all() and np.abs(found.x - 1).max() < 1e-3


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from([-np.inf, -1.0]), st.sampled_from([np.inf, 2.0]), st.floats(-4, 4))
def test_the_unbounded_scale_keeps_the_range_and_the_default(low, high, z):
    values, slopes = Free("x", 0.5, low, high, margin=1).bounded(np.array([0, z - 1e-5, z, z + 1e-5]))
    assert values[0] == pytest.approx(0.5) and low < values[2] < high
    assert slopes[2] == pytest.approx((values[3] - values[1]) / 2e-5, rel=1e-5)


def test_results_depend_on_neither_the_workers_nor_the_other_subjects(people):
    trials = pd.concat([people, varied(40, 1).assign(condition="others")])
    one, two = (quiet(trials, BANDIT, "q-gain-loss", jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one.parameters, two.parameters, check_exact=True)
    alone = quiet(people, BANDIT, "q-gain-loss").parameters
    pd.testing.assert_frame_equal(alone, one.parameters.iloc[: len(alone)], check_exact=True)


def test_pooled_intervals_and_draws_follow_the_variation_between_subjects():
    """Groups of unlike subjects vary more than the curvature of a pooled likelihood says."""
    trials = varied(1500)
    result = quiet(
        trials.assign(condition=(trials["subject"] - 1) // 15), BANDIT, "q-learning", pooled=True, starts=1
    )
    truth = quiet(trials, BANDIT, "q-learning", pooled=True, starts=1).parameters.set_index("parameter")
    spread = result.draws(100).groupby(["parameter", "condition"])["value"].std()
    for name, table in result.parameters.groupby("parameter"):
        true = truth.loc[name, "estimate"]
        assert ((table["low"] < true) & (true < table["high"])).mean() >= 0.88  # 3 standard errors below 0.95
        assert 0.8 < spread[name].mean() / table["estimate"].std() < 1.2


@pytest.mark.parametrize("options", [{"pooled": True}, {"shared": "beta"}])
def test_quick_draws_agree_with_refitting_each_resample(options):
    result = quiet(varied(30), BANDIT, "q-gain-loss", **options)
    draws = result.draws(150).assign(exact=result.draws(150, exact=True)["value"])
    for _, table in draws.groupby("parameter"):
        assert table["value"].corr(table["exact"]) > 0.95
        assert table["value"].std() == pytest.approx(table["exact"].std(), rel=0.15)


@pytest.mark.reproduction
def test_quick_draws_have_the_bootstraps_spread_along_opals_curved_ridge():
    values = {"rho[phase=test]": 0.3, "beta": np.geomspace(1, 4, 60)}
    result = quiet(simulate_model("opal", SELECTION, values, 60), SELECTION, "opal", **BY_PHASE)
    quick, exact = (
        result.draws(60, exact=e).groupby(["parameter", "term"])["value"].std() for e in (False, True)
    )
    assert (quick / exact).between(0.75, 1.33).all()


def test_an_exact_draw_is_the_fit_of_the_resampled_subjects(people):
    pair = people[people["subject"] <= 2]
    first, second = (rows for _, rows in pair.groupby("subject"))
    resamples = [
        pd.concat([a.assign(subject=1), b.assign(subject=2)])
        for a, b in [(first, first), (first, second), (second, second)]
    ]
    fits = [quiet(table, BANDIT, "q-learning", pooled=True) for table in resamples]
    drawn = fits[1].draws(30, exact=True).query("parameter == 'beta'")["value"].to_numpy()
    distance = np.abs(drawn[:, None] - [result.parameters["estimate"].iloc[1] for result in fits])
    assert distance.min(axis=1).max() < 1e-3 and set(distance.argmin(axis=1)) == {0, 1, 2}


@pytest.mark.reproduction
def test_rho_is_found_in_the_phase_where_it_differs():
    trials = pd.concat(
        simulate_model("opal", SELECTION, {"rho[phase=test]": r}, 64, 0, str(r)) for r in (-0.7, 0.7)
    )
    result = quiet(trials, SELECTION, "opal", starts=2, **BY_PHASE)
    low, high = result.parameters.query("parameter == 'rho'").itertuples()
    assert low.term == "phase=test" and low.high < 0 < high.low
    assert (
        quantities("opal", SELECTION, **BY_PHASE)["term"].tolist() == result.parameters["term"].tolist()[:7]
    )
    estimates = result.parameters.pivot_table("estimate", "condition", "parameter")
    np.testing.assert_allclose(estimates["learning_bias"], estimates["alpha_go"] - estimates["alpha_nogo"])
    bias = SELECTION.score(result.simulate(1)).query("score == 'bias'").groupby("condition")["value"].mean()
    assert bias["0.7"] > bias["-0.7"]


@pytest.mark.reproduction
def test_a_pooled_interval_holds_values_that_fit_as_well_further_along_a_ridge():
    """With one beta, rho trades off against the learning bias. Here, curvature alone ends at 0.23."""
    task = "probabilistic-selection"
    trials = simulate_model("opal", task, {"rho[phase=test]": 0.5}, 60)
    free, held = (
        quiet(trials, task, "opal", pooled=True, split={"rho": "phase"}, fixed={"rho[phase=train]": 0} | more)
        for more in ({}, {"rho[phase=test]": 0.5})
    )
    assert held.fits["log_likelihood"].item() > free.fits["log_likelihood"].item() - 0.5
    assert free.parameters.query("parameter == 'rho'")["high"].item() > 0.5


def test_a_split_by_session_equals_separate_fits_and_is_simulated_by_session():
    trials = simulate_model("q-learning", BANDIT, {"beta": [0.5, 10]}, 2)
    sessions = trials.assign(session=trials["subject"].map({1: "off", 2: "on"}), subject="p")
    result = quiet(sessions, BANDIT, "q-learning", fixed={"alpha": 0.2}, split={"beta": "Session"})
    apart = quiet(trials, BANDIT, "q-learning", fixed={"alpha": 0.2}).parameters
    assert result.parameters["term"].tolist() == ["session=off", "session=on"]
    np.testing.assert_allclose(result.parameters[["estimate", "low"]], apart[["estimate", "low"]], rtol=1e-3)
    simulated = result.simulate()
    accuracy = (simulated["choice"] == simulated["best"]).groupby(simulated["session"]).mean()
    assert accuracy["on"] > accuracy["off"] + 0.15


def test_what_the_data_cannot_tell_is_left_empty_and_said():
    trials = simulate_model("q-learning", SELECTION, subjects=2)
    trials["choice"] = trials["choice"].where(trials["subject"] == 1)
    result = quiet(trials, SELECTION, "q-learning", split={"alpha": "phase"})
    assert result.parameters["estimate"].notna().tolist() == [True, False, True, False, False, False]
    assert result.fits["n_parameters"].tolist() == [2, 0]
    assert any("alpha[phase=test] is left empty in 2 of 2" in note for note in result.notes)


def test_guessing_and_estimates_at_a_bound_are_reported():
    stubborn = pd.DataFrame({"choice": 1, "reward": [1] * 160})
    assert "beta is at a bound" in " ".join(
        quiet(stubborn, BANDIT, "q-learning", "ml", fixed={"alpha": 0.001}).notes
    )
    guessing = simulate_model("q-learning", BANDIT, {"beta": 0}, 10)
    assert "no better than chance" in " ".join(quiet(guessing, BANDIT, "q-learning").notes)


def test_a_result_is_saved_drawn_and_protected(people, tmp_path):
    result = quiet(people, BANDIT, ["q-learning", "opal"], out=tmp_path)
    assert read_table(tmp_path / "parameters.csv")["estimate"].equals(result.parameters["estimate"])
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["method"] == "map"
    totals = result.latents().groupby(["model", "subject"], sort=False)["log_likelihood"].sum()
    np.testing.assert_allclose(totals, result.fits["log_likelihood"])
    assert result.comparison["best_by_aic"].sum() == 4 and "learning_bias" in result._repr_html_()
    figures = [result.plot(), result.plot_parameters("opal"), result.plot_comparison()]
    assert [len(figure.axes) for figure in figures] == [1, 6, 1] and len(figures[0].axes[0].lines) == 2
    pyplot.close("all")
    with pytest.raises(InputError, match="method was"):
        quiet(people, BANDIT, ["q-learning", "opal"], "ml", out=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mle"}, "Did you mean 'ml'"),
        ({"fixed": {"alpah": 0.1}}, "Did you mean 'alpha'"),
        ({"fixed": {"alpha": 2}}, "nearest valid value is 1"),
        ({"fixed": {"alpha[phase=main]": 0.1}}, "Add --split alpha=phase"),
        ({"shared": ["initial"]}, "is a constant"),
        ({"split": {"alpha": "phaze"}}, "Did you mean 'phase'"),
        ({"split": {"alpha": "condition"}}, "--split alpha=session"),
        ({"split": {"alpha": "trial"}}, "160 values"),
        ({"jobs": 0}, "nearest valid value is 1"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(options, message, people, tmp_path):
    with pytest.raises(InputError, match=message):
        quiet(people, BANDIT, "q-learning", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
