"""Scoring a file: block by block, or whole where its order or hindsight asks for that."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo._runtime.warnings import collected
from neuroevo.errors import InputError
from neuroevo.monitor.fleet import Detectors, Machines
from neuroevo.monitor.monitor import Monitor
from neuroevo.monitor.sinks import AlarmsSink, ReportSink, ScoresSink, Sink, text_output
from neuroevo.reporting.html_report import Report
from neuroevo.tables.names import folded
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.read import open_table
from neuroevo.tables.readings import Reader
from neuroevo.tables.table import TOO_MUCH, Table, naming


class Outputs(NamedTuple):
    scores: Path | None
    alarms: Path | None
    report: Path | None
    explanations: Path | None = None


class Summary(NamedTuple):
    rows: int
    machines: int  # that have names
    flagged: int
    alarms: int
    open_alarms: int
    waiting_for_history: str | None = None


class Sinks:
    """Of ``outputs``, whose files replace their targets when ``stack`` closes well."""

    def __init__(
        self, stack: ExitStack, outputs: Outputs, by: str | None, channels: Sequence[str] = ()
    ) -> None:
        scores, alarms, self._page, explanations = (
            path and stack.enter_context(text_output(path)) for path in outputs
        )
        self.report = stack.enter_context(Report(keeps_rows=bool(self._page)))
        self._counts = ReportSink(self.report)
        self.all: list[Sink] = [self._counts]
        if scores:
            self.all.append(ScoresSink(scores, bool(by)))
        if explanations:
            self.all.append(ScoresSink(explanations, bool(by), channels))
        if alarms:
            alarms.write(AlarmsSink.header(bool(by)) + "\n")
            self.all.append(AlarmsSink(alarms))

    def finish(self, path: Path, notes: Sequence[str]) -> Summary:
        traces = self.report.traces
        if self._page:
            if not traces:
                raise InputError(f"{path}: no row was scored, so there is nothing to report")
            self._page.write(self.report.html([path], notes))
        return Summary(
            sum(trace.rows for trace in traces),
            sum(bool(trace.machine) for trace in traces),
            sum(trace.flagged for trace in traces),
            sum(trace.alarm_count for trace in traces),
            self._counts.open_alarms,
        )


def score_file(
    machines: Machines,
    path: Path,
    options: ReadOptions,
    outputs: Outputs,
    state: Path | None,
    hindsight: bool,
) -> Summary:
    detectors = machines.detectors
    with ExitStack() as stack, collected() as notes:
        table = stack.enter_context(
            open_table(path, options, detectors.schema.options, detectors.check(options))
        )
        sinks = Sinks(stack, outputs, detectors.by, detectors.schema.features)
        monitor = Monitor(machines, table, options, sinks.all, hindsight)
        reason = "with --hindsight" if hindsight else _why_whole(table, monitor.reader, detectors)
        with _refused_as(reason):
            blocks = [table.whole()] if reason else table.blocks
        for at, block in enumerate(blocks):
            if at == 0 and not detectors.by:
                monitor.reader.look_for_machines(block)
            monitor.feed(block, is_whole=bool(reason), is_last=bool(reason) and not state)
        monitor.finish(waits_for_sensors=bool(state))
        monitor.end()
        sinks.report.unscored, waiting = monitor.troubles.failed, monitor.waiting_for_history()
        summary = sinks.finish(path, notes)
    # Last, so that a failure above leaves the file to be scored again.
    if state:
        machines.save(state)
    return summary._replace(waiting_for_history=waiting)


def _why_whole(table: Table, reader: Reader, detectors: Detectors) -> str | None:
    """Only all of a file's times show their order, and whether days come first. So they are read first."""
    latest, reason = pd.Series(dtype=float), None
    for block in table.blocks:
        with naming(table.path):
            names, block = reader.split_machines(block)
            if reader.match(block).long or detectors.schema.gathered:
                return "of a long table"
            if (times := reader.times_in(block)[1]) is None or detectors.members[0].kind == "records":
                return None
        codes, spellings = pd.factorize(names)
        seconds = pd.Series(times.seconds, np.array([*map(folded, spellings)], object)[codes]).dropna()
        by_machine = pd.concat([latest, seconds]).groupby(level=0)
        if (by_machine.diff() < 0).any():
            reason = "out of order"
            break
        latest = by_machine.last()
    reader.time_reader.rewind()
    return reason


@contextmanager
def _refused_as(reason: str | None) -> Iterator[None]:
    """Says why a file that is too long for memory has to be held there."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(f": {TOO_MUCH}", f" {reason}: score it in parts")) from error
