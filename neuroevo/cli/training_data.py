"""Reading the files that a detector learns from. Unlike scoring, this holds them whole."""

import argparse
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo.cli.checks import RowChecks
from neuroevo.cli.console import counted
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns, find_columns
from neuroevo.tables.files import open_table
from neuroevo.tables.grid import Times
from neuroevo.tables.incidents import labels_from, read_incidents
from neuroevo.tables.matching import Match, match
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.table import Table
from neuroevo.tables.text import HEAD_LINES
from neuroevo.tables.times import time_text

MAX_ROWS = 10_000_000
MAX_CELLS = 100_000_000
MAX_FILE_BYTES = 2**31
TOO_MUCH = "use a shorter stretch"


class TrainingFile(NamedTuple):
    path: Path
    values: np.ndarray
    # Empty without a time column.
    times: list[str]
    moments: Times | None
    labels: np.ndarray | None


class TrainingData(NamedTuple):
    columns: Columns
    files: list[TrainingFile]


def read_training_data(paths: Sequence[Path], options: ReadOptions, roles: ColumnOptions) -> TrainingData:
    """The first file decides the columns, and the others are matched to it."""
    if sum(path.stat().st_size for path in paths if str(path) != "-") > MAX_FILE_BYTES:
        raise InputError(f"there is more than the limit of 2 GiB to fit on: {TOO_MUCH}")
    files: list[TrainingFile] = []
    for path in paths:
        with open_table(path, options) as table:
            frame = _whole(table, sum(len(file.values) for file in files))
            try:
                if not files:
                    columns = _choose(frame, roles)
                    found = match(columns, columns.layout)
                else:
                    found = match(columns, table.names, frame)
                label = find_columns(table.names or columns.layout, [roles.label] if roles.label else [])
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            files.append(_training_file(table, frame, columns, found, label))
    return TrainingData(columns, files)


def read_with_truth(arguments: argparse.Namespace, options: ReadOptions, columns: Columns) -> TrainingFile:
    """Its labels come from a column, a list of incidents or verdicts on alarms, if from anywhere."""
    listed = arguments.incidents or arguments.verdicts
    spans = read_incidents(listed, options, bool(arguments.verdicts)) if listed else None
    file = _read_labelled(arguments.file, options, columns, arguments.label)
    return file if spans is None else file._replace(labels=labels_from(spans, file.moments, len(file.values)))


def _read_labelled(path: Path, options: ReadOptions, columns: Columns, label: str | None) -> TrainingFile:
    """A file with a detector's columns."""
    with open_table(path, options) as table:
        frame = _whole(table, 0)
        try:
            place = find_columns(table.names or columns.layout, [label] if label else [])
            # A detector that goes by position must not take the labels for a channel.
            rest = [at for at in range(table.width) if at not in place or columns.named]
            found = match(columns, table.names and [table.names[at] for at in rest], frame.iloc[:, rest])
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        return _training_file(
            table, frame, columns, Match(*([rest[at] for at in own] for own in found)), place
        )


def _whole(table: Table, rows: int) -> pd.DataFrame:
    """``rows`` have been read from earlier files."""
    most, frames = min(MAX_ROWS, MAX_CELLS // table.width), []
    too_many = f"{table.path}: the limit is {most:,} rows of {counted(table.width, 'column')}: {TOO_MUCH}"
    # Opening /dev/stdin again could move the place that is being read.
    is_text_file = table.unit == "line" and table.path.is_file() and not table.path.is_relative_to("/dev")
    # Counting lines is far quicker than reading them.
    expected = _line_count(table.path) - HEAD_LINES if is_text_file else table.rows or 0
    if rows + expected > most:
        raise InputError(too_many)
    for piece in table.pieces:
        rows += len(piece.rows)
        if rows > most:
            raise InputError(too_many)
        frames.append(table.frame(piece))
    return pd.concat(frames)


def _line_count(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))


def _choose(frame: pd.DataFrame, roles: ColumnOptions) -> Columns:
    names = {str(name) for name in frame.columns}

    def listed(words: list[str]) -> list[str]:
        """``a,b`` is two columns, unless one has that name."""
        return [name for word in words for name in ([word] if word in names else word.split(","))]

    return Columns.choose(
        frame, time=roles.time, label=roles.label, use=listed(roles.use), ignore=listed(roles.ignore)
    )


def _training_file(
    table: Table, frame: pd.DataFrame, columns: Columns, found: Match, label: list[int]
) -> TrainingFile:
    if max(label, default=0) >= table.width:
        raise InputError(f"{table.path}: there is no column of labels")
    table.require_numbers([*found.features, *label])
    values = np.ascontiguousarray(frame.iloc[:, found.features].to_numpy(np.float64))
    times = [
        time_text(cells) for cells in zip(*(frame.iloc[:, at].tolist() for at in found.time), strict=True)
    ]
    checks = RowChecks(table, columns.features, times_are_plain=True)
    readings = checks.extend(frame.index.to_numpy(), times, values)
    checks.warn()
    labels = _labels(table, frame.iloc[:, label[0]]) if label else None
    return TrainingFile(table.path, values, times, readings[checks.times.best] if times else None, labels)


def _labels(table: Table, column: pd.Series) -> np.ndarray:
    labels = column.to_numpy(np.float64)
    if (other := ~np.isin(labels, (0, 1)) & ~np.isnan(labels)).any():
        raise InputError(
            f"{table.path}: {table.unit} {column.index[other.argmax()]}, column {column.name!r}: a label "
            f"must be 1 (anomaly), 0 (normal) or empty, not {labels[other.argmax()]:g}"
        )
    if not (labels == 1).any():
        warnings.warn(f"{table.path}: no row is labelled as an anomaly", stacklevel=2)
    return labels
