"""Scores of public data, against the values in its catalogue and against pandas on the raw files."""

import os
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.io import loadmat

from crosslevel.tasks import read_trials, score

SRO = {"keep": {"exp_stage": "test"}, "recode": {"rt_ms": {-1: "", 0: ""}}}


def data(name):
    path = Path(os.environ.get("CROSSLEVEL_DATA", "/nonexistent"), name)
    if not path.is_file():
        pytest.skip(f"set CROSSLEVEL_DATA to a folder that holds {name}")
    return path


def by_subject(result, name):
    return result.scores.query("score == @name").set_index("subject")["value"].sort_index()


def test_ssrt_of_the_self_regulation_ontology():
    file = data("stopsignal/sro_retest.csv.gz")
    columns = {"trial_type": "SS_trial_type", "delay_ms": "SS_delay", "rt_ms": "rt", "condition": ""}
    result = score(file, "stop-signal", columns, **SRO)
    kinds = result.trials.groupby("trial_type")
    assert kinds["rt"].mean().tolist() == pytest.approx([0.58120, 0.55567], abs=2e-5)
    assert kinds["delay"].mean()["stop"] == pytest.approx(0.27507, abs=1e-5)
    assert 1 - by_subject(result, "p_respond").mean() == pytest.approx(0.4748, abs=1e-4)
    expected = {}
    for person, rows in pd.read_csv(file, low_memory=False).query("exp_stage == 'test'").groupby("worker_id"):
        go, stop = (rows[rows["SS_trial_type"] == kind] for kind in ("go", "stop"))
        p, times = (stop["rt"] > 0).mean(), go["rt"].where(go["rt"] > 0)
        nth = times.fillna(times.max()).nsmallest(max(round(p * len(go)), 1)).max()
        valid = 0.25 <= p <= 0.75 and stop.query("rt > 0")["rt"].mean() <= times.mean()
        expected[person] = (nth - stop["SS_delay"].mean()) / 1000 if valid else np.nan
    np.testing.assert_allclose(by_subject(result, "ssrt"), list(expected.values()))
    assert f"ssrt is left empty in {pd.Series(expected).isna().sum()} of 151" in result.notes[-1]


def test_go_nogo_of_the_self_regulation_ontology():
    file = data("gonogo_rt/sro_retest.csv.gz")
    result = score(file, "go-nogo", {"trial_type": "condition", "rt_ms": "rt"}, **SRO)
    found = result.summary.set_index("score")["estimate"]
    assert (1 - found[["omissions", "commissions"]]).tolist() == pytest.approx([0.9946, 0.7769], abs=1e-4)
    times = result.trials.groupby("trial_type")["rt"].mean()
    assert times.tolist() == pytest.approx([0.36248, 0.33686], abs=2e-5)
    raw = pd.read_csv(file).query("exp_stage == 'test'")
    pressed = (raw["rt"] > 0).groupby([raw["condition"], raw["worker_id"]])
    z = ((pressed.sum() + 0.5) / (pressed.size() + 1)).map(stats.norm.ppf)
    np.testing.assert_allclose(by_subject(result, "d_prime"), z["go"] - z["nogo"])


def test_antisaccades_of_the_young_and_the_old():
    columns = {"subject": "sbj_id", "condition": "age", "trial_type": "type", "rt_ms": "sacc_time"}
    columns |= {"target": "stim_dir", "choice": "sacc_dir"}
    sides = {0: "left", 1: "right"}
    recode = {"trial_type": {1: "pro", 0: "anti"}, "target": sides, "choice": sides}
    result = score(data("antisaccade/plomecka2020.csv"), "antisaccade", columns, recode)
    anti = result.trials.query("trial_type == 'anti'").groupby("condition")
    assert (1 - anti["correct"].mean()).tolist() == pytest.approx([0.0907, 0.1677], abs=1e-4)
    assert anti["rt"].mean().tolist() == pytest.approx([0.3125, 0.3450], abs=1e-4)
    assert (result.summary.query("score == 'error_less_correct'")["high"] < 0).tolist() == [True, True]


def test_the_monkeys_of_roitman_and_shadlen():
    file, columns = data("perceptual/roitman2002.csv"), {"subject": "monkey"}
    trials = score(file, "random-dots", columns).trials
    assert trials[["correct", "rt"]].mean().tolist() == pytest.approx([0.8094, 0.6782], abs=1e-4)
    assert (
        len(score(file, "random-dots", columns, keep={"monkey": 1, "rt>": 0.1, "rt<": 1.65}).trials) == 2611
    )


def test_the_test_phase_of_cavanagh():
    file = data("conflict/cavanagh2011_theta.csv")
    result = score(file, "reward-conflict", {"condition": "dbs"})
    times = result.trials.query("pair_type == 'lose-lose'").groupby("condition")["rt"].mean()
    assert times.tolist() == pytest.approx([1.5903, 1.4678], abs=1e-4)
    raw = pd.read_csv(file).pivot_table("rt", ["dbs", "subj_idx"], "conf")
    slowing = result.summary.query("score == 'conflict_slowing'").sort_values("condition")["estimate"]
    np.testing.assert_allclose(slowing, (raw["HC"] - raw["LC"]).groupby("dbs").mean())
    assert score(file, "two-choice").trials["choice"].mean() == pytest.approx(0.6823, abs=1e-4)


