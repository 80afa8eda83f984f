"""Applying a schema to a file, a frame or live lines: from blocks of cells to numbers and times."""

import time
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables import long
from neuroevo.tables.frames import as_cells, frame_block
from neuroevo.tables.grid import Clock, Times
from neuroevo.tables.inference import has_time_index
from neuroevo.tables.matching import Match, match
from neuroevo.tables.names import Roster, quoted
from neuroevo.tables.numbers import Notation, Numbers, holds_text, scales, to_numpy
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.roles import Column, as_states, bad_qualities, columns_of, is_time, shows_quality
from neuroevo.tables.schema import Schema
from neuroevo.tables.table import Block, Table, cell_texts, machine_column, naming, places_by_code
from neuroevo.tables.times import SPELLINGS, TimeReader, time_cells

MOST_HEADERS = 256
# Faults that begin alike are of one kind.
KIND_CHARACTERS = 12
# A live feed's faults of one kind are summed up this often.
SUMMARY_SECONDS = 60


class Readings(NamedTuple):
    """An entry for each line. A line has cells for some of the features, or one tagged reading, or both."""

    lines: np.ndarray
    machines: np.ndarray  # "" without a fleet
    labels: np.ndarray | None  # the times as written
    times: Times | None
    is_bad: np.ndarray  # and reported already
    names: tuple[str, ...]
    values: np.ndarray  # [lines, names]
    is_sent: np.ndarray  # False for a cell that is absent or empty, as opposed to one that says "no value"
    tags: np.ndarray | None  # the feature that the tagged reading is of, or ""
    tagged: np.ndarray | None
    is_uniform: bool  # whether every line of the table has the same columns
    faults: np.ndarray | None = None  # of a live feed: why a line gave no reading, or ""

    def take(self, places: np.ndarray | slice) -> "Readings":
        return Readings._make(
            part[places] if type(part) is np.ndarray else part.take(places) if type(part) is Times else part
            for part in self
        )


class Problems:
    """What was wrong with some lines. Each kind is told once, by its first line and a count."""

    def __init__(self, table: Table) -> None:
        self._prefix = "" if table.is_live else f"{table.path}: "
        self._found: dict[str, tuple[str, int]] = {}
        self._told_at: dict[str, float] = {}
        self.first = ""

    def note(self, kind: str, message: str, count: int = 1) -> None:
        self.first = self.first or message
        first, earlier = self._found.get(kind, (message, 0))
        self._found[kind] = first, earlier + count

    def tell(self, is_last: bool = True) -> None:
        now = time.monotonic()
        for kind in [kind for kind in self._found if is_last or now >= self._told_at.get(kind, now)]:
            (message, count), self._told_at[kind] = self._found.pop(kind), now + SUMMARY_SECONDS
            warn(f"{self._prefix}{message}" + (f" (and {count - 1:,} more like it)" if count > 1 else ""))


