"""ADBench's tables (Han, Hu, Huang, Jiang and Zhao, 2022), split for learning from normal rows alone."""

from typing import NamedTuple

import numpy as np

from neuroevo.tasks.series_sets import files_of


class TableSplit(NamedTuple):
    training: np.ndarray  # half of the normal rows
    test: np.ndarray  # the other half, and every anomaly
    labels: np.ndarray  # of the test rows


def read_adbench() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Rows and labels by name."""
    tables = {}
    for path in files_of("adbench", "*.npz"):
        with np.load(path, allow_pickle=False) as file:
            tables[path.stem.split("_", 1)[-1]] = file["X"].astype(np.float64), file["y"] > 0
    return tables


def split_table(rows: np.ndarray, labels: np.ndarray, seed: int) -> TableSplit:
    """Min-max scaled on the training rows."""
    normal = np.random.default_rng(seed).permutation(np.flatnonzero(~labels))
    training = normal[: len(normal) // 2]
    test = np.setdiff1d(np.arange(len(rows)), training)
    span = np.ptp(rows[training], axis=0)
    scaled = (rows - rows[training].min(0)) / np.where(span > 0, span, 1)
    return TableSplit(scaled[training], scaled[test], labels[test])
