"""Alarms that are simply the rows over a threshold: for records, scans, and detectors with no views."""

import math

import numpy as np

from neuroevo.detectors.alarms.episodes import ACCEPTED, ANOMALY, RECOVERED, Episode

# In a series, rows with at most this many quiet ones between them are one alarm.
MERGE_GAP = 10


class MergingTracker:
    """Each record is an alarm of its own. Scores that are ``graded`` are ``log(1 + novelty)``."""

    def __init__(
        self, kind: str, channels: int, threshold: float, warmup: int = 0, graded: bool = True
    ) -> None:
        self._reach, self._threshold, self._warmup = (
            MERGE_GAP + 1 if kind == "series" else 0,
            threshold,
            warmup,
        )
        self._unit = math.expm1(min(threshold, 700)) if graded and threshold > 0 else math.nan
        # The open alarm's start, or -1, and its end, peak and score.
        self._memory, self._blame = np.array([-1.0, 0, 0, 0]), np.zeros(channels)
        self.closed: list[Episode] = []

    def extend(self, scores: np.ndarray, contributions: np.ndarray, clock: int) -> None:
        memory = self._memory
        for at in (scores >= self._threshold).nonzero()[0].tolist():
            if (row := clock + at) < self._warmup:
                continue
            if row - memory[1] > self._reach:
                self._close(RECOVERED)
            if memory[0] < 0 or scores[at] > memory[3]:
                memory[2:] = row, scores[at]
            memory[:2] = row if memory[0] < 0 else memory[0], row
            self._blame += contributions[at]
        if memory[0] >= 0 and clock + len(scores) - memory[1] > self._reach:
            self._close(RECOVERED)

    def open(self) -> list[Episode]:
        start, end, peak, score = self._memory.tolist()
        if start < 0:
            return []
        excess = math.expm1(min(score, 700)) / self._unit
        return [Episode(int(start), int(end), int(peak), score, self._blame.copy(), ANOMALY, excess)]

    def pending(self) -> list[int]:
        return []

    def accept(self, clock: int) -> None:
        self._close(ACCEPTED)

    def longest_silence(self) -> None:
        return None

    def state(self) -> dict[str, np.ndarray]:
        return {"pager": self._memory, "pager.blame": self._blame}

    def _close(self, closed_by: str) -> None:
        self.closed += [episode._replace(closed_by=closed_by) for episode in self.open()]
        self._memory[0], self._blame[:] = -1, 0
