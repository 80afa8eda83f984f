"""A list of incidents, by their times or their row numbers, as rows of a table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neuroevo.errors import InputError
from neuroevo.tables.columns import find_columns
from neuroevo.tables.files import open_table
from neuroevo.tables.grid import DAY, Times
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.times import UTC_OFFSET, TimeCheck, time_texts

MOST_INCIDENTS = 100_000


def read_incidents(path: Path, options: ReadOptions) -> list[tuple[str, str]]:
    """The columns ``start`` and, if there is one, ``end``. With no header, the first two."""
    found: list[tuple[str, str]] = []
    with open_table(path, ReadOptions(options.sep, options.decimal, options.encoding)) as table:
        try:
            ends = [name for name in table.names or () if name.strip().casefold() == "end"][:1]
            places = find_columns(table.names, ["start", *ends]) if table.names else [*range(table.width)][:2]
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        for piece in table.pieces:
            found += zip(time_texts(piece, places[:1]), time_texts(piece, places[-1:]), strict=True)
            if len(found) > MOST_INCIDENTS:
                raise InputError(f"{path}: the limit is {MOST_INCIDENTS:,} incidents")
    return found


def incident_rows(spans: Sequence[tuple[str, str]], times: Times | None, rows: int) -> list[np.ndarray]:
    """The rows of each incident, both ends included. They may be none."""
    if not spans:
        return []
    notation = Notation(ReadOptions())
    texts = [text for start, end in spans for text in (start, start if notation.is_missing(end) else end)]
    check = TimeCheck(notation, "row", times.spelling if times else "")
    readings = check.extend(np.arange(len(texts)), texts)
    if readings[0].dated and not (times and times.dated):
        raise InputError("the incidents are given by dates, and the rows have none: give row numbers, from 0")
    if times is None or times.dated != readings[0].dated:
        axis = np.arange(rows, dtype=float)
    elif any(re.search(f"Z$|UTC$|{UTC_OFFSET}", text) for text in texts):
        axis = times.seconds
    else:
        axis = times.seconds + times.offsets
    # Day first or month first: whichever falls among the rows.
    low, high = np.nanmin(axis) - DAY * readings[0].dated, np.nanmax(axis)
    candidates = [own.seconds for own in readings]
    ends = max(
        candidates, key=lambda own: (np.isfinite(own).sum(), ((own >= low) & (own <= high)).sum())
    ).copy()
    if np.isnan(ends).any():
        raise InputError(f"an incident's time cannot be read: {texts[np.isnan(ends).argmax()][:60]!r}")
    # An end that is a date alone takes in its whole day.
    is_day = [
        readings[0].dated and ":" not in text and not text.replace(".", "", 1).isdigit()
        for text in texts[1::2]
    ]
    starts, stops = ends[::2], ends[1::2] + (DAY - 1e-3) * np.array(is_day)
    if (stops < starts).any():
        raise InputError(
            "an incident ends before it starts: {} to {}".format(*spans[(stops < starts).argmax()])
        )
    order = np.argsort(axis, kind="stable")
    firsts, lasts = axis[order].searchsorted(starts), axis[order].searchsorted(stops, "right")
    # An incident that falls between two rows belongs to the next.
    return [order[first : max(last, first + (first > 0))] for first, last in zip(firsts, lasts, strict=True)]
