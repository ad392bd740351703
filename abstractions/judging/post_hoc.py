"""Post hoc fit: one-step-ahead predictions against a baseline that learns nothing."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.design import Design
from crosslevel.abstractions.judging.statistics import means
from crosslevel.tasks import NONE, ChoiceTask
from crosslevel.tasks.base import WHO

if TYPE_CHECKING:
    from crosslevel.abstractions.results import FitResult

_LEAST_VARIANCE = 1e-4  # of log times, so that one or two responses cannot be predicted perfectly
_FEW_OPTIONS = 4


def baseline(design: Design, task: Any, trials: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Return the baseline's ``log_likelihood``, ``n_parameters`` and ``elpd_loo``, within each group of `by`.

    At each stage of a trial, each set of options on offer has constant choice probabilities. For a model of
    response times there is also a constant rate of omissions, and one lognormal distribution of times. A
    choice that is left out is predicted under Jeffreys' prior, and the times pay one for each of their
    two parameters. Among more than four options, choice is even unless a probability for each lowers the BIC:
    otherwise their number alone would let any model win.
    """
    table = trials[by].assign(offer=0, size=1 + getattr(design.model, "two_responses", True))
    observed = design.model.encode(task, trials)["observed"]
    if isinstance(task, ChoiceTask):
        shown, response = map(np.concatenate, zip(*task.decisions(trials), strict=True))
        offer = pd.DataFrame(np.sort(shown, axis=1)).groupby(list(range(shown.shape[1]))).ngroup().to_numpy()
        table, observed = pd.concat([table] * task.stages, ignore_index=True), np.tile(observed, task.stages)
        table = table.assign(offer=offer, size=(shown != NONE).sum(axis=1), response=response)
    else:
        table["response"] = np.nan_to_num(task.upper(trials), nan=NONE)
    table = table[observed]
    table["answered"] = table["response"] != NONE
    made, rows = table[table["answered"]], np.flatnonzero(observed)[table["answered"]]
    kinds = table.groupby(by)["answered"].transform("nunique")
    log_p = _log_shares(table, by, "answered", kinds)
    shares, even = _log_shares(made, [*by, "offer"], "response", made["size"]), -np.log(made["size"])
    offers = made.assign(gain=shares["log_likelihood"] - even).groupby([*by, "offer"])
    price = (made["size"] - 1) * np.log(made.groupby(by)["size"].transform("size")) / 2
    guessed = (made["size"] > _FEW_OPTIONS) & (offers["gain"].transform("sum") < price)
    log_p = log_p.add(shares.mask(guessed, even, axis=0), fill_value=0)
    free = made.assign(free=(made["size"] - 1).mask(guessed, 0))
    count = free.groupby([*by, "offer"])["free"].first().groupby(by).sum()
    count = count.add(table.groupby(by)["answered"].nunique() - 1, fill_value=0)
    if design.model.timed:
        logs = made[by].assign(time=np.log(trials["rt"].astype(float).clip(lower=1e-6).to_numpy()[rows]))
        times = logs.groupby(by)["time"]
        squares = (logs["time"] - times.transform("mean")) ** 2
        variance = times.transform("var", ddof=0).clip(lower=_LEAST_VARIANCE)
        density = -(squares / variance + np.log(2 * np.pi * variance)) / 2 - logs["time"]
        log_p, count = log_p.add(density.reindex(log_p.index, fill_value=0), axis=0), count + 2
    total = table[by].join(log_p).groupby(by, sort=False).sum()
    total["elpd_loo"] -= 2 * design.model.timed
    return total.assign(n_parameters=count).reset_index()


def _log_shares(table: pd.DataFrame, within: list[str], column: str, kinds: pd.Series) -> pd.DataFrame:
    alike, among = (table.groupby(keys)[column].transform("size") for keys in ([*within, column], within))
    left_out = (alike - 0.5) / (among - 1 + kinds / 2)
    return pd.DataFrame({"log_likelihood": np.log(alike / among), "elpd_loo": np.log(left_out)})


def gain_in(table: pd.DataFrame) -> str:
    """Return the column that holds the gain over the baseline, after a penalty for complexity."""
    return "loo_gain" if "loo_gain" in table else "bic_gain"


def _against_baseline(fit: FitResult) -> pd.DataFrame:
    tables, pooled = [], all(0 < d.n_shared == len(d.free) for d in fit.designs.values())
    for name, design in fit.designs.items():
        fits = fit.fits[(fit.fits["model"] == name) & (fit.fits["n_trials"] > 0)]
        keys = WHO if fits["subject"].notna().all() else ["condition"]
        base = baseline(design, fit.task, fit.trials, keys if pooled else WHO)
        base = (
            base.groupby(keys)[["log_likelihood", "n_parameters", "elpd_loo"]].sum().add_prefix("baseline_")
        )
        tables.append(fits.join(base, on=keys))
    table = pd.concat(tables, ignore_index=True)
    deviance = -2 * table["baseline_log_likelihood"]
    table["g2"] = deviance + 2 * table["log_likelihood"]
    if "elpd_loo" in table:  # a hierarchy leaves each person fewer parameters than BIC would count
        table["loo_gain"] = 2 * (table["elpd_loo"] - table["baseline_elpd_loo"])
    else:
        table["bic_gain"] = (
            deviance + table["baseline_n_parameters"] * np.log(table["n_trials"]) - table["bic"]
        )
    names = "subject condition model n_subjects n_trials log_likelihood baseline_log_likelihood g2"
    return table[[*names.split(), gain_in(table)]]


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    """Return means for a person. A condition that was fitted as one has no interval or share."""
    gain = gain_in(table)
    each = table.assign(**{name: table[name] / table["n_subjects"] for name in ("g2", gain)})
    each["better"] = (table[gain] > 0).astype(float).where(table["subject"].notna())
    groups = each.groupby(["condition", "model"], sort=False)
    found = means(each, gain).assign(
        n_subjects=groups["n_subjects"].sum(), share_better=groups["better"].mean()
    )
    found.insert(1, "g2", groups["g2"].mean())
    return found.reset_index()


def post_hoc(fit: FitResult) -> dict[str, pd.DataFrame]:
    """Return each fit's G² and BIC against the baseline, and their means in each condition."""
    table = _against_baseline(fit)
    return {"post_hoc": table, "post_hoc_summary": _summary(table)}


def equal_payoffs(fit: FitResult) -> dict[str, pd.DataFrame]:
    """Refit with the real choices and one constant payoff, beside the G² that the real payoffs give."""
    task: Any = fit.task
    refit = fit.fitter.fit(replace(fit.reading, trials=task.equal_payoffs(fit.trials)))
    real, equal = _against_baseline(fit), _against_baseline(refit)
    return {
        "equal_payoffs": equal.assign(g2_real=real["g2"]),
        "equal_payoffs_summary": _summary(equal).assign(g2_real=_summary(real)["g2"]),
    }
