"""The report of a study: findings first, then the circuit, behaviour, fit, recovery, links and method."""

from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import pandas as pd

from crosslevel.abstractions.design import label
from crosslevel.linking.report import judging, maps, mechanisms, simulation
from crosslevel.linking.report.findings import (
    alike,
    beside_people,
    findings,
    judged,
    overall_fit,
    recovery_size,
)
from crosslevel.linking.report.page import Block, Figures, Page, Picture, Table, Text
from crosslevel.linking.report.words import (
    MISSING,
    constraints,
    fixed,
    interval,
    listed,
    number,
    sentence,
)
from crosslevel.linking.verdicts import MEANINGS, names, select

if TYPE_CHECKING:
    from crosslevel.linking.results import LinkResult


def page(result: LinkResult) -> Page:
    """Return the report of `crosslevel.link`."""
    study, fitted = result.settings["study"], "comparison" in result.tables
    circuit, mapped = result.settings["circuit"], "design" in result.settings
    return Page(
        f"Study · {study['name']}",
        study["title"] or study["name"],
        {"Circuit": ", ".join(dict.fromkeys([circuit["name"], *circuit.get("others", {}).values()]))}
        | simulation.facts(result),
        findings(result),
        study["question"],
        [maps.matrices(result) if mapped else _opening(result)],
        {
            "The circuit": simulation.circuit(result),
            "The design": maps.design(result) if mapped else [],
            "Behaviour": [
                *(maps.behaviour(result) if mapped else simulation.behaviour(result, predicted=fitted)),
                _score_effects(result),
            ],
            "Fit": _fit(result) if fitted else [],
            "Judging the models": _judged(result),
            "Recovery": _recovery(result) if fitted else [],
            "Links": _links(result) if fitted else [],
            "Interactions": maps.interactions(result) if mapped else [],
            "Confounds": maps.confounds(result) if mapped else [],
            "Emulator": maps.emulator(result) if mapped else [],
            "Accounts": mechanisms.accounts(result),
            "Bound and activity": mechanisms.overlay(result),
            "Method": [*_method(result), *simulation.resolved(result)],
        },
    )


def _opening(result: LinkResult) -> Figures:
    expected = result.expectations.dropna(subset="estimate")
    against = result.tables.get("dissociations", expected[:0].assign(against=""))
    rows = pd.concat([expected, against.assign(quantity=against["against"])]).sort_values(
        "model", key=lambda models: models == "", kind="stable"
    )
    pictures = []
    for row in rows.drop_duplicates(["task", "model", "quantity", "manipulation"]).head(6).itertuples():
        plot = partial(result.plot_parameter, model=row.model) if row.model else result.plot_score
        draw = partial(plot, row.quantity, task=row.task, factor=row.manipulation)  # type: ignore[arg-type]
        pictures.append(Picture(draw, f"{row.quantity} in each condition"))
    return Figures(
        "The quantities named in advance, with 95% intervals from variation between subjects.",
        pictures,
        grid=True,
    )


def _leading(result: LinkResult, row: Any, task: bool = True) -> dict[str, str]:
    """Return the cells that say what a row is about, leaving out those that are the same in every row."""
    cells = {"Task": row.task} if task and len(result.settings["tasks"]) > 1 else {}
    if hasattr(row, "versus"):
        return cells | {"From": row.versus, "To": row.condition}
    several = len(result.settings["factors"]) > 1 and hasattr(row, "manipulation")
    return cells | ({"Factor": row.manipulation} if several else {})


def _effect(row: Any) -> dict[str, str]:
    if hasattr(row, "difference"):
        return {"Difference (95% interval)": interval(row.difference, row.low, row.high)}
    return {
        "Slope (95% interval)": interval(row.slope, row.low, row.high),
        "Rank r": fixed(row.rank_correlation),
    }


