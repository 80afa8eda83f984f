"""Scoring one recording. Batches and streams both come through here, so they cannot differ."""

from collections.abc import Callable

import numpy as np

from neuroevo.detectors.alarms.episodes import EVIDENCE
from neuroevo.detectors.feedback.network import NetworkRun
from neuroevo.detectors.series.blend import blend_rows
from neuroevo.detectors.series.parameters import SeriesParameters
from neuroevo.detectors.series.scaling import EXTRAS, ROUNDING
from neuroevo.detectors.series.settling import blank_rings
from neuroevo.detectors.series.views.base import Panel, Rows
from neuroevo.tables.grid import MOST_FILLED

# Rows are scored in blocks of about this many values, which stay in the cache.
BLOCK_VALUES, FEWEST_ROWS = 16_384, 32
NEVER = -(2**62)


class SeriesRun:
    def __init__(self, model: SeriesParameters, threshold: float, adapt: bool) -> None:
        self.model, self._threshold, self._adapt = model, threshold, adapt
        self._rings, self._accepted = blank_rings(*model.spans.shape), np.array([NEVER])
        self._furnish(FEWEST_ROWS)
        # How many rows the last block had.
        self.count = 0
        # What the tracker needs to know of the rows that were scored last.
        self.evidence = np.empty((0, model.channels, EVIDENCE))
        self._scaling = model.scaling.blank_memory()
        # Whether a row was flagged in the last period of one pace, and in this one.
        self._flagged = np.zeros(2, bool)

    def _furnish(self, room: int) -> None:
        """Makes the tables for blocks of up to ``room`` rows."""
        model, self._room = self.model, room
        self.panel = Panel(model.views, room)
        self.votes, self.extras = np.empty_like(self.panel.raw), np.empty((EXTRAS, model.channels, room))
        self._rounding, self.end = self.extras[ROUNDING], self.panel.reach
        self.levels = np.full((model.channels, self.end + self.end // 16 + room), np.nan)
        self._local_time = np.full(self.levels.shape[1], np.nan)
        self._blend_inputs = self.panel.raw, self.extras, model.blend.table, model.blend_rules, self._rings
        self.network = NetworkRun(model.feedback, model.blend.shares, room) if model.feedback else None

    def advance(
        self,
        rows: np.ndarray,
        clock: int,
        local_time: np.ndarray | None = None,
        after_block: Callable[[int, int], None] | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores and contributions. ``after_block(start, stop)`` may read the tables of those rows."""
        model, total = self.model, len(rows)
        if total > MOST_FILLED + 1 and self._room < BLOCK_VALUES // model.channels:
            # A live stream never gets here, even after a gap, so a thousand of them fit in memory.
            self._enlarge()
        scores, contributions, start = np.empty(total), np.empty(rows.shape), 0
        self.evidence, accepted = np.empty((*rows.shape, EVIDENCE)), self._accepted.item()
        while start < total:
            count, pace = min(total - start, self._room), 0.0
            if self._adapt:
                # The pace changes only between periods, which the clock fixes however the rows are cut.
                count = min(count, model.lesson_rows - clock % model.lesson_rows)
                pace = model.flagged_pace if self._flagged[0] else 1.0
            if self.end + count > self.levels.shape[1]:
                self._rewind()
            first, stop = self.end, start + count
            self.end, self.count = self.end + count, count
            model.scaling.read(rows[start:stop], self._scaling, pace, self.levels, first, self.extras)
            self._local_time[first : self.end] = np.nan if local_time is None else local_time[start:stop]
            self.panel.score(
                Rows(self.levels, first, self.end, clock, pace, self._rounding, self._local_time)
            )
            outputs = self.votes, scores, contributions, self.evidence
            blend_rows(*self._blend_inputs, clock, accepted, start, stop, *outputs)
            if self.network:
                block = scores[start:stop], contributions[start:stop], self.evidence[start:stop]
                self.network.revise(self.votes, self.levels, first, *block)
            clock += count
            if self._adapt:
                self._flagged[1] |= max(scores[start:stop].tolist()) >= self._threshold
                if clock % model.lesson_rows == 0:
                    self._flagged[:] = self._flagged[1], False
            if after_block:
                after_block(start, stop)
            start = stop
        return scores, contributions

    def state(self) -> dict[str, np.ndarray]:
        self._rewind()
        recent = {
            "recent": self.levels[:, : self.end],
            "wall": self._local_time[: self.end],
            "scaling": self._scaling,
        }
        learnt = {"flagged": self._flagged, "settling": self._rings, "accepted": self._accepted}
        learnt |= {"pupil": self.network.memory} if self.network else {}
        return recent | learnt | self.panel.memories()

    def accept(self, clock: int) -> None:
        self._accepted[0] = clock

    def _enlarge(self) -> None:
        before = self.state()
        self._furnish(BLOCK_VALUES // self.model.channels)
        for name, array in self.state().items():
            array[...] = before[name]

    def _rewind(self) -> None:
        reach = self.panel.reach
        self._local_time[:reach] = self._local_time[self.end - reach : self.end]
        self.levels[:, :reach], self.end = self.levels[:, self.end - reach : self.end], reach
