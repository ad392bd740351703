"""Recorded spikes, dopamine and weights, as tidy tables with plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.plotting import GREY, INK, PALETTE, axes, colours, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ROWS_A_POOL = 16  # cells that a raster shows
MOST_POOLS = 6  # of one input, whose weights are drawn apart
MARKERS = "os^Dv*P"  # fewer than the colours, so that no two populations share both
STYLES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class Recording:
    """One subject's activity. Times are in seconds; channels count from 1, and 0 stands for all of them.

    Attributes
    ----------
    spikes : DataFrame
        ``population, channel, cell, time, pool_size``.
    epochs : DataFrame
        ``trial, phase, epoch, start, stop, response, reward`` of the recorded trials.
    dopamine : DataFrame
        ``time`` and the circuit's traces, such as ``level`` and ``tonic``, where 1 is normal.
    weights : DataFrame
        ``trial, projection, input, channel, weight``: the mean from each input pool after each trial.
    """

    spikes: pd.DataFrame
    epochs: pd.DataFrame
    dopamine: pd.DataFrame
    weights: pd.DataFrame

    @property
    def pathways(self) -> list[list[str]]:
        """The plastic projections in Go and NoGo pairs, those of prefrontal gates first; or any first two."""
        known = list(self.weights["projection"].unique())
        pairs = [[go, f"{go[:-1]}2"] for go in known if go.endswith("_d1") and f"{go[:-1]}2" in known]
        # A gate's striatum has its loop's name as a prefix, as in marker_gate_d1.
        return sorted(pairs, key=lambda pair: -pair[0].count("_")) or [known[:2]] * bool(known)

    def aligned(
        self,
        align: str = "response",
        window: tuple[float, float] = (-0.4, 0.35),
        width: float = 0.025,
        phase: str | None = None,
    ) -> pd.DataFrame:
        """Return trial-aligned rates as ``population, pool, time, rate``, in Hz.

        Parameters
        ----------
        align : str
            An epoch, for its start, or ``"response"``.
        window : (float, float)
            Seconds before and after.
        width : float
            Seconds in a bin.
        phase : str, optional
            The phase whose trials are averaged; by default the first.

        Returns
        -------
        DataFrame
            ``pool`` is ``chosen`` or ``other`` for a channel on trials with a response, or else ``all``.
        """
        events = self._events(align, phase)
        edges = np.arange(window[0], window[1] + width / 2, width)
        moments = events["time"].to_numpy()[:, None] + edges
        covered, channels = self._covered(moments), self.spikes["channel"].max()
        rows = []
        for population, spikes in self.spikes.groupby("population", sort=False):
            numbers = np.arange(1, channels + 1) if spikes["channel"].any() else np.array([0])
            times = [spikes["time"][spikes["channel"] == number].to_numpy() for number in numbers]
            rates = (
                np.diff([np.searchsorted(t, moments) for t in times]) / width / spikes["pool_size"].iloc[0]
            )
            chosen = numbers[:, None] == events["response"].to_numpy()
            answered = events["response"].notna().to_numpy()
            pools = {"chosen": chosen, "other": ~chosen & answered} if chosen.any() else {"all": ~chosen}
            for pool, members in pools.items():
                weight = members[..., None] * covered
                with np.errstate(invalid="ignore"):
                    mean = (rates * weight).sum(axis=(0, 1)) / weight.sum(axis=(0, 1))
                columns = {
                    "population": population,
                    "pool": pool,
                    "time": edges[1:] - width / 2,
                    "rate": mean,
                }
                rows.append(pd.DataFrame(columns))
        return pd.concat(rows, ignore_index=True)

    def plot_raster(
        self,
        ax: Axes | None = None,
        trials: Sequence[int] | None = None,
        populations: Sequence[str] | None = None,
    ) -> Figure:
        """Draw the spikes of some cells of each pool, coloured by channel; by default in three trials."""
        ax = axes(ax, (9, 5.5))
        epochs = self._shade(ax, trials)
        spikes = self.spikes[self.spikes["time"].between(epochs["start"].min(), epochs["stop"].max())]
        channels = int(self.spikes["channel"].max())
        palette, shown = np.array([INK, *colours(channels)]), max(2, 2 * ROWS_A_POOL // max(channels, 2))
        names = self._populations(populations)
        for row, name in enumerate(names):
            own = spikes[spikes["population"] == name]
            rows = np.where(own["channel"] > 0, shown, shown * channels)
            own = own[own["cell"] % own["pool_size"] < rows]
            place = (own["channel"] - 1).clip(lower=0) * shown + own["cell"] % own["pool_size"]
            y = row - 0.42 + 0.84 * place / (shown * channels)
            ax.scatter(own["time"], y, s=1.2, c=palette[own["channel"]], linewidths=0, rasterized=True)
        ax.set_yticks(range(len(names)), map(literal, names))
        ax.set(ylim=(len(names) - 0.5, -0.5), xlabel="Time (s)")
        return cast("Figure", ax.figure)

    def plot_rates(
        self,
        ax: Axes | None = None,
        align: str | None = None,
        populations: Sequence[str] | None = None,
        phase: str | None = None,
    ) -> Figure:
        """Draw trial-aligned rates, solid for the chosen channel and dashed for the others. See `aligned`."""
        ax = axes(ax)
        answered = self._phase(phase)["response"].notna().any()
        align = align or ("response" if answered else self.epochs["epoch"].iloc[-1])
        rates = self.aligned(align, phase=phase)
        split = rates.loc[rates["pool"] == "chosen", "population"].unique()
        names = self._populations(split.tolist() if populations is None and len(split) else populations)
        for name, colour, marker in zip(names, cycle(PALETTE), cycle(MARKERS)):
            for pool, curve in rates[rates["population"] == name].groupby("pool"):
                other = pool == "other"
                style = (
                    {"linestyle": "--", "linewidth": 1}
                    if other
                    else {"label": literal(name), "marker": marker}
                )
                ax.plot(curve["time"], curve["rate"], color=colour, markevery=3, markersize=4, **style)
        ax.axvline(0, color=GREY, linewidth=0.8)
        note = "; dashed: not chosen" * bool(answered)
        ax.set(xlabel=f"Time from {literal(align)} (s){note}", ylabel="Rate (Hz)")
        return _legend(ax)

    def plot_dopamine(self, ax: Axes | None = None, trials: Sequence[int] | None = None) -> Figure:
        """Draw the dopamine level, with rewards (+) and their absence (-); by default in six trials."""
        ax = axes(ax)
        epochs = self._shade(ax, trials, 6)
        levels = self.dopamine[self.dopamine["time"].between(epochs["start"].min(), epochs["stop"].max())]
        for name in levels.columns.drop("time"):
            ax.plot(levels["time"], levels[name], linewidth=1.2, label=name)
        ax.set(xlabel="Time (s)", ylabel="Dopamine (1 = normal)", ylim=(0, None))
        return _legend(ax)

    def plot_weights(self, ax: Axes | None = None, projections: Sequence[str] | None = None) -> Figure:
        """Draw the mean weight from each input over trials; by default of the first of the `pathways`."""
        ax = axes(ax)
        known = list(self.weights["projection"].unique())
        chosen = projections or next(iter(self.pathways), [])
        weights = self.weights[self.weights["projection"].isin(chosen)]
        # The pools of an input such as the marker share its name, and a gate learns by telling them apart.
        pools = weights.groupby(["trial", "projection", "input", "channel"])["weight"]
        numbered = weights["input"].astype(str) + " " + (pools.cumcount() + 1).astype(str)
        few = pools.transform("size").between(2, MOST_POOLS)
        weights = weights.assign(input=numbered.where(few, weights["input"]))
        inputs = weights["input"].unique()
        palette, unlabelled = dict(zip(inputs, colours(len(inputs)), strict=True)), set(inputs)
        for index, name in enumerate(chosen):
            if name not in known:
                raise unknown("plastic projection", name, known)
            own = weights[weights["projection"] == name]
            means = own.pivot_table("weight", "trial", "input")
            style = STYLES[index % len(STYLES)]
            for source in own["input"].unique():
                label = literal(source) if source in unlabelled else None
                ax.plot(means[source], style, color=palette[source], linewidth=1.2, label=label)
                unlabelled.discard(source)
            ax.plot([], [], style, color=INK, linewidth=1.2, label=literal(name))
        ax.set(xlabel="Trial", ylabel="Mean weight")
        return _legend(ax)

    def _populations(self, names: Sequence[str] | None) -> list[str]:
        known = list(self.spikes["population"].unique())
        for name in names or ():
            if name not in known:
                raise unknown("population with recorded spikes", name, known)
        return list(names or known)

    def _phase(self, phase: str | None) -> pd.DataFrame:
        known = self.epochs["phase"].fillna("")
        if phase is not None and phase not in set(known):
            raise unknown("recorded phase", phase, known.unique())
        return self.epochs[known == (known.iloc[0] if phase is None else phase)]

    def _events(self, align: str, phase: str | None) -> pd.DataFrame:
        epochs = self._phase(phase)
        epochs = epochs.assign(chosen=epochs.groupby("trial")["response"].transform("first"))
        valid = [*epochs["epoch"].unique(), *["response"] * int(epochs["response"].notna().any())]
        if align not in valid:
            raise unknown("event to align to", align, valid)
        at = epochs.dropna(subset="response") if align == "response" else epochs[epochs["epoch"] == align]
        return pd.DataFrame(
            {"time": at["stop" if align == "response" else "start"], "response": at["chosen"]}
        )

    def _covered(self, edges: np.ndarray) -> np.ndarray:
        """Return which bins lie wholly within recorded time."""
        lengths = (self.epochs["stop"] - self.epochs["start"]).to_numpy()
        knots = self.epochs[["start", "stop"]].to_numpy().ravel()
        recorded = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()]).ravel()
        return np.isclose(np.diff(np.interp(edges, knots, recorded)), np.diff(edges), atol=1e-6)

    def _shade(self, ax: Axes, trials: Sequence[int] | None, default: int = 3) -> pd.DataFrame:
        """Mark responses and outcomes on a time axis, and return the epochs shown."""
        recorded = self.epochs["trial"].unique()
        if trials is None:
            trials = recorded[recorded - recorded[0] < default].tolist()
        if not len(trials) or set(trials) - set(recorded):
            raise InputError(f"Choose among the recorded trials: {', '.join(map(str, recorded))}.")
        epochs = self.epochs[self.epochs["trial"].isin(trials)]
        for epoch in epochs.itertuples():
            mark = None
            if not np.isnan(epoch.response):
                ax.axvspan(epoch.start, epoch.stop, color=GREY, alpha=0.1, linewidth=0)
                mark = f"choice {epoch.response:.0f}" if len(trials) <= 4 else None
            if not np.isnan(epoch.reward):
                ax.axvspan(
                    epoch.start,
                    epoch.stop,
                    color=PALETTE[2 if epoch.reward > 0 else 1],
                    alpha=0.14,
                    linewidth=0,
                )
                mark = "+" if epoch.reward > 0 else "\N{MINUS SIGN}"
            if mark:
                middle = (epoch.start + epoch.stop) / 2
                ax.text(
                    middle, 1.01, mark, transform=ax.get_xaxis_transform(), ha="center", size=9, color=INK
                )
        ax.set_xlim(epochs["start"].min(), epochs["stop"].max())
        return epochs


def _legend(ax: Axes) -> Figure:
    ax.legend(frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1.6)
    return cast("Figure", ax.figure)
