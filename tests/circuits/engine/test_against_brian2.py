"""In float64, fed the same noise, the engine must give what Brian2 gives."""

import brian2 as b2
import numpy as np
import pytest
from brian2 import Hz, ms, mV, nA

from crosslevel.circuits.engine.simulator import Simulator


def sparse_balanced(rng):
    """Exact integration, refractoriness, subgroups, sparse wiring and a different delay on each synapse."""
    cells = b2.NeuronGroup(
        203,
        """dv/dt = (ge + gi - (v + 49*mV)) / (20*ms) : volt (unless refractory)
        dge/dt = -ge / (5*ms) : volt
        dgi/dt = -gi / (10*ms) : volt""",
        threshold="v > -50*mV",
        reset="v = -60*mV",
        refractory=5 * ms,
        method="exact",
    )
    cells.v = rng.uniform(-60, -50, 203) * mV
    excite = b2.Synapses(cells[:161], cells, on_pre="ge += 1.62*mV")
    inhibit = b2.Synapses(cells[161:], cells[7:], on_pre="gi -= 9*mV", delay=0.25 * ms)
    excite.connect(p=0.04)
    inhibit.connect(p=0.04)
    excite.delay = rng.uniform(0, 4, len(excite)) * ms
    return [cells, excite, inhibit, b2.SpikeMonitor(cells), b2.PopulationRateMonitor(cells[50:130])]


def noisy_adaptive(rng):
    """`xi` twice, an exponential spike, adaptation, a `TimedArray` and a monitor of a subexpression."""
    drive = b2.TimedArray(rng.uniform(0.5, 1.2, (12, 21)) * nA, dt=10 * ms)
    cells = b2.NeuronGroup(
        21,
        """dv/dt = (30*nS*(-70*mV - v + 2*mV*exp((v - v_t)/(2*mV))) + I - w)/(281*pF) + mV*xi_1/sqrt(ms)
            : volt
        dw/dt = (4*nS*(v + 70*mV) - w)/(144*ms) + pA*xi_2/sqrt(ms) : amp
        I = drive(t, i) * (1 + 0.2*sin(2*pi*20*Hz*t)) : amp
        v_t : volt""",
        threshold="v > v_t + 10*mV",
        reset="v = -65*mV; w += 80*pA",
        method="euler",
        namespace={"drive": drive},
    )
    cells.v, cells.v_t = -70 * mV, rng.uniform(-53, -50, 21) * mV
    states = b2.StateMonitor(cells[3:], ["v", "I"], record=[0, 5], dt=1 * ms)
    return [cells, states, b2.SpikeMonitor(cells[2:19], variables="w")]


def spike_timing_plasticity(rng):
    """Poisson cells, event-driven traces, and pathways on both sides of dense synapses."""
    inputs = b2.PoissonGroup(70, rng.uniform(20, 80, 70) * Hz)
    cells = b2.NeuronGroup(
        19,
        "dv/dt = (g*(0*mV - v) - 74*mV - v)/(10*ms) : volt\ndg/dt = -g/(5*ms) : 1",
        threshold="v > -54*mV",
        reset="v = -60*mV",
        method="rk2",
    )
    cells.v = -60 * mV
    synapses = b2.Synapses(
        inputs,
        cells[1:],
        "w : 1\ndx/dt = -x/(20*ms) : 1 (event-driven)\ndy/dt = -y/(20*ms) : 1 (event-driven)",
        on_pre="g += w; x += 0.001; w = clip(w + y, 0, 0.1)",
        on_post="y -= 0.00105; w = clip(w + x, 0, 0.1)",
        delay={"pre": 1 * ms, "post": 0.3 * ms},
    )
    synapses.connect(p=0.7)
    synapses.w = rng.uniform(0, 0.1, len(synapses))
    return [inputs, cells, synapses, b2.SpikeMonitor(cells), b2.StateMonitor(synapses, "w", record=[3, 200])]


def summed_and_gap_junctions(rng):
    """Clock-driven synapses, sums in both directions, and both kinds of `PoissonInput`."""
    cells = b2.NeuronGroup(
        40,
        """dv/dt = (-v + u + gap + s/(1 + exp(-v)) - 0.01*load)/(10*ms) : 1 (unless refractory)
        du/dt = -u/(10*ms) : 1
        gap : 1
        s : 1
        load : 1""",
        threshold="v > 1",
        reset="v = 0",
        refractory=2 * ms,
        method="rk4",
    )
    slow = b2.Synapses(
        cells[:30],
        cells[5:37],
        "dx/dt = -x/(50*ms) : 1 (clock-driven)\ns_post = 0.02*x/sqrt(N_incoming) : 1 (summed)\n"
        "load_pre = x : 1 (summed)",
        on_pre="x += 0.5*(1 - x)",
        method="exact",
    )
    slow.connect(p=0.5)
    gaps = b2.Synapses(cells, cells, "gap_post = 0.05*(v_pre - v_post) : 1 (summed)")
    gaps.connect("abs(i - j) == 1")
    few = b2.PoissonInput(cells[:25], "u", 100, 50 * Hz, 0.03)
    many = b2.PoissonInput(cells[20:], "u", 5000, 20 * Hz, "0.001*(1 + i/N)")
    return [cells, slow, gaps, few, many, b2.SpikeMonitor(cells)]


