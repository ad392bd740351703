"""The tables and figures of the checks of fitted models."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from crosslevel.abstractions.design import label
from crosslevel.abstractions.judging import plots
from crosslevel.linking.report.judgements import Tables, findings
from crosslevel.linking.report.page import Block, Figures, Picture, Table, Text
from crosslevel.linking.report.simulation import MOST_CONDITIONS
from crosslevel.linking.report.words import MISSING, counted, fixed, interval, number

__all__ = ["blocks", "findings", "parameter_blocks", "recovery_blocks"]

Cells = Callable[[Any], dict[str, str]]

_MOST_ROWS, _MOST_PANELS = 16, 24  # in a table that is not folded; in one figure
_METHODS = (
    "Post hoc fit predicts each choice from the person’s own history, so it rewards a model that follows "
    "their habits. The simulation method lets the fitted model do the task alone, so it rewards one that "
    "learns as they did, and it has no penalty for parameters. They can disagree (Konstantinidis 2014)."
)


def blocks(tables: Tables, task: Any) -> list[Block]:
    """Return the tables and figures that compare the models as wholes."""
    found: list[Block] = [Text(_METHODS)] * ("post_hoc" in tables and "simulation" in tables)
    if "ranking" in tables:
        found.append(_ranks(tables["ranking"]))
    if "simulation_curves" in tables:
        found += _figures(tables, task)
    return found + [_table(tables[name], *how) for name, how in _MODELS.items() if name in tables]


def parameter_blocks(tables: Tables) -> list[Block]:
    """Return the tables and figures that show how far the estimates can be trusted."""
    found = recovery_blocks(tables, folded=True) if "recovery" in tables else []
    if "simulated_parameters" in tables:
        found += _simulated_fit(tables["simulated_fit"], tables["simulated_parameters"])
    return found + [_table(tables[name], *how) for name, how in _PARAMETERS.items() if name in tables]


def recovery_blocks(tables: Tables, folded: bool = False) -> list[Block]:
    """Return the blocks of parameter recovery, and last the table of model recovery."""
    from crosslevel.abstractions.plots import plot_recovery

    recovery, summary, confusion = (tables[name] for name in ("recovery", "recovery_summary", "confusion"))
    rows = [
        {"Model": row.model, "Parameter": label(row.parameter, row.term), "r": fixed(row.correlation)}
        | {"Gain": fixed(row.gain), "Bias": number(row.bias, 2), "RMSE": number(row.rmse, 2)}
        | {"Coverage": f"{row.coverage:.0%}"}
        for row in summary.itertuples()
    ]
    pairs = tables["recovery_correlations"].sort_values("errors", key=abs, ascending=False)
    trades = [
        {"Model": row.model, "Pair": f"{row.first} and {row.second}", "True values": fixed(row.true)}
        | {"Estimates": fixed(row.estimates), "Errors": fixed(row.errors)}
        for row in pairs.itertuples()
    ]
    names = {"loo": "LOO"} if "share_loo" in confusion else {"aic": "AIC", "bic": "BIC"}
    wins = [
        {"Simulated": row["simulated"], "Fitted": row["fitted"]}
        | {f"Best by {name}": _percent(row[f"share_{key}"]) for key, name in names.items()}
        | {f"True if best, {name}": _percent(row[f"inverse_{key}"]) for key, name in names.items()}
        for row in confusion.to_dict("records")
    ]
    caption = (
        "Gain is the slope of estimates on true values; coverage, the share of 95% intervals that hold them"
    )
    picture = Picture(
        partial(plot_recovery, recovery, summary),
        "Estimates against true values",
        len(recovery) > 3000,
        apart=True,
    )
    won = "How often each model wins on each one’s data, and how often those were its data when it won"
    return [
        Table("Recovery at the fitted values. " * folded + caption, rows, key=not folded),
        Figures("The line is exact recovery.", [picture]),
        Table("Correlations between parameters. Those of errors show trade-offs", trades, folded=True),
        Table(won, wins * (len(wins) > 1), key=not folded, folded=folded and len(wins) > _MOST_ROWS),
    ]


def _ranks(ranking: pd.DataFrame) -> Table:
    rows: dict[str, dict[str, str]] = {}
    for row in ranking.itertuples():
        own = rows.setdefault(str(row.model), {"Model": str(row.model)})
        own[str(row.criterion).capitalize()] = f"{row.rank}{'*' * bool(row.low > 0)} ({number(row.value)})"
    caption = "Each model’s rank (and mean for a subject). * Behind the best, by a paired 95% interval"
    return Table(caption, list(rows.values()), key=True)


def _figures(tables: Tables, task: Any) -> list[Block]:
    curves, runs = _few(tables["simulation_curves"]), tables["simulation_summary"]["runs"].iloc[0]
    each = max(_MOST_PANELS // curves["curve"].nunique(), 1)
    pictures = [
        Picture(
            partial(plots.plot_curves, part, task.curve_labels), "Observed and simulated curves", apart=True
        )
        for _, part in curves.groupby(curves["condition"].factorize()[0] // each)
    ]
    people = partial(plots.plot_people, tables.get("post_hoc"), tables["simulation"])
    return [
        Figures(
            f"The simulation method: the mean of {runs:,} free runs for each subject. A band holds the "
            "group’s mean in 95% of the runs.",
            pictures,
        ),
        Figures(
            "Each dot is a subject, and the bar is their mean.",
            [
                Picture(
                    people,
                    "Each subject, by both methods",
                    dense=len(tables["simulation"]) > 1500,
                    apart=True,
                )
            ],
        ),
    ]


def _simulated_fit(scores: pd.DataFrame, parameters: pd.DataFrame) -> list[Block]:
    def medians(table: pd.DataFrame, *keys: str) -> pd.DataFrame:
        table = table.assign(by=table["subject"].isna().map({True: "group", False: "subject"}))
        groups = table.drop(columns="subject").groupby(
            ["by", "condition", "model", *keys], sort=False, dropna=False
        )
        return groups.median().reset_index()

    return [
        _table(
            medians(scores),
            "Fitting by simulated participants, for a group or the median subject: mean squared deviation "
            "(MSD) on fresh runs, and log-likelihood (LL)",
            lambda row: (
                {"Fitted to": row.by, "MSD, one step": number(row.msd_one_step)}
                | {
                    "MSD, simulated": number(row.msd_simulated),
                    "LL, one step": fixed(row.log_likelihood_one_step, 1),
                }
                | {"LL, simulated": fixed(row.log_likelihood_simulated, 1)}
            ),
        ),
        _table(
            medians(parameters, "parameter", "term"),
            "The median estimates of both methods",
            lambda row: (
                {"Fitted to": row.by, "One step ahead": number(row.one_step)}
                | {"Simulated participants": number(row.simulated)}
            ),
        ),
    ]


def _table(table: pd.DataFrame, caption: str, cells: Cells, folded: bool = False) -> Table:
    several = table["condition"].nunique() > 1
    rows = [
        ({"Condition": str(row.condition)} if several else {})
        | {"Model": row.model}
        | ({"Parameter": label(row.parameter, row.term)} if "parameter" in table else {})
        | cells(row)
        for row in _few(table).itertuples()
    ]
    return Table(caption, rows, folded=folded or len(rows) > _MOST_ROWS)


def _few(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the first conditions, each one's together."""
    place = table["condition"].factorize(use_na_sentinel=False)[0]
    return table.iloc[place.argsort(kind="stable")[: (place < MOST_CONDITIONS).sum()]]


