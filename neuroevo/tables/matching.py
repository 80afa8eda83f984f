"""Finding a detector's channels, and the time, among the columns of a new table."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns, column_names, find_columns, has_time_index, roles_in
from neuroevo.tables.grid import Times
from neuroevo.tables.roles import SAMPLE_ROWS, names_a_time
from neuroevo.tables.times import column_times


class Match(NamedTuple):
    """Positions in the table. A date and a time of day in neighbouring columns make one time."""

    features: list[int]
    time: list[int]

    @property
    def key(self) -> str:
        """The name of the first column of output."""
        return "time" if self.time else "row"


def match(columns: Columns, names: Sequence[str] | None, sample: pd.DataFrame | None = None) -> Match:
    """With no ``sample``, from a header that has every channel's name."""
    if sample is None:
        features = find_columns(names or (), columns.features)
        return Match(features, _time(names or (), features, columns.time))
    own, width = roles_in(sample), sample.shape[1]
    if not columns.go_by_name(names):
        if names is not None and columns.has_own_names:
            warnings.warn(columns.taken_in_order(), stacklevel=2)
        elif columns.named or names is not None:
            lacking = "the table has no header" if columns.named else "the detector has no column names"
            warnings.warn(f"{lacking}, so columns are taken in the order of training", stacklevel=2)
        if width == len(columns.layout):
            return match(columns, columns.layout)
    features = columns.positions(names, width, sample)
    return Match(
        features,
        _time(names or (own.layout if own else ()), features, columns.time, own.time if own else None),
    )


def _time(names: Sequence[str], features: list[int], *preferred: str | None) -> list[int]:
    """The last of the ``preferred`` names counts most."""
    taken = set(features)
    clocks = [at for at, name in enumerate(names) if at not in taken and names_a_time(name)]
    for wanted in preferred:
        with suppress(InputError):
            clocks = [
                at for at in find_columns(names, [wanted] if wanted else []) if at not in taken
            ] + clocks
    if not clocks:
        return []
    for date in (clocks[0], clocks[0] - 1):
        pair = [name.casefold() for name in names[max(date, 0) : date + 2]]
        if pair in (["date", "time"], ["datum", "zeit"]) and not taken & {date, date + 1}:
            return [date, date + 1]
    return clocks[:1]


def frame_times(columns: Columns, frame: Any, preferred: str = "") -> Times | None:
    """From a DataFrame's time column, or else its index. None if it has neither."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    if not len(frame):
        return None
    names = column_names(frame)
    found = _time(names, columns.positions(names, frame.shape[1], frame), columns.time) if names else []
    if names and not found and columns.time and (own := roles_in(frame.iloc[:SAMPLE_ROWS])):
        found = [at for at, name in enumerate(names) if name == own.time and name not in columns.features][:1]
    if len(found) == 2:
        return column_times(
            frame.iloc[:, found[0]].astype(str) + " " + frame.iloc[:, found[1]].astype(str), preferred
        )
    if found:
        return column_times(frame.iloc[:, found[0]], preferred)
    return column_times(frame.index, preferred) if has_time_index(frame.iloc[:SAMPLE_ROWS]) else None
