"""Formulas: their terms, their estimates against logistic regression, their simulation and their refusals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from crosslevel.abstractions import ChoiceModel, Free, fit, jnp, quantities, recover, simulate_model
from crosslevel.abstractions.design import label
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

BANDIT = get_task("bandit", trials=120)
FORMULA = "bias ~ z(theta)"


class Biased(ChoiceModel):
    """Prefers the first arm and learns nothing, so that a formula makes it a logistic regression."""

    parameters = (Free("bias", 0.0, margin=0.2),)

    def start(self, p, size):
        return jnp.zeros(size)

    def logits(self, p, state):
        return p.bias * (jnp.arange(2) == 0)

    def learn(self, p, state, chosen, reward, shown):
        return state, {}


@pytest.fixture(scope="module")
def people():
    """Their theta is in units of their own."""
    trials = simulate_model(Biased, BANDIT, {"bias": 0.5, "bias[z(theta)]": 1.0}, 12, formulas=FORMULA)
    return trials.assign(theta=trials["subject"] * (trials["theta"] + 5))


def regression(trials):
    """Return the coefficients of the first arm's log-odds on theta, standardised within each subject."""
    x = trials.groupby("subject")["theta"].transform(stats.zscore, ddof=1).to_numpy()
    sign = np.where(trials["choice"] == "1", 1, -1)
    return optimize.minimize(lambda b: -special.log_expit(sign * (b[0] + b[1] * x)).sum(), [0, 0]).x


def terms(model="ddm", task="reward-conflict", **options):
    table = quantities(model, task, **options)
    return list(map(label, table["parameter"], table["term"], strict=True))


def test_estimates_are_those_of_logistic_regression(people):
    own = fit(people, BANDIT, Biased, "ml", formulas=FORMULA, progress=False)
    expected = np.array([regression(rows) for _, rows in people.groupby("subject")])
    assert own.parameters["estimate"].to_numpy() == pytest.approx(expected.ravel(), abs=1e-4)
    interval = stats.ttest_1samp(expected[:, 1], 0).confidence_interval()
    slope = own.group.set_index("term").loc["z(theta)"]
    assert slope[["low", "high", "n_subjects"]].tolist() == pytest.approx([*interval, 12], abs=1e-4)
    pooled = fit(people, BANDIT, Biased, "ml", pooled=True, formulas=FORMULA, progress=False)
    assert pooled.group["estimate"].to_numpy() == pytest.approx(regression(people), abs=1e-4)
    assert ((pooled.group["low"] < [0.5, 1]) & (pooled.group["high"] > [0.5, 1])).all()


def test_a_slope_can_be_shared_drawn_and_fixed(people):
    result = fit(people, BANDIT, Biased, shared="bias[z(theta)]", formulas=FORMULA, progress=False)
    assert result.parameters.groupby("term")["subject"].count().to_dict() == {"": 12, "z(theta)": 0}
    draws = result.draws(100)
    assert set(draws["term"]) == {"z(theta)"} and 0.03 < draws["value"].std() < 0.15
    held = fit(people, BANDIT, Biased, fixed={"bias": 0.5}, formulas=FORMULA, progress=False)
    assert set(held.parameters["term"]) == {"z(theta)"}


def test_simulation_replays_covariates_and_recovery_finds_their_slopes(people):
    result = fit(people, BANDIT, Biased, "ml", pooled=True, formulas=FORMULA, progress=False)
    simulated = result.simulate(1)
    assert simulated["theta"].equals(people["theta"]) and not simulated["choice"].equals(people["choice"])
    assert regression(simulated) == pytest.approx(regression(people), abs=0.2)  # three standard errors
    for trials in (people, None):
        found = recover(BANDIT, Biased, 40, formulas=FORMULA, trials=trials, progress=False)
        assert (found.summary["correlation"] > 0.9).all()
        assert any("drew it" in note for note in found.notes) == (trials is None)


