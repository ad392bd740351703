"""Studies that judge their models, on the toy, which is a Q-learner."""

import pandas as pd
import pytest

import crosslevel
from crosslevel.core.errors import InputError

DULL = {"name": "q-learning", "label": "dull", "fixed": {"beta": 0.5}, "tasks": "bandit", "rival": True}
CHECKS = ["post-hoc", "simulation", "generalization"]


@pytest.fixture
def judged(study):
    return study | {
        "tasks": [*study["tasks"], {"name": "bandit", "label": "plain", "settings": {"trials": 60}}],
        "factors": [],
        "conditions": ["healthy", "sharp"],
        "expect": [],
        "models": [DULL, {"name": "q-learning", "tasks": "bandit", "rival": True}],
        "judging": {"checks": CHECKS, "second": "plain", "runs": 20},
    }


@pytest.mark.reproduction
def test_the_true_model_wins_by_every_criterion_as_it_does_in_fit(judged, tmp_path):
    result = crosslevel.link(judged, jobs=1, progress=False, out=tmp_path)
    best = result.ranking.query("rank == 1").set_index("criterion")["model"]
    assert len(best) == 4 and set(best) == {"q-learning"}

    first, second = (result.trials.query("task == @label") for label in ("bandit", "plain"))
    fitted = crosslevel.abstractions.fit(first, result.task("bandit"), "q-learning", progress=False)
    alone = fitted.judge(CHECKS, second=second, second_task=result.task("plain"), runs=20, progress=False)
    for name, column in (("post_hoc", "bic_gain"), ("simulation", "msd"), ("generalization", "g2")):
        ours = result.tables[name].query("model == 'q-learning'")
        assert ours[column].tolist() == pytest.approx(alone.tables[name][column].tolist())

    reopened = crosslevel.reopen(tmp_path)
    pd.testing.assert_frame_equal(reopened.ranking, result.ranking, check_dtype=False)
    assert "both prefer q-learning" in repr(reopened) and "could not be run" not in repr(reopened)
    assert "The second task is plain" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_group_without_healthy_networks_is_said_to_be_unjudged(judged):
    judged["conditions"] = ["healthy", {"label": "ill", "settings": {"illness": 1}}]
    assert "generalization could not be run for ill" in repr(crosslevel.link(judged, jobs=1, progress=False))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"judging": {"checks": "simulaton"}}, "Did you mean 'simulation'"),
        ({"judging": {"checks": "generalization"}}, "judging: `second` and"),
        ({"judging": {"checks": "generalization", "second": "bandit"}}, "Unknown second task 'bandit'"),
        ({"judging": {"runs": 1}}, "runs=1 is outside its range"),
        ({"models": []}, "no task with a model"),
        (
            {"models": [DULL, {"name": "opal", "tasks": "bandit", "pooled": True}]},
            "cannot be ranked together",
        ),
        ({"models": [DULL | {"pooled": True}], "judging": {"checks": "split-half"}}, "each person's own"),
    ],
)
def test_judging_that_cannot_work_is_refused_before_any_network_runs(judged, toy, change, message):
    with pytest.raises(InputError, match=message):
        crosslevel.link(judged | change, jobs=1, progress=False)
    assert toy.log == []
