"""Telling a measurement from a time, a label, an id or text, by a column's name and values."""

import re
from typing import TYPE_CHECKING

import numpy as np

from neuroevo.errors import InputError
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

TIME_WORDS = frozenset({"time", "timestamp", "datetime", "date", "epoch", "elapsed", "zeit", "datum"})
# These also name measurements: T is often a temperature.
SHORT_TIME_NAMES = frozenset({"t", "ts", "s", "sec", "secs", "seconds", "ms", "millis"})
LABEL_NAMES = frozenset({"label", "labels", "anomaly", "anomalous", "outlier", "class", "changepoint"})
LABEL_WORDS = LABEL_NAMES | {"anomalies", "fault", "faulty", "failure", "attack", "fraud", "truth", "novel"}
ID_WORDS = frozenset({"id", "uid", "uuid", "serial"})
ROW_NUMBER_NAMES = frozenset(
    {"", "unnamed 0", "index", "index level 0", "idx", "row", "no", "nr", "key", "sample"}
)
MOST_CLASSES = 20
SAMPLE_ROWS = 200
LEAST_STEPS = 9

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)|\d{4}-\d\d$|\d{8}(?=T\d)|\d\d?:\d\d"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- ]?{_MONTH}[-, ]*\d{{2,4}}|{_MONTH} +\d+(?:st|nd|rd|th)?)(?![\d.])",
    re.IGNORECASE,
)


def looks_like_time(text: str) -> bool:
    """Whether the text starts with a date or a time of day."""
    return _MOMENT.match(text.strip()) is not None


def names_a_time(name: str) -> bool:
    return bool(TIME_WORDS.intersection(_words(name)))


def is_time(name: str, column: "pd.Series") -> bool:
    if column.dtype.kind in "Mm" or str(column.dtype).startswith("period"):
        return True
    numbers, is_text = _parsed(column)
    present = numbers[~np.isnan(numbers)]
    words = _words(name)
    if is_text.sum() > len(present):
        sample = column[is_text].iloc[:SAMPLE_ROWS]
        return bool(np.mean([looks_like_time(str(cell)) for cell in sample]) > 0.5)
    steps = np.diff(present[np.isfinite(present)])
    # A number named "time" is a clock only if it runs one way: a response time is a measurement.
    forward, backward = np.sum(steps > 0), np.sum(steps < 0)
    if names_a_time(name):
        return bool("timestamp" in words or min(forward, backward) < 0.05 * max(forward, backward))
    if name == "x0" and len(steps) >= LEAST_STEPS and forward == len(steps):
        # With no header, the first column is a clock if it is Unix time or ticks evenly.
        is_unix = any(unit < present[0] < 3 * unit for unit in (1e9, 1e12))
        return is_unix or bool(steps[0] != 1 and np.allclose(steps, steps[0], rtol=1e-6, atol=0))
    return bool(words) and words[0] in SHORT_TIME_NAMES and backward == 0 and forward > 0.9 * len(steps)


def reason_to_leave_out(name: str, column: "pd.Series") -> str | None:
    """None for a measurement. A stray word among numbers is for ``to_numbers`` to report."""
    numbers, is_text = _parsed(column)
    present = numbers[~np.isnan(numbers)]
    words = _words(name)
    phrase = " ".join(words)
    if phrase in LABEL_NAMES:
        return "looks like a label"
    if is_text.sum() > len(present):
        return f"text, such as {str(column[is_text].iloc[0])[:30]!r}"
    if len(present) == 0:
        return "empty" if len(column) else None
    if not (np.isfinite(present).all() and (present == np.round(present)).all()):
        return None
    distinct = len(np.unique(present))
    if distinct <= MOST_CLASSES and (LABEL_WORDS.intersection(words) or phrase == "target"):
        return "looks like a label"
    if phrase == "y" and np.isin(present, (-1, 0, 1)).all():
        return "looks like a label"
    if ID_WORDS.intersection(words) or (phrase in ROW_NUMBER_NAMES and distinct == len(present)):
        return "looks like an id"
    if len(present) > LEAST_STEPS and (np.diff(present) == 1).mean() > 0.95:
        return "counts the rows"
    return None


def to_numbers(name: str, column: "pd.Series") -> np.ndarray:
    """float64, with NaN for a missing value. Any other text is an error."""
    numbers, is_text = _parsed(column)
    if is_text.any():
        row = int(is_text.argmax())
        raise InputError(f"row {column.index[row]}, column {name!r}: {column.iloc[row]!r} is not a number")
    return numbers


def _parsed(column: "pd.Series") -> tuple[np.ndarray, np.ndarray]:
    """The column's numbers, NaN elsewhere, and where it holds something that is not a missing value."""
    is_text = np.zeros(len(column), bool)
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan), is_text
    numbers, rows = np.full(len(column), np.nan), np.flatnonzero(column.notna())
    cells, notation = [str(cell) for cell in column.dropna().tolist()], Notation(ReadOptions())
    notation.learn([cells])
    for row, cell in zip(rows, cells, strict=True):
        try:
            numbers[row] = notation.number(cell)
        except InputError:
            is_text[row] = True
    return numbers, is_text


def _words(name: str) -> list[str]:
    """``machineID`` and ``Machine id`` are both ``["machine", "id"]``."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-zA-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())
