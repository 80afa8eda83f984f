"""Activations of vectors. The smooth ones are series, good to an ulp or two in either precision."""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from neuroevo._runtime.jit import hot, inlined

from ..constants import ABS, ACTIVATIONS, GAUSSIAN, LINEAR, RELU, SIGMOID, SQUARE, STEP, TANH
from .lanes import WIDTH, call_llvm, lanewise, like, magnitude, where

ACTIVATION_COUNT = len(ACTIVATIONS)
# Each is the nearest number to what those before it leave of π.
PARTS_OF_PI = {
    32: (3.1415927410125732, -8.742277657347586e-08, -3.4302490200117637e-15),
    64: (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33),
}
# Up to here, those parts take whole turns off an angle without loss.
LARGEST_ANGLE = 2.0**20
# The first is short, so that its whole multiples are exact.
PARTS_OF_LOG2 = (0.693359375, -2.1219444005469057e-4)
# Beyond this tanh is 1, even in float64.
SATURATED = 20.0


def _info(vector: Any) -> np.finfo:
    return np.finfo(np.float64 if vector.type.element == ir.DoubleType() else np.float32)


def _all(vector: Any, value: float) -> Any:
    return vector.type([float(value)] * WIDTH)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """With the constant term first."""
    total = _all(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = call_llvm(builder, "fmuladd", total, x, _all(x, coefficient))
    return total


def _nearest_whole(builder: Any, x: Any, factor: float, offset: int, places: int) -> tuple[Any, Any]:
    """``k``, nearest to ``x * factor``, and the float whose bits are ``(k + offset) << places``."""
    info = _info(x)
    integers = ir.VectorType(ir.IntType(info.bits), WIDTH)
    # Adding this rounds to a whole number, and leaves it in the low bits.
    shift = _all(x, 1.5 * 2.0**info.nmant + offset)
    shifted = call_llvm(builder, "fmuladd", x, _all(x, factor), shift)
    moved = builder.shl(builder.bitcast(shifted, integers), integers([places] * WIDTH))
    return builder.fsub(shifted, shift), builder.bitcast(moved, x.type)


def _split_exp(builder: Any, z: Any) -> tuple[Any, Any, Any]:
    """``exp(z)`` is ``scale * (1 + rest * series)``, with a power of two for ``scale``."""
    info, rest = _info(z), z
    k, scale = _nearest_whole(builder, z, 1 / math.log(2), info.maxexp - 1, info.nmant)
    for part_of_log2 in PARTS_OF_LOG2:
        rest = call_llvm(builder, "fmuladd", k, _all(z, -part_of_log2), rest)
    powers = range(1, 14 if info.bits == 64 else 8)
    return scale, rest, _polynomial(builder, rest, [1 / math.factorial(power) for power in powers])


@lanewise
def _exp_of_negative(builder: Any, z: Any) -> Any:
    """Gives 0 where the result would be subnormal."""
    scale, rest, series = _split_exp(builder, z)
    value = builder.fmul(call_llvm(builder, "fmuladd", series, rest, _all(z, 1)), scale)
    underflows = builder.fcmp_ordered("<", z, _all(z, math.log(_info(z).tiny) + 1))
    return builder.select(underflows, _all(z, 0), value)


@lanewise
def _tanh(builder: Any, x: Any) -> Any:
    """By way of ``exp(-2|x|) - 1``, which keeps its digits near 0."""
    size = call_llvm(builder, "fabs", x)
    size = builder.select(builder.fcmp_ordered(">", size, _all(x, SATURATED)), _all(x, SATURATED), size)
    scale, rest, series = _split_exp(builder, builder.fmul(size, _all(x, -2)))
    scaled = builder.fmul(scale, rest)
    above, below = (
        call_llvm(builder, "fmuladd", scaled, series, builder.fadd(scale, _all(x, one))) for one in (-1, 1)
    )
    return call_llvm(builder, "copysign", builder.fdiv(above, below), x)


@lanewise
def _sine(builder: Any, x: Any) -> Any:
    bits, rest = _info(x).bits, x
    half_turns, signed_zero = _nearest_whole(builder, x, 1 / math.pi, 0, bits - 1)
    for part in PARTS_OF_PI[bits]:
        rest = call_llvm(builder, "fma", half_turns, _all(x, -part), rest)
    rest = builder.fmul(rest, call_llvm(builder, "copysign", _all(x, 1), signed_zero))
    square, powers = builder.fmul(rest, rest), range(3, 23 if bits == 64 else 15, 2)
    series = _polynomial(builder, square, [(-1) ** (power // 2) / math.factorial(power) for power in powers])
    near = call_llvm(builder, "fmuladd", builder.fmul(square, rest), series, rest)

    is_far = builder.fcmp_ordered(">", call_llvm(builder, "fabs", x), _all(x, LARGEST_ANGLE))
    mask, before = builder.bitcast(is_far, ir.IntType(WIDTH)), builder.block
    with builder.if_then(builder.icmp_unsigned("!=", mask, mask.type(0)), likely=False):
        mended, by_library = builder.select(is_far, call_llvm(builder, "sin", x), near), builder.block
    value = builder.phi(x.type)
    value.add_incoming(near, before)
    value.add_incoming(mended, by_library)
    return value


@inlined
def activate_simply(total: Any, activation: int) -> Any:
    """Leaves ``total`` as it is under a smooth activation, which is ``GAUSSIAN`` or any after it."""
    if activation == STEP:
        return where(like(total, 0) < total, like(total, 1), 0)
    if activation == RELU:
        return where(total < 0, 0, total)
    if activation == ABS:
        return magnitude(total)
    if activation == SQUARE:
        return total * total
    return total


@inlined
def activate_smoothly(total: Any, activation: int) -> Any:
    if activation == GAUSSIAN:
        return _exp_of_negative(-total * total)
    if activation == TANH:
        return _tanh(total)
    if activation == SIGMOID:
        small = _exp_of_negative(-magnitude(total))
        return where(total < 0, small, 1) / (small + 1)
    return _sine(total)


@inlined
def activate_lanes(total: Any, activations: Any, present: int) -> Any:
    """Each lane by its own activation. ``present`` has a bit for each that occurs."""
    if present == 1 << STEP:
        return activate_simply(total, STEP)
    value = where(activations == STEP, activate_simply(total, STEP), total)
    if present > (1 << LINEAR | 1 << STEP):
        for activation in range(STEP + 1, GAUSSIAN):
            if present >> activation & 1:
                value = where(activations == activation, activate_simply(total, activation), value)
        if present >> GAUSSIAN:
            value = _activate_smooth_lanes(value, activations, present)
    return value


@hot
def _activate_smooth_lanes(value: Any, activations: Any, present: int) -> Any:
    for activation in range(GAUSSIAN, ACTIVATION_COUNT):
        if present >> activation & 1:
            value = where(activations == activation, activate_smoothly(value, activation), value)
    return value
