"""Refusing outputs that would cost the user a file, before any work is done."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from neuroevo._runtime.atomic import is_device
from neuroevo.errors import InputError

DATA_SUFFIXES = frozenset(
    {".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xlsm", ".parquet", ".pq", ".npy"}
    | {".gz", ".bz2", ".xz", ".zst", ".zip"}
)


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """``outputs`` maps each flag to its file."""
    claimed = {_identity(path): f"the input {path}" for path in inputs if str(path) == "-" or path.exists()}
    for flag, path in outputs.items():
        if path is None or is_device(path):
            continue
        if path.is_dir():
            raise InputError(f"{flag} {path} is a folder; name a file")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{flag} {path} is write-protected")
        folder = path.resolve().parent
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"{flag} {path}: the folder {folder} does not exist or cannot be written to")
        if (identity := _identity(path)) in claimed:
            raise InputError(f"{flag} {path} would overwrite {claimed[identity]}")
        claimed[identity] = f"the file for {flag}"


def refuse_devices(flag: str, path: Path | None) -> None:
    """For a file that is saved by replacing it."""
    if path is not None and is_device(path):
        raise InputError(f"{flag} must be an ordinary file, not {path}")


def refuse_data_files(outputs: Mapping[str, Path | None]) -> None:
    """For outputs that are not tables: after a flag with its value forgotten comes the user's data."""
    for flag, path in outputs.items():
        if path is not None and path.suffix.lower() in DATA_SUFFIXES and path.exists():
            raise InputError(f"{flag} {path} would overwrite a data file")


def refuse_detector_files(outputs: Mapping[str, Path | None]) -> None:
    """For outputs that are text."""
    for flag, path in outputs.items():
        if path is not None and path.suffix.lower() == ".safetensors" and path.exists():
            raise InputError(f"{flag} {path} would overwrite a detector")


def _identity(path: Path) -> object:
    if str(path) != "-" and not path.exists():
        return path.resolve()
    status = os.fstat(sys.stdin.fileno()) if str(path) == "-" else path.stat()
    return status.st_dev, status.st_ino