class Reader:
    """If it ``is_strict``, as for training, a bad cell or line is an error. Otherwise it costs only itself.

    ``by`` names a fleet's machines, not all of which need have the features that are not ``required``.
    The features among ``states`` may hold words. ``spelling`` is that of a feed's earlier dates,
    and ``units`` are those of its earlier readings, which this keeps up to date.
    """

    def __init__(
        self,
        table: Table,
        schema: Schema,
        options: ReadOptions,
        clock: Clock | None,
        is_strict: bool,
        by: str | None = None,
        required: Collection[str] | None = None,
        states: Collection[str] = (),
        spelling: str = "",
        units: dict[str, str] | None = None,
    ) -> None:
        self._table, self._schema, self._options, self._by = table, schema, options, by
        self._required = schema.features if required is None else required
        self._is_strict, self._states = is_strict, {schema.context, *states}
        self._sensors, self._units = Roster(schema.features), {} if units is None else units
        self._units.update(schema.units)
        self._matches: dict[tuple[str, ...] | None, Match] = {}
        self._classic_opc, self._heard, self._has_read_a_number = set(schema.qualities), set[str](), False
        if schema.options.day_first is not None:
            spelling = spelling or SPELLINGS["dmy" if schema.options.day_first else "mdy"]
        self.time_reader = TimeReader(table.notation, clock, options.day_first, spelling)
        self.problems, self.has_times = Problems(table), False
        # Of each state that a strict reader has met.
        self.words: dict[float, str] = {}
        # Of the latest block: why each row, or else its first bad cell, could not be read.
        self._why: dict[int, str] = {}

    def taking_over(self, earlier: "Reader") -> "Reader":
        """In the middle of a feed, from the reader of another detector."""
        self.problems, self.time_reader, self.has_times = (
            earlier.problems,
            earlier.time_reader,
            earlier.has_times,
        )
        self._heard, self._has_read_a_number = earlier._heard, earlier._has_read_a_number
        return self

    def match(self, block: Block) -> Match:
        """Of a block without the machines' column."""
        if (found := self._matches.get(block.names)) is None:
            with naming(self._table.path):
                required = None if self._table.has_many_headers else self._required
                found = match(self._schema, block, self._table.notation, self._options, required)
            if found.by_position and not self._table.keeps_rows:
                warn(found.by_position)
            if len(self._matches) >= MOST_HEADERS:
                self._matches.clear()
            # Later rows may show more, where these show no sensor.
            if len(block.lines) and (found.features or found.long):
                self._matches[block.names] = found
        return found

    def split_machines(self, block: Block) -> tuple[np.ndarray, Block]:
        """Whose each row is, and the other columns."""
        try:
            at = machine_column(block, self._by) if self._by else None
        except InputError:
            if not self._table.has_many_headers:
                raise
            at = None
        if at is None:
            return np.full(len(block.lines), "", object), block
        return cell_texts(block.columns[at]), block.without([at])

    def times_in(self, block: Block) -> tuple[pa.Array | None, Times | None]:
        """With the cells that they were read from."""
        places = self.match(block).time
        self.has_times |= bool(places)
        if not self.has_times:
            return None, None
        cells = time_cells([block.columns[at] for at in places] or [pa.nulls(len(block.lines), pa.float64())])
        return cells, self.time_reader.read(cells, block.column_names[places[0]] if places else "")

    def read(self, block: Block, columns: list[Column] | None = None, wants_labels: bool = True) -> Readings:
        """``columns`` are the block's, from a caller that has begun to read them."""
        with naming(self._table.path):
            machines, block = self.split_machines(block)
            found, columns = self.match(block), columns or columns_of(block, self._table.notation)
            written, times = self.times_in(block)
            tags = self._tags(columns, found.long) if found.long else None
            is_bad = self._bad_rows(block, self._faults(block, columns, found, times, tags), machines)

            shape, usable = (len(block.lines), len(found.features)), np.flatnonzero(~is_bad)
            values, sent, tagged = np.empty(shape, order="F"), np.empty(shape, bool, order="F"), None
            for place, (name, at) in enumerate(found.features.items()):
                values[:, place] = self._values(block.lines, columns, found, at, {name: usable})
                sent[:, place] = is_sent(block.columns[at])
            if found.long and tags is not None:
                codes, names = pd.factorize(tags := np.where(is_bad, "", tags))
                rows = {names[code]: rows for code, rows in places_by_code(codes).items() if names[code]}
                tagged = self._values(block.lines, columns, found, found.long.value, rows)
        faults = None
        if self._table.is_live and self._why:
            has_reading = ~np.isnan(values if tagged is None else np.column_stack([values, tagged])).all(1)
            faults = np.array([self._why.get(row, "") for row in range(len(is_bad))], object)
            faults[has_reading & ~is_bad] = ""
        labels = cell_texts(written) if wants_labels and written is not None else None
        return Readings(
            block.lines,
            machines,
            labels,
            times,
            is_bad,
            (*found.features,),
            values,
            sent,
            tags,
            tagged,
            not self._table.has_many_headers,
            faults,
        )

    def finish(self) -> None:
        """Tells what was wrong. It is an error if nothing at all could be read."""
        first = self.problems.first
        self.problems.tell()
        self.time_reader.tell_doubt()
        absent = [name for name in self._schema.features if name not in self._heard]
        if not self._has_read_a_number and (first or not self._heard):
            why = first or f"there is no reading of {quoted(absent)}"
            raise InputError(f"{self._table.path}: no reading could be read: {why}")
        if absent:
            warn(f"{self._table.path}: there is no reading of {quoted(absent)}")

    def look_for_machines(self, block: Block) -> None:
        """For a table that is taken as one machine's."""
        found, columns = self.match(block), columns_of(block, self._table.notation)
        among = [at for at, column in enumerate(columns) if at not in found.time and not is_time(column)]
        among = [at for at in among if columns[at].name not in self._states]
        if not found.time or set(among) <= set(found.features.values()):
            return
        cells = time_cells([block.columns[at] for at in found.time])
        seconds = TimeReader(self._table.notation).read(cells).seconds
        with naming(self._table.path):
            if found.long:
                long.refuse_several_machines(columns, among, seconds, found.long)
            elif name := long.mixed_machines(columns, among, seconds):
                warn(f"{self._table.path}: {long.advice_on_machines(name)}")

    def _tags(self, columns: list[Column], found: long.Long) -> np.ndarray:
        codes, written = long.tags_of(columns, found)
        features = [self._sensors.find(tag) or "" for tag in written]
        for tag, feature in zip(written, features, strict=True):
            if tag and not feature and self._table.is_live and tag not in self._schema.layout:
                warn(f"the detector has no sensor {tag[:60]!r}, so its lines are passed over")
        return np.array(features, object)[codes]

    def _faults(
        self, block: Block, columns: list[Column], found: Match, times: Times | None, tags: np.ndarray | None
    ) -> dict[int, str]:
        """Why each row that cannot be used at all cannot."""
        rows = np.flatnonzero(np.isin(block.lines, [*block.faults])).tolist() if block.faults else ()
        faults = {row: block.faults[block.lines[row]] for row in rows}
        lacks_time = np.zeros(len(block.lines), bool) if times is None else ~np.isfinite(times.seconds)
        if tags is not None:
            faults = _each(lacks_time & (tags != ""), "its time cannot be read") | faults
        if faults and self._is_strict:
            raise InputError(f"{self._table.unit} {block.lines[min(faults)]}: {faults[min(faults)]}")
        if self._table.keeps_rows:
            return faults
        # Text among the rows, such as a footer or "connection reset", is not a row that lacks some values.
        has_number, has_text, has_cell = np.zeros((3, len(block.lines)), bool)
        for at in [*found.features.values(), *([found.long.value] if found.long else [])]:
            has_number |= ~np.isnan(columns[at].read.values)
            has_text |= columns[at].read.is_text & (columns[at].name not in self._states)
            has_cell |= to_numpy(block.columns[at].is_valid())
        is_junk = lacks_time & (~has_number | (has_text & (not self._is_strict)))
        if self._table.has_many_headers:
            is_junk |= ~has_cell
        elif times is None:
            is_junk = to_numpy(block.columns[-1].is_null()) & ~has_number
        return _each(is_junk, f"it is not a row of {quoted(self._schema.features, 5)}") | faults

    def _bad_rows(self, block: Block, faults: dict[int, str], machines: np.ndarray) -> np.ndarray:
        if self._by:
            faults = _each(machines == "", "it names no machine") | faults
        fate, is_bad = (
            "was skipped" if self._is_strict else "was not scored",
            np.zeros(len(block.lines), bool),
        )
        self._why = dict(faults)
        for row, why in sorted(faults.items()):
            is_bad[row] = True
            self.problems.note(why[:KIND_CHARACTERS], f"{self._table.unit} {block.lines[row]} {fate}: {why}")
        return is_bad

    def _values(
        self,
        lines: np.ndarray,
        columns: list[Column],
        found: Match,
        at: int,
        rows_by_feature: dict[str, np.ndarray],
    ) -> np.ndarray:
        """Of the column ``at``, whose rows hold readings of those features."""
        cells, (values, is_text, units) = columns[at].cells, columns[at].read
        if (quality := found.qualities.get(at)) is not None:
            is_bad = self._bad_qualities(columns[quality])
            values, is_text = np.where(is_bad, np.nan, values), is_text & ~is_bad
        self._heard.update(rows_by_feature)
        if units is None and not is_text.any():
            for name, rows in rows_by_feature.items():
                # The first row mostly shows it.
                if any(not np.isnan(values[part]).all() for part in (rows[:1], rows)):
                    self._units.setdefault(name, "")
                    self._has_read_a_number = True
            return values
        values = values.copy()
        for name, rows in rows_by_feature.items():
            numbers = Numbers(values[rows], is_text[rows], None if units is None else units[rows])
            if name in self._states:
                values[rows], words = as_states(cells.take(rows), numbers)
                self.words = words | self.words if self._is_strict else self.words
            else:
                values[rows] = self._readings(name, lines, rows, cells.take(rows), numbers)
            self._has_read_a_number |= not np.isnan(values[rows]).all()
        return values

    def _readings(
        self, name: str, lines: np.ndarray, rows: np.ndarray, cells: pa.Array, numbers: Numbers
    ) -> np.ndarray:
        """A feature keeps the unit that it had in training, or else that of its first number."""
        values, is_text, units = numbers
        is_bad, notation = is_text, self._table.notation
        if name not in self._units and not np.isnan(values).all():
            self._units[name] = "" if units is None else units[np.isnan(values).argmin()]
        if units is not None and name in self._units:
            values = values * scales(units, self._units[name])
            is_bad = is_text | (np.isnan(values) & (units != ""))
        if is_text.any():
            values, is_bad = values.copy(), is_bad.copy()
            values[is_text], is_bad[is_text] = notation.read_remarks(cells.filter(pa.array(is_text)))
        if is_bad.any():
            first = int(is_bad.argmax())
            cell = cell_texts(cells.slice(first, 1))[0]
            why = notation.objection_to(cell)
            if units is not None and not is_text[first] and self._units[name]:
                why = f"the unit changes from {self._units[name]!r} to {units[first]!r}, in {cell!r}"
            message = f"{self._table.unit} {lines[rows[first]]}, column {name!r}: {why}"
            if self._is_strict or (notation.is_ambiguous(cell) and not self._table.is_live):
                raise InputError(message)
            self.problems.note(f"cell of {name}", f"{message}; it counts as missing", int(is_bad.sum()))
            if self._table.is_live:
                self._why = dict.fromkeys(rows[is_bad].tolist(), f"in the column {name!r}, {why}") | self._why
        return values

    def _bad_qualities(self, column: Column) -> np.ndarray:
        if column.name not in self._classic_opc and shows_quality(column):
            self._classic_opc.add(column.name)
        return bad_qualities(column, column.name in self._classic_opc)


