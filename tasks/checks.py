"""Checks of any task's trials as they are read: labels, response times and the order of learning."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd

from crosslevel.tasks.base import WHO, Task, histories
from crosslevel.tasks.columns import MISSING, each, number, plain_numbers, refuse
from crosslevel.tasks.files import listed

TYPICAL_RT = (0.02, 30.0)
"""The range, in seconds, outside which a subject's median response time must be in another unit."""


def one_spelling(labels: pd.Series, notes: list[str]) -> pd.Series:
    """Give labels that differ only in letter case, spacing or Unicode form their first spelling."""
    first: dict[str, str] = {}
    texts = [label for label in labels.unique() if isinstance(label, str)]
    plain = {label: " ".join(unicodedata.normalize("NFKC", label).casefold().split()) for label in texts}
    spelling = {label: first.setdefault(plain[label], label) for label in texts}
    changed = {label: kept for label, kept in spelling.items() if label != kept}
    notes += [f"Took {labels.name} {label!r} to be {kept!r}." for label, kept in list(changed.items())[:5]]
    if labels.name == "subject" and all(re.fullmatch(r"\d+(\.0)?", label) for label in texts):
        changed = {label: label[:-2] for label in texts if label.endswith(".0")}  # written as floats
    return each(labels, lambda label: changed.get(label, label)) if changed else labels


def covariate(column: pd.Series, notes: list[str]) -> pd.Series:
    """Return a column of text as numbers if it holds nothing else. Codes such as ``007`` stay text."""
    numbers = plain_numbers(column)
    if numbers is None and (numbers := _spelt_numbers(column, notes)) is None:
        return column
    return numbers.astype(int) if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else numbers


def _spelt_numbers(column: pd.Series, notes: list[str]) -> pd.Series | None:
    cells = [cell for cell in column.dropna().unique() if cell.casefold() not in MISSING]
    if any(re.match(r"0\d|\d{16}", cell) for cell in cells):
        return None
    values = {}
    for cell in cells:
        with suppress(ValueError):
            values[cell] = number(cell)
    if words := [cell for cell in cells if cell not in values]:
        if len(values) > max(len(cells) / 4, 5):
            notes.append(f"Took {column.name} as labels, not numbers, because it holds {words[0][:40]!r}.")
        return None
    return each(column, lambda cell: values.get(cell, np.nan))


def unsigned(trials: pd.DataFrame, role: str, notes: list[str]) -> pd.DataFrame:
    """Take `role` from the column ``sign``, as 1 where it is positive, and the sign off the times."""
    table = trials.assign(given=trials.get(role, np.nan))
    counts = table["sign"].value_counts()
    if counts.get(-1, 0) > max(2, 2 * counts.drop(-1, errors="ignore").max()):
        refuse(table, table["sign"] == -1, "-1 is too common to be a time. For a miss, add --recode rt:-1=")
    upper = (table["sign"] > 0).astype(float).where(table["sign"].abs() > 0)
    refuse(
        table,
        (table["given"] - upper).abs() == 1,
        f"the time {{sign:g}} disagrees with {role} {{given:g}}. To go by the sign, add --column {role}=",
    )
    notes.append(f"Took {role} from the sign of the response time: 0 where it is negative.")
    times = {name: trials[name].abs() for name in ("rt", "rt_ms") if name in trials}
    return trials.drop(columns="sign").assign(**times, **{role: upper})


def response_times(trials: pd.DataFrame, signable: bool, notes: list[str]) -> pd.Series:
    """Return response times in seconds, refusing signs, codes for a miss and times in another unit."""
    seconds = pd.Series(np.nan, trials.index)
    for role, unit, other in (("rt_ms", 1000, "rt"), ("rt", 1, "rt_ms")):
        if role not in trials:
            continue
        table = trials[WHO].assign(time=trials[role])
        if table.loc[table["time"] < 0, "time"].nunique() > 2:
            remedy = "add --column sign=HEADER" if signable else "remove it, and give choice a column"
            refuse(
                table,
                table["time"] < 0,
                f"the response time is {{time:g}}. If its sign stands for the response, {remedy}.",
            )
        refuse(
            table,
            table["time"] <= 0,
            f"{{time:g}} is not a response time. If it marks a missed trial, add --recode {role}:{{time:g}}="
            + " (or if its sign stands for the response, --column sign=HEADER)"
            * bool(signable and not table["time"].isin([0, -1]).any()),
        )
        table["median"] = table.groupby(WHO, sort=False)["time"].transform("median")
        refuse(
            table,
            table["median"].notna() & ~(table["median"] / unit).between(*TYPICAL_RT),
            f"subject {{subject}} has a median response time of {{median:g}}, which cannot be in "
            f"{'seconds' if unit == 1 else 'milliseconds'}. For the other unit, use --column {other}=HEADER.",
        )
        seconds = (table["time"] / unit).where(table["time"].notna(), seconds.to_numpy())
    if slow := (seconds > TYPICAL_RT[1]).sum():
        notes.append(
            f"{slow:,} response times are over {TYPICAL_RT[1]:g} s. If they are codes, use --recode."
        )
    counts = seconds.value_counts().sort_index()
    if len(counts) > 20 and counts.iloc[-1] >= 5 * counts.iloc[-11:-1].mean():
        notes.append(
            f"{counts.iloc[-1]:,} response times are exactly {counts.index[-1]:g} s, the longest. If that "
            "marks a missed trial, recode it as missing with --recode."
        )
    return seconds


