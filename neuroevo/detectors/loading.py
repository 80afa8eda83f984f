"""Opening a detector file of any kind."""

import os
from pkgutil import resolve_name

from neuroevo._runtime import storage
from neuroevo.detectors.base import Detector
from neuroevo.errors import InputError

# Named, not imported: opening one kind should not wait for another's libraries.
# Each reader validates a `storage.Stored`.
READERS = {
    "dpc": "neuroevo.detectors.dpc_detector:DPCDetector._from_stored",
    "ebfdd": "neuroevo.detectors.kernel_detector:KernelDetector._from_stored",
    "novelty": "neuroevo.detectors.novelty:NoveltyDetector._from_stored",
}


def load(path: str | os.PathLike[str]) -> Detector:
    """Validate and open a saved detector."""
    return _open(path, READERS)


def load_for_scoring(path: str | os.PathLike[str]) -> Detector:
    """A second quicker, as it leaves out what only fitting needs."""
    return _open(path, READERS | {"novelty": "neuroevo.detectors.trained:TrainedDetector._from_stored"})


def _open(path: str | os.PathLike[str], readers: dict[str, str]) -> Detector:
    stored = storage.read(path)
    if stored.kind not in readers:
        raise InputError(f"{path} holds a {stored.kind!r}, which is not a detector")
    with storage.checking(path):
        return resolve_name(readers[stored.kind])(stored)
