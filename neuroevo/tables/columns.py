"""Which columns of a table a detector reads, and how it finds them again in later tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neuroevo.errors import InputError, WrongType
from neuroevo.tables.frames import as_pandas
from neuroevo.tables.names import default_names, find_columns, folded, quoted
from neuroevo.tables.roles import MOST_CLASSES, is_time, reason_to_leave_out, to_numbers
from neuroevo.tables.states import state_code, state_codes, state_words
from neuroevo.tables.time_columns import time_columns

MAX_COLUMNS = 10_000
INDEX_NAME = "index"
OPTIONAL = {"time_of_day": str, "context": str, "states": tuple, "long": tuple, "gathered": bool}


@dataclass(frozen=True)
class Columns:
    """The features of a training table, its time column, and why each other column was left out.

    A table without names (an array, a file with no header) has the columns ``x0``, ``x1``, ...
    """

    features: tuple[str, ...]
    time: str | None
    left_out: dict[str, str]
    # Every column of the training table, in its order: a table without names is matched to this.
    layout: tuple[str, ...]
    named: bool
    # Where ``time`` is only a date.
    time_of_day: str | None = None
    # The feature that holds a state, and those of its states in training that are words.
    context: str | None = None
    states: tuple[str, ...] = ()
    # Of a long table: the columns that named its sensors, and then that of its readings.
    long: tuple[str, ...] = ()
    # Whether its readings came at their own times, and were gathered into rows.
    gathered: bool = False

    def __post_init__(self) -> None:
        texts = [*self.features, *self.layout, *self.left_out, *self.left_out.values(), *self.states]
        texts += [name for name in (self.time, self.time_of_day, *self.long) if name is not None]
        if not all(isinstance(text, str) for text in texts):
            raise InputError("column names must be text")
        if self.context is not None and (self.context not in self.features or len(self.features) < 2):
            raise InputError(f"the context {self.context!r} needs a column of numbers beside it")
        if len(self.layout) > MAX_COLUMNS:
            raise InputError(f"the table has {len(self.layout):,} columns; the limit is {MAX_COLUMNS:,}")
        if not self.features:
            reasons = "; ".join(f"{name!r}: {why}" for name, why in list(self.left_out.items())[:10])
            raise InputError(f"there is no column of numbers to learn from{reasons and f' ({reasons})'}")
        if len(set(self.features)) < len(self.features) or not set(self.features) <= set(self.layout):
            raise InputError("each feature must be a column of the table, and be listed once")

    @classmethod
    def choose(
        cls,
        table: Any,
        *,
        time: str | None = None,
        label: str | None = None,
        use: Sequence[str] = (),
        ignore: Sequence[str] = (),
        context: str | None = None,
        indices: Sequence[str] = (),
    ) -> Self:
        """Give each column a role. Every column of a numeric array is a feature unless named here.

        ``time`` and ``label`` name those columns, ``use`` makes features of columns that would be left
        out, and ``ignore`` leaves more out. ``context`` is a column of states, as text in ``use`` is.
        ``indices`` were a data frame's index.
        """
        table = _as_table(table)
        if table.shape[1] > MAX_COLUMNS:
            raise InputError(f"the table has {table.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}")
        if not table.shape[1]:
            raise InputError(f"found 0 feature(s) (shape={table.shape}) while a minimum of 1 is required.")
        header = column_names(table)
        names = header or default_names(table.shape[1])
        told = _told_roles(names, time=[time], label=[label], use=use, ignore=ignore, context=[context])
        clock = [names[at] for at in _clock(table, names, told)]
        features, left_out = [], {}
        for at, name in enumerate(names):
            role, reason = told.get(at), None
            if name in clock:
                continue
            if role in ("label", "ignore"):
                reason = "the labels" if role == "label" else "ignored as asked"
            elif role is None and name in indices:
                reason = "the index"
            elif role is None and _is_frame(table):
                column = table.iloc[:, at]
                reason = "another time column" if is_time(name, column) else reason_to_leave_out(name, column)
            if reason:
                left_out[name] = reason
            else:
                features.append(name)
        if not clock and _is_frame(table) and has_time_index(table):
            clock = [INDEX_NAME if table.index.name is None else str(table.index.name)]
        find_columns(names, features)  # Refuses a name that two columns share.
        time, hour = [*clock, None, None][:2]
        context, states = _context(table, names, told)
        return cls(tuple(features), time, left_out, tuple(names), header is not None, hour, context, states)

    @property
    def clock(self) -> list[str]:
        """The names of the time's columns."""
        return [name for name in (self.time, self.time_of_day) if name is not None]

    @property
    def context_at(self) -> int | None:
        return None if self.context is None else self.features.index(self.context)

    def state_name(self, code: float) -> str:
        known = {state_code(word): word for word in self.states}
        return known.get(code, "another state" if code <= -(2**32) else f"{code:g}")

    def values(self, table: Any) -> np.ndarray:
        """The features of ``table`` as float64 ``[rows, features]``, with NaN for a missing value."""
        table = _as_table(table)
        if not _is_frame(table):
            if table.shape[1] == len(self.features):
                return table
            if table.shape[1] != len(self.layout):
                # scikit-learn's checks look for its own words.
                raise InputError(
                    f"{self._other_width(table.shape[1])}. X has {table.shape[1]} features, but "
                    f"NoveltyDetector is expecting {len(self.features)} features as input. Reshape your data"
                )
            return table[:, self.positions(None, table.shape[1])]
        positions = self.positions(column_names(table), table.shape[1], table)
        values = np.empty((len(table), len(positions)))
        for feature, at in enumerate(positions):
            name, column = self.features[feature], table.iloc[:, at]
            values[:, feature] = state_codes(column) if name == self.context else to_numbers(name, column)
        return values

    def row(self, row: Any) -> np.ndarray:
        """One row as float64 ``[features]``: a sequence in the features' order, a dict or a pandas row."""
        if isinstance(row, Mapping) or (_is_frame(row) and row.ndim == 1):
            names, cells = list(row.keys()), [cell for _, cell in row.items()]
            header = [str(name) for name in names] if any(isinstance(name, str) for name in names) else None
            row = [cells[at] for at in self.positions(header, len(names))]
        if (at := self.context_at) is not None and isinstance(row, list | tuple) and len(row) > at:
            import pandas as pd

            row = [*row[:at], *state_codes(pd.Series([row[at]])), *row[at + 1 :]]
        values = self.values(row if _is_frame(row) else np.reshape(row, (1, -1)))
        if len(values) != 1:
            raise InputError(f"expected one row, not {len(values)}")
        return values[0]

    @property
    def has_own_names(self) -> bool:
        return self.named or list(self.layout) != default_names(len(self.layout))

    def go_by_name(self, names: Sequence[str] | None) -> bool:
        """A task's names are not binding: they count if all are there, or if one is out of its place."""
        if names is None or self.named or not self.has_own_names:
            return names is not None and (self.named or set(self.features) <= set(names))
        own, given = [*map(folded, self.features)], [*map(folded, names)]
        is_moved = any(name in own and own.index(name) != at for at, name in enumerate(given))
        return set(own) <= set(given) or (is_moved and len(given) == len(own))

    def taken_in_order(self) -> str:
        return f"the columns are not named {quoted(self.features)}, so they are taken in that order"

    def positions(self, names: Sequence[str] | None, width: int, sample: Any = None) -> list[int]:
        """Where each feature is in a table of ``width`` columns. ``names`` is None if it has none.

        Without names to go by, a ``sample`` of the table can tell its measurements from its other columns.
        """
        if names is not None and self.go_by_name(names):
            return find_columns(names, self.features)
        if width == len(self.features):
            return list(range(width))
        own = self if width == len(self.layout) else roles_in(sample)
        if own and len(own.features) == len(self.features):
            return find_columns(own.layout, own.features)
        raise InputError(self._other_width(width))

    def _other_width(self, width: int) -> str:
        own = f"{len(self.features)}: {quoted(self.features)}"
        return f"the table has {width} columns and the detector reads {own}"

    def to_fields(self) -> dict[str, Any]:
        return {
            "features": list(self.features),
            "time": self.time,
            "left_out": dict(self.left_out),
            "layout": list(self.layout),
            "named": self.named,
        } | {name: getattr(self, name) for name in OPTIONAL if getattr(self, name)}

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        for key, kind in {"features": list, "layout": list, "left_out": dict, "named": bool}.items():
            if not isinstance(fields[key], kind):
                raise InputError(f"the columns' {key!r} must be a {kind.__name__}")
        features, layout = tuple(fields["features"]), tuple(fields["layout"])
        more: dict[str, Any] = {name: kind(fields[name]) for name, kind in OPTIONAL.items() if name in fields}
        return cls(features, fields["time"], dict(fields["left_out"]), layout, fields["named"], **more)


