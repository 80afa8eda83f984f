"""Turning a few cells into a block: their rows, and the order of work."""

from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import Record, hot, internal

from ..constants import PAD
from .arrays import aligned_zeros, stable_order, used
from .groups import fill_idle_lane, fill_lane, form_groups, form_teams
from .lanes import WIDTH
from .layout import BIAS, CHUNK, FEED, LINK, NEURON, UNIT_ROWS, UNIT_SUMS, UNIT_VALUES, Block, Networks

NEURONS, FEEDS, TERMS, LINKS = range(4)


class _Wiring(NamedTuple):
    neurons: np.ndarray
    feeds: np.ndarray
    term_rows: np.ndarray
    term_weights: np.ndarray
    links: np.ndarray
    filled: np.ndarray  # how many of each so far
    feed_table: np.ndarray  # a hash table of feeds, numbered from 1
    first_row: int
    stride: int


@internal
def plan(networks: Networks, cells: np.ndarray, weights: np.ndarray, steps: np.ndarray, adapt: bool) -> Block:
    neurons = synapses = window = 0
    for cell in cells:
        network = cell["network"]
        plastic = used(networks.plastic_target[network])
        neurons += used(networks.activation[network])
        synapses += used(networks.fixed_target[network]) + plastic
        window = max(window, networks.m[network] if adapt and plastic else 0)
    history = -(-window // WIDTH) * WIDTH
    wiring = _Wiring(
        np.zeros(neurons, NEURON),
        np.zeros(synapses, FEED),
        np.zeros(synapses, np.int64),
        np.zeros(synapses, weights.dtype),
        np.zeros(synapses, LINK),
        np.zeros(4, np.int64),
        np.zeros(2 * synapses + 1, np.int64),
        # Row 0 stays zero, for lanes with nothing to read, and row 1 takes what idle lanes write.
        2 * (history + CHUNK) + history,
        history + CHUNK,
    )
    for index in range(len(cells)):
        network, slot = cells[index]["network"], cells[index]["slot"]
        _wire_cell(wiring, networks, cells, index, weights[network, slot], adapt, steps[network, slot] > 0)

    row_count = 2 + neurons + wiring.filled[FEEDS]
    groups, members = form_groups(networks, cells, wiring.neurons)
    units, tile_size = form_teams(groups, history)
    block = Block(
        cells,
        wiring.feeds[: wiring.filled[FEEDS]],
        _by_stage(wiring.neurons),
        wiring.term_rows,
        wiring.term_weights,
        wiring.links,
        groups,
        np.zeros(units * UNIT_ROWS, np.int64),
        aligned_zeros(units * UNIT_VALUES, weights),
        aligned_zeros(units * UNIT_SUMS, networks.beta),
        _steps_remembered(networks, cells, wiring, row_count),
        aligned_zeros(row_count * wiring.stride, weights),
        aligned_zeros(tile_size, weights),
        history,
    )
    for index in range(len(groups)):
        for lane in range(WIDTH):
            fill_idle_lane(block, groups[index], lane)
            if members[index, lane] >= 0:
                fill_lane(
                    block, networks, weights, steps, groups[index], lane, wiring.neurons[members[index, lane]]
                )
    return block


@internal
def _wire_cell(
    wiring: _Wiring,
    networks: Networks,
    cells: np.ndarray,
    index: int,
    weights: np.ndarray,
    adapt: bool,
    has_past: bool,
) -> None:
    cell, filled = cells[index], wiring.filled
    network, first_neuron = cell["network"], filled[NEURONS]
    fixed, plastic = used(networks.fixed_target[network]), used(networks.plastic_target[network])
    sources, targets = np.empty(fixed + plastic, np.int64), np.empty(fixed + plastic, np.int64)
    for s in range(fixed):
        sources[s], targets[s] = networks.fixed_source[network, s], networks.fixed_target[network, s]
    for s in range(plastic):
        sources[fixed + s], targets[fixed + s] = (
            networks.plastic_source[network, s],
            networks.plastic_target[network, s],
        )
    by_target, done = stable_order(targets), 0
    cell["first_link"] = filled[LINKS]
    cell["stop_link"] = first_idle = filled[LINKS] + plastic * adapt
    for target in range(used(networks.activation[network])):
        neuron = wiring.neurons[first_neuron + target]
        neuron["cell"], neuron["activation"] = index, networks.activation[network, target]
        neuron["row"] = cell["output"] = wiring.first_row + (first_neuron + target) * wiring.stride
        neuron["first_term"], neuron["first_link"] = filled[TERMS], filled[LINKS]
        while done < len(targets) and targets[by_target[done]] == target:
            s, done = by_target[done], done + 1
            weight = networks.fixed_weight[network, s] if s < fixed else weights[s - fixed]
            is_link, is_bias = adapt and s >= fixed, sources[s] == networks.inputs
            if sources[s] > networks.inputs:
                before = wiring.neurons[first_neuron + sources[s] - networks.inputs - 1]
                learns = before["stop_link"] > before["first_link"]
                row, neuron["stage"] = before["row"], max(neuron["stage"], before["stage"] + learns)
            else:
                row = _feed_row(
                    wiring, cell, BIAS if is_bias else sources[s], index if is_link and has_past else PAD
                )
            if not is_link:
                wiring.term_rows[filled[TERMS]], wiring.term_weights[filled[TERMS]] = row, weight
                filled[TERMS] += 1
                continue
            # The bias is flat, so Pearson's rule never moves its weight from zero.
            idle = networks.pearson[network] and is_bias and weight == 0
            link = wiring.links[first_idle - 1 if idle else filled[LINKS]]
            link["source"], link["target"], link["synapse"], link["weight_at"] = (
                row,
                neuron["row"],
                s - fixed,
                PAD,
            )
            first_idle, filled[LINKS] = first_idle - idle, filled[LINKS] + (not idle)
        neuron["stop_term"], neuron["stop_link"] = filled[TERMS], filled[LINKS]
        filled[NEURONS] += 1
    filled[LINKS] = cell["stop_link"]


@hot
def _feed_row(wiring: _Wiring, cell: Record, column: int, owner: int) -> int:
    """Cells on one series share its rows, except that one with its own past is a row's ``owner``."""
    table, series = wiring.feed_table, cell["series"]
    place = (series * 7919 + column * 31 + owner * 104_729) % len(table)
    while table[place]:
        feed = wiring.feeds[table[place] - 1]
        if feed["series"] == series and feed["column"] == column and feed["owner"] == owner:
            return feed["row"]
        place = (place + 1) % len(table)
    feed = wiring.feeds[wiring.filled[FEEDS]]
    feed["series"], feed["column"], feed["owner"], feed["length"] = series, column, owner, cell["length"]
    feed["row"] = wiring.first_row + (len(wiring.neurons) + wiring.filled[FEEDS]) * wiring.stride
    table[place] = wiring.filled[FEEDS] = wiring.filled[FEEDS] + 1
    return feed["row"]


@internal
def _by_stage(neurons: np.ndarray) -> np.ndarray:
    stages, ordered = np.empty(len(neurons), np.int64), np.empty(len(neurons), NEURON)
    for index in range(len(neurons)):
        stages[index] = neurons[index]["stage"]
    for place, index in enumerate(stable_order(stages)):
        ordered[place] = neurons[index]
    return ordered


@internal
def _steps_remembered(networks: Networks, cells: np.ndarray, wiring: _Wiring, row_count: int) -> np.ndarray:
    remembered = np.zeros(row_count, np.int64)
    for cell in cells:
        for link in wiring.links[cell["first_link"] : cell["stop_link"]]:
            for row in (link["source"] // wiring.stride, link["target"] // wiring.stride):
                remembered[row] = max(remembered[row], networks.m[cell["network"]])
    return remembered
