"""Tables that are read together: their columns, the names of their files, and who is in which."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.tasks.base import Task, histories
from crosslevel.tasks.columns import braced, composed, each, header_key, refuse
from crosslevel.tasks.files import Sheet

NAMES = ("file", "sheet", "folder")
"""The names that can be asked for like a header, unless a column is so called."""
LABEL = "label"
_PERSON = re.compile(r"[ps]?id|sub|pp[nt]?|vp|name|(subj|sbj|particip|patient|person).*")


@dataclass
class Batch:
    """The rows of every table that has the same headers. Stacking them makes many small files quick.

    Attributes
    ----------
    cells : DataFrame
        Indexed by each row's source and line.
    names : DataFrame
        `NAMES` and `LABEL` for each source, in the order of the index's first level. Empty for a DataFrame.
    source : str
        The first table, for messages.
    """

    cells: pd.DataFrame
    names: pd.DataFrame
    source: str

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> Batch:
        """Return a user's DataFrame. A named index counts as a column."""
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        cells = (frame.reset_index(named) if named else frame).rename(columns=str)
        index = pd.MultiIndex.from_product([["The table, row"], range(1, len(frame) + 1)])
        return cls(cells.set_axis(index), pd.DataFrame(), "The table")

    def name(self, kind: str) -> pd.Series:
        """Return one of `names` for each row."""
        return pd.Series(self.names[kind].to_numpy()[self.cells.index.codes[0]], self.cells.index, object)

    def column(self, wanted: str) -> pd.Series:
        """Return a column or one of `NAMES`; a part of it, as in ``file:sub-{}``; or several joined by +.

        Its name is the header that was found, or else `wanted`.
        """
        if (header := find(self.cells.columns, wanted, self.source)) is not None:
            return self.cells[header]
        first, *others = (self._part(*part) for part in parts(wanted))
        for other in others:
            first = (first.astype(str).str.strip() + " " + other.astype(str).str.strip()).astype(object)
        return first.rename(wanted)

    def lacks(self, wanted: str) -> bool:
        """Return whether the tables lack a header that `wanted` names."""
        try:
            self.column(wanted)
        except InputError:
            return True
        return False

    def _part(self, header: str, pattern: str) -> pd.Series:
        if (found := find(self.cells.columns, header, self.source)) is not None:
            return each(self.cells[found], lambda cell: part_of(str(cell), pattern) or cell)
        if (kind := header.lower()) not in NAMES or kind not in self.names:
            raise unknown(f"column of {self.source}:", header, list(self.cells.columns[:200]))
        return each(self.name(kind), lambda name: named_part(name, kind, pattern))


def batches(sheets: Iterable[Sheet], notes: list[str]) -> tuple[list[Batch], pd.DataFrame]:
    """Return the tables' rows, and their names in the order given, indexed as the rows' sources are."""
    skipped, places, names = Counter[str](), list[str](), list[dict[str, str]]()
    alike: dict[tuple[str, ...], list[tuple[int, str, np.ndarray, np.ndarray]]] = {}
    for sheet in sheets:
        alike.setdefault(tuple(sheet.header), []).append((len(places), sheet.source, *sheet.load(skipped)))
        places.append(f"{sheet.source}, {sheet.unit}")
        names.append({kind: composed(name) for kind, name in {**sheet.names, LABEL: sheet.label}.items()})
    table, found = pd.DataFrame(names, places, dtype=object).fillna(""), []
    while alike:
        header = next(iter(alike))
        numbers, sources, lines, arrays = zip(*alike.pop(header), strict=True)
        cells = pd.DataFrame(np.concatenate(arrays), columns=header, dtype=object, copy=False)
        rows, own = np.concatenate(lines), table.iloc[list(numbers)]
        cells.index = pd.MultiIndex(
            [own.index, range(rows.max() + 1)], [np.repeat(range(len(own)), list(map(len, lines))), rows]
        )
        unnamed = cells.columns == ""
        skipped["column{s} without a header"] += int((cells.loc[:, unnamed] != "").any().sum())
        found.append(Batch(cells.loc[:, ~unnamed], own, sources[0]))
    if counts := [f"{n:,} {what.format(s='s' * (n > 1))}" for what, n in skipped.items() if n]:
        notes.append(f"Left out {', '.join(counts)}.")
    return found, table


def find(headers: Iterable[str], wanted: str, source: str) -> str | None:
    """Return the header that is `wanted`, in any case and spacing, or None."""
    found = [header for header in headers if header == wanted]
    if not found and "{}" not in wanted:
        found = [header for header in headers if header_key(header) == header_key(wanted)]
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns named {wanted!r}. Rename all but one.")
    return found[0] if found else None


def parts(wanted: str) -> list[tuple[str, str]]:
    """Return each header in ``A+B:PATTERN``, with its pattern."""
    split = [part.partition(":") if "{}" in part else (part, "", "") for part in wanted.split("+")]
    if any(header.count("{}") or pattern.count("{}") > 1 for header, _, pattern in split):
        raise InputError(
            f"{wanted!r} should be HEADER:PATTERN, with one {{}} in the pattern: file:sub-{{}}_*"
        )
    return [(header.strip(), pattern) for header, _, pattern in split]


