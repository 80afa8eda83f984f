"""Plastic neurons: a recurrence in time, so vectors run across neurons of different cells.

Window sums are kept running in float64. *Wear* adds up their size at each step, which bounds their rounding
error. When that bound nears what is being measured, after a spike or a long time, the lane's window is
added up afresh.
"""

from typing import Any

import numpy as np

from ..tensors import ACTIVATIONS, FLAT, LINEAR, STEP
from .lanes import (
    WIDTH,
    bits,
    fma,
    gather,
    like,
    load,
    load_across,
    magnitude,
    sqrt,
    store,
    store_across,
    where,
    wide,
)
from .layout import (
    ACTIVATION,
    CHUNK,
    COUNT,
    EXACT_R,
    GAIN,
    LAGGED,
    LAST_WEIGHT,
    LEFT,
    OWNER,
    PRODUCTS,
    RATE,
    ROW,
    SQUARES,
    SUM,
    UNIT_ROWS,
    UNIT_SUMS,
    UNIT_VALUES,
    WEAR,
    WEIGHT,
    WINDOW,
    Block,
    hot,
    inlined,
)
from .static import activate

TILE = CHUNK * WIDTH
ACTIVATION_COUNT = len(ACTIVATIONS)
# A sum is trusted while it is above this share of its wear. Its relative error is then below
# 2e-16 / share at worst. The coarse share serves float32, and telling flat from not.
COARSE_TRUST, FINE_TRUST = 1e-12, 1e-7


