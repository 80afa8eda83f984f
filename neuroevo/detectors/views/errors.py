"""Averages over a ring of a predictor's latest errors."""

import math

import numpy as np

from neuroevo._runtime.jit import inlined


@inlined
def mean_error(ring: np.ndarray, newest: int, span: int) -> float:
    """NaN if one of the last ``span`` errors is missing."""
    total = 0.0
    for back in range(span):
        total += ring[newest - back]
    return total / span


@inlined
def error_size(ring: np.ndarray, newest: int, span: int) -> float:
    """The root mean square."""
    squares = 0.0
    for back in range(span):
        squares += ring[newest - back] ** 2
    return math.sqrt(squares / span)
