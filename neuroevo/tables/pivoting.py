"""Moving readings out of the rows that they came in, into a column for each sensor."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.columns import MAX_COLUMNS
from neuroevo.tables.gathering import Rows, slot_text
from neuroevo.tables.grid import Times
from neuroevo.tables.header import column_texts
from neuroevo.tables.names import folded
from neuroevo.tables.numbers import distinct
from neuroevo.tables.table import Piece, Table
from neuroevo.tables.tags import Long

# Two spellings that take turns in this share of their rows are two sensors, such as t and T.
TAKING_TURNS = 0.1


class Source(NamedTuple):
    """Of a new column: an old one, and the rows to take from it."""

    column: int
    places: np.ndarray
    is_sensor: bool = True
    is_label: bool = False


def sensors_of(whole: Piece, found: Long, seconds: np.ndarray, unit: str) -> dict[str, np.ndarray]:
    """The places of each sensor's readings in a long table."""
    texts = [column_texts(whole.columns[at]) for at in found.tags]
    codes, tags = distinct(np.array([*map(" ".join, zip(*texts, strict=True))], object))
    for fault, is_bad in {
        "its time cannot be read": ~np.isfinite(seconds),
        "it names no sensor": (tags == "")[codes],
    }.items():
        if is_bad.any():
            raise InputError(f"{unit} {whole.rows[is_bad.argmax()]}: {fault}")
    if len(tags) > MAX_COLUMNS:
        raise InputError(f"there are {len(tags):,} sensors; the limit is {MAX_COLUMNS:,}")
    codes, cells = _one_spelling(codes, tags, seconds), distinct(whole.columns[found.value])[0]
    # Exports that overlap give a reading twice.
    kept = np.flatnonzero(~pd.DataFrame({"tag": codes, "time": seconds, "cell": cells}).duplicated())
    return {tags[code]: kept[own] for code, own in pd.Series(kept).groupby(codes[kept]).indices.items()}


def pivoted(
    table: Table, time: Sequence[int], times: Times, rows: Rows, sources: Mapping[str, Source]
) -> Table:
    """The ``table`` is held in memory, and its columns ``time`` say ``times``."""
    whole, lost = table.whole(), 0
    names = [table.column_names[at] for at in time]
    columns = [whole.columns[at].take(rows.firsts) for at in time]
    if rows.grid:
        moments = zip(rows.seconds.tolist(), times.offsets[rows.firsts].tolist(), strict=True)
        texts = np.array([slot_text(*own, times.dated) for own in moments], object)
        names, columns = names[:1], [texts if times.dated else texts.astype(float)]
    not_numbers: dict[int, str] = {}
    for name, (at, places, is_sensor, is_label) in sources.items():
        places = places[np.argsort(times.seconds[places], kind="stable")]
        own = table.holding(Piece(whole.rows[places], [whole.columns[at].take(places)]), names=[name])
        cells = pd.Series(own.column(own.peek(), 0), rows.places[places]).dropna()
        # Of the readings in one row, the last counts. Of the labels, an anomaly does.
        cells = cells.sort_values() if is_label and not own.not_numbers else cells
        is_lost = cells.index.duplicated("last")
        lost += int(is_lost.sum()) * (is_sensor and not own.not_numbers)
        not_numbers |= {len(names): message for message in own.not_numbers.values()}
        names.append(name)
        columns.append(cells[~is_lost].reindex(range(len(rows.firsts))).to_numpy())
    if rows.grid:
        step = rows.grid.words(rows.grid.step)
        fate = f"; {lost:,} gave way to a later one in the same row" * bool(lost)
        warn(f"{table.path}: readings at their own times are gathered into a row every {step}{fate}")
    piece = Piece(whole.rows[rows.firsts], columns)
    return table.holding(piece, names=names, not_numbers=not_numbers, gathered=bool(rows.grid))


def _one_spelling(codes: np.ndarray, tags: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Tags that differ only in letter case or spaces take the code of the commonest."""
    groups, _ = distinct(np.array([*map(folded, tags)], object))
    for group in np.flatnonzero(np.bincount(groups) > 1):
        own = np.flatnonzero(groups[codes] == group)
        if (np.diff(codes[own[np.argsort(seconds[own], kind="stable")]]) != 0).mean() < TAKING_TURNS:
            codes[own] = np.bincount(codes[own]).argmax()
    return codes
