"""How well a study's models fit people, and with what parameters, to set beside the circuit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from crosslevel.core.progress import track
from crosslevel.linking.estimator import Estimator
from crosslevel.linking.schema import pick, place
from crosslevel.linking.study import People, Study
from crosslevel.linking.verdicts import FIT, adjusted_pseudo_r2, names
from crosslevel.tasks import Reading, read_trials

_ESTIMATES = ["task", "model", "quantity", "estimate", "low", "high", "source"]


class Yardstick:
    """The study's ``people``, with their names checked and their files read."""

    def __init__(self, entries: Sequence[People], estimators: Sequence[Estimator]) -> None:
        self._wanted: list[tuple[Estimator, str, float | Reading]] = []
        self._estimates: list[tuple[Any, ...]] = []
        for index, entry in enumerate(entries, 1):
            with place(f"people[{index}]"):
                task = pick("task with a model", entry.task, (e.task_label for e in estimators))
                models = {e.label: e for e in estimators if e.task_label == task}
                for name, value in entry.pseudo_r2.items():
                    self._wanted.append((models[pick("model", name, models)], entry.source, value))
                for name, known in entry.estimates.items():
                    model = models[pick("model", name, models)]
                    self._estimates += [
                        (
                            task,
                            model.label,
                            pick("parameter", key, names(model.quantities)),
                            *ends,
                            entry.source,
                        )
                        for key, ends in known.items()
                    ]
                if entry.file:
                    protocol = next(iter(models.values())).task
                    # People had a deadline of their own, if any.
                    kept = {name: value for name, value in protocol.given.items() if name != "deadline"}
                    read = read_trials(
                        entry.file, type(protocol)(**kept), entry.columns, entry.recode, entry.keep
                    )
                    count = read.trials["subject"].nunique()
                    source = entry.source or f"{count} people in {Path(entry.file).name}"
                    self._wanted += [(estimator, source, read) for estimator in models.values()]

    def measure(self, study: Study, jobs: int, progress: bool) -> dict[str, pd.DataFrame]:
        """Return ``people`` and ``people_estimates``, fitting people's trials just as the circuit's are."""
        rows, estimates = [], list(self._estimates)
        fitting = any(isinstance(known, Reading) for *_, known in self._wanted)
        for estimator, source, known in track(self._wanted, "Fitting people", enabled=progress and fitting):
            keys = estimator.task_label, estimator.label
            if isinstance(known, Reading):
                with place(f"{estimator.label} on {source}"):
                    fitted = estimator.fit(known, study.seed, jobs)
                known = float(adjusted_pseudo_r2(fitted.fits[FIT].sum()))
                found = estimator.summary(fitted, study.draws, study.seed)
                several = found["condition"].nunique() > 1
                estimates += [
                    (*keys, name, row.estimate, row.low, row.high, source + f", {row.condition}" * several)
                    for name, row in zip(names(found), found.itertuples(), strict=True)
                ]
            rows.append((*keys, known, source))
        tables = {"people": pd.DataFrame(rows, columns=["task", "model", "pseudo_r2", "source"])}
        return tables | (
            {"people_estimates": pd.DataFrame(estimates, columns=_ESTIMATES)} if estimates else {}
        )
