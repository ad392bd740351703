"""The gates that a link must pass, and the verdict on it, as pure functions of tables."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.design import label
from crosslevel.abstractions.judging.influence import specificity
from crosslevel.abstractions.summaries import pseudo_r2
from crosslevel.linking.study import MIN_LEVELS, Gates

MEANINGS = {
    "selective": "It moves, and the model's other parameters lie within their margins.",
    "shared": "It moves, and other parameters do or may.",
    "none": "Its interval lies within the margin.",
    "unresolved": "Unhealthy networks, poor fit, poor recovery or too little data.",
}
MOVED = ("selective", "shared")
FIT = ["chance_log_likelihood", "perfect_log_likelihood", "aic"]
"""The columns of `adjusted_pseudo_r2`, which add up over fits."""
GATE = ["gate", "value", "limit", "passed", "reason"]


def check_sweep(levels: pd.DataFrame, gates: Gates) -> pd.DataFrame:
    """Return the gates that a sweep or comparison faces: ``gate, value, limit, passed, reason``.

    Parameters
    ----------
    levels : DataFrame
        A row for each level, with ``n_subjects`` and ``n_unhealthy``. For a model, also the healthy subjects'
        summed columns of `FIT` and the share of fits that ``converged``
        (NaN if the level could not be fitted).
    gates : Gates
    """
    unhealthy, total = int(levels["n_unhealthy"].sum()), int(levels["n_subjects"].sum())
    fewest = int((levels["n_subjects"] - levels["n_unhealthy"]).min())
    rows = [
        (
            "unhealthy networks",
            unhealthy / total,
            gates.max_unhealthy,
            unhealthy / total <= gates.max_unhealthy,
            f"{unhealthy} of {total} networks were unhealthy",
        ),
        (
            "subjects a level",
            fewest,
            gates.min_subjects,
            fewest >= gates.min_subjects,
            f"too few subjects: {fewest} in a group, where {gates.min_subjects} are needed",
        ),
    ]
    if "aic" in levels and levels[["aic", "chance_log_likelihood"]].dropna().empty:
        rows.append(("fit", np.nan, gates.min_pseudo_r2, False, "there is no fit to set against chance"))
    elif "aic" in levels:
        overall = float(adjusted_pseudo_r2(levels.filter(FIT).sum()))
        worst = float(adjusted_pseudo_r2(levels).min())
        converged = float(levels["converged"].astype(float).fillna(0).mean())
        poor = f"poor fit: adjusted pseudo-R² is {overall:.3f}, where {gates.min_pseudo_r2:g} is needed"
        rows += [
            ("fit", overall, gates.min_pseudo_r2, overall >= gates.min_pseudo_r2, poor),
            ("fit at the worst level", worst, 0.0, worst > 0, "no better than chance in some group"),
            (
                "converged fits",
                converged,
                gates.min_converged,
                converged >= gates.min_converged,
                f"only {converged:.0%} of the fits converged",
            ),
        ]
    table = pd.DataFrame(rows, columns=GATE)
    return table.assign(reason=table["reason"].where(~table["passed"], ""))


def adjusted_pseudo_r2(fits: Any) -> Any:
    """Return McFadden's adjusted pseudo-R² of a table or row with the columns of `FIT`.

    0 is no better than chance and 1 is perfect prediction, whose log-likelihood is by default 0.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        return pseudo_r2(
            -fits["aic"] / 2, fits["chance_log_likelihood"], fits.get("perfect_log_likelihood", 0)
        )


def poor_recovery(recovery: float, gates: Gates) -> str:
    """Return why a correlation of recovered with true values fails its gate; empty if it passes."""
    if np.isnan(recovery):
        return "poor recovery: its estimate does not vary with its true value"
    if recovery < gates.min_recovery:
        return f"poor recovery: r = {recovery:.2f}, where {gates.min_recovery:g} is needed"
    return ""


def judge(
    links: pd.DataFrame, failure: str, gates: Gates, made_of: Mapping[str, Collection[str]]
) -> pd.DataFrame:
    """Return the links of one model in one sweep, with a ``verdict`` on each and its ``reason``.

    Parameters
    ----------
    links : DataFrame
        Slopes with simultaneous intervals (see `statistics`), and each quantity's ``margin``, ``recovery``
        (the correlation of recovered with true values), ``recovery_gain`` (their regression slope) and
        ``at_bound`` (whether most levels' estimates are at an end of its range).
    failure : str
        Why the sweep failed a gate of `check_sweep`; empty if it passed them all.
    gates : Gates
    made_of : mapping
        For each derived quantity, the parameters that it is computed from. They do not count against it.
    """
    rows = list(links.itertuples())
    found = [("unresolved", failure) if failure else _alone(row, gates) for row in rows]
    verdicts = specificity(rows, found, made_of)
    return links.assign(verdict=[v for v, _ in verdicts], reason=[r for _, r in verdicts])


def names(table: pd.DataFrame) -> pd.Series:
    """Return the name of each row's quantity as users write it, such as ``rho[phase=test]``."""
    return pd.Series(list(map(label, table["parameter"], table["term"], strict=True)), table.index, object)


def select(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """Return the rows of `table` that have the given values."""
    chosen = np.ones(len(table), bool)
    for column, value in values.items():
        chosen &= (table[column] == value).to_numpy(bool)
    return table[chosen]


def _alone(link: pd.Series, gates: Gates) -> tuple[str, str]:
    """Return whether one quantity ``moves``, shows ``none`` or is ``unresolved``, and why."""
    if link.n_levels < MIN_LEVELS:
        return (
            "unresolved",
            f"too little data: {link.n_levels:.0f} usable levels, where {MIN_LEVELS} are needed",
        )
    if reason := poor_recovery(link.recovery, gates):
        return "unresolved", reason
    # An estimator that shrinks differences would shrink a real effect into the margin.
    margin = link.margin * min(link.recovery_gain, 1.0)
    if max(abs(link.low), abs(link.high)) * link.span <= margin:
        if link.at_bound:
            return "unresolved", "it sits at a bound of its range, where a change could not show"
        if link.bend and link.spread > margin:
            return "unresolved", "it has no trend, but its levels differ by more than the margin"
        return "none", "it moves, but by less than the margin" if link.moves else "within the margin"
    if link.moves:
        return "moves", ""
    if link.low > 0 or link.high < 0:
        return "unresolved", "its interval includes zero once the number of quantities is allowed for"
    return "unresolved", "its interval includes zero, but is wider than the margin"
