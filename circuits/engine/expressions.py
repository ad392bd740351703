"""Brian2's expressions as syntax trees: their functions, their values in NumPy, and safe rewriting."""

import ast
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import exprel

_SAME_IN_NUMPY = "sin cos tan sinh cosh tanh arcsin arccos arctan exp expm1 log log10 log1p sqrt ceil floor"
NUMPY: dict[str, Any] = {
    **{name: getattr(np, name) for name in [*_SAME_IN_NUMPY.split(), "abs", "sign", "clip"]},
    "exprel": exprel,
    "int": lambda x: np.asarray(x).astype(np.int64),
    "timestep": lambda t, dt: np.asarray((t + 1e-3 * dt) / dt).astype(np.int64),
    "negate": np.logical_not,
}
RANDOM = ("rand", "randn")
BUILT_IN = (*NUMPY, *RANDOM)


def call(function: str, *arguments: ast.expr) -> ast.Call:
    """Return the tree of a function call."""
    return ast.Call(ast.Name(function), list(arguments), [])


class Elementwise(ast.NodeTransformer):
    """Turns ``and``, ``or`` and ``not`` into operations that work on many values at once."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        op = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return reduce(lambda left, right: ast.BinOp(left, op, right), map(self.visit, node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        operand = self.visit(node.operand)
        if isinstance(node.op, ast.Not):
            return call("negate", operand)
        return operand if isinstance(node.op, ast.UAdd) else ast.UnaryOp(node.op, operand)


def copy(tree: ast.expr) -> ast.expr:
    """Return a tree that can be transformed without changing `tree`."""
    return ast.parse(ast.unparse(tree), mode="eval").body


def evaluate(tree: ast.expr, values: Mapping[str, Any]) -> Any:
    """Return the value, in float64, of an expression that Brian2 has checked."""
    with np.errstate(all="ignore"):
        return eval(ast.unparse(Elementwise().visit(copy(tree))), {"__builtins__": {}, **NUMPY}, values)


def _factors(node: ast.expr, above: bool = True) -> list[tuple[ast.expr, bool]]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        return _factors(node.left, above) + _factors(node.right, above == isinstance(node.op, ast.Mult))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return [(ast.Constant(-1), True), *_factors(node.operand, above)]
    return [(node, above)]


class _MergeExponentials(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        exponents, others = [], []
        for factor, above in _factors(node):
            if isinstance(factor, ast.Call) and ast.unparse(factor.func) == "exp":
                exponents.append(factor.args[0] if above else ast.UnaryOp(ast.USub(), factor.args[0]))
            else:
                others.append((factor, above))
        if len(exponents) < 2:
            return self.generic_visit(node)
        product: ast.expr = call(
            "exp", self.visit(reduce(lambda a, b: ast.BinOp(a, ast.Add(), b), exponents))
        )
        for factor, above in others:
            product = ast.BinOp(product, ast.Mult() if above else ast.Div(), self.visit(factor))
        return product


def merge_exponentials(code: str) -> str:
    """Undo Brian2's split of ``exp(a - b)`` into ``exp(a) * exp(-b)``, whose factors overflow float32."""
    if code.count("exp(") < 2:
        return code
    lines = "\n".join(line.strip() for line in code.splitlines())
    return ast.unparse(_MergeExponentials().visit(ast.parse(lines)))