def test_a_formula_of_levels_is_a_split(people):
    trials = people.assign(half=np.where(people["theta"] > 5 * people["subject"], "upper", "lower"))
    shares = (trials["choice"] == "1").groupby(trials["half"]).mean()
    lower, upper = special.logit(shares[["lower", "upper"]])
    for way, expected in [
        ({"split": {"bias": "half"}}, {"half=lower": lower, "half=upper": upper}),
        ({"formulas": "bias ~ 0 + half"}, {"half=lower": lower, "half=upper": upper}),
        ({"formulas": "bias ~ half"}, {"": lower, "half=upper vs lower": upper - lower}),
    ]:
        found = fit(trials, BANDIT, Biased, "ml", pooled=True, progress=False, **way).parameters
        assert found.set_index("term")["estimate"].to_dict() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("conflict * z(theta)", ["", "conflict=low vs high", "z(theta)", "conflict=low vs high:z(theta)"]),
        ("C(Conflict, 'low')", ["", "conflict=high vs low"]),
        ("0 + conflict / z(x)", ["conflict=high", "conflict=low", "conflict=high:z(x)", "conflict=low:z(x)"]),
        ("z(`theta power`) + log(trial)", ["", "z(theta power)", "log(trial)"]),
    ],
)
def test_terms_are_named_for_their_regressors(right, expected):
    table = quantities("ddm", "reward-conflict", formulas=f"boundary ~ {right}").query(
        "parameter == 'boundary'"
    )
    assert table["term"].tolist() == expected
    slopes = table["term"].str.contains(r"\(| vs ")
    assert table["low"].tolist() == np.where(slopes, -np.inf, 0).tolist()


def test_models_bring_regressors_of_their_own_and_hold_optional_parameters():
    rest = ["boundary", "non_decision", "threshold"]
    assert terms(task="random-dots", formulas="drift ~ 1") == ["drift", *rest]
    assert terms(task="two-choice") == ["drift", "boundary", "start", "non_decision", "threshold"]
    assert terms(task="random-dots") == ["drift[coherence]", *rest]
    assert "drift[direction=left:coherence]" in terms(
        task="random-dots", split={"drift": "direction"}, trials=SIDES
    )
    assert {"sv", "lapse"} < set(terms(formulas="sv ~ 1", shared="lapse"))
    assert "threshold[conflict=high]" in terms("ddm-collapsing", split={"surge": "conflict"})


SIDES = pd.DataFrame({"direction": ["left", "right"] * 2, "coherence": [0.1, 0.1, 0.2, 0.2]})


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from([-np.inf, -1.0]), st.sampled_from([np.inf, 2.0]), st.floats(-3, 3), st.floats(-3, 3))
def test_a_slope_moves_a_parameter_along_its_unbounded_scale(low, high, z, shift):
    p = Free("x", 0.5, low, high, margin=1)
    moved = p.moved(p.bounded(np.array(z))[0], shift)
    assert low < moved < high and p.unbounded(float(moved)) == pytest.approx(z + shift / p.prior_sd, abs=1e-7)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("bias", "Write it as in"),
        ("bais ~ theta", "Did you mean 'bias'"),
        ("bias ~ theat", "Did you mean 'theta'"),
        ("bias ~ (theta", "Cannot read the formula"),
        ("bias ~ 0", "has no terms"),
        ("bias ~ (theta + trial) ** 99", "Join columns with"),
        ("bias ~ gappy", r"gappy is empty on 12 of 1,440 trials \(first: subject 1, trial 3\)"),
        ("bias ~ typed", "typed is empty on 12"),
        ("bias ~ z(phase)", "phase is not a number"),
        ("bias ~ log(reward)", "reward is not above 0"),
        ("bias ~ z(age)", "does not vary within any subject"),
        ("bias ~ age", "age is constant, or follows from the other terms, within each subject"),
        ("bias ~ theta + z(theta)", r"z\(theta\) is constant, or follows"),
        ("bias ~ C(theta)", "1,440 values"),
        ("bias ~ C(best, 3)", "Choose from: 1, 2"),
        (["bias ~ theta", "bias ~ trial"], "more than one"),
    ],
)
def test_bad_formulas_are_refused(formula, message, people):
    gappy = people["theta"].mask(people["trial"] == 3)
    trials = people.assign(gappy=gappy, typed=gappy.astype(object).fillna("NA"), age=people["subject"] + 20)
    with pytest.raises(InputError, match=message):
        fit(trials, BANDIT, Biased, formulas=formula, progress=False)


@pytest.mark.parametrize(
    "form", ["open('{}', 'w')", "z(open('{}', 'w'))", "{{open('{}', 'w')}}", "C(best, open('{}', 'w'))"]
)
def test_a_formula_runs_no_code(form, people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"Cannot (use|read)"):
        fit(people, BANDIT, Biased, formulas="bias ~ " + form.format("made"), progress=False)
    assert not list(tmp_path.iterdir())
