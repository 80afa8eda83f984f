"""The backward pass: each cell is stepped again onto a tape, in float64, and the tape is read backwards."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuroevo._runtime.jit import compiled, hot, inlined, internal
from neuroevo._runtime.threads import map_in_threads

from ..activation import activate
from ..constants import ABS, GAUSSIAN, LINEAR, PAD, RELU, SIGMOID, SQUARE, STEP, TANH
from ..tensors import DPCState, Padded, Work
from . import wiring as at
from .kernel import begin, fire, gate_of, move
from .windows import SUMS, afresh, correlation, is_flat, moments
from .wiring import Cells, Wiring, arrays_of, wire

# With fewer steps than this to take, starting threads costs more than it saves.
THREADED_STEPS = 40_000
TASKS_PER_THREAD = 8


class Slopes(NamedTuple):
    """Of the loss. The state's two come in for the state after, and leave for the one before."""

    y: np.ndarray  # [networks, series, time, outputs]
    weights: np.ndarray
    history: np.ndarray
    parameters: np.ndarray  # [networks, series, synapses + 2]: each weight's, then beta's and tau's


def backward(networks: Padded, work: Work, state: DPCState, slopes: list[Tensor]) -> list[Tensor]:
    """From the slopes on y and the state after, to those on x, the state before, weights, beta and tau."""
    wiring = wire(networks, work.extras, work.x.shape[2], work.outputs)
    cells = Cells(
        *(given.astype(np.float64) if given.dtype.kind == "f" else given for given in arrays_of(work, state))
    )
    y, weights, history = (np.array(slope.detach().numpy(), np.float64, order="C") for slope in slopes)
    parameters = np.zeros((*cells.steps.shape, wiring.weights.shape[1] + 2))
    found = Slopes(y.reshape(*y.shape[:3], work.outputs), weights, history, parameters)

    def share(span: tuple[int, int]) -> np.ndarray:
        # Cells share their inputs, so each thread has its own slopes on those.
        _run_cells(wiring, cells, work.adapt, found, *span, on_x := np.zeros(cells.x.shape))
        return on_x

    on_x, total = np.sum(list(map_in_threads(share, _shares(cells))), 0), parameters.sum(1)
    arrays = on_x, weights, history, total[:, : networks.fixed_weight.shape[1]], total[:, -2], total[:, -1]
    likes = work.x, *state[:2], networks.fixed_weight, networks.beta, networks.tau
    return [torch.tensor(array, dtype=like.dtype) for array, like in zip(arrays, likes, strict=True)]


