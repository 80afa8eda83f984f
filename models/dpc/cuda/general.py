"""General networks on one card. A thread takes a cell through its series, with its signals in global memory.

It reads the CPU's ``Wiring``, and adds each window up afresh at every step.
"""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import constants
from ..general import wiring as at
from ..tensors import DPCState, Padded, Work
from .kernel import OPTIONS, PAD, STEP, _activate, larger, unspecialised
from .launch import INTERPRETED, WARP, _current

TANH, SIGMOID, SINE, FLAT = map(
    tl.constexpr, (constants.TANH, constants.SIGMOID, constants.SINE, constants.FLAT)
)
NEURONS, LINKS, FEEDS, MOVES, WINDOW, RING, PEARSON, MODULATOR, COUNTS = map(
    tl.constexpr, range(at.MODULATOR + 2)
)


def run(networks: Padded, work: Work, state: DPCState) -> tuple[Tensor, DPCState]:
    arguments = arguments_for(networks, work, state)
    with _current(work.x.device):
        step_general[(triton.cdiv(arguments["cells"], arguments["CELLS"]),)](**arguments)
    steps = state.steps + work.lengths[work.series] if work.adapt else state.steps
    out = arguments["y" if work.segments is None else "peaks"]
    return out, DPCState(arguments["plastic_weights"], arguments["history"], steps)


def arguments_for(networks: Padded, work: Work, state: DPCState) -> dict:
    x, wiring, cells = (
        work.x,
        at.wire(networks, work.extras, work.x.shape[2], work.outputs),
        work.series.numel(),
    )
    tables = {name: own for name, own in wiring._asdict().items() if isinstance(own, np.ndarray)}
    widths = {f"{name}_width": tables[name].shape[1] for name in ("neurons", "terms", "links", "moves")}
    segments = x.new_zeros(len(x), 0, 2, dtype=torch.int64) if work.segments is None else work.segments
    return {
        **{
            name: torch.from_numpy(own.astype(np.int64) if own.dtype == np.uint32 else own).to(x.device)
            for name, own in tables.items()
        },
        **widths,
        **{name: getattr(wiring, name) for name in ("bias", "memory", "rings", "outputs")},
        "x": x.detach(),
        **dict(zip(("series_stride", "time_stride", "input_stride"), x.stride(), strict=True)),
        "time": x.shape[1],
        "lengths": work.lengths.contiguous(),
        "series": work.series.contiguous(),
        "cells": cells,
        "series_per_network": work.series.shape[1],
        "plastic_weights": state.plastic_weights.detach().clone(memory_format=torch.contiguous_format),
        "history": state.history.detach().clone(memory_format=torch.contiguous_format),
        "history_width": state.history.shape[1],
        "steps": state.steps.contiguous(),
        # Cells run fastest, so that a warp's loads lie together.
        "signals": x.new_zeros(wiring.bias + 1 + widths["terms_width"], cells),
        "own_weights": x.new_zeros(widths["terms_width"], cells),
        "y": x.new_zeros(*work.series.shape, x.shape[1], work.outputs),
        "segments": segments.contiguous(),
        "segment_count": segments.shape[1],
        "peaks": x.new_zeros(*work.series.shape, segments.shape[1]),
        "CELLS": triton.next_power_of_2(cells) if INTERPRETED else WARP,
        "ADAPT": bool(work.adapt),
        "num_warps": 1,
        **OPTIONS,
    }


