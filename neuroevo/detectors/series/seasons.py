"""Finding a channel's season, and the length of window that holds one of its shapes."""

import numpy as np
from scipy.signal import correlate, find_peaks

SHORTEST_SEASON, LONGEST_SEASON, LEAST_SEASONS = 10, 2500, 4
LEAST_CORRELATION = 0.2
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
