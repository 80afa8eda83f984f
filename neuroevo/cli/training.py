"""Fitting a detector to a user's files, and saying what it was given."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from neuroevo._runtime.notices import compile_notice
from neuroevo._runtime.words import counted
from neuroevo.cli.config import typed
from neuroevo.cli.console import printable
from neuroevo.cli.outputs import text_output
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.errors import InputError, require_one_of
from neuroevo.monitor.fleet_fitting import estimator_for, fit_to
from neuroevo.reporting.html_report import Report
from neuroevo.reporting.traces import Trace
from neuroevo.tables.columns import Columns
from neuroevo.tables.training_data import TrainingData


@dataclass
class FitSettings:
    kind: str | None = None
    false_alarm_rate: float = 0.01
    effort: float = 1.0
    adapt: bool = False
    seed: int = 0
    false_alarms: str | None = None
    least_duration: str | None = None
    device: str = "auto"

    def for_estimator(self) -> dict[str, Any]:
        return {"random_state" if key == "seed" else key: own for key, own in asdict(self).items()}


def parse_settings(words: Sequence[str], kind: str | None) -> FitSettings:
    """``random_state``, as the estimator calls it, is another name for ``seed``."""
    given = {"kind": kind} if kind else {}
    for word in words:
        key, _, value = word.partition("=")
        key = "seed" if key == "random_state" else key
        if key not in FitSettings.__annotations__:
            known = ", ".join(FitSettings.__annotations__)
            raise InputError(f"{word} is neither a file nor one of the settings {known}")
        given[key] = value
    return typed(FitSettings, OmegaConf.create(given))


def announced(data: TrainingData, settings: FitSettings) -> NoveltyDetector:
    """Says what it is about to be given."""
    detector = estimator_for(data, settings.for_estimator())
    require_one_of("kind", detector.kind, ("series", "records"))
    print("\n".join(map(printable, _plan(data, detector.kind, settings.kind is None))), flush=True)
    return detector


def taught_lines(detector: NoveltyDetector) -> list[str]:
    return [f"{line[0].upper()}{line[1:]}." for line in detector.describe().get("from labels", ())]


def fit(data: TrainingData, settings: FitSettings, told: list[str]) -> NoveltyDetector:
    """``told`` are the warnings from reading the data."""
    detector, started = announced(data, settings), time.perf_counter()
    with compile_notice():
        fit_to(detector, data, told)
    print(
        f"Fitted in {time.perf_counter() - started:.1f} s. A score of {detector.threshold_:.4g} or more "
        f"is flagged, which should be {100 * settings.false_alarm_rate:g}% of normal rows."
    )
    for line in taught_lines(detector):
        print(line)
    if settings.false_alarms:
        print(f"Alarms are set for {settings.false_alarms} false ones.")
    elif detector.kind == "series":
        print("To say how many false alarms you can bear, give a budget such as false_alarms=1/week.")
    return detector


def _plan(data: TrainingData, kind: str, kind_is_default: bool) -> list[str]:
    columns, rows = data.columns, sum(len(file.values) for file in data.files)
    lines = [f"Read {counted(rows, 'row')}, to be fitted as {'a series' if kind == 'series' else 'records'}."]
    if kind_is_default and not columns.time:
        lines.append("  There is no time column. If the rows follow each other in time, pass --series.")
    lines += column_lines(columns)
    if data.files[0].labels is None and any("label" in reason for reason in columns.left_out.values()):
        lines.append("  All rows are taken as normal. To learn from labels, pass --label COLUMN.")
    if not columns.context and any(reason.startswith("text") for reason in columns.left_out.values()):
        lines.append("  If text gives the machine's state, pass --context COLUMN.")
    return lines


def column_lines(columns: Columns) -> list[str]:
    lines = (
        []
        if columns.named
        else ["  With no header, columns are x0, x1, ... --ignore leaves out an id or label."]
    )
    if columns.long:
        lines.append(
            f"A long table: sensors in {', '.join(columns.long[:-1])}, readings in {columns.long[-1]}"
        )
    if columns.time:
        lines.append(f"Time: {' and '.join(columns.clock)}")
    if columns.context:
        lines.append(f"Context: {columns.context}")
    lines.append(f"Using {counted(len(columns.features), 'column')}: {', '.join(columns.features)}")
    return lines + [f"Left out: {name} ({reason})" for name, reason in columns.left_out.items()]


def add_training_rows(
    report: Report, detector: NoveltyDetector, data: TrainingData, machine: str = ""
) -> Trace:
    """Several files are drawn end to end, and each is scored from an empty history."""
    trace = Trace(
        machine, data.columns, detector.threshold_, detector.input_clock(), detector.describe(), report.spool
    )
    with_times = all(file.times for file in data.files)
    for file in data.files:
        stream, times, first = detector.stream(), file.times if with_times else [], trace.rows
        waits = stream.rows_to_wait()
        trace.add(times, file.values, stream.score(file.values, file.moments, times, explain=True), waits)
        trace.add_alarms(stream.log.take_with_open(), first)
    report.traces.append(trace)
    return trace


def save_training_report(report: Report, paths: Sequence[Path], out: Path, notes: Sequence[str] = ()) -> None:
    notes = ["These are the rows that the detector was fitted to.", *notes]
    with text_output(out) as page:
        page.write(report.html(paths, notes))
