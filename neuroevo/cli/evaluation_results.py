"""Evaluating a file, and saying what was found and missed."""

import argparse
from collections.abc import Iterator

import numpy as np

from neuroevo.cli.console import counted, printable
from neuroevo.cli.opening import open_detector, stream_options
from neuroevo.cli.training_data import TrainingFile, read_with_truth
from neuroevo.reporting.files import save_figure
from neuroevo.runs.evaluation import Evaluation, evaluate_rows
from neuroevo.tables.options import ReadOptions

MOST_LISTED = 50


def evaluate_file(arguments: argparse.Namespace, options: ReadOptions) -> None:
    detector = open_detector(arguments.detector)
    file = read_with_truth(arguments, options, detector.input_columns())
    labels = np.asarray(file.labels) == 1
    result = evaluate_rows(detector, stream_options(arguments), file.values, file.moments, labels)
    print("\n".join(map(printable, _lines(result, file))))
    if arguments.plot:
        save_figure(arguments.plot, result.plot())
        print(f"Saved {arguments.plot}")


def _lines(result: Evaluation, file: TrainingFile) -> Iterator[str]:
    incidents, weekly = result.missed + result.found, result.false_alarms_a_week
    total = counted(len(incidents), "incident")
    yield f"{total}: {len(result.found):,} found, {len(result.missed):,} missed."
    if result.delay is not None:
        yield f"Median delay: {result.delay:g} rows."
    rate = f"{1e4 * result.false_alarms / len(file.values):.3g} in 10,000 rows"
    rate = rate if weekly is None else f"{weekly:.3g} a week, or {rate}"
    yield f"False alarms: {result.false_alarms:,}, which is {rate}."
    for own in incidents[:MOST_LISTED]:
        start, end = (file.times[row] if file.times else f"row {row}" for row in own[:2])
        yield f"  {start} to {end}: " + (
            "missed" if own.delay is None else f"found, delay {counted(own.delay, 'row')}"
        )
    if len(incidents) > MOST_LISTED:
        yield f"  and {len(incidents) - MOST_LISTED:,} more"
    if result.curve:
        yield f"{'Budget':<18}{'Found':>7}{'False':>7}"
    for budget, (found, false) in result.curve.items():
        yield f"{f'1/{budget:.0f} rows':<18}{found:>7,}{false:>7,}"
