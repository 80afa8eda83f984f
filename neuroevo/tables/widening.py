"""From a long table, or one whose sensors report at their own times, to one with a row for each moment."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns
from neuroevo.tables.gathering import FULL, Rows, rows_for
from neuroevo.tables.grid import Clock, Times
from neuroevo.tables.names import find_columns, folded, listed_columns, quoted
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.pivoting import Source, pivoted, sensors_of
from neuroevo.tables.roles import is_time
from neuroevo.tables.table import Piece, Table
from neuroevo.tables.tags import Long, find_long, is_tag, is_value, mixed_machines, sorted_columns
from neuroevo.tables.time_columns import SAMPLE_ROWS, time_columns
from neuroevo.tables.times import TimeCheck, time_texts

# A wide table's rows are merged only if that leaves at most this share of them.
MERGED = 0.98
# Beside its readings, a long table may have a few columns of numbers about each sensor, such as its limits.
MOST_NUMBERS = 4
FEW_READINGS = 3


class Trained(NamedTuple):
    """What a detector was fitted to."""

    columns: Columns
    clock: Clock | None

    @property
    def spelling(self) -> str:
        return self.clock.spelling if self.clock else ""


def widened(
    table: Table,
    options: ReadOptions,
    roles: ColumnOptions,
    trained: Trained | None = None,
    refuses_fleets: bool = True,
) -> Table:
    """The table itself, still unread, unless it has one of those shapes."""
    first = table.peek()
    try:
        shape = _Shape(table, first, options, roles, trained)
        may_be_long, may_be_sparse = shape.may_be_long(), shape.may_be_sparse(first)
        if not (may_be_long or may_be_sparse):
            shape.check_for_machines(first, refuses_fleets)
            return table
    except InputError as error:
        raise _named(table, error) from error
    whole = table.whole()
    try:
        if found := may_be_long and shape.find_long(whole):
            return shape.from_long(whole, found)
        shape.check_for_machines(whole, refuses_fleets)
        return (may_be_sparse and shape.from_sparse(whole)) or table.holding(whole)
    except InputError as error:
        raise _named(table, error) from error


def _named(table: Table, error: InputError) -> InputError:
    return error if str(error).startswith(f"{table.path}: ") else InputError(f"{table.path}: {error}")


class _Shape:
    def __init__(
        self, table: Table, first: Piece, options: ReadOptions, roles: ColumnOptions, trained: Trained | None
    ) -> None:
        self._table, self._trained = table, trained
        self._names = names = table.column_names
        self._sample = sample = table.sample(first, SAMPLE_ROWS)
        self._told = (
            find_columns(names, listed_columns(options.tag, names)),
            find_columns(names, [options.value] if options.value else []),
        )
        if (
            trained
            and trained.columns.long
            and not any(self._told)
            and self._present(trained.columns.long, True)
        ):
            *tags, value = find_columns(names, trained.columns.long)
            self._told = tags, [value]
        context = trained.columns.context if trained else roles.context
        self._labels = self._present([roles.label])
        self._carried = self._present([roles.label, context, *listed_columns(roles.use, names)])
        others = {*self._carried, *self._present(listed_columns(roles.ignore, names))}
        free = [at for at in range(table.width) if at not in others]
        self._time = time_columns(sample, names, free)
        if named := self._present([trained.columns.time if trained else roles.time]):
            self._time = self._time if named[0] in self._time else named
        self._among = [
            at for at in free if at not in self._time and not is_time(names[at], sample.iloc[:, at])
        ]
        self._naming, self._measuring = sorted_columns(sample, names, self._among)

    def may_be_long(self) -> bool:
        if not self._time:
            tags = [
                at
                for at in self._naming
                if is_tag(self._names[at]) and self._sample.iloc[:, at].nunique() > 1
            ]
            is_named = tags and [is_value(self._names[at]) for at in self._measuring] == [True]
            if any(self._told) or (is_named and not self._trained):
                raise InputError("a long table needs its times: pass --time COLUMN, or else --records")
            return False
        if any(self._told):
            return True
        if self._trained:
            known = self._trained.columns
            is_by_position = not known.named or not (self._table.names or known.long)
            if is_by_position or self._present(known.features, True):
                return False
        return bool(self._naming) and 1 <= len(self._measuring) <= MOST_NUMBERS

    def may_be_sparse(self, first: Piece) -> bool:
        if not self._time or len(self._measuring) < 2 or (self._trained and not self._trained.clock):
            return False
        if self._sample.iloc[:, self._measuring].notna().to_numpy().mean() >= FULL:
            return False
        return self._merged(first.take(np.arange(len(self._sample))), self._sample) is not None

    def check_for_machines(self, piece: Piece, refuses: bool) -> None:
        if self._time and self._naming:
            frame = self._frame(piece, self._naming)
            if name := mixed_machines(frame, self._names, self._naming, self._times(piece).seconds):
                finding = (
                    f"rows alternate by {name!r}: pass --by {name} if those are machines, "
                    f"or --tag {name} --value COLUMN if they are sensors"
                )
                if refuses and not self._trained:
                    raise InputError(f"{finding}, or else --records")
                warn(f"{self._table.path}: {finding}")

    def find_long(self, whole: Piece) -> Long | None:
        frame = self._frame(whole, self._among)
        sensors = self._trained.columns.features if self._trained else ()
        return find_long(frame, self._names, self._among, self._times(whole).seconds, self._told, sensors)

    def from_long(self, whole: Piece, found: Long) -> Table:
        times = self._times(whole)
        sensors = sensors_of(whole, found, times.seconds, self._table.unit)
        every = np.concatenate(list(sensors.values()))
        sources = {name: Source(found.value, own) for name, own in sensors.items()}
        sources |= {self._names[at]: self._source(at, np.sort(every)) for at in self._carried}
        rare = [name for name, own in sensors.items() if len(own) < FEW_READINGS < len(every) / len(sensors)]
        if self._trained:
            sensors, absent = self._wanted(sensors, [*sources])
            sources |= dict.fromkeys(absent, Source(found.value, every[:0]))
        elif rare:
            warn(f"{self._table.path}: hardly any readings of {quoted(rare)}: if misspelt, see --ignore")
        wide = pivoted(
            self._table.holding(whole), self._time, times, rows_for(times, sensors, self._clock), sources
        )
        long = tuple(self._names[at] for at in [*found.tags, found.value])
        return replace(
            wide, long=long, indices=(), dropped=[name for name in self._names if name not in sources]
        )

    def from_sparse(self, whole: Piece) -> Table | None:
        frame = self._frame(whole, range(self._table.width))
        if (rows := self._merged(whole, frame)) is None:
            return None
        find_columns(self._names, self._names)  # Refuses a name that two columns share.
        sources = {
            name: self._source(at, np.flatnonzero(frame.iloc[:, at].notna()))
            for at, name in enumerate(self._names)
            if at not in self._time
        }
        return pivoted(self._table.holding(whole), self._time, self._times(whole), rows, sources)

    def _source(self, at: int, places: np.ndarray) -> Source:
        return Source(at, places, is_sensor=at not in self._carried, is_label=at in self._labels)

    @property
    def _clock(self) -> Clock | None:
        return self._trained.clock if self._trained else None

    def _merged(self, piece: Piece, frame: pd.DataFrame) -> Rows | None:
        """None if the rows are better left as they are."""
        times = self._times(piece)
        if not np.isfinite(times.seconds).all():
            return None
        sensors = {self._names[at]: np.flatnonzero(frame.iloc[:, at].notna()) for at in self._measuring}
        rows = rows_for(times, sensors, self._clock)
        return rows if len(np.unique(rows.places)) < MERGED * len(piece.rows) else None

    def _wanted(
        self, sensors: dict[str, np.ndarray], names: list[str]
    ) -> tuple[dict[str, np.ndarray], list[str]]:
        """The detector's own sensors, and those that never report, as one that reports on change may not."""
        features = self._trained.columns.features if self._trained else ()
        wanted, given = set(map(folded, features)), set(map(folded, names))
        if not (own := {name: places for name, places in sensors.items() if folded(name) in wanted}):
            return sensors, []
        if absent := [name for name in features if folded(name) not in given]:
            warn(f"{self._table.path}: there is no reading of {quoted(absent)}")
        return own, absent

    def _times(self, piece: Piece) -> Times:
        check = TimeCheck(self._table.notation, self._table.unit, self._clock.spelling if self._clock else "")
        return check.extend(piece.rows, time_texts(piece, self._time))[check.best]

    def _frame(self, piece: Piece, wanted: Sequence[int]) -> pd.DataFrame:
        """Only the ``wanted`` columns are read."""
        blank, notation = np.zeros(len(piece.rows), np.int8), self._table.notation
        return pd.DataFrame(
            {at: notation.column(own)[0] if at in wanted else blank for at, own in enumerate(piece.columns)}
        )

    def _present(self, wanted: Sequence[str | None], all_or_none: bool = False) -> list[int]:
        """In a long table, a name may be a sensor's instead."""
        found, names = [], [name for name in wanted if name]
        for group in [names] if all_or_none else [[name] for name in names]:
            with suppress(InputError):
                found += find_columns(self._names, group)
        return found
