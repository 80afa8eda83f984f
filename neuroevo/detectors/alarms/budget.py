"""The threshold for what is subtle, which a budget of false alarms sets and a stream keeps up to date."""

import math

import numpy as np

from neuroevo._runtime.jit import Record, compiled, hot
from neuroevo.detectors.alarms import thresholds
from neuroevo.detectors.alarms.thresholds import alarm_threshold
from neuroevo.detectors.stored_arrays import as_table, record_type

KEPT_BLOCKS, ROWS_PER_THRESHOLD = 4096, 200
# However long and loud an alarm is, it adds one peak of at most this many thresholds, so it lifts little.
LOUDEST = 2.0
BUDGET = record_type(
    "rows",  # between false alarms
    "reach",  # the budget is at most this many times the rows seen so far
    "habit",  # the novelty that recurred in training
    "block_rows",
    "blocks",  # so far, in training and since
    "filled",  # rows of the present block
    "peak",  # of those
    "threshold",  # or 0, to have it worked out again
)


@compiled
def _renew(record: np.ndarray, peaks: np.ndarray) -> None:
    budget = record[0]
    count = int(min(max(budget.blocks, 1), len(peaks)))
    rows = min(budget.rows, budget.reach * count * budget.block_rows)
    budget.threshold = alarm_threshold(peaks[:count], min(budget.block_rows / rows, 1.0), budget.habit)


@hot
def note_novelty(novelty: float, is_calm: bool, budget: Record, peaks: np.ndarray) -> None:
    """Blocks fill only while the plant ``is_calm``."""
    budget.peak = max(budget.peak, min(novelty, LOUDEST * budget.threshold))
    budget.filled += is_calm
    if budget.filled >= budget.block_rows and is_calm:
        is_fault = budget.peak >= LOUDEST * budget.threshold
        peaks[int(budget.blocks) % len(peaks)] = -budget.peak if is_fault else budget.peak
        budget.blocks, budget.filled, budget.peak = budget.blocks + 1, 0, 0
        if budget.blocks % np.ceil(ROWS_PER_THRESHOLD / budget.block_rows) == 0:
            budget.threshold = 0


class Budget:
    """``held_out`` are the peaks of stretches of training, and ``habit`` is what recurred among them."""

    def __init__(self, held_out: np.ndarray, habit: float, rows: float | None) -> None:
        self._rows, self._reach = (rows, 1e12) if rows else (thresholds.LARGEST_DEFAULT, thresholds.REACH)
        stretches = thresholds.block_stretches(self._rows)
        self._held_out = thresholds.stretch_peaks(held_out, stretches)[-KEPT_BLOCKS:]
        self._block_rows, self._habit = stretches * thresholds.STRETCH_ROWS, habit
        self.record, self.peaks = np.zeros(1, BUDGET), np.zeros(KEPT_BLOCKS)

    def match(self) -> None:
        """A state may have been saved under another budget, and its blocks may then be of another length."""
        budget = self.record[0]
        if budget["block_rows"] != self._block_rows:
            self.peaks[: len(self._held_out)], budget["blocks"] = self._held_out, len(self._held_out)
        if not math.isclose(budget["rows"], self._rows):
            budget["threshold"] = 0
        budget["rows"], budget["reach"], budget["habit"] = self._rows, self._reach, self._habit
        budget["block_rows"] = self._block_rows

    def renew(self) -> None:
        if not self.record["threshold"].item() > 0:
            _renew(self.record, self.peaks)

    def state(self) -> dict[str, np.ndarray]:
        return {"tracker.budget": as_table(self.record), "tracker.peaks": self.peaks}