def roles_in(sample: Any) -> Columns | None:
    """None without a sample, or if it has nothing to learn from."""
    try:
        return None if sample is None else Columns.choose(sample)
    except InputError:
        return None


def column_names(table: Any) -> list[str] | None:
    """None for an array, and for a DataFrame whose columns are only numbered."""
    if not _is_frame(table) or not any(isinstance(name, str | tuple) for name in table.columns):
        return None
    return [str(name) for name in table.columns]


def _clock(table: Any, names: Sequence[str], told: Mapping[int, str]) -> list[int]:
    """A date or a time of day that the user names still gets its other half."""
    named = [at for at, role in told.items() if role == "time"]
    if not _is_frame(table):
        return named
    found = time_columns(table, names, [at for at in range(len(names)) if told.get(at, "time") == "time"])
    return found if set(named) <= set(found) else named


def _context(table: Any, names: Sequence[str], told: Mapping[int, str]) -> tuple[str | None, tuple[str, ...]]:
    def is_text(at: int) -> bool:
        return _is_frame(table) and str(reason_to_leave_out("", table.iloc[:, at])).startswith("text")

    found = [at for at, role in told.items() if role == "context" or (role == "use" and is_text(at))]
    if len(found) > 1:
        raise InputError(f"only one column can be the context, not {quoted([names[at] for at in found])}")
    if not found:
        return None, ()
    column = table.iloc[:, found[0]] if _is_frame(table) else table[:, found[0]]
    codes = state_codes(column) if _is_frame(table) else column
    if (count := len(np.unique(codes[~np.isnan(codes)]))) > MOST_CLASSES:
        raise InputError(f"the context {names[found[0]]!r} has {count:,} states; the limit is {MOST_CLASSES}")
    return names[found[0]], tuple(state_words(column) if _is_frame(table) else ())


