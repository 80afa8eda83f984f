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
from .layout import BIAS, CELL, CHUNK, FEED, LINK, NEURON, SPAN, Block, Call, LoopExtras, Networks, record

FEEDS, LINKS, ROWS, LINES = range(4)
# An input, the bias or a neuron, as the cell in hand sees it. Its row holds for cells on that series.
SOURCE = record("series", "row", "stage", "stepped", "first_in")
# Those into one neuron form a linked list.
SYNAPSE = record("source", "place", "learns", "delay", "next", "weight")


class _Wiring(NamedTuple):
    neurons: np.ndarray
    feeds: np.ndarray
    term_rows: np.ndarray
    term_weights: np.ndarray
    links: np.ndarray
    remembered: np.ndarray
    filled: np.ndarray  # how many of each so far
    feed_table: np.ndarray  # a hash table of feeds, numbered from 1
    sources: np.ndarray
    synapses: np.ndarray  # of the cell in hand
    history: int
    stride: int


@internal
def plan(networks: Networks, extras: LoopExtras, call: Call, places: np.ndarray) -> Block:
    cells = np.empty(len(places), CELL)
    neurons, synapses, longest, past = _count(networks, extras, call, places, cells)
    history, table = -(-past // WIDTH) * WIDTH, 2
    while table < 2 * min(synapses, 2 * len(cells) * (networks.inputs + 1)):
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
        np.empty(networks.inputs + 1 + networks.activation.shape[1], SOURCE),
        np.empty(networks.fixed_target.shape[1] + networks.plastic_target.shape[1], SYNAPSE),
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


@hot
def _count(
    networks: Networks, extras: LoopExtras, call: Call, places: np.ndarray, cells: np.ndarray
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
        if extras.apply:
            past = max(past, 1)
            for delay in extras.fixed_delay[network]:
                past = max(past, delay)
            for delay in extras.plastic_delay[network]:
                past = max(past, delay)
        elif call.adapt and cell["plastic"]:
            past = max(past, networks.m[network])
    return neurons, synapses, longest, past


@hot
def _wire(wiring: _Wiring, networks: Networks, extras: LoopExtras, call: Call, cells: np.ndarray) -> None:
    filled, sources, synapses = wiring.filled, wiring.sources, wiring.synapses
    first_neuron = terms = links = 0
    filled[ROWS] = 2
    for source in sources:
        source["series"], source["stage"], source["stepped"] = PAD, 0, False
    for index, cell in enumerate(cells):
        network, series = cell["network"], cell["series"]
        cell["row"], cell["first_link"] = wiring.history + filled[ROWS] * wiring.stride, links
        filled[ROWS] += cell["neurons"]
        neuron_sources = sources[networks.inputs + 1 :]
        for place in range(cell["neurons"]):
            neuron_sources[place]["series"], neuron_sources[place]["row"] = (
                series,
                cell["row"] + place * wiring.stride,
            )
            neuron_sources[place]["first_in"] = PAD
        _list_by_target(synapses, neuron_sources, networks, extras, call, cell)
        # A feed-forward cell's windows lie in its rows, so one with a past cannot share those of its inputs.
        owns_windows = not extras.apply and call.steps[network, cell["slot"]] > 0
        first_idle = stop_link = links + cell["plastic"] * call.adapt
        for place in range(cell["neurons"]):
            neuron, listed, stage = wiring.neurons[first_neuron + place], neuron_sources[place]["first_in"], 0
            neuron["cell"], neuron["place"], neuron["row"] = index, place, neuron_sources[place]["row"]
            neuron["first_term"], neuron["first_link"] = terms, links
            while listed != PAD:
                synapse = synapses[np.uint64(listed)]
                listed, source = synapse["next"], sources[np.uint64(synapse["source"])]
                row, delay = source["row"], synapse["delay"]
                is_own = owns_windows and synapse["learns"] and synapse["source"] <= networks.inputs
                if is_own or source["series"] != series:
                    row = _feed_row(wiring, networks, cell, synapse["source"], index if is_own else PAD)
                    if not is_own:
                        source["series"], source["row"] = series, row
                stage = stage if delay else max(stage, source["stage"] + source["stepped"])
                if not (synapse["learns"] or delay or (extras.apply and source["stepped"])):
                    wiring.term_rows[np.uint64(terms)] = row
                    wiring.term_weights[np.uint64(terms)], terms = synapse["weight"], terms + 1
                    continue
                idle = False
                if not extras.apply:
                    _remember(wiring, neuron["row"], networks.m[network])
                    # The bias is flat, so Pearson's rule never moves its weight from zero.
                    is_bias = synapse["source"] == networks.inputs
                    idle = networks.pearson[network] and is_bias and synapse["weight"] == 0
                _remember(wiring, row, delay if extras.apply else networks.m[network])
                link = wiring.links[first_idle - 1 if idle else links]
                link["source"], link["target"], link["synapse"] = row, neuron["row"], synapse["place"]
                link["weight_at"], link["delay"], link["line"] = PAD, delay, filled[LINES]
                link["weight"] = synapse["weight"]
                first_idle, links = first_idle - idle, links + (not idle)
                filled[LINES] += delay
            neuron["stop_term"], neuron["stop_link"], stepped = terms, links, links > neuron["first_link"]
            if extras.apply and extras.leak[network, place] > 1:
                stepped = True
                _remember(wiring, neuron["row"], 1)
            neuron["activation"] = networks.activation[network, place]
            neuron["stage"] = neuron_sources[place]["stage"] = stage
            neuron["stepped"] = neuron_sources[place]["stepped"] = stepped
        first_neuron += cell["neurons"]
        cell["stop_link"] = links = max(links, stop_link)
    filled[LINKS] = links


@inlined
def _list_by_target(
    synapses: np.ndarray,
    neurons: np.ndarray,
    networks: Networks,
    extras: LoopExtras,
    call: Call,
    cell: Record,
) -> None:
    """In each neuron's list fixed synapses come first, and each kind keeps its order."""
    network, fixed, width = cell["network"], cell["fixed"], networks.fixed_target.shape[1]
    for index in range(fixed + cell["plastic"] - 1, -1, -1):
        synapse, is_fixed = synapses[np.uint64(index)], index < fixed
        at = np.uint64(network), np.uint64(index if is_fixed else index - fixed)
        if is_fixed:
            synapse["source"], target = networks.fixed_source[at], networks.fixed_target[at]
            synapse["weight"], synapse["place"], synapse["learns"] = (
                networks.fixed_weight[at],
                index - width,
                False,
            )
        else:
            synapse["source"], target = networks.plastic_source[at], networks.plastic_target[at]
            synapse["weight"] = call.weights[network, cell["slot"], at[1]]
            synapse["place"], synapse["learns"] = index - fixed, call.adapt
        synapse["delay"] = 0
        if extras.apply:
            synapse["delay"] = extras.fixed_delay[at] if is_fixed else extras.plastic_delay[at]
        neuron = neurons[np.uint64(target)]
        synapse["next"], neuron["first_in"] = neuron["first_in"], index


@inlined
def _remember(wiring: _Wiring, row: int, steps: int) -> None:
    wiring.remembered[row // wiring.stride] = max(wiring.remembered[row // wiring.stride], steps)


@inlined
def _feed_row(wiring: _Wiring, networks: Networks, cell: Record, source: int, owner: int) -> int:
    """Cells on one series share its rows, except those that have an ``owner``."""
    table, series, filled = wiring.feed_table, cell["series"], wiring.filled
    column = BIAS if source == networks.inputs else source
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
