"""Finding a data set's file in the data folder, or fetching it from its publisher."""

import os
from pathlib import Path

import pooch

from neuroevo.errors import InputError


def data_folder() -> Path:
    return Path(os.environ.get("NEUROEVO_DATA") or pooch.os_cache("neuroevo"))


def fetch(name: str, url: str, sha256: str | None) -> Path:
    """The file ``name`` of the data folder. A download is kept only when whole and matching ``sha256``."""
    path = data_folder() / name
    if path.exists():
        return path
    try:
        pooch.retrieve(url, known_hash=sha256, fname=path.name, path=path.parent)
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot download {url} into {path.parent}: {error}\n"
            "Put the file there, or set NEUROEVO_DATA to a folder that has it."
        ) from error
    return path
