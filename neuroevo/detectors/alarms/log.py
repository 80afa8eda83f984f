"""From a tracker's episodes to alarms in the user's own rows and times, which pass a piece at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neuroevo.detectors.alarms.episodes import KINDS, SEVERITIES, Alarm, Episode, TimedAlarm, Tracker

# A channel is named when its contribution is at least this share of the largest.
NAMED_SHARE, MOST_NAMED = 0.25, 5


class Landmark(NamedTuple):
    row: int  # as given
    place: int  # in time order
    label: str


class AlarmLog:
    def __init__(self, tracker: Tracker, names: Sequence[str]) -> None:
        self.tracker, self._names = tracker, names
        self.closed: list[TimedAlarm] = []
        self._landmarks: dict[int, Landmark] = {}

    def settle(self, first: int, landmark: Callable[[int], Landmark]) -> None:
        """After the tracker has had the rows from the clock ``first`` on. ``landmark`` counts from there."""
        current = self.tracker.current()
        for episode in [*self.tracker.closed, *filter(None, [current])]:
            self._landmarks |= {clock: landmark(clock - first) for clock in episode[:3] if clock >= first}
        self.closed += [
            self._timed(episode, False) for episode in self.tracker.closed if self.tracker.lasted(episode)
        ]
        self.tracker.closed.clear()
        self._landmarks = {clock: self._landmarks[clock] for clock in (current[:3] if current else ())}

    def take(self) -> list[TimedAlarm]:
        taken, self.closed = self.closed, []
        return taken

    def take_with_open(self) -> list[TimedAlarm]:
        return self.take() + self.still_open()

    def still_open(self) -> list[TimedAlarm]:
        episode = self.tracker.current()
        return [self._timed(episode, True)] if episode and self.tracker.lasted(episode) else []

    def to_fields(self) -> dict[str, Landmark]:
        return {str(clock): landmark for clock, landmark in self._landmarks.items()}

    def restore(self, fields: Mapping[str, Any]) -> None:
        self._landmarks = {
            int(at): Landmark(int(a), int(b), str(c)) for at, (a, b, c) in dict(fields).items()
        }
        self.still_open()  # Raises if the tracker's state and these do not fit.

    def _timed(self, episode: Episode, is_open: bool) -> TimedAlarm:
        start, end, peak = marks = [self._landmarks[clock] for clock in episode[:3]]
        ranked, least = (
            np.argsort(-episode.blame, kind="stable")[:MOST_NAMED],
            NAMED_SHARE * episode.blame.max(),
        )
        named = tuple(self._names[at] for at in ranked if episode.blame[at] >= least > 0)
        severity = next((name for name, excess in SEVERITIES.items() if episode.excess >= excess), "")
        alarm = Alarm(
            start.row, end.row, peak.row, episode.score, named, KINDS[episode.kind], severity, is_open
        )
        return TimedAlarm(alarm, start.place, end.place - start.place + 1, *(mark.label for mark in marks))
