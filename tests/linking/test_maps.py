"""Crossed and sampled studies of the toy, from the file to the report and predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import crosslevel
from crosslevel.core.errors import InputError
from crosslevel.linking.report.page import Page
from crosslevel.linking.space import lay_out
from crosslevel.linking.study import load_study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
GAIN, RATE = {"name": "gain", "range": [0.5, 8], "log": True}, {"name": "rate", "range": [0.1, 0.5]}
SAMPLED = {"design": "sampled", "points": 16, "factors": [GAIN, RATE], "expect": []}
CROSSED = {
    "design": "crossed",
    "factors": [{"name": "gain", "levels": [1, 3, 7]}, {"name": "illness", "levels": [0, 1]}],
    "tasks": [{"name": "bandit", "settings": {"trials": 30}, "scores": ["accuracy"]}],
    "expect": [{"score": "accuracy", "factor": "gain", "direction": "up"}],
}


def link(study, **options):
    return crosslevel.link(study, jobs=1, progress=False, **options)


@pytest.mark.parametrize("seed", range(3))
def test_sampled_points_fill_the_ranges_and_stay_when_more_are_added(study, seed):
    few, many = (lay_out(load_study(study | SAMPLED, points=count, seed=seed)) for count in (13, 64))
    assert all(many[label] == row for label, row in few.items())
    points = pd.DataFrame(many).T
    shares = np.c_[np.log(points.gain / 0.5) / np.log(16), (points.rate - 0.1) / 0.4]
    assert all(stats.kstest(column, "uniform").statistic < 1.1 / 64 for column in shares.T)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"points": 11}, "2 factors need 12 `points` or more"),
        ({"points": 10**9}, "nearest valid value is 512"),
        ({"points": None}, "needs a number of `points`"),
        ({"design": "sweep", "points": None}, 'goes with design = "sampled"'),
        ({"factors": [GAIN | {"range": [0, 8]}]}, "above zero"),
        ({"factors": [RATE | {"range": [0.5, 0.1]}]}, "lowest value and then the highest"),
        ({"factors": [RATE | {"range": [0.5, 1.5]}]}, "rate"),
        ({"factors": [{"name": "gain", "levels": [1, 2]}]}, "takes a `range`"),
        ({"judging": {}}, "go with a sweep"),
        (
            CROSSED | {"points": None, "factors": [{"name": n, "levels": [*range(30)]} for n in "ab"]},
            "900 points",
        ),
    ],
)
def test_a_design_that_cannot_work_is_refused(study, toy, changes, message):
    with pytest.raises(InputError, match=message):
        link(study | SAMPLED | changes)
    assert not toy.log


@pytest.mark.reproduction
def test_a_sampled_map_links_the_gain_to_beta(study, tmp_path):
    study["tasks"][0]["settings"]["trials"] = 150
    study["models"] = ["q-learning", {"name": "q-learning", "label": "pooled", "pooled": True}]
    result = link(study | SAMPLED, subjects=4, out=tmp_path)
    links = result.links.set_index(["model", "manipulation", "parameter"]).sort_index()
    assert links.verdict["q-learning", "gain", "beta"] in ("selective", "shared")
    assert not links.moves["pooled", "rate", "beta"]
    predicted = result.predict({"gain": [2, 5]}, "beta", "pooled")
    assert predicted.estimate.to_numpy() == pytest.approx([2, 5], rel=0.25)
    assert "could not be drawn" not in (tmp_path / "report.html").read_text()


@pytest.mark.reproduction
def test_a_map_grows_in_its_folder_and_predicts_fresh_networks(study, toy, tmp_path, monkeypatch):
    monkeypatch.setattr(Page, "html", lambda page: "")  # drawing is slow, and is tested below
    study["tasks"] = [{"name": "bandit", "settings": {"trials": 40}, "scores": ["accuracy"]}]
    link(study | SAMPLED | {"points": 12}, subjects=2, out=tmp_path)
    result = link(study | SAMPLED, subjects=3, out=tmp_path, reuse=True)
    assert len(toy.log) == len(set(toy.log)) == 16 * 3
    assert list(result.score_links.moves) == [True, False]

    reopened = crosslevel.reopen(tmp_path)
    predicted = reopened.predict({"gain": [1, 6]})
    pd.testing.assert_frame_equal(predicted, result.predict({"gain": [1, 6]}), check_dtype=False)
    assert list(predicted.rate) == [0.3, 0.3]
    for row in predicted.itertuples():
        settings = {"gain": row.gain, "trials": 40}
        fresh = crosslevel.simulate("bandit", circuit="toy", settings=settings, jobs=1, progress=False)
        seen = fresh.estimates.set_index("parameter").loc["accuracy"]
        assert abs(row.estimate - seen.estimate) < 2.5 * np.hypot(row.se, seen.se) < 0.15
    for bad, message in [
        ({"gain": 8.1}, "covers gain from 0.5 to 8"),
        ({"gain": float("nan")}, "says nothing of nan"),
        ({"gian": 2}, "gain"),
        ({"gain": [1, 2], "rate": [0.2, 0.3, 0.4]}, "lists of one length"),
    ]:
        with pytest.raises(InputError, match=message):
            reopened.predict(bad)


def test_unhealthy_cells_are_shown_and_nothing_is_claimed_of_them(study, toy):
    result = link(study | CROSSED, subjects=4)
    assert list(result.design.columns) == ["condition", "gain", "illness"]
    assert list(result.health.n_unhealthy) == [0, 4] * 3
    assert list(result.expectations.outcome) == ["undecided"]
    assert set(result.interactions.verdict) == {"unresolved"}
    page = result.page().html()
    assert "12 of 24 networks fell silent" in page and "could not be drawn" not in page
    predicted = result.predict({"gain": 3, "illness": [0, 1]})
    assert list(predicted.estimate.isna()) == [False, True] and list(predicted.unhealthy) == [0, 1]
    with pytest.raises(InputError, match="only at 0 and 1"):
        result.predict({"illness": 0.5})


@pytest.mark.parametrize(
    "changes",
    [
        {"factors": [GAIN], "settings": {"illness": 1}},
        {"factors": [{"name": "p_best", "range": [0.6, 0.9]}]},
    ],
    ids=["no healthy network", "one factor, of the task"],
)
def test_a_thin_map_still_has_a_report(study, changes):
    study["tasks"] = [{"name": "bandit", "settings": {"trials": 10}, "scores": ["accuracy"]}]
    result = link(study | SAMPLED | changes, subjects=2)
    assert result.confounds.empty and result.page().findings
    if "settings" in changes:
        with pytest.raises(InputError, match="Too few design points"):
            result.predict({"gain": 2})
    else:
        assert list(result.predict({}).p_best) == [result.settings["tasks"]["bandit"]["settings"]["p_best"]]
