"""Read a Brian2 network into a `Program`. The only module that touches Brian2's half-private parts."""

import ast
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import brian2 as b2
import numpy as np
from brian2.codegen.translation import make_statements
from brian2.core.functions import DEFAULT_FUNCTIONS
from brian2.core.variables import ArrayVariable, Constant
from brian2.devices.device import RuntimeDevice
from brian2.groups.group import CodeRunner
from brian2.input.timedarray import _find_K

from crosslevel.circuits.engine import program as ir
from crosslevel.circuits.engine.expressions import BUILT_IN, merge_exponentials
from crosslevel.core.errors import InputError, UnsupportedError

KINDS: dict[str, ir.Kind] = {
    "stateupdate": "update",
    "threshold": "threshold",
    "reset": "reset",
    "synapses": "pathway",
    "summed_variable": "sum",
    "spikegenerator": "generator",
    "spikemonitor": "spikes",
    "ratemonitor": "rate",
    "statemonitor": "state",
}
MONITORS = (b2.EventMonitor, b2.PopulationRateMonitor, b2.StateMonitor)
CONTAINERS = (b2.NeuronGroup, b2.Subgroup, b2.Synapses, b2.PoissonGroup)


def refuse(feature: str, name: str) -> UnsupportedError:
    """Return the error for a feature that the engine does not run."""
    return UnsupportedError(
        f"The fused engine does not run {feature} (in {name!r}). Rewrite it, or use Brian2 itself "
        "(--engine brian2, or network.run)."
    )


@contextmanager
def numpy_target() -> Iterator[None]:
    """Have Brian2 generate NumPy code, which needs no compiler."""
    before = b2.prefs.codegen.target
    b2.prefs.codegen.target = "numpy"
    try:
        yield
    finally:
        b2.prefs.codegen.target = before


@contextmanager
def prepared(network: b2.Network) -> Iterator[None]:
    """Let Brian2 run a network many times without checking it and generating its code again each time."""
    with numpy_target():
        network.run(0 * b2.second, namespace={})
    network.before_run = lambda *_: setattr(network, "_stopped", False)
    network.after_run = lambda: None
    try:
        yield
    finally:
        del network.before_run, network.after_run
        network.after_run()


def values(group: Any, name: str) -> np.ndarray:
    """Return the writable, unitless storage of a whole group's variable."""
    return group.variables[name].get_value()


def rewire(synapses: b2.Synapses, i: np.ndarray, j: np.ndarray) -> None:
    """Move existing synapses to other cells, far faster than building them again.

    Parameters
    ----------
    synapses : brian2.Synapses
    i, j : ndarray of int
        Source and target of every synapse, as for `Synapses.connect`.
    """
    ends = (("pre", "N_outgoing", synapses.source, i), ("post", "N_incoming", synapses.target, j))
    for side, degree, group, cells in ends:
        if len(cells) != len(synapses) or np.min(cells) < 0 or np.max(cells) >= len(group):
            raise InputError(f"Rewiring {synapses.name!r} needs {len(synapses)} cells within {group.name!r}.")
        values(synapses, f"_synaptic_{side}")[:] = absolute = cells + _cells(group).start
        values(synapses, degree)[:] = np.bincount(absolute, minlength=len(values(synapses, degree)))


def _cells(group: Any) -> range:
    if not getattr(group, "contiguous", True):
        raise refuse("a subgroup with gaps", group.name)
    return range(group.start, group.stop) if isinstance(group, b2.Subgroup) else range(len(group))


def _append(monitor: Any, count: int, columns: Mapping[str, np.ndarray]) -> None:
    start = int(values(monitor, "N").item())
    monitor.resize(start + count)
    monitor.variables["N"].set_value(start + count)
    for name, column in columns.items():
        values(monitor, name)[start:] = column


def _queue(pathway: Any) -> ir.Queue:
    def read() -> list[list[int]]:
        now, steps = pathway.queue._full_state()
        return steps[now:] + steps[:now]

    return ir.Queue(read, lambda steps: pathway.queue._restore_from_full_state((0, steps)))


