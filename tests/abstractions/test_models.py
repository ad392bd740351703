"""Each model against a plain rewrite of its equations, and against its published signature."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from crosslevel.abstractions import MODELS, ChoiceModel, Free, fit, get_model, jnp, simulate_model
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

SELECTION = get_task("probabilistic-selection", criterion="off")
SHORT = get_task(SELECTION, blocks=2, test_repeats=2)
CHOICE_MODELS = [name for name in MODELS if isinstance(get_model(name), ChoiceModel)]


def by_hand(name, p, trials):
    """Return the log-likelihood of one session of probabilistic selection."""
    q, go, nogo, actor, critic = (defaultdict(lambda v=v: v) for v in (0.5, 1.0, 1.0, 0.0, 0.0))
    total, counts = 0.0, [1, 1]
    for left, right, c, r in trials[["left", "right", "choice", "reward"]].dropna(subset="choice").to_numpy():
        rho, go_rate, nogo_rate = p.get("rho", 0), p.get("alpha_go", 0), p.get("alpha_nogo", 0)
        if name == "opal-star":
            a, b = (1, 1) if counts == [1, 1] else (counts[1] / 6, counts[0] / 6)
            mean, variance = a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))
            rho = 20 * (mean - 0.5) * (abs(mean - 0.5) > variance**0.5)
            go_rate = nogo_rate = p["alpha_actor"] / (1 + 1 / (100 * variance))
        if name.startswith("opal"):
            logits = [
                p["beta"] * (max(1 + rho, 0) * go[o] - max(1 - rho, 0) * nogo[o]) for o in (left, right)
            ]
        else:
            logits = [actor[o] if name == "actor-critic" else p["beta"] * q[o] for o in (left, right)]
        total += special.log_softmax(logits)[int(c == right)]
        if np.isnan(r):
            continue
        error, state = r - q[c], frozenset([left, right])
        counts[int(r)] += 1
        if name == "actor-critic":
            actor[c] += p["alpha_actor"] * (r - critic[state])
            critic[state] += p["alpha_critic"] * (r - critic[state])
        rates = ("alpha", "alpha_critic", "alpha_gain" if error >= 0 else "alpha_loss")
        q[c] += next(p[rate] for rate in rates if rate in p) * error
        go[c] += go_rate * go[c] * error
        nogo[c] -= nogo_rate * nogo[c] * error
    return total


def held(trials, task, model, values):
    return fit(trials, task, model, fixed=values, progress=False)


def mean_scores(task, trials):
    return task.score(trials).groupby("score")["value"].mean()


@pytest.fixture(scope="module")
def sessions():
    """Two sessions of unequal length, with omissions, and a lean stretch that moves OpAL*'s rho."""
    trials = simulate_model("q-learning", SHORT, subjects=2).rename(columns={"subject": "session"})
    trials = trials.assign(subject=1, choice=trials["choice"].mask(trials["trial"] % 17 == 0))
    return trials.assign(reward=trials["reward"].mask(trials["trial"] < 40, 0.0)).iloc[:-9]


@pytest.mark.parametrize("name", CHOICE_MODELS)
@settings(max_examples=8, derandomize=True, deadline=None)
@given(shares=st.lists(st.floats(0, 1), min_size=5, max_size=5))
def test_the_likelihood_is_that_of_the_equations(name, shares, sessions):
    declared = get_model(name).parameters
    p = {d.name: d.low + share * (min(d.high, 8) - d.low) for d, share in zip(declared, shares, strict=False)}
    expected = sum(by_hand(name, p, session) for _, session in sessions.groupby("session"))
    assert held(sessions, SHORT, name, p).fits["log_likelihood"].item() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("q-gain-loss", {"alpha_gain": 0.3, "alpha_loss": 0.05, "beta": 5}, (0.66, 0.76)),
        ("q-gain-loss", {"alpha_gain": 0.05, "alpha_loss": 0.3, "beta": 5}, (0.74, 0.63)),
        ("opal", {"alpha_go": 0.15, "alpha_nogo": 0.05, "beta": 1}, (0.64, 0.60)),
        ("opal", {"alpha_go": 0.05, "alpha_nogo": 0.15, "beta": 1}, (0.62, 0.66)),
    ],
)
def test_learning_rates_tilt_choose_a_and_avoid_b(name, parameters, expected):
    """The expected values come from a separate simulation of the papers' equations."""
    found = mean_scores(SELECTION, simulate_model(name, SELECTION, parameters, 1000))
    assert found[["choose_a", "avoid_b"]].tolist() == pytest.approx(expected, abs=0.02)


def test_rho_at_test_changes_the_test_alone():
    high, low = (simulate_model("opal", SELECTION, {"rho[phase=test]": rho}, 300) for rho in (0.8, -0.8))
    pd.testing.assert_frame_equal(high[high["phase"] == "train"], low[low["phase"] == "train"])
    assert mean_scores(SELECTION, high)["bias"] > mean_scores(SELECTION, low)["bias"] + 0.05


