"""Telling a measurement from a time, a label, an id or text, by a column's name and values."""

import re
from typing import TYPE_CHECKING

import numpy as np

from neuroevo.errors import InputError
from neuroevo.tables.numbers import RECOMPUTE, UNCOMPUTED, Notation, distinct
from neuroevo.tables.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

TIME_WORDS = frozenset({"time", "timestamp", "datetime", "date", "epoch", "elapsed", "zeit", "datum"})
# These also name measurements: T is often a temperature.
SHORT_TIME_NAMES = frozenset({"t", "ts", "s", "sec", "secs", "seconds", "ms", "millis"})
LABEL_NAMES = frozenset({"label", "labels", "anomaly", "anomalous", "outlier", "class", "changepoint"})
LABEL_WORDS = LABEL_NAMES | {"anomalies", "fault", "faulty", "failure", "attack", "fraud", "truth", "novel"}
ID_WORDS = frozenset({"id", "uid", "uuid", "serial"})
ROW_NUMBER_NAMES = frozenset({"", "index", "idx", "row", "no", "nr", "key", "sample"})
# What pandas calls an index without a name, in CSV and in Parquet.
NAMELESS_INDEX = re.compile(r"unnamed 0|index level \d")
MOST_CLASSES = 20
SAMPLE_ROWS = 200
LEAST_STEPS = 9

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# Such as 10 03 2025, 10. 3. 2025 and 2025 03 10. A year of two digits needs a time of day after it.
SPACED_DATE = re.compile(
    r"^(?=\d{4}\.? \d\d?\.? \d\d?\b|\d\d?\.? \d\d?\.? (?:\d{4}\b|\d\d +\d\d?:))(\d+)\.? (\d+)\.? (\d+)\.?"
)
# As pandas, Python and ISO 8601 write one.
DURATION = re.compile(r"-?\d+ days?(,? \+?\d+:\d\d.*)?|P(\d+DT?|T)(\d[\d.]*[HMS])+")
_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)|\d{4}-\d\d$|\d{8}(?=T\d)|\d+:\d\d"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- ]?{_MONTH}[-, ]*\d{{2,4}}|{_MONTH} +\d+(?:st|nd|rd|th)?)(?![\d.])",
    re.IGNORECASE,
)


def looks_like_time(text: str) -> bool:
    """Whether the text starts with a date or a time of day, or is a duration."""
    text = text.strip()
    return bool(_MOMENT.match(text) or SPACED_DATE.match(text) or DURATION.fullmatch(text))


def names_a_time(name: str) -> bool:
    return bool(TIME_WORDS.intersection(words_of(name)))


def is_time(name: str, column: "pd.Series") -> bool:
    if column.dtype.kind == "M" or str(column.dtype).startswith("period"):
        return True
    if column.dtype.kind == "m":
        return _runs_one_way(column.dt.total_seconds().dropna().to_numpy())
    numbers, is_text = parsed(column)
    present = numbers[~np.isnan(numbers)]
    words = words_of(name)
    if is_text.sum() > len(present):
        sample = [str(cell).strip() for cell in column[is_text].iloc[:SAMPLE_ROWS]]
        if any(map(DURATION.fullmatch, sample)):
            import pandas as pd

            return is_time(name, pd.to_timedelta(pd.Series(sample), errors="coerce"))
        return bool(np.mean([*map(looks_like_time, sample)]) > 0.5)
    steps = np.diff(present[np.isfinite(present)])
    forward, backward = np.sum(steps > 0), np.sum(steps < 0)
    if names_a_time(name):
        return "timestamp" in words or bool(steps.any() and _runs_one_way(present))
    if (
        (name == "x0" or NAMELESS_INDEX.fullmatch(" ".join(words)))
        and len(steps) >= LEAST_STEPS
        and forward == len(steps)
    ):
        # Without a name, the first column is a clock if it is Unix time or ticks evenly.
        is_unix = any(unit < present[0] < 3 * unit for unit in (1e9, 1e12))
        is_count = steps[0] == 1 or (name != "x0" and float(steps[0]).is_integer())
        return is_unix or bool(not is_count and np.allclose(steps, steps[0], rtol=1e-6, atol=0))
    return bool(words) and words[0] in SHORT_TIME_NAMES and backward == 0 and forward > 0.9 * len(steps)


def _runs_one_way(numbers: np.ndarray) -> bool:
    """A clock does. A response time, which is a measurement, does not."""
    steps = np.diff(numbers[np.isfinite(numbers)])
    forward, backward = np.sum(steps > 0), np.sum(steps < 0)
    return bool(min(forward, backward) < 0.05 * max(forward, backward, 1))


def reason_to_leave_out(name: str, column: "pd.Series") -> str | None:
    """None for a measurement. A stray word among numbers is for ``to_numbers`` to report."""
    numbers, is_text = parsed(column)
    present = numbers[~np.isnan(numbers)]
    words = words_of(name)
    phrase = " ".join(words)
    if phrase in LABEL_NAMES:
        return "looks like a label"
    if is_text.sum() > len(present) and column[is_text].iloc[0] == UNCOMPUTED:
        return f"formulas with no stored value: {RECOMPUTE}"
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
    if NAMELESS_INDEX.fullmatch(phrase):
        return "looks like an id"
    if ID_WORDS.intersection(words) or (phrase in ROW_NUMBER_NAMES and distinct == len(present)):
        return "looks like an id"
    if len(present) > LEAST_STEPS and (np.diff(present) == 1).mean() > 0.95:
        return "counts the rows"
    return None


def to_numbers(name: str, column: "pd.Series") -> np.ndarray:
    """float64, with NaN for a missing value. Any other text is an error."""
    numbers, is_text = parsed(column)
    if is_text.any():
        row = int(is_text.argmax())
        raise InputError(f"row {column.index[row]}, column {name!r}: {column.iloc[row]!r} is not a number")
    return numbers


def parsed(column: "pd.Series") -> tuple[np.ndarray, np.ndarray]:
    """The column's numbers, NaN elsewhere, and where it holds something that is not a missing value."""
    is_text = np.zeros(len(column), bool)
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan), is_text
    numbers, rows = np.full(len(column), np.nan), np.flatnonzero(column.notna())
    cells, notation = np.array([*map(str, column.dropna().tolist())], object), Notation(ReadOptions())
    notation.learn([cells])
    codes, different = distinct(cells)
    read, unread = np.full(len(different), np.nan), np.zeros(len(different), bool)
    for code, cell in enumerate(different.tolist()):
        try:
            read[code] = notation.number(cell)
        except InputError:
            unread[code] = True
    numbers[rows], is_text[rows] = read[codes], unread[codes]
    return numbers, is_text


def words_of(name: str) -> list[str]:
    """``machineID`` and ``Machine id`` are both ``["machine", "id"]``."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-zA-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())
