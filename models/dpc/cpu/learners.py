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
from .layout import CHUNK, UNIT_SUMS, UNIT_VALUES, Block, Call, LoopExtras, Networks, record
from .windows import (
    add_up,
    coefficient,
    moved_weight,
    note_products,
    restart_products,
    slide_synapse,
    slide_target,
)

# Its ring's pairs lie `stride` apart from `first` to `stop`, and the next goes to `at`. An idle lane has no
# length. They are unsigned, which spares numba's test for a negative index.
LEARNER = record("target", "first", "stop", "stride", "at", "length", "left", "ends", kind=np.uint64)
# A vector's part of `Learners.ends`.
SOURCE, TARGET, OLD_SOURCE, OLD_TARGET, ENDS = range(0, 5 * WIDTH, WIDTH)


class Learners(NamedTuple):
    lanes: np.ndarray  # those under Pearson's rule come first
    weights_at: np.ndarray  # each lane's place among the loops' sources and weights
    gates: np.ndarray  # the row of each lane's modulator, or 0
    ends: np.ndarray  # the values that enter and leave the windows at this step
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
        np.zeros(vectors * WIDTH, LEARNER),
        np.zeros(vectors * WIDTH, np.int64),
        np.zeros(vectors * WIDTH, np.int64),
        aligned_zeros(vectors * ENDS, call.weights),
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
        network, stride = cell["network"], 2 * cell["plastic"]
        pearson, m, modulator = networks.pearson[network], networks.m[network], extras.modulator[network]
        for link in block.links[neuron["first_link"] : neuron["stop_link"]]:
            if link["synapse"] < 0:
                continue
            index = next_pearson if pearson else next_other
            next_pearson, next_other = next_pearson + pearson, next_other + (not pearson)
            own, vector, lane = learners.lanes[index], index // WIDTH, index % WIDTH
            first = (
                cell["slot"] * call.history.shape[1] + networks.history_start[network] + 2 * link["synapse"]
            )
            own["first"], own["stop"], own["stride"] = first, first + m * stride, stride
            own["at"] = first + call.steps[network, cell["slot"]] % m * stride
            own["target"], own["length"], own["ends"] = neuron["row"], cell["length"], vector * ENDS + lane
            learners.weights_at[index] = link["weight_at"]
            learners.gates[index] = 0 if modulator == PAD else cell["row"] + modulator * block.stride

            values = learners.unit_values[2 * vector * UNIT_VALUES + lane :]
            fill_head(values, networks, call, cell, neuron)
            values[field.UNGATED] = modulator == PAD
            values[UNIT_VALUES + field.WEIGHT] = link["weight"]
            values[UNIT_VALUES + field.CONSTANT] = extras.hebb[network, 3]
            for factor in range(0 if pearson else 3):
                at = 2 * vector * UNIT_SUMS + field.FACTORS + factor * WIDTH + lane
                learners.unit_sums[at] = extras.hebb[network, factor]


@inlined
def begin_learning(learners: Learners, start: int) -> None:
    for index, own in enumerate(learners.lanes):
        own["left"] = left = max(min(np.int64(own["length"]) - start, CHUNK), 0)
        learners.unit_values[2 * (index // WIDTH) * UNIT_VALUES + field.LEFT + index % WIDTH] = left


@inlined
def learn(learners: Learners, rows: np.ndarray, sources: np.ndarray, weights: np.ndarray, t: int) -> None:
    """Moves every plastic weight, after step ``t`` of the chunk."""
    _turn_rings(learners, rows, sources, np.uint64(t))
    vectors = len(learners.lanes) // WIDTH
    # A step is one long chain of results. Cut in short parts, the vectors' chains overlap in the processor.
    for vector in range(vectors):
        _measure(learners, vector, t)
    for vector in range(vectors):
        _move_weights(learners, vector, rows, weights, t)


@inlined
def _turn_rings(learners: Learners, rows: np.ndarray, sources: np.ndarray, t: np.uint64) -> None:
    rings, one = learners.rings, np.uint64(1)
    for index in range(len(learners.lanes)):
        own = learners.lanes[index]
        if t < own["left"]:
            at, ends, place = own["at"], learners.ends, own["ends"]
            source = rows[np.uint64(sources[np.uint64(learners.weights_at[index])]) + t]
            target = rows[own["target"] + t]
            ends[place + np.uint64(OLD_SOURCE)], ends[place + np.uint64(OLD_TARGET)] = (
                rings[at],
                rings[at + one],
            )
            ends[place + np.uint64(SOURCE)], ends[place + np.uint64(TARGET)] = source, target
            rings[at], rings[at + one] = source, target
            own["at"] = own["first"] if at + own["stride"] == own["stop"] else at + own["stride"]


@inlined
def _measure(learners: Learners, vector: int, t: int) -> None:
    values, sums, ends, head, at = (
        learners.unit_values,
        learners.unit_sums,
        learners.ends,
        2 * vector,
        vector * ENDS,
    )
    count = load(values, head * UNIT_VALUES + field.COUNT)
    is_filling = count < load(values, head * UNIT_VALUES + field.WINDOW)
    count = where(is_filling, count + 1, count)
    store(values, head * UNIT_VALUES + field.COUNT, count)
    x, old_x = wide(load(ends, at + SOURCE)), wide(where(is_filling, 0, load(ends, at + OLD_SOURCE)))
    v, old_v = wide(load(ends, at + TARGET)), wide(where(is_filling, 0, load(ends, at + OLD_TARGET)))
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
    doubts = bits(doubt & (t < load(values, head * UNIT_VALUES + field.LEFT)))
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
        own = learners.lanes[vector * WIDTH + lane]
        first, stride = np.int64(own["first"]), np.int64(own["stride"])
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
        gate = gather(rows, learners.gates, vector * WIDTH, t) + load(values, head + field.UNGATED)
        gate = where(gate < 0, 0, where(like(gate, 1) < gate, 1, gate))
        rate, gain = rate * gate, gain * gate
    weight = load(values, unit + field.WEIGHT)
    weight = where(t < load(values, head + field.LEFT), moved_weight(values, weight, r, rate, gain), weight)
    store(values, unit + field.WEIGHT, weight)
    scatter(weights, learners.weights_at, vector * WIDTH, 0, weight)
