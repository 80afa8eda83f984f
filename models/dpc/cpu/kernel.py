"""The time loop: a block of cells goes through its series one chunk at a time."""

from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import Record, compiled, hot, inlined

from ..constants import PAD
from .lanes import WIDTH, load, magnitude, store, where
from .layout import BIAS, CHUNK, Block, Networks
from .plan import plan
from .plastic import step_team
from .static import sum_terms


class Call(NamedTuple):
    columns: np.ndarray  # [all series, inputs, time]
    segments: np.ndarray  # [all series, segments, (start, stop, place in out)], by start
    wants_peaks: bool
    adapt: bool
    out: np.ndarray
    weights: np.ndarray  # the state, changed in place
    history: np.ndarray
    steps: np.ndarray


@compiled
def run_blocks(networks: Networks, call: Call, cells: np.ndarray, bounds: np.ndarray) -> None:
    for index in range(len(bounds) - 1):
        own = cells[bounds[index] : bounds[index + 1]]
        _run_block(networks, call, plan(networks, own, call.weights, call.steps, call.adapt))


@hot
def _run_block(networks: Networks, call: Call, block: Block) -> None:
    longest = 0
    for cell in block.cells:
        longest = max(longest, cell["length"])
        _swap_history(networks, call, block, cell, 0, False)
    for start in range(0, longest, CHUNK):
        _feed(call, block, start)
        next_group = 0
        for index in range(len(block.neurons)):
            neuron = block.neurons[index]
            sum_terms(block, neuron, min(block.cells[neuron["cell"]]["length"] - start, CHUNK))
            if index + 1 == len(block.neurons) or block.neurons[index + 1]["stage"] > neuron["stage"]:
                while next_group < len(block.groups) and block.groups[next_group]["stage"] == neuron["stage"]:
                    team = block.groups[next_group : next_group + block.groups[next_group]["team"]]
                    step_team(block, team, start)
                    next_group += len(team)
        for cell in block.cells:
            if start < cell["length"]:
                _emit(networks, call, block, cell, start)
        for index, m in enumerate(block.remembered):
            row = index * (block.history + CHUNK) + block.history
            for t in range(-m // WIDTH * WIDTH, 0, WIDTH):
                store(block.rows, row + t, load(block.rows, row + t + CHUNK))


@inlined
def _copy(target: np.ndarray, to: int, source: np.ndarray, at: int, count: int) -> None:
    whole = count // WIDTH * WIDTH
    for t in range(0, whole, WIDTH):
        store(target, to + t, load(source, at + t))
    for t in range(whole, count):
        target[to + t] = source[at + t]


@hot
def _feed(call: Call, block: Block, start: int) -> None:
    for feed in block.feeds:
        if feed["column"] == BIAS:
            if start == 0:
                block.rows[feed["row"] : feed["row"] + CHUNK] = 1
        elif start < feed["length"]:
            column = call.columns[feed["series"], feed["column"]]
            _copy(block.rows, feed["row"], column, start, min(feed["length"] - start, CHUNK))


@inlined
def _emit(networks: Networks, call: Call, block: Block, cell: Record, start: int) -> None:
    stop = min(cell["length"], start + CHUNK)
    out = call.out[cell["network"], cell["slot"]]
    if call.wants_peaks:
        segments = call.segments[cell["series"]]
        while cell["segment"] < len(segments) and segments[cell["segment"], 1] <= start:
            cell["segment"] += 1
        for index in range(cell["segment"], len(segments)):
            first, last, place = segments[index, 0], segments[index, 1], segments[index, 2]
            if first >= stop:
                break
            row = cell["output"] - start
            out[place] = _peak(block, row + max(first, start), row + min(last, stop), out[place])
    else:
        _copy(out, start, block.rows, cell["output"], stop - start)
    if call.adapt and stop == cell["length"]:
        call.steps[cell["network"], cell["slot"]] += stop
        _swap_history(networks, call, block, cell, stop - start, True)
        for link in block.links[cell["first_link"] : cell["stop_link"]]:
            if link["weight_at"] != PAD:
                weight = block.unit_values[link["weight_at"]]
                call.weights[cell["network"], cell["slot"], link["synapse"]] = weight


@inlined
def _peak(block: Block, first: int, stop: int, peak: float) -> float:
    """The larger of ``peak`` and every ``|value|`` in that part of the rows. A NaN wins."""
    rows = block.rows
    if stop - first > 2 * WIDTH:
        best = magnitude(load(rows, stop - WIDTH))
        for at in range(first, stop - WIDTH, WIDTH):
            value = magnitude(load(rows, at))
            best = where((best < value) | (value != value), value, best)
        rows, first, stop = block.tiles, 0, WIDTH
        store(rows, 0, best)
    total = peak
    for at in range(first, stop):
        value = abs(rows[np.uint64(at)])
        peak, total = value if value > peak else peak, total + value
    return peak if total == total else total


@hot
def _swap_history(networks: Networks, call: Call, block: Block, cell: Record, now: int, saving: bool) -> None:
    """Copies between the state's rings and the steps of the rows that come before ``now``."""
    network, links = cell["network"], block.links[cell["first_link"] : cell["stop_link"]]
    m, steps = networks.m[network], call.steps[network, cell["slot"]]
    ring, slot = call.history[cell["slot"], networks.history_start[network] :], steps % m
    for age in range(1, min(steps, m) + 1):
        slot = slot - 1 if slot else m - 1
        for link in links:
            at = 2 * (slot * len(links) + link["synapse"])
            source, target = link["source"] + now - age, link["target"] + now - age
            if saving:
                ring[at], ring[at + 1] = block.rows[source], block.rows[target]
            else:
                block.rows[source], block.rows[target] = ring[at], ring[at + 1]
