"""Plastic neurons: a recurrence in time, so vectors run across neurons of different cells."""

from typing import Any

import numpy as np

from neuroevo._runtime.jit import Record, hot, inlined

from ..constants import ACTIVATIONS, LINEAR, STEP
from . import fields as field
from .lanes import (
    WIDTH,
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
from .layout import CHUNK, TILE, UNIT_ROWS, UNIT_SUMS, UNIT_VALUES, Block
from .static import activate
from .windows import measure

ACTIVATION_COUNT = len(ACTIVATIONS)


@hot
def step_team(block: Block, team: np.ndarray, start: int) -> None:
    """Takes a few groups of one stage and rule through the chunk that begins at ``start``."""
    steps, tiles = 0, block.tiles
    for group in team:
        for lane in range(WIDTH):
            owner = block.unit_rows[group["first_unit"] * UNIT_ROWS + field.OWNER + lane]
            left = 0 if owner < 0 else min(block.cells[owner]["length"] - start, CHUNK)
            block.unit_values[group["first_unit"] * UNIT_VALUES + field.LEFT + lane] = left
            steps = max(steps, left)
    if steps == 0:
        return

    for group in team:
        head = group["first_unit"] * UNIT_ROWS
        _to_tile(
            block, load(block.unit_rows, head + field.ROW), group["tile"], -group["window"] // 4 * 4, steps
        )
        for synapse in range(group["fan_in"]):
            unit, tile = head + (1 + synapse) * UNIT_ROWS, group["tile"] + (1 + 2 * synapse) * TILE
            _to_tile(block, load(block.unit_rows, unit + field.ROW), tile, 0, steps)
            _to_tile(block, load(block.unit_rows, unit + field.LAGGED), tile + TILE, 0, steps)
    if team[0]["pearson"]:
        _recur(block, team, steps, True)
    else:
        _recur(block, team, steps, False)
    for group in team:
        rows = load(block.unit_rows, group["first_unit"] * UNIT_ROWS + field.ROW)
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
            measure(block, group, t, pearson)
        for group in team:
            _learn(block, group, t, pearson)


@inlined
def _respond(block: Block, group: Record, t: int) -> None:
    """The neurons' values at step ``t``, and ``m`` steps before it."""
    tiles, values, sums = block.tiles, block.unit_values, block.unit_sums
    head, at = group["first_unit"], group["tile"] + t * WIDTH
    own = head * UNIT_SUMS
    if group["mixed"]:
        store(
            sums, own + field.OLD, wide(gather(tiles, block.unit_rows, head * UNIT_ROWS + field.LAGGED, at))
        )
    else:
        store(sums, own + field.OLD, wide(load(tiles, at - group["window"] * WIDTH)))
    count, window = (
        load(values, head * UNIT_VALUES + field.COUNT) + 1,
        load(values, head * UNIT_VALUES + field.WINDOW),
    )
    store(values, head * UNIT_VALUES + field.COUNT, where(count < window, count, window))

    total, synapse = load(tiles, at), 0
    while True:  # a counted loop would be unrolled, and most groups have one synapse
        weight = load(values, (head + 1 + synapse) * UNIT_VALUES + field.WEIGHT)
        total = fma(weight, load(tiles, at + (1 + 2 * synapse) * TILE), total)
        synapse += 1
        if synapse == group["fan_in"]:
            break
    value = _activate_lanes(total, load(values, head * UNIT_VALUES + field.ACTIVATION), group["activations"])
    store(tiles, at, value)
    store(sums, own + field.NEW, wide(value))


@inlined
def _learn(block: Block, group: Record, t: int, pearson: bool) -> None:
    values, head = block.unit_values, group["first_unit"] * UNIT_VALUES
    rate, gain, left = (
        load(values, head + field.RATE),
        load(values, head + field.GAIN),
        load(values, head + field.LEFT),
    )
    scale = sqrt(load(values, head + field.SPREAD)) if pearson else load(values, head + field.COUNT)
    unit, last = head, head + group["fan_in"] * UNIT_VALUES
    while True:
        unit += UNIT_VALUES
        if pearson:
            r = load(values, unit + field.SHARED) / (sqrt(load(values, unit + field.SPREAD)) * scale)
            r = where(like(r, 1) < r, 1, r)
            r = where(r < -1, -1, r)
        else:
            r = load(values, unit + field.SHARED) / scale
        weight = load(values, unit + field.WEIGHT)
        decayed = fma(weight, rate, weight)
        # A weight that only decays would end as a subnormal number, which is slow to multiply.
        decayed = where(magnitude(decayed) < np.finfo(values.dtype).tiny, 0, decayed)
        store(values, unit + field.WEIGHT, where(t < left, fma(r, gain, decayed), weight))
        if unit == last:
            break


@inlined
def _activate_lanes(total: Any, activations: Any, present: int) -> Any:
    if present == 1 << STEP:
        return activate(total, STEP)
    value = where(activations == STEP, activate(total, STEP), total)
    if present > (1 << LINEAR | 1 << STEP):
        for activation in range(STEP + 1, ACTIVATION_COUNT):
            if present >> activation & 1:
                value = where(activations == activation, activate(total, activation), value)
    return value
