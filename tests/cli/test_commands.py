"""Each command, run as a user would, with the real circuit and models."""

import os
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crosslevel
from crosslevel.cli import main
from crosslevel.cli.options import pairs, reading
from crosslevel.linking.study import load_study

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """A function that runs a command in an empty folder, and returns its output or its error."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code if fails else capsys.readouterr().out

    return run


def test_list_names_everything_and_describes_one_thing(run):
    names = {"basal-ganglia", "pd-off", "bandit", "opal", "sham"}
    assert names <= set(run("list").split())
    assert re.search(r"rho +0 +-1 to 1", run("list opal"))
    assert {"stn", "dt", "pd-on"} <= set(run("list basal-ganglia").split())
    assert "washout" in run("list bandit") and "opal" in crosslevel.catalogue()["Models"].name.tolist()
    Path("copy.toml").write_text(run("list dopamine"), encoding="utf-8")
    assert load_study("copy.toml", name="dopamine") == load_study("dopamine")


def test_a_model_is_simulated_scored_and_fitted_back(run):
    simulate = (
        "simulate --task bandit --model q-learning --set alpha=0.6 --set schedule=reversing --subjects 30"
    )
    assert "results/simulate" in run(simulate).replace(os.sep, "/")
    trials = pd.read_csv("results/simulate/trials.csv")
    theirs = trials.drop(columns="reward").assign(Outcome=trials.reward.map({1: "win", 0: "loss"}))
    theirs.to_csv("theirs.csv", sep=";", index=False)
    read = "--task bandit --column reward=Outcome --recode reward:win=1 --recode reward:loss=0"

    run(f"score theirs.csv {read} --keep subject=1 --keep subject=2")
    scores = pd.read_csv("results/score/scores.csv").query("score == 'accuracy'").value
    assert scores.tolist() == (trials.choice == trials.best).groupby(trials.subject).mean()[:2].tolist()

    fit = f"fit theirs.csv {read} --model q-learning --pooled --fix beta=4 --jobs 1 --out fitted"
    assert "pseudo-R²" in run(fit)
    (alpha,) = crosslevel.reopen("fitted").parameters.itertuples()
    assert alpha.parameter == "alpha" and alpha.estimate == pytest.approx(0.6, abs=0.06)  # 3 SD
    assert "--overwrite" in run(f"{fit} --method ml", fails=True)
    run(f"{fit} --method ml --overwrite")
    for folder in ("results/simulate", "results/score", "fitted"):
        assert "<img" in Path(folder, "report.html").read_text(encoding="utf-8")


def test_a_formula_is_simulated_and_fitted_back_in_two_groups(run):
    formula = "--task two-choice --model ddm --formula 'boundary ~ z(theta)'"
    run(f"simulate {formula} --set boundary[z(theta)]=0.2 --set trials=180 --subjects 8")
    trials = pd.read_csv("results/simulate/trials.csv")
    trials.assign(group=trials.subject % 2, rt=trials.rt * 1000).to_csv("ms.csv", index=False)
    fit = f"fit ms.csv {formula} --column condition=group --starts 1 --jobs 1"
    assert "--column rt_ms=HEADER" in run(fit, fails=True)
    assert "Each condition less the first" in run(f"{fit} --column rt_ms=rt --keep 'rt>=0' --keep subject!=8")
    slopes = crosslevel.reopen("results/fit").parameters.query("term == 'z(theta)'").estimate
    assert len(slopes) == 7 and slopes.mean() == pytest.approx(0.2, abs=0.04)  # 3.5 SE


def test_recover_takes_splits_and_fixed_terms_and_never_reuses_its_default_folder(run):
    Path("results/recover").mkdir(parents=True)
    task = "--task bandit --set trials=30 --set baseline=30"
    model = "--model q-learning --split beta=phase --fix beta[phase=baseline]=3"
    run(f"recover {task} {model} --subjects 20 --jobs 1")
    summary = crosslevel.reopen("results/recover-2").recovery_summary
    assert summary.term.tolist() == ["", "phase=main"] and Path("results/recover-2/report.html").exists()


def test_circuits_give_the_same_tables_for_any_jobs_and_their_recording_reopens(run):
    line = (
        "simulate --task bandit --set trials=6 --circuit basal-ganglia --condition healthy --condition pd-off"
    )
    for jobs in (1, 2):
        run(f"{line} --set lesion.stn=0.1 --subjects 2 --record 3 --jobs {jobs} --out {jobs}")
    files = [file.relative_to("1") for file in Path("1").rglob("*.csv")]
    assert len(files) > 8 and all(Path("1", f).read_bytes() == Path("2", f).read_bytes() for f in files)
    result = crosslevel.reopen("2")
    assert result.design["lesion.stn"].tolist() == [0.1, 0.1]
    assert result.recording("pd-off").epochs.trial.unique().tolist() == [1, 2, 3]


def test_a_silent_circuit_is_reported_first(run):
    silent = "--circuit basal-ganglia --set lesion.premotor=1 --set trials=3 --subjects 1 --jobs 1"
    assert "1 of 1 network fell silent" in run(f"simulate --task bandit {silent}")
    assert crosslevel.reopen("results/simulate").design.condition.tolist() == ["lesion.premotor=1"]
    assert "--keep unhealthy=0" in run(
        "fit results/simulate/trials.csv --task bandit --model opal", fails=True
    )


def test_a_tiny_demo_runs_and_claims_nothing(run):
    text = run("link dopamine --subjects 2 --set blocks=1 --set test_repeats=1 --jobs 1")
    result = crosslevel.reopen("results/dopamine")
    assert set(result.links.verdict) == {"unresolved"} and "too few subjects" in " ".join(text.split())
    page = Path("results/dopamine/report.html").read_text(encoding="utf-8")
    sections = ["Findings", "The circuit", "Behaviour", "Fit", "Recovery", "Links", "Method"]
    assert re.findall("<h2>(.*)</h2>", page) == sections and "Spike raster" in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("list opla", "Did you mean 'opal'"),
        ("link dopamin", "Did you mean 'dopamine'"),
        ("link dopamine --keep a=1", "Give --people FILE too"),
        ("simulate --task bandit --model opal --set rho", "--set takes KEY=VALUE"),
        ("simulate --task bandit --model opal --set rho=0 --set rho=1", "Give it once"),
        ("score nothing.csv --task bandit", "nothing.csv"),
        ("score nothing.csv --task bandit --recode 2=0", "--recode takes ROLE:FROM=TO"),
        ("score nothing.csv --task bandit --keep rt", "a range in quotes"),
        ("simulate --task bandit --circuit basal-ganglia --formula x~1", "--formula goes with a model"),
        ("recover --task two-choice --model ddm --method ep-abc --abc tolerence=1", "mean 'tolerance'"),
        ("recover --task bandit --model opal --method mcmc", "Choose from: map, ml"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_nothing(run, line, message):
    assert message in run(line, fails=True) and not list(Path().iterdir())


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.sampled_from(["rho", "rho[phase=test]", "lesion.stn@train:choice[0.1:0.3]"]), st.text("a=[]1"))
def test_a_pair_is_split_after_its_key(key, value):
    assert pairs("--set", [f"{key}={value}"]) == {key: value}
    assert reading(None, [f"rt:-1={value}"], None)["recode"] == {"rt": {"-1": value}}
