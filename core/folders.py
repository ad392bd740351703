"""Result folders: each holds one run, described by its ``run.json``, and is never overwritten unasked."""

import itertools
import json
import os
import platform
import shutil
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from crosslevel.core.errors import InputError

FORMAT = 1
"""The version of the folder's layout. It rises when older code could misread a newer folder."""

_TABLES = (
    "trials scores curves design rates problems parameters fits comparison recovery recovery_summary "
    "confusion links score_links score_means contrasts dissociations gates estimates predictions "
    "predicted_curves expectations people latents activity overlay matches accounts account_parameters "
    "differences group population convergence diagnostics posterior recovery_correlations ranking post_hoc "
    "post_hoc_summary simulation simulation_summary simulation_curves selection cross_validation "
    "cross_validation_summary generalization generalization_summary consistency equal_payoffs "
    "equal_payoffs_summary influence influence_summary split_half test_retest measures simulated_fit "
    "simulated_parameters"
)
OUTPUTS = (*(f"{name}.csv" for name in _TABLES.split()), "report.html", "subjects", "recording", "regressors")
"""Every name that a command may write beside ``run.json``. Nothing else in a folder is ever touched."""

_PACKAGES = ("crosslevel", "brian2", "jax", "numba", "numpy", "pandas", "scipy")


def claim(
    out: str | os.PathLike,
    settings: Mapping[str, Any],
    overwrite: bool = False,
    inputs: Iterable[Any] = (),
    spare: Iterable[str] = (),
) -> Path:
    """Make `out` the folder of a run, and write its ``run.json``.

    A folder that holds a run with the same settings is returned as it is, so that the run can resume.

    Parameters
    ----------
    out : path
        Created if need be.
    settings : mapping
        Everything that decides the results, with the seed under ``"seed"``. Leave out what does not,
        such as the number of workers.
    overwrite : bool
        Remove the results of an earlier run, and allow other files with the names of results to be replaced.
    inputs : iterable of path
        Files that the run reads. The folder is refused, even with `overwrite`, if one would be lost.
    spare : iterable of str
        Results of the earlier run that `overwrite` leaves in place.

    Raises
    ------
    InputError
        If the folder holds other results or files that would be replaced. Nothing has been changed.
    """
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but results need a folder. Give another --out.")
    settings = as_saved(settings)
    present = [name for name in OUTPUTS if (folder / name).exists()]
    for file in inputs:
        if any(Path(file).resolve().is_relative_to((folder / name).resolve()) for name in present):
            raise InputError(f"{file} is read by this run and could be lost in {folder}. Give another --out.")
    earlier = _earlier_run(folder)
    if not overwrite:
        if earlier and earlier["format"] == FORMAT and _text(earlier["settings"]) == _text(settings):
            return folder
        _refuse_if_used(folder, earlier, settings, present)
    foreign = {name: _stamp(folder / name) for name in present}
    if earlier:
        foreign = {
            name: stamp for name, stamp in foreign.items() if earlier.get("foreign", {}).get(name) == stamp
        }
        for name in set(present) - set(foreign) - set(spare):
            _remove(folder / name)
    for name in foreign:
        if (folder / name).is_dir():
            raise InputError(f"{folder / name} is a folder that crosslevel did not make. Give another --out.")
    run = {"format": FORMAT, "seed": settings.get("seed"), "settings": settings, "versions": versions()}
    folder.mkdir(parents=True, exist_ok=True)
    write_file(
        folder / "run.json", json.dumps(run | ({"foreign": foreign} if foreign else {}), indent=2) + "\n"
    )
    return folder


def as_saved(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return settings as they will read back from ``run.json``."""
    return json.loads(json.dumps(settings, default=_plain))


def unused(folder: Path) -> Path:
    """Return `folder`, or if it exists the first of ``folder-2``, ``folder-3``, ... that does not."""
    names = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([folder], names) if not path.exists())


def read_run(folder: str | os.PathLike) -> dict[str, Any]:
    """Return the contents of a result folder's ``run.json``."""
    run = _earlier_run(Path(folder))
    if run is None:
        raise InputError(f"{folder} is not a result folder: it has no run.json written by crosslevel.")
    if run["format"] not in range(1, FORMAT + 1):
        raise InputError(
            f"{folder} has format {run['format']}, and this crosslevel reads formats up to {FORMAT}. "
            "Open it with the version that its run.json names."
        )
    return run


def write_file(path: Path, content: str | bytes) -> None:
    """Write a file whole or not at all. Text is written as UTF-8."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that results depend on."""
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _PACKAGES}


def _earlier_run(folder: Path) -> dict[str, Any] | None:
    try:
        run = json.loads((folder / "run.json").read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    ours = isinstance(run, dict) and {"format", "settings", "versions"} <= run.keys()
    return run if ours else None


def _refuse_if_used(folder: Path, earlier: dict | None, settings: dict, present: list[str]) -> None:
    if earlier:
        changes = "; ".join(_differences(earlier["settings"], settings)[:3]) or "an older format"
        raise InputError(
            f"{folder} holds results with other settings ({changes}). "
            "Give another --out, or --overwrite to replace them."
        )
    if taken := present + ["run.json"] * (folder / "run.json").exists():
        raise InputError(
            f"{folder} holds {', '.join(taken)}, which crosslevel did not write and could replace. "
            "Give another --out, or --overwrite to allow it."
        )


def _differences(old: Any, new: Any, place: str = "") -> list[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        return [d for key in old | new for d in _differences(old.get(key), new.get(key), f"{place}.{key}")]
    return [] if _text(old) == _text(new) else [f"{place[1:]} was {_text(old):.40}, now {_text(new):.40}"]


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _plain(value: Any) -> Any:
    """Return NumPy values, paths and the like in a form that JSON holds."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _stamp(path: Path) -> list[int]:
    """Return what tells a user's file from one that has since replaced it."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
