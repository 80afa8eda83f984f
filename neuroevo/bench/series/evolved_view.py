"""A label-free NEAT stage, kept here to measure what it would add: a correction to each channel's predictor.

Its fitness is held-out prediction error. Each channel is a run, and all share one launch a generation.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from neuroevo.detectors.series.views.base import Desk, Rows, Training
from neuroevo.detectors.series.views.prediction import QUIETEST_SHARE, Prediction
from neuroevo.models import DPCPopulation
from neuroevo.neat.search import Search

GENERATIONS, POPULATION, MOST_ROWS = 30, 50, 3000
SEARCH: dict[str, Any] = {"plastic_share": 0.0, "add_branch": 0.3, "weight_range": 0.5, "weight_step": 0.3}


@dataclass(frozen=True, eq=False)
class EvolvedPrediction(Prediction):
    networks: DPCPopulation | None = None
    helps: np.ndarray | None = None

    @classmethod
    def fit(cls, training: Training) -> Self:
        line = Prediction.fit(training)
        inputs = _inputs(line, training.levels)
        known = np.flatnonzero(np.isfinite(inputs[:, :, 0]).any(0))
        rows = training.random.permutation(known)[:MOST_ROWS]
        # One half gives fitness, and the other picks champions. A missing row's error counts for nothing.
        halves = [torch.from_numpy(inputs[:, part]) for part in np.array_split(rows, 2)]

        def error(networks: DPCPopulation, half: torch.Tensor) -> torch.Tensor:
            own = torch.arange(len(half)).repeat_interleave(len(networks) // len(half))
            y = networks(half.nan_to_num(), adapt=False, series=own)[0]
            return (y.square() * half[own, :, 0].isfinite()).mean(1)

        seed = int(training.random.integers(2**31))
        search = Search(inputs.shape[2], seed, len(inputs), pinned=0, population=POPULATION, **SEARCH)
        for _ in range(GENERATIONS):
            search.tell(-error(search.ask(), halves[0]), lambda leaders: -error(leaders, halves[1]))
        helps = -search.champion_scores < halves[1][:, :, 0].nan_to_num().square().mean(1).numpy()
        return cls(line.spans, line.weights, line.hush, search.champions, helps)

    def score(self, rows: Rows, desk: Desk) -> None:
        assert self.networks is not None and self.helps is not None
        size, mean, quiet = self.spans[0]
        inputs = _inputs(self, rows.levels[:, rows.first - self.reach : rows.stop])
        y = self.networks(
            torch.from_numpy(inputs).nan_to_num(), adapt=False, series=torch.arange(len(inputs))
        )[0]
        errors = np.where(self.helps[:, None] & np.isfinite(inputs[:, :, 0]), y.numpy(), inputs[:, :, 0])
        errors, count = errors * self.hush[:, None] / QUIETEST_SHARE, rows.stop - rows.first

        def averaged(values: np.ndarray, span: int) -> np.ndarray:
            return sliding_window_view(values, span, 1)[:, -count:].mean(2)

        out = desk.scores[:, :count, desk.slot :]
        out[:, :, 0], out[:, :, 1] = np.sqrt(averaged(errors**2, size)), np.abs(averaged(errors, mean))
        out[:, :, 2] = -np.log1p(
            sliding_window_view(errors, quiet, 1)[:, -count:].std(2) / self.hush[:, None]
        )


def _inputs(line: Prediction, levels: np.ndarray) -> np.ndarray:
    """``[channels, time, ·]``: the line's error at about unit size, own lags, and every last level."""
    windows = sliding_window_view(levels, line.weights.shape[1], 1)
    errors = windows[:, :, -1] - np.einsum("ctl,cl->ct", windows[:, :, :-1], line.weights[:, :-1])
    errors = (errors - line.weights[:, -1:]) * QUIETEST_SHARE / line.hush[:, None]
    others = np.broadcast_to(windows[:, :, -2].T, (*errors.shape, len(levels)))
    return np.concatenate([errors[:, :, None], windows[:, :, :-1], others], axis=2, dtype=np.float32)
