"""From what ``fit`` accepts as tables and labels to recordings in time order, on one grid."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from neuroevo.detectors.feedback.marks import VERDICTS
from neuroevo.errors import InputError
from neuroevo.tables.frames import as_pandas
from neuroevo.tables.grid import Clock, Grid, Times


class Recordings(NamedTuple):
    """The arrays have an entry for each row of the tables, end to end. An absent row is a missing one."""

    tables: list[np.ndarray]
    labels: np.ndarray  # as in feedback/marks.py
    local_time: np.ndarray  # the local time in rows, or NaN
    places: np.ndarray  # [rows given], where each of those is now
    clock: Clock | None

    @property
    def day(self) -> float:
        return self.clock.day if self.clock else 0.0


def on_a_grid(
    tables: list[np.ndarray], labels: np.ndarray, times: Sequence[Times | None], clock: Clock | None
) -> Recordings:
    placed, local_times, places, start = [], [], [], 0
    for table, table_times in zip(tables, times, strict=True):
        placement = Grid(clock, table.shape[1]).place(table_times, table)
        placed.append(placement.filled(table, 0, placement.size))
        known = placement.local_time
        local_times.append(np.full(placement.size, np.nan) if known is None else known)
        places.append(start + placement.slots)
        start += placement.size
    moved, slots = np.full(start, np.nan), np.concatenate(places)
    # Of the rows that share a slot, the first is the one that is learnt.
    moved[slots[::-1]] = labels[::-1]
    return Recordings(placed, moved, np.concatenate(local_times), slots, clock)


def as_recordings(data: Any, series: bool) -> list[Any]:
    """A list of tables, from one table or from several.

    A list of flat sequences is one table of rows, unless they are pandas series or differ in length.
    """
    if not isinstance(data, list | tuple) or not data:
        return [as_pandas(data)]
    if not isinstance(data[0], np.ndarray | list | tuple | Real):
        data = [*map(as_pandas, data)]
    first = data[0]
    if hasattr(first, "iloc"):
        return list(data) if series or first.ndim == 2 else [data]
    ragged = isinstance(first, np.ndarray) and series and len({np.shape(item) for item in data}) > 1
    nested = isinstance(first, list | tuple) and len(first) > 0 and np.ndim(first[0]) == 1
    return list(data) if ragged or nested or getattr(first, "ndim", 0) == 2 else [data]


def as_labels(y: Any, lengths: list[int]) -> np.ndarray:
    """A mark or NaN for each row of the recordings, end to end. ``y`` is flat, or has a part for each."""
    if y is None:
        return np.full(sum(lengths), np.nan)
    in_parts = (
        isinstance(y, list | tuple) and len(y) == len(lengths) and all(np.ndim(part) == 1 for part in y)
    )
    parts = [_as_marks(part) for part in (y if in_parts else [y])]
    sizes, wanted = [len(part) for part in parts], lengths if in_parts else [sum(lengths)]
    if sizes != wanted:
        raise InputError(f"y must have one label for each row: it has {sizes} and the rows are {wanted}")
    return np.concatenate(parts)


def _as_marks(labels: Any) -> np.ndarray:
    """From numbers, or the words of verdicts among them."""
    wanted = 'y must be 0 (normal), 1 (anomalous), NaN (unknown) or "planned"'
    try:
        if hasattr(labels, "iloc"):
            labels = labels.astype(object).where(labels.notna(), np.nan)
        cells = np.asarray(labels).ravel()
        worded = {word: cells == word for word in VERDICTS} if cells.dtype.kind in "OU" else {}
        is_number = ~np.any([np.zeros(len(cells), bool), *worded.values()], axis=0)
        marks = np.zeros(len(cells))
        marks[is_number] = cells[is_number].astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}: {error}") from error
    if (wrong := ~(np.isin(marks, (0, 1)) | np.isnan(marks))).any():
        raise InputError(f"{wanted}, not {marks[wrong][0]:g}")
    for word, is_word in worded.items():
        marks[is_word] = VERDICTS[word]
    return marks
