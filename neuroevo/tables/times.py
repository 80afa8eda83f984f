"""Gaps, repeats and disorder in a time column. They are reported; rows keep the order given."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from neuroevo.tables.header import cell_text
from neuroevo.tables.numbers import Notation
from neuroevo.tables.roles import looks_like_time
from neuroevo.tables.table import Piece
from neuroevo.tables.text import Cell

GAP_STEPS = 1.5
GUESSED_ROWS = 20
NUMBER, CLOCK = "number", "clock"
FINDINGS = {
    "unread": "missing or unreadable time",
    "back": "step back in time",
    "repeat": "repeated time",
    "gap": "gap in time",
}


def time_text(cells: Sequence[Cell]) -> str:
    """As written, with a separate date and time of day joined."""
    return " ".join(map(cell_text, cells))


def time_texts(piece: Piece, positions: Sequence[int]) -> list[str]:
    return [time_text(cells) for cells in zip(*(piece.columns[at].tolist() for at in positions), strict=True)]


class TimeCheck:
    """01/02 may be January or February, so each reading is followed, and the most regular is reported."""

    def __init__(self, notation: Notation, unit: str) -> None:
        self._notation, self._unit = notation, unit
        self._readings: list[_Reading] = []

    def extend(self, rows: np.ndarray, texts: list[str]) -> None:
        self._readings = self._readings or [_Reading(spelling) for spelling in _spellings(texts)]
        for reading in self._readings:
            reading.extend(rows, texts, self._seconds(texts, reading.spelling))

    def findings(self) -> list[str]:
        if not self._readings:
            return []
        best = min(self._readings, key=lambda reading: (reading.counts["unread"], reading.counts.total()))
        usual = f"{best.step:g}" + ("" if best.spelling == NUMBER else " s")
        lines = []
        for kind, (row, text) in best.first.items():
            what = FINDINGS[kind] + (f" (the usual step is {usual})" if kind == "gap" else "")
            more = f", and {best.counts[kind] - 1:,} more" if best.counts[kind] > 1 else ""
            lines.append(f"{what} at {self._unit} {row}, {text[:60]!r}{more}")
        return lines

    def _seconds(self, texts: list[str], spelling: str) -> np.ndarray:
        """NaN where a time cannot be read."""
        if spelling == NUMBER:
            numbers, _ = self._notation.column(np.array(texts, dtype=object))
            return pd.to_numeric(numbers, errors="coerce").astype(np.float64)
        if spelling == CLOCK:
            padded = [text.replace(",", ".") + ":00" * (text.count(":") == 1) for text in texts]
            return pd.to_timedelta(padded, errors="coerce").total_seconds().to_numpy()
        seconds = _unix_time(texts, spelling)
        if np.isnan(seconds).any():
            # Spreadsheets write midnight as the date alone.
            seconds = np.fmin(seconds, _unix_time(texts, re.sub(r".%[HI].*", "", spelling)))
        return seconds


def _unix_time(texts: list[str], spelling: str) -> np.ndarray:
    times = pd.to_datetime(texts, format=spelling, errors="coerce", utc=True)
    return (times - pd.Timestamp(0, tz="UTC").as_unit("s")).total_seconds().to_numpy()


class _Reading:
    def __init__(self, spelling: str) -> None:
        self.spelling, self.step, self._last = spelling, np.nan, np.nan
        self.counts: Counter[str] = Counter()
        self.first: dict[str, tuple[int, str]] = {}

    def extend(self, rows: np.ndarray, texts: list[str], seconds: np.ndarray) -> None:
        unread = ~np.isfinite(seconds)
        steps = np.diff(np.where(unread, np.nan, seconds), prepend=self._last)
        self._last = np.nan if unread[-1] else seconds[-1]
        if np.isnan(self.step) and (steps > 0).any():
            self.step = float(np.median(steps[steps > 0]))
        marks = {
            "unread": unread,
            "back": steps < 0,
            "repeat": steps == 0,
            "gap": steps > GAP_STEPS * self.step,
        }
        for kind, marked in marks.items():
            if marked.any():
                self.counts[kind] += int(marked.sum())
                self.first.setdefault(kind, (int(rows[marked.argmax()]), texts[marked.argmax()]))


def _spellings(texts: list[str]) -> list[str]:
    sample = [text for text in texts[:: len(texts) // GUESSED_ROWS + 1] if looks_like_time(text)]
    if not sample:
        return [NUMBER]
    if sample[0][:4].isdigit() and sample[0][4] == "-":
        return ["ISO8601"]
    if ":" in sample[0][:3]:
        return [CLOCK] if not sample[0][-1].isalpha() else ["mixed"]
    with warnings.catch_warnings():
        # pandas warns when a date rules out the order that it was asked to try.
        warnings.simplefilter("ignore")
        guessed = {guess_datetime_format(text, dayfirst=first) for text in sample for first in (False, True)}
    spellings = sorted(spelling for spelling in guessed if spelling)
    return spellings or ["mixed"]
