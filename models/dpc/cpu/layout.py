"""How a block of cells lies in memory while the kernel runs it.

Every neuron of a cell, and every input that cells read, has a *row* in one flat array: the last ``history``
values, then the ``CHUNK`` steps in hand. A row is named by the index of the chunk's first step.
"""

from typing import NamedTuple

import numpy as np

from .lanes import WIDTH

CHUNK = 128
SPAN = 4 * WIDTH  # the steps that are summed at once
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
    beta: np.ndarray  # [networks, neurons], or [networks, 1] if neurons have no scales of their own
    tau: np.ndarray
    m: np.ndarray
    history_start: np.ndarray  # of each network's rings, and then of all networks' memory
    memory: int  # the size of a network's last values and delay lines in the history
    inputs: int
    outputs: int


class LoopExtras(NamedTuple):
    """Those of ``Extras`` that make a network go a step at a time, as arrays."""

    fixed_delay: np.ndarray
    plastic_delay: np.ndarray
    leak: np.ndarray
    hebb: np.ndarray
    modulator: np.ndarray
    apply: bool = True


# Empty arrays in place of None, so that both time loops share one compiled plan.
_DELAYS, _REALS = np.zeros((0, 0), np.int32), np.zeros((0, 0))
NO_LOOPS = LoopExtras(_DELAYS, _DELAYS, _REALS, _REALS, np.zeros(0, np.int32), apply=False)


class Call(NamedTuple):
    columns: np.ndarray  # [all series, inputs, time]
    lengths: np.ndarray
    series: np.ndarray
    segments: np.ndarray  # [all series, segments, (start, stop, place in out)], by start
    wants_peaks: bool
    adapt: bool
    out: np.ndarray  # [networks, series, segments or time * outputs]
    weights: np.ndarray  # the state, changed in place
    history: np.ndarray
    steps: np.ndarray


def record(*fields: str) -> np.dtype:
    """Of whole numbers, but for a ``weight``."""
    return np.dtype([(field, np.float64 if field == "weight" else np.int64) for field in fields])


# Its neurons' rows follow one another from `row`. `neurons`, `fixed` and `plastic` are counts.
CELL = record(
    *("network", "slot", "series", "length", "row", "neurons", "fixed", "plastic"),
    *("first_link", "stop_link", "segment"),
)
# An input column or the bias, copied into a row.
FEED = record("series", "length", "column", "owner", "row")
# A neuron is stepped if it has a link or a leak. Its stage is the number of stepped neurons on the longest
# path into it without a delay. Its place is that in its network.
NEURON = record(
    *("cell", "place", "row", "activation", "stepped", "stage"),
    *("first_term", "stop_term", "first_link", "stop_link"),
)
# A synapse that cannot be summed along time: its rows, its place among its network's plastic synapses (those
# of fixed ones are negative), its first weight, where a group keeps that or PAD, and where its line starts.
LINK = record("source", "target", "synapse", "weight", "weight_at", "delay", "line")
# Up to WIDTH neurons of one stage and rule, which step together, one in each lane. Its window is its
# largest m, and it is mixed if some lane's is smaller. Its tiles are the neurons' past and present, then
# each synapse's source now and m steps ago. The first group of a team holds the team's size.
GROUP = record("stage", "pearson", "fan_in", "window", "mixed", "activations", "first_unit", "tile", "team")

# A group has a head unit for its neurons, then a unit for each of their synapses. See `fields`.
UNIT_ROWS, UNIT_VALUES, UNIT_SUMS = 3 * WIDTH, 8 * WIDTH, 4 * WIDTH


class Block(NamedTuple):
    cells: np.ndarray
    feeds: np.ndarray
    neurons: np.ndarray  # each cell's in topological order
    term_rows: np.ndarray  # the synapses that are summed along time
    term_weights: np.ndarray
    links: np.ndarray
    remembered: np.ndarray  # for each row, how many past steps are needed
    rows: np.ndarray  # row 0 stays zero, for lanes with nothing to read, and row 1 takes what is thrown away
    history: int
    stride: int  # from one row to the next
    longest: int  # of the cells' lengths


class Teams(NamedTuple):
    """The plastic neurons of a block of feed-forward networks."""

    cells: np.ndarray  # the block's, as are the rows
    rows: np.ndarray
    groups: np.ndarray  # by stage
    unit_rows: np.ndarray  # int64
    unit_values: np.ndarray  # in x's dtype
    unit_sums: np.ndarray  # float64
    tiles: np.ndarray  # the chunk of the team in hand, with lanes side by side
