"""Opening the detector or the fleet that a command was given, and the state that it carries on from."""

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from neuroevo._runtime import bundles, storage
from neuroevo._runtime.locking import held
from neuroevo._runtime.warnings import warn
from neuroevo._runtime.words import counted, listed_machines
from neuroevo.cli.console import tell
from neuroevo.detectors.base import Detector
from neuroevo.detectors.fleet import Fleet
from neuroevo.detectors.store import load, load_for_scoring
from neuroevo.detectors.stream import OtherDetector, Stream, StreamOptions
from neuroevo.errors import InputError
from neuroevo.tables.machines import MAX_MACHINES, Roster

FLEET_STATE = "fleet's streams"


def open_detector(path: Path, to_learn: bool = False) -> Detector | Fleet:
    if not path.exists():
        raise InputError(f"there is no detector file {path}")
    return load(path) if to_learn else load_for_scoring(path)


def stream_options(arguments: argparse.Namespace) -> StreamOptions:
    given = vars(arguments)
    return StreamOptions(
        given.get("adapt"), given["false_alarms"], given["least_duration"], bool(given.get("state"))
    )


class Detectors:
    """Each machine's detector. With ``by``, one that is not a fleet serves every machine."""

    def __init__(self, opened: Detector | Fleet, by: str | None) -> None:
        self.fleet = opened if isinstance(opened, Fleet) else None
        self.any: Detector = next(iter(opened.values())) if isinstance(opened, Fleet) else opened
        self.by = by or (self.fleet.by if self.fleet else None)
        self._roster = Roster(self.fleet or ())

    def find(self, machine: str) -> tuple[str, Detector]:
        """With the machine's name as the fleet spells it."""
        if self.fleet is None:
            return machine, self.any
        if (name := self._roster.find(machine)) is None:
            why = self.fleet.failed.get(machine)
            raise InputError(f"its fit failed: {why}" if why else "unknown to this fleet")
        return name, self.fleet[name]


class Streams:
    """A stream for each machine that has been seen. Without ``by``, the only machine has no name."""

    def __init__(self, detectors: Detectors, options: StreamOptions, accepts: bool) -> None:
        self.detectors, self._options, self._accepts = detectors, options, accepts
        self._streams: dict[str, Stream] = {}
        # Refuses an option before any row is read.
        detectors.any.row_stream(options)

    @property
    def rows_seen(self) -> int:
        return sum(stream.rows_seen for stream in self._streams.values())

    def of(self, machine: str) -> Stream:
        if machine not in self._streams:
            self._keep(machine, self._fresh(machine))
        return self._streams[machine]

    def put_away(self, machine: str) -> None:
        """A stream that has scored a long table holds megabytes of work space, and a fresh one does not."""
        used = self._streams.pop(machine)
        if self._options.keeps_state:
            self._streams[machine] = self._fresh(machine)
            self._streams[machine].restore_from(used.to_stored(), machine)

    def save(self, path: Path) -> None:
        if self.detectors.by is None:
            self.of("").save(path)
        elif self._streams:
            contents = (storage.pack(path, stream.to_stored()) for stream in self._streams.values())
            bundles.write(path, FLEET_STATE, {}, list(self._streams), contents)

    def restore(self, path: Path) -> None:
        stored, changed = storage.read(path), []
        if self.detectors.by and stored.kind != FLEET_STATE:
            raise InputError(f"{path} holds a {stored.kind!r}, not the state of a fleet")
        for machine, own in bundles.members(path, stored) if self.detectors.by else [("", stored)]:
            if self.detectors.fleet and machine not in self.detectors.fleet:
                changed.append(machine)
                continue
            try:
                (stream := self._fresh(machine)).restore_from(own, path)
            except OtherDetector:
                changed.append(machine)
            else:
                self._keep(machine, stream)
        if not self._streams:
            raise InputError(f"{path} is the state of another detector's stream")
        if changed:
            warn(f"{listed_machines(changed)}: {path} is of another detector, so history starts afresh")

    def _fresh(self, machine: str) -> Stream:
        if len(self._streams) >= MAX_MACHINES:
            raise InputError(f"the limit is {MAX_MACHINES:,} machines")
        return self.detectors.find(machine)[1].row_stream(self._options)

    def _keep(self, machine: str, stream: Stream) -> None:
        if self._accepts:
            stream.accept()
        self._streams[machine] = stream


@contextmanager
def open_streams(arguments: argparse.Namespace) -> Iterator[Streams]:
    """No other command may use the state until the block ends. Saving it is the caller's job."""
    detectors, state = Detectors(open_detector(arguments.detector), arguments.by), arguments.state
    streams = Streams(detectors, stream_options(arguments), arguments.accept)
    with _held(state) if state else nullcontext():
        if state and state.exists():
            streams.restore(state)
            tell(f"carrying on from {state}, after {counted(streams.rows_seen, 'row')}")
        yield streams


def _held(state: Path) -> AbstractContextManager[None]:
    # Beside the state, because saving replaces that file.
    lock = state.resolve().with_name(f".{state.resolve().name}.lock")
    return held(lock, f"{state} is in use by another process: give each its own --state")
