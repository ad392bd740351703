"""The short reports of ``score``, ``fit`` and ``recover``."""

from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import pandas as pd

from crosslevel.abstractions import MODELS, get_model
from crosslevel.abstractions.design import label
from crosslevel.core.errors import InputError
from crosslevel.linking.behaviour import count_unhealthy
from crosslevel.linking.plots import plot_estimates
from crosslevel.linking.report import hierarchy
from crosslevel.linking.report.page import Block, Figures, Finding, Page, Picture, Table
from crosslevel.linking.report.simulation import MOST_CONDITIONS, charts, mean_scores
from crosslevel.linking.report.words import assignments, constraints, counted, fixed, interval, listed
from crosslevel.linking.verdicts import select


def page_of(result: Any) -> Page:
    """Return the report of any command's result."""
    builders = {"score": _score, "fit": _fit, "recover": _recover}
    command = result.settings["command"]
    return builders[command](result) if command in builders else result.page()


def _score(result: Any) -> Page:
    summary, findings = result.summary, []
    if ill := count_unhealthy(result.trials):
        text = f"{counted(ill, 'network')} fell silent or ran away. Leave them out with --keep unhealthy=0."
        findings.append(Finding(text, "unhealthy", "bad"))
    rows = [
        {"Score": row.score, "Condition": row.condition, "Subjects": f"{row.n_subjects:,}"}
        | {"Mean (95% interval)": interval(row.estimate, row.low, row.high)}
        for row in _few(summary).itertuples()
    ]
    task, present = result.task, list(summary["score"].unique())
    shown = [name for name in task.headline if name in present] or present[:4]
    scores = [Picture(partial(_draw_score, summary, name, task.caption(name)), name) for name in shown]
    curves = [Picture(result.plot, task.curve_title, apart=True)] * (len(result.curves) > 0)
    figures = [
        Figures("Mean scores, with 95% intervals from the variation between subjects.", scores, grid=True),
        Figures(f"{task.curve_title}: means over subjects, with standard errors.", curves),
        *charts(task, result.trials, partial(result.plot, None)),
    ]
    return Page(
        "Scores",
        f"Scores in {result.task.name}",
        _facts(result),
        findings + mean_scores(_few(summary), result.task.headline) + _notes(result.notes, result.trials),
        sections={"Scores": [*figures * _legible(summary), Table("Every score", rows, key=True)]},
    )


def _draw_score(summary: pd.DataFrame, score: str, caption: str) -> Any:
    rows = select(summary, score=score).astype({"condition": str})
    return plot_estimates({score: rows}, list(rows["condition"]), ("", caption))


def _by_aic(result: Any) -> tuple[list[Finding], Table]:
    comparison = result.comparison
    best = comparison.iloc[0]
    text = f"{best['model']} reaches a pseudo-R² of {fixed(best['pseudo_r2'], 3)}, where 0 is chance."
    if pd.isna(best["pseudo_r2"]):
        text = f"{best['model']} reaches a log-likelihood of {fixed(best['log_likelihood'], 1)}."
    if len(comparison) > 1:
        second, by_bic = comparison.iloc[1], comparison.loc[comparison["bic"].idxmin(), "model"]
        text += f" It has the lowest AIC, {fixed(second['delta_aic'], 1)} below that of {second['model']}"
        text += ", and BIC agrees." if by_bic == best["model"] else f", but BIC prefers {by_bic}."
    models = [
        {
            "Model": row.model,
            "Log-likelihood": fixed(row.log_likelihood, 1),
            "Parameters": f"{row.n_parameters:,}",
        }
        | {
            "ΔAIC": fixed(row.delta_aic, 1),
            "ΔBIC": fixed(row.delta_bic, 1),
            "Pseudo-R²": fixed(row.pseudo_r2, 3),
        }
        | ({"Log evidence": fixed(row.log_evidence, 1)} if "log_evidence" in comparison else {})
        | ({"Best by AIC in": counted(row.best_by_aic, "fit")} if len(comparison) > 1 else {})
        for row in comparison.itertuples()
    ]
    return [Finding(text, "fit")], Table("The models, best first", models, key=True)


def _fit(result: Any) -> Page:
    from crosslevel.linking.report import judging

    sampled, tables = result.fitter.pools_people, result.checks.tables if result.checks else {}
    first, models = (hierarchy.findings(result), hierarchy.models(result)) if sampled else _by_aic(result)
    notes = [*result.notes, *(result.checks.notes if result.checks else ())]
    notes = [note for note in notes if note not in result.warnings]
    estimates = [
        {"Model": row.model, "Parameter": label(row.parameter, row.term), "Condition": row.condition}
        | {"Estimate": interval(row.estimate, row.low, row.high), "Range": row.range}
        for row in _few(result.summary).itertuples()
    ]
    means = [] if sampled else _means(result)
    slopes = bool(result.settings["formulas"] and means)  # which are read from their means
    names = list(result.comparison["model"]) * _legible(result.summary)
    kind = "each group’s value" if sampled else "the median over subjects, or the shared value"
    drawn = ", beside the group’s" if sampled else " with their median, or shared"
    figures = [
        Figures(
            f"The estimates of {name}: subjects’ own{drawn} with a 95% interval.",
            [Picture(partial(result.plot_parameters, name), f"The estimates of {name}", apart=True)],
        )
        for name in names
    ]
    return Page(
        "Model fits",
        f"{listed(result.settings['models'])} fitted to {result.task.name}",
        _facts(result),
        [*first, *judging.findings(tables), *_notes(notes, result.trials)],
        sections={
            "Fit": [
                models,
                *(block for name in names[:2] for block in _checks(result, name)),
            ],
            "Judging the models": judging.blocks(tables, result.task),
            "Parameters": [
                Table(f"Estimates: {kind}", estimates, key=not slopes),
                Table("Means over subjects", means, key=slopes, folded=not slopes),
                *figures,
            ],
            "Differences": _differences(result, names),
            "Judging the estimates": judging.parameter_blocks(tables),
            **hierarchy.sections(result),
        },
    )


