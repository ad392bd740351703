"""Repeat the documented results on seeds that played no part in tuning, and check each against its claim.

Every run has a result folder under the one given, so an interrupted reproduction resumes. Predictions are
reported whichever way they come out; any other miss makes the script fail. Each part that finishes replaces
its own rows of the validation page.
"""

import argparse
import sys
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from inference import inverse_link, patients
from power import planning
from scipy import stats
from validation import FAILED, HELD, UNDECIDED, Check, outcome, record

import crosslevel
from crosslevel.circuits.basal_ganglia.outcome_assays import by_size, paying

SEED = 2027
REDESIGNED = {"evidence-drift": 4410, "memory-load": 4410, "prefrontal-dopamine": 5000}
"""The seeds of studies that were changed after a run on `SEED`."""

OUTCOMES = {"confirmed": HELD, "contradicted": FAILED, "undecided": UNDECIDED}

Checks = Iterator[tuple]
"""A `Check`, or its first fields: a line to print, whether its claim holds, and the effect's key."""


def _interval(row: pd.Series, name: str = "estimate") -> str:
    return f"{row[name]:.3f} ({row['low']:.3f} to {row['high']:.3f})"


def _reported(key: str, text: str, holds: object, result) -> Check:
    """An effect for the validation page that does not have to hold."""
    return Check(text, None, key, outcome=outcome(holds), seed=result.settings["seed"])


def _expectations(study: str, result, required: bool) -> Checks:
    """Each expectation's outcome. That a sweep leaves a parameter where it is, is only reported."""
    names = ["task", "model", "quantity", "manipulation", "condition", "versus"]
    for _, row in result.expectations.fillna(dict.fromkeys(names, "")).iterrows():
        who = " against ".join(filter(None, (row["condition"], row["versus"])))
        text = ", ".join(
            filter(None, (study, row["task"], row["quantity"], who, _interval(row), row["outcome"]))
        )
        claimed = required and (row["direction"] != "none" or bool(who))
        key = "/".join(filter(None, (study, *row[names])))
        yield Check(
            text,
            row["outcome"] == "confirmed" if claimed else None,
            "gate" if row["condition"] == "gating" else key,
            f"`{row['quantity']}`, {who or 'across the sweep'}: {_interval(row)}",
            OUTCOMES[row["outcome"]],
            result.settings["seed"],
        )


def _link(study, out: Path, seed: int, **options):
    if seed == SEED and isinstance(study, str):
        seed = REDESIGNED.get(study, seed)
    return crosslevel.link(study, seed=seed, out=out, progress=sys.stderr.isatty(), **options)


def dopamine_cells(out: Path, seed: int) -> Checks:
    """Bursts and pauses in Pavlovian conditioning."""
    result = crosslevel.simulate("conditioning", circuit="basal-ganglia", seed=seed, out=out / "conditioning")
    change = result.scores.groupby("score")["value"].mean()
    hz = change.drop("baseline") + change["baseline"]
    yield f"baseline {change['baseline']:.1f} Hz; " + ", ".join(f"{k} {v:.1f}" for k, v in hz.items()), None
    rest, burst = change["baseline"], hz["reward_unexpected"]
    yield f"{burst:.1f} Hz to an unexpected reward, from {rest:.1f} Hz between trials", burst >= 20, "burst"
    less = 2 * change["reward_expected"] < change["reward_unexpected"]
    yield f"{hz['reward_expected']:.1f} Hz to an expected reward", less, "expected"
    yield f"{hz['omission']:.1f} Hz on omission", hz["omission"] < rest / 3, "omission"
    learned = hz["cue_late"] > 2 * hz["cue_early"]
    yield f"From {hz['cue_early']:.1f} to {hz['cue_late']:.1f} Hz at the cue", learned, "cue"


