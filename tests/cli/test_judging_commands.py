"""The checks of ``fit``, from the command line to the folder and the report."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

import crosslevel
from crosslevel.abstractions import simulate_model
from crosslevel.abstractions.judging import CHECKS
from crosslevel.cli import main, options
from crosslevel.linking.report import judging
from crosslevel.tasks import get_task

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_every_check_reaches_the_folder_and_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for task in ("iowa", "soochow"):
        groups = [
            simulate_model("pvl-delta", f"{task}-gambling", None, 4, 1, name) for name in ("<b>", "=1+1")
        ]
        pd.concat(groups).eval("onset = 3 * trial\nage = 20 + subject").to_csv(f"{task}.csv", index=False)
    line = (
        "fit iowa.csv --task iowa-gambling --model pvl-delta --model pvl-decay --starts 1 --jobs 1 --out out"
    )
    more = "--check all --second soochow.csv --second-task soochow-gambling --splits 1 --folds 2 --runs 10"
    monkeypatch.setattr("crosslevel.abstractions.judging.simulated._GENERATIONS", 1)
    monkeypatch.setattr("crosslevel.abstractions.judging.simulated._CANDIDATES", 8)
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(f"{line} {more} --expect shape=up --measure age --onset onset --centre"))
    assert not stop.value.code and "Simulation by person" in capsys.readouterr().out
    page, result = Path("out/report.html").read_text(encoding="utf-8"), crosslevel.reopen("out")
    assert result.settings["checks"]["names"] == list(CHECKS) and "Left out" not in page
    assert "&lt;b&gt;" in page and "<td><b>" not in page and "Judging the estimates" in page
    assert len(result.latents) == 2 * len(result.trials) and len(list(Path("out").rglob("*.tsv"))) == 16
    assert judging.findings(result.tables) and judging.blocks(result.tables, get_task("iowa-gambling"))

    crosslevel.abstractions.fit("iowa.csv", "iowa-gambling", "pvl-delta", out="out", overwrite=True, starts=1)
    left = {file.stem for file in Path("out").iterdir()}
    assert left == {"run", *crosslevel.abstractions.FitResult.saved}


def test_the_help_names_every_check():
    assert [name for name in CHECKS if name not in options._CHECKS] == ["measures"]  # which --measure runs


@pytest.mark.parametrize(("closest", "tag"), [("a", "simulation"), ("b", "disagree")])
def test_the_report_says_when_the_two_methods_disagree(closest, tag):
    order = {"post hoc fit": "ab"} | dict.fromkeys(
        ["simulation by person", "simulation by group"], "ab" if closest == "a" else "ba"
    )
    rows = [(name, model, float(i)) for name, models in order.items() for i, model in enumerate(models)]
    (finding,) = judging.findings({"ranking": pd.DataFrame(rows, columns=["criterion", "model", "low"])})
    assert finding.tag == tag and ("prefers a, and the simulation method b." in finding.text) == (
        closest == "b"
    )
