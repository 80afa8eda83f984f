"""The formats that are not text: Excel, Parquet and NumPy."""

import math
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.lib import format as npy_format

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.frames import frame_block
from neuroevo.tables.layout import Row, filled_width, find_layout
from neuroevo.tables.lines import HEAD_LINES
from neuroevo.tables.numbers import UNCOMPUTED, Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.rows import Body, tell_skipped
from neuroevo.tables.table import TEXT, Block, Table

BLOCK_CELLS, BLOCK_BYTES, MAX_SHEET_BYTES = 400_000, 16_000_000, 2**30


@dataclass
class Afresh:
    """Blocks that are read again each time that they are gone through."""

    read: Callable[[], Iterator[Block]]

    def __iter__(self) -> Iterator[Block]:
        return self.read()


@contextmanager
def readable_as(kind: str) -> Iterator[None]:
    """The libraries report a damaged file with whichever error their parser met."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, MemoryError, Warning):
        raise
    except Exception as error:
        raise InputError(f"this is damaged or is not {kind} ({error})") from error


def parquet(path: Path, file: IO[bytes], notation: Notation, *_: ReadOptions) -> Table:
    import pyarrow.parquet

    with readable_as("a Parquet file"):
        opened = pyarrow.parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        names, stored = opened.schema_arrow.names, opened.schema_arrow.pandas_metadata or {}
        indices = [name for name in stored.get("index_columns", ()) if name in names]

    def blocks() -> Iterator[Block]:
        first = 1
        with readable_as("a Parquet file"):
            for batch in opened.iter_batches(max(1, BLOCK_CELLS // max(1, len(names)))):
                frame = batch.to_pandas(ignore_metadata=True, types_mapper=_keeping_nulls)
                yield frame_block(frame, first)
                first += len(frame)

    return Table(path, "row", notation, Afresh(blocks), lambda: opened.metadata.num_rows, indices)


def _keeping_nulls(kind: pa.DataType) -> Any:
    """Or a column's type would depend on whether a batch has a null."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_boolean(kind) else None


