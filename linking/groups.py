"""The groups of networks that a run simulates, checked before any is, and their record in ``run.json``."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from crosslevel import circuits
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.parameters import Parameter
from crosslevel.linking.runner import Cell
from crosslevel.tasks import Task

DEFAULT_CONDITION = "healthy"
TASK_PREFIX = "task."
_MANIPULATIONS = ("lesion.POPULATION", "stimulate.POPULATION", "scale.PROJECTION")


def route(
    settings: Mapping[str, Any], tasks: Sequence[Task], parameters: Iterable[Parameter], circuit: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Divide settings between whoever does the tasks, whose `parameters` are given, and each task.

    A name that both declare is the doer's; ``task.NAME`` is always the task's.
    """
    own = [parameter.name for parameter in parameters]
    declared = [[parameter.name for parameter in task.parameters] for task in tasks]
    of_tasks = list(dict.fromkeys(name for names in declared for name in names))
    doer, shared = {}, {}
    for key, value in settings.items():
        name = key.removeprefix(TASK_PREFIX)
        if name in of_tasks and key not in own:
            shared[name] = value
        elif name != key:
            raise unknown("setting of the task", name, of_tasks)
        elif key in own or set(key) & set(".@["):
            doer[key] = value
        else:
            raise unknown("setting", key, [*own, *of_tasks, *_MANIPULATIONS * circuit])
    return doer, [{name: value for name, value in shared.items() if name in names} for names in declared]


def label(condition: str, settings: Mapping[str, Any]) -> str:
    """Return the name of a group that has a condition, which may be empty, and settings of its own."""
    return joined(condition, *(f"{key}={value}" for key, value in settings.items()))


def joined(*conditions: str) -> str:
    """Return conditions combined into one, or the default if none is named."""
    return "+".join(filter(None, conditions)) or DEFAULT_CONDITION


def distinct(kind: str, labels: Iterable[str], remedy: str) -> None:
    """Refuse a label that is used twice."""
    seen = set()
    for label in labels:
        if label in seen:
            raise InputError(f"The {kind} {label!r} is given twice. {remedy}")
        seen.add(label)


def design(cells: Sequence[Cell], given: Collection[str]) -> pd.DataFrame:
    """Return a row for each condition, and a column for each setting that is `given` or differs."""
    rows = _conditions(cells)
    table = pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name="condition"))
    return table.loc[:, (table.nunique(dropna=False) > 1) | table.columns.isin(given)].reset_index()


def describe_tasks(tasks: Mapping[str, Task]) -> dict[str, dict[str, Any]]:
    """Return all that a report needs to know of each task, so that a folder opens without the task's code."""
    kept = ("name", "settings", "given", "headline", "contrasts", "curve_labels", "curve_title")
    return {label: {name: getattr(task, name) for name in kept} for label, task in tasks.items()}


def describe_circuit(
    circuit: Any, cells: Sequence[Cell], others: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return the circuit, any `others` by condition, and each condition's settings, for ``run.json``."""
    fingerprints: dict[str, list[str]] = {}
    for cell in cells:
        fingerprints.setdefault(cell.condition, []).append(cell.experiment.fingerprint)
    bundled = circuit.name in circuits.CIRCUITS and type(circuits.get_circuit(circuit.name)) is type(circuit)
    return {
        "circuit": {
            "name": circuit.name or type(circuit).__name__,
            "summary": circuit.summary,
            "bundled": bundled,
        }
        | ({"others": {condition: other.name for condition, other in others.items()}} if others else {}),
        "conditions": _conditions(cells),
        "fingerprints": fingerprints,
    }


def _conditions(cells: Sequence[Cell]) -> dict[str, dict[str, Any]]:
    keys = dict.fromkeys(
        key for cell in cells for key in (*cell.experiment.values, *cell.experiment.settings)
    )
    # A parameter that only one of several circuits has is left out, unless it was set.
    set_ = {key for cell in cells for key in cell.experiment.settings}
    known = [cell.experiment.values for cell in cells]
    kept = [key for key in keys if key in set_ or all(key in own for own in known)]
    found = {cell.condition: {key: cell.experiment.level(key) for key in kept} for cell in cells}
    for key in dict.fromkeys(key for cell in cells for key in cell.changes):
        for condition, settings in found.items():
            tasks = (cell.experiment.task for cell in cells if cell.condition == condition)
            values = {task.settings.get(key.removeprefix(TASK_PREFIX)) for task in tasks} - {None}
            if len(values) == 1:  # otherwise each task keeps its own
                settings[key] = _plain(values.pop())
    return found


def _plain(value: Any) -> Any:
    """Return a setting as one cell of a table."""
    if not isinstance(value, tuple):
        return value
    return ",".join(f"{part:g}" for part in value) if len(value) > 1 else value[0]
