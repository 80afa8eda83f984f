"""One machine's scored rows, on their way to a report. They wait in a private file."""

import heapq
import pickle
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from neuroevo.detectors.alarms.episodes import TimedAlarm, severity_rank
from neuroevo.detectors.model import Explanation, Sources
from neuroevo.detectors.stream import Scored, Stream
from neuroevo.reporting.axis import Axis
from neuroevo.tables.reshape import Rows
from neuroevo.tables.schema import Schema

MOST_ALARMS = 1_000
MOST_STATES = 40


class Stretch(NamedTuple):
    """Rows in time order. A state is its place in ``Trace.states``."""

    first: int  # among the trace's rows
    labels: np.ndarray  # the times as written, or else row numbers
    positions: np.ndarray  # on the axis
    offsets: np.ndarray  # of local time
    scores: np.ndarray  # NaN where a row was not checked
    values: np.ndarray  # [rows, channels], like the next two
    expected: np.ndarray
    widths: np.ndarray

    @property
    def stop(self) -> int:
        return self.first + len(self.labels)

    def between(self, start: int, stop: int) -> "Stretch":
        """Whichever of those rows of the trace it has."""
        rows = slice(max(start - self.first, 0), max(stop - self.first, 0))
        return Stretch(self.first + rows.start, *(array[rows] for array in self[1:]))


class Trace:
    """Without a ``spool``, it only counts."""

    def __init__(
        self, machine: str, schema: Schema, stream: Stream, learnt: Mapping[str, Any], spool: IO[bytes] | None
    ) -> None:
        self.machine, self.schema, self.learnt = machine, schema, learnt
        self.threshold, self.knowledge = stream.threshold, stream.knowledge
        self.causes, self.ties = stream.sources if spool else Sources({}, {})
        self.is_series, self.is_scan = learnt.get("kind") != "records", "method" in learnt
        self.axis = Axis(stream.clock)
        self._spool, self._places = spool, list[int]()
        # Rows that an earlier file has had are left out.
        self.rows = self.flagged = self.unchecked = self.warming = self.open_alarms = 0
        self.has_times, self.last_label = False, ""
        self.highest: list[TimedAlarm] = []
        self.severities: Counter[str] = Counter()
        self.states: list[str] = []

    @property
    def alarm_count(self) -> int:
        return self.severities.total()

    def importance(self, timed: TimedAlarm, length: float | None = None) -> tuple[float, ...]:
        """Open, severe and long. A scan or a table of records has no present, and goes by its scores."""
        if not self.has_present:
            return False, severity_rank(timed), 0, timed.alarm.score
        return timed.alarm.is_open, severity_rank(timed), length or timed.rows, timed.alarm.score

    @property
    def has_present(self) -> bool:
        return self.is_series and not self.is_scan

    def add(self, rows: Rows, scored: Scored, seen: int, waits: tuple[int, int]) -> None:
        """The stream had ``seen`` so many rows before these, and ``waits`` were its ``rows_to_wait``."""
        order, first = scored.order, self.rows
        self.rows += len(order)
        self.flagged, self.has_times = self.flagged + int(scored.flags.sum()), bool(rows.labels)
        if self._spool is None or not len(order):
            return
        values, scores = rows.values[order], scored.scores[order]
        sensors = [name != self.schema.context for name in self.schema.features]
        # Sensors that report on change leave empty rows, which are checked by the readings that stand.
        scores[np.isnan(values[:, sensors]).all(1) & (not self.schema.gathered)] = np.nan
        scores[: waits[0]] = np.nan
        self.unchecked += int(np.isnan(scores).sum())
        self.warming += min(waits[1], len(order))
        if (at := self.schema.context_at) is not None:
            values[:, at] = self._state_numbers(values[:, at])
        why = scored.explanation or Explanation.blank(rows.values.shape)
        labels = np.array(rows.labels, object)[order] if rows.labels else seen + order
        times = rows.times.take(order) if rows.labels and rows.times and self.is_series else None
        seconds, offsets = self.axis.extend(times, len(order), labels[0])
        self.last_label = str(labels[-1])
        self._places.append(self._spool.seek(0, 2))
        stretch = Stretch(
            first, labels, seconds, offsets, scores, values, why.expected[order], why.widths[order]
        )
        pickle.dump(stretch, self._spool, pickle.HIGHEST_PROTOCOL)

    def add_alarms(self, alarms: Sequence[TimedAlarm], offset: int = 0) -> None:
        """``offset`` takes an alarm's place in its stream to its place among these rows."""
        self.severities.update(timed.alarm.severity for timed in alarms)
        self.open_alarms += sum(timed.alarm.is_open for timed in alarms)
        moved = [*self.highest, *(timed._replace(first=timed.first + offset) for timed in alarms)]
        self.highest = heapq.nlargest(MOST_ALARMS, moved, key=self.importance)

    def stretches(self) -> Iterator[Stretch]:
        assert self._spool is not None
        for place in self._places:
            self._spool.seek(place)
            stretch = pickle.load(self._spool)
            rows = np.arange(stretch.first, stretch.stop, dtype=float)
            yield stretch if self.axis.is_timed else stretch._replace(positions=rows)

    def spans(self) -> np.ndarray:
        """``[highest, 2]``: where each alarm starts and ends on the axis. It may start before these rows."""
        ends = np.array([(timed.first, timed.first + timed.rows - 1) for timed in self.highest], int).reshape(
            -1, 2
        )
        found = np.zeros(ends.shape)
        for stretch in self.stretches():
            is_here = (ends >= stretch.first) & (ends < stretch.stop)
            found[is_here] = stretch.positions[ends[is_here] - stretch.first]
        for at, side in np.argwhere(ends < 0).tolist():
            label = (self.highest[at].start, self.highest[at].end)[side]
            found[at, side] = self.axis.before_start(label, -ends[at, side])
        return found

    def _state_numbers(self, codes: np.ndarray) -> np.ndarray:
        numbers = np.full(len(codes), np.nan)
        for code in np.unique(codes[~np.isnan(codes)])[:MOST_STATES].tolist():
            if (name := self.schema.state_name(code)) not in self.states:
                self.states.append(name)
            numbers[codes == code] = self.states.index(name)
        return numbers
