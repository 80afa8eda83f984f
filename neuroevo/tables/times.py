"""Reading a time column, however it is spelt, and reporting its gaps, repeats and disorder."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from neuroevo.tables.grid import DAY, NUMBER, Times
from neuroevo.tables.header import cell_text
from neuroevo.tables.numbers import Notation, is_arrow
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.roles import DURATION, SPACED_DATE, looks_like_time
from neuroevo.tables.table import Piece
from neuroevo.tables.text import Cell
from neuroevo.tables.time_columns import MIDNIGHT

GAP_STEPS = 1.5
GUESSED_ROWS = 20
UTC_OFFSET = r":\d\d(?:\.\d+)? ?([-+])(\d\d):?(\d\d)?$"
CLOCK, ELAPSED, ISO = "clock", "elapsed", "ISO8601"
SHORT_YEAR = re.compile(r"^(\d\d?([-/.])\d\d?\2)(\d\d)\b")
YEAR, DAYS_IN_400_YEARS = re.compile(r"\b\d{4}\b"), 146_097
FINDINGS = {
    "unread": "missing or unreadable time",
    "back": "step back in time",
    "repeat": "repeated time",
    "gap": "gap in time",
}


def time_text(cells: Sequence[Cell]) -> str:
    """As written, with a separate date and time of day joined."""
    texts = [*map(cell_text, cells)]
    return f"{MIDNIGHT.sub('', texts[0])} {texts[1]}" if len(texts) == 2 else " ".join(texts)


def time_texts(piece: Piece, positions: Sequence[int]) -> list[str]:
    columns = [np.asarray(piece.columns[at]).tolist() for at in positions]
    if len(positions) == 1 and is_arrow(piece.columns[positions[0]]):
        return [*map(str.strip, columns[0])]
    return [time_text(cells) for cells in zip(*columns, strict=True)]


def column_times(column: "pd.Series | pd.Index", preferred: str = "") -> Times:
    """Of a DataFrame's column or index."""
    cells = pd.Index(column)
    cells = cells.to_timestamp() if isinstance(cells, pd.PeriodIndex) else cells
    if isinstance(cells, pd.DatetimeIndex):
        seconds = _since_1970(cells)
        return Times(seconds, _since_1970(cells.tz_localize(None)) - seconds, True)
    if isinstance(cells, pd.TimedeltaIndex):
        return Times(cells.total_seconds().to_numpy(), np.zeros(len(cells)), False)
    if cells.dtype.kind in "iuf":
        return _from_numbers(cells.to_numpy(np.float64, na_value=np.nan))
    check = TimeCheck(Notation(ReadOptions()), "row", preferred)
    return check.extend(np.arange(len(cells)), [str(cell).strip() for cell in cells])[check.best]


def unix_unit(number: float) -> float:
    """Unix time may count seconds, or thousandths, millionths or billionths of one. 0 for another count."""
    return next((unit for unit in (1, 1e3, 1e6, 1e9) if 1e9 < number / unit < 3e9), 0)


def _from_numbers(numbers: np.ndarray) -> Times:
    unit = unix_unit(float(np.median(numbers[np.isfinite(numbers)])) if np.isfinite(numbers).any() else 0)
    return Times(numbers / (unit or 1), np.zeros(len(numbers)), bool(unit), NUMBER)


class TimeCheck:
    """01/02 may be January or February, so each reading is followed, and the most regular is the best.

    Among equals, that is the ``preferred`` spelling.
    """

    def __init__(self, notation: Notation, unit: str, preferred: str = "") -> None:
        self._notation, self._unit, self._preferred = notation, unit, preferred
        self._readings: list[_Reading] = []

    def extend(self, rows: np.ndarray, texts: list[str]) -> list[Times]:
        """The times under each reading."""
        written, texts = texts, unspaced(texts)
        if all(reading.is_blank for reading in self._readings):
            spellings = sorted(_spellings(texts), key=lambda spelling: spelling != self._preferred)
            if spellings != [reading.spelling for reading in self._readings]:
                self._readings = [_Reading(spelling) for spelling in spellings]
        found = [self._times(texts, reading) for reading in self._readings]
        for reading, times in zip(self._readings, found, strict=True):
            reading.extend(rows, written, times.seconds)
        return found

    @property
    def best(self) -> int:
        return min(range(len(self._readings)), key=lambda at: self._readings[at].oddness)

    @property
    def is_in_order(self) -> bool:
        return not (self._readings and self._readings[self.best].counts["back"])

    def findings(self) -> list[str]:
        if not self._readings:
            return []
        best = self._readings[self.best]
        usual = f"{best.step:g}" + ("" if best.spelling == NUMBER else " s")
        lines = []
        for kind, (row, text) in best.first.items():
            what = FINDINGS[kind] + (f" (the usual step is {usual})" if kind == "gap" else "")
            more = f", and {best.counts[kind] - 1:,} more" if best.counts[kind] > 1 else ""
            lines.append(f"{what} at {self._unit} {row}, {text[:60]!r}{more}")
        return lines

    def _times(self, texts: list[str], reading: "_Reading") -> Times:
        spelling, offsets = reading.spelling, np.zeros(len(texts))
        if spelling == NUMBER:
            numbers, _ = self._notation.column(np.array(texts, dtype=object))
            return _from_numbers(pd.to_numeric(numbers, errors="coerce").astype(np.float64))
        if spelling == ELAPSED:
            seconds = pd.to_timedelta(texts, errors="coerce").total_seconds().to_numpy()
            return Times(seconds, offsets, False, spelling)
        if spelling == CLOCK:
            padded = [text.replace(",", ".") + ":00" * (text.count(":") == 1) for text in texts]
            seconds = np.append(reading.last, pd.to_timedelta(padded, errors="coerce").total_seconds())
            # A time of day starts again at midnight, and hours that pass 24 do not.
            if not (seconds[1:] > DAY).any():
                seconds[~np.isnan(seconds)] = np.unwrap(seconds[~np.isnan(seconds)], period=DAY)
            return Times(seconds[1:], offsets, False, spelling)
        seconds = _unix_time(texts, spelling)
        if np.isnan(seconds).any():
            # Spreadsheets write midnight as the date alone.
            seconds = np.fmin(seconds, _unix_time(texts, re.sub(r".%[HI].*", "", spelling)))
        if re.search(UTC_OFFSET, texts[0]) or re.search(UTC_OFFSET, texts[-1]):
            offsets = np.array([_offset(text) for text in texts])
        return Times(seconds, offsets, True, spelling)


