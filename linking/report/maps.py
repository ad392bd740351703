"""The report's findings and sections on factors that change together."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from crosslevel.abstractions.design import label
from crosslevel.linking.confounds import COLLINEAR
from crosslevel.linking.emulator import FOLDS
from crosslevel.linking.report.page import Block, Figures, Finding, Picture, Table, Text
from crosslevel.linking.report.simulation import headline
from crosslevel.linking.report.words import assignments, counted, fixed, interval, listed, number, sentence
from crosslevel.linking.statistics import QUANTITY
from crosslevel.linking.verdicts import MOVED, names, select

if TYPE_CHECKING:
    from crosslevel.linking.results import LinkResult

_PART = 0.2
"""A combination is described by its factors with at least this weight."""
_STEADY = 0.8
_FAR_SHORT = 0.4
_MOST_PANELS = 6


def findings(result: LinkResult) -> list[Finding]:
    """Return what the map shows of interactions, confounds and the emulator."""
    return [*_bends(result), *_confounds(result), *_skill(result)]


def links(result: LinkResult) -> list[Finding]:
    """Return, for each model, the parameters that each factor moves."""
    found, labels = [], _labels(result)
    for (task, model), rows in result.links.groupby(["task", "model"], sort=False):
        counts, moved = rows["verdict"].value_counts(), rows[rows["verdict"].isin(MOVED)]
        where = f" in {task}" * (len(result.settings["tasks"]) > 1)
        text = (
            f"Of {model}’s {len(rows)} links{where}: {len(moved)} moving, {counts.get('none', 0)} within the "
            f"margin and {counts.get('unresolved', 0)} unresolved."
        )
        for factor, own in moved.groupby("manipulation", sort=False):
            ways = {"raises": own[own["slope"] > 0], "lowers": own[own["slope"] < 0]}
            moves = (f"{verb} {listed(names(part))}" for verb, part in ways.items() if len(part))
            text += f" More {labels[factor]} {', and '.join(moves)}."
        for repeat, first in _repeats(result).get((task, model), {}).items():
            text += f" Here {repeat} equals {first}, so these counts hold it twice."
        if held := result.settings["models"][model]["fixed"]:
            text += f" Held, so not tested: {assignments(held)}."
        found.append(Finding(text, "links"))
    return found


def matrices(result: LinkResult) -> Figures:
    """Return the sensitivity matrix of each model or, if there is none, of the scores."""
    return _matrices(result, result.links if len(result.links) else result.score_links)


def design(result: LinkResult) -> list[Block]:
    """Return the factors, the design points, and where networks were unhealthy."""
    space = result.space
    factors = [
        {"Factor": f["label"], "Setting": name, "Range": f"{f['range'][0]:g} to {f['range'][1]:g}"}
        | {"Scale": "log" if f["log"] else "linear", "Levels": str(space.points[name].nunique())}
        for name, f in result.settings["factors"].items()
    ]
    ill = [
        {"Task": row.task, "Condition": row.condition, "Unhealthy": f"{row.n_unhealthy} of {row.n_subjects}"}
        | {"Description": assignments(space.points.loc[row.condition].to_dict())}
        for row in result.health.query("n_unhealthy > 0").itertuples()
    ]
    how = "spread by a scrambled Sobol sequence" if space.sampled else "every combination of the levels"
    return [
        Table(f"The factors. The {len(space.points)} design points are {how}", factors),
        Figures(
            "Each line is a design point. Unhealthy networks are left out of every estimate, so near them "
            "the map describes only those that survived.",
            [Picture(result.plot_design, "The design points and their health")],
        ),
        Table(f"Unhealthy networks at {counted(len(ill), 'design point')}", ill, folded=len(ill) > 10),
    ]


def behaviour(result: LinkResult) -> list[Block]:
    """Return the scores' sensitivity matrix, and their emulated curves."""
    return [
        *[_matrices(result, result.score_links)] * (len(result.links) > 0),
        responses(result, _main(result)),
    ]


