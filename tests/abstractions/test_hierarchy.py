"""Hierarchical fits, against a model whose posterior can be integrated, and against ArviZ."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import crosslevel
from crosslevel.abstractions import Free, Model, fit, simulate_model
from crosslevel.abstractions.backend import load_jax
from crosslevel.abstractions.design import Design
from crosslevel.abstractions.hierarchy import loo, sampler, tables
from crosslevel.abstractions.hierarchy.density import Density
from crosslevel.abstractions.hierarchy.diagnostics import Convergence, Mixing
from crosslevel.abstractions.hierarchy.population import Hyper, Population, Shape
from crosslevel.abstractions.options import Options
from crosslevel.core.errors import InputError
from crosslevel.linking.report.commands import page_of
from crosslevel.tasks import get_task

NOISE = 0.8


class Line(Model):
    """A regression of `y` on `x` and `w`, so that everything is normal once the spreads are known."""

    parameters = tuple(Free(name, 0.0, margin=0.1, prior_sd=1.0) for name in ("level", "gain", "tilt"))
    independent = True

    def encode(self, task, trials):
        columns = {name: trials[name].to_numpy(float) for name in ("x", "w", "y")}
        return columns | {"observed": np.ones(len(trials), bool)}

    def step(self, p, state, trial):
        error = trial["y"] - p.level - p.gain * trial["x"] - p.tilt * trial["w"]
        return state, -((error / NOISE) ** 2) / 2 - np.log(NOISE * np.sqrt(2 * np.pi)), {}


def lines():
    """Seven people, of whom four are in both conditions, with unequal numbers of trials."""
    rng, rows = np.random.default_rng(0), []
    for person, conditions in enumerate([["off", "<b>on"]] * 4 + [["off"], ["<b>on"], ["<b>on"]]):
        age, level, gain = rng.normal(size=3)
        for condition in conditions:
            x, w = rng.normal(0.5, 1, (2, 3 + person % 3))
            y = level + age / 2 + (condition != "off") + gain * x + w / 2 + rng.normal(0, NOISE, len(x))
            own = {"subject": f"00{person}", "condition": condition, "age": 50 + 10 * age}
            rows.append(pd.DataFrame(own | {"x": x, "w": w, "y": y, "choice": 1, "rt": 0.5}))
    return pd.concat(rows, ignore_index=True)


def integrated(trials, count=30_000):
    """Return posterior means and deviations, weighting prior draws of the spreads by the normal marginal."""
    rng, on = np.random.default_rng(1), (trials["condition"] != "off").to_numpy(int)
    spread, rho = abs(rng.normal(size=(count, 2, 2))), rng.uniform(-1, 1, (count, 2))
    ages = trials.groupby(["subject", "condition"])["age"].first()
    age, cells = ((trials["age"] - ages.mean()) / ages.std()).to_numpy(), np.eye(2)[on]
    x, w, y = (trials[name].to_numpy() for name in "xwy")
    fixed = np.column_stack([cells, cells * x[:, None], cells * w[:, None], age / 2])
    person = (trials["subject"].to_numpy()[:, None] == trials["subject"].to_numpy()) * 1.0
    weights, means, variances = [], [], []
    for part in np.array_split(np.arange(count), 30):
        covariance = NOISE**2 * np.eye(len(y)) + fixed @ fixed.T
        for k, regressor in enumerate((np.ones(len(y)), x)):
            size = spread[part, k][:, on] * regressor
            alike = np.where(on[:, None] == on, 1, rho[part, k, None, None])
            covariance = covariance + size[:, :, None] * size[:, None] * person * alike
        solved = np.linalg.solve(covariance, np.column_stack([y, fixed]))
        weights.append(-(solved[..., 0] @ y + np.linalg.slogdet(covariance)[1]) / 2)
        means.append(solved[..., 0] @ fixed)
        variances.append(1 - (fixed * solved[..., 1:]).sum(axis=1))
    weights = np.exp(np.concatenate(weights) - np.concatenate(weights).max())
    values = np.hstack([np.concatenate(means) * [*[1] * 6, 0.5], spread.reshape(count, 4), rho])
    within = np.pad(np.concatenate(variances) * [*[1] * 6, 0.25], ((0, 0), (0, 6)))
    mean = np.average(values, axis=0, weights=weights)
    return mean, np.sqrt(np.average((values - mean) ** 2 + within, axis=0, weights=weights))


def fit_lines(**options):
    options = {"shared": "tilt", "covariates": "level=age", "progress": False, "jobs": 1} | options
    return crosslevel.fit(lines(), "two-choice", Line, method="hierarchical", **options)


def with_sweeps(count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampler, "_SHORT_PATH", -100)
        patch.setattr(sampler, "_MOST_SWEEPS", count)
        return fit_lines(sampler={"warmup": 150, "draws": 600})


@pytest.fixture(scope="module")
def result():
    return with_sweeps(0)


def test_the_posterior_is_the_integrated_one_with_and_without_sweeps(result):
    draws = [each.to_arviz().posterior for each in (result, with_sweeps(6))]
    names = ["level", "gain", "tilt", "level slope on z(age)", "level spread", "gain spread"]
    names += ["level correlation", "gain correlation"]
    mean, deviation = integrated(lines())
    for each in draws:
        found = np.hstack([each[name].to_numpy().reshape(4 * each.sizes["draw"], -1) for name in names])
        assert abs((found.mean(axis=0) - mean) / deviation).max() < 0.15
        assert found.std(axis=0) == pytest.approx(deviation, rel=0.1)


def test_the_tables_are_those_of_the_draws(result):
    draws = result.to_arviz().posterior
    level = draws["level"].to_numpy().reshape(-1, 2)
    row = result.differences.set_index("parameter").loc["level"]
    assert (row["condition"], row["reference"], row["paired"], row["n_subjects"]) == ("<b>on", "off", True, 7)
    assert [row["low"], row["high"]] == pytest.approx(np.quantile(level[:, 1] - level[:, 0], [0.025, 0.975]))
    assert row["probability"] == (level[:, 1] > level[:, 0]).mean()
    assert result.contrasts("<b>on")["difference"].tolist() == pytest.approx(
        -result.differences["difference"]
    )
    apart = (draws["level"] - draws["gain"]).median(["chain", "draw"])
    assert result.contrast("level", "gain")["difference"].tolist() == pytest.approx(apart.to_numpy())
    table = result.parameters.query("parameter == 'gain'")
    own, groups = table.dropna(subset="subject"), table[table["subject"].isna()]
    assert own["estimate"].tolist() == pytest.approx(
        draws["subject gain"].median(["chain", "draw"]).to_numpy()
    )
    assert groups["estimate"].tolist() == pytest.approx(draws["gain"].median(["chain", "draw"]).to_numpy())
    assert len(result.parameters.query("parameter == 'tilt'")) == 2 and "000" in set(own["subject"])


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_arviz_finds_the_same_diagnostics_and_leave_one_out(result):
    import arviz_stats

    tree = result.to_arviz(log_likelihood=True)
    row = result.diagnostics.query("parameter == 'gain' and statistic == 'spread'")
    assert row["r_hat"].tolist() == pytest.approx(arviz_stats.rhat(tree)["gain spread"].to_numpy())
    assert result.convergence["converged"].all() and not result.warnings
    theirs, ours = arviz_stats.loo(tree), result.comparison.iloc[0]
    assert ours["elpd_loo"] == pytest.approx(theirs.elpd, abs=2) and ours["p_loo"] == pytest.approx(
        theirs.p, abs=2
    )
    trials, draws = result.trials, tree.posterior.isel(chain=1, draw=5)
    first = trials.iloc[int(tree.log_likelihood["row"][0])].filter([*"xwy"]).astype(float)
    mean = draws["subject level"][0] + draws["subject gain"][0] * first["x"] + draws["tilt"][0] * first["w"]
    found = float(tree.log_likelihood["response"][1, 5, 0])
    assert found == pytest.approx(stats.norm.logpdf(first["y"], float(mean), NOISE))


def test_the_mean_of_a_positive_parameter_is_the_lognormal_one(result, monkeypatch):
    posterior = result.solutions["Line"]
    design, hyper = posterior.estimator.likelihood.design, posterior.hyper
    terms = [replace(t, parameter=Free(t.key, 1.0, 0, margin=0.1, prior_sd=1.0)) for t in design.free]
    monkeypatch.setattr(design, "free", terms)
    expected = np.median(np.exp(hyper.mean[..., 1] + hyper.spread[..., 0] ** 2 / 2), axis=(0, 1))
    assert tables.group(posterior).query("parameter == 'level'")["mean"].tolist() == pytest.approx(expected)


def test_leave_one_out_has_its_closed_form():
    rng = np.random.default_rng(0)
    y = np.append(rng.normal(size=11), 3.5)
    draws = rng.normal(y.mean(), 12**-0.5, 20_000)
    score = loo.pointwise(stats.norm.logpdf(y, draws[:, None]))[0]
    assert score == pytest.approx(stats.norm.logpdf(y, (y.sum() - y) / 11, np.sqrt(12 / 11)), abs=0.05)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.floats(-0.45, 0.95))
def test_conditions_are_equally_correlated_within_a_subject(seed, rho):
    rng, density = np.random.default_rng(seed), Density(None, None, (), (), Shape(3, 0, 1, 3, 0))
    hyper = Hyper(rng.normal(size=(3, 1)), rng.uniform(0.2, 2, (3, 1)), np.array([rho]), np.zeros(0))
    condition, z = np.array([0, 1, 2, 2, 0]), rng.normal(size=(5, 1))
    data = {"condition": condition, "grid": np.array([[0, 3], [1, 4], [2, -1]])}
    with load_jax().enable_x64(True):
        found = np.array(density.log_population(hyper, z, data | {"covariates": z[:, :0], "moves": z[:0]}))
    for value, units in zip(found[:, 0], ([0, 1, 2], [3, 4]), strict=True):
        mean, spread = hyper.mean[condition[units], 0], hyper.spread[condition[units], 0]
        covariance = np.outer(spread, spread) * (rho + (1 - rho) * np.eye(len(units)))
        expected = stats.multivariate_normal.logpdf(z[units, 0], mean, covariance)
        assert value == pytest.approx(expected + len(units) * np.log(2 * np.pi) / 2)


def test_the_spreads_of_split_levels_follow_from_their_average_and_contrasts():
    trials, task, rng = lines(), get_task("two-choice"), np.random.default_rng(0)
    trials["part"] = np.arange(len(trials)) % 3
    design = Design(Line(), Options({}, ["tilt"], {"gain": "part"}, False), task, trials)
    population = Population(design, trials, ["gain[part=1]=age"])
    hyper = Hyper(rng.normal(size=(2, 5)), rng.uniform(0.2, 2, (2, 4)), rng.uniform(-1, 1, 4), np.zeros(1))
    first, noise = rng.normal(size=(2, 200_000, 4))
    second = hyper.correlation * first + np.sqrt(1 - hyper.correlation**2) * noise
    z = (np.stack([first, second]) * hyper.spread[:, None]) @ population.basis[1:, 1:]
    found = population.of_terms(hyper)
    assert found.spread == pytest.approx(z.std(axis=1), rel=0.01)
    assert found.correlation == pytest.approx(stats.pearsonr(*z).statistic, abs=0.01)
    assert (population.arrays["moves"] @ population.basis[1:, 1:])[0] == pytest.approx([0, 0, 1, 0])


@pytest.mark.filterwarnings("ignore:A figure could not be drawn")  # the regression cannot do a task
def test_a_run_that_has_not_converged_says_so_first(tmp_path, capsys):
    short = {"chains": 2, "warmup": 100, "draws": 50, "rounds": 1}
    result = fit_lines(sampler=short, out=tmp_path)
    assert "has not converged" in result.notes[0] and "--sampler draws=100" in result.notes[0]
    assert not result.fits["converged"].any() and repr(result).startswith(
        "Line: The sampler has not converged"
    )
    judged = result.judge("cross-validation", progress=False)
    assert judged.notes[0] == result.notes[0] and len(judged.cross_validation) == 11
    assert judged.cross_validation["elpd"].sum() == pytest.approx(result.comparison["elpd_loo"].item())
    page = page_of(result)
    assert page.findings[0].tag == "not converged"
    page.show()
    printed = capsys.readouterr().out
    assert printed.index("has not converged") < printed.index("ELPD")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;on" in report and "<b>on" not in report
    assert len(pd.read_csv(tmp_path / "posterior.csv")) == 2 * 50 * 3 * 2
    pd.testing.assert_frame_equal(fit_lines(sampler=short, jobs=2).parameters, result.parameters)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("apart", "disagree on the mean"),
        ("sticky", "effective draws"),
        ("subject", "first: b"),
        ("diverged", "biases"),
    ],
)
def test_each_fault_of_the_chains_is_caught(fault, words):
    rng = np.random.default_rng(0)
    group, subjects = rng.normal(size=(4, 1000, 1)), rng.normal(size=(4, 1000, 2, 1))
    figures = {"diverging": np.zeros((4, 1000), bool), "tree_depth": np.ones((4, 1000))}
    assert Convergence(Mixing.of(group), Mixing.of(subjects), figures, 8).converged
    group[0] += fault == "apart"
    subjects[0, :, 1] += 2 * (fault == "subject")
    figures["diverging"][:, :20] = fault == "diverged"
    group = group[:, :50].repeat(20, axis=1) if fault == "sticky" else group
    found = Convergence(Mixing.of(group), Mixing.of(subjects), figures, 8)
    assert not found.converged and words in " ".join(found.advice(["the mean"], ["a", "b"]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"covariates": "x"}, "varies within subject"),
        ({"covariates": "agee"}, "Did you mean 'age'"),
        ({"covariates": "rt"}, "does not vary within any condition"),
        ({"covariates": "tilt=age"}, "do not share it"),
        ({"covariates": "levle=age"}, "Did you mean 'level'"),
        ({"sampler": {"chain": 2}}, "Did you mean 'chains'"),
        ({"sampler": {"draws": 100_000, "rounds": 100}}, "the limit is"),
        ({"fixed": {"level": 0, "gain": 0, "tilt": 0}}, "nothing to sample"),
    ],
)
def test_bad_requests_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        fit_lines(**options)


def test_only_smooth_models_and_the_right_method_are_taken():
    with pytest.raises(InputError, match="Add --method hierarchical"):
        fit(lines(), "two-choice", Line, covariates="age")
    with pytest.raises(InputError, match="needs a smooth one"):
        fit(simulate_model("c-ts", "task-sets"), "task-sets", "c-ts", "hierarchical")