def unspaced(texts: list[str]) -> list[str]:
    if not any(map(SPACED_DATE.match, texts[:: len(texts) // GUESSED_ROWS + 1])):
        return texts
    return [SPACED_DATE.sub(r"\1-\2-\3", text) for text in texts]


def _offset(text: str) -> float:
    found = re.search(UTC_OFFSET, text)
    return int(f"{found[1]}1") * (3600.0 * int(found[2]) + 60 * int(found[3] or 0)) if found else 0.0


def _unix_time(texts: list[str], spelling: str) -> np.ndarray:
    def read(texts: list[str]) -> np.ndarray:
        return _since_1970(pd.to_datetime(texts, format=spelling, errors="coerce", utc=True))

    seconds = read(texts)
    # pandas 2 reads only the years from 1678 to 2261, and the calendar repeats every 400.
    years = {
        at: int(found[0]) for at in np.flatnonzero(np.isnan(seconds)) if (found := YEAR.search(texts[at]))
    }
    if far := {at: year for at, year in years.items() if year and not 1678 <= year <= 2261}:
        cycles, since = np.divmod(np.array([*far.values()]) - 1800, 400)
        near = [YEAR.sub(str(1800 + own), texts[at], 1) for at, own in zip(far, since, strict=True)]
        seconds[[*far]] = read(near) + cycles * DAYS_IN_400_YEARS * DAY
    return seconds


def _since_1970(times: pd.DatetimeIndex) -> np.ndarray:
    return (
        (times.tz_convert(None) if times.tz else times).to_numpy() - np.datetime64(0, "s")
    ) / np.timedelta64(1, "s")


class _Reading:
    def __init__(self, spelling: str) -> None:
        self.spelling, self.step, self.last = spelling, np.nan, np.nan
        self.counts: Counter[str] = Counter()
        self.first: dict[str, tuple[int, str]] = {}
        self._earliest, self._latest = np.inf, -np.inf

    @property
    def is_blank(self) -> bool:
        return bool(np.isnan(self.last))

    @property
    def oddness(self) -> tuple[int, float]:
        """Days that are read as months lie further apart, in whatever order the rows come."""
        return self.counts["unread"], self._latest - self._earliest

    def extend(self, rows: np.ndarray, texts: list[str], seconds: np.ndarray) -> None:
        unread = ~np.isfinite(seconds)
        steps, known = np.full(len(seconds), np.nan), seconds[~unread]
        if len(known):
            steps[~unread], self.last = np.diff(known, prepend=self.last), known[-1]
            self._earliest, self._latest = min(self._earliest, known.min()), max(self._latest, known.max())
        if np.isnan(self.step) and (steps > 0).any():
            self.step = float(np.median(steps[steps > 0]))
        is_gap = (steps > GAP_STEPS * self.step) & ~np.roll(unread, 1)
        for kind, marked in {
            "unread": unread,
            "back": steps < 0,
            "repeat": steps == 0,
            "gap": is_gap,
        }.items():
            if marked.any():
                self.counts[kind] += int(marked.sum())
                self.first.setdefault(kind, (int(rows[marked.argmax()]), texts[marked.argmax()]))


def _spellings(texts: list[str]) -> list[str]:
    sample = [text for text in texts[:: len(texts) // GUESSED_ROWS + 1] if looks_like_time(text)]
    if not sample:
        return [NUMBER]
    if any(map(DURATION.fullmatch, sample)):
        return [ELAPSED]
    if re.match(r"\d{4}-", sample[0]):
        return [ISO]
    if re.match(r"\d+:", sample[0]):
        return [CLOCK] if not sample[0][-1].isalpha() else ["mixed"]
    with warnings.catch_warnings():
        # pandas warns when a date rules out the order that it was asked to try.
        warnings.simplefilter("ignore")
        guessed = {_guess(text, first) for text in sample for first in (False, True)}
    return sorted(guessed - {""}) or ["mixed"]


def _guess(text: str, day_first: bool) -> str:
    """pandas guesses nothing for a year of two digits."""
    longer = SHORT_YEAR.sub(r"\g<1>20\3", text)
    spelling = guess_datetime_format(longer, dayfirst=day_first) or ""
    return spelling if longer == text else spelling.replace("%Y", "%y")
