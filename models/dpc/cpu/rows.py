"""Work on a block's rows that is a vector along time: inputs, sums over terms, and outputs."""

import numpy as np

from neuroevo._runtime.jit import Record, hot, inlined

from ..constants import GAUSSIAN, LINEAR
from .activations import activate_simply, activate_smoothly
from .lanes import WIDTH, fma, like, load, magnitude, store, where
from .layout import BIAS, CHUNK, SPAN, Block, Call, Networks


@inlined
def _copy(target: np.ndarray, to: int, source: np.ndarray, at: int, count: int) -> None:
    whole = count // WIDTH * WIDTH
    for t in range(0, whole, WIDTH):
        store(target, to + t, load(source, at + t))
    for t in range(whole, count):
        target[to + t] = source[at + t]


@hot
def begin_chunk(call: Call, block: Block, start: int) -> None:
    """The end of the last chunk becomes history, and the inputs come in."""
    rows = block.rows
    for index in range(len(block.remembered) if start and block.history else 0):
        row = index * block.stride + block.history
        for t in range(-block.remembered[index] // WIDTH * WIDTH, 0, WIDTH):
            store(rows, row + t, load(rows, row + t + CHUNK))
    for feed in block.feeds:
        if feed["column"] == BIAS:
            for t in range(0, 0 if start else block.stride - block.history, WIDTH):
                store(rows, feed["row"] + t, like(load(rows, 0), 1))
        elif start < feed["length"]:
            column = call.columns[feed["series"], feed["column"]]
            _copy(rows, feed["row"], column, start, min(feed["length"] - start, CHUNK))


@hot
def sum_terms(block: Block, neurons: np.ndarray, start: int) -> None:
    """Fills each neuron's row with its value or, if it is stepped, with the part of its sum that is known."""
    rows = block.rows
    for neuron in neurons:
        row, steps = neuron["row"], min(block.cells[neuron["cell"]]["length"] - start, CHUNK)
        activation = LINEAR if neuron["stepped"] else neuron["activation"]
        # Four sums at once hide the latency of each.
        for t in range(0, steps, SPAN):
            a = b = c = d = like(load(rows, 0), 0)
            for term in range(np.uint64(neuron["first_term"]), np.uint64(neuron["stop_term"])):
                weight, source = block.term_weights[term], block.term_rows[term] + t
                a = fma(load(rows, source), weight, a)
                b = fma(load(rows, source + WIDTH), weight, b)
                c = fma(load(rows, source + 2 * WIDTH), weight, c)
                d = fma(load(rows, source + 3 * WIDTH), weight, d)
            store(rows, row + t, activate_simply(a, activation))
            store(rows, row + t + WIDTH, activate_simply(b, activation))
            store(rows, row + t + 2 * WIDTH, activate_simply(c, activation))
            store(rows, row + t + 3 * WIDTH, activate_simply(d, activation))
        if activation >= GAUSSIAN:
            for at in range(row, row + steps, WIDTH):
                store(rows, at, activate_smoothly(load(rows, at), activation))


@hot
def end_chunk(networks: Networks, call: Call, block: Block, start: int) -> None:
    """Gives out ``y`` or its peaks. A cell that ends leaves its steps and last values in the state."""
    outputs = networks.outputs
    for cell in block.cells:
        stop = min(cell["length"], start + CHUNK)
        if stop <= start:
            continue
        network, slot = cell["network"], cell["slot"]
        out = call.out[network, slot]
        for output in range(outputs):
            row = cell["row"] + (cell["neurons"] - outputs + output) * block.stride - start
            if call.wants_peaks:
                _note_peaks(block, cell, call.segments[cell["series"]], row, start, stop, out)
            elif outputs == 1:
                _copy(out, start, block.rows, row + start, stop - start)
            else:
                for t in range(start, stop):
                    out[np.uint64(t * outputs + output)] = block.rows[np.uint64(row + t)]
        if stop == cell["length"]:
            call.steps[network, slot] += stop * call.adapt
            memory, last = call.history[slot, memory_start(networks, cell) :], cell["row"] + stop - start - 1
            for neuron in range(cell["neurons"] if networks.memory else 0):
                memory[neuron] = block.rows[last + neuron * block.stride]


@inlined
def memory_start(networks: Networks, cell: Record) -> int:
    """Where its series' history has its neurons' last values, and then its delay lines."""
    return networks.history_start[-1] + cell["network"] * networks.memory


@inlined
def _note_peaks(
    block: Block, cell: Record, segments: np.ndarray, row: int, start: int, stop: int, out: np.ndarray
) -> None:
    while cell["segment"] < len(segments) and segments[cell["segment"], 1] <= start:
        cell["segment"] += 1
    for index in range(cell["segment"], len(segments)):
        first, last, place = segments[index, 0], segments[index, 1], segments[index, 2]
        if first >= stop:
            break
        out[place] = _peak(block, row + max(first, start), row + min(last, stop), out[place])


@inlined
def _peak(block: Block, first: int, stop: int, peak: float) -> float:
    """The larger of ``peak`` and every ``|value|`` in that part of the rows. A NaN wins."""
    rows = block.rows
    if stop - first > 2 * WIDTH:
        best = magnitude(load(rows, stop - WIDTH))
        for at in range(first, stop - WIDTH, WIDTH):
            value = magnitude(load(rows, at))
            best = where((best < value) | (value != value), value, best)
        first, stop = block.stride, block.stride + WIDTH
        store(rows, first, best)
    total = peak
    for at in range(first, stop):
        value = abs(rows[np.uint64(at)])
        peak, total = value if value > peak else peak, total + value
    return peak if total == total else total
