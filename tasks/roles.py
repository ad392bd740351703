"""Which header of a trial file plays which role, what its codes mean, and which rows are kept."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.tables import unescape
from crosslevel.tasks.base import UNNAMED, Task
from crosslevel.tasks.columns import (
    MISSING,
    Column,
    binary,
    braced,
    canonical,
    check_merged,
    composed,
    each,
    header_key,
    identifier,
    milliseconds,
    number,
    plain_numbers,
    refuse,
)
from crosslevel.tasks.conventions import CONVENTIONS, SIGNED, Convention
from crosslevel.tasks.files import Sheet, listed
from crosslevel.tasks.filters import parse_filters
from crosslevel.tasks.paired import PAYOFFS
from crosslevel.tasks.sources import LABEL, NAMES, Batch, check_one_subject, find, named_part, parts

LABELS = ("subject", "condition", "session")
TIMES = ("rt", "rt_ms")

_SUBJECT = (
    *("subj", "subjid", "subjidx", "subid", "subno", "subjectid", "subjectno", "subjectnr", "subjectnumber"),
    *("participant", "participantid", "participantnumber", "workerid"),
)
_COMMON = (
    Column("subject", "a name or number", complete=True, aliases=_SUBJECT),
    Column("condition", "a label", complete=True),
    Column("session", "a label", complete=True),
    Column("trial", "a trial number", number, complete=True, aliases=("trialnum", "trialnumber")),
)
_RT_MS = Column("rt_ms", "a time in milliseconds, with no thousands separator", milliseconds)
_SIGN = Column("sign", "a response time that is negative for an error or the lower response", number)


class Roles:
    """A task's roles, with the user's options for them.

    Attributes
    ----------
    known : dict of str to Column
    columns, recode, filters
        The options, in one spelling.
    expected : set of str
        The headers that mean something, as from `header_key`.
    headers : dict of str to str
        The header of each role that some table has.
    interleaved : bool
        Whether the sessions of the convention that was found alternate.
    """

    def __init__(self, task: Task, columns: Mapping, recode: Mapping, keep: Mapping) -> None:
        self.task = task
        self.known = {column.name: column for column in (*_COMMON, *task.columns)}
        if "rt" in self.known:
            self.known["rt_ms"] = _RT_MS
        if task.signed:
            self.known["sign"] = _SIGN
        self.columns = {self._role(role): str(header or "").strip() for role, header in columns.items()}
        self.recode = {
            (role := self._role(name)): {
                _code(role)(code): "" if to is None else str(to) for code, to in codes.items()
            }
            for name, codes in recode.items()
        }
        self._units = [{role.name, role.scales[0]} for role in self.known.values() if role.scales]
        self._named, self._codes = dict(self.columns), dict(self.recode)
        for pair in (*self._units, set(TIMES)):  # a code means the same whichever unit the column is in
            both = {code: to for name in sorted(pair) for code, to in self.recode.get(name, {}).items()}
            self._codes |= dict.fromkeys(pair, both)
        for name in self.known.keys() & PAYOFFS:
            self._codes[name] = self.recode.get("reward", {}) | self.recode.get(name, {})
        self.filters = parse_filters(keep)
        self._conventions = [*CONVENTIONS.get(task.name, ()), *[SIGNED] * bool(task.signed)]
        given = [*self.columns.values(), *(test.header for test in self.filters)]
        names = [name for role in self.known.values() for name in (role.name, *role.aliases)]
        names += [*given, *(header for wanted in given for header, _ in parts(wanted))]
        names += [header for convention in self._conventions for header in convention.headers]
        self.expected = set(map(header_key, names)) - {""}
        self.headers: dict[str, str] = {}
        self.interleaved, self._seen = False, ""
        self._dropped = Counter[tuple[str, str]]()

    def wanted(self, sheet: Sheet) -> bool:
        """Return whether a table passes the filters on its names, so that the others are never parsed."""
        for test in self.filters:
            ((header, pattern), *more), found = parts(test.header), None
            if not more and (kind := header.lower()) in NAMES and not find(sheet.header, kind, sheet.source):
                found = named_part(sheet.names.get(kind, ""), kind, pattern)
            if found is not None and not test.passes(pd.Series([found], _place(sheet)), (), identifier).all():
                self._dropped["Tables", str(test)] += 1
                self._seen = f"one {kind} is {found!r}."
                return False
        return True

    def read(self, batches: Sequence[Batch], notes: list[str]) -> list[pd.DataFrame]:
        """Return the kept rows of each batch with each role's column parsed, indexed by source and line."""
        for batch in batches if self.filters else ():
            self._filter(batch)
        notes += [
            f"{what} left out by --keep {test}: {count:,}."
            for (what, test), count in self._dropped.items()
            if count or ("Tables", test) not in self._dropped
        ]
        if not (batches := [batch for batch in batches if len(batch.cells)]):
            raise InputError(
                f"No rows are left{'. Check --keep: ' + self._seen if self._seen else ' to read.'}"
            )
        for convention in self._conventions:
            self._adopt(convention, batches, notes)
        found = [self._columns(batch, batches) for batch in batches]
        self._check_given(batches, found)
        notes += list(dict.fromkeys(map(_describe, batches, found, strict=True)))[:3]
        self.headers = {role: str(column.name) for columns in found for role, column in columns.items()}
        return [self._table(batch, columns, notes) for batch, columns in zip(batches, found, strict=True)]

    def _role(self, name: str) -> str:
        if (role := name.strip().lower()) not in self.known:
            raise unknown(f"role in {self.task.name}:", name, self.known)
        return role

    def _blank(self, role: str) -> list[str]:
        """Return the codes of a role that the user has declared to be missing."""
        return [code for code, to in self._codes.get(role, {}).items() if to.strip().casefold() in MISSING]

    def _filter(self, batch: Batch) -> None:
        playing = {role: column.name for role, column in self._columns(batch, ()).items()}
        for test in self.filters:
            column = batch.column(test.header)
            roles = [role for role, header in playing.items() if header == column.name]
            exact = "subject" in roles or column.name not in batch.cells
            blank = [code for role in roles for code in self._blank(role)]
            kept = test.passes(column, blank, identifier if exact else canonical).to_numpy(bool)
            if len(kept) and not kept.any():
                self._seen = f"{column.name} holds {listed(map(repr, map(identifier, column.unique())), 8)}."
            self._dropped["Rows", str(test)] += int((~kept).sum())
            batch.cells = batch.cells[kept]

    def _adopt(self, convention: Convention, batches: Sequence[Batch], notes: list[str]) -> None:
        """Follow a convention that fits every table, in the roles of which the options say nothing."""
        keys = [{header_key(header) for header in batch.cells} for batch in batches]
        if not all(convention.headers <= own for own in keys):
            return
        taken = {header_key(header): role for role, header in self._named.items()}
        adopted: dict[str, tuple[str, Mapping[str, Any]]] = {}
        strays = list[tuple[str, pd.DataFrame]]()
        for role, (header, accept) in convention.roles.items():
            given = self._codes.get(role, {})
            elsewhere = header_key(self._named.get(role, header)) != header
            if elsewhere or (taken.get(header, role) != role and role != "sign"):
                continue
            ours = header in self.recode or any(header_key(role) in own for own in keys)
            if ours and header != header_key(role):
                return
            if set(given) - set(self._blank(role)):  # the user has translated the codes
                adopted[role] = header, {}
            elif (codes := accept(c for c in _codes_in(batches, header, role) if c not in given)) is not None:
                adopted[role] = header, codes
            elif convention.strict and role not in self._named:
                cells = pd.concat([each(batch.column(header), canonical) for batch in batches])
                stray = ~cells.isin(
                    [*MISSING, *given, *(c for c in cells.unique() if accept([c]) is not None)]
                )
                if stray.mean() >= 0.5:
                    return
                strays.append((role, cells[stray].str[:40].to_frame("cell")))
            else:
                return
        for role, rows in strays:
            refuse(
                rows,
                rows["cell"].notna(),
                f"{convention.roles[role][0]} holds '{{cell}}', which is no code in {convention.name} layout "
                f"({convention.meaning}). Mend it, or if it marks a miss add --recode {role}:{{cell}}=",
            )
        if not any(
            codes or (role not in self._named and header != role) for role, (header, codes) in adopted.items()
        ):
            return
        for role, (header, codes) in adopted.items():
            self._named[role] = header
            self._codes[role] = {code: str(to) for code, to in codes.items()} | self._codes.get(role, {})
        self.interleaved |= convention.interleaved and "session" in adopted
        whole = len(adopted) == len(convention.roles) and self.recode.keys().isdisjoint(adopted)
        notes.append(
            f"Read this as {convention.name} layout"
            + (f": {convention.meaning}." if whole else ", except where the options say otherwise.")
        )

    def _columns(self, batch: Batch, everything: Sequence[Batch]) -> dict[str, pd.Series]:
        """Return the column of each role. A `patchy` one may be absent if some of `everything` has it."""
        found = {}
        for name, header in self._named.items():
            absent = header and self.known[name].patchy and batch.lacks(header)
            if header and not (absent and not (everything and all(b.lacks(header) for b in everything))):
                found[name] = batch.column(header)
        used = [column.name for role, column in found.items() if role != "sign"]
        spare = [(header, header_key(header)) for header in batch.cells if header not in used]
        # Naming a role in one unit turns off the other. A sign is only ever read from a named column.
        named = {"sign", *self._named}.union(*(pair for pair in self._units if pair & set(found)))
        for role in (role for role in self.known.values() if role.name not in named):
            headers = [header for header, key in spare if key == header_key(role.name)]
            headers = headers or [header for header, key in spare if key in role.aliases]
            if len(headers) > 1:
                raise InputError(
                    f"{batch.source}: {' and '.join(map(repr, headers))} could each be {role.name}. "
                    f"Rename one, or choose with --column {role.name}=HEADER."
                )
            found |= {role.name: batch.cells[headers[0]]} if headers else {}
        return found

    def _check_given(self, batches: Sequence[Batch], found: Sequence[Mapping[str, pd.Series]]) -> None:
        pairs = [*self._units, set(TIMES)]
        given = [set(own).union(*(pair for pair in pairs if pair & set(own))) for own in found]
        for name, role in self.known.items():
            has = [name in own for own in given]
            if all(has) or (any(has) and (role.patchy or (name in TIMES and not role.required))):
                continue
            lacking = batches[has.index(False)]
            if role.required or (name in self.recode and not role.patchy):
                raise InputError(
                    f"{lacking.source} has no column for {name} ({role.expects}). Its headers are: "
                    f"{listed(lacking.cells, 30)}. Name the right one with --column {name}=HEADER."
                )
            if any(has):
                raise InputError(
                    f"{batches[has.index(True)].source} has a column for {name}, but {lacking.source} has "
                    f"none. Give the files the same headers, or leave it out with --column {name}=."
                )
        for batch, own in zip(batches, found, strict=True):
            header = str(own["correct"].name) if "correct" in own else ""
            sided = "choice" not in own and not {"direction", "target"}.isdisjoint(own)
            if sided and header_key(header) == "response" and "correct" not in self.columns:
                raise InputError(
                    f"{batch.source}: {header!r} could be the key that was pressed, or whether it was right. "
                    f"Say which with --column choice={header} (and codes such as --recode choice:1=left), or "
                    f"with --column correct={header}."
                )

    def _table(self, batch: Batch, columns: Mapping[str, pd.Series], notes: list[str]) -> pd.DataFrame:
        cells, parsed, filed = batch.cells, self._parsed(columns, notes), LABEL in batch.names
        if "subject" not in parsed:
            if "subject" not in self.columns:
                check_one_subject(batch)
            by_sheet = filed and (batch.names[LABEL] != batch.names["file"]).any()
            what = "each sheet" if by_sheet else "each file" if filed else "the table"
            notes.append(f"No subject column: took {what} as one subject.")
            parsed["subject"] = batch.name(LABEL).astype(str) if filed else 1
        if (repeated := cells.columns.duplicated()).any():
            notes.append(f"Left out all but the first column named {listed(cells.columns[repeated], 5)}.")
        others = cells.loc[:, ~repeated & ~cells.columns.isin([column.name for column in columns.values()])]
        # A column that is named like a role, but does not play it, stays under another name.
        others = others.rename(columns={h: f"file_{h.lower()}" for h in others if h.lower() in self.known})
        if filed:
            others = others.apply(_cleaned)
            counters = {h: header_key(h) for h in others if header_key(h) in self.task.counters}
            others = others.rename(columns=lambda header: counters.get(header, unescape(header)))
        others = others.loc[:, ~others.columns.duplicated()]
        return others.assign(**{"condition": UNNAMED} | parsed)

    def _parsed(self, columns: Mapping[str, pd.Series], notes: list[str]) -> dict[str, Any]:
        """Return each role's values. A time that is recoded as missing marks a trial without a response."""
        missed: Any = np.False_
        for name in (name for name in TIMES if name in columns and self._blank(name)):
            missed = missed | each(columns[name], canonical).isin(self._blank(name)).to_numpy()
        if missed.any():
            notes.append("Took the trials whose response time is recoded as missing to have no response.")
        parsed: dict[str, pd.Series] = {}
        time = next((columns[name] for name in TIMES if name in columns), None)
        lost = ("choice", "chosen_side", "correct", "sign", *["reward"] * (not self.task.withholding))
        for name, column in columns.items():
            role, blanked = self.known[name], missed.any() and name in lost
            values = self._parse(column.astype(object).mask(missed) if blanked else column, role, time)
            parsed |= {role.scales[0]: (values / role.scales[1]).round(12)} if role.scales else {name: values}
        if "responded" in parsed:
            silent = (parsed.pop("responded") == 0).to_numpy()
            parsed |= {name: parsed[name].mask(silent) for name in TIMES if name in parsed}
        return parsed

    def _parse(self, column: pd.Series, role: Column, time: pd.Series | None) -> pd.Series:
        codes, code, invalid = self._codes.get(role.name, {}), _code(role.name), []
        label = role.name in LABELS
        missing = {""} if label else MISSING  # "NA" may be initials, and "none" a condition

        def parse(cell: Any) -> Any:
            text = _clean(cell) if isinstance(cell, str) else "" if pd.isna(cell) else str(cell)
            if codes:
                text = codes.get(code(text), text).strip()
            if text.casefold() in missing:
                return None
            if label:
                return text if codes or isinstance(cell, str) else cell
            try:
                return role.parse(text)
            except ValueError, KeyError:
                return invalid.append(cell)

        values = None
        if role.parse is number and not codes:
            finite = column.dtype.kind in "fiu" and not np.isinf(column).any()
            values = column.astype(float) if finite else plain_numbers(column)
        if values is None:
            values = each(column, parse)
        header = braced(str(column.name))
        if invalid:
            example, bad = braced(str(invalid[0]).strip().removesuffix(".0")[:40]), column.isin(invalid)
            if time is not None and set(map(canonical, [example, *time[bad].unique()])) == {"-1"}:
                problem = f"{header} and the response time are -1. If that marks a miss, add --recode rt:-1="
                refuse(column.to_frame(), bad, problem)
            refuse(
                column.to_frame(),
                bad,
                f"{header} holds '{example}', but {role.name} must be {role.expects}. Say what it means with "
                f"--recode {role.name}:{example}=VALUE (no VALUE for missing), or name another column "
                f"with --column {role.name}=HEADER.{_other_codes(role, example, column)}",
            )
        if codes and role.name == "choice":
            check_merged(column[values.notna()], values.dropna(), codes)
        if role.complete:
            refuse(
                column.to_frame(),
                values.isna(),
                f"{header} is empty, but every row needs {role.expects}. Fill it in, or leave such rows out "
                f'with --keep "{header}!="',
            )
        return values.astype(float) if role.numeric else values


