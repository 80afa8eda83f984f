"""Filling in the missing values of records, which have no history to wait on."""

import numpy as np

from neuroevo.detectors.joined.engine import LEVEL_LIMIT
from neuroevo.detectors.kernel_detector import KernelDetector


def most_normal_completion(points: np.ndarray, kernels: KernelDetector) -> np.ndarray:
    """``points`` with each NaN set to what makes its row most normal, so that a gap alone raises no alarm."""
    completed, missing = np.clip(points, -LEVEL_LIMIT, LEVEL_LIMIT), np.isnan(points)
    for row in np.flatnonzero(missing.any(1)):
        gaps = missing[row]
        differences = np.where(gaps, 0, completed[row] - kernels.means)[:, :, None]
        whitened, free = kernels.whitening @ differences, kernels.whitening[:, :, gaps]
        moves = -np.linalg.solve(free.swapaxes(1, 2) @ free, free.swapaxes(1, 2) @ whitened)
        best = np.argmax(kernels.log_weights - ((whitened + free @ moves) ** 2).sum((1, 2)) / 2)
        completed[row, gaps] = kernels.means[best, gaps] + moves[best, :, 0]
    return completed
