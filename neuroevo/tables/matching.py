"""Finding a detector's channels, and the time, among the columns of a new table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns, column_names, has_time_index, roles_in
from neuroevo.tables.grid import Times
from neuroevo.tables.names import find_columns
from neuroevo.tables.roles import SAMPLE_ROWS, names_a_time
from neuroevo.tables.times import column_times, time_text


class Match(NamedTuple):
    """Positions in the table. A date and a time of day in two columns make one time."""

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
        return Match(features, find_time(names or (), features, columns.clock))
    own, width = roles_in(sample), sample.shape[1]
    if not columns.go_by_name(names):
        if names is not None and columns.has_own_names:
            warn(columns.taken_in_order())
        elif columns.named or names is not None:
            lacking = "the table has no header" if columns.named else "the detector has no column names"
            warn(f"{lacking}, so columns are taken in the order of training")
        if width == len(columns.layout):
            return match(columns, columns.layout)
    features = columns.positions(names, width, sample)
    return Match(
        features,
        find_time(names or (own.layout if own else ()), features, *_clocks(columns, own)),
    )


def _clocks(columns: Columns, own: Columns | None) -> list[list[str]]:
    """The table's own evidence comes first, unless it is too short to show which of its times moves."""
    if own is None:
        return [columns.clock]
    return [columns.clock, own.clock] if own.left_out.get(columns.time or "") else [own.clock, columns.clock]


def find_time(names: Sequence[str], taken: Sequence[int], *clocks: Sequence[str]) -> list[int]:
    """By the first of ``clocks`` that is there, or else by a name such as time."""
    found = []
    for clock in filter(None, clocks):
        with suppress(InputError):
            found.append(find_columns(names, clock))
    found += [[at] for at, name in enumerate(names) if names_a_time(name)]
    found = [own for own in found if not set(taken) & set(own)]
    for date in range(len(names) - 1):
        pair = [name.casefold() for name in names[date : date + 2]]
        if pair in (["date", "time"], ["datum", "zeit"]) and not set(taken) & {date, date + 1}:
            found += [[date, date + 1]] if found else []
    return max((own for own in found if set(found[0]) <= set(own)), key=len, default=[])


def frame_times(columns: Columns, frame: Any, preferred: str = "") -> Times | None:
    """From a DataFrame's time column, or else its index. None if it has neither."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    if not len(frame):
        return None
    names = column_names(frame)
    found = find_time(names, columns.positions(names, frame.shape[1], frame), columns.clock) if names else []
    if names and not found and columns.time and (own := roles_in(frame.iloc[:SAMPLE_ROWS])):
        found = [names.index(name) for name in own.clock if name in names and name not in columns.features]
    if len(found) == 2:
        halves = zip(*(map(str, frame.iloc[:, at]) for at in found), strict=True)
        return column_times(pd.Index([*map(time_text, halves)]), preferred)
    if found:
        return column_times(frame.iloc[:, found[0]], preferred)
    return column_times(frame.index, preferred) if has_time_index(frame.iloc[:SAMPLE_ROWS]) else None
