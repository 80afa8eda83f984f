"""Reading a stream a line at a time, with no look ahead. A bad line is an answer, not an end."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.body import TOTALS, fitted, not_data
from neuroevo.tables.columns import MAX_COLUMNS, Columns
from neuroevo.tables.header import TableLayout, filled_width, header_names, is_comment, is_dashes
from neuroevo.tables.matching import Match, match
from neuroevo.tables.numbers import Notation, is_number
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.roles import looks_like_time
from neuroevo.tables.text import (
    MAX_LINE,
    NUMBER_OR_PAIR,
    SEPARATORS,
    sniff_separator,
    split_line,
    too_long,
)
from neuroevo.tables.times import time_text

MOST_LINES_BEFORE_DATA = 100


class Header(NamedTuple):
    key: str


class Reading(NamedTuple):
    """``time`` is None in a stream without times. A bad line has a ``problem`` and no ``values``."""

    line: int
    time: str | None
    values: np.ndarray | None
    problem: str = ""


class _Shape(NamedTuple):
    separator: str
    layout: TableLayout
    found: Match
    notation: Notation


def readings(text: io.TextIOWrapper, columns: Columns, options: ReadOptions) -> Iterator[Header | Reading]:
    opening, shape = _Opening(columns, options), None
    for number, line in enumerate(_lines(text), 1):
        if line is None:
            time = "" if shape and shape.found.time else None
            yield Reading(number, time, None, f"longer than the limit of {MAX_LINE:,} characters")
            continue
        if line.isspace():
            continue
        if shape is None:
            shape = opening.settle(number, line)
            if shape is None:
                continue
            if shape.layout.names:
                yield Header(shape.found.key)
        if number >= shape.layout.first_row and (reading := _read(number, line, shape, columns)):
            yield reading
    if shape is None and opening.problem:
        raise InputError(opening.problem)


def _lines(text: io.TextIOWrapper) -> Iterator[str | None]:
    """None for a line past the limit, whose rest is dropped unread."""
    while line := text.readline(MAX_LINE + 1):
        if not too_long(line):
            yield line
            continue
        yield None
        while too_long(line):
            line = text.readline(MAX_LINE + 1)


def _read(number: int, line: str, shape: _Shape, columns: Columns) -> Reading | None:
    time, where = "" if shape.found.time else None, ""
    try:
        written = split_line(line, shape.separator)
        if not_data(written, shape.layout):
            return None
        cells = fitted(written, shape.layout.width)
        if shape.layout.names and number == shape.layout.first_row and is_dashes(cells):
            raise InputError("a row of units")
        if shape.found.time:
            time = time_text([cells[at] for at in shape.found.time])
            if TOTALS.fullmatch(time):
                raise InputError("a row of totals")
        shape.notation.learn([cells])
        values = np.empty(len(columns.features))
        for feature, at in enumerate(shape.found.features):
            where = f"column {columns.features[feature]!r}: "
            values[feature] = shape.notation.number(cells[at])
    except InputError as error:
        return Reading(number, time, None, f"{where}{error}")
    return Reading(number, time, values)


class _Opening:
    """The lines before the stream's layout is known: titles, a header, or a line joined half way."""

    def __init__(self, columns: Columns, options: ReadOptions) -> None:
        self._columns, self._options = columns, options
        self._words: str | None = None
        self._skipped: list[int] = []
        self.problem = ""

    def settle(self, number: int, line: str) -> _Shape | None:
        """None while the layout is still unknown."""
        shape = self._by_names(number, line) or self._by_values(number, line)
        if shape is None:
            self._skipped.append(number)
            if len(self._skipped) > MOST_LINES_BEFORE_DATA:
                raise InputError(self.problem)
            return None
        header_came_earlier = shape.layout.names and shape.layout.first_row == number
        if skipped := self._skipped[:-1] if header_came_earlier else self._skipped:
            warnings.warn(f"skipped before the data: line {', '.join(map(str, skipped))}", stacklevel=2)
        return shape

    def _by_names(self, number: int, line: str) -> _Shape | None:
        """A header that has every channel settles the separator too."""
        for separator in [self._options.sep] if self._options.sep else SEPARATORS:
            with suppress(InputError):
                names = self._names(line, separator)
                # A single name is whole under any separator, and a semicolon leaves decimal commas alone.
                separator = separator if len(names) > 1 or self._options.sep else ";"
                layout = TableLayout(names, len(names), number + 1, [])
                found = match(self._columns, names)
                return _Shape(separator, layout, found, Notation(self._options, separator))
        return None

    def _by_values(self, number: int, line: str) -> _Shape | None:
        """A line of values, under no header or under one that lacks the detector's names."""
        # One column needs no separator, and a comma in it marks decimals.
        is_lone = len(self._columns.layout) == 1 and NUMBER_OR_PAIR.fullmatch(line.strip())
        separator = self._options.sep or (";" if is_lone else sniff_separator([line]))
        notation = Notation(self._options, separator)
        cells = split_line(line, separator)
        values = sum(is_number(cell) or looks_like_time(cell) for cell in cells)
        words = sum(not notation.is_missing(cell) for cell in cells) - values
        if not values or words > values or is_comment(cells):
            self._words = line
            self.problem = self._lacking(line, separator)
            return None
        names = self._names(self._words, separator) if self._words else []
        # A lone phrase above several values is a title.
        if len(names) > 1 or len(names) == len(cells):
            if self._columns.named:
                raise InputError(self._lacking(self._words or "", separator))
            return self._by_position(number, cells, names, separator)
        return self._by_position(number, cells, None, separator)

    def _by_position(
        self, number: int, cells: list[str], names: list[str] | None, separator: str
    ) -> _Shape | None:
        notation = Notation(self._options, separator)
        expected = (len(self._columns.layout), len(self._columns.features))
        width = len(names) if names else len(cells) if len(cells) in expected else filled_width(cells)
        try:
            # Only the kinds of the cells matter here, so any mark will do.
            sample = pd.DataFrame(
                [[str(cell).replace(",", ".") for cell in fitted(cells, width)]], columns=names
            )
            found = match(self._columns, names, sample)
        except InputError as error:
            self.problem = f"line {number}: {error}"
            return None
        return _Shape(separator, TableLayout(names, width, number, []), found, notation)

    def _lacking(self, line: str, separator: str) -> str:
        try:
            match(self._columns, self._names(line, separator))
        except InputError as error:
            return str(error) if self._columns.named else "there are no rows of numbers"
        return "the header's separator differs from that of the rows"

    @staticmethod
    def _names(line: str, separator: str) -> list[str]:
        cells: Sequence[str] = split_line(line, separator)
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"there are {len(cells):,} columns; the limit is {MAX_COLUMNS:,}")
        return header_names(cells, max(1, filled_width(cells)))
