"""Float32 values in two registers, for compiled code. Numba's loops are slow when this short."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

# Two parts, so that one addition need not wait for the one before.
LANES, PARTS = 8, 2
_PART, _VECTOR = (ir.VectorType(ir.FloatType(), size) for size in (LANES, LANES * PARTS))
_intrinsic: Any = intrinsic


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("neuroevo_float32_vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


VECTOR: Any = _Vector()


def _shuffled(builder: Any, *given: Any) -> Any:
    """Two vectors end to end, and the places to take from them."""
    a, b, places = given
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(places))(list(places)))


@_intrinsic
def load(_: Any, table: Any, row: Any, starts: Any) -> Any:
    """LANES values from each of two ``starts``, in a row of a C-ordered float32 table. Nothing is checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(table)(context, builder, arguments[0])
        parts = []
        for start in cgutils.unpack_tuple(builder, arguments[2]):
            place = cgutils.get_item_pointer(context, builder, table, array, [arguments[1], start])
            parts.append(builder.load(builder.bitcast(place, _PART.as_pointer()), align=4, typ=_PART))
        return _shuffled(builder, *parts, range(PARTS * LANES))

    is_plain = (table.dtype, table.ndim, table.layout) == (types.float32, 2, "C")
    return (VECTOR(table, types.intp, types.UniTuple(types.intp, PARTS)), generate) if is_plain else None


@_intrinsic
def spread(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return _shuffled(builder, vector, vector, [0] * PARTS * LANES)

    return VECTOR(types.float32), generate


@_intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(arguments[0], builder.fmul(*arguments[1:]))

    return VECTOR(VECTOR, VECTOR, VECTOR), generate


@_intrinsic
def smallest(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        least, size = arguments[0], PARTS * LANES
        while size := size // 2:
            low, high = (_shuffled(builder, least, least, range(at, at + size)) for at in (0, size))
            least = builder.select(builder.fcmp_ordered("<", high, low), high, low)
        return builder.extract_element(least, ir.IntType(32)(0))

    return types.float32(VECTOR), generate