def hodgkin_huxley(rng):
    """Exponential Euler, `exprel`, powers, and refractoriness as a condition."""
    cells = b2.NeuronGroup(
        5,
        """dv/dt = (10*nS*(-65*mV - v) - 20000*nS*m**3*h*(v - 50*mV) - 6000*nS*n**4*(v + 90*mV) + I)/(200*pF)
            : volt
        dm/dt = 1.28/exprel((-50*mV - v)/(4*mV))/ms*(1 - m) - 1.4/exprel((v + 23*mV)/(5*mV))/ms*m : 1
        dn/dt = 0.16/exprel((-48*mV - v)/(5*mV))/ms*(1 - n) - 0.5*exp((-53*mV - v)/(40*mV))/ms*n : 1
        dh/dt = 0.128*exp((-46*mV - v)/(18*mV))/ms*(1 - h) - 4/(1 + exp((-23*mV - v)/(5*mV)))/ms*h : 1
        I : amp""",
        threshold="v > -20*mV",
        refractory="v > -20*mV",
        method="exponential_euler",
    )
    cells.v, cells.h, cells.I = -65 * mV, 1, rng.uniform(0.2, 0.7, 5) * nA
    return [cells, b2.SpikeMonitor(cells)]


def scheduled_and_linked(rng):
    """Clocks, generated spikes, links, shared and integer variables, custom events, double synapses."""
    source = b2.SpikeGeneratorGroup(70, rng.permutation(70), rng.uniform(0, 19, 70) * ms, period=20 * ms)
    level = b2.NeuronGroup(3, "dc/dt = (i + 1 - c)/(30*ms) : 1", method="exact", dt=0.5 * ms)
    cells = b2.NeuronGroup(
        18,
        """dv/dt = (gain*c*int(on or hits % 3 == 0) + jitter - v)/tau : 1 (unless refractory)
        c : 1 (linked)
        jitter = 0.1*randn() : 1 (constant over dt)
        gain : 1 (shared)
        tau : second (constant)
        pause : second
        hits : integer
        on : boolean""",
        threshold="v > 1",
        reset="v = 0; hits += 1",
        refractory="pause",
        events={"low": "v < 0.2 and not on"},
        method="euler",
    )
    part = cells[4:9]
    cells.c = b2.linked_var(level, "c", index=np.arange(18) % 3)
    cells.tau, cells.pause = rng.uniform(5, 10, 18) * ms, rng.uniform(1, 3, 18) * ms
    cells.run_on_event("low", "v += 0.01")
    cells.run_regularly("gain = 0.5 + 0.4*cos(t/(7*ms)); on = rand() < 0.5", dt=2 * ms, when="end")
    part.run_regularly("v += 0.02*sign(i - 2)*(1 + hits // 2)**-0.5", dt=1 * ms)
    synapses = b2.Synapses(source, cells, "w : 1", on_pre={"a": "v_post += w", "b": "v_post *= 0.99"})
    synapses.connect(p=0.2, n=2)
    synapses.w = rng.uniform(0, 0.1, len(synapses))
    synapses.b.delay = 1.5 * ms
    synapses.run_regularly("w *= 1 - 0.01*tanh(v_post)", dt=5 * ms)
    return [source, level, cells, part, synapses, b2.SpikeMonitor(cells), b2.EventMonitor(cells, "low")]


NETWORKS = [
    sparse_balanced,
    noisy_adaptive,
    spike_timing_plasticity,
    summed_and_gap_junctions,
    hodgkin_huxley,
    scheduled_and_linked,
]


def build(factory):
    b2.seed(3)
    objects = factory(np.random.default_rng(1))
    network = b2.Network(objects)
    network.store()
    return network, objects


def states(objects):
    groups = [obj for obj in objects if isinstance(obj, b2.Group) and not isinstance(obj, b2.Subgroup)]
    return [group.get_states(units=False) for group in groups]


@pytest.mark.parametrize("factory", NETWORKS)
def test_same_spikes_and_state_as_brian2(factory, feed):
    network, objects = build(factory)
    noise = feed(200_000)
    network.run(120 * ms, namespace={})
    expected = states(objects)
    assert all(obj.num_spikes >= 15 for obj in objects if isinstance(obj, b2.SpikeMonitor))

    network.restore()
    simulator = Simulator(network, dtype="float64", noise=noise)
    for duration in (50.3, 0, 69.7):
        simulator.run(duration * ms, namespace={})

    for ours, theirs in zip(states(objects), expected, strict=True):
        for name, value in theirs.items():
            scale = np.abs(np.asarray(value, float)).max(initial=0)
            np.testing.assert_allclose(ours[name], value, rtol=0, atol=1e-9 * scale, err_msg=name)


@pytest.mark.parametrize("factory", NETWORKS)
def test_float32_stays_close_to_float64(factory, feed):
    network, objects = build(factory)
    noise = feed(200_000)
    (monitor,) = [obj for obj in objects if isinstance(obj, b2.SpikeMonitor)]
    counts = []
    for dtype in ("float64", "float32"):
        network.restore()
        Simulator(network, dtype=dtype, noise=noise).run(120 * ms, namespace={})
        counts.append(np.array(monitor.count))
    assert np.abs(counts[0] - counts[1]).sum() <= 0.03 * counts[0].sum()