def responses(result: LinkResult, quantities: pd.DataFrame) -> Figures:
    """Return the emulated curves of those `quantities` that have any."""
    rows = quantities[QUANTITY].drop_duplicates().merge(_emulated(result))
    return Figures(
        "The emulated mean against each factor, with its 95% interval and the other factors at their "
        "middles. Dots are the design points, less what the emulator puts down to the other factors.",
        _pictures(result.plot_response, rows, "{} against each factor"),
    )


def interactions(result: LinkResult) -> list[Block]:
    """Return the curvatures and interactions."""
    terms = result.interactions
    present = select(terms, verdict="present")
    rows = [
        {"Quantity": _quantity(result, row), "Term": sentence(_term(result, row))[:-1]}
        | {"Size (95% interval)": interval(row.size, row.low, row.high)}
        for row in present.itertuples()
    ]
    chief = pd.concat([result.links[QUANTITY], _main(result)[QUANTITY]]).drop_duplicates()
    drawn = chief.merge(present[QUANTITY].drop_duplicates()).merge(_emulated(result)).head(_MOST_PANELS)
    return [
        Text(
            "An interaction is how much more a quantity changes across one factor when another is at its "
            "highest than at its lowest. A curvature is the height of a range’s middle above the line "
            f"between its ends. Of {len(terms):,} such terms, {len(present):,} are present once their number "
            f"is allowed for, {(terms['verdict'] == 'none').sum():,} lie within their margins, and the rest "
            "are unresolved. All are in interactions.csv."
        ),
        Figures(
            "Interactions, with curvatures on the diagonal. Coloured terms are present: positive (orange) or "
            "negative (blue). Grey ones lie within the margin, and white ones are unresolved.",
            _pictures(result.plot_interactions, drawn, "The interactions of {}"),
        ),
        Table(f"The {counted(len(rows), 'term')} present", rows, folded=len(rows) > 12),
    ]


def confounds(result: LinkResult) -> list[Block]:
    """Return which mechanisms behaviour can tell apart."""
    if result.visibility.empty:
        return []
    labels = _labels(result)
    pairs = [
        {"Factors": f"{labels[row.manipulation]} and {labels[row.other]}"}
        | {"Cosine (95% interval)": interval(row.cosine, row.low, row.high)}
        | {"d′ apart": fixed(row.apart, 1), "Verdict": row.verdict, "Why": sentence(row.reason)}
        for row in result.confounds.itertuples()
    ]
    combinations = [
        {labels[row.manipulation]: fixed(row.weight) for row in rows.itertuples()}
        | {"d′ (95% interval)": interval(*rows[["visibility", "low", "high"]].iloc[0])}
        | {"Stability": fixed(rows["stability"].iloc[0])}
        for _, rows in result.combinations.groupby("combination")
    ]
    return [
        Text(
            "A factor’s effect is its slope on all the scores and on each subject’s fitted parameters, "
            "whitened by the noise between subjects. Its length is a d′: at 1, the ends of the range lie one "
            "standard deviation apart for a single subject. Two effects with a cosine beyond "
            f"±{COLLINEAR:g} count as confounded. This holds near the middle of the ranges, for these "
            "measures of this task."
        ),
        Figures(
            "How visible each factor is, and how much of that is left when the others imitate it as well as "
            "their ranges allow. Bars are 95% intervals.",
            [Picture(result.plot_visibility, "Each factor’s visibility")],
        ),
        Figures(
            "Cosines, with 95% intervals. Coloured pairs are confounded, grey ones distinct, and the rest "
            "unresolved. Verdicts allow for the number of pairs, and so rest on wider intervals than these.",
            [Picture(result.plot_confounds, "The cosine of each pair of factors")] * bool(pairs),
        ),
        Table("Every pair. Verdicts allow for the number of pairs", pairs, folded=True),
        Table(
            "Combinations of changes, in shares of each range, from the least visible to the most. A "
            "stability near 1 means that the direction is well determined",
            combinations * bool(pairs),
        ),
    ]


