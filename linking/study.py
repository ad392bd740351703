"""What a study file may say. Names of circuits, tasks and models are checked later, by `plan`."""

import math
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from crosslevel.core.errors import InputError
from crosslevel.linking.catalogue import read_study
from crosslevel.linking.observed import Observed
from crosslevel.linking.schema import Section, flatten, place

MIN_LEVELS = 5
MAX_CONDITIONS = 50
MAX_POINTS = 512
MAX_MAPPED = 12
MAX_SUBJECTS = 10_000
MAX_RECORDED = 100
MAX_RECOVERED = 100_000
RECOVERY_GROUP = 40
ZERO = "0"
"""As `versus`, it sets a condition against zero. No label can be a number."""

Settings = Annotated[dict[str, Any], AfterValidator(flatten)]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed)]


def _check_label(label: str) -> str:
    if re.fullmatch(r"\s*[+-]?([\d.]+(e[+-]?\d+)?|inf|infinity|true|false)\s*", label, re.IGNORECASE):
        raise InputError(
            f"{label!r} would be read from a table as a number. Add a word, as in 'dose {label}'."
        )
    return label


Label = Annotated[str, Field(max_length=100), AfterValidator(_check_label)]


class TaskEntry(Section):
    """A task with its settings. `label` tells two uses of one task apart; `scores` limits those analysed."""

    name: Any
    label: Label = ""
    settings: dict[str, Any] = Field(default_factory=dict)
    scores: Names = Field(default_factory=list)
    observed: Observed = Observed()


class Factor(Section):
    """A setting of the circuit or task, such as ``dopamine@test``, with its `levels` or sampled `range`.

    With `log`, a crossed or sampled design treats equal ratios as equal steps.
    """

    name: str
    label: Label = ""
    levels: list[float] = Field(default_factory=list)
    range: tuple[float, float] | None = None
    log: bool = False

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and highest values."""
        return self.range or (self.levels[0], self.levels[-1])

    @field_validator("levels")
    @classmethod
    def _check_levels(cls, levels: list[float]) -> list[float]:
        if len({f"{level:g}" for level in levels}) < len(levels):
            raise InputError("A level is repeated. For more data, raise `subjects`.")
        return sorted(levels)

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if bool(self.levels) == bool(self.range):
            raise InputError('Give either `levels` or, with design = "sampled", a `range`.')
        if self.range and self.range[0] >= self.range[1]:
            raise InputError("`range` is the lowest value and then the highest, as in [0.5, 2].")
        if self.log and self.ends[0] <= 0:
            raise InputError("With `log`, every value must be above zero.")
        return self

    def check(self, design: str) -> None:
        """Refuse keys that do not suit the study's design."""
        if design == "sampled":
            if not self.range:
                raise InputError("A sampled factor takes a `range`, as in [0.5, 2], and no `levels`.")
            return
        if self.range:
            raise InputError('A `range` goes with design = "sampled". Give that, or `levels`.')
        if design == "crossed" and len(self.levels) < 2:
            raise InputError("A crossed factor needs two or more levels. Put one value under `settings`.")
        if design == "sweep" and self.log:
            raise InputError('`log` goes with design = "crossed" or "sampled".')
        if design == "sweep" and not MIN_LEVELS <= len(self.levels) <= MAX_CONDITIONS:
            raise InputError(
                f"A sweep needs from {MIN_LEVELS} to {MAX_CONDITIONS} levels, not {len(self.levels)}. "
                "To compare a few settings, list them under `conditions`."
            )


class Group(Section):
    """One group of a comparison: a condition of the circuit, with settings or a `circuit` of its own."""

    circuit: Any = Field(default=None, exclude=True)
    name: str = ""
    label: Label = ""
    settings: Settings = Field(default_factory=dict)


