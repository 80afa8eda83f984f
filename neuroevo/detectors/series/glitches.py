"""Finding the glitches in a channel's training readings. What recurs is normal, and stays."""

from itertools import pairwise

import numpy as np

from neuroevo.metrics.ranges import runs_of

# Glitches lie outside the bulk, which leaves out this share on each side.
MOST_SHARE = 0.05
# Rows this close together are one episode, and this many episodes recur.
EPISODE_GAP, RECURRING = 16, 5
# In widths of the bulk. Further out, what recurs at random is a logger's code or a bad contact.
PLAUSIBLE = 20
LASTING_ROWS, EVEN_SPACING = 3, 0.05


def glitches(readings: np.ndarray) -> np.ndarray:
    """Groups of readings that are over twice as far out as any other, from the outermost inwards."""
    found, known = np.zeros(len(readings), bool), readings[~np.isnan(readings)]
    low, middle, high = np.quantile(known, [MOST_SHARE, 0.5, 1 - MOST_SHARE], method="nearest")
    idle = low == high
    width = high - low or abs(middle) or np.abs(known[known != 0]).min(initial=np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        for away, bulk in ((readings - middle, high - middle), (middle - readings, middle - low)):
            far = np.concatenate([[bulk], np.unique(away[away > bulk])])
            starts = far[1:][(far[1:] > 2 * far[:-1]) & (np.diff(far) > width)]
            for stop, start in pairwise([np.inf, *starts[::-1]]):
                group = (away >= start) & (away <= stop) & ~found
                if _recurs(readings, group, start < PLAUSIBLE * width, idle):
                    break
                found |= group
    return found


def _recurs(readings: np.ndarray, group: np.ndarray, plausible: bool, idle: bool) -> bool:
    runs = runs_of(group)
    starts = runs[np.append(True, runs[1:, 0] - runs[:-1, 1] > EPISODE_GAP), 0]
    if len(starts) < RECURRING:
        return False
    spacing = np.diff(starts)
    is_even = np.median(np.abs(spacing - np.median(spacing))) < EVEN_SPACING * np.median(spacing)
    varies = len(np.unique(readings[group])) > 2
    return bool(plausible or (varies and (idle or is_even or np.median(np.diff(runs)) >= LASTING_ROWS)))
