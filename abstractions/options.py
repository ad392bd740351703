"""What a user asks of a fit: which parameters are fixed, shared, split or given a formula."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crosslevel.abstractions.formulas import Formula
from crosslevel.abstractions.model import Model, get_model
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.tasks import Task

_KEY = re.compile(r"\s*([^\[\]]*?)\s*(?:\[\s*(.*?)\s*\])?\s*")


def parse(key: str) -> tuple[str, str | None]:
    """Return the parameter and the term in ``rho``, ``rho[phase=test]`` or ``boundary[z(theta)]``."""
    if not (match := _KEY.fullmatch(key)):
        raise InputError(f"Cannot read {key!r}. Write a parameter as rho, or one term as rho[phase=test].")
    return match[1], match[2]


def split_column(term: str | None) -> str | None:
    """Return the column in a term such as ``phase=test``, or None if it is another kind of term."""
    column, equals, _ = (term or "").partition("=")
    return column.strip() if equals else None


@dataclass(frozen=True)
class Options:
    """The user's constraints on a set of models. Each applies to the models that have its parameter."""

    fixed: Mapping[str, Any]
    shared: Sequence[str]
    split: Mapping[str, str]
    pooled: bool
    formulas: Sequence[str] = ()

    @classmethod
    def of(
        cls, models: Sequence[Model], fixed: Any, shared: Any, split: Any, pooled: bool, formulas: Any = None
    ) -> Options:
        """Return the options, once every name is known to belong to some model."""
        options = cls(dict(fixed or {}), listed(shared), dict(split or {}), bool(pooled), listed(formulas))
        check_names(models, options.fixed, constants=True)
        varied = [*options.split, *(Formula.parse(text).parameter for text in options.formulas)]
        check_names(models, [*options.shared, *varied])
        if bracketed := [name for name in options.split if parse(name)[0] != name]:
            raise InputError(f"Split a whole parameter, as in rho=phase, not {bracketed[0]!r}.")
        if twice := [name for name in varied if varied.count(name) > 1]:
            raise InputError(
                f"{twice[0]} has more than one split or formula. Put all its terms in one formula."
            )
        return options

    def formula(self, parameter: str, regressor: str | None = None) -> Formula | None:
        """Return a parameter's formula, if it has one. A split keeps the model's own `regressor`."""
        for formula in map(Formula.parse, self.formulas):
            if formula.parameter == parameter:
                return formula
        split = self.split.get(parameter)
        return Formula.cells(parameter, split, regressor) if split or regressor else None


def listed(names: Any) -> list[str]:
    """Return one text, several or None as a list."""
    return [names] if isinstance(names, str) else list(names or ())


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
    return [model.for_task(task) for model in found]