class People(Section):
    """The yardstick: a `file` of people's trials, or each model's known `pseudo_r2` on people.

    With the latter, `estimates` may give a model's parameters as the estimate and its 95% interval.
    """

    source: str = ""
    task: str = ""
    pseudo_r2: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    estimates: dict[str, dict[str, tuple[float, float, float]]] = Field(default_factory=dict)
    file: str = ""
    columns: dict[str, str] = Field(default_factory=dict)
    recode: dict[str, dict[str, Any]] = Field(default_factory=dict)
    keep: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if bool(self.pseudo_r2) == bool(self.file):
            raise InputError("Give either `pseudo_r2` or `file`.")
        if self.estimates and self.file:
            raise InputError("`estimates` come from the `file`. Leave them out.")
        if self.pseudo_r2 and not self.source:
            raise InputError("Say where `pseudo_r2` comes from, under `source`.")
        return self


class Fitting(Section):
    """A model and how it is fitted: to which `tasks` and, if it does not learn, to which `phase`."""

    name: Any
    tasks: Names = Field(default_factory=list)
    phase: str = ""
    method: Literal["map", "ml"] = "map"
    fixed: dict[str, float] = Field(default_factory=dict)
    formulas: Names = Field(default_factory=list)
    starts: int | None = Field(default=None, ge=1, le=200)


class ModelEntry(Fitting):
    """A model that is fitted to each group on its own.

    `label` tells two uses of one model apart, and `margins` replaces its declared margins for no effect.
    A `rival` is fitted for comparison only: it gets no recovery and no links.
    """

    label: Label = ""
    rival: bool = False
    pooled: bool = False
    split: dict[str, str] = Field(default_factory=dict)
    margins: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)


class Account(Fitting):
    """A model that is fitted to all groups at once, in which only the parameters of `varies` may differ."""

    label: Label = Field(min_length=1)
    varies: Names = Field(min_length=1)


class OverlayEntry(Section):
    """A diffusion `model`'s bound, to be set against the stimulus-locked rate of a `population`.

    `lag` is the part of the non-decision time, in seconds, that follows the decision. `weighted` multiplies
    the rate by the factor's level, for a factor that scales the population's output.
    """

    population: str
    model: str = ""
    task: str = ""
    lag: float = Field(default=0.0, ge=0, le=1)
    weighted: bool = False


Check = Literal[
    "post-hoc",
    "simulation",
    "generalization",
    "consistency",
    "cross-validation",
    "equal-payoffs",
    "split-half",
]


class JudgingEntry(Section):
    """The `checks` of every model that is fitted to a `task`.

    `second` is another of the study's tasks, on which the same networks' estimates are tried. `runs` is the
    number of free simulations for each network.
    """

    checks: Annotated[list[Check], BeforeValidator(_listed)] = Field(["post-hoc", "simulation"], min_length=1)
    task: str = ""
    second: str = ""
    runs: int = 100


class Expectation(Section):
    """A result stated in advance, for a model's `parameter` or a behavioural `score`.

    It concerns a sweep's `factor`, or a comparison's `condition`, which is set against `versus`. That may be
    ``"0"``, as it is by default for a score. `against` names a second quantity that should move less. `task`,
    `model` and `factor` may be left out if there is only one. A score that should not move needs a `margin`,
    in its own unit.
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
    margin: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if bool(self.parameter) == bool(self.score):
            raise InputError("Give either `parameter` or `score`.")
        if self.score and (self.against or self.model):
            raise InputError("`against` and `model` go with a `parameter`, not with a `score`.")
        if (self.margin is not None) != (bool(self.score) and self.direction == "none"):
            raise InputError(
                'A `score` with direction "none" needs a `margin`, and nothing else takes one. '
                "A parameter's margin goes under its model's `margins`."
            )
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
    min_converged : float
        The share of the sweep's fits whose search for the optimum converged.
    min_recovery : float
        The correlation between true and recovered values of the quantity.
    """

    max_unhealthy: float = Field(default=0.0, ge=0, le=0.5)
    min_subjects: int = Field(default=8, ge=2)
    min_pseudo_r2: float = Field(default=0.02, ge=0, le=1)
    min_converged: float = Field(default=0.9, ge=0, le=1)
    min_recovery: float = Field(default=0.7, ge=0, le=1)


