"""All channels together: linear DPC networks predict each channel from the others.

One network also reads the last rows of all channels, and one reads the present alone. In an adapting stream
their synapses are plastic, and move against the error as the DPC rule does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo._runtime.jit import hot, lean
from neuroevo.detectors.ridge import regression
from neuroevo.detectors.series.views.base import Desk, Layout, Rows, Signal, Training, View, per_signal
from neuroevo.detectors.series.views.prediction import error_size, mean_error
from neuroevo.detectors.stored_arrays import require_positive

LAGS, SHRINKAGE = 2, 0.01
# Beyond this, a fit keeps fewer rows than a few times the networks' inputs, and each row costs milliseconds.
MOST_CHANNELS = 500
# A channel that is known in fewer of the rows than this predicts no other.
LEAST_KNOWN = 0.5
# The share of an error that one row cancels. An error counts in full up to about USUAL times the noise,
# and then less, down to LEAST_PULL times the noise: a fault teaches little, but never nothing.
RATE, USUAL, LEAST_PULL = 0.05, 3.0, 0.3
# A channel is named as a partner if its weight is this large, and this share of the largest.
NAMED_WEIGHT, NAMED_SHARE, MOST_NAMED = 0.1, 0.3, 3
# Columns of `settings`. The first two are each network's usual error.
LIMIT, PACE, BEND, FLOOR = range(2, 6)


@hot
def _errors(
    levels: np.ndarray,
    now: int,
    rounding: np.ndarray,
    weights: np.ndarray,
    noise: np.ndarray,
    limits: np.ndarray,
    work: np.ndarray,
) -> None:
    """Into ``work[0]``. An input that is missing, rounded or wild makes an error count for less."""
    channels, errors, doubts = len(levels), work[0], work[1]
    for target in range(channels):
        errors[target], doubts[target] = weights[-1, target], 0.0
    for lag in range(len(weights) // channels):
        for source in range(channels):
            level, outgoing = levels[source, now - lag], weights[lag * channels + source]
            if abs(level) <= limits[source]:
                for target in range(channels):
                    errors[target] += level * outgoing[target]
                for target in range(channels if rounding[source] else 0):
                    doubts[target] += abs(outgoing[target]) * rounding[source] / 2
            else:
                for target in range(channels):
                    doubts[target] += abs(outgoing[target]) if target != source else 0.0
                errors[source] += level * outgoing[source]
    for target in range(channels):
        if doubts[target]:
            errors[target] *= noise[target] / math.hypot(noise[target], doubts[target])


@hot
def _learn(
    levels: np.ndarray,
    now: int,
    weights: np.ndarray,
    noise: np.ndarray,
    settings: np.ndarray,
    pace: float,
    errors: np.ndarray,
) -> None:
    """Normalised by the inputs' energy, so that no step overshoots. A channel's own weight stays 1."""
    channels, energy = len(levels), 1.0
    for lag in range(len(weights) // channels):
        for source in range(channels):
            level = levels[source, now - lag]
            energy += level * level if abs(level) <= settings[source, LIMIT] else 0.0
    for target in range(channels):
        size, rule = abs(errors[target]) / noise[target], settings[target]
        pull = max(size / (1 + (size / rule[BEND]) ** 2), min(size, rule[FLOOR])) if size > 0 else 0.0
        errors[target] = math.copysign(pace * rule[PACE] * pull * noise[target] / energy, errors[target])
        weights[-1, target] -= errors[target]
    for lag in range(len(weights) // channels):
        for source in range(channels):
            level, outgoing = levels[source, now - lag], weights[lag * channels + source]
            for target in range(channels if abs(level) <= settings[source, LIMIT] else 0):
                outgoing[target] -= level * errors[target] if lag or target != source else 0.0


@lean
def _score(
    levels: np.ndarray,
    first: int,
    stop: int,
    clock: int,
    pace: float,
    rounding: np.ndarray,
    out: np.ndarray,
    slot: int,
    expected: np.ndarray,
    memory: np.ndarray,
    spans: np.ndarray,
    settings: np.ndarray,
    work: np.ndarray,
) -> None:
    """``memory`` is ``[·, channels]``: each network's weights, and then each network's ring of errors."""
    channels = len(levels)
    edges = 0, (LAGS + 1) * channels + 1, (LAGS + 2) * channels + 2
    length = (len(memory) - edges[2]) // 2
    for row in range(stop - first):
        now, newest = first + row, (clock + row) % length
        for network in range(2):
            weights, noise = memory[edges[network] : edges[network + 1]], settings[:, network]
            rings = memory[edges[2] + network * length :][:length]
            _errors(levels, now, rounding[:, row], weights, noise, settings[:, LIMIT], work)
            for channel in range(channels):
                ring, lengths = rings[:, channel], spans[channel]
                ring[newest] = work[0, channel]
                if network == 0:
                    out[channel, row, slot] = error_size(ring, newest, lengths[0])
                    out[channel, row, slot + 1] = error_size(ring, newest, lengths[1])
                else:
                    out[channel, row, slot + 2] = abs(mean_error(ring, newest, lengths[2]))
                    doubtful = work[1, channel] > noise[channel]
                    expected[channel, row] = np.nan if doubtful else levels[channel, now] - work[0, channel]
            if pace:
                _learn(levels, now, weights, noise, settings, pace, work[0])


@dataclass(frozen=True, eq=False)
class Together(View):
    name = "together"
    # It is one view against five of each channel alone.
    signals = (Signal("out of step", weight=3.0),) * 3
    # [channels, inputs]: a channel's error as a sum over the present, the rows before it if any, and 1.
    with_past: np.ndarray
    present: np.ndarray
    settings: np.ndarray

    @classmethod
    def applies(cls, training: Training) -> bool:
        return 1 < len(training.levels) <= MOST_CHANNELS

    @classmethod
    def fit(cls, training: Training) -> Self:
        channels, table = len(training.levels), _table(training.levels)
        rows = max(table.shape[1], 1)
        means = table.sum(1) / rows
        table -= means[:, None]
        scatter, forecast = regression(table, channels, training.device)

        def network(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Takes from each error what the others tell of it. Gives weights and the noise left."""
            read = slice(len(errors))
            covariance = errors.T @ scatter[read, read] @ errors / rows
            precision = np.linalg.inv(
                covariance + np.diag(SHRINKAGE * covariance.diagonal() + training.grain**2)
            )
            weights = errors @ (precision / precision.diagonal())
            return np.vstack([weights, -means[read] @ weights]).T.copy(), precision.diagonal() ** -0.5

        with_past, noise = network(np.concatenate([np.eye(channels), -forecast]))
        present, present_noise = network(np.eye(channels))
        settings = per_signal(training, noise, present_noise, training.limits, RATE, USUAL, LEAST_PULL)
        return cls(per_signal(training, 4, 16, 8), with_past, present, settings)

    def score(self, rows: Rows, desk: Desk) -> None:
        _score(*rows[:6], *desk, self.spans, self.settings, np.empty((2, len(self.spans))))

    def layout(self) -> Layout:
        channels = len(self.spans)
        sizes = {"with_past": (LAGS + 1) * channels + 1, "present": channels + 1, "settings": FLOOR + 1}
        return super().layout() | {name: (np.float64, (size,)) for name, size in sizes.items()}

    def check(self) -> None:
        require_positive(
            spans=self.spans, settings=self.settings, other_channels=np.array(len(self.spans) - 1)
        )

    @property
    def reach(self) -> int:
        return int(self.spans.max()) + LAGS

    def blank_memory(self) -> np.ndarray:
        rings = np.full((2 * self.spans.max(), len(self.spans)), np.nan)
        return np.ascontiguousarray(np.concatenate([self.with_past.T, self.present.T, rings]))

    def describe(self, channel: int, names: Sequence[str]) -> str | None:
        return (
            f"moves with {partners}"
            if (partners := named_partners(self.present[channel, :-1], channel, names))
            else None
        )

    def objection(self, signal: int, channel: int, names: Sequence[str]) -> str:
        partners = named_partners(self.present[channel, :-1], channel, names)
        return f"out of step with {partners}" if partners else "noisy" if signal < 2 else "level"


def named_partners(weights: np.ndarray, channel: int, names: Sequence[str]) -> str:
    """The channels that weigh most in predicting this one."""
    sizes = np.where(np.arange(len(weights)) == channel, 0, np.abs(weights))
    least = max(NAMED_WEIGHT, NAMED_SHARE * sizes.max())
    return ", ".join(names[at] for at in np.argsort(-sizes, kind="stable")[:MOST_NAMED] if sizes[at] >= least)


def _table(levels: np.ndarray) -> np.ndarray:
    """``[lags × channels, rows]``, of the more complete half of the rows: as a rule, the complete ones."""
    known = ~np.isnan(levels)
    levels = np.where(known.sum(1, keepdims=True) < LEAST_KNOWN * known.any(0).sum(), 0, levels)
    rows = levels.shape[1]
    table = np.concatenate([levels[:, LAGS - lag : rows - lag] for lag in range(LAGS + 1)])
    gaps, live = np.isnan(table).sum(0), known.any(0)[LAGS:]
    return np.nan_to_num(table[:, live & (gaps <= (np.median(gaps[live]) if live.any() else 0))])
