"""The statistics of short and long windows, against the operating modes seen in training."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo._runtime.jit import compiled, hot, lean
from neuroevo.detectors.series.views.base import Desk, Layout, Rows, Training, per_signal
from neuroevo.detectors.series.views.kernels import DISTANCE, KernelView, distance, remember

EXTENT, TEXTURE = 5, 3
TEXTURE_BLUR = 0.02


@hot
def _features(window: np.ndarray, grain: float, point: np.ndarray) -> None:
    """With a ``grain``, the texture: spread, roughness and curvature on a log scale. Without, the extent."""
    total = squares = steps = bends = step = 0.0
    low = high = before = window[0]
    for row in range(len(window)):
        level = window[row]
        total, squares = total + level, squares + level * level
        low, high = min(low, level), max(high, level)
        bends += abs(level - before - step) if row > 1 else 0.0
        step, before = level - before, level
        steps += abs(step)
    rows = len(window)
    spread = math.sqrt(abs(squares / rows - (total / rows) ** 2))
    if grain:
        point[0], point[1] = math.log(spread + grain), math.log(steps / rows + grain)
        point[2] = math.log(bends / rows + grain)
    else:
        # Scaled so that each moves about as much as an extreme does.
        point[0], point[1], point[2], point[3], point[4] = (
            total / rows,
            2 * spread,
            low,
            high,
            4 * steps / rows,
        )


@compiled
def _sample(levels: np.ndarray, ends: np.ndarray, span: int, grain: float) -> np.ndarray:
    points = np.empty((len(ends), TEXTURE if grain else EXTENT))
    for at, end in enumerate(ends):
        _features(levels[end - span + 1 : end + 1], grain, points[at])
    return points


@lean
def _score(
    levels: np.ndarray,
    first: int,
    stop: int,
    clock: int,
    out: np.ndarray,
    slot: int,
    last: np.ndarray,
    spans: np.ndarray,
    strides: np.ndarray,
    kernels: np.ndarray,
    grains: np.ndarray,
    room: np.ndarray,
) -> None:
    for channel in range(len(levels)):
        for signal in range(spans.shape[1]):
            span, grain = spans[channel, signal], grains[channel, signal]
            for row in range(stop - first):
                if (clock + row) % strides[channel, signal] == 0:
                    point, end = room[: TEXTURE if grain else EXTENT], first + row + 1
                    _features(levels[channel, end - span : end], grain, point)
                    last[channel, signal] = distance(kernels[channel, signal], point)
                out[channel, row, slot + signal] = last[channel, signal]


@dataclass(frozen=True, eq=False)
class Statistics(KernelView):
    """The extent of two windows, and the texture of two."""

    name = "statistics"
    signals = (DISTANCE,) * 2 + (DISTANCE._replace(touchiness=1 / TEXTURE_BLUR),) * 2
    grains: np.ndarray

    @classmethod
    def fit(cls, training: Training) -> Self:
        grain = training.grain
        spans = per_signal(training, 16, training.cycles, 16, np.maximum(training.cycles // 2, 8))
        grains = per_signal(training, 0, 0, grain, grain)
        blur = per_signal(training, grain, grain, TEXTURE_BLUR, TEXTURE_BLUR)

        def sample(channel: int, signal: int, ends: np.ndarray) -> np.ndarray:
            return _sample(training.levels[channel], ends, spans[channel, signal], grains[channel, signal])

        return cls(spans, *remember(training, spans, EXTENT, sample, blur), grains)

    def score(self, rows: Rows, desk: Desk) -> None:
        tables = self.spans, self.strides, self.kernels, self.grains, np.empty(EXTENT)
        _score(rows.levels, rows.first, rows.stop, rows.clock, desk.scores, desk.slot, desk.memory, *tables)

    def layout(self) -> Layout:
        return self.kernel_layout(EXTENT) | {"grains": (np.float64, (len(self.signals),))}
