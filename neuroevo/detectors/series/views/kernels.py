"""EBFDD's elliptical kernels as a compact memory of windows: placed by k-means, and read in vector lanes.

A set of kernels is float32 ``[numbers, kernels]``. For each row i of the whitening W come −(W μ)ᵢ and then
Wᵢ₀ to Wᵢᵢ, so a set of fewer dimensions is a prefix. A set that had no windows to learn from is all 0.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuroevo._runtime.jit import compiled, hot
from neuroevo._runtime.threads import map_in_threads
from neuroevo._runtime.vectors import LANES, PARTS, add_product, load, smallest, spread
from neuroevo.detectors.series.views.base import Layout, Signal, Training, View
from neuroevo.detectors.stored_arrays import require_positive

# Channels share this many kernels a signal, so that wide tables stay small and quick.
SHARED_KERNELS, MOST_KERNELS, FEWEST_KERNELS = 128, 64, 8
WINDOWS_PER_KERNEL, ITERATIONS = 20, 6
# Each covariance is drawn towards the pooled one by this many windows a dimension, and then towards a sphere.
POOLING, SHRINKAGE = 0.25, 0.1
# A window is scored about this many times while it passes.
LOOKS = 8
DISTANCE = Signal("shape", least_spread=0.3)

# From a channel, a signal and the last rows of some windows, to their features.
Sampler = Callable[[int, int, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class KernelView(View):
    """Each signal is the distance from a window's features to the nearest kernel, every ``strides`` rows."""

    strides: np.ndarray
    kernels: np.ndarray  # [channels, signals, numbers, kernels]

    def kernel_layout(self, dimensions: int) -> Layout:
        signals, count = len(self.signals), self.kernels.shape[-1]
        return View.layout(self) | {
            "strides": (np.int64, (signals,)),
            "kernels": (np.float32, (signals, _numbers_for(dimensions), count // LANES * LANES)),
        }

    def check(self) -> None:
        require_positive(spans=self.spans, strides=self.strides)


def _numbers_for(dimensions: int) -> int:
    return dimensions * (dimensions + 3) // 2


def remember(
    training: Training, spans: np.ndarray, dimensions: int, sample: Sampler, blur: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A ``KernelView``'s strides and kernels. None is narrower than its ``blur [channels, signals]``."""
    count = int(np.clip(SHARED_KERNELS // len(spans) // LANES * LANES, FEWEST_KERNELS, MOST_KERNELS))
    wanted = training.windows * count // MOST_KERNELS
    kernels = np.zeros((*spans.shape, _numbers_for(dimensions), count), np.float32)
    # Drawn here and in order, so that the result does not depend on the threads.
    chosen = {}
    for channel, levels in enumerate(training.levels):
        gaps = np.concatenate([[0], np.cumsum(np.isnan(levels))])
        for signal, span in enumerate(spans[channel]):
            if len(ends := np.flatnonzero(gaps[span:] == gaps[:-span]) + span - 1):
                chosen[channel, signal] = training.random.choice(ends, min(wanted, len(ends)), replace=False)

    def fill(where: tuple[int, int]) -> None:
        numbers = place(sample(*where, chosen[where]), count, blur[where])
        kernels[where][: len(numbers)] = numbers

    map_in_threads(fill, list(chosen))
    return -(-spans // LOOKS), kernels


def place(points: np.ndarray, count: int, blur: float) -> np.ndarray:
    """On ``points`` in random order."""
    dimensions = points.shape[1]
    means, sizes, scatter = _cluster(points, max(1, min(count, len(points) // WINDOWS_PER_KERNEL)))
    means, scatter, sizes, prior = (
        means.T[sizes > 0],
        scatter[sizes > 0],
        sizes[sizes > 0],
        POOLING * dimensions,
    )
    covariances = (scatter + prior * scatter.sum(0) / len(points)) / (sizes + prior)[:, None, None]
    ridge = SHRINKAGE * covariances.trace(axis1=1, axis2=2) / dimensions + blur**2
    whitening = np.linalg.inv(np.linalg.cholesky(covariances + ridge[:, None, None] * np.eye(dimensions)))
    rows, columns = np.tril_indices(dimensions, 1, dimensions + 1)
    numbers = np.concatenate([-whitening @ means[:, :, None], whitening], axis=2)[:, rows, columns]
    # Spare lanes repeat a kernel, which leaves the nearest the same.
    return numbers[np.arange(count) % len(means)].T


@compiled
def _cluster(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lloyd's algorithm from the first points. Unlike k-means++, it seldom gives a glitch a kernel.

    Gives the means ``[dimensions, count]``, and each cluster's size and scatter. One may end up empty.
    """
    rows, dimensions = points.shape
    means, sizes, distances = np.zeros((dimensions, count)), np.zeros(count), np.zeros(count)
    members, scatter = np.zeros(rows, np.int64), np.zeros((count, dimensions, dimensions))
    for iteration in range(ITERATIONS + 1):
        for row in range(rows if iteration else count):
            members[row] = _nearest(points[row], means, sizes, distances) if iteration else row
        for kernel in range(count):
            sizes[kernel] = 0
            for at in range(dimensions):
                means[at, kernel] = 0
        for row in range(rows if iteration else count):
            sizes[members[row]] += 1
            for at in range(dimensions):
                means[at, members[row]] += points[row, at]
        for at in range(dimensions):
            for kernel in range(count):
                means[at, kernel] /= max(sizes[kernel], 1.0)
    away = np.zeros(dimensions)
    for row in range(rows):
        for at in range(dimensions):
            away[at] = points[row, at] - means[at, members[row]]
        for at in range(dimensions):
            products = scatter[members[row], at]
            for other in range(dimensions):
                products[other] += away[at] * away[other]
    return means, sizes, scatter


@hot
def _nearest(point: np.ndarray, means: np.ndarray, sizes: np.ndarray, distances: np.ndarray) -> int:
    for kernel in range(len(sizes)):
        distances[kernel] = 0.0 if sizes[kernel] else np.inf
    for at in range(len(point)):
        value, centres = point[at], means[at]
        for kernel in range(len(sizes)):
            distances[kernel] += (value - centres[kernel]) * (value - centres[kernel])
    best, least = 0, np.inf
    for kernel in range(len(sizes)):
        if distances[kernel] < least:
            best, least = kernel, distances[kernel]
    return best


@hot
def distance(numbers: np.ndarray, point: np.ndarray) -> float:
    """To the nearest kernel, in its own widths. NaN if the point is incomplete or there are no kernels."""
    if math.isnan(point.sum()) or numbers[1, 0] == 0:
        return np.nan
    least, last = np.inf, numbers.shape[1] - LANES
    for first in range(0, last + 1, PARTS * LANES):
        # Past the last kernel, the second part repeats the first.
        starts = first, min(first + LANES, last)
        squares, at = spread(0.0), 0
        for row in range(len(point)):
            whitened = load(numbers, at, starts)
            for column in range(row + 1):
                value = spread(point[np.uint64(column)])
                whitened = add_product(whitened, load(numbers, at + 1 + column, starts), value)
            squares, at = add_product(squares, whitened, whitened), at + row + 2
        least = min(least, smallest(squares))
    return math.sqrt(least)