@hot
def step_group(block: Block, group: np.ndarray, start: int) -> None:
    """Takes the group's neurons through the chunk that begins at ``start``."""
    head, steps = group["first_unit"], 0
    for lane in range(WIDTH):
        owner = block.unit_rows[head * UNIT_ROWS + OWNER + lane]
        left = 0 if owner < 0 else min(block.cells[owner]["length"] - start, CHUNK)
        block.unit_values[head * UNIT_VALUES + LEFT + lane] = left
        steps = max(steps, left)
    if steps == 0:
        return

    # Tiles: the neurons' past and present, then for each synapse its source now and m steps ago.
    own, own_rows = block.history * WIDTH, load(block.unit_rows, head * UNIT_ROWS + ROW)
    _to_tile(block, own_rows, own, -group["window"] // 4 * 4, steps)
    for synapse in range(group["fan_in"]):
        unit, tile = (head + 1 + synapse) * UNIT_ROWS, own + (1 + 2 * synapse) * TILE
        _to_tile(block, load(block.unit_rows, unit + ROW), tile, 0, steps)
        _to_tile(block, load(block.unit_rows, unit + LAGGED), tile + TILE, 0, steps)
    _recur(block, group, steps)
    tiles = block.tiles
    for t in range(0, steps, 4):
        at = own + t * WIDTH
        four = (
            load(tiles, at),
            load(tiles, at + WIDTH),
            load(tiles, at + 2 * WIDTH),
            load(tiles, at + 3 * WIDTH),
        )
        store_across(block.rows, own_rows, t, four)


@inlined
def _to_tile(block: Block, rows: Any, tile: int, first: int, stop: int) -> None:
    for t in range(first, stop, 4):
        a, b, c, d = load_across(block.rows, rows, t)
        store(block.tiles, tile + t * WIDTH, a)
        store(block.tiles, tile + (t + 1) * WIDTH, b)
        store(block.tiles, tile + (t + 2) * WIDTH, c)
        store(block.tiles, tile + (t + 3) * WIDTH, d)


@hot
def _recur(block: Block, group: np.ndarray, steps: int) -> None:
    tiles, values, sums = block.tiles, block.unit_values, block.unit_sums
    head, fan_in, pearson, present = (
        group["first_unit"],
        group["fan_in"],
        group["pearson"],
        group["activations"],
    )
    head_values, head_sums, own = head * UNIT_VALUES, head * UNIT_SUMS, block.history * WIDTH
    lagged = load(block.unit_rows, head * UNIT_ROWS + LAGGED)
    trust = COARSE_TRUST if tiles.itemsize == 4 else FINE_TRUST
    for t in range(steps):
        at = own + t * WIDTH
        total = load(tiles, at)
        for synapse in range(fan_in):
            weight = load(values, head_values + (1 + synapse) * UNIT_VALUES + WEIGHT)
            total = fma(weight, load(tiles, at + (1 + 2 * synapse) * TILE), total)
        value = _activate_lanes(total, load(values, head_values + ACTIVATION), present)
        store(tiles, at, value)

        v, old_v = wide(value), wide(gather(tiles, lagged, at))
        active = t < load(values, head_values + LEFT)
        count, window = load(sums, head_sums + COUNT) + 1, load(sums, head_sums + WINDOW)
        count = where(count < window, count, window)
        store(sums, head_sums + COUNT, count)
        if pearson:
            sum_v, spread_v, flat_v, doubts = _slide(sums, head_sums, v, old_v, count, trust)
            for synapse in range(fan_in):
                unit, source = head + 1 + synapse, at + (1 + 2 * synapse) * TILE
                x, old_x = wide(load(tiles, source)), wide(load(tiles, source + TILE))
                sum_x, spread_x, flat_x, doubt = _slide(sums, unit * UNIT_SUMS, x, old_x, count, trust)
                products = _slide_products(sums, unit * UNIT_SUMS, x, v, old_x, old_v)
                r = like(value, (count * products - sum_x * sum_v) / sqrt(spread_x * spread_v))
                r = where(like(r, 1) < r, 1, r)
                r = where(flat_x | flat_v, 0, where(r < -1, -1, r))
                _learn(values, head_values, unit * UNIT_VALUES, r, active)
                doubts = doubts | doubt
        else:
            doubts = count < 0
            for synapse in range(fan_in):
                unit, source = head + 1 + synapse, at + (1 + 2 * synapse) * TILE
                x, old_x = wide(load(tiles, source)), wide(load(tiles, source + TILE))
                products = _slide_products(sums, unit * UNIT_SUMS, x, v, old_x, old_v)
                wear = load(sums, unit * UNIT_SUMS + WEAR) + magnitude(products)
                store(sums, unit * UNIT_SUMS + WEAR, wear)
                _learn(values, head_values, unit * UNIT_VALUES, like(value, products / count), active)
                doubts = doubts | (magnitude(products) + count * FLAT < wear * trust)
        if bits(doubts & active):
            _redo(block, group, t, doubts & active)


@inlined
def _activate_lanes(total: Any, activations: Any, present: int) -> Any:
    value = where(activations == STEP, activate(total, STEP), total)
    if present > (1 << LINEAR | 1 << STEP):
        for activation in range(STEP + 1, ACTIVATION_COUNT):
            if present >> activation & 1:
                value = where(activations == activation, activate(total, activation), value)
    return value


@inlined
def _slide(
    sums: np.ndarray, at: int, new: Any, old: Any, count: Any, trust: float
) -> tuple[Any, Any, Any, Any]:
    """Moves a signal's window on. Gives its sum, ``count²`` times its variance, and where it is flat or in doubt."""
    total = load(sums, at + SUM) + (new - old)
    squares = fma(new - old, new + old, load(sums, at + SQUARES))
    wear = fma(magnitude(squares), count, load(sums, at + WEAR))
    store(sums, at + SUM, total)
    store(sums, at + SQUARES, squares)
    store(sums, at + WEAR, wear)
    spread = count * squares - total * total
    floor = fma(total, total, count * count) * FLAT
    flat = spread <= floor
    margin = where(flat, floor * (1 / COARSE_TRUST), spread * (1 / trust)) - wear
    return total, spread, flat, (margin < 0) | (margin != margin)


@inlined
def _slide_products(sums: np.ndarray, at: int, x: Any, v: Any, old_x: Any, old_v: Any) -> Any:
    products = fma(x, v, load(sums, at + PRODUCTS) - old_x * old_v)
    store(sums, at + PRODUCTS, products)
    return products


@inlined
def _learn(values: np.ndarray, head: int, unit: int, r: Any, active: Any) -> None:
    weight = load(values, unit + WEIGHT)
    decayed = fma(weight, load(values, head + RATE), weight)
    # A weight that only decays would end as a subnormal number, which is slow to multiply.
    decayed = where(magnitude(decayed) < np.finfo(values.dtype).tiny, 0, decayed)
    store(values, unit + LAST_WEIGHT, weight)
    store(values, unit + WEIGHT, where(active, fma(r, load(values, head + GAIN), decayed), weight))


@hot
def _redo(block: Block, group: np.ndarray, t: int, doubts: Any) -> None:
    """Repeats step ``t``'s learning in the lanes in doubt, from the windows themselves."""
    values, head = block.unit_values, group["first_unit"]
    for unit in range(head + 1, head + 1 + group["fan_in"]):
        at = unit * UNIT_VALUES
        for lane in range(WIDTH):
            if bits(doubts) >> lane & 1:
                values[at + WEIGHT + lane] = values[at + LAST_WEIGHT + lane]
                values[at + EXACT_R + lane] = _add_up(block, head, unit, lane, t, group["pearson"])
        _learn(values, head * UNIT_VALUES, at, load(values, at + EXACT_R), doubts)


@hot
def _add_up(block: Block, head: int, unit: int, lane: int, t: int, pearson: bool) -> float:
    """Resets one synapse's sums and gives its ``R``, in two passes over the window."""
    sums, own, at = block.unit_sums, head * UNIT_SUMS + lane, unit * UNIT_SUMS + lane
    count = int(sums[own + COUNT])
    newest_x, newest_v = (
        block.unit_rows[unit * UNIT_ROWS + ROW + lane] + t,
        (block.history + t) * WIDTH + lane,
    )
    sum_x = sum_v = squares_x = squares_v = products = 0.0
    for age in range(count):
        x, v = np.float64(block.rows[newest_x - age]), np.float64(block.tiles[newest_v - age * WIDTH])
        sum_x, sum_v, products = sum_x + x, sum_v + v, products + x * v
        squares_x, squares_v = squares_x + x * x, squares_v + v * v
    sums[at + SUM], sums[at + SQUARES], sums[at + PRODUCTS] = sum_x, squares_x, products
    sums[own + SUM], sums[own + SQUARES] = sum_v, squares_v
    if not pearson:
        sums[at + WEAR] = abs(products)
        return products / count
    sums[at + WEAR], sums[own + WEAR] = count * squares_x, count * squares_v

    mean_x, mean_v = sum_x / count, sum_v / count
    spread_x = spread_v = shared = 0.0
    for age in range(count):
        x, v = block.rows[newest_x - age] - mean_x, block.tiles[newest_v - age * WIDTH] - mean_v
        spread_x, spread_v, shared = spread_x + x * x, spread_v + v * v, shared + x * v
    if spread_x <= count * FLAT * (1 + mean_x * mean_x) or spread_v <= count * FLAT * (1 + mean_v * mean_v):
        return 0.0
    r = shared / np.sqrt(spread_x * spread_v)
    return 1.0 if r > 1 else -1.0 if r < -1 else r