def _clean(cell: str) -> str:
    return unescape(composed(cell.strip()))


def _cleaned(column: pd.Series) -> pd.Series:
    """Return a column without a role as text. It becomes numbers only once all files are joined."""
    if plain_numbers(column) is not None:
        return column.mask(column == "").astype("str")
    return each(column, lambda cell: _clean(cell) or None)


def _code(role: str) -> Any:
    return identifier if role == "subject" else canonical


def _place(sheet: Sheet) -> pd.MultiIndex:
    return pd.MultiIndex.from_tuples([(f"{sheet.source},", "name")])


def _codes_in(batches: Sequence[Batch], header: str, role: str) -> Iterator[str]:
    start = ("-", "−") if role == "sign" else ""  # positive times are many, and say nothing
    for batch in batches:
        cells = map(str, batch.column(header).dropna().unique())
        codes = (canonical(cell) for cell in cells if cell.startswith(start))
        yield from (code for code in codes if code not in MISSING)


def _describe(batch: Batch, columns: Mapping[str, pd.Series]) -> str:
    """Return a note on which header played which role."""
    headers = {role: str(column.name) for role, column in columns.items()}
    roles = [role if header == role else f"{role} from {header}" for role, header in headers.items()]
    others = [header for header in batch.cells if header not in headers.values()]
    return f"Columns: {listed(roles, 30)}." + f" Kept without a role: {listed(others, 8)}." * bool(others)


def _other_codes(role: Column, code: str, column: pd.Series) -> str:
    """Return the likely remedy for seconds under a header of ms, or for responses coded 1/2 or -1/1."""
    if role is _RT_MS:
        return " If the times are in seconds, use --column rt=HEADER."
    if role.parse is not binary or canonical(code) not in ("2", "-1"):
        return ""
    codes = set(map(canonical, column.unique()))
    zero, option = "0" in codes, f"--recode {role.name}"
    if canonical(code) == "-1" and not codes.isdisjoint({"0", "2"}):
        other = f" If 0 does, and {code} stands for 0, use {option}:0= {option}:{code}=0." * zero
        return f" If {code} marks a missed trial, that is {option}:{code}= with nothing after it.{other}"
    return (
        f" If the codes are 1 and {code}, and {code} stands for 0, that is {option}:{code}=0"
        + f", with {option}:0= if 0 marks a missed trial" * zero
        + "."
    )
