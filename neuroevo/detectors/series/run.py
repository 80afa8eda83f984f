"""Scoring one recording. Batches and streams both come through here, so they cannot differ."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from neuroevo.detectors.series.blend import blend_rows
from neuroevo.detectors.series.panel import Panel
from neuroevo.detectors.views.base import Rows

if TYPE_CHECKING:
    from neuroevo.detectors.series.model import SeriesModel

# Rows are scored in blocks of about this many values, which stay in the cache.
BLOCK_VALUES, FEWEST_ROWS = 4096, 32


class SeriesRun:
    def __init__(self, model: "SeriesModel", threshold: float, adapt: bool) -> None:
        self.model, self._threshold, self._adapt = model, threshold, adapt
        self._room = max(BLOCK_VALUES // model.channels, FEWEST_ROWS)
        self.panel = Panel(model.views, self._room)
        self.votes = np.empty_like(self.panel.raw)
        self.extras = np.empty((3, model.channels, self._room))
        self._rounding = self.extras[1]
        self.levels = np.full((model.channels, 2 * self.panel.reach + self._room), np.nan)
        self.end = self.panel.reach
        self._scaling = model.scaling.blank_memory()
        # Whether a row was flagged in the last lesson, and in this one.
        self._flagged = np.zeros(2, bool)

    def advance(
        self, rows: np.ndarray, clock: int, after_block: Callable[[int, int], None] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores and contributions. ``after_block(start, stop)`` may read the tables of those rows."""
        model, total = self.model, len(rows)
        scores, contributions, start = np.empty(total), np.empty(rows.shape), 0
        while start < total:
            count, pace = min(total - start, self._room), 0.0
            if self._adapt:
                # The pace changes only between lessons, which the clock fixes however the rows are cut.
                count = min(count, model.lesson_rows - clock % model.lesson_rows)
                pace = model.flagged_pace if self._flagged[0] else 1.0
            if self.end + count > self.levels.shape[1]:
                self._rewind()
            first, stop = self.end, start + count
            self.end += count
            model.scaling.read(rows[start:stop], self._scaling, pace, self.levels, first, self.extras)
            self.panel.score(Rows(self.levels, first, self.end, clock, pace, self._rounding))
            own = scores[start:stop]
            table, shares = model.blend.table, contributions[start:stop]
            blend_rows(self.panel.raw, self.extras, table, model.loudest, self.votes, own, shares)
            clock += count
            if self._adapt:
                self._flagged[1] |= max(own.tolist()) >= self._threshold
                if clock % model.lesson_rows == 0:
                    self._flagged[:] = self._flagged[1], False
            if after_block:
                after_block(start, stop)
            start = stop
        return scores, contributions

    def state(self) -> dict[str, np.ndarray]:
        self._rewind()
        recent = self.levels[:, : self.end]
        return {"recent": recent, "scaling": self._scaling, "flagged": self._flagged, **self.panel.memories()}

    def _rewind(self) -> None:
        reach = self.panel.reach
        self.levels[:, :reach], self.end = self.levels[:, self.end - reach : self.end], reach
