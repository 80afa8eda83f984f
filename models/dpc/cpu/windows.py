"""The statistics of each plastic synapse's last ``m`` steps.

Window sums are kept running in float64. *Wear* adds up their size at each step, which bounds their rounding
error. When that bound nears what is being measured, after a spike or a long time, the lane's window is
added up afresh.
"""

from typing import Any

import numpy as np

from neuroevo._runtime.jit import Record, hot, inlined

from ..constants import FLAT, STEP
from . import fields as field
from .lanes import WIDTH, bits, fma, like, load, magnitude, store, where, wide
from .layout import TILE, UNIT_ROWS, UNIT_SUMS, UNIT_VALUES, Block

# A sum is trusted while it is above this share of its wear. Its relative error is then below
# 2e-16 / share at worst. The coarse share serves float32, and telling flat from not.
COARSE_TRUST, FINE_TRUST = 1e-12, 1e-7
# The test for flatness, restated against the mean square, which is at hand.
FLAT_SHARE = FLAT / (1 + FLAT)


@inlined
def measure(block: Block, group: Record, t: int, pearson: bool) -> None:
    """Moves the windows on, and leaves the parts of ``R`` in ``SHARED`` and ``SPREAD``."""
    tiles, values, sums, head = block.tiles, block.unit_values, block.unit_sums, group["first_unit"]
    own, count = head * UNIT_SUMS, load(values, head * UNIT_VALUES + field.COUNT)
    least, wide_count, doubts = count * count * FLAT_SHARE, wide(count), 0
    # Sums of zeros and ones are exact, and are their own squares. Both ways give a step neuron the same bits.
    if pearson and group["activations"] == 1 << STEP:
        ones = load(sums, own + field.SUM) + (load(sums, own + field.NEW) - load(sums, own + field.OLD))
        store(sums, own + field.SUM, ones)
        spread = like(count, ones) * (count - like(count, ones))
        store(values, head * UNIT_VALUES + field.SPREAD, where(spread == 0, np.inf, spread))
    elif pearson:
        _, doubt = _slide(
            block, head, load(sums, own + field.NEW), load(sums, own + field.OLD), wide_count, least
        )
        doubts = bits(doubt & (load(values, head * UNIT_VALUES + field.ACTIVATION) != STEP))
    for synapse in range(group["fan_in"]):
        unit, source = head + 1 + synapse, group["tile"] + t * WIDTH + (1 + 2 * synapse) * TILE
        x, old_x, at = wide(load(tiles, source)), wide(load(tiles, source + TILE)), unit * UNIT_SUMS
        products = fma(-old_x, load(sums, own + field.OLD), load(sums, at + field.PRODUCTS))
        products = fma(x, load(sums, own + field.NEW), products)
        store(sums, at + field.PRODUCTS, products)
        if pearson:
            total, doubt = _slide(block, unit, x, old_x, wide_count, least)
            shared = like(count, fma(wide_count, products, -(total * load(sums, own + field.SUM))))
        else:
            shared = like(count, products)
            wear = fma(magnitude(shared), _trust(values), load(values, unit * UNIT_VALUES + field.WEAR))
            store(values, unit * UNIT_VALUES + field.WEAR, wear)
            doubt = fma(count, FLAT, magnitude(shared)) < wear
        store(values, unit * UNIT_VALUES + field.SHARED, shared)
        doubts |= bits(doubt)
    if doubts:
        _add_up_afresh(block, group, t, doubts)


@inlined
def _trust(values: np.ndarray) -> float:
    return COARSE_TRUST if np.finfo(values.dtype).bits == 32 else FINE_TRUST


@inlined
def _slide(block: Block, unit: int, new: Any, old: Any, count: Any, least: Any) -> tuple[Any, Any]:
    """Moves a signal's window on. Gives its sum, and where that is in doubt.

    ``SPREAD`` becomes ``count²`` times the variance or, for a flat signal, infinity, which makes ``R`` zero.
    """
    sums, values, at = block.unit_sums, block.unit_values, unit * UNIT_SUMS
    total = load(sums, at + field.SUM) + (new - old)
    squares = fma(new - old, new + old, load(sums, at + field.SQUARES))
    store(sums, at + field.SUM, total)
    store(sums, at + field.SQUARES, squares)
    spread, size = like(least, fma(-total, total, count * squares)), like(least, count * squares)
    wear = fma(size, _trust(values), load(values, unit * UNIT_VALUES + field.WEAR))
    store(values, unit * UNIT_VALUES + field.WEAR, wear)
    floor = fma(size, FLAT_SHARE, least)
    store(values, unit * UNIT_VALUES + field.SPREAD, where(spread <= floor, np.inf, spread))
    if _trust(values) == COARSE_TRUST:
        return total, where(spread < floor, floor, spread) < wear
    return total, where(spread <= floor, floor * (FINE_TRUST / COARSE_TRUST), spread) < wear


@hot
def _add_up_afresh(block: Block, group: Record, t: int, lanes: int) -> None:
    for lane in range(WIDTH):
        if lanes >> lane & 1 and t < block.unit_values[group["first_unit"] * UNIT_VALUES + field.LEFT + lane]:
            for unit in range(group["first_unit"] + 1, group["first_unit"] + 1 + group["fan_in"]):
                _add_up(block, group, unit, lane, t)


@inlined
def _add_up(block: Block, group: Record, unit: int, lane: int, t: int) -> None:
    """What ``measure`` does for one synapse, in two passes over the window itself."""
    sums, values, head = block.unit_sums, block.unit_values, group["first_unit"]
    own, at, trust = head * UNIT_SUMS + lane, unit * UNIT_SUMS + lane, _trust(values)
    own_values, its_values = head * UNIT_VALUES + lane, unit * UNIT_VALUES + lane
    count = int(values[own_values + field.COUNT])
    newest_x, newest_v = (
        block.unit_rows[unit * UNIT_ROWS + field.ROW + lane] + t,
        group["tile"] + t * WIDTH + lane,
    )
    sum_x = sum_v = squares_x = squares_v = products = 0.0
    for age in range(count):
        x, v = np.float64(block.rows[newest_x - age]), np.float64(block.tiles[newest_v - age * WIDTH])
        sum_x, sum_v, products = sum_x + x, sum_v + v, products + x * v
        squares_x, squares_v = squares_x + x * x, squares_v + v * v
    sums[at + field.SUM], sums[at + field.SQUARES], sums[at + field.PRODUCTS] = sum_x, squares_x, products
    sums[own + field.SUM], sums[own + field.SQUARES] = sum_v, squares_v
    if not group["pearson"]:
        values[its_values + field.WEAR], values[its_values + field.SHARED] = trust * abs(products), products
        return
    values[its_values + field.WEAR], values[own_values + field.WEAR] = (
        trust * count * squares_x,
        trust * count * squares_v,
    )

    mean_x, mean_v = sum_x / count, sum_v / count
    spread_x = spread_v = shared = 0.0
    for age in range(count):
        x, v = block.rows[newest_x - age] - mean_x, block.tiles[newest_v - age * WIDTH] - mean_v
        spread_x, spread_v, shared = spread_x + x * x, spread_v + v * v, shared + x * v
    flat_x, flat_v = spread_x <= count * FLAT * (1 + mean_x**2), spread_v <= count * FLAT * (1 + mean_v**2)
    values[its_values + field.SHARED] = shared
    values[its_values + field.SPREAD] = np.inf if flat_x else spread_x
    values[own_values + field.SPREAD] = np.inf if flat_v else spread_v
