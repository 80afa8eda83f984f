"""Updating a detector from a file, and saying what changed."""

import argparse
import copy
import time
from collections.abc import Iterator

import numpy as np

from neuroevo.cli.console import counted, printable
from neuroevo.cli.opening import open_detector
from neuroevo.cli.training import taught_lines
from neuroevo.cli.training_data import TrainingFile, read_with_truth
from neuroevo.detectors.novelty import NoveltyDetector
from neuroevo.detectors.streams import needs_fit
from neuroevo.metrics.incidents import LEEWAY, incidents_in, tally
from neuroevo.runs.notices import compile_notice
from neuroevo.tables.options import ReadOptions


def learn_file(arguments: argparse.Namespace, options: ReadOptions) -> None:
    before = open_detector(arguments.detector, to_learn=True)
    if not isinstance(before, NoveltyDetector):
        raise needs_fit("learn")
    file, started = read_with_truth(arguments, options, before.input_columns()), time.perf_counter()
    with compile_notice():
        after = copy.copy(before).set_params(device=arguments.device)
        after.update_columns([file.values], file.labels, [file.moments])
    after.save(arguments.out)
    print(f"Learnt from {counted(len(file.values), 'more row')} in {time.perf_counter() - started:.1f} s.")
    print("\n".join(map(printable, [*taught_lines(after), *_changes(before, after, file)])))
    print(f"Saved {arguments.out}")


def _changes(before: NoveltyDetector, after: NoveltyDetector, file: TrainingFile) -> Iterator[str]:
    counts = [_counts(detector, file) for detector in (before, after)]
    yield f"{'On these rows, which it has now seen':<40}{'Before':>8}{'After':>8}"
    for name in counts[0]:
        yield f"  {name:<38}{counts[0][name]:>8,}{counts[1][name]:>8,}"


def _counts(detector: NoveltyDetector, file: TrainingFile) -> dict[str, int]:
    stream, leeway = detector.stream(), LEEWAY[detector.kind]
    judged = stream.judge(file.values, file.moments)
    alarms = stream.spans()
    counts = {"rows flagged": int(judged.flags.sum()), "alarms": len(alarms)}
    if file.labels is not None:
        labels = file.labels[judged.order]
        if len(incidents := incidents_in(labels == 1, leeway)):
            counts[f"incidents found, of {len(incidents):,}"] = tally(
                incidents, alarms, len(labels), leeway
            ).found
        if (labels == 0).any():
            is_false = [np.fmax.reduce(labels[start:stop]) == 0 for start, stop in alarms]
            counts["alarms on rows marked false"] = int(np.sum(is_false))
    return counts
