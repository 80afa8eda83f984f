"""What an alarm's channels read while it lasted, summed up piece by piece however long that was."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from neuroevo.detectors.alarms.episodes import FROZEN, KINDS, TimedAlarm
from neuroevo.reporting.traces import Stretch, Trace

# An alarm's rows are compared with as many just before it, within these bounds.
FEWEST_BEFORE, MOST_BEFORE = 60, 2000
# In half-bands. One wild reading then weighs as much as a long, plain fault, and no more.
FURTHEST = 30.0


class Reading(NamedTuple):
    label: str
    value: float
    expected: float
    width: float
    row: np.ndarray  # every channel's value

    @property
    def distance(self) -> float:
        return abs(self.value - self.expected)


@dataclass
class Side:
    """The readings above what was expected, or those below."""

    sign: int
    count: int = 0
    energy: float = 0.0  # the sum of their squared distances, in half-bands
    # Of those outside the band: how many, the first and last row, and the furthest.
    outside: int = 0
    first: int = -1
    last: int = -1
    worst: Reading | None = None

    def add(self, rows: Stretch, channel: int) -> None:
        distances, widths = self.sign * (rows.values - rows.expected)[:, channel], rows.widths[:, channel]
        is_here = distances > 0
        self.count += int(is_here.sum())
        self.energy += float(np.square(np.fmin(distances / widths, FURTHEST)[is_here]).sum())
        if len(outside := np.flatnonzero(distances > widths)):
            self.first = self.first if self.outside else rows.first + outside[0]
            self.outside, self.last = self.outside + len(outside), rows.first + outside[-1]
            worst = _reading(rows, outside[distances[outside].argmax()], channel)
            self.worst = worst if self.worst is None or worst.distance > self.worst.distance else self.worst


@dataclass
class Steps:
    """From each reading to the next."""

    latest: float = np.nan
    count: int = 0
    total: float = 0.0
    largest: float = 0.0  # with its sign

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else np.nan

    def add(self, values: np.ndarray) -> None:
        known = np.append(self.latest, values[np.isfinite(values)])
        self.latest, steps = known[-1], np.diff(known[np.isfinite(known)])
        if len(steps):
            self.count, self.total = self.count + len(steps), self.total + float(np.abs(steps).sum())
            self.largest = max(self.largest, float(steps[np.abs(steps).argmax()]), key=abs)


@dataclass
class ChannelEvidence:
    channel: int
    counts_values: bool
    count: int = 0  # of readings
    at_ends: int = 0  # of those, in the alarm's first and last row
    lowest: Reading | None = None
    highest: Reading | None = None
    # Over the readings that had an expected value: how many, and the sums of both.
    sums: np.ndarray = field(default_factory=lambda: np.zeros(3))
    sides: tuple[Side, Side] = field(default_factory=lambda: (Side(1), Side(-1)))
    steps: Steps = field(default_factory=Steps)
    steps_before: Steps = field(default_factory=Steps)
    commonest: Counter[float] = field(default_factory=Counter)

    def add_before(self, rows: Stretch) -> None:
        self.steps_before.add(rows.values[:, self.channel])
        self.steps.latest = self.steps_before.latest

    def add(self, rows: Stretch, ends: set[int]) -> None:
        values, expected = rows.values[:, self.channel], rows.expected[:, self.channel]
        if not len(known := np.flatnonzero(~np.isnan(values))):
            return
        self.count += len(known)
        self.at_ends += int(np.isin(rows.first + known[[0, -1]][: len(known)], [*ends]).sum())
        low, high = (
            _reading(rows, known[pick(values[known])], self.channel) for pick in (np.argmin, np.argmax)
        )
        self.lowest = low if self.lowest is None or low.value < self.lowest.value else self.lowest
        self.highest = high if self.highest is None or high.value > self.highest.value else self.highest
        both = np.isfinite(values - expected)
        self.sums += both.sum(), values[both].sum(), expected[both].sum()
        self.steps.add(values)
        for side in self.sides:
            side.add(rows, self.channel)
        if self.counts_values:
            kinds, counts = np.unique(values[known], return_counts=True)
            self.commonest[kinds[counts.argmax()].item()] += counts.max().item()


class Evidence:
    """Of one alarm, whose ``span`` is its start and end on the trace's axis."""

    def __init__(self, trace: Trace, timed: TimedAlarm, span: np.ndarray) -> None:
        self.trace, self.timed, (self.start, self.end) = trace, timed, span.tolist()
        alarm, features = timed.alarm, trace.schema.features
        self.channels = [
            ChannelEvidence(features.index(name), alarm.kind == KINDS[FROZEN] or name == trace.schema.context)
            for name in alarm.channels
        ]
        self.stop = timed.first + timed.rows
        self._lead_in = timed.first - trace.is_series * min(max(timed.rows, FEWEST_BEFORE), MOST_BEFORE)

    def add(self, stretch: Stretch) -> None:
        if stretch.stop <= self._lead_in or stretch.first >= self.stop:
            return
        first = self.timed.first
        with np.errstate(all="ignore"):
            for channel in self.channels:
                if stretch.first < first:
                    channel.add_before(stretch.between(self._lead_in, first))
                channel.add(stretch.between(first, self.stop), {first, self.stop - 1})


def _reading(rows: Stretch, at: int, channel: int) -> Reading:
    value, expected, width = (float(part[at, channel]) for part in (rows.values, rows.expected, rows.widths))
    return Reading(str(rows.labels[at]), value, expected, width, rows.values[at].copy())
