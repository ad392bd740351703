"""The models of memory and rules against plain rewrites of their equations, and their signatures.

Signatures' expected values come from a separate simulation of the papers' equations.
"""

import functools
import itertools
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from scipy.special import softmax

import crosslevel
from crosslevel.abstractions import fit, get_model, recover, simulate_model
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.models.rlwm import share_held
from crosslevel.abstractions.options import Options, get_models
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

SET_SIZE = get_task("set-size", set_sizes=(2, 2, 3, 4, 6, 6), extra=0)
CARDS, TASK_SETS = get_task("card-sorting"), get_task("task-sets")
CLASSIC = get_task("card-sorting", version="classic")
RULES = get_task("hierarchical-rules")


def quiet(*arguments, **options):
    return fit(*arguments, progress=False, jobs=1, **options)


def latents(trials, task, name, values):
    """Return the trials with their latents at known values, without compiling a gradient as `fit` does."""
    design = Design(get_models(name, task)[0], Options(values, (), {}, False), task, trials)
    likelihood = Likelihood(design, task, trials)
    return trials.assign(**likelihood.latents(np.zeros((len(likelihood.units), 0))))


def answered(trials, *cues):
    """Yield the cues, choice and reward of each trial with a response, counting from 0."""
    for row in trials.dropna(subset="choice").to_dict("records"):
        yield tuple(int(row[cue]) - 1 for cue in cues), int(row["choice"]) - 1, int(row["reward"])


def q_learning(p, trials):
    values = defaultdict(lambda: np.full(3, 0.5))
    for image, c, r in answered(trials, "block", "stimulus"):
        yield softmax(p["beta"] * values[image])[c]
        values[image][c] += p["alpha"] * (r - values[image][c])


def rlwm(p, trials):
    for (_, n), block in trials.groupby(["block", "set_size"]):
        slow, quick, w = np.full((n, 3), 1 / 3), np.full((n, 3), 1 / 3), p["rho"] * min(1, p["capacity"] / n)
        for (s,), c, r in answered(block, "stimulus"):
            mixed = w * softmax(25 * quick[s]) + (1 - w) * softmax(25 * slow[s])
            yield (1 - p["lapse"]) * mixed[c] + p["lapse"] / 3
            quick += p["decay"] * (1 / 3 - quick)
            quick[s, c], slow[s, c] = r, slow[s, c] + p["alpha"] * (r - slow[s, c])


def attentional_updating(p, trials):
    attention = np.full(3, 1 / 3)
    for card, c, r in answered(trials, "colour", "shape", "number"):
        floored, match = 1e-4 + 0.9999 * attention, np.array(card) == c
        power = floored ** p["consistency"]
        yield (1 - p["lapse"]) * power[match].sum() / power.sum() + p["lapse"] / 4
        signal = (match if r else ~match) * floored
        attention += p["alpha_gain" if r else "alpha_loss"] * (signal / signal.sum() - attention)


def parallel_rl(p, trials):
    categories, keys = np.zeros(3), np.zeros(4)
    first, second = (p["weight"], 1 - p["weight"]) if "weight" in p else (1, 1)
    for card, c, r in answered(trials, "colour", "shape", "number"):
        card, news = np.array(card), "gain" if r else "loss"
        meant = [first * categories[card == key].sum() if key in card else -1 for key in range(4)]
        yield softmax((meant + second * keys) / p["temperature"])[c]
        categories, keys = categories * p["retention_cognitive"], keys * p.get("retention_motor", 0)
        categories[card == c] += p[f"alpha_cognitive_{news}"] * (2 * r - 1 - categories[card == c])
        keys[c] += p.get(f"alpha_motor_{news}", 0) * (2 * r - 1 - keys[c])


def c_ts(p, trials):
    beliefs, counts = {}, defaultdict(lambda: np.ones((2, 4)))

    def likeliest(belief):
        return max(np.flatnonzero(belief > belief.max() * (1 - 1e-11)))

    for (x, s), c, r in answered(trials, "context", "shape"):
        if x not in beliefs:
            beliefs[x] = sum(beliefs.values()) + p["alpha"] * np.eye(4)[len(beliefs)]
        means = np.array([counts[z, s][1] / counts[z, s].sum(axis=0) for z in range(4)])
        yield softmax(p["beta"] * means[likeliest(beliefs[x])])[c]
        beliefs[x] = beliefs[x] * (means[:, c] if r else 1 - means[:, c])
        beliefs[x] /= beliefs[x].sum()
        counts[likeliest(beliefs[x]), s][r, c] += 1


