"""Opening the detector that a command was given, and the state that it carries on from."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from neuroevo.cli.console import tell
from neuroevo.detectors.base import Detector
from neuroevo.detectors.loading import load
from neuroevo.detectors.streams import RowStream, StreamOptions
from neuroevo.errors import InputError


def open_detector(path: Path) -> Detector:
    if not path.exists():
        raise InputError(f"there is no detector file {path}")
    return load(path)


def stream_options(arguments: argparse.Namespace) -> StreamOptions:
    given = vars(arguments)
    return StreamOptions(
        given.get("adapt"), given["false_alarms"], given["least_duration"], bool(given.get("state"))
    )


@contextmanager
def open_stream(arguments: argparse.Namespace) -> Iterator[tuple[Detector, RowStream]]:
    """No other command may use the state until the block ends. Saving it is the caller's job."""
    detector, state = open_detector(arguments.detector), arguments.state
    stream = detector.row_stream(stream_options(arguments))
    with _held(state):
        if state and state.exists():
            stream.restore(state)
            tell(f"carrying on from {state}, after {stream.rows_seen:,} rows")
        if arguments.accept:
            stream.accept()
        yield detector, stream


@contextmanager
def _held(state: Path | None) -> Iterator[None]:
    if state is None:
        yield
        return
    # Beside the state, because saving replaces that file. The system lets go of it however a process ends.
    lock = FileLock(state.resolve().with_name(f".{state.resolve().name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{state} is in use by another process: give each its own --state") from None
    try:
        yield
    finally:
        lock.release()
