"""From one machine's lines to rows. A row's readings may come in several lines, and at their own times.

It never looks ahead, so a file, its pieces and a live feed make the same rows.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.grid import (
    LEAP,
    MOST_FILLED,
    OTHER_STEP,
    ROUNDING,
    USUAL_ROWS,
    Clock,
    Times,
    phase_of,
    round_step,
    usual_step,
)
from neuroevo.tables.readings import Readings
from neuroevo.tables.schema import Schema
from neuroevo.tables.table import TOO_MUCH, most_rows, places_by_code

# The years 1 and 9999, which databases write for never, in Unix time.
EARLIEST, LATEST = -62_135_500_000, 253_402_200_000
# Sensors keep one pace if they fill this share of the cells.
FULL = 0.9
# A wide table's rows are merged only if that leaves at most this share of them.
MERGED = 0.98
# Once this many rows have each come in one line, a line that lacks a sensor is not waited for.
LONE_ROWS = 3


class Rows(NamedTuple):
    lines: np.ndarray  # each row's first
    labels: list[str]  # the times as written, and empty without times
    times: Times | None
    values: np.ndarray  # [rows, features]

    def take(self, rows: slice) -> "Rows":
        return Rows(
            self.lines[rows], self.labels[rows], self.times and self.times.take(rows), self.values[rows]
        )


class Stamp(NamedTuple):
    """Of a line."""

    line: int
    label: str
    seconds: float
    offset: float


@dataclass
class _Sensor:
    """NaN stands for none."""

    value: float = math.nan  # for the next row
    waiting: float = math.nan  # for the row after that, as it came after a leap
    heard_at: float = math.nan
    heard: float = math.nan
    last: float = math.nan  # in a row
    usual_change: float = 0.0
    changes: float = 0.0

    def hear(self, value: float) -> bool:
        """Whether one reading has given way to another. The later counts, unless that would hide a leap."""
        if value != value:
            return False
        is_second = self.value == self.value
        if is_second and self._leaps(self.value) and not self._leaps(value):
            self.waiting = value
        else:
            self.value, self.waiting = value, math.nan
        return is_second

    def give(self) -> float:
        value, change = self.value, abs(self.value - self.last)
        if math.isfinite(change):
            self.changes, usual = min(self.changes + 1, USUAL_ROWS), self.usual_change
            self.usual_change += ((min(change, LEAP * usual) if usual else change) - usual) / self.changes
        self.value, self.waiting, self.last = self.waiting, math.nan, value if value == value else self.last
        return value

    def _leaps(self, value: float) -> bool:
        return self.changes >= LONE_ROWS and abs(value - self.last) > LEAP * self.usual_change


@dataclass
class _Progress:
    on_grid: bool  # whether rows have their slots' times, and not their lines'
    merges: bool
    lone_rows: int = 0
    slot: float = math.nan
    slot_before_jump: float = math.nan
    is_dated: bool = False
    has_times: bool = False
    first: Stamp | None = None  # of the row that is being gathered


class Gatherer:
    """A row is whole once it has every sensor, or else when a line of a later row comes.

    With a ``clock``, lines within half a step of a slot make one row. Without, only lines of one time do.
    """

    def __init__(
        self,
        features: Sequence[str],
        clock: Clock | None,
        on_grid: bool,
        merges: bool = False,
        context: str | None = None,
    ) -> None:
        self._features, self._clock = tuple(features), clock
        self._places = {name: at for at, name in enumerate(features)}
        self._context = self._places.get(context or "")
        self._sensors, self._now = [_Sensor() for _ in features], _Progress(on_grid, merges or on_grid)
        self._sent: set[int] = set()
        self._made: list[tuple[Stamp, list[float]]] = []
        # For the caller to take: lines of rows that have gone, and a count of readings that gave way.
        self.late: list[Stamp] = []
        self.displaced = 0

    @classmethod
    def for_detector(cls, schema: Schema, clock: Clock | None) -> "Gatherer":
        return cls(schema.features, clock, schema.gathered, context=schema.context)

    @property
    def merges(self) -> bool:
        """Whether any row has needed more than one line."""
        return self._now.merges

    @property
    def is_waiting(self) -> bool:
        return self._now.first is not None

    @property
    def step(self) -> str | None:
        """In words, if rows have their slots' times."""
        return self._clock.words(self._clock.step) if self._clock and self._now.on_grid else None

    def passes(self, readings: Readings) -> bool:
        """Whether each of these lines is simply a row."""
        now = self._now
        if now.merges or now.first or readings.tags is not None:
            return False
        # With no grid to gather them on, a table's lines are rows whatever is empty in them, as records are.
        if now.lone_rows >= LONE_ROWS or (self._clock is None and readings.is_uniform):
            return True
        return bool(_in_order(self._features, readings.names, readings.is_sent).all())

    def add(self, readings: Readings, is_last: bool = False) -> Rows:
        """The rows that are now whole. After the last lines, so is any that still lacks a sensor."""
        if self.passes(readings):
            self._now.lone_rows += len(readings.lines)
            return as_rows(readings, self._features)
        times, count = readings.times, len(readings.lines)
        self._now.has_times, self._now.is_dated = times is not None, bool(times and times.dated)
        blank = [0.0] * count
        stamps = map(
            Stamp,
            readings.lines.tolist(),
            [""] * count if readings.labels is None else readings.labels.tolist(),
            times.seconds.tolist() if times else blank,
            times.offsets.tolist() if times else blank,
        )
        places = [self._places.get(name) for name in readings.names]
        tags = [None] * count if readings.tags is None else [*map(self._places.get, readings.tags.tolist())]
        tagged = blank if readings.tagged is None else readings.tagged.tolist()
        lines = zip(stamps, readings.values.tolist(), readings.is_sent.tolist(), tags, tagged, strict=True)
        for stamp, values, is_sent, tag, value in lines:
            cells = {
                at: cell
                for at, cell, sent in zip(places, values, is_sent, strict=True)
                if sent and at is not None
            }
            if tag is not None:
                self._now.merges, cells[tag] = True, value
            # A line of a sensor that the detector does not read is passed over.
            if tag is not None or readings.tags is None or cells.keys() - {self._context}:
                self._add_line(stamp, cells)
        return self.finish() if is_last else self._taken()

    def finish(self) -> Rows:
        self._close()
        return self._taken()

    def forget_time(self) -> None:
        self._now.slot = self._now.slot_before_jump = math.nan

    def to_fields(self) -> dict[str, Any]:
        sensors = (
            [[*vars(sensor).values()] for sensor in self._sensors]
            if self._now.merges or self._now.first
            else []
        )
        return asdict(self._now) | {"sent": sorted(self._sent), "sensors": sensors}

    def restore(self, fields: Mapping[str, Any]) -> None:
        first = fields["first"] and Stamp(0, str(fields["first"][1]), *map(float, fields["first"][2:]))
        numbers = {
            name: type(blank)(fields[name])
            for name, blank in vars(_Progress(False, False)).items()
            if name != "first"
        }
        self._now = _Progress(**numbers, first=first or None)
        self._sensors = [_Sensor(*map(float, sensor)) for sensor in fields["sensors"]] or self._sensors
        self._sent = {at for at in range(len(self._features)) if at in set(fields["sent"])}
        if len(self._sensors) != len(self._features):
            raise InputError("its unfinished row has other sensors")

    def _add_line(self, stamp: Stamp, cells: dict[int, float]) -> None:
        now, slot = self._now, self._slot_of(stamp.seconds)
        is_whole = len(cells) == len(self._features) or now.lone_rows >= LONE_ROWS
        if slot != slot or (is_whole and not now.merges):
            self._close()
            self._made.append((stamp, [cells.get(at, math.nan) for at in range(len(self._features))]))
            now.lone_rows += 1
            return
        if now.merges and now.is_dated and slot < now.slot and not now.slot_before_jump < slot:
            self.late.append(stamp)
            return
        if slot != now.slot:
            self._move_to(slot, stamp)
        elif now.merges and now.has_times and self._has_heard(stamp, cells):
            return
        elif not now.on_grid and self._repeats_a_sensor(stamp, cells):
            self._close()
        elif now.first:
            now.merges = True
            now.on_grid |= stamp.seconds != now.first.seconds
        elif now.on_grid:
            # Its row has gone, so it stands for the next unless that brings a later reading.
            self._hear(stamp, cells)
            return
        now.first = now.first or stamp
        self._hear(stamp, cells)
        self._sent.update(cells)
        if len(self._sent) == len(self._features):
            self._close()

    def _slot_of(self, seconds: float) -> float:
        clock = self._clock
        if clock and self._now.has_times and clock.dated == self._now.is_dated and seconds == seconds:
            return float(math.floor((seconds - clock.phase) / clock.step + 0.5))
        return seconds

    def _has_heard(self, stamp: Stamp, cells: dict[int, float]) -> bool:
        """As in a replay, or in exports that overlap."""
        sensors = ((self._sensors[at], value) for at, value in cells.items())
        return all(
            stamp.seconds < sensor.heard_at
            or (stamp.seconds == sensor.heard_at and (value == sensor.heard or value != value))
            for sensor, value in sensors
        )

    def _repeats_a_sensor(self, stamp: Stamp, cells: dict[int, float]) -> bool:
        """A second reading at one time, as when clocks go back, starts another row. So does a wide line's."""
        first, repeated = self._now.first, (self._sent & cells.keys()) - {self._context}
        return bool(first and repeated and (not self._now.merges or stamp.seconds == first.seconds))

    def _hear(self, stamp: Stamp, cells: dict[int, float]) -> None:
        for at, value in cells.items():
            sensor = self._sensors[at]
            sensor.heard_at, sensor.heard = stamp.seconds, value
            self.displaced += sensor.hear(value) and at != self._context

    def _move_to(self, slot: float, stamp: Stamp) -> None:
        """An empty slot gets a row, in which sensors that report on change still hold their readings."""
        self._close()
        now, ahead = self._now, slot - self._now.slot
        if now.on_grid and 1 < ahead <= MOST_FILLED:
            for _ in range(int(ahead) - 1):
                now.slot += 1
                self._make(stamp)
        now.slot_before_jump, now.slot = slot - ahead if ahead > 2 else math.nan, slot

    def _close(self) -> None:
        now = self._now
        if now.first:
            self._make(now.first)
            now.first, now.lone_rows = None, now.lone_rows + 1
            self._sent.clear()

    def _make(self, stamp: Stamp) -> None:
        clock, now = self._clock, self._now
        if clock and now.on_grid and now.has_times and clock.dated == now.is_dated:
            seconds = clock.phase + clock.step * now.slot
            stamp = Stamp(stamp.line, _time_text(seconds, stamp.offset, now.is_dated), seconds, stamp.offset)
        self._made.append((stamp, [sensor.give() for sensor in self._sensors]))
        if len(self._made) % 2**16 == 0 and len(self._made) > (most := most_rows(len(self._features))):
            raise InputError(f"the limit is {most:,} rows of {len(self._features):,} sensors: {TOO_MUCH}")

    def _taken(self) -> Rows:
        made, self._made = self._made, []
        lines, labels, seconds, offsets = (
            zip(*(stamp for stamp, _ in made), strict=True) if made else [()] * 4
        )
        values = np.array([row for _, row in made], float).reshape(len(made), len(self._features))
        if not self._now.has_times:
            return Rows(np.array(lines, np.int64), [], None, values)
        times = Times(np.array(seconds, float), np.array(offsets, float), self._now.is_dated)
        return Rows(np.array(lines, np.int64), list(labels), times, values)


