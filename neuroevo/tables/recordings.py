"""Reading a table whole, with any labels: to fit on, to learn from or to evaluate against."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables import long
from neuroevo.tables.findings import Findings
from neuroevo.tables.grid import Clock
from neuroevo.tables.inference import Shape
from neuroevo.tables.names import find_columns, find_if_there
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.read import open_table
from neuroevo.tables.readings import Reader, Readings
from neuroevo.tables.reshape import Gatherer, Rows, as_rows, gatherer_for
from neuroevo.tables.roles import columns_of
from neuroevo.tables.schema import Schema
from neuroevo.tables.table import TOO_MUCH, Block, Table, naming

MAX_FILE_BYTES = 2**31


class Recording(NamedTuple):
    path: Path
    rows: Rows
    truth: np.ndarray | None  # 1 for an anomaly, 0 for a normal row, and NaN where that is unknown
    is_gathered: bool = False


class TrainingData(NamedTuple):
    schema: Schema
    recordings: list[Recording]


def opened(paths: Sequence[Path], options: ReadOptions) -> Iterator[Table]:
    """Each stays open until the next is asked for."""
    if sum(path.stat().st_size for path in paths if str(path) != "-") > MAX_FILE_BYTES:
        raise InputError(f"there is more than the limit of 2 GiB to fit on: {TOO_MUCH}")
    for path in paths:
        with open_table(path, options) as table:
            yield table


def training_data(
    tables: Iterable[Table], options: ReadOptions, roles: ColumnOptions, kind: str | None = None
) -> TrainingData:
    """The first table gives the schema, which is then applied to each."""
    recordings: list[Recording] = []
    is_series = kind != "records" or bool(options.tag)
    for table in tables:
        block = table.whole(sum(len(recording.rows.lines) for recording in recordings))
        if not recordings:
            with naming(table.path):
                schema = _inferred(table, block, options, roles, is_series)
        reader = Reader(table, schema, options, None, is_strict=True)
        recordings.append(_recording(table, block, reader, schema, roles.label, None, is_series))
    return TrainingData(replace(schema, gathered=recordings[0].is_gathered), recordings)


def recording_for(
    table: Table,
    options: ReadOptions,
    schema: Schema,
    clock: Clock | None,
    label: str | None,
    is_strict: bool,
) -> Recording:
    """With a detector's features, in the rows that scoring would make."""
    reader = Reader(table, schema, options, clock, is_strict)
    gatherer = Gatherer.for_detector(schema, clock)
    return _recording(table, table.whole(), reader, schema, label, gatherer, True)


def _inferred(
    table: Table, block: Block, options: ReadOptions, roles: ColumnOptions, is_series: bool
) -> Schema:
    shape, found = Shape(block, table.notation, options, roles), None
    if is_series:
        shape.refuse_event_log()
        if (found := shape.find_long()) is None and (name := shape.mixed_machines()):
            raise InputError(f"{long.advice_on_machines(name)}, or else --records")
    return shape.schema(found, table.indices)


def _recording(
    table: Table,
    block: Block,
    reader: Reader,
    schema: Schema,
    label: str | None,
    gatherer: Gatherer | None,
    may_merge: bool,
) -> Recording:
    """Without a ``gatherer``, the readings show whether they need one."""
    with naming(table.path):
        truth = _truth(table, block, reader, schema, label) if label else None
        if gatherer:
            # A detector that goes by position must not take the labels for a channel.
            if label and not schema.named and label not in schema.layout:
                block = block.without(find_columns(block.column_names, [label]))
            reader.look_for_machines(block)
        lines = reader.read(block)
        readings = lines.take(~lines.is_bad) if lines.is_bad.any() else lines
        if gatherer is None and may_merge:
            gatherer = gatherer_for(readings, schema.features, schema.context)
        if gatherer is None or gatherer.passes(readings):
            rows, truth = as_rows(readings, schema.features), None if truth is None else truth[~lines.is_bad]
        else:
            rows = gatherer.add_table(readings)
            truth = None if truth is None else _truth_of_rows(truth, lines, rows)
    reader.finish()
    findings = Findings(table, schema.features)
    findings.add(rows)
    findings.tell(gatherer)
    rows = rows._replace(times=rows.times and rows.times._replace(spelling=reader.time_reader.spelling))
    return Recording(table.path, rows, truth, bool(gatherer and gatherer.step))


def _truth(table: Table, block: Block, reader: Reader, schema: Schema, label: str) -> np.ndarray:
    """For each line. The labels are a column, or one of a long table's sensors."""
    columns = columns_of(block, table.notation)
    names = block.names or (schema.layout if len(columns) == len(schema.layout) else block.column_names)
    if not find_if_there(names, [label]) and (found := reader.match(block).long):
        codes, tags = long.tags_of(columns, found)
        column, is_label = columns[found.value], codes == find_columns(tags.tolist(), [label])[0]
    else:
        column, is_label = columns[find_columns(names, [label])[0]], np.ones(len(block.lines), bool)
    truth, is_text, _ = column.numbers
    if (is_other := is_label & (is_text | ~(np.isin(truth, (0, 1)) | np.isnan(truth)))).any():
        row = int(is_other.argmax())
        raise InputError(
            f"{table.unit} {block.lines[row]}, column {label!r}: a label must be 1 (anomaly), 0 (normal) or "
            f"empty, not {str(column.cells[row].as_py())[:60]!r}"
        )
    if not (truth[is_label] == 1).any():
        warn(f"{table.path}: no row is labelled as an anomaly")
    return np.where(is_label, truth, np.nan)


def _truth_of_rows(truth: np.ndarray, readings: Readings, rows: Rows) -> np.ndarray:
    """Each line's label goes to the row nearest in time, in which an anomaly counts above the rest."""
    found = np.full(len(rows.lines), np.nan)
    if readings.times and rows.times:
        moments, wanted = rows.times.seconds, readings.times.seconds
    else:
        moments, wanted = rows.lines - 0.5, readings.lines
    order = np.argsort(moments, kind="stable")
    edges = (moments[order][1:] + moments[order][:-1]) / 2 if rows.times else moments[order][1:]
    is_known = ~np.isnan(wanted) & (len(order) > 0)
    np.fmax.at(found, order[edges.searchsorted(wanted[is_known], "right")], truth[is_known])
    return found
