"""The parts of a study's report on rival accounts, and on the fitted bound against neural activity."""

from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from crosslevel.linking.overlay import UNDECIDED
from crosslevel.linking.report.page import Block, Figures, Finding, Picture, Table, Text
from crosslevel.linking.report.words import MISSING, fixed, interval, listed, number
from crosslevel.linking.verdicts import names, select

if TYPE_CHECKING:
    from crosslevel.linking.results import LinkResult


def _parts(result: LinkResult, name: str) -> list[tuple[str, str, str, pd.DataFrame]]:
    """Return a table's rows for each task and factor, with words that say which, if there are several."""
    settings, found = result.settings, []
    if name in result.tables:
        for (task, factor), rows in result.tables[name].groupby(["task", "manipulation"], sort=False):
            where = f" in {task}" * (len(settings["tasks"]) > 1)
            where += f" across {factor}" * (len(settings["factors"]) > 1)
            found.append((str(task), str(factor), where, rows))
    return found


def findings(result: LinkResult) -> list[Finding]:
    """Return which account wins, and how many bounds match their own trace."""
    found = [_winner(where, rows) for *_, where, rows in _parts(result, "accounts")]
    for task, factor, where, rows in _parts(result, "overlay"):
        first = rows.iloc[0]
        rate = result.rate_label(first["population"])
        text = f"The bound of the model “{first['model']}” and the {rate}{where}"
        matches = select(result.matches, task=task, manipulation=factor)
        if matches.empty:
            found.append(Finding(f"{text} share too few times to be compared.", "overlay", "open"))
            continue
        own = matches[matches["condition"] == matches["trace"]]
        compared = rows[rows["compared"]]
        text += (
            f", which the fit never saw, correlate at {fixed(compared['bound'].corr(compared['rate']))} over "
            f"all groups from {compared['time'].min():g} to {compared['time'].max():g} s. "
            f"{own['best'].sum()} of {len(own)} bounds lie nearest to their own group’s trace, under one "
            "line that is fitted to those pairs."
        )
        text += " The bound falls as the rate rises, so the rate does not set it." * bool(first["gain"] < 0)
        found.append(Finding(text, "overlay", "good" if own["best"].all() and first["gain"] > 0 else "open"))
    return found


def _winner(where: str, table: pd.DataFrame) -> Finding:
    ranked = select(table, kind="account").sort_values("aic", kind="stable")
    best, others = ranked.iloc[0], ranked.iloc[1:]
    gaps = (
        f"“{row.account}” by {interval(row.delta_aic, row.low, row.high, '95% interval')}"
        for row in others.itertuples()
    )
    text = f"Of {len(ranked)} accounts{where}, “{best['account']}” ({best['varies']} varies) has the lowest "
    by_bic = ranked.loc[ranked["bic"].idxmin(), "account"]
    text += f"AIC. It beats {listed(gaps)}, "
    text += "and BIC agrees." if by_bic == best["account"] else f"but BIC prefers “{by_bic}”."
    doubts = [
        f"The data do not separate it from “{row.account}”."
        if row.kind == "account"
        else f"It is not shown to beat “{row.account}”."
        for row in pd.concat([others, select(table, kind="nothing")]).itertuples()
        if not row.low > 0
    ]
    doubts += ["Some of these fits did not converge."] * (not table["converged"].all())
    if pd.notna(best["explained"]):
        text += f" It gains {best['explained']:.0%} of what letting every parameter vary would."
    return Finding(" ".join([text, *doubts]), "accounts", "open" if doubts else "note")


def accounts(result: LinkResult) -> list[Block]:
    """Return the section on rival accounts."""
    blocks: list[Block] = []
    for task, factor, where, table in _parts(result, "accounts"):
        rows = [
            {"Account": row.account, "Model": row.model, "Varies": row.varies}
            | {"Log-likelihood": fixed(row.log_likelihood, 0), "Parameters": f"{row.n_parameters:,}"}
            | {"ΔAIC (95% interval)": interval(row.delta_aic, row.low, row.high)}
            | {"ΔBIC": fixed(row.delta_bic, 0)}
            | {"Share of the gain": f"{row.explained:.0%}" if pd.notna(row.explained) else MISSING}
            for row in table.itertuples()
        ]
        values = select(result.account_parameters, task=task, manipulation=factor, kind="account")
        values = values[values["condition"] != ""]
        estimates = [
            {"Account": account, "Parameter": name}
            | dict.fromkeys(result.places(factor), MISSING)
            | {row.condition: interval(row.estimate, row.low, row.high) for row in own.itertuples()}
            for (account, name), own in values.groupby(["account", names(values)], sort=False)
        ]
        picture = Picture(partial(result.plot_accounts, task, factor), "The AIC of each account")
        blocks += [
            Table(f"The accounts{where}. ΔAIC and ΔBIC are distances from the best account", rows, key=True),
            Figures("Lower is better. The grey fits bracket the accounts of their model.", [picture]),
            Table(f"What varies in each account{where}, with 95% intervals", estimates, folded=True),
        ]
    method = Text(
        "Each account is one fit to all the networks of all the groups, in which only the parameters named "
        "may differ between groups. Its model is also fitted with nothing varying and with everything "
        "varying. The share of the gain is how far the account gets from the first to the second, in "
        "log-likelihood. Intervals come from the variation between networks."
    )
    return [method, *blocks] if blocks else []


def overlay(result: LinkResult) -> list[Block]:
    """Return the section on the fitted bound and neural activity."""
    blocks: list[Block] = []
    for task, factor, where, rows in _parts(result, "overlay"):
        first, entry = rows.iloc[0], result.settings["study"]["overlay"]
        rate = result.rate_label(first["population"])
        text = (
            f"Each group’s bound{where} is that of “{first['model']}” at the group’s mean parameters, "
            f"which were fitted to choices and response times alone. The neural trace is the mean {rate} "
            f"over the trials still undecided, until fewer than {UNDECIDED:.0%} are."
        )
        text += f" Bounds are moved {entry['lag']:g} s earlier, for the time to respond." * bool(entry["lag"])
        if pd.notna(first["gain"]):
            text += (
                " One line, fitted to every group with its own trace over the grey window, maps rate to "
                f"bound: it has intercept {number(first['offset'])} and slope {number(first['gain'])} per Hz."
            )
        matched = len(select(result.matches, task=task, manipulation=factor)) > 0
        pictures = [Picture(partial(result.plot_matches, factor), "Bounds against traces")] * matched
        blocks += [
            Text(text),
            Figures(
                "The fitted bound (left axis) over the neural trace (right axis), on one scale throughout.",
                [Picture(partial(result.plot_overlay, factor), "Each bound over its neural trace")],
            ),
            Figures(
                "The distance of each bound from each mapped trace. A frame marks "
                "a bound’s nearest trace, which is its own if it lies on the diagonal.",
                pictures,
            ),
        ]
    return blocks
