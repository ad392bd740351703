"""Diffusion densities, omissions and samples, against closed forms, fine-step simulation and PyDDM."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from crosslevel.abstractions import get_model
from crosslevel.abstractions.backend import load_jax

TIMES = np.geomspace(1e-4, 100, 4001)
PLAIN = {"drift": 1.0, "boundary": 2.0, "start": 0.5, "non_decision": 0.0, "sv": 0.0}
FULL = {"drift": 1.2, "boundary": 1.4, "start": 0.4, "non_decision": 0.3, "sv": 1.0, "sz": 0.4, "st": 0.25}
SURGE = {"drift": 0.8, "boundary": 1.0, "start": 0.4, "non_decision": 0.2, "sv": 0.6}
SURGE |= {"surge": 2.0, "surge_decay": 0.3}
CASES = [("ddm", FULL), ("ddm-collapsing", SURGE)]
QUICK = settings(max_examples=25, derandomize=True, deadline=None)
SHAPES = {"drift": st.floats(-5, 5), "boundary": st.floats(0.4, 3), "start": st.floats(0.15, 0.85)}


@functools.cache
def compiled(name, method):
    def function(values, *inputs):
        return getattr(get_model(name), method)(SimpleNamespace(**{"sz": 0.0, "st": 0.0} | values), *inputs)

    return load_jax().jit(
        lambda values, *inputs: load_jax().vmap(functools.partial(function, values))(*inputs)
    )


def call(name, method, values, *inputs):
    with load_jax().enable_x64(True):
        return np.array(compiled(name, method)({k: float(v) for k, v in values.items()}, *inputs))


def densities(name, values, times=TIMES):
    """Return the density at the lower bound and at the upper."""
    trials = {"rt": np.tile(np.resize(times, len(TIMES)), 2), "upper": np.repeat([0.0, 1.0], len(TIMES))}
    return np.exp(call(name, "log_density", values, trials)).reshape(2, -1)[:, : len(times)]


def cumulative(heights, times=TIMES):
    return integrate.cumulative_simpson(heights, x=times, initial=0)


def by_images(t, drift, boundary, start):
    """Return the lower bound's density from 201 images."""
    places = boundary * (start + 2 * np.arange(-100, 101))[:, None]
    total = (places * np.exp(-(places**2) / (2 * t))).sum(axis=0) / np.sqrt(2 * np.pi * t**3)
    return total * np.exp(-drift * boundary * start - drift**2 * t / 2)


def euler(p, count, rng, step=0.001):
    """Return response times, negative at the lower bound. Brownian bridges catch crossings within steps."""

    def height(t):
        return (p["boundary"] + p.get("surge", 0) * np.exp(-t / p.get("surge_decay", 1))) / 2

    x = p["boundary"] * (p["start"] - 0.5 + p.get("sz", 0) * rng.uniform(-0.5, 0.5, count))
    drift, t, ended = rng.normal(p["drift"], p["sv"], count), 0.0, []
    while len(x):
        new = x + drift * step + np.sqrt(step) * rng.normal(size=len(x))
        room = (height(t) - np.abs(x)) * (height(t + step) - np.abs(new))
        out = 2 * room / step < rng.exponential(size=len(x))
        delay = p["non_decision"] + p.get("st", 0) * rng.uniform(-0.5, 0.5, out.sum())
        ended.append(np.sign(new[out]) * (t + step / 2 + delay))
        x, drift, t = new[~out], drift[~out], t + step
    return np.concatenate(ended)


def signed_cdf(name, values):
    """Return the distribution function of response times that are negative at the lower bound."""
    lower, upper = cumulative(densities(name, values))
    return lambda x: lower[-1] + np.where(x < 0, -np.interp(-x, TIMES, lower), np.interp(x, TIMES, upper))


@pytest.mark.parametrize(("name", "more"), [("ddm", {}), ("ddm-collapsing", {"surge": 0, "surge_decay": 1})])
def test_reference_values(name, more):
    tolerance = 2e-4 if more else 1e-5
    assert densities(name, PLAIN | more, [0.5]).ravel() == pytest.approx([0.11881, 0.87790], abs=1e-5)
    heights = densities(name, PLAIN | more)
    assert cumulative(heights)[1, -1] == pytest.approx(0.88080, abs=tolerance)
    assert cumulative(heights * TIMES)[:, -1].sum() == pytest.approx(0.76159, abs=tolerance)
    heights = densities(name, PLAIN | more | {"sv": 1})
    shares = cumulative(heights)[:, -1]
    assert shares[1] == pytest.approx(0.7752, abs=1e-4)
    assert cumulative(heights * TIMES)[:, -1] / shares == pytest.approx([0.875, 0.681], abs=1e-3)


