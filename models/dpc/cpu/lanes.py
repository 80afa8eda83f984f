"""A SIMD vector type for numba.

Explicit vectors, because LLVM will not vectorise a recurrence across networks by itself. No fast-math
flag is set, so a lane's result never depends on its neighbours. LLVM splits a vector to fit the processor.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

WIDTH = 8
_INT = ir.IntType(32)
# Its stubs take the typing context for an argument that callers pass.
intrinsic: Any = extending.intrinsic


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), WIDTH))


def _shuffle(builder: Any, left: Any, right: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_INT, len(picks)), picks))


def _call(builder: Any, name: str, *args: Any) -> Any:
    vector = args[0].type
    signature = ir.FunctionType(vector, [vector] * len(args))
    suffix = f"v{WIDTH}{vector.element.intrinsic_name}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), args
    )


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: int = 0) -> Any:
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    vector = ir.VectorType(context.get_value_type(array_type.dtype), count)
    return builder.bitcast(element, vector.as_pointer()) if count else element


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """``array[index : index + WIDTH]`` of a contiguous array, unchecked."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], WIDTH), align=1)

    return Lanes(array.dtype)(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Without the fence LLVM makes masked or half-width stores, which stall the load that follows.
        whole = _call(builder, "arithmetic.fence", args[2])
        builder.store(whole, _address(context, builder, array, args[0], args[1], WIDTH), align=1)

    return types.none(array, types.intp, Lanes(array.dtype)), build


@intrinsic
def gather(_: Any, array: Any, offsets: Any, first: Any, index: Any) -> Any:
    """``array[offsets[first : first + WIDTH] + index]``, by single loads: gather instructions are slower."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        base = _address(context, builder, array, args[0], args[3])
        listed = _address(context, builder, offsets, args[1], args[2])
        result = context.get_value_type(signature.return_type)(ir.Undefined)
        for lane in map(_INT, range(WIDTH)):
            element = builder.load(builder.gep(base, [builder.load(builder.gep(listed, [lane]))]))
            result = builder.insert_element(result, element, lane)
        return result

    return Lanes(array.dtype)(array, offsets, types.intp, types.intp), build


def _transpose_quads(builder: Any, vectors: list[Any]) -> list[Any]:
    """Transposes each 4 x 4 block of four vectors, with shuffles that stay inside 128 bits."""

    def mix(left: Any, right: Any, picks: tuple[int, ...]) -> Any:
        spread = [quad + pick % 4 + WIDTH * (pick // 4) for quad in range(0, WIDTH, 4) for pick in picks]
        return _shuffle(builder, left, right, spread)

    a, b, c, d = vectors
    pairs = [(mix(a, b, picks), mix(c, d, picks)) for picks in ((0, 4, 1, 5), (2, 6, 3, 7))]
    return [mix(*pair, picks) for pair in pairs for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]


@intrinsic
def load_across(_: Any, array: Any, rows: Any, index: Any) -> Any:
    """Four vectors: the ``i``-th is ``array[rows + index + i]``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        starts = [builder.add(builder.extract_element(args[1], _INT(i)), args[2]) for i in range(WIDTH)]
        parts = [builder.load(_address(context, builder, array, args[0], i, 4), align=1) for i in starts]
        while len(parts) > 4:
            joined = list(range(2 * parts[0].type.count))
            pairs = [i for i in range(len(parts)) if i % 8 < 4]
            parts = [_shuffle(builder, parts[i], parts[i + 4], joined) for i in pairs]
        return context.make_tuple(builder, signature.return_type, _transpose_quads(builder, parts))

    return types.UniTuple(Lanes(array.dtype), 4)(array, rows, types.intp), build


@intrinsic
def store_across(_: Any, array: Any, rows: Any, index: Any, vectors: Any) -> Any:
    """The inverse of ``load_across``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = _transpose_quads(builder, cgutils.unpack_tuple(builder, args[3]))
        for lane in range(WIDTH):
            start = builder.add(builder.extract_element(args[1], _INT(lane)), args[2])
            quad = [lane // 4 * 4 + i for i in range(4)]
            part = _shuffle(builder, parts[lane % 4], parts[lane % 4], quad)
            builder.store(part, _address(context, builder, array, args[0], start, 4), align=1)

    return types.none(array, rows, types.intp, vectors), build


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    """A scalar in every lane, or float lanes in another precision."""
    vector = context.get_value_type(wanted)
    if given == wanted:
        return value
    if isinstance(given, Lanes):
        return (builder.fpext if wanted.dtype == types.float64 else builder.fptrunc)(value, vector)
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(vector(ir.Undefined), scalar, _INT(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


def _lanewise(emit: Callable[..., Any], result: Lanes | None = None, skip: int = 0) -> Any:
    """An intrinsic whose operands, after the first ``skip``, take the type of the first vector among them."""

    def typed(*operands: Any) -> Any:
        lanes = next(operand for operand in operands[skip:] if isinstance(operand, Lanes))

        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            given = list(zip(args, signature.args, strict=True))[skip:]
            return emit(builder, *args[:skip], *(_convert(context, builder, *one, lanes) for one in given))

        return (result or lanes)(*operands), build

    by_arity = {
        2: lambda _, a: typed(a),
        3: lambda _, a, b: typed(a, b),
        4: lambda _, a, b, c: typed(a, b, c),
    }
    return intrinsic(by_arity[emit.__code__.co_argcount])


def _emit_exp(builder: Any, z: Any) -> Any:
    """``exp(z)`` for ``z <= 0``, as ``2**k`` times a Taylor series. Gives 0 where that would be subnormal."""
    double = z.type.element == ir.DoubleType()
    info = np.finfo(np.float64 if double else np.float32)
    integers = ir.VectorType(ir.IntType(info.bits), WIDTH)

    def constant(value: float) -> Any:
        return z.type([value] * WIDTH)

    # Adding this rounds to a whole number and leaves the biased exponent in the low bits.
    shift = constant(1.5 * 2.0**info.nmant + info.maxexp - 1)
    shifted = _call(builder, "fmuladd", z, constant(1 / math.log(2)), shift)
    k, rest = builder.fsub(shifted, shift), z
    for part_of_log2 in (0.693359375, math.log(2) - 0.693359375):
        rest = _call(builder, "fmuladd", k, constant(-part_of_log2), rest)
    degree = 13 if double else 7
    series = constant(1 / math.factorial(degree))
    for power in reversed(range(degree)):
        series = _call(builder, "fmuladd", series, rest, constant(1 / math.factorial(power)))
    scale = builder.shl(builder.bitcast(shifted, integers), integers([info.nmant] * WIDTH))
    underflows = builder.fcmp_ordered("<", z, constant(math.log(info.tiny) + 1))
    return builder.select(underflows, constant(0.0), builder.fmul(series, builder.bitcast(scale, z.type)))


MASK = Lanes(types.boolean)

like = _lanewise(lambda builder, pattern, value: value)
wide = _lanewise(
    lambda builder, a: builder.fpext(a, ir.VectorType(ir.DoubleType(), WIDTH)), Lanes(types.float64)
)
fma = _lanewise(lambda builder, a, b, c: _call(builder, "fmuladd", a, b, c))
sqrt = _lanewise(lambda builder, a: _call(builder, "sqrt", a))
magnitude = _lanewise(lambda builder, a: _call(builder, "fabs", a))
exp_of_negative = _lanewise(_emit_exp)
where = _lanewise(lambda builder, mask, a, b: builder.select(mask, a, b), skip=1)
_negated = _lanewise(lambda builder, a: builder.fneg(a))


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 lowest."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(MASK), build


@overload(operator.neg)
def _negate(a: Any) -> Any:
    def apply(a: Any) -> Any:
        return _negated(a)

    return apply if isinstance(a, Lanes) else None


def _define(symbol: Any, operation: Any) -> None:
    @overload(symbol)
    def choose(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return operation(a, b)

        return apply if isinstance(a, Lanes) or isinstance(b, Lanes) else None


_define(operator.add, _lanewise(lambda builder, a, b: builder.fadd(a, b)))
_define(operator.sub, _lanewise(lambda builder, a, b: builder.fsub(a, b)))
_define(operator.mul, _lanewise(lambda builder, a, b: builder.fmul(a, b)))
_define(operator.truediv, _lanewise(lambda builder, a, b: builder.fdiv(a, b)))
_define(operator.and_, _lanewise(lambda builder, a, b: builder.and_(a, b)))
_define(operator.or_, _lanewise(lambda builder, a, b: builder.or_(a, b)))
_define(operator.lt, _lanewise(lambda builder, a, b: builder.fcmp_ordered("<", a, b), MASK))
_define(operator.le, _lanewise(lambda builder, a, b: builder.fcmp_ordered("<=", a, b), MASK))
_define(operator.eq, _lanewise(lambda builder, a, b: builder.fcmp_ordered("==", a, b), MASK))
_define(operator.ne, _lanewise(lambda builder, a, b: builder.fcmp_unordered("!=", a, b), MASK))
