"""A CSV file that is written a few columns of text at a time."""

from collections.abc import Mapping
from typing import TextIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from neuroevo.cli.outputs import csv_writer

BATCH_ROWS = 100_000


class Sheet:
    def __init__(self, file: TextIO) -> None:
        self._file, self._has_header = file, False
        self._waiting: list[pa.Table] = []
        self._lines: list[np.ndarray] = []

    def add(self, columns: Mapping[str, list[str]], lines: np.ndarray | None = None) -> None:
        """Rows with ``lines`` wait for the end, to be written in that order. They may differ in columns."""
        table = pa.table(dict(columns))
        if lines is None:
            self._write(table)
        else:
            self._waiting.append(table)
            self._lines.append(lines)

    def finish(self) -> None:
        if self._waiting:
            whole = pa.concat_tables(self._waiting, promote_options="default").combine_chunks()
            order = np.argsort(np.concatenate(self._lines), kind="stable")
            for start in range(0, len(order), BATCH_ROWS):
                self._write(whole.take(order[start : start + BATCH_ROWS]))

    def _write(self, table: pa.Table) -> None:
        """What ``csv_writer`` would write, but through pyarrow unless a cell needs quotes."""
        sink, writer = pa.BufferOutputStream(), csv_writer(self._file)
        if not self._has_header:
            writer.writerow(table.column_names)
            self._has_header = True
        try:
            csv.write_csv(table, sink, csv.WriteOptions(include_header=False, quoting_style="none"))
        except pa.ArrowInvalid:
            writer.writerows(zip(*table.to_pydict().values(), strict=True))
        else:
            self._file.write(sink.getvalue().to_pybytes().decode())
