"""The rows below the header: which are data, and whether they fit it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.header import TableLayout, filled_width, header_names, is_comment
from neuroevo.tables.table import Piece, Table
from neuroevo.tables.text import Cell, Row

TOTALS = re.compile(r"\s*(grand |sub)?(totals?|sum|summe|average|mean)\W*", re.IGNORECASE)


def not_data(cells: Sequence[Cell], layout: TableLayout) -> str | None:
    """What the row is instead, if it is not data."""
    if not filled_width(cells):
        # A lone "" is how a single column writes a missing value.
        return None if len(cells) == layout.width == 1 else "empty"
    if is_comment(cells):
        return "a comment"
    for names in layout.header_rows:
        if layout.width <= len(cells) and cells[layout.width - 1] == names[-1]:
            return "the header again" if header_names(cells, layout.width) == names else None
    return None


def fitted(cells: Sequence[Cell], width: int) -> Sequence[Cell]:
    """Exactly ``width`` cells. Which of too few or too many is out of place cannot be known."""
    if len(cells) == width:
        return cells
    if len(cells) < width or filled_width(cells) > width:
        count = len(cells) if len(cells) < width else filled_width(cells)
        raise InputError(f"expected {width} values and found {count}")
    return cells[:width]


def data_rows(
    rows: Iterator[Row | Piece], layout: TableLayout, table: Table, ragged: bool
) -> Iterator[Row | Piece]:
    """``ragged`` rows, as a sheet's are, stop at their last value."""
    skipped: Counter[str] = Counter()
    first: dict[str, int] = {}
    path, unit = table.path, table.unit

    def fit(number: int, cells: Sequence[Cell]) -> list[Row]:
        try:
            padding = [""] * (layout.width - len(cells)) if ragged else None
            return [(number, fitted([*cells, *padding] if padding else cells, layout.width))]
        except InputError as error:
            if table.misfits is None:
                raise InputError(f"{unit} {number}: {error}") from error
            table.misfits.append((cells, f"{path}: {unit} {number}: {error}"))
            return []

    # One row is held back, because only the last can be a row of totals.
    last: Row | None = None
    latest = 0
    for row in rows:
        if isinstance(row, Piece):
            yield from fit(*last) if last else ()
            yield row
            last, latest = None, row.rows[-1]
            continue
        number, cells = row
        if what := not_data(cells, layout):
            skipped[what] += 1
            first.setdefault(what, number)
            continue
        if last:
            yield from fit(*last)
        last, latest = (number, cells), number
    if last and TOTALS.fullmatch(next((str(cell) for cell in last[1] if cell != ""), "")):
        skipped["totals"], first["totals"] = 1, last[0]
    elif last:
        yield from fit(*last)
    for what, count in skipped.items():
        if what != "empty" or first[what] < latest:
            more = f" and {count - 1:,} more" if count > 1 else ""
            warn(f"{path}: skipped as {what}: {unit} {first[what]}{more}")
