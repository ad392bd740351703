"""The statistics of maps, on synthetic ones whose slopes, bends, confounds and noise are known."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from crosslevel.linking import analysis, sensitivity
from crosslevel.linking.confounds import tell_apart
from crosslevel.linking.emulator import Emulator, skill
from crosslevel.linking.space import Space
from crosslevel.linking.statistics import QUANTITY, simultaneous, summarise
from crosslevel.linking.study import Gates

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NAMES = ["a", "b", "c"]


def design(kind, seed=0):
    """Three factors from 0 to 2."""
    grid = np.array(list(itertools.product([0, 0.5, 1], [0, 0.5, 1], [0, 1])))
    x = stats.qmc.Sobol(3, rng=seed).random(64) if kind == "sampled" else grid
    points = pd.DataFrame(2 * x, pd.Index([f"p{i}" for i in range(len(x))], name="condition"), NAMES)
    return Space(points, np.zeros(3), np.full(3, 2.0), np.zeros(3, bool), kind == "sampled")


def subjects(space, count):
    """Return each subject's index, and its place from -1/2 to 1/2 on each factor."""
    index = pd.MultiIndex.from_product([space.points.index, range(count)], names=["condition", "subject"])
    return index, np.repeat(space.points.to_numpy() / 2 - 0.5, count, axis=0).T


def estimates(values, model="m"):
    long = values.melt(var_name="parameter", ignore_index=False).reset_index()
    return summarise(long.assign(task="t", model=model, term=""))


@pytest.mark.parametrize("kind", ["sampled", "crossed"])
def test_intervals_cover_known_terms_under_skewed_and_unequal_noise(kind):
    space, rng = design(kind), np.random.default_rng(0)
    index, (a, b, c) = subjects(space, 4)
    mean = 5 + 2 * a - b + 0.7 * (1 - 4 * a**2) + 1.5 * b * c
    noise = np.exp(1.5 * a)[:, None] * stats.gamma(8).rvs((len(a), 60), rng) / 8**0.5
    mean = mean - np.exp(1.5 * a) * 8**0.5
    found = sensitivity.effects(
        estimates(pd.DataFrame(mean[:, None] + noise, index).rename(columns=str)), space
    )
    known = {"slope a": 2, "slope b": -1, "curvature a": 0.7, "interaction bc": 1.5}
    truth = (found.kind + " " + found.manipulation + found.other).map(known).fillna(0)
    assert 0.93 < truth.between(found.low, found.high).mean() < 0.985
    assert ("curvature c" in set(found.kind + " " + found.manipulation)) == (kind == "sampled")
    lines = sensitivity.slopes(found, space).groupby("manipulation").slope.mean()
    assert lines.to_numpy() == pytest.approx([1, -0.5, 0], abs=0.06)


@pytest.mark.reproduction
def test_what_a_quadratic_misses_is_not_put_down_to_an_idle_factor():
    rng, claims = np.random.default_rng(1), []
    for seed in range(25):
        space = design("sampled", seed)
        index, (a, b, _) = subjects(space, 2)
        values = pd.DataFrame({"y": np.sin(9 * a) * np.cos(7 * b) + 0.01 * rng.normal(size=len(a))}, index)
        found = sensitivity.effects(estimates(values), space).query("manipulation == 'c' or other == 'c'")
        claims += list(found.low * found.high > 0)
    assert np.mean(claims) < 0.08


