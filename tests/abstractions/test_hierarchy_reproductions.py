"""Hierarchical fits of published data, and the coverage of their intervals. With -s they print figures."""

import numpy as np
import pandas as pd
import pytest

import crosslevel
from crosslevel.abstractions import fit, get_model, simulate_model
from crosslevel.linking.report.commands import page_of
from crosslevel.tasks import get_task

pytestmark = pytest.mark.reproduction
SEED = 2027


def fitted(files, task, models, **options):
    result = crosslevel.fit(files, task, models, method="hierarchical", seed=SEED, progress=False, **options)
    print(result)
    assert result.convergence["converged"].all()
    return result


def rows(table, model):
    table = table[table["model"] == model]
    return table.set_index(table["parameter"] + table["term"].map(lambda term: term and f"[{term}]"))


@pytest.mark.parametrize(
    ("model", "task", "populations"),
    [
        ("q-learning", "bandit", {"alpha": (0.1, 0.5, 0.8), "beta": (2, 8, 0.4)}),
        (
            "ddm",
            "two-choice",
            {"drift": (0.3, 1.8, 0.4), "boundary": (1.1, 2.2, 0.2), "start": (0.4, 0.6, 0.15)}
            | {"non_decision": (0.25, 0.45, 0.2)},
        ),
    ],
)
def test_intervals_cover_the_truth(model, task, populations):
    """Each group's medians are uniform between two values, and its subjects have the spread that follows."""
    rng, declared = np.random.default_rng(SEED), {p.name: p for p in get_model(model).parameters}
    task, covered, groups, size = get_task(task, trials=100), [], 6, 14
    for run in range(10):
        medians = {name: rng.uniform(*ends, groups) for name, (*ends, _) in populations.items()}
        own = {
            name: declared[name].moved(medians[name].repeat(size), rng.normal(0, spread, groups * size))
            for name, (*_, spread) in populations.items()
        }
        trials = simulate_model(model, task, own, groups * size, seed=SEED + run)
        trials["condition"] = (trials["subject"] - 1) // size
        sampler = {"chains": 2, "warmup": 200, "draws": 300, "rounds": 1}
        result = fit(trials, task, model, "hierarchical", sampler=sampler, seed=SEED, progress=False)
        limits = result.to_arviz().posterior.dataset.quantile([0.05, 0.95], ["chain", "draw"])
        for name, (*_, spread) in populations.items():
            truths = {name: medians[name], f"{name} spread": spread, f"subject {name}": own[name]}
            for level, (key, truth) in zip(("group", "spread", "subject"), truths.items(), strict=True):
                low, high = limits[key].to_numpy()
                covered += [(level, name, inside) for inside in (low <= truth) & (truth <= high)]
    table = pd.DataFrame(covered, columns=["level", "parameter", "inside"])
    print(table.pivot_table("inside", "level", "parameter", margins=True).round(3))
    for _, inside in table.groupby("level")["inside"]:
        assert abs(inside.mean() - 0.9) < 0.01 + 3 * np.sqrt(0.09 / len(inside))


def test_a_contrast_of_split_levels_is_within_subjects():
    drifts, task = np.random.default_rng(SEED).normal(1, 0.7, 16), get_task("two-choice", trials=150)
    parts = [
        simulate_model("ddm", task, {"drift": drifts + shift}, 16, SEED + i).assign(cue=cue)
        for i, (cue, shift) in enumerate({"gain/loss": 0, "plain": 0.25}.items())
    ]
    result = fitted(pd.concat(parts).drop(columns="trial"), task, "ddm", split={"drift": "cue"})
    (found,) = result.contrast("drift[cue=plain]", "drift[cue=gain/loss]").itertuples()
    assert 0.05 < found.low < found.high < 0.45  # between subjects, the interval would be twice as wide
    assert "drift[cue=gain|loss]" in result.to_arviz().posterior


def test_a_hierarchical_recovery_that_has_not_converged_says_so_first():
    sampler = {"chains": 2, "warmup": 100, "draws": 50, "rounds": 1}
    result = crosslevel.recover("bandit", "q-learning", subjects=12, method="hierarchical", sampler=sampler)
    assert page_of(result).findings[0].tag == "not converged" and "not converged" in result.notes[0]
    assert (result.summary["correlation"] > 0.5).all()


def test_ahn_three_groups(data, tmp_path):
    files = [data / f"igt/ahn2014_{name}.txt" for name in ("healthy_control", "amphetamine", "heroin")]
    models, options = ["vpp", "pvl-decay", "pvl-delta"], {"columns": {"condition": "file:ahn2014_{}"}}
    result = fitted(
        files, "iowa-gambling", models, checks=["post-hoc", "simulation"], out=tmp_path, **options
    )
    print(result.checks)
    assert result.comparison["model"].tolist() == models
    apart = result.differences.query("parameter == 'loss_aversion' and condition == 'heroin'")
    assert len(apart) == 3 and (apart["probability"] < 0.05).all()


def test_cavanagh_boundary(data):
    result = fitted(data / "conflict/cavanagh2011_theta.csv", "two-choice", "ddm", fixed={"start": 0.5})
    assert 1.79 < rows(result.group, "ddm").loc["boundary", "estimate"] < 2.17


def test_cavanagh_theta_slope_reverses_with_stimulation(data):
    options = {"columns": {"condition": "dbs"}, "formulas": "boundary ~ 0 + conflict / z(theta)"}
    result = fitted(data / "conflict/cavanagh2011_theta.csv", "reward-conflict", "ddm", **options)
    slope = "boundary[conflict=high:z(theta)]"
    each = rows(result.group, "ddm").loc[slope].set_index("condition")["estimate"]
    assert each["0"] > 0 > each["1"] and rows(result.contrasts("1"), "ddm").loc[slope, "low"] > 0


def test_the_rl_ddm_of_hddm(data):
    result = fitted(data / "pst/hddm_rlddm.csv", "probabilistic-selection", ["rl-ddm-one-rate", "rl-ddm"])
    table = rows(result.group, "rl-ddm-one-rate")
    found, alpha = table["mean"], table.loc["alpha", "estimate"]  # HDDM's are means, that of alpha a logit
    assert 1.60 < found["boundary"] < 1.93 and 0.35 < found["non_decision"] < 0.53
    assert 2.70 < found["scale"] < 5.82 and -3.27 < np.log(alpha / (1 - alpha)) < -1.73
    assert result.comparison["model"].iloc[0] == "rl-ddm"


def test_mccoy_loss_learning_is_faster_off_medication(data):
    options = {"columns": {"pair": "Choice", "condition": "Medication"}, "keep": {"Disease": 0}}
    options["recode"] = {"pair": {1: "AB", 3: "CD", 5: "EF"}, "correct": {2: 0}}
    result = fitted(data / "pst/mccoy2019_pd.csv", "probabilistic-selection", "q-gain-loss", **options)
    assert rows(result.contrasts("1"), "q-gain-loss").loc["alpha_loss", "difference"] > 0
