"""Small files and result folders for the names that examples use and that their reader is taken to have."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import crosslevel
from crosslevel.linking.catalogue import bundled_studies

PUBLIC = re.compile(
    r"\b(ahn|cavanagh|collins|guitartmasip|hallquist|hbayesdm|hddm|jspsych|mccoy|nussenbaum|plomecka|psychopy"
    r"|roitman|sro)[\w*]*\.\w|example_data\(|crosslevel data \w"
)
"""How the names of the files of public data begin, and the two ways of fetching them."""
STUDY = """
effect = "predicted"
circuit = "basal-ganglia"
tasks = ["bandit"]
conditions = ["healthy", "pd-off"]
"""


def _people(model: str, task: str, seed: int = 0, **options: object) -> pd.DataFrame:
    trials = crosslevel.abstractions.simulate_model(model, task, subjects=5, seed=seed, **options)
    return trials.drop(columns="condition").dropna(axis=1, how="all")


def _gamblers(group: int, task: str = "iowa-gambling") -> pd.DataFrame:
    trials = _people("pvl-delta", task, group)
    return trials.assign(subject=f"{group}-" + trials["subject"].astype(str))


def _decisions() -> pd.DataFrame:
    drugs = [
        _people("ddm", "two-choice", seed, formulas="boundary ~ z(theta)").assign(drug=drug)
        for seed, drug in enumerate(("placebo", "levodopa"))
    ]
    return pd.concat(drugs).assign(age=lambda trials: 20 + 5 * trials["subject"].astype(int))


def _exported() -> pd.DataFrame:
    trials = _people("rl-ddm", "probabilistic-selection").rename(columns={"reward": "feedback"})
    latency = (trials.pop("rt") * 1000).round().fillna(-1).astype(int)
    return trials.assign(stage="real", latency=latency, choice=trials["choice"].fillna("-1"))


def _scans() -> pd.DataFrame:
    trials = _people("q-learning", "bandit")
    run, place = np.divmod(trials["trial"] - 1, 80)
    return trials.assign(run=run + 1, cue_time=6.0 * place, feedback_time=6.0 * place + 3)


def _children() -> pd.DataFrame:
    trials = _people("bayesian-accumulator", "go-nogo")
    return trials.assign(group=np.where(trials["subject"].astype(int) % 2, "control", "adhd"))


def _medicated() -> pd.DataFrame:
    """Two levels of the study's own networks, so that the task is the study's."""
    trials = crosslevel.link("dopamine").trials
    drug = trials["condition"].map(dict(zip(trials["condition"].unique()[1::2], ("off", "on"), strict=True)))
    columns = ["subject", "phase", "left", "right", "choice", "reward", "rt"]
    return trials[columns].assign(drug=drug).dropna(subset="drug")


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "my-trials.csv": lambda: _people("q-gain-loss", "probabilistic-selection"),
    "export.csv": _exported,
    "decisions.csv": _decisions,
    "scans.csv": _scans,
    "children.csv": _children,
    "people.csv": _medicated,
    "iowa.csv": lambda: _gamblers(0),
    "soochow.csv": lambda: _gamblers(0, "soochow-gambling"),
    "controls.csv": lambda: _gamblers(1),
    "patients.csv": lambda: _gamblers(2),
}


def provide(code: str, store: Path) -> str:
    """Put whatever `code` names into the working folder, unless it is there. Return what cannot be had."""

    def lacks(name: str) -> bool:
        return bool(re.search(rf"(?<![\w/-]){re.escape(name)}(?![\w-])", code)) and not Path(name).exists()

    for name in filter(lacks, TABLES):
        TABLES[name]().to_csv(name, index=False)
    for name in bundled_studies():
        if lacks(f"results/{name}"):
            crosslevel.link(name, out=f"results/{name}")
    if lacks("results/fit"):
        crosslevel.fit(
            _people("q-learning", "bandit"), "bandit", "q-learning", latents=True, out="results/fit"
        )
    if lacks("mine.toml"):
        Path("mine.toml").write_text(STUDY, encoding="utf-8")
    if PUBLIC.search(code):
        if "CROSSLEVEL_DATA" not in os.environ:
            return "set CROSSLEVEL_DATA to the folder of public data"
        data = Path(os.environ["CROSSLEVEL_DATA"])
        for path in (*data.glob("*/"), *data.glob("*/*")):  # each file is named with its folder or without
            if not Path(path.name).exists():
                Path(path.name).symlink_to(path)
    return ""
