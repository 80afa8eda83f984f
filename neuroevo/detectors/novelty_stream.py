"""Scoring rows as they arrive."""

import hashlib
import json
import os
from typing import Any

import numpy as np

from neuroevo._runtime import storage
from neuroevo.detectors.joined.engine import State
from neuroevo.detectors.joined.scorer import FROZEN, Scorer
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns

# The parts of a state in which NaN marks a missing value.
MAY_BE_MISSING = ("recent", "readings", "products")


class NoveltyStream:
    """Carries a detector's history on from row to row, in constant memory. Get one from ``stream()``."""

    def __init__(self, scorer: Scorer, columns: Columns, threshold: float, adapt: bool) -> None:
        self._scorer, self._columns = scorer, columns
        self._learn_below = threshold if adapt else FROZEN
        self._state, self._shape = scorer.blank_state(), (len(columns.features),)
        self.rows_seen = 0

    def step(self, row: Any) -> float:
        """The score of one row: a sequence in the features' order, or a mapping by name. NaN is missing."""
        return self.extend(self._values(row)[None])[0].item()

    def extend(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores for ``[rows, features]``, and what each feature contributes to each row's novelty."""
        results = self._scorer.advance(self._state, values, self.rows_seen, self._learn_below)
        self.rows_seen += len(values)
        return results

    def save(self, path: str | os.PathLike[str]) -> None:
        fields = {"detector": self._fingerprint(), "rows_seen": self.rows_seen}
        storage.write(path, "stream", fields, self._state._asdict())

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Go on from where a stream of the same detector was saved."""
        kind, fields, arrays = storage.read(path)
        if kind != "stream":
            raise InputError(f"{path} holds a {kind!r}, not the state of a stream")
        if fields.get("detector") != self._fingerprint():
            raise InputError(f"{path} is the state of another detector's stream")
        for name, blank in self._state._asdict().items():
            array = arrays.get(name)
            if array is None or (array.shape, array.dtype) != (blank.shape, blank.dtype):
                raise InputError(f"{path} is damaged: {name!r} is missing or has the wrong shape")
            if name not in MAY_BE_MISSING and not np.isfinite(array).all():
                raise InputError(f"{path} is damaged: {name!r} holds a value that is not finite")
        rows_seen = fields.get("rows_seen")
        if not (isinstance(rows_seen, int) and 0 <= rows_seen < 2**62):
            raise InputError(f"{path} is damaged: its count of rows is {rows_seen!r}")
        self._state, self.rows_seen = State(*(arrays[name].copy() for name in State._fields)), rows_seen

    def _values(self, row: Any) -> np.ndarray:
        """Plain rows take a short cut. ``Columns`` deals with the rest, and explains what is wrong."""
        try:
            cells = [row[name] for name in self._columns.features] if type(row) is dict else row
            if type(cells) in (list, tuple) or (type(cells) is np.ndarray and cells.dtype == np.float64):
                values = np.asarray(cells, np.float64)
                if values.shape == self._shape:
                    return values
        except (KeyError, TypeError, ValueError):
            pass
        return self._columns.row(row)

    def _fingerprint(self) -> str:
        fields, arrays = self._scorer.model.to_stored()
        digest = hashlib.sha256(json.dumps([fields, self._columns.features], sort_keys=True).encode())
        for array in arrays.values():
            digest.update(array.tobytes())
        return digest.hexdigest()
