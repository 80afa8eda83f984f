"""The body of a text file. pyarrow reads each block that has nothing odd in it, and we read the others."""

import io
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from neuroevo.tables.body import TOTALS
from neuroevo.tables.header import TableLayout
from neuroevo.tables.table import Piece
from neuroevo.tables.text import Row, bounded_lines, split_rows

# The csv module's limit on a cell. A longer line may hold such a cell, which must be refused.
LONGEST_LINE = 131_072


def rows_or_pieces(
    blocks: Iterator[str], separator: str, layout: TableLayout, size: int
) -> Iterator[Row | Piece]:
    """A piece has at most ``size`` rows, all of which are data."""
    number = layout.first_row
    for block in blocks:
        if (table := _parsed(block, separator, layout)) is not None:
            for start in range(0, len(table), size):
                part = table.slice(start, size)
                yield Piece(number + start + np.arange(len(part)), part.columns)
        elif '"' in block:
            # A quoted cell may run on into the next block.
            yield from split_rows(_lines(chain([block], blocks), number), separator, number)
        else:
            yield from split_rows(_lines(iter([block]), number), separator, number)
        number += block.count("\n")


def _lines(blocks: Iterator[str], number: int) -> Iterator[str]:
    for block in blocks:
        yield from bounded_lines(io.StringIO(block), number)
        number += block.count("\n")


def _parsed(block: str, separator: str, layout: TableLayout) -> pa.Table | None:
    """As text, so that numbers are read by the file's own notation and times stay as they are written."""
    if separator == " " or not separator.isascii() or any(own[-1] in block for own in layout.header_rows):
        return None
    if not block.endswith("\n"):
        block += "\n"
    content, own = block.encode(), re.escape(separator)
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    # A row with no value, a comment, a quote that is not at the edge of its cell, or what pyarrow would drop.
    odd = rf'(?m)^[\pZ\s"{own}]*\n|^[ "]*#|[^{own}\n"]"[^{own}\n"]|\x{{feff}}|\x00'
    if np.diff(ends, prepend=0).max() > LONGEST_LINE or block.count('"') % 2:
        return None
    if pc.match_substring_regex(pa.scalar(block), odd).as_py():
        return None
    # Lines may all end in separators.
    width = (
        layout.width if '"' in block else max(layout.width, block.count(separator, 0, block.index("\n")) + 1)
    )
    names = [str(at) for at in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    has_more = any(pc.max(pc.binary_length(own)).as_py() for own in table.columns[layout.width :])
    last = next((cell for own in table.columns if (cell := own[-1].as_py().strip())), "")
    if len(table) != len(ends) or has_more or TOTALS.fullmatch(last):
        return None
    return table.select(names[: layout.width])