def check_histories(trials: pd.DataFrame, task: Task, notes: list[str]) -> pd.DataFrame:
    """Refuse learning histories that are interleaved or out of order, and number the trials of each."""
    if "choice" in trials and task.options:
        missed = trials["choice"].isna()
        alone = histories(trials)["subject"].transform("size") == 1
        refuse(
            trials,
            missed & alone,
            "{subject!r} has one row and no choice, so it is not a subject. Remove the row.",
        )
        for name in trials.columns.intersection(["reward", "rt"]):
            if stray := (missed & trials[name].notna()).sum():
                notes.append(f"Ignored {name} on {stray:,} trials without a choice.")
                trials[name] = trials[name].where(~missed)
    sizes = trials["subject"].value_counts()
    if len(few := sizes[sizes < sizes.median() / 10]):
        notes.append(
            f"Subjects with under a tenth of the usual trials: {', '.join(map(repr, few.index[:5]))}"
            f"{', ...' * (len(few) > 5)}. Check the spelling, or leave them out with --keep."
        )
    if task.learning:
        _check_unbroken(trials)
    if "trial" in trials and not _rises(trials).all():
        if task.learning:
            _check_counted(trials, task, notes)
    elif "trial" in trials and (trials["trial"] % 1 == 0).all() and (trials["trial"].abs() < 2**53).all():
        return trials.astype({"trial": int})
    return trials.assign(trial=histories(trials).cumcount() + 1)


def _check_unbroken(trials: pd.DataFrame) -> None:
    for name in trials.columns.intersection(["condition", "session"]):
        within = [trials[key] for key in ("subject", "condition", "session") if key in trials and key != name]
        code = pd.Series(pd.factorize(trials[name])[0], trials.index)
        changed = code != code.groupby(within, sort=False).shift()
        refuse(
            trials,
            changed & (histories(trials).cumcount() > 0),
            f"subject {{subject}} returns to {name} {{{name}}} after another, but each {name} is taken as a "
            f"separate history of learning. If the column is a type of trial, give it its role with "
            f"--column, or turn this role off with --column {name}= (it is kept as file_{name}). Otherwise "
            f"sort the rows by {name}.",
        )


def _rises(trials: pd.DataFrame, *within: str) -> pd.Series:
    return ~(histories(trials, *within)["trial"].diff() <= 0)


def _check_counted(trials: pd.DataFrame, task: Task, notes: list[str]) -> None:
    """Accept trial numbers that restart only within the task's phases, blocks or pairs."""
    counters = [name for name in task.counters if name in trials]
    for within in [*([name] for name in counters), counters]:
        if (rises := _rises(trials, *within)).all():
            notes.append(f"Trials are numbered within {' and '.join(within)}. Learning runs on, row by row.")
            return
    refuse(
        trials,
        ~rises,
        "subject {subject}'s trial number falls back to {trial:g}. Rows must be in the order of the trials: "
        "sort them and remove repeats. If learning starts again here, name the column that says so with "
        "--column subject=HEADER, session=HEADER or condition=HEADER. To trust the order of the rows, use "
        "--column trial=",
    )


def describe(trials: pd.DataFrame, names: pd.DataFrame | None) -> str:
    """Return a note on how much was read. `names` are those of the tables, as from `sources.batches`."""
    counts = {name: trials[name].nunique() for name in WHO} | {"trial": len(trials)}
    subjects, conditions, rows = (f"{count:,} {name}{'s' * (count != 1)}" for name, count in counts.items())
    missed = int(trials["choice"].isna().sum()) if "choice" in trials else 0
    text = f"Read {rows} of {subjects} in {conditions}"
    text += f", {missed:,} without a choice." if 0 < missed < len(trials) else "."
    if names is not None:
        used = names.loc[trials.index.unique(0)]
        if (count := len(used[["folder", "file"]].drop_duplicates())) > 1:
            text += f" They come from {count:,} files."
        if "sheet" in used:
            text += f" Sheets: {listed(filter(None, used['sheet'].unique()), 5)}."
    sizes = trials.groupby(WHO, sort=False).size()
    if counts["condition"] > 1:
        groups = sizes.groupby("condition", sort=False).size()
        text += f" Subjects: {listed((f'{count:,} in {name}' for name, count in groups.items()), 8)}."
    return text + f" Each has {sizes.min():,} to {sizes.max():,} trials." * bool(sizes.min() < sizes.max())
