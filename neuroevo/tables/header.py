"""Where a table starts, among titles, export details and rows of units."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from neuroevo.errors import InputError
from neuroevo.tables.columns import MAX_COLUMNS
from neuroevo.tables.numbers import Notation, distinct, is_number
from neuroevo.tables.roles import looks_like_time, names_a_time
from neuroevo.tables.text import Cell, Row

Kind = Enum("Kind", "EMPTY NUMBER TIME TEXT")
# InfluxDB writes these rows above each of its tables.
ANNOTATIONS = ("#group", "#datatype", "#default")
# These say how a column was worked out, and not what it measures.
STATISTICS = frozenset({"mean", "average", "avg", "min", "max", "sum", "last", "median", "value", "smp"})


@dataclass(frozen=True)
class TableLayout:
    names: list[str] | None
    width: int
    # Rows as numbered in the file.
    first_row: int
    skipped: list[int]
    # Each row that the names came from, which the file may repeat.
    header_rows: tuple[list[str], ...] = ()


def filled_width(cells: Sequence[Cell]) -> int:
    """Without the empty cells that trailing separators leave."""
    width = len(cells)
    while width and not str(cells[width - 1]).strip():
        width -= 1
    return width


def is_comment(cells: Sequence[Cell]) -> bool:
    first = str(cells[0])
    return first[:2] in ("# ", "#") or first in ANNOTATIONS


def is_dashes(cells: Sequence[Cell]) -> bool:
    return set(cells) - {""} == {"-"}


def header_names(cells: Sequence[Cell], width: int) -> list[str]:
    """A nameless column is named as pandas would name it."""
    texts = [cell_text(cell) for cell in cells[:width]]
    texts[0] = texts[0].removeprefix("# ")
    return [text or f"Unnamed: {at}" for at, text in enumerate(texts + [""] * (width - len(texts)))]


def find_layout(head: Sequence[Row], notation: Notation, unit: str, ragged: bool) -> TableLayout:
    """``head`` is the first rows that are not empty. ``unit`` is what messages call one."""
    for number, cells in head:
        if filled_width(cells) > MAX_COLUMNS:
            raise InputError(f"{unit} {number} has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}")
    kinds = [[_kind(cell, notation) for cell in cells[: filled_width(cells)]] for _, cells in head]
    expected = _value_columns(kinds)
    if not expected:
        raise InputError("there are no rows of numbers" + (" below the header" if len(head) == 1 else ""))
    found = [Counter(_verdict(row, at, kind) for at, kind in expected.items()) for row in kinds]
    anchor = _first_full_row(head, found, len(expected))
    body_width = Counter(map(len, kinds[anchor:])).most_common(1)[0][0]
    above = [at for at in range(anchor) if _could_be_header(kinds[at], found[at])]
    fitting = [at for at in above if len(kinds[at]) >= body_width]
    if not fitting and _numbered_by_pandas(head):
        fitting = [0]

    if fitting:
        header = max(fitting, key=lambda at: _header_merit(head, at, anchor, ragged))
        width = len(kinds[header])
        start = next(
            at
            for at in range(header + 1, len(head))
            if at >= anchor or not _is_units(head[at], kinds[at], found[at])
        )
        used, cells = _joined(head, header, [at for at in above if at < start], width)
        names = header_names(cells, width)
    else:
        used, names = [], None
        width = max(map(len, kinds[anchor:]))
        width = min(width, Counter(len(cells) for _, cells in head[anchor:]).most_common(1)[0][0])
        start = next(
            at
            for at in range(anchor + 1)
            if at == anchor or _starts_data(head[at], kinds[at], found[at], width)
        )
        _refuse_misfit_header(head, [at for at in above if at < start], start, body_width, unit)
    skipped = [head[at][0] for at in range(start) if at not in used and head[at][1][0] not in ANNOTATIONS]
    header_rows = tuple(header_names(head[at][1], width) for at in used)
    return TableLayout(names, width, head[start][0], skipped, header_rows)


def _joined(head: Sequence[Row], header: int, others: list[int], width: int) -> tuple[list[int], list[str]]:
    """The rows that the names are spread over, and those names. One row serves if it can."""

    def texts(at: int) -> list[str]:
        return [*map(cell_text, head[at][1][:width]), *[""] * (width - len(head[at][1]))]

    def serves(cells: list[str]) -> bool:
        names = [cell for cell in cells if cell and not names_a_time(cell)]
        return len(set(names)) == len(names) and not all(name.casefold() in STATISTICS for name in names)

    own = texts(header)
    near = [at for at in others if abs(head[at][0] - head[header][0]) == 1 and not is_comment(head[at][1])]
    for at in near:
        upper, lower = texts(min(at, header)), texts(max(at, header))
        # A name in a merged cell stands over the columns after it too.
        spread = upper[:1]
        for above, below in zip(upper[1:], lower[1:], strict=True):
            spread.append(above or spread[-1] * (not names_a_time(below)))
        is_plain = len(set(own)) == width and (upper[0] or not any(upper[1:]))
        if serves(own) or is_plain:
            if not own[0] and names_a_time(texts(at)[0]):
                return [header, at], [texts(at)[0], *own[1:]]
        elif serves(upper) and spread == upper and any(upper[1:]):
            return [header, at], [above or below for above, below in zip(upper, lower, strict=True)]
        elif len(set(upper) - {""}) > 1 or not upper[0]:
            both = [
                below if names_a_time(below) else f"{above} {below}".strip()
                for above, below in zip(spread, lower, strict=True)
            ]
            if serves(both):
                return [header, at], both
    return [header], own


def cell_text(cell: Cell) -> str:
    """A sheet holds the whole number 400 as 400.0."""
    return cell.strip() if isinstance(cell, str) else str(cell).removesuffix(".0")


def column_texts(cells: Any) -> np.ndarray:
    """As written, so that the machine 007 does not become 7."""
    codes, different = distinct(cells)
    return np.array([cell_text(cell) if cell == cell else "" for cell in different], object)[codes]


def _kind(cell: Cell, notation: Notation) -> Kind:
    if notation.is_missing(cell):
        return Kind.EMPTY
    if is_number(cell):
        return Kind.NUMBER
    return Kind.TIME if looks_like_time(str(cell)) else Kind.TEXT


def _value_columns(kinds: list[list[Kind]]) -> dict[int, Kind]:
    """The columns that hold numbers or times in the later rows, where titles have ended."""
    valued = [row for row in kinds if Kind.NUMBER in row or Kind.TIME in row]
    tallies: dict[int, Counter[Kind]] = {}
    for row in valued[len(valued) // 2 :]:
        for at, kind in enumerate(row):
            if kind is not Kind.EMPTY:
                tallies.setdefault(at, Counter())[kind] += 1
    usual = {at: tally.most_common(1)[0][0] for at, tally in tallies.items()}
    return {at: kind for at, kind in usual.items() if kind is not Kind.TEXT}


def _verdict(row: list[Kind], at: int, expected: Kind) -> str:
    if at >= len(row) or row[at] is Kind.EMPTY:
        return "empty"
    return "value" if row[at] is expected else "other"


def _first_full_row(head: Sequence[Row], found: list[Counter[str]], columns: int) -> int:
    enough = min(columns // 2 + 1, max(row["value"] for row in found))
    full = [at for at, row in enumerate(found) if row["value"] >= enough and not is_comment(head[at][1])]
    clean = [at for at in full if not found[at]["other"]]
    return (clean or full or [len(head) - 1])[1 if len(clean) > 1 and _numbered_by_pandas(head) else 0]


def _could_be_header(row: list[Kind], found: Counter[str]) -> bool:
    """Names may be numbers, such as wavelengths, if the first is a word."""
    if Kind.TIME in row or Kind.TEXT not in row:
        return False
    return found["other"] >= found["value"] or (found["other"] > 0 and row[0] is Kind.TEXT)


def _header_merit(head: Sequence[Row], at: int, anchor: int, ragged: bool) -> tuple[int, ...]:
    """Titles, group names and units are too wide, have fewer different words, stand apart or come later."""
    cells = head[at][1]
    words = {cell_text(cell) for cell in cells if not is_number(cell)} - {""}
    return (
        ragged or filled_width(cells) <= len(head[anchor][1]),
        cells[0] not in ANNOTATIONS,
        len(words),
        any(map(names_a_time, words)),
        head[anchor][0] - head[at][0] == anchor - at,
        -at,
    )


def _numbered_by_pandas(head: Sequence[Row]) -> bool:
    """The header 0,1,2 over rows that are not whole numbers, or with an empty corner for the index."""
    cells = [cell_text(cell) for cell in head[0][1]]
    has_index = cells[0] == ""
    names = cells[has_index:]
    if len(cells) < 2 or len(head) < 2 or names != [str(at) for at in range(len(names))]:
        return False
    return has_index or not cell_text(head[1][1][0]).lstrip("-").isdecimal()


def _is_units(row: Row, kinds: list[Kind], found: Counter[str]) -> bool:
    """Words or dashes. A first row that is only short of values is data."""
    return not found["value"] and (Kind.TEXT in kinds or is_dashes(row[1]))


def _starts_data(row: Row, kinds: list[Kind], found: Counter[str], width: int) -> bool:
    has_no_words = set(kinds) == {Kind.EMPTY}
    return (found["value"] > 0 or has_no_words) and len(row[1]) >= width and not is_comment(row[1])


def _refuse_misfit_header(head: Sequence[Row], above: list[int], start: int, width: int, unit: str) -> None:
    """Taken for a title, it would turn decimal commas, or a shifted table, into unnamed columns."""
    for at in reversed(above):
        number, cells = head[at]
        names = filled_width(cells)
        if not is_comment(cells) and (names > 1 or head[start][0] == number + 1):
            raise InputError(
                f"{unit} {number} has {names} column name{'s' * (names > 1)}, but {unit} {head[start][0]} "
                f"has {width} values: name every column, or give the separator, as in --sep ';'"
            )
