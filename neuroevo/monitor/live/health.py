"""Not seeing is an alarm too: a machine or a whole feed that falls silent, and lines that cannot be read.

Silence is measured by two clocks. The feed's clock is moved on by the machines that do report, so a replay
gives the same events. The timer runs only on a live feed, where it also catches all of them stopping.
"""

import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from datetime import datetime
from typing import Any

from neuroevo.detectors.alarms.stalls import STALLING
from neuroevo.monitor.fleet import LEAST_SILENCE, SILENT, LastRow, Machine, Machines, feed_alarm
from neuroevo.monitor.live.events import Events, Occasion
from neuroevo.monitor.live.messages import UNREADABLE, when
from neuroevo.monitor.monitor import REPLAYED, UNKNOWN_MACHINE
from neuroevo.monitor.sinks import Results, Sink

# So many lines in a row are no glitch.
UNREADABLE_LINES, LATE_ROWS = 10, 30
# Seconds between rows, until the detector or the feed shows better.
UNKNOWN_PACE = 120.0
PACE_ROWS = 100
# After a restart, the timer waits for a replay: lines that come at this rate a second, for at most so long.
REPLAY_RATE, LONGEST_REPLAY = 200, 600.0
FEED = ""


@dataclass
class Pulse:
    """Of a machine's rows. Spans are in the feed's own units, which are seconds if it has dates."""

    feed_time: float = 0.0  # the feed's clock at its last row
    due: float = math.inf  # the feed's clock when it is next looked at
    seconds: float = math.nan  # the time of that row
    rows: int = 0
    pace: float = 0.0
    timer_pace: float = 0.0
    # Rows that come in batches are late as a habit. That holds until its own time passes ``habit_until``.
    habit: float = 0.0
    habit_until: float = -math.inf
    rejected: int = 0  # lines in a row
    readable: str = ""  # the time of the last line that was not
    unix_time: float = math.nan
    # Not stored, since the timer starts again.
    timer: float = field(default=0.0, init=False)
    rows_seen: int = field(default=-1, init=False)
    late: tuple[str, int] = field(default=("", 0), init=False)  # the last late row's time, and their count


