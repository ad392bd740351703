"""What the checks of fitted models found, in sentences."""

from collections.abc import Mapping

import pandas as pd

from crosslevel.abstractions.judging.judgement import BY_GROUP, BY_PERSON, POST_HOC
from crosslevel.abstractions.judging.post_hoc import gain_in
from crosslevel.abstractions.recovery import GOOD_CORRELATION
from crosslevel.linking.report.page import Finding
from crosslevel.linking.report.simulation import MOST_CONDITIONS
from crosslevel.linking.report.words import fixed, listed

Tables = Mapping[str, pd.DataFrame]

DECISIVE = 0.95
"""The protected exceedance probability above which a model is called the commonest."""
_TONES = {"passed": "good", "failed": "bad", "unresolved": "open"}


def findings(tables: Tables) -> list[Finding]:
    """Return a sentence or two on each check whose tables are there."""
    makers = {
        "post_hoc_summary": _on_baseline,
        "ranking": _on_ranking,
        "selection": _on_selection,
        "generalization_summary": _on_generalization,
        "equal_payoffs_summary": _on_equal_payoffs,
        "influence_summary": _on_claims,
    }
    found = [one for name, make in makers.items() if name in tables for one in make(tables[name])]
    for name, column, tag, words in (
        ("recovery_summary", "correlation", "recovery", "recovered at the fitted values"),
        ("split_half", "reliability", "reliability", "reliable between halves"),
        ("test_retest", "consistency", "reliability", "reliable between occasions"),
        ("consistency", "correlation", "consistency", "consistent between the tasks"),
    ):
        if name in tables:
            each = (
                tables[name].groupby(["model", "parameter", "term"], sort=False, dropna=False)[column].mean()
            )
            if each.isna().all():
                found.append(Finding(f"Too few subjects differ to tell what is {words}.", tag, "open"))
                continue
            good = (each.dropna() >= GOOD_CORRELATION).groupby("model", sort=False)
            counts = listed(f"{own.sum()} of {len(own)} in {model}" for model, own in good)
            text = f"Quantities that are {words} (r ≥ {GOOD_CORRELATION:g}): {counts}."
            found.append(Finding(text, tag, "good" if good.all().all() else "open"))
    return found


def _overall(summary: pd.DataFrame, column: str) -> pd.Series:
    """Return each model's mean over all people, from the means of the conditions."""
    totals = (summary[column] * summary["n_subjects"]).groupby(summary["model"], sort=False).sum(min_count=1)
    return totals / summary.groupby("model", sort=False)["n_subjects"].sum()


def _on_baseline(summary: pd.DataFrame) -> list[Finding]:
    column = gain_in(summary)
    gains, shares = _overall(summary, column), _overall(summary, "share_better")
    best, by = gains.idxmax(), "BIC" if column == "bic_gain" else "leave-one-out"
    text = f"{best} {'beats' if gains[best] > 0 else 'falls behind'} a baseline that learns nothing, by "
    text += f"{fixed(abs(gains[best]), 1)} a subject in {by}."
    text += f" It is the better for {shares[best]:.0%} of them." if pd.notna(shares[best]) else ""
    if len(worse := gains.index[gains <= 0].drop(best, errors="ignore")):
        text += f" No better than the baseline: {listed(worse)}."
    return [Finding(text, "post hoc", "good" if gains[best] > 0 else "bad")]


def _on_ranking(ranking: pd.DataFrame) -> list[Finding]:
    by = {name: rows.set_index("model") for name, rows in ranking.groupby("criterion", sort=False)}
    found = [_on_both_methods(by)] if POST_HOC in by and BY_PERSON in by else []
    if "cross-validation" in by:
        first, second = by["cross-validation"].index[:2]
        text = f"{first} best predicts trials that were left out"
        text += (
            "."
            if by["cross-validation"]["low"].iloc[1] > 0
            else f", though not clearly better than {second}."
        )
        found.append(Finding(text, "cross-validation"))
    return found


def _on_both_methods(by: Tables) -> Finding:
    post_hoc, person, group = (by[name].index[0] for name in (POST_HOC, BY_PERSON, BY_GROUP))
    text = f"Post hoc fit and the simulation method both prefer {post_hoc}."
    if not (same := post_hoc == person == group):
        text = (
            f"The two methods disagree. Post hoc fit prefers {post_hoc}, and the simulation method {person}"
        )
        text += "." if person == group else f" by person and {group} by group."
    for where, name, rival in (("post hoc", POST_HOC, person), ("in simulation", BY_PERSON, post_hoc)):
        if post_hoc != person and by[name]["low"][rival] <= 0:
            text += f" The gap {where} may be chance."
    first, second = (", ".join(by[name].index) for name in (POST_HOC, BY_PERSON))
    text += f" Best first, post hoc: {first}. Simulated, by person: {second}." * (len(by[POST_HOC]) > 2)
    return Finding(text, "simulation" if same else "disagree", "good" if same else "open")


def _on_selection(table: pd.DataFrame) -> list[Finding]:
    best = table.loc[table.groupby("condition", sort=False)["protected_exceedance"].idxmax()]
    parts = [
        f"{row.model} ({fixed(row.protected_exceedance, 3)})" + f" in {row.condition}" * (len(best) > 1)
        for row in best.itertuples()
    ]
    clear = (best["protected_exceedance"] > DECISIVE).all()
    text = f"Likeliest to be the commonest model, with its protected exceedance probability: {listed(parts)}."
    text += f" Below {DECISIVE:g} that is undecided." * (not clear)
    return [Finding(text, "selection", "good" if clear else "open")]


def _on_generalization(summary: pd.DataFrame) -> list[Finding]:
    gains, shares = _overall(summary, "g2"), _overall(summary, "share_better")
    best = gains.idxmax()
    text = f"With its estimates frozen, {best} predicts the second task{' best' * (len(gains) > 1)}: G² is "
    text += (
        f"{fixed(gains[best], 1)} a subject against chance. It beats chance for {shares[best]:.0%} of them."
    )
    return [Finding(text, "generalization", "good" if gains[best] > 0 else "bad")]


def _on_equal_payoffs(summary: pd.DataFrame) -> list[Finding]:
    equal, real = _overall(summary, "g2"), _overall(summary, "g2_real")
    if not (
        parts := [f"{name} {fixed(g2, 1)} of {fixed(real[name], 1)}" for name, g2 in equal.items() if g2 > 0]
    ):
        return [Finding("With equal payoffs no model beats the baseline.", "equal payoffs")]
    text = f"G² a subject with equal payoffs, which comes from past choices alone: {listed(parts)}."
    return [Finding(text, "equal payoffs")]


def _on_claims(table: pd.DataFrame) -> list[Finding]:
    return [
        Finding(
            f"Influence of {row.condition}, against {row.reference}, in {row.model} ({row.expected}): "
            f"{row.reason}.",
            str(row.outcome),
            _TONES[str(row.outcome)],
        )
        for row in table.head(MOST_CONDITIONS).itertuples()
    ]
