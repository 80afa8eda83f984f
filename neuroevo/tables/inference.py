"""Giving each column of a training table its role, which makes a schema."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables import long
from neuroevo.tables.frames import as_cells, frame_block
from neuroevo.tables.grid import Times, learn_clock
from neuroevo.tables.long import Long, Told
from neuroevo.tables.names import find_columns, find_if_there, listed_columns, quoted
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.roles import (
    HEAD_ROWS,
    Column,
    as_states,
    columns_of,
    event_codes,
    find_qualities,
    is_time,
    is_value,
    reason_to_leave_out,
    shows_quality,
    time_columns,
)
from neuroevo.tables.schema import Schema, require_few_states
from neuroevo.tables.table import Block
from neuroevo.tables.times import JOINED_TIME, TIME_PARTS, TimeReader, time_cells

INDEX_NAME = "index"
FEW_READINGS = 3


class Shape:
    """Where a table keeps its times and its sensors. A head of rows shows what to look for in all."""

    def __init__(self, block: Block, notation: Notation, options: ReadOptions, roles: ColumnOptions) -> None:
        names = block.column_names
        self.columns, self._head = columns_of(block, notation), columns_of(block.head(HEAD_ROWS), notation)
        self._options, self._told, self._has_header = (
            options,
            Told.by(options, names),
            block.names is not None,
        )
        self._roles = replace(
            roles, use=listed_columns(roles.use, names), ignore=listed_columns(roles.ignore, names)
        )
        # In a long table, any of these names may be a sensor's instead.
        self._carried = _each_if_there(names, [roles.label, roles.context, *self._roles.use])
        others = {*self._carried, *_each_if_there(names, self._roles.ignore)}
        free = [at for at in range(len(names)) if at not in others]
        self.time = time_columns(self._head, free)
        # A date or a time of day that the user names still gets its other half.
        if (named := find_columns(names, [roles.time] if roles.time else [])) and named[0] not in self.time:
            self.time = named
        self._among = [at for at in free if at not in self.time and not is_time(self._head[at])]
        self._naming, self._measuring = long.sorted_columns(self._head, self._among)

    @cached_property
    def times(self) -> Times:
        first = self.columns[self.time[0]]
        cells = time_cells([self.columns[at].cells for at in self.time])
        return TimeReader(first.notation, day_first=self._options.day_first).read(cells, first.name)

    def find_long(self) -> Long | None:
        if not self.time:
            tags = [
                at for at in self._naming if long.is_tag(self._head[at].name) and self._head[at].codes.any()
            ]
            if any(self._told) or (
                tags and [is_value(self._head[at].name) for at in self._measuring] == [True]
            ):
                raise InputError("a long table needs its times: pass --time COLUMN, or else --records")
            return None
        if not (any(self._told) or (self._naming and 1 <= len(self._measuring) <= long.MOST_NUMBERS)):
            return None
        return long.find_long(self.columns, self._among, self.times.seconds, self._told)

    def mixed_machines(self) -> str | None:
        if not (self.time and self._naming):
            return None
        return long.mixed_machines(self.columns, self._among, self.times.seconds)

    def refuse_event_log(self) -> None:
        if not self.time or self._roles.use or any(self._told):
            return
        is_even = learn_clock([self.times._replace(seconds=np.unique(self.times.seconds))]) is not None
        if codes := event_codes([self.columns[at] for at in self._among], is_even):
            raise InputError(
                f"this looks like an event log, in which the numbers in {quoted(codes)} are codes and not "
                "readings. Count the events in each period, and fit the counts. For a reading, pass --use"
            )

    def sensors(self, found: Long | None) -> list[Column]:
        """The columns that a wide table has beside its times, or that a long one would have as such."""
        if found is None:
            return [column for at, column in enumerate(self.columns) if at not in self.time]
        rows = long.sensor_rows(self.columns, found, self.times.seconds)
        is_rare = len(self.times.seconds) > FEW_READINGS * len(rows)
        if rare := [name for name, places in rows.items() if len(places) < FEW_READINGS and is_rare]:
            warn(f"hardly any readings of {quoted(rare)}: if misspelt, see --ignore")
        sensors = [self.columns[found.value].take(places, name) for name, places in rows.items()]
        return sensors + [self.columns[at] for at in dict.fromkeys(self._carried)]

    def schema(self, found: Long | None, indices: Sequence[str] = ()) -> Schema:
        """``indices`` were a data frame's index."""
        sensors = self.sensors(found)
        # A column of a long table that was to be ignored is gone already.
        gone = [column.name for column in self.columns] if found else []
        told = self._told_roles([column.name for column in sensors], gone)
        reasons = {at: _reason(column, told.get(at), indices) for at, column in enumerate(sensors)}
        if found is None:
            reasons |= _quality_reasons(sensors, reasons, told)
        if [self.columns[at].name for at in self.time] == [JOINED_TIME]:
            parts = [at for at, column in enumerate(sensors) if column.name.casefold() in TIME_PARTS]
            reasons |= {at: "part of the time" for at in parts if at not in told}
        features = [sensors[at] for at, reason in reasons.items() if reason is None]
        left_out = {sensors[at].name: reason for at, reason in reasons.items() if reason}
        context, states = _context(
            [sensors[at] for at, role in told.items() if _is_context(sensors[at], role)]
        )
        return replace(self.schema_of(found, features, left_out), context=context, states=states)

    def schema_of(
        self, found: Long | None, features: Sequence[Column], left_out: Mapping[str, str] = {}
    ) -> Schema:
        names, time_names = [column.name for column in features], [self.columns[at].name for at in self.time]
        layout = [*time_names, *names, *left_out] if found else [column.name for column in self.columns]
        find_columns(layout, names)  # Refuses a name that two columns share.
        readings = (
            [found.value] if found else [at for at, column in enumerate(self.columns) if column in features]
        )
        qualities = [self.columns[at] for at in find_qualities(self.columns, readings).values()]
        time, time_of_day = [*time_names, None, None][:2]
        return Schema(
            tuple(names),
            time,
            dict(left_out),
            tuple(layout),
            self._has_header or found is not None,
            time_of_day,
            long=tuple(self.columns[at].name for at in [*found.tags, found.value]) if found else (),
            units={column.name: column.unit for column in features if column.unit},
            qualities=tuple(column.name for column in qualities if shows_quality(column)),
            options=ReadOptions.from_fields(self._options.to_fields() | {"tag": [], "value": None}),
        )

    def _told_roles(self, names: Sequence[str], gone: Sequence[str]) -> dict[int, str]:
        roles, told = self._roles, dict[int, str]()
        ignore = [name for name in roles.ignore if not find_if_there(gone, [name])]
        asked: dict[str, Sequence[str | None]] = {
            "label": [roles.label],
            "use": roles.use,
            "ignore": ignore,
            "context": [roles.context],
        }
        for role, wanted in asked.items():
            if roles.time and roles.time in wanted:
                raise InputError(f"column {roles.time!r} is named for both time and {role}")
            for at in find_columns(names, [name for name in wanted if name is not None]):
                if told.setdefault(at, role) != role:
                    raise InputError(f"column {names[at]!r} is named for both {told[at]} and {role}")
        return told


