"""A plastic synapse's window, as running sums about a pivot near its means."""

import math

import numpy as np

from neuroevo._runtime.jit import hot, inlined

from ..constants import FLAT

# A is the source and B the target. A wear is the largest sum of squares since the sums were made afresh.
SUMS = 9
PIVOT_A, PIVOT_B, A, B, AA, BB, AB, WEAR, WEAR_B = range(SUMS)
# Sums that have been this many times the variance have lost too many digits.
WORN = 1e5


@inlined
def _add(sums: np.ndarray, source: float, target: float, sign: float) -> None:
    a, b = source - sums[PIVOT_A], target - sums[PIVOT_B]
    sums[A], sums[B], sums[AB] = sums[A] + sign * a, sums[B] + sign * b, sums[AB] + sign * a * b
    sums[AA], sums[BB] = sums[AA] + sign * a * a, sums[BB] + sign * b * b


@hot
def afresh(sums: np.ndarray, ring: np.ndarray, stride: int, count: int) -> None:
    """From ``count`` pairs that lie ``stride`` apart."""
    a = b = 0.0
    for at in range(0, count * stride, stride):
        # About the first pair, so that a constant signal's sums are exactly 0.
        a, b = a + (np.float64(ring[at]) - ring[0]), b + (np.float64(ring[at + 1]) - ring[1])
    sums[:] = 0.0
    sums[PIVOT_A], sums[PIVOT_B] = ring[0] + a / count, ring[1] + b / count
    for at in range(0, count * stride, stride):
        _add(sums, ring[at], ring[at + 1], 1.0)
    sums[WEAR], sums[WEAR_B] = sums[AA], sums[BB]


@inlined
def slide(
    sums: np.ndarray,
    ring: np.ndarray,
    stride: int,
    slot: int,
    count: int,
    is_full: bool,
    source: float,
    target: float,
) -> None:
    at = slot * stride
    _add(sums, source, target, 1.0)
    sums[WEAR], sums[WEAR_B] = max(sums[WEAR], sums[AA]), max(sums[WEAR_B], sums[BB])
    if is_full:
        _add(sums, ring[at], ring[at + 1], -1.0)
    ring[at], ring[at + 1] = source, target
    # Written so that NaN, or an endless wear, also asks for fresh sums. Each turn of the ring does too.
    is_sound = sums[WEAR] * count <= WORN * (sums[AA] * count - sums[A] ** 2)
    if not (slot and is_sound and sums[WEAR_B] * count <= WORN * (sums[BB] * count - sums[B] ** 2)):
        afresh(sums, ring, stride, count)


@inlined
def moments(sums: np.ndarray, count: int) -> tuple[float, float, float, float, float]:
    """The two means, the two variances, and the covariance."""
    share = 1 / count
    a, b = sums[A] * share, sums[B] * share
    spreads = sums[AA] * share - a * a, sums[BB] * share - b * b
    return sums[PIVOT_A] + a, sums[PIVOT_B] + b, spreads[0], spreads[1], sums[AB] * share - a * b


@inlined
def is_flat(mean: float, variance: float) -> bool:
    return variance <= FLAT * (1 + mean * mean)


@inlined
def correlation(sums: np.ndarray, count: int, pearson: int, hebb: np.ndarray) -> float:
    mean_a, mean_b, variance_a, variance_b, covariance = moments(sums, count)
    if not pearson:
        return hebb[0] * (covariance + mean_a * mean_b) + hebb[1] * mean_a + hebb[2] * mean_b + hebb[3]
    if is_flat(mean_a, variance_a) or is_flat(mean_b, variance_b):
        return 0.0
    r = covariance / math.sqrt(variance_a * variance_b)
    return 1.0 if r > 1 else -1.0 if r < -1 else r
