"""Evaluating a file, and saying what was found and missed."""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.words import counted
from neuroevo.cli.console import printable
from neuroevo.cli.opening import Detectors, open_detector, stream_options
from neuroevo.cli.truth import Truth, truths
from neuroevo.monitor.evaluation import Evaluation, evaluate_rows, pooled
from neuroevo.monitor.machines import Troubles, attempt
from neuroevo.tables.files import open_table
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.training_data import TrainingFile

MOST_LISTED = 50


class Evaluated(NamedTuple):
    result: Evaluation
    rows: int
    incidents: list[tuple[bool, str]]


def evaluate_file(arguments: argparse.Namespace, options: ReadOptions) -> None:
    detectors, troubles = Detectors(open_detector(arguments.detector), arguments.by), Troubles()

    def evaluated(machine: str, truth: Truth) -> Evaluated:
        detector = detectors.find(machine)[1]
        file = truth.read(detector)
        labels = np.asarray(file.labels) == 1
        result = evaluate_rows(detector, stream_options(arguments), file.values, file.moments, labels)
        return Evaluated(result, len(file.values), _incidents(machine, result, file))

    with open_table(arguments.file, options) as table:
        machines = truths(table, arguments, options, detectors.by)
        if detectors.by:
            tried = {
                name: troubles.note(name, attempt(evaluated, name, own)) for name, own in machines.items()
            }
            troubles.tell("evaluated", len(machines))
            parts = {name: own for name, own in tried.items() if own}
        else:
            parts = {"": evaluated("", machines[""])}
    whole = pooled([own.result for own in parts.values()])
    print("\n".join(map(printable, _lines(whole, parts))))
    if arguments.plot:
        from neuroevo.reporting.files import save_figure

        save_figure(arguments.plot, whole.plot())
        print(f"Saved {arguments.plot}")


def _incidents(machine: str, result: Evaluation, file: TrainingFile) -> list[tuple[bool, str]]:
    """Whether each was found, and a line about it."""
    lines = []
    for own in result.missed + result.found:
        start, end = (file.times[row] if file.times else f"row {row}" for row in own[:2])
        fate = "missed" if own.delay is None else f"found, delay {counted(own.delay, 'row')}"
        lines.append((own.delay is not None, f"  {f'{machine}, ' * bool(machine)}{start} to {end}: {fate}"))
    return lines


def _lines(result: Evaluation, parts: dict[str, Evaluated]) -> Iterator[str]:
    incidents = sorted((line for own in parts.values() for line in own.incidents), key=lambda own: own[0])
    total, weekly = counted(len(incidents), "incident"), result.false_alarms_a_week
    yield f"{total}: {len(result.found):,} found, {len(result.missed):,} missed."
    if result.delay is not None:
        yield f"Median delay: {result.delay:g} rows."
    rate = f"{1e4 * result.false_alarms / sum(own.rows for own in parts.values()):.3g} in 10,000 rows"
    rate = rate if weekly is None else f"{weekly:.3g} a week, or {rate}"
    yield f"False alarms: {result.false_alarms:,}, which is {rate}."
    yield from (line for _, line in incidents[:MOST_LISTED])
    if len(incidents) > MOST_LISTED:
        yield f"  and {len(incidents) - MOST_LISTED:,} more"
    if "" not in parts:
        yield f"{'Machine':<18}{'Found':>7}{'Missed':>7}{'False':>7}"
        for name, (own, *_) in parts.items():
            yield f"{name:<18}{len(own.found):>7,}{len(own.missed):>7,}{own.false_alarms:>7,}"
    if result.curve:
        yield f"{'Budget':<18}{'Found':>7}{'False':>7}"
    for budget, (found, false) in result.curve.items():
        yield f"{f'1/{budget:.0f} rows':<18}{found:>7,}{false:>7,}"
