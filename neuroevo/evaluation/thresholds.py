"""An alarm threshold from a handful of labelled events."""

import numpy as np

THRESHOLDS_TRIED = 200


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
