"""SplitMix64 (Steele, Lea and Flood, 2014) for compiled code.

A stream is keyed by seed, run, generation and brood. So there is no random state to checkpoint, and no run
depends on another or on the number of threads.
"""

import numpy as np

from neuroevo._runtime.jit import hot, internal

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@hot
def scramble(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@hot
def hashed(first: int, second: int, third: int) -> np.uint64:
    z = np.uint64(0)
    for part in (first, second, third):
        z = scramble(z + GOLDEN + np.uint64(part))
    return z


@internal
def stream(seed: int, run: int, generation: int, brood: int) -> np.ndarray:
    rng = np.empty(1, np.uint64)
    rng[0] = hashed(seed, run, generation + (brood << 32))
    return rng


@hot
def uniform(rng: np.ndarray) -> float:
    """From [0, 1)."""
    rng[0] += GOLDEN
    return np.int64(scramble(rng[0]) >> np.uint64(11)) * 2.0**-53


@hot
def signed(rng: np.ndarray) -> float:
    return 2 * uniform(rng) - 1


@hot
def below(rng: np.ndarray, count: int) -> int:
    return int(uniform(rng) * count)
