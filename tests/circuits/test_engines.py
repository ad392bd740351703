"""The whole circuit, doing a task, on the fused engine and on Brian2."""

import numpy as np
import pandas as pd
import pytest

from crosslevel.circuits import Simulator, prepare
from crosslevel.circuits.basal_ganglia import BasalGanglia
from crosslevel.circuits.engine.brian import values
from crosslevel.circuits.engine.compiler import compiled
from crosslevel.circuits.prefrontal.published import BrunelWang
from crosslevel.circuits.reference import Reference
from crosslevel.circuits.rig import Rig
from crosslevel.tasks import get_task


class Brief(BasalGanglia):
    settling = 0.2


class BriefBrunelWang(BrunelWang):
    settling = 0.03


def on_both(experiment, noise):
    """Check that both engines give the same trials and spikes, and return their rigs."""

    class Fed(Simulator):
        def reseed(self, seed, _=None):
            super().reseed(seed, noise)

    engines = (lambda network: Fed(network, dtype="float64"), Reference)
    rigs = [Rig(experiment.circuit, experiment.task.display, experiment.values, engine) for engine in engines]
    ours, theirs = (experiment.run_on(rig, record=4) for rig in rigs)

    pd.testing.assert_frame_equal(ours.trials, theirs.trials)
    pd.testing.assert_frame_equal(ours.recording.spikes, theirs.recording.spikes, check_exact=True)
    return rigs, ours.recording.spikes


def test_the_published_attractor_network_gives_the_spikes_of_brian2(feed):
    brief = {"interval": 0.01, "cue": 0.04, "delay": 0.05, "distractor": 0.01, "deadline": 0.05}
    task = get_task("delayed-response", positions=5, trials=1, **brief)
    spikes = on_both(prepare(BriefBrunelWang, task), feed(10_000_000))[1]
    assert spikes["population"].value_counts()[["selective", "nonselective", "inhibitory"]].min() > 20


@pytest.mark.reproduction
def test_learning_trials_give_the_spikes_and_weights_of_brian2(feed):
    task = get_task("bandit", trials=4, p_best=0.6, p_other=0.6)
    experiment = prepare(Brief, task, settings={"stimulate.stn@choice[0.05:0.1]": 2})
    rigs, spikes = on_both(experiment, feed(10_000_000))
    assert set(spikes["population"]) == set(rigs[0].counters)
    for name in ("cue_d1", "cue_d2", "cue_critic"):
        weights = [values(rig.objects[name], "w") for rig in rigs]
        np.testing.assert_allclose(*weights, rtol=1e-10)
        assert np.ptp(weights[0]) > 0.01


def test_a_new_subject_level_or_number_of_arms_compiles_nothing():
    prepare(Brief, get_task("bandit", trials=1)).run(0)
    before = compiled.cache_info().misses
    prepare(Brief, get_task("bandit", trials=1), "pd-on", {"scale.d1_gpi": 1.2, "bias.stn": 20}).run(1)
    prepare(Brief, get_task("bandit", trials=1, arms=3)).run(1)
    assert compiled.cache_info().misses == before
