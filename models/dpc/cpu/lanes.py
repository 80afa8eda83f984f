"""A SIMD vector type for numba.

Explicit vectors, because LLVM will not vectorise a recurrence across networks by itself. No fast-math
flag is set, so a lane's result never depends on its neighbours. LLVM splits a vector to fit the processor.
"""

import operator
from collections.abc import Callable
from typing import Any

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


def call_llvm(builder: Any, name: str, *args: Any) -> Any:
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
        whole = call_llvm(builder, "arithmetic.fence", args[2])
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


@intrinsic
def scatter(_: Any, array: Any, offsets: Any, first: Any, index: Any, value: Any) -> Any:
    """The inverse of ``gather``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        base = _address(context, builder, array, args[0], args[3])
        listed = _address(context, builder, offsets, args[1], args[2])
        for lane in map(_INT, range(WIDTH)):
            place = builder.gep(base, [builder.load(builder.gep(listed, [lane]))])
            builder.store(builder.extract_element(args[4], lane), place)

    return types.none(array, offsets, types.intp, types.intp, Lanes(array.dtype)), build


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


def lanewise(emit: Callable[..., Any], result: Lanes | None = None, skip: int = 0) -> Any:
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


MASK = Lanes(types.boolean)

like = lanewise(lambda builder, pattern, value: value)
wide = lanewise(
    lambda builder, a: builder.fpext(a, ir.VectorType(ir.DoubleType(), WIDTH)), Lanes(types.float64)
)
fma = lanewise(lambda builder, a, b, c: call_llvm(builder, "fmuladd", a, b, c))
sqrt = lanewise(lambda builder, a: call_llvm(builder, "sqrt", a))
magnitude = lanewise(lambda builder, a: call_llvm(builder, "fabs", a))
where = lanewise(lambda builder, mask, a, b: builder.select(mask, a, b), skip=1)
_negated = lanewise(lambda builder, a: builder.fneg(a))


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


_define(operator.add, lanewise(lambda builder, a, b: builder.fadd(a, b)))
_define(operator.sub, lanewise(lambda builder, a, b: builder.fsub(a, b)))
_define(operator.mul, lanewise(lambda builder, a, b: builder.fmul(a, b)))
_define(operator.truediv, lanewise(lambda builder, a, b: builder.fdiv(a, b)))
_define(operator.and_, lanewise(lambda builder, a, b: builder.and_(a, b)))
_define(operator.or_, lanewise(lambda builder, a, b: builder.or_(a, b)))
_define(operator.lt, lanewise(lambda builder, a, b: builder.fcmp_ordered("<", a, b), MASK))
_define(operator.le, lanewise(lambda builder, a, b: builder.fcmp_ordered("<=", a, b), MASK))
_define(operator.eq, lanewise(lambda builder, a, b: builder.fcmp_ordered("==", a, b), MASK))
_define(operator.ne, lanewise(lambda builder, a, b: builder.fcmp_unordered("!=", a, b), MASK))
