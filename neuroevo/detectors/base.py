"""What every saved detector offers."""

import os
from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.detectors.alarms.merging import MergingPager
from neuroevo.detectors.streams import PieceScorer, PlainStream, RowStream, StreamOptions, needs_fit
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns
from neuroevo.tables.grid import Clock


class Stream(Protocol):
    def step(self, row: ArrayLike) -> float:
        """The next row's score, the same as it would get in a batch."""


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

    def input_columns(self) -> Columns:
        return Columns.choose(np.empty((0, self.n_features_in_)))

    def input_clock(self) -> Clock | None:
        return None

    def has_budget(self) -> bool:
        return False

    def row_stream(self, options: StreamOptions) -> RowStream:
        flags = {"--adapt": options.adapt, "--false-alarms": options.false_alarms}
        flags |= {"--least-duration": options.least_duration, "--state": options.keeps_state or None}
        if given := [flag for flag, value in flags.items() if value is not None]:
            raise needs_fit(given[0])
        pager = MergingPager(self.kind, self.n_features_in_, self.threshold_, self.warmup_, graded=False)
        return PlainStream(self._piece_scorer(), self.input_columns(), self.threshold_, self.warmup_, pager)

    def _piece_scorer(self) -> PieceScorer:
        """Scores one piece of a recording after another."""
        stream = self.stream()
        return lambda rows: (np.array([stream.step(row) for row in rows]), np.zeros(rows.shape))


def finite_rows(rows: ArrayLike, channels: int) -> np.ndarray:
    """``rows`` as float64 ``[rows, channels]``. One channel may come as a flat array."""
    try:
        table = np.asarray(rows, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"rows must be numbers: {error}") from error
    if table.ndim == 1 and channels == 1:
        table = table[:, None]
    if table.ndim != 2 or table.shape[1] != channels:
        raise InputError(f"rows must have shape [rows, {channels}], not {list(table.shape)}")
    if not np.isfinite(table).all():
        row, column = np.argwhere(~np.isfinite(table))[0]
        raise InputError(f"row {row}, column {column} is {table[row, column]}; every value must be finite")
    return table
