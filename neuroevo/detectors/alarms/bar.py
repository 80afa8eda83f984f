"""The bar at which an alarm opens, from the peaks of blocks of rows and a budget of false alarms."""

import math

import numpy as np

from neuroevo._runtime.jit import internal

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
    ordered, peaks = np.sort(peaks[peaks >= 0] if peaks.max() >= 0 else -peaks), np.abs(peaks)
    middle, high = math.sqrt(_quantile(ordered, MIDDLE)), math.sqrt(_quantile(ordered, HIGH))
    further = (_gumbel(max(1 - share, MIDDLE)) - _gumbel(HIGH)) / (_gumbel(HIGH) - _gumbel(MIDDLE))
    fitted = (high + (high - middle) * further) ** 2
    # An alarm may span blocks, so only a peak that tops its neighbours counts.
    tops = np.zeros(len(peaks))
    for at in range(len(peaks)):
        tops[at] = peaks[at] if peaks[at - 1] <= peaks[at] > peaks[(at + 1) % len(peaks)] else 0.0
    tops, allowed, bar = 1.01 * np.sort(tops), int(len(peaks) * share), 1.01 * fitted
    if allowed + 2 <= len(tops):
        bar = min(max(bar, tops[-allowed - 2]), MOST_RAISED * fitted)
    if 1 <= allowed <= len(tops):
        bar = max(min(bar, tops[-allowed]), MOST_LOWERED * fitted)
    return max(bar, LEAST_BAR)


@internal
def _gumbel(share: float) -> float:
    return -math.log(-math.log(share))


@internal
def _quantile(ordered: np.ndarray, share: float) -> float:
    place = share * (len(ordered) - 1)
    below = int(place)
    return max(
        ordered[below] + (place - below) * (ordered[min(below + 1, len(ordered) - 1)] - ordered[below]), 0.0
    )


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