def mixture_of_experts(p, trials):
    counts, credits = defaultdict(lambda: np.ones((2, 3))), defaultdict(lambda: np.array([1.0, 2.0]))

    def weights(experts, bias=0):
        return softmax(bias + p["zeta"] * np.array([credits[e][0] / credits[e][1] for e in experts]))

    for cues, c, r in answered(trials, "colour", "shape", "orientation"):
        flat = [("flat", view) for n in (1, 2, 3) for view in itertools.combinations(range(3), n)]
        within = [(cues[0], (1,)), (cues[0], (2,))]
        seen = {e: counts[e, tuple(cues[i] for i in e[1])] for e in flat + within}
        means = {e: own[1] / own.sum(axis=0) for e, own in seen.items()}
        top = [weights(level) @ [softmax(p["beta"] * means[e]) for e in level] for level in (flat, within)]
        yield (weights([0, 1], np.log([1 - p["hierarchy"], p["hierarchy"]])) @ top)[c]
        favoured = {e: (mean[c] == mean.max()) / (mean == mean.max()).sum() for e, mean in means.items()}
        for e, share in (favoured | {e: softmax(20 * top[e])[c] for e in (0, 1)}).items():
            credits[e] += share if r else 1 - share, 1
        for own in seen.values():
            own[r, c] += 1


BY_HAND = {
    "q-learning": (SET_SIZE, q_learning),
    "rlwm": (SET_SIZE, rlwm),
    "attentional-updating": (CLASSIC, attentional_updating),
    "cognitive-rl": (CLASSIC, parallel_rl),
    "parallel-rl": (CLASSIC, parallel_rl),
    "parallel-rl-weighted": (CLASSIC, parallel_rl),
    "c-ts": (TASK_SETS, c_ts),
    "mixture-of-experts": (RULES, mixture_of_experts),
}


@functools.cache
def guessing(task):
    """Return a session of poor choices, with omissions."""
    model = {SET_SIZE: "q-learning", TASK_SETS: "c-ts", RULES: "mixture-of-experts"}.get(task, "parallel-rl")
    trials = simulate_model(model, task, {"temperature": 1} if task is CLASSIC else {"beta": 3})
    missed = trials["trial"] % 13 == 1
    return trials.assign(**{name: trials[name].mask(missed) for name in ("choice", "reward", "correct")})


@pytest.mark.parametrize("name", BY_HAND)
@settings(max_examples=2, derandomize=True, deadline=None)
@given(shares=st.lists(st.floats(0.02, 0.98), min_size=8, max_size=8, unique=True))
def test_the_likelihood_is_that_of_the_equations(name, shares):
    task, by_hand = BY_HAND[name]
    declared = [d for d in get_model(name).parameters if d.held is None]
    p = {d.name: d.low + share * (min(d.high, 8) - d.low) for d, share in zip(declared, shares, strict=False)}
    p |= {"capacity": round(p["capacity"])} if name == "rlwm" else {}
    found = latents(guessing(task), task, name, p)["log_likelihood"].sum()
    assert found == pytest.approx(np.log(list(by_hand(p, guessing(task)))).sum(), rel=1e-9)


@given(st.floats(1, 7), st.integers(1, 6))
def test_capacity_has_no_corner_and_stays_near_the_published_rule(capacity, size):
    below, at, above = share_held(capacity + np.array([-1e-5, 0, 1e-5]), size)
    assert at == pytest.approx(min(1, capacity / size), abs=0.15 / size)
    assert below <= at <= above and abs(above - 2 * at + below) < 1e-9


def test_rlwm_slows_with_set_size_and_q_learning_takes_that_for_a_lower_rate():
    trials = simulate_model("rlwm", SET_SIZE, subjects=30)
    early = trials[trials["presentation"].between(2, 4)].groupby("set_size")["correct"].mean()
    assert early[2] > early[4] + 0.05 and early[4] > early[6] + 0.05
    rates = quiet(trials, SET_SIZE, "q-learning", split={"alpha": "set_size"}, starts=1)
    rates = rates.group.query("parameter == 'alpha'")
    assert rates["term"].tolist() == [f"set_size={n}" for n in (2, 3, 4, 6)]
    assert rates["estimate"].is_monotonic_decreasing and rates["high"].iloc[-1] < rates["low"].iloc[0]


def test_a_value_learner_starts_each_block_afresh():
    trials = simulate_model("q-learning", SET_SIZE, {"alpha": 1, "beta": 50}, 30)
    assert trials.query("presentation > 3")["correct"].mean() == 1
    trials["kept"] = trials["choice"].astype(int) == trials.groupby(["subject", "stimulus"])["answer"].shift()
    assert trials.query("block > 1 and presentation == 1 and stimulus < 3")["kept"].mean() < 0.45


def sorting(model, **values):
    """Return perseveration under demanded alternation and repetition, pooled over 1,000 subjects."""
    trials = simulate_model(model, get_task(CARDS, trials=100), values, 1000)
    measures = CARDS.measures(trials)
    return [
        measures[f"perseveration_{demand}"].astype(float).mean() for demand in ("alternation", "repetition")
    ]


def test_only_parallel_rl_perseverates_less_when_that_repeats_the_key():
    assert sorting("parallel-rl", alpha_motor_gain=0) == pytest.approx([0.022, 0.041], abs=0.005)
    assert sorting("cognitive-rl") == pytest.approx([0.036, 0.036], abs=0.005)
    alternation, repetition = sorting("attentional-updating", alpha_loss=0.3)
    assert alternation == pytest.approx(repetition, abs=0.02) and repetition > 0.4


