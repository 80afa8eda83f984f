"""From a long table, or one whose sensors report at their own times, to one with a row for each moment."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neuroevo._runtime.cautions import caution
from neuroevo.errors import InputError
from neuroevo.tables.columns import MAX_COLUMNS, Columns
from neuroevo.tables.gathering import FULL, Rows, rows_for, slot_text
from neuroevo.tables.grid import Clock, Times
from neuroevo.tables.header import column_texts
from neuroevo.tables.names import default_names, find_columns, folded, listed_columns, quoted
from neuroevo.tables.numbers import distinct
from neuroevo.tables.options import ColumnOptions, ReadOptions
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
# Two spellings that take turns in this share of their rows are two sensors, such as t and T.
TAKING_TURNS = 0.1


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
        self._table, self._roles, self._trained = table, roles, trained
        self._names = names = table.names or default_names(table.width)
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
                caution(f"{self._table.path}: {finding}")

    def find_long(self, whole: Piece) -> Long | None:
        frame, sensors = (
            self._frame(whole, self._among),
            self._trained.columns.features if self._trained else (),
        )
        return find_long(frame, self._names, self._among, self._times(whole).seconds, self._told, sensors)

    def from_long(self, whole: Piece, found: Long) -> Table:
        times = self._times(whole)
        self._require(whole, np.isfinite(times.seconds), "its time cannot be read")
        parts = [column_texts(whole.columns[at]) for at in found.tags]
        codes, tags = distinct(parts[0] if len(parts) == 1 else pd.DataFrame(parts).T.agg(" ".join, axis=1))
        self._require(whole, (tags != "")[codes], "it names no sensor")
        if len(tags) > MAX_COLUMNS:
            raise InputError(f"there are {len(tags):,} sensors; the limit is {MAX_COLUMNS:,}")
        codes = _one_spelling(codes, tags, times.seconds)
        # Exports that overlap give a reading twice.
        cells = distinct(whole.columns[found.value])[0]
        kept = np.flatnonzero(
            ~pd.DataFrame({"tag": codes, "time": times.seconds, "cell": cells}).duplicated()
        )
        sensors = {
            tags[code]: kept[own] for code, own in pd.Series(kept).groupby(codes[kept]).indices.items()
        }
        sources = {name: (found.value, own) for name, own in sensors.items()}
        sources |= {self._names[at]: (at, kept) for at in self._carried}
        if self._trained:
            sensors, absent = self._wanted(sensors, [*sources])
            sources |= dict.fromkeys(absent, (found.value, kept[:0]))
        elif rare := [
            name for name, own in sensors.items() if len(own) < FEW_READINGS < len(kept) / len(tags)
        ]:
            caution(f"{self._table.path}: hardly any readings of {quoted(rare)}: if misspelt, see --ignore")
        long = tuple(self._names[at] for at in [*found.tags, found.value])
        rows, dropped = (
            rows_for(times, sensors, self._clock),
            [*filter(lambda name: name not in sources, self._names)],
        )
        return self._gathered(whole, times, rows, sources, long=long, indices=(), dropped=dropped)

    def from_sparse(self, whole: Piece) -> Table | None:
        frame = self._frame(whole, range(self._table.width))
        if (rows := self._merged(whole, frame)) is None:
            return None
        find_columns(self._names, self._names)  # Refuses a name that two columns share.
        sources = {
            name: (at, np.flatnonzero(frame.iloc[:, at].notna()))
            for at, name in enumerate(self._names)
            if at not in self._time
        }
        return self._gathered(whole, self._times(whole), rows, sources)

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
            caution(f"{self._table.path}: there is no reading of {quoted(absent)}")
        return own, absent

    def _gathered(
        self,
        whole: Piece,
        times: Times,
        rows: Rows,
        sources: Mapping[str, tuple[int, np.ndarray]],
        **more: Any,
    ) -> Table:
        """Each new column's ``sources`` are an old one, and the rows to take from it."""
        table, names, lost = self._table, [self._names[at] for at in self._time], 0
        columns = [whole.columns[at].take(rows.firsts) for at in self._time]
        if rows.grid:
            moments = zip(rows.seconds.tolist(), times.offsets[rows.firsts].tolist(), strict=True)
            texts = np.array([slot_text(*own, times.dated) for own in moments], object)
            names, columns = names[:1], [texts if times.dated else texts.astype(float)]
        not_numbers, labels = dict[int, str](), self._present([self._roles.label])
        for name, (at, places) in sources.items():
            places = places[np.argsort(times.seconds[places], kind="stable")]
            own = table.holding(Piece(whole.rows[places], [whole.columns[at].take(places)]), names=[name])
            cells = pd.Series(own.column(own.peek(), 0), rows.places[places]).dropna()
            # Of the readings in one row, the last counts. Of the labels, an anomaly does.
            cells = cells.sort_values() if at in labels and not own.not_numbers else cells
            is_lost = cells.index.duplicated("last")
            lost += int(is_lost.sum()) * (at not in self._carried and not own.not_numbers)
            not_numbers |= {len(names): message for message in own.not_numbers.values()}
            names.append(name)
            columns.append(cells[~is_lost].reindex(range(len(rows.firsts))).to_numpy())
        if rows.grid:
            step = rows.grid.words(rows.grid.step)
            fate = f"; {lost:,} gave way to a later one in the same row" * bool(lost)
            caution(f"{table.path}: readings at their own times are gathered into a row every {step}{fate}")
        piece = Piece(whole.rows[rows.firsts], columns)
        return table.holding(piece, names=names, not_numbers=not_numbers, gathered=bool(rows.grid), **more)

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

    def _require(self, whole: Piece, is_good: np.ndarray, fault: str) -> None:
        if not is_good.all():
            raise InputError(f"{self._table.unit} {whole.rows[is_good.argmin()]}: {fault}")


def _one_spelling(codes: np.ndarray, tags: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Tags that differ only in letter case or spaces take the code of the commonest."""
    groups, _ = distinct(np.array([*map(folded, tags)], object))
    for group in np.flatnonzero(np.bincount(groups) > 1):
        own = np.flatnonzero(groups[codes] == group)
        if (np.diff(codes[own[np.argsort(seconds[own], kind="stable")]]) != 0).mean() < TAKING_TURNS:
            codes[own] = np.bincount(codes[own]).argmax()
    return codes
