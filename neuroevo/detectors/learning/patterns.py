"""Recognising a false alarm when it comes again, by which views and channels object, and how loudly."""

import math

import numpy as np

from neuroevo._runtime.jit import compiled, hot

# A row is hushed in full within the first distance of a false alarm's row, and not at all past the second.
REACH = (0.4, 0.6)
# How far apart two rows are whose novelty differs by a factor of e.
SIZE_WEIGHT = 0.5
MOST_PATTERNS = 600


@hot
def write_pattern(inputs: np.ndarray, signals: int, channels: int, pattern: np.ndarray) -> None:
    """Its size, the roots of each signal's and each channel's share, and the levels of those that count."""
    pattern[0] = SIZE_WEIGHT * math.log(math.expm1(inputs[0]) + 1e-6)
    for first, stop in ((1, 1 + signals), (1 + signals, 1 + signals + channels)):
        total = 1e-12
        for at in range(first, stop):
            pattern[at] = math.expm1(inputs[at])
            total += pattern[at]
        for at in range(first, stop):
            pattern[at] = math.sqrt(max(pattern[at], 0.0) / total)
    for at in range(1 + signals, 1 + signals + channels):
        pattern[at + channels] = pattern[at] ** 2 * inputs[at + channels] / 2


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
def patterns_of(inputs: np.ndarray, signals: int, channels: int) -> np.ndarray:
    patterns = np.empty((len(inputs), 1 + signals + 2 * channels))
    for row in range(len(inputs)):
        write_pattern(inputs[row], signals, channels, patterns[row])
    return patterns


def thinned(patterns: np.ndarray) -> np.ndarray:
    """Takes the furthest from those taken until each is near one, so a long alarm crowds out no other."""
    taken: list[int] = []
    distances = np.full(len(patterns), np.inf)
    while len(taken) < MOST_PATTERNS and distances.max(initial=0) > (REACH[0] / 3) ** 2:
        taken.append(int(distances.argmax()))
        distances = np.minimum(distances, np.square(patterns - patterns[taken[-1]]).sum(1))
    return patterns[taken]
