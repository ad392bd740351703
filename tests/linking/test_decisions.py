"""Studies of decisions, on a toy in the place of a circuit: a random walk whose links are known."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import crosslevel
from crosslevel import circuits
from crosslevel.core.errors import InputError
from crosslevel.core.parameters import Parameter, resolve
from crosslevel.core.seeds import stream
from crosslevel.linking.accounts import LEVEL, rank
from crosslevel.linking.overlay import match, mean_trace
from crosslevel.tasks import EVIDENCE, NONE, Response

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

PARAMETERS = (
    Parameter("height", 1.4, 0.1, 5, description="the separation of the bounds"),
    Parameter("surge", 0.0, 0, 5, description="what is added to it at first"),
    Parameter("coupling", 0.0, 0, 1, description="the slope of its logarithm on theta"),
)
STEP, DELAY, DRIFT, HZ = 0.002, 0.3, 5.0, 20.0
TIMES = np.arange(1, 1300) * STEP
OVERSHOOT = 2 * 0.5826 * STEP**0.5  # by which steps widen the bounds (Broadie, Glasserman & Kou 1997)


class Walker:
    n_subjects = 1

    def __init__(self, values, rng):
        self.rng, self.values, self.theta = rng, values, []
        self.gap = values["height"] * rng.lognormal(0, 0.03) + values["surge"] * np.exp(-TIMES / 0.3)

    def present(self, epoch):
        if epoch.respond:
            self.theta.append(self.rng.normal())
            gap = self.gap * np.exp(self.values["coupling"] * self.theta[-1]) - OVERSHOOT
            lead = (
                np.diff(epoch.features[EVIDENCE]).item() if epoch.features else 0.4 * epoch.row["upper"] - 0.2
            )
            path = self.rng.normal(DRIFT * lead * STEP, STEP**0.5, len(TIMES)).cumsum()
            for end in np.flatnonzero(np.abs(path) > gap / 2)[:1]:
                return Response(np.array([int(path[end] > 0)]), np.array([DELAY + TIMES[end]]))
        return Response(np.array([NONE]), np.array([np.nan]))


@dataclass
class Experiment:
    task: object
    settings: dict

    def __post_init__(self):
        self.values, self.level = self.settings, self.settings.get
        self.fingerprint = json.dumps([self.task.settings, self.settings])

    def run(self, seed, keys, engine, record):
        walker = Walker(self.settings, stream(seed, *keys, "network"))
        trials = self.task.run(walker, [stream(seed, *keys, "task")]).assign(theta=walker.theta)
        time = np.arange(60) * 0.02 + 0.01
        activity = {
            "population": "stn",
            "time": time,
            "rate": HZ * np.interp(time - DELAY, TIMES, walker.gap),
        }
        return SimpleNamespace(
            trials=trials,
            rates=pd.DataFrame({"population": ["all"], "epoch": ["choice"], "rate": [5.0]}),
            activity=pd.DataFrame(activity | {"trials": [(trials["rt"] > t).sum() for t in time]}),
            problems=[],
            recording=None,
        )


def prepare(circuit, task, condition, values):
    return Experiment(task, resolve(PARAMETERS, values, "walker"))


@pytest.fixture
def study(toy, monkeypatch):
    toy.parameters, toy.measures = PARAMETERS, {"theta": SimpleNamespace(population="stn")}
    monkeypatch.setattr(circuits, "prepare", prepare)
    return {
        "effect": "predicted",
        "circuit": "toy",
        "subjects": 8,
        "recovery_groups": 8,
        "tasks": [{"name": "two-choice", "settings": {"trials": 180}}],
        "factors": [{"name": "height", "levels": [1.0, 1.2, 1.4, 1.6, 1.8]}],
        "models": [{"name": "ddm", "starts": 1}],
    }


def account(name, **more):
    return {"label": f"by {name}", "name": "ddm", "varies": name, "starts": 1} | more


@pytest.mark.reproduction
def test_the_true_account_wins_and_each_bound_matches_its_own_trace(study, tmp_path):
    study |= {"accounts": [account("non_decision"), account("boundary")], "overlay": {"population": "stn"}}
    study["expect"] = [{"parameter": "threshold", "direction": "up"}]
    crosslevel.link(study, jobs=1, out=tmp_path, progress=False)
    result = crosslevel.reopen(tmp_path)
    (expected,) = result.expectations.itertuples()
    assert expected.outcome == "confirmed" and expected.estimate == pytest.approx(0.8, abs=0.08)

    accounts = result.accounts.set_index("account")
    assert accounts["n_parameters"].tolist() == [8, 8, 4, 20]
    assert accounts.loc["by non_decision", "low"] > 0 == accounts.loc["by boundary", "delta_aic"]
    assert accounts.loc["by non_decision", "explained"] < 0.9 < accounts.loc["by boundary", "explained"] <= 1
    heights = result.account_parameters.query("account == 'by boundary' and parameter == 'boundary'")
    np.testing.assert_allclose(heights["estimate"], heights["condition"].map(result.places()), rtol=0.06)

    assert result.overlay["gain"].iloc[0] == pytest.approx(1 / HZ, rel=0.1)
    assert result.matches["best"].tolist() == np.eye(5, dtype=bool).ravel().tolist()
    assert len(result.activity.groupby(["subject", "condition"])) == 40
    assert "5 of 5 bounds lie nearest" in repr(result) and "“by boundary” (boundary varies)" in repr(result)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<h2>Accounts</h2>" in page and "<h2>Bound and activity</h2>" in page


def test_a_factor_may_be_a_setting_of_the_task(study):
    levels = [0.05, 0.1, 0.2, 0.3, 0.4]
    study["factors"] = [{"name": "coherence", "levels": levels}]
    study["models"][0]["margins"] = {"threshold": 0.15}
    study["expect"] = [
        {"parameter": "drift", "direction": "up"},
        {"parameter": "threshold", "direction": "none"},
    ]
    result = crosslevel.link(study, jobs=1, progress=False)
    assert result.design["coherence"].tolist() == levels
    assert result.expectations["outcome"].tolist() == ["confirmed"] * 2
    assert result.links.set_index("parameter").loc["drift", "slope"] == pytest.approx(DRIFT, rel=0.12)


@pytest.mark.reproduction
def test_a_slope_on_a_neural_measure_is_compared_in_one_phase(study):
    slope = {"parameter": "boundary[z(theta)]", "condition": "coupled", "direction": "up"}
    study |= {
        "factors": [],
        "conditions": [{"label": "coupled", "settings": {"coupling": 0.2}}, {"label": "cut"}],
        "tasks": [{"name": "reward-conflict", "settings": {"train_trials": 20}}],
        "models": [{"name": "ddm", "phase": "test", "formulas": "boundary ~ z(theta)", "starts": 1}],
        "expect": [
            slope | {"versus": "cut"},
            slope | {"versus": "0"},
            slope | {"condition": "cut", "versus": "0"},
        ],
    }
    result = crosslevel.link(study, jobs=1, progress=False)
    assert set(result.fits["n_trials"]) == {180}
    assert result.expectations["outcome"].tolist() == ["confirmed", "confirmed", "undecided"]
    assert result.expectations["estimate"].tolist() == pytest.approx([0.2, 0.2, 0], abs=0.04)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": [{"name": "ddm", "formulas": "boundary ~ z(thetta)"}]}, r"models\[1\].*'theta'"),
        (
            {"models": [{"name": "opal", "phase": "main"}], "tasks": ["bandit"]},
            "learns, so it needs every phase",
        ),
        ({"factors": [{"name": "trials", "levels": [1, 2, 3, 4, 5]}]}, "trials is swept"),
        ({"factors": [{"name": "coherence", "levels": [0, 1, 2, 3, 4]}]}, "coherence=2 is outside its range"),
        ({"accounts": [account("drift")]}, "nothing to set it against"),
        ({"accounts": [account("drift"), account("surge")]}, "accounts: Unknown parameter of ddm 'surge'"),
        ({"accounts": [account("drift"), account("start", fixed={"start": 0.5})]}, "start is fixed"),
        ({"overlay": {"population": "gpe"}}, "overlay: Unknown population"),
        ({"overlay": {"population": "stn"}, "models": []}, "no task with a diffusion model"),
        (
            {"overlay": {"population": "stn"}, "tasks": ["reward-conflict"]}
            | {"models": [{"name": "ddm", "split": {"boundary": "conflict"}}]},
            "boundary is split",
        ),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(study, change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        crosslevel.link(study | change, jobs=1, out=tmp_path / "out", progress=False)
    assert not (tmp_path / "out").exists()


def traces(rates, bounds):
    times = np.arange(rates.shape[1])
    parts = zip("abcde", rates, bounds, strict=False)
    return pd.concat(
        pd.DataFrame({"condition": c, "time": times, "rate": r, "bound": b}) for c, r, b in parts
    )


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.floats(0.01, 1), st.floats(-1, 1))
def test_traces_of_one_shape_are_told_apart_by_their_height(gain, offset):
    rates = np.outer([10, 20, 30], np.exp(-np.arange(20) / 8))
    bounds = offset + gain * rates
    bounds[2, :4] = np.nan  # this group starts to decide later
    found = match(traces(rates, bounds))
    apart = gain * np.sqrt(np.mean((rates[:, None, 4:] - rates[None, :, 4:]) ** 2, axis=2))
    np.testing.assert_allclose(found["matches"]["distance"], apart.ravel(), atol=1e-9)
    assert found["overlay"]["compared"].sum() == 3 * 16
    alike = match(traces(rates[[0, 0, 0]], bounds))
    assert not alike["matches"]["best"].any()
    assert "matches" not in match(traces(rates, bounds), after=np.inf)
    assert "matches" not in match(traces(rates[:, :6], bounds[:, :6]))


def test_a_mean_trace_weighs_trials_and_ends_when_few_are_left():
    activity = pd.DataFrame(
        {"time": [0, 1, 2] * 2, "rate": [10, 10, 99, 20, 40, 99], "trials": [50, 30, 4, 50, 10, 5]}
    )
    assert mean_trace(activity)[["time", "rate"]].to_numpy().tolist() == [[0, 15], [1, 17.5]]


def test_the_interval_between_accounts_comes_from_subjects():
    gaps = np.array([3.0, -1, 4, 1, 5, 9])
    index = pd.MultiIndex.from_product([[1], range(6)], names=[LEVEL, "subject"])
    own = {
        name: pd.Series(-share * gaps, index) for name, share in {"a": 0, "b": 1, "no": 2, "all": -1}.items()
    }
    fits = pd.DataFrame({"account": list(own), "kind": ["account", "account", "nothing", "everything"]})
    fits = fits.assign(base="m", n_parameters=3, n_trials=99, log_likelihood=[x.sum() for x in own.values()])
    table = rank(fits, own)
    interval = stats.ttest_1samp(2 * 6 * gaps, 0).confidence_interval()
    assert table.loc[1, ["low", "high"]].tolist() == pytest.approx(list(interval))
    assert table["explained"].tolist() == pytest.approx([2 / 3, 1 / 3, 0, 1])
