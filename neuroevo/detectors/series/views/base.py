"""What a view is: a way of looking at each channel's recent levels, which gives a few raw scores a row.

Levels are float64 ``[channels, time]``, with NaN for what is missing. A raw score that lacks its rows is NaN.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, NamedTuple, Self

import numpy as np

from neuroevo._runtime.threads import map_in_threads
from neuroevo.detectors.stored_arrays import StoredArrays, require_positive

Layout = dict[str, tuple[type, tuple[int, ...]]]
# Once its span has passed a cause, a signal ends, or fades slowly, or echoes one that lasted for seasons.
ENDS, FADES, ECHOES = range(3)

THREADED_VALUES = 4000


class Signal(NamedTuple):
    """One of a view's raw scores. It is in levels, unless it is relative and states its ``least_spread``."""

    objection: str
    weight: float = 1.0
    least_spread: float = 0.0
    touchiness: float = 1.0  # of a relative score: how far it moves if rounding is as large as the noise
    tail: int = ENDS


class Training(NamedTuple):
    """What a view learns from. Rows that are held out are missing from ``levels``."""

    levels: np.ndarray
    seasons: np.ndarray  # [channels, 3], the lags at which it repeats, in rising order; 0 for none
    cycles: np.ndarray  # [channels], a window that holds about one whole shape
    grain: np.ndarray  # [channels], the smallest change in level that means anything
    limits: np.ndarray  # [channels], beyond which a level is wild
    windows: int  # how many to learn from
    random: np.random.Generator
    local_time: np.ndarray  # [time], the local time in rows; NaN without a clock
    calendars: np.ndarray  # [channels], the rows in the day or the week that it follows; 0 for neither
    device: str = "cpu"  # for large products of matrices


class Rows(NamedTuple):
    """The rows to score: ``levels[:, first:stop]``, which have the view's ``reach`` before them."""

    levels: np.ndarray
    first: int
    stop: int
    clock: int  # rows that came before ``first``, since the recording began
    pace: float  # of learning: 0 is frozen
    rounding: np.ndarray  # [channels, rows], where readings are written more coarsely than in training
    local_time: np.ndarray  # as in `Training`, for each of ``levels``


class Desk(NamedTuple):
    """Where a view writes. Both outputs count rows from ``first``."""

    scores: np.ndarray  # float32 [channels, rows, signals of all views]
    slot: int  # of this view's first signal
    expected: np.ndarray  # float32 [channels, rows]; a view that expects no one level leaves it NaN
    memory: np.ndarray  # whatever it carries from row to row


@dataclass(frozen=True, eq=False)
class View(StoredArrays, ABC):
    """Its fields are all that its scores depend on. ``spans`` is how many rows each raw score is about."""

    name: ClassVar[str]
    signals: ClassVar[tuple[Signal, ...]]
    spans: np.ndarray

    @classmethod
    def applies(cls, training: Training) -> bool:
        return True

    @classmethod
    @abstractmethod
    def fit(cls, training: Training) -> Self: ...

    @abstractmethod
    def score(self, rows: Rows, desk: Desk) -> None:
        """The one definition of its scores, for calibration, batches and streams."""

    def layout(self) -> Layout:
        return {"spans": (np.int64, (len(self.signals),))}

    def check(self) -> None:
        require_positive(spans=self.spans)

    def blank_memory(self) -> np.ndarray:
        return np.full(self.spans.shape, np.nan)

    @property
    def reach(self) -> int:
        return int(self.spans.max())

    @property
    def wait(self) -> int:
        """How many rows it needs before all its signals speak."""
        return self.reach

    def describe(self, channel: int, names: Sequence[str]) -> str | None:
        """What it learnt about a channel, if that is worth telling."""
        return None

    def objection(self, signal: int, channel: int, names: Sequence[str]) -> str:
        return self.signals[signal].objection


def per_signal(training: Training, *values: float | np.ndarray) -> np.ndarray:
    """``[channels, signals]``, from a number or an array for each signal."""
    return np.column_stack([np.broadcast_to(value, len(training.levels)) for value in values])


class Panel:
    """A set of views at work on one recording: their memories, and the tables that they write into."""

    def __init__(self, views: Sequence[View], room: int) -> None:
        """``room`` is the most rows in one call."""
        channels, slots = (
            len(views[0].spans),
            list(accumulate((len(view.signals) for view in views), initial=0)),
        )
        self.reach = max(view.reach for view in views)
        self.raw = np.empty((channels, room, slots[-1]), np.float32)
        self.expected = np.full((len(views), channels, room), np.nan, np.float32)
        desks = map(
            Desk, [self.raw] * len(views), slots, self.expected, (view.blank_memory() for view in views)
        )
        self._seats = list(zip(views, desks, strict=True))

    def score(self, rows: Rows) -> None:
        if (rows.stop - rows.first) * len(self.raw) >= THREADED_VALUES:
            # The last views take longest.
            map_in_threads(lambda seat: seat[0].score(rows, seat[1]), self._seats[::-1])
            return
        for view, desk in self._seats:
            view.score(rows, desk)

    def memories(self) -> dict[str, np.ndarray]:
        return {view.name: desk.memory for view, desk in self._seats}
