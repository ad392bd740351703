"""Brian2's mathematical functions, for lanes and for plain numbers."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from crosslevel.circuits.engine.lanes import (
    Lanes,
    boolean,
    convert,
    element,
    f32,
    f64,
    i64,
    lane_by_lane,
    load,
    real,
    reinterpret,
    where,
)
from crosslevel.circuits.engine.wiring import WIDTH

INLINE = {"forceinline": True, "error_model": "numpy"}
inline = register_jitable(**INLINE)


def _native(name: str) -> Any:
    """Return a function that is one processor instruction."""

    @intrinsic
    def function(_: Any, x: Any) -> Any:
        result = real(x)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = convert(context, builder, values[0], x, result)
            suffix = f"v{WIDTH}" * isinstance(result, Lanes) + f"f{element(result).bitwidth}"
            kind = ir.FunctionType(value.type, [value.type])
            declared = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
            return builder.call(declared, [value])

        return result(x), emit

    return function


def _library(scalar: Callable[[float], float]) -> Any:
    """Return a function that calls the maths library for each lane."""
    emit = lane_by_lane(lambda x: scalar(x))

    @intrinsic
    def function(_: Any, x: Any) -> Any:
        return real(x)(x), emit

    return function


sqrt, floor, ceil, trunc, fabs = map(_native, ("sqrt", "floor", "ceil", "trunc", "fabs"))
sin, cos, tan, sinh, cosh, tanh = map(
    _library, (math.sin, math.cos, math.tan, math.sinh, math.cosh, math.tanh)
)
arcsin, arccos, arctan, expm1 = map(_library, (math.asin, math.acos, math.atan, math.expm1))
log, log10, log1p, _exp = map(_library, (math.log, math.log10, math.log1p, math.exp))


def exp(x: Any) -> Any:
    """Return e to the power of `x`; float32 lanes use a series, to 2e-7."""


def _exp_series(x: Any) -> Any:
    bounded = clip(x, f32(-88.0), f32(88.8))  # at these ends, the power of two is 0 and infinite
    rounder = f32(1.5 * 2**23 + 127)  # adding it leaves the nearest whole number, as an exponent's bits
    shifted = bounded * f32(1 / math.log(2)) + rounder
    power = shifted - rounder
    r = bounded - power * f32(0.693359375) - power * f32(math.log(2) - 0.693359375)
    square = r * r  # pairs of terms are worked out side by side (Estrin's scheme)
    tail = f32(1 / 24) + r * f32(1 / 120) + square * (f32(1 / 720) + r * f32(1 / 5040))
    series = (f32(1) + r) + square * (f32(1 / 2) + r * f32(1 / 6) + square * tail)
    return series * reinterpret(reinterpret(shifted) << 23)


@overload(exp, jit_options=INLINE)
def _(x: Any) -> Any:
    def library(x: Any) -> Any:
        return _exp(x)

    return _exp_series if x == Lanes(types.float32) else library


def integer(x: Any) -> Any:
    """Return `x` without its fraction. A mask stays one, since it already counts as 0 or 1."""


@overload(integer, jit_options=INLINE, strict=False)
def _(x: Any) -> Any:
    return (lambda x: x) if x == Lanes(types.boolean) else (lambda x: i64(x))


@inline
def clip(x: Any, low: Any, high: Any) -> Any:
    """Return `x` within bounds."""
    raised = where(x < low, low, x)
    return where(raised > high, high, raised)


@inline
def negate(x: Any) -> Any:
    """Return the logical opposite."""
    return boolean(x) ^ True


@inline
def sign(x: Any) -> Any:
    """Return -1, 0 or 1."""
    return i64(x > 0) - i64(x < 0)


@inline
def exprel(x: Any) -> Any:
    """Return (exp(x) - 1) / x, and its limit at 0."""
    return where(x == 0, f32(1), expm1(x) / x)


@inline
def have_passed(steps: Any, dt: Any, since: Any, now: Any) -> Any:
    """Return ``timestep(now - since, dt) >= steps``, with one operation on `since`."""
    return f64(since) <= f64(now) - (ceil(f64(steps)) - 1e-3) * f64(dt)


@inline
def timestep(t: Any, dt: Any) -> Any:
    """Return the whole steps in a time; a thousandth of a step absorbs rounding."""
    return trunc(f64(t) * (1 / f64(dt)) + 1e-3)


@intrinsic
def flush_denormals(_: Any, wanted: Any) -> Any:
    """Set whether this thread takes denormal numbers as 0, and return the earlier setting.

    Variables that decay away reach them, and x86 processors compute with them slowly.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not builder.module.triple.startswith("x86_64"):
            return cgutils.false_bit
        word, flags = ir.IntType(32), 0x8040  # flush to zero, and denormals are zero
        slot, kind = cgutils.alloca_once(builder, word), ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        read, write = (
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}mxcsr")
            for name in ("st", "ld")
        )
        builder.call(read, [builder.bitcast(slot, cgutils.voidptr_t)])
        before = builder.load(slot)
        cleared = builder.and_(before, word(~flags))
        builder.store(builder.select(values[0], builder.or_(before, word(flags)), cleared), slot)
        builder.call(write, [builder.bitcast(slot, cgutils.voidptr_t)])
        return builder.icmp_unsigned("!=", before, cleared)

    return types.boolean(types.boolean), emit


def fetch(pointer: Any, index: Any) -> Any:
    """Return the value at a plain index, or the values at lanes of indices."""


@overload(fetch, jit_options=INLINE, strict=False)
def _(pointer: Any, index: Any) -> Any:
    if isinstance(index, Lanes):
        return lambda pointer, index: load(pointer, index)
    return lambda pointer, index: pointer[index]


@inline
def timed(values: Any, rows: int, columns: int, tick: float, ticks: int, t: Any, column: Any) -> Any:
    """Return the value of a `TimedArray`. Columns are bounded, since spare lanes hold any index."""
    row = i64(clip(floor(f64(t) / tick + 0.5) / ticks, 0, rows - 1))
    return fetch(values, clip(row, 0, rows - 1) * columns + clip(i64(column), 0, columns - 1))


@inline
def binomial(uniform: Any, cumulative: Any, terms: int, first: int) -> Any:
    """Return the count whose cumulative probability first exceeds a uniform draw."""
    count = uniform * f32(0) + f32(first)
    for term in range(terms):
        count = count + (uniform >= cumulative[term])
    return count
