"""Finding the few anomalies that hide in training data, so that they are not learnt as normal."""

import numpy as np
from scipy.ndimage import label, maximum_filter1d

from neuroevo.detectors.joined.channels import lagged
from neuroevo.detectors.joined.ridge import Moments

# A score is wild this many times as far above the 90th percentile as that is above the median, on a log
# scale. A heavy tail raises the bar: under a power law, under 0.1% of rows pass it.
TAIL_STEPS = 3.0
MOST_SHARE, MOST_EPISODES, ROWS_PER_EPISODE = 0.05, 5, 200
LAGS, MARGIN = 4, 2


def wild(scores: np.ndarray) -> np.ndarray:
    """Which of these squared distances are far beyond the tail of the rest."""
    known = scores[np.isfinite(scores)]
    if not len(known):
        return np.zeros(len(scores), bool)
    middle, high = np.quantile(known, [0.5, 0.9]) + 0.1 * np.median(known)
    return scores > high * (high / middle) ** TAIL_STEPS if middle > 0 else np.zeros(len(scores), bool)


def suspect_rows(readings: np.ndarray, age: np.ndarray) -> np.ndarray:
    """A channel's rows that lie far from its usual readings or steps, if such episodes are few."""
    none = np.zeros(len(readings), bool)
    centred = readings - np.nanmedian(readings)
    spread = np.nanquantile(np.abs(centred), 0.9)
    if not spread > 0:
        return none
    with np.errstate(over="ignore"):
        levels = np.clip(centred / spread, -1e6, 1e6)
    table = np.stack([lagged(levels, age, lag) for lag in range(LAGS + 1)])
    ordinary = (np.abs(table) < 3).all(0)
    if ordinary.sum() < 10 * LAGS:
        return none
    line = Moments(table[:, ordinary]).line(0, range(1, LAGS + 1))
    # Several squares together, because one alone is often near 0 and would look heavy-tailed.
    distances = (table**2).mean(0) + (line.errors(table[0], table[1:]) / line.error) ** 2 + 1
    suspects = maximum_filter1d(wild(distances) | (np.abs(levels) > 1000), 2 * MARGIN + 1)
    episodes = label(maximum_filter1d(suspects, 4 * LAGS))[1]
    few = episodes <= MOST_EPISODES + len(readings) / ROWS_PER_EPISODE and suspects.mean() <= MOST_SHARE
    return suspects if few else none
