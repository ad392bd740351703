"""Record a subject's first trials of each phase, and its weights on every trial."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.circuits.anatomy import stimuli
from crosslevel.circuits.engine.brian import values
from crosslevel.circuits.recording import Recording
from crosslevel.circuits.subject import Subject
from crosslevel.tasks import NONE, Epoch, Response, Task


class Recorder:
    """An `Agent` that passes epochs on to a subject, and records those of the first trials of each phase."""

    n_subjects = 1

    def __init__(self, subject: Subject, task: Task, trials: int) -> None:
        self.subject, self.rig, self.task, self.trials = subject, subject.rig, task, trials
        self._seen: Counter[str] = Counter()
        self._finished = -1  # trials that had ended at the last epoch
        self._on = False
        self._epochs: list[tuple[Any, ...]] = []
        self._weights: list[tuple[Any, ...]] = []
        self._plastic = {}
        for name, projection in self.rig.circuit.projections.items():
            if projection.weights is not None and name in self.rig.objects:
                self._plastic[name] = (self.rig.source_pools(name), self._labels(projection.source))

    def present(self, epoch: Epoch) -> Response:
        """Live through an epoch, and note when it was."""
        if epoch.active is not None and not epoch.active[0]:
            return self.subject.present(epoch)
        starts_trial = self._finished != len(self.subject.decisions)
        self._finished = len(self.subject.decisions)
        if starts_trial:
            self._seen[epoch.phase] += 1
            if self._on != (self._seen[epoch.phase] <= self.trials):
                self._on = not self._on
                self.subject.record(self._on)
        start, response = self.rig.engine.step, self.subject.present(epoch)
        if starts_trial:  # by now the last trial's spikes have all arrived
            self._note_weights(self._seen.total() - 1)
        if self._on:
            times = (round(step * self.rig.engine.dt, 9) for step in (start, self.rig.engine.step))
            channel = np.nan if response.channel[0] == NONE else response.channel[0] + 1.0
            reward = np.nan if epoch.reward is None else float(epoch.reward[0])
            self._epochs.append((self._seen.total(), epoch.phase, epoch.name, *times, channel, reward))
        return response

    def recording(self) -> Recording:
        """Return what was recorded, once the subject has finished."""
        self._note_weights(self._seen.total())
        rig, spikes = self.rig, []
        for name, monitor in rig.rasters.items():
            cells = values(monitor, "i").astype(int)
            channels = rig.channels[name][cells // rig.cells[name]] + 1
            columns = {"channel": channels, "cell": cells, "time": values(monitor, "t").round(9)}
            sizes = {"pool_size": rig.cells[name]}
            spikes.append(pd.DataFrame({"population": name, **columns, **sizes}))
        traces: dict[str, Any] = {
            "time": next((values(monitor, "t").round(9) for monitor in rig.traces.values()), [])
        }
        traces |= {name: values(monitor, name)[:, 0].copy() for name, monitor in rig.traces.items()}
        return Recording(
            pd.concat(spikes, ignore_index=True),
            pd.DataFrame(
                self._epochs, columns=["trial", "phase", "epoch", "start", "stop", "response", "reward"]
            ),
            pd.DataFrame(traces),
            pd.DataFrame(self._weights, columns=["trial", "projection", "input", "channel", "weight"]),
        )

    def _labels(self, source: str) -> list[tuple[str, int]]:
        """Return each source pool's name and channel, counted from 1; 0 stands for all."""
        if self.rig.circuit.populations[source].pools != "stimulus":
            return [(source, channel + 1) for channel in self.rig.channels[source]]
        shown = stimuli(self.rig.display)
        return [(what if isinstance(what, str) else self.task.options[what], c + 1) for c, what in shown]

    def _note_weights(self, trial: int) -> None:
        for name, (pools, labels) in self._plastic.items():
            means = np.bincount(pools, self.rig.engine.read(self.rig.objects[name], "w")) / np.bincount(pools)
            self._weights += [(trial, name, *label, w) for label, w in zip(labels, means, strict=False)]
