"""Writing scored rows, piece by piece, into CSV files and a report."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from neuroevo.cli.console import counted
from neuroevo.cli.outputs import as_text, as_texts, csv_writer, score_text, text_output, write_columns
from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.detectors.streams import Judged, RowStream
from neuroevo.reporting.html_report import Report

SCORE_COLUMNS = ("score", "alarm")
ALARM_COLUMNS = ("start", "end", "rows", "peak", "score", "channels", "kind", "severity", "open")


class Outputs(NamedTuple):
    scores: Path | None
    alarms: Path | None
    report: Path | None
    explanations: Path | None = None


class Results:
    """Its files replace their targets when ``stack`` closes well."""

    def __init__(
        self, stack: ExitStack, outputs: Outputs, stream: RowStream, names: Sequence[str], threshold: float
    ) -> None:
        self._names, self._stream, self._first = names, stream, stream.rows_seen
        self._page = outputs.report and stack.enter_context(text_output(outputs.report))
        self._scores, alarms, self._explanations = (
            path and stack.enter_context(text_output(path))
            for path in (outputs.scores, outputs.alarms, outputs.explanations)
        )
        self._alarms = alarms and csv_writer(alarms)
        self.report = Report(names, threshold)
        self.rows = self._flagged = 0
        if self._alarms:
            self._alarms.writerow(ALARM_COLUMNS)

    def add(self, labels: Sequence[str], values: np.ndarray, judged: Judged) -> None:
        """``labels`` are the times as written, and empty for a table without them."""
        first = self._first + self.rows
        keys = as_texts(labels) or [*map(str, range(first, first + len(values)))]
        header, flags = ["time" if labels else "row", *SCORE_COLUMNS], np.full(len(values), "", object)
        flags[judged.order] = np.array(["0", "1"], object)[1 * judged.flags[judged.order]]
        columns = [keys, [*map(score_text, judged.scores.tolist())], flags.tolist()]
        if self._scores:
            self._write(self._scores, header, columns)
        if self._explanations and judged.explanation:
            parts = judged.explanation.parts(judged.contributions)
            for at, name in enumerate(self._names):
                header += [as_text(f"{name} {part}") for part in parts]
                columns += [_cells(part[:, at]) for part in parts.values()]
            self._write(self._explanations, header, columns)
        self._record(self._stream.ledger.take())
        if self._page:
            self.report.add_judged(labels, values, judged)
        self.rows, self._flagged = self.rows + len(values), self._flagged + int(judged.flags.sum())

    def finish(self, title: str, learnt: Mapping[str, Any], notes: Sequence[str]) -> str:
        """Gives a line that sums it up."""
        still_open, scored = self._stream.ledger.still_open(), self._stream.rows_seen - self._first
        self._record(still_open)
        if self._page:
            self._page.write(self.report.html(title, learnt, notes))
        return (
            f"Scored {counted(scored, 'row')}: {self._flagged:,} flagged "
            f"({self._flagged / max(scored, 1):.1%}), and {counted(self.report.alarm_count, 'alarm')}"
            f"{', the last still open' * len(still_open)}."
        )

    def _write(self, file: TextIO, header: list[str], columns: list[list[str]]) -> None:
        if not self.rows:
            csv_writer(file).writerow(header)
        write_columns(file, columns)

    def _record(self, alarms: list[TimedAlarm]) -> None:
        if self._alarms:
            self._alarms.writerows(map(alarm_row, alarms))
        self.report.add_alarms(alarms, -self._first)


def _cells(column: np.ndarray) -> list[str]:
    # A reason holds channels' names, and a spreadsheet set to semicolons could split it before one.
    return [
        cell.replace(";", ",") if isinstance(cell, str) else f"{cell:.10g}" * (cell == cell)
        for cell in column.tolist()
    ]


def alarm_row(timed: TimedAlarm) -> Sequence[object]:
    alarm, (start, end, peak) = timed.alarm, map(as_text, (timed.start, timed.end, timed.peak))
    # Each name is guarded, because a spreadsheet set to semicolons would split the list.
    channels = "; ".join(map(as_text, alarm.channels))
    return start, end, timed.rows, peak, alarm.score, channels, alarm.kind, alarm.severity, int(alarm.is_open)
