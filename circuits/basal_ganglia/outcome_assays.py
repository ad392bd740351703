"""How the circuit answers gains and losses of different sizes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from crosslevel.circuits.experiment import prepare
from crosslevel.tasks import Task, get_task

WINDOW = 0.7  # seconds for which an outcome, and then the decks, are shown
SLOWED = 0.1  # plasticity, so that the network stays nearly naive


def paying(*decks: Sequence[float], trials: int = 100) -> Task:
    """Return a task whose four decks hold these net amounts, in units of reward, and are drawn at random."""
    lists: dict[str, Any] = {}
    for name, nets in zip("abcd", decks, strict=True):
        lists |= {f"gains_{name}": np.maximum(nets, 0), f"losses_{name}": np.minimum(nets, 0)}
    return get_task("soochow-gambling", unit=1, order="random", trials=trials, **lists)


def by_size(
    sizes: Sequence[float], trials: int, seed: int, settings: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Return, for each size of outcome, the dopamine cells' rate in Hz and the chosen deck's weight changes.

    They are the means of one network whose decks all pay `sizes` at random. Each change is scaled up to what
    it would be at normal plasticity.
    """
    task, settings = paying(*[sizes] * 4, trials=trials), {"plasticity": SLOWED, **(settings or {})}
    run = prepare("basal-ganglia", task, settings=settings).run(seed, record=trials)
    recording: Any = run.recording
    rows, spikes = run.trials.set_index("trial"), recording.spikes.query("population == 'dopamine'")
    onsets = recording.epochs.query("epoch == 'outcome'").set_index("trial")["start"]
    before, after = (np.sort(spikes["time"]).searchsorted(onsets + end) for end in (0, WINDOW))
    found = {"dopamine": pd.Series(after - before, onsets.index) / spikes["pool_size"].iloc[0] / WINDOW}
    for name, weights in recording.weights.groupby("projection"):
        changes = weights.pivot_table("weight", "trial", "input").diff().loc[rows.index] / SLOWED
        found[name] = (changes * (changes.columns.to_numpy() == rows[["choice"]].to_numpy())).sum(axis=1)
    return pd.DataFrame(found).groupby(rows["gain"] + rows["loss"]).mean()