class Study(Section):
    """A design over `factors`, or a comparison of `conditions`. ``docs/studies.md`` describes each key."""

    name: str = "study"
    title: str = ""
    question: str = ""
    effect: Literal["calibrated", "predicted"]
    circuit: Any
    condition: str = ""
    settings: Settings = Field(default_factory=dict)
    tasks: list[TaskEntry] = Field(min_length=1, max_length=10)
    design: Literal["sweep", "crossed", "sampled"] = "sweep"
    points: int | None = Field(default=None, le=MAX_POINTS)
    factors: list[Factor] = Field(default_factory=list, max_length=20)
    conditions: list[Group] = Field(default_factory=list, max_length=MAX_CONDITIONS)
    models: list[ModelEntry] = Field(default_factory=list, max_length=10)
    accounts: list[Account] = Field(default_factory=list, max_length=10)
    overlay: OverlayEntry | None = None
    judging: JudgingEntry | None = None
    people: list[People] = Field(default_factory=list, max_length=10)
    expect: list[Expectation] = Field(default_factory=list)
    gates: Gates = Gates()
    subjects: int = Field(default=40, ge=2, le=MAX_SUBJECTS)
    seed: int = Field(default=0, ge=0)
    engine: Literal["fused", "brian2"] = "fused"
    record: int = Field(default=10, ge=0, le=MAX_RECORDED)
    draws: int = Field(default=200, ge=50, le=10_000)
    recovery_groups: int = Field(default=12, ge=8, le=200)

    @model_validator(mode="after")
    def _check_design(self) -> Self:
        if bool(self.factors) == bool(self.conditions):
            raise InputError("Give either `factors` to sweep or `conditions` to compare.")
        if (
            any(not model.rival for model in self.models)
            and self.subjects * self.recovery_groups > MAX_RECOVERED
        ):
            raise InputError(
                f"Recovery would simulate `subjects` × `recovery_groups` subjects, and the limit is "
                f"{MAX_RECOVERED:,}. Use at most {MAX_RECOVERED // self.recovery_groups:,} subjects."
            )
        if len(self.conditions) == 1:
            raise InputError(
                "A comparison needs two or more `conditions`. For one, use `crosslevel simulate`."
            )
        for index, factor in enumerate(self.factors, 1):
            with place(f"factors[{index}].levels" if factor.levels else f"factors[{index}]"):
                factor.check(self.design)
        if (self.points is not None) != (self.design == "sampled"):
            raise InputError('design = "sampled" needs a number of `points`, and no other design takes one.')
        if self.mapped:
            self._check_map()
        return self

    @property
    def mapped(self) -> bool:
        """Whether the factors change together."""
        return self.design != "sweep"

    def recovery_size(self, pooled: bool) -> int:
        """Return the subjects in each group that tests a model's recovery.

        Every network of a map informs every slope, so a fifth of them stand for one level of a sweep. To
        save time, a group grows to `RECOVERY_GROUP` at most, which makes the gate stricter.
        """
        if pooled or not self.mapped:
            return self.subjects
        points = self.points or math.prod(len(factor.levels) for factor in self.factors)
        return max(self.subjects, min(points * self.subjects // MIN_LEVELS, RECOVERY_GROUP))

    def _check_map(self) -> None:
        count = len(self.factors)
        if not 1 + (self.design == "crossed") <= count <= MAX_MAPPED:
            fewest = "two" if self.design == "crossed" else "one"
            raise InputError(f"A {self.design} design takes from {fewest} to {MAX_MAPPED} `factors`.")
        if self.accounts or self.overlay or self.judging:
            raise InputError("`accounts`, `overlay` and `judging` go with a sweep or a comparison.")
        if any(expected.against for expected in self.expect):
            raise InputError("`against` goes with a sweep. Give each quantity an expectation of its own.")
        if self.points is not None and self.points < (needed := max((count + 1) * (count + 2), 10)):
            raise InputError(
                f"The slopes, curvature and interactions of {count} factors need {needed} `points` or more, "
                f"not {self.points}."
            )
        if (size := math.prod(len(factor.levels) for factor in self.factors)) > MAX_POINTS:
            raise InputError(
                f"Crossing these levels makes {size:,} points, and the limit is {MAX_POINTS:,}. "
                'Use fewer levels, or design = "sampled".'
            )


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
        where, keys = str(study), read_study(study)
    else:
        keys = dict(study)
    with place(where):
        return Study.model_validate(
            keys | {key: value for key, value in changes.items() if value is not None}
        )
