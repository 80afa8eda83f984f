"""Each channel against a linear DPC network that predicts it from its own latest levels."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neuroevo._runtime.jit import inlined, lean
from neuroevo._runtime.threads import map_in_threads
from neuroevo.detectors.ridge import Line, Moments
from neuroevo.detectors.series.views.base import Desk, Layout, Rows, Signal, Training, View, per_signal

MOST_LAGS, ROWS_PER_LAG = 16, 20
# An error below this share of the usual one is as quiet as can be.
QUIETEST_SHARE = 0.1


@inlined
def mean_error(ring: np.ndarray, newest: int, span: int) -> float:
    """Over a ring of the latest errors. NaN if one of the last ``span`` is missing."""
    total = 0.0
    for back in range(span):
        total += ring[newest - back]
    return total / span


@inlined
def error_size(ring: np.ndarray, newest: int, span: int) -> float:
    """The root mean square."""
    squares = 0.0
    for back in range(span):
        squares += ring[newest - back] ** 2
    return math.sqrt(squares / span)


@lean
def _score(
    levels: np.ndarray,
    first: int,
    stop: int,
    clock: int,
    out: np.ndarray,
    slot: int,
    expected: np.ndarray,
    rings: np.ndarray,
    spans: np.ndarray,
    weights: np.ndarray,
    quietest: np.ndarray,
) -> None:
    lags = weights.shape[1] - 1
    for channel in range(len(levels)):
        ring = rings[channel]
        for row in range(stop - first):
            level, newest = weights[channel, lags], (clock + row) % len(ring)
            for at in range(lags):
                level += weights[channel, at] * levels[channel, first + row - lags + at]
            ring[newest], expected[channel, row] = levels[channel, first + row] - level, level
            out[channel, row, slot] = error_size(ring, newest, spans[channel, 0])
            out[channel, row, slot + 1] = abs(mean_error(ring, newest, spans[channel, 1]))
            size, mean = (
                error_size(ring, newest, spans[channel, 2]),
                mean_error(ring, newest, spans[channel, 2]),
            )
            out[channel, row, slot + 2] = -math.log(
                math.sqrt(abs(size * size - mean * mean)) / quietest[channel] + 1
            )


@dataclass(frozen=True, eq=False)
class Prediction(View):
    name = "prediction"
    signals = (Signal("noisy"), Signal("level"), Signal("too quiet", least_spread=0.05))
    weights: np.ndarray  # the oldest lag first, and the bias last
    hush: np.ndarray  # the error that is as quiet as can be (a stored key)

    @classmethod
    def fit(cls, training: Training) -> Self:
        lags = int(np.clip(training.levels.shape[1] // ROWS_PER_LAG, 1, MOST_LAGS))

        def fitted(levels: np.ndarray) -> Line:
            gaps = np.concatenate([[0], np.cumsum(np.isnan(levels))])
            table = sliding_window_view(levels, len(levels) - lags)
            return Moments(table.compress(gaps[lags + 1 :] == gaps[: -lags - 1], 1)).line(lags, range(lags))

        lines = map_in_threads(fitted, list(training.levels))
        quietest = np.hypot([QUIETEST_SHARE * line.error for line in lines], training.grain)
        return cls(
            per_signal(training, 8, 16, 16),
            np.array([[*line.weights, line.bias] for line in lines]),
            quietest,
        )

    def score(self, rows: Rows, desk: Desk) -> None:
        _score(rows.levels, rows.first, rows.stop, rows.clock, *desk, self.spans, self.weights, self.hush)

    def layout(self) -> Layout:
        return super().layout() | {
            "weights": (np.float64, (self.weights.shape[-1],)),
            "hush": (np.float64, ()),
        }

    @property
    def reach(self) -> int:
        return int(self.spans.max()) + self.weights.shape[1]

    def blank_memory(self) -> np.ndarray:
        return np.full((len(self.spans), self.spans.max()), np.nan)
