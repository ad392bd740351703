"""Which numbers a fit estimates: each parameter's terms, which are fixed, shared or a subject's own."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from crosslevel.abstractions.declarations import Free
from crosslevel.abstractions.formulas import Formula
from crosslevel.abstractions.layout import Block, Layout, Rows
from crosslevel.abstractions.model import Model
from crosslevel.abstractions.options import Options, parse, split_column
from crosslevel.abstractions.regressors import Columns, Factor, Moments, Regressor
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import Task
from crosslevel.tasks.base import WHO
from crosslevel.tasks.columns import canonical, header_key

QUANTITY = ["model", "parameter", "term"]
"""The columns that name a quantity in a table."""


def label(parameter: str, term: str) -> str:
    """Return a quantity's name as users write it."""
    return f"{parameter}[{term}]" if term else parameter


@dataclass(frozen=True)
class Term:
    """One number of a model.

    A level is the parameter's value on the trials that `regressor` marks, when all slopes' regressors are 0.
    A slope moves it on its unbounded scale, and its `parameter` declares the slope's own range and prior.
    """

    parameter: Parameter
    regressor: Regressor = field(default_factory=Regressor)
    slope: bool = False
    fixed: float | None = None
    shared: bool = False

    @property
    def term(self) -> str:
        """What it stands for, such as ``phase=test`` or ``z(theta)``."""
        return self.regressor.name

    @property
    def key(self) -> str:
        """Its name as users write it."""
        return label(self.parameter.name, self.term)