@unspecialised
def step_general(
    counts: tl.tensor,
    neurons: tl.tensor,
    leaks: tl.tensor,
    terms: tl.tensor,
    weights: tl.tensor,
    links: tl.tensor,
    link_values: tl.tensor,
    hebb: tl.tensor,
    feeds: tl.tensor,
    moves: tl.tensor,
    neurons_width: tl.int64,
    terms_width: tl.int64,
    links_width: tl.int64,
    moves_width: tl.int64,
    bias: tl.int64,
    memory: tl.int64,
    rings: tl.int64,
    outputs: tl.int64,
    x: tl.tensor,
    series_stride: tl.int64,
    time_stride: tl.int64,
    input_stride: tl.int64,
    time: tl.int64,
    lengths: tl.tensor,
    series: tl.tensor,
    cells: tl.int64,
    series_per_network: tl.int64,
    plastic_weights: tl.tensor,  # updated in place, as is history
    history: tl.tensor,
    history_width: tl.int64,
    steps: tl.tensor,
    signals: tl.tensor,
    own_weights: tl.tensor,
    y: tl.tensor,
    segments: tl.tensor,
    segment_count: tl.int64,
    peaks: tl.tensor,
    CELLS: tl.constexpr,
    ADAPT: tl.constexpr,
) -> None:
    place = tl.program_id(0).to(tl.int64) * CELLS + tl.arange(0, CELLS)
    real, cell = place < cells, tl.minimum(place, cells - 1)
    network, row = cell // series_per_network, tl.load(series + cell)
    length, past, zero = tl.load(lengths + row, real, 0), tl.load(steps + cell), tl.full((), 0, tl.int64)
    counts += network * COUNTS
    neuron_count, link_count = tl.load(counts + NEURONS), tl.load(counts + LINKS)
    neurons, leaks = neurons + network * neurons_width * 2, leaks + network * neurons_width
    terms, links = terms + network * terms_width * 2, links + network * links_width * 2
    signals, own_weights, y = signals + cell, own_weights + cell, y + cell * time * outputs
    history, plastic_weights = (
        history + cell % series_per_network * history_width,
        plastic_weights + cell * links_width,
    )
    kept = history + rings + network * memory

    _copy(own_weights, cells, weights + network * terms_width, 1, terms_width, real)
    _copy(signals, cells, kept, 1, memory, real)
    tl.store(signals + bias * cells, 1, real)
    _swap_weights(own_weights, cells, plastic_weights, links, link_count, real, False)
    t, longest = zero, tl.max(length)
    while t < longest:
        active, feed, feed_count = t < length, zero, tl.load(counts + FEEDS)
        while feed < tl.max(feed_count):
            has = active & (feed < feed_count)
            column = tl.load(feeds + network * terms_width + feed, has, 0)
            value = tl.load(x + row * series_stride + t * time_stride + column * input_stride, has, 0)
            tl.store(signals + (bias + 1 + feed) * cells, value, has)
            feed += 1
        _fire(signals, own_weights, cells, neurons, leaks, terms, neuron_count, active)
        _copy(y + t * outputs, 1, signals + (neuron_count - outputs) * cells, cells, outputs, active)
        if ADAPT:
            values, rule = link_values + network * links_width * 4, hebb + network * 4
            _learn(signals, own_weights, cells, terms, links, counts, values, rule, history, past + t, active)
        move, move_count = zero, tl.load(counts + MOVES)
        while move < tl.max(move_count):
            has, own = active & (move < move_count), moves + (network * moves_width + move) * 2
            value = tl.load(signals + tl.load(own + 1, has, 0) * cells, has, 0)
            tl.debug_barrier()
            tl.store(signals + tl.load(own, has, 0) * cells, value, has)
            move += 1
        tl.debug_barrier()
        t += 1
    _swap_weights(own_weights, cells, plastic_weights, links, link_count, real, True)
    _copy(kept, 1, signals, cells, memory, real)

    segment = zero
    while segment < segment_count:
        own = segments + (row * segment_count + segment) * 2
        first, size = tl.load(own) * outputs, (tl.load(own + 1) - tl.load(own)) * outputs
        peak, index = tl.load(peaks + cell * segment_count + segment), zero
        while index < tl.max(size):
            peak = larger(peak, tl.abs(tl.load(y + first + index, real & (index < size), 0)))
            index += 1
        tl.store(peaks + cell * segment_count + segment, peak, real)
        segment += 1


@triton.jit
def _copy(
    to: tl.tensor,
    to_stride: tl.tensor,
    source: tl.tensor,
    stride: tl.tensor,
    count: tl.tensor,
    mask: tl.tensor,
) -> None:
    index = tl.full((), 0, tl.int64)
    while index < count:
        tl.store(
            to + index * to_stride, tl.load(source + index * stride, mask, 0).to(to.dtype.element_ty), mask
        )
        index += 1
    # Triton does not promise that one thread makes both a store and a later load of an address.
    tl.debug_barrier()


@triton.jit
def _swap_weights(
    own: tl.tensor,
    cells: tl.tensor,
    state: tl.tensor,
    links: tl.tensor,
    count: tl.tensor,
    real: tl.tensor,
    SAVING: tl.constexpr,
) -> None:
    link = tl.full((), 0, tl.int64)
    while link < tl.max(count):
        has = real & (link < count)
        weight = own + tl.load(links + 2 * link, has, 0) * cells
        if SAVING:
            tl.store(state + link, tl.load(weight, has, 0), has)
        else:
            tl.store(weight, tl.load(state + link, has, 0), has)
        link += 1
    tl.debug_barrier()


