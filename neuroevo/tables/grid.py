"""Putting rows on the training data's grid of times: in order, and with room for those that are absent."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from neuroevo._runtime.jit import compiled, inlined
from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.dates import DAY
from neuroevo.tables.timekeeping import Timekeeper

# A longer gap is filled with only this many rows, which no window gets across.
MOST_FILLED = 500
# Times are evenly spaced if most steps are the usual one, and nearly all are close to a multiple of it.
USUAL_SHARE, MULTIPLE_SHARE, CLOSE = 0.5, 0.9, 0.25
# Training times that are mostly gaps make no grid.
MOST_GROWTH = 8
# A step this many times longer or shorter than in training is another, if it lasts for this many rows.
OTHER_STEP, LEAST_STEPS = 1.25, 8
# A count of elapsed time with more repeats than this has started again part way.
RESTARTED_SHARE = 0.01
ROUND_STEPS = np.concatenate(
    [
        np.outer([0.001, 0.01, 0.1], [1, 2, 5]).ravel(),
        np.outer([1, 60], [1, 2, 3, 5, 10, 15, 20, 30]).ravel(),
        3600 * np.array([1, 2, 3, 4, 6, 12]),
        DAY * np.array([1, 7]),
    ]
)
ROUNDING = 0.03
# A reading between two slots leaps if it is this many usual changes from the last, which is a gross fault.
# The usual change is a mean over about this many rows.
LEAP, USUAL_ROWS = 10.0, 100
# The memory: the last time, and that of its slot.
LAST, ANCHOR = range(2)
# The pace: the last step, how many in a row were like it and unlike the clock's, and any that has lasted.
LAST_STEP, STEPS_AT_IT, LASTING_STEP = range(3)
# In place of a slot: that of the last piece's last row, and none for a row that came before.
SHARED, CAME_BEFORE = -1, -2


class Times(NamedTuple):
    """Unix time if ``dated``, and otherwise a count in any unit. NaN where a time cannot be read."""

    seconds: np.ndarray
    offsets: np.ndarray  # of local time from ``seconds``
    dated: bool
    spelling: str = ""
    shifts: np.ndarray | None = None  # of the time on the wall from ``seconds``, once those are corrected

    def take(self, places: np.ndarray | slice) -> "Times":
        shifts = None if self.shifts is None else self.shifts[places]
        return Times(self.seconds[places], self.offsets[places], self.dated, self.spelling, shifts)

    def at(self, row: int) -> "Moment":
        shift = 0.0 if self.shifts is None else self.shifts.item(row)
        return Moment(self.seconds.item(row), self.offsets.item(row), self.dated, self.spelling, shift)

    def corrected(self, timekeeper: Timekeeper, tags: np.ndarray | None = None) -> "Times":
        """For a change of clocks or a wrong one, unless that has been done."""
        if self.shifts is not None or not self.dated:
            return self
        if len(self.seconds) == 1:
            found = np.array(timekeeper.correct_one(self.seconds.item(), not self.offsets.item()))
            return Times(found[:1], self.offsets, True, self.spelling, found[1:])
        seconds, shifts = timekeeper.correct(self.seconds, self.offsets, tags)
        return Times(seconds, self.offsets, True, self.spelling, shifts)

    def on_the_wall(self) -> "Times":
        return self if self.shifts is None else Times(self.seconds + self.shifts, *self[1:4])

    def order(self) -> np.ndarray:
        """A row whose time cannot be read stays after the row before it."""
        return np.argsort(self.seconds[latest_known(self.seconds)], kind="stable")


def latest_known(seconds: np.ndarray) -> np.ndarray:
    """For each row, the last up to it whose time is known, or else the first."""
    is_unread = ~np.isfinite(seconds)
    return np.maximum.accumulate(np.where(is_unread, is_unread.argmin(), np.arange(len(seconds))))


class Moment(NamedTuple):
    """One of ``Times`` that are corrected."""

    seconds: float
    offset: float
    dated: bool
    spelling: str = ""
    shift: float = 0.0

    def as_times(self) -> Times:
        seconds, offsets, shifts = np.array([[self.seconds], [self.offset], [self.shift]])
        return Times(seconds, offsets, self.dated, self.spelling, shifts)


@dataclass(frozen=True)
class Clock:
    step: float
    dated: bool
    spelling: str  # settles day first or month first, where a later file leaves that open
    phase: float = 0.0  # of the rows' times, in a step
    end: float = 0.0  # of the training rows, near which later dates are likeliest to be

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
        phase, end = phase if 0 <= phase < step else 0.0, float(fields.get("end", 0))
        return cls(step, bool(fields["dated"]), str(fields["spelling"]), phase, end)


def learn_clock(recordings: Sequence[Times | None]) -> Clock | None:
    """None unless every recording has times of one kind, and they are evenly spaced."""
    known = [times for times in recordings if times is not None]
    if len(known) < len(recordings) or len({times.dated for times in known}) != 1:
        return None
    steps = np.concatenate([np.diff(np.sort(times.seconds[np.isfinite(times.seconds)])) for times in known])
    if len(steps) < LEAST_STEPS or not (usual := float(np.median(steps))) > 1e-9:
        return None
    ratios = steps / usual
    is_usual, is_multiple = np.abs(ratios - 1) < CLOSE, np.abs(ratios - np.rint(ratios)) < CLOSE
    is_sparse = np.minimum(ratios, MOST_FILLED).mean() > MOST_GROWTH
    if is_usual.mean() < USUAL_SHARE or is_multiple.mean() < MULTIPLE_SHARE or is_sparse:
        return None
    # A logger's jitter moves the mean a little, and months differ in length.
    mean, first = float(steps[is_usual].mean()), known[0]
    step = next((near for near in (round(mean), usual) if abs(near / mean - 1) < 1e-3), mean)
    last = known[-1].seconds[np.isfinite(known[-1].seconds)]
    return Clock(step, first.dated, first.spelling, phase_of(last, step), max(last.tolist(), default=0.0))


def usual_step(moments: np.ndarray) -> tuple[float, bool]:
    """Between two or more different times in order, and whether most steps are near it."""
    steps = np.diff(moments)
    near = steps[np.abs(steps / np.quantile(steps, 0.5, method="lower") - 1) < CLOSE]
    return float(near.mean()), len(near) > len(steps) / 2


def round_step(seconds: float) -> float:
    """The nearest that a person would set a logger to."""
    return float(ROUND_STEPS[np.abs(np.log(ROUND_STEPS / seconds)).argmin()])


def phase_of(seconds: np.ndarray, step: float) -> float:
    """Where in a step the times fall, to the nearest quarter. 0 if they fall anywhere."""
    turns = np.exp(2j * np.pi * (seconds[np.isfinite(seconds)] / step % 1))
    mean = turns.sum() / max(len(turns), 1)
    return float(round(np.angle(mean) * 2 / np.pi) % 4 * step / 4) if abs(mean) > 0.5 else 0.0


class Placement(NamedTuple):
    """Each row's slot among ``size``. A copy shares the slot of the row before it, and so does a row that
    falls between two slots."""

    slots: np.ndarray
    size: int
    local_time: np.ndarray | None  # each slot's local time, in steps
    order: np.ndarray  # the rows that did not come before, by slot
    ordered_slots: np.ndarray

    def filled(self, values: np.ndarray, start: int, stop: int) -> np.ndarray:
        """The first row of each of some slots, with NaN for an empty one."""
        rows, table = self.rows_in(start, stop), np.full((stop - start, values.shape[1]), np.nan)
        firsts = rows[np.diff(self.slots[rows], prepend=-1) > 0]
        table[self.slots[firsts] - start] = values[firsts]
        return table

    def rows_in(self, start: int, stop: int) -> np.ndarray:
        return self.order[slice(*np.searchsorted(self.ordered_slots, [start, stop]))]


@inlined
def _is_copy(row: np.ndarray, last_row: np.ndarray) -> bool:
    for channel in range(len(row)):
        if row[channel] != last_row[channel] and not (
            math.isnan(row[channel]) and math.isnan(last_row[channel])
        ):
            return False
    return True


@inlined
def _leaps(row: np.ndarray, last_row: np.ndarray, changes: np.ndarray) -> bool:
    for channel in range(len(row)):
        if abs(row[channel] - last_row[channel]) > LEAP * changes[0, channel]:
            return True
    return False


@inlined
def usual_change_after(change: float, usual: float, count: float) -> float:
    """A running mean of ``count`` changes, in which a leap counts as the least one would."""
    return usual + ((min(change, LEAP * usual) if usual else change) - usual) / count


@inlined
def _keep(row: np.ndarray, last_row: np.ndarray, changes: np.ndarray) -> None:
    """``changes`` are each channel's usual one, and how many that rests on."""
    for channel in range(len(row)):
        change = abs(row[channel] - last_row[channel])
        if math.isfinite(change):
            changes[1, channel] = min(changes[1, channel] + 1, USUAL_ROWS)
            changes[0, channel] = usual_change_after(change, changes[0, channel], changes[1, channel])
        last_row[channel] = row[channel]


