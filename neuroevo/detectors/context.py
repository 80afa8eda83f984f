"""Normal for the state that the machine is in: each reading is measured from its own state's level.

The state is one of the channels. The model within sees it as 0, or as 1 in a state that training never had.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neuroevo.detectors.alarms.episodes import Policy, Tracker
from neuroevo.detectors.feedback.marks import is_left_out
from neuroevo.detectors.model import Explanation, FittedModel, Run
from neuroevo.detectors.recordings import Recordings
from neuroevo.detectors.stored_arrays import require_array, require_positive
from neuroevo.errors import InputError, require_between
from neuroevo.tables.schema import MOST_STATES

# A state that stands still must not turn the least flicker into a fault.
LEAST_SHARE = 0.05
# With fewer readings than this, a state takes the largest scale of any.
FEW_READINGS = 10
NEW_STATE = "a state not seen in training"


@dataclass(frozen=True, eq=False)
class Context:
    channel: int
    codes: np.ndarray  # [states]
    centres: np.ndarray  # [states, channels]
    scales: np.ndarray

    @classmethod
    def fit(cls, given: Recordings, channel: int, is_series: bool) -> Self:
        rows = np.concatenate(given.tables)
        states = np.concatenate(
            [_held(table[:, channel], np.nan) if is_series else table[:, channel] for table in given.tables]
        )
        states[is_left_out(given.labels)] = np.nan
        codes = np.unique(states[np.isfinite(states)])
        require_between("the number of states", len(codes), 1, MOST_STATES)
        found = np.array(
            [[_level(readings, is_series) for readings in rows[states == code].T] for code in codes]
        )
        centres, scales = found[:, :, 0], found[:, :, 1]
        largest = np.fmax.reduce(scales, initial=0)
        largest = np.where(largest > 0, largest, 1)
        scales = np.where(np.isnan(scales), largest, np.maximum(scales, LEAST_SHARE * largest))
        centres = np.where(np.isnan(centres), np.nan_to_num(np.fmax.reduce(centres)), centres)
        centres[:, channel], scales[:, channel] = 0, 1
        return cls(channel, codes, centres, scales)

    def measure(self, rows: np.ndarray, last: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The rows as the model sees them, and each one's state. In a series, ``last`` holds the latest."""
        codes = rows[:, self.channel]
        if last is not None and len(rows):
            codes = _held(codes, last.item())
            last[0] = codes[-1] if np.isfinite(codes[-1]) else last[0]
        states = self.codes.searchsorted(codes).clip(max=len(self.codes) - 1)
        plain = rows.copy()
        plain[:, self.channel] = 0
        with np.errstate(over="ignore"):
            # Without a known state, a row is held to the one that suits it best.
            if len(unknown := np.flatnonzero(self.codes[states] != codes)):
                away = [np.abs(plain[unknown] - centre) / self.scales.max(0) for centre in self.centres]
                states[unknown] = np.nansum(away, 2).argmin(0)
            measured = (plain - self.centres[states]) / self.scales[states]
        measured[unknown, self.channel] = ~np.isnan(codes[unknown])
        measured[np.isnan(rows).all(1), self.channel] = np.nan
        return measured, states

    def measured(self, given: Recordings, is_series: bool) -> Recordings:
        lasts = [np.full(1, np.nan) if is_series else None for _ in given.tables]
        return given._replace(
            tables=[self.measure(*pair)[0] for pair in zip(given.tables, lasts, strict=True)]
        )

    def restored(
        self, states: np.ndarray, expected: np.ndarray, widths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """In the readings' own units. No state is expected."""
        expected = self.centres[states] + self.scales[states] * expected
        expected[..., self.channel] = np.nan
        return expected, self.scales[states] * widths

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"context.{name}": getattr(self, name) for name in ("codes", "centres", "scales")}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], channel: int, channels: int) -> Self:
        codes, centres, scales = (arrays[f"context.{name}"] for name in ("codes", "centres", "scales"))
        require_between("the number of states", codes.size, 1, MOST_STATES)
        require_array("context.codes", codes, np.float64, (codes.size,))
        for table in (centres, scales):
            require_array("the context's table", table, np.float64, (len(codes), channels))
        require_positive(scales=scales)
        if (np.diff(codes) <= 0).any():
            raise InputError("the states must be in order")
        return cls(channel, codes, centres, scales)


