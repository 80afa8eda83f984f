"""Synthetic anomalies, which stand in for the examples of novelty that a user does not have."""

from collections.abc import Callable

import numpy as np

SHORTEST_EVENT, LONGEST_EVENT = 16, 256
# Normal rows before each event, as a range.
SPACING = (150, 400)

Random = np.random.Generator
# Each takes a standardised series and the rows of the event, and gives those rows' new readings.
Fault = Callable[[np.ndarray, np.ndarray, Random], np.ndarray]


def _size(series: np.ndarray, random: Random) -> float:
    """Between the series' own roughness and a few of its standard deviations, with either sign."""
    roughness = float(np.clip(np.nanstd(np.diff(series)), 0.05, 1))
    return float(random.choice([-1, 1]) * np.exp(random.uniform(np.log(roughness), np.log(3))))


def _spikes(series: np.ndarray, rows: np.ndarray, random: Random) -> np.ndarray:
    struck = (rows == rows[0]) | (random.random(len(rows)) < 0.15)
    return series[rows] + 3 * _size(series, random) * struck


def _level_change(series: np.ndarray, rows: np.ndarray, random: Random) -> np.ndarray:
    return series[rows] + _size(series, random)


def _slow_swell(series: np.ndarray, rows: np.ndarray, random: Random) -> np.ndarray:
    return series[rows] + 2 * _size(series, random) * np.hanning(len(rows) + 2)[1:-1]


def _added_noise(series: np.ndarray, rows: np.ndarray, random: Random) -> np.ndarray:
    return series[rows] + _size(series, random) / 2 * random.standard_normal(len(rows))


def _variance_change(series: np.ndarray, rows: np.ndarray, random: Random) -> np.ndarray:
    mean = series[rows].mean()
    return mean + (series[rows] - mean) * random.choice([0.4, 2.0])


def _flat_line(series: np.ndarray, rows: np.ndarray, random: Random) -> np.ndarray:
    return np.full(len(rows), series[rows[0] - 1])


def _time_warp(series: np.ndarray, rows: np.ndarray, random: Random) -> np.ndarray:
    times = rows[0] + np.arange(len(rows)) * random.choice([0.5, 2.0])
    return np.interp(times, np.arange(len(series)), series)


def _swapped_segment(series: np.ndarray, rows: np.ndarray, random: Random) -> np.ndarray:
    """From another time, which also breaks the channel's ties to its season and to other channels."""
    return series[rows - rows[0] + random.integers(len(series) - len(rows) + 1)]


FAULTS: tuple[Fault, ...] = (
    *(_spikes, _level_change, _slow_swell, _added_noise),
    *(_variance_change, _flat_line, _time_warp, _swapped_segment),
)


def with_events(series: np.ndarray, start: int, stop: int, random: Random) -> tuple[np.ndarray, np.ndarray]:
    """A copy of a standardised series with events from ``start`` to ``stop``, and a mask of their rows."""
    faulty, marked = series.copy(), np.zeros(len(series), bool)
    longest = max(SHORTEST_EVENT, min(LONGEST_EVENT, (stop - start) // 3))
    at = start + int(random.integers(min(SPACING[1], (stop - start) // 2) + 1))
    while at < stop:
        length = round(np.exp(random.uniform(np.log(SHORTEST_EVENT), np.log(longest))))
        rows = np.arange(at, min(at + length, stop))
        readings = FAULTS[random.integers(len(FAULTS))](series, rows, random)
        if np.isfinite(readings).all():
            faulty[rows], marked[rows] = readings, True
        at += length + int(random.integers(*SPACING))
    return faulty, marked


def novel_records(rows: np.ndarray, count: int, random: Random) -> np.ndarray:
    """Standardised records near the normal region: some features shuffled or shifted, or all stretched."""
    novel = rows[random.integers(len(rows), size=count)]
    touched = random.random(novel.shape) < random.uniform(0.1, 0.6, (count, 1))
    touched[np.arange(count), random.integers(rows.shape[1], size=count)] = True
    shuffled = np.take_along_axis(rows, random.integers(len(rows), size=novel.shape), 0)
    shifted = novel + random.choice([-1, 1], novel.shape) * random.uniform(1, 3, (count, 1))
    stretched = novel * random.uniform(1.5, 2.5, (count, 1))
    kinds = np.arange(count)[:, None] % 3
    return np.where(kinds == 2, stretched, np.where(touched, np.where(kinds == 0, shuffled, shifted), novel))
