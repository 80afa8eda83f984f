"""What the parts of the series suite share."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from neuroevo.bench.results import ResultLog
from neuroevo.detectors.joined.settings import Parts
from neuroevo.detectors.novelty import NoveltyDetector

OURS = "NoveltyDetector"
VARIANTS = {
    OURS: Parts(),
    "fixed features": Parts(search="none"),
    "random search": Parts(search="random"),
    "no plasticity": Parts(plasticity=False),
    "no kernels": Parts(kernels=False),
}


def fit_quietly(detector: NoveltyDetector, rows: np.ndarray) -> NoveltyDetector:
    """Benchmarks fix the number of training rows, so the warning that they are few tells nothing."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*rows are too few")
        return detector.fit(rows)


def means(results: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: fmean(result[name] for result in results) for name in results[0]}


@dataclass
class SeriesRun:
    log: ResultLog
    seeds: int
    stationary_seeds: int
    effort: float

    def fit(self, rows: np.ndarray, seed: int, variant: str = OURS, kind: str = "series") -> NoveltyDetector:
        detector = NoveltyDetector(kind, effort=self.effort, random_state=seed)
        detector._parts = VARIANTS[variant]
        return fit_quietly(detector, rows)

    def over_seeds(self, key: str, measure: Callable[[int], Any], seeds: int | None = None) -> list[Any]:
        return [self.log.get(f"{key}/{seed}", partial(measure, seed)) for seed in range(seeds or self.seeds)]
