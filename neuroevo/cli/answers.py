"""Answering live lines, each through its own machine's stream."""

import sys
from collections.abc import Iterable
from typing import TextIO

from neuroevo._runtime.warnings import warn
from neuroevo.cli.console import tell
from neuroevo.cli.events import CLOSED, OPENED, Changes, event_line
from neuroevo.cli.opening import Streams
from neuroevo.cli.outputs import as_text, csv_writer, score_text
from neuroevo.cli.results import MACHINE, SCORE_COLUMNS, alarm_row
from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.detectors.stream import OPENING_ROWS
from neuroevo.errors import InputError
from neuroevo.tables.header import cell_text
from neuroevo.tables.live import Header, Line
from neuroevo.tables.live_rows import BadLine, LiveRows, Reading
from neuroevo.tables.names import find_columns
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.widening import Trained

MOST_LAYOUTS = 1000


class _Machine:
    def __init__(self, name: str, streams: Streams, options: ReadOptions) -> None:
        detector, self.stream = streams.detectors.find(name)[1], streams.of(name)
        self.name, self.columns, self.first = name, detector.input_columns(), self.stream.rows_seen
        trained, reads_times = Trained(self.columns, detector.input_clock()), self.stream.spelling is not None
        self.rows = LiveRows(trained, options, streams.detectors.by, reads_times)
        self.changes = Changes(self.stream.log.still_open())
        self.keys, self.prefix = [as_text(name)] * bool(name), f"machine {name!r}: " * bool(name)
        self.is_stopped = False


class Answers:
    """Scores go to standard output, or with ``events`` the changes in alarms do."""

    def __init__(self, streams: Streams, options: ReadOptions, alarms: TextIO | None, events: bool) -> None:
        self._streams, self._options, self._alarms, self._events = streams, options, alarms, events
        self._by, self._writer = streams.detectors.by, csv_writer(sys.stdout)
        self._machines: dict[str, _Machine] = {}
        self._places: dict[tuple[str, ...], int] = {}

    def to(self, line: Header | Line) -> None:
        if isinstance(line, Header):
            self._answer([MACHINE] * bool(self._by) + [line.key, *SCORE_COLUMNS])
        elif machine := self._machine_of(line):
            self._take(machine, line.number, machine.rows.add(line))

    def to_the_rest(self) -> None:
        """Rows that were still waiting for a sensor when the input ended."""
        for machine in self._machines.values():
            self._take(machine, 0, machine.rows.rest())

    def record_open_alarms(self) -> None:
        for machine in self._machines.values():
            self._record(machine, machine.stream.log.take_with_open())

    def _machine_of(self, line: Line) -> _Machine | None:
        """None for a line that has been answered as bad."""
        try:
            if line.problem:
                raise InputError(line.problem)
            name = cell_text(line.cells[self._place(line.names, self._by)]) if self._by else ""
            if self._by and not name:
                raise InputError("it names no machine")
        except InputError as error:
            self._skip([""] * bool(self._by), line.number, None, str(error))
            return None
        try:
            known = name if name in self._machines else self._streams.detectors.find(name)[0]
            if (machine := self._machines.get(known)) is None:
                machine = self._machines[known] = _Machine(known, self._streams, self._options)
            if not machine.is_stopped:
                return machine
        except InputError as error:
            if not self._by:
                raise
            warn(f"not scored: machine {name[:60]!r}: {error}")
        self._answer([as_text(name), "", "", ""])
        return None

    def _place(self, names: tuple[str, ...], by: str) -> int:
        if (place := self._places.get(names)) is None:
            if len(self._places) >= MOST_LAYOUTS:
                self._places.clear()
            place = self._places[names] = find_columns(names, [by])[0]
        return place

    def _take(self, machine: _Machine, number: int, readings: Iterable[Reading]) -> None:
        try:
            for reading in readings:
                self._judge(machine, reading)
        except BadLine as error:
            self._skip(machine.keys, number, error.label, f"{machine.prefix}{error}")
        except InputError as error:
            if not self._by:
                raise
            machine.is_stopped = True
            self._skip(machine.keys, number, None, f"{machine.prefix}{error}. Nor will its later lines be")

    def _judge(self, machine: _Machine, reading: Reading) -> None:
        stream, label = machine.stream, reading.label
        key = str(stream.rows_seen) if label is None else label
        if (judged := stream.score_row(reading.values, reading.time, label)) is None:
            why = f"{machine.prefix}{label} is replayed, or earlier than a line already scored"
            return self._skip(machine.keys, reading.line, label, why)
        if stream.rows_seen - machine.first == OPENING_ROWS // 4 and (finding := stream.unlike_training()):
            warn(f"{machine.prefix}{finding}")
        if alarms := stream.log.take_with_open():
            self._record(machine, [timed for timed in alarms if not timed.alarm.is_open])
            for event, timed in machine.changes.since(alarms):
                self._tell(machine, event, timed, key, reading)
        if not self._events:
            self._answer([*machine.keys, as_text(key), score_text(judged[0]), int(judged[1])])

    def _tell(self, machine: _Machine, event: str, timed: TimedAlarm, time: str, reading: Reading) -> None:
        if self._events:
            columns, actual = machine.columns, reading.values.tolist()
            if (at := columns.context_at) is not None and actual[at] == actual[at]:
                actual[at] = columns.state_name(actual[at])
            expectation = machine.stream.expectation(reading.values)
            # One write, so that a kill cannot leave half a line.
            sys.stdout.write(
                event_line(event, machine.name, time, timed, actual, expectation, columns.features) + "\n"
            )
            sys.stdout.flush()
        elif event != CLOSED and timed.alarm.is_open:
            alarm = timed.alarm
            what = f"{alarm.kind}" + f" in {', '.join(alarm.channels)}" * bool(alarm.channels)
            tell(
                f"{machine.prefix}alarm since {timed.start}: {what}"
                + f", now {alarm.severity}" * (event != OPENED)
            )

    def _record(self, machine: _Machine, alarms: list[TimedAlarm]) -> None:
        if self._alarms and alarms:
            csv_writer(self._alarms).writerows(alarm_row(machine.name, timed) for timed in alarms)
            self._alarms.flush()

    def _skip(self, keys: list[str], number: int, label: str | None, why: str) -> None:
        tell(f"warning: line {number} was not scored: {why}")
        self._answer([*keys, as_text(label or ""), "", ""])

    def _answer(self, cells: list[object] | list[str]) -> None:
        if not self._events:
            self._writer.writerow(cells)
            sys.stdout.flush()
