"""Every rule that turns scores into a threshold."""

import math

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError

THRESHOLDS_TRIED = 200
# A series' scores come in runs, so a rate rests on many more rows than its reciprocal.
LEAST_EXCEEDANCES, LARGEST_MARGIN = 10, 3.0
LEAST_BAR = 0.01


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


def quantile_bar(novelty: np.ndarray, rate: float) -> float:
    """Just above the quantile, so that ties stay quiet, and above 0 even if every channel is constant."""
    return 1.000001 * max(float(np.quantile(novelty, 1 - rate, method="higher")), LEAST_BAR)


def margin_for_few_rows(rows: int, rate: float) -> float:
    """What a series' bar is multiplied by. A short run has not shown its worst normal moments yet."""
    if rows * rate < LEAST_EXCEEDANCES:
        warn(
            f"{rows:,} rows are too few to support a false-alarm rate of {rate:g}, so the threshold is a "
            f"cautious guess: give {LEAST_EXCEEDANCES / rate:,.0f} rows or more, or ask for a higher rate"
        )
    return float(np.clip(LEAST_EXCEEDANCES / (rows * rate), 1, LARGEST_MARGIN))
