"""The arrays that a compiled program works on, and the table of their addresses."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from crosslevel.circuits.engine import program as ir
from crosslevel.circuits.engine import transit
from crosslevel.circuits.engine.wiring import (
    WIDTH,
    WORD,
    Layout,
    can_tile,
    is_copy,
    lay_out,
    routes,
    runs,
    suits_tiles,
)
from crosslevel.core.errors import UnsupportedError

if TYPE_CHECKING:
    from crosslevel.circuits.engine.kernels import Plan

BATCH = 1024  # draws made at a time
BUFFER = 1 << 16  # values that a monitor gathers before Python takes them


def aligned(values: Any, dtype: Any = None) -> np.ndarray:
    """Return a flat copy that starts on a cache line and has zeros after its end, for spare lanes."""
    values = np.asarray(values, dtype).ravel()
    room = np.zeros(values.nbytes + 64 + 2 * WIDTH * values.itemsize, np.uint8)
    start = -room.ctypes.data % 64
    view = room[start:][: max(values.nbytes, values.itemsize)].view(values.dtype)
    view[: len(values)] = values
    return view


class Pool:
    """Uniform or Gaussian draws; see `noise` for the header."""

    def __init__(self, real: np.dtype, seeds: np.random.SeedSequence, given: np.ndarray | None) -> None:
        self.given = given is not None
        self.state = aligned(seeds.generate_state(4 * WIDTH, np.uint32))
        self.draws = aligned(() if given is None else given, real)
        self.header = aligned([0, 0 if given is None else len(given), 0, self.state.ctypes.data, 0], np.int64)

    def fit(self, count: int) -> None:
        """Make room for `count` draws at once."""
        missing = max(count, BATCH) - len(self.draws)
        if missing > 0:
            self.draws = aligned(np.pad(self.draws, (0, missing)))
        self.header[4] = self.draws.ctypes.data


class Memory:
    """Everything that `plan.arguments` names, by key, with the `table` that holds the addresses."""

    def __init__(self, program: ir.Program, plan: Plan) -> None:
        self.program, self.plan = program, plan
        self.items: dict[Hashable, Any] = {("control", None): aligned([0, 0], np.int64)}
        self.layouts: dict[ir.Projection, Layout] = {}
        self.monitors = [block for block in program.blocks if block.recorder]
        self.rings = {
            block.events: [b for b in program.blocks if b.queue and b.events is block.events]
            for block in program.blocks
            if block.events
        }
        self.written = {ref.array for block in program.blocks for ref in block.written}
        self.written |= {ref.array for b in program.blocks for ref in b.refs(["_count", "_lastindex"])}
        self._synaptic = [block for block in program.blocks if block.projection]
        self._wired: dict[ir.Block, list[np.ndarray]] = {}
        for block in self.monitors:
            self._make_buffers(block)

    def wire(self) -> bool:
        """Rebuild the tables of changed projections. Return False if the plan no longer suits them."""
        changed = set()
        for block in self._synaptic:
            assert block.projection
            now = [
                block.projection.pre(),
                block.projection.post(),
                *([block.delays()] if block.delays else []),
            ]
            if block not in self._wired or not all(map(np.array_equal, now, self._wired[block], strict=True)):
                self._wired[block] = [array.copy() for array in now]
                changed.add(block.projection)
        for projection in changed:
            blocks = [block for block in self._synaptic if block.projection is projection]
            tiled = [block for block in blocks if block in self.plan.tiled]
            if tiled and not (all(map(suits_tiles, tiled)) and can_tile(projection, strict=False)):
                return False
            if not all(is_copy(block) for block in blocks if block in self.plan.copies):
                return False
            layout = self.layouts[projection] = lay_out(projection, bool(tiled))
            self._add(projection, tiles=layout.tiles, slots=layout.slots.astype(np.int32))
            self.items[projection, "n_tiles"] = len(layout.tiles)
            self.items[projection, "n_slots"] = len(layout.slots)
            for block in blocks:
                if block.kind == "pathway":
                    tables = routes(block, layout, block in tiled)
                    self._add(block, **tables)
                    self.items[block, "n_delays"] = len(tables["delays"])
                elif block in self.plan.pooled:
                    self._add(block, runs=(table := runs(projection)))
                    self.items[block, "n_runs"] = len(table)
                elif block.recorder:
                    self.items[block, "@indices"] = aligned(layout.slots[block.recorder.indices], np.int32)
        return True

    def load(self, pools: Mapping[str, Pool]) -> None:
        """Copy the network's state in, and fill the table."""
        for array, dtype in self.plan.storage.items():
            values = array.values()
            if array.projection:
                layout = self.layouts[array.projection]
                values, given = np.zeros(layout.size, dtype), values
                values[layout.slots] = given
            self.items[array], self.items[array, "size"] = aligned(values, dtype), values.size
        for kind, pool in pools.items():
            pool.fit(self.plan.largest_draw)
            self.items[kind, "header"] = pool.header
        for events, pathways in self.rings.items():
            self._make_ring(events, pathways)
        for block in self.monitors:
            assert block.recorder
            self.items[block, "@header"][0] = block.recorder.active()
        self._tables = [aligned(a) if isinstance(a, np.ndarray) else a for a in self.plan.arguments]
        self.table = aligned([self._entry(argument) for argument in self._tables], np.int64)

    def read(self, array: ir.Array) -> np.ndarray:
        """Return an array's values in the network's order."""
        stored = self.items[array][: self.items[array, "size"]]
        return stored[self.layouts[array.projection].slots] if array.projection else stored

    def write(self, array: ir.Array, values: Any) -> None:
        """Set an array's values, given in the network's order."""
        self.items[array][self.layouts[array.projection].slots if array.projection else ...] = values

    def save(self) -> None:
        """Hand the network its recordings, variables and spikes in transit."""
        self.drain()
        for array in self.written:
            array.values()[...] = self.read(array)
        for events, pathways in self.rings.items():
            step, _, _, last_age, _ = self.items[events, "header"]
            words = self.items[events, "bits"].reshape(last_age + 1, -1)[
                (step - np.arange(last_age + 1)) & last_age
            ]
            history = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").astype(bool)
            for pathway in pathways:
                assert pathway.queue
                pathway.queue.write(transit.to_queue(self.program, pathway, history))

    def drain(self) -> None:
        """Hand the monitors what has been recorded."""
        for block in self.monitors:
            assert block.recorder
            header, indices = self.items[block, "@header"], block.recorder.indices
            if count := int(header[1]):
                shape = (count,) if indices is None else (count, len(indices))
                data = {
                    n: self.items[block, n][: np.prod(shape)].reshape(shape) for n in block.recorder.columns
                }
                if block.kind != "spikes":
                    data["t"] = self.items[block, "t"][:count]
                block.recorder.append(count, data)
                header[1] = 0

    def _add(self, owner: Hashable, **tables: np.ndarray) -> None:
        self.items.update({(owner, name): aligned(table) for name, table in tables.items()})

    def _entry(self, argument: Any) -> int:
        if isinstance(argument, float):
            return int(np.float64(argument).view(np.int64))
        item = argument if isinstance(argument, int | np.ndarray) else self.items[argument]
        return item.ctypes.data if isinstance(item, np.ndarray) else int(item)

    def _make_buffers(self, block: ir.Block) -> None:
        assert block.recorder
        indices = block.recorder.indices
        width = 1 if indices is None else max(len(indices), 1)
        limit = -(-BUFFER // width) if block.recorder.columns or indices is not None else 1 << 62
        if block.recorder.columns or indices is not None:
            size = limit * width + len(block.cells)
            self._add(block, **{name: np.zeros(size) for name in {*block.recorder.columns, "t"}})
        self.items[block, "@header"] = aligned([0, 0, limit], np.int64)
        if indices is not None:
            self.items[block, "@indices"] = aligned(indices, np.int32)

    def _make_ring(self, events: ir.Events, pathways: list[ir.Block]) -> None:
        depth = 1 << int(max((self.items[b, "delays"][0] for b in pathways), default=0)).bit_length()
        history = np.zeros((depth, -(-events.size // WORD) * WORD), bool)
        if stuck := transit.from_queues(self.program, pathways, history):
            raise UnsupportedError(
                f"The fused engine does not run a change of synapses or delays while spikes are on their way "
                f"(in {stuck.name!r}). Make it before the first run or after restore(), or use Brian2 itself."
            )
        bits = np.packbits(history[-np.arange(depth)], axis=1, bitorder="little").view(np.int64)
        self.items[events, "bits"] = stored = aligned(bits)
        self.items[events, "header"] = aligned([0, 0, bits.shape[1], depth - 1, stored.ctypes.data], np.int64)
