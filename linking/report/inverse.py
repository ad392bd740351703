"""The report of ``infer``."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.linking.report.page import Block, Figures, Finding, Page, Picture, Table, Text
from crosslevel.linking.report.simulation import MOST_CONDITIONS
from crosslevel.linking.report.words import MISSING, counted, fixed, interval, listed, number, sentence
from crosslevel.linking.verdicts import select

CAUTION = (
    "This describes a model, and is no diagnosis. It gives the settings at which one simulated circuit would "
    "behave as these people did, if nothing else differed. It measures nothing in anyone's brain."
)
MOST_ROWS = 600
_FEW_DRAWS = 100
_REMEDIES = {
    "outside": "A study with wider ranges or other factors may reach this behaviour.",
    "mismatched": "They need a study whose task and measures are theirs.",
}


def page(result: Any) -> Page:
    """Return the report of an `InferenceResult`."""
    settings, factors = result.settings, result.settings["factors"]
    shown = result.groups["condition"].unique()[:MOST_CONDITIONS]
    groups, differences = (t[t["condition"].isin(shown)] for t in (result.groups, result.differences))
    facts = {
        "Study": settings["study"]["name"],
        "Circuit": settings["study"]["circuit"],
        "Task": settings["task"],
        "Files": listed(settings["files"], 4),
        "Measures": listed(settings["measures"]) or "all the study's",
    }
    findings = [Finding(CAUTION, "a model")]
    findings += [*_of_groups(groups, factors), *_of_differences(differences, factors)]
    findings += [*_of_individuals(result.individuals), *_of_calibration(result)]
    findings += map(Finding, result.remarks["note"])
    if len(shown) < result.groups["condition"].nunique():
        findings.append(
            Finding(f"Only {len(shown)} conditions are described here. The CSV files hold them all.")
        )
    return Page(
        "Inverse link",
        f"Settings of {settings['study']['circuit']} that would produce this behaviour",
        {name: value for name, value in facts.items() if value},
        findings,
        sections={
            "Conditions": _conditions(result, groups, differences),
            "People": _individuals(result),
            "Is the behaviour within the circuit's range?": _range(result),
            "Can the intervals be trusted?": _calibration(result),
        },
    )


def _estimate(row: Any, name: str = "estimate", words: str = "") -> str:
    return interval(getattr(row, name), row.low_90, row.high_90, words)


def _labels(rows: pd.DataFrame, factors: dict) -> str:
    return listed(factors[name]["label"] for name in rows["parameter"])


def _of_groups(groups: pd.DataFrame, factors: dict) -> Iterator[Finding]:
    for condition, rows in groups.groupby("condition", sort=False):
        where = f"Condition {condition}"
        for (verdict, reason), own in rows[rows["estimate"].isna()].groupby(["verdict", "reason"]):
            which = f" for {_labels(own, factors)}" * (len(own) < len(rows))
            yield Finding(
                f"{where}: no answer{which}, as {reason}. {_REMEDIES[str(verdict)]}", str(verdict), "bad"
            )
        if len(narrowed := select(rows, verdict="narrowed")):
            parts = [
                f"{factors[row.parameter]['label']} {_estimate(row, words='90% interval')}"
                + f", {row.reason}" * bool(row.reason)
                for row in narrowed.itertuples()
            ]
            people = counted(int(narrowed["n_subjects"].min()), "subject")
            yield Finding(f"{where}, from {people}: {'; '.join(parts)}.", "narrowed", "good")
        if len(vague := select(rows, verdict="uninformative")):
            text = f"{where}: the data do not narrow the prior of {_labels(vague, factors)}."
            yield Finding(text, "uninformative", "open")
        if len(varied := select(rows, people_differ=True)):
            text = f"{where}: its people differ in {_labels(varied, factors)}, so the estimate is their mean."
            yield Finding(text, "spread")
    if (groups["effective_draws"] < _FEW_DRAWS).any():
        text = "Some posteriors rest on few effective draws. See whether another --seed changes them."
        yield Finding(text, "not converged", "bad")


def _of_differences(differences: pd.DataFrame, factors: dict) -> Iterator[Finding]:
    for (condition, reference), rows in differences.groupby(["condition", "reference"], sort=False):
        where = f"Condition {condition} against {reference}" + ", paired" * bool(
            rows["paired"].eq(True).any()
        )
        if rows["difference"].isna().all():
            yield Finding(f"{where}: no difference is given, as {rows['reason'].iloc[0]}.", "withheld", "bad")
        clear = rows["verdict"].isin(["higher", "lower"])
        for row in rows[clear].itertuples():
            text = (
                f"{factors[row.parameter]['label']} differs by {_estimate(row, 'difference', '90% interval')}"
            )
            yield Finding(f"{where}: {text}.", row.verdict, "good")
        if len(rest := rows[~clear & rows["difference"].notna()]):
            text = (
                f"{where}: no difference is shown in {_labels(rest, factors)}, which does not rule one out."
            )
            yield Finding(text, "unclear", "open")


def _of_individuals(individuals: pd.DataFrame) -> Iterator[Finding]:
    everyone = individuals.drop_duplicates(["subject", "condition"])
    noun = "session" if everyone["subject"].duplicated().any() else "subject"
    for verdict, words in (("outside", "outside the circuit's range"), ("mismatched", "unlike the study's")):
        if len(rows := select(individuals, verdict=verdict).drop_duplicates(["subject", "condition"])):
            first = rows.iloc[0]
            yield Finding(
                f"No answer for {len(rows):,} of {counted(len(everyone), noun)}, whose trials are {words}. "
                f"They are left out of their groups. The first is subject {first['subject']} in condition "
                f"{first['condition']}: {first['reason']}.",
                verdict,
                "bad",
            )


def _of_calibration(result: Any) -> Iterator[Finding]:
    rows = result.calibration
    low, high = rows["coverage"].agg(["min", "max"])
    reach = f"{low:.0%}" + f" to {high:.0%}" * (f"{low:.0%}" != f"{high:.0%}")
    text = f"On networks held out of the study, 90% intervals covered the truth {reach} of the time."
    short = rows[rows["coverage"] < np.minimum(0.84, 0.9 - 3 * np.sqrt(0.09 / rows["n_tried"]))]
    if len(short):
        labels = _labels(short.drop_duplicates("parameter"), result.settings["factors"])
        yield Finding(
            f"{text} Those of {labels} are too narrow: give the study more networks.", "overconfident", "bad"
        )
    elif low < 0.84:
        yield Finding(f"{text} With so few tried, the shortfall may be chance.", "calibration", "open")
    else:
        yield Finding(text, "calibrated", "good")


def _conditions(result: Any, groups: pd.DataFrame, differences: pd.DataFrame) -> list[Block]:
    factors = result.settings["factors"]
    priors = [
        f"{f['label']} {number(f['range'][0])} to {number(f['range'][1])}" + " (in logarithms)" * f["log"]
        for f in factors.values()
    ]
    text = f"Uniform over the study's ranges: {'; '.join(priors)}."
    if len({factor["manipulation"] for factor in factors.values()}) > 1:
        text += " The study swept them in turn, so each estimate supposes that no other factor differs."
    estimates = [
        {"Condition": row.condition, "Parameter": row.parameter, "People used": f"{row.n_subjects:,.0f}"}
        | {"Estimate (90% interval)": _estimate(row), "Narrowed by": _share(row.narrowing)}
        | {"SD between people": interval(row.spread, row.spread_low_90, row.spread_high_90)}
        | {"Answer": row.verdict}
        for row in groups.itertuples()
    ]
    changes = [
        {"Condition": row.condition, "Less": row.reference, "Parameter": row.parameter}
        | {
            "Difference (90% interval)": _estimate(row, "difference"),
            "Chance above zero": _share(row.probability),
        }
        | {"Answer": row.verdict}
        for row in differences.dropna(subset="difference").itertuples()
    ]
    answered = result.groups.dropna(subset="estimate")["parameter"].unique()
    pictures = [Picture(partial(result.plot_posterior, name), f"Posterior of {name}") for name in answered]
    return [
        Text(text, "Prior."),
        Figures("The posterior of each condition's mean setting.", pictures, grid=True),
        Table("Each condition's mean setting", estimates, key=True),
        Table(
            "Differences between conditions. An answer needs the 95% interval to exclude zero.",
            changes,
            key=True,
        ),
    ]


def _individuals(result: Any) -> list[Block]:
    table = result.individuals
    rows = [
        {"Subject": row.subject, "Condition": row.condition, "Parameter": row.parameter}
        | {"Estimate (90% interval)": _estimate(row), "Answer": row.verdict, "Why": sentence(row.reason)}
        for row in table.head(MOST_ROWS).itertuples()
    ]
    answered = table.dropna(subset="estimate")["parameter"].unique()
    pictures = [Picture(partial(result.plot_individuals, name), f"Each person's {name}") for name in answered]
    caption = "Each person" + f" (the first {MOST_ROWS} rows of individuals.csv)" * (len(table) > MOST_ROWS)
    return [
        Figures("Each person on their own, with a 90% interval.", pictures, grid=True),
        Table(caption, rows, folded=True),
    ]


def _range(result: Any) -> list[Block]:
    sweeps = {factor["manipulation"]: name for name, factor in result.settings["factors"].items()}
    rate = result.calibration["false_alarms"].max()
    text = (
        "A person is outside if a measure, or their combination, is stranger than in nearly every held-out "
        f"network, or if their choices are nearer to guessing. That befalls at most {rate:.1%} of the "
        "circuit's own subjects, but more of those at the ends of the ranges. A condition is outside if over "
        "a quarter of its people are, or if no setting gives its mean behaviour, by a test at 1%."
    )
    outside = result.outside.fillna({"subject": ""}).sort_values(
        "subject", key=lambda s: s != "", kind="stable"
    )
    rows = [
        {"Condition": row.condition, "Subject": row.subject or "(mean)", "Measure": row.measure}
        | {
            "Value": number(row.value),
            "In the circuit": f"{number(row.circuit_low)} to {number(row.circuit_high)}",
        }
        | {"Outside": row.kind}
        for row in outside.head(MOST_ROWS).itertuples()
    ]
    dense = len(result.measures) > 3_000
    figures = [
        Figures(
            f"Each person's measures among the networks'{f' in the sweep of {sweep}' if sweep else ''}. "
            "A point beyond the grey band is outside; those far beyond are drawn at the edge.",
            [Picture(partial(result.plot_measures, name), "People's measures among the networks'", dense)],
        )
        for sweep, name in sweeps.items()
    ]
    caption = "Measures that are outside. The circuit's range is over networks or, for a mean, over settings."
    return [Text(text), *figures, Table(caption, rows, folded=len(rows) > 12)]


def _calibration(result: Any) -> list[Block]:
    rows = [
        {"Parameter": row.parameter}
        | {
            "Tried on": counted(row.n_tried, "network")
            if row.unit == "person"
            else f"{row.n_tried} groups of {row.n_subjects}"
        }
        | {"90% intervals cover": _share(row.coverage), "Correlation with the truth": fixed(row.correlation)}
        | {"Narrowed by": _share(row.narrowing)}
        for row in result.calibration.itertuples()
    ]
    pictures = [
        Picture(partial(result.plot_calibration, name), f"Inferred against true {name}")
        for name in result.settings["factors"]
    ]
    text = (
        "The whole inference was rebuilt five times, each without a fifth of the study's networks, and tried "
        "on those. It shows how the method does on this circuit, not that the circuit is right about people. "
        "“Narrowed by” is how much shorter a 90% interval is than the prior's."
    )
    return [
        Text(text),
        Table("Held-out networks", rows),
        Figures("Inferred against true settings.", pictures, grid=True),
    ]


def _share(value: float) -> str:
    return f"{max(value, 0):.0%}" if np.isfinite(value) else MISSING
