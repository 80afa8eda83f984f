"""The cheap fitness that searches use: how well a residual tells marked rows from normal ones."""

import math

import numpy as np

from neuroevo._runtime.jit import compiled, internal
from neuroevo.detectors.joined.engine import FADE, RESIDUAL_LIMIT, compress

# What a trial's row is for.
SKIPPED, UNJUDGED, NORMAL, ANOMALOUS = range(4)
# Scores are ranked by their leading bits: 32 bins an octave, from 2⁻⁸ to 2³².
BIN_SHIFT, FIRST_BIN, BINS = 18, (127 - 8) * 32, 40 * 32
SHRINKAGE = 0.1
# Real sensors wander a little, so averaged errors below this share of one error mean nothing.
RESIDUAL_BLUR = 0.15


@compiled
def leaky_average(values: np.ndarray, span: int, start: float) -> np.ndarray:
    """NaN where the value is, and unmoved by it."""
    averages, average = np.full(len(values), np.nan), start
    for time, value in enumerate(values):
        if not math.isnan(value):
            average += (value - average) / span
            averages[time] = average
    return averages


@compiled
def smoothed(scores: np.ndarray, span: int) -> np.ndarray:
    """As the engine smooths a view: the average fades over rows that have no score."""
    averages, average = np.empty(len(scores)), 0.0
    for time, score in enumerate(scores):
        average = average * FADE if math.isnan(score) else average + (score - average) / span
        averages[time] = average
    return averages


@compiled
def separation(scores: np.ndarray, roles: np.ndarray) -> float:
    """The mean of AUROC and average precision, for float32 scores of at least 0."""
    counts, bits = np.zeros((4, BINS)), scores.view(np.int32)
    for time in range(len(roles)):
        counts[roles[time], min(max((bits[time] >> BIN_SHIFT) - FIRST_BIN, 0), BINS - 1)] += 1
    found = false = misranked = precision = 0.0
    for index in range(BINS - 1, -1, -1):
        hits, misses = counts[ANOMALOUS, index], counts[NORMAL, index]
        misranked += hits * (false + misses / 2)
        found, false = found + hits, false + misses
        if hits:
            precision += hits * found / (found + false)
    return (1 - misranked / (found * false) + precision / found) / 2 if found and false else 0.0


@internal
def _features(residuals: np.ndarray, spans: np.ndarray, roles: np.ndarray, out: np.ndarray) -> None:
    rate0, rate1, rate2, rate3 = 1 / spans[0], 1 / spans[1], 1 / spans[2], 1 / spans[3]
    mean0, mean1, energy2, energy3 = 0.0, 0.0, 1.0, 1.0
    for time in range(len(residuals)):
        if roles[time] != SKIPPED:
            value = compress(np.float64(residuals[time]), RESIDUAL_LIMIT)
            mean0, mean1 = (1 - rate0) * mean0 + rate0 * value, (1 - rate1) * mean1 + rate1 * value
            energy2 = (1 - rate2) * energy2 + rate2 * value * value
            energy3 = (1 - rate3) * energy3 + rate3 * value * value
        out[0, time], out[1, time], out[2, time], out[3, time] = mean0, mean1, energy2, energy3
    for index in (2, 3):
        for time in range(len(residuals)):
            out[index, time] = math.sqrt(out[index, time])


@compiled
def residual_fitness(residuals: np.ndarray, spans: np.ndarray, roles: np.ndarray, fitted: int) -> np.ndarray:
    """For each row of ``residuals``, the separation by one kernel on two averages and two energies.

    ``spans [candidates, 4]`` are their time scales. The kernel is fitted to the first ``fitted`` rows.
    """
    fitness = np.empty(len(residuals))
    features, scores = np.empty((4, len(roles)), np.float32), np.empty(len(roles), np.float32)
    for candidate in range(len(residuals)):
        _features(residuals[candidate], spans[candidate], roles, features)
        scores[:] = 0
        # Gram-Schmidt on the fitted rows whitens the features one after another.
        for index in range(4):
            own, mean, variance = features[index], 0.0, 0.0
            for time in range(fitted):
                mean += own[time]
                variance += own[time] * own[time]
            mean /= fitted
            variance = variance / fitted - mean * mean
            remaining = variance * (1 + SHRINKAGE) + RESIDUAL_BLUR**2
            for time in range(len(own)):
                own[time] -= np.float32(mean)
            for earlier in range(index):
                other, product = features[earlier], 0.0
                for time in range(fitted):
                    product += own[time] * other[time]
                weight = np.float32(product / fitted)
                remaining -= float(weight * weight)
                for time in range(len(own)):
                    own[time] -= weight * other[time]
            scale = np.float32(1 / math.sqrt(remaining))
            for time in range(len(own)):
                own[time] *= scale
                scores[time] += own[time] * own[time]
        fitness[candidate] = separation(scores, roles)
    return fitness