@inlined
def _note_pace(since: float, step: float, pace: np.ndarray) -> None:
    """Long steps are another pace only if they are alike. Otherwise they are gaps."""
    is_faster = max(since, pace[LAST_STEP]) < step / OTHER_STEP
    is_slower = since > step * OTHER_STEP and abs(since - pace[LAST_STEP]) < CLOSE * step
    pace[LAST_STEP], pace[STEPS_AT_IT] = since, pace[STEPS_AT_IT] + 1 if is_faster or is_slower else 0
    if pace[STEPS_AT_IT] >= LEAST_STEPS:
        pace[LASTING_STEP] = since


@compiled
def _advances(
    seconds: np.ndarray,
    values: np.ndarray,
    step: float,
    dated: bool,
    memory: np.ndarray,
    last_row: np.ndarray,
    changes: np.ndarray,
    pace: np.ndarray,
) -> np.ndarray:
    """``[2, rows]``: how many slots on each row is, or -1 for one that came before, and its slot's time."""
    found = np.ones((2, len(seconds)))
    for row, time in enumerate(seconds):
        since = time - memory[LAST]
        if since > 0 and step:
            _note_pace(since, step, pace)
        is_quick = since <= step / 2 or (since < step and pace[STEPS_AT_IT] >= LEAST_STEPS)
        # At this pace, a later row will come nearer to the next slot.
        is_between = since > 0 and is_quick and time + since / 2 < memory[ANCHOR] + step
        if math.isnan(time):
            memory[ANCHOR] += step
        elif since == 0 and step and _is_copy(values[row], last_row):
            found[0, row] = 0
        elif since < 0 and dated:
            found[0, row] = -1
        elif not (since >= 0 and step):
            # A start, or a count that starts again.
            memory[LAST], memory[ANCHOR] = time, time
        elif is_between and not _leaps(values[row], last_row, changes):
            memory[LAST], found[0, row] = time, 0
        else:
            # An early row takes the next slot, and a later gap may make up for it.
            ahead = max(np.rint((time - memory[ANCHOR]) / step), 1.0)
            memory[LAST], memory[ANCHOR] = time, memory[ANCHOR] + ahead * step
            memory[ANCHOR] -= step * (memory[ANCHOR] - time > 1.5 * step)
            found[0, row] = min(ahead, MOST_FILLED + 1)
        if found[0, row] > 0:
            _keep(values[row], last_row, changes)
        found[1, row] = memory[ANCHOR]
    return found


