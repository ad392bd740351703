"""Looking things up by name, with a suggestion when the name is wrong."""

import difflib
import importlib
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from crosslevel.core.errors import InputError


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """Return the error for an unknown name, with the nearest valid one.

    Parameters
    ----------
    kind : str
        What was looked for, such as ``"task"``.
    name : str
        What the user wrote.
    valid : iterable of str
        The names that exist.
    """
    by_lower = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    listed = not nearest or len(by_lower) <= 8
    choices = f" Choose from: {', '.join(by_lower.values()) or '(none)'}." if listed else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}{choices}")


def load(kind: str, name: str, bundled: Mapping[str, str]) -> Any:
    """Import a bundled object by its name, or a user's own as ``module:name``.

    Parameters
    ----------
    kind : str
        What is looked for, for error messages.
    name : str
        A key of `bundled`, or ``module:name``. The module may lie in the working folder.
    bundled : mapping of str to str
        Bundled names and the ``module:name`` that each stands for.
    """
    module_name, colon, attribute = bundled.get(name, name).partition(":")
    if not (colon and all(part.isidentifier() for part in [*module_name.split("."), attribute])):
        raise InputError(f"{unknown(kind, name, bundled)} For your own, write module:Class.")
    if name not in bundled and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        remedy = "Put the module in the working folder or install it"
        if module_name.endswith(".py"):
            remedy = f"Leave out .py, as in {module_name.removesuffix('.py')}:{attribute}"
        raise InputError(f"Cannot load {kind} {name!r}: {error}. {remedy}.") from None
    if not hasattr(module, attribute):
        raise unknown(f"{kind} in {module_name}", attribute, (n for n in vars(module) if n[0] != "_"))
    return getattr(module, attribute)


def lazily(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a package's ``__getattr__``, which imports each name in `homes` from its module on first use."""

    def get(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return get
