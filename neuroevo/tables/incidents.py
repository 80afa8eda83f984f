"""A list of incidents, by their times or their row numbers, as rows of a table."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.files import open_table
from neuroevo.tables.grid import DAY, Times
from neuroevo.tables.header import column_texts
from neuroevo.tables.names import find_columns
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.table import Piece, Table
from neuroevo.tables.times import UTC_OFFSET, TimeCheck, time_texts

MOST_INCIDENTS = 100_000
VERDICTS = {
    **dict.fromkeys(("real", "true", "yes", "y", "1", "1.0", "1,0", "incident", "fault", "anomaly"), 1.0),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "0,0", "normal"), 0.0),
    **dict.fromkeys(("unknown", "unsure"), np.nan),
}


class Span(NamedTuple):
    start: str
    end: str
    verdict: float = 1.0
    machine: str = ""


def read_incidents(
    path: Path, options: ReadOptions, needs_verdicts: bool = False, by: str | None = None
) -> list[Span]:
    """The columns ``start`` and any ``end`` and ``verdict``. With no header, the first two.

    For a fleet, the column ``by`` or ``machine`` says whose each is.
    """
    found: list[Span] = []
    with open_table(path, ReadOptions(options.sep, options.decimal, options.encoding)) as table:
        names = [name.strip().casefold() for name in table.names or ()]
        try:
            ends = ["end"] * ("end" in names)
            places = find_columns(table.names, ["start", *ends]) if table.names else [*range(table.width)][:2]
            judged = find_columns(names, ["verdict"]) if "verdict" in names else []
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        owners = [names.index(name) for name in (by.casefold(), "machine") if name in names] if by else []
        if by and not owners:
            raise InputError(f"{path} has no column 'machine': add one that says whose each line is")
        if needs_verdicts and not judged:
            raise InputError(
                f"{path} has no column 'verdict': add one that says real or false for each alarm"
            )
        for piece in table.pieces:
            verdicts = _verdicts(table, piece, judged[0]) if judged else [1.0] * len(piece.rows)
            machines = column_texts(piece.columns[owners[0]]) if owners else [""] * len(piece.rows)
            starts, stops = time_texts(piece, places[:1]), time_texts(piece, places[-1:])
            found += map(Span, starts, stops, verdicts, machines)
            if len(found) > MOST_INCIDENTS:
                raise InputError(f"{path}: the limit is {MOST_INCIDENTS:,} incidents")
    return found


def _verdicts(table: Table, piece: Piece, at: int) -> list[float]:
    words = [
        str(cell).strip().casefold().removesuffix(" alarm") for cell in np.asarray(piece.columns[at]).tolist()
    ]
    for row, word in zip(piece.rows, words, strict=True):
        if word not in VERDICTS and not table.notation.is_missing(word):
            raise InputError(
                f"{table.path}: {table.unit} {row}: a verdict must be real, false or empty, not {word[:60]!r}"
            )
    return [VERDICTS.get(word, np.nan) for word in words]


def labels_from(spans: Sequence[Span], times: Times | None, rows: int) -> np.ndarray:
    """1, 0 or NaN for each row. Where two verdicts overlap, a real one wins."""
    labels, found = np.full(rows, np.nan), incident_rows([span[:2] for span in spans], times, rows)
    for span, own in zip(spans, found, strict=True):
        labels[own] = np.fmax(labels[own], span.verdict)
    if outside := [span for span, own in zip(spans, found, strict=True) if not len(own)]:
        warn(f"{len(outside)} of the incidents lie outside the rows, such as {outside[0][0]}")
    return labels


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
