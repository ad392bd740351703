"""Whole studies on the toy, whose true links are known."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crosslevel
from crosslevel.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
POOLED = {"name": "q-learning", "pooled": True}


def link(study, **options):
    return crosslevel.link(study, **{"jobs": 1, "progress": False} | options)


def outcomes(result):
    return dict(zip(result.expectations.quantity, result.expectations.outcome, strict=True))


def test_the_gain_is_linked_to_beta_and_the_folder_holds_it_all(study, tmp_path):
    people = crosslevel.simulate("bandit", model="q-learning", settings={"trials": 60}, subjects=9).trials
    people.to_csv(tmp_path / "people.csv", index=False)
    study["models"] = [POOLED | {"margins": {"alpha": 0.15}}, POOLED | {"name": "q-gain-loss", "rival": True}]
    study["expect"] += [
        {"parameter": "beta", "direction": "up", "against": "alpha"},
        {"parameter": "alpha", "direction": "down"},
    ]
    out = tmp_path / "out"
    result = link(study, subjects=30, people=tmp_path / "people.csv", out=out)

    links = result.links.set_index("parameter")
    assert links.verdict.to_dict() == {"alpha": "none", "beta": "selective"}
    assert links.low["beta"] < 1 < links.high["beta"] and links.rank_correlation["beta"] > 0.99
    assert links.simultaneous_low["beta"] < links.low["beta"]
    assert outcomes(result) == {"accuracy": "confirmed", "beta": "confirmed", "alpha": "contradicted"}
    assert result.dissociations.difference_low.item() > 0
    assert set(result.comparison.model) == set(result.people.model) == {"q-learning", "q-gain-loss"}
    fits = crosslevel.fit(people, "bandit", "q-learning", pooled=True, progress=False).fits
    adjusted = 1 - (fits.log_likelihood.item() - 2) / (len(people) * np.log(0.5))
    assert result.people.pseudo_r2[0] == pytest.approx(adjusted)
    theirs = result.people_estimates.query("model == 'q-learning'").set_index("quantity")
    assert theirs.loc["alpha", "low"] < 0.2 < theirs.loc["alpha", "high"] < 0.5

    public = {
        "trials": "subject condition trial choice",
        "scores": "subject condition score value",
        "design": "condition gain",
        "parameters": "subject condition model parameter term estimate low high",
        "fits": "subject condition model log_likelihood n_trials aic bic",
        "links": "manipulation task model parameter term slope low high rank_correlation verdict",
    }
    for name, columns in public.items():
        assert set(columns.split()) <= set(pd.read_csv(out / f"{name}.csv"))
    assert json.loads((out / "run.json").read_text())["format"] == 1
    page = (out / "report.html").read_text(encoding="utf-8")
    assert page.index("q-learning’s beta") < page.index("<img") and "On people it reaches" in page
    again = crosslevel.reopen(out)
    assert repr(again) == repr(result) and again.page().key_tables() == result.page().key_tables()
    with pytest.raises(InputError, match="Did you mean 'beta'"):
        again.plot_parameter("beat")


def test_fits_by_subject_link_the_learning_rate_to_alpha(study):
    study |= {"factors": [{"name": "rate", "levels": [0.1, 0.25, 0.4, 0.55, 0.7]}], "models": ["q-learning"]}
    result = link(study | {"expect": [{"parameter": "alpha", "direction": "up"}]}, subjects=15)
    assert outcomes(result) == {"alpha": "confirmed"} and result.parameters.subject.notna().all()
    own = result.parameters.query("parameter == 'alpha'").merge(result.design)
    slope = result.links.set_index("parameter").slope["alpha"]
    assert slope == pytest.approx(stats.linregress(own.rate, own.estimate).slope)


def test_a_model_that_does_not_fit_gets_no_verdict(study):
    study |= {"factors": [{"name": "inert", "levels": [0, 1, 2, 3, 4]}], "settings": {"gain": 0}}
    result = link(study | {"models": [POOLED], "expect": [{"parameter": "beta", "direction": "none"}]})
    assert set(result.links.verdict) == {"unresolved"} and result.links.reason.str.contains("poor fit").all()
    assert outcomes(result) == {"beta": "undecided"} and "does not describe" in repr(result)


@pytest.mark.reproduction
def test_a_parameter_at_its_bound_is_not_said_to_stay_still(study):
    study |= {"settings": {"rate": 1}, "models": [POOLED | {"margins": {"alpha": 0.3}}]}
    result = link(study | {"factors": [{"name": "inert", "levels": [0, 1, 2, 3, 4]}]}, subjects=30)
    assert result.links.verdict[0] == "unresolved" and "at a bound" in result.links.reason[0]
    assert result.estimates.query("parameter == 'alpha'").high.max() <= 1


@pytest.mark.reproduction
def test_recovery_is_judged_at_the_size_of_the_study_and_not_by_the_effect(study):
    study["tasks"][0]["settings"]["trials"] = 12
    study |= {"models": [POOLED], "gates": {"min_pseudo_r2": 0, "min_subjects": 2}}
    few, many = (link(study, subjects=n) for n in (2, 40))
    assert (few.recovery_summary.rmse > many.recovery_summary.rmse).all()
    assert few.links.recovery.min() < 0.7 < many.links.recovery.min()
    assert (few.links.verdict[few.links.recovery < 0.7] == "unresolved").all()
    alphas = many.recovery.query("parameter == 'alpha'").true  # alpha does not move in this sweep
    assert np.ptp(alphas) > 4 * many.links.margin[0]


@pytest.mark.parametrize("illness", [0.2, 1.0])
def test_unhealthy_networks_are_reported_and_never_fitted(study, illness, tmp_path):
    result = link(study | {"models": ["q-learning"]}, settings={"illness": illness}, out=tmp_path)
    ill = set(zip(result.problems.subject, result.problems.condition, strict=True))
    fitted = set(zip(result.fits.subject, result.fits.condition, strict=True))
    assert ill and not ill & fitted and len(ill | fitted) == 40
    assert set(result.links.verdict) <= {"unresolved"} and outcomes(result) == {"accuracy": "undecided"}
    assert result.estimates.query("parameter == 'omissions'").estimate.sum() == 0
    assert result.page().findings[0].text.startswith(f"{len(ill)} of 40 networks fell silent")
    assert repr(crosslevel.reopen(tmp_path)) == repr(result)
    with pytest.raises(crosslevel.core.errors.UnhealthyError, match="--keep unhealthy=0"):
        crosslevel.fit(tmp_path / "trials.csv", "bandit", "q-learning")


@pytest.mark.reproduction
def test_a_comparison_over_two_tasks(study, tmp_path):
    bandit = study.pop("tasks")[0] | {"label": "volatile"}
    selection = {"name": "probabilistic-selection", "settings": {"blocks": 1, "test_repeats": 1}}
    study |= {
        "factors": [],
        "conditions": ["healthy", "sharp", {"label": "dull", "settings": {"gain": 1}}],
        "tasks": [bandit, selection | {"scores": "train_accuracy"}],
        "models": [POOLED | {"tasks": "volatile"}],
    }
    wanted = [
        ({"score": "accuracy", "condition": "sharp", "versus": "dull", "direction": "up"}, "confirmed"),
        ({"score": "accuracy", "condition": "dull", "versus": "sharp", "direction": "up"}, "contradicted"),
        ({"parameter": "beta", "condition": "healthy", "versus": "sharp", "direction": "down"}, "confirmed"),
        ({"score": "accuracy", "condition": "dull", "direction": "up"}, "confirmed"),
        (
            {"score": "mean_rt", "condition": "dull", "versus": "sharp", "direction": "none", "margin": 0.1},
            "confirmed",
        ),
    ]
    result = link(
        study | {"expect": [e | {"task": "volatile"} for e, _ in wanted]}, subjects=20, out=tmp_path
    )
    assert result.expectations.outcome.tolist() == [outcome for _, outcome in wanted]
    assert result.design.set_index("condition").gain.to_dict() == {"healthy": 4, "sharp": 8, "dull": 1}
    means = result.scores.query("score == 'accuracy'").groupby("condition").value.mean()
    assert result.expectations.estimate[0] == pytest.approx(means["sharp"] - means["dull"])
    assert set(result.contrasts.query("task != 'volatile'").parameter) == {"train_accuracy"}
    assert repr(crosslevel.reopen(tmp_path)) == repr(result)


def test_two_factors_are_swept_in_turn(study):
    study["factors"].append({"name": "inert", "levels": [0, 1, 2, 3, 4]})
    study["expect"] = [{"score": "win_stay", "factor": f, "direction": "up"} for f in ("gain", "inert")]
    result = link(study)
    assert result.expectations.outcome.tolist() == ["confirmed", "undecided"] and len(result.design) == 10


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("crosslevel.linking.report.page.Page.html", lambda self: "")


@pytest.mark.reproduction
def test_tables_are_the_same_for_any_jobs_and_differ_by_seed(study, tmp_path, tables_in, no_report):
    study["models"] = [POOLED]
    for name, options in {"one": {}, "two": {"jobs": 2}, "other": {"seed": 1}}.items():
        link(study, subjects=14, out=tmp_path / name, **options)
    one, two, other = (tables_in(tmp_path / name) for name in ("one", "two", "other"))
    assert len(one) > 15 and one == two and one != other
