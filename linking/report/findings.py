"""A study's findings in plain sentences. Every one is computed from the tables."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.linking import sensitivity
from crosslevel.linking.report import judging, maps, mechanisms
from crosslevel.linking.report.page import Finding
from crosslevel.linking.report.simulation import explained, headline, health
from crosslevel.linking.report.words import counted, fixed, interval, listed, number, sentence
from crosslevel.linking.statistics import slopes
from crosslevel.linking.verdicts import FIT, MOVED, adjusted_pseudo_r2, names, select

if TYPE_CHECKING:
    from crosslevel.linking.results import LinkResult

_TONES = {"confirmed": "good", "contradicted": "bad", "undecided": "open"}
_EXPECTED = {"up": "A rise", "down": "A fall", "none": "No effect"}
_EFFECTS = {
    "calibrated": "The circuit was built or tuned to show this effect, so the study checks an account "
    "rather than tests a prediction.",
    "predicted": "The circuit was not tuned to show this effect: the study ran with its calibration frozen.",
}


def findings(result: LinkResult) -> list[Finding]:
    """Return what a reader should know, most important first."""
    effect = result.settings["study"]["effect"]
    found = health(result) + [_expectation(result, row) for row in result.expectations.itertuples()]
    found += mechanisms.findings(result) + judging.findings(judged(result)) + _unjudged(result)
    found += maps.findings(result) if "design" in result.settings else []
    if "comparison" in result.tables:
        found += [_dissociation(row) for row in result.dissociations.itertuples()]
        found += _beside_people(result) + _links(result) + _fits(result) + _recoveries(result)
    return [*found, *_behaviour(result), Finding(_EFFECTS[effect], effect)]


def _checks(result: LinkResult) -> list[str]:
    """Return the names of the main tables that the study's ``judging`` should give."""
    entry = result.settings["study"].get("judging") or {"checks": []}
    return [name.replace("-", "_") for name in entry["checks"]]


def judged(result: LinkResult) -> dict[str, pd.DataFrame]:
    """Return the tables of the study's ``judging``."""
    starts = (*_checks(result), "ranking")
    return {name: table for name, table in result.tables.items() if name.startswith(starts) and len(table)}


def _unjudged(result: LinkResult) -> list[Finding]:
    tables, found = judged(result), []
    for name in _checks(result):
        done = set(tables[name]["condition"]) if name in tables else set()
        if lacking := [condition for condition in result.design["condition"] if condition not in done]:
            check = name.replace("_", "-")
            found.append(
                Finding(f"The check {check} could not be run for {listed(lacking)}.", "judging", "bad")
            )
    return found


def overall_fit(comparison: pd.DataFrame) -> pd.DataFrame:
    """Return each model's fit to each task, summed over the conditions, with its adjusted ``pseudo_r2``."""
    sums = comparison.columns.intersection(["log_likelihood", *FIT, "bic"]).tolist()
    table = (
        comparison.dropna(subset="aic")
        .groupby(["task", "model"], sort=False, as_index=False)[sums]
        .sum(min_count=1)
    )
    return table.assign(pseudo_r2=adjusted_pseudo_r2(table))


def alike(fits: pd.DataFrame, row: Any) -> pd.DataFrame:
    """Return the rows of `overall_fit` that explain the same data as `row`, so that their AICs compare."""
    same = np.isclose(fits["chance_log_likelihood"], row.chance_log_likelihood, rtol=1e-9, equal_nan=True)
    return fits[same & (fits["task"] == row.task)]


def recovery_size(result: LinkResult, model: str) -> int:
    """Return the subjects in each group that tested a model's recovery."""
    return result.settings["models"][model].get("recovery_size", result.settings["subjects"])


def _in_task(result: LinkResult, task: str) -> str:
    return f" in {task}" * (len(result.settings["tasks"]) > 1)