class Grid:
    """Places one piece of a recording after another. Without a clock, dated rows are only put in order."""

    def __init__(self, clock: Clock | None, channels: int, has_gaps: bool = False) -> None:
        """Sensors that report on change leave any number of gaps, which is not another step."""
        self.clock, self._has_gaps, self._step = clock, has_gaps, float(clock.step) if clock else 0.0
        self.timekeeper = Timekeeper(self._step if clock and clock.dated else 0.0)
        self._memory, self._last_row = np.full(2, np.nan), np.full(channels, np.nan)
        self._changes, self._pace = np.zeros((2, channels)), np.zeros(3)
        self._has_placed = self._has_warned = False

    def state(self) -> dict[str, np.ndarray]:
        """The live arrays. Writing to them restores it."""
        return {
            "grid": self._memory,
            "grid.row": self._last_row,
            "grid.changes": self._changes,
            "grid.pace": self._pace,
        }

    def forget_time(self) -> None:
        """The next row follows the last, whatever its time."""
        self._memory[:] = np.nan
        self.timekeeper.forget()

    def place(self, times: Times | None, values: np.ndarray) -> Placement:
        rows = np.arange(len(values))
        times = self._usable(times) if times and len(rows) else None
        if times is None:
            self.pass_over(len(rows))
            return Placement(rows, len(rows), None, rows, rows)
        times = times.corrected(self.timekeeper)
        order, last = times.order(), self._memory.item(LAST)
        seconds = np.where(np.isfinite(times.seconds), times.seconds, np.nan)[order]
        advances, anchors = self._advance(seconds, values[order], times.dated)
        taken = np.maximum(advances, 0).astype(np.int64).cumsum() - 1
        # After a restart, a copy of the last row is a replay.
        is_placed = (advances >= 0) & ~((taken < 0) & (seconds == last) & (not self._has_placed))
        slots, local_time, size = np.empty_like(taken), None, int(taken[-1]) + 1
        slots[order] = np.where(is_placed, taken, CAME_BEFORE)
        self._has_placed |= bool(is_placed.any())
        if self.clock and self.clock.dated and size:
            # An empty slot counts back from the next row.
            next_row = np.searchsorted(taken, np.arange(size))
            offsets = times.offsets + (0 if times.shifts is None else times.shifts)
            local = (anchors + np.nan_to_num(offsets[latest_known(times.seconds)][order])) / self._step
            local_time = local[next_row] - (taken[next_row] - np.arange(size))
        return Placement(slots, size, local_time, order[is_placed], taken[is_placed])

    def follow(self, time: Moment, row: np.ndarray) -> tuple[int, float] | None:
        """A short cut for one row: 1 and its local time in steps, or 0 if it came before. Or else None."""
        (last, anchor), step, seconds = self._memory.tolist(), self._step, time.seconds
        if time.dated != (self.clock.dated if self.clock else True):
            return None
        if seconds < last and time.dated:
            return 0, math.nan
        is_early = seconds <= last or seconds - last < step / OTHER_STEP
        if not math.isfinite(seconds) or is_early or (step and seconds - anchor > 1.4 * step):
            return None
        self._advance(np.array([seconds]), row[None], time.dated)
        self._has_placed = True
        local = self._memory.item(ANCHOR) + (time.offset + time.shift)
        return 1, local / step if step and time.dated else math.nan

    def pass_over(self, rows: int) -> None:
        """Rows that came without times."""
        if self.clock and not math.isnan(self._memory.item(ANCHOR)):
            self._memory[ANCHOR] += rows * self.clock.step

    def _advance(self, seconds: np.ndarray, values: np.ndarray, dated: bool) -> np.ndarray:
        found = _advances(
            seconds, values, self._step, dated, self._memory, self._last_row, self._changes, self._pace
        )
        if self.clock and (step := self._pace.item(LASTING_STEP)):
            is_faster, self._pace[LASTING_STEP] = step < self._step, 0
            if not self._has_warned and (is_faster or not self._has_gaps):
                self._has_warned = True
                fate = "Those in between share the score before, unless a reading leaps"
                warn(
                    f"some rows come every {self.clock.words(step)}, and are put on the detector's grid of "
                    f"{self.clock.words(self._step)}. {fate if is_faster else 'Those in between are missing'}"
                )
        return found

    def _usable(self, times: Times) -> Times | None:
        """The times, if they are of the training data's kind."""
        if self.clock is None:
            return times if times.dated else None
        known = times.seconds[np.isfinite(times.seconds)]
        if times.dated != self.clock.dated:
            why = "are not of the kind that the training data had"
        elif not times.dated and len(known) - len(np.unique(known)) > RESTARTED_SHARE * len(known):
            why = "repeat, as if their count started again"
        else:
            return times
        if len(known):
            warn(f"the times {why}, so rows are taken as evenly spaced, in the order given")
        return None
