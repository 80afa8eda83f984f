"""Fitting kernels to a series' features, and scoring training rows with them."""

from collections.abc import Sequence

import numpy as np

from neuroevo.detectors.joined.channels import compressed
from neuroevo.detectors.joined.engine import RESIDUAL_LIMIT
from neuroevo.detectors.joined.fitness import SHRINKAGE, leaky_average
from neuroevo.detectors.joined.model import Feature, View
from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.models import EBFDD

MOST_ROWS, ROWS_PER_KERNEL = 2500, 10
# The blur of a channel that gives every value, to within the finest step.
FINEST_STEP, LEAST_BLUR = 0.05, 0.02


def value_blur(values: np.ndarray) -> float:
    """In proportion to the sensor's resolution: the usual gap between the values that it gives."""
    known = values[np.isfinite(values)]
    gaps = np.diff(np.unique(np.round(known / FINEST_STEP)))
    return LEAST_BLUR * float(np.quantile(gaps, 0.5, method="lower") if len(gaps) else 1)


def residual_features(channel: int, spans: Sequence[int]) -> tuple[Feature, ...]:
    kinds = ("residual", "residual", "energy", "energy")
    return tuple(Feature(kind, channel, span) for kind, span in zip(kinds, spans, strict=True))


def averaged(residuals: np.ndarray, features: Sequence[Feature]) -> np.ndarray:
    """``[rows, features]``."""
    residuals = compressed(residuals.astype(np.float64), RESIDUAL_LIMIT)
    return np.column_stack(
        [
            np.sqrt(leaky_average(residuals**2, span, 1.0))
            if kind == "energy"
            else leaky_average(residuals, span, 0.0)
            for kind, _, span in features
        ]
    )


def fit_view(features: Sequence[Feature], points: np.ndarray, kernels: int, blur: float, seed: int) -> View:
    """On the complete rows of ``points``. EBFDD's start is used untrained: a fit makes many of these."""
    random = np.random.default_rng(seed)
    points = points[np.isfinite(points).all(1)]
    if len(points) < 2:
        return unit_view(features)
    points = points[random.permutation(len(points))[:MOST_ROWS]]
    # Without a little noise, a quantised or idle channel would get kernels of no width.
    points = points + blur * random.standard_normal(points.shape)
    count = max(1, min(kernels, len(points) // ROWS_PER_KERNEL))
    fitted = KernelDetector.uncalibrated(
        EBFDD.from_data(points, kernels=count, shrinkage=SHRINKAGE, seed=seed)
    )
    return View(tuple(features), fitted, floor=float(fitted.decision_function(fitted.means).min()))


def unit_view(features: Sequence[Feature], gain: float = 1.0) -> View:
    """Scores ``gain`` times the sum of the features' squares."""
    size = len(features)
    kernels = KernelDetector(np.zeros((1, size)), np.sqrt(2) * np.eye(size)[None], np.zeros(1), threshold=0.0)
    return View(tuple(features), kernels, floor=0.0, gain=gain)


def raw_scores(view: View, points: np.ndarray) -> np.ndarray:
    """Before gain and smoothing, and NaN for an incomplete row."""
    complete, scores = np.isfinite(points).all(1), np.full(len(points), np.nan)
    scores[complete] = np.maximum(view.kernels.decision_function(points[complete]) - view.floor, 0)
    return scores
