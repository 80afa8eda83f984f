"""Alarms with the table's own times, although the table passes a piece at a time."""

from collections.abc import Sequence

import numpy as np

from neuroevo.detectors.alarms.tracking import Alarm, AlarmTracker
from neuroevo.detectors.streams import Scored
from neuroevo.reporting.html_report import TimedAlarm


class TimedAlarms:
    """``offset`` is added to row numbers, for a recording that is shown after others."""

    def __init__(self, kind: str, names: Sequence[str], offset: int = 0) -> None:
        self._tracker, self._offset = AlarmTracker(kind, names), offset
        self._rows = 0
        # The score and time of each flagged row that an alarm still open may start, end or peak at.
        self._flagged: dict[int, tuple[float, str]] = {}

    def extend(self, times: Sequence[str], scored: Scored) -> list[TimedAlarm]:
        scores, flags, _ = scored
        for at in np.flatnonzero(flags).tolist():
            row = self._rows + at
            self._flagged[row] = scores[at], times[at] if times else str(self._offset + row)
        self._rows += len(scores)
        finished = self._tracker.extend(scored)
        timed = [self._timed(alarm) for alarm in finished]
        rows = [row for row in self._flagged if not finished or row > finished[-1].end]
        landmarks = {rows[0], max(rows, key=lambda row: self._flagged[row][0]), rows[-1]} if rows else set()
        self._flagged = {row: self._flagged[row] for row in sorted(landmarks)}
        return timed

    def close(self) -> list[TimedAlarm]:
        return [self._timed(alarm) for alarm in self._tracker.close()]

    def _timed(self, alarm: Alarm) -> TimedAlarm:
        start, end, peak = (self._flagged[row][1] for row in (alarm.start, alarm.end, alarm.peak))
        first, last = self._offset + alarm.start, self._offset + alarm.end
        return TimedAlarm(first, last, start, end, peak, alarm.score, alarm.channels)
