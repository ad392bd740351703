"""Results stated in advance, set against what was found."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from crosslevel.linking.statistics import QUANTITY
from crosslevel.linking.study import Expectation, Gates
from crosslevel.linking.verdicts import MOVED, names, poor_recovery, select

COLUMNS = [
    *("task", "model", "quantity", "manipulation", "condition", "versus", "direction"),
    *("estimate", "low", "high", "rank_correlation", "verdict", "outcome", "reason"),
]


def assess(
    expected: Sequence[Expectation], tables: Mapping[str, pd.DataFrame], limits: Gates
) -> pd.DataFrame:
    """Return a row for each expectation, whose ``outcome`` is confirmed, contradicted or undecided.

    ``estimate`` is the change across the sweep, the difference between two conditions, or one condition's
    mean. A parameter is judged by its verdict. A score, having been named in advance, is judged by its own
    95% interval, provided that the networks passed their gates. So is a parameter that is set against zero,
    provided also that it is recovered.

    Parameters
    ----------
    expected : sequence of Expectation
        With their task, model and factor filled in.
    tables : mapping
        The study's ``estimates``, ``links``, ``score_links``, ``contrasts``, ``gates`` and ``recovery``.
    limits : Gates
    """
    return pd.DataFrame([_assess(expectation, tables, limits) for expectation in expected], columns=COLUMNS)


def _assess(expected: Expectation, tables: Mapping[str, pd.DataFrame], limits: Gates) -> dict[str, object]:
    keys = {"task": expected.task, "model": expected.model, "manipulation": expected.factor}
    found, estimate, low, high = _find(expected, tables)
    gates = select(tables["gates"], **keys, passed=False)
    reason = "; ".join(gates["reason"]) or found.get("reason", "")
    poor = ""
    if expected.parameter and len(found) and "verdict" not in found:
        own = select(tables["recovery"], **found[QUANTITY])
        poor = poor_recovery(own["recovery"].min(), limits)
    if len(gates) or np.isnan(low) or poor:
        seen, reason = "", reason or poor or "too little data"
    elif expected.parameter and "verdict" in found:
        moved = "up" if estimate > 0 else "down"
        seen = moved if found["verdict"] in MOVED else "none" if found["verdict"] == "none" else ""
    elif expected.margin and max(-low, high) <= expected.margin:
        seen = "none"
    else:
        seen = "up" if low > 0 else "down" if high < 0 else ""
        wider = " and is not within the margin" if expected.margin else ""
        reason = "" if seen else f"the interval includes zero{wider}"
    return keys | {
        "quantity": expected.parameter or expected.score,
        "condition": expected.condition,
        "versus": expected.versus,
        "direction": expected.direction,
        "estimate": estimate,
        "low": low,
        "high": high,
        "rank_correlation": found.get("rank_correlation", np.nan),
        "verdict": found.get("verdict", ""),
        "outcome": "undecided" if not seen else "confirmed" if seen == expected.direction else "contradicted",
        "reason": reason,
    }


def _find(expected: Expectation, tables: Mapping[str, pd.DataFrame]) -> tuple[pd.Series, float, float, float]:
    """Return the row that an expectation concerns, and its estimate with the interval."""
    if expected.factor:
        table = tables["links" if expected.parameter else "score_links"]
        rows, column = select(table, manipulation=expected.factor), "slope"
    elif expected.versus:
        pair, table = [expected.condition, expected.versus], tables["contrasts"]
        rows, column = table[table["condition"].isin(pair) & table["versus"].isin(pair)], "difference"
    else:
        rows, column = select(tables["estimates"], condition=expected.condition), "estimate"
    rows = select(rows, task=expected.task, model=expected.model)
    rows = rows[names(rows) == (expected.parameter or expected.score)]
    if rows.empty:
        return pd.Series(), np.nan, np.nan, np.nan
    row = rows.iloc[0]
    scale = row["span"] if expected.factor else 1 if row["condition"] == expected.condition else -1
    low, high = sorted([scale * row["low"], scale * row["high"]])
    return row, scale * row[column], low, high
