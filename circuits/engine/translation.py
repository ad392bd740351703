"""Turn one block's statements into lines of a Numba kernel.

A kernel takes the address of its argument table. Every address, size and constant comes from that table, so
blocks with the same equations share one compiled kernel and new values compile nothing.
"""

import ast
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import binom

from crosslevel.circuits.engine import program as ir
from crosslevel.circuits.engine.expressions import NUMPY, RANDOM, Elementwise, copy, evaluate
from crosslevel.circuits.engine.precision import carries_time

RENAMED = {"int": "integer", "abs": "fabs"}
RESULTS = ("_cond", "_to_record_", "_synaptic_var")  # temporaries that the loop around a block reads
FLOAT32_RANGE = (1e-28, 1e28)

Argument = int | float | np.ndarray | Hashable
"""A number, a table, or the key of something in `Memory`."""


@dataclass(frozen=True)
class Index:
    """An index expression: one place (``plain``), the first of 16 (``run``) or lanes of places (``any``)."""

    code: str
    form: str = "plain"


@dataclass
class Loop:
    """What the loop around a block provides: its indices, and which lanes are real (`mask`)."""

    indices: Mapping[str, Index]
    mask: str | None = None
    whole: bool = False  # it visits each of `n` cells once, so draws are reserved before it
    lanes: bool = field(init=False)

    def __post_init__(self) -> None:
        self.lanes = self.indices[ir.OWN].form == "run"


