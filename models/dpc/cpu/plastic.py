"""Plastic neurons: a recurrence in time, so vectors run across neurons of different cells.

Window sums are kept running in float64. *Wear* adds up their size at each step, which bounds their rounding
error. When that bound nears what is being measured, after a spike or a long time, the lane's window is
added up afresh.
"""

from typing import Any

import numpy as np

from ...jit import hot, inlined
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
    GAIN,
    LAGGED,
    LEFT,
    NEW,
    OLD,
    OWNER,
    PRODUCTS,
    RATE,
    ROW,
    SHARED,
    SPREAD,
    SQUARES,
    SUM,
    TILE,
    UNIT_ROWS,
    UNIT_SUMS,
    UNIT_VALUES,
    WEAR,
    WEIGHT,
    WINDOW,
    Block,
)
from .static import activate

ACTIVATION_COUNT = len(ACTIVATIONS)
# A sum is trusted while it is above this share of its wear. Its relative error is then below
# 2e-16 / share at worst. The coarse share serves float32, and telling flat from not.
COARSE_TRUST, FINE_TRUST = 1e-12, 1e-7
# The test for flatness, restated against the mean square, which is at hand.
FLAT_SHARE = FLAT / (1 + FLAT)


@hot
def step_team(block: Block, team: np.ndarray, start: int) -> None:
    """Takes a few groups of one stage and rule through the chunk that begins at ``start``."""
    steps, tiles = 0, block.tiles
    for group in team:
        for lane in range(WIDTH):
            owner = block.unit_rows[group["first_unit"] * UNIT_ROWS + OWNER + lane]
            left = 0 if owner < 0 else min(block.cells[owner]["length"] - start, CHUNK)
            block.unit_values[group["first_unit"] * UNIT_VALUES + LEFT + lane] = left
            steps = max(steps, left)
    if steps == 0:
        return

    for group in team:
        head = group["first_unit"] * UNIT_ROWS
        _to_tile(block, load(block.unit_rows, head + ROW), group["tile"], -group["window"] // 4 * 4, steps)
        for synapse in range(group["fan_in"]):
            unit, tile = head + (1 + synapse) * UNIT_ROWS, group["tile"] + (1 + 2 * synapse) * TILE
            _to_tile(block, load(block.unit_rows, unit + ROW), tile, 0, steps)
            _to_tile(block, load(block.unit_rows, unit + LAGGED), tile + TILE, 0, steps)
    if team[0]["pearson"]:
        _recur(block, team, steps, True)
    else:
        _recur(block, team, steps, False)
    for group in team:
        rows = load(block.unit_rows, group["first_unit"] * UNIT_ROWS + ROW)
        for t in range(0, steps, 4):
            at = group["tile"] + t * WIDTH
            a, b = load(tiles, at), load(tiles, at + WIDTH)
            store_across(
                block.rows, rows, t, (a, b, load(tiles, at + 2 * WIDTH), load(tiles, at + 3 * WIDTH))
            )


@inlined
def _to_tile(block: Block, rows: Any, tile: int, first: int, stop: int) -> None:
    for t in range(first, stop, 4):
        a, b, c, d = load_across(block.rows, rows, t)
        store(block.tiles, tile + t * WIDTH, a)
        store(block.tiles, tile + (t + 1) * WIDTH, b)
        store(block.tiles, tile + (t + 2) * WIDTH, c)
        store(block.tiles, tile + (t + 3) * WIDTH, d)


@inlined
def _recur(block: Block, team: np.ndarray, steps: int, pearson: bool) -> None:
    # A step is one long chain of results. Cut in short parts, the groups' chains overlap in the processor.
    for t in range(steps):
        for group in team:
            _respond(block, group, t)
        for group in team:
            _measure(block, group, t, pearson)
        for group in team:
            _learn(block, group, t, pearson)


@inlined
def _respond(block: Block, group: np.ndarray, t: int) -> None:
    """The neurons' values at step ``t``, and ``m`` steps before it."""
    tiles, values, sums = block.tiles, block.unit_values, block.unit_sums
    head, at = group["first_unit"], group["tile"] + t * WIDTH
    own = head * UNIT_SUMS
    store(sums, own + OLD, wide(gather(tiles, block.unit_rows, head * UNIT_ROWS + LAGGED, at)))
    count, window = load(values, head * UNIT_VALUES + COUNT) + 1, load(values, head * UNIT_VALUES + WINDOW)
    store(values, head * UNIT_VALUES + COUNT, where(count < window, count, window))

    total, synapse = load(tiles, at), 0
    while True:  # a counted loop would be unrolled, and most groups have one synapse
        weight = load(values, (head + 1 + synapse) * UNIT_VALUES + WEIGHT)
        total = fma(weight, load(tiles, at + (1 + 2 * synapse) * TILE), total)
        synapse += 1
        if synapse == group["fan_in"]:
            break
    value = _activate_lanes(total, load(values, head * UNIT_VALUES + ACTIVATION), group["activations"])
    store(tiles, at, value)
    store(sums, own + NEW, wide(value))


@inlined
def _measure(block: Block, group: np.ndarray, t: int, pearson: bool) -> None:
    """Moves the windows on, and leaves the parts of ``R`` in ``SHARED`` and ``SPREAD``."""
    tiles, values, sums, head = block.tiles, block.unit_values, block.unit_sums, group["first_unit"]
    own, left = head * UNIT_SUMS, load(values, head * UNIT_VALUES + LEFT)
    count = load(values, head * UNIT_VALUES + COUNT)
    least, wide_count, doubts = count * count * FLAT_SHARE, wide(count), count < 0
    if pearson:
        _, doubts = _slide(block, head, load(sums, own + NEW), load(sums, own + OLD), wide_count, least)
    for synapse in range(group["fan_in"]):
        unit, source = head + 1 + synapse, group["tile"] + t * WIDTH + (1 + 2 * synapse) * TILE
        x, old_x, at = wide(load(tiles, source)), wide(load(tiles, source + TILE)), unit * UNIT_SUMS
        products = fma(-old_x, load(sums, own + OLD), load(sums, at + PRODUCTS))
        products = fma(x, load(sums, own + NEW), products)
        store(sums, at + PRODUCTS, products)
        if pearson:
            total, doubt = _slide(block, unit, x, old_x, wide_count, least)
            shared = like(count, fma(wide_count, products, -(total * load(sums, own + SUM))))
        else:
            shared = like(count, products)
            wear = fma(magnitude(shared), _trust(values), load(values, unit * UNIT_VALUES + WEAR))
            store(values, unit * UNIT_VALUES + WEAR, wear)
            doubt = fma(count, FLAT, magnitude(shared)) < wear
        store(values, unit * UNIT_VALUES + SHARED, shared)
        doubts = doubts | doubt
    lanes = bits(doubts & (t < left))
    if lanes:
        _add_up_afresh(block, group, t, lanes)


@inlined
def _learn(block: Block, group: np.ndarray, t: int, pearson: bool) -> None:
    values, head = block.unit_values, group["first_unit"] * UNIT_VALUES
    rate, gain, left = load(values, head + RATE), load(values, head + GAIN), load(values, head + LEFT)
    scale = sqrt(load(values, head + SPREAD)) if pearson else load(values, head + COUNT)
    unit, last = head, head + group["fan_in"] * UNIT_VALUES
    while True:
        unit += UNIT_VALUES
        if pearson:
            r = load(values, unit + SHARED) / (sqrt(load(values, unit + SPREAD)) * scale)
            r = where(like(r, 1) < r, 1, r)
            r = where(r < -1, -1, r)
        else:
            r = load(values, unit + SHARED) / scale
        weight = load(values, unit + WEIGHT)
        decayed = fma(weight, rate, weight)
        # A weight that only decays would end as a subnormal number, which is slow to multiply.
        decayed = where(magnitude(decayed) < np.finfo(values.dtype).tiny, 0, decayed)
        store(values, unit + WEIGHT, where(t < left, fma(r, gain, decayed), weight))
        if unit == last:
            break


@inlined
def _activate_lanes(total: Any, activations: Any, present: int) -> Any:
    value = where(activations == STEP, activate(total, STEP), total)
    if present > (1 << LINEAR | 1 << STEP):
        for activation in range(STEP + 1, ACTIVATION_COUNT):
            if present >> activation & 1:
                value = where(activations == activation, activate(total, activation), value)
    return value


@inlined
def _trust(values: np.ndarray) -> float:
    return COARSE_TRUST if np.finfo(values.dtype).bits == 32 else FINE_TRUST


@inlined
def _slide(block: Block, unit: int, new: Any, old: Any, count: Any, least: Any) -> tuple[Any, Any]:
    """Moves a signal's window on. Gives its sum, and where that is in doubt.

    ``SPREAD`` becomes ``count²`` times the variance or, for a flat signal, infinity, which makes ``R`` zero.
    """
    sums, values, at = block.unit_sums, block.unit_values, unit * UNIT_SUMS
    total = load(sums, at + SUM) + (new - old)
    squares = fma(new - old, new + old, load(sums, at + SQUARES))
    store(sums, at + SUM, total)
    store(sums, at + SQUARES, squares)
    spread, size = like(least, fma(-total, total, count * squares)), like(least, count * squares)
    wear = fma(size, _trust(values), load(values, unit * UNIT_VALUES + WEAR))
    store(values, unit * UNIT_VALUES + WEAR, wear)
    floor = fma(size, FLAT_SHARE, least)
    store(values, unit * UNIT_VALUES + SPREAD, where(spread <= floor, np.inf, spread))
    return total, where(spread <= floor, floor * (_trust(values) / COARSE_TRUST), spread) < wear


@hot
def _add_up_afresh(block: Block, group: np.ndarray, t: int, lanes: int) -> None:
    for lane in range(WIDTH):
        if lanes >> lane & 1:
            for unit in range(group["first_unit"] + 1, group["first_unit"] + 1 + group["fan_in"]):
                _add_up(block, group, unit, lane, t)


@inlined
def _add_up(block: Block, group: np.ndarray, unit: int, lane: int, t: int) -> None:
    """What ``_measure`` does for one synapse, in two passes over the window itself."""
    sums, values, head = block.unit_sums, block.unit_values, group["first_unit"]
    own, at, trust = head * UNIT_SUMS + lane, unit * UNIT_SUMS + lane, _trust(values)
    own_values, its_values = head * UNIT_VALUES + lane, unit * UNIT_VALUES + lane
    count = int(values[own_values + COUNT])
    newest_x, newest_v = block.unit_rows[unit * UNIT_ROWS + ROW + lane] + t, group["tile"] + t * WIDTH + lane
    sum_x = sum_v = squares_x = squares_v = products = 0.0
    for age in range(count):
        x, v = np.float64(block.rows[newest_x - age]), np.float64(block.tiles[newest_v - age * WIDTH])
        sum_x, sum_v, products = sum_x + x, sum_v + v, products + x * v
        squares_x, squares_v = squares_x + x * x, squares_v + v * v
    sums[at + SUM], sums[at + SQUARES], sums[at + PRODUCTS] = sum_x, squares_x, products
    sums[own + SUM], sums[own + SQUARES] = sum_v, squares_v
    if not group["pearson"]:
        values[its_values + WEAR], values[its_values + SHARED] = trust * abs(products), products
        return
    values[its_values + WEAR], values[own_values + WEAR] = (
        trust * count * squares_x,
        trust * count * squares_v,
    )

    mean_x, mean_v = sum_x / count, sum_v / count
    spread_x = spread_v = shared = 0.0
    for age in range(count):
        x, v = block.rows[newest_x - age] - mean_x, block.tiles[newest_v - age * WIDTH] - mean_v
        spread_x, spread_v, shared = spread_x + x * x, spread_v + v * v, shared + x * v
    flat_x, flat_v = spread_x <= count * FLAT * (1 + mean_x**2), spread_v <= count * FLAT * (1 + mean_v**2)
    values[its_values + SHARED] = shared
    values[its_values + SPREAD] = np.inf if flat_x else spread_x
    values[own_values + SPREAD] = np.inf if flat_v else spread_v
