"""Fitting a model to records: kernels or DPC predictors, whichever finds synthetic anomalies better."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from neuroevo.detectors.alarms.thresholds import conformal_threshold
from neuroevo.detectors.joined.channels import FOLLOW_SPANS, location_and_scale
from neuroevo.detectors.joined.engine import LEVEL_LIMIT
from neuroevo.detectors.joined.model import Channel, Feature, Model, Tap, View
from neuroevo.detectors.joined.predictors import make_predictor
from neuroevo.detectors.joined.records_gaps import most_normal_completion
from neuroevo.detectors.joined.ridge import Moments
from neuroevo.detectors.joined.scorer import Scorer
from neuroevo.detectors.joined.screening import MOST_SHARE, wild
from neuroevo.detectors.joined.settings import Fitted, Settings
from neuroevo.detectors.joined.synthetic import novel_records
from neuroevo.detectors.joined.views import unit_view
from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.errors import InputError
from neuroevo.metrics.events import shares_below
from neuroevo.models import EBFDD

MOST_ROWS, FOLDS = 20_000, 4
SYNTHETIC_ROWS = 1500
# Bounds the kernels' size on wide tables.
MOST_KERNEL_VALUES = 4_000_000
MOST_PREDICTED_FEATURES = 100
# A gradient step costs features³, and adds little to the k-means start.
MOST_TRAINED_FEATURES = 100
# Labelled anomalies count as much as the synthetic ones when there are this many.
TRUSTED_LABELS = 5
# Synthetic anomalies are only a guess, so the predictors must misrank at most this share of what kernels do.
CLEAR_WIN = 0.6


class Candidate(NamedTuple):
    kernels: int  # 0 for DPC predictors
    shrinkage: float


CANDIDATES = (Candidate(48, 0.35), Candidate(0, 0.1))


def fit_records(rows: np.ndarray, labels: np.ndarray, settings: Settings) -> Fitted:
    random = np.random.default_rng(settings.seed)
    rows = np.where(np.isinf(rows), np.nan, rows)
    order = random.permutation(np.flatnonzero((labels != 1) & np.isfinite(rows).any(1)))[:MOST_ROWS]
    normal, labelled = rows[order], rows[labels == 1]
    if (empty := np.isnan(normal).all(0)).any():
        raise InputError(f"feature {empty.argmax()} (from 0) has no value in the rows to learn from")
    suspects = _suspects(normal) & (labels[order] != 0)
    normal = normal[~suspects]
    scalings = np.array([location_and_scale(column) for column in normal.T])
    channels = tuple(
        Channel(offset, scale, scale, LEVEL_LIMIT, 1 / FOLLOW_SPANS[1], drifts=False, holds=False)
        for offset, scale in scalings.tolist()
    )
    points = _completed((normal - scalings[:, 0]) / scalings[:, 1])
    novel = scalings[:, 0] + scalings[:, 1] * novel_records(points, settings.scaled(SYNTHETIC_ROWS), random)
    folds = np.arange(len(points)) % FOLDS
    candidates = [c for c in CANDIDATES if c.kernels or 1 < len(channels) <= MOST_PREDICTED_FEATURES]
    held_out, fitness = np.empty((len(candidates), len(points))), np.zeros(len(candidates))
    trust = len(labelled) / (len(labelled) + TRUSTED_LABELS)
    for fold in range(FOLDS):
        for index, candidate in enumerate(candidates):
            scorer = Scorer(_fit(candidate, channels, points[folds != fold], settings.seed))
            scores = held_out[index, folds == fold] = scorer.batch(normal[folds == fold])
            for examples, weight in ((novel[fold::FOLDS], 1 - trust), (labelled[:SYNTHETIC_ROWS], trust)):
                if len(examples):
                    fitness[index] += weight * shares_below(scorer.batch(examples), scores).mean() / FOLDS
    best = int(np.argmin((1 - fitness) * [CLEAR_WIN, 1][: len(candidates)]))
    notes = {"rows": len(order), "calibration_rows": len(points), "suspect_rows": int(suspects.sum())}
    model = _fit(candidates[best], channels, points, settings.seed)
    return Fitted(model, conformal_threshold(held_out[best], settings.false_alarm_rate), notes)


def _fit(candidate: Candidate, channels: tuple[Channel, ...], points: np.ndarray, seed: int) -> Model:
    """The first view is always kernels on the levels, because they fill gaps and share out blame."""
    size = len(channels)
    count = max(1, min(candidate.kernels, MOST_KERNEL_VALUES // size**2))
    network = EBFDD.from_data(points, kernels=count, shrinkage=candidate.shrinkage, seed=seed)
    trains = candidate.kernels and size <= MOST_TRAINED_FEATURES
    kernels = KernelDetector.uncalibrated(network.fit(points) if trains else network)
    levels = tuple(Feature("level", index, 0) for index in range(size))
    view = View(levels, kernels, floor=-float(logsumexp(kernels.log_weights)))
    if candidate.kernels:
        return Model(channels, (), (view,), pooled=True)
    moments, predictors = Moments(points.T), []
    for target in range(size):
        others = [index for index in range(size) if index != target]
        line = moments.line(target, others, penalty=candidate.shrinkage * len(points))
        predictors.append(make_predictor([Tap(index, 0) for index in (target, *others)], line))
    errors = unit_view([Feature("residual", index, 1) for index in range(size)], gain=1 / size)
    return Model(channels, tuple(predictors), (replace(view, gain=0.0), errors), pooled=True)


def _completed(points: np.ndarray) -> np.ndarray:
    if not np.isnan(points).any():
        return points
    rough = EBFDD.from_data(np.nan_to_num(points), kernels=8, shrinkage=0.05)
    return most_normal_completion(points, KernelDetector.uncalibrated(rough))


def _suspects(rows: np.ndarray) -> np.ndarray:
    """The rows that lie far outside the bulk, if they are few."""
    centred = np.abs(rows - np.nanmedian(rows, axis=0))
    spread = np.nanquantile(centred, 1 - MOST_SHARE, axis=0)
    with np.errstate(over="ignore"):
        distances = np.nansum((centred / np.where(spread > 0, spread, np.inf)) ** 2, axis=1) + 1
    suspects = wild(distances)
    keeps_every_feature = np.isfinite(rows[~suspects]).any(0).all()
    return suspects & (suspects.mean() <= MOST_SHARE and keeps_every_feature)