def _score_effects(result: LinkResult) -> Table:
    swept = bool(result.settings["factors"])
    rows = [
        _leading(result, row)
        | {"Score": row.parameter}
        | _effect(row)
        | {"Moves": "yes" if row.moves else "not shown"}
        for row in (result.score_links if swept else select(result.contrasts, model="")).itertuples()
    ]
    return Table(
        f"How every score changes. “Moves” allows for all {len(rows):,} comparisons", rows, folded=True
    )


def _fit(result: LinkResult) -> list[Block]:
    overall, rows, curves = overall_fit(result.comparison), [], []
    for row in overall.itertuples():
        keys = {"task": row.task, "model": row.model}
        levels = select(result.comparison, **keys)["pseudo_r2"]
        people = [fixed(value, 3) for value in select(result.people, **keys)["pseudo_r2"]]
        best = alike(overall, row)[["aic", "bic"]].min()
        rows.append(
            _leading(result, row)
            | {"Model": row.model, "Pseudo-R²": fixed(row.pseudo_r2, 3)}
            | {"Over the groups": f"{fixed(levels.min(), 3)} to {fixed(levels.max(), 3)}"}
            | ({"On people": ", ".join(people) or MISSING} if len(result.people) else {})
            | {"ΔAIC": fixed(row.aic - best["aic"], 0), "ΔBIC": fixed(row.bic - best["bic"], 0)}
        )
        if len(select(result.predicted_curves, **keys)):
            factor = next(iter(result.settings["factors"]), None)
            draw = partial(result.plot_curves, None, row.task, factor, row.model)
            curves.append(Picture(draw, f"Mean curves of the circuit and of {row.model}"))
    yardstick = (
        "The yardstick is the fit that the same model reaches on people: "
        f"{listed(result.people['source'].unique())}."
        if len(result.people)
        else "No data from people were given as a yardstick; the option --people adds them."
    )
    return [
        Text(
            "A link means little unless the model describes the circuit. Pseudo-R² is 0 for chance and 1 for "
            "perfect prediction of every choice and, by a model of response times, of its time to 10 ms, "
            f"after a charge for each free parameter. {yardstick}"
        ),
        Table("Each model’s fit. ΔAIC and ΔBIC are distances from the best model of the same data", rows),
        *_people(result),
        Figures(
            f"{simulation.curve_title(result)} of the circuit (solid) and of each fitted model, simulated "
            "afresh (dashed), averaged over the groups."
            + " The models’ scores are laid over the circuit’s under Behaviour."
            * ("design" not in result.settings),
            curves,
            grid=len(curves) > 2,
        ),
    ]


def _people(result: LinkResult) -> list[Block]:
    rows = [
        {"Model": row.model, "Parameter": row.quantity, "People": interval(row.estimate, row.low, row.high)}
        | dict(list(circuit.items())[:7])
        | {"Source": row.source}
        for row, circuit in beside_people(result)
    ]
    return [Table("People’s parameters beside the circuit’s, with 95% intervals", rows)] if rows else []


def _judged(result: LinkResult) -> list[Block]:
    if not (tables := judged(result)):
        return []
    task, entry = next(iter(tables.values()))["task"].iloc[0], result.settings["study"]["judging"]
    text = f"The models are fitted to {task}, and each network counts as a person."
    if entry["second"]:
        text += f" The second task is {entry['second']}, which the same networks do, starting naive."
    known = SimpleNamespace(**result.settings["tasks"][task])
    return [Text(text), *judging.blocks(tables, known), *judging.parameter_blocks(tables)]


