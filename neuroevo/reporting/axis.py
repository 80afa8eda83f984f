"""Where a report's rows lie: at their times, or one after another where those are absent or out of order."""

import numpy as np
import pyarrow as pa

from neuroevo.tables.grid import Clock, Times, latest_known
from neuroevo.tables.numbers import Notation
from neuroevo.tables.table import TEXT
from neuroevo.tables.times import TimeReader

# A pause of this many usual steps is a gap: on an even clock, where two rows are absent, and otherwise.
EVEN_GAP, UNEVEN_GAP = 2.5, 10.0


class Axis:
    def __init__(self, clock: Clock | None) -> None:
        self._clock, self._is_in_order = clock, True
        self._first: Times | None = None
        self._first_label, self._last, self._steps = "", np.nan, list[float]()

    @property
    def is_timed(self) -> bool:
        return self._is_in_order and bool(self._steps or self._clock) and self._first is not None

    @property
    def is_dated(self) -> bool:
        """Then positions are seconds."""
        return self.is_timed and self._first is not None and self._first.dated

    @property
    def step(self) -> float:
        """The usual one between these rows, which need not be that of the training rows."""
        if not self.is_timed:
            return 1.0
        return float(np.median(self._steps)) if self._steps or not self._clock else self._clock.step

    @property
    def longest_step(self) -> float:
        return self.step * (EVEN_GAP if self._clock else UNEVEN_GAP)

    def extend(self, times: Times | None, rows: int, first_label: str) -> tuple[np.ndarray, np.ndarray]:
        """The next rows' times and their offsets. One that cannot be read is that of the row before."""
        if times is None or not np.isfinite(times.seconds).any():
            self._is_in_order = False
            return np.zeros(rows), np.zeros(rows)
        times = times.take(latest_known(times.seconds))
        if self._first is None:
            self._first, self._first_label = times.take(np.zeros(1, int)), first_label
        steps, self._last = np.diff(times.seconds, prepend=self._last), times.seconds[-1]
        self._is_in_order &= times.dated == self._first.dated and not (steps < 0).any()
        if (steps > 0).any():
            self._steps.append(float(np.quantile(steps[steps > 0], 0.5, method="lower")))
        return times.seconds, np.nan_to_num(times.offsets + (0 if times.shifts is None else times.shifts))

    def before_start(self, label: str, rows: int) -> float:
        """The position of a row of an earlier file, which came so many ``rows`` before the first."""
        if self._first is None or not self.is_timed:
            return -rows
        reader = TimeReader(Notation(), self._clock, spelling=self._first.spelling)
        earlier, first = reader.read(pa.array([label, self._first_label], TEXT)).seconds
        return self._first.seconds.item() - (first - earlier if first > earlier else rows * self.step)
