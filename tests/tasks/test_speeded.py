"""The speeded tasks and reward-conflict: what they show, and their scores against known answers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import stats

from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.tasks import EVIDENCE, NONE, REVERSE, STOP, Response, get_task, read_trials
from crosslevel.tasks.estimates import fit_weibull, ssrt

TIMED = ["random-dots", "two-choice", "go-nogo", "stop-signal", "antisaccade", "reward-conflict"]
STOP_LATENCY = 0.2


class Racer:
    """Sees only the display. A go process of 0.5 ± 0.1 s races a stop process; sometimes it never ends."""

    def __init__(self, n_subjects):
        self.n_subjects, self.rng = n_subjects, stream(0, "racer")

    def present(self, epoch):
        n, shown = self.n_subjects, epoch.features
        if epoch.name == "choice":
            self.left = np.where(self.rng.random(n) < 0.01, np.inf, self.rng.normal(0.5, 0.1, n).clip(0.1))
            lead = np.diff(shown[EVIDENCE])[:, 0] if shown else 0
            error = self.rng.random(n) < 0.5 * np.exp(-((np.abs(lead) / 0.1) ** 1.3))
            self.side = (lead > 0) ^ error ^ (shown[REVERSE][:, 0] > 0 if REVERSE in shown else False)
        if not epoch.respond:
            return Response(np.full(n, NONE), np.full(n, np.nan))
        rt, self.left = self.left, self.left - epoch.duration
        patience = STOP_LATENCY if epoch.name == "stop" else 0.4
        stopped = (shown[STOP][:, 0] > 0) & (rt > patience) if STOP in shown else False
        responds = (rt < epoch.duration) & ~np.asarray(stopped)
        return Response(np.where(responds, self.side, NONE), np.where(responds, rt, np.nan))


def race(name, subjects=2, **changes):
    task = get_task(name, **changes)
    return task, task.run(Racer(subjects), [stream(0, subject) for subject in range(subjects)])


def means(task, trials):
    return task.score(trials).groupby("score")["value"].mean()


@pytest.mark.parametrize("name", TIMED[:5])
def test_the_upper_channel_is_what_the_display_asks_for(name, play):
    trials, epochs = play(get_task(name), lambda epoch: 0)
    asked = [epoch for epoch in epochs if epoch.name == "choice"]
    assert len(asked) == len(trials) and all(e.options is None and e.reward is None for e in epochs)
    lead = np.array([np.diff(epoch.features[EVIDENCE]).item() for epoch in asked])
    away = np.array([epoch.features.get(REVERSE, np.zeros(1)).item() == 1 for epoch in asked])
    upper = np.array([epoch.row["upper"][0] for epoch in asked])
    assert (upper == (lead > 0) ^ away)[lead != 0].all() and upper.mean() == 0.5
    total = np.where((lead == 0) & (name == "go-nogo"), 1.5, 1)  # an arrow with two heads
    np.testing.assert_allclose([epoch.features[EVIDENCE].sum() for epoch in asked], total)
    if name == "random-dots":
        np.testing.assert_allclose(np.abs(lead), trials["coherence"])
        assert set(trials.groupby(["coherence", "direction"]).size()) == {50}
    if name == "go-nogo":
        stop = np.array([epoch.features[STOP].item() / 0.6 for epoch in asked])
        assert stop.sum() == 20 and ((stop == 1) == (lead == 0)).all()
        assert ((stop == 1) == (trials["trial_type"] == "nogo")).all()
    if name == "antisaccade":
        assert away.tolist() == [False] * 60 + [True] * 120 + [False] * 60
        assert [epoch.features[REVERSE].item() for epoch in epochs[::2]] == away.tolist()


def test_the_staircase_finds_the_latency_of_stopping():
    task, trials = race("stop-signal", 30, trials=400)
    stops = trials[trials["trial_type"] == "stop"]
    change = -stops.groupby("subject")["delay"].diff(-1).dropna()
    np.testing.assert_allclose(change, np.where(stops.loc[change.index, "choice"].isna(), 0.05, -0.05))
    assert (stops["rt"].dropna() <= stops["delay"][stops["rt"].notna()] + STOP_LATENCY).all()
    found = means(task, trials)
    assert found["ssrt"] == pytest.approx(STOP_LATENCY, abs=0.01)  # its standard error is 0.003
    assert found["p_respond"] == pytest.approx(0.5, abs=0.02)
    assert found["failed_stop_less_go"] < 0 < found["inhibition_slope"]


def test_ssrt_worked_by_hand_and_its_rules():
    go, nan = np.array([0.3, 0.4, 0.5, 0.6, np.nan, np.nan]), np.nan
    delay = np.array([0.1, 0.1, 0.1, 0.2, 0.2, 0.2])
    half = np.array([0.3, nan, nan, 0.4, 0.4, nan])
    assert ssrt(go, half, delay) == pytest.approx(0.5 - 0.15)  # the third of six, omissions counted
    assert ssrt(go, half, delay, fixed=True) == pytest.approx(((0.4 - 0.1) + (0.6 - 0.2)) / 2)
    for stop in (half + 0.2, [0.3] * 5 + [nan], [0.3] + [nan] * 5, [nan] * 6):
        assert np.isnan(ssrt(go, np.array(stop), delay))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(0.05, 0.3), st.floats(0.8, 2.5))
def test_the_weibull_fit_finds_the_curve_behind_exact_shares(threshold, slope):
    coherence = np.array([0, 0.032, 0.064, 0.128, 0.256, 0.512])
    shares = 0.5 + 0.5 * stats.weibull_min.cdf(coherence, slope, scale=threshold)
    found = fit_weibull(coherence.repeat(100), shares.repeat(100))
    assert found == pytest.approx((threshold, slope), rel=0.01)


def test_a_threshold_is_given_only_where_the_coherences_span_it():
    found = means(*race("random-dots", 20))
    assert found["weibull_threshold"] == pytest.approx(0.1, rel=0.08)
    for coherence in (0.2, "0.4,0.5,0.6"):
        assert "weibull_threshold" not in means(*race("random-dots", coherence=coherence, trials=90))


def test_go_nogo_scores_match_the_counts():
    rt = [0.4] * 7 + [np.nan] + [0.3] + [np.nan] * 3
    reading = read_trials(pd.DataFrame({"trial_type": ["go"] * 8 + ["No-Go"] * 4, "rt": rt}), "go-nogo")
    found = means(reading.task, reading.trials)
    assert found["d_prime"] == pytest.approx(stats.norm.ppf(7.5 / 9) - stats.norm.ppf(1.5 / 5))
    wanted = found[["commissions", "omissions", "commission_less_go"]]
    assert wanted.tolist() == pytest.approx([1 / 4, 1 / 8, -0.1])


@pytest.mark.parametrize("probabilities", [(0.9, 0.75), (0.8, 0.7, 0.6)])
def test_reward_conflict_trains_winners_and_tests_three_types_without_feedback(probabilities, play):
    task = get_task("reward-conflict", probabilities=probabilities)
    trials, _ = play(task, lambda epoch: 0, range(20))
    train, test = (trials[trials["phase"] == phase] for phase in ("train", "test"))
    paid = train.groupby("choice")["reward"].mean()
    np.testing.assert_allclose(paid, [q for p in probabilities for q in (p, 1 - p)], atol=0.05)
    assert set(test.groupby(["subject", "pair_type"]).size()) == {60} and test["reward"].isna().all()
    winners = test[["left", "right"]].isin(list("ACE")).sum(axis=1)
    assert (test["pair_type"] == winners.map({2: "win-win", 1: "win-lose", 0: "lose-lose"})).all()
    assert ((test["conflict"] == "low") == (winners == 1)).all()
    assert not set(test["left"] + test["right"]) & set(train["left"] + train["right"])
    timed = trials.assign(rt=trials["pair_type"].map({"win-win": 0.6, "lose-lose": 0.9, "win-lose": 0.5}))
    slowing = means(task, timed)[["win_win_slowing", "lose_lose_slowing", "conflict_slowing"]]
    assert slowing.tolist() == pytest.approx([0.1, 0.4, 0.25])


@pytest.mark.parametrize("name", TIMED)
def test_a_saved_table_reads_back_with_its_deadline_responses_and_covariates(name, tmp_path):
    task, trials = race(name, deadline=0.7)
    trials = trials.assign(subject=trials["subject"].astype(str), theta=np.linspace(-1, 1, len(trials)))
    trials.to_csv(tmp_path / "trials.csv", index=False)
    reading = read_trials(tmp_path / "trials.csv", name)
    assert reading.task.settings == task.settings and reading.task.deadline == 0.7
    np.testing.assert_array_equal(task.upper(reading.trials), task.upper(trials))
    np.testing.assert_array_equal(reading.trials["theta"], trials["theta"])
    pd.testing.assert_frame_equal(task.score(reading.trials), task.score(trials))
    assert read_trials(trials.drop(columns="deadline"), name).task.deadline == np.inf


@pytest.mark.parametrize("name", [*TIMED, "bandit"])
def test_new_responses_can_be_written_into_the_same_trials(name):
    task, trials = race(name)
    upper = np.resize([1, np.nan, 1 if name == "go-nogo" else 0], len(trials))
    redone = task.answered(trials, upper, np.full(len(trials), 0.25))
    np.testing.assert_array_equal(task.upper(read_trials(redone, task).trials), upper)
    assert (redone["rt"].notna() == ~np.isnan(upper)).all()


def test_charts_draw_the_numbers_that_they_name():
    task, trials = race("random-dots", 1)
    (line, _) = task.plot(trials, chart="psychometric").axes[0].lines
    np.testing.assert_allclose(line.get_ydata(), trials.groupby("coherence")["correct"].mean())
    x, y = task.plot(trials, chart="distributions").axes[0].lines[0].get_data()
    assert np.sum(y) * (x[1] - x[0]) == pytest.approx((trials["correct"] == 1).mean(), abs=0.006)
    x, y = task.plot(trials, chart="quantile-probability").axes[0].lines[2].get_data()
    errors = trials.query("coherence == 0.064 and correct == 0")
    share = 1 - trials.query("coherence == 0.064")["correct"].mean()
    assert np.interp(share, x, y) == pytest.approx(errors["rt"].median())
    pyplot.close("all")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("random-dots", {"coherence": "0.1,12.8"}, "coherence=12.8 is outside its range"),
        ("random-dots", {"coherence": []}, "coherence must be a number"),
        ("reward-conflict", {"probabilities": [0.7, 0.8]}, "2 or 3 falling values"),
        ("stop-signal", {"delay": 1, "deadline": 0.8}, "less than the deadline"),
        ("antisaccade", {"pro": 0, "anti": 0}, "leaves no trials"),
    ],
)
def test_settings_that_make_no_task_are_refused(name, changes, message):
    with pytest.raises(InputError, match=message):
        get_task(name, **changes)
