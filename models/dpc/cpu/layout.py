"""How a block of cells lies in memory while the kernel runs it.

Every neuron of a cell, and every input that cells read, has a *row* in one flat array: the last ``history``
values, then the ``CHUNK`` steps in hand. A row is named by the index of the chunk's first step.
"""

from typing import NamedTuple

import numpy as np

from .lanes import WIDTH

CHUNK = 128
TILE = (CHUNK + 6) * WIDTH  # not a power of two, at which all tiles would share a few cache sets
TEAM = 5
BIAS = -1


class Networks(NamedTuple):
    """``Padded`` as arrays."""

    activation: np.ndarray
    fixed_source: np.ndarray
    fixed_target: np.ndarray
    fixed_weight: np.ndarray
    plastic_source: np.ndarray
    plastic_target: np.ndarray
    pearson: np.ndarray
    beta: np.ndarray
    tau: np.ndarray
    m: np.ndarray
    history_start: np.ndarray
    inputs: int


def _record(*fields: str) -> np.dtype:
    return np.dtype([(field, np.int64) for field in fields])


CELL = _record("network", "slot", "series", "length", "output", "first_link", "stop_link", "segment")
# An input column or the bias, copied into a row.
FEED = _record("series", "length", "column", "owner", "row")
# A neuron's stage is the number of plastic neurons on the longest path into it.
NEURON = _record("cell", "row", "activation", "stage", "first_term", "stop_term", "first_link", "stop_link")
# A plastic synapse: its rows, its place among its network's, and where a group keeps its weight, or PAD.
LINK = _record("source", "target", "synapse", "weight_at")
# Up to WIDTH plastic neurons of one stage and rule, which step together, one in each lane. Its window is its
# largest m, and it is mixed if some lane's is smaller. Its tiles are the neurons' past and present, then
# each synapse's source now and m steps ago. The first group of a team holds the team's size.
GROUP = _record("stage", "pearson", "fan_in", "window", "mixed", "activations", "first_unit", "tile", "team")

# A group has a head unit for its neurons, then a unit for each of their synapses. See `fields`.
UNIT_ROWS, UNIT_VALUES, UNIT_SUMS = 3 * WIDTH, 8 * WIDTH, 4 * WIDTH


class Block(NamedTuple):
    cells: np.ndarray
    feeds: np.ndarray
    neurons: np.ndarray  # by stage, then in topological order
    term_rows: np.ndarray  # the synapses that do not learn
    term_weights: np.ndarray
    links: np.ndarray
    groups: np.ndarray  # by stage
    unit_rows: np.ndarray  # int64
    unit_values: np.ndarray  # in x's dtype
    unit_sums: np.ndarray  # float64
    remembered: np.ndarray  # for each row, how many past steps a plastic synapse needs
    rows: np.ndarray
    tiles: np.ndarray  # the chunk of the team in hand, with lanes side by side
    history: int
