"""The eight UCI sets of Bazargani and Mac Namee's study, read in their publishers' formats."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from neuroevo.errors import InputError, require_one_of
from neuroevo.tasks.download import fetch_text

ARCHIVE = "https://archive.ics.uci.edu/ml/machine-learning-databases"


class Source(NamedTuple):
    """``classes`` are the files' labels, in the order in which the study numbers them from 1."""

    files: Mapping[str, str]  # path in the archive: SHA-256 of the file, or of its content if compressed
    features: int
    classes: tuple[str, ...]
    separator: str | None = None
    header_lines: int = 0
    label_first: bool = False
    one_hot: bool = False
    constant_column: int | None = None


SOURCES = {
    "magic": Source(
        {"magic/magic04.data": "e9314b7ebd4b4b59a3b3d65f7316663963777b16a46786877651dbbaa640b36a"},
        features=10,
        classes=("g", "h"),
        separator=",",
    ),
    "spambase": Source(
        {"spambase/spambase.data": "ebec58cfca94ea61c77df632314acae15bad410f4769d38b1a66cb41050e3431"},
        features=57,
        classes=("0", "1"),
        separator=",",
    ),
    "skin": Source(
        {"00229/Skin_NonSkin.txt": "008f1fb6a169498dec54fb5951be6478e5465942cc4f6df3b5dabbe484c9a98f"},
        features=3,
        classes=("1", "2"),
    ),
    "faults": Source(
        {"00198/Faults.NNA": "33e52f6612e79431996b241399453f1687b08d73ff8b82fb584ee491f40c5678"},
        features=27,
        classes=("Pastry", "Z_Scratch", "K_Scatch", "Stains", "Dirtiness", "Bumps", "Other_Faults"),
        one_hot=True,
    ),
    "segmentation": Source(
        {
            "image/segmentation.data": "ed5b5aee8081bbe875357149f73f50d7085e22cc0897f5b52eb7b52fea969a5b",
            "image/segmentation.test": "2e9e966479d54c6aaec309059376dd9c89c1b46bf3a23aceeefb36d20d93a189",
        },
        features=19,
        classes=("BRICKFACE", "SKY", "FOLIAGE", "CEMENT", "WINDOW", "PATH", "GRASS"),
        separator=",",
        header_lines=5,
        label_first=True,
        constant_column=2,
    ),
    "page_blocks": Source(
        {
            "page-blocks/page-blocks.data.Z": (
                "52058b6e19ba797b5e80ae6454ebb3b7a25016787e668dd3203393c236d22c78"
            )
        },
        features=10,
        classes=("1", "2", "3", "4", "5"),
    ),
    "landsat": Source(
        {
            "statlog/satimage/sat.trn": "e896dc88a960fa2404160fc4c3cb3dc53fcf4afd80ba920bf2d261bd42d12613",
            "statlog/satimage/sat.tst": "4b9167b8a92baafafed7c8809aef86d0683a5e685c19d98d119fa6974f0f2479",
        },
        features=36,
        classes=("1", "2", "3", "4", "5", "7"),
    ),
    "waveform": Source(
        {"waveform/waveform.data.Z": "da332f3121943f586826f5d1b2cdd354548c59f71ddbf28c4d0c2eb623d7bfc3"},
        features=21,
        classes=("0", "1", "2"),
        separator=",",
    ),
}


class Labelled(NamedTuple):
    rows: np.ndarray  # float64 [rows, features]
    classes: np.ndarray  # numbered from 1


def load_uci(name: str) -> Labelled:
    require_one_of("the data set", name, SOURCES)
    source = SOURCES[name]
    parts = [_read(_find(remote, sha256), source) for remote, sha256 in source.files.items()]
    rows = np.concatenate([part.rows for part in parts])
    if source.constant_column is not None:
        rows = np.delete(rows, source.constant_column, axis=1)
    return Labelled(rows, np.concatenate([part.classes for part in parts]))


def _find(remote: str, sha256: str) -> Path:
    name, url = f"uci/{PurePosixPath(remote).name}", f"{ARCHIVE}/{remote}"
    return fetch_text(name.removesuffix(".Z"), url, sha256)


def _read(path: Path, source: Source) -> Labelled:
    numbers = {label: number for number, label in enumerate(source.classes, start=1)}
    columns = source.features + (len(numbers) if source.one_hot else 1)
    label_column = 0 if source.label_first else columns - 1
    try:
        table = np.loadtxt(
            path,
            delimiter=source.separator,
            skiprows=source.header_lines,
            converters=None if source.one_hot else {label_column: numbers.__getitem__},
            encoding="ascii",
            ndmin=2,
        )
        if table.shape[1] != columns or not np.isfinite(table).all():
            raise ValueError(f"each row must hold {columns} finite values")
    except ValueError as error:
        raise InputError(
            f"{path} is not the publisher's file; delete it to download it again: {error}"
        ) from error
    if source.one_hot:
        return Labelled(table[:, : source.features], table[:, source.features :].argmax(axis=1) + 1)
    return Labelled(np.delete(table, label_column, axis=1), table[:, label_column].astype(np.int64))
