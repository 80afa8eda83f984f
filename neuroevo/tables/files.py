"""Opening a table of any format as a run of pieces, so that its size does not matter."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby
from operator import length_hint
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.body import data_rows
from neuroevo.tables.clean_text import rows_or_pieces
from neuroevo.tables.columns import MAX_COLUMNS, column_names, has_time_index
from neuroevo.tables.header import TableLayout, filled_width, find_layout
from neuroevo.tables.npy import NpyFile
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.packed import open_bytes, readable_as, seekable
from neuroevo.tables.table import Piece, Table
from neuroevo.tables.text import (
    HEAD_BYTES,
    HEAD_LINES,
    PIECE_CHARACTERS,
    Row,
    TextFile,
    batches,
    decoded,
)

PIECE_CELLS, CELL_CHARACTERS = 400_000, 8
EXCEL, PARQUET, NUMPY = (".xlsx", ".xlsm"), (".parquet", ".pq"), (".npy",)
CONVERT_FIRST = dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "save it as .xlsx or CSV") | {
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar", ".gz", ".zip"), "unpack it first"),
    **dict.fromkeys((".json", ".jsonl"), "save it as CSV"),
    ".npz": "save the array that you mean as .npy",
}


@contextmanager
def open_table(path: Path, options: ReadOptions) -> Iterator[Table]:
    """``-`` is standard input."""
    with ExitStack() as stack:
        with _naming(path):
            if path.is_dir():
                raise InputError("this is a folder; name a file in it")
            suffix, stream = open_bytes(path, stack)
            if suffix in CONVERT_FIRST:
                raise InputError(f"{suffix} files cannot be read: {CONVERT_FIRST[suffix]}")
            reader = next((read for suffixes, read in READERS.items() if suffix in suffixes), _text)
            table = reader(path, stream, options, stack)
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


def _checked(path: Path, pieces: Iterable[Piece], notation: Notation) -> Iterator[Piece]:
    rows = 0
    with _naming(path):
        for piece in pieces:
            notation.learn(piece.columns)
            rows += len(piece.rows)
            yield piece
        if not rows:
            raise InputError("there are no rows")


def _text(path: Path, stream: Any, options: ReadOptions, stack: ExitStack) -> Table:
    text = stack.enter_context(decoded(stream, options.encoding))
    file = TextFile(text, options.sep)
    notation = Notation(options, file.separator)
    layout, _ = _layout(path, file.first_rows(), notation, "line", False)
    blocks = file.blocks(layout.first_row, CELL_CHARACTERS * PIECE_CELLS)
    body = rows_or_pieces(blocks, file.separator, layout, _piece_rows(layout))
    return _table(path, body, layout, notation, "line", False)


def _excel(path: Path, stream: Any, options: ReadOptions, stack: ExitStack) -> Table:
    from neuroevo.tables.excel import sheet_rows

    cells, notation = sheet_rows(path, seekable(stream, stack), options.sheet, stack), Notation(options)
    layout, head = _layout(path, cells, notation, "row", True)
    body = chain((row for row in head if row[0] >= layout.first_row), cells)
    return _table(path, body, layout, notation, "row", True)


def _parquet(path: Path, stream: Any, options: ReadOptions, stack: ExitStack) -> Table:
    import pyarrow.parquet

    with readable_as("a Parquet file"):
        file = pyarrow.parquet.ParquetFile(seekable(stream, stack), buffer_size=HEAD_BYTES, pre_buffer=False)
        names, stored = file.schema_arrow.names, file.schema_arrow.pandas_metadata or {}
        indices = [name for name in stored.get("index_columns", ()) if name in names]

    def frames() -> Iterator[pd.DataFrame]:
        with readable_as("a Parquet file"):
            for batch in file.iter_batches(max(1, PIECE_CELLS // max(1, len(names)))):
                yield batch.to_pandas(ignore_metadata=True)

    pieces = _typed_pieces(frames())
    return Table(path, names, len(names), "row", Notation(options), pieces, file.metadata.num_rows, indices)


def _numpy(path: Path, stream: Any, options: ReadOptions, stack: ExitStack) -> Table:
    with readable_as("a .npy array of numbers"):
        file = NpyFile(seekable(stream, stack))
    size = max(1, min(PIECE_CELLS, PIECE_CHARACTERS // file.dtype.itemsize) // max(1, file.width))

    def frames() -> Iterator[pd.DataFrame]:
        with readable_as("a .npy array of numbers"):
            for start in range(0, file.rows, size):
                yield pd.DataFrame(file.read(start, min(size, file.rows - start)))

    return Table(path, file.names, file.width, "row", Notation(options), _typed_pieces(frames()), file.rows)


READERS: dict[tuple[str, ...], Callable[[Path, Any, ReadOptions, ExitStack], Table]] = {
    EXCEL: _excel,
    PARQUET: _parquet,
    NUMPY: _numpy,
}


def frame_table(frame: pd.DataFrame, options: ReadOptions) -> Table:
    """A DataFrame, with any index that means something as its first columns."""
    width, path, notation = frame.shape[1], Path("the table"), Notation(options)
    if any(frame.index.names) or has_time_index(frame):
        frame = frame.reset_index(allow_duplicates=True)
    names = column_names(frame)
    pieces, indices = _typed_pieces(iter([frame]), 0), (names or [])[: frame.shape[1] - width]
    return Table(
        path, names, frame.shape[1], "row", notation, _checked(path, pieces, notation), len(frame), indices
    )


def _typed_pieces(frames: Iterator[pd.DataFrame], first: int = 1) -> Iterator[Piece]:
    for frame in frames:
        columns = [
            _numbers(column) if column.dtype.kind in "biuf" else _texts(column) for _, column in frame.items()
        ]
        yield Piece(first + np.arange(len(frame)), columns)
        first += len(frame)


def _numbers(column: pd.Series) -> np.ndarray:
    return column.to_numpy(np.float64, na_value=np.nan) if column.hasnans else column.to_numpy()


def _texts(column: pd.Series) -> np.ndarray:
    return column.astype(object).map(str).where(column.notna(), "").to_numpy(object)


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
        warn(f"{path}: skipped as title or units: {unit} {listed}")
    return layout, head


def _table(
    path: Path, body: Iterator[Row | Piece], layout: TableLayout, notation: Notation, unit: str, ragged: bool
) -> Table:
    table = Table(path, layout.names, layout.width, unit, notation, ())
    table.pieces = _pieces(data_rows(body, layout, table, ragged), _piece_rows(layout))
    return table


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
