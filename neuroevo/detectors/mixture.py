"""Weighted elliptical kernels, read a row at a time: its novelty, its blame, and filling its gaps."""

import math
from collections.abc import Callable

import numpy as np

from neuroevo._runtime.jit import hot, inlined
from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.detectors.model import Results

# A kernel this far below the best one, in log units, adds under 1e-13 to the sum.
NEGLIGIBLE = 30.0
FURTHEST = 1e12


def lanes(kernels: KernelDetector) -> np.ndarray:
    """For each row i of the whitening: −(W μ)ᵢ, then Wᵢ₀ to Wᵢᵢ; last the log weights.

    Each of these is a run of one number a kernel, so that kernels fill vector lanes.
    """
    shifts = -kernels.whitening @ kernels.means[:, :, None]
    size = kernels.means.shape[1]
    rows, columns = np.tril_indices(size, 1, size + 1)
    entries = np.concatenate([shifts, kernels.whitening], axis=2)[:, rows, columns]
    return np.append(entries.T, kernels.log_weights)


@inlined
def _exp(power: float) -> float:
    """For a power of at most 0, to within 1e-13. Unlike the library's, it runs in vector lanes."""
    small = (power if power > -NEGLIGIBLE else -NEGLIGIBLE) / 64
    result = 1.0
    for reciprocal in (1 / 8, 1 / 7, 1 / 6, 1 / 5, 1 / 4, 1 / 3, 1 / 2, 1.0):
        result = 1 + result * small * reciprocal
    for _ in range(6):
        result *= result
    return result


@hot
def novelty_of(
    numbers: np.ndarray, point: np.ndarray, whitened: np.ndarray, logits: np.ndarray
) -> tuple[float, np.int64]:
    """``−log Σ w_h p_h``, and the kernel that adds most to the sum."""
    kernels, at = np.uint64(len(logits)), np.uint64(0)
    for kernel in range(kernels):
        logits[kernel] = 0.0
    for row in range(len(point)):
        for kernel in range(kernels):
            whitened[kernel] = numbers[at + kernel]
        at += kernels
        for column in range(row + 1):
            value = point[column]
            for kernel in range(kernels):
                whitened[kernel] += numbers[at + kernel] * value
            at += kernels
        for kernel in range(kernels):
            logits[kernel] -= 0.5 * whitened[kernel] * whitened[kernel]
    best, largest, total = np.int64(0), -np.inf, 0.0
    for kernel in range(kernels):
        logits[kernel] += numbers[at + kernel]
        if logits[kernel] > largest:
            best, largest = np.int64(kernel), logits[kernel]
    if kernels == 1:
        return -largest, best
    for kernel in range(kernels):
        whitened[kernel] = _exp(logits[kernel] - largest)
    for kernel in range(kernels):
        total += whitened[kernel]
    return -largest - math.log(total), best


@hot
def share_blame(
    numbers: np.ndarray, kernels: np.int64, at: np.int64, point: np.ndarray, shares: np.ndarray
) -> None:
    """Each feature's share of the squared distance to kernel ``at``: its offset times the slope along it."""
    for column in range(len(point)):
        shares[column] = 0.0
    start = at
    for row in range(len(point)):
        whitened = numbers[at]
        for column in range(row + 1):
            whitened += numbers[at + (column + 1) * kernels] * point[column]
        for column in range(row + 1):
            shares[column] += numbers[at + (column + 1) * kernels] * whitened
        at += (row + 2) * kernels
    # The point is not needed again, and forward substitution turns it into the kernel's mean.
    total = 0.0
    for row in range(len(point)):
        rest = numbers[start]
        for column in range(row):
            rest += numbers[start + (column + 1) * kernels] * point[column]
        mean = -rest / numbers[start + (row + 1) * kernels]
        shares[row], point[row] = max((point[row] - mean) * shares[row], 1e-300), mean
        total += shares[row]
        start += (row + 2) * kernels
    for column in range(len(point)):
        shares[column] /= total


def most_normal_completion(points: np.ndarray, kernels: KernelDetector) -> np.ndarray:
    """``points`` with each NaN set to what makes its row most normal, so that a gap alone raises no alarm."""
    completed, missing = np.clip(points, -FURTHEST, FURTHEST), np.isnan(points)
    for row in np.flatnonzero(missing.any(1)):
        gaps = missing[row]
        differences = np.where(gaps, 0, completed[row] - kernels.means)[:, :, None]
        whitened, free = kernels.whitening @ differences, kernels.whitening[:, :, gaps]
        moves = -np.linalg.solve(free.swapaxes(1, 2) @ free, free.swapaxes(1, 2) @ whitened)
        best = np.argmax(kernels.log_weights - ((whitened + free @ moves) ** 2).sum((1, 2)) / 2)
        completed[row, gaps] = kernels.means[best, gaps] + moves[best, :, 0]
    return completed


def score_with_gaps(
    rows: np.ndarray,
    kernels: KernelDetector,
    scaling: Callable[[], tuple[np.ndarray, np.ndarray]],
    score: Callable[[np.ndarray], Results],
) -> Results:
    """``scaling`` gives the origin and scale. Scoring may move them, so each gap starts a piece."""
    if not np.isnan(rows).any():
        return score(rows)
    results = []
    for piece in np.split(rows.copy(), np.flatnonzero(np.isnan(rows[1:]).any(1)) + 1):
        origin, scale = scaling()
        with np.errstate(over="ignore"):
            levels = most_normal_completion((piece[:1] - origin) / scale, kernels)
        piece[0] = np.where(np.isnan(piece[0]), origin + scale * levels[0], piece[0])
        results.append(score(piece))
    scores, contributions = zip(*results, strict=True)
    return np.concatenate(scores), np.concatenate(contributions)
