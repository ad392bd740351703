"""`plan`, on studies of a toy learner."""

import json

import numpy as np
import pandas as pd
import pytest

import crosslevel
from crosslevel.cli import main
from crosslevel.core.errors import InputError
from crosslevel.core.seeds import stream
from crosslevel.core.tables import read_table, write_table
from crosslevel.linking import behaviour, groups
from crosslevel.linking.plan import _Guesser
from crosslevel.linking.planning import sessions
from crosslevel.linking.planning.manipulation import Manipulation
from crosslevel.linking.planning.sessions import Length
from crosslevel.linking.planning.source import Source
from crosslevel.linking.results import SimulationResult
from crosslevel.tasks import TASKS, get_task

QUIET = {"progress": False, "jobs": 1}


def made(tasks, accuracy, subjects=20, **settings):
    """A study whose subjects are right with the chance that `accuracy` gives for each task and condition."""
    rng, parts = np.random.default_rng(0), []
    for (label, condition), chance in accuracy.items():
        task = tasks[label]
        cells = pd.MultiIndex.from_product(
            [map(str, range(subjects)), range(1, task.settings["trials"] + 1)], names=["subject", "trial"]
        ).to_frame(index=False)
        right = rng.random(len(cells)) < chance
        answers = {
            "choice": np.where(right, "1", "2"),
            "reward": 1.0 * (rng.random(len(cells)) < 0.2 + 0.6 * right),
        }
        fixed = {
            "task": label,
            "condition": condition,
            "phase": "main",
            "best": "1",
            "rt": 0.35,
            "deadline": 3.0,
        }
        parts.append(cells.assign(**fixed, **answers))
    trials = pd.concat(parts, ignore_index=True)
    run = {"command": "simulate", "seed": 0, "subjects": subjects, "tasks": groups.describe_tasks(tasks)}
    tables = {"trials": trials, "design": trials[["condition"]].drop_duplicates()}
    return SimulationResult(run | settings, tables | behaviour.describe(trials, tasks))


@pytest.fixture(scope="module")
def coins():
    tasks = {"quick": get_task("bandit", trials=40), "slow": get_task("bandit", trials=40, interval=10)}
    chances = {"quick": (0.5, 0.6, 0.5), "slow": (0.5, 0.64, 0.5)}
    accuracy = {
        (k, name): p for k in tasks for name, p in zip(("base", "drug", "sham"), chances[k], strict=True)
    }
    return made(tasks, accuracy, subjects=100)


def test_effects_grow_with_the_trials_as_the_binomial_says(coins):
    rows = crosslevel.plan(coins, "drug", measures="accuracy", tasks="quick", **QUIET).effect_sizes
    truth = 0.1 / np.sqrt(0.245 / rows["trials"])
    assert rows["trials"].tolist() == [10, 20, 30, 40]
    assert ((rows["low"] < truth) & (truth < rows["high"]) & (rows["high"] - rows["low"] < 0.9)).all()
    assert rows["minutes"].tolist() == pytest.approx(rows["trials"] * (0.3 + 0.35 + 0.15 + 0.2) / 60)


def test_the_design_for_few_subjects_is_not_that_for_little_time(coins):
    found = crosslevel.plan(coins, "drug", measures="accuracy", trials=[20, 40], setup=1, hours=1, **QUIET)
    advice = found.advice.set_index("goal")
    assert advice["task"].to_dict() == {"fewest subjects": "slow", "least time": "quick"}
    assert advice.loc["least time", ["trials", "affordable"]].tolist() == [40, 18]


def test_people_differences_do_not_average_out(coins):
    plain, wide = (
        crosslevel.plan(
            coins, "drug", measures="accuracy", tasks="quick", trials=[10, 40], inflation=k, **QUIET
        )
        for k in (1, 2)
    )
    short, whole = plain.effect_sizes["effect"] / wide.effect_sizes["effect"]
    assert whole == pytest.approx(2) and short == pytest.approx((1 + 3 / 4) ** 0.5, abs=0.1)


def test_a_sham_cannot_be_planned_for(coins):
    found = crosslevel.plan(coins, "sham", trials=40, **QUIET)
    assert found.effect_sizes["subjects"].isna().all() and np.isinf(found.advice["subjects_high"]).all()
    assert "cannot tell" in repr(found) and "mean_rt" in found.left_out["note"][0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"condition": None}, "Say which --condition"),
        ({"condition": "drugs"}, "Did you mean 'drug'"),
        ({"versus": "drug"}, "against itself"),
        ({"trials": 41}, "says nothing of 41"),
        ({"measures": "acuracy"}, "Did you mean 'accuracy'"),
        ({"measures": "mean_rt", "trials": 40}, "No measure varies"),
        ({"phase": "test"}, "no phase"),
        ({"power": 80}, "outside its range"),
        ({"power": None}, "must be a number"),
        ({"subjects": range(2, 1000)}, "from 1 to 100"),
    ],
)
def test_bad_requests_are_refused(coins, options, words):
    with pytest.raises(InputError, match=words):
        crosslevel.plan(coins, **{"condition": "drug"} | options, **QUIET)


