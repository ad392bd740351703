"""The tasks of planning, exploration, motivation and trust: their protocols, and their files."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from crosslevel.core.errors import InputError
from crosslevel.tasks import NONE, get_task, read_trials
from crosslevel.tasks.clock import SCHEDULES, offer
from crosslevel.tasks.delay_discounting import ITEMS
from crosslevel.tasks.four_rooms import CELLS, GOAL, LEADS_TO, START

SHORT = {
    "two-step": {"trials": 40},
    "planning": {"trials": 18},
    "four-rooms": {"trials": 30},
    "horizon": {"games": 8},
    "clock": {"trials": 5},
    "restless-bandit": {"trials": 30},
    "volatile-bandit": {"stable": 20, "volatile": 45},
    "orthogonal-go-nogo": {"trials": 24},
    "pavlovian-transfer": {"instrumental_trials": 12, "pavlovian_trials": 5, "transfer_trials": 30},
    "free-operant": {"trials": 50},
    "effort-choice": {},
    "delay-discounting": {},
    "trust-game": {},
}


def guessing():
    rng = np.random.default_rng(0)
    return lambda epoch: (rng.random(epoch.options.shape) * (epoch.options != NONE)).argmax(axis=1)


@pytest.mark.parametrize("name", SHORT)
def test_a_saved_table_scores_the_same_in_another_spelling(name, play, tmp_path):
    task = get_task(name, **SHORT[name])
    trials, _ = play(task, guessing(), range(3))
    text = trials.to_csv(index=False, sep=";", decimal=",").upper()
    (file := tmp_path / "trials.csv").write_text(f"My study\n\n{text}\n\n")
    read = read_trials(file, name)
    found, expected = read.task.score(read.trials), task.score(trials)
    assert found["score"].tolist() == expected["score"].tolist() and set(task.headline) <= set(found["score"])
    np.testing.assert_allclose(found["value"], expected["value"])
    assert len(read.task.curves(read.trials))


def test_two_step_has_its_transitions_and_shows_the_options_of_the_state_reached(play):
    trials, epochs = play(get_task("two-step"), guessing(), range(30))
    common = trials["choice"].astype(int) == trials["state"]
    assert common.mean() == pytest.approx(0.7, abs=0.02) and common.equals(trials["transition"] == "common")
    seconds = np.array([epoch.options[:, 0] for epoch in epochs if epoch.respond][1::2]).T.ravel()
    assert (seconds == 2 * trials["state"]).all() and trials["reward"].mean() == pytest.approx(0.5, abs=0.05)


def test_two_step_files_may_code_the_state_in_any_usual_way(play):
    trials, _ = play(get_task("two-step", trials=60), guessing(), range(2))
    plain = trials[["subject", "choice", "state", "transition", "second_choice", "reward"]]
    hbayesdm = plain.assign(second_choice=plain["second_choice"] + 2 * plain["state"] - 2)
    for table in (
        plain.assign(state=plain["state"] + 1),
        plain.drop(columns="state"),
        plain.assign(state=3 - plain["state"]).drop(columns="transition"),
        hbayesdm.drop(columns=["state", "transition"]).rename(columns={"second_choice": "level2_choice"}),
    ):
        pd.testing.assert_frame_equal(
            read_trials(table, "two-step").trials[list(plain)], plain, check_dtype=False
        )


def test_the_clocks_constant_schedules_are_worth_37_and_the_others_fall_and_rise():
    seconds = np.linspace(0.3, 4, 20)
    worth = {name: np.multiply(*offer(np.full(20, i), seconds)) for i, name in enumerate(SCHEDULES)}
    assert worth["CEV"] == pytest.approx(37) and worth["CEVR"] == pytest.approx(37)
    assert (np.diff(worth["DEV"]) < 0).all() and (np.diff(worth["IEV"][1:]) > 0).all()


def test_horizon_forces_four_draws_equally_or_one_to_three(play):
    trials, _ = play(get_task("horizon", games=160), guessing())
    games = trials.assign(second=(trials["choice"] == "2") & (trials["draw"] <= 4)).groupby("game")
    assert games["second"].sum().value_counts().to_dict() == {1: 40, 2: 80, 3: 40}
    assert games.size().equals(games["horizon"].first() + 4) and games.size().mean() == 7.5


def test_restless_payoffs_have_the_stated_drift_and_noise(play):
    trials, _ = play(get_task("restless-bandit"), lambda epoch: 0, range(30))
    assert trials.groupby("subject")["reward"].diff().var() == pytest.approx(2.8**2 + 2 * 4**2, rel=0.07)


def test_the_volatile_bandit_holds_still_and_then_reverses_every_30_or_40_trials(play):
    trials, _ = play(get_task("volatile-bandit"), lambda epoch: 0, range(40))
    stretch = (trials["best"] != trials.groupby("subject")["best"].shift()).cumsum()
    lengths = trials.groupby(["subject", stretch]).size().groupby("subject").agg(list)
    assert all(own[0] == 120 and set(own[1:-1]) <= {30, 40} for own in lengths)
    paid = trials[trials["best"] == "1"].groupby("phase")["reward"].mean()
    assert paid.tolist() == pytest.approx([0.75, 0.8], abs=0.03)


def test_go_pays_by_the_crossed_design_and_silence_is_nogo(play):
    trials, _ = play(get_task("orthogonal-go-nogo"), lambda epoch: 0, range(40))
    assert trials.groupby("stimulus")["reward"].mean().tolist() == pytest.approx(
        [0.8, -0.2, 0.2, -0.8], abs=0.03
    )
    silent, _ = play(get_task("orthogonal-go-nogo", trials=8), lambda epoch: NONE)
    assert (silent["choice"] == "nogo").all() and silent["reward"].notna().all()


def test_kirbys_items_have_the_nine_published_rates():
    sooner, later, days = np.array(ITEMS).T
    published = [0.00016, 0.0004, 0.001, 0.0025, 0.006, 0.016, 0.041, 0.10, 0.25]
    np.testing.assert_allclose((later / sooner - 1) / days, np.repeat(published, 3), rtol=0.04)


def test_the_rooms_have_104_cells_and_the_goal_lies_beyond_two_doorways():
    reached, steps = {START}, 0
    while GOAL not in reached:
        reached, steps = set(LEADS_TO[list(reached)].ravel()), steps + 1
    assert (len(CELLS), steps) == (104, 11)


def test_trust_partners_repay_double_on_their_share_of_rounds(play):
    trials, _ = play(get_task("trust-game"), lambda epoch: 3)
    repaid = trials.query("phase == 'invest'").groupby("reliability")["reward"].mean()
    assert repaid.to_dict() == pytest.approx({0.2: 0.2 * 6, 0.8: 0.8 * 6})


@pytest.mark.parametrize(
    ("name", "odds"),
    [
        ("two-step", {"p_common": 0.8}),
        ("orthogonal-go-nogo", {"validity": 0.7}),
        ("volatile-bandit", {"p_stable": 0.9, "p_volatile": 0.8}),
        ("free-operant", {"p_lean": 0.2, "p_rich": 0.5}),
    ],
)
def test_a_file_tells_odds_other_than_the_default_unless_they_are_given(name, odds, play):
    trials, _ = play(get_task(name, **odds), guessing(), range(10))
    read = read_trials(trials, name)
    assert odds.items() <= read.task.settings.items() and "as these trials show" in str(read.notes)
    given = dict.fromkeys(odds, 0.6)
    assert given.items() <= read_trials(trials, get_task(name, **given)).task.settings.items()


def test_a_nogo_logged_with_a_time_keeps_its_outcome_and_loses_the_time():
    table = pd.DataFrame({"cue": 3, "choice": [0, 1, 0], "reward": [1, 0, 1], "rt": [0, 0.4, 1.5]})
    trials = read_trials(table, "orthogonal-go-nogo", recode={"rt": {0: ""}}).trials
    assert trials["reward"].tolist() == [1, 0, 1] and trials["rt"].dropna().tolist() == [0.4]


def test_recoding_only_one_of_the_codes_1_and_2_is_refused():
    table = pd.DataFrame({"amount": 2, "probability": 0.5, "choice": [1, 2]})
    with pytest.raises(InputError, match="choice:1=VALUE"):
        read_trials(table, "effort-choice", recode={"choice": {2: "hard"}})


def test_zeros_logged_during_transfer_are_not_feedback(play):
    trials, _ = play(get_task("pavlovian-transfer", **SHORT["pavlovian-transfer"]), guessing())
    read = read_trials(trials.fillna({"reward": 0}), "pavlovian-transfer")
    np.testing.assert_array_equal(read.trials["reward"], trials["reward"])


def test_an_effort_file_takes_percent_signs_and_the_effort_that_was_set():
    table = pd.DataFrame({"amount": [2], "probability": "88%", "choice": "hard"})
    trials = read_trials(table, get_task("effort-choice", efforts=60)).trials
    assert trials.loc[0, ["probability", "effort"]].tolist() == [0.88, 60]


def test_a_trust_file_tells_its_partners_and_rounds(play):
    design = {"partners": (0.25, 0.5, 1.0), "rounds": 4, "offers": 3}
    trials, _ = play(get_task("trust-game", **design), lambda epoch: 2, range(2))
    strangers = trials.assign(partner=trials["partner"].replace(0, np.nan)).drop(columns="reliability")
    assert design.items() <= read_trials(strangers, "trust-game").task.settings.items()


def test_a_matlab_struct_array_is_read_as_a_subject_for_each_element(tmp_path):
    own = [
        (np.array([1, 2, 4][:n]), np.array([1, 0, 0][:n]), np.array([1, -1, 0][:n]), n, "x") for n in (3, 2)
    ]
    fields = [(name, object) for name in ("cue", "choice", "outcome", "N", "note")]
    savemat(tmp_path / "people.mat", {"data": np.array(own, fields)})
    trials = read_trials(tmp_path / "people.mat", "orthogonal-go-nogo").trials
    assert trials["subject"].tolist() == list("11122") and trials["reward"].tolist() == [1, -1, 0, 1, -1]


@pytest.mark.parametrize(
    ("task", "columns", "message"),
    [
        ("two-step", {"choice": [1], "second_choice": 1, "reward": 1}, "Nothing tells the second state"),
        ("two-step", {"choice": 1, "state": [1, 3], "second_choice": 1, "reward": 1}, "state:3=1"),
        (
            "two-step",
            {
                "choice": 1,
                "state": 1,
                "transition": ["common"] * 2 + ["rare"],
                "second_choice": 1,
                "reward": 1,
            },
            "do not fit the transition",
        ),
        ("two-step", {"choice": [0, 1], "state": 1, "second_choice": 1, "reward": 1}, "choice:0=1"),
        ("two-step", {"choice": 1, "second_choice": [0, 1, 2, 3], "reward": 1}, "second_choice:3=4"),
        ("volatile-bandit", {"choice": [1], "reward": 1, "magnitude_1": 0.4}, "Give the points"),
        ("volatile-bandit", {"choice": [1], "outcome": 1}, "the chosen arm paid"),
        ("volatile-bandit", {"best": 1, "choice": [1, 2] * 15, "reward": [0, 1] * 15}, "pays less often"),
        ("restless-bandit", {"subject": np.repeat([1, 2, 3], 110), "choice": 1, "reward": 9}, "has four"),
        ("pavlovian-transfer", {"stimulus": 0, "cue": [3], "choice": 0, "reward": 1}, "followed by 1"),
        ("effort-choice", {"amount": [124], "probability": 0.5, "choice": 1}, "not in cents"),
        ("effort-choice", {"amount": [2], "probability": 88, "choice": 1}, "probability_percent"),
        ("effort-choice", {"amount": [2], "probability": 1, "effort": 4, "choice": 1}, "easy_effort"),
        ("effort-choice", {"amount": [2, 4] * 15, "probability": 1, "choice": [1, 0] * 15}, "1=easy"),
        (
            "delay-discounting",
            {"sooner": 5, "later": [6, 9] * 15, "delay": 7, "choice": [1, 0] * 15},
            "1=sooner",
        ),
        ("delay-discounting", {"sooner": [9], "later": 5, "delay": 7, "choice": 1}, "below the sooner"),
        ("planning", {"start": [2], "choice": "RLL", "reward": 40}, "earns 0 in this maze"),
        ("horizon", {"game": 1, "choice": [1] * 7, "reward": 50}, "has 7 rows"),
        ("restless-bandit", {"choice": [1, 2], "reward": [0, 1]}, "pays 1 to 100 points"),
        ("orthogonal-go-nogo", {"cue": [2], "choice": "go", "reward": 1}, "2 and 4 to avoid"),
        (
            "orthogonal-go-nogo",
            {"cue": 1, "choice": [0, 1] * 30, "reward": [1, 0] * 29 + [0, 1]},
            "wrong action",
        ),
        ("delay-discounting", {"sooner": [5], "later": 9, "delay": 0, "choice": 1}, "is not longer"),
        ("trust-game", {"choice": [4, 20]}, "--set endowment"),
    ],
)
def test_files_that_contradict_the_task_are_refused(task, columns, message):
    with pytest.raises(InputError, match=message):
        read_trials(pd.DataFrame(columns), task)
