"""Two sensors whose relation drifts, so that no row is novel by itself.

The second sensor reads the first times a gain, plus noise. The gain wanders, and in an event it jumps for a
few rows to a value that is normal at other times.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from neuroevo.detectors.input_table import InputTable
from neuroevo.errors import require_between
from neuroevo.tasks.labelled import LabelledTask, Recording, Split

LEAD_IN, EVENTS, SLOT, CLEARANCE = 200, 32, 60, 10
# The first sensor's correlation from row to row, and the second's noise. The first has a variance of 1.
PERSISTENCE, NOISE = 0.7, 0.1
LARGEST_GAIN, JUMPS, EVENT_ROWS = 1.5, (0.5, 1.5), (3, 8)
CHANNELS, LAGS = ("cause", "effect"), (0, 1)
# Each use has its own random stream.
EVOLVE, VALIDATE, TEST = range(3)
EVOLVE_SERIES, SERIES_PER_GENERATION, VALIDATION_SERIES = 128, 8, 16


def generate(rng: np.random.Generator, drift_rows: int) -> Recording:
    """The gain moves in straight lines between values that are drawn every ``drift_rows`` rows."""
    rows = LEAD_IN + EVENTS * SLOT
    knots = np.arange(-rng.integers(drift_rows), rows + drift_rows, drift_rows)
    gain = np.interp(np.arange(rows), knots, rng.uniform(-LARGEST_GAIN, LARGEST_GAIN, len(knots)))
    lengths = rng.integers(*EVENT_ROWS, EVENTS, endpoint=True)
    starts = LEAD_IN + SLOT * np.arange(EVENTS) + rng.integers(CLEARANCE, SLOT - CLEARANCE - lengths)
    for start, length, jump in zip(starts, lengths, rng.uniform(*JUMPS, EVENTS), strict=True):
        # Towards the far side, so that it stays within the normal range.
        gain[start : start + length] -= np.copysign(jump, gain[start])
    cause = lfilter([np.sqrt(1 - PERSISTENCE**2)], [1, -PERSISTENCE], rng.normal(size=rows))
    readings = np.column_stack([cause, gain * cause + NOISE * rng.normal(size=rows)])
    return Recording(readings, LEAD_IN, np.column_stack([starts, starts + lengths + max(LAGS)]))


@dataclass
class Drift(LabelledTask):
    drift_rows: int = 1000
    test_series: int = 20

    def __post_init__(self) -> None:
        require_between("drift_rows", self.drift_rows, 1, 10**9)
        require_between("test_series", self.test_series, 1)

    def splits(self, seed: int, runs: Sequence[int], thesis: bool) -> list[Split]:
        """The thesis has no such task, so both protocols give the same."""

        def series(use: int, count: int) -> list[Recording]:
            return [generate(np.random.default_rng([seed, use, at]), self.drift_rows) for at in range(count)]

        evolve, validation = series(EVOLVE, EVOLVE_SERIES), series(VALIDATE, VALIDATION_SERIES)
        table = InputTable.standardising(np.concatenate([recording.rows for recording in evolve]), LAGS)
        test = series(TEST, self.test_series)
        return [Split(table, CHANNELS, evolve, SERIES_PER_GENERATION, validation, test)] * len(runs)
