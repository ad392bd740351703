"""Spikes on their way when a run ends: the engine keeps them by cell and age, Brian2 by synapse and arrival.

Between runs they live in Brian2's own queues, so `store`, `restore`, `network.run` and any other `Simulator`
all find them. A *history* says which cells of a group fired, shape (ages, cells), newest first.
"""

import numpy as np

from crosslevel.circuits.engine.program import PRE, Block, Program


def _wiring(program: Program, pathway: Block) -> tuple[np.ndarray, np.ndarray, int]:
    """Return each synapse's cell, the age at which it delivers next step, and the youngest age queued."""
    assert pathway.projection and pathway.delays
    cells = pathway.projection.pre() if pathway.side == PRE else pathway.projection.post()
    earlier = program.blocks[: program.blocks.index(pathway)]
    lag = not any(b.events is pathway.events and b.kind in ("threshold", "generator") for b in earlier)
    return cells, np.broadcast_to(pathway.delays(), cells.shape) - 1 + lag, int(lag)


def to_queue(program: Program, pathway: Block, history: np.ndarray) -> list[list[int]]:
    """Return, for each step to come, the synapses at which a spike arrives, in Brian2's order."""
    cells, due, youngest = _wiring(program, pathway)
    queue: list[list[int]] = [[] for _ in range(due.max(initial=0) + 2)]
    busy = np.flatnonzero(np.asarray(history.any(axis=0))[cells])
    busy = busy[np.argsort(cells[busy], kind="stable")]
    cells, due = cells[busy], due[busy]
    for age in reversed(range(youngest, min(len(history), len(queue)))):
        flying = history[age, cells] & (due >= age)
        for wait in np.unique(due[flying] - age):
            queue[wait] += busy[flying & (due == age + wait)].tolist()
    return queue


def from_queues(program: Program, pathways: list[Block], history: np.ndarray) -> Block | None:
    """Add the pathways' queued spikes to their group's history. Return any that no history explains."""
    queues = {pathway: pathway.queue.read() for pathway in pathways if pathway.queue}
    for pathway, queue in queues.items():
        cells, due, _ = _wiring(program, pathway)
        for wait, synapses in enumerate(queue):
            ages = due[synapses] - wait
            if np.any(ages < 0):
                return pathway
            history[ages, cells[synapses]] = True
    for pathway, queue in queues.items() if history.any() else ():
        if _listed(to_queue(program, pathway, history)) != _listed(queue):
            return pathway
    return None


def _listed(queue: list[list[int]]) -> dict[int, list[int]]:
    return {wait: synapses for wait, synapses in enumerate(queue) if synapses}
