"""Reading a stream a line at a time, with no look ahead. A bad line is an answer, not an end."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.body import fitted, not_data
from neuroevo.tables.columns import MAX_COLUMNS, Columns
from neuroevo.tables.header import TableLayout, filled_width, header_names, is_comment, is_dashes
from neuroevo.tables.live_forms import form_of
from neuroevo.tables.matching import Match, match
from neuroevo.tables.names import find_columns
from neuroevo.tables.numbers import Notation, is_number
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.roles import looks_like_time
from neuroevo.tables.text import (
    MAX_LINE,
    NUMBER_OR_PAIR,
    SEPARATORS,
    Cell,
    sniff_separator,
    split_line,
    too_long,
)

MOST_LINES_BEFORE_DATA = 100
# A whole number may be a machine's name, or too large for a float.
_JSON = json.JSONDecoder(parse_int=str)


class Header(NamedTuple):
    key: str


class Line(NamedTuple):
    """A bad line has a ``problem``, and no cells. ``found`` is for a stream that goes by position."""

    number: int
    names: tuple[str, ...]
    cells: Sequence[Cell]
    notation: Notation
    found: Match | None = None
    problem: str = ""
    is_json: bool = False


class _Shape(NamedTuple):
    separator: str
    layout: TableLayout
    notation: Notation
    key: str
    found: Match | None = None


def lines(
    text: io.TextIOWrapper, columns: Columns, options: ReadOptions, by: str | None
) -> Iterator[Header | Line]:
    """Of a fleet, ``columns`` are any one machine's."""
    opening, shape, notation, is_json = _Opening(columns, options, by), None, Notation(options), False
    names: tuple[str, ...] = ()
    for number, line in enumerate(_lines(text), 1):
        if line is None:
            yield Line(number, (), (), notation, None, f"longer than the limit of {MAX_LINE:,} characters")
            continue
        if line.isspace():
            continue
        if is_json or (shape is None and line.lstrip().startswith("{")):
            message = _message(number, line, notation)
            if not is_json and not message.problem:
                is_json = True
                yield Header(form_of(message.names, columns, options, by, True).key)
            yield message
            continue
        if shape is None:
            shape = opening.settle(number, line)
            if shape is None:
                continue
            if names := tuple(shape.layout.names or ()):
                yield Header(shape.key)
        if number >= shape.layout.first_row and (row := _row(number, line, shape, names)):
            yield row
    if shape is None and not is_json and opening.problem:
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


def _row(number: int, line: str, shape: _Shape, names: tuple[str, ...]) -> Line | None:
    try:
        written = split_line(line, shape.separator)
        if not_data(written, shape.layout):
            return None
        cells = fitted(written, shape.layout.width)
        if names and number == shape.layout.first_row and is_dashes(cells):
            raise InputError("a row of units")
    except InputError as error:
        return Line(number, (), (), shape.notation, None, str(error))
    return Line(number, names, cells, shape.notation, shape.found)


def _message(number: int, line: str, notation: Notation) -> Line:
    """A JSON object. What is nested in it goes by its own name, or by its path where that is taken."""
    fields: dict[str, Cell] = {}
    try:
        if not isinstance(whole := _JSON.decode(line), dict):
            raise ValueError("it is not an object")
        objects = [("", whole)]
        for path, own in objects:
            for name, cell in own.items():
                if type(cell) is dict:
                    objects.append((f"{path}{name}.", cell))
                else:
                    kept = cell if type(cell) is float else "" if cell is None else str(cell)
                    fields[path + name if name in fields else name] = kept
        if len(fields) > MAX_COLUMNS:
            raise ValueError(f"the limit is {MAX_COLUMNS:,} keys")
    except (ValueError, RecursionError) as error:
        return Line(number, (), (), notation, None, f"not a line of JSON: {error}")
    return Line(number, tuple(fields), [*fields.values()], notation, is_json=True)


class _Opening:
    """The lines before the stream's layout is known: titles, a header, or a line joined half way."""

    def __init__(self, columns: Columns, options: ReadOptions, by: str | None) -> None:
        self._columns, self._options, self._by = columns, options, by
        self._words: str | None = None
        self._skipped: list[int] = []
        self.problem = ""

    def settle(self, number: int, line: str) -> _Shape | None:
        """None while the layout is still unknown."""
        shape = self._by_names(number, line)
        if shape is None and self._by:
            self.problem = f"no header names the column {self._by!r}, which says whose each line is: see --by"
        elif shape is None:
            shape = self._by_values(number, line)
        if shape is None:
            self._skipped.append(number)
            if len(self._skipped) > MOST_LINES_BEFORE_DATA:
                raise InputError(self.problem)
            return None
        header_came_earlier = shape.layout.names and shape.layout.first_row == number
        if skipped := self._skipped[:-1] if header_came_earlier else self._skipped:
            warn(f"skipped before the data: line {', '.join(map(str, skipped))}")
        return shape

    def _by_names(self, number: int, line: str) -> _Shape | None:
        """A header that has every channel, or a long table's or a fleet's, settles the separator too."""
        for separator in [self._options.sep] if self._options.sep else SEPARATORS:
            with suppress(InputError):
                names = self._names(line, separator)
                # A single name is whole under any separator, and a semicolon leaves decimal commas alone.
                separator = separator if len(names) > 1 or self._options.sep else ";"
                layout = TableLayout(names, len(names), number + 1, [], (names,))
                # In a fleet, a channel that is missing is only some machines' trouble.
                find_columns(names, [self._by] if self._by else [])
                key = form_of(names, self._columns, self._options, self._by, bool(self._by)).key
                return _Shape(separator, layout, Notation(self._options, separator), key)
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
        layout = TableLayout(names, width, number, [], (names,) if names else ())
        return _Shape(separator, layout, notation, found.key, found)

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
