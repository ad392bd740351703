"""Digests of tasks and circuits that change when their code is edited, so stale results are never reused."""

import hashlib
from collections.abc import Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def fingerprint(*things: Any) -> str:
    """Return a digest of objects: their data, their classes' code, and the globals that this code names.

    Code in other packages, crosslevel included, counts by name alone.
    """
    return hashlib.sha256(repr([_Walk(thing).describe(thing) for thing in things]).encode()).hexdigest()[:16]


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


class _Walk:
    def __init__(self, root: Any) -> None:
        packages = {_package(kind.__module__) for kind in type(root).__mro__}
        self.own = packages - {"builtins", "crosslevel"}
        self.seen: set[int] = set()

    def describe(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        if value is None or isinstance(value, str | bytes | int | float | range | np.generic):
            return value
        if isinstance(value, np.ndarray):
            return value.tolist()
        if isinstance(value, Mapping):
            return [(self.describe(key), self.describe(item)) for key, item in value.items()]
        if isinstance(value, list | tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe(item)) for item in value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, self.describe(value.co_consts)
        if isinstance(value, property | staticmethod | classmethod):
            return self.describe(value.fget if isinstance(value, property) else value.__func__)
        label = getattr(value, "__name__", type(value).__name__)
        if id(value) in self.seen:
            return label
        self.seen.add(id(value))
        return label, self.describe(self._parts(value, names))

    def _parts(self, value: Any, names: tuple[str, ...]) -> Any:
        if isinstance(value, ModuleType):
            return self._named(vars(value), names) if _package(value.__name__) in self.own else None
        package = _package(getattr(value, "__module__", None))
        if isinstance(value, FunctionType):
            if package not in self.own:
                return None
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            named = self._named(value.__globals__, _names(value.__code__))
            return value.__code__, value.__defaults__, value.__kwdefaults__, cells, named
        if package not in {*self.own, "crosslevel"}:
            return None
        if isinstance(value, type):
            members = {
                k: v for k, v in sorted(vars(value).items()) if not k.startswith("__") or k == "__init__"
            }
            return members, value.__bases__
        return type(value), getattr(value, "__dict__", None)

    def _named(self, scope: Mapping[str, Any], names: tuple[str, ...]) -> list[Any]:
        return [self.describe(scope[name], names) for name in names if name in scope]


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)
    )
    return (*code.co_names, *inner)
