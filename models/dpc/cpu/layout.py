"""How a block of cells lies in memory while the kernel runs it.

Every input and neuron of a cell has a *row* in one flat array: the last ``history`` values, then the
``CHUNK`` steps in hand. A row is named by the index of the chunk's first step.
"""

from typing import NamedTuple

import numpy as np

from .lanes import WIDTH

CHUNK = 128
TILE = CHUNK * WIDTH
TEAM = 4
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
FEED = _record("cell", "column", "row")
# A neuron's stage is the number of plastic neurons on the longest path into it.
NEURON = _record("cell", "row", "activation", "stage", "first_term", "stop_term", "first_link", "stop_link")
# A plastic synapse: its rows, its place among its network's, and where its group keeps its weight, if any does.
LINK = _record("source", "target", "synapse", "weight_at")
# Up to WIDTH plastic neurons of one stage and rule, which step together, one in each lane. The first
# of a team holds the team's size. Its tiles are the neurons' past and present, then each synapse's source
# now and m steps ago.
GROUP = _record("stage", "pearson", "fan_in", "window", "activations", "first_unit", "tile", "team")

# A group has a head unit for its neurons, then a unit for each of their synapses. In `unit_*` arrays a
# unit holds one vector for each of these fields.
ROW, LAGGED, OWNER = range(0, 3 * WIDTH, WIDTH)
UNIT_ROWS = 3 * WIDTH
SPREAD, WEAR, WEIGHT, SHARED = range(0, 4 * WIDTH, WIDTH)
ACTIVATION, RATE, GAIN, LEFT, COUNT, WINDOW = range(WEIGHT, 8 * WIDTH, WIDTH)  # the head's, after WEAR
UNIT_VALUES = 8 * WIDTH
SUM, SQUARES, PRODUCTS = range(0, 3 * WIDTH, WIDTH)
NEW, OLD = PRODUCTS, PRODUCTS + WIDTH  # the head's, after SQUARES
UNIT_SUMS = 4 * WIDTH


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
    remembered: np.ndarray  # [rows that a plastic synapse reads, (row, m)]
    rows: np.ndarray
    tiles: np.ndarray  # the chunk of the team in hand, with lanes side by side
    history: int
