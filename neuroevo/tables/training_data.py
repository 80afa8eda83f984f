"""Reading the tables that a detector learns from. Unlike scoring, this holds them whole."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.checks import RowChecks
from neuroevo.tables.columns import Columns
from neuroevo.tables.files import open_table
from neuroevo.tables.grid import Times
from neuroevo.tables.incidents import Span, labels_from
from neuroevo.tables.matching import Match, match
from neuroevo.tables.names import find_columns, listed_columns
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.table import TOO_MUCH, Table
from neuroevo.tables.times import time_text
from neuroevo.tables.widening import Trained, widened

MAX_FILE_BYTES = 2**31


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


def opened(paths: Sequence[Path], options: ReadOptions) -> Iterator[Table]:
    """Each stays open until the next is asked for."""
    if sum(path.stat().st_size for path in paths if str(path) != "-") > MAX_FILE_BYTES:
        raise InputError(f"there is more than the limit of 2 GiB to fit on: {TOO_MUCH}")
    for path in paths:
        with open_table(path, options) as table:
            yield table


def training_data(
    tables: Iterable[Table], options: ReadOptions, roles: ColumnOptions, kind: str | None = None
) -> TrainingData:
    """The first table decides the columns, and the others are matched to it."""
    files: list[TrainingFile] = []
    for table in tables:
        if kind != "records" or options.tag:
            table = widened(table, options, roles)
        frame = pd.concat(map(table.frame, table.limited(sum(len(file.values) for file in files))))
        try:
            if not files:
                columns = _choose(table, frame, roles)
                found = match(columns, columns.layout)
            else:
                found = match(columns, table.names, frame)
            label = find_columns(table.names or columns.layout, [roles.label] if roles.label else [])
        except InputError as error:
            raise InputError(f"{table.path}: {error}") from error
        files.append(_training_file(table, frame, columns, found, label))
    return TrainingData(columns, files)


def with_truth(
    table: Table, options: ReadOptions, trained: Trained, label: str | None, spans: Sequence[Span] | None
) -> TrainingFile:
    """A table with a detector's columns. Its labels come from a column, from ``spans``, or from nowhere."""
    table, columns = widened(table, options, ColumnOptions(label=label), trained), trained.columns
    frame = pd.concat(map(table.frame, table.limited()))
    try:
        place = find_columns(table.names or columns.layout, [label] if label else [])
        # A detector that goes by position must not take the labels for a channel.
        rest = [at for at in range(table.width) if at not in place or columns.named]
        found = match(columns, table.names and [table.names[at] for at in rest], frame.iloc[:, rest])
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from error
    found = Match(*([rest[at] for at in own] for own in found))
    file = _training_file(table, frame, columns, found, place, trained.spelling)
    return file if spans is None else file._replace(labels=labels_from(spans, file.moments, len(file.values)))


def _choose(table: Table, frame: pd.DataFrame, roles: ColumnOptions) -> Columns:
    names = table.column_names
    use, ignore = listed_columns(roles.use, names), listed_columns(roles.ignore, names)
    # A column of the long table is gone already.
    ignore = [name for name in ignore if name not in table.dropped]
    columns = Columns.choose(
        frame,
        time=roles.time,
        label=roles.label,
        use=use,
        ignore=ignore,
        context=roles.context,
        indices=table.indices,
    )
    return replace(columns, long=table.long, gathered=table.gathered)


def _training_file(
    table: Table, frame: pd.DataFrame, columns: Columns, found: Match, label: list[int], spelling: str = ""
) -> TrainingFile:
    if max(label, default=0) >= table.width:
        raise InputError(f"{table.path}: there is no column of labels")
    values = table.numbers([frame.iloc[:, at] for at in found.features], found.features, columns.context_at)
    times = [
        time_text(cells) for cells in zip(*(frame.iloc[:, at].tolist() for at in found.time), strict=True)
    ]
    checks = RowChecks(table, columns.features, times_are_plain=True, spelling=spelling)
    readings = checks.extend(frame.index.to_numpy(), times, values)
    checks.warn()
    labels = _labels(table, frame.iloc[:, label[0]], label) if label else None
    return TrainingFile(table.path, values, times, readings[checks.times.best] if times else None, labels)


def _labels(table: Table, column: pd.Series, place: list[int]) -> np.ndarray:
    labels = table.numbers([column], place)[:, 0]
    if (other := ~np.isin(labels, (0, 1)) & ~np.isnan(labels)).any():
        raise InputError(
            f"{table.path}: {table.unit} {column.index[other.argmax()]}, column {column.name!r}: a label "
            f"must be 1 (anomaly), 0 (normal) or empty, not {labels[other.argmax()]:g}"
        )
    if not (labels == 1).any():
        warn(f"{table.path}: no row is labelled as an anomaly")
    return labels
