"""Scanning a file, and listing what stands out."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neuroevo._runtime.notices import compile_notice
from neuroevo._runtime.warnings import collected
from neuroevo._runtime.words import counted
from neuroevo.cli.cluster import on_cluster
from neuroevo.cli.console import printable, tell
from neuroevo.cli.results import Outputs, Part, Results
from neuroevo.cli.training import column_lines, parse_settings
from neuroevo.detectors.scan import held_out_stream
from neuroevo.detectors.stream import Stream
from neuroevo.monitor.fleet_fitting import estimator_for, tables_by_machine
from neuroevo.monitor.machines import Troubles, in_parallel
from neuroevo.reporting.traces import Trace
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.table import Table
from neuroevo.tables.training_data import TrainingData, opened, training_data

MOST_LISTED = 10
METHOD = "Each quarter of the rows was scored by a model fitted to the other three."


class Scan(NamedTuple):
    data: TrainingData
    stream: Stream


def scan_file(path: Path, words: Sequence[str], arguments: argparse.Namespace, outputs: Outputs) -> None:
    settings = parse_settings(words, arguments.kind or "series").for_estimator()
    options, layouts = ReadOptions.from_arguments(arguments), set()
    with ExitStack() as stack, collected() as notes, compile_notice():
        results = Results(stack, outputs, bool(arguments.by))
        given = (options, ColumnOptions.of(arguments), settings)
        tables = opened([path], options)
        scans = (
            _fleet(tables, given, arguments, results) if arguments.by else [("", None, _scan(tables, *given))]
        )
        for machine, lines, (data, stream) in scans:
            if (layout := tuple(column_lines(data.columns))) not in layouts:
                layouts.add(layout)
                for line in layout:
                    tell(line)
            (file,), learnt = data.files, {"kind": settings["kind"], "method": METHOD}
            trace = Trace(machine, data.columns, stream.threshold, stream.clock, learnt, results.report.spool)
            results.add(trace, stream, Part(file.values, file.moments, file.times), lines)
            results.end(trace, stream)
        summary = results.finish(path, notes)
    tell(summary)
    # Standard output may be taken by a table.
    say = tell if any(str(path) in ("-", "/dev/stdout") for path in outputs) else print
    for rank, (trace, timed) in enumerate(results.report.ranked()[:MOST_LISTED], 1):
        stretch = f"{trace.machine}, " * bool(trace.machine) + "rows " * (not trace.has_times)
        stretch += f"{timed.start} to {timed.end} ({counted(timed.rows, 'row')})"
        say(
            printable(
                f"{rank:>2}. {stretch}, score {timed.alarm.score:.2f}: {', '.join(timed.alarm.channels)}"
            )
        )


def _scan(tables: Any, options: ReadOptions, roles: ColumnOptions, settings: dict[str, Any]) -> Scan:
    data = training_data(tables, options, roles, settings["kind"])
    (file,) = data.files
    return Scan(data, held_out_stream(estimator_for(data, settings), file.values, data.columns, file.moments))


def _fleet(
    tables: Iterator[Table], given: tuple[Any, ...], arguments: argparse.Namespace, results: Results
) -> Iterator[tuple[str, np.ndarray | None, Scan]]:
    machines, troubles = tables_by_machine(tables, arguments.by), Troubles()
    with on_cluster(arguments.dask):
        work = {name: (own, *given) for name, own in machines.items()}
        for name, done in in_parallel(_scan, work, arguments.jobs):
            if scan := troubles.note(name, done):
                lines, columns = machines[name][0].whole().rows, scan.data.columns
                is_reshaped = columns.long or columns.gathered
                yield name, np.full(len(scan.data.files[0].values), lines[0]) if is_reshaped else lines, scan
    troubles.tell("scanned", len(machines))
    results.report.unscored = troubles.failed
