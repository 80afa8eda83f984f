"""Scoring a file piece by piece, into CSV files and a report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from neuroevo.cli.checks import RowChecks
from neuroevo.cli.console import counted, tell
from neuroevo.cli.outputs import as_text, csv_writer, score_text, text_output
from neuroevo.cli.scorer import Scorer, open_scorer
from neuroevo.cli.timed_alarms import TimedAlarms
from neuroevo.errors import InputError
from neuroevo.reporting.html_report import Report, TimedAlarm
from neuroevo.tables.files import open_table
from neuroevo.tables.matching import Match, match
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.table import Piece, Table
from neuroevo.tables.times import time_texts

ALARM_COLUMNS = ("start", "end", "rows", "peak", "score", "channels")
SAMPLE_ROWS = 1_000


class Outputs(NamedTuple):
    scores: Path | None
    alarms: Path | None
    report: Path | None


def score_file(detector: Path, path: Path, options: ReadOptions, outputs: Outputs, notes: list[str]) -> None:
    scorer = open_scorer(detector)
    report = Report(scorer.columns.features, scorer.detector.threshold_) if outputs.report else None
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        table = stack.enter_context(open_table(path, options))
        found, pieces = _matched(table, scorer)
        scores_out = csv_writer(stack.enter_context(text_output(outputs.scores)))
        alarms_out = outputs.alarms and csv_writer(stack.enter_context(text_output(outputs.alarms)))
        if alarms_out:
            alarms_out.writerow(ALARM_COLUMNS)

        def record(alarms: list[TimedAlarm]) -> None:
            counts["alarms"] += len(alarms)
            if alarms_out:
                alarms_out.writerows(map(_alarm_row, alarms))
            if report:
                report.add_alarms(alarms)

        checks, tracker = RowChecks(table, scorer.columns.features), TimedAlarms(scorer)
        for piece in pieces:
            times, values, done = (
                time_texts(piece, found.time),
                table.values(piece, found.features),
                scorer.rows_seen,
            )
            checks.extend(piece.rows, times, values)
            scores, flags, contributions = scorer.extend(values)
            if not done:
                scores_out.writerow([found.key, "score", "alarm"])
            keys = map(as_text, times) if times else range(done, scorer.rows_seen)
            scores_out.writerows(
                zip(keys, map(score_text, scores.tolist()), flags.astype(int).tolist(), strict=True)
            )
            counts["flagged"] += int(flags.sum())
            record(tracker.extend(times, scores, flags, contributions))
            if report:
                report.extend(times, values, scores, flags)
        record(tracker.close())
        checks.warn()
        if report:
            page = report.html(path.name, scorer.detector.describe(), notes)
            stack.enter_context(text_output(outputs.report)).write(page)
    tell(
        f"Scored {counted(scorer.rows_seen, 'row')}: {counts['flagged']:,} flagged "
        f"({counts['flagged'] / scorer.rows_seen:.1%}), in {counted(counts['alarms'], 'alarm')}."
    )


def _matched(table: Table, scorer: Scorer) -> tuple[Match, Iterator[Piece]]:
    first = next(table.pieces)
    sample = table.sample(first, SAMPLE_ROWS)
    try:
        return match(scorer.columns, table.names, sample), chain([first], table.pieces)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from error


def _alarm_row(alarm: TimedAlarm) -> Sequence[object]:
    # Each name is guarded, because a spreadsheet set to semicolons would split the list.
    channels = "; ".join(map(as_text, alarm.channels))
    return as_text(alarm.start), as_text(alarm.end), alarm.rows, as_text(alarm.peak), alarm.score, channels
