"""From blocks of a table to results: reading, gathering and scoring, for a file and a live feed alike."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from neuroevo._runtime.warnings import collected
from neuroevo.detectors.stream import OPENING_ROWS, Scored
from neuroevo.errors import InputError
from neuroevo.monitor.fleet import Machine, Machines
from neuroevo.monitor.parallel import Troubles
from neuroevo.monitor.sinks import Results, Sink
from neuroevo.tables.findings import Findings
from neuroevo.tables.grid import MOST_FILLED
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.readings import Reader, Readings
from neuroevo.tables.reshape import Rows, in_time_order
from neuroevo.tables.table import MAX_MACHINES, Block, Table, places_by_code

# A stream that is given many rows at once makes megabytes of room for them, so in a larger fleet none is.
MOST_ROOMY_MACHINES = 64
ONE_ROW, NO_ROWS = np.zeros(1, np.int64), np.zeros(0, np.int64)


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
        detectors = machines.detectors
        self.reader = Reader(
            table,
            detectors.schema,
            options,
            detectors.clock,
            False,
            detectors.by,
            detectors.required,
            spelling=machines.spelling,
            units=machines.units,
        )
        self.troubles = Troubles("scored")
        # Of the machines that have had lines here, with how many rows each had seen before.
        self._active: dict[str, tuple[Machine, int]] = {}
        self._findings: dict[str, Findings] = {}

    def feed(self, block: Block, is_whole: bool = False, is_last: bool = False) -> None:
        """A ``whole`` table's lines may come in any order. After the ``last``, no row waits for a sensor."""
        readings, times = self.reader.read(block), self.reader.time_reader
        if times.spelling:
            self._machines.note_spelling(times.spelling, times.is_guess)
        # A bad line does not show whether there are times. A live feed without a header is answered without.
        if not (self._table.is_live and len(block.lines) and readings.is_bad.all()):
            key = "time" if self.reader.has_times else "row"
            for sink in self._sinks:
                sink.begin(None if self._table.is_live and block.names is None else key)
        for name, lines in self._by_machine(readings):
            if (machine := self._machine(name)) is None or lines.is_bad[0]:
                self._skip(machine.name if machine else name, lines)
                continue
            if is_whole and not machine.gatherer.passes(lines):
                lines = in_time_order(lines)
            self._score(machine, machine.gatherer.add(lines, is_last), int(lines.lines.min()))
        self._flush()

    def finish(self, waits_for_sensors: bool) -> None:
        """A row that lacks a sensor is scored as it stands, unless it ``waits_for_sensors`` in a state."""
        for machine, _ in self._active.values():
            if machine.gatherer.is_waiting and waits_for_sensors:
                self.troubles.note(
                    machine.name, ["the last row lacks a sensor, and waits in the state for more lines"]
                )
            elif machine.gatherer.is_waiting:
                self._score(machine, machine.gatherer.finish(), 0)
            if findings := self._findings.get(machine.name):
                with collected(pass_on=False) as warnings:
                    findings.tell(machine.gatherer)
                self.troubles.note(machine.name, warnings)
                self._tell_if_unlike_training(machine)
        self._flush()
        self.reader.finish()
        self.troubles.tell(bool(self._active) or not self.troubles.failed)

    def end(self) -> None:
        """Gives the sinks the alarms that are still open."""
        for machine, _ in self._active.values():
            for sink in self._sinks:
                sink.end(machine)

    def waiting_for_history(self) -> str | None:
        """Of a file, what its start has waited for. Of a live feed, what still waits."""
        waits = (
            machine.stream.waiting_for_history(only_now=self._table.is_live or seen > 0)
            for machine, seen in self._active.values()
        )
        return next(filter(None, waits), None)

    def _by_machine(self, readings: Readings) -> Iterator[tuple[str, Readings]]:
        """Runs of one machine's lines, which are all good or all bad."""
        if self._table.is_live:
            for at, name in enumerate(readings.machines.tolist()):
                yield name, readings.take(slice(at, at + 1))
            return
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

    def _score(self, machine: Machine, rows: Rows, first_line: int) -> None:
        """Rows that were gathered from several lines stay together in the output, at their ``first_line``."""
        count, gatherer = len(rows.lines), machine.gatherer
        is_large = len(self._machines) > MOST_ROOMY_MACHINES and not self._hindsight and _is_in_order(rows)
        size = 1 if self._table.is_live else MOST_FILLED if is_large else max(count, 1)
        if findings := self._findings.get(machine.name):
            findings.add(rows)
        with collected(pass_on=False) as warnings:
            for start in range(0, count, size):
                piece = rows if count <= size else rows.take(slice(start, start + size))
                places = np.full(len(piece.lines), first_line) if gatherer.merges else piece.lines
                scored = score_into(self._sinks, machine, piece, places, self._hindsight, self._table.is_live)
                if len(scored.order) < len(piece.lines):
                    late = np.setdiff1d(np.arange(len(piece.lines)), scored.order, assume_unique=True)
                    self._note_late(machine, piece.lines[late[0]], piece.labels[late[0]], len(late))
                elif (
                    self._table.is_live
                    and machine.stream.rows_seen - self._active[machine.name][1] == OPENING_ROWS // 4
                ):
                    self._tell_if_unlike_training(machine)
        self.troubles.note(machine.name, warnings)
        if late_lines := gatherer.late:
            self._note_late(machine, late_lines[0].line, late_lines[0].label, len(late_lines))
            for label in dict.fromkeys(stamp.label for stamp in late_lines):
                for sink in self._sinks:
                    sink.skip(machine.name, first_line - 1, label)
            late_lines.clear()

    def _note_late(self, machine: Machine, line: int, label: str, count: int) -> None:
        why = f"{machine.prefix}{label} is replayed, or earlier than a row already scored"
        if self._table.is_live and not self._active[machine.name][1]:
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
            self.reader.problems.tell()
            self.reader.time_reader.tell_doubt()
            self.troubles.tell()


def score_into(
    sinks: Sequence[Sink],
    machine: Machine,
    rows: Rows,
    places: np.ndarray,
    hindsight: bool = False,
    is_live: bool = False,
) -> Scored:
    """Scores a machine's next rows, and gives the sinks the results. ``places`` order them in the output."""
    stream, first = machine.stream, machine.stream.rows_seen
    if is_live:
        waits, label = (0, 0), rows.labels[0] if rows.labels else None
        answer = stream.score_row(rows.values[0], rows.times and rows.times.first(), label)
        score, flag = answer or (np.nan, False)
        scored = Scored(
            np.array([score]), np.array([flag]), rows.values[:0], None, ONE_ROW if answer else NO_ROWS
        )
    else:
        waits, explain = stream.rows_to_wait(), any(sink.wants_explanation(stream) for sink in sinks)
        scored = stream.score(rows.values, rows.times, rows.labels, explain, hindsight)
    results = Results(machine, rows, scored, stream.log.take(), places, first, waits)
    for sink in sinks:
        sink.add(results)
    return scored


def _is_in_order(rows: Rows) -> bool:
    return rows.times is None or not (np.diff(rows.times.seconds) < 0).any()