def as_rows(readings: Readings, features: Sequence[str]) -> Rows:
    """A row for each line."""
    labels = [] if readings.labels is None else readings.labels.tolist()
    return Rows(
        readings.lines, labels, readings.times, _in_order(tuple(features), readings.names, readings.values)
    )


def _in_order(features: tuple[str, ...], names: tuple[str, ...], table: np.ndarray) -> np.ndarray:
    """A fleet's table has every machine's features. One that it lacks is NaN, or False."""
    if names == features:
        return table
    absent = np.full((len(table), 1), False if table.dtype == bool else np.nan)
    return np.hstack([table, absent]).take(
        [names.index(name) if name in names else -1 for name in features], 1
    )


def in_time_order(readings: Readings) -> Readings:
    """Of a whole table. A tagged reading that comes twice counts once, and a second one at its time
    comes after every sensor's first."""
    if readings.times is None:
        return readings
    if readings.tags is None:
        return readings.take(readings.times.order()) if readings.times.dated else readings
    lines = pd.DataFrame(
        {"tag": pd.factorize(readings.tags)[0], "time": readings.times.seconds, "value": readings.tagged}
    )
    lines = lines[~lines.duplicated() | (readings.tags == "")]
    turns = lines.groupby(["tag", "time"], dropna=False).cumcount()
    return readings.take(lines.index.to_numpy()[np.lexsort([turns, lines["time"]])])