def frame_schema(frame: Any, context: str | None, is_series: bool) -> Schema:
    """A detector gives a score for each row of a frame, so here nothing is reshaped."""
    block, notation = frame_block(frame), Notation()
    notation.learn(block.columns)
    shape = Shape(block, notation, ReadOptions(), ColumnOptions(context=context))
    if is_series and shape.time and block.names:
        # Fitted as it is, either would be one channel that leaps from sensor to sensor.
        if found := shape.find_long():
            raise InputError(
                f"this table is long, with its sensors named in {shape.columns[found.tags[0]].name!r}: "
                "give it to neuroevo.read_table first"
            )
        if name := shape.mixed_machines():
            raise InputError(f"rows alternate by {name!r}: if those are machines, use neuroevo.fit_fleet")
    schema = shape.schema(None)
    if not shape.time and has_time_index(frame):
        return replace(schema, time=INDEX_NAME if frame.index.name is None else str(frame.index.name))
    return schema


def has_time_index(frame: Any) -> bool:
    index = frame.index[:HEAD_ROWS]
    return index.nlevels == 1 and is_time(Column(str(index.name), as_cells(index), Notation()))


def _each_if_there(names: Sequence[str], wanted: Sequence[str | None]) -> list[int]:
    return [at for name in wanted if name for at in find_if_there(names, [name])]


def _reason(column: Column, role: str | None, indices: Sequence[str]) -> str | None:
    if role:
        return {"label": "the labels", "ignore": "ignored as asked"}.get(role)
    if column.name in indices:
        return "the index"
    return "another time column" if is_time(column) else reason_to_leave_out(column)


def _quality_reasons(
    sensors: list[Column], reasons: Mapping[int, str | None], told: Mapping[int, str]
) -> dict[int, str]:
    evident = [at for at, column in enumerate(sensors) if at not in told and shows_quality(column)]
    readings = [at for at, reason in reasons.items() if reason is None and at not in evident]
    pairs = find_qualities(sensors, readings).items()
    return {at: f"the quality of {sensors[reading].name}" for reading, at in pairs if at in evident}


def _is_context(column: Column, role: str) -> bool:
    return role == "context" or (role == "use" and column.is_text)


def _context(found: Sequence[Column]) -> tuple[str | None, tuple[str, ...]]:
    """Its name, and those of its states that are words."""
    if len(found) > 1:
        raise InputError(
            f"only one column can be the context, not {quoted([column.name for column in found])}"
        )
    if not found:
        return None, ()
    codes, words = as_states(found[0].cells, found[0].numbers)
    require_few_states(found[0].name, codes)
    return found[0].name, tuple(words.values())
