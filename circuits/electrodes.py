"""Electrodes that listen through a whole session, and the trial-wise measures taken from them."""

from collections.abc import Mapping, Sequence

import brian2 as b2
import numpy as np
import pandas as pd

from crosslevel.circuits.circuit import Measure
from crosslevel.circuits.engine.brian import values

BIN = 0.02  # seconds, of the stimulus-locked rate
LONGEST = 2.0  # seconds after the stimulus for which that rate is kept
BACKGROUND = 0.01  # mV² in any band; without it, a silent trial's log power would swamp a regression
BAND_POINTS = 64  # frequencies at which the spectrum within a band is summed
ACTIVITY = ["population", "time", "rate", "trials"]


class Electrode:
    """Samples a population's spike count and field potential, which is the mean of its cells' ``field``.

    Attributes
    ----------
    parts : list
        The Brian2 objects, to be added to the network.
    """

    def __init__(self, cells: b2.NeuronGroup, clock: b2.Clock) -> None:
        self._cells, self._step = len(cells), float(clock.dt_)
        self._monitors: dict[str, b2.StateMonitor] = {}
        self.parts: list[b2.BrianObject] = []
        for variable, unit, own_clock, leads in (
            ("spikes", "1", cells.clock, {"on_pre": "spikes_post += 1", "delay": 0 * b2.ms}),
            ("potential", "volt", clock, {"model": "potential_post = field_pre/N_incoming : volt (summed)"}),
        ):
            name = f"{cells.name}_electrode_{variable}"
            tip = b2.NeuronGroup(1, f"{variable} : {unit}", clock=own_clock, namespace={}, name=name)
            wires = b2.Synapses(cells, tip, **leads, clock=own_clock, namespace={}, name=f"{name}_leads")
            wires.connect(i=np.arange(len(cells)), j=np.zeros(len(cells), int))
            self._monitors[variable] = b2.StateMonitor(tip, variable, [0], clock=clock, name=f"{name}_trace")
            self.parts += [tip, wires, self._monitors[variable]]

    def measure(self, measure: Measure, onsets: np.ndarray) -> np.ndarray:
        """Return a rate in Hz, or the log10 of a band's power in mV², after each onset in seconds."""
        start, stop = measure.window
        if measure.band is None:
            return self._rates(onsets, np.array(measure.window))[:, 0].round(3)
        times = np.arange(round((stop - start) / self._step)) * self._step
        potential = self._samples("potential", onsets, start + times) * 1e3
        taper = np.hanning(len(times))
        tapered = (potential - potential.mean(axis=1, keepdims=True)) * taper
        low, high = measure.band
        waves = np.exp(
            -2j * np.pi * times[:, None] * (low + (np.arange(BAND_POINTS) + 0.5) * (high - low) / BAND_POINTS)
        )
        density = 2 * self._step * np.abs(tapered @ waves) ** 2 / (taper @ taper)
        return np.log10(density.mean(axis=1) * (high - low) + BACKGROUND).round(4)

    def activity(self, onsets: np.ndarray, durations: np.ndarray) -> pd.DataFrame:
        """Return ``time, rate, trials``: the mean rate in Hz of the trials still undecided at each time."""
        edges = np.arange(round(LONGEST / BIN) + 1) * BIN
        undecided = durations[:, None] >= edges[1:]
        trials = undecided.sum(axis=0)
        rate = (self._rates(onsets, edges) * undecided).sum(axis=0) / np.maximum(trials, 1)
        table = pd.DataFrame({"time": (edges[1:] - BIN / 2).round(6), "rate": rate, "trials": trials})
        return table[trials > 0]

    def _rates(self, onsets: np.ndarray, edges: np.ndarray) -> np.ndarray:
        seconds = np.diff(np.round(edges / self._step)) * self._step
        return np.diff(self._samples("spikes", onsets, edges)) / seconds / self._cells

    def _samples(self, variable: str, onsets: np.ndarray, times: np.ndarray) -> np.ndarray:
        indices = np.round(onsets / self._step)[:, None] + np.round(times / self._step)
        return values(self._monitors[variable], variable)[:, 0].take(indices.astype(int), mode="clip")


def read_out(
    electrodes: Mapping[str, Electrode],
    measures: Mapping[str, Measure],
    decisions: Sequence[tuple[float, float]],
) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """Return each measure for every trial, and the stimulus-locked rates. See `Subject.decisions`."""
    onsets, durations = np.array(decisions).reshape(-1, 2).T
    asked = ~np.isnan(onsets)
    if not (electrodes and asked.any()):
        return {}, pd.DataFrame(columns=ACTIVITY)
    columns = {
        name: np.where(asked, electrodes[m.population].measure(m, np.nan_to_num(onsets)), np.nan)
        for name, m in measures.items()
        if m.population in electrodes
    }
    rates = (e.activity(onsets[asked], durations[asked]).assign(population=n) for n, e in electrodes.items())
    return columns, pd.concat(rates, ignore_index=True)[ACTIVITY]
