"""Times that run on when a machine's clock does not: through a change of local time, and past a wrong date.

A row's corrected time is its written time less a shift, which changes whenever the clock jumps.
"""

import copy
import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo.tables.dates import DAY, HOUR, clock_change_in, written_date

# A jump of a year, and of this many steps, is taken for a wrong clock and not for a gap.
FAR, FAR_STEPS = 360 * DAY, 500
# A clock that has run on for this many rows is believed.
TRUSTED_ROWS = 10
# So many late rows in a row, from a time that was never scored, are no stragglers.
LATE_ROWS = 25
# More than this many steps between two rows is a gap.
NEAR_STEPS = 2.5
MOST_REMEMBERED = 16
CLOCK_JUMP = "the clock jumps"


@dataclass
class Stretch:
    """Written times that follow each other."""

    first: float
    last: float
    rows: int = 1
    shift: float = 0.0
    # Added to a corrected time, this gives the time on the wall: as written, once the clock is believed.
    wall_shift: float = 0.0


class Timekeeper:
    """For one machine's dated rows. ``step`` is 0 if they are unevenly spaced.

    A row that was seen before gets a time before the latest, so whoever places it knows it for a replay.
    """

    def __init__(self, step: float) -> None:
        self._step, self._near = step, NEAR_STEPS * step or DAY
        self._far = max(FAR, FAR_STEPS * step)
        self._notes: list[str] = []
        self.forget()

    def forget(self) -> None:
        self._now: Stretch | None = None
        self._others: list[Stretch] = []
        # In the present stretch: the times on either side of each gap, and the count of rows before it.
        self._gaps: list[tuple[float, float, int]] = []
        # The previous row's time, and the start of the latest hour that came twice.
        self._previous = self._repeated_hour = math.nan
        self._replays_first_hour = False
        # How many late rows have come since the latest. A restart counts as one, since a replay may follow.
        self._late_rows = 0

    def to_fields(self) -> dict[str, Any]:
        return {
            "stretches": [astuple(stretch) for stretch in (*self._others, self._now) if stretch],
            "gaps": self._gaps,
            "repeated_hour": self._repeated_hour,
        }

    def restore(self, fields: Mapping[str, Any]) -> None:
        self._others = [
            Stretch(_finite(first), _finite(last), int(rows), *map(_finite, shifts))
            for first, last, rows, *shifts in fields["stretches"]
        ]
        self._now = self._others.pop() if self._others else None
        self._gaps = [(_finite(before), _finite(after), int(rows)) for before, after, rows in fields["gaps"]]
        self._previous = self._now.last if self._now else math.nan
        self._repeated_hour, self._late_rows = float(fields["repeated_hour"]), 1

    def correct_one(self, time: float, is_local: bool) -> tuple[float, float]:
        """The corrected time, and what to add to it for the time on the wall. Local times have no zone."""
        if not math.isfinite(time) and (now := self._now):
            # Among replayed rows, one without a time is replayed too.
            return now.first - self._near - now.shift if self._previous != now.last else time, now.wall_shift
        if not math.isfinite(time):
            return time, 0.0
        found = self._next(time, is_local)
        self._tell()
        return found

    def correct(self, times: np.ndarray, offsets: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
        """``[2, rows]``, as ``correct_one`` gives them. Rows may be in any order, and of several ``tags``."""
        found, is_known = np.stack([times, np.zeros(len(times))]), np.isfinite(times)
        if not is_known.any():
            return found
        latest = self._now.last - self._now.shift if self._now else -math.inf
        tags = None if tags is None else tags[is_known]
        found[:, is_known] = self._in_any_order(times[is_known], not offsets[is_known].any(), tags)
        self._tell()
        before = found[0, np.maximum.accumulate(np.where(is_known, np.arange(len(times)), 0))]
        found[0] = np.where(before < latest, before, found[0])
        return found

    def _in_any_order(self, times: np.ndarray, is_local: bool, tags: np.ndarray | None) -> np.ndarray:
        # If correcting the clock puts the rows in order, they are in the order in which they were taken.
        if 0 < np.count_nonzero(np.diff(times) < 0) <= MOST_REMEMBERED:
            trial = copy.deepcopy(self)
            if (np.diff((found := trial._in_turn(times, is_local))[0]) >= 0).all():
                vars(self).update(vars(trial))
                return found
        order = _sorted(times, tags) if is_local else np.argsort(times, kind="stable")
        found = np.empty((2, len(times)))
        found[:, order] = self._in_turn(times[order], is_local)
        return found

    def _tell(self) -> None:
        while self._notes:
            warn(self._notes.pop(0))

    def _in_turn(self, times: np.ndarray, is_local: bool) -> np.ndarray:
        """Only the rows at a jump, or soon after one, need to be looked at one by one."""
        found, steps = np.empty((2, len(times))), np.diff(times)
        starts = [0, *(np.flatnonzero((steps < 0) | (steps > min(self._near, HOUR))) + 1).tolist()]
        later_rows = np.append(0, np.cumsum(steps > 0))
        earliest_ahead = np.minimum.accumulate(times[::-1])[::-1]
        for start, stop in zip(starts, [*starts[1:], len(times)], strict=True):
            for at in range(start, stop):
                time = times.item(at)
                lasts = later_rows[-1] - later_rows[at] >= TRUSTED_ROWS and earliest_ahead[at] >= time
                # Among rows that come together, one that belongs in a gap is only out of order.
                found[:, at] = self._next(time, is_local, lasts, may_go_back=at == 0)
                now = self._now
                if now and now.last == time and now.wall_shift == now.shift and not self._replays_first_hour:
                    found[0, at:stop], found[1, at:stop] = times[at:stop] - now.shift, now.shift
                    now.last = self._previous = times.item(stop - 1)
                    now.rows += int(later_rows[stop - 1] - later_rows[at])
                    break
        return found

    def _next(
        self, time: float, is_local: bool, lasts: bool = False, may_go_back: bool = True
    ) -> tuple[float, float]:
        """``lasts`` says that the rows after this one are known to go on from its time."""
        now, previous, self._previous = self._now, self._previous, time
        if now is None:
            self._now = Stretch(time, time)
            return time, 0.0
        hour = self._repeated_hour
        if hour <= now.last < hour + HOUR:
            was_replaying = self._replays_first_hour
            is_second = previous - time >= HOUR / 2 or time - previous >= HOUR / 2 or time >= hour + HOUR
            self._replays_first_hour = time < hour or (self._replays_first_hour and not is_second)
            if self._replays_first_hour and time >= now.first:
                return time - now.shift - HOUR, now.wall_shift + HOUR
            # The step back into the second hour has been counted already.
            previous = time if was_replaying else previous
        if 0 <= time - now.last <= min(self._near, HOUR):
            pass
        elif is_local and (change := self._change(now, time, previous)):
            now.shift, now.wall_shift, now.last = now.shift + change, now.wall_shift + change, time
        elif not (0 <= time - now.last <= self._near or self._follow_jump(now, time, lasts, may_go_back)):
            self._late_rows = self._late_rows + (time != previous) if may_go_back else 1
            # A replay of a stretch that was dated ahead must still come before the latest row.
            time = time if now.first <= time < now.last else now.first - self._near
            return time - now.shift, now.wall_shift
        now = self._now or now
        now.rows, now.last, self._late_rows = now.rows + (time > now.last), time, 0
        if now.rows >= TRUSTED_ROWS:
            now.wall_shift = now.shift
        return time - now.shift, now.wall_shift

    def _change(self, now: Stretch, time: float, previous: float) -> float:
        """An hour either way, if some country changed its clocks between the last row and this one."""
        if self._step > HOUR / 2:
            return 0.0
        hour, slack = time - time % HOUR, NEAR_STEPS * self._step
        if now.last < hour - HOUR and time - now.last <= HOUR + slack:
            return HOUR * (clock_change_in(hour - HOUR) > 0)
        # A small step back may be a straggler, and after a restart a large one may be a replay.
        least = max(slack, HOUR / 6) if hour != self._repeated_hour else HOUR / 2
        least = HOUR - slack if self._late_rows and previous == now.last else least
        steps_back = now.last - HOUR / 6 < previous and time <= previous - min(least, HOUR - self._step)
        if steps_back and now.last < hour + HOUR and clock_change_in(hour) < 0:
            self._repeated_hour = hour
            return -HOUR
        return 0.0

    def _follow_jump(self, now: Stretch, time: float, lasts: bool, may_go_back: bool) -> bool:
        """Finds the stretch that ``time`` goes on with, and makes it the present one. False for a replay."""
        if now.first <= time < now.last:
            return may_go_back and self._go_back(now, time)
        self._others = [other for other in self._others if not now.first < other.first <= now.last]
        if any(other.first <= time <= other.last for other in self._others):
            return False
        distance = abs(time - now.last)
        if earlier := [other for other in self._others if 0 < time - other.last < min(distance, self._far)]:
            self._others.remove(resumed := max(earlier, key=lambda other: other.last))
            resumed.shift = resumed.wall_shift = min(resumed.shift, self._shift_to_follow(now, time))
            self._switch(now, resumed)
            return True
        # Nothing vouches for a stream's first rows.
        is_young = now.rows < TRUSTED_ROWS
        if time > now.last and (distance < self._far or (lasts and not is_young)):
            self._gaps = [*self._gaps[1 - MOST_REMEMBERED :], (now.last, time, now.rows)]
            return True
        if time < now.first and now.first - time < self._far:
            is_sudden = not self._late_rows and now.first - time > TRUSTED_ROWS * self._near
            if not (
                (is_sudden and (may_go_back or is_young)) or (may_go_back and self._late_rows >= LATE_ROWS)
            ):
                return False
        shift = self._shift_to_follow(now, time)
        is_believed = is_young or distance < self._far
        self._switch(now, Stretch(time, time, 1, shift, shift if is_believed else now.wall_shift))
        self._note(now.last, time)
        return True

    def _go_back(self, now: Stretch, time: float) -> bool:
        """To the time before a gap, as a clock does that was ahead. Rows that fill a gap are only late."""
        slack = NEAR_STEPS * self._step
        for at, (before, after, rows) in enumerate(self._gaps):
            # The clock goes back by as much as it once went forward.
            is_undone = (
                abs(now.last - time - (after - before) + 2 * self._step) <= slack < (after - before) / 2
            )
            is_brief = now.rows - rows < TRUSTED_ROWS and after - before > FAR_STEPS * self._step
            is_lasting = self._late_rows >= LATE_ROWS or (is_undone and self._late_rows == 1)
            is_unseen = before < time < after - slack
            if (is_undone and not self._late_rows) or (is_unseen and (is_brief or is_lasting)):
                self._note(now.last, time)
                shift, gaps = self._shift_to_follow(now, time), self._gaps[:at]
                ahead = Stretch(after, now.last, now.rows - rows, now.shift, now.shift)
                self._switch(ahead, Stretch(now.first, time, rows + 1, shift, shift))
                self._gaps = gaps
                return True
        return False

    def _shift_to_follow(self, now: Stretch, time: float) -> float:
        """Whole steps, so that rows keep their place on the grid."""
        step = self._step or 1.0
        return step * (round((time - now.last + now.shift) / step) - 1)

    def _switch(self, left: Stretch, entered: Stretch) -> None:
        self._others, self._now, self._gaps = [*self._others, left], entered, []
        if len(self._others) > MOST_REMEMBERED:
            self._others.remove(min(self._others, key=lambda other: other.rows))

    def _note(self, before: float, after: float) -> None:
        self._notes.append(
            f"{CLOCK_JUMP} from {written_date(before)} to {written_date(after)}, so one of them is wrong. "
            "The rows are scored in the order in which they came"
        )


def _sorted(times: np.ndarray, tags: np.ndarray | None) -> np.ndarray:
    """The order of local times, in which an hour that came twice stays two hours."""
    steps = np.diff(times)
    places = np.arange(len(times))[:: -1 if (steps < 0).sum() > (steps > 0).sum() else 1]
    if (steps > 0).all() or (steps < 0).all():
        return places
    codes = np.zeros(len(times)) if tags is None else np.unique(tags.astype(str), return_inverse=True)[1]
    hours = times // HOUR
    places = places[np.lexsort([hours[places], codes[places]])]
    # Each sensor's times lie beyond those of the one before, so that one running maximum serves them all.
    apart = (times - times.min() + codes * (np.ptp(times) + 1))[places]
    is_again = np.zeros(len(times), bool)
    is_again[places[1:]] = apart[1:] <= np.maximum.accumulate(apart)[:-1]
    unfolded, with_repeats = times.copy(), np.unique(hours[is_again])
    for hour in np.setdiff1d(with_repeats, with_repeats + 1).tolist():
        if clock_change_in(hour * HOUR) >= 0:
            continue
        # Rows that are only shuffled do not make an hour fuller than those around it.
        is_in, around = hours == hour, max((hours == hour + side).sum() for side in (-1, 1))
        if is_in.sum() > 1.5 * around and is_again[is_in].mean() > 1 / 3:
            unfolded += HOUR * ((hours > hour) | (is_in & is_again))
    return np.argsort(unfolded, kind="stable")


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise ValueError("a time is not finite")
    return number