def part_of(text: str, pattern: str) -> str | None:
    """Return what stands for ``{}`` in `pattern`, where ``*`` is anything. Each takes as little as it can."""
    if not pattern:
        return None
    before, after = (".*?".join(map(re.escape, side.split("*"))) for side in pattern.split("{}"))
    found = re.fullmatch(f"{before}(.+?){after}", text.strip(), re.IGNORECASE)
    return found[1] if found else None


def named_part(name: str, kind: str, pattern: str) -> str:
    """Return the name of a file, sheet or folder, or the part of it in a pattern, which it must fit."""
    if not pattern:
        return name
    if (part := part_of(name, pattern)) is None:
        raise InputError(
            f"The {kind} name {name!r} does not fit {pattern!r}. A pattern covers the whole name without its "
            "suffix: {} is the part to take, and * is anything."
        )
    return part


def check_one_subject(batch: Batch) -> None:
    """Refuse to take a table as one subject's if a column seems to tell several apart."""
    for header in (header for header in batch.cells if _PERSON.fullmatch(header_key(header))):
        pairs = pd.DataFrame({"table": batch.cells.index.codes[0], "id": batch.column(header).to_numpy()})
        runs = (pairs != pairs.shift()).any(axis=1).sum()
        if pairs["table"].nunique() < runs <= len(pairs) / 5:
            raise InputError(
                f"{batch.source} has no column for subject, but {header!r} may be one. If so, add --column "
                f"{shlex.quote(f'subject={header}')}. If all its rows are one subject's, add --column "
                "subject= with nothing after it."
            )


def _telling(names: pd.DataFrame) -> str | None:
    """Return the kind of name that tells all of these tables apart."""
    return next((kind for kind in NAMES if kind in names and names[kind].is_unique), None)


def as_groups(trials: pd.DataFrame, names: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Make each table a condition if each holds several subjects of its own, as a group's file does."""
    places = trials.index.get_level_values(0)
    members = pd.DataFrame({"place": places, "subject": trials["subject"].to_numpy()}).drop_duplicates()
    sizes = members["place"].value_counts()
    if len(sizes) < 2 or sizes.max() < 2 or members["subject"].duplicated().any():
        return trials
    kind = _telling(names.loc[sizes.index])
    if kind is None or sizes.min() < 2:
        notes.append(
            f"Took all files as one condition. For one each, add --column condition={kind or 'file'}."
        )
        return trials
    notes.append(
        f"Took each {kind} as a condition, since each has subjects of its own. For one condition, add "
        "--column condition= with nothing after it."
    )
    return trials.assign(condition=pd.Series(places.map(names[kind]), trials.index, str))


def check_recurrence(
    trials: pd.DataFrame,
    task: Task,
    names: pd.DataFrame,
    headers: Mapping[str, str],
    one_run: bool,
    notes: list[str],
) -> None:
    """Refuse a subject whose trials come from two tables, unless the second plainly goes on from the first.

    Parameters
    ----------
    trials : DataFrame
    task : Task
    names : DataFrame
        As from `batches`.
    headers : mapping of str to str
        The header of each role, for the remedy.
    one_run : bool
        Whether the user has said that a subject's tables are one session.
    notes : list of str
    """
    table = trials.assign(place=names.index.get_indexer(trials.index.get_level_values(0)))
    tables = table.groupby("subject", sort=False)["place"].nunique()
    if tables.max() < 2:
        return
    within = histories(table)
    table["earlier"] = within["place"].shift()
    joined = (table["place"] - table["earlier"]).abs() > 0
    for order in _orders(table, task):
        joined &= ~(histories(table.assign(order=order))["order"].diff() > 0)
    if joined.any() and not one_run:
        pair = names.iloc[table.loc[joined.to_numpy(), ["earlier", "place"]].to_numpy(int)[0]]
        kind, apart = _remedy(pair, headers)
        problem = (
            f"{pair.index[0].rpartition(',')[0]}. If these are different people, add {apart}. If they are "
            f"the same, add --column condition={kind} or session={kind}. If one run goes on from file to "
            "file, give the files in its order and add --column session= with nothing after it."
        )
        refuse(table, joined, "subject {subject} is also in " + braced(problem))
    places = table.loc[(table["subject"] == tables.idxmax()).to_numpy(), "place"].unique()
    kind, apart = _remedy(names.iloc[places], headers)
    notes.append(
        f"Subjects found in more than one {kind}, and taken as the same people: {(tables > 1).sum():,}. "
        f"If they are not, use {apart}."
    )


def _remedy(names: pd.DataFrame, headers: Mapping[str, str]) -> tuple[str, str]:
    """Return the kind of name that tells some tables apart, and the option that does so for subjects."""
    kind = _telling(names) or "file"
    header = headers.get("subject", "file" if names[LABEL].equals(names["file"]) else "sheet")
    return kind, f"--column {shlex.quote(f'subject={kind}+{header}')}"


def _orders(trials: pd.DataFrame, task: Task) -> Sequence[Any]:
    """Return the numbers that rise through a run: of the trial, the block and the phase."""
    found = [pd.to_numeric(trials[name], errors="coerce") for name in ("trial", "block") if name in trials]
    if "phase" in trials:
        found.append(trials["phase"].map({phase: i for i, phase in enumerate(task.phases)}).astype(float))
    return found
