"""Finding a channel's season, and the length of window that holds one of its shapes."""

import numpy as np
from scipy.signal import correlate, find_peaks

from neuroevo.detectors.stored_arrays import LONGEST_SPAN

SHORTEST_SEASON, LONGEST_SEASON, LEAST_SEASONS = 10, 2500, 4
LEAST_CORRELATION = 0.2
# With a clock, a day or a week is a season if training spans this many, and it correlates this much more than
# half of one does.
LEAST_CALENDARS, LEAST_RISE = 2.9, 0.1
# The season is the shortest that is this close to the best, and the cycle likewise.
SEASON_SLACK, CYCLE_SLACK = 0.02, 0.2
SHORTEST_CYCLE, USUAL_CYCLE, LONGEST_CYCLE, LEAST_CYCLES = 16, 64, 400, 8


def season_and_cycle(levels: np.ndarray, longest_recording: int) -> tuple[int, int]:
    """From the peaks of the autocorrelation. A season of 0 is none."""
    known = ~np.isnan(levels)
    centred = np.where(known, levels - levels[known].mean(), 0)
    lags = min(LONGEST_SEASON, longest_recording // LEAST_SEASONS)
    # Over the energy of the rows that overlap at each lag, so that a part of a cycle does not move the peak.
    zero = len(centred) - 1
    products, energies = (
        correlate(a, b, method="fft") for a, b in ((centred, centred), (centred**2, 1.0 * known))
    )
    overlap = (energies[zero:] + energies[zero::-1])[:lags] / 2
    correlation = products[zero:][:lags] / np.maximum(overlap, 1e-9 * energies[zero] + 1e-12)
    peaks = find_peaks(correlation, height=LEAST_CORRELATION, prominence=LEAST_CORRELATION)[0]
    peaks = peaks[peaks >= SHORTEST_SEASON]
    season = cycle = 0
    if len(peaks):
        shortfall = correlation[peaks].max() - correlation[peaks]
        season, cycle = (int(peaks[np.argmax(shortfall <= slack)]) for slack in (SEASON_SLACK, CYCLE_SLACK))
    cycle = cycle if 0 < cycle <= LONGEST_CYCLE else USUAL_CYCLE
    return season, max(min(cycle, longest_recording // LEAST_CYCLES), SHORTEST_CYCLE)


def season_lags(levels: np.ndarray, season: int, local_time: np.ndarray, day: float) -> tuple[list[int], int]:
    """The three lags at which a channel repeats, and the rows in the day or week that it follows, if any.

    ``day`` is in rows, and 0 without a clock. A season that is clearly shorter than a day is the plant's own.
    """
    rows, plain = round(day), [season, 2 * season, 3 * season]
    if not 1 <= rows <= LONGEST_SPAN // 7 or abs(day - rows) > 1e-6 or 0 < season < 0.9 * rows:
        return plain, 0
    daily, weekly = (_correlation_after(levels, local_time, days * rows) for days in (1, 7))
    best = max(daily, weekly)
    if best < LEAST_CORRELATION or (
        season and _correlation_after(levels, local_time, season) > best + CYCLE_SLACK
    ):
        return plain, 0
    if weekly > daily + SEASON_SLACK and 21 * rows <= LONGEST_SPAN:
        return [7 * rows, 14 * rows, 21 * rows], 7 * rows
    # Last week's same day is among them, so a weekend has its like.
    return [rows, 2 * rows, 7 * rows], rows


def _correlation_after(levels: np.ndarray, local_time: np.ndarray, lag: int) -> float:
    """Between rows that are ``lag`` apart by the clock. 0 unless the data spans a few such lags."""
    known = ~(np.isnan(levels) | np.isnan(local_time))
    levels, local_time = levels[known], np.floor(local_time[known] + 0.25)
    _, later, earlier = np.intersect1d(local_time, local_time + lag, return_indices=True)
    if len(later) < SHORTEST_SEASON or lag < 2 or np.ptp(local_time) < LEAST_CALENDARS * lag:
        return 0.0
    now, then = levels[later] - levels.mean(), levels[earlier] - levels.mean()
    # A slow wander correlates at every lag.
    between = (
        np.interp(
            local_time[later] - lag / 2, *(array[np.argsort(local_time)] for array in (local_time, levels))
        )
        - levels.mean()
    )
    energy = max(now @ now + then @ then, 1e-12) / 2
    return float(now @ then / energy) if now @ then > now @ between + LEAST_RISE * energy else 0.0
