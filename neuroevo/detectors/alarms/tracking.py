"""Merging flagged rows into alarms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuroevo.detectors.streams import Scored

# In a series, flagged rows with at most this many quiet rows between them are one alarm.
MERGE_GAP = 10
# A channel is named when its contribution is at least this share of the largest.
NAMED_SHARE = 0.25
MOST_NAMED = 5


@dataclass(frozen=True)
class Alarm:
    """Rows count from 0, and ``end`` is the last flagged one. The most responsible channel comes first."""

    start: int
    end: int
    peak: int
    score: float
    channels: tuple[str, ...]


class AlarmTracker:
    """Takes scores in pieces of any size, in constant memory. Each flagged record is an alarm of its own."""

    def __init__(self, kind: str, names: Sequence[str]) -> None:
        self._names, self._reach, self._next_row = names, MERGE_GAP + 1 if kind == "series" else 0, 0
        self._start: int | None = None
        self._end, self._peak, self._score = 0, 0, -np.inf
        self._blame = np.zeros(len(self._names))

    def extend(self, scored: Scored) -> list[Alarm]:
        """The alarms that these rows show to be over."""
        (scores, flags, contributions), finished = scored, []
        for at in np.flatnonzero(flags).tolist():
            row = self._next_row + at
            if row - self._end > self._reach:
                finished += self.close()
            if self._start is None:
                self._start = row
            if scores[at] > self._score:
                self._peak, self._score = row, float(scores[at])
            self._end = row
            self._blame += contributions[at]
        self._next_row += len(scores)
        return finished + self.close() if self._next_row - self._end > self._reach else finished

    def close(self) -> list[Alarm]:
        """The alarm that is still open, if there is one."""
        if self._start is None:
            return []
        ranked = np.argsort(-self._blame, kind="stable")[:MOST_NAMED]
        least = NAMED_SHARE * self._blame.max()
        named = tuple(self._names[at] for at in ranked if self._blame[at] >= least > 0)
        alarm = Alarm(self._start, self._end, self._peak, self._score, named)
        self._start, self._score, self._blame = None, -np.inf, np.zeros(len(self._names))
        return [alarm]
