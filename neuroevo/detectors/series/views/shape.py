"""Windows at several scales, each averaged down to a few points, against the shapes seen in training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo._runtime.jit import compiled, hot, lean
from neuroevo.detectors.series.views.base import Desk, Layout, Rows, Training, per_signal
from neuroevo.detectors.series.views.kernels import DISTANCE, KernelView, distance, remember

POINTS = 16
# A long window loses this share of its mean, so that a familiar shape at a new level is only a little odd.
CENTRING = 0.75
# An outline is a window at unit size. One that spans only a few grains is not blown up.
OUTLINE_GRAINS, OUTLINE_BLUR = 5, 0.03


@hot
def _features(window: np.ndarray, centring: float, least_size: float, point: np.ndarray) -> None:
    """A ``least_size`` of 0 keeps the window's own size."""
    count, mean, squares, start = len(point), 0.0, 0.0, np.uint64(0)
    for at in range(count):
        # A window with fewer than POINTS rows has a point for each.
        stop, total = np.uint64(max((at + 1) * len(window) // POINTS, at + 1)), 0.0
        for row in range(start, stop):
            total += window[row]
        point[at], start = total / (stop - start), stop
        mean += point[at]
    for at in range(count):
        point[at] -= centring * mean / count
        squares += point[at] ** 2
    for at in range(count if least_size else 0):
        point[at] /= math.sqrt(squares / count + least_size**2)


@compiled
def _sample(
    levels: np.ndarray, ends: np.ndarray, span: int, centring: float, least_size: float
) -> np.ndarray:
    points = np.empty((len(ends), min(span, POINTS)))
    for at, end in enumerate(ends):
        _features(levels[end - span + 1 : end + 1], centring, least_size, points[at])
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
    forms: np.ndarray,
    room: np.ndarray,
) -> None:
    for channel in range(len(levels)):
        for signal in range(spans.shape[1]):
            span, form = spans[channel, signal], forms[channel, signal]
            for row in range(stop - first):
                if (clock + row) % strides[channel, signal] == 0:
                    point, end = room[: min(span, POINTS)], first + row + 1
                    _features(levels[channel, end - span : end], form[0], form[1], point)
                    last[channel, signal] = distance(kernels[channel, signal], point)
                out[channel, row, slot + signal] = last[channel, signal]


@dataclass(frozen=True, eq=False)
class Shape(KernelView):
    """Four rows as they are, three longer windows, and the outlines of the longest two."""

    name = "shape"
    # Only the first sees a brief event whole, against five that blur it.
    signals = (DISTANCE._replace(weight=2.5), *(DISTANCE,) * 5)
    forms: np.ndarray  # [channels, signals, 2]: the centring and the least size

    @classmethod
    def fit(cls, training: Training) -> Self:
        whole, grain, size = training.cycles, training.grain, OUTLINE_GRAINS * training.grain
        quarter, half = np.maximum(whole // 4, 8), np.maximum(whole // 2, 12)
        spans = per_signal(training, 4, quarter, half, whole, half, whole)
        centring = per_signal(training, 0, CENTRING, CENTRING, CENTRING, 1, 1)
        forms = np.dstack([centring, per_signal(training, 0, 0, 0, 0, size, size)])
        blur = per_signal(training, grain, grain, grain, grain, OUTLINE_BLUR, OUTLINE_BLUR)

        def sample(channel: int, signal: int, ends: np.ndarray) -> np.ndarray:
            return _sample(training.levels[channel], ends, spans[channel, signal], *forms[channel, signal])

        return cls(spans, *remember(training, spans, POINTS, sample, blur), forms)

    def score(self, rows: Rows, desk: Desk) -> None:
        tables = self.spans, self.strides, self.kernels, self.forms, np.empty(POINTS)
        _score(rows.levels, rows.first, rows.stop, rows.clock, desk.scores, desk.slot, desk.memory, *tables)

    def layout(self) -> Layout:
        return self.kernel_layout(POINTS) | {"forms": (np.float64, (len(self.signals), 2))}

    def describe(self, channel: int, names: Sequence[str]) -> str:
        return f"shapes of up to {self.spans[channel].max()} rows"
