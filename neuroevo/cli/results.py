"""Writing scored rows, piece by piece, into CSV files and a report."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.words import counted
from neuroevo.cli.outputs import as_text, as_texts, csv_writer, score_text, text_output
from neuroevo.cli.sheets import Sheet
from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.detectors.stream import Stream
from neuroevo.reporting.html_report import Report
from neuroevo.reporting.traces import Trace
from neuroevo.tables.grid import Times

SCORE_COLUMNS = ("score", "alarm")
ALARM_COLUMNS = ("start", "end", "rows", "peak", "score", "channels", "kind", "severity", "open")
# In a fleet's files, this comes before the others.
MACHINE = "machine"


class Outputs(NamedTuple):
    scores: Path | None
    alarms: Path | None
    report: Path | None
    explanations: Path | None = None


class Part(NamedTuple):
    """``labels`` are the times as written, and empty for a table without them."""

    values: np.ndarray
    times: Times | None
    labels: list[str]


class Results:
    """Its files replace their targets when ``stack`` closes well."""

    def __init__(self, stack: ExitStack, outputs: Outputs, is_fleet: bool) -> None:
        self._page, scores, alarms, explanations = (
            stack.enter_context(text_output(path)) if path else None
            for path in (outputs.report, outputs.scores, outputs.alarms, outputs.explanations)
        )
        self._scores, self._explanations = (Sheet(file) if file else None for file in (scores, explanations))
        self._alarms, self._is_fleet = csv_writer(alarms) if alarms else None, is_fleet
        self.report = stack.enter_context(Report(keeps_rows=bool(self._page)))
        self._scored = self._open = 0
        if self._alarms:
            self._alarms.writerow([MACHINE] * is_fleet + [*ALARM_COLUMNS])

    def add(
        self, trace: Trace, stream: Stream, part: Part, lines: np.ndarray | None, hindsight: bool = False
    ) -> None:
        """A fleet's ``lines`` put its machines' rows back in order."""
        first, seen, waits = stream.rows_seen + trace.replayed, stream.rows_seen, stream.rows_to_wait()
        explain = bool(self._explanations or (self._page and stream.explains))
        judged, flags = stream.score(*part, explain, hindsight), np.full(len(part.values), "", object)
        flags[judged.order] = np.array(["0", "1"], object)[1 * judged.flags[judged.order]]
        cells = [[*map(score_text, judged.scores.tolist())], flags.tolist()]
        columns = self._keys(trace.machine, part.labels, first, len(flags)) | dict(
            zip(SCORE_COLUMNS, cells, strict=True)
        )
        if self._scores:
            self._scores.add(columns, lines)
        if self._explanations and judged.explanation:
            parts = judged.explanation.parts(judged.contributions)
            for at, channel in enumerate(trace.columns.features):
                columns |= {as_text(f"{channel} {name}"): _cells(own[:, at]) for name, own in parts.items()}
            self._explanations.add(columns, lines)
        trace.add(part.labels, part.values, judged, waits)
        self._scored += stream.rows_seen - seen
        self._record(trace, stream, stream.log.take())

    def add_unscored(self, machine: str, labels: list[str], lines: np.ndarray) -> None:
        for sheet in filter(None, [self._scores, self._explanations]):
            sheet.add(self._keys(machine, labels, 0, len(lines)), lines)

    def end(self, trace: Trace, stream: Stream) -> None:
        """Of one machine's rows."""
        self._record(trace, stream, still_open := stream.log.still_open())
        self._open += len(still_open)
        self.report.traces.append(trace)

    def finish(self, path: Path, notes: Sequence[str]) -> str:
        """Gives a line that sums it up."""
        for sheet in filter(None, [self._scores, self._explanations]):
            sheet.finish()
        if self._page:
            self._page.write(self.report.html([path], notes))
        traces = self.report.traces
        flagged, alarms = sum(own.flagged for own in traces), sum(own.alarm_count for own in traces)
        whose = f" of {counted(len(traces), 'machine')}" * self._is_fleet
        still_open = f", {f'{self._open:,}' if self._is_fleet else 'the last'} still open" * bool(self._open)
        return (
            f"Scored {counted(self._scored, 'row')}{whose}: {flagged:,} flagged "
            f"({flagged / max(self._scored, 1):.1%}), and {counted(alarms, 'alarm')}{still_open}."
        )

    def _keys(self, machine: str, labels: list[str], first: int, rows: int) -> dict[str, list[str]]:
        keys = {MACHINE: [as_text(machine)] * rows} if self._is_fleet else {}
        return keys | (
            {"time": as_texts(labels)} if labels else {"row": [*map(str, range(first, first + rows))]}
        )

    def _record(self, trace: Trace, stream: Stream, alarms: list[TimedAlarm]) -> None:
        if self._alarms:
            self._alarms.writerows(alarm_row(trace.machine, timed) for timed in alarms)
        trace.add_alarms(alarms, trace.rows - stream.rows_seen)


def _cells(column: np.ndarray) -> list[str]:
    # A reason holds channels' names, and a spreadsheet set to semicolons could split it before one.
    return [
        cell.replace(";", ",") if isinstance(cell, str) else f"{cell:.10g}" * (cell == cell)
        for cell in column.tolist()
    ]


def alarm_row(machine: str, timed: TimedAlarm) -> Sequence[object]:
    alarm, (start, end, peak) = timed.alarm, map(as_text, (timed.start, timed.end, timed.peak))
    # Each name is guarded, because a spreadsheet set to semicolons would split the list.
    channels = "; ".join(map(as_text, alarm.channels))
    own = start, end, timed.rows, peak, alarm.score, channels, alarm.kind, alarm.severity, int(alarm.is_open)
    return (as_text(machine), *own) if machine else own
