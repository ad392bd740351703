"""Lesions, stimulation, scaled projections and parameter values, each limited to a part of the task."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.circuits.anatomy import count_channels
from crosslevel.circuits.circuit import STRUCTURE, Circuit, Values, Variables
from crosslevel.core.errors import InputError
from crosslevel.core.names import unknown
from crosslevel.core.parameters import Parameter
from crosslevel.tasks import Task

if TYPE_CHECKING:
    from crosslevel.circuits.network import Built

ACTIONS = {
    "lesion": Parameter("lesion", 0.5, 0, 1, "", "share of the cells silenced"),
    "stimulate": Parameter("stimulate", 2.0, -100, 100, "mV", "injected current times membrane resistance"),
    "scale": Parameter("scale", 1.0, 0, 20, "", "factor on a projection's weight"),
}
NEUTRAL = {"lesion": 0.0, "stimulate": 0.0, "scale": 1.0}
_SCOPE = re.compile(r"(?P<names>[^\[\]]+)(\[(?P<start>[\d.]*):(?P<stop>[\d.]*)\])?")


@dataclass(frozen=True)
class Manipulation:
    """One change to the biology.

    Attributes
    ----------
    action : str
        A key of `ACTIONS`, or ``"set"`` for a parameter.
    target : str
        A population, projection or parameter.
    value : float or str
    channel : int, optional
        The one channel affected, from 0.
    phase, epoch : str, optional
        Where in the task it acts; by default everywhere.
    window : (float, float)
        When it acts, in seconds from the start of the epoch.
    """

    action: str
    target: str
    value: Any
    channel: int | None = None
    phase: str | None = None
    epoch: str | None = None
    window: tuple[float, float] = (0.0, math.inf)

    def acts(self, phase: str | None, epoch: str | None, time: float) -> bool:
        """Return whether it is on at a time, in seconds, of an epoch."""
        within = self.window[0] <= time < self.window[1]
        return self.phase in (None, phase) and self.epoch in (None, epoch) and within

    @property
    def narrowness(self) -> tuple[bool, bool, bool]:
        """Orders values of one parameter: the narrowest that acts wins."""
        return self.window != (0.0, math.inf), self.epoch is not None, self.phase is not None


def combine(circuit: Circuit, condition: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of conditions joined by ``+``. Those in `settings` replace theirs."""
    combined: dict[str, Any] = {}
    for name in (part.strip() for part in condition.split("+")):
        if name not in circuit.conditions:
            raise unknown("condition", name, circuit.conditions)
        for key, value in circuit.conditions[name].settings.items():
            action = key.partition(".")[0]
            if key in combined and action not in ACTIONS and key not in settings:
                raise InputError(
                    f"Two parts of {condition!r} set {key}. Leave one out, or set {key} yourself."
                )
            combined[key] = _compose(action, combined[key], value) if key in combined else value
    return combined | dict(settings)


def _compose(action: str, first: Any, second: Any) -> Any:
    if action == "lesion":
        return 1 - (1 - first) * (1 - second)
    return first * second if action == "scale" else first + second


def parse(circuit: Circuit, task: Task, key: str, value: Any) -> Manipulation:
    """Return the manipulation that a setting such as ``lesion.stn@test`` stands for, or refuse it."""
    name, at, scope = (part.strip() for part in key.partition("@"))
    parameters = {parameter.name: parameter for parameter in circuit.parameters}
    targets = {
        "lesion": [n for n, p in circuit.populations.items() if p.kind != "signal"],
        "stimulate": [n for n, p in circuit.populations.items() if p.kind == "neurons"],
        "scale": list(circuit.projections),
    }
    action, _, rest = name.partition(".")
    if name in parameters:
        manipulation = Manipulation("set", name, parameters[name].check(value))
    elif action in ACTIONS:
        target, dot, channel = rest.partition(".")
        if target not in targets[action]:
            kind = "projection" if action == "scale" else "population"
            raise unknown(f"{kind} to {action}", target, targets[action])
        manipulation = Manipulation(action, target, replace(ACTIONS[action], name=key).check(value))
        if dot:
            manipulation = replace(manipulation, channel=_channel(circuit, task, manipulation, channel))
    elif name in task.settings:
        raise InputError(
            f"{name} is a setting of the task, which holds throughout. Give it to the task, without @."
        )
    else:
        valid = [*parameters, *(f"{verb}.{target}" for verb, names in targets.items() for target in names)]
        raise unknown(f"setting of {circuit.name}", name, [*valid, *task.settings])
    if at and name in {parameter.name for parameter in STRUCTURE} | set(circuit.initial):
        raise InputError(f"{name} holds for a whole session. Leave out @{scope}.")
    return replace(manipulation, **_scope(task, key, scope)) if at else manipulation


def _channel(circuit: Circuit, task: Task, manipulation: Manipulation, channel: str) -> int:
    action, target = manipulation.action, manipulation.target
    if action == "scale" or "channel" not in circuit.populations[target].axes:
        raise InputError(f"{action}.{target} acts on all channels at once. Leave out .{channel}.")
    numbers = Parameter(f"The channel of {action}.{target}", 1, 1, count_channels(task.display))
    return numbers.check(channel) - 1