def _recovery(result: LinkResult) -> list[Block]:
    study = result.settings["study"]
    sizes = dict.fromkeys(f"{recovery_size(result, model):,}" for model in result.settings["models"])
    blocks: list[Block] = [
        Text(
            f"To test the estimator, {study['recovery_groups']} groups of {' or '.join(sizes)} "
            "subjects were simulated from each model and fitted exactly as the circuit was. Their true "
            "values were spread around the circuit’s average fit by a fixed rule, so the test does not "
            f"depend on the effect found. A quantity needs r ≥ {number(study['gates']['min_recovery'])} for "
            "any verdict but “unresolved”."
        )
    ]
    for (task, model), rows in result.recovery.groupby(["task", "model"], sort=False):
        pictures = [
            Picture(partial(result.plot_recovery, name, model, task), f"Recovery of {name}")
            for name in names(rows).unique()
        ]
        blocks.append(
            Figures(
                f"Recovery of {model} in {task}. Each point is a group; the line is exact.",
                pictures,
                grid=True,
            )
        )
    return blocks


def _links(result: LinkResult) -> list[Block]:
    factors = result.settings["factors"]
    table = result.links if factors else result.contrasts[result.contrasts["model"] != ""]
    blocks: list[Block] = []
    for (task, model), rows in table.groupby(["task", "model"], sort=False):
        keys = {"model": model, "task": task}
        changes = [
            Picture(
                partial(result.plot_links, **keys, factor=factor), f"How far each parameter of {model} moves"
            )
            for factor in factors
        ]
        cells = [
            _leading(result, row, task=False)
            | {"Parameter": label(row.parameter, row.term)}
            | _effect(row)
            | {"Margin": number(row.margin, 2), "Recovery": fixed(row.recovery)}
            | {"Verdict": row.verdict, "Why": sentence(row.reason)}
            for row in rows.itertuples()
        ]
        if "design" in result.settings:
            blocks += [
                Table(f"Every quantity of {model} in {task}", cells, folded=True),
                maps.responses(result, rows),
            ]
            continue
        panels = [
            Picture(partial(result.plot_parameter, name, **keys, factor=factor), f"{name} in each condition")
            for factor in factors or [None]
            for name in names(rows).unique()
        ]
        blocks += [
            Figures(
                "The change across the whole sweep, in units of each quantity’s margin (grey). Thick bars "
                f"are 95% intervals; thin bars allow for all {len(table)} quantities and decide what moves.",
                changes,
            ),
            Table(f"Every quantity of {model} in {task}", cells, key=True),
            Figures(f"The estimates of {model} in each group, with 95% intervals.", panels, grid=True),
        ]
        caption = f"The estimates of {model} as numbers"
        blocks += [simulation.by_condition(result, task, model, f, caption) for f in factors or [None]]
    return blocks


def _method(result: LinkResult) -> list[Block]:
    blocks: list[Block] = [
        maps.method(result)
        if "design" in result.settings
        else Text(
            "Every group has its own networks, which differ in wiring and noise. Intervals come from the "
            "variation between them, never between trials: for a pooled fit, by a bootstrap over subjects. A "
            "slope is the least-squares line through the groups’ estimates, with Welch’s standard error. A "
            "score named in advance is judged by its own 95% interval; whether anything else moves is judged "
            "with Bonferroni’s allowance for the number of quantities.",
            "Statistics.",
        )
    ]
    for name, entry in result.settings["models"].items():
        rival = " It is a rival, fitted for comparison only." * entry["rival"]
        blocks.append(Text(f"{constraints(entry)}.{rival}", f"{name}."))
        meanings = [{"Parameter": key, "Meaning": meaning} for key, meaning in entry["meanings"].items()]
        blocks.append(Table(f"The parameters of {name}", meanings, folded=True))
    gates = [
        _leading(result, row)
        | {"Applies to": row.model or "scores", "Gate": row.gate, "Value": number(row.value)}
        | {"Limit": number(row.limit), "Passed": "yes" if row.passed else "no"}
        for row in result.gates.itertuples()
    ]
    meanings = [{"Verdict": verdict, "Meaning": meaning} for verdict, meaning in MEANINGS.items()]
    return [
        *blocks,
        Table(
            "The verdicts. None rests on a failure to reach significance",
            meanings * bool(result.settings["models"]),
        ),
        Table(f"The gates: {int(result.gates['passed'].sum())} of {len(gates)} passed", gates, folded=True),
    ]
