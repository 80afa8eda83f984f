"""What an evolved network reads: one definition, for the search, batches and streams.

In order: the blend's score, each signal's vote over all channels, each channel's novelty, each channel's
level, and then the memory, which is leaky means of the score and of the signals. Records have no signals and
no memory.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.jit import lean

# Time constants in rows: three for the score, and the last for every signal.
LEAKS = (4.0, 16.0, 64.0, 8.0)
SCORE_MEANS = 3
FURTHEST = 1e12


class InputLayout(NamedTuple):
    signals: int
    channels: int

    @property
    def of_channels(self) -> range:
        return range(1 + self.signals, 1 + self.signals + 2 * self.channels)

    @property
    def memory(self) -> int:
        return SCORE_MEANS + self.signals if self.signals else 0

    @property
    def width(self) -> int:
        return self.of_channels.stop + self.memory

    def names(self, signals: Sequence[str], channels: Sequence[str]) -> list[str]:
        means = [f"blend over {rows:g}" for rows in LEAKS[:SCORE_MEANS]]
        means += [f"{name} over {LEAKS[-1]:g}" for name in signals]
        of_channels = [f"{name} {part}" for part in ("novelty", "level") for name in channels]
        return ["blend", *signals, *of_channels, *means[: self.memory]]


@lean
def gather(
    scores: np.ndarray,
    contributions: np.ndarray,
    votes: np.ndarray,
    shares: np.ndarray,
    levels: np.ndarray,
    first: int,
    leaks: np.ndarray,
    memory: np.ndarray,
    inputs: np.ndarray,
) -> None:
    """``shares [channels, signals]`` weigh the ``votes``. The rows' ``levels`` begin at ``first``."""
    channels, signals = shares.shape
    for row in range(len(scores)):
        row_inputs = inputs[row]
        row_inputs[0] = scores[row]
        for signal in range(signals):
            total = 0.0
            for channel in range(channels):
                total += shares[channel, signal] * votes[channel, row, signal]
            row_inputs[1 + signal] = math.log1p(total)
        for channel in range(channels):
            level = levels[channel, first + row]
            row_inputs[1 + signals + channel] = math.log1p(channels * contributions[row, channel])
            row_inputs[1 + signals + channels + channel] = (
                0.0 if math.isnan(level) else math.asinh(min(max(level, -FURTHEST), FURTHEST)) / 2
            )
        for at in range(len(memory)):
            source = max(at + 1 - SCORE_MEANS, 0)
            memory[at] += (row_inputs[source] - memory[at]) / leaks[min(at, SCORE_MEANS)]
            row_inputs[1 + signals + 2 * channels + at] = memory[at]
