"""Scanning a file, and listing what stands out."""

from contextlib import ExitStack

from neuroevo.cli.console import counted, printable, tell
from neuroevo.cli.results import Outputs, Results
from neuroevo.cli.training import FitSettings, column_lines, estimator
from neuroevo.cli.training_data import TrainingData
from neuroevo.detectors.scanning import Scanned
from neuroevo.runs.notices import compile_notice

MOST_LISTED = 10
METHOD = "Each quarter of the rows was scored by a model fitted to the other three."


def scan_file(data: TrainingData, settings: FitSettings, outputs: Outputs, notes: list[str]) -> None:
    (file,), detector = data.files, estimator(settings.kind or "series", settings)
    for line in column_lines(data.columns):
        tell(line)
    with compile_notice():
        stream = Scanned(detector, file.values, data.columns, file.moments)
    with ExitStack() as stack:
        results = Results(stack, outputs, stream, data.columns.features, stream.threshold)
        results.add(file.times, file.values, stream.judge(file.values, file.moments, file.times))
        summary = results.finish(file.path.name, {"kind": detector.kind, "method": METHOD}, notes)
    tell(summary)
    # Standard output may be taken by a table.
    say = tell if any(str(path) in ("-", "/dev/stdout") for path in outputs) else print
    for rank, timed in enumerate(results.report.highest[:MOST_LISTED], 1):
        stretch = f"{timed.start} to {timed.end}" if file.times else f"rows {timed.start} to {timed.end}"
        names = ", ".join(timed.alarm.channels)
        say(
            printable(
                f"{rank:>2}. {stretch} ({counted(timed.rows, 'row')}), score {timed.alarm.score:.2f}: {names}"
            )
        )
