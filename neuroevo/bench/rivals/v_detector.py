"""Ji and Dasgupta's V-detector, in its boundary-aware form: negative selection with spheres of any size."""

import math
from dataclasses import dataclass

import numpy as np

from neuroevo._runtime.jit import compiled, hot

# Table 5.4 of the thesis.
COVERAGE, MOST_DETECTORS = 0.99, 1000
# When this many points in a row match self, there is taken to be nothing else.
SELF_STREAK = 10_000


@dataclass(frozen=True)
class VDetector:
    """For rows in the unit cube. A row scores how deep it lies in a detector, or less than 0 in none."""

    self_threshold: float
    threshold: float = 0.0

    def scores(self, x: np.ndarray, training: int, adapts: bool, rng: np.random.Generator) -> np.ndarray:
        return _depths(*self.detectors(x[:training], rng), np.ascontiguousarray(x.T))

    def detectors(self, x: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Centres and radii. Each sphere reaches its nearest training row."""
        return _generate(x, self.self_threshold, rng)


@hot
def _squared_distance(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for column in range(len(a)):
        total += (a[column] - b[column]) ** 2
    return total


@compiled
def _generate(
    x: np.ndarray, self_threshold: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    centres, squares = np.empty((MOST_DETECTORS, x.shape[1])), np.empty(MOST_DETECTORS)
    count = covered = in_self = 0
    while count < MOST_DETECTORS and covered < 1 / (1 - COVERAGE) and in_self < SELF_STREAK:
        point, inside, nearest = centres[count], False, math.inf
        for column in range(len(point)):
            point[column] = rng.random()
        for detector in range(count):
            inside = inside or _squared_distance(point, centres[detector]) < squares[detector]
        if inside:
            covered, in_self = covered + 1, 0
            continue
        for row in range(len(x)):
            nearest = min(nearest, _squared_distance(point, x[row]))
            if nearest <= self_threshold**2:
                break
        if nearest > self_threshold**2:
            squares[count], count, covered, in_self = nearest, count + 1, 0, 0
        else:
            in_self += 1
    return centres[:count], np.sqrt(squares[:count])


@compiled
def _depths(centres: np.ndarray, radii: np.ndarray, columns: np.ndarray) -> np.ndarray:
    inputs, rows = columns.shape
    depths, squares = np.full(rows, -math.sqrt(inputs)), np.empty(rows)
    for detector in range(len(radii)):
        squares[:] = 0
        for column in range(inputs):
            for row in range(rows):
                squares[row] += (columns[column, row] - centres[detector, column]) ** 2
        # A sphere stops just short of the training row that it touches, and of any copy of that row.
        reach = radii[detector] * (1 - 1e-9)
        for row in range(rows):
            depths[row] = max(depths[row], reach - math.sqrt(squares[row]))
    return depths
