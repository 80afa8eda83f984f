"""What happens to a live feed's alarms, as lines of JSON or as messages."""

import json
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from neuroevo.detectors.alarms.episodes import TimedAlarm, severity_rank
from neuroevo.monitor.fleet import Machine
from neuroevo.monitor.sinks import Results, Sink

OPENED, WORSENED, CLOSED = "opened", "worsened", "closed"
log = logging.getLogger(__name__)


class EventsSink(Sink):
    """Tells each change once, for results of one row. Without a ``file`` it logs those of open alarms."""

    def __init__(self, file: TextIO | None, restored: Iterable[Machine]) -> None:
        self._file = file
        # The open alarms, as they were last told.
        self._told = {
            _identity(machine.name, timed): timed
            for machine in restored
            for timed in machine.stream.log.still_open()
        }

    def add(self, results: Results) -> None:
        machine = results.machine
        for event, timed in self._changes(machine.name, results.closed + machine.stream.log.still_open()):
            if self._file:
                # One write, so that a kill cannot leave half a line.
                self._file.write(_event_line(event, timed, results) + "\n")
                self._file.flush()
            elif timed.alarm.is_open:
                log.info("%s%s", machine.prefix, _message(event, timed))

    def _changes(self, machine: str, alarms: Sequence[TimedAlarm]) -> Iterator[tuple[str, TimedAlarm]]:
        """``alarms`` are those that have just closed, and then those that are open."""
        for timed in alarms:
            told = self._told.pop(_identity(machine, timed), None)
            if told is None:
                yield OPENED, timed
            elif severity_rank(timed) > severity_rank(told) or timed.alarm.kind != told.alarm.kind:
                yield WORSENED, timed
            if timed.alarm.is_open:
                self._told[_identity(machine, timed)] = timed
            else:
                yield CLOSED, timed


def _identity(machine: str, timed: TimedAlarm) -> tuple[str, int, int]:
    return machine, timed.first, timed.number


def _message(event: str, timed: TimedAlarm) -> str:
    alarm = timed.alarm
    what = f"{alarm.kind} in {', '.join(alarm.channels)}" if alarm.channels else alarm.kind
    return f"alarm since {timed.start}: {what}" + ("" if event == OPENED else f", now {alarm.severity}")


def _event_line(event: str, timed: TimedAlarm, results: Results) -> str:
    """The values are those of the row that brought the change."""
    alarm, schema, row = timed.alarm, results.machine.schema, results.rows.values[0]
    actual, (expected, widths) = row.tolist(), results.machine.stream.expectation(row)
    if (at := schema.context_at) is not None and not math.isnan(actual[at]):
        actual[at] = schema.state_name(actual[at])
    parts = {"actual": actual, "expected": expected, "low": expected - widths, "high": expected + widths}
    return json.dumps(
        {
            "event": event,
            "time": results.rows.labels[0] if results.rows.labels else str(results.first),
            "machine": results.machine.name or None,
            "severity": alarm.severity or None,
            "kind": alarm.kind,
            "start": timed.start,
            "end": timed.end if event == CLOSED else None,
            "closed_by": alarm.closed_by if event == CLOSED else None,
            "score": _plain(alarm.score),
            "channels": alarm.channels,
        }
        | {
            part: {name: _plain(values[schema.features.index(name)]) for name in alarm.channels}
            for part, values in parts.items()
        }
    )


def _plain(value: float | str) -> float | str | None:
    """JSON has no NaN."""
    return value if isinstance(value, str) else float(f"{value:.12g}") if math.isfinite(value) else None
