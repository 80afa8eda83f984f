"""Calibrating every raw score alike, and blending them so that no one view or channel drowns the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo._runtime.jit import compiled, inlined, lean
from neuroevo.detectors.alarms.episodes import NOVELTY, PROMPT, PROMPT_SPAN, ROUNDED
from neuroevo.detectors.series.scaling import ABSURDITY, GRAIN, NOISE, ROUNDING, Scaling
from neuroevo.detectors.series.settling import CENTRE, SAMPLES, SHUFFLE, STRETCH, note
from neuroevo.detectors.series.views.base import ECHOES, ENDS, Layout, View
from neuroevo.detectors.stored_arrays import StoredArrays, require_positive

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
MEDIAN, SPREAD, WEIGHT, SLACK, SPAN, TAIL = range(6)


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


@lean
def blend_rows(
    raw: np.ndarray,
    extras: np.ndarray,
    table: np.ndarray,
    rules: np.ndarray,
    rings: np.ndarray,
    clock: int,
    accepted: int,
    start: int,
    stop: int,
    votes: np.ndarray,
    scores: np.ndarray,
    contributions: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Fills the last three from ``start`` to ``stop``. ``votes`` is like ``raw``, and takes them unweighted.

    ``accepted`` is the clock when the present was last accepted as normal. ``evidence`` is for the tracker.
    """
    loudest, stride, share, least, widening = rules[0], int(rules[1]), rules[2], rules[3], rules[4]
    quick_stride = int(rules[5])
    for row in range(stop - start):
        now = clock + row
        is_sampled, since = now % stride == 0, now - accepted - SAMPLES * quick_stride
        for channel in range(np.uint64(len(table))):
            rounding, absurd = extras[ROUNDING, channel, row], extras[ABSURDITY, channel, row]
            energy = unsettled = prompt = 0.0
            for signal in range(np.uint64(table.shape[1])):
                calibration, ring = table[channel, signal], rings[channel, signal]
                excess = (
                    raw[channel, row, signal] - calibration[MEDIAN] - rounding * calibration[SLACK]
                ) / calibration[SPREAD]
                is_accepting = since < calibration[SPAN]
                if (is_sampled or is_accepting) and abs(excess) < np.inf:
                    turn = now // quick_stride * SHUFFLE if is_accepting else now // stride
                    note(ring, turn, excess, share, least, widening)
                cast = vote(absurd or excess)
                # Earlier seasons echo a lasting fault long after it is over, so they raise no alarm.
                unsettled += calibration[WEIGHT] * cast if calibration[TAIL] != ECHOES else 0.0
                if calibration[TAIL] == ENDS and calibration[SPAN] <= PROMPT_SPAN:
                    prompt += calibration[WEIGHT] * cast
                if not absurd and (is_accepting or ring[CENTRE]):
                    cast = 0.0 if is_accepting else vote((excess - ring[CENTRE]) / ring[STRETCH])
                votes[channel, row, signal] = cast
                energy += calibration[WEIGHT] * cast
            contributions[start + row, channel], told = energy, evidence[start + row, channel]
            told[NOVELTY], told[PROMPT], told[ROUNDED] = unsettled, prompt / len(table), rounding
        scores[start + row] = share_out(contributions[start + row], loudest)
        share_out(evidence[start + row, :, NOVELTY], loudest)


@compiled
def share_rows(energies: np.ndarray, loudest: float) -> np.ndarray:
    """``share_out`` for ``[rows, channels]``."""
    scores = np.empty(len(energies))
    for row in range(len(energies)):
        scores[row] = share_out(energies[row], loudest)
    return scores


@dataclass(frozen=True, eq=False)
class Blend(StoredArrays):
    table: np.ndarray  # [channels, signals, 6]
    bands: np.ndarray  # [channels, views]: how far normal levels stray from what each view expects

    @classmethod
    def fit(
        cls,
        raw: np.ndarray,
        bands: np.ndarray,
        views: Sequence[View],
        scaling: Scaling,
        levels: np.ndarray,
        causes: Sequence[int],
    ) -> Self:
        """``raw [channels, time, signals]`` is held out. The ``causes`` have no say."""
        signals, spans = (
            [signal for view in views for signal in view.signals],
            np.hstack([view.spans for view in views]),
        )
        table = np.zeros((len(raw), len(signals), TAIL + 1))
        for channel, (grain, noise) in enumerate(scaling.table[:, [GRAIN, NOISE]]):
            for at, signal in enumerate(signals):
                median, spread, count = _median_and_spread(raw[channel, :, at])
                spread = max(spread, signal.least_spread or LEAST_GRAINS * grain)
                slack = signal.touchiness / noise if signal.least_spread else 1
                weight = signal.weight * (count > 0)
                table[channel, at] = median, spread, weight, slack, spans[channel, at], signal.tail
            weights = table[channel, :, WEIGHT]
            weights *= _say(levels[channel]) / max(weights.sum(), 1)
        table[list(causes), :, WEIGHT] = 0
        table[:, :, WEIGHT] /= max(table[:, :, WEIGHT].sum(1).mean(), LEAST_SAY)
        return cls(table, bands)

    @property
    def shares(self) -> np.ndarray:
        """Each channel's share of each signal's weight."""
        weights = self.table[:, :, WEIGHT]
        return weights / np.maximum(weights.sum(0), 1e-12)

    def layout(self) -> Layout:
        return {
            "table": (np.float64, (self.table.shape[1], TAIL + 1)),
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
