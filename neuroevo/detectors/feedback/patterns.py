"""Recognising a record like one that was a false alarm, by which columns object, and how loudly."""

import math

import numpy as np

from neuroevo._runtime.jit import compiled, hot

# A record is suppressed in full within the first distance of a false alarm, and not at all past the second.
REACH = (0.4, 0.6)
# How far apart two records are whose novelty differs by a factor of e.
SIZE_WEIGHT = 0.5


@hot
def write_pattern(inputs: np.ndarray, channels: int, pattern: np.ndarray) -> None:
    """Its size, the root of each column's share, and the levels of those that count."""
    pattern[0], total = SIZE_WEIGHT * math.log(math.expm1(inputs[0]) + 1e-6), 1e-12
    for at in range(1, 1 + channels):
        total += math.expm1(inputs[at])
    for at in range(1, 1 + channels):
        share = max(math.expm1(inputs[at]), 0.0) / total
        pattern[at], pattern[at + channels] = math.sqrt(share), share * inputs[at + channels] / 2


@hot
def nearest(pattern: np.ndarray, known: np.ndarray) -> float:
    least = np.inf
    for other in range(len(known)):
        total = 0.0
        for at in range(known.shape[1]):
            total += (pattern[at] - known[other, at]) ** 2
        least = min(least, total)
    return math.sqrt(least)


@compiled
def patterns_of(inputs: np.ndarray, channels: int) -> np.ndarray:
    patterns = np.empty((len(inputs), 1 + 2 * channels))
    for row in range(len(inputs)):
        write_pattern(inputs[row], channels, patterns[row])
    return patterns
