"""Turning a few cells into a block: rows, the order of work, and groups of lanes."""

import numpy as np

from ...jit import hot, internal
from ..tensors import PAD
from .lanes import WIDTH
from .layout import (
    ACTIVATION,
    BIAS,
    CHUNK,
    COUNT,
    FEED,
    GAIN,
    GROUP,
    LAGGED,
    LINK,
    NEURON,
    OWNER,
    RATE,
    ROW,
    TEAM,
    TILE,
    UNIT_ROWS,
    UNIT_SUMS,
    UNIT_VALUES,
    WEAR,
    WEIGHT,
    WINDOW,
    Block,
    Networks,
)

CACHE_LINE = 64


@hot
def used(padded: np.ndarray) -> int:
    count = 0
    while count < len(padded) and padded[count] != PAD:
        count += 1
    return count


@internal
def _aligned_zeros(size: int, pattern: np.ndarray) -> np.ndarray:
    spare = np.zeros(size + CACHE_LINE, pattern.dtype)
    return spare[-np.int64(spare.ctypes.data) % CACHE_LINE // spare.itemsize :]


@internal
def _stable_order(keys: np.ndarray) -> np.ndarray:
    """A counting sort, for small keys."""
    largest = 0
    for key in keys:
        largest = max(largest, key)
    starts, order = np.zeros(largest + 2, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        starts[key + 1] += 1
    for key in range(largest):
        starts[key + 1] += starts[key]
    for index in range(len(keys)):
        order[starts[keys[index]]] = index
        starts[keys[index]] += 1
    return order


@internal
def plan(networks: Networks, cells: np.ndarray, weights: np.ndarray, steps: np.ndarray, adapt: bool) -> Block:
    neuron_count = synapse_count = window = 0
    for cell in cells:
        network = cell["network"]
        plastic = used(networks.plastic_target[network])
        neuron_count += used(networks.activation[network])
        synapse_count += used(networks.fixed_target[network]) + plastic
        window = max(window, networks.m[network] if adapt and plastic else 0)
    history = -(-window // WIDTH) * WIDTH
    # Row 0 stays zero, for lanes with nothing to read, and row 1 takes what idle lanes write.
    stride, first_row = history + CHUNK, 2 * (history + CHUNK) + history

    neurons, feeds, links = (
        np.zeros(neuron_count, NEURON),
        np.zeros(synapse_count, FEED),
        np.zeros(synapse_count, LINK),
    )
    term_rows, term_weights = np.zeros(synapse_count, np.int64), np.zeros(synapse_count, weights.dtype)
    neuron_at = feed_at = term_at = link_at = 0
    for index in range(len(cells)):
        cell = cells[index]
        network, first_neuron, first_feed = cell["network"], neuron_at, feed_at
        fixed, plastic = used(networks.fixed_target[network]), used(networks.plastic_target[network])
        targets = np.empty(fixed + plastic, np.int64)
        for s in range(fixed + plastic):
            targets[s] = (
                networks.fixed_target[network, s]
                if s < fixed
                else networks.plastic_target[network, s - fixed]
            )
        by_target, position = _stable_order(targets), 0
        cell["first_link"] = link_at
        cell["stop_link"] = idle_at = link_at + plastic * adapt
        for target in range(used(networks.activation[network])):
            neuron = neurons[neuron_at]
            neuron["cell"], neuron["activation"] = index, networks.activation[network, target]
            neuron["row"] = cell["output"] = first_row + neuron_at * stride
            neuron["first_term"], neuron["first_link"] = term_at, link_at
            while position < len(targets) and targets[by_target[position]] == target:
                s = by_target[position]
                position += 1
                source = (
                    networks.fixed_source[network, s]
                    if s < fixed
                    else networks.plastic_source[network, s - fixed]
                )
                if source > networks.inputs:
                    before = neurons[first_neuron + source - networks.inputs - 1]
                    learns = before["stop_link"] > before["first_link"]
                    row, neuron["stage"] = before["row"], max(neuron["stage"], before["stage"] + learns)
                else:
                    feed = _find_feed(
                        feeds, first_feed, feed_at, source if source < networks.inputs else BIAS
                    )
                    feed_at = max(feed_at, feed + 1)
                    feeds[feed]["cell"] = index
                    row = feeds[feed]["row"] = first_row + (neuron_count + feed) * stride
                weight = (
                    networks.fixed_weight[network, s]
                    if s < fixed
                    else weights[network, cell["slot"], s - fixed]
                )
                if s >= fixed and adapt:
                    # The bias is flat, so Pearson's rule never moves its weight from zero.
                    if networks.pearson[network] and source == networks.inputs and weight == 0:
                        idle_at -= 1
                        link = links[idle_at]
                    else:
                        link = links[link_at]
                        link_at += 1
                    link["source"], link["target"], link["synapse"] = row, neuron["row"], s - fixed
                    link["weight_at"] = PAD
                else:
                    term_rows[term_at] = row
                    term_weights[term_at] = weight
                    term_at += 1
            neuron["stop_term"], neuron["stop_link"] = term_at, link_at
            neuron_at += 1
        link_at = cell["stop_link"]

    row_count = 2 + neuron_count + feed_at
    groups, members = _form_groups(networks, cells, neurons)
    units, tile_size = _form_teams(groups, history)
    block = Block(
        cells,
        feeds[:feed_at],
        _by_stage(neurons),
        term_rows,
        term_weights,
        links,
        groups,
        np.zeros(units * UNIT_ROWS, np.int64),
        _aligned_zeros(units * UNIT_VALUES, weights),
        _aligned_zeros(units * UNIT_SUMS, networks.beta),
        _remembered_rows(networks, cells, links, row_count, stride),
        _aligned_zeros(row_count * stride, weights),
        _aligned_zeros(tile_size, weights),
        history,
    )
    for index in range(len(groups)):
        for lane in range(WIDTH):
            _fill_lane(block, networks, weights, steps, groups[index], lane, neurons, members[index, lane])
    return block


@hot
def _find_feed(feeds: np.ndarray, first: int, stop: int, column: int) -> int:
    for feed in range(first, stop):
        if feeds[feed]["column"] == column:
            return feed
    feeds[stop]["column"] = column
    return stop


@internal
def _by_stage(neurons: np.ndarray) -> np.ndarray:
    stages, ordered = np.empty(len(neurons), np.int64), np.empty(len(neurons), NEURON)
    for index in range(len(neurons)):
        stages[index] = neurons[index]["stage"]
    for place, index in enumerate(_stable_order(stages)):
        ordered[place] = neurons[index]
    return ordered


@internal
def _form_groups(networks: Networks, cells: np.ndarray, neurons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups, and the neuron in each lane of each. Alike fan-ins share a group, so few lanes idle."""
    widest = 0
    for neuron in neurons:
        widest = max(widest, neuron["stop_link"] - neuron["first_link"])
    kinds, spare = np.empty(len(neurons), np.int64), np.empty(len(neurons), np.int64)
    for index, neuron in enumerate(neurons):
        spare[index] = widest - (neuron["stop_link"] - neuron["first_link"])
    by_fan_in = _stable_order(spare)
    for place, index in enumerate(by_fan_in):
        kinds[place] = (
            2 * neurons[index]["stage"] + networks.pearson[cells[neurons[index]["cell"]]["network"]]
        )

    groups, members = np.zeros(len(neurons), GROUP), np.full((len(neurons), WIDTH), -1)
    count, lane, kind = 0, WIDTH, -1
    for place in _stable_order(kinds):
        neuron = neurons[by_fan_in[place]]
        fan_in = neuron["stop_link"] - neuron["first_link"]
        if fan_in == 0:
            continue
        if lane == WIDTH or kinds[place] != kind:
            group, lane, kind = groups[count], 0, kinds[place]
            group["stage"], group["pearson"] = kind // 2, kind % 2
            group["fan_in"], count = fan_in, count + 1
        members[count - 1, lane] = by_fan_in[place]
        lane += 1
    return groups[:count], members


@hot
def _form_teams(groups: np.ndarray, history: int) -> tuple[int, int]:
    """Places each group's units and tiles. Gives the number of units, and the room that tiles need."""
    units = leader = tile = 0
    room = WIDTH
    for index in range(len(groups)):
        group, first = groups[index], groups[leader]
        if first["team"] == TEAM or first["stage"] != group["stage"] or first["pearson"] != group["pearson"]:
            leader, tile = index, 0
        groups[leader]["team"] += 1
        group["first_unit"], group["tile"] = units, tile + history * WIDTH
        units, tile = units + 1 + group["fan_in"], group["tile"] + (1 + 2 * group["fan_in"]) * TILE
        room = max(room, tile)
    return units, room


@internal
def _remembered_rows(
    networks: Networks, cells: np.ndarray, links: np.ndarray, row_count: int, stride: int
) -> np.ndarray:
    seen, remembered, count = np.zeros(row_count, np.bool_), np.empty((row_count, 2), np.int64), 0
    for cell in cells:
        for link in links[cell["first_link"] : cell["stop_link"]]:
            for row in (link["source"], link["target"]):
                if not seen[row // stride]:
                    seen[row // stride] = True
                    remembered[count, 0], remembered[count, 1] = row, networks.m[cell["network"]]
                    count += 1
    return remembered[:count]


@hot
def _fill_lane(
    block: Block,
    networks: Networks,
    weights: np.ndarray,
    steps: np.ndarray,
    group: np.ndarray,
    lane: int,
    neurons: np.ndarray,
    member: int,
) -> None:
    rows, values, head = block.unit_rows, block.unit_values, group["first_unit"]
    for unit in range(head + 1, head + 1 + group["fan_in"]):
        rows[unit * UNIT_ROWS + ROW + lane] = rows[unit * UNIT_ROWS + LAGGED + lane] = block.history
    if member < 0:
        rows[head * UNIT_ROWS + ROW + lane] = 2 * block.history + CHUNK
        rows[head * UNIT_ROWS + OWNER + lane] = -1
        return
    neuron = neurons[member]
    cell = block.cells[neuron["cell"]]
    network, slot = cell["network"], cell["slot"]
    m, tau = networks.m[network], networks.tau[network]
    group["window"] = max(group["window"], m)
    group["activations"] |= 1 << neuron["activation"]
    rows[head * UNIT_ROWS + ROW + lane] = neuron["row"]
    rows[head * UNIT_ROWS + LAGGED + lane] = lane - m * WIDTH  # within the neurons' tile
    rows[head * UNIT_ROWS + OWNER + lane] = neuron["cell"]
    values[head * UNIT_VALUES + ACTIVATION + lane] = neuron["activation"]
    values[head * UNIT_VALUES + RATE + lane] = -1 / tau
    values[head * UNIT_VALUES + GAIN + lane] = -networks.beta[network] / tau
    values[head * UNIT_VALUES + COUNT + lane] = min(steps[network, slot], m)
    values[head * UNIT_VALUES + WINDOW + lane] = m
    # Endless wear makes the first step add up its windows afresh.
    values[(head + 1) * UNIT_VALUES + WEAR + lane] = np.inf
    for place in range(neuron["stop_link"] - neuron["first_link"]):
        link, unit = block.links[neuron["first_link"] + place], head + 1 + place
        rows[unit * UNIT_ROWS + ROW + lane] = link["source"]
        rows[unit * UNIT_ROWS + LAGGED + lane] = link["source"] - m
        link["weight_at"] = unit * UNIT_VALUES + WEIGHT + lane
        values[link["weight_at"]] = weights[network, slot, link["synapse"]]
