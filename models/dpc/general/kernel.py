"""Stepping one network. Sums are in float64, and signals and weights are kept in the dtype of ``x``."""

import numpy as np

from neuroevo._runtime.jit import hot, inlined, of_fixed_types

from ..activation import activate
from ..constants import PAD
from .windows import WEAR, correlation, slide
from .wiring import (
    ACTIVATION,
    BETA,
    FEEDS,
    LINKS,
    MODULATOR,
    MOVES,
    NEURONS,
    PEARSON,
    RING,
    SIGNAL,
    STOP,
    TARGET,
    TAU,
    TERM,
    WINDOW,
    Cells,
    Wiring,
)


@inlined
def fire(wiring: Wiring, network: int, row: np.ndarray, weights: np.ndarray, signals: np.ndarray) -> None:
    counts, neurons, terms = wiring.counts[network], wiring.neurons[network], wiring.terms[network]
    for feed in range(np.uint64(counts[FEEDS])):
        signals[np.uint64(wiring.bias + 1) + feed] = row[wiring.feeds[network, feed]]
    start = np.uint32(0)
    for neuron in range(np.uint64(counts[NEURONS])):
        total, stop = 0.0, neurons[neuron, STOP]
        for term in range(start, stop):
            total += weights[term] * signals[terms[term, SIGNAL]]
        value, leak = activate(total, neurons[neuron, ACTIVATION]), wiring.leaks[network, neuron]
        signals[neuron], start = (
            signals[neuron] + (value - signals[neuron]) / leak if leak > 1 else value,
            stop,
        )


@inlined
def gate_of(wiring: Wiring, network: int, signals: np.ndarray) -> float:
    modulator = wiring.counts[network, MODULATOR]
    gate = 1.0 if modulator == PAD else np.float64(signals[modulator])
    return 0.0 if gate < 0 else 1.0 if gate > 1 else gate


@hot
def learn(
    wiring: Wiring,
    network: int,
    past: int,
    weights: np.ndarray,
    signals: np.ndarray,
    ring: np.ndarray,
    sums: np.ndarray,
) -> None:
    """``past`` adapting steps came before this one."""
    counts, gate = wiring.counts[network], gate_of(wiring, network, signals)
    links, window = counts[LINKS], counts[WINDOW]
    slot, count = past % window, min(past + 1, window)
    for link in range(links):
        term, values = wiring.links[network, link, TERM], wiring.link_values[network, link]
        source, target = (
            signals[wiring.terms[network, term, SIGNAL]],
            signals[wiring.links[network, link, TARGET]],
        )
        slide(sums[link], ring[2 * link :], 2 * links, slot, count, past >= window, source, target)
        r = correlation(sums[link], count, counts[PEARSON], wiring.hebb[network])
        weights[term] += gate * (-weights[term] - values[BETA] * r) / values[TAU]


@inlined
def move(wiring: Wiring, network: int, signals: np.ndarray) -> None:
    moves = wiring.moves[network]
    for at in range(np.uint64(wiring.counts[network, MOVES])):
        signals[moves[at, 0]] = signals[moves[at, 1]]


@hot
def begin(
    wiring: Wiring, cells: Cells, network: int, slot: int, weights: np.ndarray, signals: np.ndarray
) -> None:
    """Takes a cell's weights and signals from the state."""
    for term in range(len(weights)):
        weights[term] = wiring.weights[network, term]
    for link in range(wiring.counts[network, LINKS]):
        weights[wiring.links[network, link, TERM]] = cells.weights[network, slot, link]
    for at in range(wiring.memory):
        signals[at] = cells.history[slot, wiring.rings + network * wiring.memory + at]
    signals[wiring.bias] = 1


@hot
def run_cell(
    wiring: Wiring,
    cells: Cells,
    network: int,
    slot: int,
    adapt: bool,
    weights: np.ndarray,
    signals: np.ndarray,
    sums: np.ndarray,
    y: np.ndarray,
) -> None:
    counts, x = wiring.counts[network], cells.x[cells.series[network, slot]]
    length, past = cells.lengths[cells.series[network, slot]], cells.steps[network, slot]
    ring, first_output = cells.history[slot, counts[RING] :], np.uint64(counts[NEURONS] - wiring.outputs)
    begin(wiring, cells, network, slot, weights, signals)
    for link in range(counts[LINKS]):
        sums[link, WEAR] = np.inf
    for t in range(np.uint64(length)):
        fire(wiring, network, x[t], weights, signals)
        for output in range(np.uint64(wiring.outputs)):
            y[t, output] = signals[first_output + output]
        if adapt and counts[LINKS]:
            learn(wiring, network, past + np.int64(t), weights, signals, ring, sums)
        move(wiring, network, signals)
    cells.steps[network, slot] += length * adapt
    for link in range(counts[LINKS]):
        cells.weights[network, slot, link] = weights[wiring.links[network, link, TERM]]
    for at in range(wiring.memory):
        cells.history[slot, wiring.rings + network * wiring.memory + at] = signals[at]


@of_fixed_types
def step_all(
    wiring: Wiring,
    x: np.ndarray,
    active: np.ndarray,
    adapt: bool,
    weights: np.ndarray,
    signals: np.ndarray,
    rings: np.ndarray,
    sums: np.ndarray,
    steps: np.ndarray,
    y: np.ndarray,
) -> None:
    """One step of each network on its own row. Every array but the flat ``rings`` and ``y`` has one each."""
    for network in range(len(x)):
        if active[network]:
            counts, values = wiring.counts[network], signals[network]
            fire(wiring, network, x[network], weights[network], values)
            for output in range(wiring.outputs):
                y[network * wiring.outputs + output] = values[counts[NEURONS] - wiring.outputs + output]
            if adapt and counts[LINKS]:
                learn(
                    wiring,
                    network,
                    steps[network],
                    weights[network],
                    values,
                    rings[counts[RING] :],
                    sums[network],
                )
                steps[network] += 1
            move(wiring, network, values)
