"""What a fitted model of records holds, and scoring with it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from neuroevo._runtime.jit import compiled
from neuroevo._runtime.words import counted
from neuroevo.detectors.alarms.episodes import EVIDENCE, Policy
from neuroevo.detectors.alarms.merging import MergingTracker
from neuroevo.detectors.alarms.thresholds import records_threshold
from neuroevo.detectors.baseline import FLAGGED_PACE, PULL_LIMIT, follow
from neuroevo.detectors.feedback.inputs import InputLayout
from neuroevo.detectors.feedback.learnt import Feedback
from neuroevo.detectors.feedback.network import NetworkRun
from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.detectors.mixture import (
    FURTHEST,
    lanes,
    most_normal_completion,
    novelty_of,
    score_with_gaps,
    share_blame,
)
from neuroevo.detectors.model import MAX_CHANNELS, Explanation, Results
from neuroevo.detectors.series.views.together import named_partners
from neuroevo.detectors.stored_arrays import require_array, require_positive
from neuroevo.errors import InputError, require_between

KERNEL_ARRAYS = ("means", "whitening", "log_weights")
BLOCK_VALUES, NO_VOTES = 4096, np.empty((0, 0, 0), np.float32)
# Rows of `RecordsModel.table`. The last three are in levels: training's range, and half the normal band.
ORIGIN, SCALE, LOWEST, HIGHEST, BAND = range(5)
# The numbers beside the arrays, with their ranges.
NUMBERS = {"follow_rate": (0, 1), "flagged_pace": (0, 1), "pull_limit": (0, FURTHEST)}


@compiled
def _score(
    rows: np.ndarray, table: np.ndarray, numbers: np.ndarray, settings: np.ndarray, baselines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    floor, kernels, threshold, rate, flagged_pace, limit = settings
    scores, contributions = np.empty(len(rows)), np.empty(rows.shape)
    levels, work = np.empty((2, rows.shape[1])), np.empty((2, int(kernels)))
    for row in range(len(rows)):
        for at in range(rows.shape[1]):
            level = (rows[row, at] - table[ORIGIN, at]) / table[SCALE, at] - baselines[at, 0]
            levels[0, at] = levels[1, at] = min(max(level, -FURTHEST), FURTHEST)
        novelty, best = novelty_of(numbers, levels[0], work[0], work[1])
        novelty = max(novelty - floor, 0.0)
        share_blame(numbers, np.int64(kernels), best, levels[0], contributions[row])
        scores[row] = math.log1p(novelty)
        for at in range(rows.shape[1]):
            contributions[row, at] *= novelty
            if rate:
                follow(
                    baselines[at],
                    levels[1, at],
                    rate,
                    1.0 if scores[row] < threshold else flagged_pace,
                    limit,
                    0.0,
                    limit,
                )
    return scores, contributions


@dataclass(frozen=True, eq=False)
class RecordsModel:
    kind, version, warmup = "records", 2, 0
    on_grid, explains, has_budget = False, True, True

    table: np.ndarray  # [5, channels]
    kernels: KernelDetector  # on levels
    held_out: np.ndarray = field(default_factory=lambda: np.zeros(2))  # scores, sorted, for a budget
    follow_rate: float = 1 / 512  # of an adapting stream's baselines
    flagged_pace: float = FLAGGED_PACE
    pull_limit: float = PULL_LIMIT
    feedback: Feedback | None = None

    @property
    def input_layout(self) -> InputLayout:
        return InputLayout(0, self.channels)

    def input_names(self, names: Sequence[str]) -> list[str]:
        return self.input_layout.names((), names)

    @property
    def channels(self) -> int:
        return self.table.shape[1]

    @cached_property
    def numbers(self) -> np.ndarray:
        return lanes(self.kernels)

    @property
    def waits(self) -> dict[str, int]:
        return {}

    def tracker(self, run: "RecordsRun", threshold: float, policy: Policy) -> MergingTracker:
        """Without a budget, each flagged record is an alarm."""
        if policy.least_duration > 1:
            raise InputError("least_duration is for a series: records do not follow each other")
        if policy.budget:
            threshold = records_threshold(self.held_out, policy.budget)
        return MergingTracker(self.kind, self.channels, threshold)

    def start(self, threshold: float, adapt: bool) -> "RecordsRun":
        return RecordsRun(self, threshold, adapt)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.start(0.0, False).advance(np.ascontiguousarray(rows), 0)[0]

    def hindsight(
        self, rows: np.ndarray, local_time: np.ndarray | None, threshold: float, adapt: bool
    ) -> Results:
        """A record has no neighbours to look at."""
        return self.start(threshold, adapt).advance(rows, 0)

    def expected(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the nearest kernel puts each feature given the others, and that kernel's number."""
        means, whitening = self.kernels.means, self.kernels.whitening
        distances = [
            (((levels - mean) @ matrix.T) ** 2).sum(1) for mean, matrix in zip(means, whitening, strict=True)
        ]
        nearest, expected = (self.kernels.log_weights - np.transpose(distances) / 2).argmax(1), levels.copy()
        for kernel in np.unique(nearest):
            precision, members = whitening[kernel].T @ whitening[kernel], nearest == kernel
            expected[members] -= (levels[members] - means[kernel]) @ precision / precision.diagonal()
        return expected, nearest

    def explain(
        self,
        run: "RecordsRun",
        rows: np.ndarray,
        clock: int,
        local_time: np.ndarray | None,
        names: Sequence[str],
    ) -> tuple[np.ndarray, np.ndarray, Explanation]:
        scores, contributions, origins = np.empty(len(rows)), np.empty(rows.shape), np.empty(rows.shape)
        for at in range(len(rows)):
            origins[at] = run.scaling()[0]
            scores[at : at + 1], contributions[at : at + 1] = run.advance(rows[at : at + 1], clock + at)
        scale, lowest, highest, band = self.table[SCALE:]
        with np.errstate(over="ignore"):
            levels = most_normal_completion((rows - origins) / scale, self.kernels)
        (expected, nearest), reasons = self.expected(levels), np.full(rows.shape, "", object)
        beyond = (levels < lowest) | (levels > highest)
        for row, at in np.argwhere(np.abs(levels - expected) > band):
            whitening = self.kernels.whitening[nearest[row]]
            weights = whitening[:, at] @ whitening
            partners = "" if beyond[row, at] else named_partners(weights / weights[at], at, names)
            reasons[row, at] = f"out of step with {partners}" if partners else "level"
        widths = np.broadcast_to(scale * band, rows.shape)
        return scores, contributions, Explanation(origins + scale * expected, widths, reasons)

    def expectation(self, run: "RecordsRun", row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        origin, scale = run.scaling()
        with np.errstate(over="ignore"):
            levels = most_normal_completion((row[None] - origin) / scale, self.kernels)
        return origin + scale * self.expected(levels)[0][0], scale * self.table[BAND]

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        return {"model": f"EBFDD with {counted(len(self.kernels.means), 'elliptical kernel')}"}

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"table": self.table, "held_out": self.held_out} | {
            name: getattr(self.kernels, name) for name in KERNEL_ARRAYS
        }
        taught, patterns = self.feedback.to_stored() if self.feedback else ({}, {})
        return {name: getattr(self, name) for name in ("kind", *NUMBERS)} | taught, arrays | patterns

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        means, whitening, log_weights = (arrays[name] for name in KERNEL_ARRAYS)
        kernels, table = KernelDetector(means, whitening, log_weights, 0.0), arrays["table"].copy()
        require_between("the number of channels", kernels.n_features_in_, 1, MAX_CHANNELS["records"])
        require_array("table", table, np.float64, (BAND + 1, kernels.n_features_in_))
        require_positive(scales=table[SCALE])
        for name, bounds in NUMBERS.items():
            require_between(name, fields[name], *bounds)
        held_out = np.sort(arrays["held_out"])
        require_array("held_out", held_out, np.float64, (max(len(held_out), 2),))
        numbers = {name: float(fields[name]) for name in NUMBERS}
        feedback = Feedback.from_stored(fields, arrays, InputLayout(0, table.shape[1]))
        return cls(table, kernels, held_out, **numbers, feedback=feedback)