def parkinson(out: Path, seed: int) -> Checks:
    """Healthy behaviour, and the reversal by medication, on three seeds."""
    for each in range(seed, seed + 3):
        result = _link("parkinson", out / f"parkinson-{each}", each)
        scores = result.estimates.set_index(["condition", "parameter"])
        for condition, part in result.trials.groupby("condition"):
            a, b, bias = (scores.loc[condition, name] for name in ("choose_a", "avoid_b", "bias"))
            rt, omitted = part["rt"], part["choice"].isna().mean()
            usual = all(0.62 <= score["estimate"] <= 0.85 for score in (a, b))
            timely = 0.4 <= rt.mean() <= 1.2 and rt.skew() > 0 and omitted < 0.03
            yield Check(
                f"seed {each} {condition}: choose-A {a['estimate']:.3f}, avoid-B {b['estimate']:.3f}, bias "
                f"{_interval(bias)}, RT {rt.mean():.3f} s, skew {rt.skew():.1f}, omissions {omitted:.2%}",
                {"healthy": usual and timely, "pd-off": bias["high"] < 0, "pd-on": bias["low"] > 0}[
                    condition
                ],
                condition,
                f"Choose-A less avoid-B {_interval(bias)}",
                seed=each,
            )
        row = result.contrasts.set_index(["parameter", "condition", "versus"]).loc[
            "avoid_b", "pd-on", "healthy"
        ]
        yield _reported("avoid-b", f"Less healthy: {_interval(row, 'difference')}", row["high"] < 0, result)


def links(out: Path, seed: int) -> Checks:
    """Both dopamine links, at the usual time step and at half of it."""
    for dt in (0.5, 0.25):
        for study, parameter, usual in (("dopamine", "rho", 50), ("dopamine-learning", "learning_bias", 20)):
            subjects = usual if dt == 0.5 else 15
            result = _link(study, out / f"{study}-{dt}ms", seed, settings={"dt": dt}, subjects=subjects)
            link = result.links.set_index("parameter").loc[parameter]
            clear = (
                link["low"] > 0
                and link["rank_correlation"] >= 0.9
                and link["verdict"] in ("selective", "shared")
            )
            text = f"{parameter} {_interval(link, 'slope')}, rank {link['rank_correlation']:.2f}"
            text += f", {link['verdict']}"
            yield Check(
                f"{study} at {dt} ms: {text}",
                clear if (study, dt) == ("dopamine", 0.5) else link["slope"] > 0,
                study if dt == 0.5 else "",
                f"Slope of {text}",
                OUTCOMES[result.expectations["outcome"].iloc[0]],
            )
            gap = result.dissociations.iloc[0]
            yield (
                f"    margins: {gap['change']:.1f}, {gap['against']} {gap['against_change']:.1f}, apart by "
                f"{gap['difference']:.1f} ({gap['difference_low']:.1f} to {gap['difference_high']:.1f})",
                None,
            )


def sham(out: Path, seed: int, seeds: int = 30) -> Checks:
    """How often a small study claims a link where none can exist."""
    study = tomllib.loads((files("crosslevel.linking") / "studies/sham.toml").read_text(encoding="utf-8"))
    study["tasks"][0]["settings"] = {"blocks": 3, "test_repeats": 4}
    study |= {"subjects": 8, "recovery_groups": 8, "record": 0}
    tables = [_link(study, out / f"sham-{each}", each).links for each in range(seed, seed + seeds)]
    claimed = sum(table["verdict"].isin(["selective", "shared"]).any() for table in tables)
    moved = sum(table["moves"].any() for table in tables)
    for name, count in (("claim a link", claimed), ("have a slope that moves, before any gate", moved)):
        yield f"{count} of {seeds} seeds {name}", stats.binomtest(count, seeds, 0.05, "greater").pvalue > 0.05


def predictions(out: Path, seed: int) -> Checks:
    """Three effects that calibration never saw."""
    for study in ("dopamine-richness", "dopamine-vigour", "d2-blockade"):
        yield from _expectations(study, _link(study, out / study, seed), required=False)