@triton.jit
def _fire(
    signals: tl.tensor,
    weights: tl.tensor,
    cells: tl.tensor,
    neurons: tl.tensor,
    leaks: tl.tensor,
    terms: tl.tensor,
    count: tl.tensor,
    active: tl.tensor,
) -> None:
    neuron, term = tl.full((), 0, tl.int64), tl.full(count.shape, 0, tl.int64)
    while neuron < tl.max(count):
        tl.debug_barrier()
        has, total = active & (neuron < count), tl.full(count.shape, 0, tl.float64)
        code, stop = tl.load(neurons + 2 * neuron, has, PAD), tl.load(neurons + 2 * neuron + 1, has, 0)
        while tl.max(stop - term) > 0:
            more = term < stop
            source = tl.load(signals + tl.load(terms + 2 * term, more, 0) * cells, more, 0)
            total += (tl.load(weights + term * cells, more, 0) * source).to(tl.float64)
            term += more.to(tl.int64)
        value = _activate(tl.where(code == STEP, (total > 0).to(tl.float64), total), code)
        value = tl.where(code == TANH, 2 / (1 + tl.exp(-2 * total)) - 1, value)
        value = tl.where(code == SIGMOID, 1 / (1 + tl.exp(-total)), value)
        value = tl.where(code == SINE, tl.sin(total), value)
        last, leak = tl.load(signals + neuron * cells, has, 0), tl.load(leaks + neuron, has, 1)
        tl.debug_barrier()
        tl.store(
            signals + neuron * cells,
            tl.where(leak > 1, last + (value - last) / leak, value).to(last.dtype),
            has,
        )
        neuron += 1
    tl.debug_barrier()


@triton.jit
def _learn(
    signals: tl.tensor,
    weights: tl.tensor,
    cells: tl.tensor,
    terms: tl.tensor,
    links: tl.tensor,
    counts: tl.tensor,
    values: tl.tensor,
    hebb: tl.tensor,
    history: tl.tensor,
    past: tl.tensor,
    active: tl.tensor,
) -> None:
    link_count, window, modulator = (
        tl.load(counts + LINKS),
        tl.load(counts + WINDOW),
        tl.load(counts + MODULATOR),
    )
    gate = tl.load(signals + modulator * cells, active & (modulator != PAD), 1).to(tl.float64)
    gate = tl.where(gate < 0, 0, tl.where(gate > 1, 1, gate))
    link, count = tl.full((), 0, tl.int64), tl.minimum(past + 1, window)
    while link < tl.max(link_count):
        has, ring = active & (link < link_count), history + tl.load(counts + RING) + 2 * link
        term, newest = tl.load(links + 2 * link, has, 0), ring + past % window * 2 * link_count
        tl.store(newest, tl.load(signals + tl.load(terms + 2 * term, has, 0) * cells, has, 0), has)
        tl.store(newest + 1, tl.load(signals + tl.load(links + 2 * link + 1, has, 0) * cells, has, 0), has)
        weight = tl.load(weights + term * cells, has, 0)
        tl.debug_barrier()
        r = _correlation(ring, 2 * link_count, tl.where(has, count, 0), tl.load(counts + PEARSON) != 0, hebb)
        beta, tau = tl.load(values + 4 * link, has, 0), tl.load(values + 4 * link + 1, has, 1)
        tl.store(weights + term * cells, (weight + gate * (-weight - beta * r) / tau).to(weight.dtype), has)
        link += 1
    tl.debug_barrier()


@triton.jit
def _correlation(
    ring: tl.tensor, stride: tl.tensor, count: tl.tensor, pearson: tl.tensor, hebb: tl.tensor
) -> tl.tensor:
    """About the first pair, which lies within the window, so that few digits are lost."""
    first_a, first_b = (
        tl.load(ring, count > 0, 0).to(tl.float64),
        tl.load(ring + 1, count > 0, 0).to(tl.float64),
    )
    zero, index = tl.full(count.shape, 0, tl.float64), tl.full((), 1, tl.int64)
    sum_a, sum_b, aa, bb, ab = zero, zero, zero, zero, zero
    while index < tl.max(count):
        has, pair = index < count, ring + index * stride
        a = tl.where(has, tl.load(pair, has, 0).to(tl.float64) - first_a, zero)
        b = tl.where(has, tl.load(pair + 1, has, 0).to(tl.float64) - first_b, zero)
        sum_a, sum_b, aa, bb, ab = sum_a + a, sum_b + b, aa + a * a, bb + b * b, ab + a * b
        index += 1
    size = tl.maximum(count, 1).to(tl.float64)
    off_a, off_b = sum_a / size, sum_b / size
    variance_a, variance_b, covariance = (
        aa / size - off_a * off_a,
        bb / size - off_b * off_b,
        ab / size - off_a * off_b,
    )
    mean_a, mean_b, flat = first_a + off_a, first_b + off_b, tl.full(count.shape, FLAT, tl.float64)
    r = covariance / tl.sqrt(variance_a * variance_b)
    r = tl.where(r > 1, 1, tl.where(r < -1, -1, r))
    is_flat = (variance_a <= flat * (1 + mean_a * mean_a)) | (variance_b <= flat * (1 + mean_b * mean_b))
    general = (
        tl.load(hebb) * (covariance + mean_a * mean_b)
        + tl.load(hebb + 1) * mean_a
        + tl.load(hebb + 2) * mean_b
    )
    return tl.where(pearson, tl.where(is_flat, zero, r), general + tl.load(hebb + 3))
