"""Result folders: each holds one run, described by its ``run.json``, and is never overwritten unasked."""

import itertools
import json
import os
import platform
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from crosslevel.core.errors import InputError
from crosslevel.core.files import PARTIAL, Writer, count_lines, opened, same_content, write_file, writing

FORMAT = 1
"""The version of the folder's layout. It rises when older code could misread a newer folder."""

_TABLES = (
    "advice task_designs effect_sizes power_curves left_out separation signal_correlations identification "
    "individuals groups outside calibration remarks "
    "interactions visibility confounds combinations emulation held_out kernels health "
    "trials scores curves design rates problems parameters fits comparison recovery recovery_summary "
    "confusion links score_links score_means contrasts dissociations gates estimates predictions "
    "predicted_curves expectations people latents activity overlay matches accounts account_parameters "
    "people_estimates "
    "differences group population convergence diagnostics posterior recovery_correlations ranking post_hoc "
    "post_hoc_summary simulation simulation_summary simulation_curves selection cross_validation "
    "cross_validation_summary generalization generalization_summary consistency equal_payoffs "
    "equal_payoffs_summary influence influence_summary split_half test_retest measures simulated_fit "
    "simulated_parameters"
)
OUTPUTS = (*(f"{name}.csv" for name in _TABLES.split()), "report.html", "subjects", "recording", "regressors")
"""Every name that a command may write beside ``run.json``. Nothing else in a folder is ever touched."""

NETWORKS, EARLIER = "subjects", "earlier"
"""The folders of saved networks, and of results that a longer study has replaced."""

_LOCK = ".crosslevel.lock"
_PACKAGES = ("crosslevel", "brian2", "jax", "numba", "numpy", "pandas", "scipy")


Extends = Callable[[dict[str, Any], bool], bool]
"""Given an earlier run's settings and whether it finished, says whether this run may take over its folder."""


@contextmanager
def locked(out: str | os.PathLike) -> Iterator[Path]:
    """Create a folder if need be, and keep other runs out of it. The lock ends with the process."""
    from filelock import FileLock, Timeout

    folder = _as_folder(out)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.resolve() / _LOCK, blocking=False, is_singleton=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another run is using {folder}. Let it end, or give another --out.") from None
    outermost = lock.lock_counter == 1
    try:
        if outermost:  # clear what a killed run left
            for place in (folder, folder / NETWORKS):
                for partial in place.glob(PARTIAL.format("*")):
                    _remove(partial)
        yield folder
    finally:
        if outermost:
            with suppress(OSError):
                (folder / _LOCK).unlink()
        lock.release()


def check(
    out: str | os.PathLike,
    settings: Mapping[str, Any],
    overwrite: bool = False,
    inputs: Iterable[Any] = (),
    extends: Extends | None = None,
) -> bool:
    """Refuse a folder that a run may not use, and return whether the run goes on from what is there.

    Nothing is written.

    Parameters
    ----------
    out : path
    settings : mapping
        Everything that decides the results, with the seed under ``"seed"``. Leave out what does not,
        such as the number of workers.
    overwrite : bool
        Allow the results of an earlier run, and other files with the names of results, to be replaced.
    inputs : iterable of path
        Files that the run reads. The folder is refused, even with `overwrite`, if one would be lost.
    extends : callable, optional
        See `Extends`. By default only the same settings go on from an earlier run.

    Raises
    ------
    InputError
        If the folder holds other results or files that would be replaced.
    """
    folder, settings = _as_folder(out), as_saved(settings)
    present, earlier = _present(folder), _earlier_run(folder)
    for file in inputs:
        if any(Path(file).resolve().is_relative_to((folder / name).resolve()) for name in present):
            raise InputError(f"{file} is read by this run and could be lost in {folder}. Give another --out.")
    if earlier and earlier["format"] == FORMAT:
        finished = _finished(folder, earlier)
        if _text(earlier["settings"]) == _text(settings):
            return not (overwrite and finished)
        if extends and not overwrite and extends(earlier["settings"], finished):
            return True
    if not overwrite:
        _refuse_if_used(folder, earlier, settings, present, bool(extends))
    for name in _foreign(folder, earlier):
        if (folder / name).is_dir():
            raise InputError(f"{folder / name} is a folder that crosslevel did not make. Give another --out.")
    return False


def claim(
    out: str | os.PathLike,
    settings: Mapping[str, Any],
    overwrite: bool = False,
    inputs: Iterable[Any] = (),
    extends: Extends | None = None,
) -> Path:
    """Make `out` the folder of a run that has yet to finish, and return it. The arguments are `check`'s.

    If the run goes on from an earlier one, the folder stays as it is until `publish`.
    """
    with locked(out) as folder:
        if not check(folder, settings, overwrite, inputs, extends):
            run = _new_run(folder, settings)
            _clear(folder, run, [name for name in _present(folder) if name not in run.get("foreign", {})])
    return folder


