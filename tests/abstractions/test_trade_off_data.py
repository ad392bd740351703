"""The two-step, go/no-go and clock tasks on public data, against the catalogue's and the authors' figures."""

import numpy as np
import pytest

from crosslevel.abstractions import fit
from crosslevel.tasks import read_trials
from crosslevel.tasks.clock import SCHEDULES, offer

STAYS = [f"stay_{outcome}_{kind}" for outcome in ("rewarded", "unrewarded") for kind in ("common", "rare")]


def stays(task, trials):
    measures = task.measures(trials)
    return [measures[name].mean() for name in STAYS]


@pytest.fixture
def nussenbaum(data):
    return read_trials(data / "twostep/nussenbaum2020.txt", "two-step")


@pytest.fixture
def guitart_masip(data):
    columns, recode = {"stimulus": "s", "choice": "a", "reward": "r"}, {"choice": {1: "nogo", 2: "go"}}
    return read_trials(data / "gonogo_orth/guitartmasip.mat", "orthogonal-go-nogo", columns, recode)


@pytest.fixture
def hallquist(data):
    return read_trials(sorted(data.glob("clock/hallquist_*.csv")), "clock", {"rt_ms": "rt"})


def test_the_stay_probabilities_are_the_catalogues(nussenbaum):
    assert stays(nussenbaum.task, nussenbaum.trials) == pytest.approx(
        [0.8179, 0.7572, 0.6284, 0.7552], abs=5e-5
    )


@pytest.mark.reproduction
def test_the_hybrid_reproduces_the_pattern_of_reward_by_transition(nussenbaum):
    result = fit(nussenbaum, "two-step", "hybrid", progress=False)
    found = stays(result.task, result.simulate())
    print(found, result.parameters.groupby("parameter")["estimate"].median())
    assert found == pytest.approx(stays(result.task, result.trials), abs=0.04)
    assert found[0] > found[1] and found[3] > found[2] + 0.05


def test_the_pavlovian_term_improves_the_fit_as_far_as_the_authors_found(guitart_masip):
    accuracy = guitart_masip.task.score(guitart_masip.trials).groupby("score", sort=False)["value"].mean()
    assert accuracy[:4].tolist() == pytest.approx([0.937, 0.811, 0.622, 0.852], abs=1e-3)
    fits = fit(guitart_masip, guitart_masip.task, ["instrumental-bias", "pavlovian"], progress=False).fits
    sums = fits.groupby("model")[["log_likelihood", "bic"]].sum()
    assert sums.loc["pavlovian", "bic"] < sums.loc["instrumental-bias", "bic"] - 100
    assert sums.loc["pavlovian", "log_likelihood"] == pytest.approx(-2037.8, abs=10)


def test_the_clocks_odds_are_those_that_the_experiment_logged(hallquist):
    answered = hallquist.trials.dropna(subset="rt")
    chance, size = offer(answered["schedule"].map(SCHEDULES.index).to_numpy(), answered["rt"].to_numpy())
    np.testing.assert_allclose(chance, answered["probability"], atol=2e-3)
    assert np.abs(size - answered["magnitude"]).max() < 7  # the experiment added noise


def test_the_clock_model_fits_the_ten_files_and_most_better_than_a_constant_time(hallquist):
    fits = fit(hallquist, "clock", "clock-exploration", progress=False).fits
    terms = dict.fromkeys(("inertia", "alpha_go", "alpha_nogo", "exploit", "best_pull", "explore"), 0)
    constant = fit(hallquist, "clock", "clock-exploration", fixed=terms, progress=False).fits
    print((constant["aic"] - fits["aic"]).round(1).tolist())
    assert len(fits) == 10 and fits["converged"].all() and (fits["pseudo_r2"] > 0).all()
    assert (constant["aic"] - fits["aic"]).median() > 10
