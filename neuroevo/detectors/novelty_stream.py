"""Scoring rows as they arrive."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from neuroevo._runtime import storage
from neuroevo._runtime.warnings import warn
from neuroevo.detectors.alarms.episodes import Policy
from neuroevo.detectors.alarms.ledger import Landmark, Ledger
from neuroevo.detectors.protocol import Model
from neuroevo.detectors.streams import OPENING_ROWS, Advanced, RowStream
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns, column_names
from neuroevo.tables.frames import as_pandas
from neuroevo.tables.grid import Clock, Grid, Moment

# A stream whose alarms nobody asks for keeps only the latest.
KEPT_ALARMS = 1000
FLOAT = np.dtype(np.float64)


class OtherDetector(InputError):
    """A state is whole, but is not this detector's."""


class NoveltyStream(RowStream):
    """Carries a detector's history on from row to row, in constant memory. Get one from ``stream()``."""

    def __init__(
        self,
        model: Model,
        columns: Columns,
        clock: Clock | None,
        threshold: float,
        adapt: bool,
        policy: Policy,
    ) -> None:
        self._model, self._adapt, self._policy, self._shape = model, adapt, policy, (model.channels,)
        self._run = model.start(threshold, adapt)
        is_series = model.kind == "series"
        grid = Grid(clock, model.channels, columns.gathered) if is_series and model.version > 1 else None
        super().__init__(columns, threshold, model.warmup, model.pager(self._run, threshold, policy), grid)

    @property
    def explains(self) -> bool:
        return self._model.version > 1

    def step(self, row: Any) -> float:
        """The score of one row: a sequence in the features' order, or a mapping by name. NaN is missing.

        A row that has its time goes on the grid, and one that came before has the score NaN.
        """
        if type(row) is not np.ndarray and self._grid and (frame := self._with_time(row)) is not None:
            return self.extend(frame)[0].item()
        return self._extend_untimed(self._values(row)[None])[0].item()

    def extend(self, values: Any) -> tuple[np.ndarray, np.ndarray]:
        """Scores for ``[rows, features]`` or a DataFrame, and each feature's part in each row's novelty."""
        if (
            type(values) is not np.ndarray
            and hasattr(values := as_pandas(values), "iloc")
            and self._is_named(values)
        ):
            judged = self.judge_table(values)
            if len(judged.order) < len(judged.scores):
                warn("a row that came before was skipped, and has no score")
            del self._ledger.closed[:-KEPT_ALARMS]
            return judged.scores, judged.contributions
        return self._extend_untimed(values)

    def judge_row(self, row: np.ndarray, time: Moment | None, label: str | None) -> tuple[float, bool] | None:
        """A row that simply follows the last skips the grid, which takes ten times as long as scoring it."""
        followed = self._grid.follow(time, row) if self._grid and time else (1, math.nan)
        if followed is None:
            return super().judge_row(row, time, label)
        if not followed[0]:
            return None
        if self._grid and not time:
            self._grid.pass_over(1)
        seen, is_warm = self.rows_seen, self._clock >= self._warmup
        results = self._run.advance(row[None], self._clock, np.array(followed[1:]))
        if self._ledger.pager.extend(*results, self._clock):
            self._ledger.settle(
                self._clock, lambda _: Landmark(seen, seen, str(seen) if label is None else label)
            )
        self._clock, self.rows_seen, score = self._clock + 1, seen + 1, results[0].item()
        flag = is_warm and score >= self._threshold
        if len(self._opening) < OPENING_ROWS:
            self._opening.append(flag)
        return score, flag

    def expectation(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._model.expectation(self._run, row)

    def _extend_untimed(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What ``judge`` does, without the grid, which would take longer than scoring one row."""
        results = self._run.advance(self._plain(values), self._clock, None)
        if self._ledger.pager.extend(*results, self._clock):
            seen = self.rows_seen
            self._ledger.settle(self._clock, lambda at: Landmark(seen + at, seen + at, str(seen + at)))
            del self._ledger.closed[:-KEPT_ALARMS]
        if self._grid:
            self._grid.pass_over(len(values))
        self._clock += len(values)
        self.rows_seen += len(values)
        return results

    def accept(self) -> None:
        """Take the present as normal: any alarm closes, and the next rows show what to expect from now on."""
        self._run.accept(self._clock)
        self._ledger.pager.close()
        self._ledger.settle(self._clock, lambda _: Landmark(0, 0, ""))

    def to_stored(self) -> storage.Stored:
        fields = {"detector": self._fingerprint, "rows_seen": self.rows_seen, "clock": self._clock}
        arrays = self._run.state() | self._beside_the_run(self._ledger, self._grid)
        return storage.Stored(
            "stream", fields | {"alarm": self._ledger.to_fields()}, arrays, self._model.version
        )

    def restore_from(self, stored: storage.Stored, path: str | os.PathLike[str]) -> None:
        kind, fields, arrays, version = stored
        if kind != "stream":
            raise InputError(f"{path} holds a {kind!r}, not the state of a stream")
        if fields.get("detector") != self._fingerprint:
            raise OtherDetector(f"{path} is the state of another detector's stream")
        run = self._model.start(self._threshold, self._adapt)
        ledger = Ledger(self._model.pager(run, self._threshold, self._policy), self._columns.features)
        grid = self._grid and Grid(self._grid.clock, self._model.channels, self._columns.gathered)
        beside = self._beside_the_run(ledger, grid)
        # The first release kept no alarms.
        arrays = beside | arrays if version == 1 else arrays
        with storage.checking(path):
            for name, blank in (run.state() | beside).items():
                blank[...] = _checked(name, arrays[name], blank)
            counts = fields["rows_seen"], fields.get("clock", fields["rows_seen"])
            if not all(isinstance(count, int) and 0 <= count < 2**53 for count in counts):
                raise InputError(f"its count of rows is {counts[0]!r}")
            ledger.restore(fields.get("alarm", {}))
        self._run, self._ledger, self._grid, (self.rows_seen, self._clock) = run, ledger, grid, counts

    @staticmethod
    def _beside_the_run(ledger: Ledger, grid: Grid | None) -> dict[str, np.ndarray]:
        return ledger.pager.state() | ({"grid": grid.memory, "grid.row": grid.last_row} if grid else {})

    def _advance(self, rows: np.ndarray, wall: np.ndarray | None, explain: bool) -> Advanced:
        if explain:
            return self._model.explain(self._run, rows, self._clock, wall, self._columns.features)
        return (*self._run.advance(rows, self._clock, wall), None)

    def _look_back(self, rows: np.ndarray, wall: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        return self._model.hindsight(rows, wall, self._threshold, self._adapt)

    def _waits(self) -> dict[str, int]:
        return self._model.waits

    def _is_named(self, table: Any) -> bool:
        """Otherwise a DataFrame is taken as the array that it holds."""
        return table.ndim == 2 and (self._columns.go_by_name(column_names(table)) or not self._columns.named)

    def _with_time(self, row: Any) -> Any:
        """A row that has a time, as a DataFrame. A pandas row may have it as its name."""
        if type(row) is dict and self._columns.time not in row:
            return None
        is_series = getattr(row, "ndim", 0) == 1 and hasattr(row, "iloc")
        if not (is_series or isinstance(row, Mapping)):
            return None
        if self._columns.time not in row and not (is_series and isinstance(row.name, datetime)):
            return None
        import pandas as pd

        return pd.DataFrame([row]).infer_objects()

    def _plain(self, rows: np.ndarray) -> np.ndarray:
        """One layout, so that kernels are compiled once."""
        if not (type(rows) is np.ndarray and rows.dtype == FLOAT and rows.flags.carray):
            rows = np.require(rows, np.float64, ["C", "W", "A", "E"])
        if rows.shape[1:] != self._shape:
            raise InputError(f"rows must have shape [rows, {self._shape[0]}], not {list(rows.shape)}")
        return rows

    def _values(self, row: Any) -> np.ndarray:
        """Plain rows take a short cut. ``Columns`` deals with the rest, and explains what is wrong."""
        if type(row) is np.ndarray and row.shape == self._shape and row.dtype == FLOAT:
            return row
        try:
            cells = [row[name] for name in self._columns.features] if type(row) is dict else row
            if type(cells) in (list, tuple):
                values = np.asarray(cells, np.float64)
                if values.shape == self._shape:
                    return values
        except (KeyError, TypeError, ValueError):
            pass
        return self._columns.row(row)

    @cached_property
    def _fingerprint(self) -> str:
        fields, arrays = self._model.to_stored()
        digest = hashlib.sha256(json.dumps([fields, self._columns.features], sort_keys=True).encode())
        for array in arrays.values():
            digest.update(array.tobytes())
        return digest.hexdigest()


def _checked(name: str, array: np.ndarray, blank: np.ndarray) -> np.ndarray:
    if (array.shape, array.dtype) != (blank.shape, blank.dtype):
        raise InputError(f"{name!r} has the wrong shape")
    # What starts as missing may be so again.
    if not (np.isfinite(array) | np.isnan(blank)).all():
        raise InputError(f"{name!r} holds a value that is not finite")
    return array
