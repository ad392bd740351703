"""The report of a simulation, whose sections on the circuit and its behaviour a study's report shares."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from crosslevel.abstractions.design import label
from crosslevel.core.plotting import axes
from crosslevel.linking.report.page import Block, Figures, Finding, Page, Picture, Table, Text
from crosslevel.linking.report.words import (
    MISSING,
    assignments,
    counted,
    fixed,
    interval,
    listed,
    number,
    sentence,
)
from crosslevel.linking.verdicts import select
from crosslevel.tasks import Task
from crosslevel.tasks.charts import CHARTS

if TYPE_CHECKING:
    from crosslevel.linking.results import SimulationResult

MOST_CURVES = 6
MOST_CONDITIONS = 12
"""More than this are left to the CSV files, since a figure of them could not be read."""
_WHO = ["task", "subject", "condition"]


def page(result: SimulationResult) -> Page:
    """Return the report of `crosslevel.simulate`."""
    settings = result.settings
    kind = "circuit" if "circuit" in settings else "model"
    (task,) = settings["tasks"]
    means = result.estimates.rename(columns={"parameter": "score"})
    findings = health(result) + mean_scores(means, headline(result, task))
    return Page(
        "Simulation",
        f"{settings[kind]['name']} does {task}",
        {kind.title(): settings[kind]["name"]} | facts(result),
        findings,
        sections={
            "Behaviour": behaviour(result),
            "The circuit": circuit(result),
            "Settings": resolved(result),
        },
    )


def mean_scores(means: pd.DataFrame, scores: Sequence[str]) -> list[Finding]:
    """Return a finding for each condition, with the means and 95% intervals of some scores."""
    found = []
    for condition, rows in means[means["score"].isin(scores)].groupby("condition", sort=False):
        values = (f"{row.score} {interval(row.estimate, row.low, row.high)}" for row in rows.itertuples())
        size = counted(rows["n_subjects"].max(), "subject")
        found.append(Finding(f"In the group “{condition}” ({size}): {listed(values)}.", "behaviour"))
    return found


def facts(result: SimulationResult) -> dict[str, str]:
    """Return the line of facts under the title."""
    settings, groups = result.settings, len(result.design)
    size = f"{groups} groups of {settings['subjects']:,}" if groups > 1 else f"{settings['subjects']:,}"
    found = {
        "Task": listed(settings["tasks"]),
        "Subjects": size,
        "Trials": f"{len(result.trials):,}",
        "Settings": assignments(settings["given"]),
        "Formulas": "; ".join(settings.get("formulas", ())),
        "Engine": settings.get("engine", ""),
        "Seed": str(settings["seed"]),
    }
    return {name: value for name, value in found.items() if value}


def health(result: SimulationResult) -> list[Finding]:
    """Return a finding on the unhealthy networks, if there are any."""
    problems = result.tables.get("problems", pd.DataFrame())
    if problems.empty:
        return []
    ill, total = problems.drop_duplicates(_WHO), len(result.trials[_WHO].drop_duplicates())
    keys = ["condition", "task"] if len(result.settings["tasks"]) > 1 else ["condition"]
    where = listed((f"{len(rows)} in {' of '.join(key)}" for key, rows in ill.groupby(keys, sort=False)), 5)
    text = (
        f"{len(ill):,} of {counted(total, 'network')} fell silent, ran away or diverged ({where}). "
        f"For example: {sentence(ill['problem'].iloc[0])} They are left out of every mean and fit, and "
        "marked in the column “unhealthy” of the trials and scores."
    )
    return [Finding(text, "unhealthy", "bad")]


def headline(result: SimulationResult, task: str) -> list[str]:
    """Return the scores that the report draws: the task's main ones, and those with expectations."""
    expected = select(result.expectations, task=task, model="") if "expectations" in result.tables else {}
    present = list(select(result.estimates, task=task, model="")["parameter"].unique())
    wanted = [*result.settings["tasks"][task]["headline"], *expected.get("quantity", ())]
    return [name for name in dict.fromkeys(wanted) if name in present] or present[:4]


