"""Comparing one channel with itself at many scales. A discord is a window that is unlike any other."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neuroevo._runtime.jit import compiled, inlined
from neuroevo.detectors.series.scaling import LEAST_LIMIT, TAIL
from neuroevo.detectors.series.seasons import season_and_cycle

# Faults come in all lengths, so windows double from a few rows up. They start every quarter of their length.
WINDOWS, OVERLAP = (8, 16, 32, 64, 128, 256, 512), 4
# A window is compared with a sample of the others, so the work grows in line with the rows. Short windows are
# many and have few forms, so their sample is smaller.
MOST_REFERENCES, REFERENCES_PER_ROW = 4096, 128
# The sample is cut into this many eras, and a window's distance is the mean of its best matches in the nearest few.
# A twin, even one that straddles two eras, cannot then hide it.
ERAS, NEAREST = 16, 3
SHAPE_POINTS = 32
# A window may lack this much more of its readings than most do.
MOST_MISSING = 0.1
# Differences below this share of a channel's spread are rounding, and distances within a tenth of each other chance.
ROUNDING, CHANCE = 1e-3, 0.1
# Windows are described so many rows' worth at a time, and compared so many at a time, which fit the cache.
DESCRIBED_ROWS, LANES, AXES = 2**20, 128, 8


def discords(readings: np.ndarray, is_suspect: np.ndarray) -> np.ndarray:
    """How far each row stands out, in standard deviations: by its statistics plus by its shape.

    No window is matched with one that ``is_suspect`` at its middle.
    """
    is_known, found = np.isfinite(readings), np.full((2, len(readings)), -np.inf)
    if (levels := _levels(readings, is_known)) is None:
        return np.zeros(len(readings))
    season, cycle = season_and_cycle(levels, len(levels))
    known_before, levels = np.append(0, is_known.cumsum()), levels.astype(np.float32)
    for window in sorted({*WINDOWS, *((cycle, 2 * cycle) if season else ())}):
        if len(levels) < 2 * (NEAREST + 1) * window:
            break
        counts = known_before[window:] - known_before[:-window]
        is_whole = counts > max(np.median(counts) - MOST_MISSING * window, 0)
        starts = np.flatnonzero(is_whole[:: window // OVERLAP]) * (window // OVERLAP)
        references = _sample(np.flatnonzero(is_whole & ~is_suspect[window // 2 :][: len(counts)]), window)
        if not len(starts) or len(references) < ERAS:
            continue
        by_statistics, by_shape = _distances(levels, starts, references, window)
        # Statistics have no bound, so their distances count as ratios. Shapes all have the same size.
        ratios = np.log(by_statistics + np.median(by_statistics) + ROUNDING)
        for best, distances in zip(found, (ratios, by_shape / (by_shape.mean() + ROUNDING)), strict=True):
            np.fmax(best, _standardised(_by_row(distances, starts, window, len(levels))), out=best)
    return np.where(np.isfinite(found), found, 0).sum(0)


def _levels(readings: np.ndarray, is_known: np.ndarray) -> np.ndarray | None:
    """Standardised, with wild readings compressed and gaps bridged. None if the channel never moves."""
    known = readings[is_known].clip(-1e150, 1e150)
    if len(known) < 2 or not np.ptp(known):
        return None
    bulk = known.clip(*np.quantile(known, [TAIL, 1 - TAIL]))
    levels = (known - bulk.mean()) / (bulk.std() if np.ptp(bulk) else known.std())
    compressed = LEAST_LIMIT * np.arcsinh(np.nan_to_num(levels) / LEAST_LIMIT)
    return np.interp(np.arange(len(readings)), np.flatnonzero(is_known), compressed)


def _sample(starts: np.ndarray, window: int) -> np.ndarray:
    """One at random from each of equal parts. An even step could fall in with a cycle, and miss its phases."""
    if len(starts) <= (count := min(MOST_REFERENCES, REFERENCES_PER_ROW * window)):
        return starts
    places = np.arange(count) + np.random.default_rng(0).random(count)
    return starts[(places * len(starts) / count).astype(int)]


def _distances(levels: np.ndarray, starts: np.ndarray, references: np.ndarray, window: int) -> np.ndarray:
    """``[2, starts]``: by statistics, and by shape."""
    windows, found = sliding_window_view(levels, window), np.empty((2, len(starts)))
    statistics, shapes = _described(windows[references])
    spreads = np.maximum(statistics.std(0), ROUNDING)
    for first, last in pairwise([*range(0, len(starts), DESCRIBED_ROWS // window), len(starts)]):
        piece = starts[first:last]
        new_statistics, new_shapes = _described(windows[piece])
        found[0, first:last] = _nearest(new_statistics / spreads, piece, statistics / spreads, references, window)
        found[1, first:last] = _nearest(new_shapes, piece, shapes, references, window)
    return found


def _described(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The statistics and the shape of each of ``[windows, rows]``."""
    steps, means, spreads = np.diff(windows), windows.mean(1), windows.std(1)
    low, high, sizes = windows.min(1), windows.max(1), np.abs(steps)
    statistics = means, spreads, low, high, high - low, steps.std(1), sizes.mean(1), sizes.max(1)
    edges = np.linspace(0, windows.shape[1], min(windows.shape[1] // AXES * AXES, SHAPE_POINTS) + 1).astype(int)
    outlines = np.add.reduceat(windows, edges[:-1], 1) / np.diff(edges).astype(np.float32)
    return np.column_stack(statistics), (outlines - means[:, None]) / np.maximum(spreads, ROUNDING)[:, None]


@inlined
def _add_squares(lanes: np.ndarray, point: np.ndarray, squares: np.ndarray) -> None:
    """With loops of fixed length, which the compiler turns into vector code."""
    for lane in range(LANES):
        total = squares[lane]
        for axis in range(AXES):
            total += (lanes[axis, lane] - point[axis]) ** 2
        squares[lane] = total


@compiled
def _nearest(
    points: np.ndarray, starts: np.ndarray, others: np.ndarray, other_starts: np.ndarray, window: int
) -> np.ndarray:
    """Each point's mean distance to the nearest of the ``others`` in each of its nearest eras.

    Windows that overlap are no match. Both lists of starts are in order.
    """
    found, lanes = np.zeros(len(points)), np.zeros((points.shape[1], LANES), np.float32)
    best, squares = np.empty((ERAS, LANES), np.float32), np.empty(LANES, np.float32)
    for first in range(0, len(points), LANES):
        count = min(LANES, len(points) - first)
        for lane in range(count):
            for axis in range(points.shape[1]):
                lanes[axis, lane] = points[first + lane, axis]
        best.fill(np.inf)
        for other in range(len(others)):
            squares.fill(0)
            for axis in range(0, points.shape[1], AXES):
                _add_squares(lanes[axis : axis + AXES], others[other, axis : axis + AXES], squares)
            if starts[first] - window < other_starts[other] < starts[first + count - 1] + window:
                for lane in range(count):
                    if abs(starts[first + lane] - other_starts[other]) < window:
                        squares[lane] = np.inf
            least = best[other * ERAS // len(others)]
            for lane in range(LANES):
                least[lane] = squares[lane] if squares[lane] < least[lane] else least[lane]
        for lane in range(count):
            for _ in range(NEAREST):
                era = best[:, lane].argmin()
                found[first + lane] += np.sqrt(best[era, lane]) / NEAREST if best[era, lane] < np.inf else 0
                best[era, lane] = np.inf
    return found


def _by_row(values: np.ndarray, starts: np.ndarray, window: int, rows: int) -> np.ndarray:
    """The mean over the windows that cover each row, or NaN where none does."""
    changes = np.zeros((2, rows + 1))
    for change, each in zip(changes, (values, 1), strict=True):
        change[starts] += each
        change[starts + window] -= each
    totals, counts = changes.cumsum(1)[:, :-1]
    return totals / np.where(counts > 0, counts, np.nan)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - np.nanmean(values)) / np.hypot(np.nanstd(values), CHANCE)
