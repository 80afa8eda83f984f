"""Every rule that turns scores into a threshold: for flagging a row, and for opening an alarm."""

import math

import numpy as np

from neuroevo._runtime.jit import compiled, hot, internal
from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError

THRESHOLDS_TRIED = 200
# A series' scores come in runs, so a rate rests on many more rows than its reciprocal.
LEAST_EXCEEDANCES, LARGEST_MARGIN = 10, 3.0
LEAST_QUANTILE = 0.01

# A model keeps the peak of each stretch of this many held-out rows. A block is a few stretches.
STRETCH_ROWS, MOST_STRETCHES, BLOCKS_PER_BUDGET = 10, 10, 10
# The default budget is this many times the rows seen so far, which is as far as a fitted tail can be trusted.
REACH, LARGEST_DEFAULT = 3.0, 50_000.0
# The tail is drawn through these quantiles of the peaks, so a few incidents among them do not move it.
MIDDLE, HIGH = 0.5, 0.9
# Counting the peaks may then move the result, but only so far: a large fault alarms however often it comes.
MOST_LOWERED, MOST_RAISED = 0.5, 2.5
LEAST_ALARM_THRESHOLD = 0.02
# What a history shows this often, with so many quiet rows between, is a habit of the plant and not a fault.
RECURRING, QUIET_ROWS = 5, 32
# Records: the tail is fitted to this share of the held-out scores.
RECORDS_TAIL = 0.03


def smoothed_threshold(events: np.ndarray, normal: np.ndarray) -> float:
    """The threshold with the best PA on these peaks, once each kind is smoothed into a density."""
    grid = np.linspace(np.median(normal), max(np.median(events), np.median(normal)), THRESHOLDS_TRIED)
    gains = _share_below(grid, normal) - _share_below(grid, events)
    # Across a clear gap every threshold is as good, and its middle is the safest.
    return float(np.median(grid[gains >= gains.max() - 1e-4]))


def _share_below(grid: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Under Gaussian kernels as wide as Silverman's rule makes them."""
    from scipy.special import ndtr

    low, high = np.quantile(scores, [0.25, 0.75])
    width = len(scores) ** -0.2 * min(scores.std(), (high - low) / 1.34) + 1e-9
    return ndtr((grid[:, None] - scores) / width).mean(1)


def best_threshold(events: np.ndarray, normal: np.ndarray) -> float:
    """The threshold with the highest PA on these peaks, halfway across the gap that it may lie in."""
    events, normal = np.sort(events), np.sort(normal)
    passed = normal.searchsorted(events)
    best = np.argmax(passed / len(normal) - events.searchsorted(events) / len(events))
    return float((events[best] + normal[passed[best] - 1]) / 2 if passed[best] else events[best])


def conformal_threshold(scores: np.ndarray, rate: float) -> float:
    """The conformal quantile: a fresh normal row reaches it with a chance of at most ``rate``."""
    if len(scores) == 0:
        raise InputError("held_out is empty, and the threshold needs normal rows")
    rank = math.ceil((len(scores) + 1) * (1 - rate))
    if rank > len(scores):
        warn(
            f"{len(scores)} held-out rows are too few for a false-alarm rate of {rate}: "
            f"expect about {1 / (len(scores) + 1):.3f}"
        )
    score = np.sort(scores)[min(rank, len(scores)) - 1]
    # Clear of rounding, so that a copy of that row does not alarm in a batch of another size.
    return float(score + 1e-9 * (1 + abs(score)))


def quantile_threshold(novelty: np.ndarray, rate: float) -> float:
    """Just above the quantile, so that ties stay quiet, and above 0 even if every channel is constant."""
    return 1.000001 * max(float(np.quantile(novelty, 1 - rate, method="higher")), LEAST_QUANTILE)


def margin_for_few_rows(rows: int, rate: float) -> float:
    """What a series' threshold is multiplied by. A short run has not shown its worst normal moments yet."""
    if rows * rate < LEAST_EXCEEDANCES:
        warn(
            f"{rows:,} rows are too few to support a false-alarm rate of {rate:g}, so the threshold is a "
            f"cautious guess: give {LEAST_EXCEEDANCES / rate:,.0f} rows or more, or ask for a higher rate"
        )
    return float(np.clip(LEAST_EXCEEDANCES / (rows * rate), 1, LARGEST_MARGIN))


def stretch_peaks(novelty: np.ndarray, rows: int = STRETCH_ROWS) -> np.ndarray:
    return np.maximum.reduceat(novelty, np.arange(0, max(len(novelty) - rows + 1, 1), rows))


@compiled
def recurring_peak(values: np.ndarray, times: int) -> float:
    """The height that so many separate stretches reach. A stretch lasts while it is half as high."""
    left, height = values.copy(), 0.0
    for _ in range(times if len(values) else 0):
        top = left.argmax()
        height = left[top]
        for step in (-1, 1):
            row, quiet = top + step, 0
            while 0 <= row < len(left) and quiet < QUIET_ROWS:
                quiet = 0 if values[row] > height / 2 else quiet + 1
                left[row], row = 0.0, row + step
        left[top] = 0.0
    return height


def block_stretches(budget: float) -> int:
    return int(min(max(budget / BLOCKS_PER_BUDGET // STRETCH_ROWS, 1), MOST_STRETCHES))


@internal
def alarm_threshold(peaks: np.ndarray, share: float, habit: float) -> float:
    """What about ``share`` of blocks pass. The root of a block's peak novelty is close to Gumbel's law.

    A large fault's peak is negated. It is counted, but stays out of the tail, or each would lift the result.
    Counting may always lift it as far as a ``habit`` of the plant, which no tail foresees.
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
    allowed, threshold = int(len(peaks) * share), 1.01 * fitted
    if allowed + 2 <= len(tops):
        threshold = min(
            max(threshold, ranked(tops, len(tops) - allowed - 2)), max(MOST_RAISED * fitted, habit)
        )
    if 1 <= allowed <= len(tops):
        threshold = max(min(threshold, ranked(tops, len(tops) - allowed)), MOST_LOWERED * fitted)
    return max(threshold, LEAST_ALARM_THRESHOLD)


@internal
def _gumbel(share: float) -> float:
    return -math.log(-math.log(share))


@hot
def _quantile(values: np.ndarray, share: float) -> float:
    place = share * (len(values) - 1)
    below, above = ranked(values, int(place)), ranked(values, min(int(place) + 1, len(values) - 1))
    return below + (place - int(place)) * (above - below)


@hot
def ranked(values: np.ndarray, rank: int) -> float:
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


def records_threshold(held_out: np.ndarray, budget: float) -> float:
    """A score. Past the data, an exponential tail is fitted to the highest of the sorted held-out scores."""
    tail, allowed = (
        min(max(round(RECORDS_TAIL * len(held_out)), 5), len(held_out) - 1),
        len(held_out) / budget,
    )
    if allowed >= tail:
        return float(np.quantile(held_out, 1 - 1 / budget)) + 1e-9
    start = held_out[-tail - 1]
    return float(start + (held_out[-tail:].mean() - start) * math.log(tail / allowed)) + 1e-9