def gatherer_for(
    readings: Readings, features: Sequence[str], context: str | None, clock: Clock | None = None
) -> Gatherer | None:
    """For a whole table that no detector knows yet, or None if each line is better left a row.

    Sensors that do not share their times go on the ``clock``'s grid, or on one at the pace of the busiest.
    """
    times, is_long = readings.times, readings.tags is not None
    is_known = ~np.isnan(readings.values)
    if times is None or not (is_long or (is_known.mean() < FULL and np.isfinite(times.seconds).all())):
        return None
    sensors = [np.flatnonzero(is_known[:, at]) for at, name in enumerate(readings.names) if name != context]
    if readings.tags is not None:
        codes, tags = pd.factorize(readings.tags)
        sensors = [rows for code, rows in places_by_code(codes).items() if tags[code]] or sensors
    if not sensors or (len(sensors) < 2 and not is_long):
        return None
    heard = [np.unique(times.seconds[rows]) for rows in sensors]
    moments = np.unique(np.concatenate(heard))
    if not (clock and clock.dated == times.dated):
        clock = _clock_of(max(heard, key=len), times.dated)
    rows, is_full = (
        len(moments),
        len(sensors) > 1 and sum(map(len, heard)) >= FULL * len(sensors) * len(moments),
    )
    on_grid = False
    if clock and not is_full:
        rows = len(np.unique(np.floor((moments - clock.phase) / clock.step + 0.5)))
        on_grid = rows < len(moments) or (rows > 1 and np.median(np.diff(moments)) >= OTHER_STEP * clock.step)
    if not is_long and max(rows, *map(len, sensors)) >= MERGED * is_known.any(1).sum():
        return None
    return Gatherer(features, clock if on_grid else None, on_grid, True, context)


def _clock_of(moments: np.ndarray, dated: bool) -> Clock | None:
    """At their usual step, or at a round one that is near."""
    if len(moments) < 2:
        return None
    step, is_regular = usual_step(moments)
    rounded = round_step(step) if dated else float(f"{step:.1g}")
    step = float(f"{step:.4g}") if is_regular and abs(rounded / step - 1) > ROUNDING else rounded
    return Clock(step, dated, "", phase_of(moments, step))


def _time_text(seconds: float, offset: float, dated: bool) -> str:
    if not dated:
        return f"{seconds:.12g}"
    local = datetime(1970, 1, 1) + timedelta(seconds=round(min(max(seconds + offset, EARLIEST), LATEST), 4))
    return str(local.replace(tzinfo=timezone(timedelta(seconds=offset))) if offset else local)