def _percent(share: float) -> str:
    return MISSING if pd.isna(share) else f"{share:.0%}"


def _with_limits(row: Any, name: str, prefix: str = "") -> str:
    return interval(*(getattr(row, column) for column in (name, f"{prefix}low", f"{prefix}high")))


def _against_baseline(row: Any) -> dict[str, str]:
    gain = "loo_gain" if hasattr(row, "loo_gain") else "bic_gain"
    return (
        ({"G², real payoffs": fixed(row.g2_real, 1)} if hasattr(row, "g2_real") else {})
        | {"G²": fixed(row.g2, 1), f"{gain[:3].upper()} gain (95% interval)": _with_limits(row, gain)}
        | {"Better than baseline": _percent(row.share_better)}
    )


def _rank_correlation(row: Any) -> dict[str, str]:
    return {
        "Subjects": f"{row.n_subjects:,}",
        "Rank correlation (95% interval)": _with_limits(row, "correlation"),
    }


_MODELS: dict[str, tuple[str, Cells]] = {
    "post_hoc_summary": (
        "Post hoc fit: means for a subject, against a baseline of constant probabilities",
        _against_baseline,
    ),
    "simulation_summary": (
        "The simulation method: mean squared deviations of the curves",
        lambda row: {
            "By person (95% interval)": _with_limits(row, "msd_person"),
            "By group": number(row.msd_group, 2),
        },
    ),
    "selection": (
        "Random-effects selection: the share of subjects that each model describes",
        lambda row: (
            {"Share (95% interval)": _with_limits(row, "frequency")}
            | {"Protected exceedance probability": fixed(row.protected_exceedance, 3)}
        ),
    ),
    "cross_validation_summary": (
        "Cross-validation: the log-likelihood of a subject’s trials when they are left out",
        lambda row: {"Scheme": row.scheme, "Mean (95% interval)": _with_limits(row, "elpd")},
    ),
    "generalization_summary": (
        "Generalization: G² against chance on the second task, with the estimates frozen",
        lambda row: (
            {"Mean (95% interval)": _with_limits(row, "g2"), "Median": fixed(row.median_g2, 1)}
            | {"Better than chance": f"{_percent(row.share_better)} of {counted(row.n_subjects, 'subject')}"}
        ),
    ),
    "equal_payoffs_summary": (
        "Equal-payoff series extraction: post hoc fit after every payoff is made the same",
        _against_baseline,
    ),
}
_PARAMETERS: dict[str, tuple[str, Cells]] = {
    "influence": (
        "Specific influence: each condition less the first, against the margin for no effect",
        lambda row: (
            {"Less": str(row.reference), "Difference (95% interval)": _with_limits(row, "difference")}
            | {"Margin": number(row.margin), "Verdict": row.verdict, "Why": row.reason}
        ),
    ),
    "split_half": (
        "Split-half reliability: the median over random splits, with the Spearman–Brown correction",
        lambda row: {
            "Splits": f"{row.splits:,}",
            "Reliability (95% interval)": _with_limits(row, "reliability"),
        },
    ),
    "test_retest": (
        "Test-retest reliability, with 95% intervals",
        lambda row: (
            {"Subjects": f"{row.n_subjects:,}"}
            | {"Agreement, ICC(2,1)": _with_limits(row, "agreement", "agreement_")}
            | {"Consistency, ICC(3,1)": _with_limits(row, "consistency", "consistency_")}
        ),
    ),
    "consistency": ("Consistency of people’s estimates between the two tasks", _rank_correlation),
    "measures": (
        "Estimates against outside measures. The intervals make no allowance for their number",
        lambda row: {"Measure": row.measure} | _rank_correlation(row),
    ),
}
