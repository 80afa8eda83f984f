"""Alarms that are simply the rows over a bar: for records, scans, and detectors with no views."""

import math

import numpy as np

from neuroevo.detectors.alarms.episodes import ANOMALY, Episode

# In a series, rows with at most this many quiet ones between them are one alarm.
MERGE_GAP = 10


class MergingPager:
    """Each record is an alarm of its own. Scores that are ``graded`` are ``log(1 + novelty)``."""

    def __init__(self, kind: str, channels: int, bar: float, warmup: int = 0, graded: bool = True) -> None:
        self._reach, self._bar, self._warmup = MERGE_GAP + 1 if kind == "series" else 0, bar, warmup
        self._unit = math.expm1(min(bar, 700)) if graded and bar > 0 else math.nan
        # The open alarm's start, or -1, and its end, peak and score.
        self._memory, self._blame = np.array([-1.0, 0, 0, 0]), np.zeros(channels)
        self.closed: list[Episode] = []

    def extend(self, scores: np.ndarray, contributions: np.ndarray, clock: int) -> bool:
        memory = self._memory
        for at in (scores >= self._bar).nonzero()[0].tolist():
            if (row := clock + at) < self._warmup:
                continue
            if row - memory[1] > self._reach:
                self.close()
            if memory[0] < 0 or scores[at] > memory[3]:
                memory[2:] = row, scores[at]
            memory[:2] = row if memory[0] < 0 else memory[0], row
            self._blame += contributions[at]
        if memory[0] >= 0 and clock + len(scores) - memory[1] > self._reach:
            self.close()
        return bool(self.closed) or memory[0] >= 0

    def current(self) -> Episode | None:
        start, end, peak, score = self._memory.tolist()
        excess = math.expm1(min(score, 700)) / self._unit
        return (
            None
            if start < 0
            else Episode(int(start), int(end), int(peak), score, self._blame.copy(), ANOMALY, excess)
        )

    def lasted(self, episode: Episode) -> bool:
        return True

    def close(self) -> None:
        if episode := self.current():
            self.closed.append(episode)
        self._memory[0], self._blame[:] = -1, 0

    def state(self) -> dict[str, np.ndarray]:
        return {"pager": self._memory, "pager.blame": self._blame}