def test_a_session_is_cut_only_at_its_end():
    task = get_task("probabilistic-selection", blocks=2, test_repeats=1)
    trials = task.run(_Guesser(), [stream(0, subject) for subject in range(4)]).assign(condition="a", rt=1.0)
    trials = trials[(trials["subject"] > 0) | ~trials["trial"].between(61, 120)]  # one met a criterion early
    late, early = Length("test", 5).of(trials), Length("train", 70).of(trials)
    assert late.groupby(["phase", "subject"]).size().tolist() == [5] * 4 + [60, 120, 120, 120]
    assert early.groupby(["phase", "subject"]).size().tolist() == [60, 70, 70, 70]
    observed = late[late["phase"] == "test"]
    assert sessions.minutes(observed, task, None) * 60 == pytest.approx(120 * 1.65 + 5 * 1.3)


@pytest.mark.reproduction
@pytest.mark.parametrize("name", TASKS)
def test_every_task_is_scored_from_a_saved_table_as_from_a_fresh_one(name, tmp_path):
    task = get_task(name, **{"stop-signal": {"step": 0}}.get(name, {}))  # a guesser would end at a delay of 0
    fresh = task.run(_Guesser(), [stream(0, subject) for subject in range(4)])
    fresh = fresh.assign(task=name, condition="a", subject=fresh["subject"].astype(str))
    saved = read_table(write_table(fresh, tmp_path / "trials.csv"))
    run = {"tasks": groups.describe_tasks({name: task})}
    source = Source.of(SimulationResult(run, behaviour.describe(fresh, {name: task})), (), 1)
    whole = sessions.longest(saved, sessions.phases(saved)[-1])
    half, measures = Length(whole.phase, whole.trials // 2), source.measures([name], ())[name]
    found = source.values(name, saved, half, measures).loc["a"].dropna(axis=1, how="all")
    expected = task.score(half.of(fresh)).pivot(index="subject", columns="score", values="value")
    assert not source.notes and len(found.columns)
    assert found.to_numpy() == pytest.approx(expected[found.columns].to_numpy(float), nan_ok=True)
    assert 0 < sessions.minutes(half.of(saved), task, None) < sessions.minutes(saved, task, None)


@pytest.fixture
def sampled():
    """The settings of a study of two factors, and a row with its levels for each network."""
    levels = np.random.default_rng(1).random((30, 2))
    points = {f"point {i}": {"a": a, "b": b} for i, (a, b) in enumerate(levels)}
    factors = {
        k: {"levels": {p: v[k] for p, v in points.items()}, "range": [0, 1], "rest": 0.5} for k in "ab"
    }
    settings = {"factors": factors, "conditions": points, "design": "sampled", "subjects": 6}
    index = pd.MultiIndex.from_product([points, range(6)], names=["condition", "subject"])
    return settings, pd.DataFrame(levels.repeat(6, axis=0), index, ["a", "b"])


def test_the_emulator_finds_a_known_change_between_the_points(sampled):
    (settings, networks), rng = sampled, np.random.default_rng(0)
    points = settings["conditions"]
    values = pd.DataFrame({"y": 4 * networks["a"] * networks["b"], "noise": 0}) + rng.normal(0, 0.4, (180, 2))
    found = Manipulation.of(settings, list(points), "a=0.9", "b=0.8").moments(values)
    assert (abs(found["mean"] - found["versus_mean"] - [4 * 0.4 * 0.8, 0]) < 2.5 * found["se"]).all()
    assert found["se"].between(0.03, 0.15).all() and found["sd"].between(0.3, 0.5).all()
    with pytest.raises(InputError, match="covers a from 0 to 1"):
        Manipulation.of(settings, list(points), "a=2", None)


def test_a_spread_that_grows_with_a_factor_is_not_taken_for_heavy_tails(sampled):
    (settings, networks), noise = sampled, np.random.default_rng(0).normal(size=180)
    values = pd.DataFrame({"even": noise, "growing": noise * np.exp(3 * networks["a"])})
    found = Manipulation.of(settings, [], "a=0.6", None).moments(values)["df"]
    assert found["growing"] > 0.75 * found["even"]


def test_nothing_is_planned_where_the_emulator_predicts_nothing(sampled):
    settings, networks = sampled
    trials = networks.assign(unhealthy=1 * (networks["a"] > 0.7)).reset_index()
    near, far = (Manipulation.of(settings, [], {"a": a}, "a=0.1") for a in (0.3, 0.95))
    assert near.is_healthy(trials) and not far.is_healthy(trials) and near.held == {"b": 0.5}
    for setting, words in (("a=0.3, a=0.4", "twice"), (0.3, "KEY=VALUE")):
        with pytest.raises(InputError, match=words):
            Manipulation.of(settings, [], setting, None)
    for point in settings["conditions"].values():
        point["b"] = round(point["b"])
    with pytest.raises(InputError, match="b was run only at 0 and 1"):
        Manipulation.of(settings, [], "a=0.3", None)
    settings["factors"]["b"]["rest"] = 2
    with pytest.raises(InputError, match="does not cover the circuit's own b"):
        Manipulation.of(settings, [], "a=0.3", None)


def test_factors_that_were_swept_in_turn_are_changed_one_at_a_time():
    points = {f"{k}={v}": {"a": 1, "b": 1, k: v} for k in "ab" for v in range(5)}
    factors = {k: {"levels": {f"{k}={v}": v for v in range(5)}, "rest": 1} for k in "ab"}
    settings = {"factors": factors, "conditions": points, "subjects": 20}
    assert Manipulation.of(settings, list(points), "b=3.0", None).conditions == ["b=3", "b=1"]
    assert Manipulation.of(settings, list(points), {"b": 2.5}, None).conditions == list(points)[5:]
    with pytest.raises(InputError, match="swept in turn"):
        Manipulation.of(settings, list(points), "a=2, b=2", None)


@pytest.mark.reproduction
def test_pooled_and_own_fits_are_made_again_as_the_study_made_them(study):
    models = ["q-learning", {"name": "q-learning", "label": "pooled", "pooled": True}]
    result = crosslevel.link(study | {"models": models, "subjects": 24, "recovery_groups": 8}, **QUIET)
    found = crosslevel.plan(
        result, "gain=5", "gain=2", measures="beta", trials=[30, 60], **QUIET
    ).effect_sizes
    saved = result.estimates.query("parameter == 'beta' and condition == 'gain=5'")
    whole, short = found.query("trials == 60"), found.query("trials == 30")
    assert whole["mean"].tolist() == pytest.approx(saved["estimate"].tolist(), rel=1e-4)
    assert (whole["sd"] / 24**0.5).tolist() == pytest.approx(saved["se"].tolist(), rel=0.15)
    alone = crosslevel.fit(
        result.trials.query("condition == 'gain=5' and trial <= 30"), "bandit", "q-learning", **QUIET
    )
    assert short["mean"].iloc[0] == pytest.approx(
        alone.group.query("parameter == 'beta'")["estimate"].item(), rel=1e-3
    )


def test_the_command_plans_from_a_folder_and_leaves_it_alone(study, toy, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(
        "crosslevel.linking.report.images.render", lambda block: {"legend": {}, "images": [], "failures": []}
    )
    del study["factors"], study["expect"]
    folder, out = tmp_path / "study", tmp_path / "plan"
    conditions = [{"label": "dull", "settings": {"gain": 0.0}}, "sharp"]
    result = crosslevel.link(study | {"conditions": conditions, "subjects": 6}, out=folder, **QUIET)
    runs = len(toy.log)
    with pytest.raises(SystemExit, match="0"):
        main(["plan", str(folder), "--measure", "accuracy", "--trials", "30", "--out", str(out), "--quiet"])
    assert "Detecting sharp against dull" in capsys.readouterr().out and len(toy.log) == runs
    first = result.trials.query("trial <= 30 and condition == 'sharp'")
    again = crosslevel.reopen(out)
    assert again.advice["mean"][0] == pytest.approx((first["choice"] == first["best"]).mean())
    assert again.plot_power().axes[0].get_ylabel() == "Power" and "about the model" in repr(again)
    with pytest.raises(InputError, match="could be lost"):
        crosslevel.plan(folder, out=folder, overwrite=True, **QUIET)

    run = json.loads((folder / "run.json").read_text())
    run["settings"]["tasks"]["bandit"]["name"] = "mine:Task"
    (folder / "run.json").write_text(json.dumps(run))
    found = crosslevel.plan(folder, measures="accuracy", **QUIET)
    assert found.task_designs["trials"].tolist() == [60] and "--own" in found.left_out["note"][0]
    mine = get_task("bandit")
    mine.name = "mine:Task"
    assert Source.of(folder, [mine], 1).task("bandit").settings["reverse_every"] == 20
