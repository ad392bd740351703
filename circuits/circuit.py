"""What every circuit is: anatomy, parameters, named conditions, and a mapping from tasks to inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from crosslevel.circuits.anatomy import LOSSES, Population, Projection, count_channels
from crosslevel.core.errors import InputError
from crosslevel.core.names import load, unknown
from crosslevel.core.parameters import Parameter, resolve
from crosslevel.tasks import Task
from crosslevel.tasks.protocol import Display, Epoch

if TYPE_CHECKING:
    import brian2 as b2
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CIRCUITS = {
    "basal-ganglia": "crosslevel.circuits.basal_ganglia:BasalGanglia",
    "prefrontal": "crosslevel.circuits.prefrontal:Prefrontal",
    "prefrontal-wang": "crosslevel.circuits.prefrontal.published:Wang",
    "prefrontal-brunel-wang": "crosslevel.circuits.prefrontal.published:BrunelWang",
    "prefrontal-basal-ganglia": "crosslevel.circuits.prefrontal_basal_ganglia:PrefrontalBasalGanglia",
}

Values = Mapping[str, Any]
Variables = dict[tuple[str, str], Any]
"""Values in SI units, by the names of a Brian2 object and its variable."""

STRUCTURE = (
    Parameter("dt", 0.5, 0.01, 0.5, "ms", "time step"),
    Parameter("size", 1, 1, 8, "", "multiplies the cells in every pool; larger pools are less noisy"),
)
"""The parameters of every circuit. They are built into the network, so they hold for a whole session."""


@dataclass(frozen=True)
class Condition:
    """A named set of manipulations, such as ``{"lesion.dopamine": 0.5}``."""

    description: str
    settings: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Measure:
    """A neural measure of each trial, from a population whose equations define a ``field`` in volts.

    Attributes
    ----------
    population : str
    window : (float, float)
        Seconds from the start of the trial's first response epoch. It runs on past a response.
    band : (float, float), optional
        Frequencies in Hz, for the log power of the field potential. Without it, the measure is the mean rate.
    """

    population: str
    window: tuple[float, float]
    band: tuple[float, float] | None = None


class Circuit:
    """A spiking circuit. A subclass declares the attributes below and writes `variables` and `inputs`.

    Attributes
    ----------
    name, summary : str
    parameters : tuple of Parameter
        They include `STRUCTURE`.
    conditions : mapping of str to Condition
    populations : mapping of str to Population
    projections : mapping of str to Projection
    readout : str
        The signal with a unit for each channel. Its first spike is the response; the highest ``rate`` wins.
    dopamine : str, optional
        The population whose rate a task gets as its dopamine measure.
    traces : tuple of str
        Variables to record, as ``population.variable``.
    measures : mapping of str to Measure
        Columns to add to the trial table of a task with responses.
    winners : mapping of str to str
        Further columns, each with a population: its pool, from 1, that fired most in the trial's last epoch.
    paced : mapping of str to str
        Populations that a stimulator can drive, each with the parameter whose Hz are added to its ceiling.
    initial : tuple of str
        The parameters that only `start` uses.
    needs : tuple of str
        Stimulus features, of which a task must show at least one. By default it needs none.
    unseen : tuple of str
        Features that it has no inputs for, although a task that shows them depends on them.
    meets : tuple of str
        The `Task.demands` for which it has a mechanism.
    settling : float
        Seconds of rest before a session, during which resting rates are measured.
    """

    name: str = ""
    summary: str = ""
    parameters: tuple[Parameter, ...] = STRUCTURE
    conditions: Mapping[str, Condition] = {"healthy": Condition("No manipulation")}
    populations: Mapping[str, Population] = {}
    projections: Mapping[str, Projection] = {}
    readout: str = "motor"
    dopamine: str | None = None
    traces: tuple[str, ...] = ()
    measures: Mapping[str, Measure] = {}
    winners: Mapping[str, str] = {}
    paced: Mapping[str, str] = {}
    initial: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    meets: tuple[str, ...] = ()
    settling: float = 1.0

    def __repr__(self) -> str:
        return f"<circuit {self.name}: {len(self.populations)} groups, {len(self.projections)} projections>"

    def refusal(self, task: Task) -> str:
        """Return why the circuit cannot do a task; empty if it can."""
        shown = task.display.features
        if self.needs and shown.keys().isdisjoint(self.needs):
            return f"the task shows none of the features that it has inputs for ({', '.join(self.needs)})"
        blind = (f"it has no input for the {name} signal" for name in self.unseen if name in shown)
        return next(blind, task.unmet(self.meets))

    def axes(self, display: Display) -> dict[str, int]:
        """Return the length of every axis along which pools can lie. Each stimulus feature is one."""
        graded = {LOSSES: 1} if display.graded else {}
        return {"channel": count_channels(display), **display.features, **display.axes, **graded}

    def built(self, display: Display) -> dict[str, Population]:
        """Return the populations that take part in a task."""
        axes = self.axes(display)
        return {name: p for name, p in self.populations.items() if not p.lacks(axes)}

    def variables(self, display: Display, values: Values) -> Variables:
        """Return the Brian2 variables that parameters set. A projection's ``strength`` is its weight."""
        raise NotImplementedError

    def inputs(self, display: Display, epoch: Epoch) -> Variables:
        """Return the inputs' rates, in Hz for each pool, during an epoch. They depend on that epoch alone."""
        raise NotImplementedError

    def start(self, display: Display, values: Values) -> Variables:
        """Return starting values that depend on the task or the parameters.

        Those of a projection are given for each source pool, and those of a population for each of its pools.
        """
        return {}

    def network(self, display: Display, seed: int = 0, **settings: Any) -> b2.Network:
        """Return the circuit as an ordinary Brian2 network, at rest and ready to run.

        Parameters
        ----------
        display : crosslevel.tasks.Display
            Sets the channels and stimuli, as ``task.display`` does.
        seed : int
            Seeds the wiring.
        **settings
            Values of the circuit's parameters.
        """
        from crosslevel.circuits.network import Built

        values = resolve(self.parameters, settings, self.name)
        built = Built(self, display, values, seed)
        built.initialise(values)
        return built.network

    def plot(self, ax: Axes | None = None, display: Display | None = None) -> Figure:
        """Draw the populations and projections, or those built for a `display`, and return the figure."""
        from crosslevel.circuits.diagram import draw

        return draw(self, ax, display)

    def check(self) -> None:
        """Refuse a circuit whose parts name populations that it does not have."""
        named = [self.readout, self.dopamine, *(trace.partition(".")[0] for trace in self.traces)]
        named += [*(measure.population for measure in self.measures.values()), *self.winners.values()]
        for p in self.projections.values():
            named += [p.source, p.target, *(link.partition(".")[0] for link in p.links.values())]
        for name in named:
            if name is not None and name not in self.populations:
                raise unknown(f"population in the circuit {self.name}", name, self.populations)


def get_circuit(circuit: str | Circuit | type[Circuit]) -> Circuit:
    """Return a circuit.

    Parameters
    ----------
    circuit : str, Circuit or subclass of Circuit
        A bundled circuit's name, ``module:name``, or the circuit itself.
    """
    found = load("circuit", circuit, CIRCUITS) if isinstance(circuit, str) else circuit
    if isinstance(found, type) and issubclass(found, Circuit):
        found = found()
    if not isinstance(found, Circuit):
        raise InputError(
            f"{circuit!r} is not a circuit. Write yours as a subclass of crosslevel.circuits.Circuit."
        )
    found.check()
    return found
