"""The explorer without a browser: what it simulates, what it refuses, and whom it answers."""

import http.client
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import stats

import crosslevel
from crosslevel.circuits import SubjectRun, prepare
from crosslevel.circuits.basal_ganglia import BasalGanglia
from crosslevel.core.errors import InputError
from crosslevel.linking.explorer.laboratory import Laboratory
from crosslevel.linking.explorer.readings import BIN, summarise

PATIENCE = 600  # seconds; the first run compiles


@pytest.fixture
def laboratory():
    """A function that makes a laboratory, which is closed after the test."""
    made = []
    yield lambda **options: made.append(Laboratory(**options)) or made[-1]
    for lab in made:
        lab.close()


@pytest.mark.reproduction
def test_a_move_drops_the_old_work_and_shows_the_lesioned_circuit(laboratory):
    lab = laboratory(subjects=200)
    lab.move({"dopamine": 0.4})
    passed = lab.position
    lab.move({"dopamine": 1, "lesion.stn": 1})
    reading = lab.wait(lambda reading: reading.activity, PATIENCE)
    assert not reading.error and lab.reading(passed).activity is None
    assert reading.activity.rates["stn"] == 0 and reading.activity.rates["gpe"] > 20
    assert {"gpe", "gpi"} <= set(reading.activity.spikes.population) - {"stn"}
    assert "stn" not in set(reading.activity.spikes.population) and len(reading.glimpse.trials) == 12


def test_behaviour_is_summarised_over_networks():
    lab, rng, runs = Laboratory(), np.random.default_rng(1), []
    for subject in range(5):
        trials = pd.DataFrame(
            {"subject": subject, "coherence": [0.032, 0.256] * 20, "rt": rng.uniform(0, 3, 40)}
        )
        trials["correct"] = rng.integers(2, size=40).astype(float)
        trials.loc[:3, ["correct", "rt"]] = np.nan
        runs.append(SubjectRun(trials, pd.DataFrame(), [], pd.DataFrame()))
    behaviour = summarise(lab.setup, lab.task, runs)
    means = [run.trials.query("coherence == 0.032").correct.mean() for run in runs]
    expected = stats.ttest_1samp(means, 0).confidence_interval()
    assert list(behaviour.choices.iloc[0]) == pytest.approx(["0.032", np.mean(means), *expected])
    assert behaviour.times[["correct", "error"]].to_numpy().sum() * BIN == pytest.approx(0.9)
    assert summarise(lab.setup, lab.task, runs[:2]).choices.low.isna().all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"task": "bandit"}, "Choose from: random-dots, probabilistic-selection"),
        ({"circuit": "prefrontal"}, "needs basal-ganglia, or a subclass"),
        ({"sliders": {"lesion.gpx": [0.5]}}, "Unknown population to lesion"),
        ({"sliders": {"lesion.gpe": "0.5,2"}}, "lesion.gpe"),
        ({"sliders": {"lesion.gpe": [0]}}, "needs a level other than"),
        ({"sliders": {"lesion.gpe": np.linspace(0, 1, 51)}}, "up to 50 levels"),
        ({"subjects": 2}, "subjects"),
        ({"port": 70000}, "port"),
    ],
)
def test_bad_requests_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        crosslevel.explore(**options)


def test_it_listens_on_loopback_and_answers_only_its_own_origin(monkeypatch):
    monkeypatch.setenv("BOKEH_ALLOW_WS_ORIGIN", "*")
    with crosslevel.explore() as explorer:
        port = urlsplit(explorer.url).port

        def status(path, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
            connection.request("GET", path, headers=headers)
            with connection.getresponse() as response:
                connection.close()
                return response.status

        listening = [c.laddr for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN]
        assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]
        socket = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
        assert status("/metadata") == status("/metadata", Host=f"localhost:{port}") == 200
        assert status("/ws", Origin=f"http://127.0.0.1:{port}", **socket) == 400  # heard, but it has no key
        assert status("/ws", Origin=f"http://127.0.0.1:{port + 1}", **socket) == 404
        assert status("/", Host=f"other.example:{port}") == status("/autoload.js") == 404
        assert explorer.trials.empty and explorer.url in explorer._repr_html_()
        with crosslevel.explore(port=port) as second:  # which takes the first one's place
            assert second.url == explorer.url and "closed" in repr(explorer)
            with pytest.raises(InputError, match="Cannot listen on port"):
                type(second)(second.laboratory, port)


@pytest.mark.reproduction
def test_readings_are_the_circuits_own_whatever_the_workers_and_moves(laboratory):
    lab, settings = laboratory(subjects=4, seed=2027, jobs=2), {"dopamine": 1.4}
    lab.move(settings)
    lab.wait(lambda reading: reading.runs, PATIENCE)
    lab.move({"dopamine": 0.6})
    lab.move(settings)
    reading = lab.wait(timeout=PATIENCE)
    experiment = prepare("basal-ganglia", lab.task, settings=settings)
    trials = pd.concat(
        [experiment.run(2027, (n,)).trials.assign(subject=n) for n in (1, 2, 3, 4)], ignore_index=True
    )
    pd.testing.assert_frame_equal(reading.behaviour.trials, trials)
    assert list(reading.glimpse.trials.rt) == list(trials.rt[:12])
    fitted = crosslevel.fit(trials, lab.task, "ddm", pooled=True, progress=False).parameters
    assert list(reading.fit.estimate) == pytest.approx(list(fitted.estimate))


@pytest.mark.reproduction
def test_silent_networks_are_shown_but_not_fitted(laboratory):
    lab = laboratory(subjects=3)
    lab.move({"lesion.d1": 1})
    reading = lab.wait(timeout=PATIENCE)
    assert len(reading.runs) == 3 and reading.fit is None and reading.problems[0].startswith("Silent")
    assert reading.behaviour.trials.rt.isna().mean() > 0.5


@pytest.mark.reproduction
def test_a_mistake_in_a_users_circuit_is_reported(laboratory):
    stn = BasalGanglia.populations["stn"]

    class Mistaken(BasalGanglia):
        populations = BasalGanglia.populations | {"stn": replace(stn, reset="v = 1*second")}

    assert "Mend the circuit" in laboratory(circuit=Mistaken).wait(timeout=PATIENCE).error
