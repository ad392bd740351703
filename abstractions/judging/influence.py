"""Tests of specific influence: one parameter moves between conditions, and the others stay within margins."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from crosslevel.abstractions.design import QUANTITY, Design, label
from crosslevel.abstractions.options import parse
from crosslevel.abstractions.uncertainty import Solution
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown

if TYPE_CHECKING:
    from crosslevel.abstractions.results import FitResult

DIRECTIONS = {"up": 1, "down": -1}


def specificity(
    rows: Sequence[Any], found: Sequence[tuple[str, str]], made_of: Mapping[str, Collection[str]]
) -> list[tuple[str, str]]:
    """Return the verdict on each of a model's quantities, and its reason, in the light of the others.

    Parameters
    ----------
    rows : sequence
        Each quantity's ``parameter`` and ``term``, as attributes.
    found : sequence of (str, str)
        Whether each, taken alone, ``moves``, shows ``none`` or is ``unresolved``, and why.
    made_of : mapping
        For each derived quantity, the parameters that it is computed from. They do not count against it.
    """
    verdicts = []
    for row, (state, reason) in zip(rows, found, strict=True):
        if state != "moves":
            verdicts.append((state, reason))
            continue
        ignored = {*made_of, *made_of.get(row.parameter, ())}
        others: dict[str, list[str]] = {"moves": [], "unresolved": [], "none": []}
        for other, (its_state, _) in zip(rows, found, strict=True):
            if other is not row and other.parameter not in ignored:
                others[its_state].append(label(other.parameter, other.term))
        clauses = [
            f"{words}: {', '.join(others[kind])}"
            for kind, words in (("moves", "also moving"), ("unresolved", "not shown to stay still"))
            if others[kind]
        ]
        verdicts.append(("shared", "; ".join(clauses)) if clauses else ("selective", "the others stay still"))
    return verdicts


def check_names(designs: Sequence[Design], *given: Mapping[str, Any]) -> None:
    """Refuse an expectation or a margin for a quantity that no model reports."""
    reported = [(name, term) for design in designs for name, term, _ in design.reported()]
    valid = dict.fromkeys([*(name for name, _ in reported), *(label(*pair) for pair in reported)])
    for key in (key for mapping in given for key in mapping):
        if label(parse(key)[0], parse(key)[1] or "") not in valid:
            raise unknown("fitted quantity", key, valid)


def checked_directions(expect: Mapping[str, str] | None) -> dict[str, str]:
    """Return expectations in lower case, once each is known to be ``up`` or ``down``."""
    found = {key: str(value).lower() for key, value in (expect or {}).items()}
    if wrong := [key for key, value in found.items() if value not in DIRECTIONS]:
        raise InputError(f"Expect {wrong[0]} to go up or down, not {found[wrong[0]]!r}.")
    return found


def influence(
    fit: FitResult, expect: Mapping[str, str], margins: Mapping[str, float]
) -> dict[str, pd.DataFrame]:
    """Return a verdict on each of the fit's ``differences`` and, if some are expected, on that claim."""
    tables, claims = [], []
    for (model, condition), rows in fit.differences.groupby(["model", "condition"], sort=False):
        design = fit.designs[str(model)]
        gain = 1.0 if fit.fitter.pools_people else _gains(fit.solutions[str(model)])
        declared = design.quantities()[["parameter", "term", "margin"]].assign(gain=gain)
        table = declared.merge(rows, how="left").assign(
            model=model, condition=condition, reference=rows["reference"].iloc[0]
        )[[*rows.columns, "margin", "gain"]]
        table["margin"] = _given(table, margins).astype(float).fillna(table["margin"])
        quantities = list(table.itertuples())
        alone = [_alone(row, len(design.free)) for row in quantities]
        if fit.solutions[str(model)].failures():
            alone = [("unresolved", "the fit has not converged")] * len(alone)
        made_of = {derived.name: derived.of for derived in design.model.derived}
        verdicts, reasons = zip(*specificity(quantities, alone, made_of), strict=True)
        tables.append(table.assign(verdict=verdicts, reason=reasons))
        if (wanted := _given(table, expect)).notna().any():
            claims.append(
                {"model": model, "condition": condition, "reference": rows["reference"].iloc[0]}
                | _claim(table.assign(state=[state for state, _ in alone], wanted=wanted), made_of)
            )
    if not tables:
        raise InputError("No quantity is estimated in both the first condition and another.")
    table = pd.concat(tables, ignore_index=True)
    found = {"influence": table[[*QUANTITY, *table.columns.drop(QUANTITY)]]}
    return found | ({"influence_summary": pd.DataFrame(claims)} if claims else {})


