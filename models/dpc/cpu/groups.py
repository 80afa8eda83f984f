"""Putting a block's plastic neurons into lanes, lanes into groups, and groups into teams."""

import numpy as np

from neuroevo._runtime.jit import Record, hot, internal

from ..constants import STEP
from . import fields as field
from .arrays import stable_order
from .lanes import WIDTH
from .layout import CHUNK, GROUP, TEAM, TILE, UNIT_ROWS, UNIT_VALUES, Block, Networks


@internal
def form_groups(networks: Networks, cells: np.ndarray, neurons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups, and the neuron in each lane of each."""
    widest = 0
    for neuron in neurons:
        widest = max(widest, neuron["stop_link"] - neuron["first_link"])
    # Fan-in rises through the other neurons and falls through the step neurons. So a group wastes few lanes,
    # and most hold only step neurons or none.
    keys = np.empty(len(neurons), np.int64)
    for index, neuron in enumerate(neurons):
        fan_in = neuron["stop_link"] - neuron["first_link"]
        keys[index] = 2 * widest - fan_in if neuron["activation"] == STEP else fan_in
    by_fan_in = stable_order(keys)
    for place, index in enumerate(by_fan_in):
        keys[place] = 2 * neurons[index]["stage"] + networks.pearson[cells[neurons[index]["cell"]]["network"]]

    groups, members = np.zeros(len(neurons), GROUP), np.full((len(neurons), WIDTH), -1)
    count, lane, kind = 0, WIDTH, -1
    for place in stable_order(keys):
        neuron = neurons[by_fan_in[place]]
        fan_in = neuron["stop_link"] - neuron["first_link"]
        if fan_in == 0:
            continue
        if lane == WIDTH or keys[place] != kind:
            count, lane, kind = count + 1, 0, int(keys[place])
        group, m = groups[count - 1], networks.m[cells[neuron["cell"]]["network"]]
        group["stage"], group["pearson"], group["fan_in"] = kind // 2, kind % 2, max(group["fan_in"], fan_in)
        group["mixed"] |= lane > 0 and m != group["window"]
        group["window"] = max(group["window"], m)
        group["activations"] |= 1 << neuron["activation"]
        members[count - 1, lane] = by_fan_in[place]
        lane += 1
    return groups[:count], members


@hot
def form_teams(groups: np.ndarray, history: int) -> tuple[int, int]:
    """Places each group's units and tiles. Gives the number of units, and the room that tiles need."""
    first = units = 0
    room = WIDTH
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


@hot
def fill_idle_lane(block: Block, group: Record, lane: int) -> None:
    rows, head = block.unit_rows, group["first_unit"] * UNIT_ROWS + lane
    rows[head + field.ROW], rows[head + field.OWNER] = 2 * block.history + CHUNK, -1
    for unit in range(head + UNIT_ROWS, head + (1 + group["fan_in"]) * UNIT_ROWS, UNIT_ROWS):
        rows[unit + field.ROW] = rows[unit + field.LAGGED] = block.history


@hot
def fill_lane(
    block: Block,
    networks: Networks,
    weights: np.ndarray,
    steps: np.ndarray,
    group: Record,
    lane: int,
    neuron: Record,
) -> None:
    cell = block.cells[neuron["cell"]]
    network, slot = cell["network"], cell["slot"]
    m, tau = networks.m[network], networks.tau[network]
    rows = block.unit_rows[group["first_unit"] * UNIT_ROWS + lane :]
    values = block.unit_values[group["first_unit"] * UNIT_VALUES + lane :]
    rows[field.ROW], rows[field.OWNER] = neuron["row"], neuron["cell"]
    rows[field.LAGGED] = lane - m * WIDTH  # within the neurons' tile
    values[field.ACTIVATION], values[field.RATE], values[field.GAIN] = (
        neuron["activation"],
        -1 / tau,
        -networks.beta[network] / tau,
    )
    values[field.COUNT], values[field.WINDOW] = min(steps[network, slot], m), m
    # Endless wear makes the first step add up its windows afresh.
    values[UNIT_VALUES + field.WEAR] = np.inf
    for unit in range(1, 1 + neuron["stop_link"] - neuron["first_link"]):
        link = block.links[neuron["first_link"] + unit - 1]
        rows[unit * UNIT_ROWS + field.ROW], rows[unit * UNIT_ROWS + field.LAGGED] = (
            link["source"],
            link["source"] - m,
        )
        link["weight_at"] = (group["first_unit"] + unit) * UNIT_VALUES + field.WEIGHT + lane
        block.unit_values[link["weight_at"]] = weights[network, slot, link["synapse"]]