def test_two_rates_settle_at_their_fixed_point():
    task, p = get_task("bandit", p_best=0.6, p_other=0.6), {"alpha_gain": 0.3, "alpha_loss": 0.1, "beta": 0}
    latents = held(simulate_model("q-gain-loss", task, p, 64), task, "q-gain-loss", p).latents()
    assert latents.query("trial > 60")["value"].mean() == pytest.approx(0.18 / (0.18 + 0.04), abs=0.01)


@pytest.mark.parametrize(("schedule", "sign"), [("rich", 1), ("lean", -1)])
def test_opal_star_raises_dopamine_in_rich_bandits_and_lowers_it_in_lean_ones(schedule, sign):
    task, p = get_task("bandit", schedule=schedule), {"alpha_critic": 0.1, "alpha_actor": 0.2, "beta": 2}
    latents = held(simulate_model("opal-star", task, p, 20), task, "opal-star", p).latents()
    assert (sign * latents.query("trial > 100")["rho"] > 1).all()


def test_td_moves_the_error_to_the_cue_and_dips_on_omission():
    task = get_task("conditioning")
    trials = simulate_model("td", task, {"alpha": 0.3, "gamma": 1, "noise": 0})
    found = mean_scores(task, trials[trials["phase"] == "acquisition"])
    assert found[["cue_early", "cue_late", "reward_expected"]].tolist() == pytest.approx([0, 1, 0], abs=1e-6)
    assert trials.query("reward == 0")["dopamine_outcome"].iloc[0] == pytest.approx(-1)
    assert (trials.query("cue == 0")["dopamine_outcome"] == 1).all()


def test_the_likelihood_of_td_is_that_of_a_loop_over_time():
    task, p = (
        get_task("conditioning", trials=40, probes=20),
        {"alpha": 0.4, "gamma": 0.9, "gain": 3, "noise": 0.5},
    )
    trials, weights, expected = simulate_model("td", task, p), np.zeros(10), 0.0
    for row in trials.itertuples():
        errors = []
        for t in range(11):
            before, now = (row.cue * weights[i] if 0 <= i < 10 else 0 for i in (t - 1, t))
            errors.append(row.reward * (t == 10) + 0.9 * now - before)
            weights[t - 1] += 0.4 * errors[-1] * row.cue * (t > 0)
        observed, means = [row.dopamine_cue, row.dopamine_outcome], [3 * sum(errors[:2]), 3 * errors[10]]
        expected += np.nansum(stats.norm.logpdf(observed, means, 0.5))
    assert held(trials, task, "td", p).fits["log_likelihood"].item() == pytest.approx(expected)


def test_a_subjects_trials_depend_on_the_seed_and_not_on_the_batch():
    task = get_task("probabilistic-selection", test_repeats=1)
    few, many, other = (simulate_model("opal", task, None, n, seed) for n, seed in ((3, 0), (70, 0), (3, 1)))
    pd.testing.assert_frame_equal(few, many[many["subject"] <= 3])
    assert not few["choice"].equals(other["choice"])


class WinStay(ChoiceModel):
    parameters = (Free("stay", 0.0, margin=0.2),)

    def start(self, p, size):
        return jnp.zeros(size)

    def logits(self, p, state):
        return p.stay * state

    def learn(self, p, state, chosen, reward, shown):
        return chosen * reward, {}


class Branching(WinStay):
    def learn(self, p, state, chosen, reward, shown):
        return chosen if reward else state, {}


class NoLatents(WinStay):
    def learn(self, p, state, chosen, reward, shown):
        return chosen * reward


def test_a_users_model_gets_the_closed_form_estimate_and_interval():
    trials = simulate_model(WinStay, "bandit", {"stay": 1.5})
    stayed = (trials["choice"] == trials["choice"].shift())[trials["reward"].shift() == 1]
    centre, reach = special.logit(stayed.mean()), 1.959964 / np.sqrt(len(stayed) * stayed.var(ddof=0))
    found = fit(trials, "bandit", WinStay, "ml", progress=False).parameters[["estimate", "low", "high"]]
    assert found.iloc[0].tolist() == pytest.approx([centre, centre - reach, centre + reach], abs=1e-4)


@pytest.mark.parametrize(
    ("model", "parameters", "message"),
    [
        ("opla", {}, "Did you mean 'opal'"),
        ("td", {}, "td cannot do bandit. It can do: conditioning"),
        ("opal", {"alpha_g": 0.1}, "Did you mean 'alpha_go'"),
        ("opal", {"rho": 2}, "nearest valid value is 1"),
        ("opal", {"rho": [0, 0.5]}, "has 2 values"),
        ("opal", {"rho[phase=test]": 0}, "Choose from: phase=main"),
        ("opal", {"rho[block=1]": 0}, "bandit has no column block"),
        ("opal", {"rho[reward=1]": 0}, "does not settle before the response"),
        (Branching, {}, r"test_models.py, line \d+: .* Use jnp.where"),
        (NoLatents, {}, "must return the state and a dict"),
        ("json:loads", {}, "is not a model"),
    ],
)
def test_bad_requests_are_refused(model, parameters, message):
    with pytest.raises(InputError, match=message):
        simulate_model(model, "bandit", parameters, 3)
