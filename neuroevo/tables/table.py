"""An open table, and turning its cells into numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from neuroevo._runtime.words import counted
from neuroevo.errors import InputError
from neuroevo.tables.names import default_names
from neuroevo.tables.numbers import AmbiguousNumber, Notation, is_arrow
from neuroevo.tables.packed import is_packed
from neuroevo.tables.states import state_codes
from neuroevo.tables.text import HEAD_LINES, Cell

# For whatever is held in memory whole.
MAX_ROWS, MAX_CELLS = 10_000_000, 100_000_000
TOO_MUCH = "use a shorter stretch"


class Piece(NamedTuple):
    """Rows as numbered in the file, and an array of cells for each column: numbers, or text as written.

    Text may be in a pyarrow array.
    """

    rows: np.ndarray
    columns: list[Any]

    def take(self, places: np.ndarray) -> "Piece":
        return Piece(self.rows[places], [cells.take(places) for cells in self.columns])


@dataclass
class Table:
    path: Path
    names: list[str] | None
    width: int
    # What messages call a row: a text file has lines.
    unit: str
    notation: Notation
    # A list, where the table is held in memory.
    pieces: Iterable[Piece]
    # Where the format states it.
    rows: int | None = None
    # The columns that were a data frame's index.
    indices: Sequence[str] = ()
    # If it was long: the columns that named its sensors, and then that of its readings.
    long: tuple[str, ...] = ()
    # The columns that it had as a long table.
    dropped: Sequence[str] = ()
    gathered: bool = False
    # For each column, the message about its first cell that is not a number.
    not_numbers: dict[int, str] = field(default_factory=dict)
    # If this is a list, rows with too few or too many cells go there with their messages, and are no error.
    misfits: list[tuple[Sequence[Cell], str]] | None = None
    # Why it cannot be used, for a machine that had such a row.
    fault: str = ""

    @property
    def column_names(self) -> list[str]:
        """Those of the header, or else x0, x1 and so on."""
        return self.names or default_names(self.width)

    def peek(self) -> Piece:
        self._require_whole_rows()
        if isinstance(self.pieces, list):
            return self.pieces[0]
        first = next(rest := iter(self.pieces))
        self.pieces = chain([first], rest)
        return first

    def limited(self, held: int = 0) -> Iterator[Piece]:
        """The pieces, for a caller that keeps them all. It has ``held`` rows from earlier files."""
        self._require_whole_rows()
        most = min(MAX_ROWS, MAX_CELLS // self.width)
        columns = counted(self.width, "column")
        too_many = InputError(f"{self.path}: the limit is {most:,} rows of {columns}: {TOO_MUCH}")
        if held + (self.rows or self._fewest_rows()) > most:
            raise too_many
        for piece in self.pieces:
            if (held := held + len(piece.rows)) > most:
                raise too_many
            yield piece

    def whole(self) -> Piece:
        if isinstance(self.pieces, list):
            return self.pieces[0]
        rows, columns = zip(
            *((own.rows, [*map(_compact, own.columns)]) for own in self.limited()), strict=True
        )
        return Piece(np.concatenate(rows), [*map(_joined, zip(*columns, strict=True))])

    def holding(self, piece: Piece, **changes: Any) -> "Table":
        """A table like this one, of only those rows."""
        own: dict[str, Any] = {
            "width": len(piece.columns),
            "rows": len(piece.rows),
            "not_numbers": {},
            "misfits": None,
        }
        return replace(self, pieces=[piece], **own | changes)

    def _require_whole_rows(self) -> None:
        if self.fault:
            raise InputError(self.fault)

    def _fewest_rows(self) -> int:
        """Counting lines is far quicker than reading them."""
        # Opening /dev/stdin again could move the place that is being read.
        is_plain = self.path.is_file() and not (self.path.is_relative_to("/dev") or is_packed(self.path))
        if self.unit != "line" or not is_plain:
            return 0
        with self.path.open("rb") as file:
            return sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b"")) - HEAD_LINES

    def frame(self, piece: Piece) -> pd.DataFrame:
        """Every column, with numbers as numbers and anything else as it is written."""
        frame = pd.DataFrame({at: self.column(piece, at) for at in range(self.width)}, index=piece.rows)
        return self._named(frame)

    def sample(self, piece: Piece, rows: int) -> pd.DataFrame:
        """The first rows, for telling the columns' roles. A column that nobody reads may be ambiguous."""
        columns = {at: self.notation.column(cells[:rows])[0] for at, cells in enumerate(piece.columns)}
        return self._named(pd.DataFrame(columns))

    def _named(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.set_axis(self.names, axis=1) if self.names else frame

    def values(self, piece: Piece, positions: Sequence[int], context: int | None = None) -> np.ndarray:
        """float64 ``[rows, positions]``. The ``context``-th of them holds states."""
        return self.numbers([self.column(piece, at) for at in positions], positions, context)

    def numbers(self, columns: list[Any], positions: Sequence[int], context: int | None = None) -> np.ndarray:
        """``values``, of columns that have been read."""
        for place, at in enumerate(positions):
            if place == context:
                columns[place] = state_codes(pd.Series(columns[place]))
            elif at in self.not_numbers:
                raise InputError(self.not_numbers[at])
        return np.column_stack([np.asarray(column, np.float64) for column in columns])

    def column(self, piece: Piece, at: int) -> np.ndarray:
        column, problem = self.notation.column(piece.columns[at])
        for row, error in problem.items():
            name = repr(self.names[at]) if self.names else f"{at + 1} (x{at})"
            message = f"{self.path}: {self.unit} {piece.rows[row]}, column {name}: {error}"
            if isinstance(error, AmbiguousNumber):
                raise InputError(message)
            self.not_numbers.setdefault(at, message)
        return column


def _compact(cells: Any) -> Any:
    """Text takes far less room in pyarrow."""
    if is_arrow(cells) or (cells.dtype == object and pd.api.types.infer_dtype(cells) == "string"):
        return (cells if is_arrow(cells) else pa.chunked_array([cells])).cast(pa.large_string())
    return cells


def _joined(parts: Sequence[Any]) -> Any:
    if all(map(is_arrow, parts)):
        return pa.concat_arrays([chunk for part in parts for chunk in part.chunks])
    return np.concatenate([np.asarray(part) for part in parts])
