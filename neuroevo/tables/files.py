"""Opening a table of any format as a run of pieces, so that its size does not matter."""

import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, groupby
from operator import length_hint
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.body import data_rows
from neuroevo.tables.clean_text import rows_or_pieces
from neuroevo.tables.columns import MAX_COLUMNS
from neuroevo.tables.header import TableLayout, filled_width, find_layout
from neuroevo.tables.npy import NpyFile
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.table import Piece, Table
from neuroevo.tables.text import (
    HEAD_BYTES,
    HEAD_LINES,
    PIECE_CHARACTERS,
    Cell,
    Row,
    TextFile,
    batches,
    decoded,
)

PIECE_CELLS, CELL_CHARACTERS = 400_000, 8
MAX_SHEET_BYTES = 2**30
EXCEL, PARQUET, NUMPY = (".xlsx", ".xlsm"), (".parquet", ".pq"), (".npy",)
CONVERT_FIRST = dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "save it as .xlsx or CSV") | {
    **dict.fromkeys((".gz", ".zip", ".bz2", ".xz", ".zst"), "unpack it first"),
    **dict.fromkeys((".json", ".jsonl"), "save it as CSV"),
    ".npz": "save the array that you mean as .npy",
}


@contextmanager
def open_table(path: Path, options: ReadOptions) -> Iterator[Table]:
    """``-`` is standard input."""
    suffix = path.suffix.lower()
    with ExitStack() as stack:
        with _naming(path):
            if path.is_dir():
                raise InputError("this is a folder; name a file in it")
            if suffix in CONVERT_FIRST:
                raise InputError(f"{suffix} files cannot be read: {CONVERT_FIRST[suffix]}")
            reader = next((read for suffixes, read in READERS.items() if suffix in suffixes), _text)
            table = reader(path, options, stack)
            if table.width > MAX_COLUMNS:
                raise InputError(f"there are {table.width:,} columns; the limit is {MAX_COLUMNS:,}")
        table.pieces = _checked(path, table.pieces, table.notation)
        yield table


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _checked(path: Path, pieces: Iterator[Piece], notation: Notation) -> Iterator[Piece]:
    rows = 0
    with _naming(path):
        for piece in pieces:
            notation.learn(piece.columns)
            rows += len(piece.rows)
            yield piece
        if not rows:
            raise InputError("there are no rows")


