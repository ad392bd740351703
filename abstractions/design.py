"""Which numbers a fit estimates: each parameter's terms, which are fixed, shared or a subject's own."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.abstractions.model import Free, Model, get_model
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import Task, get_task
from crosslevel.tasks.base import WHO
from crosslevel.tasks.columns import canonical, header_key

MAX_TERMS = 50
_KEY = re.compile(r"\s*([^\[\]]*?)\s*(?:\[\s*([^=]+?)\s*=\s*(.*?)\s*\])?\s*")


def parse(key: str) -> tuple[str, str | None, str | None]:
    """Return the parameter, column and level in ``rho`` or ``rho[phase=test]``."""
    if not (match := _KEY.fullmatch(key)):
        raise InputError(f"Cannot read {key!r}. Write a parameter as rho, or one term as rho[phase=test].")
    return match[1], match[2], match[3]


def label(parameter: str, term: str) -> str:
    """Return a quantity's name as users write it."""
    return f"{parameter}[{term}]" if term else parameter


@dataclass(frozen=True)
class Term:
    """One number of a model: a parameter, on every trial or on those where `column` holds `level`."""

    parameter: Parameter
    column: str = ""
    level: str = ""
    fixed: float | None = None
    shared: bool = False

    @property
    def term(self) -> str:
        """The split that it stands for, such as ``phase=test``."""
        return f"{self.column}={self.level}" if self.column else ""

    @property
    def key(self) -> str:
        """Its name as users write it."""
        return label(self.parameter.name, self.term)


@dataclass(frozen=True)
class Options:
    """The user's constraints on a set of models. Each applies to the models that have its parameter."""

    fixed: Mapping[str, Any]
    shared: Sequence[str]
    split: Mapping[str, str]
    pooled: bool

    @classmethod
    def of(cls, models: Sequence[Model], fixed: Any, shared: Any, split: Any, pooled: bool) -> "Options":
        """Return the options, once every name is known to belong to some model."""
        shared = [shared] if isinstance(shared, str) else list(shared or ())
        options = cls(dict(fixed or {}), shared, dict(split or {}), bool(pooled))
        check_names(models, options.fixed, constants=True)
        check_names(models, [*shared, *options.split])
        if bracketed := [name for name in options.split if parse(name)[0] != name]:
            raise InputError(f"Split a whole parameter, as in rho=phase, not {bracketed[0]!r}.")
        return options


def check_names(models: Sequence[Model], keys: Iterable[str], constants: bool = False) -> None:
    """Refuse a key that names no parameter (or constant) of any of `models`."""
    settings = [c.name for model in models for c in model.constants]
    valid = [p.name for model in models for p in model.parameters] + settings * constants
    for name in (parse(key)[0] for key in keys):
        if name not in valid and name in settings:
            raise InputError(f"{name} is a constant, which is not fitted. It can only be fixed to one value.")
        if name not in valid:
            raise unknown(f"parameter of {' or '.join(model.name for model in models)}", name, valid)


def get_models(models: Any, task: Task) -> list[Model]:
    """Return one model or several as a list, checked against the task."""
    found = [get_model(model) for model in (models if isinstance(models, list | tuple) else [models])]
    if not found or len({model.name for model in found}) < len(found):
        raise InputError("Name one or more models, each once. `crosslevel list` shows them.")
    for model in found:
        model.check_task(task)
    return found


