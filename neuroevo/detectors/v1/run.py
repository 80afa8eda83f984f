"""A version 1 model in the shape of today's."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from neuroevo.detectors.alarms.episodes import Policy
from neuroevo.detectors.alarms.merging import MergingTracker
from neuroevo.detectors.mixture import score_with_gaps
from neuroevo.detectors.model import Results
from neuroevo.detectors.v1 import engine
from neuroevo.detectors.v1.description import describe_model
from neuroevo.detectors.v1.model import Model
from neuroevo.detectors.v1.program import blank_state, compile_model
from neuroevo.errors import InputError


class FirstModel:
    version, on_grid, explains, has_budget = 1, False, False, False

    def __init__(self, stored: Model) -> None:
        self.stored, self.program = stored, compile_model(stored)
        self.kind, self.channels = stored.kind, len(stored.channels)
        # A drifting channel's first value is a step, which takes two readings.
        self.warmup = stored.longest_lag + any(channel.drifts for channel in stored.channels)

    @property
    def waits(self) -> dict[str, int]:
        return {"the detector": self.warmup}

    def tracker(self, run: Any, threshold: float, policy: Policy) -> MergingTracker:
        if policy != Policy():
            raise InputError(
                "a detector from a version 1 file has no budget, least duration, direction or limits: "
                "fit it again"
            )
        return MergingTracker(self.kind, self.channels, threshold, self.warmup)

    def start(self, threshold: float, adapt: bool) -> "FirstRun":
        return FirstRun(self, threshold if adapt else -math.inf)

    def hindsight(
        self, rows: np.ndarray, local_time: np.ndarray | None, threshold: float, adapt: bool
    ) -> NoReturn:
        raise InputError("a detector from a version 1 file has no hindsight: fit it again")

    def explain(
        self, run: Any, rows: np.ndarray, clock: int, local_time: np.ndarray | None, names: Sequence[str]
    ) -> NoReturn:
        raise InputError("a detector from a version 1 file cannot explain its scores: fit it again")

    def expectation(self, run: Any, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.full(self.channels, np.nan), np.full(self.channels, np.nan)

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        return describe_model(self.stored, names)

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return self.stored.to_stored()

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(Model.from_stored(fields, arrays))


class FirstRun:
    def __init__(self, model: FirstModel, learn_below: float) -> None:
        self._stored, self._program, self._learn_below = model.stored, model.program, learn_below
        self._state = blank_state(model.program)

    def advance(self, rows: np.ndarray, clock: int, local_time: np.ndarray | None) -> Results:
        tables, memory, pooled = tuple(self._program), tuple(self._state), self._stored.pooled

        def score(piece: np.ndarray) -> Results:
            return engine.run(tables, memory, piece, clock, pooled, self._learn_below)

        # Records have no lags, so their pieces can share a clock.
        return (
            score_with_gaps(rows, self._stored.views[0].kernels, self._scaling, score)
            if pooled
            else score(rows)
        )

    def accept(self, clock: int) -> NoReturn:
        raise InputError("a detector from a version 1 file cannot accept the present: fit it again")

    def state(self) -> dict[str, np.ndarray]:
        return self._state._asdict()

    def _scaling(self) -> tuple[np.ndarray, np.ndarray]:
        channels = self._program.channels
        return channels["offset"] + channels["scale"] * self._state.baselines, channels["scale"]
