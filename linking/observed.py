"""The part of a task that an experiment recorded, to which a study can limit its analysis."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pydantic import Field

from crosslevel.core.errors import InputError
from crosslevel.linking.schema import Section, pick

if TYPE_CHECKING:
    import pandas as pd

    from crosslevel.abstractions import Model
    from crosslevel.tasks import Task


class Observed(Section):
    """What is scored and fitted: some `phases`, by default all, with or without response times (`rt`).

    The networks still do the whole task.
    """

    phases: list[str] = Field(default_factory=list)
    rt: bool = True

    def check(self, task: Task, models: Iterable[Model]) -> None:
        """Refuse a phase that the task lacks, and a model that needs what is left out."""
        kept = {pick("phase", phase, task.phases) for phase in self.phases}
        for model in models:
            if model.timed and not self.rt:
                raise InputError(f"{model.name} needs response times. Use a model of choices alone.")
            if not model.independent and kept != set(task.phases[: len(kept)]):
                raise InputError(f"{model.name} learns, so it needs the earlier phases. Use another model.")

    def of(self, trials: pd.DataFrame, rows: Any = None) -> pd.DataFrame:
        """Return `trials` without what was not observed. `rows` marks the task's own, if there are others."""
        others = trials.index.isin([]) if rows is None else ~rows
        if not self.rt and "rt" in trials:
            trials = trials.assign(rt=trials["rt"].where(others))
        if self.phases and "phase" in trials:
            trials = trials[others | trials["phase"].isin(self.phases)].reset_index(drop=True)
        return trials