def _shares(cells: Cells) -> list[tuple[int, int]]:
    """Ranges of cells, for threads."""
    count, threads = cells.steps.size, torch.get_num_threads()
    is_large = threads > 1 and count * cells.x.shape[1] >= THREADED_STEPS
    tasks = min(threads * TASKS_PER_THREAD, count) if is_large else 1
    return [(task * count // tasks, (task + 1) * count // tasks) for task in range(tasks)]


@compiled
def _run_cells(
    wiring: Wiring, cells: Cells, adapt: bool, slopes: Slopes, first: int, stop: int, on_x: np.ndarray
) -> None:
    for cell in range(first, stop):
        network, slot = divmod(cell, cells.series.shape[1])
        _run_cell(wiring, cells, network, slot, adapt, slopes, on_x[cells.series[network, slot]])


@internal
def _run_cell(
    wiring: Wiring, cells: Cells, network: int, slot: int, adapt: bool, slopes: Slopes, on_x: np.ndarray
) -> None:
    counts, series, width = wiring.counts[network], cells.series[network, slot], wiring.weights.shape[1]
    length, past, window = cells.lengths[series], cells.steps[network, slot], counts[at.WINDOW]
    links, terms, learners = wiring.links[network], wiring.terms[network], counts[at.LINKS] * adapt
    # Row t + 1 of the signals is step t before its moves. Row t of the weights is what step t used.
    signals, weights = np.zeros((length + 1, wiring.bias + 1 + width)), np.zeros((length + 1, width))
    # Each link's two ends, in time order, after those that the state holds.
    known, sums = min(past, window), np.zeros((length, learners, SUMS))
    ends, on_ends = np.zeros((learners, 2 * (known + length))), np.zeros((learners, 2 * (known + length)))
    ring, on_ring = cells.history[slot, counts[at.RING] :], slopes.history[slot, counts[at.RING] :]
    _swap(ends, ring, past - known, 0, known, window, True)
    begin(wiring, cells, network, slot, weights[0], signals[0])
    now = signals[0].copy()
    for t in range(length):
        fire(wiring, network, cells.x[series, t], weights[t], now)
        _copy(now, signals[t + 1])
        _copy(weights[t], weights[t + 1])
        count, gate = min(known + t + 1, window), gate_of(wiring, network, now)
        for link in range(learners):
            term, values, newest = links[link, at.TERM], wiring.link_values[network, link], 2 * (known + t)
            ends[link, newest], ends[link, newest + 1] = (
                now[terms[term, at.SIGNAL]],
                now[links[link, at.TARGET]],
            )
            afresh(sums[t, link], ends[link, newest + 2 - 2 * count :], 2, count)
            r = correlation(sums[t, link], count, counts[at.PEARSON], wiring.hebb[network])
            weights[t + 1, term] += gate * (-weights[t, term] - values[at.BETA] * r) / values[at.TAU]
        move(wiring, network, now)

    on_signals, on_weights, found = np.zeros(len(now)), np.zeros(width), slopes.parameters[network, slot]
    on_memory = slopes.history[slot, wiring.rings + network * wiring.memory :][: wiring.memory]
    _copy(on_memory, on_signals)
    for link in range(counts[at.LINKS]):
        on_weights[links[link, at.TERM]] = slopes.weights[network, slot, link]
    _swap(on_ends, on_ring, past - known, max(known + length - window, 0), known + length, window, True)
    for t in range(length - 1, -1, -1):
        for index in range(counts[at.MOVES] - 1, -1, -1):
            to, source = wiring.moves[network, index]
            on_signals[source], on_signals[to] = on_signals[source] + on_signals[to], 0.0
        count, newest = min(known + t + 1, window), 2 * (known + t)
        for link in range(learners):
            recent, term = slice(newest + 2 - 2 * count, newest + 2), links[link, at.TERM]
            tape = signals[t + 1], weights[t], sums[t, link], ends[link, recent]
            _unlearn(wiring, network, link, tape, on_signals, on_weights, on_ends[link, recent], found)
            on_signals[terms[term, at.SIGNAL]] += on_ends[link, newest]
            on_signals[links[link, at.TARGET]] += on_ends[link, newest + 1]
        for output in range(wiring.outputs):
            on_signals[counts[at.NEURONS] - wiring.outputs + output] += slopes.y[network, slot, t, output]
        _unfire(wiring, network, signals[t + 1], weights[t], on_signals, on_weights, on_x[t])
    _copy(on_signals[: wiring.memory], on_memory)
    for term in range(wiring.neurons[network, counts[at.NEURONS] - 1, at.STOP]):
        found[terms[term, at.SYNAPSE]] = on_weights[term]
    for link in range(counts[at.LINKS]):
        slopes.weights[network, slot, link] = on_weights[links[link, at.TERM]]
    _swap(on_ends, on_ring, past - known, 0, known, window, False)


@hot
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@hot
def _swap(
    ends: np.ndarray, ring: np.ndarray, oldest: int, first: int, stop: int, window: int, taking: bool
) -> None:
    """Moves pairs between the state's ring and ``ends``, whose first is of the step ``oldest``."""
    for link in range(len(ends)):
        for pair in range(first, stop):
            for end in range(2):
                place = 2 * ((oldest + pair) % window * len(ends) + link) + end
                if taking:
                    ends[link, 2 * pair + end], ring[place] = ring[place], 0.0
                else:
                    ring[place] = ends[link, 2 * pair + end]


@hot
def _unlearn(
    wiring: Wiring,
    network: int,
    link: int,
    tape: tuple[np.ndarray, ...],
    on_signals: np.ndarray,
    on_weights: np.ndarray,
    on_ends: np.ndarray,
    found: np.ndarray,
) -> None:
    signals, weights, sums, ends = tape
    counts, term, hebb = wiring.counts[network], wiring.links[network, link, at.TERM], wiring.hebb[network]
    beta, tau, beta_scale, tau_scale = wiring.link_values[network, link]
    count, gate, slope = len(ends) // 2, gate_of(wiring, network, signals), on_weights[term]
    r = correlation(sums, count, counts[at.PEARSON], hebb)
    change = (-weights[term] - beta * r) / tau
    if counts[at.MODULATOR] != PAD and 0 <= signals[counts[at.MODULATOR]] <= 1:
        on_signals[counts[at.MODULATOR]] += slope * change
    found[-2] -= slope * gate * r / tau * beta_scale
    # A tau of 1 under a scale below 1 has been raised to it.
    found[-1] -= slope * gate * change / tau * tau_scale * (tau > 1 or tau_scale >= 1)
    on_weights[term], on_r = slope * (1 - gate / tau), -slope * gate * beta / tau / count
    mean_a, mean_b, variance_a, variance_b, _ = moments(sums, count)
    if counts[at.PEARSON] and (is_flat(mean_a, variance_a) or is_flat(mean_b, variance_b)):
        return
    both = 1 / math.sqrt(variance_a * variance_b) if counts[at.PEARSON] else 0.0
    for pair in range(0, len(ends), 2):
        a, b = ends[pair], ends[pair + 1]
        if counts[at.PEARSON]:
            on_ends[pair] += on_r * ((b - mean_b) * both - r * (a - mean_a) / variance_a)
            on_ends[pair + 1] += on_r * ((a - mean_a) * both - r * (b - mean_b) / variance_b)
        else:
            on_ends[pair] += on_r * (hebb[0] * b + hebb[1])
            on_ends[pair + 1] += on_r * (hebb[0] * a + hebb[2])


@hot
def _unfire(
    wiring: Wiring,
    network: int,
    signals: np.ndarray,
    weights: np.ndarray,
    on_signals: np.ndarray,
    on_weights: np.ndarray,
    on_row: np.ndarray,
) -> None:
    counts, neurons, terms = wiring.counts[network], wiring.neurons[network], wiring.terms[network]
    for neuron in range(counts[at.NEURONS] - 1, -1, -1):
        start, stop, total = (
            np.int64(neurons[neuron - 1, at.STOP]) if neuron else 0,
            np.int64(neurons[neuron, at.STOP]),
            0.0,
        )
        for term in range(start, stop):
            total += weights[term] * signals[terms[term, at.SIGNAL]]
        share = 1 / wiring.leaks[network, neuron]
        on_total = on_signals[neuron] * share * _slope(total, neurons[neuron, at.ACTIVATION])
        # What is left belongs to the neuron's value a step before.
        on_signals[neuron] *= 1 - share
        for term in range(start, stop):
            on_weights[term] += on_total * signals[terms[term, at.SIGNAL]]
            on_signals[terms[term, at.SIGNAL]] += on_total * weights[term]
    for feed in range(counts[at.FEEDS]):
        on_row[wiring.feeds[network, feed]] += on_signals[wiring.bias + 1 + feed]
        on_signals[wiring.bias + 1 + feed] = 0.0


@inlined
def _slope(total: float, activation: int) -> float:
    if activation in (LINEAR, STEP, RELU):
        return 1.0 if activation == LINEAR or (activation == RELU and total > 0) else 0.0
    if activation in (ABS, SQUARE):
        return np.sign(total) if activation == ABS else 2 * total
    value = activate(total, activation)
    if activation in (TANH, SIGMOID):
        return 1 - value * value if activation == TANH else value * (1 - value)
    return -2 * total * value if activation == GAUSSIAN else math.cos(total)
