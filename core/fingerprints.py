"""Digests of tasks and circuits that change when their code is edited, so stale results are never reused."""

import ast
import dis
import functools
import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, NoneType, SimpleNamespace
from typing import Any

import numpy as np

SIMULATOR = ("circuits/**/*.py", "core/parameters.py", "core/seeds.py", "tasks/protocol.py")
"""The files of crosslevel that decide what every network does. Tasks count one by one."""

_LIBRARIES = ("brian2", "numba", "numpy")
_PLAIN = (str, float, int, NoneType, bytes, range, np.generic)
_SPECIAL = {"__call__", "__getattr__", "__getitem__", "__init__", "__iter__", "__post_init__"}
_NEVER_OWN = {*_LIBRARIES, "builtins", "crosslevel", "jax", "pandas", "scipy"}


def fingerprint(*things: Any) -> str:
    """Return a digest of objects: their data, their classes' code, and all that this code names.

    The user's modules and crosslevel's tasks are followed function by function, and the `SIMULATOR` counts as
    a whole. Code in other installed packages counts by name alone.
    """
    return _digest([source_digest(*SIMULATOR), *(_Walk(thing).describe(thing) for thing in things)])


def own_modules(thing: Any) -> list[ModuleType]:
    """Return the modules that an object relies on and that are the user's own, not installed."""
    walk = _Walk(thing)
    walk.describe(thing)
    return [sys.modules[name] for name in sorted(walk.modules) if name in sys.modules and _is_own(name)]


@functools.cache
def source_digest(*patterns: str) -> str:
    """Return a digest of some of crosslevel's files, and of the releases of the libraries that they run on.

    Comments, layout and docstrings do not count. A pattern starts with a layer, as in ``"tasks/*.py"``.
    """
    releases = [metadata.version(name).split(".")[:2] for name in _LIBRARIES]
    files: list[Path] = []
    for layer, _, pattern in (pattern.partition("/") for pattern in patterns):
        (folder,) = importlib.import_module(f"crosslevel.{layer}").__path__
        files += sorted(Path(folder).glob(pattern), key=Path.as_posix)
    return _digest([releases, *map(_syntax, files)])


@functools.cache
def _syntax(file: Path) -> str:
    return _digest(ast.dump(ast.parse(file.read_bytes(), optimize=2), annotate_fields=False))


def _digest(plain: Any) -> str:
    return hashlib.sha256(repr(plain).encode()).hexdigest()[:16]


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


@functools.cache
def _is_own(module: str) -> bool:
    """Return whether a module lies outside Python's library and the installed packages."""
    package = _package(module)
    if not package or package in _NEVER_OWN:
        return False
    if package == "__main__":
        return True
    spec = sys.modules[package].__spec__ if package in sys.modules else importlib.util.find_spec(package)
    if spec is None or not spec.has_location:
        return package not in sys.stdlib_module_names
    path = Path(str(spec.origin))
    installed = {"site-packages", "dist-packages"}.intersection(path.parts)
    return not (installed or path.is_relative_to(sysconfig.get_path("stdlib")))


