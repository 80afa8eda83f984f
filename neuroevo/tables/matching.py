"""Finding a schema's features, and the time, among the columns of a block."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from neuroevo.errors import InputError
from neuroevo.tables.long import Long, Told, find_sensors
from neuroevo.tables.names import MAX_COLUMNS, Roster, find_columns, find_if_there, folded
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.roles import (
    HEAD_ROWS,
    Column,
    columns_of,
    find_qualities,
    is_time,
    reason_to_leave_out,
    time_columns,
)
from neuroevo.tables.schema import Schema
from neuroevo.tables.table import Block, machine_column
from neuroevo.tables.times import names_a_time

# What messages call their time, where a table would spell it out.
BRIEF_TIME = "ts"


class Match(NamedTuple):
    """Positions in the block. A date and a time of day in two columns make one time."""

    features: dict[str, int]  # those that have a column to themselves
    time: list[int]
    long: Long | None
    qualities: dict[int, int]  # of a column of readings, the column that says how good they are
    by_position: str = ""  # why, if names were not gone by


def match(
    schema: Schema, block: Block, notation: Notation, options: ReadOptions, required: Collection[str] | None
) -> Match:
    """One row is enough, and for a header with every name, none.

    A wide block must have the ``required`` features. None is for a table with many headers.
    """
    columns, names = columns_of(block.head(HEAD_ROWS), notation), block.column_names
    by_name, note = schema.go_by_name(block.names), ""
    features = _by_name(names, schema.features) if by_name else {}
    long = None
    if options.tag or options.value or (schema.named and (by_name or schema.long)):
        long = _long(schema, columns, options, features, required is not None)
    if long:
        features = {name: at for name, at in features.items() if at not in (*long.tags, long.value)}
    elif by_name:
        find_columns(
            names, [name for name in schema.features if name in (required or ()) or name in features]
        )
    else:
        features, note = _by_position(schema, columns), _why_by_position(schema, block)
        if block.names is None and len(columns) == len(schema.layout):
            names = list(schema.layout)
    readings = [*features.values(), *([long.value] if long else [])]
    time = _time(schema, columns, names, [*readings, *(long.tags if long else ())])
    of_readings = [long.value] if long else readings
    qualities = {
        reading: at
        for reading, at in find_qualities(columns, of_readings, schema.qualities).items()
        if at not in readings
    }
    return Match(features, time, long, qualities, note)


def _by_name(names: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
    if every := find_if_there(names, wanted):
        return dict(zip(wanted, every, strict=True))
    # With features `t` and `T`, a table that lacks one must not supply the other twice.
    return {
        name: found[0]
        for name in wanted
        if (found := find_if_there(names, [name]))
        and (names[found[0]] == name or names[found[0]] not in wanted)
    }


def _long(
    schema: Schema, columns: list[Column], options: ReadOptions, features: dict[str, int], is_uniform: bool
) -> Long | None:
    """Unless a table ``is_uniform``, some of its rows may be long beside others that have every feature."""
    names = [column.name for column in columns]
    try:
        told = Told.by(options, names)
    except InputError:
        if is_uniform:
            raise
        return None
    if not any(told) and is_uniform and len(features) == len(schema.features):
        return None
    if not any(told) and schema.long and (remembered := find_if_there(names, schema.long)):
        return Long(remembered[:-1], remembered[-1])
    among = [at for at, column in enumerate(columns) if at not in features.values() and not is_time(column)]
    has_sensors = is_uniform and not any(told) and set(features) - {schema.context}
    return None if has_sensors else find_sensors(columns, among, told, Roster(schema.features))


def _by_position(schema: Schema, columns: list[Column]) -> dict[str, int]:
    """Failing the training table's width, the cells can tell its measurements from its other columns."""
    if len(columns) == len(schema.features):
        places = list(range(len(columns)))
    elif len(columns) == len(schema.layout):
        places = find_columns(schema.layout, schema.features)
    else:
        places = [
            at for at, column in enumerate(columns) if not (is_time(column) or reason_to_leave_out(column))
        ]
        if len(places) > len(schema.features):
            places = [at for at in places if not names_a_time(columns[at].name)]
    if len(places) != len(schema.features):
        raise InputError(schema.other_width(len(columns)))
    return dict(zip(schema.features, places, strict=True))


def _why_by_position(schema: Schema, block: Block) -> str:
    if block.names and schema.has_task_names:
        return schema.taken_in_order()
    if not (schema.named or block.names):
        return ""
    lacking = "the table has no header" if schema.named else "the detector has no column names"
    return f"{lacking}, so columns are taken in the order of training"


def _time(schema: Schema, columns: list[Column], names: Sequence[str], taken: Sequence[int]) -> list[int]:
    """As in training, with any other half; or else by the cells; or else by a name such as time."""
    free = [at for at in range(len(columns)) if at not in taken]
    remembered, evident = find_if_there(names, schema.time_names), time_columns(columns, free)
    if remembered and set(remembered) <= set(free) and not set(remembered) < set(evident):
        return remembered
    return evident or [at for at in free if names_a_time(names[at]) or names[at] == BRIEF_TIME][:1]


class Checker:
    """What tells a text file's layout from a wrong guess at it, such as another separator."""

    def __init__(
        self, schema: Schema, options: ReadOptions, by: str | None, required: Collection[str]
    ) -> None:
        self._schema, self._options, self._by, self._required = schema, options, by, required
        given = [*schema.layout, *schema.long, *options.tag, options.value, by]
        names = {*map(folded, filter(None, given))}
        self._knows = lru_cache(MAX_COLUMNS)(lambda name: folded(name) in names)

    def knows(self, name: str) -> bool:
        return self._knows(name)

    def __call__(self, block: Block, notation: Notation, has_many_headers: bool) -> None:
        schema, options, by, required = self._schema, self._options, self._by, self._required
        block = block.without([machine_column(block, by)]) if by else block
        notation.learn(block.columns)
        found = match(schema, block, notation, options, None if has_many_headers else required)
        if not len(block.lines):
            # A header alone will do, if it leaves no doubt whether there are times.
            is_known = schema.time is None and set(block.column_names) <= set(schema.layout)
            if found.by_position or not (found.features or found.long) or not (found.time or is_known):
                raise InputError("there are no rows of numbers")
        elif not schema.go_by_name(block.names):
            columns = columns_of(block, notation)
            for name, at in found.features.items():
                if name != schema.context and columns[at].is_text:
                    raise InputError(
                        f"line {block.lines[0]}: {notation.objection_to(columns[at].first_text)}"
                    )
            if block.names is None and any(
                columns[at].is_text and not is_time(columns[at]) for at in found.time
            ):
                raise InputError(f"line {block.lines[0]}: its time cannot be read")
