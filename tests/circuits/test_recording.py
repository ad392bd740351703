import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from crosslevel.circuits import Recording, get_circuit, prepare
from crosslevel.core.errors import InputError
from crosslevel.tasks import get_task


@pytest.fixture(scope="module")
def result():
    task = get_task("probabilistic-selection", blocks=1, test_repeats=1)
    return prepare("basal-ganglia", task).run(record=8)


def test_recorded_epochs_agree_with_the_trial_table(result):
    choices = result.recording.epochs.query("epoch == 'choice'").set_index("trial")
    assert choices.index.tolist() == [*range(1, 9), *range(61, 69)]
    trials = result.trials.set_index("trial").loc[choices.index]
    np.testing.assert_allclose(choices["stop"] - choices["start"], trials["rt"], atol=1e-6)
    assert (
        np.where(choices["response"] == 1, trials["left"], trials["right"]).tolist()
        == trials["choice"].tolist()
    )


def test_a_response_is_the_premotor_pool_that_reached_38_hz(result):
    spikes = result.recording.spikes.query("population == 'premotor'")
    for choice in result.recording.epochs.query("epoch == 'choice'").itertuples():
        own = spikes[(spikes["channel"] == choice.response) & (spikes["time"] < choice.stop - 7e-4)]
        filtered = np.exp((own["time"] - choice.stop) / 0.02).sum() / 0.02 / own["pool_size"].iloc[0]
        assert filtered == pytest.approx(38, abs=4)


def test_aligned_rates_count_only_recorded_time():
    times = np.arange(0.005, 2, 0.01)
    spikes = pd.DataFrame({"population": "p", "channel": 0, "cell": 0, "time": times, "pool_size": 2})
    epochs = pd.DataFrame(
        {
            "trial": [1, 2],
            "phase": "a",
            "epoch": "cue",
            "start": [0.0, 1.0],
            "stop": [1.0, 2.0],
            "response": np.nan,
        }
    )
    rates = Recording(spikes, epochs, pd.DataFrame(), pd.DataFrame()).aligned("cue", (-0.5, 0.5), 0.1)
    assert rates["rate"].tolist() == pytest.approx([50] * 10)


def test_every_plot_draws(result):
    recording = result.recording
    plots = [recording.plot_raster, recording.plot_rates, recording.plot_dopamine, recording.plot_weights]
    for plot in [*plots, get_circuit("basal-ganglia").plot]:
        figure = plot()
        figure.canvas.draw()
        assert figure.axes[0].has_data()
        pyplot.close(figure)


def test_plots_refuse_what_was_not_recorded(result):
    with pytest.raises(InputError, match="recorded trials: 1, 2"):
        result.recording.plot_raster(trials=[30])
    with pytest.raises(InputError, match="Did you mean 'gpi'"):
        result.recording.plot_rates(populations=["GPi"])
    pyplot.close("all")


@pytest.mark.reproduction
def test_a_recorded_trial_is_a_row_of_the_table_even_where_a_block_opens_with_a_preview():
    task = get_task("set-size", set_sizes=(2, 2), presentations=3, extra=0)
    run = prepare("basal-ganglia", task).run(7, record=8)
    assert run.recording.epochs.query("epoch == 'choice'")["trial"].tolist() == list(range(1, 9))
    assert run.recording.weights["trial"].max() == len(run.trials)
