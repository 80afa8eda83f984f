"""Fitting a detector to a user's files, and saying what it was given."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf

from neuroevo.cli.config import typed
from neuroevo.cli.console import counted, printable
from neuroevo.cli.outputs import text_output
from neuroevo.cli.training_data import TrainingData
from neuroevo.errors import InputError, require_one_of
from neuroevo.reporting.html_report import Report
from neuroevo.tables.columns import Columns

if TYPE_CHECKING:
    from neuroevo.detectors.novelty import NoveltyDetector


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


def estimator(kind: str, settings: FitSettings) -> "NoveltyDetector":
    from neuroevo.detectors.novelty import NoveltyDetector

    given: dict[str, Any] = asdict(settings) | {"kind": kind}
    return NoveltyDetector(random_state=given.pop("seed"), **given)


def kind_of(data: TrainingData, settings: FitSettings) -> str:
    kind = settings.kind or ("series" if data.columns.time else "records")
    require_one_of("kind", kind, ("series", "records"))
    return kind


def announced(data: TrainingData, settings: FitSettings) -> "NoveltyDetector":
    """Says what it is about to be given."""
    kind = kind_of(data, settings)
    print("\n".join(map(printable, _plan(data, kind, settings.kind is None))), flush=True)
    return estimator(kind, settings)


def taught_lines(detector: "NoveltyDetector") -> list[str]:
    return [f"{line[0].upper()}{line[1:]}." for line in detector.describe().get("from labels", ())]


def fit(data: TrainingData, settings: FitSettings) -> "NoveltyDetector":
    detector = announced(data, settings)

    from neuroevo.runs.notices import compile_notice

    values = [file.values for file in data.files]
    labels = [file.labels for file in data.files if file.labels is not None]
    started = time.perf_counter()
    with compile_notice():
        detector.fit_columns(values, labels or None, data.columns, [file.moments for file in data.files])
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
    return lines


def column_lines(columns: Columns) -> list[str]:
    lines = (
        []
        if columns.named
        else ["  With no header, columns are x0, x1, ... --ignore leaves out an id or label."]
    )
    if columns.time:
        lines.append(f"Time: {columns.time}")
    lines.append(f"Using {counted(len(columns.features), 'column')}: {', '.join(columns.features)}")
    return lines + [f"Left out: {name} ({reason})" for name, reason in columns.left_out.items()]


def report_on_training(
    detector: "NoveltyDetector", data: TrainingData, path: Path, notes: list[str]
) -> Report:
    """Several files are drawn end to end, and each is scored from an empty history."""
    report, rows = Report(data.columns.features, detector.threshold_), 0
    with_times = all(file.times for file in data.files)
    for file in data.files:
        stream, times = detector.stream(), file.times if with_times else []
        report.add_judged(times, file.values, stream.judge(file.values, file.moments, times))
        report.add_alarms(stream.ledger.take_with_open(), rows)
        rows += len(file.values)
    title = ", ".join(file.path.name for file in data.files)
    notes = ["These are the rows that the detector was fitted to.", *notes]
    with text_output(path) as page:
        page.write(report.html(title, detector.describe(), notes))
    return report
