"""From readings to levels: standardised, less any drift, and compressed where they are wild."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from neuroevo._runtime.jit import inlined, lean
from neuroevo.detectors.baseline import PULL_LIMIT, follow
from neuroevo.detectors.series.views.base import Layout
from neuroevo.detectors.stored_arrays import StoredArrays, require_positive
from neuroevo.errors import InputError
from neuroevo.metrics.ranges import runs_of

# The scale leaves out this share of each tail, unless nothing else varies.
TAIL = 0.005
# Of a constant channel's size.
CONSTANT_SCALE = 0.01
LEAST_LIMIT, LIMIT_MARGIN = 8.0, 1.5
FURTHEST = 1e12
# A reading this many limits out is as novel as can be, and otherwise counts as missing: it leaves no trace.
ABSURD = 100
LEAST_GRAIN = 0.005
# A baseline takes the quickest of these spans that the channel's normal swings barely move.
FOLLOW_SPANS, FOLLOW_WOBBLE = (256, 512, 1024, 2048, 4096), 0.15
# A steady channel that moves them all by more than its noise, such as a switch, is hardly followed.
SWITCH_SPAN = 2**18
# A steady channel is smoothed this many times as fast as it is followed, and learns a speed when this near.
SMOOTHING, NEAR = 6, 0.4
# Drift is followed in part, and then in full, as a straight line explains these shares of the variance.
DRIFT_SHARES = (0.5, 0.9)
# With this many gaps in training, a reading stands in for missing ones, for as long as most gaps last.
FREQUENT_GAPS, HELD_GAPS = 10, 0.95
# A sensor reports on change, or at its own slower pace, if a gap follows this share of its readings. Those
# stand until it is overdue. A gap in which hardly any other sensor reports is a stop, and does not count.
SELDOM_SHARE, STOPPED_SHARE = 0.15, 0.9
# This many new readings in a row that are all round show an export with fewer decimals than in training.
ROUND_READINGS = 6

# Such a sensor is overdue after this many of its longest pauses. A stop lasts at least so many rows.
OVERDUE, LEAST_STOP = 3, 30

# Columns of `Scaling.table`.
ORIGIN, SCALE, LIMIT, GRAIN, NOISE, HOLD, DRIFT, SLOPE, RATE, PULL, RESOLUTION, PROOF, COARSEST = range(13)
ABSURD_FROM, SWING_RATE, SPEED_WITHIN = range(13, 16)
# Columns of its memory.
BASELINE, SPEED, SWING, SEEN, HELD, AGE, CHANGES, LATEST, DECIMAL = range(9)
# What `read` gives beside the levels: the baseline, any rounding coarser than in training, and the size of an
# absurd level.
EXTRAS = 3
OFFSET, ROUNDING, ABSURDITY = range(EXTRAS)


@inlined
def _note_decimals(reading: float, fitted: np.ndarray, memory: np.ndarray) -> None:
    """Keeps the coarsest power of ten that the latest new readings are all multiples of."""
    decimal = fitted[COARSEST]
    while decimal > fitted[RESOLUTION]:
        steps = reading / decimal
        # The tolerance allows for a value that was once stored in float32.
        if not abs(steps - np.rint(steps)) > min(2e-7 * abs(steps), 0.01):
            break
        decimal /= 10
    memory[DECIMAL], memory[LATEST] = min(memory[DECIMAL], decimal), min(memory[LATEST], decimal)
    memory[CHANGES] += 1
    if memory[CHANGES] >= fitted[PROOF]:
        memory[DECIMAL], memory[LATEST], memory[CHANGES] = memory[LATEST], fitted[COARSEST], 0


@lean
def _read(
    rows: np.ndarray,
    table: np.ndarray,
    memories: np.ndarray,
    pace: float,
    levels: np.ndarray,
    first: int,
    extras: np.ndarray,
) -> None:
    for channel in range(len(table)):
        fitted, memory = table[channel], memories[channel]
        share, limit = 1.0 if pace else fitted[DRIFT], fitted[LIMIT]
        for row in range(len(rows)):
            reading = rows[row, channel]
            if math.isnan(reading):
                memory[AGE] += 1
                reading = memory[HELD] if memory[AGE] <= fitted[HOLD] else np.nan
            else:
                if reading != memory[HELD] and reading != 0:
                    _note_decimals(reading, fitted, memory)
                memory[HELD], memory[AGE] = reading, 0
            level = (reading - fitted[ORIGIN]) / fitted[SCALE]
            extras[ABSURDITY, channel, row], size = 0.0, abs(level - share * memory[BASELINE])
            if size > fitted[ABSURD_FROM]:
                extras[ABSURDITY, channel, row], level = min(size, FURTHEST), np.nan
            if not (memory[SEEN] or math.isnan(level)):
                memory[BASELINE], memory[SPEED], memory[SEEN] = fitted[DRIFT] * level, fitted[SLOPE], 1
            extras[OFFSET, channel, row] = baseline = share * memory[BASELINE]
            rounding = memory[DECIMAL] / fitted[SCALE] * (memory[DECIMAL] > 1.5 * fitted[RESOLUTION])
            extras[ROUNDING, channel, row] = rounding
            if share and memory[SEEN]:
                away = pull = level - memory[BASELINE]
                if not (fitted[DRIFT] or math.isnan(away)):
                    # Smoothed, or a pace that changes at one part of each season would drag the baseline off.
                    pull = min(max(away, -fitted[PULL]), fitted[PULL])
                    memory[SWING] += min(fitted[SWING_RATE] * fitted[RATE], 1.0) * (pull - memory[SWING])
                    pull = memory[SWING]
                channel_pace = max(pace, fitted[DRIFT]) if pace else 1.0
                follow(
                    memory,
                    pull,
                    fitted[RATE],
                    channel_pace,
                    fitted[PULL],
                    fitted[SLOPE],
                    fitted[SPEED_WITHIN],
                )
                if abs(away) < fitted[PULL] and memory[SEEN] * fitted[RATE] < 1:
                    # A drifting channel may start anywhere, so its baseline begins as the mean so far.
                    memory[SEEN] += 1
                    memory[BASELINE] += fitted[DRIFT] * away / memory[SEEN]
            size = abs(level - baseline)
            size = limit * (1 + math.log(size / limit)) if size > limit else size
            levels[channel, first + row] = math.copysign(size, level - baseline)


@dataclass(frozen=True, eq=False)
class Scaling(StoredArrays):
    table: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, missing: np.ndarray) -> Self:
        """``missing`` marks the readings that never came. Other NaN in ``rows`` were left out by us."""
        stops = np.asarray(missing.all(1))
        table = np.array(
            [_channel(column, gaps, stops) for column, gaps in zip(rows.T, missing.T, strict=True)]
        )
        # Baselines that move at one rate keep the ties between channels.
        steady = (table[:, DRIFT] == 0) & (table[:, RATE] > 1 / SWITCH_SPAN)
        table[steady, RATE] = table[steady, RATE].min(initial=1)
        return cls(table)

    def read(
        self,
        rows: np.ndarray,
        memory: np.ndarray,
        pace: float,
        levels: np.ndarray,
        first: int,
        extras: np.ndarray,
    ) -> None:
        _read(rows, self.table, memory, pace, levels, first, extras)

    def levels_of(self, rows: np.ndarray) -> np.ndarray:
        """``[channels, time]`` of one recording, frozen."""
        levels = np.empty(rows.shape[::-1])
        self.read(
            np.ascontiguousarray(rows), self.blank_memory(), 0.0, levels, 0, np.empty((EXTRAS, *levels.shape))
        )
        return levels

    def blank_memory(self) -> np.ndarray:
        memory = np.zeros((len(self.table), DECIMAL + 1))
        memory[:, HELD], memory[:, LATEST:] = np.nan, self.table[:, COARSEST, None]
        return memory

    def layout(self) -> Layout:
        return {"table": (np.float64, (SPEED_WITHIN + 1,))}

    def check(self) -> None:
        require_positive(scaling=self.table[:, [SCALE, LIMIT, GRAIN, NOISE, RATE, PULL, RESOLUTION]])
        if np.abs(self.table[:, [DRIFT, RATE]]).max() > 1:
            raise InputError("a channel's drift and rate must be at most 1")


def location_and_scale(
    known: np.ndarray, tail: float = 0.0, constant: float = CONSTANT_SCALE
) -> tuple[float, float]:
    for values in (np.clip(known, *np.quantile(known, [tail, 1 - tail])), known):
        with np.errstate(over="ignore", invalid="ignore"):
            mean, spread = float(values.mean()), float(values.std())
        if not np.isfinite(spread):
            raise InputError(f"a value of {np.abs(known).max():g} is too large to scale")
        if spread > 1e-13 * abs(mean):
            return mean, spread
    return mean, constant * (abs(mean) or 1)


def _channel(readings: np.ndarray, missing: np.ndarray, stops: np.ndarray) -> list[float]:
    """``stops`` are the rows in which no channel has a reading."""
    time = np.flatnonzero(~np.isnan(readings))
    origin, scale = location_and_scale(readings[time], TAIL)
    levels, steps = (readings[time] - origin) / scale, np.diff(np.unique(readings[time]))
    limit = max(LEAST_LIMIT, LIMIT_MARGIN * np.abs(levels).max())
    # Between two values, such as off and on, the step is no limit of the sensor's.
    resolution = np.median(steps) if len(steps) > 1 else LEAST_GRAIN * scale
    grain = max(min(resolution / scale, 1) / 2, LEAST_GRAIN)
    noise = math.hypot(grain, np.abs(np.diff(levels, 2)).mean() / 2 if len(levels) > 2 else 1)
    runs = runs_of(missing)
    gaps = np.diff(runs).ravel()
    stopped = np.diff(np.append(0, np.cumsum(stops))[runs]).ravel()
    pauses = gaps[(gaps < LEAST_STOP) | (stopped < STOPPED_SHARE * gaps)]
    # Nothing stands in for a night or a weekend without rows.
    gaps = gaps[(gaps < LEAST_STOP) | ~stops[runs.sum(1) // 2]]
    hold = np.quantile(gaps, HELD_GAPS, method="higher") if len(gaps) >= FREQUENT_GAPS else 0
    if len(pauses) >= SELDOM_SHARE * len(time):
        hold = OVERDUE * pauses.max()
    centred = time - time.mean()
    slope = centred @ levels / max(centred @ centred, 1)
    drift = np.interp(slope**2 * centred.var() / max(levels.var(), 1e-12), DRIFT_SHARES, (0, 1))
    rate = 1 / _follow_span(levels - drift * slope * centred, np.inf if drift else noise)
    coarsest = 10.0 ** math.floor(math.log10(2 * scale)) if len(steps) else 0
    following, rounding = (drift, drift * slope, rate, PULL_LIMIT), (resolution, ROUND_READINGS, coarsest)
    near = PULL_LIMIT if drift else NEAR
    return [origin, scale, limit, grain, noise, hold, *following, *rounding, ABSURD * limit, SMOOTHING, near]


def _follow_span(levels: np.ndarray, noise: float) -> int:
    from scipy.signal import lfilter

    wobbles = {span: lfilter([1 / span], [1, 1 / span - 1], levels).std() for span in FOLLOW_SPANS}
    calm = (span for span, wobble in wobbles.items() if wobble < min(FOLLOW_WOBBLE, noise / 2))
    return next(calm, FOLLOW_SPANS[-1] if noise == np.inf else SWITCH_SPAN)