def npy(path: Path, file: IO[bytes], notation: Notation, *_: ReadOptions) -> Table:
    """NumPy's own readers load or map the whole file, which a cap on memory forbids."""
    with readable_as("a .npy array of numbers"):
        version, _minor = npy_format.read_magic(file)
        read_header = npy_format.read_array_header_1_0 if version == 1 else npy_format.read_array_header_2_0
        (shape, is_by_column, dtype), start = read_header(file), file.tell()
        if dtype.hasobject or not dtype.itemsize:
            raise ValueError(f"it holds {dtype}")
        if len(shape) not in ((1,) if dtype.names else (1, 2)) or min(shape[1:], default=1) < 1:
            raise InputError(f"the array must have shape [rows, columns], not {list(shape)}")
        if file.seek(0, os.SEEK_END) < start + math.prod(shape) * dtype.itemsize:
            raise ValueError("it is cut short")
    # Version 3 differs from 2 only in writing names as UTF-8.
    names = [name.encode("latin-1").decode() if version == 3 else name for name in dtype.names or ()]
    rows, width = shape[0], math.prod(shape[1:])
    size = max(1, min(BLOCK_CELLS, BLOCK_BYTES // dtype.itemsize) // (len(names) or width))

    def items(first: int, count: int) -> np.ndarray:
        file.seek(start + first * dtype.itemsize)
        return np.frombuffer(file.read(count * dtype.itemsize), dtype).astype(dtype.newbyteorder("="))

    def blocks() -> Iterator[Block]:
        for first in range(0, rows, size):
            count = min(size, rows - first)
            if is_by_column and len(shape) == 2:
                array = np.column_stack([items(at * rows + first, count) for at in range(width)])
            else:
                array = items(first * width, count * width).reshape(count, *shape[1:])
            with readable_as("a .npy array of numbers"):
                block = frame_block(pd.DataFrame(array), first + 1)
            yield block._replace(names=tuple(names) or None)

    return Table(path, "row", notation, Afresh(blocks), lambda: rows)


def workbook(
    path: Path, file: IO[bytes], notation: Notation, options: ReadOptions, usual: ReadOptions
) -> Table:
    """A sheet is slow to read and has at most a million rows, so its blocks are kept."""
    with readable_as("an Excel workbook"):
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_BYTES:
                raise InputError("the workbook unpacks to more than the limit of 1 GiB: save it as CSV")
        cells = _sheet_rows(path, file, options.sheet, usual.sheet)
        head = [*islice(cells, HEAD_LINES)]
        # Numbers that were typed as text show the mark, and the others are then written with it too.
        notation.learn([pa.array([cell for _, row in head for cell in row if isinstance(cell, str)], TEXT)])
        mark = notation.mark = notation.mark or "."
        rows: Iterator[Row] = (
            (line, [_text(cell, mark) for cell in row]) for line, row in chain(head, cells)
        )
        written = [*islice(rows, HEAD_LINES)]
        if not (filled := [row for row in written if filled_width(row[1])]):
            raise InputError("the file is empty")
        layout = find_layout(filled, notation, "row", True)
        tell_skipped(path, "row", layout)
        body, blocks = Body(path, "row", layout, notation), list[Block]()
        rows = (row for row in chain(written, rows) if row[0] >= layout.first_row)
        if layout.width == 1:
            # In a single column, an empty cell is a missing value.
            rows = ((line, ["nan"] if row == [""] else row) for line, row in rows)
        while batch := [*islice(rows, max(1, BLOCK_CELLS // layout.width))]:
            blocks += body.blocks_of(batch)
        body.tell_skipped()
    return Table(path, "row", notation, blocks)


def _sheet_rows(
    path: Path, file: IO[bytes], wanted: str | None, usual: str | None
) -> Iterator[tuple[int, list[Any]]]:
    import openpyxl
    from openpyxl.cell.read_only import ReadOnlyCell

    def numbered(book: Any) -> Iterator[tuple[int, Any]]:
        # Some programs record a wrong size, which would cut the table short.
        book[name].reset_dimensions()
        return enumerate(book[name].iter_rows(), 1)

    def written() -> Iterator[tuple[int, Any]]:
        """A second pass, which begins only if a cell has no value."""
        with closing(openpyxl.load_workbook(file, read_only=True)) as book:
            yield from numbered(book)

    with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
        name = _chosen_sheet(path, book.worksheets, wanted or (usual if usual in book.sheetnames else None))
        formulas, has_begun = written(), False
        for line, cells in numbered(book):
            row = [cell.value for cell in cells]
            # A formula whose result is empty text has another type.
            blank = [
                at
                for at, cell in enumerate(cells)
                if isinstance(cell, ReadOnlyCell) and cell.value is None and cell.data_type == "n"
            ]
            if blank:
                same = next(found for at, found in formulas if at == line)
                for at in blank:
                    row[at] = UNCOMPUTED if same[at].data_type == "f" else None
            if has_begun := has_begun or any(cell is not None for cell in row):
                yield line, row


def _chosen_sheet(path: Path, sheets: list[Any], wanted: str | None) -> str:
    names = [sheet.title for sheet in sheets]
    if wanted:
        if wanted not in names:
            raise InputError(f"there is no sheet {wanted!r}; the sheets are {names}")
        return wanted
    visible = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"] or names
    if len(visible) > 1:
        warn(f"{path}: reading the first of the sheets {visible}; see --sheet")
    return visible[0]


def _text(value: Any, mark: str) -> str:
    if isinstance(value, int | float):
        return str(float(value)).removesuffix(".0").replace(".", mark)
    return (
        "" if value is None else str(pd.Timedelta(value) if isinstance(value, timedelta) else value).strip()
    )
