"""Trial-wise neural measures, against recorded spikes and signals of known power."""

import brian2 as b2
import numpy as np
import pytest

from crosslevel.circuits import Measure, Simulator, prepare
from crosslevel.circuits.electrodes import BACKGROUND, Electrode
from crosslevel.tasks import get_task


def test_rates_are_those_of_the_recorded_spikes_whenever_the_response_comes():
    run = prepare("basal-ganglia", get_task("stop-signal", trials=12, p_stop=0.5)).run(7, record=12)
    onsets = run.recording.epochs.query("epoch == 'choice'")["start"].to_numpy()
    spikes = run.recording.spikes
    for column, population in (("stn_rate", "stn"), ("cortical_conflict", "conflict")):
        times = spikes.loc[spikes["population"] == population, "time"].to_numpy()
        start = (
            np.round(onsets / 0.005)[:, None] * 0.005 - 0.0006
        )  # a spike is counted at the end of its step
        counts = ((times > start + 0.0505) & (times < start + 0.2505)).sum(axis=1)
        np.testing.assert_allclose(run.trials[column], counts / 32 / 0.2, atol=0.01)
    assert np.isfinite(run.trials[["theta", "stn_beta"]]).all(axis=None)


def test_activity_counts_only_the_trials_still_undecided():
    run = prepare("basal-ganglia", get_task("two-choice", trials=30)).run(7)
    stn = run.activity.query("population == 'stn'")
    assert stn["trials"].tolist() == [(run.trials["rt"] >= time + 0.01 - 1e-9).sum() for time in stn["time"]]


def test_a_task_without_responses_has_no_measures():
    run = prepare("basal-ganglia", get_task("conditioning", trials=2, probes=0)).run(7)
    assert run.activity.empty
    assert "theta" not in run.trials


@pytest.mark.parametrize(("frequency", "amplitude"), [(6, 2.0), (20, 0.5)])
def test_a_sine_wave_has_half_its_squared_amplitude_in_its_own_band(frequency, amplitude):
    equations = f"field = 3*mV + {amplitude}*mV*sin(2*pi*{frequency}*Hz*t) : volt\nv : 1"
    cells = b2.NeuronGroup(4, equations, threshold="v > 1", dt=0.5 * b2.ms, name="cells")
    electrode = Electrode(cells, b2.Clock(5 * b2.ms))
    Simulator(b2.Network(cells, electrode.parts)).run(3 * b2.second)
    power = {
        band: 10 ** electrode.measure(Measure("cells", (0, 2), band), np.array([0.1, 0.73]))
        for band in ((4, 8), (13, 30))
    }
    for (low, high), found in power.items():
        expected = amplitude**2 / 2 * (low < frequency < high) + BACKGROUND
        np.testing.assert_allclose(found, expected, rtol=0.02, atol=1e-3)
