"""Calibrating every raw score alike, and blending them so that no one view or channel drowns the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo._runtime.jit import compiled, inlined
from neuroevo.detectors.series.scaling import GRAIN, NOISE, Scaling
from neuroevo.detectors.stored_arrays import StoredArrays, require_positive
from neuroevo.detectors.views.base import Layout, Signal

# A signal's spread is from its median to a high quantile, or a share of the way to a far one if that is more.
HIGH, FAR, FAR_SHARE = 0.95, 0.999, 0.1
LEAST_GRAINS = 2
# With fewer held-out scores than this, a spread is at least the guess.
FEW_SCORES, GUESSED_SPREAD = 10, 3.0
# A channel whose stretches differ in training will go on wandering, so it has less say.
STRETCHES, LEAST_SAY = 8, 0.3
# The loudest channel counts this much beside the mean, so that it is heard among hundreds.
LOUDEST = 0.02
# Along the last axis of `Blend.table`. The slack is how far one level of rounding can move a raw score.
MEDIAN, SPREAD, WEIGHT, SLACK = range(4)


@inlined
def vote(excess: float) -> float:
    """The square of asinh, which keeps the order of large scores and lets none drown the rest. 0 for NaN."""
    return math.log(excess + math.sqrt(excess * excess + 1)) ** 2 if excess > 0 else 0.0


@inlined
def share_out(energies: np.ndarray, loudest: float) -> float:
    """Turns each channel's sum of votes into its part of the row's novelty, and gives the row's score."""
    top, total = 0, 0.0
    for channel in range(len(energies)):
        top = channel if energies[channel] > energies[top] else top
    for channel in range(len(energies)):
        energies[channel] *= 1 / len(energies) + (loudest if channel == top else 0.0)
        total += energies[channel]
    return math.log1p(total)


@compiled
def blend_rows(
    raw: np.ndarray,
    extras: np.ndarray,
    table: np.ndarray,
    loudest: float,
    votes: np.ndarray,
    scores: np.ndarray,
    contributions: np.ndarray,
) -> None:
    """For as many rows as ``scores`` has. ``votes`` is shaped like ``raw``, and takes them unweighted."""
    for row in range(len(scores)):
        for channel in range(len(table)):
            energy, rounding, absurd = 0.0, extras[1, channel, row], extras[2, channel, row]
            for signal in range(table.shape[1]):
                own = table[channel, signal]
                excess = (raw[channel, row, signal] - own[MEDIAN] - rounding * own[SLACK]) / own[SPREAD]
                votes[channel, row, signal] = cast = vote(absurd or excess)
                energy += own[WEIGHT] * cast
            contributions[row, channel] = energy
        scores[row] = share_out(contributions[row], loudest)


@compiled
def share_rows(energies: np.ndarray, loudest: float) -> np.ndarray:
    """``share_out`` for ``[rows, channels]``."""
    scores = np.empty(len(energies))
    for row in range(len(energies)):
        scores[row] = share_out(energies[row], loudest)
    return scores


@dataclass(frozen=True, eq=False)
class Blend(StoredArrays):
    table: np.ndarray  # [channels, signals, 4]
    bands: np.ndarray  # [channels, views]: how far normal levels stray from what each view expects

    @classmethod
    def fit(
        cls,
        raw: np.ndarray,
        bands: np.ndarray,
        signals: Sequence[Signal],
        scaling: Scaling,
        levels: np.ndarray,
    ) -> Self:
        """``raw [channels, time, signals]`` is held out."""
        table = np.zeros((len(raw), len(signals), SLACK + 1))
        for channel, (grain, noise) in enumerate(scaling.table[:, [GRAIN, NOISE]]):
            for at, signal in enumerate(signals):
                median, spread, count = _median_and_spread(raw[channel, :, at])
                spread = max(spread, signal.least_spread or LEAST_GRAINS * grain)
                slack = signal.touchiness / noise if signal.least_spread else 1
                table[channel, at] = median, spread, signal.weight * (count > 0), slack
            weights = table[channel, :, WEIGHT]
            weights *= _say(levels[channel]) / max(weights.sum(), 1)
        table[:, :, WEIGHT] /= max(table[:, :, WEIGHT].sum(1).mean(), LEAST_SAY)
        return cls(table, bands)

    def layout(self) -> Layout:
        return {
            "table": (np.float64, (self.table.shape[1], SLACK + 1)),
            "bands": (np.float64, (self.bands.shape[-1],)),
        }

    def check(self) -> None:
        require_positive(spreads=self.table[:, :, SPREAD], weights=self.table[:, :, WEIGHT] + 1e-300)


def _median_and_spread(scores: np.ndarray) -> tuple[float, float, int]:
    known = scores[~np.isnan(scores)]
    if not len(known):
        return 0.0, GUESSED_SPREAD, 0
    median, high, far = np.quantile(known, [0.5, HIGH, FAR])
    spread = max(high - median, FAR_SHARE * (far - median), GUESSED_SPREAD * (len(known) < FEW_SCORES))
    return median, spread, len(known)


def _say(levels: np.ndarray) -> float:
    known = levels[~np.isnan(levels)]
    between = np.var([part.mean() for part in np.array_split(known, min(STRETCHES, len(known)))])
    return max(1 - between / max(known.var(), 1e-12), LEAST_SAY)
