"""Perceptual decisions, conflict and inhibition in the circuit. `make reproduce` has the fitted links."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from crosslevel.circuits import prepare
from crosslevel.circuits.basal_ganglia.assays import network, rates
from crosslevel.circuits.manipulations import Manipulation
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.tasks import EVIDENCE, Epoch, get_task

WEAK = get_task("two-choice", coherence=0.06, trials=200)


def shown(first, second):
    return {EVIDENCE: np.array([[first, second]])}


@pytest.mark.reproduction
def test_cortex_holds_a_pulse_of_evidence_while_the_gate_is_shut():
    """Without its recurrent synapses, the integrator forgets the pulse as a single cell would."""

    def lead(*more):
        shut, leads = Manipulation("lesion", "d1", 1.0), []
        with network(2, {}, stream(7, "pulse"), shut, *more, features={EVIDENCE: 2}) as subject:
            for _ in range(20):
                subject.present(Epoch("interval", 0.5))
                for duration, features in ((0.3, shown(0.7, 0.3)), (0.4, shown(0.5, 0.5))):
                    response = subject.present(Epoch("choice", duration, features=features, respond=True))
                    assert np.isnan(response.rt[0])
                leads.append(
                    -np.diff(rates(subject, Epoch("late", 0.1, features=shown(0.5, 0.5)))["integrator"])
                )
        return np.mean(leads)

    held = lead()
    assert held > 10
    assert abs(lead(Manipulation("scale", "integrator_integrator", 0.0))) < held / 5


@pytest.mark.reproduction
def test_stronger_motion_is_judged_sooner_and_better(group):
    trials, _ = group(get_task("random-dots", coherence=(0.0, 0.064, 0.256), trials=300), 2)
    means = trials.groupby("coherence")[["correct", "rt"]].mean()
    assert means["correct"].is_monotonic_increasing and means["correct"].iloc[-1] > 0.97
    assert means["rt"].is_monotonic_decreasing


def test_the_stn_slows_decisions(group):
    """The gain in accuracy is small, and takes the whole study `stn-threshold` to show."""
    weak, strong = (group(WEAK, 1, settings={"scale.stn_gpi": scale})[1].mean() for scale in (0.4, 1.6))
    assert strong["mean_rt"] > weak["mean_rt"] + 0.2


@pytest.mark.parametrize(("settings", "low", "high"), [({}, 2, 5), ({"lesion.conflict": 1}, 0.8, 1.2)])
def test_the_stn_surges_with_conflict_and_subsides(settings, low, high):
    activity = prepare("basal-ganglia", WEAK, settings=settings).run(7).activity
    rate = activity.query("population == 'stn'").set_index("time")["rate"]
    assert low < rate.loc[0.14:0.3].mean() / rate.loc[0.5:0.8].mean() < high


@pytest.mark.reproduction
def test_stimulation_removes_the_slowing_between_two_good_options(group):
    task = get_task("reward-conflict")
    (trials, intact), (_, stimulated) = (group(task, 8, condition) for condition in ("healthy", "stn-dbs"))
    stn = trials.query("phase == 'test'").groupby("pair_type")["stn_rate"].mean()
    assert stn["win-win"] > stn["win-lose"] + 10
    assert stats.ttest_1samp(intact["win_win_slowing"], 0, alternative="greater").pvalue < 0.01
    assert stimulated["win_win_slowing"].mean() < intact["win_win_slowing"].mean() / 2
    assert stimulated["train_accuracy"].mean() > 0.6


@pytest.mark.reproduction
def test_stopping_is_a_race_that_needs_the_stn(group):
    task = get_task("stop-signal", trials=240, p_stop=0.5)
    intact, lesioned = (group(task, 4, condition)[1].mean() for condition in ("healthy", "stn-lesion"))
    assert intact["failed_stop_less_go"] < -0.01
    assert intact["inhibition_slope"] > 1
    assert 0.15 < intact["ssrt"] < 0.27
    fixed = get_task("stop-signal", trials=150, p_stop=0.9, delay=0.17, step=0)
    stops = (group(fixed, 2, settings=s)[0].query("trial_type == 'stop'") for s in ({}, {"scale.ifg_stn": 0}))
    escapes = [trials["choice"].notna().astype(float) for trials in stops]
    assert stats.ttest_ind(*escapes, alternative="less").pvalue < 0.01
    assert lesioned["ssrt"] > intact["ssrt"] + 0.015


@pytest.mark.reproduction
def test_no_go_trials_are_mostly_withheld_by_the_inferior_frontal_cells(group):
    task = get_task("go-nogo")
    intact = group(task, 5)[1].mean()
    assert 0 < intact["commissions"] < 0.5 and intact["omissions"] < 0.02
    assert group(task, 1, settings={"lesion.ifg": 1})[1]["commissions"].mean() > 0.9


@pytest.mark.reproduction
def test_a_late_rule_overrides_the_prepotent_response(group):
    task = get_task("antisaccade", pro=40)
    scores = group(task, 4)[1].mean()
    assert 0.03 < scores["anti_errors"] < 0.4
    assert scores["error_less_correct"] < -0.03
    assert group(task, 1, settings={"lesion.rule": 1})[1]["anti_errors"].mean() > 0.95


def test_a_part_that_the_task_does_not_use_cannot_be_manipulated():
    for key in ("lesion.integrator", "scale.ifg_stn"):
        with pytest.raises(InputError, match="would change nothing"):
            prepare("basal-ganglia", "bandit", settings={key: 0.5})


def test_stimulation_paces_the_stn_only_where_it_is_on():
    task = get_task("two-choice", trials=20)
    run = prepare("basal-ganglia", task, settings={"dbs_frequency@interval": 130}).run(7)
    stn = pd.Series(dict(run.rates.query("population == 'stn'")[["epoch", "rate"]].to_numpy()))
    assert stn["interval"] == pytest.approx(130, rel=0.05)
    assert stn["rest"] < 35
    assert not run.problems
