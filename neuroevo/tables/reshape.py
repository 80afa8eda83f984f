"""From one machine's lines to rows. A row's readings may come in several lines, and at their own times.

It never looks ahead, so a file, its pieces and a live feed make the same rows.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.dates import written_date
from neuroevo.tables.gathering import EARLIER, LONE_ROWS, PROGRESS, SENSOR, gather
from neuroevo.tables.grid import (
    OTHER_STEP,
    ROUNDING,
    Clock,
    Times,
    phase_of,
    round_step,
    usual_step,
)
from neuroevo.tables.readings import Readings
from neuroevo.tables.schema import Schema
from neuroevo.tables.table import TOO_MUCH, most_rows, places_by_code
from neuroevo.tables.timekeeping import Timekeeper

# Sensors keep one pace if they fill this share of the cells.
FULL = 0.9
# A wide table's rows are merged only if that leaves at most this share of them.
MERGED = 0.98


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
    shift: float


# As ``gather`` takes them.
Cells = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class _Stamps(NamedTuple):
    lines: np.ndarray
    labels: np.ndarray
    seconds: np.ndarray
    offsets: np.ndarray
    shifts: np.ndarray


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
        self._context = self._places.get(context or "", -1)
        self._sensors, self._progress = np.zeros(len(features), SENSOR), np.zeros(1, PROGRESS)
        for name in ("value", "waiting", "heard_at", "heard", "last"):
            self._sensors[name] = np.nan
        self._now = now = self._progress[0]
        now["on_grid"], now["merges"] = on_grid, merges or on_grid
        self.forget_time()
        self._first: Stamp | None = None
        self._sends_rows = False
        # For the caller to take: lines of rows that have gone.
        self.late: list[Stamp] = []

    @classmethod
    def for_detector(cls, schema: Schema, clock: Clock | None) -> "Gatherer":
        return cls(schema.features, clock, schema.gathered, context=schema.context)

    @property
    def merges(self) -> bool:
        return bool(self._now["merges"])

    @property
    def is_waiting(self) -> bool:
        return self._first is not None

    @property
    def displaced(self) -> int:
        return int(self._now["displaced"])

    @property
    def step(self) -> str | None:
        """In words, if rows have their slots' times."""
        return self._clock.words(self._clock.step) if self._clock and self._now["on_grid"] else None

    def takes_whole_rows(self, readings: Readings) -> bool:
        """A quicker ``passes``, for lines with just its features, once the machine has sent a few rows."""
        return self._sends_rows and readings.tags is None and readings.names == self._features

    def passes(self, readings: Readings) -> bool:
        """Whether each of these lines is simply a row."""
        if self._first or readings.tags is not None or self._now["merges"]:
            return False
        # With no grid to gather them on, a table's lines are rows whatever is empty in them, as records are.
        if self._now["lone_rows"] >= LONE_ROWS or (self._clock is None and readings.is_uniform):
            return True
        return bool(_in_order(self._features, readings.names, readings.is_sent).all())

    def add(self, readings: Readings, is_last: bool = False) -> Rows:
        """The rows that are now whole. After the last lines, so is any that still lacks a sensor."""
        count, times, now = len(readings.lines), readings.times, self._now
        if self.passes(readings):
            now["lone_rows"] += count
            self._sends_rows = bool(now["lone_rows"] >= LONE_ROWS)
            return as_rows(readings, self._features)
        self._sends_rows = False
        now["has_times"], now["is_dated"] = times is not None, bool(times and times.dated)
        seconds, offsets = times[:2] if times else np.zeros((2, count))
        shifts = np.zeros(count) if times is None or times.shifts is None else times.shifts
        labels = np.full(count, "", object) if readings.labels is None else readings.labels
        tags = [] if readings.tags is None else readings.tags.tolist()
        cells = (
            np.array([self._places.get(name, -1) for name in readings.names], np.int64),
            np.ascontiguousarray(readings.values),
            np.ascontiguousarray(readings.is_sent),
            np.array([self._places.get(tag, -1) for tag in tags], np.int64),
            np.array(readings.tagged if tags else [], float),
        )
        return self._gather(
            cells, _Stamps(readings.lines, labels, np.array(seconds), offsets, shifts), is_last
        )

    def add_table(self, readings: Readings) -> Rows:
        """Of a whole table in any order, for a caller that has no stream to keep the time."""
        if readings.times:
            timekeeper = Timekeeper(self._clock.step if self._clock else 0.0)
            readings = readings._replace(times=readings.times.corrected(timekeeper, readings.tags))
        rows = self.add(in_time_order(readings), is_last=True)
        return rows._replace(times=rows.times and rows.times.on_the_wall())

    def finish(self) -> Rows:
        none, no_places = np.empty(0), np.empty(0, np.int64)
        cells = no_places, np.empty((0, 0)), np.empty((0, 0), bool), no_places, none
        return self._gather(cells, _Stamps(no_places, np.empty(0, object), none, none, none), True)

    def forget_time(self) -> None:
        self._now["slot"] = np.nan

    def to_fields(self) -> dict[str, Any]:
        sensors = self._sensors.tolist() if self.merges or self._first else []
        return {"progress": self._now.tolist(), "sensors": sensors, "first": self._first and self._first[1:]}

    def restore(self, fields: Mapping[str, Any]) -> None:
        self._progress[0] = tuple(fields["progress"])
        if fields["sensors"]:
            self._sensors[:] = np.array([*map(tuple, fields["sensors"])], SENSOR).reshape(len(self._sensors))
        self._first = fields["first"] and Stamp(0, str(fields["first"][0]), *map(float, fields["first"][1:]))
        # Compiled code goes by these.
        self._now["first_line"], self._now["displaced"] = EARLIER, 0
        self._now["sent"] = bool(self._first) and max(np.count_nonzero(self._sensors["is_sent"]), 1)

    def _gather(self, cells: Cells, lines: _Stamps, is_last: bool) -> Rows:
        now, clock, width = self._now, self._clock, len(self._features)
        is_on_clock = clock is not None and now["has_times"] and clock.dated == now["is_dated"]
        step, phase = (float(clock.step), clock.phase) if clock and is_on_clock else (0.0, 0.0)
        values, marks, is_late = gather(
            *cells,
            lines.seconds,
            step,
            phase,
            self._context,
            is_last,
            most_rows(width),
            self._sensors,
            self._progress,
        )
        if len(values) > most_rows(width):
            raise InputError(f"the limit is {most_rows(width):,} rows of {width:,} sensors: {TOO_MUCH}")
        earlier = self._first or Stamp(0, "", math.nan, 0.0, 0.0)
        if not now["sent"]:
            self._first = None
        elif (at := int(now["first_line"])) != EARLIER:
            self._first, now["first_line"] = _stamp(lines, at), EARLIER
        if is_late.any():
            self.late += [_stamp(lines, at) for at in np.flatnonzero(is_late).tolist()]
        if not len(values):
            return Rows(lines.lines[:0], [], None, values)

        firsts, slots = marks[:, 0].astype(np.int64), marks[:, 1]
        numbers, labels, seconds, offsets, shifts = (
            np.append(column, np.array([cell], column.dtype))[firsts]
            for column, cell in zip(lines, earlier, strict=True)
        )
        if not now["has_times"]:
            return Rows(numbers, [], None, values)
        is_dated = bool(now["is_dated"])
        for row in np.flatnonzero(~np.isnan(slots)).tolist():
            seconds[row] = phase + step * slots[row]
            labels[row] = _time_text(seconds.item(row) + shifts.item(row), offsets.item(row), is_dated)
        return Rows(numbers, labels.tolist(), Times(seconds, offsets, is_dated, "", shifts), values)


def _stamp(lines: _Stamps, at: int) -> Stamp:
    return Stamp(*(column.item(at) for column in lines))


def as_rows(readings: Readings, features: Sequence[str]) -> Rows:
    """A row for each line."""
    labels = [] if readings.labels is None else readings.labels.tolist()
    values = np.ascontiguousarray(_in_order(tuple(features), readings.names, readings.values))
    return Rows(readings.lines, labels, readings.times, values)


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
    return written_date(seconds, offset) if dated else f"{seconds:.12g}"
