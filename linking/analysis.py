"""From estimates to links: slopes or contrasts, their gates and verdicts, and the study's expectations."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from crosslevel.linking import statistics
from crosslevel.linking.expectations import assess
from crosslevel.linking.statistics import QUANTITY
from crosslevel.linking.study import MIN_LEVELS, Expectation, Gates
from crosslevel.linking.verdicts import check_sweep, judge, names, select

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
) -> dict[str, pd.DataFrame]:
    """Return the tables ``gates``, ``links``, ``score_links``, ``contrasts`` and ``expectations``.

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
    """
    conditions = list(groups["condition"].unique())
    checked = pd.concat(
        _gates(factor, task, model, levels[levels["condition"].isin(list(within))], gates)
        for factor, within in (sweeps or {"": dict.fromkeys(conditions, 0.0)}).items()
        for (task, model), levels in groups.groupby(["task", "model"], sort=False)
    ).reset_index(drop=True)
    if sweeps:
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
    parameters = _judged(parameters, checked, gates, made_of)
    tables = {"gates": checked}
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
) -> pd.DataFrame:
    """Add verdicts. A contrast is judged as a sweep of unit span that needs no further levels."""
    keys = ["manipulation", "task", "model"]
    pairs = ["condition", "versus"] if "versus" in effects else []
    rows = effects.assign(span=1.0, n_levels=MIN_LEVELS, bend=False) if pairs else effects
    effects = effects.assign(verdict="", reason="")
    for key, links in rows.groupby([*keys, *pairs], sort=False):
        failed = select(checked, **dict(zip(keys, key, strict=False)), passed=False)
        effects.loc[links.index, _JUDGED] = judge(links, "; ".join(failed["reason"]), gates, made_of[key[2]])[
            _JUDGED
        ]
    return effects
