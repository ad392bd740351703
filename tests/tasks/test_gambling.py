"""The gambling tasks: their schedules, their scores, and the decks that a file shows."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.tasks import NONE, Response, get_task, read_trials

IOWA, SOOCHOW = "iowa-gambling", "soochow-gambling"


class Player:
    def __init__(self, choices):
        self.choices, self.n_subjects = iter(np.transpose(choices)), len(choices)

    def present(self, epoch):
        channel = next(self.choices) if epoch.respond else np.full(self.n_subjects, NONE)
        return Response(channel, np.full(self.n_subjects, np.nan))


def played(task, choices):
    task = get_task(task, trials=np.shape(choices)[1])
    trials = task.run(Player(choices), [stream(0, subject) for subject in range(len(choices))])
    return trials[["subject", "choice", "gain", "loss"]]


def guessed(task, subjects=6):
    return played(task, stream(0).integers(4, size=(subjects, 100)))


@pytest.mark.parametrize(
    ("task", "cards", "growth"),
    [
        (get_task(IOWA), 10, (0, 0)),
        (get_task(IOWA, order="shuffled"), 10, (0, 0)),
        (get_task(IOWA, payoffs="constant-c", feedback="net"), 10, (0, 0)),
        (get_task(IOWA, payoffs="progressive"), 10, (-150, 25)),
        (get_task(SOOCHOW), 5, (0, 0)),
    ],
)
def test_each_round_of_a_deck_nets_what_it_should(task, cards, growth):
    trials = played(task, np.arange(4)[:, None].repeat(60, axis=1))
    nets = (trials["gain"] + trials["loss"]).to_numpy().reshape(4, -1, cards).sum(axis=2)
    rounds = np.arange(60 // cards)
    np.testing.assert_allclose(nets, [-250 + growth[0] * rounds] * 2 + [250 + growth[1] * rounds] * 2)


def test_a_loss_goes_by_the_draw_within_its_deck_and_a_miss_draws_nothing():
    trials = played(IOWA, [[1, 0, NONE] * 9])
    assert trials["loss"].iloc[::3].tolist() == [0] * 8 + [-1250]
    assert trials["loss"].iloc[1::3].tolist() == [0, 0, -150, 0, -300, 0, -200, 0, -250]
    assert trials.iloc[2::3][["choice", "gain", "loss"]].isna().all(axis=None)


def test_scores_are_differences_of_counts():
    choices = [[0] * 5 + [1] * 30 + [2] * 25 + [3] * 40]
    iowa, soochow = (
        get_task(t).score(played(t, choices)).set_index("score")["value"] for t in (IOWA, SOOCHOW)
    )
    assert iowa[[f"net_score_{block}" for block in range(1, 6)]].tolist() == [-20, -10, 20, 20, 20]
    assert iowa[["net_score", "frequency_preference", "share_b"]].tolist() == pytest.approx([30, 40, 0.3])
    assert soochow["frequency_preference"] == pytest.approx(-30)


RESPELLINGS = {
    "numbered decks": lambda t: t.assign(
        deck=t["choice"].map(dict(zip("ABCD", range(1, 5), strict=True)))
    ).drop(columns="choice"),
    "positive losses": lambda t: t.assign(loss=-t["loss"]),
    "blank for no loss": lambda t: t.assign(loss=t["loss"].where(t["loss"] < 0)),
    "net alone": lambda t: t.assign(outcome=t["gain"] + t["loss"]).drop(columns=["gain", "loss"]),
    "net under reward": lambda t: t.assign(reward=t["gain"] + t["loss"]).drop(columns=["gain", "loss"]),
    "gain and net": lambda t: t.assign(net=t["gain"] + t["loss"]).drop(columns="loss"),
    "brackets": lambda t: t.assign(loss=t["loss"].map(lambda loss: f"({-loss:_.0f})".replace("_", "\xa0"))),
    "currency": lambda t: t.assign(gain=t["gain"].map("${:g}".format)).rename(columns={"gain": "Win"}),
}


@pytest.mark.parametrize("task", [IOWA, SOOCHOW])
@pytest.mark.parametrize("spelling", RESPELLINGS)
def test_other_spellings_are_read_alike(task, spelling):
    clean = guessed(task, 2)
    reading = read_trials(RESPELLINGS[spelling](clean), task)
    pd.testing.assert_frame_equal(reading.trials[list(clean)], clean, check_dtype=False)
    assert reading.task.settings == get_task(task, deadline=0).settings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(loss=t["loss"] * (-1) ** (t.index > 50)), "differs in sign"),
        (lambda t: t.drop(columns="loss"), "needs each card's gain and loss"),
        (lambda t: t.assign(gain=t["gain"] + t["loss"]), "For a net amount"),
        (lambda t: t.assign(loss=t["loss"].map("{:,.0f}".format)), "thousands separator"),
        (lambda t: t.assign(net=t["gain"] + t["loss"] + 5).drop(columns=["gain", "loss"]), "feedback=net"),
        (
            lambda t: t.assign(choice=t["choice"].map(dict(zip("ABCD", "DCBA", strict=True)))),
            "label the decks",
        ),
        (
            lambda t: t.assign(gain=t["gain"].mask(t.index == 0), loss=t["loss"].mask(t.index == 0)),
            "not paid",
        ),
    ],
)
def test_files_that_would_be_misread_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        read_trials(change(guessed(IOWA, 2)), IOWA)


@pytest.mark.parametrize(
    "given", [{"payoffs": "progressive"}, {"payoffs": "constant-c"}, {"order": "shuffled"}]
)
def test_a_published_variant_is_recognised(given):
    reading = read_trials(guessed(get_task(IOWA, **given)), IOWA)
    assert reading.task.settings == get_task(IOWA, deadline=0, **given).settings
    assert "Took the task to have" in reading.notes[-1]


@settings(max_examples=6, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), subjects=st.integers(1, 5))
def test_the_matching_task_deals_the_files_cards_again(seed, subjects):
    rng = stream(seed)
    lists = {f"gains_{d}": rng.integers(10, 20, 70) * (10 if d in "ab" else 3) for d in "abcd"}
    lists |= {f"losses_{d}": rng.choice([0, 0, 75, 900], 70) for d in "abcd"}
    choices = rng.integers(-1, 4, size=(subjects, 100))
    trials = played(get_task(IOWA, **lists), choices)
    reading = read_trials(trials, IOWA)
    pd.testing.assert_frame_equal(played(reading.task, choices), trials)
    assert "Simulations deal the cards that these trials show" in reading.notes[-1]


@pytest.mark.parametrize("order", ["shuffled", "random"])
def test_decks_in_no_one_order_keep_their_payoffs_and_their_unit(order):
    trials = guessed(get_task(SOOCHOW, order=order), 40)
    task = read_trials(trials.assign(gain=trials["gain"] / 100, loss=trials["loss"] / 100), SOOCHOW).task
    assert (task.settings["order"], task.settings["unit"]) == (order, 1)
    means = (trials["gain"] + trials["loss"]).groupby(trials["choice"]).mean() / 100
    expected = means.tolist() if order == "random" else [-0.5, -0.5, 0.5, 0.5]
    assert [deck.sum(axis=1).mean() for deck in task.decks] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("done", "named"), [(IOWA, SOOCHOW), (SOOCHOW, IOWA)])
def test_one_task_is_not_taken_for_the_other(done, named):
    with pytest.raises(InputError, match="Check the task"):
        read_trials(guessed(done, 2), named)
    assert read_trials(guessed(done, 2), get_task(named, payoffs="own")).task.settings["payoffs"] == "own"


def test_a_schedule_that_was_asked_for_is_kept_but_not_passed_off_as_the_files():
    reading = read_trials(guessed(get_task(IOWA, payoffs="progressive")), get_task(IOWA, payoffs="original"))
    assert reading.task.settings["payoffs"] == "original" and "not those of" in reading.notes[-1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("deck,win,lost,net\nA,1,0,100\nB,1,1,-1150\n", "is not the net amount"),
        ("deck,gain,loss\nA,100,0\nB,100,-1250\nA,10", "cut off"),
    ],
)
def test_amounts_that_cannot_be_right_are_refused(text, words, tmp_path):
    (tmp_path / "trials.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read_trials(tmp_path / "trials.csv", IOWA)


def test_a_listed_deck_can_pay_nothing():
    assert played(get_task(IOWA, gains_a="0,0"), [[0, 0, 0, 1]])["gain"].tolist() == [0, 0, 0, 100]


def test_equal_payoffs_keep_the_choices_and_the_misses():
    trials = played(IOWA, [[0, 0, 0, NONE, 3]])
    for task, table in ((IOWA, trials), ("bandit", trials.assign(reward=[0, 1, 0, np.nan, 1]))):
        equal = get_task(task).equal_payoffs(table)
        np.testing.assert_array_equal(get_task(task).outcomes(equal)[0], [1, 1, 1, np.nan, 1])
        assert equal["choice"].equals(trials["choice"])


def test_ahns_progressive_decks_are_read_from_the_files():
    files = sorted(Path(os.environ.get("CROSSLEVEL_DATA", ""), "igt").glob("ahn2014_*.txt"))
    if not files:
        pytest.skip("set CROSSLEVEL_DATA to a folder that holds igt/ahn2014_heroin.txt and its companions")
    reading = read_trials(files, IOWA)
    assert (len(reading.trials), reading.trials["subject"].nunique()) == (12_883, 129)
    complete = reading.trials.groupby("subject", sort=False).filter(lambda own: len(own) == 100)
    again = played(reading.task, reading.task.numbers(complete["choice"]).reshape(-1, 100))
    np.testing.assert_array_equal(again[["gain", "loss"]], complete[["gain", "loss"]])
    for found, bundled in zip(reading.task.decks, get_task(IOWA, payoffs="progressive").decks, strict=True):
        np.testing.assert_allclose(found.sum(axis=0), bundled[: len(found)].sum(axis=0), rtol=0.01)