@QUICK
@given(st.fixed_dictionaries(SHAPES))
def test_fixed_bounds_agree_with_a_long_series_and_the_closed_form(p):
    times = p["boundary"] ** 2 * np.geomspace(0.005, 2, 50)
    expected = [by_images(times, **p), by_images(times, -p["drift"], p["boundary"], 1 - p["start"])]
    np.testing.assert_allclose(densities("ddm", PLAIN | p, times), expected, rtol=1e-9)
    pull = -2 * p["boundary"] * (p["drift"] if abs(p["drift"]) > 1e-9 else 1e-9)
    upper = np.expm1(pull * p["start"]) / np.expm1(pull)
    assert cumulative(densities("ddm", PLAIN | p))[:, -1] == pytest.approx([1 - upper, upper], abs=1e-6)


@QUICK
@given(st.fixed_dictionaries(SHAPES | {"surge": st.floats(0, 4), "surge_decay": st.floats(0.05, 1.5)}))
def test_collapsing_bounds_integrate_to_one(p):
    assert cumulative(densities("ddm-collapsing", PLAIN | p))[:, -1].sum() == pytest.approx(1, abs=2e-3)


@QUICK
@given(
    st.fixed_dictionaries(SHAPES | {"sv": st.floats(0, 2), "sz": st.floats(0, 0.25), "st": st.floats(0, 0.5)})
)
def test_the_full_model_integrates_to_one(p):
    edges = FULL["non_decision"] + np.array([[-0.5], [0.5]]) * p["st"]  # the density turns sharply after each
    times = np.sort((edges + TIMES[1::2]).ravel())
    assert np.trapezoid(densities("ddm", FULL | p, times), times).sum() == pytest.approx(1, abs=2e-4)


@pytest.mark.parametrize(("name", "values"), CASES)
def test_densities_agree_with_fine_step_simulation(name, values):
    times, rival = euler(values, 40_000, np.random.default_rng(0)), values | {"sv": 0}
    assert stats.kstest(times, signed_cdf(name, values)).pvalue > 0.001
    assert stats.kstest(times, signed_cdf(name, rival)).pvalue < 1e-6  # the test has the power to object


@pytest.mark.parametrize(("name", "values"), CASES)
def test_samples_have_the_distribution_of_the_density(name, values):
    uniforms = stats.qmc.Sobol(3, seed=0).random(2**14)
    upper, rt = call(name, "sample", values, {}, uniforms)
    assert stats.kstest(np.where(upper, rt, -rt), signed_cdf(name, values)).statistic < 0.002


@pytest.mark.parametrize(("name", "values"), [*CASES, ("ddm-go-nogo", PLAIN | {"drift": -0.5, "sv": 1})])
def test_an_omission_has_the_probability_that_responses_leave(name, values):
    deadlines = np.array([0.1, 0.4, 0.8, 1.5, 3.0])
    lower, upper = cumulative(densities(name.removesuffix("-go-nogo"), values))
    left = 1 - np.interp(deadlines, TIMES, upper if name == "ddm-go-nogo" else lower + upper)
    assert np.exp(call(name, "log_omission", values, {"deadline": deadlines})) == pytest.approx(
        left, abs=2e-4
    )


def test_a_rare_omission_keeps_its_precision():
    rate = 1 / 2 + np.pi**2 / 8  # of the slowest mode, which is all that is left after 20 s
    found = call("ddm", "log_omission", PLAIN, {"deadline": np.array([20.0])})
    assert found == pytest.approx(np.log(np.pi / 2 * np.cosh(1) / rate) - 20 * rate, abs=1e-6)


@pytest.mark.parametrize(("name", "surge", "distance"), [("ddm", 0, 1e-4), ("ddm-collapsing", 1.5, 0.01)])
def test_densities_agree_with_pyddm(name, surge, distance):
    """PyDDM solves a moving bound on a grid, to first order in the step."""
    pyddm = pytest.importorskip("pyddm", reason="install the extra bench or dev")
    bound = (lambda t: (1.2 + surge * np.exp(-t / 0.3)) / 2) if surge else 0.6
    place = 0.12 / (0.6 + surge / 2)  # from the middle, as a share of the first height
    steps = {"dx": 0.002, "dt": 0.001, "T_dur": 3}
    model = pyddm.gddm(drift=1.0, bound=bound, starting_position=place, mixture_coef=0, **steps)
    solution, values = model.solve(), PLAIN | {"boundary": 1.2, "start": 0.6}
    values |= {"surge": surge, "surge_decay": 0.3} if surge else {}
    difference = densities(name, values, model.t_domain()) - [solution.pdf("error"), solution.pdf("correct")]
    assert np.abs(difference).sum() * steps["dt"] < distance


def test_the_threshold_is_the_mean_separation_in_the_window():
    model, times = get_model("ddm-collapsing"), np.linspace(0.2, 0.9, 701)
    gaps = model.separation(SURGE, times)
    assert gaps[[0, 300]] == pytest.approx([3, 1 + 2 / np.e])
    assert model.derived[0].compute(1.0, 2.0, 0.3, 0.7) == pytest.approx(
        integrate.simpson(gaps, x=times) / 0.7
    )
    np.testing.assert_array_equal(get_model("ddm").separation(FULL, np.array([0.29, 0.31])), [np.nan, 1.4])
