"""Our files on disk: safetensors with a JSON header. Nothing is pickled."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from neuroevo._runtime.atomic import write_atomically
from neuroevo.errors import InputError

NEWEST_VERSION = 3
HEADER_KEY = "neuroevo"
MIB = 2**20
MAX_BYTES, MAX_HEADER_BYTES = 256 * MIB, 16 * MIB
# A bundle's header begins so, which shows its limit before anything is parsed.
BUNDLE_START, MAX_BUNDLE_BYTES = b'{"member 0"', 16 * 2**30
NUMBER_TYPES = frozenset(["BOOL", "U8", "I32", "I64", "F32", "F64"])


class Stored(NamedTuple):
    kind: str
    fields: dict[str, Any]
    arrays: dict[str, np.ndarray]
    version: int


def write(
    path: str | os.PathLike[str],
    kind: str,
    fields: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    version: int = 1,
    max_bytes: int = MAX_BYTES,
    is_private: bool = False,
) -> None:
    """``version`` is the oldest that has this layout, so that older releases open what they can."""
    write_atomically(
        path, pack(path, Stored(kind, dict(fields), dict(arrays), version), max_bytes), is_private
    )


def pack(name: str | os.PathLike[str], stored: Stored, max_bytes: int = MAX_BYTES) -> bytes:
    """A file's content. ``name`` is for messages."""
    arrays = {key: np.asarray(array, order="C") for key, array in stored.arrays.items()}
    content = safetensors.numpy.save(arrays, metadata=metadata_of(stored.kind, stored.fields, stored.version))
    _check_size(name, content[:8], len(content), max_bytes)
    return content


def unpack(name: str, content: bytes) -> Stored:
    _check_size(name, content[:8], len(content), MAX_BYTES)
    with _parsing(name):
        types = {key: entry["dtype"] for key, entry in safetensors.deserialize(content)}
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        kind, fields, version = _header(name, header.get("__metadata__") or {}, types)
        with checking(name):
            return Stored(kind, fields, safetensors.numpy.load(content), version)


def metadata_of(kind: str, fields: Mapping[str, Any], version: int) -> dict[str, str]:
    return {HEADER_KEY: json.dumps({"version": version, "kind": kind, "fields": fields})}


def read(path: str | os.PathLike[str], max_bytes: int = MAX_BYTES) -> Stored:
    """The arrays of a bundle are left for ``bundles.members``."""
    path = Path(path)
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{path} is a folder or a device; name a .safetensors file")
    with path.open("rb") as file:
        start = file.read(len(BUNDLE_START) + 8)
    is_bundle = start.endswith(BUNDLE_START)
    _check_size(path, start[:8], size, MAX_BUNDLE_BYTES if is_bundle else max_bytes)
    with _parsing(path), safetensors.safe_open(path, framework="numpy") as opened:
        names = opened.keys()
        types = {name: opened.get_slice(name).get_dtype() for name in names}
        kind, fields, version = _header(path, opened.metadata() or {}, types)
        with checking(path):
            arrays = {} if is_bundle else {name: opened.get_tensor(name) for name in names}
    return Stored(kind, fields, arrays, version)


@contextmanager
def _parsing(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is cut short or is not a safetensors file ({error})") from error


@contextmanager
def checking(path: str | os.PathLike[str]) -> Iterator[None]:
    """Around code that validates a file's content, any part of which may be missing or of any type."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path} is damaged: {error} is missing") from error
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _check_size(path: str | os.PathLike[str], start: bytes, size: int, max_bytes: int) -> None:
    """A safetensors file starts with the length of its header."""
    if size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes // MIB:,} MiB for such a file")
    if MAX_HEADER_BYTES < int.from_bytes(start, "little") <= size:
        raise InputError(f"{path} has a header larger than the limit of {MAX_HEADER_BYTES // MIB} MiB")


def _header(
    path: str | Path, metadata: Mapping[str, str], types: Mapping[str, str]
) -> tuple[str, dict[str, Any], int]:
    foreign = InputError(f"{path} is a safetensors file, but neuroevo did not write it")
    try:
        header = json.loads(metadata[HEADER_KEY])
        version = header["version"]
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise foreign from error
    if type(version) is not int or version < 1:
        raise foreign
    if version > NEWEST_VERSION:
        raise InputError(
            f"{path} has format version {version} and this release reads up to {NEWEST_VERSION}: "
            "upgrade neuroevo"
        )
    if odd := [name for name, kind in types.items() if kind not in NUMBER_TYPES]:
        raise InputError(f"{path} is damaged: {odd[0]!r} has a type that neuroevo does not write")
    with checking(path):
        return str(header["kind"]), dict(header["fields"]), version
