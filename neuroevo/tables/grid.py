"""Putting rows on the training data's grid of times: in order, and with room for those that are absent."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from neuroevo._runtime.jit import compiled
from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError

DAY = 86_400.0
# The spelling of times that are plain numbers.
NUMBER = "number"
# A longer gap is filled with only this many rows, which no window gets across.
MOST_FILLED = 500
# Times are evenly spaced if most steps are the usual one, and nearly all are close to a multiple of it.
USUAL_SHARE, MULTIPLE_SHARE, CLOSE = 0.5, 0.9, 0.25
# Training times that are mostly gaps make no grid.
MOST_GROWTH = 8
# A step this many times longer or shorter than in training is another. A file shows it sooner than a stream.
OTHER_STEP, FILE_STEPS, STREAM_STEPS = 1.25, 8, 20
# A count of elapsed time with more repeats than this has started again part way.
RESTARTED_SHARE = 0.01
# A spreadsheet counts days from 30 December 1899. These are 1970, 1982 and 2119.
SERIAL_1970, FIRST_SERIAL, LAST_SERIAL = 25_569, 30_000, 80_000
# The memory: the last time, that of its slot, and the time before a long jump.
LAST, ANCHOR, BEFORE_JUMP = range(3)
NO_COPY = np.zeros(1, bool)


class Times(NamedTuple):
    """Unix time if ``dated``, and otherwise a count in any unit. NaN where a time cannot be read."""

    seconds: np.ndarray
    offsets: np.ndarray  # of local time from ``seconds``
    dated: bool
    spelling: str = ""


class Moment(NamedTuple):
    """One of ``Times``."""

    seconds: float
    offset: float
    dated: bool
    spelling: str = ""

    def as_times(self) -> Times:
        return Times(np.array([self.seconds]), np.array([self.offset]), self.dated, self.spelling)


@dataclass(frozen=True)
class Clock:
    step: float
    dated: bool
    spelling: str  # settles day first or month first, where a later file leaves that open
    phase: float = 0.0  # of the rows' times, in a step

    @property
    def day(self) -> float:
        return DAY / self.step if self.dated else 0.0

    def words(self, span: float) -> str:
        units = {"days": DAY, "h": 3600.0, "min": 60.0, "s": 1.0} if self.dated else {"": 1.0}
        unit = next(
            (unit for unit, size in units.items() if span >= size * (2 if size == DAY else 1)), [*units][-1]
        )
        return f"{span / units[unit]:.4g} {unit}".strip()

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any] | None) -> Self | None:
        if fields is not None and not 1e-12 < fields["step"] < 1e30:
            raise InputError("the step between rows must be above 0")
        if fields is None:
            return None
        step, phase = float(fields["step"]), float(dict(fields).get("phase", 0))
        return cls(step, bool(fields["dated"]), str(fields["spelling"]), phase if 0 <= phase < step else 0.0)


def learn_clock(recordings: Sequence[Times | None]) -> Clock | None:
    """None unless every recording has times of one kind, and they are evenly spaced."""
    known = [times for times in recordings if times is not None]
    if len(known) < len(recordings) or len({times.dated for times in known}) != 1:
        return None
    steps = np.concatenate([np.diff(np.sort(times.seconds[np.isfinite(times.seconds)])) for times in known])
    if len(steps) < FILE_STEPS or not (usual := float(np.median(steps))) > 1e-9:
        return None
    ratios = steps / usual
    is_usual, is_multiple = np.abs(ratios - 1) < CLOSE, np.abs(ratios - np.rint(ratios)) < CLOSE
    is_sparse = np.minimum(ratios, MOST_FILLED).mean() > MOST_GROWTH
    if is_usual.mean() < USUAL_SHARE or is_multiple.mean() < MULTIPLE_SHARE or is_sparse:
        return None
    # A logger's jitter moves the mean a little, and months differ in length.
    mean, first = float(steps[is_usual].mean()), known[0]
    step = next((own for own in (round(mean), usual) if abs(own / mean - 1) < 1e-3), mean)
    return Clock(step, first.dated, first.spelling, phase_of(known[-1].seconds, step))


def phase_of(seconds: np.ndarray, step: float) -> float:
    """Where in a step the times fall, to the nearest quarter. 0 if they fall anywhere."""
    turns = np.exp(2j * np.pi * (seconds[np.isfinite(seconds)] / step % 1))
    mean = turns.sum() / max(len(turns), 1)
    return float(round(np.angle(mean) * 2 / np.pi) % 4 * step / 4) if abs(mean) > 0.5 else 0.0


class Placement(NamedTuple):
    """Each row's slot among ``size``. A repeat shares one, and a row that came before is at -1."""

    slots: np.ndarray
    size: int
    wall: np.ndarray | None  # each slot's local time, in steps
    order: np.ndarray  # the rows that have a slot, by slot
    ordered_slots: np.ndarray

    def filled(self, values: np.ndarray, start: int, stop: int) -> np.ndarray:
        """The rows of some slots, with NaN for an empty one."""
        rows, table = self.rows_in(start, stop), np.full((stop - start, values.shape[1]), np.nan)
        table[self.slots[rows] - start] = values[rows]
        return table

    def rows_in(self, start: int, stop: int) -> np.ndarray:
        return self.order[slice(*np.searchsorted(self.ordered_slots, [start, stop]))]


