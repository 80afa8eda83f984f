"""The commands' reader, for Python."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta, timezone
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroevo.errors import InputError
from neuroevo.tables.checks import RowChecks
from neuroevo.tables.columns import roles_in
from neuroevo.tables.files import frame_table, open_table
from neuroevo.tables.frames import as_pandas
from neuroevo.tables.grid import Times
from neuroevo.tables.machines import by_machine
from neuroevo.tables.names import find_columns
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.table import Table
from neuroevo.tables.times import time_text
from neuroevo.tables.widening import widened


def read_table(
    source: Any,
    *,
    by: str | None = None,
    time: str | None = None,
    tag: str | Sequence[str] = (),
    value: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    missing: str | Sequence[str] = (),
) -> pd.DataFrame:
    """A file, or any data frame, with a column for each sensor. The arguments are the commands' flags."""
    tags, spellings = ([own] if isinstance(own, str) else [*map(str, own)] for own in (tag, missing))
    options, roles = ReadOptions(sep, decimal, encoding, sheet, spellings, tags, value), ColumnOptions(time)
    with table_of(source, options) as table:
        if by is None:
            return _frame(widened(table, options, roles, refuses_fleets=False), time)
        machines = by_machine(table, by)
    frames = {name: _frame(widened(own, options, roles), time) for name, own in machines.items()}
    joined = pd.concat(frames, names=[by]).reset_index(by)
    return joined if any(joined.index.names) else joined.reset_index(drop=True)


@contextmanager
def table_of(source: Any, options: ReadOptions) -> Iterator[Table]:
    if isinstance(source, str | os.PathLike):
        with open_table(Path(source), options) as table:
            yield table
    elif isinstance(frame := as_pandas(source), pd.DataFrame):
        yield frame_table(frame, options)
    else:
        raise InputError(f"give the path of a file, or a data frame, and not {type(source).__name__}")


def _frame(table: Table, time: str | None) -> pd.DataFrame:
    frame, names = pd.concat(map(table.frame, table.limited())), table.column_names
    columns = roles_in(frame)
    clock = columns.clock if columns and time in (None, *columns.clock) else [time] if time else []
    if places := find_columns(names, clock):
        texts = [*map(time_text, zip(*(frame.iloc[:, at].tolist() for at in places), strict=True))]
        checks = RowChecks(table, (), times_are_plain=True)
        times = checks.extend(frame.index.to_numpy(), texts, np.empty((len(texts), 0)))[checks.times.best]
        checks.warn()
        if times.dated:
            frame.isetitem(places[0], _dates(times, texts))
            frame = frame.drop(columns=frame.columns[places[1:]])
    indices = [name for name in table.indices if name in frame and name not in clock]
    return frame.set_index(indices) if indices else frame.reset_index(drop=True)


def _dates(times: Times, texts: list[str]) -> Any:
    """Offsets that change, as in summer, fit no one zone, so those times stay text."""
    offset, *others = np.unique(times.offsets[np.isfinite(times.seconds)]).tolist() or [0]
    if others:
        return texts
    local = pd.DatetimeIndex(np.round((times.seconds + offset) * 1e6).astype("datetime64[us]"))
    return local.tz_localize(timezone(timedelta(seconds=offset))) if offset else local