class Translator:
    """Collects a kernel's arguments, its lines before the loop (`setup`) and those inside it (`body`).

    Parameters
    ----------
    block : Block
    storage : callable
        Gives the dtype in which an array is kept.
    real : dtype
        The simulation's floating-point type.
    """

    def __init__(self, block: ir.Block, storage: Callable[[ir.Array], np.dtype], real: np.dtype) -> None:
        self.block, self.storage, self.real = block, storage, real
        self.arguments: list[Argument] = []
        self.setup: list[str] = []
        self.body: list[str] = []
        self._names: dict[Hashable, str] = {}
        self._constants = {name: s for name, s in block.symbols.items() if isinstance(s, int | float)}
        self._times: set[str] = set()
        self._plain: set[str] = set()  # locals that hold one float64 for all lanes
        self._draws: dict[str, int] = {}
        self._lines, self._loop = self.setup, Loop({ir.OWN: Index("0")})
        self._out_of_range = False
        self._single = False

    def argument(self, value: Argument, hint: str, dtype: Any = None) -> str:
        """Return the local that holds a number, or with `dtype` a pointer, from the argument table."""
        name, slot = self._fresh(hint), len(self.arguments)
        self.arguments.append(value)
        code = f"reals[{slot}]" if isinstance(value, float) else f"table[{slot}]"
        code = f"at_{np.dtype(dtype).name}({code})" if dtype else code
        self.setup.append(f"{name} = {code}" + " != 0" * isinstance(value, bool))
        return name

    def pointer(self, array: ir.Array) -> str:
        """Return the local that points to an array."""
        if array not in self._names:
            self._names[array] = self.argument(array, f"{array.name}_at", self.storage(array))
        return self._names[array]

    def clock(self, clock: ir.Clock) -> str:
        """Return the local that holds a clock's time or step. Between its ticks that is the next tick."""
        if clock not in self._names:
            code = "step" if clock.every == 1 else f"-(-step // {self.argument(clock.every, 'every')})"
            scale = "" if clock.dt is None else f" * {self.argument(clock.dt, 'dt')}"
            self._names[clock] = self._fresh("t")
            self.setup.append(f"{self._names[clock]} = {code}{scale}")
        return self._names[clock]

    def local(self, name: str) -> str:
        """Return the local that holds a variable or temporary."""
        symbol = self.block.symbols.get(name)
        if isinstance(symbol, ir.Clock):
            return self.clock(symbol)
        if isinstance(symbol, ir.Ref):
            return self._read(symbol)
        return self._names[name]

    def translate(self, loop: Loop) -> None:
        """Fill `setup` and `body`."""
        statements = self._fold()
        self._write([line for line in statements if line.scalar])
        self._lines, self._loop = self.body, loop
        slow = any(
            self.storage(ref.array) == np.float64 and not (ref.array.is_time or ref.array.shared)
            for ref in self.block.written
        )
        self._single = loop.lanes and self.real == np.float32 and not (slow or self._out_of_range)
        self._write([line for line in statements if not line.scalar])
        for kind, sites in self._draws.items():
            if loop.whole:
                self.setup.append(f"{kind}_start = {self._reserve(kind, f'{sites} * n')}")

    def _fresh(self, hint: str) -> str:
        """Return an unused local. Long hints hold Brian2's automatic names, which change between builds."""
        name = f"{hint.strip('_') if len(hint) < 20 else 'x'}_{len(self._names)}"
        self._names[name, None] = name
        return name

    def _fold(self) -> list[ir.Statement]:
        """Work out, in float64, every part of the statements that depends on constants alone."""
        translator, targets = self, [line.target for line in self.block.statements]

        class Fold(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> Any:
                names = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
                is_function = isinstance(node, ast.Name) and node.id in NUMPY
                if not isinstance(node, ast.expr) or is_function or names - {*translator._constants, *NUMPY}:
                    return self.generic_visit(node)
                value = np.asarray(evaluate(node, translator._constants)).item()
                if isinstance(value, float) and value and np.isfinite(value):
                    translator._out_of_range |= not FLOAT32_RANGE[0] < abs(value) < FLOAT32_RANGE[1]
                return ast.Constant(value) if names or isinstance(value, float) else _Literal(value)

        kept = []
        for line in self.block.statements:
            value = Fold().visit(copy(line.value))
            temporary = line.target not in self.block.symbols and targets.count(line.target) == 1
            if isinstance(value, ast.Constant) and temporary and not line.target.startswith(RESULTS):
                self._constants[line.target] = value.value  # type: ignore[assignment]
            else:
                kept.append(ir.Statement(line.target, value, line.scalar, line.guard))
        return kept

    def _write(self, statements: list[ir.Statement]) -> None:
        stored: dict[ir.Ref, str] = {}
        for line in statements:
            code = self._expression(Elementwise().visit(line.value))
            symbol = self.block.symbols.get(line.target)
            if line.guard:
                code = f"where({self.local(line.guard)}, {code}, {self.local(line.target)})"
            key: Hashable = symbol if isinstance(symbol, ir.Ref) else line.target
            name = self._names[key] = self._fresh(line.target)
            if isinstance(symbol, ir.Ref):
                kind = self.storage(symbol.array).kind
                code = {"u": f"boolean({code})", "i": f"i64({code})"}.get(kind, code)
                stored[symbol] = name
            self._lines.append(f"{name} = {code}")
            if carries_time(self.block, line.value, self._times):
                self._times.add(line.target)
            elif line.scalar and self._is_real(line.value):
                self._plain.add(name)
        for ref, name in stored.items():
            self._store(ref, name)

    def _is_real(self, tree: ast.expr) -> bool:
        """Return whether a scalar expression may be a fraction."""
        if isinstance(tree, ast.Compare | ast.BoolOp):
            return False
        if isinstance(tree, ast.Call):
            return ast.unparse(tree.func) not in ("int", "negate", "timestep")
        if isinstance(tree, ast.Constant):
            return isinstance(tree.value, float)
        if isinstance(tree, ast.Name):
            return self.local(tree.id) in self._plain
        divides = isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Div)
        return divides or any(self._is_real(n) for n in ast.iter_child_nodes(tree) if isinstance(n, ast.expr))

    def _index(self, name: str) -> Index:
        if name == ir.SHARED:
            return Index("0")
        if name in self._loop.indices:
            return self._loop.indices[name]
        symbol = self.block.symbols[name]
        if isinstance(symbol, ir.Offset):
            if symbol not in self._names:
                self._names[symbol] = self.argument(symbol.start, "offset")
            own = self._loop.indices[ir.OWN]
            return Index(f"{own.code} + {self._names[symbol]}", own.form)
        assert isinstance(symbol, ir.Ref)
        return Index(self._read(symbol), "plain" if self._index(symbol.index).form == "plain" else "any")

    def _fetch(self, ref: ir.Ref) -> str:
        pointer, index = self.pointer(ref.array), self._index(ref.index)
        return f"{pointer}[{index.code}]" if index.form == "plain" else f"load({pointer}, {index.code})"

    def _read(self, ref: ir.Ref) -> str:
        if ref not in self._names:
            code, dtype = self._fetch(ref), self.storage(ref.array)
            name = self._names[ref] = self._fresh(ref.array.name)
            if dtype.kind == "u":
                code = f"boolean({code})"
            elif dtype == np.float32 and not self._single:
                code = f"f64({code})"
            if ref.array.shared and dtype.kind == "f" and not ref.array.is_time:
                self._plain.add(name)
            (self.setup if ref.array.shared else self._lines).append(f"{name} = {code}")
        return self._names[ref]

    def _store(self, ref: ir.Ref, code: str) -> None:
        pointer, index = self.pointer(ref.array), self._index(ref.index)
        if index.form == "plain":
            self._lines.append(f"{pointer}[{index.code}] = {code}")
        else:
            old = f"load(disguised({pointer}), {index.code})"
            masked = f"where({self._loop.mask}, {code}, {old})" if self._loop.mask else code
            self._lines.append(f"store({pointer}, {index.code}, {masked})")

    def _narrow(self, code: str) -> str:
        return f"f32({code})" if self._single else code

    def _expression(self, node: ast.expr) -> str:
        if isinstance(node, _Literal):
            return f"({node.value!r})"
        if isinstance(node, ast.Constant):
            name = self.argument(node.value, "c")
            return self._narrow(name) if isinstance(node.value, float) else name
        if isinstance(node, ast.Name):
            name = self.local(node.id)
            return self._narrow(name) if name in self._plain else name
        if isinstance(node, ast.Call):
            return self._call(ast.unparse(node.func), node.args)
        if isinstance(node, ast.UnaryOp):
            return f"(-{self._expression(node.operand)})"
        match node:  # the end of a refractory period
            case ast.Compare(
                ast.Call(ast.Name("timestep"), [ast.BinOp(now, ast.Sub(), since), dt]), [ast.GtE()], [steps]
            ):
                return f"have_passed({', '.join(self._in_float64([steps, dt, since, now]))})"
        if isinstance(node, ast.Compare):
            left, right = self._expression(node.left), self._expression(node.comparators[0])
            return f"({ast.unparse(ast.Compare(ast.Name(left), node.ops, [ast.Name(right)]))})"
        assert isinstance(node, ast.BinOp)
        left = self._expression(node.left)
        if isinstance(node.op, ast.Pow):
            power = node.right.value if isinstance(node.right, ast.Constant) else None
            if power in (2, 3, 4):
                base = self._fresh("base")
                self._lines.append(f"{base} = {left}")
                return f"({' * '.join([base] * int(power))})"  # type: ignore[arg-type]
            left = f"({left} * {self._narrow('1.0')})"  # integers have no negative powers
        return f"({ast.unparse(ast.BinOp(ast.Name(left), node.op, ast.Name(self._expression(node.right))))})"

    def _in_float64(self, nodes: list[ast.expr]) -> list[str]:
        single, self._single = self._single, False
        codes = [self._expression(node) for node in nodes]
        self._single = single
        return codes

    def _call(self, function: str, arguments: list[ast.expr]) -> str:
        symbol = self.block.symbols.get(function)
        if function in RANDOM:
            return self._draw(function)
        if isinstance(symbol, ir.Binomial):
            return self._binomial(symbol)
        exact = symbol or function == "timestep"
        codes = self._in_float64(arguments) if exact else [self._expression(node) for node in arguments]
        if not isinstance(symbol, ir.Timed):
            return f"{RENAMED.get(function, function)}({', '.join(codes)})"
        table = symbol.values.reshape(len(symbol.values), -1)
        settings = [self.argument(number, "timed") for number in (*table.shape, symbol.tick, symbol.ticks)]
        codes = [self.argument(table, "values", np.float64), *settings, *codes, "0"][:7]
        return self._narrow(f"timed({', '.join(codes)})")

    def _binomial(self, symbol: ir.Binomial) -> str:
        """Draw a `PoissonInput`'s count. Like Brian2, use a Gaussian when both outcomes are common."""
        mean = symbol.n * symbol.p
        if min(mean, symbol.n - mean) > 5:
            moments = (self._expression(ast.Constant(x)) for x in (mean, (mean * (1 - symbol.p)) ** 0.5))
            return "({} + {} * {})".format(*moments, self._draw("randn"))
        first, last = (int(binom.ppf(tail, symbol.n, symbol.p)) for tail in (1e-8, 1 - 1e-8))
        cumulative = binom.cdf(np.arange(first, last), symbol.n, symbol.p).astype(self.real)
        table = self.argument(cumulative, "cumulative", self.real)
        terms, start = self.argument(len(cumulative), "terms"), self.argument(first, "first")
        return f"binomial({self._draw('rand')}, {table}, {terms}, {start})"

    def _pool(self, kind: str) -> str:
        if kind not in self._names:
            self._names[kind] = self.argument((kind, "header"), f"{kind}_header", np.int64)
            self.setup.append(f"{kind}_pool = at_{self.real.name}({self._names[kind]}[4])")
        return f"{kind}_pool"

    def _reserve(self, kind: str, count: str) -> str:
        pool = self._pool(kind)
        return f"reserve({self._names[kind]}, {pool}, {count}, {kind == 'randn'})"

    def _draw(self, kind: str) -> str:
        """Draw noise. A loop over cells takes it in the order in which Brian2's NumPy target would."""
        pool, name = self._pool(kind), self._fresh(kind)
        if self._loop.whole:
            site = self._draws.get(kind, 0)
            self._draws[kind] = site + 1
            code = f"load({pool}, {kind}_start + {site} * n + k)"
        elif self._loop.lanes:
            code = f"load({pool}, {self._reserve(kind, 'WIDTH')})"
        else:
            code = f"{pool}[{self._reserve(kind, '1')}]"
        self._lines.append(f"{name} = {code if self._single else f'f64({code})'}")
        return name


class _Literal(ast.Constant):
    """A whole number or truth value that was written in the equations, and stays in the kernel's source."""
