"""From estimates to links: slopes or contrasts, their gates and verdicts, and the study's expectations."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.linking import sensitivity, statistics
from crosslevel.linking.expectations import assess
from crosslevel.linking.space import Space
from crosslevel.linking.statistics import QUANTITY
from crosslevel.linking.study import MIN_LEVELS, Expectation, Gates
from crosslevel.linking.verdicts import FIT, check_sweep, judge, names, poor_recovery, select

Sweeps = Mapping[str, Mapping[str, float]]
"""For each factor, its level in each of its conditions. Empty for a comparison."""

RECOVERY = [*QUANTITY, "margin", "recovery", "recovery_gain", "at_bound"]
_JUDGED = ["verdict", "reason"]
_LINK = ["manipulation", *QUANTITY, "slope", "low", "high", "rank_correlation", *_JUDGED]
_PARTS = [name + end for name in ("change", "against_change", "difference") for end in ("", "_low", "_high")]


def conclude(
    estimates: pd.DataFrame,
    groups: pd.DataFrame,
    recovery: pd.DataFrame,
    made_of: Mapping[str, Mapping[str, Collection[str]]],
    sweeps: Sweeps,
    gates: Gates,
    expected: Sequence[Expectation] = (),
    space: Space | None = None,
) -> dict[str, pd.DataFrame]:
    """Return ``gates``, ``links``, ``score_links``, ``contrasts``, ``interactions`` and ``expectations``.

    Simultaneous intervals allow for every model parameter in the study, over all its tasks, models and
    factors. The scores are a second such family.

    Parameters
    ----------
    estimates : DataFrame
        As from `statistics.summarise`, for scores and parameters.
    groups : DataFrame
        For each ``task``, ``model`` (empty for the scores) and ``condition``, what `check_sweep` needs.
    recovery : DataFrame
        Each model quantity's ``margin``, ``recovery``, ``recovery_gain`` and ``at_bound``.
    made_of : mapping
        For each model, the parameters from which each of its derived quantities is computed.
    sweeps : mapping
    gates : Gates
    expected : sequence of Expectation
    space : Space, optional
        If the factors change together. Each then faces a sweep's gates, with `Space.bands` as its levels.
    """
    conditions = list(groups["condition"].unique())
    checked = pd.concat(
        _gates(factor, task, model, _levels(levels, factor, within, space), gates)
        for factor, within in (sweeps or {"": dict.fromkeys(conditions, 0.0)}).items()
        for (task, model), levels in groups.groupby(["task", "model"], sort=False)
    ).reset_index(drop=True)
    tables = {"gates": checked}
    if space:
        terms = sensitivity.effects(estimates, space)
        column, effects = "slope", sensitivity.slopes(terms, space)
        tables["interactions"] = _second_order(sensitivity.second_order(terms), recovery, checked, gates)
    elif sweeps:
        column = "slope"
        effects = pd.concat(
            statistics.slopes(estimates, levels).assign(manipulation=f) for f, levels in sweeps.items()
        ).reset_index(drop=True)
    else:
        column = "difference"
        effects = statistics.contrasts(estimates, conditions).assign(manipulation="")
    scores, parameters = (
        statistics.simultaneous(part, column, len(part))
        for part in (effects[effects["model"] == ""], effects[effects["model"] != ""])
    )
    parameters = parameters.merge(recovery[RECOVERY], "left", QUANTITY)
    parameters = _judged(parameters, checked, gates, made_of, mapped=bool(space))
    if sweeps:
        tables["links"] = parameters[[*_LINK, *parameters.columns.drop(_LINK)]]
        tables["score_links"] = scores[["manipulation", *scores.columns.drop("manipulation")]]
    else:
        tables["links"] = pd.DataFrame(columns=_LINK)
        both = pd.concat([scores.assign(verdict="", reason=""), parameters], ignore_index=True)
        tables["contrasts"] = both.drop(columns="manipulation")
    known = tables | {"estimates": estimates, "recovery": recovery}
    return tables | {"expectations": assess(expected, known, gates)}


def dissociations(
    samples: pd.DataFrame, recovery: pd.DataFrame, sweeps: Sweeps, expected: Sequence[Expectation]
) -> pd.DataFrame:
    """Return `statistics.dissociation` for each expectation that sets one parameter ``against`` another."""
    rows = []
    for wanted in expected:
        keys, pair = {"task": wanted.task, "model": wanted.model}, (wanted.parameter, wanted.against)
        mine, margins = select(samples, **keys), select(recovery, **keys)
        if wanted.against and set(pair) <= set(names(mine)):
            first, second = (mine[names(mine) == name] for name in pair)
            margin = margins.set_index(names(margins))["margin"]
            found = statistics.dissociation(
                first, second, (margin[pair[0]], margin[pair[1]]), sweeps[wanted.factor]
            )
            rows.append(
                {"manipulation": wanted.factor, **keys, "quantity": pair[0], "against": pair[1]} | found
            )
    return pd.DataFrame(rows, columns=["manipulation", "task", "model", "quantity", "against", *_PARTS])


def _levels(groups: pd.DataFrame, factor: str, within: Collection[str], space: Space | None) -> pd.DataFrame:
    """Return what `check_sweep` needs for each level of a factor."""
    if not space:
        return groups[groups["condition"].isin(list(within))]
    bands = groups.groupby(groups["condition"].map(space.bands(factor)))
    sums = bands[groups.columns.intersection(["n_subjects", "n_unhealthy", *FIT])].sum(min_count=1)
    return sums.join(bands[groups.columns.intersection(["converged"])].mean())


def _second_order(
    terms: pd.DataFrame, recovery: pd.DataFrame, checked: pd.DataFrame, gates: Gates
) -> pd.DataFrame:
    """Add whether each curvature or interaction is ``present``, ``none`` or ``unresolved``, and why."""
    failed: dict[tuple, list[str]] = {}
    for gate in select(checked, passed=False).itertuples():
        failed.setdefault((gate.task, gate.model, gate.manipulation), []).append(str(gate.reason))

    def judged(row: Any) -> tuple[str, str]:
        reasons = [r for f in (row.manipulation, row.other) for r in failed.get((row.task, row.model, f), ())]
        reason = "; ".join(dict.fromkeys(reasons)) or ("too little data" if np.isnan(row.size) else "")
        if reason := reason or (poor_recovery(row.recovery, gates) if row.model else ""):
            return "unresolved", reason
        within = max(-row.low, row.high) <= row.margin * min(row.recovery_gain, 1.0)
        if within and not row.at_bound:
            return "none", "within the margin"
        return ("present", "") if row.moves else ("unresolved", "its simultaneous interval includes zero")

    known = terms.merge(recovery[RECOVERY], "left", QUANTITY)
    verdicts = pd.DataFrame(map(judged, known.itertuples()), columns=_JUDGED)
    return known[[*terms, "margin"]].join(verdicts)


def _gates(factor: str, task: str, model: str, levels: pd.DataFrame, gates: Gates) -> pd.DataFrame:
    table = check_sweep(levels if model else levels.drop(columns="aic", errors="ignore"), gates)
    return table.assign(manipulation=factor, task=task, model=model)[
        ["manipulation", "task", "model", *table]
    ]


def _judged(
    effects: pd.DataFrame,
    checked: pd.DataFrame,
    gates: Gates,
    made_of: Mapping[str, Mapping[str, Collection[str]]],
    mapped: bool,
) -> pd.DataFrame:
    """Add verdicts. A contrast is a sweep of unit span. Neither it nor a crossed factor needs five levels."""
    keys = ["manipulation", "task", "model"]
    pairs = ["condition", "versus"] if "versus" in effects else []
    rows = effects.assign(span=1.0, n_levels=MIN_LEVELS, bend=False) if pairs else effects
    if mapped:
        rows = rows.assign(n_levels=rows["n_levels"].mask(rows["n_levels"] > 1, MIN_LEVELS))
    effects = effects.assign(verdict="", reason="")
    for key, links in rows.groupby([*keys, *pairs], sort=False):
        failed = select(checked, **dict(zip(keys, key, strict=False)), passed=False)
        effects.loc[links.index, _JUDGED] = judge(links, "; ".join(failed["reason"]), gates, made_of[key[2]])[
            _JUDGED
        ]
    return effects
