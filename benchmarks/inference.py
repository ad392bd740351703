"""Try the inverse link on networks that the atlas never saw, on random responding, and on patients."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from validation import UNDECIDED, Check, outcome

import crosslevel
from crosslevel import circuits
from crosslevel.core.jobs import count_jobs
from crosslevel.core.seeds import stream
from crosslevel.linking.behaviour import healthy
from crosslevel.linking.runner import Cell, run_cells
from crosslevel.linking.space import Space

SUBJECTS, GROUPS, MEMBERS = 200, 30, 20
AIMS = ("dopamine", "scale.stn_gpi")
SHOWN = sys.stderr.isatty()

MCCOY = {
    "columns": {"pair": "Choice", "condition": "Medication"},
    "recode": {"pair": {1: "AB", 3: "CD", 5: "EF"}, "correct": {2: 0}},
    "keep": {"Disease": 0},
}
CAVANAGH = {"columns": {"condition": "dbs"}}

Checks = Iterator[tuple]


def fresh(atlas, out: Path, seed: int, settings: int, subjects: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the first `settings` drawn from the atlas's prior, and their healthy networks' trials."""
    space, task = Space.of(atlas.settings), atlas.task()
    truth = space.decode(stream(seed, "fresh").random((settings, len(space.names)))).round(4)
    truth.index = [f"fresh {number}" for number in range(1, settings + 1)]
    cells = [
        Cell(task.name, label, circuits.prepare("basal-ganglia", task, settings=levels))
        for label, levels in truth.to_dict("index").items()
    ]
    (folder := out / "fresh").mkdir(parents=True, exist_ok=True)
    trials = run_cells(cells, subjects, seed, "fused", count_jobs(None), folder, SHOWN)["trials"]
    return truth, healthy(trials).drop(columns=["task", "unhealthy"])


def guessing(trials: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return the trials with each choice left to a coin. Exactly one of a pair's options pays."""
    flipped = (rng.random(len(trials)) < 0.5) & trials["choice"].notna()
    other = trials["left"].where(trials["choice"] == trials["right"], trials["right"])
    return trials.assign(
        choice=trials["choice"].mask(flipped, other),
        reward=trials["reward"].mask(flipped, 1 - trials["reward"]),
    )


def _against(found: pd.DataFrame, truth: pd.DataFrame, key: str, atlas) -> Iterator[tuple[str, float, float]]:
    """Yield each factor, its intervals' coverage, and the correlation on the scale that it was sampled on."""
    for name, rows in found.dropna(subset="estimate").groupby("parameter", sort=False):
        true = truth.loc[rows[key], name].to_numpy()
        scale = np.log if atlas.settings["factors"][name]["log"] else np.asarray
        covered = (rows["low_90"] <= true) & (true <= rows["high_90"])
        yield name, covered.mean(), np.corrcoef(scale(true), scale(rows["estimate"]))[0, 1]


def of_subjects(atlas, out: Path, seed: int) -> Checks:
    """Coverage and false alarms in fresh subjects, and whether random responding is flagged."""
    truth, trials = fresh(atlas, out, seed, SUBJECTS, 1)
    trials, rng = trials.assign(subject=trials["condition"], condition="fresh"), stream(seed, "guessing")
    some = trials[trials["subject"].isin(truth.index[:40])]
    times = rng.uniform(0.2, 1.5, len(some))
    guessers = {
        "random choices and times": guessing(some, rng).assign(rt=some["rt"].mask(some["rt"].notna(), times)),
        "random choices at a network's times": guessing(some, rng),
    }
    trials = pd.concat([trials, *(table.assign(condition=name) for name, table in guessers.items())])
    result = crosslevel.infer(trials, atlas, out=out / "inferred-subjects", overwrite=True, progress=SHOWN)
    for name, covered, r in _against(
        result.individuals.query("condition == 'fresh'"), truth, "subject", atlas
    ):
        yield f"{name}: 90% intervals cover {covered:.1%} of subjects, r = {r:.2f}", 0.84 <= covered <= 0.96
    for condition, rows in result.individuals.drop_duplicates(["subject", "condition"]).groupby("condition"):
        flagged = (rows["verdict"] == "outside").sum()
        group = result.groups.set_index("condition").loc[condition, "verdict"].eq("outside").all()
        yield (
            f"{condition}: {flagged} of {len(rows)} are outside, and their group is{' not' * (not group)}",
            flagged <= 0.05 * len(rows) and not group if condition == "fresh" else group,
        )


def of_groups(atlas, out: Path, seed: int) -> Checks:
    """Recovery in groups, which have the first subjects' settings. The aim is reported as it comes out."""
    truth, trials = fresh(atlas, out, seed, GROUPS, MEMBERS)
    result = crosslevel.infer(trials, atlas, out=out / "inferred-groups", overwrite=True, progress=SHOWN)
    withheld = result.groups.query("verdict == 'outside'")["condition"].nunique()
    yield f"{withheld} of {GROUPS} groups are outside", withheld <= 2
    for name, covered, r in _against(result.groups, truth, "condition", atlas):
        yield (
            f"{name}: r = {r:.2f}{' (aim 0.8)' * (name in AIMS)}; intervals cover {covered:.0%} of groups",
            None,
        )


def inverse_link(out: Path, seed: int) -> Checks:
    """The atlas in reverse, on networks with settings from its prior and a seed of their own."""
    atlas = crosslevel.link("atlas", seed=seed, out=out / "atlas", progress=SHOWN)
    yield from of_subjects(atlas, out, seed + 2)  # the next seed was used to set the intervals' width
    yield from of_groups(atlas, out, seed + 2)


def patients(out: Path, seed: int) -> Checks:
    """Medication and stimulation, reported whichever way they come out. It needs CROSSLEVEL_DATA."""
    if "CROSSLEVEL_DATA" not in os.environ:
        yield "skipped: set CROSSLEVEL_DATA to the folder of public data", None
        return
    for study, file, reading in (
        ("medication", "pst/mccoy2019_pd.csv", MCCOY),
        ("stimulation", "conflict/cavanagh2011_theta.csv", CAVANAGH),
    ):
        linked = crosslevel.link(study, seed=seed, out=out / study, progress=SHOWN)
        result = crosslevel.infer(
            Path(os.environ["CROSSLEVEL_DATA"]) / file,
            linked,
            reference="0",
            **reading,
            out=out / f"inferred-{study}",
            overwrite=True,
            progress=SHOWN,
        )
        yield from (
            (f"{study}: {finding.text}", None) for finding in result.page().findings[1:] if finding.tag
        )
        factor, wanted = ("dopamine", "higher") if study == "medication" else ("scale.stn_gpi", "lower")
        row = result.differences.set_index("parameter").loc[factor]
        text = f"`{factor}`, on less off: {row['difference']:.2f} ({row['low']:.2f} to {row['high']:.2f})"
        found = outcome(row["verdict"] == wanted) if row["verdict"] in ("higher", "lower") else UNDECIDED
        yield Check(
            f"Withheld: {row['reason']}" if row["verdict"] == "withheld" else text, None, study, "", found
        )