def read_frame(
    frame: Any, schema: Schema, clock: Clock | None, is_strict: bool
) -> tuple[np.ndarray, Times | None]:
    """A row for each of its rows. The times are those of a column, or else of the index."""
    block, usual = frame_block(frame), schema.options
    notation = Notation(missing=usual.missing, usual_mark=usual.decimal)
    notation.learn(block.columns)
    table = Table(Path("the table"), "row", notation, [block], keeps_rows=True)
    reader = Reader(table, schema, ReadOptions(), clock, is_strict)
    if found := reader.match(block).long:
        name = block.column_names[found.tags[0]]
        raise InputError(
            f"this table is long, with its sensors named in {name!r}: give it to neuroevo.read_table first"
        )
    readings = reader.read(block, wants_labels=False)
    times = readings.times
    if times is None and has_time_index(frame):
        times = reader.time_reader.read(as_cells(frame.index), str(frame.index.name))
    reader.problems.tell()
    reader.time_reader.tell_doubt()
    return np.ascontiguousarray(readings.values), times if len(frame) else None


def _each(is_so: np.ndarray, why: str) -> dict[int, str]:
    return dict.fromkeys(np.flatnonzero(is_so).tolist(), why)


def is_sent(cells: pa.Array) -> np.ndarray:
    return to_numpy(
        pc.binary_length(cells).cast(pa.bool_()).fill_null(False) if holds_text(cells) else cells.is_valid()
    )