def explained(result: SimulationResult, task: str, model: str, quantity: str) -> str:
    """Return the name of a score or parameter, with its meaning if that is known."""
    if model:
        name, _, term = quantity.removesuffix("]").partition("[")
        meaning = result.settings["models"][model]["meanings"].get(name)
        if meaning and (" vs " in term or not all("=" in part for part in filter(None, term.split(":")))):
            meaning = f"{meaning}: its slope on {term}"
    else:
        meaning = " − ".join(result.settings["tasks"][task]["contrasts"].get(quantity, ()))
    return f"{quantity} ({meaning})" if meaning else quantity


def views(result: SimulationResult) -> list[tuple[str, str | None]]:
    """Return each task with each swept factor, or with None if there is no sweep."""
    return [
        (t, factor) for t in result.settings["tasks"] for factor in result.settings.get("factors") or [None]
    ]


def curve_title(result: SimulationResult) -> str:
    """Return what the tasks' curves are."""
    titles = (task.get("curve_title", Task.curve_title).lower() for task in result.settings["tasks"].values())
    return listed(dict.fromkeys(titles)).capitalize()


def charts(
    task: Task | None, trials: pd.DataFrame, draw: Callable[[str], Any], more: str = "", timed: bool = True
) -> list[Block]:
    """Return a task's standard figures, with or without those of response times. `draw` takes their names."""
    return [
        Figures(
            f"{CHARTS[name].caption}.{more}", [Picture(partial(draw, name), CHARTS[name].caption, apart=True)]
        )
        for name in (task.drawable(trials) if task else ())
        if timed or not CHARTS[name].timed
    ]


def behaviour(result: SimulationResult, predicted: bool = False) -> list[Block]:
    """Return the figures and tables of scores and learning curves."""
    scores, curves, standard, tables = [], [], [], []
    for task, factor in views(result):
        for score in headline(result, task):
            draw = partial(result.plot_score, score, task, factor, predicted)
            scores.append(Picture(draw, f"{score} in each condition"))
        rows = select(result.curves, task=task)
        rows = rows[rows["condition"].isin(list(result.places(factor))) & (rows.get("unhealthy", 0) == 0)]
        names = list(rows["curve"].unique())
        for curve in names[:MOST_CURVES] if len(result.design) > 1 else [None] * bool(names):
            curves.append(Picture(partial(result.plot_curves, curve, task, factor), curve_title(result)))
        if len(result.places(factor)) <= MOST_CONDITIONS:
            draw = partial(result.plot_chart, task=task, factor=factor)
            where = f" The task is {task}." * (len(result.settings["tasks"]) > 1)
            standard += charts(result.task(task), result.healthy_trials(task, factor), draw, where)
        tables.append(by_condition(result, task, "", factor, f"Every score in {task}, with 95% intervals"))
    models = " Open markers are the fitted models, simulated afresh on the task." * predicted
    return [
        Figures(
            f"Mean scores, with 95% intervals from the variation between subjects.{models}", scores, grid=True
        ),
        Figures(
            f"{curve_title(result)}: means with standard errors, where a quarter of the subjects have one.",
            curves,
            grid=len(result.design) > 1,
        ),
        *standard,
        *tables,
    ]


def by_condition(result: SimulationResult, task: str, model: str, factor: str | None, caption: str) -> Table:
    """Return the estimates of a task's scores, or of a model's parameters, in each condition."""
    places, rows = list(result.places(factor)), []
    for (name, term), group in select(result.estimates, task=task, model=model).groupby(
        ["parameter", "term"], sort=False
    ):
        cells = {row.condition: interval(row.estimate, row.low, row.high) for row in group.itertuples()}
        first = {"Parameter" if model else "Score": label(name, term)}
        rows.append(first | {place: cells.get(place, MISSING) for place in places})
    return Table(caption, rows, folded=True)


def circuit(result: SimulationResult) -> list[Block]:
    """Return the circuit's diagram, recorded activity, firing rates and problems. A model has none."""
    if "circuit" not in result.settings:
        return []
    about = result.settings["circuit"]
    blocks: list[Block] = [Text(sentence(about["summary"]), f"{about['name']}.")]
    if result.circuit is not None:
        tasks = (result.task(label) for label in result.settings["tasks"])
        displays = {t and (*t.display.features, t.display.graded): t and t.display for t in tasks}
        for display in displays.values():
            draw = partial(_drawn, partial(result.circuit.plot, display=display), None)
            diagram = Picture(draw, "The circuit's populations and projections")
            blocks.append(Figures("The populations and their projections.", [diagram]))
    if "recording/epochs" in result.tables:
        blocks += _activity(result)
    blocks.append(_locked(result))
    problems = [
        {"Task": row.task, "Condition": row.condition, "Subject": row.subject, "Problem": row.problem}
        for row in result.problems.head(50).itertuples()
    ]
    caption = f"Unhealthy networks: {len(problems)} of the {len(result.problems):,} rows of problems.csv"
    return [*blocks, *_rates(result), Table(caption, problems, folded=True)]


