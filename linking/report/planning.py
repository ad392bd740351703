"""The reports of ``plan`` and ``distinguish``."""

import math
from functools import partial
from typing import Any

import pandas as pd

from crosslevel.linking.planning.advice import FEWEST
from crosslevel.linking.planning.identification import RUNS
from crosslevel.linking.planning.power import MOST_SUBJECTS
from crosslevel.linking.planning.results import session
from crosslevel.linking.report.page import Block, Figures, Finding, Page, Picture, Table, Text
from crosslevel.linking.report.words import MISSING, assignments, counted, fixed, interval, listed, number
from crosslevel.linking.verdicts import select

_MOST_ROWS = 500
_ALIKE = 0.99
_hours = partial(number, digits=2)
_KNOWN = {
    "stimulus": "the stimulus alone",
    "response": "the stimulus, the response and the tertile of its time",
    "samples": "the very samples that the observer saw",
}


def _plan(result: Any) -> Page:
    asked, tasks = result.settings, result.task_designs["task"].unique()
    test = "Welch's t" if asked["paired"] is None else f"paired t, with a correlation of {asked['paired']:g}"
    facts = {
        "Study": asked["study"]["name"],
        "Task": listed(tasks),
        "Test": f"{test}, two-sided at {asked['alpha']:g}",
        "Power wanted": f"{100 * asked['power']:g}%",
        "Inflation of the SD": f"{asked['inflation']:g}",
        "Setting up a session": f"{asked['setup']:g} minutes",
    }
    every = result.effect_sizes.sort_values("effect", key=abs, ascending=False).head(_MOST_ROWS)
    means = [
        _design_row(row, asked) | {"Means": f"{number(row.mean)}, {number(row.versus_mean)}"}
        for row in every.itertuples()
    ]
    designs = [_design_row(row, asked) for row in result.task_designs.itertuples()]
    if len(tasks) == 1:
        for cells in (*designs, *means):
            del cells["Task"]
    powers = [Picture(partial(result.plot_power, task), f"Power in {task}") for task in tasks]
    sizes = [Picture(partial(result.plot_effects, task), f"Effects in {task}") for task in tasks]
    method = (
        "An effect is the difference between the conditions' means, in standard deviations between "
        "subjects. The 95% intervals hold for all measures and designs at once. A best measure's effect is "
        "what half of the study finds of the measure that the other half picks, so luck does not flatter "
        "it. A shorter session is the study's own, stopped early, and then scored and fitted again."
    )
    return Page(
        "Plan",
        f"Detecting {asked['condition']} against {asked['versus']}",
        facts,
        [*_advice(result), *_caveats(result)],
        sections={
            "Designs": [
                Table(
                    "Each design by its best measure, with 95% intervals. Subjects are for each condition",
                    designs,
                    key=True,
                ),
                Figures(
                    "Power by each design's best measure. The band is the longest session's 95% "
                    "interval, and the dashed line the power wanted.",
                    powers,
                ),
                Text(method, "Method."),
            ],
            "Measures": [
                Figures(
                    "The largest effects, with 95% intervals. Grey ones may be zero. Each is as if it had "
                    "been named in advance, so the first can be larger than the best measure's above.",
                    sizes,
                ),
                Table("The measures, each as if it had been named in advance", means, folded=True),
            ],
        },
    )


def _advice(result: Any) -> list[Finding]:
    asked, findings = result.settings, []
    several = len(result.task_designs) > 1
    for row in result.advice.itertuples():
        design = f"{row.measure} in {row.task}, ending after {session(row.trials, row.phase)}"
        if not row.clear:
            if row.goal == FEWEST:
                text = (
                    "No effect is clearly other than zero, so the study cannot tell how many subjects would "
                    f"do. By the likeliest measure, {design}, it is {_count(row.subjects_low)} or more in "
                    "each condition. To learn more, enlarge the study, or name a measure in advance."
                )
                findings.append(Finding(text, "cannot tell", "open"))
            continue
        way = "higher" if row.mean > row.versus_mean else "lower"
        text = (
            f"{design}: {_needed(row, 'subjects', _count)} subjects in each condition give "
            f"{100 * asked['power']:g}% power. It is {way} in {asked['condition']}, by "
            f"{fixed(abs(row.effect))} standard deviations ({number(row.mean)} against "
            f"{number(row.versus_mean)})."
        )
        if row.goal != FEWEST:
            text = (
                f"{design}: {_needed(row, 'hours', _hours)} hours in all, for {_count(row.subjects)} "
                "subjects in each condition."
            )
            if asked["hours"]:
                text = (
                    f"{design}: {asked['hours']:g} hours test {_count(row.affordable)} subjects in each "
                    f"condition, for a power of {_power(row)}."
                )
        if several:
            text += f" This design comes first in {row.certainty:.0%} of the study's resamples."
        findings.append(Finding(text, row.goal, "good"))
    if asked["hours"] and not (result.task_designs["affordable"] >= 2).any():
        text = f"{asked['hours']:g} hours do not test two subjects in each condition of any design."
        findings.append(Finding(text, "too little time", "bad"))
    return findings


def _caveats(result: Any) -> list[Finding]:
    asked = result.settings
    people = (
        f"People's standard deviation is taken to be {asked['inflation']:g} times its own."
        if asked["inflation"] > 1
        else "People usually vary more: at twice its standard deviation they need about four times the "
        "subjects. Allow for that with --inflation."
    )
    findings = [
        Finding(f"These figures are about the model, whose effect people may not show. {people}", "model")
    ]
    if asked["emulated"]:
        text = "The means and spreads come from the emulator. The intervals take its form to be right."
        if held := asked.get("held"):
            text += f" The other factors are held at the circuit's own values: {assignments(held)}."
        findings.append(Finding(text, "emulated"))
    notes = result.tables["left_out"]["note"] if "left_out" in result.tables else ()
    return findings + [Finding(note, "left out") for note in notes]


