"""A subject's firing rates, and whether its network fell silent or ran away."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from crosslevel.circuits.subject import Subject

EARLIEST_RESPONSE = 0.05  # seconds; a stimulus cannot get round the loop sooner


def rates(subject: Subject) -> pd.DataFrame:
    """Return ``population, epoch, rate``: the mean in Hz over all cells, lesioned ones included."""
    rows = [
        (name, epoch, spikes[cells].mean() / subject.seconds[epoch])
        for name, cells in subject.slices.items()
        for epoch, spikes in subject.spikes.items()
    ]
    return pd.DataFrame(rows, columns=["population", "epoch", "rate"])


def problems(subject: Subject) -> list[str]:
    """Return a sentence for each sign that the network was silent or ran away; none if it was healthy."""
    rig, found = subject.rig, []
    lesioned = {m.target for m in subject.manipulations if m.action == "lesion" and m.value > 0}
    for name, cells in subject.slices.items():
        population = rig.circuit.populations[name]
        by_epoch = {epoch: spikes[cells] / subject.seconds[epoch] for epoch, spikes in subject.spikes.items()}
        firing = {epoch: rate[rate > 0].mean() for epoch, rate in by_epoch.items() if rate.any()}
        pace = rig.circuit.paced.get(name)
        ceiling = population.ceiling + max(
            (m.value for m in subject.manipulations if m.target == pace), default=0
        )
        if not np.isfinite(subject.engine.read(rig.objects[name], "v")).all():
            found.append(f"Runaway: the voltage of {name} overflowed.")
        elif firing and max(firing.values()) > ceiling:
            epoch = max(firing, key=firing.__getitem__)
            found.append(f"Runaway: {name} fired above its ceiling of {ceiling:g} Hz during {epoch}.")
        if name not in lesioned and population.rest and population.rest[0] > 0:
            silent = [phase for phase, spikes in subject.by_phase.items() if not spikes[cells].any()]
            found += [f"Silent: {name} never fired{_during(phase)}." for phase in silent]
    for phase, times in subject.response_times.items():
        if np.isnan(times).sum() > 0.5 * len(times):
            found.append(f"Silent: the network did not respond on most trials{_during(phase)}.")
        if np.less(times, EARLIEST_RESPONSE).sum() > 0.25 * len(times):
            found.append(f"Runaway: responses often came before the stimulus could act{_during(phase)}.")
    return found


def _during(phase: str) -> str:
    return f" in the phase {phase}" if phase else ""