@contextmanager
def _readable_as(kind: str) -> Iterator[None]:
    """The libraries report a damaged file with whichever error their parser met."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"this is damaged or is not {kind} ({error})") from error


def _text(path: Path, options: ReadOptions, stack: ExitStack) -> Table:
    source = sys.stdin.fileno() if str(path) == "-" else path
    stream: Any = stack.enter_context(open(source, "rb", HEAD_BYTES, closefd=source is path))  # noqa: SIM115
    text = stack.enter_context(decoded(stream, options.encoding))
    file = TextFile(text, options.sep)
    notation = Notation(options, file.separator)
    layout, _ = _layout(path, file.first_rows(), notation, "line", False)
    blocks = file.blocks(layout.first_row, CELL_CHARACTERS * PIECE_CELLS)
    body = rows_or_pieces(blocks, file.separator, layout, _piece_rows(layout))
    return _table(path, body, layout, notation, "line", False)


def _excel(path: Path, options: ReadOptions, stack: ExitStack) -> Table:
    import openpyxl

    with _readable_as("an Excel workbook"):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_BYTES:
                raise InputError("the workbook unpacks to more than the limit of 1 GiB: save it as CSV")
        file = stack.enter_context(path.open("rb"))
        book = stack.enter_context(closing(openpyxl.load_workbook(file, read_only=True, data_only=True)))
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        name = options.sheet or book.worksheets[0].title
    if name not in sheets:
        raise InputError(f"there is no sheet {name!r}; the sheets are {list(sheets)}")
    if options.sheet is None and len(sheets) > 1:
        warnings.warn(f"{path}: reading the first of the sheets {list(sheets)}; see --sheet", stacklevel=2)
    # Some programs record a wrong size, which would cut the table short.
    sheets[name].reset_dimensions()

    def rows() -> Iterator[Row]:
        with _readable_as("an Excel workbook"):
            for number, cells in enumerate(sheets[name].iter_rows(values_only=True), 1):
                yield number, [_cell(cell) for cell in cells]

    cells, notation = rows(), Notation(options)
    layout, head = _layout(path, cells, notation, "row", True)
    body = chain((row for row in head if row[0] >= layout.first_row), cells)
    return _table(path, body, layout, notation, "row", True)


def _cell(value: Any) -> Cell:
    if value is None:
        return ""
    return float(value) if isinstance(value, int | float) else str(value)


def _parquet(path: Path, options: ReadOptions, stack: ExitStack) -> Table:
    import pyarrow.parquet

    with _readable_as("a Parquet file"):
        file = pyarrow.parquet.ParquetFile(
            stack.enter_context(path.open("rb")), buffer_size=HEAD_BYTES, pre_buffer=False
        )
        names = file.schema_arrow.names

    def frames() -> Iterator[pd.DataFrame]:
        with _readable_as("a Parquet file"):
            for batch in file.iter_batches(max(1, PIECE_CELLS // max(1, len(names)))):
                yield batch.to_pandas(ignore_metadata=True)

    pieces = _typed_pieces(frames())
    return Table(path, names, len(names), "row", Notation(options), pieces, file.metadata.num_rows)


def _numpy(path: Path, options: ReadOptions, stack: ExitStack) -> Table:
    with _readable_as("a .npy array of numbers"):
        file = NpyFile(stack.enter_context(path.open("rb")))
    size = max(1, min(PIECE_CELLS, PIECE_CHARACTERS // file.dtype.itemsize) // max(1, file.width))

    def frames() -> Iterator[pd.DataFrame]:
        with _readable_as("a .npy array of numbers"):
            for start in range(0, file.rows, size):
                yield pd.DataFrame(file.read(start, min(size, file.rows - start)))

    return Table(path, file.names, file.width, "row", Notation(options), _typed_pieces(frames()), file.rows)


READERS: dict[tuple[str, ...], Callable[[Path, ReadOptions, ExitStack], Table]] = {
    EXCEL: _excel,
    PARQUET: _parquet,
    NUMPY: _numpy,
}


def _typed_pieces(frames: Iterator[pd.DataFrame]) -> Iterator[Piece]:
    done = 0
    for frame in frames:
        columns = [
            column.to_numpy()
            if column.dtype.kind in "biuf"
            else column.astype(object).map(str).where(column.notna(), "").to_numpy(object)
            for _, column in frame.items()
        ]
        yield Piece(np.arange(done, done + len(frame)) + 1, columns)
        done += len(frame)


def _layout(
    path: Path, rows: Iterator[Row], notation: Notation, unit: str, ragged: bool
) -> tuple[TableLayout, list[Row]]:
    """With the rows that it took to tell."""
    head: list[Row] = []
    cells = characters = 0
    for row in rows:
        if filled_width(row[1]) or (head and len(row[1]) == 1):
            head.append(row)
            cells, characters = cells + len(row[1]), characters + _characters(row)
        if len(head) >= HEAD_LINES or cells > PIECE_CELLS or characters > PIECE_CHARACTERS:
            break
    if not head:
        raise InputError("the file is empty")
    layout = find_layout([row for row in head if filled_width(row[1])], notation, unit, ragged)
    if layout.skipped:
        listed = ", ".join(map(str, layout.skipped))
        warnings.warn(f"{path}: skipped as title or units: {unit} {listed}", stacklevel=2)
    return layout, head


def _table(
    path: Path, body: Iterator[Row | Piece], layout: TableLayout, notation: Notation, unit: str, ragged: bool
) -> Table:
    pieces = _pieces(data_rows(body, layout, path, unit, ragged), _piece_rows(layout))
    return Table(path, layout.names, layout.width, unit, notation, pieces)


def _piece_rows(layout: TableLayout) -> int:
    return max(1, PIECE_CELLS // layout.width)


def _characters(row: Row) -> int:
    """A sheet's numbers count for none."""
    return sum(map(length_hint, row[1]))


def _pieces(body: Iterator[Any], size: int) -> Iterator[Piece]:
    for are_pieces, rows in groupby(body, lambda row: isinstance(row, Piece)):
        if are_pieces:
            yield from rows
            continue
        for batch in batches(rows, size, _characters):
            numbers, cells = zip(*batch, strict=True)
            yield Piece(np.array(numbers), list(np.array(cells, dtype=object).T))