class Reader:
    """A network's program, and what it takes to keep the two in step.

    Parameters
    ----------
    network : brian2.Network
    namespace : mapping
        Where names that the network leaves open are looked up.
    single : bool
        Whether the program will run in float32.
    """

    def __init__(self, network: b2.Network, namespace: Mapping[str, Any], single: bool) -> None:
        if not isinstance(b2.get_device(), RuntimeDevice):
            raise refuse("networks built for a standalone device", network.name)
        self.network, self._single = network, single
        self._objects = network.sorted_objects
        self._known: dict[tuple[Any, str], Any] = {}
        self._external: list[tuple[Any, str]] = []
        self._clocks = {obj.clock for obj in self._objects}
        if not self._clocks:
            raise InputError("The network is empty. Add its groups to the brian2.Network.")
        scheduled = [obj for obj in self._objects if obj.active or isinstance(obj, MONITORS)]
        for obj in scheduled:
            self._check(obj)
        self.program = ir.Program(float(min(clock.dt_ for clock in self._clocks)))
        self._prepare(namespace)
        self.program.blocks = [self._block(obj) for obj in scheduled if getattr(obj, "codeobj", None)]
        self._signature = self._describe(namespace)

    def is_current(self, namespace: Mapping[str, Any]) -> bool:
        """Return whether the network's objects, clocks and constants are still as they were read."""
        return self._describe(namespace) == self._signature

    def step_at(self, time: float) -> int:
        """Return the first step at or after a time in seconds."""
        return int(min(self._clocks, key=lambda clock: clock.dt_)._calc_timestep(time))

    def set_time(self, time: float) -> None:
        """Move the network and its clocks to a time in seconds."""
        self.network.t_ = time
        for clock in self._clocks:
            step = clock._calc_timestep(time)
            clock.variables["timestep"].set_value(step)
            clock.variables["t"].set_value(step * clock.dt_)

    def array(self, variable: ArrayVariable) -> ir.Array:
        """Return the array that stands for a Brian2 variable."""
        owner = variable.owner
        key = (owner.id, variable.name)
        if key not in self._known:
            synapses = getattr(owner, "synapses", owner)
            synaptic = isinstance(synapses, b2.Synapses) and variable in synapses._registered_variables
            self._known[key] = ir.Array(
                variable.name,
                variable.get_value,
                shared=variable.scalar,
                is_time=variable.dim == b2.second.dim,
                projection=self._projection(synapses) if synaptic else None,
            )
        return self._known[key]

    def events(self, group: Any, space: str = "_spikespace") -> ir.Events:
        """Return the spikes, or other events, of a group's parent."""
        owner = group.variables[space].owner
        return self._known.setdefault((owner.id, space), ir.Events(owner.name + space, len(owner)))

    def _projection(self, synapses: b2.Synapses) -> ir.Projection:
        pre, post = (synapses.variables[f"_synaptic_{side}"].get_value for side in ("pre", "post"))
        return self._known.setdefault((synapses.id, ""), ir.Projection(synapses.name, pre, post))

    def _describe(self, namespace: Mapping[str, Any]) -> list[Any]:
        described: list[Any] = [self.network.schedule, self.network.objects.copy()]
        for obj in self._objects:
            changed = vars(obj).get("_spikes_changed", False) and obj.active
            running = obj.active or isinstance(obj, MONITORS)
            described += [running, obj.clock.dt_, obj.when, obj.order, len(obj.contained_objects), changed]
        for own, name in self._external:
            value = own[name] if name in own else namespace.get(name)
            described.append(np.asarray(value).tobytes() if isinstance(value, np.ndarray) else value)
        return described

    def _check(self, obj: Any) -> None:
        kind = type(obj).__name__
        if isinstance(obj, b2.SpatialNeuron) or not isinstance(obj, (CodeRunner, *CONTAINERS)):
            raise refuse(f"a {kind}", obj.name)
        if type(obj).run is not b2.BrianObject.run or "run" in vars(obj):
            raise refuse(f"a {kind} with its own run method", obj.name)
        if not isinstance(obj.clock, b2.Clock):
            raise refuse(f"an {type(obj.clock).__name__}", obj.name)
        if isinstance(obj, CodeRunner) and obj.template not in KINDS:
            raise refuse(f"a {kind}", obj.name)
        if str(getattr(obj, "method_choice", "")).startswith("gsl"):
            raise refuse("GSL integration", obj.name)
        if isinstance(obj, b2.Synapses) and any(isinstance(g, b2.Synapses) for g in (obj.source, obj.target)):
            raise refuse("synapses onto synapses", obj.name)

    def _prepare(self, namespace: Mapping[str, Any]) -> None:
        """Have Brian2 check the network and integrate its equations. Monitors may be switched on later."""
        paused = [obj for obj in self._objects if isinstance(obj, MONITORS) and not obj.active]
        try:
            for monitor in paused:
                monitor.active = True
            with numpy_target():
                self.network.run(0 * b2.second, namespace=namespace)
        finally:
            for monitor in paused:
                monitor.active = False

    def _every(self, clock: Any, name: str) -> int:
        ratio = float(clock.dt_) / self.program.dt
        if abs(ratio - round(ratio)) > 1e-9 * ratio:
            raise refuse("a time step that is no whole multiple of the shortest one", name)
        return round(ratio)

    def _symbol(self, obj: Any, name: str) -> ir.Symbol | None:
        variable, index = obj.codeobj.variables.get(name), obj.codeobj.variable_indices[name]
        if getattr(variable, "owner", None) is None and name in obj.codeobj.variables:
            self._external.append((getattr(obj.group, "namespace", None) or {}, name))
        if isinstance(variable, Constant):
            return np.asarray(variable.value).item()
        if isinstance(variable, ArrayVariable):
            if isinstance(variable.owner, b2.Clock):
                dt, every = float(variable.owner.dt_), self._every(variable.owner, obj.name)
                return dt if variable.name == "dt" else ir.Clock(every, dt if variable.name == "t" else None)
            if variable.name == "_sub_idx" and index == ir.OWN:
                return ir.Offset(_cells(variable.owner).start)
            return ir.Ref(self.array(variable), ir.SHARED if variable.scalar else index)
        if isinstance(variable, b2.TimedArray):
            ticks = _find_K(obj.group.clock.dt_, variable.dt)
            return ir.Timed(variable.values, variable.dt / ticks, ticks)
        if isinstance(variable, b2.BinomialFunction) and isinstance(obj, b2.PoissonInput):
            return ir.Binomial(int(obj.N), float(obj.rate * obj.clock.dt))
        if isinstance(variable, b2.Function) and not (
            name in BUILT_IN and variable is DEFAULT_FUNCTIONS[name]
        ):
            raise refuse(f"the function {name}()", obj.name)
        return None

    def _statements(self, obj: Any, block: ir.Block) -> None:
        variables = obj.codeobj.variables
        code = inspect.cleandoc("\n" + obj.abstract_code)
        scalar, vector = make_statements(merge_exponentials(code) if self._single else code, variables, float)
        for line in [*scalar, *vector]:
            text = f"{line.var} {line.op[:-1]} ({line.expr})" if line.inplace else str(line.expr)
            condition = getattr(variables.get(line.var), "conditional_write", None)
            guard = None
            if condition is not None and condition.name not in (obj.override_conditional_write or ()):
                guard = f"_guard_{line.var}"
                block.symbols[guard] = ir.Ref(self.array(condition), obj.codeobj.variable_indices[line.var])
            value = ast.parse(text.strip(), mode="eval").body
            block.statements.append(ir.Statement(line.var, value, line.scalar, guard))
        if block.kind == "threshold" and obj.template_kwds["_uses_refractory"]:
            block.statements.append(ir.Statement("not_refractory", ast.Constant(False), guard="_cond"))
            block.statements.append(ir.Statement("lastspike", ast.Name("t"), guard="_cond"))
        if block.kind == "sum":
            total = obj.target_varname
            value = ast.parse(f"{total} + _synaptic_var", mode="eval").body
            block.statements.append(ir.Statement(total, value))
        pending = [name for line in block.statements for name in (line.target, *line.reads)]
        if block.kind == "generator":
            pending += ["_timebins", "neuron_index", "_period_bins", "_lastindex"]
        while pending:
            name = pending.pop()
            if name not in block.symbols and (symbol := self._symbol(obj, name)) is not None:
                block.symbols[name] = symbol
                if isinstance(symbol, ir.Ref) and symbol.index not in (ir.OWN, ir.SHARED):
                    pending.append(symbol.index)

    def _block(self, obj: Any) -> ir.Block:
        block = ir.Block(obj.name, KINDS[obj.template], self._every(obj.clock, obj.name), [], {})
        self._statements(obj, block)
        group = obj.source if block.kind in ("spikes", "rate", "state") else obj.group
        if isinstance(group, b2.Synapses):
            block.projection = self._projection(group)
        else:
            block.cells = _cells(group)
        if block.kind in ("threshold", "reset", "spikes"):
            block.events = self.events(group, f"_{obj.event}space")
        elif block.kind in ("generator", "rate"):
            block.events = self.events(group)
        elif block.kind == "pathway":
            block.events, block.cells = self.events(obj.source, obj.eventspace_name), _cells(obj.source)
            block.side = ir.PRE if obj.prepost == "pre" else ir.POST
            delays, dt = obj._delays.get_value, float(obj.clock.dt_)
            block.delays = lambda: (np.atleast_1d(delays()) / dt + 0.5).astype(np.int64)
            block.queue = _queue(obj)
        elif block.kind == "sum":
            block.cells = _cells(obj.target)
            block.side = ir.POST if obj.target_varname.endswith("_post") else ir.PRE
        if isinstance(obj, MONITORS):
            self._monitor(obj, block)
        self._check_indices(block)
        return block

    def _monitor(self, monitor: Any, block: ir.Block) -> None:
        names = sorted(getattr(monitor, "record_variables", ["rate"]))
        columns = {name: np.dtype(monitor.variables[name].dtype) for name in names}
        indices = np.array(values(monitor, "_indices")) if block.kind == "state" else None
        if block.kind == "spikes":
            block.symbols["_count"] = ir.Ref(self.array(monitor.variables["count"]), ir.OWN)
        else:
            block.symbols["_time"] = ir.Clock(block.every, float(monitor.clock.dt_))
        block.recorder = ir.Recorder(
            columns, lambda: monitor.active, lambda count, data: _append(monitor, count, data), indices
        )

    def _check_indices(self, block: ir.Block) -> None:
        for ref in block.refs(list(block.symbols)):
            if ref.array.projection and (ref.array.projection is not block.projection or ref.index != ir.OWN):
                raise refuse(f"a link to the synaptic variable {ref.array.name}", block.name)
        if block.projection:
            return
        for line in block.statements:
            for ref in block.refs([line.target]):
                direct = (
                    line.scalar or ref.index == ir.OWN or isinstance(block.symbols.get(ref.index), ir.Offset)
                )
                if not direct:
                    raise refuse(f"a write to the linked variable {line.target}", block.name)
        if block.entangled:
            raise refuse("code that changes a variable and reads it from other cells by a link", block.name)