def _design_row(row: Any, asked: dict[str, Any]) -> dict[str, str]:
    cells = {
        "Task": row.task,
        "Ends after": session(row.trials, row.phase),
        "Measure": row.measure,
        "Subjects": _needed(row, "subjects", _count),
        "Effect": interval(row.effect, row.low, row.high),
        "Minutes": number(row.minutes, 2),
    }
    if asked["hours"]:
        return cells | {f"Power in {asked['hours']:g} hours": _power(row)}
    return cells | {"Hours in all": _needed(row, "hours", _hours)}


def _count(value: float) -> str:
    return f"{value:,.0f}" if math.isfinite(value) else f"over {MOST_SUBJECTS:,}"


def _needed(row: Any, name: str, shown: Any) -> str:
    estimate, low, high = (getattr(row, name + end) for end in ("", "_low", "_high"))
    if math.isnan(low):
        return MISSING
    if not row.clear:
        return "cannot tell" + f": {shown(low)} or more" * math.isfinite(low)
    return f"{shown(estimate)} ({shown(low)} {f'to {shown(high)}' if math.isfinite(high) else 'or more'})"


def _power(row: Any) -> str:
    if math.isnan(row.power):
        return MISSING
    return f"{row.power:.0%} ({row.power_low:.0%} to {row.power_high:.0%})"


def _distinction(result: Any) -> Page:
    asked, alike, every = result.settings, result.signal_correlations, result.separation
    most, names = result.identification["subjects"].max(), result.identification["true"].unique()

    def needed(row: Any) -> str:
        return _count(row.subjects_needed) if math.isfinite(row.subjects_needed) else f"over {most}"

    longest = every[every["trials"] == every.groupby("design")["trials"].transform("max")]
    findings = []
    for row in select(longest, snr=result.snr).itertuples():
        pair = (
            select(alike, design=row.design).sort_values("correlation", key=abs, na_position="first").iloc[-1]
        )
        text = (
            f"{row.design}: {pair['first']} and {pair['second']} are the most alike, with r = "
            f"{_r(pair['correlation'])}. With {counted(row.subjects, 'subject')}, {row.trials:,} trials and "
            f"a signal {row.snr:g} times the noise, the hardest to pick out, {row.hardest}, is picked in "
            f"{_rate(row.rate)} of experiments. Subjects needed for {asked['target']:.0%}: {needed(row)}."
        )
        if row.rate < asked["target"]:
            findings.append(Finding(text, "confused", "bad"))
        elif abs(pair["correlation"]) > _ALIKE:
            doubt = "But the two are so alike that a small error in the model could decide between them."
            findings.append(Finding(f"{text} {doubt}", "fragile", "open"))
        else:
            findings.append(Finding(text, "told apart", "good"))
    caveat = (
        "The recording is taken to follow one candidate linearly, with independent noise, and the model and "
        "its parameters to be known. Real recordings will do worse."
    )

    def rows(table: pd.DataFrame) -> list[dict[str, str]]:
        return [
            {"Design": row.design, "Signal / noise": f"{row.snr:g}", "Trials": f"{row.trials:,}"}
            | {"Hardest": row.hardest, f"Picked with {counted(row.subjects, 'subject')}": _rate(row.rate)}
            | {"Taken for": row.taken_for if isinstance(row.taken_for, str) else MISSING}
            | {f"Subjects for {asked['target']:.0%}": needed(row)}
            for row in table.itertuples()
        ]

    pairs = [
        {
            "Design": row.design,
            "Candidates": f"{row.first} and {row.second}",
            "Correlation": _r(row.correlation),
        }
        | {"Middle 95% of subjects": " to ".join(_r(end, row.correlation) for end in (row.low, row.high))}
        for row in alike.itertuples()
    ]
    pictures = [Picture(partial(result.plot, name), f"Rates in {name}") for name in every["design"].unique()]
    caption = f"Whole sessions, with a signal {result.snr:g} times the noise. The dashed line is the target."
    method = (
        "The recordings are regressed on each candidate, with one slope for all, and the one with the least "
        f"squared error is picked. Each rate is from {RUNS:,} simulated experiments, and chance is "
        f"{1 / len(names):.0%}."
    )
    facts = {"Candidates": listed(names), "Seed": str(asked["seed"])}
    if "known" in asked:
        facts |= {"Sampled every": f"{asked['step']:g} s", "Predicted from": _KNOWN[asked["known"]]}
    picking: list[Block] = [
        Table("The candidate that is hardest to pick out", rows(longest), key=True),
        Figures(caption, pictures),
        Table("The same in shorter sessions", rows(every.drop(longest.index)), folded=True),
        Text(method, "Method."),
    ]
    return Page(
        "Candidate variables",
        "Can the task tell the candidate variables apart?",
        facts,
        [*findings, Finding(caveat, "model")],
        sections={
            "How alike they are": [Table("Correlations between the predicted signals", pairs, key=True)],
            "How often the true one is picked": picking,
        },
    )


def _r(value: float, like: float | None = None) -> str:
    return fixed(value, 4 if abs(like or value) > 0.98 else 2)


def _rate(share: float) -> str:
    """Round down, so that a rate short of its target never shows as reaching it."""
    return f"{math.floor(100 * share + 1e-9)}%"


PAGES = {"plan": _plan, "distinguish": _distinction}
