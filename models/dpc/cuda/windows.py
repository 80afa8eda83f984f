"""Each plastic synapse's correlation over its window, from running sums in float64.

*Wear* adds up a sum's size at each step, which bounds its rounding error. When that bound nears what is
being measured, after a spike or a long time, the window is added up afresh. A *spread* is ``count²`` times
a variance, and ``shared`` is ``count²`` times the covariance.
"""

import triton
import triton.language as tl

from .. import constants

FLAT = tl.constexpr(constants.FLAT)
# A sum is trusted while it is above this share of its wear. The coarse share serves float32, and telling
# flat from not.
COARSE_TRUST, FINE_TRUST = tl.constexpr(1e-12), tl.constexpr(1e-7)


@triton.jit
def unread_sums(count: tl.tensor) -> tuple:
    """Sums for windows that hold ``count`` steps. Endless wear makes the first step add them up."""
    zero = tl.full(count.shape, 0, tl.float64)
    signal = (zero, zero, tl.where(count > 0, float("inf"), zero))
    return signal, signal, zero


@triton.jit
def correlate(
    sums: tl.tuple,
    new: tl.tuple,
    old: tl.tuple,
    count: tl.tensor,
    pearson: tl.tensor,
    wanted: tl.tensor,
    ring: tl.tensor,
    stride: tl.tensor,
) -> tuple:
    """The sums and ``R``, once the ``new`` source and target have replaced the ``old`` in the ring."""
    # Triton may round a bare Python float to float32.
    flat_share = tl.full((), FLAT, tl.float64)
    trust = tl.full((), COARSE_TRUST if new[0].dtype == tl.float32 else FINE_TRUST, tl.float64)
    source, target, products = sums
    x, v = new[0].to(tl.float64), new[1].to(tl.float64)
    old_x, old_v = old[0].to(tl.float64), old[1].to(tl.float64)

    products = tl.fma(x, v, products - old_x * old_v)
    size = tl.abs(products)
    source, spread_x, flat_x, sure_x = _slide(source, x, old_x, count, pearson, size, flat_share, trust)
    target, spread_v, flat_v, sure_v = _slide(target, v, old_v, count, pearson, size, flat_share, trust)
    shared = count * products - source[0] * target[0]
    flat = flat_x | flat_v

    sure = tl.where(pearson, sure_x & sure_v, tl.fma(count, flat_share, size) >= source[2] * trust)
    doubted = wanted & ~sure
    if tl.max(doubted.to(tl.int32)) > 0:
        tl.debug_barrier()  # This step's stores to the ring must have landed.
        held = tl.where(doubted, count, 0).to(tl.int32)
        sum_x, sum_v, squares_x, squares_v, fresh = _add_up(ring, stride, held, 0.0, 0.0)
        mean_x, mean_v = sum_x / count, sum_v / count
        _, _, centred_x, centred_v, centred = _add_up(ring, stride, held, mean_x, mean_v)
        source = _reset(
            source, doubted, sum_x, squares_x, tl.where(pearson, count * squares_x, tl.abs(fresh))
        )
        target = _reset(target, doubted, sum_v, squares_v, count * squares_v)
        products = tl.where(doubted, fresh, products)
        spread_x = tl.where(doubted, count * centred_x, spread_x)
        spread_v = tl.where(doubted, count * centred_v, spread_v)
        shared = tl.where(doubted, count * centred, shared)
        still_x = centred_x <= count * flat_share * (1 + mean_x * mean_x)
        still_v = centred_v <= count * flat_share * (1 + mean_v * mean_v)
        flat = tl.where(doubted, still_x | still_v, flat)

    # The product rule borrows the two roots to divide by count. Flat lanes avoid a root of 0, which is slow.
    scaled = pearson & ~flat
    r = tl.where(pearson, shared, products) * tl.rsqrt(tl.where(scaled, spread_x, count))
    r = (r * tl.rsqrt(tl.where(scaled, spread_v, count))).to(new[0].dtype)
    coefficient = tl.where(flat, 0, tl.where(r > 1, 1, tl.where(r < -1, -1, r)))
    return (source, target, products), tl.where(pearson, coefficient, r)


@triton.jit
def _slide(
    signal: tl.tuple,
    new: tl.tensor,
    old: tl.tensor,
    count: tl.tensor,
    pearson: tl.tensor,
    product_size: tl.tensor,
    flat_share: tl.tensor,
    trust: tl.tensor,
) -> tuple:
    """Moves one signal's sum, sum of squares and wear on. Gives its spread, and where it is flat and sure."""
    total, squares, wear = signal
    change = new - old
    total += change
    squares = tl.fma(change, new + old, squares)
    scaled, squared = count * squares, total * total
    wear += tl.where(pearson, tl.abs(scaled), product_size)
    spread = scaled - squared
    floor = tl.fma(count, count, squared) * flat_share
    flat = spread <= floor
    # A difference, so that infinity on both sides is not sure.
    sure = tl.where(flat, floor - wear * COARSE_TRUST, spread - wear * trust) >= 0
    return (total, squares, wear), spread, flat, sure


@triton.jit
def _add_up(
    ring: tl.tensor, stride: tl.tensor, held: tl.tensor, mean_x: tl.tensor, mean_v: tl.tensor
) -> tuple:
    """The sums of x, v, x², v² and xv over the first ``held`` slots, about the given means."""
    zero = tl.full(held.shape, 0, tl.float64)
    sum_x, sum_v, squares_x, squares_v, products = zero, zero, zero, zero, zero
    slot, slots = 0, tl.max(held)
    while slot < slots:
        inside = slot < held
        x = tl.where(inside, tl.load(ring, inside, 0).to(tl.float64) - mean_x, zero)
        v = tl.where(inside, tl.load(ring + 1, inside, 0).to(tl.float64) - mean_v, zero)
        sum_x, sum_v, products = sum_x + x, sum_v + v, tl.fma(x, v, products)
        squares_x, squares_v = tl.fma(x, x, squares_x), tl.fma(v, v, squares_v)
        ring += stride
        slot += 1
    return sum_x, sum_v, squares_x, squares_v, products


@triton.jit
def _reset(
    signal: tl.tuple, lanes: tl.tensor, total: tl.tensor, squares: tl.tensor, wear: tl.tensor
) -> tuple:
    return (
        tl.where(lanes, total, signal[0]),
        tl.where(lanes, squares, signal[1]),
        tl.where(lanes, wear, signal[2]),
    )
