"""Turning a few cells into a block: their rows, and which synapses can be summed along time.

In a feed-forward network the *links*, which cannot, are the synapses that learn. Where there are loops, those
with a delay and those from a stepped neuron are links too.
"""

from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import Record, hot, inlined, internal

from ..constants import PAD
from .arrays import aligned_zeros
from .lanes import WIDTH
from .layout import BIAS, CELL, CHUNK, FEED, LINK, NEURON, SPAN, Block, Call, LoopExtras, Networks

NEURONS, FEEDS, TERMS, LINKS, ROWS, LINES = range(6)


class _Wiring(NamedTuple):
    neurons: np.ndarray
    feeds: np.ndarray
    term_rows: np.ndarray
    term_weights: np.ndarray
    links: np.ndarray
    remembered: np.ndarray
    filled: np.ndarray  # how many of each so far
    feed_table: np.ndarray  # a hash table of feeds, numbered from 1
    first_into: np.ndarray  # for the cell in hand, each neuron's synapses as a linked list
    next_into: np.ndarray
    history: int
    stride: int


@internal
def plan(networks: Networks, extras: LoopExtras | None, call: Call, places: np.ndarray) -> Block:
    """``extras`` are for networks with loops."""
    cells = np.empty(len(places), CELL)
    neurons, synapses, longest, past = _count(networks, extras, call, places, cells)
    history, table = -(-past // WIDTH) * WIDTH, 2
    while table < 2 * synapses:
        table *= 2
    wiring = _Wiring(
        np.empty(neurons, NEURON),
        np.empty(synapses, FEED),
        np.empty(synapses, np.int64),
        np.empty(synapses, call.weights.dtype),
        np.empty(synapses, LINK),
        np.zeros(2 + neurons + synapses, np.int64),
        np.zeros(LINES + 1, np.int64),
        np.zeros(table, np.int64),
        np.empty(networks.activation.shape[1], np.int64),
        np.empty(networks.fixed_target.shape[1] + networks.plastic_target.shape[1], np.int64),
        history,
        history + min(-(-max(longest, 1) // SPAN) * SPAN, CHUNK),
    )
    _wire(wiring, networks, extras, call, cells)
    filled = wiring.filled
    return Block(
        cells,
        wiring.feeds[: filled[FEEDS]],
        wiring.neurons,
        wiring.term_rows,
        wiring.term_weights,
        wiring.links[: filled[LINKS]],
        wiring.remembered[: filled[ROWS]],
        # The delay lines that the state held come after the rows.
        aligned_zeros(filled[ROWS] * wiring.stride + filled[LINES], call.weights),
        history,
        wiring.stride,
        longest,
    )


@inlined
def _used(padded: np.ndarray) -> int:
    count = 0
    while count < len(padded) and padded[np.uint64(count)] != PAD:
        count += 1
    return count


@inlined
def _delay(extras: LoopExtras | None, network: int, synapse: int) -> int:
    if extras is None:
        return 0
    return np.int64((extras.fixed_delay if synapse < 0 else extras.plastic_delay)[network, synapse])


@inlined
def weight_of(networks: Networks, call: Call, cell: Record, synapse: int) -> float:
    if synapse < 0:
        return networks.fixed_weight[cell["network"], synapse]
    return call.weights[cell["network"], cell["slot"], synapse]


@hot
def _count(
    networks: Networks, extras: LoopExtras | None, call: Call, places: np.ndarray, cells: np.ndarray
) -> tuple[int, int, int, int]:
    """Begins the cells. Gives their neurons, synapses, longest series, and the past steps that rows need."""
    neurons = synapses = longest = past = 0
    for index, cell in enumerate(cells):
        network, slot = divmod(places[index], call.series.shape[1])
        cell["network"], cell["slot"], cell["series"] = network, slot, call.series[network, slot]
        cell["length"], cell["segment"] = call.lengths[cell["series"]], 0
        cell["neurons"] = _used(networks.activation[network])
        cell["fixed"] = _used(networks.fixed_target[network])
        cell["plastic"] = _used(networks.plastic_target[network])
        neurons, synapses = neurons + cell["neurons"], synapses + cell["fixed"] + cell["plastic"]
        longest = max(longest, cell["length"])
        if extras is not None:
            for synapse in range(-networks.fixed_target.shape[1], cell["plastic"]):
                past = max(past, _delay(extras, network, synapse))
            past = max(past, 1)
        elif call.adapt and cell["plastic"]:
            past = max(past, networks.m[network])
    return neurons, synapses, longest, past


@hot
def _wire(
    wiring: _Wiring, networks: Networks, extras: LoopExtras | None, call: Call, cells: np.ndarray
) -> None:
    filled, width = wiring.filled, networks.fixed_target.shape[1]
    filled[ROWS] = 2
    for index, cell in enumerate(cells):
        network, first_neuron, first_row = cell["network"], filled[NEURONS], filled[ROWS]
        cell["row"], cell["first_link"] = wiring.history + first_row * wiring.stride, filled[LINKS]
        filled[NEURONS], filled[ROWS] = first_neuron + cell["neurons"], first_row + cell["neurons"]
        _list_by_target(wiring, networks, cell)
        first_idle = stop_link = filled[LINKS] + cell["plastic"] * call.adapt
        for target in range(cell["neurons"]):
            neuron, listed = wiring.neurons[first_neuron + target], wiring.first_into[target]
            neuron["cell"], neuron["place"], neuron["stage"] = index, target, 0
            neuron["activation"] = networks.activation[network, target]
            neuron["row"] = cell["row"] + target * wiring.stride
            neuron["first_term"], neuron["first_link"] = filled[TERMS], filled[LINKS]
            while listed != PAD:
                synapse, listed = listed - width, wiring.next_into[np.uint64(listed)]
                source = (networks.fixed_source if synapse < 0 else networks.plastic_source)[network, synapse]
                weight, delay = weight_of(networks, call, cell, synapse), _delay(extras, network, synapse)
                is_link, before = (call.adapt and synapse >= 0) or delay > 0, source - networks.inputs - 1
                if before < 0:
                    # A feed-forward cell's windows lie in its rows, so one with a past cannot share them.
                    is_own = extras is None and is_link and call.steps[network, cell["slot"]] > 0
                    row = _feed_row(wiring, cell, BIAS if before == -1 else source, index if is_own else PAD)
                else:
                    row = cell["row"] + before * wiring.stride
                    if delay == 0:
                        earlier = wiring.neurons[first_neuron + before]
                        neuron["stage"] = max(neuron["stage"], earlier["stage"] + earlier["stepped"])
                        is_link |= extras is not None and earlier["stepped"] > 0
                if not is_link:
                    wiring.term_rows[filled[TERMS]], wiring.term_weights[filled[TERMS]] = row, weight
                    filled[TERMS] += 1
                    continue
                # The bias is flat, so Pearson's rule never moves its weight from zero.
                idle = extras is None and networks.pearson[network] and before == -1 and weight == 0
                link = wiring.links[first_idle - 1 if idle else filled[LINKS]]
                link["source"], link["target"], link["synapse"] = row, neuron["row"], synapse
                link["weight_at"], link["delay"], link["line"] = PAD, delay, filled[LINES]
                first_idle, filled[LINKS] = first_idle - idle, filled[LINKS] + (not idle)
                filled[LINES] += delay
                _remember(wiring, row, networks.m[network] if extras is None else delay)
                _remember(wiring, neuron["row"], networks.m[network] if extras is None else 0)
            neuron["stop_term"], neuron["stop_link"] = filled[TERMS], filled[LINKS]
            neuron["stepped"] = neuron["stop_link"] > neuron["first_link"]
            if extras is not None and extras.leak[network, target] > 1:
                neuron["stepped"] = True
                _remember(wiring, neuron["row"], 1)
        cell["stop_link"] = filled[LINKS] = max(filled[LINKS], stop_link)


@inlined
def _list_by_target(wiring: _Wiring, networks: Networks, cell: Record) -> None:
    """In each list fixed synapses come first, and each kind keeps its order."""
    first, network, width = wiring.first_into, cell["network"], networks.fixed_target.shape[1]
    for neuron in range(cell["neurons"]):
        first[neuron] = PAD
    for synapse in range(cell["plastic"] - 1, -1, -1):
        target = networks.plastic_target[network, synapse]
        wiring.next_into[width + synapse], first[target] = first[target], width + synapse
    for synapse in range(cell["fixed"] - 1, -1, -1):
        target = networks.fixed_target[network, synapse]
        wiring.next_into[synapse], first[target] = first[target], synapse


@inlined
def _remember(wiring: _Wiring, row: int, steps: int) -> None:
    wiring.remembered[row // wiring.stride] = max(wiring.remembered[row // wiring.stride], steps)


@inlined
def _feed_row(wiring: _Wiring, cell: Record, column: int, owner: int) -> int:
    """Cells on one series share its rows, except those that have an ``owner``."""
    table, series, filled = wiring.feed_table, cell["series"], wiring.filled
    place = np.uint64((series * 7919 + column * 31 + owner * 104_729) & (len(table) - 1))
    while table[place]:
        feed = wiring.feeds[np.uint64(table[place] - 1)]
        if feed["series"] == series and feed["column"] == column and feed["owner"] == owner:
            return feed["row"]
        place = np.uint64((np.int64(place) + 1) & (len(table) - 1))
    feed = wiring.feeds[filled[FEEDS]]
    feed["series"], feed["column"], feed["owner"], feed["length"] = series, column, owner, cell["length"]
    feed["row"] = wiring.history + filled[ROWS] * wiring.stride
    table[place] = filled[FEEDS] = filled[FEEDS] + 1
    filled[ROWS] += 1
    return feed["row"]
