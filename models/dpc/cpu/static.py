"""Sums over synapses that do not learn, and activations: vectors along time."""

from typing import Any

from neuroevo._runtime.jit import Record, inlined

from ..constants import ABS, GAUSSIAN, LINEAR, RELU, SQUARE, STEP
from .lanes import WIDTH, exp_of_negative, fma, like, load, magnitude, store, where
from .layout import Block


@inlined
def activate(total: Any, activation: int) -> Any:
    if activation == STEP:
        return where(like(total, 0) < total, like(total, 1), 0)
    if activation == RELU:
        return where(total < 0, 0, total)
    if activation == ABS:
        return magnitude(total)
    if activation == SQUARE:
        return total * total
    if activation == GAUSSIAN:
        return exp_of_negative(-total * total)
    return total


@inlined
def sum_terms(block: Block, neuron: Record, steps: int) -> None:
    """Fills the neuron's row with its value or, if it is plastic, with the fixed part of its sum."""
    rows, row = block.rows, neuron["row"]
    term_rows = block.term_rows[neuron["first_term"] : neuron["stop_term"]]
    term_weights = block.term_weights[neuron["first_term"] : neuron["stop_term"]]
    activation = neuron["activation"] if neuron["stop_link"] == neuron["first_link"] else LINEAR
    # Four sums at once hide the latency of each.
    for t in range(0, steps, 4 * WIDTH):
        a = b = c = d = like(load(rows, 0), 0)
        for term in range(len(term_rows)):
            weight, source = term_weights[term], term_rows[term] + t
            a = fma(load(rows, source), weight, a)
            b = fma(load(rows, source + WIDTH), weight, b)
            c = fma(load(rows, source + 2 * WIDTH), weight, c)
            d = fma(load(rows, source + 3 * WIDTH), weight, d)
        store(rows, row + t, activate(a, activation))
        store(rows, row + t + WIDTH, activate(b, activation))
        store(rows, row + t + 2 * WIDTH, activate(c, activation))
        store(rows, row + t + 3 * WIDTH, activate(d, activation))
