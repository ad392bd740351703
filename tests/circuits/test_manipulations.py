from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosslevel.circuits import Condition, Projection, get_circuit, prepare
from crosslevel.circuits.basal_ganglia import BasalGanglia
from crosslevel.circuits.manipulations import combine
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task

SHORT = get_task("bandit", baseline=6, trials=6)


def run(settings=None, condition="healthy", circuit="basal-ganglia", record=0, seed=0):
    return prepare(circuit, SHORT, condition, settings).run(seed, record=record)


def rate(result, population, epoch="rest"):
    return result.rates.set_index(["population", "epoch"])["rate"][population, epoch]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dopamin": 1}, "Did you mean 'dopamine'"),
        ({"lesoin.stn": 1}, "Did you mean 'lesion.stn'"),
        ({"lesion.stm": 1}, "Did you mean 'stn'"),
        ({"scale.stn-gpi": 1}, "Did you mean 'stn_gpi'"),
        ({"stimulate.cue": 1}, "population to stimulate"),
        ({"lesion.stn": 50}, "nearest valid value is 1"),
        ({"dopamine": "high"}, "must be a number"),
        ({"dopamine@tets": 1}, "phase or epoch of bandit"),
        ({"dopamine@main:choise": 1}, "Did you mean 'choice'"),
        ({"dopamine@main[0:1]": 1}, "needs an epoch"),
        ({"dopamine@choice[0.3:0.1]": 1}, "is empty"),
        ({"dopamine@": 1}, "Cannot read"),
        ({"dopamine@outcome[100:300]": 1}, "Give it in seconds"),
        ({"dopamine@outcome[0:0.0001]": 1}, "shorter than the time step"),
        ({"lesion.gpi": 0.03}, "silences none"),
        ({"trials@main": 3}, "setting of the task"),
        ({"dt@main": 0.25}, "whole session"),
        ({"stimulate.d1.3": 1}, "nearest valid value is 2"),
        ({"lesion.stn.1": 1}, "all channels at once"),
    ],
)
def test_a_wrong_setting_is_refused_with_a_remedy(settings, message):
    with pytest.raises(InputError, match=message):
        prepare("basal-ganglia", SHORT, settings=settings)


def test_conditions_join_and_settings_replace_theirs():
    joined = prepare("basal-ganglia", SHORT, "pd-off + d2-antagonist", {"d2_antagonist": "0.2"})
    assert joined.settings == {**BasalGanglia.conditions["pd-off"].settings, "d2_antagonist": 0.2}
    with pytest.raises(InputError, match="Two parts"):
        prepare("basal-ganglia", SHORT, "d1-high+d1-low")
    with pytest.raises(InputError, match="Did you mean 'pd-off'"):
        prepare("basal-ganglia", SHORT, "pd-of")


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_second_lesion_takes_its_share_of_the_survivors(first, second):
    circuit = get_circuit("basal-ganglia")
    circuit.conditions = {n: Condition("", {"lesion.stn": v}) for n, v in (("a", first), ("b", second))}
    assert 1 - combine(circuit, "a+b", {})["lesion.stn"] == pytest.approx((1 - first) * (1 - second))


def test_a_lesion_silences_its_share_of_each_pool():
    spikes = run({"lesion.gpe": 0.25}, record=6).recording.spikes.query("population == 'gpe'")
    assert spikes.groupby("channel")["cell"].nunique().tolist() == [0.75 * spikes["pool_size"].iloc[0]] * 2


def test_a_manipulation_acts_only_in_its_phase_and_window():
    recording = run({"lesion.gpe@main:interval[0.1:0.2]": 1}, record=6).recording
    times = recording.spikes.query("population == 'gpe'")["time"].to_numpy()
    for interval in recording.epochs.query("epoch == 'interval'").itertuples():
        counts = np.histogram(times + 1e-6, interval.start + np.array([0.08, 0.1, 0.2, 0.22]))[0]
        assert (counts > 0).tolist() == [True, interval.phase != "main", True]


def test_the_narrowest_value_of_a_parameter_wins():
    recording = run({"dopamine@main": 2, "dopamine": 0.5}, record=6).recording
    start = recording.epochs.query("phase == 'main'")["start"].min()
    tonic, later = recording.dopamine["tonic"], recording.dopamine["time"] >= start
    assert tonic[later].iloc[0] / tonic[~later].iloc[-1] == pytest.approx(4, rel=0.02)


def test_stimulation_and_scaling_move_rates_as_the_anatomy_says():
    healthy = run()
    assert rate(run({"stimulate.stn": 3}), "gpi") > rate(healthy, "gpi") + 5
    assert rate(run({"scale.gpi_thalamus": 0.7}), "thalamus") > 1.5 * rate(healthy, "thalamus")


def test_a_subject_owes_nothing_to_the_one_before():
    first = run(seed=3)
    other = run({"lesion.d2": 1, "stimulate.gpi@main": 4, "scale.stn_gpi": 2}, "pd-on", record=2)
    pd.testing.assert_frame_equal(run(seed=3, record=2).trials, first.trials)
    assert not other.trials.equals(first.trials)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"lesion.d1": 1}, "Silent: the network did not respond"),
        ({"lesion.thalamus": 1}, "Silent: the network did not respond"),
        ({"stimulate.dopamine@main": -100}, "Silent: dopamine never fired in the phase main"),
        (
            {"stimulate.premotor@main": -20},
            "Silent: the network did not respond on most trials in the phase main",
        ),
        ({"scale.premotor_premotor": 6}, "Runaway: premotor fired above"),
    ],
)
def test_a_silent_or_runaway_network_says_so(settings, problem):
    assert any(sentence.startswith(problem) for sentence in run(settings).problems)
    assert run().problems == []


def test_edited_equations_run():
    stn = BasalGanglia.populations["stn"]

    class Quiet(BasalGanglia):
        populations = BasalGanglia.populations | {
            "stn": replace(stn, equations=stn.equations.replace("noise = 3*mV", "noise = 0.1*mV"))
        }

    assert rate(run(circuit=Quiet), "stn") < 0.5 * rate(run(), "stn")


@pytest.mark.parametrize(("wrong", "cause"), [("3*mv", "mv"), ("3*ms", "[Uu]nit"), ("(3*mV", "stn")])
def test_a_mistake_in_the_equations_is_named(wrong, cause):
    circuit, stn = BasalGanglia(), BasalGanglia.populations["stn"]
    edited = replace(stn, equations=stn.equations.replace("3*mV", wrong))
    circuit.populations = {"stn": edited, **{n: p for n, p in circuit.populations.items() if n != "stn"}}
    with pytest.raises(InputError, match=f"(?s)in (?=stn).*{cause}"):
        run(circuit=circuit)


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [
        ("readout", "motr", "Did you mean 'motor'"),
        ("projections", {"x": Projection("stn", "gpx", "")}, "Unknown population .* 'gpx'"),
        ("projections", {"x": Projection("stn", "gpe", "")}, "needs a parameter 'weight.x'"),
        ("inputs", lambda *_: {("cues", "rate"): 0}, "Did you mean 'cue'"),
    ],
)
def test_a_misnamed_part_of_a_users_circuit_is_refused(attribute, value, message):
    with pytest.raises(InputError, match=message):
        prepare(type("Mine", (BasalGanglia,), {attribute: value}), SHORT)


def test_a_control_has_a_level_of_every_setting():
    control = prepare("basal-ganglia", SHORT)
    assert [control.level(key) for key in ("lesion.stn@main", "scale.d1_gpi", "dopamine@main")] == [0, 1, 1]
