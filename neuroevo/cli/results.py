"""Writing scored rows, piece by piece, into CSV files and a report."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neuroevo.cli.console import counted
from neuroevo.cli.outputs import as_text, csv_writer, score_text, text_output
from neuroevo.cli.timed_alarms import TimedAlarms
from neuroevo.detectors.protocol import Explanation
from neuroevo.detectors.streams import Scored
from neuroevo.reporting.html_report import Report, TimedAlarm

SCORE_COLUMNS = ("score", "alarm")
ALARM_COLUMNS = ("start", "end", "rows", "peak", "score", "channels")


class Outputs(NamedTuple):
    scores: Path | None
    alarms: Path | None
    report: Path | None
    explanations: Path | None = None


class Results:
    """Its files replace their targets when ``stack`` closes well."""

    def __init__(
        self, stack: ExitStack, outputs: Outputs, kind: str, names: Sequence[str], threshold: float
    ) -> None:
        self._names, self._tracker = names, TimedAlarms(kind, names)
        self._page = outputs.report and stack.enter_context(text_output(outputs.report))
        self._scores, self._alarms, self._explanations = (
            path and csv_writer(stack.enter_context(text_output(path)))
            for path in (outputs.scores, outputs.alarms, outputs.explanations)
        )
        self.report = Report(names, threshold)
        self.rows = self._flagged = 0
        if self._alarms:
            self._alarms.writerow(ALARM_COLUMNS)

    def add(
        self, times: Sequence[str], values: np.ndarray, scored: Scored, why: Explanation | None = None
    ) -> None:
        """``times`` is empty for a table without them."""
        keys: Sequence[object] = [*map(as_text, times)] or range(self.rows, self.rows + len(values))
        header = ["time" if times else "row", *SCORE_COLUMNS]
        columns = [keys, [*map(score_text, scored.scores.tolist())], scored.flags.astype(int).tolist()]
        if self._scores:
            self._write(self._scores, header, columns)
        if self._explanations and why:
            parts = why.parts(scored.contributions)
            for at, name in enumerate(self._names):
                header += [as_text(f"{name} {part}") for part in parts]
                columns += [_cells(part[:, at]) for part in parts.values()]
            self._write(self._explanations, header, columns)
        self._record(self._tracker.extend(times, scored))
        if self._page:
            self.report.extend(times, values, scored.scores, scored.flags)
        self.rows, self._flagged = self.rows + len(values), self._flagged + int(scored.flags.sum())

    def finish(self, title: str, learnt: Mapping[str, Any], notes: Sequence[str]) -> str:
        """Gives a line that sums it up."""
        self._record(self._tracker.close())
        if self._page:
            self._page.write(self.report.html(title, learnt, notes))
        return (
            f"Scored {counted(self.rows, 'row')}: {self._flagged:,} flagged "
            f"({self._flagged / self.rows:.1%}), in {counted(self.report.alarm_count, 'alarm')}."
        )

    def _write(self, writer: Any, header: list[str], columns: list[Sequence[object]]) -> None:
        if not self.rows:
            writer.writerow(header)
        writer.writerows(zip(*columns, strict=True))

    def _record(self, alarms: list[TimedAlarm]) -> None:
        if self._alarms:
            self._alarms.writerows(map(alarm_row, alarms))
        self.report.add_alarms(alarms)


def _cells(column: np.ndarray) -> list[str]:
    # A reason holds channels' names, and a spreadsheet set to semicolons could split it before one.
    return [cell.replace(";", ",") if isinstance(cell, str) else score_text(cell) for cell in column.tolist()]


def alarm_row(alarm: TimedAlarm) -> Sequence[object]:
    # Each name is guarded, because a spreadsheet set to semicolons would split the list.
    channels = "; ".join(map(as_text, alarm.channels))
    return as_text(alarm.start), as_text(alarm.end), alarm.rows, as_text(alarm.peak), alarm.score, channels