def resolved(result: SimulationResult) -> list[Block]:
    """Return the value of every setting."""
    conditions = pd.DataFrame(result.settings["conditions"], dtype=object)
    varied = conditions.astype(str).nunique(axis=1, dropna=False) > 1
    common = [{"Setting": name, "Value": _value(v)} for name, v in conditions.loc[~varied].iloc[:, 0].items()]
    differing = [
        {"Condition": name, "Description": assignments(values.dropna().to_dict())}
        for name, values in conditions.loc[varied].items()
    ]
    tasks = [
        {"Task": name, "Description": assignments(task["settings"])}
        for name, task in result.settings["tasks"].items()
    ]
    return [
        Table("What differs between the conditions", differing * bool(varied.any()), folded=True),
        Table("The settings that they share", common, folded=True),
        Table("The settings of the task", tasks, folded=True),
    ]


def _activity(result: SimulationResult) -> list[Block]:
    first = result.tables["recording/epochs"].iloc[0]
    recording = result.recording(first["condition"], first["task"])
    whose = f"one network ({first['condition']}, {first['task']})"
    raster = Picture(partial(_drawn, recording.plot_raster, (9.4, 4.4)), "Spike raster", dense=True)
    traces = [
        Picture(partial(_drawn, recording.plot_rates, (5.7, 3.4)), "Firing rates, aligned to the trial"),
        Picture(partial(_drawn, recording.plot_dopamine, (4.6, 2.8)), "The dopamine level"),
    ]
    traces = [
        p for p, table in zip(traces, (recording.spikes, recording.dopamine), strict=True) if len(table)
    ]
    for names in recording.pathways:
        draw = partial(_drawn, partial(recording.plot_weights, projections=names), (4.6, 2.8))
        traces.append(Picture(draw, f"The weights of {listed(names)}"))
    return [
        Figures(
            f"Spikes of {whose}, in a sample of cells, with a colour for each response channel. Grey spans "
            "run from the stimulus to the response; + and − mark reward and its absence, or a loss.",
            [raster] * (len(recording.spikes) > 0),
        ),
        Figures(
            "The same network’s firing rates, dopamine level and any plastic weights.",
            traces,
        ),
    ]


def _locked(result: SimulationResult) -> Figures:
    pictures = [
        Picture(partial(result.plot_activity, name, task, factor), f"The rate of {name} after the stimulus")
        for task, factor in views(result)
        if "design" not in result.settings  # a map's conditions differ in more than one factor
        if "activity" in result.tables and len(trials := result.healthy_trials(task, factor))
        for name in select(result.activity, task=task)["population"].unique()
        if trials["condition"].nunique() <= MOST_CONDITIONS
    ]
    return Figures(
        "Mean rates after the stimulus, over all networks’ trials that are still undecided.", pictures
    )


def _drawn(plot: Any, size: tuple[float, float] | None) -> Any:
    return plot() if size is None else plot(ax=axes(size=size))


def _rates(result: SimulationResult) -> list[Table]:
    tables = []
    for task, rates in result.rates.groupby("task", sort=False):
        means = rates.groupby(["population", "epoch", "condition"], sort=False)["rate"].mean()
        rows: dict[str, dict[str, str]] = {}
        for (population, epoch), values in means.groupby(["population", "epoch"], sort=False):
            ends = dict.fromkeys(fixed(value, 1) for value in (values.min(), values.max()))
            blank = {"Population": population} | dict.fromkeys(rates["epoch"].unique(), MISSING)
            rows.setdefault(population, blank)[epoch] = " to ".join(ends)
        spread = ", from the lowest condition’s to the highest" * (len(result.design) > 1)
        tables.append(
            Table(f"Mean rates (Hz) in each epoch of {task}{spread}", [*rows.values()], folded=True)
        )
    return tables


def _value(value: Any) -> str:
    return number(value, 6) if isinstance(value, float) else str(value)
