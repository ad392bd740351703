"""The models of planning, exploration, motivation and trust: each one's signature, and plain rewrites."""

import itertools
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from crosslevel.abstractions import fit, get_model, simulate_model
from crosslevel.abstractions.backend import load_jax
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.judging.post_hoc import baseline
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.options import Options
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task, read_trials


def scores(model, task, subjects=32, **groups):
    """Return mean scores, with a row for each group. A list of values makes a group of each."""
    task, count = get_task(task), max(map(np.size, groups.values()), default=1)
    values = {name: np.broadcast_to(value, count).repeat(subjects) for name, value in groups.items()}
    found = task.score(simulate_model(model, task, values, count * subjects))
    return found.groupby([(found["subject"] - 1) // subjects, "score"])["value"].mean().unstack()


def latents(model, task, trials=None, subjects=1, **values):
    """Return trials with their latent variables, at the model's defaults apart from `values`."""
    read = read_trials(simulate_model(model, task, values, subjects) if trials is None else trials, task)
    model = get_model(model).for_task(read.task)
    options = Options({p.name: p.default for p in model.parameters} | values, (), {}, False)
    likelihood = Likelihood(Design(model, options, read.task, read.trials), read.task, read.trials)
    return read.trials.assign(**likelihood.latents(np.zeros((len(likelihood.units), 0))))


def test_habit_gives_an_effect_of_reward_and_planning_an_interaction():
    found = scores("hybrid", get_task("two-step", trials=400), weight=[0, 1], eligibility=1, beta_1=8)
    assert found["reward_effect"][0] > 0.1 > 0.03 > abs(found["reward_effect"][1])
    assert found["interaction"][1] > 0.08 > 0.04 > abs(found["interaction"][0])


def test_the_hybrids_likelihood_is_that_of_its_equations():
    found = latents("hybrid", get_task("two-step", trials=60))
    first, second, last, expected = np.zeros(2), np.zeros((2, 2)), np.zeros(2), []
    for a, s, b, reward in found[["choice", "state", "second_choice", "reward"]].to_numpy(int) - [1, 1, 1, 0]:
        planned = np.array([[0.7, 0.3], [0.3, 0.7]]) @ second.max(axis=1)
        logits = 5 * (0.4 * planned + 0.6 * first + 0.1 * last)
        expected.append(special.log_softmax(logits)[a] + special.log_softmax(4 * second[s])[b])
        first[a] += 0.5 * (second[s, b] - first[a] + 0.6 * (reward - second[s, b]))
        second[s, b] += 0.4 * (reward - second[s, b])
        last = np.eye(2)[a]
    np.testing.assert_allclose(found["log_likelihood"], expected)


def test_arbitration_trusts_planning_less_after_a_rare_transition_and_without_it_is_the_hybrid():
    task = get_task("two-step", trials=60)
    found = latents("hybrid-arbitration", task, subjects=20)
    change = found.groupby("subject")["weight"].diff().shift(-1).groupby(found["transition"]).mean()
    assert change["rare"] < -0.02 and change["common"] > 0
    trials = simulate_model("hybrid", task)
    plain, off = latents("hybrid", task, trials), latents("hybrid-arbitration", task, trials, arbitration=0)
    np.testing.assert_allclose(plain["log_likelihood"], off["log_likelihood"])


def test_pruning_spoils_only_the_problems_whose_best_path_crosses_a_large_loss():
    found = scores("pruning", "planning", 8, gamma_general=1, gamma_loss=[1, 0.3], beta=100)
    assert found.loc[0, "optimal"] == 1
    assert found.loc[1, "optimal_through_loss"] < 0.4 and found.loc[1, "optimal_clear"] > 0.9
    task, values = get_task("planning", depths=3, trials=6), {"gamma_general": 1, "beta": 100}
    plans = simulate_model("pruning", task, values | {"gamma_loss": [1, 0.3]}, 2).query("start == 2")
    assert plans["reward"].tolist() == [0, -20]  # -70, -70, +140 against -20, -20, +20


@pytest.mark.reproduction
def test_options_to_doorways_speed_learning_and_options_to_windows_slow_it():
    goals = scores("options", get_task("four-rooms", trials=10_000), 10, subgoals=[0, 1, 2])["goals"]
    assert goals[1] > 2 * goals[0] and goals[2] < goals[0]


def test_options_cannot_be_fitted_and_say_why():
    task = get_task("four-rooms", trials=3)
    with pytest.raises(InputError, match="choices that nobody sees"):
        fit(pd.DataFrame({"subject": 1, "cell": [1, 2], "choice": "E", "reward": 0}), task, "options")


def test_a_bonus_shifts_the_choice_curve_and_noise_flattens_it():
    task = get_task("horizon", games=80)
    found = scores("horizon-logistic", task, bonus_long=[10, 0], noise_long=[4, 16], noise_short=4)
    assert found["directed_exploration"][0] > 0.1 > 0.06 > abs(found["directed_exploration"][1])
    assert found["random_exploration"][1] > 0.12 > 0.04 > abs(found["random_exploration"][0])


def test_the_kalman_bonus_favours_arms_that_have_long_gone_unchosen():
    task, values = get_task("restless-bandit", trials=60), {"bonus": np.repeat([0, 1.5], 32)}
    trials = simulate_model("kalman-bonus", task, values, 64)
    waited = trials.groupby(["subject", "choice"])["trial"].diff().fillna(trials["trial"])
    rusty = (waited > 5).groupby(trials["subject"] > 32).mean()
    assert rusty[True] > 1.3 * rusty[False]


def test_the_kalman_gain_of_one_arm_settles_at_the_root_of_its_riccati_equation():
    trials = pd.DataFrame({"subject": 1, "choice": "1", "reward": np.full(60, 40.0)})
    before = max(np.roots([1, 16 * (1 - 0.9836**2) - 2.8**2, -16 * 2.8**2]))
    gain = latents("kalman-bonus", "restless-bandit", trials)["learning_rate"].iloc[-1]
    assert gain == pytest.approx(before / (before + 16))


def test_the_clock_model_leans_towards_the_kind_of_response_that_it_has_tried_less():
    task = get_task("clock", blocks=2, trials=30)
    fast = pd.DataFrame(
        {"subject": 1, "block": 1, "schedule": "CEV", "rt": np.linspace(1.5, 1, 12), "reward": 30}
    )
    for trials, sign in ((fast, 1), (fast.assign(rt=5 - fast["rt"]), -1)):
        plain, curious = (
            latents("clock-exploration", task, trials, explore=e)["intended_rt"] for e in (0, 2)
        )
        assert (sign * (curious - plain)[1:] > 0.05).all()


def test_the_clock_models_density_is_a_truncated_normal_about_go_and_nogo_learning():
    off = dict.fromkeys(("exploit", "best_pull", "explore"), 0)
    found = latents("clock-exploration", get_task("clock", blocks=1, trials=40), alpha_go=0.5, **off)
    errors = found["reward"] - pd.Series([0, *found["reward"][:-1]]).ewm(alpha=0.1, adjust=False).mean()
    learned = (0.2 * (-errors).clip(0) - 0.5 * errors.clip(0)).cumsum().shift(fill_value=0) / 1000
    mean = 1 + 0.3 * found["rt"].shift(fill_value=2.5) + learned
    expected = stats.truncnorm.logpdf(found["rt"], (0.001 - mean) / 0.7, (5 - mean) / 0.7, mean, 0.7)
    np.testing.assert_allclose(found["log_likelihood"], expected, atol=1e-8)


def test_four_times_the_reward_rate_halves_the_latency_and_rich_blocks_invigorate():
    task = get_task("free-operant", trials=160)
    found = scores("vigor", task, 20, alpha=[0, 0, 0.1], initial=[0.2, 0.8, 0.35])
    assert found["mean_rt"][0] / found["mean_rt"][1] == pytest.approx(2, rel=0.03)
    assert found["invigoration"][2] > 0.2 > 0.04 > abs(found["invigoration"][0])


@pytest.mark.parametrize(
    ("model", "latent"), [("volatile-kalman", "learning_rate"), ("behrens", "volatility")]
)
def test_volatility_is_found_in_the_volatile_phase(model, latent):
    trials = simulate_model("fixed-rate", "volatile-bandit", subjects=16 if model == "behrens" else 64)
    found = latents(model, "volatile-bandit", trials).query("60 < trial <= 120 or trial > 180")
    rise = found.groupby(["subject", "phase"])[latent].mean().unstack().eval("volatile - stable")
    assert rise.mean() > 4 * rise.sem()


@pytest.mark.reproduction
def test_a_fixed_rate_fitted_to_the_bayesian_learner_rises_under_volatility():
    trials = simulate_model("behrens", "volatile-bandit", {"beta": 20}, 256)
    found = fit(
        trials, "volatile-bandit", "fixed-rate", pooled=True, split={"alpha": "phase"}, progress=False
    )
    stable, volatile = found.parameters.query("parameter == 'alpha'").itertuples()
    print(stable, volatile)
    assert volatile.low > stable.high


def test_the_continuous_volatile_filter_gains_more_when_the_mean_switches():
    """A separate simulation of the paper's equations gives gains of 0.71 and 0.78 at these values."""
    rng, means = np.random.default_rng(0), np.r_[np.ones(100), np.repeat([-1, 1] * 3, 20)[:100]]
    payoffs = 50 + 10 * (means + rng.normal(0, 0.1**0.5, (40, 200)))
    subject = np.arange(40).repeat(200)
    trials = pd.DataFrame({"subject": subject, "choice": subject % 4 + 1, "reward": payoffs.ravel()})
    gain = latents("volatile-kalman", "restless-bandit", trials)["learning_rate"].to_numpy().reshape(40, 200)
    assert [gain[:, :100].mean(), gain[:, 100:].mean()] == pytest.approx([0.71, 0.78], abs=0.03)


def test_the_pavlovian_term_impairs_nogo_to_win_and_go_to_avoid():
    found = scores("pavlovian", "orthogonal-go-nogo", pavlovian=[0, 0.6], go_bias=0).diff().loc[1]
    assert (
        found[["nogo_to_win", "go_to_avoid"]].max() < -0.05 < 0 < found[["go_to_win", "nogo_to_avoid"]].min()
    )


def test_the_pavlovian_term_alone_gives_transfer():
    found = scores("pavlovian", "pavlovian-transfer", pavlovian=[0, 0.6])["transfer"]
    assert found[1] > 0.2 > 0.04 > abs(found[0])


def test_effort_is_chosen_for_large_likely_amounts_and_less_as_it_costs_more():
    found = scores("cost-benefit", "effort-choice", effort_cost=[1, 2])
    assert found["hard"][0] > found["hard"][1] + 0.15
    assert (found[["amount_effect", "probability_effect"]] > 0.2).all(axis=None)


def _prefers_later(model, wait, **values):
    trial = {"amounts": np.array([50.0, 60.0]), "delays": np.array([0.0, 20.0]) + wait}
    with load_jax().enable_x64(True):
        sooner, later = get_model(model).logits(SimpleNamespace(beta=1, **values), trial)
    return bool(later > sooner)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.floats(0.9, 1), st.floats(0.1, 1000))
def test_a_common_delay_reverses_preference_but_never_under_exponential_discounting(delta, wait):
    assert [_prefers_later("hyperbolic", days, log_k=np.log(0.05)) for days in (0, 100)] == [False, True]
    assert [_prefers_later("beta-delta", days, present_bias=0.8, delta=0.999) for days in (0, wait)] == [
        False,
        True,
    ]
    assert len({_prefers_later("beta-delta", days, present_bias=1, delta=delta) for days in (0, wait)}) == 1


def test_kirbys_score_finds_a_consistent_discounters_rate():
    rates = np.log(np.sqrt([0.0004 * 0.001, 0.006 * 0.016, 0.041 * 0.1]))
    found = scores("hyperbolic", "delay-discounting", 1, log_k=rates, beta=100)
    assert found["log_k"].tolist() == pytest.approx(rates, abs=0.05) and (found["consistency"] == 1).all()


def test_a_model_that_does_not_learn_responds_anew_to_a_persons_own_offers():
    offers = itertools.product([10], [11, 100], [30], ["later", "sooner", None])
    trials = pd.DataFrame(offers, columns=["amount_sooner", "amount_later", "delay_later", "choice"])
    result = fit(trials, "delay-discounting", "hyperbolic", fixed={"log_k": -3, "beta": 50}, progress=False)
    assert result.simulate()["choice"].fillna("").tolist() == ["sooner", "sooner", "", "later", "later", ""]


def test_a_trustee_returns_nothing_below_half_guilt_and_twice_the_investment_above_it():
    trials = simulate_model("inequity-aversion", "trust-game", {"guilt": [0.4, 0.6], "beta": 100}, 2)
    returned = trials.query("phase == 'repay'").astype({"choice": int}).eval("ratio = choice / received")
    assert returned.groupby("subject")["ratio"].agg(set).tolist() == [{0}, {2}]


def test_vigor_reads_the_same_rewards_whether_they_are_counted_or_in_cents():
    read = read_trials(pd.DataFrame({"rt": 1.0, "reward": [25, 0, 25]}), "free-operant")
    assert get_model("vigor").encode(read.task, read.trials)["reward"].tolist() == [1, 0, 1]


def test_transfer_cannot_be_fitted_without_the_trials_that_gave_the_cues_their_values():
    trials = pd.DataFrame({"stimulus": [1, 4], "cue": 5, "choice": "go", "reward": np.nan})
    with pytest.raises(InputError, match="phase pavlovian"):
        fit(trials, "pavlovian-transfer", "pavlovian")


def test_among_many_options_the_baseline_pays_for_probabilities_only_if_they_help():
    task, design = get_task("planning", depths=5), SimpleNamespace(model=get_model("pruning"))
    plans = [*np.random.default_rng(0).choice(task.options, 90), *["LLLLL"] * 90]
    read = read_trials(pd.DataFrame({"subject": np.repeat([1, 2], 90), "start": 1, "choice": plans}), task)
    found = baseline(design, task, read.trials, ["subject"])
    assert found["n_parameters"].tolist() == [0, 31]
    assert found["log_likelihood"].tolist() == pytest.approx([-90 * np.log(32), 0])


def test_an_investor_learns_who_repays_and_envy_lowers_trust():
    found = scores("inequity-aversion", "trust-game", 20, alpha=[0.3, 0, 0.3], envy=[0.1, 0.1, 0.6])
    assert found["discrimination"][0] > 0.25 > 0.06 > abs(found["discrimination"][1])
    assert found["invested"][0] > found["invested"][2] + 0.15
