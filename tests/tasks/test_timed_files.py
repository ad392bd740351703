"""Times and responses in other units or codes are refused, and the option in the message mends them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosslevel.core.errors import InputError
from crosslevel.tasks import read_trials

RT = np.array([0.41, 0.52, np.nan, 0.63, 0.74, 0.45, 0.56, np.nan])
UPPER = np.array([1, 0, np.nan, 1, 0, 0, 1, np.nan])
FILES = {
    "two-choice": ("choice", {}),
    "random-dots": ("correct", {"coherence": [0.128, 0.512] * 4}),
    "go-nogo": ("correct", {"trial_type": ["go"] * 7 + ["nogo"]}),
    "stop-signal": ("correct", {"trial_type": ["go"] * 6 + ["stop"] * 2, "delay": 0.25}),
    "antisaccade": ("correct", {"trial_type": ["pro", "anti"] * 4}),
    "reward-conflict": ("correct", {"pair_type": ["WW", "LL", "WL", "WL"] * 2}),
    "probabilistic-selection": ("correct", {"pair": "AB", "reward": 1}),
    "bandit": ("choice", {"best": 1, "reward": 1}),
}
BINARY = [name for name in FILES if name != "bandit"]


def table(name, response=UPPER, **columns):
    role, others = FILES[name]
    return pd.DataFrame({role: 2 - response if name == "bandit" else response, "rt": RT} | others | columns)


def assert_mended(name, trials, message, **options):
    with pytest.raises(InputError, match=message):
        read_trials(trials, name)
    reading = read_trials(trials, name, **options)
    found = reading.trials["correct"] if name == "go-nogo" else reading.task.upper(reading.trials)
    np.testing.assert_array_equal(found, UPPER)
    np.testing.assert_allclose(reading.trials["rt"], RT)
    assert (reading.trials["choice"].isna() == np.isnan(RT)).all()
    return reading.trials


@pytest.mark.parametrize("name", FILES)
def test_milliseconds(name):
    assert_mended(name, table(name, rt=RT * 1000), "--column rt_ms=HEADER", columns={"rt_ms": "rt"})
    labelled = table(name, rt=RT * 1000).rename(columns={"rt": "RT (ms)"})
    np.testing.assert_allclose(read_trials(labelled, name).trials["rt"], RT)


@pytest.mark.parametrize("code", [-1, 0])
@pytest.mark.parametrize("name", FILES)
def test_a_missed_trial_is_never_taken_for_an_error(name, code):
    trials = table(name, np.nan_to_num(UPPER), rt=np.nan_to_num(RT, nan=code))
    assert_mended(name, trials, f"row 3 .*--recode rt:{code}=$", recode={"rt": {code: ""}})
    trials["rt"] = np.nan_to_num(RT * 1000, nan=code)
    assert_mended(name, trials, "--recode rt:", recode={"rt": {code: ""}}, columns={"rt_ms": "rt"})


@pytest.mark.parametrize("code", [2, -1])
@pytest.mark.parametrize("name", BINARY)
def test_responses_coded_with_two_or_minus_one(name, code):
    role, trials = FILES[name][0], table(name, np.where(UPPER == 0, code, UPPER))
    assert_mended(name, trials, f"--recode {role}:{code}=0", recode={role: {code: 0}})


def test_arms_coded_from_zero_or_minus_one():
    for code in (0, -1):
        trials = table("bandit", choice=np.where(UPPER == 0, code, UPPER))
        assert_mended("bandit", trials, f"--recode choice:{code}=", recode={"choice": {code: 2}})


@pytest.mark.parametrize("name", [name for name in BINARY if name != "go-nogo"])
def test_signed_times(name):
    trials = table(name, rt=RT * (2 * UPPER - 1))
    for given_ in (trials, trials.drop(columns=FILES[name][0])):
        assert_mended(name, given_, "--column sign=HEADER", columns={"sign": "rt"})
    with pytest.raises(InputError, match="disagrees with"):
        read_trials(trials.assign(rt=-trials["rt"]), name, columns={"sign": "rt"})


def test_coherence_in_percent_and_delays_in_milliseconds():
    percent = table("random-dots", coherence=[12.8, 51.2] * 4)
    read = assert_mended(
        "random-dots", percent, "coherence_percent=", columns={"coherence_percent": "coherence"}
    )
    assert set(read["coherence"]) == {0.128, 0.512}
    delays = table("stop-signal", delay=[-1] * 6 + [250, 0])
    read = assert_mended("stop-signal", delays, "--column delay_ms=", columns={"delay_ms": "delay"})
    np.testing.assert_array_equal(read["delay"], [np.nan] * 6 + [0.25, 0])
    with pytest.raises(InputError, match="--column delay=HEADER"):
        read_trials(table("stop-signal"), "stop-signal", columns={"delay_ms": "delay"})


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("two-choice", {"rt": np.nan_to_num(RT, nan=999), "choice": 0}, "999 s is later than 30 s"),
        ("two-choice", {"deadline": 0.7}, "0.74 s is later than 0.7 s, the deadline"),
        ("two-choice", {"rt": np.nan}, "No trial has a response time"),
        ("random-dots", {"direction": "left", "choice": "left"}, "row 2 .*choice is left, but correct is 0"),
        ("random-dots", {"choice": 1}, "left or right .*use the role correct"),
        ("go-nogo", {"correct": 1, "rt": np.nan_to_num(RT, nan=1.5)}, "row 8: a no-go trial is correct"),
        ("stop-signal", {"delay": np.nan}, "row 7 .*needs a delay"),
        ("reward-conflict", {"conflict": "HC"}, "row 3 .*conflict is high, which does not suit"),
    ],
)
def test_trials_that_contradict_the_task_are_refused(name, columns, message):
    with pytest.raises(InputError, match=message):
        read_trials(table(name, **columns), name)


def test_any_two_of_target_choice_and_correct_give_the_third():
    whole = pd.DataFrame(
        [("pro", "left", "left", 1), ("anti", "left", "right", 1), ("anti", "right", "right", 0)],
        columns=["trial_type", "target", "choice", "correct"],
    )
    for absent in ("target", "choice", "correct"):
        read = read_trials(whole.drop(columns=absent).assign(rt=0.3), "antisaccade").trials
        assert read[absent].tolist() == whole[absent].tolist()


def test_hddm_files_need_no_options(tmp_path):
    (tmp_path / "hddm.csv").write_text("subj_idx,response,rt,theta,id\n0,1.0,0.9,-0.5,07\n1,0.0,1.2,NA,08\n")
    trials = read_trials(tmp_path / "hddm.csv", "two-choice").trials
    assert trials[["subject", "choice", "id"]].to_numpy().tolist() == [["0", 1, "07"], ["1", 0, "08"]]
    np.testing.assert_array_equal(trials["theta"], [-0.5, np.nan])
    withheld = pd.DataFrame({"trial_type": "go", "response": [1, 0], "rt": [0.4, 999]})
    assert read_trials(withheld, "go-nogo").trials["choice"].isna().tolist() == [False, True]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from([0.1, 0.41, 0.5]), st.sampled_from([0.56, 0.7, 2]), st.booleans())
def test_a_range_drops_times_outside_it_and_never_a_missed_trial(low, high, ends):
    keep = {"RT>" + "=" * ends: low, "rt <" + "=" * ends: high}
    trials = table("two-choice", rt=np.nan_to_num(RT, nan=-1))
    found = read_trials(trials, "two-choice", recode={"rt": {-1: ""}}, keep=keep).trials["rt"]
    inside = pd.Series(RT).between(low, high, "both" if ends else "neither")
    np.testing.assert_array_equal(found, RT[inside | np.isnan(RT)])


def test_a_range_needs_numbers_on_both_sides():
    trials = table("two-choice", block=["practice", "1", "2", "3"] * 2)
    assert len(read_trials(trials, "two-choice", keep={"block>": 1, "block!=": "practice"}).trials) == 4
    for keep, message in (({"block>": 1}, "row 1 .*holds 'practice'"), ({"rt<": "soon"}, "needs a number")):
        with pytest.raises(InputError, match=message):
            read_trials(trials, "two-choice", keep=keep)


def test_a_covariate_is_numbers_or_is_said_not_to_be(tmp_path):
    file, theta = tmp_path / "trials.csv", np.linspace(-2, 1, 24)
    text = pd.concat([table("two-choice")] * 3).assign(theta=theta).to_csv(index=False)
    file.write_text(text.replace("-", "−"), encoding="utf-8")
    np.testing.assert_array_equal(read_trials(file, "two-choice").trials["theta"], theta)
    file.write_text(text.replace("-2.0", "(2.0)"))
    notes = read_trials(file, "two-choice").notes
    assert "Took theta as labels, not numbers, because it holds '(2.0)'." in notes


def test_a_signed_coherence_gives_the_direction_and_a_correct_stop_is_no_response():
    dots = pd.DataFrame({"coh": [-0.2, 0.2, 0], "choice": ["L", "L", "R"], "rt": 0.5})
    read = read_trials(dots, "random-dots").trials
    assert read["coherence"].tolist() == [0.2, 0.2, 0] and read["correct"].tolist()[:2] == [1, 0]
    stops = pd.DataFrame({"trial_type": "stop", "ssd": 0.2, "correct": [1, 0], "rt": [np.nan, 0.4]})
    assert read_trials(stops, "stop-signal").trials["choice"].isna().tolist() == [True, False]


def test_a_response_beside_a_direction_must_be_named_as_the_key_or_its_accuracy():
    trials = table("random-dots", direction="left").rename(columns={"correct": "response"})
    with pytest.raises(InputError, match="--column choice=response"):
        read_trials(trials, "random-dots")
    keys = read_trials(trials, "random-dots", {"choice": "response"}, {"choice": {0: "left", 1: "right"}})
    np.testing.assert_array_equal(keys.trials["correct"], 1 - UPPER)
    accuracy = read_trials(trials, "random-dots", {"correct": "response"})
    np.testing.assert_array_equal(accuracy.trials["correct"], UPPER)


def test_a_third_code_is_offered_as_a_miss():
    trials = table("two-choice", np.nan_to_num(UPPER, nan=-1))
    assert_mended("two-choice", trials, "--recode choice:-1= ", recode={"choice": {-1: ""}})
