"""A Numba type for 16 values that are computed at once, and raw pointers to load them from.

Numba vectorises a plain loop only when LLVM can prove it safe and finds it long enough, which rows of 16 to
64 synapses seldom are. `Lanes` states the vectors outright; LLVM maps them to whatever the processor has.
Every operation also takes plain numbers, so one expression serves both.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from crosslevel.circuits.engine.wiring import WIDTH

_RANK = [types.boolean, types.uint8, types.uint16, types.uint32, types.int32, types.uint64, types.int64]
_RANK += [types.float32, types.float64]
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    """`WIDTH` values of one `dtype`."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def element(kind: Any) -> Any:
    """Return the type of one value of `kind`."""
    return kind.dtype if isinstance(kind, Lanes) else types.unliteral(kind)


def shaped(dtype: Any, *kinds: Any) -> Any:
    """Return lanes of `dtype` if any of `kinds` is lanes, or else `dtype`."""
    return Lanes(dtype) if any(isinstance(kind, Lanes) for kind in kinds) else dtype


def common(*kinds: Any, least: Any = types.boolean) -> Any:
    """Return the type that operands are promoted to. A plain integer adopts the type of uint32 lanes."""
    if Lanes(types.uint32) in kinds and all(isinstance(element(kind), types.Integer) for kind in kinds):
        return Lanes(types.uint32)
    return shaped(max([*map(element, kinds), least], key=_RANK.index), *kinds)


def convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Emit the conversion of `value` from type `source` to `target`."""
    old, new, wanted = element(source), element(target), context.get_value_type(target)
    if not isinstance(source, Lanes):
        value = context.cast(builder, value, source, new)
        if not isinstance(target, Lanes):
            return value
        first = builder.insert_element(wanted(ir.Undefined), value, _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))
    if old == new:
        return value
    was_real, is_real, signed = old in types.real_domain, new in types.real_domain, old in types.signed_domain
    if new == types.boolean:
        return (builder.fcmp_unordered if was_real else builder.icmp_signed)("!=", value, value.type(None))
    grows = old == types.boolean or old.bitwidth < new.bitwidth
    if was_real:
        return (builder.fptosi if not is_real else builder.fpext if grows else builder.fptrunc)(value, wanted)
    if is_real:
        return (builder.sitofp if signed else builder.uitofp)(value, wanted)
    return (builder.trunc if not grows else builder.sext if signed else builder.zext)(value, wanted)


def _promoted(context: Any, builder: Any, kinds: Any, values: Any, target: Any) -> list[Any]:
    return [convert(context, builder, value, kind, target) for kind, value in zip(kinds, values, strict=True)]


def lane_by_lane(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a code generator that applies a function of plain numbers to each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = signature.return_type
        operands = _promoted(context, builder, signature.args, values, result)
        scalar = element(result)(*[element(result)] * len(operands))
        compiled = context.compile_subroutine(builder, function, scalar, flags=_numpy_errors())
        if not isinstance(result, Lanes):
            return context.call_internal(builder, compiled.fndesc, scalar, operands)
        out = cgutils.alloca_once_value(builder, operands[0])
        with cgutils.for_range(builder, _INDEX(WIDTH)) as loop:
            lane = [builder.extract_element(operand, loop.index) for operand in operands]
            value = context.call_internal(builder, compiled.fndesc, scalar, lane)
            builder.store(builder.insert_element(builder.load(out), value, loop.index), out)
        return builder.load(out)

    return emit


def _numpy_errors() -> Any:
    from numba.core.compiler import Flags

    flags = Flags()
    flags.error_model = "numpy"
    return flags


def _operator(function: Any, result: Callable[..., Any], emit: Callable[..., Any]) -> None:
    @type_callable(function)
    def _(context: Any) -> Any:
        return lambda a, b: result(a, b) if isinstance(a, Lanes) or isinstance(b, Lanes) else None

    lower_builtin(function, Lanes, Lanes)(emit)
    for plain in (types.Number, types.Boolean):
        lower_builtin(function, Lanes, plain)(emit)
        lower_builtin(function, plain, Lanes)(emit)


def _number(*kinds: Any) -> Any:
    return common(*kinds, least=types.int64)


def real(*kinds: Any) -> Any:
    """Return the floating-point type that operands are promoted to."""
    kind = common(*kinds)
    return kind if element(kind) in types.real_domain else shaped(types.float64, kind)


def _instruction(on_reals: str, on_integers: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        dtype = signature.return_type.dtype
        operands = _promoted(context, builder, signature.args, values, signature.return_type)
        if dtype not in types.real_domain:
            return getattr(builder, on_integers)(*operands)
        # float64 must round as Brian2 does; float32 may fuse operations and multiply by reciprocals.
        return getattr(builder, on_reals)(*operands, flags=("contract", "arcp") * (dtype == types.float32))

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _number(*signature.args)
        on_reals = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        compare = on_reals if kind.dtype in types.real_domain else builder.icmp_signed
        return compare(symbol, *_promoted(context, builder, signature.args, values, kind))

    return emit


def _total(*kinds: Any) -> Any:
    """Return the type of a sum. Masks are counted in int32, which fills half the registers of int64."""
    counts = Lanes(types.boolean) in kinds and {*kinds} <= {Lanes(types.boolean), Lanes(types.int32)}
    return Lanes(types.int32) if counts else _number(*kinds)


for _name, _result in {"add": _total, "sub": _number, "mul": _number}.items():
    _operator(getattr(operator, _name), _result, _instruction(f"f{_name}", _name))
for _name, _bitwise in {
    "and_": "and_",
    "or_": "or_",
    "xor": "xor",
    "lshift": "shl",
    "rshift": "lshr",
}.items():
    _operator(getattr(operator, _name), common, _instruction("", _bitwise))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _operator(getattr(operator, _name), lambda a, b: Lanes(types.boolean), _comparison(_symbol))
_operator(operator.truediv, real, _instruction("fdiv", ""))
_operator(operator.floordiv, _number, lane_by_lane(lambda a, b: a // b))
_operator(operator.mod, _number, lane_by_lane(lambda a, b: a % b))
_operator(operator.pow, real, lane_by_lane(lambda a, b: a**b))


@type_callable(operator.neg)
def _(context: Any) -> Any:
    return lambda a: _number(a) if isinstance(a, Lanes) else None


@lower_builtin(operator.neg, Lanes)
def _negative(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (value,) = _promoted(context, builder, signature.args, values, signature.return_type)
    is_real = signature.return_type.dtype in types.real_domain
    return builder.fneg(value) if is_real else builder.sub(value.type(None), value)


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    """Choose between two values."""
    result = shaped(element(common(yes, no)), condition, yes, no)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = convert(context, builder, values[0], condition, shaped(types.boolean, result))
        return builder.select(mask, *_promoted(context, builder, (yes, no), values[1:], result))

    return result(condition, yes, no), emit


def _cast(dtype: Any) -> Any:
    @intrinsic
    def cast(_: Any, x: Any) -> Any:
        result = shaped(dtype, x)
        return result(x), lambda context, builder, _, values: convert(context, builder, values[0], x, result)

    return cast


def _pointer(dtype: Any) -> Any:
    @intrinsic
    def pointer(_: Any, address: Any) -> Any:
        result = types.CPointer(dtype)
        return result(types.int64), lambda c, builder, _, values: builder.inttoptr(
            values[0], c.get_value_type(result)
        )

    return pointer


f32, f64, i32, i64, boolean = map(
    _cast, (types.float32, types.float64, types.int32, types.int64, types.boolean)
)
at_float32, at_float64, at_int32, at_int64 = map(
    _pointer, (types.float32, types.float64, types.int32, types.int64)
)
at_uint8, at_uint16, at_uint32 = map(_pointer, (types.uint8, types.uint16, types.uint32))


@intrinsic
def reinterpret(_: Any, x: Any) -> Any:
    """Read the bits of float32 lanes as uint32, and those of 32-bit integers as float32."""
    result = Lanes(types.uint32 if x.dtype == types.float32 else types.float32)
    return result(x), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


@intrinsic
def load(_: Any, pointer: Any, index: Any) -> Any:
    """Load consecutive values from a plain index on, or one value at each of lanes of indices."""
    result = Lanes(pointer.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(result)
        if not isinstance(index, Lanes):
            start = builder.gep(values[0], [context.cast(builder, values[1], index, types.int64)])
            return builder.load(builder.bitcast(start, vector.as_pointer()), align=1)
        out = vector(ir.Undefined)
        for lane in map(_INDEX, range(WIDTH)):
            value = builder.load(builder.gep(values[0], [builder.extract_element(values[1], lane)]))
            out = builder.insert_element(out, value, lane)
        return out

    return result(pointer, index), emit


@intrinsic
def store(_: Any, pointer: Any, index: Any, x: Any) -> Any:
    """Store lanes, or copies of a plain number, from an index on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = convert(context, builder, values[2], x, Lanes(pointer.dtype))
        start = builder.bitcast(builder.gep(values[0], [values[1]]), vector.type.as_pointer())
        builder.store(vector, start, align=1)
        return context.get_dummy_value()

    return types.none(pointer, types.int64, x), emit


@intrinsic
def disguised(_: Any, pointer: Any) -> Any:
    """Return a pointer that LLVM cannot recognise.

    Loading through it keeps a load, a choice and a store from becoming a masked store, which is very slow on
    AMD processors without AVX-512.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(values[0].type, [values[0].type])
        return builder.asm(kind, "", "=r,0", values, side_effect=False)

    return pointer(pointer), emit


@intrinsic
def pack(_: Any, mask: Any) -> Any:
    """Return one bit for each lane of a mask."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = convert(context, builder, values[0], mask, Lanes(types.boolean))
        return builder.zext(builder.bitcast(vector, ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def unpack(_: Any, bits: Any) -> Any:
    """Return the mask that the lowest bits of an integer stand for."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.VectorType(ir.IntType(1), WIDTH))

    return Lanes(types.boolean)(types.uint16), emit


@intrinsic
def add_up(_: Any, x: Any) -> Any:
    """Return the sum of floating-point lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while (half := value.type.count // 2) > 0:
            halves = (ir.VectorType(_INDEX, half)(list(range(at, at + half))) for at in (0, half))
            value = builder.fadd(*[builder.shuffle_vector(value, value, lanes) for lanes in halves])
        return builder.extract_element(value, _INDEX(0))

    return x.dtype(x), emit


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """Return the position of the lowest set bit."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """Return the number of set bits."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])