@pytest.mark.parametrize(("alpha", "expected"), [(1, (0.92, 0.58)), (1e6, (0.70, 0.70))])
def test_c_ts_transfers_old_rules_for_better_and_for_worse(alpha, expected):
    trials = simulate_model("c-ts", TASK_SETS, {"alpha": alpha, "beta": 10}, 300)
    early = trials.groupby(["subject", "context"]).head(16).groupby("context")["correct"].mean()
    assert [early[3], early[4]] == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(("structure", "expected"), [("hierarchical", (0.83, 0.56)), ("flat", (0.64, 0.08))])
def test_the_hierarchical_expert_gains_weight_only_where_it_helps(structure, expected):
    task, name = get_task("hierarchical-rules", structure=structure), "mixture-of-experts"
    held = {"beta": 10, "zeta": 10, "hierarchy": 0.5}
    trials = latents(simulate_model(name, task, held, 30), task, name, held)
    early, last = trials.query("trial <= 120")["correct"], trials.query("trial == 360")
    assert (early.mean(), last["hierarchical_weight"].mean()) == pytest.approx(expected, abs=0.04)


def test_the_fit_of_c_ts_is_as_good_as_a_search_by_hand():
    trials = guessing(TASK_SETS)
    found = quiet(trials, TASK_SETS, "c-ts", "ml")
    beta = found.parameters.set_index("parameter")["estimate"]["beta"]

    def cost(alpha, beta):
        return -np.log(list(c_ts({"alpha": alpha, "beta": beta}, trials))).sum()

    costs = {alpha: cost(alpha, beta) for alpha in np.geomspace(0.1, 100, 16)}
    best = optimize.minimize_scalar(functools.partial(cost, min(costs, key=costs.get)), (1, 5), tol=1e-3).fun
    assert max(costs.values()) > best + 3 and -found.fits["log_likelihood"].item() < best + 1e-6


def test_pooled_c_ts_tells_groups_apart_with_intervals_and_draws_that_hold_the_truth():
    truth = {"reusing": 1.2, "fresh": 8}
    trials = pd.concat([simulate_model("c-ts", TASK_SETS, {"alpha": a}, 8, 0, n) for n, a in truth.items()])
    result = quiet(trials, TASK_SETS, "c-ts", pooled=True)
    draws = result.draws(50).query("parameter == 'alpha'").groupby("condition")["value"]
    found = result.parameters.query("parameter == 'alpha'")
    assert found["high"].iloc[0] < found["low"].iloc[1]
    for row in found.itertuples():
        assert row.low < truth[row.condition] < row.high
        assert row.low < draws.median()[row.condition] < row.high and draws.std()[row.condition] > 0


@pytest.mark.parametrize(
    ("name", "task", "strong"),
    [
        ("rlwm", SET_SIZE, ["decay", "memory_reliance"]),
        ("attentional-updating", CLASSIC, ["alpha_loss"]),
        ("parallel-rl", CLASSIC, ["temperature"]),
        ("mixture-of-experts", RULES, ["beta"]),
    ],
)
def test_the_strong_parameters_are_recovered_from_a_short_session(name, task, strong):
    starts = None if task is CLASSIC else 1
    summary = recover(task, name, 30, starts=starts, jobs=1, progress=False).summary.set_index("parameter")
    assert (summary.loc[strong, "correlation"] > 0.6).all() and summary["coverage"].mean() > 0.85


def test_the_patients_profiles_have_the_directions_of_the_paper_and_raise_perseveration():
    assert sorted(map(" ".join, get_model("parallel-rl").directions().to_numpy())) == [
        "als healthy retention_cognitive up",
        "als healthy temperature up",
        "pd-off healthy retention_cognitive up",
        "pd-off healthy retention_motor down",
        "pd-on pd-off alpha_cognitive_gain down",
        "pd-on pd-off retention_cognitive up",
    ]
    groups, given = ["healthy", "pd-on", "als"], {"alpha_motor_gain": 0}
    result = crosslevel.simulate(CARDS, model="parallel-rl", conditions=groups, settings=given, subjects=40)
    means = result.scores.query("score == 'perseveration'").groupby("condition")["value"].mean()
    assert means["healthy"] + 0.01 < min(means["pd-on"], means["als"])
    assert result.design[["retention_motor", "alpha_motor_gain"]].to_numpy().T.tolist() == [
        [0.4, 0.2, 0.4],
        [0, 0, 0],
    ]


@pytest.mark.parametrize(
    ("model", "task", "message"),
    [
        ("rlwm", "bandit", "needs blocks of stimuli whose set size varies. It can do: set-size"),
        ("q-learning", "card-sorting", "without a rule .* Models for card-sorting: attentional-updating"),
        ("opal", "delayed-response", "or a memory test"),
        ("rl-ddm", "ignore-update", "do not depend on a stimulus"),
        ("parallel-rl", "task-sets", "needs cards to sort"),
        ("c-ts", "card-sorting", "in several contexts"),
        ("mixture-of-experts", "task-sets", "at least two other dimensions"),
    ],
)
def test_an_unsuitable_task_is_refused_with_the_reason(model, task, message):
    with pytest.raises(InputError, match=message):
        simulate_model(model, task)
