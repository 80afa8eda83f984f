"""Opening a detector file of any kind."""

import os
from pkgutil import resolve_name
from typing import Any

from neuroevo._runtime import bundles, storage
from neuroevo.detectors.base import Detector
from neuroevo.detectors.fleet import Fleet
from neuroevo.errors import InputError, require_between

# Named, not imported: opening one kind should not wait for another's libraries.
# Each reader validates a `storage.Stored`.
READERS = {
    "dpc": "neuroevo.detectors.dpc_detector:DPCDetector._from_stored",
    "ebfdd": "neuroevo.detectors.kernel_detector:KernelDetector._from_stored",
    "novelty": "neuroevo.detectors.novelty:NoveltyDetector._from_stored",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Validate and open a saved ``Detector``, or a ``Fleet`` of them."""
    return _open(path, READERS)


def load_for_scoring(path: str | os.PathLike[str]) -> Detector | Fleet:
    """A second quicker, as it leaves out what only fitting needs."""
    return _open(path, READERS | {"novelty": "neuroevo.detectors.trained:TrainedDetector._from_stored"})


def _open(path: str | os.PathLike[str], readers: dict[str, str]) -> Detector | Fleet:
    stored = storage.read(path)
    if stored.kind != "fleet":
        return _read(path, stored, readers)
    detectors = {
        name: _read(f"{path}, machine {name!r},", member, {"novelty": readers["novelty"]})
        for name, member in bundles.members(path, stored)
    }
    with storage.checking(path):
        require_between("the number of machines", len(detectors), 1)
        failed = {name: str(why) for name, why in dict(stored.fields["failed"]).items()}
        return Fleet(str(stored.fields["by"]), detectors, failed)


def _read(path: str | os.PathLike[str], stored: storage.Stored, readers: dict[str, str]) -> Any:
    if stored.kind not in readers:
        raise InputError(f"{path} holds a {stored.kind!r}, which is not a detector")
    with storage.checking(path):
        return resolve_name(readers[stored.kind])(stored)
