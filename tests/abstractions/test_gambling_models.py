"""The models of the gambling tasks, against a plain rewrite of their equations and their signatures."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

from crosslevel.abstractions import get_model, simulate_model
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.options import Options
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

IOWA = get_task("iowa-gambling")
NAMES = ["evl", "pvl-delta", "pvl-decay", "vpp", "orl"]


def by_hand(name, p, trials):
    """Return the log-probability of every deck on each answered trial."""
    values, frequencies, urges, found = np.zeros(4), np.zeros(4), np.zeros(4), []
    for n, (deck, gain, loss) in enumerate(trials[["choice", "gain", "loss"]].dropna().to_numpy(), 1):
        c, x = "ABCD".index(deck), (gain + loss) / 100
        if name == "orl":
            found.append(values + p["beta_frequency"] * frequencies + p["beta_perseverance"] * urges)
            own, other = (p["alpha_gain"], p["alpha_loss"])[:: 1 if x >= 0 else -1]
            values[c] += own * (x - values[c])
            for j in range(4):
                rate, target = (own, np.sign(x)) if j == c else (other, -np.sign(x) / 3)
                frequencies[j] += rate * (target - frequencies[j])
            urges[c] = 1
            urges /= 3 ** p["decay"]
            continue
        if name == "evl":
            found.append((n / 10) ** p["consistency"] * values)
            u = ((1 - p["loss_weight"]) * gain - p["loss_weight"] * abs(loss)) / 100
        else:
            w = p.get("value_weight", 1)
            found.append((3 ** p["consistency"] - 1) * (w * values + (1 - w) * urges))
            u = x ** p["shape"] if x >= 0 else -p["loss_aversion"] * abs(x) ** p["shape"]
        if name == "pvl-decay":
            values *= p["retention"]
            values[c] += u
        else:
            values[c] += p["alpha"] * (u - values[c])
        if name == "vpp":
            urges *= p["retention"]
            urges[c] += p["stay_gain"] if x >= 0 else p["stay_loss"]
    return log_softmax(found, axis=1)


def picks(trials):
    return trials["choice"].dropna().map("ABCD".index).to_numpy(int)


def shares(name, task=IOWA, **parameters):
    return np.bincount(picks(simulate_model(name, task, parameters, 64)), minlength=4) / 6400


@pytest.fixture(scope="module")
def trials():
    """One subject's trials, with misses and with outcomes of exactly nothing."""
    table = simulate_model("pvl-delta", IOWA).iloc[:93]
    assert (table["gain"] + table["loss"] == 0).any()
    return table.assign(**table[["choice", "gain", "loss"]].mask(table["trial"] % 17 == 0, axis=0))


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=5, derandomize=True, deadline=None)
@given(z=st.lists(st.floats(-2, 2), min_size=8, max_size=8))
def test_the_likelihood_and_its_gradient_are_those_of_the_equations(name, z, trials):
    declared = get_model(name).parameters
    z = np.array(z[: len(declared)])

    def cost(at):
        p = {d.name: float(d.bounded(value)[0]) for d, value in zip(declared, at, strict=True)}
        return -np.take_along_axis(by_hand(name, p, trials), picks(trials)[:, None], 1).sum()

    freed = tuple(d.name for d in declared if d.held is not None)
    design = Design(get_model(name), Options({}, freed, {}, False), IOWA, trials)
    order = [[d.name for d in declared].index(term.parameter.name) for term in design.free]
    found, gradient = Likelihood(design, IOWA, trials).cost(np.zeros(1, int), z[None, order])
    assert found[0] == pytest.approx(cost(z), rel=1e-9)
    slopes = [(cost(z + step) - cost(z - step)) / 2e-5 for step in 1e-5 * np.eye(len(z))[order]]
    assert gradient[0] == pytest.approx(slopes, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_simulated_choices_have_the_probabilities_of_the_equations(name):
    p = {d.name: d.default * 1.3 + 0.05 for d in get_model(name).parameters}
    simulated = simulate_model(name, IOWA, p, 32)
    chances = np.exp(np.concatenate([by_hand(name, p, own) for _, own in simulated.groupby("subject")]))
    likeliest, hit = chances.max(axis=1), chances.argmax(axis=1) == picks(simulated)
    assert likeliest.mean() > 0.35
    assert abs((hit - likeliest).sum()) < 3.5 * np.sqrt((likeliest * (1 - likeliest)).sum())


def test_signatures():
    """The expected shares come from a separate simulation of the papers' equations."""
    pvl = {"alpha": 0.1, "loss_aversion": 1, "consistency": 1}
    assert shares("pvl-delta", shape=1, **pvl) == pytest.approx([0.17, 0.15, 0.34, 0.34], abs=0.03)
    assert shares("pvl-delta", shape=0.1, **pvl) == pytest.approx([0.13, 0.32, 0.22, 0.33], abs=0.03)
    orl = {"alpha_gain": 0.1, "alpha_loss": 0.1, "beta_perseverance": 0}
    rare = [shares("orl", beta_frequency=weight, **orl)[[1, 3]].sum() for weight in (0, 2)]
    assert rare == pytest.approx([0.49, 0.60], abs=0.03)
    assert shares("evl", loss_weight=0)[2:].sum() < 0.45 < 0.53 < shares("evl", loss_weight=0.5)[2:].sum()


def test_decay_locks_onto_one_of_equal_decks_and_perseverance_alone_is_win_stay_lose_shift():
    def mean(name, task, score, **parameters):
        scores = task.score(simulate_model(name, task, parameters, 16))
        return scores.loc[scores["score"] == score, "value"].mean()

    equal = get_task(IOWA, **{f"gains_{deck}": 100 for deck in "abcd"})
    assert mean("pvl-decay", equal, "win_stay") > 0.95 > 0.6 > mean("pvl-delta", equal, "win_stay")
    urges = {"value_weight": 0, "stay_gain": 1, "stay_loss": -1, "retention": 0.01, "consistency": 2}
    assert min(mean("vpp", IOWA, score, **urges) for score in ("win_stay", "lose_shift")) > 0.95


@pytest.mark.parametrize(
    ("name", "task", "reason"),
    [("opal", IOWA, "rewards from 0 to 1"), ("opal-star", IOWA, "0 to 1"), ("orl", "bandit", "graded size")],
)
def test_a_model_refuses_outcomes_that_it_was_not_made_for(name, task, reason):
    with pytest.raises(InputError, match=reason):
        simulate_model(name, task)
