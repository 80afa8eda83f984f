"""Each channel against its usual level at this time of the day or the week. It needs no history."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo._runtime.jit import inlined, lean
from neuroevo.detectors.series.views.base import Desk, Layout, Rows, Signal, Training, View, per_signal
from neuroevo.errors import InputError


@inlined
def _usual(profile: np.ndarray, period: int, local_time: float) -> float:
    # The quarter keeps a time that falls on the edge of a row from flickering between two.
    return profile[math.floor(local_time + 0.25) % period] if period and abs(local_time) < 1e15 else np.nan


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
    periods: np.ndarray,
    profiles: np.ndarray,
) -> None:
    for channel in range(len(levels)):
        profile, period = profiles[channel], periods[channel]
        for now in range(first, stop):
            expected[channel, now - first] = _usual(profile, period, local_time[now])
            for signal in range(spans.shape[1]):
                total = 0.0
                for then in range(now - spans[channel, signal] + 1, now + 1):
                    total += levels[channel, then] - _usual(profile, period, local_time[then])
                out[channel, now - first, slot + signal] = abs(total) / spans[channel, signal]


@dataclass(frozen=True, eq=False)
class Calendar(View):
    name = "calendar"
    signals = (Signal("unusual for the time"),) * 2
    periods: np.ndarray
    profiles: np.ndarray  # [channels, rows in the longest period]

    @classmethod
    def applies(cls, training: Training) -> bool:
        return bool(training.calendars.any())

    @classmethod
    def fit(cls, training: Training) -> Self:
        import pandas as pd

        profiles = np.zeros((len(training.levels), training.calendars.max()), np.float32)
        for channel in np.flatnonzero(training.calendars):
            period, phases = training.calendars[channel], np.floor(training.local_time + 0.25)
            usual = pd.Series(training.levels[channel]).groupby(phases % period).median().dropna()
            if len(usual):
                profiles[channel, :period] = np.interp(np.arange(period), usual.index, usual, period=period)
        return cls(per_signal(training, 2, 16), training.calendars, profiles)

    def score(self, rows: Rows, desk: Desk) -> None:
        _score(*rows[:3], rows.local_time, *desk[:3], self.spans, self.periods, self.profiles)

    def layout(self) -> Layout:
        added: Layout = {"periods": (np.int64, ()), "profiles": (np.float32, (self.profiles.shape[-1],))}
        return super().layout() | added

    def check(self) -> None:
        super().check()
        if self.periods.max() > self.profiles.shape[1]:
            raise InputError("a calendar's period is longer than its profile")

    def describe(self, channel: int, names: Sequence[str]) -> str | None:
        return f"follows the clock, every {period:,} rows" if (period := self.periods[channel]) else None