def _expectation(result: LinkResult, row: Any) -> Finding:
    name = explained(result, row.task, row.model, row.quantity)
    what = (f"{row.model}’s " if row.model else "the score ") + name + _in_task(result, row.task)
    size = interval(row.estimate, row.low, row.high, "95% interval")
    clear = bool(row.low > 0 or row.high < 0)
    if row.manipulation:
        factor = result.settings["factors"][row.manipulation]
        levels = list(factor["levels"].values())
        verb = "changes" if not clear else "rises" if row.estimate > 0 else "falls"
        if verb == "falls":
            size = interval(-row.estimate, -row.high, -row.low, "95% interval")
        first, last = factor.get("range", (levels[0], levels[-1]))
        text = f"As {factor['label']} goes from {first:g} to {last:g}, {what} {verb} by {size}"
        text += (
            f", with rank correlation {fixed(row.rank_correlation)} over {len(set(levels))} levels" * clear
        )
    elif row.versus:
        text = f"From {row.versus} to {row.condition}, {what} changes by {size}"
    else:
        text = f"In {row.condition}, {what} is {size}"
    if math.isnan(row.estimate):
        text = f"There is no estimate of {what}"
    parts = [text]
    if row.outcome != "confirmed":
        against_zero = row.direction != "none" and not (row.manipulation or row.versus)
        wanted = f"A value {'above' if row.direction == 'up' else 'below'} zero"
        parts.append(f"{wanted if against_zero else _EXPECTED[row.direction]} was expected")
    if row.verdict:
        parts.append(f"The verdict is “{row.verdict}” ({row.reason})")
    elif row.reason:
        parts.append(f"It is undecided: {row.reason}")
    return Finding(" ".join(map(sentence, parts)), row.outcome, _TONES[row.outcome])


def _dissociation(row: Any) -> Finding:
    further = row.quantity if row.difference_low > 0 else row.against if row.difference_high < 0 else ""
    text = (
        f"Counted in margins (the largest change declared to be no effect), {row.quantity} moves by "
        f"{fixed(row.change, 1)} and {row.against} by {fixed(row.against_change, 1)}. Their sizes differ by "
        f"{interval(row.difference, row.difference_low, row.difference_high, '95% interval')}, so "
        + (f"{further} moves further." if further else "they are not shown to dissociate.")
    )
    return Finding(text, "dissociation")


def _links(result: LinkResult) -> list[Finding]:
    swept = bool(result.settings["factors"])
    table = result.links if swept else result.contrasts[result.contrasts["model"] != ""]
    if "design" in result.settings:
        return maps.links(result)
    keys = ["task", "model", *(["manipulation"] if swept else ["versus", "condition"])]
    found = []
    for (task, model, *where), rows in table.groupby(keys, sort=False):
        rising, moved = rows["slope" if swept else "difference"] > 0, rows["verdict"].isin(MOVED)
        kinds = {
            "Rising": moved & rising,
            "Falling": moved & ~rising,
            "Within the margin": rows["verdict"] == "none",
            "Unresolved": rows["verdict"] == "unresolved",
        }
        lists = " ".join(
            f"{kind}: {listed(names(rows[chosen]))}." for kind, chosen in kinds.items() if chosen.any()
        )
        across = (
            f"with {result.settings['factors'][where[0]]['label']}"
            if swept
            else f"from {where[0]} to {where[1]}"
        )
        count = f"{moved.sum()} of {model}’s {len(rows)}" if moved.any() else f"None of {model}’s {len(rows)}"
        verb = "move" if moved.sum() > 1 else "moves" if moved.any() else "is shown to move"
        if held := result.settings["models"][model]["fixed"]:
            lists += f" Held, so not tested: {listed([f'{name} at {v:g}' for name, v in held.items()])}."
        found.append(Finding(f"{count} quantities {verb} {across}{_in_task(result, task)}. {lists}", "links"))
    return found


def beside_people(result: LinkResult) -> Iterator[tuple[Any, dict[str, str]]]:
    """Yield each of people's estimates, with the circuit's in each condition."""
    for people in result.tables.get("people_estimates", pd.DataFrame()).itertuples():
        own = select(result.estimates, task=people.task, model=people.model)
        rows = own[names(own) == people.quantity].itertuples()
        yield people, {str(row.condition): interval(row.estimate, row.low, row.high) for row in rows}  # type: ignore[arg-type]


def _beside_people(result: LinkResult) -> list[Finding]:
    """Set the first quantity that is known in people beside the circuit's."""
    return [
        Finding(
            f"In people, {row.model}’s {explained(result, row.task, row.model, row.quantity)} is "
            f"{interval(row.estimate, row.low, row.high, '95% interval')}: {row.source}. In the circuit it "
            f"is {listed([f'{value} for {name}' for name, value in circuit.items()], 5)}.",
            "people",
        )
        for row, circuit in islice(beside_people(result), 1)
        if circuit
    ]


