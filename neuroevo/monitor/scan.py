"""Scanning a file, machine by machine."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from neuroevo._runtime.warnings import collected
from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.detectors.scan import held_out_stream
from neuroevo.detectors.stream import Stream
from neuroevo.monitor.fit import Training, tables_by_machine
from neuroevo.monitor.fleet import Machine
from neuroevo.monitor.monitor import score_into
from neuroevo.monitor.parallel import Troubles, Workers, each_machine
from neuroevo.monitor.score import Outputs, Sinks, Summary
from neuroevo.reporting.traces import Trace
from neuroevo.tables.recordings import TrainingData, opened
from neuroevo.tables.reshape import Rows
from neuroevo.tables.schema import Schema
from neuroevo.tables.table import Table

METHOD = "Each quarter of the rows was scored by a model fitted to the other three."
PIECE_ROWS = 50_000


def scan_file(
    path: Path,
    training: Training,
    by: str | None,
    workers: Workers,
    outputs: Outputs,
    announce: Callable[[Schema], None],
) -> tuple[Summary, list[tuple[Trace, TimedAlarm]]]:
    """With the unusual stretches, the most unusual first. ``announce`` is given each machine's schema."""
    troubles, learnt = Troubles("scanned"), {"kind": training.settings["kind"], "method": METHOD}
    with ExitStack() as stack, collected() as notes:
        sinks, machines = Sinks(stack, outputs, by), tables_by_machine(opened([path], training.options), by)
        arguments = {name: (tables, training) for name, tables in machines.items()}
        for name, (data, stream) in each_machine(_scanned, arguments, troubles, workers):
            announce(data.schema)
            machine, rows = Machine(name, data.schema, stream, lambda: learnt), data.recordings[0].rows
            # Rows that were gathered from several lines stay together.
            is_wide = len(rows.lines) == len(machines[name][0].whole().lines) and not data.schema.long
            places = rows.lines if is_wide else np.full_like(rows.lines, rows.lines.min())
            for sink in sinks.all:
                sink.begin("time" if rows.labels else "row")
            for piece in _pieces(rows):
                score_into(sinks.all, machine, rows.take(piece), places[piece])
                # A fleet's rows are merged in the end, so only a lone machine's can go out as they come.
                for sink in sinks.all if len(machines) == 1 else ():
                    sink.flush()
            for sink in sinks.all:
                sink.end(machine)
        for sink in sinks.all:
            sink.flush()
        sinks.report.unscored = troubles.failed
        return sinks.finish(path, notes), sinks.report.ranked()


def _pieces(rows: Rows) -> list[slice]:
    """Results as text take far more memory than readings. Rows that are out of order must go at once."""
    if rows.times is not None and not (np.diff(rows.times.seconds) > 0).all():
        return [slice(None)]
    return [slice(start, start + PIECE_ROWS) for start in range(0, len(rows.lines), PIECE_ROWS)]


def _scanned(tables: list[Table], training: Training) -> tuple[TrainingData, Stream]:
    data = training.data(tables)
    rows = data.recordings[0].rows
    return data, held_out_stream(training.estimator(data), rows.values, data.schema, rows.times)