class Health(Sink):
    def __init__(self, machines: Machines, events: Events) -> None:
        self._machines, self._events = machines, events
        self.pulses: dict[str, Pulse] = {}
        self.lines: Counter[str] = Counter()
        # A fleet's feed as a whole. Its first and latest rows, and whose the latest was.
        self._feed, self._first, self._latest, self._speaker = Pulse(), _now(), _now(), ""
        self._turns, self._next_due, self._line = 0, math.inf, 0
        self._timer = self._back_at = self._replay_time = 0.0
        self._is_replaying = self._has_read = False
        self._replayed, self._slow_time, self._stranger_at = 0, 0.0, -math.inf

    def start(self) -> None:
        """With the machines that it should hear from, again after the detector has changed."""
        detectors, known = self._machines.detectors, {machine.name: machine for machine in self._machines}
        names = detectors.fleet or (known if detectors.by else [""])
        self.pulses = {name: self.pulses.get(name) or self._new_pulse() for name in names}
        for name, machine in known.items():
            self.pulses[name].rows_seen = machine.stream.rows_seen
        self._next_due = -math.inf

    def to_fields(self) -> dict[str, Any]:
        pulses = {name: astuple(pulse)[:-3] for name, pulse in self.pulses.items()}
        return {
            "pulses": pulses,
            "feed": (astuple(self._feed)[:-3], self._first, self._latest, self._speaker, self._turns),
        }

    def restore(self, fields: Mapping[str, Any]) -> None:
        self.pulses = {str(name): Pulse(*pulse) for name, pulse in dict(fields["pulses"]).items()}
        feed, first, latest, self._speaker, self._turns = fields["feed"]
        self._feed, self._first, self._latest = Pulse(*feed), LastRow(*first), LastRow(*latest)

    def add(self, results: Results) -> None:
        """A line's rows are taken together, in ``after_line``."""

    def after_line(self, machine: Machine | None, line: int, label: str, fault: str) -> None:
        is_new_line, self._line = line != self._line, line
        reason = fault if fault in ("", REPLAYED, UNKNOWN_MACHINE) else "unreadable"
        self.lines[reason] += is_new_line
        pulse = None if machine is None else self.pulses.get(machine.name)
        if machine and pulse is None:
            pulse = self.pulses[machine.name] = self._new_pulse()
        if machine and pulse and machine.stream.rows_seen != max(pulse.rows_seen, 0):
            self._hear(machine, pulse)
        if fault == REPLAYED and machine and pulse:
            # Bad lines within a replay have been counted before. Those after its last row are counted afresh.
            is_last = (machine.name, label) == (self._speaker, self._latest.label)
            self._is_replaying = not (self._has_read or is_last)
            self._feed.rejected *= not is_last
            self._replayed += 1
            if self._has_read:
                self._count_late(machine, pulse, label)
        elif not fault and machine and pulse:
            self._is_replaying, self._has_read = False, True
            for name, counted in ((machine.name, pulse), (FEED, self._feed)):
                if counted.rejected or self._events.is_open(name, UNREADABLE):
                    self._events.close(
                        UNREADABLE, Occasion(name, machine.last._replace(label=label or machine.last.label))
                    )
                counted.rejected, counted.readable = 0, label or machine.last.label
        elif is_new_line and not self._is_replaying:
            self._stranger_at = self._feed.feed_time if fault == UNKNOWN_MACHINE else self._stranger_at
            self._reject(machine, pulse, fault)

    def tick(self, seconds: float) -> None:
        """Moves the timer on."""
        replayed, self._replayed = self._replayed, 0
        if not self._has_read and replayed >= REPLAY_RATE * seconds and self._replay_time < LONGEST_REPLAY:
            self._replay_time += seconds
            return
        # Late lines that trickle in are no replay, but a clock that is behind.
        self._slow_time += seconds * self._is_replaying
        if self._slow_time >= LEAST_SILENCE / 2:
            self._is_replaying, self._has_read = False, True
        self._timer += seconds
        if self._events.is_open(FEED, UNREADABLE):
            self._raise(
                FEED, UNREADABLE, "", self._feed.readable, self._time_of(FEED, self._timer - self._feed.timer)
            )
            return
        silences = {
            name: self._timer - max(pulse.timer, self._back_at) for name, pulse in self.pulses.items()
        }
        overdue = [
            name for name, silence in silences.items() if self._is_overdue(name, silence, by_timer=True)
        ]
        if self._machines.detectors.by and (overdue or not silences) and self._has_feed_stopped(silences):
            self._raise_silence(FEED, self._time_of(FEED, self._timer - self._feed.timer))
        else:
            for name in overdue:
                self._raise_silence(name, self._time_of(name, self._timer - self.pulses[name].timer))

    def _new_pulse(self) -> Pulse:
        pulse = Pulse(self._feed.feed_time, self._feed.feed_time)
        pulse.timer = self._timer
        return pulse

    def _hear(self, machine: Machine, pulse: Pulse) -> None:
        last, feed = machine.last, self._feed
        if not feed.rows:
            self._first = last
        self._turns += machine.name != self._speaker
        self._latest, self._speaker, feed.rows = last, machine.name, feed.rows + 1
        if advance := self._learn_pace(last, pulse):
            # One row moves the feed on by a step at most, so one clock that jumps silences nobody.
            feed.feed_time = max(feed.feed_time, pulse.feed_time + min(advance, 1.5 * pulse.pace))
        pulse.feed_time, pulse.seconds, pulse.rows = feed.feed_time, last.seconds, pulse.rows + 1
        pulse.due = feed.feed_time + STALLING.least_silence * pulse.pace if pulse.pace else math.inf
        pulse.rows_seen, pulse.unix_time, pulse.late = machine.stream.rows_seen, time.time(), ("", 0)
        self._events.covered.discard(machine.name)
        pulse.timer = feed.timer = self._timer
        self._next_due = min(self._next_due, pulse.due)
        for name in (FEED, machine.name):
            if self._events.is_open(name, SILENT):
                self._events.close(SILENT, Occasion(name, last))
                self._back_at = self._timer if name == FEED else self._back_at
        if feed.feed_time >= self._next_due and self._machines.detectors.by:
            self._judge_by_the_others(last)

    def _learn_pace(self, last: LastRow, pulse: Pulse) -> float:
        """Gives how far the machine's own time has advanced."""
        pulse.pace = last.step or pulse.pace
        if not (advance := last.seconds - pulse.seconds) > 0:
            return 0.0
        waited, weight = self._timer - pulse.timer, 1 / min(max(pulse.rows, 1), PACE_ROWS)
        delay = max(
            self._feed.feed_time - pulse.feed_time, waited if last.dated else 0, 0 if last.step else advance
        )
        # Rows that were only late leave no gap. Without a grid, no pause can be told from a gap.
        if delay >= (least := STALLING.least_silence * pulse.pace) > 0 and (advance < least or not last.step):
            pulse.habit = delay if last.seconds <= pulse.habit_until else 0.0
            pulse.habit_until = last.seconds + STALLING.margin * delay
        pulse.pace = last.step or pulse.pace + weight * (advance - pulse.pace)
        pulse.timer_pace += weight * (waited - pulse.timer_pace)
        return advance

    def _judge_by_the_others(self, witness: LastRow) -> None:
        now = self._feed.feed_time
        # In a file that has one machine after another, the later ones have not had their turn yet.
        takes_turns = self._turns > 2 * sum(pulse.rows > 0 for pulse in self.pulses.values())
        for name, pulse in self.pulses.items():
            if pulse.due <= now:
                pulse.due = now + (pulse.pace or self.pulses[self._speaker].pace)
                # Both must show it: clocks may differ by hours, and a file need not be in time order.
                silence = min(now - pulse.feed_time, witness.on_the_wall - self._time_of(name, 0).on_the_wall)
                if (pulse.rows or takes_turns) and self._is_overdue(name, silence, by_timer=False):
                    self._raise_silence(name, self._time_of(name, silence)._replace(label=witness.label))
        self._next_due = min(pulse.due for pulse in self.pulses.values())

    def _is_overdue(self, name: str, silence: float, by_timer: bool) -> bool:
        """As long as the tracker would wait for a row, had another come."""
        pulse = self.pulses[name]
        if pulse.rows:
            is_dated = self._machines.of(name).last.dated
            pace = pulse.timer_pace if by_timer and not is_dated else pulse.pace
        else:
            clock = self._machines.detectors.find(name)[1].input_clock()
            is_dated = bool(clock and clock.dated)
            pace = clock.step if clock and (is_dated or not by_timer) else 0.0
        is_seconds = by_timer or is_dated
        pace = pace or (UNKNOWN_PACE if is_seconds and pulse.rows < 2 else 0.0 if by_timer else math.inf)
        habit = pulse.habit if pulse.seconds <= pulse.habit_until and (is_dated or not by_timer) else 0.0
        least = max(
            STALLING.least_silence * pace, STALLING.margin * habit, LEAST_SILENCE if is_seconds else 0
        )
        if silence < least or self._events.is_open(name, SILENT):
            return silence >= least
        return silence >= self._machines.of(name).longest_silence() * pace

    def _has_feed_stopped(self, silences: Mapping[str, float]) -> bool:
        """Then one alarm stands for every machine's."""
        if self._events.is_open(FEED, SILENT):
            return True
        if not silences:
            return self._timer >= STALLING.least_silence * UNKNOWN_PACE
        untold = [name for name in silences if not self._events.is_open(name, SILENT)]
        return len(untold) > 1 and all(self._is_overdue(name, 2 * silences[name], True) for name in untold)

    def _time_of(self, name: str, silence: float) -> LastRow:
        is_heard = name in self.pulses and self.pulses[name].rows
        last = self._machines.of(name).last if is_heard else self._first if name else self._latest
        return last.later_by(silence if last.dated else 0)

    def _raise_silence(self, name: str, now: LastRow) -> None:
        pulse, start = self.pulses.get(name, self._feed), self._time_of(name, 0).label
        if self._events.is_open(name, UNREADABLE):
            self._raise(name, UNREADABLE, "", pulse.readable, now)
            return
        source = "from any machine " if self._machines.detectors.by and not name else ""
        advice = "Check the machine and its link." if name else "Check the feed, and whatever supplies it."
        if pulse.late[1]:
            advice = "Lines that are dated before that are coming, so check the clock."
        elif name and self._stranger_at >= pulse.feed_time + pulse.pace:
            advice += " Lines of an unknown machine are coming, so its name may have changed."
        self._raise(name, SILENT, f"No reading has come {source}since {when(start)}. {advice}", start, now)

    def _count_late(self, machine: Machine, pulse: Pulse, label: str) -> None:
        pulse.late = label, pulse.late[1] + (label != pulse.late[0])
        if pulse.late[1] >= LATE_ROWS:
            cause = (
                f"Lines are dated before the last row, {machine.last.label}, so nothing is being watched. "
                "Check the clock that dates them. If it is right now, start watch without its old state."
            )
            self._raise(machine.name, UNREADABLE, cause, machine.last.label, machine.last)

    def _reject(self, machine: Machine | None, pulse: Pulse | None, fault: str) -> None:
        self._feed.rejected += 1
        name, counted = FEED, self._feed
        if machine and machine.name and pulse:
            pulse.rejected += 1
            if self._feed.rejected < UNREADABLE_LINES and not self._events.is_open(FEED, UNREADABLE):
                name, counted = machine.name, pulse
        if counted.rejected >= UNREADABLE_LINES:
            start = counted.readable or self._first.label
            cause = f"No line has been readable since {when(start)}, so nothing is being watched: {fault}."
            self._raise(name, UNREADABLE, cause, start, self._latest)

    def _raise(self, name: str, kind: str, cause: str, start: str, now: LastRow) -> None:
        if not self._events.is_open(name, kind):
            self._events.covered.update([name] if name else self.pulses)
        self._events.raise_alarm(feed_alarm(kind, start, now.label), cause, Occasion(name, now))


def _now() -> LastRow:
    """Stands for the feed's time until it has sent a row."""
    now = datetime.now().astimezone().replace(microsecond=0)
    offset = now.utcoffset()
    return LastRow(str(now), now.timestamp(), offset.total_seconds() if offset else 0.0, dated=True)
