"""Writing results: never over an input, whole or not at all, and with users' text kept as text."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from neuroevo._runtime.atomic import replacing
from neuroevo.errors import InputError

DATA_SUFFIXES = frozenset(
    {
        ".csv",
        ".tsv",
        ".txt",
        ".xlsx",
        ".xlsm",
        ".parquet",
        ".pq",
        ".npy",
        ".gz",
        ".bz2",
        ".xz",
        ".zst",
        ".zip",
    }
)
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SIGNED_NUMBER = re.compile(r"[-+][\d.,]+(e[-+]?\d+)?", re.IGNORECASE)


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """Before any work is done. ``outputs`` maps each flag to its file."""
    claimed = {_identity(path): f"the input {path}" for path in inputs if str(path) == "-" or path.exists()}
    for flag, path in outputs.items():
        if path is None or _is_device(path):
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
    if path is not None and _is_device(path):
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


def _is_device(path: Path) -> bool:
    return str(path) == "-" or path.is_char_device() or path.is_fifo() or str(path) == "/dev/stdout"


@contextmanager
def text_output(path: Path | None) -> Iterator[TextIO]:
    """A file that replaces ``path`` only if the block ends well. None and ``-`` are standard output."""
    if path is None or str(path) == "-":
        yield sys.stdout
        sys.stdout.flush()
        return
    if _is_device(path):
        with path.open("a", encoding="utf-8", newline="") as file:
            yield file
        return
    with replacing(path) as content:
        text = io.TextIOWrapper(content, "utf-8", "backslashreplace", newline="")
        yield text
        text.detach()


def csv_writer(file: TextIO) -> Any:
    return csv.writer(file, lineterminator="\n")


def as_texts(cells: Sequence[str]) -> list[str]:
    joined = "\n" + "\n".join(cells)
    return [*map(as_text, cells)] if any(f"\n{start}" in joined for start in FORMULA_STARTS) else list(cells)


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) and not SIGNED_NUMBER.fullmatch(cell) else cell


def score_text(score: float) -> str:
    """With every digit, so that it reads back as the same number. A row without a score is empty."""
    return repr(score) if score == score else ""
