"""Tables that lead from a spike to its synapses.

Dense projections are stored in *tiles*: the synapses from one cell onto 16 neighbouring cells, with a mask of
those that exist. A spike then updates a tile at a time. Sparse projections are stored synapse by synapse.
A sum over many neighbouring cells, such as the gates of a pool, is taken 16 cells at a time.
"""

from dataclasses import dataclass

import numpy as np

from crosslevel.circuits.engine.program import OWN, POST, PRE, SHARED, Block, Projection
from crosslevel.core.errors import InputError

WIDTH = 16
WORD = 64
LEAST_FILL = 2  # synapses a tile, below which tiles cost more than they save


@dataclass(frozen=True)
class Layout:
    """Where each synapse is stored (`slots`), and each tile's source, first target and mask."""

    slots: np.ndarray
    size: int
    tiles: np.ndarray


def _tile_keys(projection: Projection) -> np.ndarray:
    return (projection.pre().astype(np.int64) << 32) + projection.post()


def can_tile(projection: Projection, strict: bool = True) -> bool:
    """Return whether no pair of cells is joined twice and, if `strict`, tiles would be worth their space."""
    keys = np.sort(_tile_keys(projection))
    tiles = 1 + np.count_nonzero(np.diff(keys // WIDTH))
    return bool(np.all(np.diff(keys)) and (not strict or len(keys) >= LEAST_FILL * tiles))


def suits_tiles(block: Block) -> bool:
    """Return whether a block of synaptic code gives the same result when run a tile at a time."""
    if block.kind == "state" or block.entangled or block.side != (POST if block.kind == "sum" else PRE):
        return False
    if block.delays and len(np.unique(block.delays())) > 1:
        return False
    return all(ref.index in (OWN, POST) or ref.array.shared for ref in block.written)


def runs(projection: Projection) -> np.ndarray:
    """Return a row for each stretch of neighbouring cells that reach one target: target, start and stop."""
    keys = np.sort((projection.post().astype(np.int64) << 32) + projection.pre())
    starts = np.flatnonzero(np.diff(keys, prepend=-2) != 1)
    first, lengths = keys[starts] & 0xFFFFFFFF, np.diff(starts, append=len(keys))
    return np.column_stack([keys[starts] >> 32, first, first + lengths]).astype(np.int32)


def suits_runs(block: Block) -> bool:
    """Return whether a block sums something of the cells alone, over long `runs` of them."""
    if block.kind != "sum" or block.side != POST or block.entangled:
        return False
    assert block.projection
    read = block.refs([name for line in block.statements for name in line.reads])
    long = len(block.projection.pre()) >= WIDTH * len(runs(block.projection))
    return long and all(ref.index in (PRE, POST, SHARED) for ref in read)


def is_copy(block: Block) -> bool:
    """Return whether a block is a sum in which every target has exactly one term."""
    if block.kind != "sum" or block.side != POST or block.entangled:
        return False
    assert block.projection
    return np.array_equal(np.sort(block.projection.post()), block.cells)


def lay_out(projection: Projection, tiled: bool) -> Layout:
    """Return the storage of a projection's synapses."""
    keys = _tile_keys(projection)
    if not tiled:
        slots = np.empty(len(keys), np.int64)
        slots[np.argsort(projection.pre(), kind="stable")] = np.arange(len(keys))
        return Layout(slots, len(keys), np.empty((0, 3), np.int32))
    firsts, tile = np.unique(keys // WIDTH * WIDTH, return_inverse=True)
    lane = keys % WIDTH
    masks = np.bincount(tile, 1 << lane, len(firsts))
    tiles = np.column_stack([firsts >> 32, firsts & 0xFFFFFFFF, masks]).astype(np.int32)
    return Layout(tile * WIDTH + lane, len(tiles) * WIDTH, tiles)


def words(cells: range) -> range:
    """Return the 64-bit words that hold the spikes of some cells."""
    return range(cells.start // WORD, -(-cells.stop // WORD))


def routes(block: Block, layout: Layout, tiled: bool) -> dict[str, np.ndarray]:
    """Return a pathway's distinct delays, longest first, and where each delay's and cell's entries start.

    The entries are the tiles themselves, or else ``order``, which lists slots.
    """
    assert block.projection and block.delays
    span = words(block.cells)
    cells = block.projection.pre() if block.side == PRE else block.projection.post()
    negated, delay = np.unique(-block.delays(), return_inverse=True)
    if len(negated) and negated[-1] > 0:
        raise InputError(f"{block.name!r} has a negative delay.")
    rows = (layout.tiles[:, 0] if tiled else delay * len(span) * WORD + cells) - span.start * WORD
    counts = np.bincount(rows, minlength=len(negated) * len(span) * WORD)
    tables = {"delays": -negated, "rows": np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)}
    return (
        tables
        if tiled
        else {**tables, "order": layout.slots[np.argsort(rows, kind="stable")].astype(np.int32)}
    )
