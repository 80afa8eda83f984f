"""Plain networks that learn, in Triton. One program takes ``CELLS`` cells through their whole series.

A cell has ``LANES`` threads. Each holds one plastic synapse and ``ROWS`` fixed ones in registers. Every tile
is flat, with one element a thread, and what belongs to a whole cell is repeated along its lanes. Given tiles
of more axes, Triton 3.6 moves values between layouts through shared memory.
"""

import inspect
from collections.abc import Callable

import triton
import triton.language as tl

from .. import constants
from . import planning
from .windows import correlate, unread_sums

PAD, STEP, RELU, ABS, SQUARE, GAUSSIAN = map(
    tl.constexpr,
    (constants.PAD, constants.STEP, constants.RELU, constants.ABS, constants.SQUARE, constants.GAUSSIAN),
)
ROWS = tl.constexpr(planning.ROWS)
# The parts of a fixed synapse's tuple.
ADDRESS, READS, SOURCE, TARGET, WEIGHT = map(tl.constexpr, range(5))
# The activations of this many neurons fit one int64, at four bits each.
PACKED_NEURONS = tl.constexpr(16)
# Left to fuse at will, the compiler could round y one way in one variant and another way in the next.
OPTIONS = {"enable_fp_fusion": False}


def unspecialised(function: Callable[..., None]) -> triton.JITFunction:
    """``triton.jit``, but no argument's value or alignment asks for another compilation."""
    parameters = inspect.signature(function).parameters.values()
    return triton.jit(
        function, do_not_specialize=[p.name for p in parameters if p.annotation is not tl.constexpr]
    )


@unspecialised
def step_cells(
    cells: tl.tensor,  # [cell_count], the flat [network, series] places that this launch runs
    cell_count: tl.int64,
    series_per_network: tl.int64,
    activations: tl.tensor,
    neuron_width: tl.int64,
    fixed_sources: tl.tensor,
    fixed_targets: tl.tensor,
    fixed_weights: tl.tensor,
    fixed_width: tl.int64,
    plastic_sources: tl.tensor,
    plastic_targets: tl.tensor,
    plastic_width: tl.int64,
    pearsons: tl.tensor,
    rates: tl.tensor,  # -1 / tau
    gains: tl.tensor,  # -beta / tau
    windows: tl.tensor,
    x: tl.tensor,
    inputs: tl.int64,
    series_stride: tl.int64,
    time_stride: tl.int64,
    input_stride: tl.int64,
    series: tl.tensor,
    lengths: tl.tensor,
    plastic_weights: tl.tensor,  # updated in place, as is history
    history: tl.tensor,
    history_starts: tl.tensor,
    history_width: tl.int64,
    steps: tl.tensor,
    cuts: tl.tensor,  # [all series, out_width], the steps at which a peak is written and the next begun
    out: tl.tensor,
    out_width: tl.int64,
    CELLS: tl.constexpr,
    LANES: tl.constexpr,
    PEAKS: tl.constexpr,
) -> None:
    lane = tl.arange(0, CELLS * LANES) % LANES
    place = tl.program_id(0).to(tl.int64) * CELLS + tl.arange(0, CELLS * LANES) // LANES
    # Spare places repeat the last cell, for no steps and with no stores.
    real = place < cell_count
    cell = tl.load(cells + tl.minimum(place, cell_count - 1))
    network, row = cell // series_per_network, tl.load(series + cell)
    length = tl.load(lengths + row, real, 0)

    x += row * series_stride
    fixed = ()  # type: tuple
    for k in tl.static_range(ROWS):
        fixed_at, has_fixed = network * fixed_width + k * LANES + lane, k * LANES + lane < fixed_width
        source = tl.load(fixed_sources + fixed_at, has_fixed, PAD)
        address, reads, source = _locate(source, x, inputs, input_stride)
        target = tl.load(fixed_targets + fixed_at, has_fixed, PAD)
        fixed += ((address, reads, source, target, tl.load(fixed_weights + fixed_at, has_fixed, 0)),)
    plastic_at, has_plastic = network * plastic_width + lane, lane < plastic_width
    source = tl.load(plastic_sources + plastic_at, has_plastic, PAD)
    target = tl.load(plastic_targets + plastic_at, has_plastic, PAD)
    plastic_input, plastic_reads, source = _locate(source, x, inputs, input_stride)
    plastic = real & (target != PAD)
    plastic_weights += cell * plastic_width + lane
    weight = tl.load(plastic_weights, plastic, 0)
    zero = tl.full(lane.shape, 0, weight.dtype)

    activations += network * neuron_width
    neurons, most_neurons, only_linear_and_step, packed = _survey(activations, neuron_width, lane, LANES)

    pearson = tl.load(pearsons + network) != 0
    rate, gain = tl.load(rates + network), tl.load(gains + network)
    m, past = tl.load(windows + network).to(tl.int64), tl.load(steps + cell)
    ring = history + cell % series_per_network * history_width + tl.load(history_starts + network) + 2 * lane
    stride = 2 * _cell_sum((target != PAD).to(tl.int64), LANES)
    slot, ring_size = past % m * stride, m * stride
    count, window = tl.minimum(past, m).to(tl.float64), m.to(tl.float64)
    sums = unread_sums(count)

    writer = real & (lane == 0)
    out += cell * out_width
    if PEAKS:
        cuts += row * out_width
        cut, peak = tl.load(cuts), zero

    t, longest = tl.full((), 0, tl.int64), tl.max(length)
    while t < longest:
        active = t < length
        now = t * time_stride
        values = [tl.load(synapse[ADDRESS] + now, synapse[READS] & active, 1) for synapse in fixed]
        before = tl.load(plastic_input + now, plastic_reads & active, 1)
        # Asked for now, so that the neurons hide the wait.
        learning, full = plastic & active, count == window
        at, leaving = ring + slot, learning & full
        old = (tl.load(at, leaving, 0), tl.load(at + 1, leaving, 0))

        y, after, neuron = zero, zero, 0
        while neuron < most_neurons:
            exists, aimed = neuron < neurons, target == neuron
            if ROWS * LANES <= PACKED_NEURONS:
                code = (packed >> (neuron << 2)).to(tl.int32) & 15
            else:
                code = tl.load(activations + neuron, exists, PAD)
            # Selected, not multiplied by 0, which would spread NaN to neurons that it does not reach.
            total = tl.where(aimed, weight * before, zero)
            for k in tl.static_range(ROWS):
                total = tl.where(
                    fixed[k][TARGET] == neuron, tl.fma(fixed[k][WEIGHT], values[k], total), total
                )
            total = _cell_sum(total, LANES)
            value = tl.where(code == STEP, (total > 0).to(total.dtype), total)
            if not only_linear_and_step:
                value = _activate(value, code)
            updated = ()  # type: tuple
            for k in tl.static_range(ROWS):
                updated += (tl.where(fixed[k][SOURCE] == neuron, value, values[k]),)
            values = updated  # type: ignore[assignment]  # To Triton, a list is a tuple.
            before = tl.where(source == neuron, value, before)
            after = tl.where(aimed, value, after)
            y = tl.where(exists, value, y)
            neuron += 1

        if PEAKS:
            closing = t == cut
            tl.store(out, peak, writer & closing)
            out += closing.to(tl.int32)
            cuts += closing.to(tl.int32)
            cut = tl.load(cuts, closing, cut)
            peak = larger(tl.where(closing, zero, peak), tl.where(active, tl.abs(y), zero))
        else:
            tl.store(out + t, y, writer & active, cache_modifier=".cs")

        # Triton does not promise that one thread makes both a load and a store of an address. This orders
        # the store after this step's load, and before the next load of the slot, since m is at least 2.
        tl.debug_barrier()
        tl.store(at, before, learning)
        tl.store(at + 1, after, learning)
        slot += stride
        slot = tl.where(slot == ring_size, 0, slot)
        count = tl.where(full, count, count + 1)
        # A NaN weight stays NaN, so its window is not worth adding up again at every step.
        wanted = learning & (weight == weight)
        sums, r = correlate(sums, (before, after), old, count, pearson, wanted, ring, stride)
        weight = tl.where(learning, tl.fma(r, gain, tl.fma(weight, rate, weight)), weight)
        t += 1

    if PEAKS:
        tl.store(out, peak, writer)
    tl.debug_barrier()
    tl.store(plastic_weights, weight, plastic)