def decisions(out: Path, seed: int) -> Checks:
    """The threshold, drift, stimulation and inhibition."""
    for study in ("stn-threshold", "striatal-threshold", "evidence-drift", "dbs", "inhibition"):
        result = _link(study, out / study, seed)
        yield from _expectations(study, result, required=True)
        if study == "stn-threshold":
            yield "rank correlation of 0.9 or more", result.expectations["rank_correlation"].min() >= 0.9
            for _, row in result.accounts.query("kind == 'account'").iterrows():
                text = f"    {row['account']}: AIC above the best by {_interval(row, 'delta_aic')}"
                won = row["delta_aic"] == 0 if row["account"] == "collapsing bound" else row["low"] > 0
                yield _reported("collapsing", text, won, result)
            own = result.matches.query("condition == trace")["best"]
            yield f"    {own.sum()} of {len(own)} bounds are nearest their own STN trace", None
        if study == "dbs":
            row = result.estimates.query("condition == 'stn-dbs' and parameter == 'win_win_slowing'").iloc[0]
            yield _reported("reversal", f"{_interval(row)} s under stimulation", row["high"] < 0, result)


def graded_outcomes(out: Path, seed: int) -> Checks:
    """Learning from the size of gains and losses, with and without the habenula."""
    table = by_size([-12.5, -6, -2, -1, 0, 1, 2, 4, 10], 450, seed)
    for size, row in table.iterrows():
        yield f"    {size:g}: " + ", ".join(f"{name} {value:.3g}" for name, value in row.items()), None
    rising = table.assign(cue_d2=-table["cue_d2"]).corrwith(table.index.to_series(), method="spearman")
    yield "dopamine and every weight follow the size of the outcome", rising.min() > 0.95
    tasks = {"iowa": "iowa-gambling", "sizes": paying([1, -6], [1, -6], [1, -1], [1, -1])}
    for label, task in tasks.items():
        for name, settings in (("intact", {}), ("lesioned", {"lesion.habenula": 1})):
            result = crosslevel.simulate(
                task,
                circuit="basal-ganglia",
                settings=settings,
                subjects=16,
                seed=seed,
                out=out / f"{label}-{name}",
            )
            net = result.estimates.set_index("parameter").loc["net_score"]
            claims = {"sizes-intact": net["low"] > 0, "iowa-lesioned": net["high"] < 0}
            yield f"{label}, {name}: net score {_interval(net)}", claims.get(f"{label}-{name}")


def gambling(out: Path, seed: int) -> Checks:
    """Dopamine in the Iowa task, and five models by every criterion, reported whichever way they come out."""
    result = _link("gambling", out / "gambling", seed)
    yield from _expectations("gambling", result, required=False)
    scores = result.estimates.query("model == '' and condition == 'dopamine=1'")
    for _, row in scores[scores["parameter"].str.match("net_score|share")].iterrows():
        text = f"    {row['task']} at normal dopamine: {row['parameter']} {_interval(row)}"
        as_people = row["low"] > 0 if row["task"] == "iowa-gambling" else row["high"] < 0
        yield _reported(row["task"] if row["parameter"] == "net_score" else "", text, as_people, result)
    for criterion, rows in result.ranking.groupby("criterion", sort=False):
        yield f"{criterion}: " + ", ".join(f"{row.model} {row.value:.3g}" for row in rows.itertuples()), None