@compiled
def _advances(
    seconds: np.ndarray, is_copy: np.ndarray, step: float, dated: bool, memory: np.ndarray
) -> np.ndarray:
    """``[2, rows]``: how many slots on each row is, or -1 for one that came before, and its slot's time."""
    found = np.ones((2, len(seconds)))
    for row, time in enumerate(seconds):
        if math.isnan(time):
            memory[ANCHOR] += step
        elif time == memory[LAST] and is_copy[row]:
            found[0, row] = 0
        elif time < memory[LAST] and dated and not memory[BEFORE_JUMP] < time:
            found[0, row] = -1
        elif not (time >= memory[LAST] and step):
            # A start, a count that starts again, or the row after a time that was wildly wrong.
            memory[LAST], memory[ANCHOR], memory[BEFORE_JUMP] = time, time, np.nan
        else:
            # An early row takes the next slot, and a later gap may make up for it.
            ahead = max(np.rint((time - memory[ANCHOR]) / step), 1.0)
            memory[BEFORE_JUMP] = memory[LAST] if ahead > 2 else np.nan
            memory[LAST], memory[ANCHOR] = time, memory[ANCHOR] + ahead * step
            memory[ANCHOR] -= step * (memory[ANCHOR] - time > 1.5 * step)
            found[0, row] = min(ahead, MOST_FILLED + 1)
        found[1, row] = memory[ANCHOR]
    return found


