"""``read_table``: the commands' reader, for Python."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta, timezone
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables import long
from neuroevo.tables.findings import Findings
from neuroevo.tables.frames import as_pandas, frame_block
from neuroevo.tables.inference import Shape, has_time_index
from neuroevo.tables.long import Long
from neuroevo.tables.names import find_columns
from neuroevo.tables.numbers import Notation, holds_text
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.read import open_table
from neuroevo.tables.readings import Reader, Readings
from neuroevo.tables.reshape import Gatherer, Rows, as_rows, gatherer_for, in_time_order
from neuroevo.tables.roles import Column, reason_to_leave_out, shows_quality
from neuroevo.tables.table import Block, Table, cell_texts, naming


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
    day_first: bool | None = None,
) -> pd.DataFrame:
    """A file, or any data frame, with a column for each sensor. The arguments are the commands' flags."""
    tags, spellings = ([given] if isinstance(given, str) else [*map(str, given)] for given in (tag, missing))
    options = ReadOptions(sep, decimal, encoding, sheet, spellings, tags, value, day_first)
    with table_of(source, options) as table:
        if by is None:
            return _frame(table, options, time)
        machines = table.by_machine(by)
    frames = {name: _frame(rows, options, time) for name, rows in machines.items()}
    joined = pd.concat(frames, names=[by]).reset_index(by)
    return joined if any(joined.index.names) else joined.reset_index(drop=True)


@contextmanager
def table_of(source: Any, options: ReadOptions) -> Iterator[Table]:
    """Of a frame, any index that means something comes first among the columns."""
    if isinstance(source, str | os.PathLike):
        with open_table(Path(source), options) as table:
            yield table
        return
    if not isinstance(frame := as_pandas(source), pd.DataFrame):
        raise InputError(f"give the path of a file, or a data frame, and not {type(source).__name__}")
    if not len(frame):
        raise InputError("the table has no rows")
    has_index = any(frame.index.names) or has_time_index(frame)
    block = frame_block(frame.reset_index(allow_duplicates=True) if has_index else frame)
    notation = Notation(options.decimal, options.missing)
    notation.learn(block.columns)
    indices = block.column_names[: len(block.columns) - frame.shape[1]]
    yield Table(Path("the table"), "row", notation, [block], indices=indices, keeps_rows=True)


def _frame(table: Table, options: ReadOptions, time: str | None) -> pd.DataFrame:
    block = table.whole()
    with naming(table.path):
        shape = Shape(block, table.notation, options, ColumnOptions(time))
        if (found := shape.find_long()) is None and (name := shape.mixed_machines()):
            warn(f"{table.path}: {long.advice_on_machines(name)}")
        sensors = shape.sensors(found)
        names = [column.name for column in sensors]
        # Refuses a name that two sensors share, as the commands do.
        find_columns(
            names if found else block.column_names,
            [column.name for column in sensors if not reason_to_leave_out(column)],
        )
        sensors = [column for column in sensors if names.count(column.name) == 1]
        numeric = [column for column in sensors if not (_holds_words(column) or shows_quality(column))]

        # Words are read only where they must move to another row, as states from which they come back.
        chosen = sensors if found else numeric or sensors[:1]
        reader, readings, gatherer = _read(table, block, shape, found, chosen, options)
        if gatherer and len(chosen) < len(sensors):
            reader, readings, gatherer = _read(table, block, shape, found, chosen := sensors, options)
        features = [column.name for column in chosen]
        rows = (
            gatherer.add(in_time_order(readings), is_last=True) if gatherer else as_rows(readings, features)
        )
    reader.finish()
    findings = Findings(table, ())
    findings.add(rows._replace(values=rows.values[:, :0]))
    findings.tell(gatherer)

    cells = dict(zip(features, rows.values.T, strict=True))
    if gatherer:
        parts = {shape.columns[shape.time[0]].name: _times(rows)}
        return pd.DataFrame(
            parts | {name: _with_words(values, reader.words) for name, values in cells.items()}
        )
    columns = {
        at: cells[column.name] if column in numeric else _as_written(column)
        for at, column in enumerate(shape.columns)
        if at not in shape.time
    }
    if rows.times and rows.times.dated:
        columns[shape.time[0]] = _times(rows)
    else:
        columns |= {at: _as_written(shape.columns[at]) for at in shape.time}
    frame = pd.DataFrame(dict(sorted(columns.items())))
    frame = frame.set_axis([block.names[at] for at in frame.columns], axis=1) if block.names else frame
    indices = [name for name in table.indices if name in names]
    return frame.set_index(indices) if indices else frame


def _read(
    table: Table, block: Block, shape: Shape, found: Long | None, sensors: list[Column], options: ReadOptions
) -> tuple[Reader, Readings, Gatherer | None]:
    schema, states = (
        shape.schema_of(found, sensors),
        [column.name for column in sensors if _holds_words(column)],
    )
    reader = Reader(table, schema, options, None, is_strict=True, states=states)
    readings = reader.read(block, shape.columns)
    if readings.is_bad.any() and found:
        readings = readings.take(~readings.is_bad)
    return reader, readings, gatherer_for(readings, schema.features, None)


def _holds_words(column: Column) -> bool:
    return bool(column.numbers.is_text.any()) and not column.notation.is_ambiguous(column.first_text)


def _as_written(column: Column) -> Any:
    """Numbers are numbers, even among words."""
    if not holds_text(column.cells) and column.numbers.is_text.any():
        return column.cells.to_pandas()
    values, is_text, _ = column.numbers
    return np.where(is_text, cell_texts(column.cells), values) if is_text.any() else values


def _with_words(values: np.ndarray, words: dict[float, str]) -> Any:
    is_word = np.isin(values, [*words])
    return (
        np.array([words.get(value, value) for value in values.tolist()], object) if is_word.any() else values
    )


def _times(rows: Rows) -> Any:
    """Offsets that change, as in summer, fit no one zone, so those times stay text."""
    assert rows.times
    seconds, offsets, dated, _ = rows.times
    offset, *others = np.unique(offsets[np.isfinite(seconds)]).tolist() or [0]
    if others or not dated:
        return rows.labels if dated or ":" in rows.labels[0] else seconds
    local = pd.DatetimeIndex(np.round((seconds + offset) * 1e6).astype("datetime64[us]"))
    return local.tz_localize(timezone(timedelta(seconds=offset))) if offset else local
