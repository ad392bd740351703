"""Ways in which a fast engine goes wrong without an error."""

import brian2 as b2
import numpy as np
import pytest
from brian2 import ms, mV, second
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from crosslevel.circuits import Simulator
from crosslevel.circuits.engine.compiler import compiled
from crosslevel.core.errors import InputError, UnsupportedError


def run(*objects, duration, **options):
    Simulator(b2.Network(objects), **options).run(duration, namespace={})


def test_a_noisy_exponential_cell_does_not_overflow_float32():
    cells = b2.NeuronGroup(
        16,
        "dv/dt = (-70*mV - v + 0.5*mV*exp((v + 50*mV)/(0.5*mV)))/(10*ms) + 0.1*mV*xi/sqrt(ms) : volt",
        threshold="v > -40*mV",
        reset="v = -70*mV",
        method="euler",
    )
    cells.v = -70 * mV
    spikes = b2.SpikeMonitor(cells)
    run(cells, spikes, duration=100 * ms)
    assert spikes.num_spikes == 0
    assert np.abs(cells.v[:] + 70 * mV).max() < 2 * mV


def test_refractoriness_is_as_long_after_an_hour_as_at_the_start():
    cell = b2.NeuronGroup(1, "", threshold="True", refractory=2 * ms)
    spikes = b2.SpikeMonitor(cell)
    network = b2.Network(cell, spikes)
    network.t_ = 3600.0
    Simulator(network).run(1 * second)
    assert spikes.num_spikes == 500
    np.testing.assert_allclose(np.diff(spikes.t_), 0.002, atol=1e-9)


def test_a_slow_variable_does_not_drift():
    cell = b2.NeuronGroup(1, "dx/dt = (1 - x)/(100*second) : 1", method="euler")
    run(cell, duration=200 * second)
    assert cell.x[0] == pytest.approx(1 - np.exp(-2), rel=1e-5)


@pytest.mark.parametrize(("delay", "steps"), [(0.25, 1), (1.25, 3), (0.2, 0)])
def test_delays_round_half_up(delay, steps):
    source = b2.SpikeGeneratorGroup(1, [0], [0] * ms, dt=0.5 * ms)
    target = b2.NeuronGroup(1, "arrival : second", dt=0.5 * ms)
    synapse = b2.Synapses(source, target, on_pre="arrival = t", delay=delay * ms, dt=0.5 * ms)
    synapse.connect()
    run(source, target, synapse, duration=3 * ms)
    assert target.arrival[0] == steps * 0.5 * ms


def test_a_reset_follows_synapses_and_reaches_a_refractory_cell():
    cell = b2.NeuronGroup(
        1, "dv/dt = 0/ms : 1 (unless refractory)", threshold="v > 1", reset="v = -1", refractory=5 * ms
    )
    cell.v = 2
    synapse = b2.Synapses(cell, cell, on_pre="v += 10")
    synapse.connect()
    run(cell, synapse, duration=1 * ms)
    assert cell.v[0] == -1


def test_a_run_leaves_the_callers_denormal_numbers_alone():
    cell = b2.NeuronGroup(1, "dv/dt = -v/ms : 1", method="euler")
    cell.v = 1
    run(cell, duration=200 * ms)
    assert 0 <= cell.v[0] < 1e-36 and np.float32(1e-37) / np.float32(1000) > 0


def test_float32_exp_ends_in_zero_and_infinity():
    cells = b2.NeuronGroup(4, "x : 1\ny : 1")
    cells.x = [-1e6, -100, 100, 1e6]
    cells.run_regularly("y = exp(x)")
    run(cells, duration=0.1 * ms)
    assert cells.y[:].tolist() == [0, 0, np.inf, np.inf]


def test_float32_exp_is_accurate():
    cells = b2.NeuronGroup(4001, "x : 1\ny : 1")
    cells.x = x = np.linspace(-70, 80, 4001).astype(np.float32)
    cells.run_regularly("y = exp(x)")
    run(cells, duration=0.1 * ms)
    np.testing.assert_allclose(cells.y[:], np.exp(x.astype(float)), rtol=4e-7)


@pytest.mark.parametrize(("call", "law"), [("randn()", stats.norm), ("rand()", stats.uniform)])
def test_noise_has_its_law_and_is_independent(call, law):
    def draws(seed):
        cells = b2.NeuronGroup(40, "x : 1")
        cells.run_regularly(f"x = {call}")
        monitor = b2.StateMonitor(cells, "x", record=True, when="end")
        run(cells, monitor, duration=2.5 * second, seed=seed)
        return np.array(monitor.x)

    first, second_subject = draws(1), draws(2)
    assert np.array_equal(first, draws(1))
    assert stats.kstest(first.ravel(), law.cdf).pvalue > 1e-4
    tails = np.sum(first > law.isf(1e-4)) + np.sum(first < law.ppf(1e-4))
    assert stats.binomtest(int(tails), first.size, 2e-4).pvalue > 1e-4
    series = np.vstack([first[:, 1:], first[:, :-1], second_subject[:, 1:]])  # cells, steps and subjects
    for values in (series, np.abs(series - law.mean())):
        correlations = np.corrcoef(values)[np.triu_indices(len(values), 1)]
        assert np.abs(correlations).max() < 5.5 / np.sqrt(values.shape[1])