class _Walk:
    def __init__(self, root: Any) -> None:
        self.packages = {_package(kind.__module__) for kind in type(root).__mro__} - _NEVER_OWN
        self.modules: set[str] = set()
        self.seen: dict[tuple[int, Any], Any] = {}  # holds the objects, so that no id is used twice

    def describe(self, value: Any, names: tuple[str, ...] = ()) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, list | tuple):
            return [item if isinstance(item, _PLAIN) else self.describe(item) for item in value]
        if isinstance(value, Mapping):
            return self.describe([*value]), self.describe([*value.values()])
        if isinstance(value, np.ndarray):
            data = np.asarray(value)
            content = self.describe(data.tolist()) if data.dtype == object else data.tobytes()
            return data.shape, data.dtype.str, repr(getattr(value, "dim", None)), content
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe(item)) for item in value)
        if isinstance(value, CodeType):
            constants = value.co_consts[bool(value.co_flags & inspect.CO_HAS_DOCSTRING) :]
            return value.co_code, value.co_names, self.describe(constants)
        label = getattr(value, "__name__", type(value).__name__)
        key = (
            id(value),
            isinstance(value, ModuleType) and names,
        )  # each function uses its own part of a module
        if key in self.seen:
            return label
        self.seen[key] = value
        return label, self.describe(self._parts(value, names))

    def _follows(self, module: str | None) -> bool:
        name = module or ""
        if (
            followed := _package(name) in self.packages
            or _is_own(name)
            or name.startswith("crosslevel.tasks")
        ):
            self.modules.add(name)
        return followed

    def _parts(self, value: Any, names: tuple[str, ...]) -> Any:
        if isinstance(value, ModuleType):
            return self._named(vars(value), names) if self._follows(value.__name__) else None
        if isinstance(value, FunctionType):
            return self._function(value)
        if wrapped := _wrapped(value):
            return wrapped
        kind = value if isinstance(value, type) else type(value)
        if not (self._follows(kind.__module__) or _package(kind.__module__) == "crosslevel"):
            return None if kind is value else _foreign(value)
        if kind is not value:
            state = getattr(value, "__dict__", {}).items()
            given = {k: v for k, v in state if type(getattr(kind, k, None)) is not functools.cached_property}
            return kind, given, [getattr(value, name, None) for name in getattr(kind, "__slots__", ())]
        members = sorted(vars(kind).items())
        return {k: v for k, v in members if not k.startswith("__") or k in _SPECIAL}, kind.__bases__

    def _function(self, function: FunctionType) -> Any:
        if not self._follows(function.__module__):
            return getattr(function, "__wrapped__", None)
        codes = list(_nested(function.__code__))
        names = tuple(name for code in codes for name in code.co_names)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        package = function.__globals__.get("__package__")
        imported = [self.describe(module, names) for code in codes for module in _imported(code, package)]
        named = self._named(function.__globals__, names)
        return function.__code__, function.__defaults__, function.__kwdefaults__, cells, named, imported

    def _named(self, scope: Mapping[str, Any], names: tuple[str, ...]) -> list[Any]:
        return [self.describe(scope[name], names) for name in names if name in scope and name != "__file__"]


def _wrapped(value: Any) -> Any:
    """Return what a property, partial function, cache or the like stands for; None for anything else."""
    if isinstance(value, functools.partial | functools.partialmethod):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property | functools.cached_property):
        return value.fget if isinstance(value, property) else value.func
    return getattr(value, "__wrapped__", None)


def _foreign(value: Any) -> Any:
    """Return the content of another library's object, such as a DataFrame or Brian2's equations."""
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if _package(type(value).__module__) == "pandas" and hasattr(value, "to_dict"):
        return value.to_dict()
    module = type(value).__module__
    if _package(module) in ("numpy", "scipy") and not module.startswith("numpy.random"):
        return value.__getstate__()  # distributions, interpolators and sparse matrices print too little
    return None if callable(value) else re.sub(r"0x[0-9a-fA-F]+", "", repr(value))


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@functools.lru_cache(maxsize=4096)
def _imports(code: CodeType) -> list[tuple[str, tuple[str, ...]]]:
    """Return each module that some code imports, with the names that it takes from it."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    return [
        ("." * level.argval + step.argval, taken.argval or ())
        for level, taken, step in zip(steps, steps[1:], steps[2:], strict=False)
        if step.opname == "IMPORT_NAME"
    ]


def _imported(code: CodeType, package: str | None) -> Iterator[ModuleType]:
    """Yield the user's modules that are imported inside a function."""
    for relative, taken in _imports(code):
        name = importlib.util.resolve_name(relative, package)
        if _is_own(name) and (name in sys.modules or importlib.util.find_spec(_package(name))):
            yield __import__(name, fromlist=taken or ["__name__"])
