"""Single readings: how far each is from the one before, from the usual level and from a running mean."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo._runtime.jit import lean
from neuroevo.detectors.series.views.base import FADES, Desk, Layout, Rows, Signal, Training, View, per_signal

MEAN_ROWS = 128


@lean
def _score(
    levels: np.ndarray,
    first: int,
    stop: int,
    out: np.ndarray,
    slot: int,
    expected: np.ndarray,
    memory: np.ndarray,
    settings: np.ndarray,
) -> None:
    """``memory`` is the running mean, and the rows since a gap, after which it starts afresh."""
    for channel in range(len(levels)):
        middle, mean_rows, limit = settings[channel, 0], settings[channel, 1], settings[channel, 2]
        mean, seen = memory[channel, 0], memory[channel, 1]
        for row in range(stop - first):
            level = levels[channel, first + row]
            out[channel, row, slot] = abs(level - levels[channel, first + row - 1])
            out[channel, row, slot + 1] = abs(level - middle)
            out[channel, row, slot + 2] = abs(level - mean) if seen else np.nan
            expected[channel, row] = middle
            if math.isnan(level):
                mean = seen = 0.0
            else:
                seen = min(seen + 1, mean_rows)
                mean += (min(max(level, -limit), limit) - mean) / seen
        memory[channel, 0], memory[channel, 1] = mean, seen


@dataclass(frozen=True, eq=False)
class Points(View):
    name = "points"
    signals = (Signal("spike"), Signal("level"), Signal("level", tail=FADES))
    settings: np.ndarray  # the median, the rows in the running mean, and the furthest level that it takes in

    @classmethod
    def fit(cls, training: Training) -> Self:
        known = [levels[~np.isnan(levels)] for levels in training.levels]
        middles = np.array([np.median(levels) if len(levels) else 0.0 for levels in known])
        return cls(per_signal(training, 1, 1, 1), per_signal(training, middles, MEAN_ROWS, training.limits))

    def score(self, rows: Rows, desk: Desk) -> None:
        _score(rows.levels, rows.first, rows.stop, *desk, self.settings)

    def layout(self) -> Layout:
        return super().layout() | {"settings": (np.float64, (3,))}

    def blank_memory(self) -> np.ndarray:
        return np.zeros((len(self.spans), 2))
