"""Scoring a file: piece by piece, or whole if it is out of order or hindsight is asked for."""

import argparse
import pickle
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np

from neuroevo._runtime.warnings import collected, warn
from neuroevo._runtime.words import counted
from neuroevo.cli.console import tell
from neuroevo.cli.opening import Streams, open_streams
from neuroevo.cli.results import Outputs, Part, Results
from neuroevo.errors import InputError
from neuroevo.monitor.machines import Troubles, attempt
from neuroevo.reporting.traces import Trace
from neuroevo.tables.checks import RowChecks
from neuroevo.tables.columns import Columns
from neuroevo.tables.files import open_table
from neuroevo.tables.grid import Times
from neuroevo.tables.machines import by_machine
from neuroevo.tables.matching import find_time, match
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.table import MAX_CELLS, MAX_ROWS, Table
from neuroevo.tables.times import time_texts
from neuroevo.tables.widening import Trained, widened

SAMPLE_ROWS = 1_000
SPOOLED_BYTES = 2**26


def score_file(arguments: argparse.Namespace, options: ReadOptions, outputs: Outputs) -> None:
    path = arguments.file
    with open_streams(arguments) as streams:
        with ExitStack() as stack, collected() as notes:
            table = stack.enter_context(open_table(path, options))
            results = Results(stack, outputs, bool(streams.detectors.by))
            scorer = _Scorer(streams, results, options, arguments.hindsight)
            if streams.detectors.by:
                scorer.score_fleet(by_machine(table, streams.detectors.by))
            else:
                scorer.score("", table)
            history = [f"The start of a recording is {scorer.waiting}."] if scorer.waiting else []
            summary = results.finish(path, notes + history)
        # Last, so that a failure above leaves the file to be scored again.
        if arguments.state:
            streams.save(arguments.state)
    for line in history:
        tell(line + " --state carries history from one file to the next." * (not arguments.state))
    tell(summary)


class _Scorer:
    def __init__(self, streams: Streams, results: Results, options: ReadOptions, hindsight: bool) -> None:
        self._streams, self._results, self._options, self._hindsight = streams, results, options, hindsight
        self.waiting: str | None = None

    def score_fleet(self, machines: dict[str, Table]) -> None:
        troubles, columns = Troubles(), self._streams.detectors.any.input_columns()
        for name, table in machines.items():
            troubles.note(name, attempt(self.score, name, table))
        troubles.tell("scored", len(machines))
        self._results.report.unscored = troubles.failed
        # So that the output keeps in step with a wide table.
        for name in troubles.failed if not (columns.long or columns.gathered) else ():
            piece, time = machines[name].whole(), find_time(machines[name].names or (), (), columns.clock)
            self._results.add_unscored(name, time_texts(piece, time), piece.rows)

    def score(self, machine: str, given: Table) -> None:
        machine, detector = self._streams.detectors.find(machine)
        stream, columns, clock = self._streams.of(machine), detector.input_columns(), detector.input_clock()
        table = widened(given, self._options, ColumnOptions(), Trained(columns, clock))
        is_fresh = not stream.rows_seen
        trace = Trace(
            machine, columns, detector.threshold_, clock, detector.describe(), self._results.report.spool
        )
        lines = None
        if machine:
            rows = table.whole().rows
            lines = np.full(len(rows), rows.min()) if table.long or table.gathered else rows
        parts = _parts(table, columns, stream.spelling)
        for part in [_whole(parts, table.path, "with --hindsight")] if self._hindsight else parts:
            self._results.add(trace, stream, part, lines, self._hindsight)
        self._results.end(trace, stream)
        if trace.replayed:
            warn(f"{table.path}: {counted(trace.replayed, 'row')} came before, and got no score")
        if finding := stream.unlike_training():
            warn(f"{table.path}: {finding}")
        self.waiting = self.waiting or stream.waiting_for_history(only_now=not is_fresh)
        if machine:
            self._streams.put_away(machine)


def _parts(table: Table, columns: Columns, spelling: str | None) -> Iterator[Part]:
    """A ``spelling`` of None is for a detector that takes times only as labels."""
    first = table.peek()
    sample = table.sample(first, SAMPLE_ROWS)
    checks = RowChecks(table, columns.features, spelling=spelling or "")
    try:
        found = match(columns, table.names, sample)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from error
    # Only the whole column shows its order, and whether days come first. So pieces wait in a private file.
    with SpooledTemporaryFile(SPOOLED_BYTES) as spool:
        waiting = 0
        for piece in table.pieces:
            labels = time_texts(piece, found.time)
            values = table.values(piece, found.features, columns.context_at)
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
