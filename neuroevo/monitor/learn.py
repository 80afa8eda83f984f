"""Updating each machine's detector from a file, and counting what changed."""

import copy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neuroevo._runtime.device import check_device
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.detectors.stream import needs_fit
from neuroevo.errors import InputError
from neuroevo.metrics.incidents import LEEWAY, incidents_in, tally
from neuroevo.monitor.fit import packed, unpacked
from neuroevo.monitor.fleet import Detectors, detector_or_fleet
from neuroevo.monitor.parallel import Troubles, Workers, each_machine
from neuroevo.monitor.truth import Known, Truth, truths
from neuroevo.tables.incidents import as_verdicts
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.recordings import Recording


class Counts(NamedTuple):
    """Of a detector on the new rows. Those that need labels are None without any of their kind."""

    flagged: int
    alarms: int
    incidents: int | None = None
    found: int | None = None
    on_false_rows: int | None = None


class Change(NamedTuple):
    detector: NoveltyDetector
    rows: int
    before: Counts
    after: Counts


def learn_file(
    detectors: Detectors,
    path: Path,
    options: ReadOptions,
    known: Known,
    device: str,
    workers: Workers,
    out: Path,
) -> tuple[dict[str, Change], int]:
    """With how many machines keep the detector that they had, for bad data or nothing to learn."""
    if not isinstance(detectors.members[0], NoveltyDetector):
        raise needs_fit("learn")
    check_device(device)
    machines, troubles, arguments = truths(path, options, known, detectors), Troubles("taught"), {}
    kept: dict[str, Any] = dict(detectors.fleet or dict.fromkeys(machines, detectors.members[0]))
    for machine, truth in machines.items():
        try:
            name, detector = detectors.find(machine)
            assert isinstance(detector, NoveltyDetector)
        except InputError as error:
            troubles.fail(machine, str(error))
            continue
        if not name or truth.spans is None or any(span.verdict >= 0 for span in truth.spans):
            if trouble := detector.why_it_cannot_learn():
                troubles.fail(name, trouble)
                continue
            arguments[name] = packed(detector), truth, device
    if not arguments and len(troubles.failed) < len(machines):
        raise InputError(f"{known.listed} says nothing of any machine in the fleet")
    changes = {
        name: Change(unpacked(name, content), rows, before, after)
        for name, (content, rows, before, after) in each_machine(_updated, arguments, troubles, workers)
    }
    kept |= {name: change.detector for name, change in changes.items()}
    detector_or_fleet(detectors.by, kept, detectors.fleet.failed if detectors.fleet else {}).save(out)
    return changes, len(kept) - len(changes)


def _updated(content: bytes, truth: Truth, device: str) -> tuple[bytes, int, Counts, Counts]:
    before = unpacked("the detector", content)
    recording, after = truth.read(before, is_strict=True), copy.copy(before).set_params(device=device)
    after.update_columns([recording.rows.values], as_verdicts(recording.truth), [recording.rows.times])
    return packed(after), len(recording.rows.lines), _counts(before, recording), _counts(after, recording)


def _counts(detector: NoveltyDetector, recording: Recording) -> Counts:
    stream, leeway = detector.stream(), LEEWAY[detector.kind]
    scored = stream.score(recording.rows.values, recording.rows.times)
    alarms = stream.spans()
    counts = Counts(int(scored.flags.sum()), len(alarms))
    if recording.truth is None:
        return counts
    labels = recording.truth[scored.order]
    if len(incidents := incidents_in(labels == 1, leeway)):
        counts = counts._replace(
            incidents=len(incidents), found=tally(incidents, alarms, len(labels), leeway).found
        )
    if (labels == 0).any():
        is_false = [np.fmax.reduce(labels[start:stop]) == 0 for start, stop in alarms]
        counts = counts._replace(on_false_rows=int(np.sum(is_false)))
    return counts
