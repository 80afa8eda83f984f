"""The statistics of each plastic synapse's last ``m`` steps, and how they move its weight.

Window sums are kept running in float64. *Wear* adds up their size at each step, which bounds their rounding
error. When that bound nears what is being measured, after a spike or a long time, the lane's window is
added up afresh.
"""

from typing import Any

import numpy as np

from neuroevo._runtime.jit import inlined

from ..constants import FLAT
from . import fields as field
from .lanes import fma, like, load, magnitude, sqrt, store, where, wide
from .layout import UNIT_SUMS, UNIT_VALUES

# A sum is trusted while it is above this share of its wear. Its relative error is then below
# 2e-16 / share at worst. The coarse share serves float32, and telling flat from not.
COARSE_TRUST, FINE_TRUST = 1e-12, 1e-7
# The test for flatness, restated against the mean square, which is at hand.
FLAT_SHARE = FLAT / (1 + FLAT)

# Where a signal's window lies: an array, the place of one end, and the distance from a value to the next.
Window = tuple[np.ndarray, int, int]


@inlined
def slide_target(values: np.ndarray, sums: np.ndarray, head: int, count: Any) -> Any:
    """Takes in ``NEW`` and lets go of ``OLD``. Like the others that slide, it gives the lanes in doubt."""
    head_at = head * UNIT_SUMS
    return _slide(
        values, sums, head, load(sums, head_at + field.NEW), load(sums, head_at + field.OLD), count
    )[1]


@inlined
def slide_binary_target(values: np.ndarray, sums: np.ndarray, head: int, count: Any) -> None:
    """Sums of zeros and ones are exact, and are their own squares."""
    head_at = head * UNIT_SUMS
    ones = load(sums, head_at + field.SUM) + (
        load(sums, head_at + field.NEW) - load(sums, head_at + field.OLD)
    )
    store(sums, head_at + field.SUM, ones)
    spread = like(count, ones) * (count - like(count, ones))
    store(values, head * UNIT_VALUES + field.SPREAD, where(spread == 0, np.inf, spread))


@inlined
def slide_synapse(
    values: np.ndarray, sums: np.ndarray, head: int, unit: int, x: Any, old_x: Any, count: Any, pearson: bool
) -> Any:
    """After its target. It leaves the parts of ``R`` in ``SHARED`` and ``SPREAD``."""
    head_at, at = head * UNIT_SUMS, unit * UNIT_SUMS
    products = fma(-old_x, load(sums, head_at + field.OLD), load(sums, at + field.PRODUCTS))
    products = fma(x, load(sums, head_at + field.NEW), products)
    store(sums, at + field.PRODUCTS, products)
    if not pearson:
        return note_products(values, unit, products, count)
    total, doubt = _slide(values, sums, unit, x, old_x, count)
    shared = like(count, fma(wide(count), products, -(total * load(sums, head_at + field.SUM))))
    store(values, unit * UNIT_VALUES + field.SHARED, shared)
    return doubt


@inlined
def note_products(values: np.ndarray, unit: int, products: Any, count: Any) -> Any:
    """For the rules in which ``R`` is a plain mean. Gives the lanes in doubt."""
    shared, at = like(count, products), unit * UNIT_VALUES
    wear = fma(magnitude(shared), _trust(values), load(values, at + field.WEAR))
    store(values, at + field.WEAR, wear)
    store(values, at + field.SHARED, shared)
    return fma(count, FLAT, magnitude(shared)) < wear


@inlined
def restart_products(values: np.ndarray, sums: np.ndarray, unit: int, lane: int, products: float) -> None:
    at = unit * UNIT_VALUES + lane
    sums[unit * UNIT_SUMS + lane + field.PRODUCTS] = values[at + field.SHARED] = products
    values[at + field.WEAR] = _trust(values) * abs(products)


@inlined
def coefficient(values: np.ndarray, at: int, target_deviation: Any) -> Any:
    """Pearson's, for the synapse whose unit's values start at ``at``."""
    r = load(values, at + field.SHARED) / (sqrt(load(values, at + field.SPREAD)) * target_deviation)
    r = where(like(r, 1) < r, 1, r)
    return where(r < -1, -1, r)


