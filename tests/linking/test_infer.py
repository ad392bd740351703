"""``crosslevel infer``, on a toy in the place of a circuit."""

import json

import numpy as np
import pandas as pd
import pytest

import crosslevel
from crosslevel.cli import main
from crosslevel.core.errors import InputError
from crosslevel.linking.inverse import calibration
from crosslevel.linking.inverse.measures import Measurer
from crosslevel.linking.results import LinkResult
from crosslevel.tasks import read_trials

TASK = {"name": "probabilistic-selection", "settings": {"blocks": 1, "test_repeats": 1}}


@pytest.fixture
def study(toy):
    return {
        "effect": "predicted",
        "circuit": "toy",
        "subjects": 8,
        "tasks": [TASK],
        "factors": [{"name": "gain", "levels": [2, 3, 5, 8, 12]}],
    }


@pytest.fixture(scope="module")
def _kept():
    return {}


@pytest.fixture
def linked(study, _kept, monkeypatch):
    """A finished study, whose networks respond faster the higher their gain."""
    monkeypatch.setattr(calibration, "FOLDS", 2)
    if not _kept:
        result = crosslevel.link(study, jobs=1, progress=False)
        gain = result.trials["condition"].map(result.places())
        result.trials["rt"] += 0.02 * (12 - gain)
        result.tables |= crosslevel.linking.behaviour.describe(result.trials, {TASK["name"]: result.task()})
        _kept.update(settings=result.settings, tables=result.tables)
    return LinkResult(**_kept)


def people(linked, **gains):
    """Stand the networks of some levels in for people."""
    trials = linked.trials.drop(columns=["task", "unhealthy"])
    parts = [trials[trials["condition"] == f"gain={g}"].assign(condition=name) for name, g in gains.items()]
    return pd.concat(parts, ignore_index=True)


def test_the_command_answers_withholds_and_reopens(linked, tmp_path, capsys):
    trials = people(linked, low=3, high=8, slow=5)
    trials["condition"] = trials["condition"].replace("high", "<b>=high")
    trials.loc[trials["condition"] == "slow", "rt"] += 1
    trials = trials[(trials["subject"] != "8") | (trials["condition"] != "low") | (trials["trial"] > 30)]
    trials.to_csv(file := tmp_path / "people.csv", index=False)
    crosslevel.linking.results.Result.save(linked, folder := tmp_path / "study")
    with pytest.raises(SystemExit, match="0"):
        main(["infer", str(file), "--link", str(folder), "--out", str(out := tmp_path / "out"), "--quiet"])
    assert "no diagnosis" in capsys.readouterr().out

    result = crosslevel.reopen(out)
    groups = result.groups.set_index("condition")
    assert groups["verdict"].tolist() == ["narrowed", "narrowed", "outside"]
    assert groups["estimate"][:2].tolist() == pytest.approx([3, 8], abs=0.7)
    assert groups["n_subjects"].tolist() == [7, 8, 0] and "mean_rt" in groups.loc["slow", "reason"]
    assert result.differences["verdict"].tolist() == ["higher", "withheld"]
    assert result.differences["difference"][0] == pytest.approx(5, abs=1) and result.differences["paired"][0]
    short = result.individuals.query("verdict == 'mismatched'")
    assert short["reason"].tolist() == ["30 train trials, where the networks had 60"]
    assert set(result.posterior["condition"]) == {"low", "<b>=high"}
    assert "choose_a" not in set(result.outside["measure"])
    assert result.calibration["false_alarms"][0] == pytest.approx(2 / 41)
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "no diagnosis" in page and "<b>=high" not in page and "could not be drawn" not in page
    with pytest.raises(InputError, match="could be lost"):
        crosslevel.infer(file, folder, out=folder, overwrite=True)


