"""Pools of uniform and Gaussian draws, from 16 xoshiro128++ generators and the Box-Muller transform.

A pool's header is five int64: the next unused draw, the number of draws, the count of refills, the address of
the generators' state and that of the draws.
"""

import math
from typing import Any

from numba.extending import register_jitable

from crosslevel.circuits.engine.functions import inline, sqrt
from crosslevel.circuits.engine.lanes import at_uint32, f32, i32, load, reinterpret, store, where
from crosslevel.circuits.engine.memory import BATCH
from crosslevel.circuits.engine.wiring import WIDTH


@inline
def _next(a: Any, b: Any, c: Any, d: Any) -> Any:
    """Return random bits and the next state."""
    total = a + d
    c, d = c ^ a, d ^ b
    return ((total << 7) | (total >> 25)) + a, a ^ d, b ^ c, c ^ (b << 9), (d << 11) | (d >> 21)


@inline
def _log(x: Any) -> Any:
    shifted = reinterpret(x) + (0x3F800000 - 0x3F3504F3)  # splits x into 2**n and a factor near 1
    factor = reinterpret((shifted & 0x007FFFFF) + 0x3F3504F3)
    s = (factor - f32(1)) / (factor + f32(1))
    s2 = s * s
    series = f32(2) + s2 * (f32(2 / 3) + s2 * (f32(2 / 5) + s2 * f32(2 / 7)))
    return s * series + (f32(i32(shifted >> 23)) - f32(127)) * f32(math.log(2))


@register_jitable(error_model="numpy")
def _fill(header: Any, draws: Any, count: int, gaussian: bool) -> None:
    state = at_uint32(header[3])
    header[1] = max(BATCH, count)
    header[2] += 1
    a, b, c, d = load(state, 0), load(state, WIDTH), load(state, 2 * WIDTH), load(state, 3 * WIDTH)
    for start in range(0, header[1], 2 * WIDTH):
        first, a, b, c, d = _next(a, b, c, d)
        second, a, b, c, d = _next(a, b, c, d)
        if gaussian:
            radius = sqrt(f32(-2) * _log((f32(i32(first >> 1)) + f32(0.5)) * f32(2.0**-31)))
            angle = f32(i32(second)) * f32(math.pi * 2.0**-32)  # a half turn; the lowest bit picks the half
            a2 = angle * angle
            sine = f32(-1 / 5040) + a2 * (f32(1 / 362880) + a2 * f32(-1 / 39916800))
            sine = angle * (f32(1) + a2 * (f32(-1 / 6) + a2 * (f32(1 / 120) + a2 * sine)))
            cosine = f32(-1 / 720) + a2 * (f32(1 / 40320) + a2 * f32(-1 / 3628800))
            cosine = f32(1) + a2 * (f32(-1 / 2) + a2 * (f32(1 / 24) + a2 * cosine))
            store(draws, start, radius * sine)
            store(draws, start + WIDTH, radius * where(second & 1, cosine, -cosine))
        else:
            store(draws, start, f32(i32(first >> 8)) * f32(2.0**-24))
            store(draws, start + WIDTH, f32(i32(second >> 8)) * f32(2.0**-24))
    store(state, 0, a)
    store(state, WIDTH, b)
    store(state, 2 * WIDTH, c)
    store(state, 3 * WIDTH, d)


@inline
def reserve(header: Any, draws: Any, count: int, gaussian: bool) -> int:
    """Return where `count` fresh draws start."""
    start = header[0]
    if start + count > header[1]:
        _fill(header, draws, count, gaussian)
        start = 0
    header[0] = start + count
    return start
