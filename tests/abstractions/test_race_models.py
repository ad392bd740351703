"""LATER and the stop race: their signatures, their recovery, and people's files."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from crosslevel.abstractions import fit, get_model, simulate_model
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task, read_trials

CLEAN = {"lapse": 0, "miss": 0}
QUIET = {"jobs": 1, "progress": False, "starts": 1}
ANTISACCADE, STOP_SIGNAL = get_task("antisaccade"), get_task("stop-signal")


def scores(task, trials):
    return task.score(trials).pivot_table("value", ["condition", "subject"], "score")


def as_one(trials, task, model, **options):
    """Return the parameters of identical subjects, fitted as one and without priors."""
    result = fit(trials.drop(columns="trial").assign(subject=1), task, model, "ml", **options, **QUIET)
    assert result.fits["model"].tolist() == [model] and result.fits["converged"].all()
    return result.parameters.set_index("parameter")


def test_a_single_units_reciprocal_times_are_normal():
    values = {"rate[trial_type=go]": 5, "rate[trial_type=nogo]": -1, "spread": 1.2} | CLEAN
    trials = simulate_model("later", "go-nogo", values, subjects=32)
    go, nogo = (trials.loc[trials["trial_type"] == kind, "rt"] for kind in ("go", "nogo"))
    assert stats.kstest(1 / (go.dropna() - 0.06), stats.norm(5, 1.2).cdf).pvalue > 0.01
    in_time = stats.norm(-1, 1.2).sf(1 / (1.5 - 0.06))
    assert stats.binomtest(int(nogo.notna().sum()), len(nogo), in_time).pvalue > 0.01


def test_two_units_are_as_accurate_as_their_rates_differ():
    task = get_task("random-dots", coherence=(0.0, 0.2, 0.5), trials=90)
    values = {"rate": 4, "advantage[coherence]": 3, "spread": 0.6} | CLEAN
    trials = simulate_model("later", task, values, subjects=32)
    for coherence, correct in trials.groupby("coherence")["correct"]:
        expected = stats.norm.cdf(3 * coherence / (0.6 * 2**0.5))
        assert stats.binomtest(int(correct.sum()), len(correct), expected).pvalue > 0.01


def test_antisaccade_errors_fall_with_the_stop_rate_and_are_fast():
    rates = np.repeat([5, 7, 10], 64)
    values = {"rate": 6, "spread": 1.5, "stop_spread": 1.5, "stop_rate": rates, "early": 0} | CLEAN
    trials = simulate_model("later", get_task(ANTISACCADE, pro=0), values, subjects=len(rates))
    trials["stop_rate"] = rates[trials["subject"] - 1]
    errors = 1 - trials.groupby("stop_rate")["correct"].mean()
    assert errors.tolist() == pytest.approx([0.61, 0.31, 0.03], abs=0.02)
    times = trials.pivot_table("rt", "stop_rate", "correct")
    assert (times[0] < times[1] - 0.03).all()


def test_stopping_fails_more_at_long_delays_and_failed_stops_are_fast():
    trials = simulate_model("stop-race", STOP_SIGNAL, {"stop_rate": 5}, subjects=32)
    stops = trials[trials["trial_type"] == "stop"]
    responded = stops["rt"].notna().groupby(stops["delay"]).agg(["mean", "size"]).query("size > 100")
    assert len(responded) > 3 and responded["mean"].is_monotonic_increasing
    found = scores(STOP_SIGNAL, trials).mean()
    assert found["failed_stop_less_go"] < -0.02
    assert found["ssrt"] == pytest.approx(1 / 5, abs=0.015)


def test_trigger_failures_inflate_the_integration_ssrt_but_not_the_models():
    task = get_task(STOP_SIGNAL, trials=480)
    trials = simulate_model("stop-race", task, {"stop_rate": 5, "trigger_failure": 0.2}, subjects=16)
    found = as_one(trials, task, "stop-race", formulas="trigger_failure ~ 1")["estimate"]
    assert scores(task, trials)["ssrt"].mean() > 0.22
    assert found["ssrt"] == pytest.approx(0.2, abs=0.015)
    assert found["trigger_failure"] == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize(
    ("task", "values"),
    [
        (ANTISACCADE, {"rate": 5, "spread": 1.2, "stop_rate": 7, "anti_delay": 0.07, "early": 0.1}),
        (get_task("two-choice", deadline=0.6), {"rate": 2.5, "advantage": 1.5, "spread": 0.9}),
    ],
    ids=["antisaccade", "censored"],
)
@pytest.mark.reproduction
def test_later_recovers_what_it_simulated(task, values):
    trials = simulate_model("later", task, values, subjects=16)
    found = as_one(trials, task, "later").loc[list(values)]
    error = (found["high"] - found["low"]) / 4
    assert ((found["estimate"] - list(values.values())).abs() < 3 * error).all()
    assert (error < 0.1 * found["estimate"]).all()


def test_a_race_refuses_another_task():
    with pytest.raises(InputError, match=r"stop-race cannot do antisaccade. It can do: stop-signal"):
        simulate_model("stop-race", ANTISACCADE)
    assert not get_model("later").can_do(STOP_SIGNAL)


def people(name, task, *options):
    path = Path(os.environ.get("CROSSLEVEL_DATA", "/nonexistent"), name)
    if not path.is_file():
        pytest.skip(f"set CROSSLEVEL_DATA to a folder that holds {name}")
    return read_trials(path, task, *options).trials


@pytest.mark.reproduction
def test_older_people_are_slower_and_stop_less_in_plomecka_2020():
    columns = {"subject": "sbj_id", "condition": "age", "trial_type": "type", "rt_ms": "sacc_time"}
    columns |= {"target": "stim_dir", "choice": "sacc_dir"}
    sides = {0: "left", 1: "right"}
    recode = {"trial_type": {1: "pro", 0: "anti"}, "target": sides, "choice": sides}
    trials = people("antisaccade/plomecka2020.csv", ANTISACCADE, columns, recode)
    trials = trials[trials["subject"].isin(trials["subject"].unique()[::3])]
    result = fit(trials.sort_values("condition", kind="stable"), ANTISACCADE, "later", **QUIET)
    older = result.differences.set_index("parameter")
    assert (older["reference"] == "0").all() and (older.loc[["rate", "stop_rate"], "high"] < 0).all()
    observed, predicted = (scores(result.task, table) for table in (result.trials, result.simulate()))
    names = ["anti_errors", "anti_rt", "anti_error_rt"]
    assert (predicted - observed)[names].groupby("condition").mean().abs().max(axis=None) < 0.03
    assert observed["anti_errors"].corr(predicted["anti_errors"]) > 0.9


@pytest.mark.reproduction
def test_the_races_ssrt_agrees_with_integration_in_the_self_regulation_ontology():
    columns = {"trial_type": "SS_trial_type", "delay_ms": "SS_delay", "rt_ms": "rt", "condition": ""}
    options = columns, {"rt_ms": {-1: "", 0: ""}}, {"exp_stage": "test"}
    result = fit(
        people("stopsignal/sro_retest.csv.gz", STOP_SIGNAL, *options), STOP_SIGNAL, "stop-race", **QUIET
    )
    race = result.parameters.query("parameter == 'ssrt'").set_index(["condition", "subject"])["estimate"]
    integration = scores(result.task, result.trials)["ssrt"]
    assert race.corr(integration) > 0.8 and abs((race - integration).mean()) < 0.015
