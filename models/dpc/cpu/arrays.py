"""Small array helpers for planning a block."""

import numpy as np

from neuroevo._runtime.jit import internal

CACHE_LINE = 64


@internal
def aligned_zeros(size: int, pattern: np.ndarray) -> np.ndarray:
    spare = np.zeros(size + CACHE_LINE, pattern.dtype)
    return spare[-np.int64(spare.ctypes.data) % CACHE_LINE // spare.itemsize :]


@internal
def stable_order(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort, for small keys. It also gives the place at which each key stops."""
    largest = 0
    for key in keys:
        largest = max(largest, key)
    starts, order = np.zeros(largest + 2, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        starts[key + 1] += 1
    for key in range(largest):
        starts[key + 1] += starts[key]
    for index in range(len(keys)):
        order[starts[keys[index]]] = index
        starts[keys[index]] += 1
    return order, starts[:-1]
