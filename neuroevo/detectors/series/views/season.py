"""Each channel against the same moment of its last few seasons.

The nearest season counts, and two must be known, so a fault does not echo a season later.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo._runtime.jit import inlined, lean
from neuroevo.detectors.series.views.base import (
    ECHOES,
    Desk,
    Layout,
    Rows,
    Signal,
    Training,
    View,
    per_signal,
)

SEASONS = 3
# A lag may grow by one part in this many, which allows for the hour that clocks go back.
SLACK = 20


@inlined
def _by_the_clock(local_time: np.ndarray, now: int, lag: int) -> int:
    """The rows back to the same local time, which a long gap or a change of clocks moves. 0 for none."""
    drift = local_time[now] - local_time[now - lag] - lag
    if not abs(drift) >= 0.5:
        return lag
    if not -(lag // SLACK) <= drift < lag:
        return 0
    moved = lag - round(drift)
    return moved if abs(local_time[now] - local_time[now - moved] - lag) < 0.5 else 0


@lean
def _score(
    levels: np.ndarray,
    first: int,
    stop: int,
    local_time: np.ndarray,
    out: np.ndarray,
    slot: int,
    expected: np.ndarray,
    spans: np.ndarray,
    lags: np.ndarray,
) -> None:
    for channel in range(len(levels)):
        history = levels[channel]
        for now in range(first, stop):
            for signal in range(spans.shape[1]):
                nearest, known, level = np.inf, 0, np.nan
                for wanted in lags[channel]:
                    lag, squares = _by_the_clock(local_time, now, wanted), 0.0
                    for back in range(spans[channel, signal] if lag else 0):
                        squares += (
                            history[np.uint64(now - back)] - history[np.uint64(now - back - lag)]
                        ) ** 2
                    if lag and not math.isnan(squares):
                        known += 1
                        if squares < nearest:
                            nearest, level = squares, history[now - lag]
                size = math.sqrt(nearest / spans[channel, signal])
                out[channel, now - first, slot + signal] = size if known > 1 else np.nan
                expected[channel, now - first] = level if known > 1 else np.nan


@dataclass(frozen=True, eq=False)
class Season(View):
    name = "season"
    signals = (Signal("unlike earlier seasons", tail=ECHOES),) * 2
    lags: np.ndarray

    @classmethod
    def applies(cls, training: Training) -> bool:
        return bool(training.seasons.any())

    @classmethod
    def fit(cls, training: Training) -> Self:
        return cls(per_signal(training, 2, 16), training.seasons)

    def score(self, rows: Rows, desk: Desk) -> None:
        _score(
            rows.levels,
            rows.first,
            rows.stop,
            rows.local_time,
            desk.scores,
            desk.slot,
            desk.expected,
            self.spans,
            self.lags,
        )

    def layout(self) -> Layout:
        return super().layout() | {"lags": (np.int64, (SEASONS,))}

    @property
    def reach(self) -> int:
        return int(self.spans.max() + self.lags.max() + self.lags.max() // SLACK)

    @property
    def wait(self) -> int:
        return int(self.spans.max() + self.lags[:, 1].max())

    def describe(self, channel: int, names: Sequence[str]) -> str | None:
        return f"a season of {season:,} rows" if (season := self.lags[channel, 0]) else None
