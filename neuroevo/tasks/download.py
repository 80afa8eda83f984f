"""Finding a data set's file in the data folder, or fetching it from its publisher."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pooch

from neuroevo._runtime.atomic import write_atomically
from neuroevo.errors import InputError, require_library


def data_folder() -> Path:
    return Path(os.environ.get("NEUROEVO_DATA") or pooch.os_cache("neuroevo"))


def fetch(name: str, url: str, sha256: str | None) -> Path:
    """The file ``name`` of the data folder. A download is kept only when whole and matching ``sha256``."""
    path = data_folder() / name
    if path.exists():
        return path
    with _naming_the_source(url, path):
        pooch.retrieve(url, known_hash=sha256, fname=path.name, path=path.parent)
    return path


def fetch_text(name: str, url: str, sha256: str) -> Path:
    """As ``fetch``. ``sha256`` is that of the text with LF line ends, which differ from copy to copy.

    A ``url`` that ends in .Z is in Unix ``compress`` form.
    """
    path = data_folder() / name
    if path.exists():
        return path
    unpack = require_library("unlzw3", "unlzw3").unlzw if url.endswith(".Z") else Path.read_bytes
    with _naming_the_source(url, path), tempfile.TemporaryDirectory() as scratch:
        download = Path(scratch) / "download"
        pooch.HTTPDownloader()(url, str(download), None)
        content = unpack(download)
        if (found := hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()) != sha256:
            raise ValueError(f"its content has SHA256 hash {found}, not {sha256}")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    return path


@contextmanager
def _naming_the_source(url: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot download {url} into {path.parent}: {error}. "
            f"Put {path.name} there, or set NEUROEVO_DATA to a folder that has it."
        ) from error
