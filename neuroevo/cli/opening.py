"""Opening the detector that a command was given."""

from pathlib import Path

from neuroevo.detectors.base import Detector
from neuroevo.detectors.loading import load
from neuroevo.detectors.streams import RowStream
from neuroevo.errors import InputError


def open_detector(
    path: Path, adapt: bool | None = None, state: Path | None = None
) -> tuple[Detector, RowStream]:
    """The stream carries on from ``state``, if that exists."""
    if not path.exists():
        raise InputError(f"there is no detector file {path}")
    detector = load(path)
    stream = detector.row_stream(adapt, keeps_state=state is not None)
    if state and state.exists():
        stream.restore(state)
    return detector, stream
