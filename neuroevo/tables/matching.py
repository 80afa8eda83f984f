"""Finding a detector's channels, and the time, among the columns of a new table."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns, find_columns
from neuroevo.tables.roles import names_a_time


class Match(NamedTuple):
    """Positions in the table. A date and a time of day in neighbouring columns make one time."""

    features: list[int]
    time: list[int]

    @property
    def key(self) -> str:
        """The name of the first column of output."""
        return "time" if self.time else "row"


def match_names(columns: Columns, names: Sequence[str], time: str | None = None) -> Match:
    """From a header alone. ``time`` is the name to prefer for the time column."""
    features = find_columns(names, columns.features)
    taken = set(features)
    clocks = [at for at, name in enumerate(names) if at not in taken and names_a_time(name)]
    for wanted in (columns.time, time):
        with suppress(InputError):
            clocks = [
                at for at in find_columns(names, [wanted] if wanted else []) if at not in taken
            ] + clocks
    if not clocks:
        return Match(features, [])
    for date in (clocks[0], clocks[0] - 1):
        pair = [name.casefold() for name in names[max(date, 0) : date + 2]]
        if pair in (["date", "time"], ["datum", "zeit"]) and not taken & {date, date + 1}:
            return Match(features, [date, date + 1])
    return Match(features, clocks[:1])


def match(columns: Columns, names: list[str] | None, sample: pd.DataFrame) -> Match:
    """By name where both the detector and the table have names, and otherwise by position."""
    try:
        own: Columns | None = Columns.choose(sample)
    except InputError:
        own = None
    if names is not None and (columns.named or set(columns.features) <= set(names)):
        return match_names(columns, names, own.time if own else None)
    width = sample.shape[1]
    if columns.named or names is not None:
        lacking = "the table has no header" if columns.named else "the detector has no column names"
        warnings.warn(f"{lacking}, so columns are taken in the order of training", stacklevel=2)
    if width == len(columns.layout):
        return match_names(columns, columns.layout)
    if width != len(columns.features) and own and len(own.features) == len(columns.features):
        return match_names(own, own.layout)
    return Match(columns.positions(None, width), [])
