"""Trial-wise latent variables as regressors for imaging: BIDS events, and FSL's three-column files."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.design import Design
from crosslevel.abstractions.formulas import find_column
from crosslevel.abstractions.likelihood import Likelihood
from crosslevel.abstractions.regressors import levels_of, numbers
from crosslevel.core.errors import InputError
from crosslevel.core.folders import write_file
from crosslevel.core.names import unknown
from crosslevel.core.tables import write_table
from crosslevel.tasks.base import WHO
from crosslevel.tasks.reading import Reading

if TYPE_CHECKING:
    from crosslevel.abstractions.results import FitResult

_LONGEST_GAP, _LONGEST_LABEL = 120.0, 40  # seconds between trials; characters
_CSV: dict[str, Any] = {"sep": "\t", "index": False, "lineterminator": "\n", "float_format": "%.10g"}


def safe_labels(labels: Iterable[Any]) -> dict[Any, str]:
    """Return labels as ASCII letters and digits, which stay distinct even where case is ignored."""
    plain = {
        label: re.sub("^(sub|ses|run)-|[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", str(label)))[
            :_LONGEST_LABEL
        ]
        for label in labels
    }
    counts = Counter(text.lower() for text in plain.values())
    return {
        label: text
        if text and (counts[text.lower()] == 1 or str(label) == text.lower())
        else f"{text}x{hashlib.sha256(str(label).encode()).hexdigest()[:8]}"
        for label, text in plain.items()
    }


@dataclass(frozen=True)
class Events:
    """When the latent variables occur. The attributes are the arguments of `FitResult.export_regressors`."""

    onset: Mapping[str, str]
    """The column of each latent variable's onsets; under ``""``, that of all others."""
    duration: float | str
    scan_run: str | None
    centre: bool

    @classmethod
    def of(
        cls,
        reading: Reading,
        designs: Sequence[Design],
        onset: str | Mapping[str, str] | None = None,
        duration: float | str = 1.0,
        scan_run: str | None = None,
        centre: bool = False,
    ) -> Events:
        """Return the settings, once the trials and the models are known to allow them."""
        if not onset:
            raise InputError("Regressors need the time of each event. Name its column with --onset COLUMN.")
        trials, given = reading.trials, {"": onset} if isinstance(onset, str) else dict(onset)
        if named := set(given) - {""}:
            first = trials.iloc[next(iter(trials.groupby(WHO, sort=False).indices.values()))]
            traces = (Likelihood(d, reading.task, first).latents(np.zeros((1, len(d.free)))) for d in designs)
            valid = list(dict.fromkeys(name for own in traces for name in own))
            for name in named.difference(valid):
                raise unknown("latent variable", name, valid)
        (seconds,) = numbers([duration])
        if seconds < 0:
            raise InputError(f"A duration must be zero or more seconds, not {duration}.")
        events = cls(
            {name: _column(trials, column, "onsets") for name, column in given.items()},
            _column(trials, str(duration), "durations") if np.isnan(seconds) else float(seconds),
            scan_run and _column(trials, scan_run, "scanner runs"),
            bool(centre),
        )
        events._check(trials)
        return events

    def files(self, fit: FitResult, models: Iterable[str]) -> Iterator[tuple[dict[str, Any], str]]:
        """Yield each file's row in the index, and its text."""
        trials, keys = fit.trials, self._keys(fit.trials)
        # The last key after the condition is the run, and any before it is part of the BIDS session.
        labelled = [safe_labels(levels_of(trials[name])[1]) for name in keys]
        task, folders = safe_labels([fit.task.name])[fit.task.name], safe_labels(models)
        for model, folder in folders.items():
            solution = fit.solutions[model]
            latents = pd.DataFrame(solution.estimator.likelihood.latents(solution.z), trials.index)
            if "log_likelihood" not in self.onset:
                latents = latents.drop(columns="log_likelihood")
            if latents.filter(list(self.onset)).columns.empty and "" not in self.onset:
                continue
            names = safe_labels([*latents, *(f"{column}_events" for column in self.onset.values())])
            for key, rows in trials.groupby(keys, sort=False, dropna=False):
                subject, *rest = (
                    known[levels_of(rows[name][:1])[1][0]] for known, name in zip(labelled, keys, strict=True)
                )
                run = f"_run-{rest.pop()}" if len(keys) > 2 else ""
                session = "x".join(rest[len(labelled[1]) == 1 :])
                stem = f"{folder}/sub-{subject}{session and '_ses-' + session}_task-{task}{run}"
                labels, parts = dict(zip(keys, key, strict=True)) | {"model": model}, []
                for column, events in self._events(rows, latents.loc[rows.index]):
                    parts.append(events.assign(trial_type=safe_labels([column])[column]))
                    for name, values in [(f"{column}_events", 1.0), *events.iloc[:, 2:].items()]:
                        table = events[["onset", "duration"]].assign(value=values).dropna()
                        text = table.to_csv(header=False, **_CSV) if len(table) else "0\t0\t0\n"
                        yield labels | {"regressor": name, "file": f"{stem}_{names[name]}.txt"}, text
                table = pd.concat(parts).sort_values("onset", kind="stable")
                table = table[list(dict.fromkeys(["onset", "duration", "trial_type", *table]))]
                text = table.to_csv(na_rep="n/a", **_CSV)
                yield labels | {"regressor": None, "file": f"{stem}_events.tsv"}, text

    def write(self, fit: FitResult, folder: Path, models: Iterable[str], overwrite: bool) -> pd.DataFrame:
        """Write the files and their index, ``files.csv``, and return that."""
        files = list(self.files(fit, models))
        index = pd.DataFrame(row for row, _ in files)
        paths = [folder / row["file"] for row, _ in files]
        if not overwrite and (used := next(filter(Path.exists, [folder / "files.csv", *paths]), None)):
            raise InputError(f"{used} exists. Give another folder, or overwrite=True to replace it.")
        for path, (_, text) in zip(paths, files, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_file(path, text)
        write_table(index, folder / "files.csv")
        return index

    def _events(self, trials: pd.DataFrame, latents: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield each column of onsets, with ``onset, duration`` and the latent variables that occur then."""
        duration = numbers(trials[self.duration]) if isinstance(self.duration, str) else self.duration
        for column in dict.fromkeys(self.onset.values()):
            times = pd.DataFrame(
                {"onset": numbers(trials[column]), "duration": duration}, trials.index
            ).dropna()
            own = [name for name in latents if self.onset.get(name, self.onset.get("")) == column]
            values = latents.loc[times.index, own]
            yield column, times.join(values - values.mean() if self.centre else values)

    def _keys(self, trials: pd.DataFrame) -> list[str]:
        return list(dict.fromkeys(name for name in (*WHO, "session", self.scan_run or "") if name in trials))

    def _check(self, trials: pd.DataFrame) -> None:
        for column in [*self.onset.values(), *[self.duration] * isinstance(self.duration, str)]:
            times = pd.Series(numbers(trials[column]), trials.index)
            if (wrong := times.isna() & trials[column].notna()).any() or times.isna().all():
                cell = trials[column][wrong.idxmax()]
                raise InputError(
                    f"{column} must hold times in seconds, but holds {cell!r}. Check the column."
                )
            if column == self.duration:
                if not 0 <= times.min() <= times.median() <= _LONGEST_GAP:
                    raise InputError(f"{column} must hold durations of zero or more, in seconds.")
                continue
            timed = trials[self._keys(trials)][times.notna()]
            gaps = times.dropna().groupby([timed[key] for key in timed], dropna=False).diff()
            if (back := gaps <= 0).any():
                raise InputError(
                    f"The onsets in {column} do not rise for subject {trials['subject'][back.idxmax()]}. "
                    "If the clock restarts with each run of the scanner, add --scan-run COLUMN."
                )
            if gaps.median() > _LONGEST_GAP:
                raise InputError(
                    f"The onsets in {column} are about {gaps.median():,.0f} apart. Give them in seconds."
                )


def _column(trials: pd.DataFrame, name: str, kind: str) -> str:
    if not (found := find_column(list(trials), name)):
        raise unknown(f"column of {kind}", name, map(str, trials.columns))
    return found
