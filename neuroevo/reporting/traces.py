"""One machine's scored rows, on their way to a report. They wait in a private file."""

import heapq
import pickle
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from neuroevo.detectors.alarms.episodes import TimedAlarm, severity_rank
from neuroevo.detectors.model import Explanation
from neuroevo.detectors.stream import Scored
from neuroevo.tables.grid import Clock
from neuroevo.tables.schema import Schema

MOST_ALARMS = 1_000
MOST_STATES = 40
# How far a row was judged, where 0 is in full.
PARTLY, NOT_AT_ALL = 1, 2


class Stretch(NamedTuple):
    """Rows in time order. A state is its place in ``Trace.states``."""

    labels: list[str]
    values: np.ndarray
    scores: np.ndarray
    flags: np.ndarray
    doubts: np.ndarray
    expected: np.ndarray
    widths: np.ndarray
    reasons: np.ndarray

    def cut(self, rows: slice, channels: list[int]) -> "Stretch":
        """A copy, which lets the rest go."""
        values, *why = (array[rows][:, channels] for array in (self.values, *self[5:]))
        scores, flags, doubts = (array[rows].copy() for array in self[2:5])
        return Stretch(self.labels[rows], values, scores, flags, doubts, *why)

    @classmethod
    def joined(cls, parts: Sequence["Stretch"]) -> "Stretch":
        labels, *arrays = zip(*parts, strict=True)
        return cls([label for part in labels for label in part], *map(np.concatenate, arrays))


def importance(timed: TimedAlarm) -> tuple[float, float]:
    return severity_rank(timed), timed.alarm.score


class Trace:
    """Without a ``spool``, it only counts."""

    def __init__(
        self,
        machine: str,
        schema: Schema,
        threshold: float,
        clock: Clock | None,
        learnt: Mapping[str, Any],
        spool: IO[bytes] | None,
    ) -> None:
        self.machine = machine
        self.schema = schema
        self.threshold = threshold
        self.clock = clock
        self.learnt = learnt
        self._spool, self._offsets = spool, list[int]()
        self.rows = self.flagged = self.replayed = self.unjudged = self.alarm_count = 0
        self.has_times = False
        self.highest: list[TimedAlarm] = []
        self.severities: dict[str, int] = {}
        self.states: list[str] = []

    def add(self, labels: Sequence[str], values: np.ndarray, scored: Scored, waits: tuple[int, int]) -> None:
        """``waits`` are the stream's ``rows_to_wait`` before these. Rows that came before go first."""
        replayed = np.setdiff1d(np.arange(len(values)), scored.order, assume_unique=True)
        order, place = np.append(replayed, scored.order), np.arange(len(values)) - len(replayed)
        self.rows, self.replayed = self.rows + len(order), self.replayed + len(replayed)
        self.flagged, self.has_times = self.flagged + int(scored.flags.sum()), bool(labels)
        if self._spool is None:
            return
        values, scores = values[order], scored.scores[order]
        sensors = [name != self.schema.context for name in self.schema.features]
        # Sensors that report on change leave empty rows, which are judged by the readings that stand.
        is_blank = np.isnan(values[:, sensors]).all(1) & (not self.schema.gathered)
        is_unjudged = np.isnan(scores) | (place < waits[0]) | is_blank
        doubts = np.where(is_unjudged, NOT_AT_ALL, PARTLY * (place < waits[1])).astype(np.int8)
        self.unjudged += int(is_unjudged.sum())
        if (at := self.schema.context_at) is not None:
            values[:, at] = self._state_numbers(values[:, at])
        why = [part[order] for part in scored.explanation or Explanation.blank(values.shape)]
        texts = [labels[at] for at in order] if labels else []
        self._offsets.append(self._spool.seek(0, 2))
        pickle.dump(Stretch(texts, values, scores, scored.flags[order], doubts, *why), self._spool)

    def add_alarms(self, alarms: Sequence[TimedAlarm], offset: int = 0) -> None:
        """``offset`` takes an alarm's place in its stream to its place on the page."""
        self.alarm_count += len(alarms)
        for timed in alarms:
            self.severities[timed.alarm.severity] = self.severities.get(timed.alarm.severity, 0) + 1
        moved = [*self.highest, *(timed._replace(first=timed.first + offset) for timed in alarms)]
        self.highest = heapq.nlargest(MOST_ALARMS, moved, key=importance)

    def stretches(self) -> Iterator[Stretch]:
        assert self._spool is not None
        for offset in self._offsets:
            self._spool.seek(offset)
            yield pickle.load(self._spool)

    def _state_numbers(self, codes: np.ndarray) -> np.ndarray:
        numbers = np.full(len(codes), np.nan)
        for code in np.unique(codes[~np.isnan(codes)])[:MOST_STATES].tolist():
            if (name := self.schema.state_name(code)) not in self.states:
                self.states.append(name)
            numbers[codes == code] = self.states.index(name)
        return numbers
