"""How well a study's models fit people, to set beside their fit to the circuit."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from crosslevel.core.progress import track
from crosslevel.linking.estimator import Estimator
from crosslevel.linking.schema import pick, place
from crosslevel.linking.study import People
from crosslevel.linking.verdicts import FIT, adjusted_pseudo_r2
from crosslevel.tasks import Reading, read_trials


class Yardstick:
    """The study's ``people``, with their names checked and their files read."""

    def __init__(self, entries: Sequence[People], estimators: Sequence[Estimator]) -> None:
        self._wanted: list[tuple[Estimator, str, float | Reading]] = []
        for index, entry in enumerate(entries, 1):
            with place(f"people[{index}]"):
                task = pick("task with a model", entry.task, (e.task_label for e in estimators))
                models = {e.label: e for e in estimators if e.task_label == task}
                for name, value in entry.pseudo_r2.items():
                    self._wanted.append((models[pick("model", name, models)], entry.source, value))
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

    def measure(self, seed: int, jobs: int, progress: bool) -> pd.DataFrame:
        """Return ``task, model, pseudo_r2, source``, fitting people's trials just as the circuit's are."""
        rows, fitting = [], any(isinstance(known, Reading) for *_, known in self._wanted)
        for estimator, source, known in track(self._wanted, "Fitting people", enabled=progress and fitting):
            if isinstance(known, Reading):
                with place(f"{estimator.label} on {source}"):
                    fits = estimator.fit(known, seed, jobs).fits
                known = float(adjusted_pseudo_r2(fits[FIT].sum()))
            rows.append((estimator.task_label, estimator.label, known, source))
        return pd.DataFrame(rows, columns=["task", "model", "pseudo_r2", "source"])
