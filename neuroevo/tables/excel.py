"""The rows of a workbook's sheet."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.cell.read_only import ReadOnlyCell

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.numbers import UNCOMPUTED
from neuroevo.tables.packed import readable_as
from neuroevo.tables.text import Cell, Row

MAX_SHEET_BYTES = 2**30


def sheet_rows(path: Path, file: Any, wanted: str | None, stack: ExitStack) -> Iterator[Row]:
    def opened(data_only: bool) -> Any:
        return stack.enter_context(closing(openpyxl.load_workbook(file, read_only=True, data_only=data_only)))

    def cells_of(book: Any) -> Iterator[tuple[int, Any]]:
        # Some programs record a wrong size, which would cut the table short.
        book[name].reset_dimensions()
        return enumerate(book[name].iter_rows(), 1)

    def written() -> Iterator[tuple[int, Any]]:
        """A second pass, which begins only if a cell has no value."""
        yield from cells_of(opened(data_only=False))

    with readable_as("an Excel workbook"):
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_BYTES:
                raise InputError("the workbook unpacks to more than the limit of 1 GiB: save it as CSV")
        book = opened(data_only=True)
        name, formulas = _chosen(path, book.worksheets, wanted), written()
        for number, cells in cells_of(book):
            row = [_cell(cell.value) for cell in cells]
            if blank := [at for at, cell in enumerate(cells) if _lacks_a_value(cell)]:
                same = next(own for at, own in formulas if at == number)
                for at in blank:
                    row[at] = UNCOMPUTED if same[at].data_type == "f" else ""
            yield number, row


def _chosen(path: Path, sheets: list[Any], wanted: str | None) -> str:
    names = [sheet.title for sheet in sheets]
    if wanted:
        if wanted not in names:
            raise InputError(f"there is no sheet {wanted!r}; the sheets are {names}")
        return wanted
    visible = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"] or names
    if len(visible) > 1:
        warn(f"{path}: reading the first of the sheets {visible}; see --sheet")
    return visible[0]


def _lacks_a_value(cell: Any) -> bool:
    """A formula whose result is empty text has another type."""
    return isinstance(cell, ReadOnlyCell) and cell.value is None and cell.data_type == "n"


def _cell(value: Any) -> Cell:
    if value is None:
        return ""
    if isinstance(value, timedelta):
        return str(pd.Timedelta(value))
    return float(value) if isinstance(value, int | float) else str(value)