def test_verdicts_follow_margins_bends_and_gates():
    space, rng = design("sampled"), np.random.default_rng(2)
    index, (a, b, c) = subjects(space, 4)
    values = pd.DataFrame({"rising": 3 * a, "crossing": 12 * b * c, "lost": 3 * b}, index)
    table = estimates(values + 0.3 * rng.normal(size=values.shape))
    recovery = table[QUANTITY].drop_duplicates().assign(margin=0.5, recovery_gain=1.0, at_bound=False)
    recovery["recovery"] = [0.9, 0.9, 0.3]
    groups = pd.DataFrame({"condition": space.points.index, "task": "t", "model": "m", "converged": 1.0})
    groups = groups.assign(n_subjects=4, n_unhealthy=0, chance_log_likelihood=-100.0, aic=150.0)
    sweeps = {name: space.points[name].to_dict() for name in NAMES}

    def conclude(groups):
        return analysis.conclude(table, groups, recovery, {"m": {}}, sweeps, Gates(), space=space)

    found = conclude(groups)
    assert found["links"].groupby("parameter").verdict.agg(list).to_dict() == {
        "rising": ["shared", "none", "none"],
        "crossing": ["none", "unresolved", "unresolved"],
        "lost": ["unresolved"] * 3,
    }
    present = found["interactions"].query("verdict == 'present'")
    assert present[["parameter", "manipulation", "other"]].to_numpy().tolist() == [["crossing", "b", "c"]]
    # The model is no better than chance at the top of one range.
    found = conclude(groups.assign(aic=np.where(space.points.a > 1.55, 210.0, 150.0)))
    assert set(found["links"].query("manipulation == 'a'").reason) == {"no better than chance in some group"}
    assert found["links"].set_index(["manipulation", "parameter"]).verdict["b", "rising"] == "none"


def test_a_lost_cell_leaves_unknown_only_the_terms_that_needed_it():
    space = design("crossed")
    index, (a, b, _) = subjects(space, 3)
    values = pd.DataFrame({"y": a + b + np.random.default_rng(3).normal(size=len(a))}, index)
    found = sensitivity.effects(estimates(values[a < 0.5]), space)
    unknown = found[found["size"].isna()]
    assert {"slope a", "curvature a"} <= set(unknown.kind + " " + unknown.manipulation)
    assert found.query("kind == 'interaction'")["size"].notna().all()


def behaviour(space, signatures, count, rng):
    """Measures whose whitened slopes are `signatures`, mixed so that their noise is strongly correlated."""
    index, x = subjects(space, count)
    white = x.T @ signatures + rng.normal(size=(len(index), signatures.shape[1]))
    mixed = white @ (np.eye(signatures.shape[1]) + 0.8) * 10.0 ** np.arange(signatures.shape[1])
    return pd.DataFrame(mixed, index).assign(constant=0.1, restated=mixed[:, 0] - mixed[:, 1])


@pytest.mark.parametrize(("kind", "count"), [("sampled", 6), ("crossed", 12)])
def test_confounded_mechanisms_are_found_behind_correlated_noise(kind, count):
    space, rng = design(kind), np.random.default_rng(4)
    signatures = np.array([[6.0, 0, 0, 0, 0], [-3, 0, 0, 0, 0], [2.4, 3.2, 0, 0, 0]])
    found = tell_apart(behaviour(space, signatures, count, rng), space, rng, draws=200)
    assert list(found["confounds"].verdict) == ["confounded", "distinct", "distinct"]
    assert found["confounds"].cosine.to_numpy() == pytest.approx([-1, 0.6, -0.6], abs=0.12)
    assert found["visibility"].visibility.to_numpy() == pytest.approx([6, 3, 4], rel=0.15)
    assert found["visibility"].unique_low[1] == 0 < found["visibility"].unique_low[2]
    assert found["confounds"].apart.to_numpy() == pytest.approx([0, 3.2, 2.4], abs=0.6)
    least = found["combinations"].query("combination == 1")
    assert least.weight.to_numpy() == pytest.approx(np.array([1, 2, 0]) / 5**0.5, abs=0.1)
    assert least.low.iloc[0] == 0 and least.stability.iloc[0] > 0.95


