"""Plastic neurons: a recurrence in time, so vectors run across neurons of different cells."""

from typing import Any

import numpy as np

from neuroevo._runtime.jit import Record, hot, inlined

from ..constants import STEP
from . import fields as field
from .activations import activate_lanes
from .lanes import (
    WIDTH,
    bits,
    fma,
    gather,
    load,
    load_across,
    sqrt,
    store,
    store_across,
    where,
    wide,
)
from .layout import CHUNK, TILE, UNIT_ROWS, UNIT_SUMS, UNIT_VALUES, Teams
from .windows import add_up, coefficient, moved_weight, slide_binary_target, slide_synapse, slide_target


@hot
def step_team(teams: Teams, team: np.ndarray, start: int) -> None:
    """Takes a few groups of one stage and rule through the chunk that begins at ``start``."""
    steps, tiles = 0, teams.tiles
    for group in team:
        for lane in range(WIDTH):
            owner = teams.unit_rows[group["first_unit"] * UNIT_ROWS + field.OWNER + lane]
            left = 0 if owner < 0 else min(teams.cells[owner]["length"] - start, CHUNK)
            teams.unit_values[group["first_unit"] * UNIT_VALUES + field.LEFT + lane] = left
            steps = max(steps, left)
    if steps == 0:
        return

    for group in team:
        head = group["first_unit"] * UNIT_ROWS
        _to_tile(
            teams, load(teams.unit_rows, head + field.ROW), group["tile"], -group["window"] // 4 * 4, steps
        )
        for synapse in range(group["fan_in"]):
            unit, tile = head + (1 + synapse) * UNIT_ROWS, group["tile"] + (1 + 2 * synapse) * TILE
            _to_tile(teams, load(teams.unit_rows, unit + field.ROW), tile, 0, steps)
            _to_tile(teams, load(teams.unit_rows, unit + field.LAGGED), tile + TILE, 0, steps)
    if team[0]["pearson"]:
        _recur(teams, team, steps, True)
    else:
        _recur(teams, team, steps, False)
    for group in team:
        rows = load(teams.unit_rows, group["first_unit"] * UNIT_ROWS + field.ROW)
        for t in range(0, steps, 4):
            at = group["tile"] + t * WIDTH
            a, b = load(tiles, at), load(tiles, at + WIDTH)
            store_across(
                teams.rows, rows, t, (a, b, load(tiles, at + 2 * WIDTH), load(tiles, at + 3 * WIDTH))
            )


@inlined
def _to_tile(teams: Teams, rows: Any, tile: int, first: int, stop: int) -> None:
    for t in range(first, stop, 4):
        a, b, c, d = load_across(teams.rows, rows, t)
        store(teams.tiles, tile + t * WIDTH, a)
        store(teams.tiles, tile + (t + 1) * WIDTH, b)
        store(teams.tiles, tile + (t + 2) * WIDTH, c)
        store(teams.tiles, tile + (t + 3) * WIDTH, d)


@inlined
def _recur(teams: Teams, team: np.ndarray, steps: int, pearson: bool) -> None:
    # A step is one long chain of results. Cut in short parts, the groups' chains overlap in the processor.
    for t in range(steps):
        for group in team:
            _respond(teams, group, t)
        for group in team:
            _measure(teams, group, t, pearson)
        for group in team:
            _learn(teams, group, t, pearson)


@inlined
def _respond(teams: Teams, group: Record, t: int) -> None:
    """The neurons' values at step ``t``, and ``m`` steps before it."""
    tiles, values, sums = teams.tiles, teams.unit_values, teams.unit_sums
    head, at = group["first_unit"], group["tile"] + t * WIDTH
    head_at = head * UNIT_SUMS
    if group["mixed"]:
        store(
            sums,
            head_at + field.OLD,
            wide(gather(tiles, teams.unit_rows, head * UNIT_ROWS + field.LAGGED, at)),
        )
    else:
        store(sums, head_at + field.OLD, wide(load(tiles, at - group["window"] * WIDTH)))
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
    value = activate_lanes(total, load(values, head * UNIT_VALUES + field.ACTIVATION), group["activations"])
    store(tiles, at, value)
    store(sums, head_at + field.NEW, wide(value))


@inlined
def _measure(teams: Teams, group: Record, t: int, pearson: bool) -> None:
    """Moves the windows on, and leaves the parts of ``R`` in ``SHARED`` and ``SPREAD``."""
    tiles, values, sums, head = teams.tiles, teams.unit_values, teams.unit_sums, group["first_unit"]
    count, doubts = load(values, head * UNIT_VALUES + field.COUNT), 0
    # Both ways give a step neuron the same bits.
    if pearson and group["activations"] == 1 << STEP:
        slide_binary_target(values, sums, head, count)
    elif pearson:
        doubt = slide_target(values, sums, head, count)
        doubts = bits(doubt & (load(values, head * UNIT_VALUES + field.ACTIVATION) != STEP))
    for synapse in range(group["fan_in"]):
        source = group["tile"] + t * WIDTH + (1 + 2 * synapse) * TILE
        x, old_x = wide(load(tiles, source)), wide(load(tiles, source + TILE))
        doubts |= bits(slide_synapse(values, sums, head, head + 1 + synapse, x, old_x, count, pearson))
    if doubts:
        _add_up_afresh(teams, group, t, doubts)


@hot
def _add_up_afresh(teams: Teams, group: Record, t: int, lanes: int) -> None:
    values, head = teams.unit_values, group["first_unit"]
    for lane in range(WIDTH):
        if lanes >> lane & 1 and t < values[head * UNIT_VALUES + field.LEFT + lane]:
            target = teams.tiles, group["tile"] + t * WIDTH + lane, -WIDTH
            for unit in range(head + 1, head + 1 + group["fan_in"]):
                source = teams.rows, teams.unit_rows[unit * UNIT_ROWS + field.ROW + lane] + t, -1
                add_up(values, teams.unit_sums, head, unit, lane, source, target, group["pearson"])


@inlined
def _learn(teams: Teams, group: Record, t: int, pearson: bool) -> None:
    values, head = teams.unit_values, group["first_unit"] * UNIT_VALUES
    rate, gain, left = (
        load(values, head + field.RATE),
        load(values, head + field.GAIN),
        load(values, head + field.LEFT),
    )
    scale = sqrt(load(values, head + field.SPREAD)) if pearson else load(values, head + field.COUNT)
    unit, last = head, head + group["fan_in"] * UNIT_VALUES
    while True:
        unit += UNIT_VALUES
        r = coefficient(values, unit, scale) if pearson else load(values, unit + field.SHARED) / scale
        weight = load(values, unit + field.WEIGHT)
        store(
            values, unit + field.WEIGHT, where(t < left, moved_weight(values, weight, r, rate, gain), weight)
        )
        if unit == last:
            break
