"""Opening the detector that a command was given, and the state that it carries on from."""

import argparse
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from neuroevo._runtime.locking import held
from neuroevo.cli.console import tell
from neuroevo.detectors.base import Detector
from neuroevo.detectors.loading import load, load_for_scoring
from neuroevo.detectors.streams import RowStream, StreamOptions
from neuroevo.errors import InputError


def open_detector(path: Path, to_learn: bool = False) -> Detector:
    if not path.exists():
        raise InputError(f"there is no detector file {path}")
    return load(path) if to_learn else load_for_scoring(path)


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
    with _held(state) if state else nullcontext():
        if state and state.exists():
            stream.restore(state)
            tell(f"carrying on from {state}, after {stream.rows_seen:,} rows")
        if arguments.accept:
            stream.accept()
        yield detector, stream


def _held(state: Path) -> AbstractContextManager[None]:
    # Beside the state, because saving replaces that file.
    lock = state.resolve().with_name(f".{state.resolve().name}.lock")
    return held(lock, f"{state} is in use by another process: give each its own --state")
