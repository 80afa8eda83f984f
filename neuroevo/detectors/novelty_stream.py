"""Scoring rows as they arrive."""

import hashlib
import json
import os
from typing import Any

import numpy as np

from neuroevo._runtime import storage
from neuroevo.detectors.protocol import Explanation, Model
from neuroevo.detectors.streams import RowStream, Scored
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns


class NoveltyStream(RowStream):
    """Carries a detector's history on from row to row, in constant memory. Get one from ``stream()``."""

    def __init__(self, model: Model, columns: Columns, threshold: float, adapt: bool) -> None:
        super().__init__(threshold, model.warmup)
        self._model, self._columns, self._adapt = model, columns, adapt
        self._run, self._shape = model.start(threshold, adapt), (model.channels,)

    def step(self, row: Any) -> float:
        """The score of one row: a sequence in the features' order, or a mapping by name. NaN is missing."""
        return self.extend(self._values(row)[None])[0].item()

    def extend(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        results = self._run.advance(self._plain(values), self.rows_seen)
        self.rows_seen += len(values)
        return results

    def judge_and_explain(self, values: np.ndarray) -> tuple[Scored, Explanation]:
        scores, contributions, explanation = self._model.explain(
            self._run, self._plain(values), self.rows_seen, self._columns.features
        )
        self.rows_seen += len(values)
        return self._flagged(scores, contributions), explanation

    def judge_whole(self, values: np.ndarray) -> Scored:
        scores, contributions = self._model.hindsight(self._plain(values), self._threshold, self._adapt)
        return Scored(
            scores, (scores >= self._threshold) & (np.arange(len(scores)) >= self._warmup), contributions
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        fields = {"detector": self._fingerprint(), "rows_seen": self.rows_seen}
        storage.write(path, "stream", fields, self._run.state(), self._model.version)

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Go on from where a stream of the same detector was saved."""
        kind, fields, arrays, _ = storage.read(path)
        if kind != "stream":
            raise InputError(f"{path} holds a {kind!r}, not the state of a stream")
        if fields.get("detector") != self._fingerprint():
            raise InputError(f"{path} is the state of another detector's stream")
        run = self._model.start(self._threshold, self._adapt)
        for name, blank in run.state().items():
            array = arrays.get(name)
            if array is None or (array.shape, array.dtype) != (blank.shape, blank.dtype):
                raise InputError(f"{path} is damaged: {name!r} is missing or has the wrong shape")
            # What starts as missing may be so again.
            if not (np.isfinite(array) | np.isnan(blank)).all():
                raise InputError(f"{path} is damaged: {name!r} holds a value that is not finite")
            blank[...] = array
        rows_seen = fields.get("rows_seen")
        if not (isinstance(rows_seen, int) and 0 <= rows_seen < 2**62):
            raise InputError(f"{path} is damaged: its count of rows is {rows_seen!r}")
        self._run, self.rows_seen = run, rows_seen

    def _plain(self, rows: np.ndarray) -> np.ndarray:
        """One layout, so that kernels are compiled once."""
        if not (type(rows) is np.ndarray and rows.dtype == np.float64 and rows.flags.carray):
            rows = np.require(rows, np.float64, ["C", "W", "A", "E"])
        if rows.shape[1:] != self._shape:
            raise InputError(f"rows must have shape [rows, {self._shape[0]}], not {list(rows.shape)}")
        return rows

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
        fields, arrays = self._model.to_stored()
        digest = hashlib.sha256(json.dumps([fields, self._columns.features], sort_keys=True).encode())
        for array in arrays.values():
            digest.update(array.tobytes())
        return digest.hexdigest()
