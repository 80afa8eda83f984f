"""A list of incidents, by their times or their row numbers, as rows of a table."""

import math
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from neuroevo._runtime.warnings import collected, warn
from neuroevo.errors import InputError
from neuroevo.tables.dates import take_apart
from neuroevo.tables.grid import DAY, Clock, Times
from neuroevo.tables.lines import READ_BYTES
from neuroevo.tables.names import Roster, find_columns
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.read import open_table
from neuroevo.tables.table import TEXT, Block, Table, cell_texts, naming
from neuroevo.tables.times import TimeReader

MOST_INCIDENTS = 100_000
# Between false and real, which is the order in which overlapping verdicts win.
PLANNED = 0.5
VERDICTS = {
    **dict.fromkeys(("real", "true", "yes", "y", "1", "1.0", "1,0", "incident", "fault", "anomaly"), 1.0),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "0,0", "normal"), 0.0),
    # A spreadsheet takes false for a truth value, and saves it in its own language.
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar", "falskt", "falsk", "usann", "fałsz", "ложь"), 0.0),
    "planned": PLANNED,
    **dict.fromkeys(("unknown", "unsure"), np.nan),
}
# The report's column that has each alarm's times as text, which a spreadsheet leaves alone.
REPORTED = "reported"
WRAPPED = re.compile(rb'(\xef\xbb\xbf)?"(machine,)?start,end,verdict')
CLOCK = re.compile(r"\d\d?(:\d\d){1,2}([.,]\d+)?")


class Span(NamedTuple):
    start: str
    end: str
    verdict: float = 1.0
    machine: str = ""


def read_incidents(
    path: Path,
    options: ReadOptions,
    needs_verdicts: bool = False,
    by: str | None = None,
    needs_owners: bool = True,
    fleet: Roster | None = None,
) -> list[Span]:
    """The columns ``start`` and any ``end`` and ``verdict``. With no header, the first two.

    For a fleet, the column ``by`` or ``machine`` says whose each is, or else one with the ``fleet``'s names.
    """
    table, block = _opened(path, options)
    with naming(path):
        names = [name.casefold() for name in block.names or ()]
        wanted = ["start", "end"] if "end" in names else ["start"]
        places = find_columns(block.names, wanted) if block.names else range(len(block.columns))[:2]
        owners = [names.index(name) for name in (by.casefold(), "machine") if name in names] if by else []
        if fleet and not owners:
            others = [at for at in range(len(block.columns)) if at not in places]
            owners = [at for at in others if any(map(fleet.find, cell_texts(block.columns[at])))]
        if by and needs_owners and not owners:
            raise InputError("there is no column 'machine': add one that says whose each line is")
        if needs_verdicts and "verdict" not in names:
            raise InputError(
                "there is no column 'verdict': add one that says real, false or planned for each alarm"
            )
        starts, ends = (cell_texts(block.columns[at]) for at in (places[0], places[-1]))
        if REPORTED in names:
            _restore_times(starts, ends, cell_texts(block.columns[names.index(REPORTED)]))
        verdicts = _verdicts(table, block) if "verdict" in names else [1.0] * len(starts)
        machines = cell_texts(block.columns[owners[0]]) if owners else [""] * len(starts)
    return [*map(Span, starts, ends, verdicts, machines)]


def _opened(path: Path, options: ReadOptions) -> tuple[Table, Block]:
    """The user's ``options`` are for the readings. They count only if the list cannot be read without."""
    given = ReadOptions(options.sep, options.decimal, options.encoding)
    if not path.is_file():
        return _whole(path, given)
    with path.open("rb") as file:
        head = file.read(READ_BYTES)
    is_utf8 = "\ufffd" not in head.decode(errors="replace")[:-1]
    encoding = None if is_utf8 or head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else options.encoding
    with suppress(InputError), collected(pass_on=False), TemporaryDirectory() as folder:
        source = _unwrapped(path, Path(folder)) if WRAPPED.match(head) else path
        table, block = _whole(source, ReadOptions(encoding=encoding))
        if "start" in map(str.casefold, block.names or ()):
            return table, block
    return _whole(path, given)


def _whole(path: Path, options: ReadOptions) -> tuple[Table, Block]:
    with open_table(path, options) as table, naming(path):
        if table.least_rows() > MOST_INCIDENTS or len((block := table.whole()).lines) > MOST_INCIDENTS:
            raise InputError(f"the limit is {MOST_INCIDENTS:,} incidents")
        for line, why in block.faults.items():
            raise InputError(f"{table.unit} {line}: {why}")
    return table, block


def _unwrapped(path: Path, folder: Path) -> Path:
    """A spreadsheet that splits at semicolons shows each of our lines as one cell, and may save it so."""
    lines = (re.sub(rb'^(\xef\xbb\xbf)?"(.*)"$', rb"\2", line) for line in path.read_bytes().splitlines())
    (copy := folder / path.name).write_bytes(b"\n".join(lines).replace(b'""', b'"'))
    return copy


def _restore_times(starts: np.ndarray, ends: np.ndarray, reports: np.ndarray) -> None:
    """Undoes what a spreadsheet did to the report's times, and keeps those that a person changed."""
    for at, report in enumerate(reports):
        if found := re.fullmatch("from (.+) until (.+)", report):
            for cells, exact in zip((starts, ends), found.groups(), strict=True):
                cells[at] = exact if _shows(cells[at], exact) else cells[at]


