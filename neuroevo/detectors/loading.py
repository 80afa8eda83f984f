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
    stored = storage.read(path)
    if stored.kind not in READERS:
        raise InputError(f"{path} holds a {stored.kind!r}, which is not a detector")
    with storage.checking(path):
        return resolve_name(READERS[stored.kind])(stored)
