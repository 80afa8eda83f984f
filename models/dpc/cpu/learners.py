"""The plastic synapses of networks with loops, eight to a vector, from any neurons.

Their windows stay in the state's rings. The rows could not hold them, since delays run on while a network is
frozen and windows do not. Each vector has a head unit for its targets and one unit for the synapses.
"""

from typing import Any, NamedTuple

import numpy as np

from neuroevo._runtime.jit import hot, inlined, internal

from ..constants import PAD
from . import fields as field
from .arrays import aligned_zeros
from .groups import fill_head
from .lanes import WIDTH, bits, gather, like, load, scatter, sqrt, store, where, wide
from .layout import CHUNK, UNIT_SUMS, UNIT_VALUES, Block, Call, LoopExtras, Networks
from .windows import (
    add_up,
    coefficient,
    moved_weight,
    note_products,
    restart_products,
    slide_synapse,
    slide_target,
)

# The rows of `Learners.table`.
LENGTH = 0
WEIGHT_AT = 1  # the synapse's place among the loops' sources and weights
SOURCE, TARGET, GATE = 2, 3, 4  # what to add to a step to find each among the rows; 0 for no modulator
FIRST, STRIDE, STOP, NEXT = 5, 6, 7, 8  # where the pairs of its window lie in the rings


class Learners(NamedTuple):
    """Those under Pearson's rule come first. Spare lanes repeat the synapse before them, to no effect."""

    table: np.ndarray  # a column for each lane
    unit_values: np.ndarray
    unit_sums: np.ndarray
    rings: np.ndarray  # the state's history
    pearson_vectors: int
    is_gated: bool