def _shows(cell: str, exact: str) -> bool:
    """Whether a cell is the same time in a spreadsheet's format: 1.7E+12, 3/16/24 6:40 PM, or 40:17.5."""
    if re.fullmatch(r"\d[.,]?\d*E\+\d+", cell, re.IGNORECASE) and exact.replace(".", "", 1).isdigit():
        return math.isclose(float(cell.replace(",", ".")), float(exact), rel_tol=1e-2)
    if not ((shown := CLOCK.search(cell)) and (true := CLOCK.search(exact))):
        return False
    parts, (hour, minute, second, *_) = _numbers(shown.group()), (*_numbers(true.group()), 0.0)
    if re.fullmatch(r"\d\d:\d\d[.,]\d", cell):
        return parts[0] == minute and abs(parts[1] - second) < 0.1
    if re.search(r"[ap]m\b", cell, re.IGNORECASE):
        parts[0] = parts[0] % 12 + 12 * ("p" in cell[shown.end() :].lower())
    is_same_clock = parts[:2] == [hour, minute] and all(abs(own - second) < 1 for own in parts[2:])
    # In any order, and with or without the century.
    days = [
        sorted(int(own) % 100 for own in re.findall(r"\d+", time.string[: time.start()]))
        for time in (shown, true)
    ]
    return is_same_clock and days[0] == days[1]


def _numbers(clock: str) -> list[float]:
    return [float(part.replace(",", ".")) for part in clock.split(":")]


def _verdicts(table: Table, block: Block) -> list[float]:
    (at,) = find_columns(block.column_names, ["verdict"])
    words = [cell.casefold().removesuffix(" alarm") for cell in cell_texts(block.columns[at])]
    for line, word in zip(block.lines, words, strict=True):
        if word not in VERDICTS and not table.notation.is_missing(word):
            raise InputError(
                f"{table.unit} {line}: a verdict must be real, false, planned or empty, not {word[:60]!r}"
            )
    return [VERDICTS.get(word, np.nan) for word in words]


def labels_from(spans: Sequence[Span], times: Times | None, rows: int) -> np.ndarray:
    """1, 0, PLANNED or NaN for each row."""
    labels, found = np.full(rows, np.nan), incident_rows([span[:2] for span in spans], times, rows)
    for span, places in zip(spans, found, strict=True):
        labels[places] = np.fmax(labels[places], span.verdict)
    if outside := [span for span, places in zip(spans, found, strict=True) if not len(places)]:
        warn(f"{len(outside)} of the incidents lie outside the rows, such as {outside[0][0]}")
    return labels


def as_verdicts(labels: np.ndarray | None) -> np.ndarray | None:
    """As a detector takes them."""
    if labels is None or not (labels == PLANNED).any():
        return labels
    return np.where(labels == PLANNED, "planned", labels.astype(object))


def ends_of(spans: Sequence[tuple[str, str]]) -> tuple[list[str], pa.Array, Notation]:
    """Each start and then its end, which is the start again if it is missing: as texts, and ready to read."""
    notation = Notation()
    texts = [
        text.strip() for start, end in spans for text in (start, start if notation.is_missing(end) else end)
    ]
    notation.learn([cells := pa.array(texts, TEXT)])
    return texts, cells, notation


def incident_rows(spans: Sequence[tuple[str, str]], times: Times | None, rows: int) -> list[np.ndarray]:
    """The rows of each incident, both ends included. They may be none."""
    if not spans:
        return []
    texts, cells, notation = ends_of(spans)
    # Numbers are a sheet's dates only if they lie beyond the last row.
    is_serial = bool(times and times.dated) and not (notation.read(cells).values < rows).any()
    clock = Clock(1.0, is_serial, "")
    is_month_first = bool(times and times.spelling.startswith("%m"))
    readings = [
        TimeReader(notation, clock, day_first).read(cells)
        for day_first in (not is_month_first, is_month_first)
    ]
    if readings[0].dated and not (times and times.dated):
        raise InputError("the incidents are given by dates, and the rows have none: give row numbers, from 0")
    if times is None or times.dated != readings[0].dated:
        axis = np.arange(rows, dtype=float)
    elif any(take_apart(cells).zones):
        axis = times.seconds
    else:
        axis = times.seconds + times.offsets
    # Day first or month first: whichever falls among the rows.
    low, high = np.nanmin(axis) - DAY * readings[0].dated, np.nanmax(axis)
    ends = max(
        (reading.seconds for reading in readings),
        key=lambda seconds: (np.isfinite(seconds).sum(), ((seconds >= low) & (seconds <= high)).sum()),
    )
    if np.isnan(ends).any():
        raise InputError(f"an incident's time cannot be read: {texts[np.isnan(ends).argmax()][:60]!r}")
    # An end that is a date alone takes in its whole day.
    is_day = [
        readings[0].dated and ":" not in text and not text.replace(".", "", 1).isdigit()
        for text in texts[1::2]
    ]
    starts, stops = ends[::2], ends[1::2] + (DAY - 1e-3) * np.array(is_day)
    if (stops < starts).any():
        raise InputError(
            "an incident ends before it starts: {} to {}".format(*spans[(stops < starts).argmax()])
        )
    order = np.argsort(axis, kind="stable")
    firsts, lasts = axis[order].searchsorted(starts), axis[order].searchsorted(stops, "right")
    # An incident that falls between two rows belongs to the next.
    return [order[first : max(last, first + (first > 0))] for first, last in zip(firsts, lasts, strict=True)]
