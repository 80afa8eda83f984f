"""The bar at which an alarm opens, from the peaks of blocks of rows and a budget of false alarms."""

import math

import numpy as np

from neuroevo._runtime.jit import hot, internal

# A model keeps the peak of each stretch of this many held-out rows. A block is a few stretches.
STRETCH_ROWS, MOST_STRETCHES, BLOCKS_PER_BUDGET = 10, 10, 10
# The default budget is this many times the rows seen so far, which is as far as a fitted tail can be trusted.
REACH, LARGEST_DEFAULT = 3.0, 50_000.0
# The tail is drawn through these quantiles of the peaks, so a few incidents among them do not move it.
MIDDLE, HIGH = 0.5, 0.9
# Counting the peaks may then move the bar, but only so far: a large fault alarms however often it comes.
MOST_LOWERED, MOST_RAISED = 0.5, 1.5
LEAST_BAR = 0.02
# Records: the tail is fitted to this share of the held-out scores.
RECORDS_TAIL = 0.03


def stretch_peaks(novelty: np.ndarray, rows: int = STRETCH_ROWS) -> np.ndarray:
    return np.maximum.reduceat(novelty, np.arange(0, max(len(novelty) - rows + 1, 1), rows))


def block_stretches(budget: float) -> int:
    return int(min(max(budget / BLOCKS_PER_BUDGET // STRETCH_ROWS, 1), MOST_STRETCHES))


@internal
def bar_for(peaks: np.ndarray, share: float) -> float:
    """What about ``share`` of blocks pass. The root of a block's peak novelty is close to Gumbel's law.

    A large fault's peak is negated. It is counted, but stays out of the tail, or each would lift the bar.
    """
    usual, tops, count = np.empty(len(peaks)), np.empty(len(peaks)), 0
    for at in range(len(peaks)):
        # An alarm may span blocks, so only a peak that tops its neighbours counts.
        peak, before, after = abs(peaks[at]), abs(peaks[at - 1]), abs(peaks[(at + 1) % len(peaks)])
        usual[count], tops[at] = peak, 1.01 * peak if before <= peak > after else 0.0
        count += peaks[at] >= 0
    usual = usual[: max(count, 1)]
    middle, high = math.sqrt(_quantile(usual, MIDDLE)), math.sqrt(_quantile(usual, HIGH))
    further = (_gumbel(max(1 - share, MIDDLE)) - _gumbel(HIGH)) / (_gumbel(HIGH) - _gumbel(MIDDLE))
    fitted = (high + (high - middle) * further) ** 2
    allowed, bar = int(len(peaks) * share), 1.01 * fitted
    if allowed + 2 <= len(tops):
        bar = min(max(bar, _ranked(tops, len(tops) - allowed - 2)), MOST_RAISED * fitted)
    if 1 <= allowed <= len(tops):
        bar = max(min(bar, _ranked(tops, len(tops) - allowed)), MOST_LOWERED * fitted)
    return max(bar, LEAST_BAR)


@internal
def _gumbel(share: float) -> float:
    return -math.log(-math.log(share))


@hot
def _quantile(values: np.ndarray, share: float) -> float:
    place = share * (len(values) - 1)
    below, above = _ranked(values, int(place)), _ranked(values, min(int(place) + 1, len(values) - 1))
    return below + (place - int(place)) * (above - below)


@hot
def _ranked(values: np.ndarray, rank: int) -> float:
    """Hoare's selection, which reorders them. Numba's sort is slow both to run and to compile."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return values[rank]


def records_bar(held_out: np.ndarray, budget: float) -> float:
    """A score. Past the data, an exponential tail is fitted to the highest of the sorted held-out scores."""
    tail, allowed = (
        min(max(round(RECORDS_TAIL * len(held_out)), 5), len(held_out) - 1),
        len(held_out) / budget,
    )
    if allowed >= tail:
        return float(np.quantile(held_out, 1 - 1 / budget)) + 1e-9
    start = held_out[-tail - 1]
    return float(start + (held_out[-tail:].mean() - start) * math.log(tail / allowed)) + 1e-9
