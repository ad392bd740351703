"""Which variables float32 would get wrong: times, sums that never decay, and slow dynamics."""

import ast
from typing import Any

import numpy as np

from crosslevel.circuits.engine.expressions import evaluate
from crosslevel.circuits.engine.program import Array, Binomial, Block, Clock, Program, Ref, Timed

SLOWEST_DECAY = 5e-4  # share forgotten each step; rounding then adds up to at most 1e-4 of the value


def carries_time(block: Block, tree: ast.AST, times: set[str]) -> bool:
    """Return whether an expression depends on the clock, or on `times`, other than through a `TimedArray`."""
    if isinstance(tree, ast.Name):
        return tree.id in times or isinstance(block.symbols.get(tree.id), Clock)
    if isinstance(tree, ast.Call) and isinstance(block.symbols.get(ast.unparse(tree.func)), Timed):
        return False
    return any(carries_time(block, child, times) for child in ast.iter_child_nodes(tree))


def needs_float64(program: Program) -> set[Array]:
    """Return the arrays that stay in float64 when the rest is float32."""
    timing, accumulating, forgetful = set(), set(), set()
    for block in program.blocks:
        times: set[str] = set()
        sources: dict[str, set[str]] = {}
        for line in block.statements:
            sources[line.target] = {source for name in line.reads for source in sources.get(name, {name})}
            if carries_time(block, line.value, times):
                times.add(line.target)
                timing |= {ref.array for ref in block.refs([line.target, *line.reads]) if ref.array.is_time}
        for name, origin in sources.items():
            ref = block.symbols.get(name)
            real = isinstance(ref, Ref) and ref.array.values().dtype.kind == "f"
            if isinstance(ref, Ref) and real and name in origin and block.kind != "sum":
                accumulating.add(ref.array)
                if block.kind == "update" and _forgets(block, name):
                    forgetful.add(ref.array)
    return timing | (accumulating - forgetful)


def _forgets(block: Block, name: str) -> bool:
    """Return whether one step, at the smallest and largest present values, shrinks a nudge to `name`."""
    state: dict[str, Any] = {"rand": lambda: 0.5, "randn": lambda: 0.0}
    for key, symbol in block.symbols.items():
        if isinstance(symbol, Ref):
            values = np.atleast_1d(symbol.array.values())
            if not values.size:
                return False
            state[key] = np.ones(2, bool) if values.dtype == bool else np.array([values.min(), values.max()])
        elif isinstance(symbol, Timed | Binomial):
            state[key] = lambda *_: 0.0
        else:
            state[key] = 1e6 if isinstance(symbol, Clock) else symbol  # long after any spike
    nudge = 1e-6 * np.abs(state[name]) + 1e-12
    after = []
    for start in (state, {**state, name: state[name] + nudge}):
        known = dict(start)
        for line in block.statements:
            known[line.target] = evaluate(line.value, known)
        after.append(np.asarray(known[name], float))
    with np.errstate(all="ignore"):
        return bool(np.all(np.abs((after[1] - after[0]) / nudge) < 1 - SLOWEST_DECAY))
