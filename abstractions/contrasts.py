"""How fitted parameters differ between conditions."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from crosslevel.abstractions.design import QUANTITY, label
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.plotting import GREY, PALETTE, literal, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = [*QUANTITY, "condition", "reference", "difference", "low", "high", "n_subjects", "paired"]


def differences(parameters: pd.DataFrame, reference: str | None = None) -> pd.DataFrame:
    """Return each condition's estimates less those of a reference condition, with 95% intervals.

    Subjects' own estimates are compared by their means: by Welch's t if the conditions have different
    subjects, by a paired t if they have the same, and in between if only some are in both.
    Shared estimates, and those of a condition with one subject, are compared by their own intervals, as if
    independent. No allowance is made for the number of comparisons.

    Parameters
    ----------
    parameters : DataFrame
        The ``parameters`` of a `FitResult`.
    reference : str, optional
        By default the first condition.

    Returns
    -------
    DataFrame
        ``model, parameter, term, condition, reference, difference, low, high``, in each parameter's unit;
        ``n_subjects``, the subjects in either condition (empty if shared); and ``paired``, whether any
        is in both.
    """
    conditions = {str(name): name for name in parameters["condition"].unique()}
    if reference is not None and str(reference) not in conditions:
        raise unknown("reference condition", str(reference), conditions)
    base, rows = (
        next(iter(conditions.values()), None) if reference is None else conditions[str(reference)],
        [],
    )
    for key, table in parameters.dropna(subset="estimate").groupby(QUANTITY, sort=False, dropna=False):
        groups = dict(iter(table.groupby("condition", sort=False)))
        if (first := groups.pop(base, None)) is not None:
            rows += [(*key, name, base, *_compare(first, second)) for name, second in groups.items()]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"n_subjects": "Int64"})


def _compare(first: pd.DataFrame, second: pd.DataFrame) -> tuple[float, float, float, int | None, bool]:
    a, b = (table.set_index("subject")["estimate"] for table in (first, second))
    difference, count = b.mean() - a.mean(), pd.concat([first, second])["subject"].nunique() or None
    if min(len(a), len(b)) == 1:
        (a_down, a_up), (b_down, b_up) = _reach(first), _reach(second)
        return (
            difference,
            difference - np.hypot(b_down, a_up),
            difference + np.hypot(b_up, a_down),
            count,
            False,
        )
    shares = [(x - x.mean()) / np.sqrt(len(x) * (len(x) - 1)) for x in (a, b)]
    variance, both = (shares[1].sub(shares[0], fill_value=0) ** 2).sum(), a.index.isin(b.index).sum()
    parts = np.array([(share**2).sum() for share in shares]) + 1e-100
    welch = parts.sum() ** 2 / (parts**2 / [len(a) - 1, len(b) - 1]).sum()
    freedom = both - 1 + (welch - both + 1) * (1 - 2 * both / (len(a) + len(b)))
    reach = stdtrit(freedom, 0.975) * np.sqrt(variance)
    return difference, difference - reach, difference + reach, count, bool(both)


def _reach(table: pd.DataFrame) -> tuple[float, float]:
    """Return how far the 95% interval of a condition's mean reaches below and above it."""
    estimate = table["estimate"]
    if len(table) > 1:
        return (stdtrit(len(table) - 1, 0.975) * estimate.sem(),) * 2
    return (estimate - table["low"]).item(), (table["high"] - estimate).item()


def plot_differences(table: pd.DataFrame) -> Figure:
    """Draw one model's `differences` with their intervals, with a panel for each quantity."""
    from crosslevel.abstractions.plots import in_units

    if table.empty:
        raise InputError("Differences need two conditions. Name the groups with --column condition=HEADER.")
    quantities = table.groupby(["parameter", "term"], sort=False)
    figure, grid = panels(len(quantities), size=(3.0, 1.2 + 0.3 * table["condition"].nunique()))
    for ax, (key, rows) in zip(grid, quantities, strict=True):
        y = np.arange(len(rows))
        ax.axvline(0, color=GREY, linewidth=1)
        ax.hlines(y, rows["low"], rows["high"], color=PALETTE[0])
        ax.plot(rows["difference"], y, "o", color=PALETTE[0])
        ax.set_yticks(y, [literal(name) for name in rows["condition"]])
        ax.set_ylim(len(rows) - 0.5, -0.5)
        ax.locator_params("x", nbins=3)
        ax.set_title(literal(label(*key)), fontsize=10)
        first = rows.iloc[0]
        ax.set_xlabel(in_units(f"Difference from {literal(first['reference'])}", first["model"], *key))
    return figure