@triton.jit
def larger(first: tl.tensor, second: tl.tensor) -> tl.tensor:
    """NaN wins."""
    return tl.where((second > first) | (second != second), second, first)


@triton.jit
def _locate(source: tl.tensor, x: tl.tensor, inputs: tl.tensor, input_stride: tl.tensor) -> tuple:
    """A source's address in ``x``, whether it is an input, and which neuron it is: negative for none."""
    reads = (source != PAD) & (source < inputs)
    return x + source.to(tl.int64) * input_stride, reads, (source - inputs - 1).to(tl.int32)


@triton.jit
def _survey(activations: tl.tensor, neuron_width: tl.tensor, lane: tl.tensor, LANES: tl.constexpr) -> tuple:
    """Each cell's neurons, the most of any, whether all are linear or step, and the packed activations."""
    neurons, highest = tl.full(lane.shape, 0, tl.int32), tl.full(lane.shape, PAD, tl.int32)
    packed = tl.full(lane.shape, 0, tl.int64)
    for k in tl.static_range(ROWS):
        neuron = k * LANES + lane
        code = tl.load(activations + neuron, neuron < neuron_width, PAD)
        neurons, highest = neurons + (code != PAD).to(tl.int32), tl.maximum(highest, code)
        if ROWS * LANES <= PACKED_NEURONS:
            packed |= tl.maximum(code, 0).to(tl.int64) << (4 * neuron).to(tl.int64)
    neurons = _cell_sum(neurons, LANES)
    return neurons, tl.max(neurons), tl.max(highest) <= STEP, _cell_sum(packed, LANES)


@triton.jit
def _cell_sum(values: tl.tensor, LANES: tl.constexpr) -> tl.tensor:
    """In each lane, the sum over its cell's lanes."""
    by_cell = tl.reshape(values, (values.shape[0] // LANES, LANES))
    return tl.reshape(tl.broadcast_to(tl.sum(by_cell, 1, keep_dims=True), by_cell.shape), values.shape)


@triton.jit
def _activate(total: tl.tensor, code: tl.tensor) -> tl.tensor:
    """The activations other than ``linear`` and ``step``."""
    square = total * total
    value = tl.where((code == RELU) & (total < 0), 0, total)
    value = tl.where(code == ABS, tl.abs(total), value)
    value = tl.where(code == SQUARE, square, value)
    return tl.where(code == GAUSSIAN, tl.exp(-square), value)
