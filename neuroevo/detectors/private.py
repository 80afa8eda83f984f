"""The file beside a detector's that holds its training rows, so that the detector itself can be shared."""

import os
from pathlib import Path
from typing import Any, NamedTuple, Self

from neuroevo._runtime import storage
from neuroevo.detectors.feedback.kept import KeptRows
from neuroevo.errors import InputError

SUFFIX, KIND, VERSION = ".private", "training rows", 3


def private_path(path: str | os.PathLike[str]) -> Path:
    """It does not end as a detector's does, so that a pattern which finds those leaves it behind."""
    return Path(f"{os.fspath(path)}{SUFFIX}")


class Lineage(NamedTuple):
    """Ties a detector to its private file, and to the streams' states that were saved before it learnt."""

    origin: str  # the fingerprint that it had when it was first fitted
    updates: int = 0

    @classmethod
    def from_fields(cls, fields: Any) -> Self:
        origin, updates = fields
        return cls(str(origin), int(updates))


def to_stored(kept: KeptRows, lineage: Lineage) -> storage.Stored:
    return storage.Stored(KIND, {"lineage": lineage}, kept.to_arrays(), VERSION)


def from_stored(
    name: str | os.PathLike[str], stored: storage.Stored, lineage: Lineage, channels: int
) -> KeptRows:
    with storage.checking(name):
        found = Lineage.from_fields(stored.fields["lineage"]) if stored.kind == KIND else None
        # Rows from a later update still serve, as after a crash between writing the two files.
        is_ours = found and found.origin == lineage.origin and found.updates >= lineage.updates
        kept = KeptRows.from_arrays(stored.arrays, channels) if is_ours else None
    if kept is None:
        raise InputError(f"{name} holds the rows of another detector, or of this one before it last learnt")
    return kept