def test_one_person_is_their_own_group_and_blind_measures_say_so(linked):
    one = people(linked, only=5).query("subject == '1'").assign(rt=lambda t: t["rt"] + 1)
    result = crosslevel.infer(one, linked, measures=["win_win_slowing"], progress=False)
    assert result.individuals["verdict"].tolist() == result.groups["verdict"].tolist() == ["uninformative"]
    assert "do not narrow the prior" in repr(result) and result.differences.empty


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda t: t.drop(columns="rt"), {}, "rt = false"),
        (lambda t: t.query("phase == 'train'"), {}, r"phases = \['train'\]"),
        (lambda t: t.query("trial > 30"), {}, "30 train trials, where the networks had 60"),
        (lambda t: t.assign(session=t["trial"] > 40), {}, "several sessions"),
        (lambda t: t[["subject", "choice"]], {}, "If they are of another"),
        (lambda t: t, {"task": "bandit"}, "not bandit. Run a study of that task"),
        (lambda t: t, {"measures": "chose_a"}, "Did you mean 'choose_a'"),
        (lambda t: t, {"reference": "none"}, "Unknown reference condition"),
    ],
)
def test_another_task_is_refused_with_its_remedy(linked, change, options, words):
    with pytest.raises(InputError, match=words):
        crosslevel.infer(change(people(linked, only=5)), linked, **options)


def test_a_study_that_cannot_be_inverted_is_refused(linked):
    trials, known = people(linked, only=5), linked.settings
    few = linked.tables | {"trials": linked.trials.query("subject < '4'")}
    own = json.loads(json.dumps(known))
    own["tasks"][TASK["name"]]["name"] = "os:abort"
    for settings, tables, words in (
        (known | {"factors": {}}, linked.tables, "compares conditions"),
        (known | {"factors": {"blocks": known["factors"]["gain"]}}, linked.tables, "varies the task"),
        (known, few, "more --subjects"),
        (own, linked.tables, "never imported"),
    ):
        with pytest.raises(InputError, match=words):
            crosslevel.infer(trials, LinkResult(settings, tables))


def test_a_study_observes_only_what_it_is_told_to_and_so_do_its_people(study, linked):
    study |= {"subjects": 2, "tasks": [TASK | {"observed": {"phases": ["test"], "rt": False}}]}
    result = crosslevel.link(study, jobs=1, progress=False)
    assert set(result.trials["phase"]) == {"test"} and result.trials["rt"].isna().all()
    assert set(result.scores["score"]) == {"choose_a", "avoid_b", "test_ab", "bias", "omissions"}
    measurer = Measurer(result, None, [])
    whole = read_trials(linked.trials.query("subject < '3'").drop(columns="task"), TASK["name"])
    theirs = whole.task.score(measurer.observed.of(whole.trials)).set_index(["subject", "condition", "score"])
    ours = result.scores.set_index(["subject", "condition", "score"])
    np.testing.assert_allclose(theirs["value"].sort_index(), ours["value"].sort_index())
    for model, words in (("ddm", "needs response times"), ("q-learning", "needs the earlier phases")):
        with pytest.raises(InputError, match=words):
            crosslevel.link(study | {"models": [model]})


@pytest.mark.reproduction
def test_people_get_the_networks_own_fits_and_each_sweep_its_own_answer(study):
    study["tasks"] = [TASK | {"settings": {"blocks": 3, "test_repeats": 0}}]
    study["factors"].append({"name": "inert", "levels": [0, 1, 2, 3, 4]})
    study["models"] = [
        "q-learning",
        {"name": "q-learning", "label": "pooled", "pooled": True, "fixed": {"alpha": 0.3}},
    ]
    linked = crosslevel.link(study | {"recovery_groups": 8}, jobs=1, progress=False)
    result = crosslevel.infer(people(linked, only=5), linked, progress=False)
    measures = result.measures.query("manipulation == 'gain'").pivot_table("value", "subject", "measure")
    saved = linked.parameters.query("model == 'q-learning' and condition == 'gain=5'")
    saved = saved.pivot_table("estimate", "subject", "parameter")
    np.testing.assert_allclose(measures[["q-learning:alpha", "q-learning:beta"]], saved, rtol=1e-4)
    assert measures["pooled:beta"].nunique() == 8
    groups = result.groups.set_index("parameter")
    assert groups["verdict"].to_dict() == {"gain": "narrowed", "inert": "uninformative"}
    assert groups.loc["gain", "low"] < 5 < groups.loc["gain", "high"]
    assert "could not be drawn" not in result.page().html()