def _fits(result: LinkResult) -> list[Finding]:
    found = []
    for task, fits in overall_fit(result.comparison).groupby("task", sort=False):
        for row in fits[fits["model"].isin(result.recovery_summary["model"])].itertuples():
            gates = select(result.gates, task=task, model=row.model, passed=False)
            poor = any(gate.startswith("fit") for gate in gates["gate"])
            text = (
                f"The model {row.model} {'does not describe' if poor else 'describes'} the circuit’s "
                f"behaviour{_in_task(result, task)}: its adjusted pseudo-R² is {fixed(row.pseudo_r2, 3)}, "
                f"where 0 is chance{', and it fails a gate of fit' if poor else ''}."
            )
            if math.isnan(row.pseudo_r2):
                text = f"The model {row.model} states no chance level, so its fit cannot be judged."
            for people in select(result.people, task=task, model=row.model).itertuples():
                text += f" On people it reaches {fixed(people.pseudo_r2, 3)} ({people.source})."
            if len(others := alike(fits[fits["model"] != row.model], row)):
                other = others.loc[others["aic"].idxmin()]
                gap = f"{abs(other['aic'] - row.aic):,.0f} in AIC"
                ahead = other["aic"] >= row.aic
                text += (
                    f" It beats {other['model']} by {gap}."
                    if ahead
                    else f" But {other['model']} fits better, by {gap}."
                )
            text += _reproduced(result, task, row.model)
            found.append(Finding(text, "fit", "bad" if poor else "note"))
    return found


def _reproduced(result: LinkResult, task: str, model: str) -> str:
    """Set the change that the fitted model simulates in each expected score beside the circuit's."""
    text = ""
    for row in select(result.expectations, task=task, model="").dropna(subset="estimate").itertuples():
        if row.manipulation:
            predicted = select(result.predictions, task=task, model=model, parameter=row.quantity)
            if "design" in result.settings:
                lines = sensitivity.slopes(sensitivity.effects(predicted, result.space), result.space)
                lines = select(lines, manipulation=row.manipulation)
            else:
                lines = slopes(predicted, result.settings["factors"][row.manipulation]["levels"])
            factor = result.settings["factors"][row.manipulation]["label"]
            for line in lines.itertuples():
                text += (
                    f" Simulated afresh, it changes {row.quantity} by {number(line.slope * line.span, 2)} "
                    f"across {factor}, against the circuit’s {number(row.estimate, 2)}."
                )
    return text


def _recoveries(result: LinkResult) -> list[Finding]:
    limit, found = result.settings["study"]["gates"]["min_recovery"], []
    for (task, model), rows in result.recovery_summary.groupby(["task", "model"], sort=False):
        poor = rows[~(rows["recovery"] >= limit)]
        text = (
            f"With {counted(recovery_size(result, model), 'subject')} a group, fitting recovers "
            f"{len(rows) - len(poor)} of {model}’s {len(rows)} quantities{_in_task(result, task)} "
            f"(r ≥ {number(limit)})."
        )
        found.append(Finding(text + f" It fails for {listed(names(poor))}." * (len(poor) > 0), "recovery"))
    return found


def _behaviour(result: LinkResult) -> list[Finding]:
    """Say which of the main scores move, with allowance for the number of scores."""
    factors, found = result.settings["factors"], []
    table = result.score_links if factors else select(result.contrasts, model="")
    for (task, *where), rows in table.groupby(
        ["task", *(["manipulation"] if factors else ["versus", "condition"])], sort=False
    ):
        rows = rows[rows["moves"] & rows["parameter"].isin(headline(result, task))]
        failed = select(
            result.gates, task=task, model="", manipulation=where[0] if factors else "", passed=False
        )
        if len(rows) and failed.empty:
            change = rows["slope"] * rows["span"] if factors else rows["difference"]
            moves = (
                f"{name} {'rises' if size > 0 else 'falls'} by {number(abs(size), 2)}"
                for name, size in zip(rows["parameter"], change, strict=True)
            )
            across = f"Across {factors[where[0]]['label']}" if factors else f"From {where[0]} to {where[1]}"
            found.append(Finding(f"{across}{_in_task(result, task)}, {listed(moves)}.", "behaviour"))
    return found[:10]
