"""A network as the engine sees it: a schedule of blocks of statements over arrays. Free of Brian2."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

OWN, SHARED, PRE, POST = "_idx", "0", "_presynaptic_idx", "_postsynaptic_idx"


@dataclass(eq=False)
class Array:
    """A state variable. `values` returns the network's own, writable storage."""

    name: str
    values: Callable[[], np.ndarray]
    shared: bool = False
    is_time: bool = False
    projection: Projection | None = None  # set if there is one value for each synapse


@dataclass(eq=False)
class Projection:
    """The synapses of one `Synapses` object. Cell indices count from the start of the parent group."""

    name: str
    pre: Callable[[], np.ndarray]
    post: Callable[[], np.ndarray]


@dataclass(eq=False)
class Events:
    """The spikes, or custom events, of one group."""

    name: str
    size: int


@dataclass(frozen=True)
class Queue:
    """A pathway's spikes in transit, as the synapses that they reach in each step to come."""

    read: Callable[[], list[list[int]]]
    write: Callable[[list[list[int]]], None]


@dataclass(frozen=True)
class Ref:
    """An array, read at an index: `OWN`, `SHARED`, or the name of another symbol."""

    array: Array
    index: str


@dataclass(frozen=True)
class Offset:
    """The index of a subgroup's cell in its parent."""

    start: int


@dataclass(frozen=True)
class Clock:
    """The time, or with `dt` None the step count, of a clock that ticks every `every` steps."""

    every: int
    dt: float | None


@dataclass(frozen=True, eq=False)
class Timed:
    """A `TimedArray`. A time is rounded to `ticks` parts of a row, each `tick` seconds long."""

    values: np.ndarray
    tick: float
    ticks: int


@dataclass(frozen=True)
class Binomial:
    """The spike count of a `PoissonInput`."""

    n: int
    p: float


Symbol = bool | int | float | Ref | Offset | Clock | Timed | Binomial


@dataclass(frozen=True)
class Statement:
    """``target = value``, done only where the symbol `guard` is true."""

    target: str
    value: ast.expr
    scalar: bool = False
    guard: str | None = None

    @property
    def reads(self) -> list[str]:
        """The names in `value`."""
        return [node.id for node in ast.walk(self.value) if isinstance(node, ast.Name)]


@dataclass(eq=False)
class Recorder:
    """A monitor's side of a block. `append` hands it a count of samples and their columns."""

    columns: Mapping[str, np.dtype]
    active: Callable[[], bool]
    append: Callable[[int, Mapping[str, np.ndarray]], None]
    indices: np.ndarray | None = None


Kind = Literal["update", "threshold", "reset", "pathway", "sum", "generator", "spikes", "rate", "state"]


@dataclass(eq=False)
class Block:
    """One scheduled object.

    `cells` is the range that it loops over, listens to or sums into; `side` is the end of a synapse at which
    it listens or sums. Names in `statements` that `symbols` lacks are temporaries or built-in functions.
    """

    name: str
    kind: Kind
    every: int
    statements: list[Statement]
    symbols: dict[str, Symbol]
    cells: range = range(0)
    events: Events | None = None
    projection: Projection | None = None
    side: str = PRE
    delays: Callable[[], np.ndarray] | None = None  # in ticks of the block's clock
    queue: Queue | None = None
    recorder: Recorder | None = None

    def refs(self, names: list[str]) -> Iterator[Ref]:
        """Yield the arrays among `names`."""
        return (symbol for name in names if isinstance(symbol := self.symbols.get(name), Ref))

    @property
    def written(self) -> list[Ref]:
        """The arrays that the block writes."""
        return list(self.refs([statement.target for statement in self.statements]))

    @property
    def entangled(self) -> bool:
        """Whether an array that is written at one index is also used at another."""
        used = [*self.written, *self.refs([name for s in self.statements for name in s.reads])]
        return any(a.array is b.array and a.index != b.index for a in self.written for b in used)


@dataclass(eq=False)
class Program:
    """The blocks in the order of the schedule; `dt` is the shortest time step, in seconds."""

    dt: float
    blocks: list[Block] = field(default_factory=list)
