"""Compile generated source once, and keep it on disk under its hash."""

import hashlib
import importlib.util
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock

from crosslevel.core.cache import cache_folder

LINKED = ("lanes.py", "functions.py", "noise.py", "memory.py", "wiring.py")


@cache
def compiled(source: str) -> Callable[[int, int, int], int]:
    """Return the source's ``advance(table address, step, stop)``, which returns the step reached."""
    linked = b"".join(Path(__file__).with_name(name).read_bytes() for name in LINKED)
    name = f"crosslevel_kernel_{hashlib.sha256(source.encode() + linked).hexdigest()[:24]}"
    path = cache_folder("engine") / f"{name}.py"
    with FileLock(path.with_suffix(".lock")):  # one worker compiles, and the others load its result
        if not path.exists() or path.read_text(encoding="utf-8") != source:
            path.write_text(source, encoding="utf-8")
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module.advance