def _held(codes: np.ndarray, before: float) -> np.ndarray:
    """A state lasts until the next is reported."""
    codes = np.append(before, codes)
    return codes[np.maximum.accumulate(np.arange(len(codes)) * ~np.isnan(codes))][1:]


def _level(readings: np.ndarray, is_series: bool) -> tuple[float, float]:
    """A series is scaled by its noise, so that its predictions err alike in every state."""
    known = readings[np.isfinite(readings)]
    if len(known) < FEW_READINGS:
        return np.median(known) if len(known) else np.nan, np.nan
    sizes = np.abs(np.diff(known) if is_series else known - np.median(known))
    return np.median(known), np.minimum(sizes, np.quantile(sizes, 0.9)).mean()


class ContextRun:
    def __init__(self, context: Context, inner: Run, is_series: bool) -> None:
        self._context, self.inner, self._last = context, inner, np.full(1, np.nan) if is_series else None
        self.states, self.measured = np.empty(0, np.int64), np.empty((0, 0))

    @property
    def in_new_state(self) -> np.ndarray:
        """``[rows, channels]``, of the latest rows: true in the state's channel where it is a new one."""
        return (self.measured == 1) & (np.arange(self.measured.shape[1]) == self._context.channel)

    def measure(self, rows: np.ndarray) -> np.ndarray:
        self.measured, self.states = self._context.measure(rows, self._last)
        return self.measured

    def advance(
        self, rows: np.ndarray, clock: int, local_time: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.inner.advance(self.measure(rows), clock, local_time)

    def accept(self, clock: int) -> None:
        self.inner.accept(clock)

    def state(self) -> dict[str, np.ndarray]:
        return self.inner.state() | ({} if self._last is None else {"context": self._last})


class ContextModel:
    def __init__(self, context: Context, inner: FittedModel) -> None:
        self._context, self._inner = context, inner
        self.kind, self.version, self.channels = inner.kind, inner.version, inner.channels
        self.warmup, self.waits, self.channel = inner.warmup, inner.waits, context.channel
        self.on_grid, self.explains, self.has_budget = inner.on_grid, inner.explains, inner.has_budget

    def tracker(self, run: ContextRun, threshold: float, policy: Policy) -> Tracker:
        return self._inner.tracker(run.inner, threshold, policy)

    def start(self, threshold: float, adapt: bool) -> ContextRun:
        return ContextRun(self._context, self._inner.start(threshold, adapt), self.kind == "series")

    def hindsight(
        self, rows: np.ndarray, local_time: np.ndarray | None, threshold: float, adapt: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._inner.hindsight(self.start(threshold, adapt).measure(rows), local_time, threshold, adapt)

    def explain(
        self,
        run: ContextRun,
        rows: np.ndarray,
        clock: int,
        local_time: np.ndarray | None,
        names: Sequence[str],
    ) -> tuple[np.ndarray, np.ndarray, Explanation]:
        scores, contributions, why = self._inner.explain(
            run.inner, run.measure(rows), clock, local_time, names
        )
        channel = self._context.channel
        why.reasons[:, channel] = np.where(run.measured[:, channel] == 1, NEW_STATE, "")
        return scores, contributions, Explanation(*self._context.restored(run.states, *why[:2]), why.reasons)

    def expectation(self, run: ContextRun, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._context.restored(run.states[-1], *self._inner.expectation(run.inner, run.measured[-1]))

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        name, states = names[self._context.channel], len(self._context.codes)
        return self._inner.describe(names) | {"context": f"{name}, with {states} states"}

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields, arrays = self._inner.to_stored()
        return fields, arrays | self._context.to_arrays()