def random_network(seed, size, density, longest_delay):
    rng = np.random.default_rng(seed)
    cells = b2.NeuronGroup(
        size,
        "dv/dt = (drive - v + g)/(5*ms) : 1 (unless refractory)\ndg/dt = -g/(3*ms) : 1\ndrive : 1",
        threshold="v > 1",
        reset="v = 0",
        refractory=1 * ms,
        method="euler",
        name="cells",
    )
    cells.drive = rng.uniform(1.2, 3, size)
    synapses = b2.Synapses(cells, cells, "w : 1", on_pre="g += w; w *= 0.99", name="synapses")
    i, j = np.nonzero((rng.random((size, size)) < density) | np.eye(size, dtype=bool))
    synapses.connect(i=i, j=j)
    synapses.w = rng.normal(0, 0.5 / np.sqrt(size), len(i))
    synapses.delay = rng.uniform(0, longest_delay, len(i)) * ms
    return b2.Network(cells, synapses, b2.SpikeMonitor(cells, name="spikes"))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(1, 150), st.floats(0, 1), st.sampled_from([0, 3]))
def test_random_networks_spike_as_in_brian2(seed, size, density, longest_delay):
    theirs, ours = (random_network(seed, size, density, longest_delay) for _ in range(2))
    theirs.run(20 * ms, namespace={})
    Simulator(ours, dtype="float64").run(20 * ms, namespace={})
    assert ours["spikes"].num_spikes >= size
    for name in ("i", "t_"):
        np.testing.assert_array_equal(getattr(ours["spikes"], name), getattr(theirs["spikes"], name))
    np.testing.assert_allclose(ours["synapses"].w[:], theirs["synapses"].w[:], rtol=1e-12)


def test_other_sizes_and_values_compile_nothing():
    Simulator(random_network(0, 40, 0.9, 0)).run(1 * ms)
    before = compiled.cache_info().misses
    Simulator(random_network(1, 90, 0.7, 0)).run(1 * ms)
    assert compiled.cache_info().misses == before


def test_a_sum_of_one_term_a_cell_still_adds_up_when_it_gains_another():
    sources, targets = b2.NeuronGroup(2, "x : 1"), b2.NeuronGroup(40, "total : 1")
    sources.x, targets.total = [3, 4], 100
    synapses = b2.Synapses(sources, targets, "total_post = x_pre : 1 (summed)")
    synapses.connect(i=np.repeat([0, 1], [21, 19]), j=np.arange(40), namespace={})
    simulator = Simulator(b2.Network(sources, targets, synapses))
    simulator.run(1 * ms, namespace={})
    assert targets.total[:].tolist() == [3] * 21 + [4] * 19
    synapses.connect(i=1, j=0, namespace={})
    simulator.run(1 * ms, namespace={})
    assert targets.total[:].tolist() == [7] + [3] * 20 + [4] * 19


def test_changes_between_runs_take_effect():
    cell = b2.NeuronGroup(1, "dx/dt = (speed + extra)/second : 1\nextra : 1", method="euler")
    simulator = Simulator(b2.Network(cell))
    simulator.run(1 * second, namespace={"speed": 1.0})
    cell.extra = 10
    simulator.run(1 * second, namespace={"speed": 2.0})
    assert cell.x[0] == pytest.approx(13)


@pytest.mark.parametrize("early", [False, True])
def test_spikes_in_transit_pass_between_simulators_brian2_and_stored_states(early):
    theirs, ours = (random_network(4, 70, 0.3, 3) for _ in range(2))
    for network in (theirs, ours) if early else ():
        network.schedule = ["start", "groups", "synapses", "thresholds", "resets", "end"]
    for turn in range(8):
        theirs.run(5 * ms, namespace={})
        ours.store()
        Simulator(ours, dtype="float64").run(1.3 * ms)
        ours.restore()
        (ours if turn % 3 == 2 else Simulator(ours, dtype="float64")).run(5 * ms, namespace={})
    np.testing.assert_array_equal(ours["spikes"].t_, theirs["spikes"].t_)
    np.testing.assert_allclose(ours["synapses"].w[:], theirs["synapses"].w[:], rtol=1e-12)


@pytest.mark.parametrize("delay", [0.1, 9])
def test_changing_delays_under_spikes_in_transit_is_refused(delay):
    network = random_network(4, 70, 0.3, 3)
    simulator = Simulator(network)
    simulator.run(10 * ms)
    network["synapses"].delay = delay * ms
    with pytest.raises(UnsupportedError, match="while spikes are on their way"):
        simulator.run(10 * ms)


def with_operation():
    return [b2.NeuronGroup(1, "v : 1"), b2.NetworkOperation(lambda: None)]


def with_own_function():
    twice = b2.check_units(x=1, result=1)(lambda x: 2 * x)
    return [b2.NeuronGroup(1, "dv/dt = twice(v)/ms : 1", method="euler", namespace={"twice": twice})]


def with_compartments():
    return [b2.SpatialNeuron(b2.Soma(10 * b2.um), "Im = 0*amp/meter**2 : amp/meter**2")]


def with_odd_clocks():
    return [b2.NeuronGroup(1, "dv/dt = 1/ms : 1", method="euler", dt=dt * ms) for dt in (0.2, 0.3)]


@pytest.mark.parametrize(
    ("objects", "named"),
    [
        (with_operation, "NetworkOperation"),
        (with_own_function, r"twice\(\)"),
        (with_compartments, "SpatialNeuron"),
        (with_odd_clocks, "no whole multiple"),
    ],
)
def test_what_the_engine_cannot_run_is_refused_by_name(objects, named):
    with pytest.raises(UnsupportedError, match=named):
        run(*objects(), duration=1 * ms)


def test_a_duration_without_units_is_refused():
    with pytest.raises(InputError, match=r"such as 100\*ms"):
        run(b2.NeuronGroup(1, "v : 1"), duration=100)
