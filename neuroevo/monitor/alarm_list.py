"""The CSV file of ``--alarms``. Users add their verdicts to it, and nothing here writes over those."""

import csv
import errno
import io
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa

from neuroevo._runtime.atomic import is_device
from neuroevo._runtime.warnings import collected
from neuroevo.detectors.alarms.episodes import ACCEPTED, RECOVERED, TimedAlarm
from neuroevo.errors import InputError
from neuroevo.monitor.fleet import Machine
from neuroevo.monitor.sinks import MACHINE, Results, Sink, as_text, csv_writer
from neuroevo.tables.names import folded
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.read import open_table
from neuroevo.tables.table import TEXT, cell_texts
from neuroevo.tables.times import TimeReader

COLUMNS = ("start", "end", "rows", "peak", "score", "channels", "kind", "severity", "open", "closed_by")
# A replay repeats only the latest alarms.
MOST_REMEMBERED = 10_000
Line = dict[str, str]


def line_of(machine: str, timed: TimedAlarm) -> Line:
    alarm = timed.alarm
    cells = (
        *map(as_text, (timed.start, timed.end)),
        str(timed.rows),
        as_text(timed.peak),
        "" if math.isnan(alarm.score) else str(alarm.score),
        # Each name is guarded, because a spreadsheet set to semicolons would split the list.
        "; ".join(map(as_text, alarm.channels)),
        alarm.kind,
        alarm.severity,
        str(int(alarm.is_open)),
        alarm.closed_by or "",
    )
    return {MACHINE: as_text(machine), **dict(zip(COLUMNS, cells, strict=True))}


def _columns(names_machines: bool) -> list[str]:
    return [MACHINE, *COLUMNS] if names_machines else [*COLUMNS]


class AlarmsSink(Sink):
    """A line for each alarm as it closes, and at the end for each that is open."""

    def __init__(self, file: TextIO, names_machines: bool) -> None:
        self._writer, self._columns = csv_writer(file), _columns(names_machines)
        self._writer.writerow(self._columns)

    def add(self, results: Results) -> None:
        self._write(results.machine.name, results.closed)

    def end(self, machine: Machine) -> None:
        self._write(machine.name, machine.stream.log.take() + machine.open_alarms())

    def _write(self, machine: str, alarms: list[TimedAlarm]) -> None:
        self._writer.writerows(map(line_of(machine, timed).get, self._columns) for timed in alarms)


def carry_over(path: Path, new: TextIO, out: TextIO, keeps_all: bool) -> None:
    """Writes the ``new`` list to ``out``, with what users have added to the one at ``path``.

    An earlier alarm that is not listed again stays if it has a user's cell, or with ``keeps_all``.
    """
    reader, (names, earlier) = csv.DictReader(new), _read(path)
    columns = list(reader.fieldnames or ())
    added = [name for name in names if name not in (MACHINE, *COLUMNS)]
    earlier = [line for line in earlier if keeps_all or any(line[name] for name in added)]
    lines: Iterable[Line] = reader
    if earlier:
        lines = [*reader]
        by_start: dict[tuple[str, float | str], list[Line]] = {}
        for line, key in zip(lines, _keys(lines), strict=True):
            by_start.setdefault(key, []).append(line)
        left = []
        for line, key in zip(earlier, _keys(earlier), strict=True):
            # Alarms may begin together, and one that was open may have gained channels since.
            first = line.get("channels", "").split(";")[0]
            alike = [
                found
                for found in by_start.get(key, ())
                if first in found["channels"].split("; ") or not first
            ]
            if alike:
                by_start[key].remove(alike[0])
                alike[0].update({name: line[name] for name in added})
            else:
                left.append(line)
        lines = [*left, *lines]
    if MACHINE in names and MACHINE not in columns and earlier:
        columns.insert(0, MACHINE)
    writer = csv.DictWriter(out, [*columns, *added], extrasaction="ignore", lineterminator="\n")
    writer.writerow({name: as_text(name) for name in writer.fieldnames})
    writer.writerows({name: as_text(cell) for name, cell in line.items()} for line in lines)