def test_set_size_of_collins_2012():
    file = data("rlwm/collins2012.mat")
    result = score(file, "set-size", recode={"rt": {-1: ""}})
    trials, sizes = result.trials, result.trials.groupby("set_size")
    assert (len(trials), trials["subject"].nunique(), trials["choice"].isna().sum()) == (53_573, 79, 484)
    assert sizes["correct"].mean().tolist() == pytest.approx(
        [0.8753, 0.8639, 0.8064, 0.7695, 0.7378], abs=5e-5
    )
    assert sizes["rt"].mean().tolist() == pytest.approx([0.52, 0.63, 0.68, 0.73, 0.77], abs=0.005)
    curves = result.curves.groupby(["x", "curve"])["value"].mean()
    assert curves[3].tolist() == pytest.approx([0.94, 0.88, 0.76, 0.66, 0.59], abs=0.006)
    assert curves[9].tolist() == pytest.approx([0.98, 0.96, 0.96, 0.92, 0.89], abs=0.006)
    # The authors' own counts of presentations and delays
    np.testing.assert_array_equal(trials[["presentation", "delay"]], loadmat(file)["expe_data"][:, [7, 16]])


def test_card_sorting_of_hbayesdm():
    file, sheet = data("wcst/hbayesdm_example.txt"), data("wcst/hbayesdm_answersheet.txt")
    result = score(file, "card-sorting")  # which finds the sheet beside the trials
    assert result.trials["correct"].mean() == pytest.approx(0.6560, abs=5e-5)
    categories = result.scores.query("score == 'categories'")["value"]
    assert (
        categories.tolist() == [6, 2, 6, 5, 6, 6, 1, 6, 4, 2] and result.task.settings["version"] == "classic"
    )
    cards, expected = pd.read_csv(sheet, sep="\t", index_col=0), []
    for _, rows in pd.read_csv(file, sep="\t").groupby("subjID"):
        sorts = [(list(cards.index[cards[str(r.trial)] == r.choice]), r.outcome) for r in rows.itertuples()]
        pairs = [a == b for (a, paid), (b, _) in pairwise(sorts) if not paid and len(a) == len(b) == 1]
        expected.append(np.mean(pairs))
    np.testing.assert_allclose(result.scores.query("score == 'perseveration'")["value"], expected)


def test_hierarchical_rules_of_the_self_regulation_ontology():
    file = data("hierarchical/sro_retest.csv.gz")
    trials = read_trials(file, "hierarchical-rules", {"shape": "stim", "rt_ms": "rt"}, **SRO).trials
    assert set(trials["structure"]) == {"hierarchical"} and trials["rt"].mean() == pytest.approx(
        0.887, abs=5e-4
    )
    success = trials["correct"].fillna(0)
    found = [success.mean(), success[trials["trial"] < 60].mean(), success[trials["trial"] >= 300].mean()]
    assert found == pytest.approx([0.4798, 0.398, 0.540], abs=6e-4)


def test_the_three_files_of_ahn_2014_are_three_groups():
    files = [data(f"igt/ahn2014_{group}.txt") for group in ("healthy_control", "amphetamine", "heroin")]
    trials = read_trials(files, "iowa-gambling").trials
    groups = trials.assign(good=trials["choice"].isin(["C", "D"])).groupby("condition", sort=False)
    assert groups["subject"].nunique().to_dict() == dict(
        zip([f.stem for f in files], [48, 38, 43], strict=True)
    )
    assert groups["good"].mean().tolist() == pytest.approx([0.5426, 0.4939, 0.4732], abs=1e-4)


def test_hddms_learning_example_needs_no_options():
    trials = read_trials(data("pst/hddm_rlddm.csv"), "probabilistic-selection").trials
    assert trials.groupby("pair")["correct"].mean().tolist() == pytest.approx(
        [0.7368, 0.6386, 0.5924], abs=1e-4
    )


def test_the_raw_exports_of_psychopy():
    files = [data(f"raw/psychopy_pst_{phase}_P01.csv") for phase in ("learn", "transfer")]
    columns = {"phase": "file:*_pst_{}_*", "left": "Symbol1:*/{}.jpg", "right": "Symbol2:*/{}.jpg"}
    columns |= {"chosen_side": "Response.keys", "rt": "Response.rt", "pair": "", "correct": "", "session": ""}
    columns |= {"reward_if_correct": "Fb1", "reward_if_error": "Fb2"}
    recode = {
        "reward": {"stim_fb/posf.jpg": 1, "stim_fb/negf.jpg": 0},
        "chosen_side": {"f": "left", "j": "right"},
    }
    trials = read_trials(files, "probabilistic-selection", columns, recode).trials
    raw = pd.concat(map(pd.read_csv, files), ignore_index=True)
    answered, correct = raw["Response.rt"].notna(), raw["Response.corr"]
    np.testing.assert_array_equal(trials["correct"], correct.where(answered))
    paid = raw["Fb1"].where(correct == 1, raw["Fb2"]).map(recode["reward"])
    np.testing.assert_array_equal(trials["reward"], paid.where(answered))
    assert trials.groupby("phase")["rt"].mean().tolist() == pytest.approx([0.7338, 0.8654], abs=1e-4)
