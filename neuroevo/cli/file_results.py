"""Scoring a file: piece by piece, or whole if it is out of order or hindsight is asked for."""

import argparse
import pickle
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np

from neuroevo.cli.checks import RowChecks
from neuroevo.cli.console import counted, tell
from neuroevo.cli.opening import open_stream
from neuroevo.cli.results import Outputs, Results
from neuroevo.cli.training_data import MAX_CELLS, MAX_ROWS
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns
from neuroevo.tables.files import open_table
from neuroevo.tables.grid import Times
from neuroevo.tables.matching import match
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.table import Table
from neuroevo.tables.times import time_texts

SAMPLE_ROWS = 1_000
SPOOLED_BYTES = 2**26


class Part(NamedTuple):
    values: np.ndarray
    times: Times | None
    labels: list[str]


def score_file(
    arguments: argparse.Namespace, options: ReadOptions, outputs: Outputs, notes: list[str]
) -> None:
    path, hindsight = arguments.file, arguments.hindsight
    with open_stream(arguments) as (detector, stream):
        columns, is_fresh, replayed = detector.input_columns(), not stream.rows_seen, 0
        with ExitStack() as stack:
            parts = _parts(stack.enter_context(open_table(path, options)), columns, stream.spelling)
            results = Results(stack, outputs, stream, columns.features, detector.threshold_)
            for part in [_whole(parts, path, "with --hindsight")] if hindsight else parts:
                judged = stream.judge(*part, explain=bool(outputs.explanations), hindsight=hindsight)
                results.add(part.labels, part.values, judged)
                replayed += len(part.values) - len(judged.order)
            if replayed:
                warnings.warn(
                    f"{path}: {counted(replayed, 'row')} came before, and got no score", stacklevel=2
                )
            if finding := stream.unlike_training():
                warnings.warn(f"{path}: {finding}", stacklevel=2)
            waiting = stream.unjudged(only_now=not is_fresh)
            history = [f"The start of a recording is {waiting}."] if waiting else []
            summary = results.finish(path.name, detector.describe(), notes + history)
        # Last, so that a failure above leaves the file to be scored again.
        if arguments.state:
            stream.save(arguments.state)
    for line in history:
        tell(line + " --state carries history from one file to the next." * (not arguments.state))
    tell(summary)


def _parts(table: Table, columns: Columns, spelling: str | None) -> Iterator[Part]:
    """A ``spelling`` of None is for a detector that takes times only as labels."""
    first = next(table.pieces)
    sample, checks = (
        table.sample(first, SAMPLE_ROWS),
        RowChecks(table, columns.features, spelling=spelling or ""),
    )
    try:
        found = match(columns, table.names, sample)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from error
    # Only the whole column shows its order, and whether days come first. So pieces wait in a private file.
    with SpooledTemporaryFile(SPOOLED_BYTES) as spool:
        waiting = 0
        for piece in chain([first], table.pieces):
            labels, values = time_texts(piece, found.time), table.values(piece, found.features)
            readings = checks.extend(piece.rows, labels, values)
            if readings and spelling is not None:
                pickle.dump((values, readings, labels), spool)
                waiting += 1
            else:
                yield Part(values, None, labels)
        checks.warn()
        spool.seek(0)
        loaded = (pickle.load(spool) for _ in range(waiting))
        parts = (
            Part(values, own[min(checks.times.best, len(own) - 1)], labels) for values, own, labels in loaded
        )
        is_in_order = checks.times.is_in_order or not waiting
        yield from parts if is_in_order else [_whole(parts, table.path, "out of order")]


def _whole(parts: Iterator[Part], path: Path, why: str) -> Part:
    kept, rows = [], 0
    for part in parts:
        kept.append(part)
        if (rows := rows + len(part.values)) > (most := min(MAX_ROWS, MAX_CELLS // part.values.shape[1])):
            raise InputError(f"{path}: the limit is {most:,} rows {why}: score it in parts")
    values, times, labels = zip(*kept, strict=True)
    joined = times[-1] and Times(*np.hstack([own[:2] for own in times]), *times[-1][2:])
    return Part(np.concatenate(values), joined, [*chain(*labels)])