class Design:
    """The terms of one model.

    Parameters
    ----------
    model : Model
    options : Options
    trials : DataFrame
        Any table that holds every level of the columns that parameters are split by.

    Attributes
    ----------
    terms : list of Term
        Every number that the model reads, constants included.
    free : list of Term
        Those to estimate: the `n_shared` shared ones, then each subject's own.
    """

    def __init__(self, model: Model, options: Options, trials: pd.DataFrame) -> None:
        self.model, self.terms = model, list[Term]()
        for parameter in model.parameters:
            if parameter.name in options.split:
                column = _column(trials, options.split[parameter.name], parameter.name)
                self.terms += [Term(parameter, column, level) for level in _levels(trials[column]).unique()]
            else:
                self.terms.append(Term(parameter))
        self.terms += [Term(constant, fixed=constant.default) for constant in model.constants]
        for key in sorted(options.fixed, key=lambda key: "[" in key):  # a term overrides its parameter
            for i in self.find(key):
                self.terms[i] = replace(
                    self.terms[i], fixed=self.terms[i].parameter.check(options.fixed[key])
                )
        shared = {i for key in options.shared for i in self.find(key)}
        self.terms = [replace(t, shared=options.pooled or i in shared) for i, t in enumerate(self.terms)]
        self.free = sorted((t for t in self.terms if t.fixed is None), key=lambda t: not t.shared)
        self.n_shared = sum(term.shared for term in self.free)
        self.places = [self.terms.index(term) for term in self.free]

    def find(self, key: str) -> list[int]:
        """Return the places of the terms that `key` names; none if this model lacks the parameter."""
        name, column, level = parse(key)
        own = [i for i, term in enumerate(self.terms) if term.parameter.name == name]
        if column is None or not own:
            return own
        if header_key(self.terms[own[0]].column) != header_key(column):
            raise InputError(f"{key} needs {name} to be split by {column}. Add --split {name}={column}.")
        found = [i for i in own if self.terms[i].level == level]
        found = found or [i for i in own if canonical(self.terms[i].level) == canonical(level)]
        if not found:
            raise unknown(f"{column} in {key}:", str(level), (self.terms[i].level for i in own))
        return found

    @property
    def layout(self) -> tuple[tuple[str, int], ...]:
        """Each parameter's name and number of terms, which is all that compiled code depends on."""
        names = [term.parameter.name for term in self.terms]
        return tuple((name, names.count(name)) for name in dict.fromkeys(names))

    def indices(self, trials: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return, for each split parameter, which of its terms applies on each trial."""
        found = {}
        for name, count in self.layout:
            if count > 1:
                terms = [self.terms[i] for i in self.find(name)]
                codes = _levels(trials[terms[0].column]).map({t.level: i for i, t in enumerate(terms)})
                found[name] = codes.to_numpy(np.int32)
        return found

    def values(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return every term's value, given the free ones on the unbounded scale, and their slopes."""
        fixed = [np.nan if term.fixed is None else term.fixed for term in self.terms]
        values, slopes = np.tile(np.array(fixed, float), (*z.shape[:-1], 1)), np.empty_like(z)
        for i, (term, place) in enumerate(zip(self.free, self.places, strict=True)):
            assert isinstance(term.parameter, Free)
            values[..., place], slopes[..., i] = term.parameter.bounded(z[..., i])
        return values, slopes

    def reported(self) -> list[tuple[str, str, list[int]]]:
        """Return each free term and derived quantity: its name, its term and the places of its inputs."""
        found = [(t.parameter.name, t.term, [i]) for i, t in enumerate(self.terms) if t.fixed is None]
        for derived in self.model.derived:
            inputs = [self.find(name) for name in derived.of]
            split = [places for places in inputs if self.terms[places[0]].column]
            if len({self.terms[places[0]].column for places in split}) > 1:
                continue  # inputs that are split by different columns have no common terms
            for k, term in enumerate([self.terms[i].term for i in split[0]] if split else [""]):
                used = [places[k] if places in split else places[0] for places in inputs]
                if any(self.terms[i].fixed is None for i in used):
                    found.append((derived.name, term, used))
        return found

    def report(self, values: np.ndarray) -> np.ndarray:
        """Return the `reported` quantities, along the last axis, from the values of all terms."""
        compute = {derived.name: derived.compute for derived in self.model.derived}
        reported = self.reported()
        found = np.empty((*values.shape[:-1], len(reported)))
        for k, (name, _, used) in enumerate(reported):
            inputs = [values[..., i] for i in used]
            found[..., k] = compute[name](*inputs) if name in compute else inputs[0]
        return found

    def quantities(self) -> pd.DataFrame:
        """Return the `reported` quantities as ``parameter, term, shared, margin``."""
        margins = self.model.margins
        rows = [
            (
                name,
                term,
                all(self.terms[i].shared or self.terms[i].fixed is not None for i in used),
                margins[name],
            )
            for name, term, used in self.reported()
        ]
        return pd.DataFrame(rows, columns=["parameter", "term", "shared", "margin"]).astype({"shared": bool})


def simulated_design(model: Model, options: Options, task: Task) -> Design:
    """Return the design of a model that is to do `task`, where only the phase is known in advance."""
    for name, column in options.split.items():
        if header_key(column) != "phase" or not task.phases:
            raise InputError(
                f"{name} is split by {column}, but in a simulation a parameter can only differ by the task's "
                f"phase ({', '.join(task.phases) or 'it has none'})."
            )
    return Design(model, options, pd.DataFrame({"phase": task.phases}))


def quantities(
    model: Any, task: Any, fixed: Any = None, shared: Any = None, split: Any = None, pooled: bool = False
) -> pd.DataFrame:
    """Return what a fit to simulated trials would report, without running it. Arguments are as for `fit`.

    Returns
    -------
    DataFrame
        ``parameter, term, shared, margin``, for each free term and derived quantity.
    """
    task = get_task(task)
    models = get_models(model, task)
    return simulated_design(models[0], Options.of(models, fixed, shared, split, pooled), task).quantities()


def _column(trials: pd.DataFrame, wanted: str, parameter: str) -> str:
    by_key = {header_key(name): name for name in reversed(trials.columns)}
    column = wanted if wanted in trials else by_key.get(header_key(wanted))
    if column is None:
        raise unknown(f"column to split {parameter} by:", wanted, map(str, trials.columns))
    if column in WHO:
        raise InputError(
            f"Each {column} is fitted on its own already. To let only {parameter} differ between a subject's "
            f"sessions, use --column session=HEADER --split {parameter}=session."
        )
    if trials[column].isna().any():
        raise InputError(f"Cannot split {parameter} by {column}, which is empty on some trials. Fill it in.")
    if (count := trials[column].nunique()) > MAX_TERMS:
        raise InputError(
            f"{column} has {count:,} values, and a split can have {MAX_TERMS}. Group them first."
        )
    return column


def _levels(column: pd.Series) -> pd.Series:
    return column.map(
        {value: f"{value:.15g}" if isinstance(value, float) else str(value) for value in column.unique()}
    )
