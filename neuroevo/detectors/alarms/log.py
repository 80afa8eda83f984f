"""From a tracker's episodes to alarms in the user's own rows and times, which pass a piece at a time."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neuroevo.detectors.alarms.episodes import (
    KINDS,
    LOOK_BACK,
    SEVERITIES,
    Alarm,
    Episode,
    TimedAlarm,
    Tracker,
)

# A channel is named when its blame is at least this share of the largest.
NAMED_SHARE, MOST_NAMED = 0.25, 5
# Letting go of older pieces takes as long as scoring three rows, so it is done seldom.
KEPT_SLOTS = 4 * LOOK_BACK


class Landmark(NamedTuple):
    row: int  # as given
    place: int  # in time order
    label: str
    is_absent: bool = False  # the slot had no row, and this is the next that came


class AlarmLog:
    def __init__(self, tracker: Tracker, names: Sequence[str]) -> None:
        self.tracker, self._names = tracker, names
        self.closed: list[TimedAlarm] = []
        self._landmarks: dict[int, Landmark] = {}
        # The latest pieces: the clock of each one's first slot, and what finds a slot from there.
        self._firsts: list[int] = []
        self._finders: list[Callable[[int], Landmark]] = []
        self._clock = 0

    def extend(
        self, scores: np.ndarray, contributions: np.ndarray, clock: int, find: Callable[[int], Landmark]
    ) -> None:
        """Tracks the slots from ``clock`` on, which ``find`` counts from."""
        self.tracker.extend(scores, contributions, clock)
        self._firsts.append(clock)
        self._finders.append(find)
        self._clock = clock + len(scores)
        if self.tracker.closed or self._clock - self._firsts[0] > KEPT_SLOTS:
            self._settle()

    def accept(self) -> None:
        self.tracker.accept(self._clock)
        self._settle()

    def take(self) -> list[TimedAlarm]:
        taken, self.closed = self.closed, []
        return taken

    def take_with_open(self) -> list[TimedAlarm]:
        return self.take() + self.still_open()

    def still_open(self) -> list[TimedAlarm]:
        return [*map(self._timed, self.tracker.open())]

    def to_fields(self) -> dict[str, Landmark]:
        clocks = [*self._needed(), *range(max(self._clock - LOOK_BACK - 1, 0), self._clock)]
        return {str(clock): landmark for clock, landmark in self._known(clocks).items()}

    def restore(self, fields: Mapping[str, Any], clock: int) -> None:
        self._clock = clock
        self._landmarks = {
            int(at): Landmark(int(row), int(place), str(label), any(more))
            for at, (row, place, label, *more) in dict(fields).items()
        }
        self.still_open()  # Raises if the tracker's state and these do not fit.

    def _settle(self) -> None:
        """Tells what has closed, and lets go of the pieces that no alarm can be dated back to."""
        self.closed += map(self._timed, self.tracker.closed)
        self.tracker.closed.clear()
        oldest = self._clock - LOOK_BACK - 1
        recent = {clock: landmark for clock, landmark in self._landmarks.items() if clock >= oldest}
        self._landmarks = recent | self._known(self._needed())
        stale = slice(max(bisect_right(self._firsts, oldest) - 1, 0))
        del self._firsts[stale], self._finders[stale]

    def _needed(self) -> list[int]:
        clocks = [
            *self.tracker.pending(),
            *(clock for episode in self.tracker.open() for clock in episode[:3]),
        ]
        return [*clocks, *(clock - 1 for clock in clocks)]

    def _known(self, clocks: Iterable[int]) -> dict[int, Landmark]:
        found = {clock: self._find(clock) for clock in clocks}
        return {clock: landmark for clock, landmark in found.items() if landmark}

    def _find(self, clock: int) -> Landmark | None:
        piece = bisect_right(self._firsts, clock) - 1
        if piece < 0 or clock >= self._clock:
            return self._landmarks.get(clock)
        return self._finders[piece](clock - self._firsts[piece])

    def _timed(self, episode: Episode) -> TimedAlarm:
        known = self._known(episode[:3])
        start, end, peak = (known[clock] for clock in episode[:3])
        # A gap is dated from the last row before it.
        start = self._find(episode.start - 1) or start if start.is_absent else start
        ranked, least = (
            np.argsort(-episode.blame, kind="stable")[:MOST_NAMED],
            NAMED_SHARE * episode.blame.max(),
        )
        alarm = Alarm(
            start.row,
            end.row,
            peak.row,
            episode.score,
            channels=tuple(self._names[at] for at in ranked if episode.blame[at] >= least > 0),
            kind=KINDS[episode.kind],
            severity=next((name for name, excess in SEVERITIES.items() if episode.excess >= excess), ""),
            is_open=episode.closed_by is None,
            closed_by=episode.closed_by,
        )
        rows = end.place - start.place + 1
        return TimedAlarm(alarm, start.place, rows, start.label, end.label, peak.label, episode.number)