def atlas(out: Path, seed: int) -> Checks:
    """Six mechanisms at once. The emulator's skill and the confounds are reported as they come out."""
    result = _link("atlas", out / "atlas", seed)
    yield from _expectations("atlas", result, required=False)
    ill, total = result.health[["n_unhealthy", "n_subjects"]].sum()
    yield f"{ill} of {total} networks are unhealthy", ill <= 0.02 * total
    for row in result.emulation.dropna(subset="r2").itertuples():
        name = f"{row.model} {row.parameter}".strip()
        yield f"    {name}: held-out R² {row.r2:.2f}, noise ceiling {row.ceiling:.2f}", None
    covered = result.emulation.dropna(subset="r2")["coverage"].mean()
    yield f"{covered:.0%} of held-out means lie in their 95% intervals", covered >= 0.9
    # Receptors see dopamine times their gain, so this change leaves the circuit as it was.
    space = result.space
    null = pd.Series([1, -1, -1], ["dopamine", "d1_efficacy", "d2_efficacy"]).reindex(
        space.names, fill_value=0
    )
    null = null / np.log(space.high / space.low)
    faint = result.combinations.query("combination <= 2").pivot(index="combination", columns="manipulation")
    cosine = np.linalg.norm(faint["weight"][space.names] @ null) / np.linalg.norm(null)
    yield (
        f"the known invisible change lies in the two faintest combinations: cosine {cosine:.3f}",
        cosine > 0.9,
    )
    for _, row in result.confounds.iterrows():
        yield (
            f"    {row['manipulation']} and {row['other']}: {_interval(row, 'cosine')}, {row['verdict']}",
            None,
        )


def attractors(out: Path, seed: int) -> Checks:
    """The published prefrontal networks: rest, memory for 3 s, and decisions."""
    memory, dots = (
        crosslevel.simulate(task, circuit=name, settings=settings, subjects=4, seed=seed, out=out / name)
        for name, task, settings in (
            ("prefrontal-brunel-wang", "delayed-response", {"positions": 5, "trials": 20, "distractors": 0}),
            ("prefrontal-wang", "random-dots", {"trials": 120}),
        )
    )
    for result in (memory, dots):
        rest = result.rates.query("epoch == 'rest'").groupby("population")["rate"].mean()
        pyramidal = rest[["selective", "nonselective"]]
        yield ", ".join(f"{name} {hz:.1f} Hz" for name, hz in rest.items()), pyramidal.between(1, 6).all()
    held = memory.trials["correct"].eq(1).mean()
    yield f"{held:.0%} of cues are reported after 3 s", held >= 0.9, "memory"
    means = dots.trials.assign(omitted=dots.trials["choice"].isna())
    means = means.groupby("coherence")[["correct", "rt", "omitted"]].mean()
    for coherence, row in means.iterrows():
        yield (
            f"    {coherence:.1%}: accuracy {row.correct:.2f}, {row.rt:.2f} s, {row.omitted:.0%} omitted",
            None,
        )
    ranks = means.reset_index().corr("spearman")["coherence"]
    (chance, slow), (best, fast) = means[["correct", "rt"]].iloc[[0, -1]].to_numpy()
    yield f"Accuracy from {chance:.2f} to {best:.2f}", ranks["correct"] > 0.9 and chance < 0.65, "decisions"
    yield f"time from {slow:.2f} to {fast:.2f} s", ranks["rt"] < -0.9, "decisions"


def prefrontal(out: Path, seed: int) -> Checks:
    """Dopamine and gating, load, and card sorting. Patients' profiles are only reported."""
    for study in ("prefrontal-dopamine", "memory-load"):
        result = _link(study, out / study, seed)
        yield from _expectations(study, result, required=True)
    row = result.links.query("manipulation == 'integrity' and model == 'rlwm' and parameter == 'alpha'").iloc[
        0
    ]
    text = f"Slope of `alpha` on integrity {_interval(row, 'slope')}, `{row['verdict']}`"
    yield _reported("dissociation", text, row["verdict"] == "none", result)
    result = _link("card-sorting", out / "card-sorting", seed)
    yield from _expectations("card-sorting", result, required=False)
    yield "a lesion raises perseveration", result.expectations["outcome"].iloc[0] == "confirmed"
    accuracy = result.estimates.query("condition == 'healthy' and parameter == 'accuracy'").iloc[0]
    yield f"healthy accuracy {_interval(accuracy)}, where guessing gives 1/3", accuracy["low"] > 0.5


def task_sets(out: Path, seed: int) -> Checks:
    """Transfer and hierarchy, reported whichever way they come out."""
    for study in ("task-sets", "hierarchy"):
        result = _link(study, out / study, seed)
        yield from _expectations(study, result, required=False)
    gating = result.scores.query("score == 'gating' and condition != 'flat'")
    both = gating.merge(result.parameters.query("parameter == 'hierarchy'"), on=["condition", "subject"])
    found = stats.spearmanr(both["value"], both["estimate"])
    yield f"hierarchy follows gating across {len(both)} networks: {found[0]:.2f}, p = {found[1]:.3f}", None


