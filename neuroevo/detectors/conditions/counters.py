"""A counter is judged by its increments, so neither its growth nor a reset is a fault."""

import math

import numpy as np

from neuroevo._runtime.jit import compiled

# A counter has risen this often, and at least this many times for each fall.
LEAST_RISES, RISES_PER_RESET = 20, 50
# A reset goes back to this share of the range, or lower.
RESET_SHARE = 0.1


def find_counters(recordings: list[np.ndarray]) -> np.ndarray:
    """``[channels]``, whether each is one."""
    found = []
    for columns in zip(*(table.T for table in recordings), strict=True):
        known = [column[np.isfinite(column)] for column in columns]
        before, after = (np.concatenate([part[cut] for part in known]) for cut in (slice(-1), slice(1, None)))
        rises, resets = int((after > before).sum()), after[after < before]
        is_rising = rises >= max(LEAST_RISES, RISES_PER_RESET * len(resets))
        found.append(is_rising and (resets / 2 - after.min() / 2 <= RESET_SHARE * np.ptp(after / 2)).all())
    return np.array(found, bool)


def blank_counts(channels: int) -> np.ndarray:
    """Each channel's last reading, and the rows since."""
    return np.column_stack([np.full(channels, np.nan), np.zeros(channels)])


@compiled
def increments(rows: np.ndarray, is_counter: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with each counter's increment a row, which a reset has none of, and the way back.

    A fall by less than half is no reset. A reading is ``back[..., 0] + back[..., 1] * increment``.
    """
    changed, back = rows.copy(), np.zeros((*rows.shape, 2))
    for row in range(len(rows)):
        for channel in range(rows.shape[1]):
            back[row, channel, 1] = 1.0
            if not is_counter[channel]:
                continue
            reading, count = rows[row, channel], counts[channel]
            count[1] += 1
            back[row, channel, 0], back[row, channel, 1] = count[0], count[1]
            if math.isfinite(reading):
                # Single precision drops the rounding that a large total leaves in a difference.
                rise = np.float32((reading - count[0]) / count[1])
                is_reset = rise < 0 and reading <= count[0] / 2
                changed[row, channel] = np.nan if is_reset else rise
                count[0], count[1] = reading, 0
    return changed, back