class Grid:
    """Places one piece of a recording after another. Without a clock, dated rows are only put in order."""

    def __init__(self, clock: Clock | None, channels: int, has_gaps: bool = False) -> None:
        """Sensors that report on change leave any number of gaps, which is not another step."""
        self.clock, self._has_gaps = clock, has_gaps
        self.memory, self.last_row = np.full(3, np.nan), np.full(channels, np.nan)
        self._first_steps: list[float] = []

    def place(self, times: Times | None, values: np.ndarray) -> Placement:
        step, rows = self.clock.step if self.clock else 0.0, np.arange(len(values))
        times = self._usable(times) if times and len(rows) else None
        if times is None:
            self.pass_over(len(rows))
            return Placement(rows, len(rows), None, rows, rows)
        seconds = np.where(np.isfinite(times.seconds), times.seconds, np.nan)
        # A row whose time cannot be read stays after the row before it.
        known = np.maximum.accumulate(np.where(np.isnan(seconds), np.isnan(seconds).argmin(), rows))
        order = np.argsort(seconds[known], kind="stable")
        seconds, ordered = seconds[order], values[order]
        self._check_step(seconds)
        # A row at the time where the last piece ended is held against that piece's last row.
        before = np.where((seconds == self.memory[LAST])[:, None], self.last_row, np.roll(ordered, 1, 0))
        is_copy = ((ordered == before) | (np.isnan(ordered) & np.isnan(before))).all(1) & bool(step)
        advances, anchors = _advances(seconds, is_copy, step, times.dated, self.memory)
        taken = np.maximum(advances, 0).astype(np.int64).cumsum() - 1
        slots, is_placed = np.empty_like(taken), (advances >= 0) & (taken >= 0)
        slots[order], wall, size = np.where(is_placed, taken, -1), None, int(taken[-1]) + 1
        if size:
            self.last_row[:] = ordered[is_placed][-1]
        if self.clock and self.clock.dated and size:
            # An empty slot counts back from the next row.
            next_row = np.searchsorted(taken, np.arange(size))
            local = (anchors + np.nan_to_num(times.offsets[known][order])) / step
            wall = local[next_row] - (taken[next_row] - np.arange(size))
        return Placement(slots, size, wall, order[is_placed], taken[is_placed])

    def follow(self, time: Moment, row: np.ndarray) -> tuple[int, float] | None:
        """A short cut for one row: 1 and its local time in steps, or 0 if it came before. Or else None."""
        last, anchor, before_jump = self.memory.tolist()
        step, seconds = self.clock.step if self.clock else 0.0, time.seconds
        if time.dated != (self.clock.dated if self.clock else True):
            return None
        if seconds < last and time.dated and not before_jump < seconds:
            return 0, math.nan
        if not math.isfinite(seconds) or seconds <= last or (step and seconds - anchor > 1.4 * step):
            return None
        if len(self._first_steps) == STREAM_STEPS - 1:
            self._check_step(np.array([seconds]))
        elif step and len(self._first_steps) < STREAM_STEPS and seconds > last:
            self._first_steps.append(seconds - last)
        _advances(np.array([seconds]), NO_COPY, step, time.dated, self.memory)
        self.last_row[:] = row
        return 1, (self.memory.item(ANCHOR) + time.offset) / step if step and time.dated else math.nan

    def pass_over(self, rows: int) -> None:
        """Rows that came without times."""
        if self.clock and not math.isnan(self.memory.item(ANCHOR)):
            self.memory[ANCHOR] += rows * self.clock.step

    def _usable(self, times: Times) -> Times | None:
        """The times, if they are of the training data's kind."""
        if self.clock is None:
            return times if times.dated else None
        known = times.seconds[np.isfinite(times.seconds)]
        if self.clock.dated and not times.dated and len(known):
            is_serial = known.min() > FIRST_SERIAL and known.max() < LAST_SERIAL and times.spelling == NUMBER
            if is_serial and np.ptp(known) * DAY < len(known) * MOST_GROWTH * self.clock.step:
                return times._replace(seconds=np.round((times.seconds - SERIAL_1970) * DAY, 2), dated=True)
        if times.dated != self.clock.dated:
            why = "are not of the kind that the training data had"
        elif not times.dated and len(known) - len(np.unique(known)) > RESTARTED_SHARE * len(known):
            why = "repeat, as if their count started again"
        else:
            return times
        if len(known):
            warn(f"the times {why}, so rows are taken as evenly spaced, in the order given")
        return None

    def _check_step(self, seconds: np.ndarray) -> None:
        if self.clock is None:
            return
        steps = np.diff(seconds[seconds == seconds], prepend=self.memory[LAST])
        steps = steps[steps > 0]
        if len(steps) < FILE_STEPS:
            if len(self._first_steps) >= STREAM_STEPS:
                return
            self._first_steps += steps.tolist()
            if len(steps := np.array(self._first_steps)) < STREAM_STEPS:
                return
        (shortest, usual), own = np.quantile(steps, [0.1, 0.5]), self.clock.step
        if usual < own / OTHER_STEP or (shortest > own * OTHER_STEP and not self._has_gaps):
            found, wanted = self.clock.words(usual), self.clock.words(own)
            raise InputError(
                f"these rows come every {found}, and the training rows came every {wanted}: "
                f"resample them to {wanted}, or fit a detector to rows with this step"
            )