def emulator(result: LinkResult) -> list[Block]:
    """Return the emulator's held-out performance beside the noise ceiling."""
    skills = result.emulation.dropna(subset="r2")
    rows = [
        {
            "Quantity": _quantity(result, row),
            "Held-out R²": fixed(row.r2),
            "Noise ceiling": fixed(row.ceiling),
        }
        | {"Error (RMS)": number(row.rmse, 2), "Within 95% interval": f"{row.coverage:.0%}"}
        for row in skills.itertuples()
    ]
    drawn = pd.concat([_emulated(result).query("model != ''"), _main(result)]).dropna(subset="r2")
    return [
        Text(
            "A Gaussian process for each quantity predicts it at new settings within the ranges; in Python, "
            f"result.predict(settings). It is tested on whole design points, in up to {FOLDS} folds, each "
            "predicted by a fit that never saw it. The noise ceiling is the R² that the true means would "
            "reach, given the noise between a point’s networks. Both are estimates, so either can be the "
            "higher."
        ),
        Figures(
            "The emulator’s held-out R² beside the noise ceiling. An R² below −0.25 is drawn there.",
            [Picture(result.plot_emulation, "Held-out R² and noise ceilings")] * bool(rows),
        ),
        Table("The emulator’s held-out R² beside the noise ceiling", rows, key=True),
        Figures(
            "Each design point’s mean against its held-out prediction.",
            _pictures(result.plot_held_out, drawn, "Held-out predictions of {}"),
            grid=True,
        ),
    ]


def method(result: LinkResult) -> Text:
    """Return how the slopes and their intervals were found."""
    errors = "the residuals (HC3)" if result.space.sampled else "the variation within each point"
    return Text(
        "Every design point has its own networks, which differ in wiring and noise. Each quantity is "
        "regressed on a quadratic in the factors, over the points’ estimates. A slope is the change from one "
        "end of a range to the other, with the other factors at their middles, for each unit. Errors come "
        f"from {errors}. Whether anything moves is judged with Bonferroni’s allowance for the number of "
        "quantities times factors. Each factor faces a sweep’s gates, "
        f"{'with each fifth of its range as a level' if result.space.sampled else 'level by level'}.",
        "Statistics.",
    )


def _labels(result: LinkResult) -> dict[str, str]:
    return {name: factor["label"] for name, factor in result.settings["factors"].items()}


def _main(result: LinkResult) -> pd.DataFrame:
    """Return the rows of ``emulation`` for the tasks' main scores."""
    scores = select(result.emulation, model="")
    main = {task: headline(result, task) for task in result.settings["tasks"]}
    return scores.loc[[row.parameter in main[row.task] for row in scores.itertuples()]]


def _repeats(result: LinkResult) -> dict[tuple[str, str], dict[str, str]]:
    """Return each task's and model's quantities that equal an earlier one at every point, with that one."""
    found: dict = {}
    for key, rows in result.held_out.query("model != ''").groupby(["task", "model"], sort=False):
        first: dict[tuple[str, ...], str] = {}
        for name, means in rows.groupby(names(rows), sort=False)["observed"]:
            if (same := first.setdefault(tuple(f"{mean:.6g}" for mean in means), str(name))) != name:
                found.setdefault(key, {})[name] = same
    return found


def _emulated(result: LinkResult) -> pd.DataFrame:
    """Return the rows of ``emulation`` without the `_repeats`."""
    rows, repeats = result.emulation, _repeats(result)
    named = zip(rows["task"], rows["model"], names(rows), strict=True)
    return rows.loc[[name not in repeats.get((task, model), ()) for task, model, name in named]]


def _pictures(plot: Any, quantities: pd.DataFrame, alt: str) -> list[Picture]:
    return [
        Picture(partial(plot, name, row.model, row.task), alt.format(name))
        for name, row in zip(names(quantities), quantities.itertuples(), strict=True)
    ]


def _matrices(result: LinkResult, links: pd.DataFrame) -> Figures:
    pictures = [
        Picture(partial(result.plot_sensitivity, model, task), f"The sensitivity of {model or 'the scores'}")
        for task, model in links[["task", "model"]].drop_duplicates().to_numpy()
    ]
    judged = "Grey cells lie within the margin, and white ones are unresolved."
    still = judged if "verdict" in links else "White cells are not shown to move."
    return Figures(
        "The change from the lowest value of each factor to its highest, with its 95% interval. Coloured "
        f"cells rise (orange) or fall (blue) once all {len(links):,} slopes are allowed for, most deeply "
        f"for a row’s largest. {still}",
        pictures,
    )