def _read(path: Path) -> tuple[list[str], list[Line]]:
    """However a spreadsheet has saved it. A file that is no list of alarms has nothing to keep."""
    try:
        with collected(pass_on=False), open_table(path, ReadOptions()) as table:
            block = table.whole()
        for line, why in block.faults.items():
            raise InputError(f"{path}: line {line}: {why}")
    except InputError as error:
        lines = path.read_bytes().replace(b"\0", b"").lower().strip().splitlines()
        if len(lines) > 1 and any(b"verdict" in line for line in lines):
            raise InputError(f"--alarms would write over verdicts that cannot be read: {error}") from error
        return [], []
    names = [
        name.casefold() if name.casefold() in (MACHINE, *COLUMNS) else name for name in block.column_names
    ]
    if "start" not in names:
        return [], []
    return names, [
        dict(zip(names, cells, strict=True)) for cells in zip(*map(cell_texts, block.columns), strict=True)
    ]


def _keys(lines: list[Line]) -> Iterator[tuple[str, float | str]]:
    """A spreadsheet spells dates in its own way."""
    starts = [line["start"] for line in lines]
    seconds = TimeReader(Notation()).read(pa.array(starts, TEXT)).seconds if lines else np.empty(0)
    for line, start, time in zip(lines, starts, seconds.tolist(), strict=True):
        yield folded(line.get(MACHINE, "")), time if math.isfinite(time) else start


class GrowingList:
    """For ``watch``, which only adds whole lines. It opens the file for each, as users may replace it."""

    def __init__(self, path: Path, names_machines: bool) -> None:
        self._path, self._columns = path, _columns(names_machines)
        self._recent: deque[bytes] = deque(maxlen=MOST_REMEMBERED)
        self._unwritten: deque[Line] = deque(maxlen=MOST_REMEMBERED)
        self._has_header = False
        if path.is_file() and (content := path.read_bytes()):
            layout, (before, newline, last) = (
                self._layout(content.partition(b"\n")[0]),
                content.rpartition(b"\n"),
            )
            if newline and last and self._is_torn(last, *layout):
                os.truncate(path, len(content := before + newline))
            self._recent.extend(line + b"\n" for line in content.splitlines())
        self._append(None)

    def add(self, machine: str, timed: TimedAlarm) -> None:
        self._unwritten.append(line_of(machine, timed))

    def write(self) -> None:
        """What cannot be written waits for the next call."""
        while self._unwritten:
            self._append(self._unwritten[0])
            self._unwritten.popleft()

    def _is_torn(self, last: bytes, names: list[str], separator: str) -> bool:
        """By a power cut or a full disk. A user's editor only leaves out the line's end."""
        row = next(csv.reader([last.decode(errors="replace")], delimiter=separator))
        cells = dict(zip(names, row, strict=False))
        if cells.get("open") != "0":
            return cells.get("open") != "1"
        return cells.get("closed_by", ACCEPTED) not in (RECOVERED, ACCEPTED) and len(cells) <= len(
            self._columns
        )

    def _append(self, line: Mapping[str, str] | None) -> None:
        is_file = not is_device(self._path)
        with self._path.open("a+b" if is_file else "ab", buffering=0) as file:
            names, separator, start, size = (
                self._columns,
                ",",
                b"",
                file.seek(0, os.SEEK_END) if is_file else 0,
            )
            if size:
                file.seek(size - 1)
                start = b"" if file.read(1) == b"\n" else b"\n"
                file.seek(0)
                names, separator = self._layout(file.read(65_536).partition(b"\n")[0])
            elif is_file or not self._has_header:
                start, self._has_header = _encoded(names, separator), True
            text = _encoded([line.get(name, "") for name in names], separator) if line else b""
            text = b"" if text in self._recent else text
            if (content := start + text) and file.write(content) != len(content):
                file.truncate(size)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._path))
            if text and is_file:
                os.fsync(file.fileno())
                self._recent.append(text)

    def _layout(self, header: bytes) -> tuple[list[str], str]:
        """An earlier release had fewer columns, and a user may have added some."""
        text = header.decode("utf-8-sig", "replace").strip()
        separator = max(",;\t", key=text.count)
        names = [name.strip().casefold() for name in next(csv.reader([text], delimiter=separator))]
        if not {"start", "end", "kind"} <= set(names) or (MACHINE in names) != (MACHINE in self._columns):
            raise InputError(f"--alarms {self._path} exists, and is not a list of alarms to add to")
        return names, separator


def _encoded(cells: Iterable[str], separator: str) -> bytes:
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerow(cells)
    return text.getvalue().encode(errors="backslashreplace")
