"""A race's densities against adaptive quadrature and against its own runs."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from crosslevel.abstractions.backend import batched
from crosslevel.abstractions.race import Race, Unit

SIZE = 4000
UNITS = st.tuples(st.floats(2, 9), st.floats(0.7, 2), st.floats(0, 0.3), st.sampled_from([1.0, 0.8]))


def compiled(stop, saccades):
    def evaluate(units, time, u):
        early = Unit(8.0, 5.0, 0.0, 0.2) if saccades else None
        race = Race(*(Unit(*unit) for unit in units[: 2 + stop]), spared=saccades, early=early)
        return race.density(1, time), race.density(0, time), race.silent(time), race.run(u)

    return batched(evaluate)


RACES = {kind: compiled(*kind) for kind in [(False, False), (True, False), (True, True)]}


def running(unit, t):
    rate, spread, onset, chance = unit
    return 1 - chance * stats.norm.sf(1 / (t - onset), rate, spread) if t > onset else 1.0


@pytest.mark.parametrize("kind", RACES)
@settings(max_examples=8, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.tuples(UNITS, UNITS, UNITS), st.integers(0, 1000))
def test_densities_silence_and_runs_tell_one_story(kind, units, seed):
    times, u = np.linspace(0, 1.2, SIZE), np.random.default_rng(seed).random((SIZE, 4))
    upper, lower, silent, (choice, rt) = RACES[kind](np.tile(units, (SIZE, 1, 1)), times, u)
    by = [integrate.cumulative_simpson(density, x=times, initial=0) for density in (lower, upper)]
    assert by[0] + by[1] + silent == pytest.approx(np.ones(SIZE), abs=1e-3)
    for response in (0, 1):
        simulated = np.searchsorted(np.sort(rt[choice == response]), times) / SIZE
        assert np.abs(simulated - by[response]).max() < 2.2 / SIZE**0.5  # Kolmogorov's limit at p = 0.0001


@pytest.mark.parametrize("time", [0.3, 0.5, 1.0, np.inf])
def test_the_chance_of_stopping_is_that_of_adaptive_quadrature(time):
    units = [(2.2, 0.5, 0.06, 1.0), (1.0, 0.5, 0.06, 1.0), (5.0, 1.2, 0.25, 0.9)]

    def waiting(t):
        return running(units[0], t) * running(units[1], t)

    def given_rate(rate):
        return stats.norm.pdf(rate, 5, 1.2) * waiting(min(time, 0.25 + 1 / rate) if rate > 0 else time)

    stopped = integrate.quad(given_rate, -5, 25, points=[0, 1 / (time - 0.25), 5])[0]
    found = RACES[True, False](np.tile(units, (SIZE, 1, 1)), np.full(SIZE, time), np.full((SIZE, 4), 0.5))[2]
    assert found[0] == pytest.approx(0.9 * stopped + 0.1 * waiting(time), abs=1e-4)
