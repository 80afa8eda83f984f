"""Our files on disk: safetensors with a JSON header, written atomically. Nothing is pickled."""

import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from neuroevo.errors import InputError

FORMAT_VERSION = 1
HEADER_KEY = "neuroevo"


class Stored(NamedTuple):
    kind: str
    fields: dict[str, Any]
    arrays: dict[str, np.ndarray]


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file whole, or leave it as it was."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()


def write(
    path: str | os.PathLike[str], kind: str, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    header = json.dumps({"version": FORMAT_VERSION, "kind": kind, "fields": fields})
    packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(packed, metadata={HEADER_KEY: header}))


def read(path: str | os.PathLike[str]) -> Stored:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name a .safetensors file")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})[HEADER_KEY])
            version, kind, fields = int(header["version"]), str(header["kind"]), dict(header["fields"])
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is cut short or is not a safetensors file ({error})") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is a safetensors file, but neuroevo did not write it") from error
    if not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version} and this release reads up to {FORMAT_VERSION}: "
            "upgrade neuroevo"
        )
    return Stored(kind, fields, arrays)
