"""Where a table starts, among titles, export details and rows of units."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from neuroevo._runtime.words import counted
from neuroevo.errors import InputError
from neuroevo.tables.dates import looks_like_time
from neuroevo.tables.names import MAX_COLUMNS
from neuroevo.tables.numbers import Notation, is_number
from neuroevo.tables.times import names_a_time

# A line's number, and its trimmed cells.
Row = tuple[int, Sequence[str]]
Kind = Enum("Kind", "EMPTY NUMBER TIME TEXT")
# InfluxDB writes these rows above each of its tables.
ANNOTATIONS = ("#group", "#datatype", "#default")
# These say how a column was worked out, and not what it measures.
STATISTICS = frozenset({"mean", "average", "avg", "min", "max", "sum", "last", "median", "value", "smp"})


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...] | None
    width: int
    # Rows as numbered in the file.
    first_row: int
    skipped: Sequence[int] = ()
    # Each row that the names came from, which the file may repeat.
    header_rows: tuple[tuple[str, ...], ...] = ()
    # The columns that hold dates.
    dates: Sequence[int] = ()

    @classmethod
    def under(cls, row: Row) -> "Layout":
        """Of the rows below a header."""
        names = header_names(row[1], filled_width(row[1]))
        return cls(names, len(names), row[0] + 1, header_rows=(names,))

    @property
    def times(self) -> list[int]:
        return [*self.dates, *(at for at, name in enumerate(self.names or ()) if names_a_time(name))]


def filled_width(cells: Sequence[str]) -> int:
    """Without the empty cells that trailing separators leave."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0][:2] in ("# ", "#") or cells[0] in ANNOTATIONS


def is_units(cells: Sequence[str], notation: Notation) -> bool:
    """Words or dashes. A row that is only short of values is data."""
    kinds = {_kind(cell, notation, True) for cell in cells}
    return set(cells) - {""} == {"-"} or kinds - {Kind.EMPTY} == {Kind.TEXT}


def header_names(cells: Sequence[str], width: int) -> tuple[str, ...]:
    """A nameless column is named as pandas would name it."""
    texts = _padded(cells, width)
    texts[0] = texts[0].removeprefix("# ")
    return tuple(text or f"Unnamed: {at}" for at, text in enumerate(texts))


def _padded(cells: Sequence[str], width: int) -> list[str]:
    return [*cells[:width], *[""] * (width - len(cells))]


def find_layout(head: Sequence[Row], notation: Notation, unit: str, ragged: bool) -> Layout:
    """``head`` is the first rows that are not empty. ``unit`` is what messages call one.

    ``ragged`` rows, as a sheet's are, stop at their last value.
    """
    for number, cells in head:
        if filled_width(cells) > MAX_COLUMNS:
            raise InputError(f"{unit} {number} has {len(cells):,} columns; the limit is {MAX_COLUMNS:,}")
    # A name such as 400 nm looks like a reading with its unit, so those count only where nothing else does.
    for with_units in (False, True):
        kinds = [[_kind(cell, notation, with_units) for cell in row[: filled_width(row)]] for _, row in head]
        if expected := _value_columns(kinds):
            break
    else:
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
            if at >= anchor
            or found[at]["value"]
            or not (Kind.TEXT in kinds[at] or is_units(head[at][1], notation))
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
    dates = [at for at, kind in expected.items() if kind is Kind.TIME and at < width]
    return Layout(names, width, head[start][0], skipped, header_rows, dates)


def _joined(head: Sequence[Row], header: int, others: list[int], width: int) -> tuple[list[int], list[str]]:
    """The rows that the names are spread over, and those names. One row serves if it can."""

    def texts(at: int) -> list[str]:
        return _padded(head[at][1], width)

    def serves(cells: list[str]) -> bool:
        names = [cell for cell in cells if cell and not names_a_time(cell)]
        return len(set(names)) == len(names) and not all(name.casefold() in STATISTICS for name in names)

    names = texts(header)
    near = [at for at in others if abs(head[at][0] - head[header][0]) == 1 and not is_comment(head[at][1])]
    for at in near:
        upper, lower = texts(min(at, header)), texts(max(at, header))
        # A name in a merged cell stands over the columns after it too.
        spread = upper[:1]
        for above, below in zip(upper[1:], lower[1:], strict=True):
            spread.append(above or ("" if names_a_time(below) else spread[-1]))
        is_plain = len(set(names)) == width and (upper[0] or not any(upper[1:]))
        if serves(names) or is_plain:
            if not names[0] and names_a_time(texts(at)[0]):
                return [header, at], [texts(at)[0], *names[1:]]
        elif serves(upper) and spread == upper and any(upper[1:]):
            return [header, at], [above or below for above, below in zip(upper, lower, strict=True)]
        elif len(set(upper) - {""}) > 1 or not upper[0]:
            both = [
                below if names_a_time(below) else f"{above} {below}".strip()
                for above, below in zip(spread, lower, strict=True)
            ]
            if serves(both):
                return [header, at], both
    return [header], names


def _kind(cell: str, notation: Notation, with_units: bool) -> Kind:
    if notation.is_missing(cell):
        return Kind.EMPTY
    if is_number(cell):
        return Kind.NUMBER
    if looks_like_time(cell):
        return Kind.TIME
    return Kind.NUMBER if with_units and is_number(cell, may_have_unit=True) else Kind.TEXT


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
    words = {cell for cell in cells if not is_number(cell)} - {""}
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
    cells = list(head[0][1])
    has_index = cells[0] == ""
    names = cells[has_index:]
    if len(cells) < 2 or len(head) < 2 or names != [str(at) for at in range(len(names))]:
        return False
    return has_index or not head[1][1][0].lstrip("-").isdecimal()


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
                f"{unit} {number} has {counted(names, 'column name')}, but {unit} {head[start][0]} "
                f"has {width} values: name every column, or give the separator, as in --sep ';'"
            )
