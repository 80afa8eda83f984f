"""The bytes of a file, unpacked if its name says that it is compressed."""

import bz2
import gzip
import io
import lzma
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from neuroevo.errors import InputError
from neuroevo.tables.text import HEAD_BYTES

MAX_UNPACKED_BYTES = 2**31


def _zstandard(file: Any) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(file, "zstd")


UNPACKERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _zstandard,
}


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in (*UNPACKERS, ".zip")


@contextmanager
def readable_as(kind: str) -> Iterator[None]:
    """The libraries report a damaged file with whichever error their parser met."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise InputError(f"this is damaged or is not {kind} ({error})") from error


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: Any, kind: str) -> None:
        self._packed, self._kind = packed, kind

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with readable_as(self._kind):
            return self._packed.readinto(buffer)


def open_bytes(path: Path, stack: ExitStack) -> tuple[str, Any]:
    """The suffix of what the file holds, and a buffered stream of that. ``-`` is standard input."""
    source = sys.stdin.fileno() if str(path) == "-" else path
    file = stack.enter_context(open(source, "rb", HEAD_BYTES, closefd=source is path))  # noqa: SIM115
    suffix, name = path.suffix.lower(), path.stem
    if not is_packed(path):
        return suffix, file
    with readable_as(kind := f"a {suffix} file"):
        if suffix == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file))
            name = _only_member(archive)
        packed = stack.enter_context(archive.open(name) if suffix == ".zip" else UNPACKERS[suffix](file))
    return Path(name).suffix.lower(), io.BufferedReader(_Unpacked(packed, kind), HEAD_BYTES)


def seekable(stream: Any, stack: ExitStack) -> Any:
    if stream.seekable():
        return stream
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while block := stream.read(2**20):
        if copy.write(block) and copy.tell() > MAX_UNPACKED_BYTES:
            raise InputError("it unpacks to more than the limit of 2 GiB: unpack it first")
    copy.seek(0)
    return copy


def _only_member(archive: zipfile.ZipFile) -> str:
    # macOS adds hidden files of its own.
    names = [name for name in archive.namelist() if name[-1] != "/" and PurePosixPath(name).name[0] != "."]
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files, {names[:5]}: unpack the one that you mean")
    return names[0]
