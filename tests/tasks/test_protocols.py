"""The bundled tasks, done by scripted agents whose results are known."""

import pickle

import numpy as np
import pandas as pd
import pytest

from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, TASKS, Response, get_task

SELECTION = "probabilistic-selection"
PAYS = np.array([0.8, 0.2, 0.7, 0.3, 0.6, 0.4])


def better(epoch):
    return PAYS[epoch.options].argmax(axis=1)


def left(epoch):
    return 0


def scores(task, trials):
    return task.score(trials).groupby("score")["value"].mean()


@pytest.mark.parametrize("name", TASKS)
def test_a_pickled_task_gives_a_subject_the_same_trials_alone_as_in_a_batch(name, play):
    task = get_task(name)
    batch, _ = play(task, left, range(4))
    alone, epochs = play(pickle.loads(pickle.dumps(task)), left, [2])
    pd.testing.assert_frame_equal(
        batch[batch["subject"] == 2].reset_index(drop=True), alone.assign(subject=2)
    )
    assert {epoch.name for epoch in epochs} == set(task.epochs)
    assert {epoch.phase for epoch in epochs} == set(task.phases or [""])


def test_selection_pays_by_its_schedule_and_tests_every_pair_on_both_sides(play):
    trials, epochs = play(get_task(SELECTION, criterion="off"), left, range(100))
    train, test = (trials[trials["phase"] == phase] for phase in ("train", "test"))
    np.testing.assert_allclose(
        train.groupby("choice")["reward"].mean(), PAYS, atol=0.025
    )  # 4 standard errors
    assert set(train.groupby(["subject", "block", "left", "right"]).size()) == {10}
    assert test.groupby(["subject", "left", "right"]).size().tolist() == [5] * 30 * 100
    assert test["reward"].isna().all() and all(e.reward is None for e in epochs if e.phase == "test")


def test_training_ends_for_those_who_reach_the_criterion(play):
    trials, _ = play(get_task(SELECTION, criterion="on"), lambda epoch: better(epoch) ^ [0, 1], range(2))
    assert trials[trials["phase"] == "train"].groupby("subject").size().tolist() == [60, 360]


def test_choose_a_and_avoid_b_count_only_their_own_new_pairs(play):
    def likes_a_and_b(epoch):
        return np.array([9, 8, 3, 2, 1, 0])[epoch.options].argmax(axis=1)

    task = get_task(SELECTION, blocks=1)
    found = scores(task, play(task, likes_a_and_b)[0])
    assert found[["choose_a", "avoid_b", "bias", "test_ab", "mean_rt"]].tolist() == [1, 0, 1, 1, 0.5]


def test_an_omission_has_no_choice_reward_or_outcome(play):
    task = get_task("bandit", trials=5)
    trials, epochs = play(task, lambda epoch: NONE)
    assert trials[["choice", "reward", "rt"]].isna().all(axis=None)
    assert {epoch.name for epoch in epochs} == {"interval", "choice"}
    assert scores(task, trials).to_dict() == {"omissions": 1}


@pytest.mark.parametrize(("schedule", "pays"), [("rich", [0.7, 0.8]), ("lean", [0.2, 0.3])])
def test_bandits_pay_by_their_schedule(schedule, pays, play):
    trials, _ = play(get_task("bandit", schedule=schedule, arms=4), left, range(200))
    np.testing.assert_allclose(trials.groupby(trials["best"] == "1")["reward"].mean(), pays, atol=0.02)


def test_a_reversal_always_moves_the_best_arm(play):
    trials, _ = play(
        get_task("bandit", schedule="reversing", arms=3, reverse_every=10, trials=50), left, range(9)
    )
    changed = trials["best"] != trials.groupby("subject")["best"].shift()
    assert trials.loc[changed, "trial"].tolist() == [1, 11, 21, 31, 41] * 9


def test_bandit_scores_of_a_table_worked_by_hand():
    columns = {"best": list("111222"), "choice": list("112112"), "reward": [1, 0, 0, 1, 0, 1.0]}
    found = scores(get_task("bandit"), pd.DataFrame(columns).assign(subject=1, phase="main", rt=np.nan))
    expected = {
        "accuracy": 1 / 2,
        "win_stay": 1,
        "lose_shift": 1,
        "perseveration": 2 / 3,
        "reward_rate": 1 / 2,
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_conditioning_scores_dopamine_above_baseline():
    class Idealised:
        n_subjects = 1

        def present(self, epoch):
            cue = epoch.features["cue"][:, 0] if epoch.features else 0
            error = {"cue": cue, "outcome": None if epoch.reward is None else epoch.reward - cue}
            return Response(
                np.full(1, NONE), np.full(1, np.nan), {"dopamine": 5 + 3 * error.get(epoch.name, 0)}
            )

    task = get_task("conditioning")
    trials = task.run(Idealised(), [stream(0)])
    probes = trials[trials["phase"] == "probe"].groupby(["cue", "reward"]).size()
    assert probes.to_dict() == {(0, 1): 10, (1, 0): 10, (1, 1): 80}
    assert scores(task, trials)[["baseline", *task.headline]].tolist() == [5, 3, 3, 0, -3]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("bandits", {}, "Did you mean 'bandit'"),
        ("bandit", {"arms": 1}, "nearest valid value is 2"),
        ("bandit", {"schedule": "rich", "p_best": 0.5}, "below p_other"),
        ("bandit", {"reverse_every": 10}, "unless schedule=reversing"),
        ("conditioning", {"omitted": 0.6, "uncued": 0.6}, "sum at most 1"),
    ],
)
def test_bad_settings_are_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        get_task(name, **settings)