@internal
def plan_learners(networks: Networks, extras: LoopExtras, call: Call, block: Block) -> Learners:
    pearson = others = 0
    is_gated = False
    for cell in block.cells:
        count, follows = cell["plastic"] * call.adapt, networks.pearson[cell["network"]]
        pearson, others = pearson + count * follows, others + count * (not follows)
        is_gated |= extras.modulator[cell["network"]] != PAD
    vectors = -(-pearson // WIDTH) - (-others // WIDTH)
    learners = Learners(
        np.zeros((NEXT + 1, vectors * WIDTH), np.int64),
        aligned_zeros(2 * vectors * UNIT_VALUES, call.weights),
        aligned_zeros(2 * vectors * UNIT_SUMS, networks.beta),
        call.history.reshape(-1),
        -(-pearson // WIDTH),
        is_gated,
    )
    if vectors:
        _fill_lanes(networks, extras, call, block, learners)
    return learners


@hot
def _fill_lanes(networks: Networks, extras: LoopExtras, call: Call, block: Block, learners: Learners) -> None:
    next_pearson, next_other = 0, learners.pearson_vectors * WIDTH
    for neuron in block.neurons:
        cell = block.cells[neuron["cell"]]
        network, slot, stride = cell["network"], cell["slot"], 2 * cell["plastic"]
        pearson, m, modulator = networks.pearson[network], networks.m[network], extras.modulator[network]
        for link in block.links[neuron["first_link"] : neuron["stop_link"]]:
            if link["synapse"] < 0:
                continue
            index = next_pearson if pearson else next_other
            next_pearson, next_other = next_pearson + pearson, next_other + (not pearson)
            learner, head, lane = learners.table[:, index], index // WIDTH * 2, index % WIDTH
            learner[LENGTH], learner[WEIGHT_AT], learner[TARGET] = (
                cell["length"],
                link["weight_at"],
                neuron["row"],
            )
            learner[GATE] = 0 if modulator == PAD else cell["row"] + modulator * block.stride
            learner[FIRST] = (
                slot * call.history.shape[1] + networks.history_start[network] + 2 * link["synapse"]
            )
            learner[STRIDE], learner[STOP] = stride, learner[FIRST] + m * stride
            learner[NEXT] = learner[FIRST] + call.steps[network, slot] % m * stride

            values = learners.unit_values[head * UNIT_VALUES + lane :]
            fill_head(values, networks, call, cell, neuron)
            values[field.UNGATED] = modulator == PAD
            values[UNIT_VALUES + field.WEIGHT] = link["weight"]
            values[UNIT_VALUES + field.CONSTANT] = extras.hebb[network, 3]
            for factor in range(0 if pearson else 3):
                at = head * UNIT_SUMS + field.FACTORS + factor * WIDTH + lane
                learners.unit_sums[at] = extras.hebb[network, factor]
    for spare in (next_pearson, next_other):
        for index in range(spare, -(-spare // WIDTH) * WIDTH):
            _repeat_lane(learners, index)


@inlined
def _repeat_lane(learners: Learners, index: int) -> None:
    head, lane = index // WIDTH * 2, index % WIDTH
    for row in learners.table:
        row[index] = row[index - 1]
    for at in range(head * UNIT_VALUES + lane, (head + 2) * UNIT_VALUES, WIDTH):
        learners.unit_values[at] = learners.unit_values[at - 1]
    for at in range(head * UNIT_SUMS + lane, (head + 2) * UNIT_SUMS, WIDTH):
        learners.unit_sums[at] = learners.unit_sums[at - 1]


@inlined
def begin_learning(learners: Learners, start: int) -> None:
    for index, length in enumerate(learners.table[LENGTH]):
        at = index // WIDTH * 2 * UNIT_VALUES + field.LEFT + index % WIDTH
        learners.unit_values[at] = min(length - start, CHUNK)


@inlined
def follow_sources(learners: Learners, sources: np.ndarray) -> None:
    for index, at in enumerate(learners.table[WEIGHT_AT]):
        learners.table[SOURCE, index] = sources[at]


@inlined
def learn(learners: Learners, rows: np.ndarray, weights: np.ndarray, t: int) -> None:
    """Moves every plastic weight, after step ``t`` of the chunk."""
    table = learners.table
    # A step is one long chain of results. Cut in short parts, the vectors' chains overlap in the processor.
    for vector in range(table.shape[1] // WIDTH):
        _measure(learners, vector, rows, t)
    for vector in range(table.shape[1] // WIDTH):
        _move_weights(learners, vector, rows, weights, t)
    for index in range(table.shape[1]):
        after, first = table[NEXT, index] + table[STRIDE, index], table[FIRST, index]
        table[NEXT, index] = first if after == table[STOP, index] else after


@inlined
def _measure(learners: Learners, vector: int, rows: np.ndarray, t: int) -> None:
    values, sums, table, rings = learners.unit_values, learners.unit_sums, learners.table, learners.rings
    head, lanes = 2 * vector, vector * WIDTH
    source, target = gather(rows, table[SOURCE], lanes, t), gather(rows, table[TARGET], lanes, t)
    old_source, old_target = gather(rings, table[NEXT], lanes, 0), gather(rings, table[NEXT], lanes, 1)
    is_running = t < load(values, head * UNIT_VALUES + field.LEFT)
    scatter(rings, table[NEXT], lanes, 0, where(is_running, source, old_source))
    scatter(rings, table[NEXT], lanes, 1, where(is_running, target, old_target))

    count = load(values, head * UNIT_VALUES + field.COUNT)
    is_filling = count < load(values, head * UNIT_VALUES + field.WINDOW)
    count = where(is_filling, count + 1, count)
    store(values, head * UNIT_VALUES + field.COUNT, count)
    x, old_x = wide(source), wide(where(is_filling, 0, old_source))
    v, old_v = wide(target), wide(where(is_filling, 0, old_target))
    if vector < learners.pearson_vectors:
        store(sums, head * UNIT_SUMS + field.NEW, v)
        store(sums, head * UNIT_SUMS + field.OLD, old_v)
        doubt = slide_target(values, sums, head, count)
        doubt = doubt | slide_synapse(values, sums, head, head + 1, x, old_x, count, True)
    else:
        factors, kept = head * UNIT_SUMS + field.FACTORS, (head + 1) * UNIT_SUMS + field.PRODUCTS
        a, b, c = load(sums, factors), load(sums, factors + WIDTH), load(sums, factors + 2 * WIDTH)
        total = load(sums, kept) - _hebbian(a, b, c, old_x, old_v) + _hebbian(a, b, c, x, v)
        store(sums, kept, total)
        doubt = note_products(values, head + 1, total, count)
    doubts = bits(doubt & is_running)
    if doubts:
        _add_up_afresh(learners, vector, doubts)


@inlined
def _hebbian(a: Any, b: Any, c: Any, source: Any, target: Any) -> Any:
    return source * (a * target + b) + c * target


@hot
def _add_up_afresh(learners: Learners, vector: int, lanes: int) -> None:
    values, sums, rings, head = learners.unit_values, learners.unit_sums, learners.rings, 2 * vector
    for lane in range(WIDTH):
        if not lanes >> lane & 1:
            continue
        learner = learners.table[:, vector * WIDTH + lane]
        first, stride = learner[FIRST], learner[STRIDE]
        if vector < learners.pearson_vectors:
            add_up(
                values, sums, head, head + 1, lane, (rings, first, stride), (rings, first + 1, stride), True
            )
            continue
        factors, total = sums[head * UNIT_SUMS + field.FACTORS + lane :], 0.0
        for at in range(first, first + int(values[head * UNIT_VALUES + field.COUNT + lane]) * stride, stride):
            total += _hebbian(factors[0], factors[WIDTH], factors[2 * WIDTH], rings[at], rings[at + 1])
        restart_products(values, sums, head + 1, lane, total)


@inlined
def _move_weights(learners: Learners, vector: int, rows: np.ndarray, weights: np.ndarray, t: int) -> None:
    values, head = learners.unit_values, 2 * vector * UNIT_VALUES
    unit = head + UNIT_VALUES
    if vector < learners.pearson_vectors:
        r = coefficient(values, unit, sqrt(load(values, head + field.SPREAD)))
    else:
        mean = load(values, unit + field.SHARED) / load(values, head + field.COUNT)
        r = mean + load(values, unit + field.CONSTANT)
    rate, gain = load(values, head + field.RATE), load(values, head + field.GAIN)
    if learners.is_gated:
        gate = gather(rows, learners.table[GATE], vector * WIDTH, t) + load(values, head + field.UNGATED)
        gate = where(gate < 0, 0, where(like(gate, 1) < gate, 1, gate))
        rate, gain = rate * gate, gain * gate
    weight = load(values, unit + field.WEIGHT)
    weight = where(t < load(values, head + field.LEFT), moved_weight(values, weight, r, rate, gain), weight)
    store(values, unit + field.WEIGHT, weight)
    scatter(weights, learners.table[WEIGHT_AT], vector * WIDTH, 0, weight)
