"""One frame of results, and the sinks for scores, explanations and the report."""

import csv
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from neuroevo._runtime.atomic import is_device, replacing
from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.detectors.stream import Scored, Stream
from neuroevo.monitor.fleet import Machine
from neuroevo.reporting.html_report import Report
from neuroevo.reporting.traces import Trace
from neuroevo.tables.reshape import Rows

SCORE_COLUMNS = ("score", "alarm")
EXPLANATION_PARTS = ("share", "expected", "low", "high", "reason")
# In a fleet's files, this comes before the others.
MACHINE = "machine"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
FORMULA_LINE = re.compile(r"(?m)^[-=+@\t\r]")
SIGNED_NUMBER = re.compile(r"[-+][\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


class Results(NamedTuple):
    """Of some of one machine's rows."""

    machine: Machine
    rows: Rows
    scored: Scored
    closed: list[TimedAlarm]  # the alarms that they closed
    places: np.ndarray  # each row's in the output, among those of every machine
    first: int  # how many rows the machine had before
    waits: tuple[int, int]  # the stream's ``rows_to_wait`` before them


class Sink:
    """Takes results, a block of the table at a time. It overrides the steps that it needs."""

    def wants_explanation(self, stream: Stream) -> bool:
        return False

    def begin(self, key: str | None) -> None:
        """Before each block's results. ``key`` is what they go by, time or row, or None for no header."""

    def add(self, results: Results) -> None:
        raise NotImplementedError

    def skip(self, machine: str, place: int, label: str) -> None:
        """For a line that gets no score."""

    def after_line(self, machine: Machine | None, line: int, label: str, fault: str) -> None:
        """After the results of each line of a live feed. A ``fault`` says why it gave no reading."""

    def flush(self) -> None:
        """After each block's results."""

    def end(self, machine: Machine) -> None:
        """After a machine's last rows."""


class ScoresSink(Sink):
    """A CSV line for each row. With ``channels``, each has its explanation too."""

    def __init__(self, file: TextIO, names_machines: bool, channels: Sequence[str] = ()) -> None:
        self._file, self._writer, self._channels = file, csv_writer(file), channels
        self._names_machines, self._has_begun = names_machines, False
        self._places: list[int] = []
        self._lines: list[Sequence[Any]] = []

    def wants_explanation(self, stream: Stream) -> bool:
        return bool(self._channels)

    def begin(self, key: str | None) -> None:
        if key and not self._has_begun:
            explained = [as_text(f"{name} {part}") for name in self._channels for part in EXPLANATION_PARTS]
            self._writer.writerow([*self._key(MACHINE), key, *SCORE_COLUMNS, *explained])
            self._file.flush()
        self._has_begun = True

    def add(self, results: Results) -> None:
        rows, scored, count = results.rows, results.scored, len(results.places)
        labels = as_texts(rows.labels) if rows.labels else range(results.first, results.first + count)
        # With every digit, so that a score reads back as the same number.
        scores = [score if score == score else "" for score in scored.scores.tolist()]
        flags: list[Any] = scored.flags.view(np.int8).tolist()
        if len(scored.order) < count:
            for late in set(range(count)).difference(scored.order.tolist()):
                flags[late] = ""
        machine = map(repeat, self._key(results.machine.name))
        self._places += results.places.tolist()
        self._lines += zip(*machine, labels, scores, flags, *self._explanations(results), strict=False)

    def skip(self, machine: str, place: int, label: str) -> None:
        blanks = [""] * (len(SCORE_COLUMNS) + len(EXPLANATION_PARTS) * len(self._channels))
        self._places.append(place)
        self._lines.append([*self._key(machine), as_text(label), *blanks])

    def flush(self) -> None:
        if self._has_begun:
            self._writer.writerows(
                map(itemgetter(1), sorted(zip(self._places, self._lines, strict=True), key=itemgetter(0)))
            )
            self._places, self._lines = [], []
            self._file.flush()

    def _key(self, machine: str) -> list[str]:
        return [as_text(machine)] if self._names_machines else []

    def _explanations(self, results: Results) -> Iterator[Any]:
        if not self._channels or results.scored.explanation is None:
            return
        parts, features = (
            results.scored.explanation.parts(results.scored.contributions),
            results.machine.schema.features,
        )
        for name in self._channels:
            for part in EXPLANATION_PARTS:
                yield (
                    map(_cell, parts[part][:, features.index(name)].tolist())
                    if name in features
                    else repeat("")
                )


class ReportSink(Sink):
    """Fills a report, which also counts what was scored."""

    def __init__(self, report: Report) -> None:
        self._report, self._traces = report, dict[str, Trace]()
        self.open_alarms = 0

    def wants_explanation(self, stream: Stream) -> bool:
        return self._report.spool is not None and stream.explains

    def add(self, results: Results) -> None:
        machine, stream = results.machine, results.machine.stream
        if (trace := self._traces.get(machine.name)) is None:
            trace = Trace(machine.name, machine.schema, stream, machine.describe(), self._report.spool)
            self._traces[machine.name] = trace
            self._report.traces.append(trace)
        trace.add(results.rows, results.scored, results.first, results.waits)
        trace.add_alarms(results.closed, trace.rows - stream.rows_seen)

    def end(self, machine: Machine) -> None:
        if trace := self._traces.get(machine.name):
            trace.add_alarms(alarms := machine.open_alarms(), trace.rows - machine.stream.rows_seen)
            self.open_alarms += len(alarms)


@contextmanager
def text_output(path: Path) -> Iterator[TextIO]:
    """A file that replaces ``path`` only if the block ends well. ``-`` is standard output."""
    if str(path) == "-":
        yield sys.stdout
        sys.stdout.flush()
    elif is_device(path):
        with path.open("a", encoding="utf-8", newline="") as file:
            yield file
    else:
        with replacing(path) as content:
            text = io.TextIOWrapper(content, "utf-8", "backslashreplace", newline="")
            yield text
            text.detach()


def csv_writer(file: TextIO) -> Any:
    return csv.writer(file, lineterminator="\n")


def as_texts(cells: list[str]) -> list[str]:
    return [*map(as_text, cells)] if FORMULA_LINE.search("\n".join(cells)) else cells


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) and not SIGNED_NUMBER.fullmatch(cell) else cell


def _cell(part: float | str) -> str:
    if isinstance(part, str):
        # A reason holds channels' names, and a spreadsheet set to semicolons could split it before one.
        return part.replace(";", ",")
    return f"{part:.10g}" if part == part else ""
