"""What a study file may say. Names of circuits, tasks and models are checked later, by `plan`."""

import os
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.linking.schema import Section, flatten, place

MIN_LEVELS = 5
MAX_CONDITIONS = 50
MAX_SUBJECTS = 10_000

Settings = Annotated[dict[str, Any], AfterValidator(flatten)]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class TaskEntry(Section):
    """A task with its settings. `label` tells two uses of one task apart; `scores` limits those analysed."""

    name: Any
    label: str = ""
    settings: dict[str, Any] = Field(default_factory=dict)
    scores: Names = Field(default_factory=list)


class Factor(Section):
    """A circuit setting, such as ``dopamine@test``, and the levels that it is swept over."""

    name: str
    label: str = ""
    levels: list[float]

    @field_validator("levels")
    @classmethod
    def _check_levels(cls, levels: list[float]) -> list[float]:
        if not MIN_LEVELS <= len(levels) <= MAX_CONDITIONS:
            raise InputError(
                f"A sweep needs from {MIN_LEVELS} to {MAX_CONDITIONS} levels, not {len(levels)}. "
                "To compare a few settings, list them under `conditions`."
            )
        if len({f"{level:g}" for level in levels}) < len(levels):
            raise InputError("A level is repeated. For more data, raise `subjects`.")
        return sorted(levels)


class Group(Section):
    """One group of a comparison: a condition of the circuit, with settings of its own."""

    name: str = ""
    label: str = ""
    settings: Settings = Field(default_factory=dict)


class Human(Section):
    """How well a model fits people: a known `pseudo_r2`, or a `file` of their trials to fit."""

    source: str
    task: str = ""
    pseudo_r2: float | None = Field(None, ge=0, le=1)
    file: str = ""
    columns: dict[str, str] = Field(default_factory=dict)
    recode: dict[str, dict[str, Any]] = Field(default_factory=dict)
    keep: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.pseudo_r2 is None) != bool(self.file):
            raise InputError("Give either `pseudo_r2` or `file`.")
        return self


class ModelEntry(Section):
    """An abstract model and how it is fitted. `margins` replaces its declared margins for no effect."""

    name: Any
    method: Literal["map", "ml"] = "map"
    pooled: bool = False
    fixed: dict[str, float] = Field(default_factory=dict)
    shared: Names = Field(default_factory=list)
    split: dict[str, str] = Field(default_factory=dict)
    margins: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    human: Human | None = None


class Expectation(Section):
    """A result stated in advance, for a model's `parameter` or a behavioural `score`.

    It concerns a sweep's `factor`, or a comparison's `condition`, which is set against `versus` or, without
    that, against zero. `against` names a second quantity that should move less. `task`, `model` and `factor`
    may be left out if there is only one.
    """

    direction: Literal["up", "down", "none"]
    parameter: str = ""
    score: str = ""
    against: str = ""
    task: str = ""
    model: str = ""
    factor: str = ""
    condition: str = ""
    versus: str = ""

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if bool(self.parameter) == bool(self.score):
            raise InputError("Give either `parameter` or `score`.")
        if self.score and (self.against or self.model):
            raise InputError("`against` and `model` go with a `parameter`, not with a `score`.")
        return self


class Gates(Section):
    """The limits that a sweep must meet before any verdict other than ``unresolved``.

    Attributes
    ----------
    max_unhealthy : float
        The share of a sweep's networks that may be silent, run away or diverge. They are never fitted.
    min_subjects : int
        Healthy subjects at each level.
    min_pseudo_r2 : float
        McFadden's pseudo-R² over the sweep, after charging one unit of log-likelihood for each parameter.
    min_recovery : float
        The correlation between true and recovered values of the quantity.
    """

    max_unhealthy: float = Field(0.0, ge=0, le=0.5)
    min_subjects: int = Field(8, ge=2)
    min_pseudo_r2: float = Field(0.02, ge=0, le=1)
    min_recovery: float = Field(0.7, ge=0, le=1)


class Study(Section):
    """A sweep of `factors`, or a comparison of `conditions`. ``docs/studies.md`` describes each key."""

    name: str = Field("study", pattern=r"^\w[\w .+-]*$")
    title: str = ""
    question: str = ""
    effect: Literal["calibrated", "predicted"]
    circuit: Any
    condition: str = "healthy"
    settings: Settings = Field(default_factory=dict)
    tasks: list[TaskEntry] = Field(min_length=1, max_length=10)
    factors: list[Factor] = Field(default_factory=list)
    conditions: list[Group] = Field(default_factory=list, max_length=MAX_CONDITIONS)
    models: list[ModelEntry] = Field(default_factory=list)
    expect: list[Expectation] = Field(default_factory=list)
    gates: Gates = Gates()
    subjects: int = Field(40, ge=2, le=MAX_SUBJECTS)
    seed: int = Field(0, ge=0)
    engine: Literal["fused", "brian2"] = "fused"
    draws: int = Field(200, ge=50, le=10_000)
    recovery_groups: int = Field(12, ge=8, le=200)

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        if bool(self.factors) == bool(self.conditions):
            raise InputError("Give either `factors` to sweep or `conditions` to compare.")
        if len(self.conditions) == 1:
            raise InputError(
                "A comparison needs two or more `conditions`. For one, use `crosslevel simulate`."
            )
        return self


def bundled_studies() -> dict[str, Path]:
    """Return the files of the studies that come with crosslevel, by name."""
    folder = Path(str(resources.files("crosslevel.linking"))) / "studies"
    return dict(sorted((file.stem, file) for file in folder.glob("*.toml")))


def load_study(study: str | os.PathLike | Mapping[str, Any] | Study, **changes: Any) -> Study:
    """Read and check a study.

    Parameters
    ----------
    study : str, path, mapping or Study
        A bundled study's name, a TOML file, or the same keys in Python, where a circuit, task or model
        may be an object.
    **changes
        Top-level keys to replace, such as ``subjects=10``. Those that are None are ignored.
    """
    where = "Study"
    if isinstance(study, str | os.PathLike):
        where, keys = str(study), _read(_locate(study))
    else:
        keys = dict(study)
    with place(where):
        return Study.model_validate(
            keys | {key: value for key, value in changes.items() if value is not None}
        )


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
    try:
        keys = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f'{file} is not valid TOML in UTF-8: {error}. Keys with @ or [ need quotes, as in "dopamine@test".'
        ) from None
    for model in keys["models"] if isinstance(keys.get("models"), list) else ():
        human = model.get("human") if isinstance(model, dict) else None
        if isinstance(human, dict) and isinstance(human.get("file"), str):
            human["file"] = str(file.parent / Path(human["file"]).expanduser())
    return {"name": file.stem} | keys
