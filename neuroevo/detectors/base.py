"""What every saved detector offers."""

import os
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.detectors.plain import PlainModel, PlainRun
from neuroevo.detectors.stream import Stream, StreamOptions
from neuroevo.tables.grid import Clock
from neuroevo.tables.schema import Schema


class Detector(ABC):
    """Scores raw rows. Higher is more novel, and a score of ``threshold_`` or more is an alarm."""

    kind: str  # "series" or "records"
    n_features_in_: int
    threshold_: float
    warmup_: int
    _model_name = "a detector"

    @abstractmethod
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """A score for each row of ``[rows, channels]``. Changes nothing, and never looks ahead."""

    @abstractmethod
    def stream(self) -> Stream:
        """A scorer for one row at a time, which carries history on."""

    @abstractmethod
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``neuroevo.load`` opens."""

    def predict(self, X: ArrayLike) -> np.ndarray:
        """1 for each alarm and 0 for each normal row. The first ``warmup_`` rows never alarm."""
        alarms = (self.decision_function(X) >= self.threshold_).astype(np.int64)
        alarms[: self.warmup_] = 0
        return alarms

    def describe(self) -> dict[str, Any]:
        """What was learnt, as labels with text, numbers or lists of text."""
        return {"kind": self.kind, "model": self._model_name, "warm-up rows": self.warmup_}

    def input_schema(self) -> Schema:
        return Schema.of(np.empty((0, self.n_features_in_)))

    def input_clock(self) -> Clock | None:
        return None

    def has_budget(self) -> bool:
        return False

    def row_stream(self, options: StreamOptions) -> Stream:
        """``stream``, with the options of a command."""
        options.require_none()
        model = PlainModel(self.kind, self.n_features_in_, self.warmup_, self._new_run)
        return Stream(model, self.input_schema(), self.threshold_)

    def _new_run(self) -> PlainRun:
        """For a user's own subclass, whose stream need only have ``step``."""
        stream = self.stream()
        return PlainRun(self.input_schema(), lambda rows: np.array([stream.step(row) for row in rows]))