def publish(
    out: str | os.PathLike,
    settings: Mapping[str, Any],
    files: Mapping[str, Writer],
    overwrite: bool = False,
    inputs: Iterable[Any] = (),
    extends: Extends | None = None,
    more: bool = False,
) -> Path:
    """Write a run's `files`, each by its function, and `finish` it unless `more` are to come.

    All are written aside first, so a failed write leaves the folder as it was. Unless `overwrite` is given,
    finished results that differ from these are kept in a numbered folder under ``earlier``. The other
    arguments are `check`'s.
    """
    with locked(out) as folder:
        check(folder, settings, overwrite, inputs, extends)
        earlier, run, staged = (
            _earlier_run(folder),
            _new_run(folder, settings),
            folder / PARTIAL.format("new"),
        )
        same = earlier is not None and _text(earlier["settings"]) == _text(run["settings"])
        old = [name for name in _present(folder) if name not in run.get("foreign", {})]
        old = [name for name in old if name != NETWORKS or (overwrite and not same)]
        try:
            for name, write in files.items():
                with writing(folder / name), opened(staged / name) as file:
                    write(file)
            if earlier and not overwrite:
                if not _finished(folder, earlier):
                    old = [name for name in old if name in earlier.get("replacing", ())]
                elif same and all(same_content(staged / name, folder / name) for name in files):
                    return folder
                else:
                    _keep(folder, old)
            run["foreign"] = {
                name: stamp for name, stamp in run.get("foreign", {}).items() if name not in files
            }
            _clear(folder, run, old, [Path(name).parts[0] for name in files])
            with writing(folder):
                for name in files:
                    (folder / name).parent.mkdir(exist_ok=True)
                    (staged / name).replace(folder / name)
            if not more:
                finish(folder, files)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
    return folder


def finish(folder: Path, names: Iterable[str] = ()) -> None:
    """Mark a locked folder's run as finished, with the lines in the named files: by default, its tables."""
    run = read_run(folder)
    foreign = _foreign(folder, run)
    names = names or [name for name in _present(folder) if name.endswith(".csv") and name not in foreign]
    lines = {name: count_lines(folder / name) for name in names}
    _write_run(folder, run | {"finished": True, "foreign": foreign, "replacing": [], "lines": lines})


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


def check_whole(folder: Path, run: Mapping[str, Any]) -> None:
    """Refuse a folder whose run has not finished, or whose tables have since been lost or cut short."""
    if not _finished(folder, run):
        raise InputError(f"The run in {folder} is not finished. Repeat its command, and it will resume.")
    for name, lines in run.get("lines", {}).items():
        if name.partition("/")[0] in OUTPUTS and ".." not in name:
            found = count_lines(folder / name) if (folder / name).is_file() else 0
            if found < lines:
                raise InputError(
                    f"{folder / name} is damaged or missing: it has {found:,} of its {lines:,} lines. "
                    "Copy it again, or repeat the command that made the folder."
                )


def versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that results depend on."""
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _PACKAGES}


def _as_folder(out: str | os.PathLike) -> Path:
    folder = Path(out).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but results need a folder. Give another --out.")
    return folder


def _present(folder: Path) -> list[str]:
    return [name for name in OUTPUTS if (folder / name).exists()]


def _foreign(folder: Path, earlier: dict[str, Any] | None) -> dict[str, list[int]]:
    """Return the stamps of the user's own files that have the names of results."""
    stamps = {name: _stamp(folder / name) for name in _present(folder)}
    return {
        k: stamp for k, stamp in stamps.items() if not earlier or earlier.get("foreign", {}).get(k) == stamp
    }


def _finished(folder: Path, run: Mapping[str, Any]) -> bool:
    if "finished" in run:
        return run["finished"]
    # Folders from before that key: a simulation or study wrote its estimates last.
    last = "estimates.csv" if run["settings"].get("command") in ("link", "simulate") else "*.csv"
    return any(folder.glob(last))


def _new_run(folder: Path, settings: Mapping[str, Any]) -> dict[str, Any]:
    settings = as_saved(settings)
    run = {"format": FORMAT, "finished": False, "seed": settings.get("seed"), "settings": settings}
    return run | {"versions": versions(), "foreign": _foreign(folder, _earlier_run(folder))}


def _write_run(folder: Path, run: Mapping[str, Any]) -> None:
    kept = {key: value for key, value in run.items() if value or key not in ("foreign", "replacing")}
    write_file(folder / "run.json", json.dumps(kept, indent=2) + "\n")


def _clear(folder: Path, run: dict[str, Any], old: list[str], new: Iterable[str] = ()) -> None:
    """Mark a run as unfinished, with the names that a kill could leave half replaced; then remove the old."""
    _write_run(folder, run | {"replacing": sorted({*old, *new})})
    for name in old:
        _remove(folder / name)


def _keep(folder: Path, names: list[str]) -> None:
    """Copy finished results to a result folder of their own, unless a killed run has just done so."""
    files = [file for name in [*names, "run.json"] for file in [folder / name, *(folder / name).rglob("*")]]
    paths = [file.relative_to(folder) for file in files if file.is_file()]
    copy = folder / PARTIAL.format("old")
    for kept in (folder / EARLIER / str(number) for number in itertools.count(1)):
        if not kept.exists():
            break
        if all(same_content(folder / path, kept / path) for path in paths):
            return
    try:
        with writing(kept):
            for path in paths:
                with (folder / path).open("rb") as source, opened(copy / path) as target:
                    shutil.copyfileobj(source, target)
            kept.parent.mkdir(exist_ok=True)
            copy.rename(kept)
    finally:
        shutil.rmtree(copy, ignore_errors=True)


def _earlier_run(folder: Path) -> dict[str, Any] | None:
    try:
        run = json.loads((folder / "run.json").read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    ours = isinstance(run, dict) and {"format", "settings", "versions"} <= run.keys()
    return run if ours else None


def _refuse_if_used(
    folder: Path, earlier: dict | None, settings: dict, present: list[str], reusable: bool
) -> None:
    if earlier:
        changes = _differences(earlier["settings"], settings)
        stated = [change for change in changes if not change.startswith("fingerprints.")][:3]
        otherwise = "the code of the circuit or task has changed" if changes else "an older format"
        remedy = "Give another --out, " + f"--reuse to move them to {folder / EARLIER}, " * reusable
        raise InputError(
            f"{folder} holds results with other settings ({'; '.join(stated) or otherwise}). "
            f"{remedy}or --overwrite to replace them."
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
