"""Scoring a file: piece by piece, or whole for hindsight."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np

from neuroevo.cli.checks import RowChecks
from neuroevo.cli.console import tell
from neuroevo.cli.opening import open_detector
from neuroevo.cli.results import Outputs, Results
from neuroevo.cli.training_data import MAX_CELLS, MAX_ROWS
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns
from neuroevo.tables.files import open_table
from neuroevo.tables.matching import match
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.table import Table
from neuroevo.tables.times import time_texts

SAMPLE_ROWS = 1_000

Pieces = Iterator[tuple[list[str], np.ndarray]]


def score_file(
    saved: Path, path: Path, options: ReadOptions, outputs: Outputs, hindsight: bool, notes: list[str]
) -> None:
    detector, stream = open_detector(saved)
    columns = detector.input_columns()
    with ExitStack() as stack:
        pieces = _pieces(stack.enter_context(open_table(path, options)), columns)
        results = Results(stack, outputs, detector.kind, columns.features, detector.threshold_)
        for times, values in [_whole(pieces, path)] if hindsight else pieces:
            if outputs.explanations:
                scored, why = stream.judge_and_explain(values)
                results.add(times, values, stream.judge_whole(values) if hindsight else scored, why)
            else:
                results.add(times, values, (stream.judge_whole if hindsight else stream.judge)(values))
        summary = results.finish(path.name, detector.describe(), notes)
    tell(summary)


def _pieces(table: Table, columns: Columns) -> Pieces:
    """The times and values of each."""
    first = next(table.pieces)
    sample, checks = table.sample(first, SAMPLE_ROWS), RowChecks(table, columns.features)
    try:
        found = match(columns, table.names, sample)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from error
    for piece in chain([first], table.pieces):
        times, values = time_texts(piece, found.time), table.values(piece, found.features)
        checks.extend(piece.rows, times, values)
        yield times, values
    checks.warn()


def _whole(pieces: Pieces, path: Path) -> tuple[list[str], np.ndarray]:
    all_times, all_values, rows = [], [], 0
    for times, values in pieces:
        all_times += times
        all_values.append(values)
        if (rows := rows + len(values)) > (most := min(MAX_ROWS, MAX_CELLS // values.shape[1])):
            raise InputError(f"{path}: the limit for --hindsight is {most:,} rows: score it in parts")
    return all_times, np.concatenate(all_values)