def _scope(task: Task, key: str, scope: str) -> dict[str, Any]:
    match = _SCOPE.fullmatch(scope.replace(" ", ""))
    if not match or match["names"].count(":") > 1:
        raise InputError(f"Cannot read {key!r}. Write @PHASE, @EPOCH or @PHASE:EPOCH, then any [START:STOP].")
    phase, colon, epoch = match["names"].partition(":")
    if not colon and phase not in task.phases:
        if phase not in task.epochs:
            raise unknown(f"phase or epoch of {task.name}", phase, [*task.phases, *task.epochs])
        phase, epoch = "", phase
    if colon and phase not in task.phases:
        raise unknown(f"phase of {task.name}", phase, task.phases)
    if colon and epoch not in task.epochs:
        raise unknown(f"epoch of {task.name}", epoch, task.epochs)
    seconds = Parameter(f"The window of {key}", 0.1, 0, unit="s")
    start = seconds.check(match["start"] or 0)
    stop = seconds.check(match["stop"]) if match["stop"] else math.inf
    if start >= stop:
        raise InputError(f"The window of {key} is empty. Make its stop later than its start.")
    if match["start"] is not None and not epoch:
        raise InputError(f"The window of {key} needs an epoch to count from: {', '.join(task.epochs)}.")
    return {"phase": phase or None, "epoch": epoch or None, "window": (start, stop)}


def check_reach(circuit: Circuit, task: Task, key: str, manipulation: Manipulation, values: Values) -> None:
    """Refuse a manipulation that is too small, too late or in the wrong place to change anything."""
    touched = [manipulation.target] if manipulation.action in ("lesion", "stimulate") else []
    if manipulation.action == "scale":
        projection = circuit.projections[manipulation.target]
        touched = [projection.source, projection.target]
    for name in touched:
        if feature := circuit.populations[name].lacks(circuit.axes(task.display)):
            raise InputError(
                f"{key} would change nothing: {name} takes part only in tasks that show the feature "
                f"{feature}, and {task.name} does not. Leave it out, or choose another task."
            )
    if manipulation.action == "set" and _misses(circuit, task, manipulation, values):
        raise InputError(
            f"{key} would change nothing: it acts only on parts of {circuit.name} that {task.name} does not "
            "use. Leave it out, with any condition that sets it, or choose another task."
        )
    (start, stop), step = manipulation.window, values["dt"] / 1000
    longest = task.longest(manipulation.epoch) if manipulation.epoch else math.inf
    if start >= longest:
        raise InputError(
            f"The window of {key} opens after its epoch, of at most {longest:g} s, has ended. "
            "Give it in seconds."
        )
    if stop - start < 0.999 * step:
        raise InputError(f"The window of {key} is shorter than the time step. Make it {step:g} s or more.")
    if manipulation.action == "lesion":
        cells = circuit.populations[manipulation.target].cells * values["size"]
        if 0 < manipulation.value * cells < 0.5:
            raise InputError(
                f"{key}={manipulation.value:g} silences none of a pool's {cells} cells. The nearest valid "
                f"values are 0 and {1 / cells:.4g}; a larger size gives finer steps."
            )


def _misses(circuit: Circuit, task: Task, setting: Manipulation, values: Values) -> bool:
    """Return whether a parameter's new value changes something, but only in parts that are not built."""
    default = next(p.default for p in circuit.parameters if p.name == setting.target)
    old, new = (
        circuit.variables(task.display, {**values, setting.target: value})
        for value in (default, setting.value)
    )
    changed = {
        name for (name, key), value in new.items() if not np.array_equal(value, old.get((name, key), ()))
    }
    built = circuit.built(task.display)
    joined = [name for name, p in circuit.projections.items() if p.source in built and p.target in built]
    return bool(changed) and changed.isdisjoint([*built, *joined])


def parameter_values(circuit: Circuit, acting: Iterable[Manipulation]) -> dict[str, Any]:
    """Return every parameter's value under the manipulations that act."""
    given = sorted((m for m in acting if m.action == "set"), key=lambda m: m.narrowness)
    return {p.name: p.default for p in circuit.parameters} | {m.target: m.value for m in given}


def apply(built: Built, acting: list[Manipulation]) -> Variables:
    """Return every variable that a manipulation could change, under those that act."""
    variables = built.variables(parameter_values(built.circuit, acting))
    for name, channels in built.channels.items():
        totals = {"lesion": np.zeros(len(channels)), "stimulate": np.zeros(len(channels))}
        for m in acting:
            if m.action in totals and m.target == name:
                hit = True if m.channel is None else channels == m.channel
                totals[m.action] = _compose(m.action, totals[m.action], m.value * hit)
        kind, cells = built.circuit.populations[name].kind, built.cells[name]
        if kind != "signal":  # the wiring is random, so a pool's first cells are as good as any
            variables[name, "alive"] = (np.arange(cells) + 0.5 > cells * totals["lesion"][:, None]).ravel()
        if kind == "neurons":
            variables[name, "stimulation"] = np.repeat(totals["stimulate"] * 1e-3, cells)
    for m in acting:
        if m.action == "scale" and m.target in built.objects:
            variables[m.target, "strength"] *= m.value
    return variables