class RecordsRun:
    def __init__(self, model: RecordsModel, threshold: float, adapt: bool) -> None:
        self._model = model
        self._baselines = np.zeros((model.channels, 2))
        weights = model.kernels.log_weights
        following = model.follow_rate * adapt, model.flagged_pace, model.pull_limit
        self._settings = np.array([-np.logaddexp.reduce(weights), len(weights), threshold, *following])
        self._room = max(BLOCK_VALUES // model.channels, 1)
        self._network = model.feedback and NetworkRun(
            model.feedback, np.empty((model.channels, 0)), self._room
        )

    def advance(
        self,
        rows: np.ndarray,
        clock: int,
        local_time: np.ndarray | None = None,
        inputs: np.ndarray | None = None,
    ) -> Results:
        """``inputs`` takes what a network reads."""
        scores, contributions = score_with_gaps(rows, self._model.kernels, self.scaling, self._score)
        if self._network:
            with np.errstate(over="ignore"):
                levels = np.ascontiguousarray(
                    ((rows - self._model.table[ORIGIN]) / self._model.table[SCALE]).T
                )
            for start in range(0, len(rows), self._room):
                block = scores[start : start + self._room], contributions[start : start + self._room]
                self._network.revise(NO_VOTES, levels, start, *block, np.zeros((*block[1].shape, EVIDENCE)))
                if inputs is not None:
                    inputs[start : start + self._room] = self._network.inputs[: len(block[0])]
        return scores, contributions

    def accept(self, clock: int) -> None:
        raise InputError("only a series has a present to accept: fit again with the new records")

    def state(self) -> dict[str, np.ndarray]:
        return {"baselines": self._baselines}

    def scaling(self) -> tuple[np.ndarray, np.ndarray]:
        origin, scale = self._model.table[:LOWEST]
        return origin + scale * self._baselines[:, 0], scale

    def _score(self, rows: np.ndarray) -> Results:
        return _score(rows, self._model.table, self._model.numbers, self._settings, self._baselines)