def test_noise_alone_is_not_visible_and_too_few_subjects_give_no_answer():
    space, rng = design("sampled"), np.random.default_rng(5)
    runs = [tell_apart(behaviour(space, np.zeros((3, 8)), 2, rng), space, rng, draws=60) for _ in range(12)]
    assert np.mean([run["visibility"].low > 0 for run in runs]) < 0.06
    assert {verdict for run in runs for verdict in run["confounds"].verdict} == {"unresolved"}
    assert all((run["combinations"].high > 0).all() for run in runs)  # nothing is proved invisible
    few = pd.DataFrame(rng.normal(size=(36, 15)), subjects(design("crossed"), 2)[0])
    assert tell_apart(few, design("crossed"), rng)["visibility"].empty


def test_the_emulator_nears_the_ceiling_and_knows_its_errors():
    space, rng = design("sampled"), np.random.default_rng(6)
    index, x = subjects(space, 6)

    def truth(a, b, c):
        return np.sin(4 * a) + 3 * b * c

    noise = 0.7 * np.exp(x[2]) * rng.normal(size=(2, len(index)))
    values = pd.DataFrame({"signal": truth(*x) + noise[0], "noise": noise[1]}, index)
    emulator = Emulator.of_subjects(space, values)
    signal, null = (skill(emulator.held_out(name)) for name in values)
    means = values.signal.groupby("condition", sort=False).mean()
    best = 1 - np.mean((means - truth(*x[:, ::6])) ** 2) / means.var()
    assert signal["ceiling"] == pytest.approx(best, abs=0.05) and best - 0.12 < signal["r2"] < best + 0.02
    assert null["r2"] < 0.05 and null["ceiling"] < 0.35 and signal["coverage"] > 0.85

    fresh = rng.random((500, 3))
    mean, se, spread = (part[:, 0] for part in emulator.moments(fresh))
    assert np.mean(np.abs(mean - truth(*fresh.T - 0.5)) < 1.96 * se) > 0.88
    assert np.median(np.abs(np.log(spread / (0.7 * np.exp(fresh[:, 2] - 0.5))))) < 0.12
    assert emulator.residuals(values).std().to_numpy() == pytest.approx(1, abs=0.12)


@pytest.mark.reproduction
@pytest.mark.parametrize("kind", ["sampled", "crossed"])
def test_few_null_maps_make_any_claim(kind):
    """400 maps of two quantities, with skewed noise that grows 4.5-fold along one factor."""
    space, rng = design(kind), np.random.default_rng(7)
    index, (a, _, _) = subjects(space, 4)
    noise = np.exp(1.5 * a)[:, None] * (rng.gamma(8, size=(len(a), 800)) - 8)
    found = sensitivity.effects(estimates(pd.DataFrame(noise, index).rename(columns=str)), space)
    print(kind, "coverage", (found.low * found.high < 0).mean())
    for _, family in found.groupby(found.kind == "slope"):
        claims = simultaneous(family, "size", len(family) // 400).moves
        false = claims.groupby(family.parameter.astype(int) // 2).any()
        print(kind, "maps with a false claim", false.mean())
        assert stats.binomtest(int(false.sum()), 400, 0.05, "greater").pvalue > 0.01


@pytest.mark.reproduction
@pytest.mark.parametrize(("kind", "count"), [("sampled", 3), ("crossed", 6)])
def test_intervals_cover_known_visibilities_and_cosines(kind, count):
    space, rng, covered = design(kind), np.random.default_rng(8), []
    signatures = np.pad([[3.0, 0], [-2, 0], [1.2, 1.6]], [(0, 0), (0, 8)])
    truth = {
        "visibility": [3, 2, 2],
        "confounds": [-1, 0.6, -0.6],
        "combinations": np.repeat(np.r_[0, np.linalg.svdvals(signatures)[1::-1]], 3),
    }
    for _ in range(50):
        run = tell_apart(behaviour(space, signatures, count, rng), space, rng, draws=150)
        covered.append({n: np.mean((run[n].low <= v) & (v <= run[n].high)) for n, v in truth.items()})
    print(kind, rates := pd.DataFrame(covered).mean())
    assert (rates > 0.9).all()
