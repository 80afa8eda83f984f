"""Splitting lines into cells, and telling the rows of data from what else stands among them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.layout import ANNOTATIONS, Layout, Row, filled_width, header_names, is_comment, is_units
from neuroevo.tables.names import MAX_COLUMNS
from neuroevo.tables.numbers import Notation, to_numpy
from neuroevo.tables.table import TEXT, Block, first_and_more

TOTALS = re.compile(r"(grand |sub)?(totals?|sum|summe|average|mean)\W*", re.IGNORECASE)
# WinCC notes that it has stopped, and counts its lines.
LOGGER_NOTE = re.compile(r"\$RT_\w+\$")
# How the first cell of a row that may not be data begins.
ODD_START = r"(?i)^(#|$|\$RT_|grand|sub|total|sum|average|mean)"
# Each of InfluxDB's tables has a header with these after its first cell, and columns about the query.
INFLUX_HEADER, BOOKKEEPING = (
    ("result", "table"),
    frozenset({"Unnamed: 0", "result", "table", "_start", "_stop"}),
)


class Split(NamedTuple):
    """Rows as columns of one width. Short rows end in nulls, and long ones are kept whole beside them."""

    lines: np.ndarray
    columns: list[pa.Array]
    long_rows: dict[int, list[str]]

    def cells(self, row: int) -> list[str]:
        cells = self.long_rows.get(row) or [column[row].as_py() for column in self.columns]
        return [cell for cell in cells if cell is not None]


def split(first: int, text: str, separator: str, width: int, is_live: bool) -> Split:
    """``text`` is whole lines, from the line ``first`` on. In a live feed, no cell runs past its line."""
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$| +(?= )", "", text)
    elif not separator.isascii():
        text, separator = text.replace(separator, "\x1f"), "\x1f"
    if '"' in text and separator != " ":
        text = re.sub(f'(?m)(^|{re.escape(separator)}) +"', r'\1"', text)
    columns, long_rows = _columns(text, separator, width)
    lines = first + np.arange(len(columns[0]))
    count = text.count("\n") if '"' in text else len(lines)
    if len(lines) < count and is_live:
        parts = [_columns(f"{line}\n", separator, width) for line in text.split("\n")[:-1]]
        columns = [pa.concat_arrays([part[at] for part, _ in parts]) for at in range(width)]
        lines, long_rows = (
            first + np.arange(count),
            {at: rows[0] for at, (_, rows) in enumerate(parts) if rows},
        )
    elif len(lines) < count:
        lines = _lines_of_quoted_rows(Split(lines, columns, long_rows), separator)
    long_rows = {row: [cell.strip() for cell in cells] for row, cells in long_rows.items()}
    return Split(lines, [*map(_trimmed, columns)], long_rows)


def rows_of(first: int, text: str, separator: str, is_live: bool) -> list[Row]:
    """A few lines, each with as many cells as it has."""
    found = split(first, text, separator, 1, is_live)
    return [(line, found.cells(row)) for row, line in enumerate(found.lines.tolist())]


def _columns(text: str, separator: str, width: int) -> tuple[list[pa.Array], dict[int, list[str]]]:
    """pyarrow reads rows of one width, so it is asked again for each other width that it meets."""
    others: dict[int, dict[int, str]] = {}

    def set_aside(row: csv.InvalidRow) -> str:
        others.setdefault(row.actual_columns, {})[row.number - 1] = row.text
        return "skip"

    def parsed(text: str, count: int) -> list[pa.Array]:
        names, content = [*map(str, range(count))], text.encode()
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False),
        )
        return [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
        ]

    columns = parsed(text, width)
    if not others:
        return columns, {}
    places = [row for rows in others.values() for row in rows]
    usual = np.delete(np.arange(len(columns[0]) + len(places)), places)
    parts, long_rows = [columns], dict[int, list[str]]()
    for count, rows in others.items():
        if count > MAX_COLUMNS:
            # Too many to make a column of each. The row is refused, so its quotes do not matter.
            long_rows |= {row: line.split(separator) for row, line in rows.items()}
            part = []
        else:
            part = parsed("\n".join(rows.values()) + "\n", count)
        if len(part) > width:
            cells = zip(*(column.to_pylist() for column in part), strict=True)
            long_rows |= dict(zip(rows, map(list, cells), strict=True))
        parts.append(part[:width] + [pa.nulls(len(rows), TEXT)] * (width - len(part)))
    order = np.argsort(np.append(usual, places))
    return [pa.concat_arrays(cells).take(order) for cells in zip(*parts, strict=True)], long_rows


def _trimmed(cells: pa.Array) -> pa.Array:
    """Most columns have no space anywhere, which is quicker to see than to trim."""
    characters = np.frombuffer(cells.buffers()[2] or b"", np.int8)
    return pc.utf8_trim_whitespace(cells) if len(characters) and characters.min() <= ord(" ") else cells


def _first_bytes(cells: pa.Array) -> np.ndarray:
    """0 for an empty cell."""
    starts = np.frombuffer(cells.buffers()[1], np.int64)[cells.offset : cells.offset + len(cells) + 1]
    characters = np.frombuffer(cells.buffers()[2] or b"\0", np.uint8)
    return np.where(np.diff(starts) > 0, characters.take(starts[:-1], mode="clip"), 0)


def _lines_of_quoted_rows(found: Split, separator: str) -> np.ndarray:
    """Where some cells span lines. One that holds what look like rows has swallowed them."""
    spanning = [to_numpy(pc.match_substring(cells, "\n").fill_null(False)) for cells in found.columns]
    rows, extra = (
        {*np.flatnonzero(np.any(spanning, 0)).tolist(), *found.long_rows},
        np.zeros_like(found.lines),
    )
    for row in sorted(rows):
        cells = found.cells(row)
        inner = [line for cell in cells if "\n" in cell for line in cell.split("\n")]
        if any(line.count(separator) >= len(cells) - 1 and re.search(r"\d", line) for line in inner):
            raise InputError(f"line {found.lines[row] + extra.sum()} has a stray quote")
        extra[row] = "".join(cells).count("\n")
    return found.lines + extra.cumsum() - extra


def tell_skipped(path: Path, unit: str, layout: Layout) -> None:
    if layout.skipped:
        warn(f"{path}: skipped as title or units: {unit} {', '.join(map(str, layout.skipped))}")


class Body:
    """The rows below a header. A later header may bring other columns, or the same in another order."""

    def __init__(
        self,
        path: Path,
        unit: str,
        layout: Layout,
        notation: Notation,
        separator: str = ",",
        is_live: bool = False,
    ) -> None:
        self._path, self._unit, self._layout, self._notation = path, unit, layout, notation
        self._separator, self._is_live = separator, is_live
        self._skipped: Counter[str] = Counter()
        self._first_skipped: dict[str, int] = {}
        self._latest_row = 0

    @property
    def is_annotated(self) -> bool:
        return (self._layout.names or ())[1:3] == INFLUX_HEADER

    def blocks(self, first: int, text: str, faults: Mapping[int, str]) -> Iterator[Block]:
        """Without rows there is one empty block, which shows the header."""
        if self._layout.width == 1:
            # That is how a single column writes a missing value, which an empty line is not.
            text = re.sub(r'(?m)^""$', "nan", text)
        while text:
            layout = self._layout
            yield self._block(split(first, text, self._separator, layout.width, self._is_live), faults)
            if self._layout is layout:
                return
            first, text = self._layout.first_row, text.split("\n", self._layout.first_row - first)[-1]
        yield from self.blocks_of([])

    def blocks_of(self, rows: Sequence[Row]) -> Iterator[Block]:
        """Of rows that are split already."""
        while True:
            layout, lines = self._layout, np.array([line for line, _ in rows], np.int64)
            columns = [
                pa.array([cells[at] if at < len(cells) else None for _, cells in rows], TEXT)
                for at in range(layout.width)
            ]
            long_rows = {at: list(cells) for at, (_, cells) in enumerate(rows) if len(cells) > layout.width}
            yield self._block(Split(lines, columns, long_rows), {})
            if self._layout is layout:
                return
            rows = [row for row in rows if row[0] >= self._layout.first_row]

    def tell_skipped(self) -> None:
        for what, count in self._skipped.items():
            if what != "empty" or self._first_skipped[what] < self._latest_row:
                where = first_and_more(f"{self._unit} {self._first_skipped[what]}", count)
                warn(f"{self._path}: skipped as {what}: {where}")

    def _block(self, rows: Split, known_faults: Mapping[int, str]) -> Block:
        """It ends before any header that changes the layout."""
        layout, is_annotated = self._layout, self.is_annotated
        is_data, faults = np.ones(len(rows.lines), bool), dict(known_faults)
        for row in self._suspects(rows):
            line, cells = int(rows.lines[row]), rows.cells(row)
            if line in faults:
                continue
            is_first = not self._latest_row and not is_data[:row].any()
            if what := self._instead_of_data(cells, is_first, row == len(is_data) - 1):
                is_data[row] = False
                if not is_annotated:
                    self._skipped[what] += 1
                    self._first_skipped.setdefault(what, line)
            elif self._is_new_header(cells):
                self._layout, is_data[row:] = Layout.under((line, cells)), False
                break
            elif filled_width(cells) > layout.width:
                faults[line] = f"expected {layout.width} values and found {filled_width(cells)}"
        block = Block(layout.names, rows.lines, rows.columns, faults)
        block = block if is_data.all() else block.take(np.flatnonzero(is_data))
        self._latest_row = int(block.lines[-1]) if len(block.lines) else self._latest_row
        if is_annotated:
            return block.without([at for at, name in enumerate(block.column_names) if name in BOOKKEEPING])
        return block

    def _suspects(self, rows: Split) -> list[int]:
        """The few rows that need a closer look."""
        lead = rows.columns[2 if self.is_annotated else 0].fill_null("")
        names = {name for header in self._layout.header_rows for name in header}
        # Mostly every row starts with a digit, and no name does, which is quick to see.
        is_odd, leading = np.zeros(len(lead), bool), _first_bytes(lead)
        if ((leading < ord("0")) | (leading > ord("9"))).any() or any(name[0].isdigit() for name in names):
            is_named = pc.is_in(lead, pa.array(names, TEXT))
            is_odd = to_numpy(pc.or_(is_named, pc.match_substring_regex(lead, ODD_START)))
        if self.is_annotated:
            is_odd = is_odd | to_numpy(pc.is_in(rows.columns[0], pa.array(ANNOTATIONS, TEXT)))
        # Rows of units come first.
        opening = range(0 if self._latest_row else min(len(rows.lines), 3))
        return sorted({*np.flatnonzero(is_odd).tolist(), *rows.long_rows, *opening})

    def _instead_of_data(self, cells: Sequence[str], is_first: bool, is_last: bool) -> str | None:
        layout = self._layout
        if not filled_width(cells):
            return "empty"
        if is_comment(cells) or LOGGER_NOTE.fullmatch(cells[0]):
            return "a comment"
        if header_names(cells, max(layout.width, filled_width(cells))) in layout.header_rows:
            return "the header again"
        if is_first and layout.names and is_units(cells, self._notation) and layout.times:
            return "units"
        word = next(filter(None, cells))
        # A long table may have a sensor of that name, but then the row has its time.
        has_time = any(cells[at] not in ("", word) for at in layout.times if at < len(cells))
        if TOTALS.fullmatch(word) and not has_time and (layout.times or is_last):
            return "totals"
        return None

    def _is_new_header(self, cells: Sequence[str]) -> bool:
        if self.is_annotated:
            return tuple(cells[1:3]) == INFLUX_HEADER
        return sorted(header_names(cells, filled_width(cells))) == sorted(self._layout.names or ())
