"""Rival accounts of a manipulation, each fitted to all groups at once with only some parameters varying."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.linking.estimator import Estimator
from crosslevel.linking.statistics import half_width
from crosslevel.linking.study import Account, Fitting, ModelEntry
from crosslevel.tasks import Task

LEVEL = "level"
"""The column by which a varying parameter is split."""
_WHO = ["manipulation", "task", "account", "kind", "model"]
COLUMNS = {
    "accounts": [
        *(*_WHO, "varies", "log_likelihood", "n_parameters", "aic", "bic", "converged"),
        *("delta_aic", "low", "high", "delta_bic", "explained"),
    ],
    "account_parameters": [*_WHO, "condition", "parameter", "term", "estimate", "low", "high"],
}


@dataclass(frozen=True)
class _Fit:
    """One pooled fit. `kind` is ``account``, or ``nothing`` or ``everything`` for what varies."""

    label: str
    kind: str
    base: str
    varies: str
    estimator: Estimator


class Accounts:
    """A task's accounts, with two fits of each of their models that bracket them.

    In one nothing varies between the groups, and in the other everything does.
    """

    def __init__(
        self, entries: Sequence[Account], label: str, variants: Sequence[Task], example: pd.DataFrame
    ) -> None:
        if len(entries) < 2:
            raise InputError(f"{label} has one account, and nothing to set it against. Add another.")
        if len({entry.phase for entry in entries}) > 1:
            raise InputError("Accounts must be fitted to the same trials. Give them one `phase`.")
        if len({variant.settings.get("deadline") for variant in variants}) > 1:
            raise InputError("Accounts are fitted to all groups at once, which needs one deadline for all.")
        example = pd.concat([example.assign(**{LEVEL: level}) for level in (1, 2)], ignore_index=True)
        self.task_label, self._fits = label, list[_Fit]()
        bases: list[ModelEntry] = []
        brackets: list[_Fit] = []
        for entry in entries:
            shared = {key: getattr(entry, key) for key in Fitting.model_fields if key != "tasks"}
            base = ModelEntry(**shared, pooled=True, rival=True)
            split = base.model_copy(update={"split": dict.fromkeys(entry.varies, LEVEL)})
            estimator = Estimator(split, label, variants[0], example)
            if held := [name for name in entry.varies if name in entry.fixed]:
                raise InputError(f"{held[0]} is fixed, so it cannot vary. Take it out of `fixed`.")
            # An optional parameter that varies is free in the brackets too.
            optional = [p.name for p in estimator.model.parameters if p.held is not None]
            freed = [f"{name} ~ 1" for name in entry.varies if name in optional]
            base = base.model_copy(update={"formulas": [*base.formulas, *freed]})
            if base not in bases:
                bases.append(base)
                whole, name = Estimator(base, label, variants[0], example), estimator.label
                name += f" ({entry.label})" * any(fit.base == name for fit in brackets)
                brackets += [
                    _Fit(f"{name}, {k} varies", k, name, k, whole) for k in ("nothing", "everything")
                ]
            own = brackets[2 * bases.index(base)].base
            self._fits.append(_Fit(entry.label, "account", own, ", ".join(entry.varies), estimator))
        self._fits += brackets

    def compare(self, trials: pd.DataFrame, seed: int, jobs: int) -> dict[str, pd.DataFrame]:
        """Fit the healthy networks of one sweep or comparison, and return the tables of `COLUMNS`."""
        levels, conditions = pd.factorize(trials["condition"])
        if len(conditions) < 2:
            return {}
        networks = trials.groupby(["condition", "subject"], sort=False).ngroup()
        trials = trials.assign(subject=networks, **{LEVEL: levels + 1})
        rows, parameters, own = [], [], {}
        for fit in self._fits:
            joint = trials if fit.kind == "everything" else trials.assign(condition="all")
            fitted = fit.estimator.fit(joint, seed, jobs)
            own[fit.label] = fitted.latents().groupby([LEVEL, "subject"])["log_likelihood"].sum()
            keys = {"task": self.task_label, "account": fit.label, "kind": fit.kind}
            keys["model"] = fit.estimator.label
            totals = fitted.fits[["log_likelihood", "n_parameters", "n_trials"]].sum().to_dict()
            converged = bool(fitted.fits["converged"].all())
            rows.append(keys | totals | {"varies": fit.varies, "base": fit.base, "converged": converged})
            parameters.append(_by_condition(fitted.parameters, list(conditions)).assign(**keys))
        return {"accounts": rank(pd.DataFrame(rows), own), "account_parameters": pd.concat(parameters)}


def rank(fits: pd.DataFrame, own: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Add each fit's criteria, and its distance from the best account.

    Parameters
    ----------
    fits : DataFrame
        ``account, kind, base, log_likelihood, n_parameters, n_trials``.
    own : mapping of str to Series
        For each account, every subject's log-likelihood, indexed by `LEVEL` and subject.

    Returns
    -------
    DataFrame
        With ``aic, bic, delta_aic, delta_bic``; ``low`` and ``high``, the 95% interval of ``delta_aic`` from
        the variation between a level's subjects; and ``explained``, the share of the gain in log-likelihood
        from letting everything in its model vary.
    """
    fit, count = fits["log_likelihood"], fits["n_parameters"].astype(int)
    table = fits.assign(
        n_parameters=count, aic=2 * count - 2 * fit, bic=count * np.log(fits["n_trials"]) - 2 * fit
    )
    rivals = table[table["kind"] == "account"]
    best = rivals.loc[rivals["aic"].idxmin()]
    gaps = (2 * (own[str(best["account"])] - own[name]) for name in table["account"])
    levels = [gap.groupby(LEVEL).agg(["var", "size"]) for gap in gaps]
    reach = [half_width(np.sqrt(gap["var"] @ gap["size"]), gap["size"].min() - 1) for gap in levels]
    floor, ceiling = (
        table["base"].map(table[table["kind"] == kind].set_index("base")["log_likelihood"])
        for kind in ("nothing", "everything")
    )
    delta = table["aic"] - best["aic"]
    return table.assign(
        delta_aic=delta,
        low=delta - np.array(reach),
        high=delta + np.array(reach),
        delta_bic=table["bic"] - rivals["bic"].min(),
        explained=((fit - floor) / (ceiling - floor)).where(ceiling > floor),
    )


def _by_condition(parameters: pd.DataFrame, conditions: list[str]) -> pd.DataFrame:
    """Move each term's level into ``condition``, which is empty for a value that all groups share."""
    level = parameters["term"].str.extract(rf"\b{LEVEL}=(\d+)", expand=False)
    named = level.map({str(i): condition for i, condition in enumerate(conditions, 1)}).astype(object)
    return parameters.assign(
        condition=named.fillna(parameters["condition"].where(parameters["condition"].isin(conditions), "")),
        term=parameters["term"].str.replace(rf"\b{LEVEL}=\d+", "", regex=True).str.strip(":"),
    )