def _given(table: pd.DataFrame, values: Mapping[str, Any]) -> pd.Series:
    """Return each row's value from a mapping, in which a term overrides its parameter."""
    own = {parse(key): value for key, value in values.items()}
    keys = zip(table["parameter"], table["term"], strict=True)
    return pd.Series([own.get(key, own.get((key[0], None))) for key in keys], table.index, object)


def _gains(solution: Solution) -> list[float]:
    """Return the share of a true difference in each quantity that outlasts the pull of people's priors."""
    design, s = solution.estimator.likelihood.design, solution.n_shared
    kept = np.ones(len(design.terms))
    if solution.estimator.prior:
        values, vectors = np.linalg.eigh(solution.hessian[:, s:, s:])
        values = np.maximum(values, 0)[:, None]
        kept[design.places[s:]] = (vectors**2 * values / (values + 1)).sum(axis=2).mean(axis=0)
    return [kept[used].min() for *_, used in design.reported()]


def _alone(row: Any, count: int) -> tuple[str, str]:
    """Return whether one of `count` quantities ``moves``, shows ``none`` or is ``unresolved``, and why."""
    if not np.isfinite([row.low, row.high]).all():
        return "unresolved", "it has no interval in these conditions"
    if max(abs(row.low), abs(row.high)) <= row.margin * row.gain:
        return "none", "within the margin"
    freedom = np.inf if pd.isna(row.n_subjects) or row.n_subjects < 3 else row.n_subjects - 2 + row.paired
    wider = special.stdtrit(freedom, 1 - 0.025 / count) / special.stdtrit(freedom, 0.975)
    low, high = row.difference + wider * (np.array([row.low, row.high]) - row.difference)
    if low > 0 or high < 0:
        return "moves", ""
    if row.low > 0 or row.high < 0:
        return "unresolved", "its interval includes zero once the number of quantities is allowed for"
    if max(abs(row.low), abs(row.high)) <= row.margin:
        return "unresolved", "the prior could have shrunk a real difference into the margin"
    return "unresolved", "its interval includes zero, but is wider than the margin"


def _claim(table: pd.DataFrame, made_of: Mapping[str, Collection[str]]) -> dict[str, str]:
    """Judge the claim that the ``wanted`` quantities move as stated, and that no other does."""
    names = pd.Series(map(label, table["parameter"], table["term"], strict=True), table.index)
    meant, moves = table["wanted"].notna(), table["state"] == "moves"
    ignored = {*made_of, *(name for own in table.loc[meant, "parameter"] for name in made_of.get(own, ()))}
    other, unresolved = ~meant & ~table["parameter"].isin(ignored), table["state"] == "unresolved"
    backwards = np.sign(table["difference"]) != table["wanted"].map(DIRECTIONS)
    faults = {
        ("failed", "moving the other way"): meant & moves & backwards,
        ("failed", "staying within the margin"): meant & (table["state"] == "none"),
        ("failed", "also moving"): other & moves,
        ("unresolved", "not shown to move"): meant & unresolved,
        ("unresolved", "not shown to stay still"): other & unresolved,
    }
    found = [
        (verdict, f"{why}: {', '.join(names[rows])}") for (verdict, why), rows in faults.items() if rows.any()
    ]
    return {
        "expected": ", ".join(names[meant] + " " + table.loc[meant, "wanted"]),
        "outcome": found[0][0] if found else "passed",
        "reason": "; ".join(reason for _, reason in found) or "the others stay still",
    }
