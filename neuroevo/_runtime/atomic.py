"""Replacing a file whole, or leaving it as it was."""

import io
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

PARTIAL = ".neuroevo-{}.partial"


@contextmanager
def replacing(path: str | os.PathLike[str], is_private: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of ``path`` if the block ends well. A link is followed.

    A new file that ``is_private`` can be read only by its owner. One that is replaced keeps its permissions.
    """
    target = Path(path).resolve()
    partial = target.with_name(PARTIAL.format(f"{_mark(target)}-{uuid.uuid4().hex[:8]}"))

    @contextmanager
    def naming_the_target() -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, f"cannot write it: {error.strerror}", os.fspath(path)) from error

    class Output(io.FileIO):
        # The block may also read, or write other files, and those errors are not this file's.
        def write(self, content: Any) -> int:
            with naming_the_target():
                return super().write(content)

    with naming_the_target():
        if target.exists() and not target.is_file():
            raise OSError(None, "it is not an ordinary file")
        output = Output(
            partial, "x", opener=lambda name, flags: os.open(name, flags, 0o600 if is_private else 0o666)
        )
    try:
        file = io.BufferedWriter(output)
        yield file
        file.flush()
        with naming_the_target():
            os.fsync(output.fileno())
            output.close()
            with suppress(OSError):
                shutil.copymode(target, partial)
            partial.replace(target)
        _sync(target.parent)
    finally:
        output.close()
        partial.unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    """Or a power cut could undo the rename. Windows and some network drives cannot do it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_atomically(path: str | os.PathLike[str], content: bytes, is_private: bool = False) -> None:
    with replacing(path, is_private) as file:
        file.write(content)


def remove_partial_files(folder: Path, target: Path | None = None) -> None:
    """Those that a killed process left, or only those of one ``target``, which nobody may be writing."""
    for path in folder.glob(PARTIAL.format(f"{_mark(target)}-*" if target else "*")):
        path.unlink(missing_ok=True)


def _mark(target: Path) -> str:
    return f"{zlib.crc32(os.fsencode(target.name)):08x}"


def is_device(path: Path) -> bool:
    """Or a pipe, or ``-``: what is written to as it is, and cannot be replaced."""
    return str(path) in ("-", "/dev/stdout") or path.is_char_device() or path.is_fifo()
