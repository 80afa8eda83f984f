"""Learning each channel's scale and drift, and turning training rows into values as the engine does."""

import numpy as np
from scipy.signal import correlate, find_peaks

from neuroevo.detectors.joined.engine import LEVEL_LIMIT
from neuroevo.detectors.joined.fitness import leaky_average
from neuroevo.detectors.joined.model import Channel
from neuroevo.errors import InputError

# A channel drifts when the means of a few long stretches hold this share of its variance.
DRIFT_STRETCHES, DRIFT_SHARE = 4, 0.3
SPARSE_SHARE = 0.2
LEAST_LIMIT, LIMIT_MARGIN = 8.0, 1.5
# A constant channel alarms when it moves by a few of these, relative to its size.
CONSTANT_SCALE = 1e-6
FOLLOW_SPANS, FOLLOW_WOBBLE = (256, 512, 1024, 2048, 4096), 0.15
SHORTEST_PERIOD, LONGEST_PERIOD, LEAST_CYCLES = 10, 2500, 4
BRIDGED_GAP = 2


def lagged(values: np.ndarray, age: np.ndarray, lag: int, at: np.ndarray | None = None) -> np.ndarray:
    """``values`` as they were ``lag`` rows before the rows ``at``, and NaN before a recording began."""
    at = np.arange(len(values)) if at is None else at
    return np.where(age[at] >= lag, values[np.maximum(at - lag, 0)], np.nan)


def compressed(values: np.ndarray, limit: float) -> np.ndarray:
    size = np.minimum(np.abs(values), LEVEL_LIMIT)
    return np.copysign(np.minimum(size, limit) + np.log1p(np.maximum(size - limit, 0)), values)


def location_and_scale(readings: np.ndarray) -> tuple[float, float]:
    known = readings[np.isfinite(readings)]
    with np.errstate(over="ignore", invalid="ignore"):
        mean, spread = float(known.mean()), float(known.std())
    if not np.isfinite(spread):
        raise InputError(f"a value of {np.abs(known).max():g} is too large to scale")
    if spread > 1e-13 * abs(mean):
        return mean, spread
    return mean, CONSTANT_SCALE * (abs(mean) or 1)


def is_constant(readings: np.ndarray, channel: Channel) -> bool:
    return bool(np.nanstd(readings) < channel.scale / 2)


def filled(readings: np.ndarray, age: np.ndarray, holds: bool) -> np.ndarray:
    """A sparse channel holds its last reading. In others short gaps are bridged, to waste fewer rows."""
    known, time = np.isfinite(readings), np.arange(len(readings))
    if known.all() or not known.any():
        return readings
    before = np.maximum.accumulate(np.where(known | (age == 0), time, 0))
    if holds:
        return readings[before]
    after = np.minimum.accumulate(np.where(known, time, 2 * len(time))[::-1])[::-1]
    return np.where(after - before <= BRIDGED_GAP + 1, np.interp(time, time[known], readings[known]), np.nan)


def values_of(readings: np.ndarray, age: np.ndarray, channel: Channel) -> np.ndarray:
    if channel.drifts:
        return compressed((readings - lagged(readings, age, 1)) / channel.step_scale, channel.limit)
    return compressed((readings - channel.offset) / channel.scale, channel.limit)


def fit_channel(readings: np.ndarray, age: np.ndarray, holds: bool) -> Channel:
    offset, scale = location_and_scale(readings)
    levels = (readings[np.isfinite(readings)] - offset) / scale
    steps = readings - lagged(readings, age, 1)
    stretches = np.array_split(levels, min(DRIFT_STRETCHES, len(levels)))
    drifts = bool(np.var([part.mean() for part in stretches]) > DRIFT_SHARE and np.nansum(np.abs(steps)) > 0)
    if drifts:
        step_scale = float(np.sqrt(np.nanmean(steps**2)))
        return Channel(offset, scale, step_scale, reach(steps / step_scale), 1 / len(levels), True, holds)
    return Channel(offset, scale, scale, reach(levels), 1 / _follow_span(levels), False, holds)


def reach(values: np.ndarray) -> float:
    """Well beyond anything in training."""
    return max(LEAST_LIMIT, LIMIT_MARGIN * float(np.nanmax(np.abs(values))))


def _follow_span(levels: np.ndarray) -> int:
    """The quickest baseline that the channel's normal swings barely move."""
    calm = (span for span in FOLLOW_SPANS if leaky_average(levels, span, 0.0).std() < FOLLOW_WOBBLE)
    return next(calm, FOLLOW_SPANS[-1])


def periods(values: np.ndarray, longest_recording: int) -> list[int]:
    """Up to two seasons: the first strong peak of the autocorrelation, and the best one."""
    known = np.isfinite(values)
    centred = np.where(known, values - values[known].mean(), 0)
    lags = min(LONGEST_PERIOD, longest_recording // LEAST_CYCLES)
    products = correlate(centred, centred, method="fft")[len(centred) - 1 :][:lags]
    correlation = products / max(products[0], 1e-12) / (1 - np.arange(lags) / len(centred))
    peaks = find_peaks(correlation, height=0.2, prominence=0.2)[0]
    peaks = peaks[peaks >= SHORTEST_PERIOD]
    if not len(peaks):
        return []
    heights = correlation[peaks]
    # A longer season costs a longer warm-up, so it must be clearly better.
    return sorted({int(peaks[np.argmax(heights >= heights.max() - slack)]) for slack in (0.02, 0.2)})