class Design:
    """The terms of one model.

    Parameters
    ----------
    model : Model
    options : Options
    task : Task
    trials : DataFrame
        A trial table with the columns of the splits and formulas, in which every level occurs.

    Attributes
    ----------
    terms : list of Term
        Every number that the model reads, constants included.
    free : list of Term
        Those to estimate: the `n_shared` shared ones, then each subject's own.
    layout : tuple of Block
    """

    def __init__(self, model: Model, options: Options, task: Task, trials: pd.DataFrame) -> None:
        self.model, self.terms, formulas = model, list[Term](), list[Formula]()
        known = {p: c for p, c in model.regressors(task).items() if c in trials and trials[c].notna().all()}
        for parameter in model.parameters:
            if formula := options.formula(parameter.name, known.get(parameter.name)):
                self.terms += _terms(parameter, formula.regressors(trials), trials)
                formulas.append(formula)
            else:
                freed = parameter.name in (parse(key)[0] for key in options.shared)
                self.terms.append(
                    Term(parameter, fixed=None if freed else model.held(task).get(parameter.name))
                )
        for i, term in enumerate(self.terms):
            if term.key in model.defaults:
                self.terms[i] = replace(
                    term, parameter=replace(term.parameter, default=model.defaults[term.key])
                )
        self.terms += [Term(constant, fixed=constant.default) for constant in model.constants]
        for key in sorted(options.fixed, key=lambda key: "[" in key):  # a term overrides its parameter
            for i in self.targets(key):
                self.terms[i] = replace(
                    self.terms[i], fixed=self.terms[i].parameter.check(options.fixed[key])
                )
        shared = {i for key in options.shared for i in self.find(key)}
        self.terms = [replace(t, shared=options.pooled or i in shared) for i, t in enumerate(self.terms)]
        self.free = sorted((t for t in self.terms if t.fixed is None), key=lambda t: not t.shared)
        self.n_shared = sum(term.shared for term in self.free)
        self.places = [self.terms.index(term) for term in self.free]
        self.layout: Layout = tuple(map(self._block, (*model.parameters, *model.constants)))
        for formula in formulas:
            self._check(formula, trials)

    @property
    def factors(self) -> list[Factor]:
        """What the terms read from a trial."""
        return list(dict.fromkeys(factor for term in self.terms for factor in term.regressor.factors))

    def find(self, key: str) -> list[int]:
        """Return the places of the terms that `key` names; none if this model lacks the parameter."""
        name, term = parse(key)
        own = [i for i, t in enumerate(self.terms) if t.parameter.name == name]
        if term is None or not own:
            return own
        found = [i for i in own if self.terms[i].term == term]
        if found := found or [i for i in own if _loosely(self.terms[i].term) == _loosely(term)]:
            return found
        if any(self.terms[i].term for i in own):
            raise unknown(f"term of {name}:", term, filter(None, (self.terms[i].term for i in own)))
        if column := split_column(term):
            raise InputError(f"{key} needs {name} to be split by {column}. Add --split {name}={column}.")
        raise InputError(f"{key} needs a formula. Add --formula '{name} ~ {term}'.")

    def targets(self, key: str) -> list[int]:
        """Return the places that a value for `key` sets. A parameter's name leaves its slopes alone."""
        found = self.find(key)
        return [i for i in found if not self.terms[i].slope] or found

    def rows(self, columns: Columns, moments: Moments | None = None) -> Rows:
        """Return what `layout.on_trials` needs to know of each trial. See `Regressor.values`."""
        found: dict[str, dict[str, np.ndarray]] = {}
        for block in self.layout:
            name = block.parameter.name
            regressors = [self.terms[i].regressor for i in self.find(name)]
            if any(regressor.factors for regressor in regressors):
                values = np.broadcast_arrays(*(r.values(columns, moments) for r in regressors))
                levels, slopes = np.split(np.stack(values, axis=-1), [block.levels], axis=-1)
                row = {"level": levels.argmax(axis=-1).astype(np.int32)} if block.levels > 1 else {}
                if row := row | ({"regressors": slopes} if block.slopes else {}):
                    found[name] = row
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
            inputs = [
                {self.terms[i].term: i for i in self.find(name) if not self.terms[i].slope}
                for name in derived.of
            ]
            split = [places for places in inputs if "" not in places]
            if any(places.keys() != split[0].keys() for places in split):
                continue  # inputs that are split by different columns have no common terms
            for term in split[0] if split else [""]:
                used = [places[term if term in places else ""] for places in inputs]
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
        """Return the `reported` quantities as ``parameter, term, shared, margin, default, low, high``."""
        derived, rows = {d.name: d for d in self.model.derived}, []
        for name, term, used in self.reported():
            shared = all(self.terms[i].shared or self.terms[i].fixed is not None for i in used)
            declared = derived.get(name, self.terms[used[0]].parameter)
            rows.append((name, term, shared, *(getattr(declared, field, np.nan) for field in _DECLARED)))
        return pd.DataFrame(rows, columns=["parameter", "term", "shared", *_DECLARED]).astype(
            {"shared": bool}
        )

    def _block(self, parameter: Parameter) -> Block:
        terms = [self.terms[i] for i in self.find(parameter.name)]
        slopes = sum(term.slope for term in terms)
        optional = isinstance(parameter, Free) and parameter.held is not None
        off = optional and not slopes and all(term.fixed == 0 for term in terms)
        return Block(parameter, len(terms) - slopes, slopes, off)

    def _check(self, formula: Formula, trials: pd.DataFrame) -> None:
        """Refuse terms that read the response, or that no subject's trials can tell apart."""
        terms = [self.terms[i] for i in self.find(formula.parameter)]
        for factor in (factor for term in terms for factor in term.regressor.factors):
            if factor.column in self.model.explains:
                raise InputError(f"{formula.text}: {factor.column} is what the model explains. Leave it out.")
        terms = [term for term in terms if term.fixed is None]
        if len(terms) < 2 or not any(term.slope for term in terms):
            return
        matrix = np.column_stack([np.broadcast_to(t.regressor.values(trials), len(trials)) for t in terms])
        within = "condition" if any(term.shared for term in terms) else WHO
        parts = (matrix[rows] for rows in trials.groupby(within, sort=False).indices.values())
        if all(_redundant(part) for part in parts):
            extra = _redundant(matrix[next(iter(trials.groupby(within, sort=False).indices.values()))])
            raise InputError(
                f"{formula.text}: {terms[extra].term} is constant, or follows from the other terms, within "
                f"each {'condition' if within == 'condition' else 'subject'}. Leave it out."
            )


_DECLARED = ("margin", "default", "low", "high")


def _terms(parameter: Free, regressors: list[Regressor], trials: pd.DataFrame) -> list[Term]:
    """Return a formula's levels, then its slopes."""
    cells = [regressor for regressor in regressors if regressor.is_cell]
    slopes = [regressor for regressor in regressors if not regressor.is_cell]
    # Without levels, the regressors of the first product stand for the parameter, and take its default.
    leading = [] if cells else [factor.column for factor in slopes[0].factors]
    return [Term(parameter, cell) for cell in cells] + [
        Term(parameter.slope(r.size(trials), [f.column for f in r.factors] == leading), r, slope=True)
        for r in slopes
    ]


def _redundant(matrix: np.ndarray) -> int:
    """Return the first column that is a mixture of earlier ones, or 0. Those of zeros do not count."""
    lengths = np.linalg.norm(matrix, axis=0)
    used = np.flatnonzero(lengths)
    left = np.abs(np.diag(np.linalg.qr(matrix[:, used] / lengths[used], mode="r")))
    return int(next(iter(used[np.pad(left, (0, len(used) - len(left))) < 1e-7]), 0))


def _loosely(term: str) -> set[tuple[str, str]]:
    """Return a term in a form that ignores case, spaces and the order of its factors."""
    parts = (factor.partition("=") for factor in term.split(":"))
    return {(header_key(column), canonical(level)) for column, _, level in parts}
