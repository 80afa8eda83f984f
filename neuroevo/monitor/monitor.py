"""From blocks of a table to results: reading, gathering and scoring, for a file and a live feed alike."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from neuroevo._runtime.warnings import collected
from neuroevo.detectors.stream import OPENING_ROWS, Scored
from neuroevo.errors import InputError
from neuroevo.monitor.fleet import Detectors, LastRow, Machine, Machines
from neuroevo.monitor.parallel import Troubles
from neuroevo.monitor.sinks import Results, Sink
from neuroevo.tables.findings import Findings
from neuroevo.tables.grid import MOST_FILLED, Moment
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.readings import Reader, Readings
from neuroevo.tables.reshape import Rows, in_time_order
from neuroevo.tables.table import MAX_MACHINES, Block, Table, places_by_code
from neuroevo.tables.timekeeping import CLOCK_JUMP

# A stream that is given many rows at once makes megabytes of room for them, so in a larger fleet none is.
MOST_ROOMY_MACHINES = 64
ONE_ROW, NO_ROWS = np.zeros(1, np.int64), np.zeros(0, np.int64)
FLAGS = np.array([False]), np.array([True])
# Why a line that can be read is not scored.
REPLAYED, UNKNOWN_MACHINE = "replayed", "unknown machine"


class Monitor:
    """A live feed's rows are scored one by one, so that each alarm is told with the row that brought it."""

    def __init__(
        self,
        machines: Machines,
        table: Table,
        options: ReadOptions,
        sinks: Sequence[Sink],
        hindsight: bool = False,
    ) -> None:
        self._machines, self._table, self._sinks, self._hindsight = machines, table, sinks, hindsight
        self._options = options
        self._sample: Block | None = None
        self.reader, self.replayed = self._reader_for(machines.detectors), 0
        self.troubles = Troubles("scored")
        # Of the machines that have had lines here, with how many rows each had seen before.
        self._active: dict[str, tuple[Machine, int]] = {}
        self._findings: dict[str, Findings] = {}
        self._warnings: list[str] = []

    def feed(self, block: Block, is_whole: bool = False, is_last: bool = False) -> None:
        """A ``whole`` table's lines may come in any order. After the ``last``, no row waits for a sensor."""
        readings, times = self.reader.read(block), self.reader.time_reader
        self._sample = block if self._table.is_live and len(block.lines) else self._sample
        if times.spelling:
            self._machines.note_spelling(times.spelling, times.is_guess)
        # A bad line does not show whether there are times. A live feed without a header is answered without.
        if not (self._table.is_live and len(block.lines) and readings.is_bad.all()):
            key = "time" if self.reader.has_times else "row"
            for sink in self._sinks:
                sink.begin(None if self._table.is_live and block.names is None else key)
        with collected(pass_on=False) as self._warnings:
            if self._table.is_live:
                self._take_each_line(readings)
            else:
                for name, lines in self._by_machine(readings):
                    self._take(self._machine(name), lines, is_whole, is_last)
        self._flush()

    def replace(self, detectors: Detectors) -> None:
        """Between two blocks of a live feed. If it is refused, nothing has changed."""
        reader = self._reader_for(detectors)
        if self._sample:
            with collected(pass_on=False):
                reader.match(reader.split_machines(self._sample)[1])
        self._machines.replace(detectors)
        self._table.notation.set_missing([*self._options.missing, *detectors.schema.options.missing])
        self.reader, self.troubles = reader.taking_over(self.reader), Troubles("scored")
        self._active = {
            machine.name: (machine, 0) for machine in self._machines if machine.name in self._active
        }

    def tell_problems(self) -> None:
        self.reader.problems.tell(is_last=False)

    def finish(self, waits_for_sensors: bool) -> None:
        """A row that lacks a sensor is scored as it stands, unless it ``waits_for_sensors`` in a state."""
        for machine, _ in self._active.values():
            if machine.gatherer.is_waiting and waits_for_sensors:
                self.troubles.note(
                    machine.name, ["the last row lacks a sensor, and waits in the state for more lines"]
                )
            elif machine.gatherer.is_waiting:
                with collected(pass_on=False) as self._warnings:
                    self._score(machine, machine.gatherer.finish(), 0)
                    self._note_warnings(machine)
            if findings := self._findings.get(machine.name):
                with collected(pass_on=False) as warnings:
                    findings.tell(machine.gatherer)
                self.troubles.note(machine.name, warnings)
                self._tell_if_unlike_training(machine)
        self._flush()
        # A live feed may end before it has begun.
        if self._sample or not self._table.is_live:
            self.reader.finish()
        self.troubles.tell(bool(self._active) or not self.troubles.failed)

    def end(self) -> None:
        """Gives the sinks the alarms that are still open, with one for each machine that fell silent."""
        machines = [machine for machine, _ in self._active.values()]
        # A file of one machine says nothing about the others in the state.
        if len(machines) > 1:
            machines = [*self._machines]
            latest = max(
                (machine.last for machine in machines), key=lambda last: np.nan_to_num(last.on_the_wall)
            )
            for machine in machines:
                machine.note_silence(latest)
        for machine in machines:
            for sink in self._sinks:
                sink.end(machine)

    def waiting_for_history(self) -> str | None:
        """Of a file, what its start has waited for. Of a live feed, what still waits."""
        waits = (
            machine.stream.waiting_for_history(only_now=self._table.is_live or seen > 0)
            for machine, seen in self._active.values()
        )
        return next(filter(None, waits), None)

    def _reader_for(self, detectors: Detectors) -> Reader:
        return Reader(
            self._table,
            detectors.schema,
            self._options,
            detectors.clock,
            False,
            detectors.by,
            detectors.required,
            spelling=self._machines.spelling,
            units=self._machines.units,
        )

    def _by_machine(self, readings: Readings) -> Iterator[tuple[str, Readings]]:
        """Runs of one machine's lines, which are all good or all bad."""
        codes, spellings = pd.factorize(readings.machines)
        known = [machine.name if (machine := self._machine(name)) else name for name in spellings]
        groups, names = pd.factorize(np.array(known, object))
        for code, places in places_by_code(2 * groups[codes] + readings.is_bad).items():
            yield names[code // 2], readings if len(places) == len(codes) else readings.take(places)

    def _machine(self, name: str) -> Machine | None:
        if known := self._active.get(name):
            return known[0]
        if name in self.troubles.failed or (self._machines.detectors.by and not name):
            return None
        try:
            machine = self._machines.of(name)
        except InputError as error:
            if len(self.troubles.failed) < MAX_MACHINES:
                self.troubles.fail(name, str(error))
            return None
        if machine.name not in self._active:
            self._active[machine.name] = machine, machine.stream.rows_seen
            if not self._table.is_live:
                self._findings[machine.name] = Findings(self._table, machine.schema.features)
        return machine

    def _take_each_line(self, readings: Readings) -> None:
        """Most lines are simply a row, and take a short cut past the gathering."""
        count, times, values = len(readings.lines), readings.times, np.ascontiguousarray(readings.values)
        labels = [""] * count if readings.labels is None else readings.labels.tolist()
        faults = [""] * count if readings.faults is None else readings.faults.tolist()
        for at, (name, line) in enumerate(
            zip(readings.machines.tolist(), readings.lines.tolist(), strict=True)
        ):
            machine, replayed, fault, one = self._machine(name), self.replayed, faults[at], slice(at, at + 1)
            if machine and not fault and machine.gatherer.takes_whole_rows(readings):
                row = Rows(readings.lines[one], labels[one] if times else [], None, values[one])
                self._answer(machine, row, times and machine.stream.corrected_moment(times.at(at)), row.lines)
                self._note_warnings(machine)
            else:
                self._take(machine, readings.take(one))
            fault = fault or (
                UNKNOWN_MACHINE if machine is None else REPLAYED if self.replayed > replayed else ""
            )
            if not fault and times and math.isnan(times.seconds.item(at)):
                self.reader.problems.note(
                    "time", f"line {line} has no time that can be read, so it follows the last"
                )
            for sink in self._sinks:
                sink.after_line(machine, line, labels[at], fault)

    def _take(
        self, machine: Machine | None, lines: Readings, is_whole: bool = False, is_last: bool = False
    ) -> None:
        if machine is None or lines.is_bad[0]:
            self._skip(machine.name if machine else lines.machines[0], lines)
            return
        if lines.times:
            lines = lines._replace(times=machine.stream.corrected(lines.times, lines.tags))
        if is_whole and not machine.gatherer.passes(lines):
            lines = in_time_order(lines)
        self._score(machine, machine.gatherer.add(lines, is_last), min(lines.lines.tolist()))
        self._note_warnings(machine)

    def _note_warnings(self, machine: Machine) -> None:
        for message in self._warnings:
            if message.startswith(CLOCK_JUMP):
                self.reader.problems.note("clock", machine.prefix + message)
            else:
                self.troubles.note(machine.name, [message])
        self._warnings.clear()

    def _answer(self, machine: Machine, row: Rows, time: Moment | None, place: np.ndarray) -> None:
        """What ``score_into`` does, for one live row."""
        stream, first, label = machine.stream, machine.stream.rows_seen, row.labels[0] if row.labels else None
        if answer := stream.score_row(row.values[0], time, label):
            machine.last = _last_row(machine, label, time)
        score, flag = answer or (np.nan, False)
        scored = Scored(np.array([score]), FLAGS[flag], row.values[:0], None, ONE_ROW if answer else NO_ROWS)
        results = Results(machine, row, scored, stream.log.take(), place, first, (0, 0))
        for sink in self._sinks:
            sink.add(results)
        if not answer:
            self._note_late(machine, row.lines.item(), label or "", 1)
        elif stream.rows_seen - self._active[machine.name][1] == OPENING_ROWS // 4:
            self._tell_if_unlike_training(machine)

    def _score(self, machine: Machine, rows: Rows, first_line: int) -> None:
        """Rows that were gathered from several lines stay together in the output, at their ``first_line``."""
        count, gatherer = len(rows.lines), machine.gatherer
        size = 1 if self._table.is_live else self._piece_rows(rows)
        if findings := self._findings.get(machine.name):
            findings.add(rows)
        for start in range(0, count, size):
            piece = rows if count <= size else rows.take(slice(start, start + size))
            places = np.full(len(piece.lines), first_line) if gatherer.merges else piece.lines
            if self._table.is_live:
                self._answer(machine, piece, piece.times and piece.times.at(0), places)
                continue
            scored = score_into(self._sinks, machine, piece, places, self._hindsight)
            if len(scored.order) < len(piece.lines):
                late = np.setdiff1d(np.arange(len(piece.lines)), scored.order, assume_unique=True)
                self._note_late(machine, piece.lines[late[0]], piece.labels[late[0]], len(late))
        if late_lines := gatherer.late:
            self._note_late(machine, late_lines[0].line, late_lines[0].label, len(late_lines))
            for label in dict.fromkeys(stamp.label for stamp in late_lines):
                for sink in self._sinks:
                    sink.skip(machine.name, first_line - 1, label)
            late_lines.clear()

    def _piece_rows(self, rows: Rows) -> int:
        is_large = len(self._machines) > MOST_ROOMY_MACHINES and not self._hindsight and _is_in_order(rows)
        return MOST_FILLED if is_large else max(len(rows.lines), 1)

    def _note_late(self, machine: Machine, line: int, label: str, count: int) -> None:
        self.replayed += count
        why = f"{machine.prefix}{label} is replayed, or earlier than a row already scored"
        if self._table.is_live and machine.gatherer.merges and not self._active[machine.name][1]:
            why += ". Only score can sort lines, as for an export with one sensor after another"
        self.reader.problems.note("late", f"{self._table.unit} {line} was not scored: {why}", count)

    def _tell_if_unlike_training(self, machine: Machine) -> None:
        if finding := machine.stream.unlike_training():
            self.troubles.note(machine.name, [finding])

    def _skip(self, machine: str, readings: Readings) -> None:
        """So that the output keeps in step with a wide table, and a live line gets its answer."""
        if readings.tags is None or self._table.is_live:
            labels = [""] * len(readings.lines) if readings.labels is None else readings.labels.tolist()
            for line, label in zip(readings.lines.tolist(), labels, strict=True):
                for sink in self._sinks:
                    sink.skip(machine, line, label)

    def _flush(self) -> None:
        for sink in self._sinks:
            sink.flush()
        if self._table.is_live:
            self.tell_problems()
            self.reader.time_reader.tell_doubt()
            self.troubles.tell()


def score_into(
    sinks: Sequence[Sink],
    machine: Machine,
    rows: Rows,
    places: np.ndarray,
    hindsight: bool = False,
) -> Scored:
    """Scores a machine's next rows, and gives the sinks the results. ``places`` order them in the output."""
    stream, first = machine.stream, machine.stream.rows_seen
    waits, explain = stream.rows_to_wait(), any(sink.wants_explanation(stream) for sink in sinks)
    scored = stream.score(rows.values, rows.times, rows.labels, explain, hindsight)
    if len(scored.order):
        at = scored.order.item(-1)
        machine.last = _last_row(
            machine, rows.labels[at] if rows.labels else None, rows.times and rows.times.at(at)
        )
    results = Results(machine, rows, scored, stream.log.take(), places, first, waits)
    for sink in sinks:
        sink.add(results)
    return scored


def _last_row(machine: Machine, label: str | None, time: Moment | None) -> LastRow:
    number, clock = machine.stream.rows_seen - 1, machine.stream.clock
    step = clock.step if clock and time and clock.dated == time.dated else 0.0
    label, time = str(number) if label is None else label, time or Moment(number, 0.0, False)
    if not math.isfinite(time.seconds):
        return machine.last._replace(label=label, seconds=machine.last.seconds + step)
    return LastRow(label, time.seconds, time.offset, time.shift, time.dated, step)


def _is_in_order(rows: Rows) -> bool:
    return rows.times is None or not (np.diff(rows.times.seconds) < 0).any()
