"""What there is to run, for ``crosslevel list`` and by name. It loads no simulator and no fitting library."""

import math
import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crosslevel.abstractions import MODELS, get_model
from crosslevel.circuits import CIRCUITS, get_circuit
from crosslevel.core.errors import InputError
from crosslevel.core.names import load, unknown
from crosslevel.linking.report.page import Page, Table
from crosslevel.tasks import TASKS, Task, get_task

if TYPE_CHECKING:
    import pandas as pd

    from crosslevel.core.parameters import Parameter

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Catalogue:
    """Lists of names, or one thing's settings. ``catalogue()["Tasks"]`` gives a list as a DataFrame."""

    title: str
    lists: dict[str, list[dict[str, str]]]

    def __getitem__(self, name: str) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.lists[name]).rename(columns=str.lower)

    def _repr_html_(self) -> str:
        return self.page().html("notebook.html")

    def page(self) -> Page:
        """Return the lists as a page. Its ``show()`` prints them."""
        return Page(
            "", self.title, {}, [], opening=[Table(name, rows, key=True) for name, rows in self.lists.items()]
        )


def catalogue(name: str | None = None) -> Catalogue:
    """List the bundled circuits, conditions, tasks, models and studies, and who does which task.

    Parameters
    ----------
    name : str, optional
        Describe this one instead, with each parameter's default, range, unit and source. It may be a
        user's own, as ``module:name``.
    """
    kinds: dict[str, tuple[Any, Any]] = {
        "Circuits": (CIRCUITS, get_circuit),
        "Tasks": (TASKS, get_task),
        "Models": (MODELS, get_model),
    }
    studies = bundled_studies()
    if name is None:
        lists = {}
        for kind, (names, get) in kinds.items():
            lists[kind] = [{"Name": name, "Description": get(name).summary} for name in names]
            if kind == "Circuits":
                lists |= {f"Conditions of {name}": _conditions(get(name)) for name in names}
        lists["Who does which task"] = _pairings(map(get_task, TASKS))
        lists["Studies"] = [{"Name": name, "Description": _title(file)} for name, file in studies.items()]
        return Catalogue("", lists)
    if name in studies:
        namesake = f"# For the task of this name: crosslevel list {TASKS[name]}\n" if name in TASKS else ""
        return Catalogue(f"# {studies[name]}\n{namesake}{studies[name].read_text(encoding='utf-8')}", {})
    getters = {known: get for names, get in kinds.values() for known in names}
    if name not in getters and ":" not in name:
        raise unknown("circuit, task, model or study", name, [*getters, *studies])
    thing = getters[name](name) if name in getters else load("circuit, task or model", name, {})
    lists = {"Parameters": _parameters([*getattr(thing, "parameters", ()), *getattr(thing, "constants", ())])}
    if hasattr(thing, "populations"):
        lists["Populations"] = [
            {"Name": key, "Description": p.label.replace("\n", " ")} for key, p in thing.populations.items()
        ]
        lists["Projections"] = [
            {"Name": key, "Description": f"{p.source} {p.effect} {p.target}"}
            for key, p in thing.projections.items()
        ]
    if getattr(thing, "conditions", None):
        lists["Conditions"] = _conditions(thing)
    if hasattr(thing, "refusal") or hasattr(thing, "can_do"):
        lists["Tasks that it can do"] = _tasks_of(thing() if isinstance(thing, type) else thing)
    if hasattr(thing, "epochs"):
        lists["Who does it"] = _pairings([get_task(thing)])
        lists["Columns of a trial file"] = [{"Role": c.name, "Description": c.expects} for c in thing.columns]
        lists["Manipulations can be limited to"] = [
            {"Phases": ", ".join(thing.phases), "Epochs": ", ".join(thing.epochs)}
        ]
    return Catalogue(f"{name}: {getattr(thing, 'summary', '')}", lists)


def bundled_studies() -> dict[str, Path]:
    """Return the files of the studies that come with crosslevel, by name."""
    return dict(sorted((file.stem, file) for file in Path(__file__).with_name("studies").glob("*.toml")))


def read_study(study: str | os.PathLike) -> dict[str, Any]:
    """Return the keys of a bundled study or a TOML file, unchecked."""
    return _read(_locate(study))


def _locate(study: str | os.PathLike) -> Path:
    bundled, path = bundled_studies(), Path(study).expanduser()
    if study in bundled:
        return bundled[str(study)]
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no study file {path}. The bundled studies are: {', '.join(bundled)}.")
    raise unknown("study", str(study), [*bundled, *(file.name for file in sorted(Path().glob("*.toml")))])


def _read(file: Path) -> dict[str, Any]:
    if file.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{file} is over {MAX_BYTES:,} bytes, so it is not a study. Give a study's TOML file."
        )
    try:
        keys = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f'{file} is not valid TOML in UTF-8: {error}. Quote keys with @ or [, as in "dopamine@test".'
        ) from None
    for people in keys["people"] if isinstance(keys.get("people"), list) else ():
        if isinstance(people, dict) and isinstance(people.get("file"), str):
            people["file"] = str(file.parent / Path(people["file"]).expanduser())
    return {"name": file.stem} | keys


def _title(study: Path) -> str:
    return tomllib.loads(study.read_text(encoding="utf-8")).get("title", "")


def _pairings(tasks: Iterable[Task]) -> list[dict[str, str]]:
    circuits, models = list(map(get_circuit, CIRCUITS)), list(map(get_model, MODELS))
    return [
        {
            "Task": task.name,
            "Circuits": ", ".join(circuit.name for circuit in circuits if _able(circuit, task)) or "none",
            "Models": ", ".join(model.name for model in models if _able(model, task)) or "none",
        }
        for task in tasks
    ]


def _tasks_of(doer: Any) -> list[dict[str, str]]:
    return [{"Name": t.name, "Description": t.summary} for t in map(get_task, TASKS) if _able(doer, t)]


def _able(doer: Any, task: Task) -> bool:
    return doer.can_do(task) if hasattr(doer, "can_do") else not doer.refusal(task)


def _conditions(owner: Any) -> list[dict[str, str]]:
    return [{"Name": name, "Description": known.description} for name, known in owner.conditions.items()]


def _parameters(parameters: Iterable[Parameter]) -> list[dict[str, str]]:
    return [
        {
            "Name": p.name,
            "Default": p.default if isinstance(p.default, str) else _numbers(p.default),
            "Range": ", ".join(p.choices)
            or ("any" if p.high == -p.low == math.inf else f"{p.low:g} to {p.high:g}"),
            "Unit": p.unit,
            "Description": p.description + f" ({p.source})" * bool(p.source),
        }
        for p in parameters
    ]


def _numbers(default: float | tuple[float, ...]) -> str:
    return ",".join(f"{value:.4g}" for value in (default if isinstance(default, tuple) else [default]))