def _quantity(result: LinkResult, row: Any) -> str:
    name = f"{row.model} {label(row.parameter, row.term)}".strip()
    return name + f" in {row.task}" * (len(result.settings["tasks"]) > 1)


def _term(result: LinkResult, row: Any) -> str:
    labels = _labels(result)
    own = labels[row.manipulation]
    return f"{own} × {labels[row.other]}" if row.other else f"curvature in {own}"


def _bends(result: LinkResult) -> list[Finding]:
    present = select(result.interactions, verdict="present")
    terms: dict[str, list[str]] = {}
    for row in present.itertuples():
        terms.setdefault(_term(result, row), []).append(_quantity(result, row))
    if not terms:
        text = f"None of the {len(result.interactions):,} curvatures and interactions is shown to be present."
        return [Finding(text, "interactions")]
    ranked = sorted(terms.items(), key=lambda item: -len(item[1]))
    described = listed((f"{term} ({listed(quantities, 3)})" for term, quantities in ranked), 5)
    text = f"Of {len(result.interactions):,} curvatures and interactions, {len(present):,} are present: "
    return [Finding(f"{text}{described}.", "interactions")]


def _confounds(result: LinkResult) -> list[Finding]:
    if result.visibility.empty:
        text = "There are too few healthy networks to say which mechanisms behaviour can tell apart."
        return [Finding(text, "confounds", "open")]
    if (pairs := result.confounds).empty:
        return []
    labels, counts = _labels(result), pairs["verdict"].value_counts()
    alike = [
        f"{labels[row.manipulation]} and {labels[row.other]} (cosine {fixed(row.cosine)}, which leaves a d′ "
        f"of {fixed(row.apart, 1)} to tell them apart)"
        for row in select(pairs, verdict="confounded").itertuples()
    ]
    text = (
        f"These mechanisms leave nearly the same pattern in behaviour: {listed(alike)}."
        if alike
        else "No pair is shown to be confounded."
    )
    text += (
        f" Of {counted(len(pairs), 'pair')} of factors, {counts.get('distinct', 0)} can be told apart and "
        f"{counts.get('unresolved', 0)} cannot yet be judged."
    )
    least, most = (select(result.combinations, combination=index) for index in (1, len(labels)))
    parts = least[least["weight"].abs() >= _PART].sort_values("weight", key=abs, ascending=False)
    moves = (
        f"{labels[row.manipulation]} {'up' if row.weight > 0 else 'down'} by {abs(row.weight):.0%}"
        for row in parts.itertuples()
    )
    first = least.iloc[0]
    hidden = (
        f"The least visible change takes {listed(moves)} of the range. Its d′ for one subject is "
        f"{interval(first['visibility'], first['low'], first['high'], '95% interval')}, against "
        f"{number(most['visibility'].iloc[0], 2)} for the most visible."
    )
    hidden += " Other changes may be as faint, so its direction is uncertain." * bool(
        first["stability"] < _STEADY
    )
    if unseen := result.combinations.query("low == 0")["combination"].nunique():
        hidden += f" Of {len(labels)} independent combinations of the factors, {unseen} may be invisible."
    return [Finding(text, "confounds"), Finding(hidden, "confounds")]


def _skill(result: LinkResult) -> list[Finding]:
    skills = _emulated(result).dropna(subset="r2")
    parts = [
        f"{fixed(rows['r2'].median())} for {model + '’s parameters' if model else 'the scores'} "
        f"(noise ceiling {fixed(rows['ceiling'].median())})"
        for model, rows in skills.groupby("model", sort=False)
    ]
    text = f"On design points that it never saw, the emulator’s median R² is {listed(parts)}."
    if poor := [
        f"{_quantity(result, row)} ({fixed(row.r2)} against {fixed(row.ceiling)})"
        for row in skills[skills["ceiling"] - skills["r2"] > _FAR_SHORT].itertuples()
    ]:
        text += f" It falls far short of the ceiling for {listed(poor, 4)}."
    return [Finding(text, "emulator")] * bool(parts)
