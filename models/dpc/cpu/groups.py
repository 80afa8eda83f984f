"""Putting a block's stepped neurons into lanes, lanes into groups, and groups into teams."""

import numpy as np

from neuroevo._runtime.jit import Record, hot, inlined, internal

from ..constants import PAD, STEP
from . import fields as field
from .arrays import aligned_zeros, stable_order
from .lanes import WIDTH
from .layout import GROUP, NEURON, TEAM, TILE, UNIT_ROWS, UNIT_SUMS, UNIT_VALUES, Block, Call, Networks, Teams


@internal
def by_stage(neurons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The neurons in that order, and where each stage stops."""
    stages = np.empty(len(neurons), np.int64)
    for index in range(len(neurons)):
        stages[index] = neurons[index]["stage"]
    order, stops = stable_order(stages)
    if len(stops) == 1:
        return neurons, stops
    ordered = np.empty(len(neurons), NEURON)
    for place, index in enumerate(order):
        ordered[place] = neurons[index]
    return ordered, stops


@internal
def form_groups(
    cells: np.ndarray, neurons: np.ndarray, pearson: np.ndarray, m: np.ndarray, by_rule: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The groups, and the neuron in each lane of each, or PAD."""
    stepped, count, widest = np.empty(len(neurons), np.int64), 0, 0
    for index, neuron in enumerate(neurons):
        stepped[count], count = index, count + neuron["stepped"]
        widest = max(widest, neuron["stop_link"] - neuron["first_link"])
    # Fan-in rises through the other neurons and falls through the step neurons. So a group wastes few lanes,
    # and most hold only step neurons or none.
    keys = np.empty(count, np.int64)
    for place in range(count):
        neuron = neurons[stepped[place]]
        fan_in = neuron["stop_link"] - neuron["first_link"]
        keys[place] = 2 * widest - fan_in if neuron["activation"] == STEP else fan_in
    by_fan_in = stable_order(keys)[0]
    for place in range(count):
        by_fan_in[place] = stepped[by_fan_in[place]]
        neuron = neurons[by_fan_in[place]]
        keys[place] = 2 * neuron["stage"] + (by_rule and pearson[cells[neuron["cell"]]["network"]])
    order, kinds = stable_order(keys)

    most = count // WIDTH + len(kinds)
    groups, members = np.zeros(most, GROUP), np.empty(most * WIDTH, np.int64)
    members[:] = PAD
    count, lane, kind = 0, WIDTH, -1
    for place in order:
        neuron = neurons[by_fan_in[place]]
        if lane == WIDTH or keys[place] != kind:
            count, lane, kind = count + 1, 0, int(keys[place])
        group, window = groups[count - 1], m[cells[neuron["cell"]]["network"]]
        group["stage"], group["pearson"] = kind // 2, kind % 2
        group["fan_in"] = max(group["fan_in"], neuron["stop_link"] - neuron["first_link"])
        group["mixed"] |= lane > 0 and window != group["window"]
        group["window"] = max(group["window"], window)
        group["activations"] |= 1 << neuron["activation"]
        members[(count - 1) * WIDTH + lane] = by_fan_in[place]
        lane += 1
    return groups[:count], members


@internal
def plan_teams(networks: Networks, call: Call, block: Block) -> Teams:
    groups, members = form_groups(block.cells, block.neurons, networks.pearson, networks.m, True)
    units, tile_size = _form_teams(groups, block.history)
    teams = Teams(
        block.cells,
        block.rows,
        groups,
        np.zeros(units * UNIT_ROWS, np.int64),
        aligned_zeros(units * UNIT_VALUES, call.weights),
        aligned_zeros(units * UNIT_SUMS, networks.beta),
        aligned_zeros(tile_size, call.weights),
    )
    _fill_lanes(networks, call, block, teams, members)
    return teams


@inlined
def _form_teams(groups: np.ndarray, history: int) -> tuple[int, int]:
    """Places each group's units and tiles. Gives the number of units, and the room that tiles need."""
    first = units = room = 0
    while first < len(groups):
        leader, alike, tile = groups[first], 0, 0
        for group in groups[first:]:
            alike += group["stage"] == leader["stage"] and group["pearson"] == leader["pearson"]
        # Teams of even size, since a group on its own is slow.
        leader["team"] = alike // -(-alike // TEAM)
        for group in groups[first : first + leader["team"]]:
            group["first_unit"], group["tile"] = units, tile + history * WIDTH
            units, tile = units + 1 + group["fan_in"], group["tile"] + (1 + 2 * group["fan_in"]) * TILE
        first, room = first + leader["team"], max(room, tile)
    return units, room


@inlined
def fill_head(values: np.ndarray, networks: Networks, call: Call, cell: Record, neuron: Record) -> None:
    """How a neuron learns. ``values`` start at its lane of its head unit."""
    network, place = cell["network"], min(neuron["place"], networks.tau.shape[1] - 1)
    m, tau = networks.m[network], networks.tau[network, place]
    values[field.RATE], values[field.GAIN] = -1 / tau, -networks.beta[network, place] / tau
    values[field.COUNT], values[field.WINDOW] = min(call.steps[network, cell["slot"]], m), m
    # Endless wear makes the first step add up its windows afresh.
    values[UNIT_VALUES + field.WEAR] = np.inf


@hot
def _fill_lanes(networks: Networks, call: Call, block: Block, teams: Teams, members: np.ndarray) -> None:
    for at in range(len(teams.groups) * WIDTH):
        group, lane = teams.groups[at // WIDTH], at % WIDTH
        head = group["first_unit"]
        rows, values = (
            teams.unit_rows[head * UNIT_ROWS + lane :],
            teams.unit_values[head * UNIT_VALUES + lane :],
        )
        rows[field.ROW], rows[field.OWNER] = block.history + block.stride, -1
        for unit in range(1, 1 + group["fan_in"]):
            rows[unit * UNIT_ROWS + field.ROW] = rows[unit * UNIT_ROWS + field.LAGGED] = block.history
        if members[at] == PAD:
            continue
        neuron = block.neurons[members[at]]
        cell = block.cells[neuron["cell"]]
        m = networks.m[cell["network"]]
        rows[field.ROW], rows[field.OWNER] = neuron["row"], neuron["cell"]
        rows[field.LAGGED] = lane - m * WIDTH  # within the neurons' tile
        values[field.ACTIVATION] = neuron["activation"]
        fill_head(values, networks, call, cell, neuron)
        for unit in range(1, 1 + neuron["stop_link"] - neuron["first_link"]):
            link = block.links[neuron["first_link"] + unit - 1]
            rows[unit * UNIT_ROWS + field.ROW] = link["source"]
            rows[unit * UNIT_ROWS + field.LAGGED] = link["source"] - m
            link["weight_at"] = (head + unit) * UNIT_VALUES + field.WEIGHT + lane
            teams.unit_values[link["weight_at"]] = link["weight"]
