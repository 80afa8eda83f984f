"""Updating a detector from a file, and saying what changed."""

import argparse
import copy
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from neuroevo._runtime import storage
from neuroevo._runtime.atomic import write_atomically
from neuroevo._runtime.device import check_device
from neuroevo._runtime.notices import compile_notice
from neuroevo._runtime.words import counted
from neuroevo.cli.cluster import on_cluster
from neuroevo.cli.console import printable
from neuroevo.cli.opening import Detectors, open_detector
from neuroevo.cli.training import taught_lines
from neuroevo.cli.truth import Truth, truths
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.detectors.fleet import Fleet
from neuroevo.detectors.stream import needs_fit
from neuroevo.errors import InputError
from neuroevo.metrics.incidents import LEEWAY, incidents_in, tally
from neuroevo.monitor.fleet_fitting import unpacked
from neuroevo.monitor.machines import Troubles, attempt, in_parallel
from neuroevo.tables.files import open_table
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.training_data import TrainingFile


class Lesson(NamedTuple):
    """The new detector as its file holds it, and counts on the new rows before and after."""

    content: bytes
    rows: int
    lines: list[str]
    before: dict[str, int]
    after: dict[str, int]


def learn_file(arguments: argparse.Namespace, options: ReadOptions) -> None:
    detectors = Detectors(open_detector(arguments.detector, to_learn=True), arguments.by)
    if not isinstance(detectors.any, NoveltyDetector):
        raise needs_fit("learn")
    check_device(arguments.device)
    with open_table(arguments.file, options) as table, compile_notice():
        machines, started = truths(table, arguments, options, detectors.by), time.perf_counter()
        if detectors.by:
            lessons = _learn_fleet(detectors, detectors.by, machines, arguments)
        else:
            lessons = {"": _lesson(_packed(detectors.any), machines[""], arguments.device)}
            write_atomically(arguments.out, lessons[""].content)
    rows = counted(sum(own.rows for own in lessons.values()), "more row")
    whose = f" of {counted(len(lessons), 'machine')}" * bool(detectors.by)
    print(f"Learnt from {rows}{whose} in {time.perf_counter() - started:.1f} s.")
    print("\n".join(map(printable, _changes(lessons))))
    print(f"Saved {arguments.out}")


def _learn_fleet(
    detectors: Detectors, by: str, machines: dict[str, Truth], arguments: argparse.Namespace
) -> dict[str, Lesson]:
    """A machine with nothing to learn, or with bad data, keeps the detector that it had."""
    troubles, work, lessons = Troubles(), {}, {}
    kept: dict[str, Any] = dict(detectors.fleet or dict.fromkeys(machines, detectors.any))
    for machine, truth in machines.items():
        found = troubles.note(machine, attempt(detectors.find, machine))
        if found and (truth.spans is None or any(span.verdict >= 0 for span in truth.spans)):
            work[found[0]] = _packed(found[1]), truth, arguments.device
    if not work and len(troubles.failed) < len(machines):
        raise InputError(
            f"{arguments.incidents or arguments.verdicts} says nothing of any machine in the fleet"
        )
    total = len(troubles.failed) + len(work)
    with on_cluster(arguments.dask):
        for name, done in in_parallel(_lesson, work, arguments.jobs):
            if lesson := troubles.note(name, done):
                kept[name], lessons[name] = unpacked(name, lesson.content), lesson._replace(content=b"")
    troubles.tell("taught", total)
    Fleet(by, kept, detectors.fleet.failed if detectors.fleet else {}).save(arguments.out)
    if unchanged := len(kept) - len(lessons):
        print(f"Left as before: {counted(unchanged, 'machine')}.")
    return lessons


def _packed(detector: Any) -> bytes:
    return storage.pack("the detector", detector.to_stored(with_rows=True))


def _lesson(content: bytes, truth: Truth, device: str) -> Lesson:
    before = unpacked("the detector", content)
    file, after = truth.read(before), copy.copy(before).set_params(device=device)
    after.update_columns([file.values], file.labels, [file.moments])
    return Lesson(
        _packed(after), len(file.values), taught_lines(after), _counts(before, file), _counts(after, file)
    )


def _changes(lessons: dict[str, Lesson]) -> Iterator[str]:
    before, after = Counter[str](), Counter[str]()
    for machine, lesson in lessons.items():
        yield from (f"{machine}: " * bool(machine) + line for line in lesson.lines)
        before.update(lesson.before)
        after.update(lesson.after)
    incidents = before.pop("incidents", 0)
    yield f"{'On these rows, which it has now seen':<40}{'Before':>8}{'After':>8}"
    for name in before:
        yield f"  {name.format(incidents):<38}{before[name]:>8,}{after[name]:>8,}"


def _counts(detector: NoveltyDetector, file: TrainingFile) -> dict[str, int]:
    stream, leeway = detector.stream(), LEEWAY[detector.kind]
    judged = stream.score(file.values, file.moments)
    alarms = stream.spans()
    counts = {"rows flagged": int(judged.flags.sum()), "alarms": len(alarms)}
    if file.labels is not None:
        labels = file.labels[judged.order]
        if len(incidents := incidents_in(labels == 1, leeway)):
            counts["incidents"] = len(incidents)
            counts["incidents found, of {:,}"] = tally(incidents, alarms, len(labels), leeway).found
        if (labels == 0).any():
            is_false = [np.fmax.reduce(labels[start:stop]) == 0 for start, stop in alarms]
            counts["alarms on rows marked false"] = int(np.sum(is_false))
    return counts