def _recover(result: Any) -> Page:
    from crosslevel.abstractions.recovery import GOOD_CORRELATION
    from crosslevel.linking.report.judging import recovery_blocks

    findings = [Finding(text, "not converged", "bad") for text in result.warnings]
    by = "loo" if "share_loo" in result.confusion else "aic"
    for model, table in result.summary.groupby("model", sort=False):
        good = int((table["correlation"] >= GOOD_CORRELATION).sum())
        text = f"Fitting recovers {good} of {model}’s {len(table)} quantities (r ≥ {GOOD_CORRELATION:g})."
        own = result.confusion.query("simulated == fitted").set_index("simulated").loc[model, f"share_{by}"]
        text += f" {by.upper()} picks it out in {own:.0%} of the fits to its own data." * (
            len(result.confusion) > 1
        )
        findings.append(Finding(text, "recovery", "good" if good == len(table) else "open"))
    *parameters, models = recovery_blocks({name: getattr(result, name) for name in result.saved})
    return Page(
        "Recovery",
        f"Recovery of {listed(result.settings['models'])} in {result.settings['task']}",
        _facts(result),
        findings + [Finding(note) for note in result.notes if note not in result.warnings],
        sections={"Parameters": parameters, "Models": [models] * (len(result.confusion) > 1)},
    )


def _checks(result: Any, name: str) -> list[Block]:
    """Return figures of the observed behaviour, with what the fitted model simulates."""
    task = result.task
    timed = select(result.fits, model=name)["perfect_log_likelihood"].any()

    @cache
    def simulated() -> pd.DataFrame:
        return result.simulate(model=name)

    def draw(chart: str | None) -> Any:
        try:
            return task.plot(result.trials, None, chart, simulated())
        except InputError:
            figure = task.plot(result.trials, None, chart)
            figure.suptitle("Observed only: with these terms the model cannot do the task", fontsize=9)
            return figure

    dashed = f" Dashed lines are simulated from the fit of {name}."
    curves = [Picture(partial(draw, None), f"Observed and simulated by {name}", apart=True)]
    blocks: list[Block] = [
        Figures(f"{task.curve_title}.{dashed}", curves * (len(task.curves(result.trials)) > 0))
    ]
    blocks += charts(task, result.trials, draw, dashed, bool(timed))
    if name in MODELS and hasattr(get_model(name), "observe"):
        picture = Picture(partial(result.plot_trajectories, name), f"The decision variables of {name}")
        blocks.append(
            Figures(f"The three decision variables of {name}, with and without the bound.", [picture])
        )
    return blocks


def _means(result: Any) -> list[dict[str, str]]:
    return [
        {"Model": row.model, "Parameter": label(row.parameter, row.term), "Condition": row.condition}
        | {
            "Subjects": f"{row.n_subjects:,}",
            "Mean (95% interval)": interval(row.estimate, row.low, row.high),
        }
        for row in _few(result.group).itertuples()
        if row.n_subjects > 1
    ]


def _differences(result: Any, models: list[str]) -> list[Block]:
    table = result.differences
    if table.empty:
        return []
    rows = [
        {"Model": row.model, "Parameter": label(row.parameter, row.term)}
        | {"From": str(row.reference), "To": row.condition, "Paired": "yes" if row.paired else "no"}
        | {"Difference (95% interval)": interval(row.difference, row.low, row.high)}
        | ({"P(higher)": fixed(row.probability, 3)} if "probability" in table else {})
        for row in _few(table).itertuples()
    ]
    figures = [
        Figures(
            f"The differences between conditions in {name}, with 95% intervals.",
            [Picture(partial(result.plot_differences, name), f"Differences in {name}", apart=True)],
        )
        for name in models
        if name in set(table["model"])
    ]
    return [
        Table(
            "Each condition less the first. The intervals make no allowance for their number", rows, key=True
        ),
        *figures,
    ]


def _facts(result: Any) -> dict[str, str]:
    settings = result.settings
    facts = {"Task": settings["task"], "Files": listed(settings.get("files", ()), 4)}
    facts["Task settings"] = assignments(getattr(getattr(result, "task", None), "given", {}))
    if "subjects" in settings:
        facts["Subjects"] = (
            f"{settings['groups']} groups of " * (settings["groups"] > 1) + f"{settings['subjects']:,}"
        )
    if "method" in settings:
        facts |= {"Method": constraints(settings), "Seed": str(settings["seed"])}
    return {name: value for name, value in facts.items() if value}


def _notes(notes: Iterable[str], trials: pd.DataFrame) -> list[Finding]:
    cut = f"Only the first {MOST_CONDITIONS} conditions are shown here. The CSV files hold them all."
    return [Finding(note) for note in [*notes, *[cut] * (not _legible(trials))]]


def _legible(table: pd.DataFrame) -> bool:
    return table["condition"].nunique() <= MOST_CONDITIONS


def _few(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["condition"].isin(table["condition"].unique()[:MOST_CONDITIONS])].astype(
        {"condition": str}
    )
