"""An open table, and turning its cells into numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.numbers import AmbiguousNumber, Notation


class Piece(NamedTuple):
    """Rows as numbered in the file, and an array of cells for each column: numbers, or text as written.

    Text may be in a pyarrow array.
    """

    rows: np.ndarray
    columns: list[Any]


@dataclass
class Table:
    path: Path
    names: list[str] | None
    width: int
    # What messages call a row: a text file has lines.
    unit: str
    notation: Notation
    pieces: Iterator[Piece]
    # Where the format states it.
    rows: int | None = None
    _first_not_number: dict[int, str] = field(default_factory=dict)

    def frame(self, piece: Piece) -> pd.DataFrame:
        """Every column, with numbers as numbers and anything else as it is written."""
        frame = pd.DataFrame({at: self._column(piece, at) for at in range(self.width)}, index=piece.rows)
        return self._named(frame)

    def sample(self, piece: Piece, rows: int) -> pd.DataFrame:
        """The first rows, for telling the columns' roles. A column that nobody reads may be ambiguous."""
        columns = {at: self.notation.column(cells[:rows])[0] for at, cells in enumerate(piece.columns)}
        return self._named(pd.DataFrame(columns))

    def _named(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.set_axis(self.names, axis=1) if self.names else frame

    def values(self, piece: Piece, positions: Sequence[int]) -> np.ndarray:
        """float64 ``[rows, positions]``."""
        columns = [self._column(piece, at) for at in positions]
        self.require_numbers(positions)
        return np.column_stack(columns)

    def require_numbers(self, positions: Sequence[int]) -> None:
        """Of the pieces that have been through ``frame`` or ``values``."""
        for at in positions:
            if at in self._first_not_number:
                raise InputError(self._first_not_number[at])

    def _column(self, piece: Piece, at: int) -> np.ndarray:
        column, problem = self.notation.column(piece.columns[at])
        for row, error in problem.items():
            name = repr(self.names[at]) if self.names else f"{at + 1} (x{at})"
            message = f"{self.path}: {self.unit} {piece.rows[row]}, column {name}: {error}"
            if isinstance(error, AmbiguousNumber):
                raise InputError(message)
            self._first_not_number.setdefault(at, message)
        return column