def motivation(out: Path, seed: int) -> Checks:
    """Incentive and habit, and that the circuit learns the volatile bandit and the orthogonal go/no-go."""
    for study in ("incentive", "habits"):
        result = _link(study, out / study, seed)
        yield from _expectations(study, result, required=True)
        if study == "incentive":
            row = result.links.query("model == 'cost-benefit' and parameter == 'beta'").iloc[0]
            found = (
                UNDECIDED if row["verdict"] == "unresolved" else outcome(row["moves"] and row["slope"] > 0)
            )
            yield Check(f"Slope of `beta` {_interval(row, 'slope')}", None, "benefit", outcome=found)
    weight = result.estimates.query("condition == 'healthy' and parameter == 'weight'").iloc[0]
    yield f"model-based weight {_interval(weight)}", None
    for task, learned in (("volatile-bandit", "accuracy_volatile"), ("orthogonal-go-nogo", "accuracy")):
        result = crosslevel.simulate(task, circuit="basal-ganglia", subjects=12, seed=seed, out=out / task)
        for _, row in result.estimates.iterrows():
            yield (
                f"{task}: {row['parameter']} {_interval(row)}",
                row["low"] > 0.5 if row["parameter"] == learned else None,
            )


def engines(out: Path, seed: int) -> Checks:
    """The engine against Brian2, each with its own noise: within 10% (or 0.5 Hz), and 0.1 in accuracy."""
    fused, brian2 = (
        crosslevel.simulate(
            "bandit",
            circuit="basal-ganglia",
            settings={"trials": 30},
            subjects=subjects,
            seed=seed,
            engine=engine,
            out=out / f"engine-{engine}",
        )
        for engine, subjects in (("fused", 100), ("brian2", 8))
    )
    ours, theirs = (r.rates.groupby(["population", "epoch"])["rate"].mean() for r in (fused, brian2))
    misses = np.abs(ours - theirs) / np.maximum(0.1 * theirs, 0.5)
    worst = misses.idxmax()
    yield (
        f"of {len(ours)} rates, {worst} differs most: {ours[worst]:.2f} and {theirs[worst]:.2f} Hz",
        misses.max() <= 1,
    )
    ours, theirs = (r.scores.groupby("score")["value"].mean() for r in (fused, brian2))
    for score, margin in (("mean_rt", 0.1 * theirs["mean_rt"]), ("accuracy", 0.1)):
        yield f"{score} {ours[score]:.3f} and {theirs[score]:.3f}", abs(ours[score] - theirs[score]) <= margin


_BASAL_GANGLIA = (
    dopamine_cells,
    parkinson,
    links,
    sham,
    predictions,
    decisions,
    graded_outcomes,
    gambling,
    motivation,
    atlas,
    inverse_link,
    patients,
    planning,
    engines,
)
PARTS = {part.__name__: part for part in (*_BASAL_GANGLIA, attractors, prefrontal, task_sets)}


def main() -> None:
    """Run the parts asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--part", choices=PARTS, action="append", help="by default, all")
    parser.add_argument("--seed", type=int, default=SEED)
    arguments, misses = parser.parse_args(), 0
    for name in arguments.part or PARTS:
        print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
        checks = []
        for found in PARTS[name](arguments.out, arguments.seed):
            checks.append(check := Check(*found))
            print(
                f"{'' if check.holds is None else 'ok' if check.holds else 'MISS':6}{check.text}", flush=True
            )
            misses += check.holds is not None and not check.holds
        for key in record(name, checks, arguments.seed):
            print(f"      The validation page keeps its earlier figure for {key}.", flush=True)
    sys.exit(f"{misses} claims did not hold." if misses else 0)


if __name__ == "__main__":
    main()
