"""The views of a series, as a stream uses them: their run, hindsight and explanations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroevo.detectors.alarms.episodes import Policy
from neuroevo.detectors.alarms.merging import MergingTracker
from neuroevo.detectors.model import Explanation
from neuroevo.detectors.series import explaining, hindsight
from neuroevo.detectors.series.parameters import SeriesParameters
from neuroevo.detectors.series.run import SeriesRun
from neuroevo.detectors.series.scaling import COARSEST, DRIFT, HOLD


class SeriesModel(SeriesParameters):
    warmup, on_grid, explains, has_budget = 0, True, True, False

    @property
    def waits(self) -> dict[str, int]:
        return {view.name: view.wait for view in self.views if view.wait > 1}

    def tracker(self, run: SeriesRun, threshold: float, policy: Policy) -> MergingTracker:
        """Without conditions beside them, views give only their flags."""
        return MergingTracker(self.kind, self.channels, threshold)

    def start(self, threshold: float, adapt: bool) -> SeriesRun:
        return SeriesRun(self, threshold, adapt)

    def hindsight(
        self, rows: np.ndarray, local_time: np.ndarray | None, threshold: float, adapt: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        return hindsight.smoothed(self, hindsight.energies_of(self, rows, local_time, threshold, adapt))

    def explain(
        self,
        run: SeriesRun,
        rows: np.ndarray,
        clock: int,
        local_time: np.ndarray | None,
        names: Sequence[str],
    ) -> tuple[np.ndarray, np.ndarray, Explanation]:
        return explaining.explain(run, rows, clock, local_time, names)

    def expectation(self, run: SeriesRun, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected, widths = explaining.expectations(run)
        return expected[-1], widths[-1]

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        return {
            "model": f"a blend of views: {', '.join(view.name for view in self.views)}",
            "channels": [f"{name}: {self._channel(at, names)}" for at, name in enumerate(names)],
        }

    def _channel(self, channel: int, names: Sequence[str]) -> str:
        scaling = self.scaling.table[channel]
        if not scaling[COARSEST]:
            return "constant in training, so any change counts"
        phrases = [
            scaling[DRIFT] and f"drifts, so a baseline follows {scaling[DRIFT]:.0%} of its slow movement",
            scaling[HOLD] and f"often missing, so a reading is held for up to {scaling[HOLD]:,.0f} rows",
            *(view.describe(channel, names) for view in self.views),
        ]
        return "; ".join(filter(None, phrases))