def _told_roles(names: Sequence[str], **asked: Sequence[str | None]) -> dict[int, str]:
    roles: dict[int, str] = {}
    for role, wanted in asked.items():
        listed = [wanted] if isinstance(wanted, str) else [name for name in wanted if name is not None]
        for at in find_columns(names, listed):
            if roles.setdefault(at, role) != role:
                raise InputError(f"column {names[at]!r} is named for both {roles[at]} and {role}")
    return roles


def _as_table(table: Any) -> Any:
    """A DataFrame, or a float64 array with two axes."""
    table = as_pandas(table)
    if _is_frame(table):
        return table.to_frame() if table.ndim == 1 else table
    if hasattr(table, "toarray"):
        raise InputError("sparse input is not supported: pass X.toarray()")
    try:
        array = np.asarray(table)
        if array.dtype.names:
            import pandas as pd

            return pd.DataFrame(array)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        kind = WrongType if isinstance(error, TypeError) else InputError
        raise kind(f"rows must be numbers, equally many in each: {error}") from error
    if np.ma.isMaskedArray(table):
        array = np.where(np.ma.getmaskarray(table), np.nan, array)
    if array.ndim not in (1, 2):
        raise InputError(f"rows must have shape [rows, channels], not {list(array.shape)}")
    return array[:, None] if array.ndim == 1 else array


def _is_frame(table: Any) -> bool:
    # Not isinstance: arrays should not wait for pandas to be imported.
    return hasattr(table, "iloc")


def has_time_index(frame: Any) -> bool:
    return frame.index.nlevels == 1 and is_time(str(frame.index.name), frame.index.to_series())