@inlined
def moved_weight(values: np.ndarray, weight: Any, r: Any, rate: Any, gain: Any) -> Any:
    decayed = fma(weight, rate, weight)
    # A weight that only decays would end as a subnormal number, which is slow to multiply.
    return fma(r, gain, where(magnitude(decayed) < np.finfo(values.dtype).tiny, 0, decayed))


@inlined
def _trust(values: np.ndarray) -> float:
    return COARSE_TRUST if np.finfo(values.dtype).bits == 32 else FINE_TRUST


@inlined
def _slide(
    values: np.ndarray, sums: np.ndarray, unit: int, new: Any, old: Any, count: Any
) -> tuple[Any, Any]:
    """Moves a signal's window on. Gives its sum, and where that is in doubt.

    ``SPREAD`` becomes ``count²`` times the variance or, for a flat signal, infinity, which makes ``R`` zero.
    """
    at, least = unit * UNIT_SUMS, count * count * FLAT_SHARE
    total = load(sums, at + field.SUM) + (new - old)
    squares = fma(new - old, new + old, load(sums, at + field.SQUARES))
    store(sums, at + field.SUM, total)
    store(sums, at + field.SQUARES, squares)
    scaled = wide(count) * squares
    spread, size = like(count, fma(-total, total, scaled)), like(count, scaled)
    wear = fma(size, _trust(values), load(values, unit * UNIT_VALUES + field.WEAR))
    store(values, unit * UNIT_VALUES + field.WEAR, wear)
    floor = fma(size, FLAT_SHARE, least)
    store(values, unit * UNIT_VALUES + field.SPREAD, where(spread <= floor, np.inf, spread))
    if _trust(values) == COARSE_TRUST:
        return total, where(spread < floor, floor, spread) < wear
    return total, where(spread <= floor, floor * (FINE_TRUST / COARSE_TRUST), spread) < wear


@inlined
def _value(window: Window, index: int) -> float:
    array, first, step = window
    return np.float64(array[np.uint64(first + index * step)])


@inlined
def add_up(
    values: np.ndarray,
    sums: np.ndarray,
    head: int,
    unit: int,
    lane: int,
    source: Window,
    target: Window,
    pearson: bool,
) -> None:
    """What sliding does for one synapse, in two passes over the window itself."""
    head_at, at, trust = head * UNIT_SUMS + lane, unit * UNIT_SUMS + lane, _trust(values)
    head_values, unit_values = head * UNIT_VALUES + lane, unit * UNIT_VALUES + lane
    count = int(values[head_values + field.COUNT])
    sum_x = sum_v = squares_x = squares_v = products = 0.0
    for age in range(count):
        x, v = _value(source, age), _value(target, age)
        sum_x, sum_v, products = sum_x + x, sum_v + v, products + x * v
        squares_x, squares_v = squares_x + x * x, squares_v + v * v
    sums[at + field.SUM], sums[at + field.SQUARES], sums[at + field.PRODUCTS] = sum_x, squares_x, products
    sums[head_at + field.SUM], sums[head_at + field.SQUARES] = sum_v, squares_v
    if not pearson:
        restart_products(values, sums, unit, lane, products)
        return
    values[unit_values + field.WEAR], values[head_values + field.WEAR] = (
        trust * count * squares_x,
        trust * count * squares_v,
    )

    mean_x, mean_v = sum_x / count, sum_v / count
    spread_x = spread_v = shared = 0.0
    for age in range(count):
        x, v = _value(source, age) - mean_x, _value(target, age) - mean_v
        spread_x, spread_v, shared = spread_x + x * x, spread_v + v * v, shared + x * v
    flat_x, flat_v = spread_x <= count * FLAT * (1 + mean_x**2), spread_v <= count * FLAT * (1 + mean_v**2)
    values[unit_values + field.SHARED] = shared
    values[unit_values + field.SPREAD] = np.inf if flat_x else spread_x
    values[head_values + field.SPREAD] = np.inf if flat_v else spread_v
