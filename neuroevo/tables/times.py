"""Reading a table's time columns, one block after another."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neuroevo._runtime.warnings import warn
from neuroevo.tables import dates
from neuroevo.tables.grid import DAY, Clock, Times, usual_step
from neuroevo.tables.names import words_of
from neuroevo.tables.numbers import Notation, holds_text, to_numpy
from neuroevo.tables.table import TEXT, Block, cell_texts

DATE_WORDS = frozenset({"date", "datetime", "datum", "fecha", "timestamp", "zeitstempel", "horodatage"})
TIME_WORDS = DATE_WORDS | {"time", "epoch", "elapsed", "zeit", "uhrzeit", "zeitpunkt", "stamp"}
# Spreadsheets and data frames hold a date as its midnight.
MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?$"
# Unix time may count seconds, or thousandths, millionths or billionths of one. These are 2001 and 2065.
UNIX_UNITS, FIRST_UNIX, LAST_UNIX = (1, 1e3, 1e6, 1e9), 1e9, 3e9
# A spreadsheet counts days from 30 December 1899. These are 1970, 1982 and 2119.
SERIAL_1970, FIRST_SERIAL, LAST_SERIAL = 25_569, 30_000, 80_000
SAMPLE_CELLS = 20
# Such as 20250501000500, which is far from any Unix time.
ONLY_DIGITS = r"^(20\d\d[01]\d[0-3]\d)([0-2]\d[0-5]\d[0-5]\d)$"
# A time whose parts each have a column gets another, of this name.
JOINED_TIME, TIME_PARTS = "date and time", ("year", "month", "day", "hour", "minute", "second")
# As a detector stores them.
SPELLINGS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}


def names_a_time(name: str) -> bool:
    return bool(TIME_WORDS.intersection(words_of(name)))


def unix_units(numbers: np.ndarray) -> np.ndarray:
    """0 for another count."""
    return sum(
        unit * ((numbers > FIRST_UNIX * unit) & (numbers < LAST_UNIX * unit)) for unit in UNIX_UNITS
    ) + np.zeros(1)


def could_be_serial(numbers: np.ndarray) -> bool:
    return len(numbers) > 0 and bool(FIRST_SERIAL < np.median(numbers) < LAST_SERIAL)


def time_cells(columns: Sequence[pa.Array]) -> pa.Array:
    """One column as it is, or a date and a time of day joined."""
    if len(columns) == 1:
        return columns[0]
    day, hour = (pa.array(cell_texts(cells), TEXT) for cells in columns)
    joined = pc.binary_join_element_wise(
        pc.replace_substring_regex(day, MIDNIGHT, ""), hour, pa.scalar(" ", TEXT)
    )
    return pc.utf8_trim_whitespace(joined)


def with_joined_time(block: Block) -> Block:
    names = [name.casefold() for name in block.names or ()]
    # Without the hour, they may well be what a record is about.
    if not block.names or not set(TIME_PARTS[:4]) <= set(names) or any(map(names_a_time, names)):
        return block
    parts = [
        pa.array(cell_texts(block.columns[names.index(part)]), TEXT)
        if part in names
        else pa.scalar("0", TEXT)
        for part in TIME_PARTS
    ]
    date = pc.binary_join_element_wise(*parts[:3], pa.scalar("-", TEXT))
    hour = pc.binary_join_element_wise(
        *(pc.utf8_lpad(part, 2, "0") for part in parts[3:]), pa.scalar(":", TEXT)
    )
    joined = pc.binary_join_element_wise(date, hour, pa.scalar(" ", TEXT))
    return block._replace(names=(*block.names, JOINED_TIME), columns=[*block.columns, joined])


@dataclass
class _Evidence:
    """Against one order of day, month and year. Days that are read as months lie further apart."""

    unread: int = 0
    earliest: float = np.inf
    latest: float = -np.inf

    def add(self, days: np.ndarray) -> None:
        self.unread += int(np.isnan(days).sum())
        self.earliest, self.latest = np.nanmin([self.earliest, *days]), np.nanmax([self.latest, *days])


class TimeReader:
    """The first times that it can read settle whether they are dates. ``clock`` is a detector's."""

    def __init__(
        self,
        notation: Notation,
        clock: Clock | None = None,
        day_first: bool | None = None,
        spelling: str = "",
    ) -> None:
        """``spelling`` is that of earlier rows of the same feed, which counts before the training rows'."""
        self._notation, self._clock = notation, clock
        orders = SPELLINGS if day_first is None else ["dmy" if day_first else "mdy"]
        self._evidence = {order: _Evidence() for order in orders}
        self._usual_order = _order_in(spelling or (clock.spelling if clock else ""))
        self._order, self._doubt, self._is_guess = "", "", False
        self._is_dated: bool | None = None
        self._is_serial: bool | None = None
        self._unix_unit, self._last_time_of_day = 0.0, np.nan

    @property
    def spelling(self) -> str:
        """Empty until a date has needed an order."""
        return SPELLINGS.get(self._order, "")

    @property
    def is_guess(self) -> bool:
        """Whether the dates so far would read as well with the day and the month swapped."""
        return self._is_guess

    def rewind(self) -> None:
        """To read the same rows again, knowing how their dates are spelt."""
        self._last_time_of_day = np.nan

    def read(self, cells: pa.Array, name: str = "") -> Times:
        """``name`` is the column's."""
        if pa.types.is_timestamp(cells.type):
            seconds, local = _since_1970(cells), _since_1970(pc.local_timestamp(cells))
            return Times(seconds, local - seconds, True)
        if pa.types.is_duration(cells.type):
            return Times(to_numpy(cells) / np.timedelta64(1, "s"), np.zeros(len(cells)), False)
        if holds_text(cells) and len(cells) and re.match(ONLY_DIGITS, cells[0].as_py() or ""):
            cells = pc.replace_substring_regex(cells, ONLY_DIGITS, r"\1T\2")
        if holds_text(cells) and self._is_dated is not False:
            # A short cut, twenty times as quick, for the commonest spelling.
            with suppress(pa.ArrowInvalid):
                seconds = _since_1970(pc.utf8_rtrim(cells, "Z").cast(pa.timestamp("us")))
                self._is_dated = self._is_dated or bool(np.isfinite(seconds).any()) or None
                return Times(seconds, np.zeros(len(cells)), True, self.spelling)
        # Unix time, counts of any other kind, and offsets from Unix time.
        found, rest = np.full((3, len(cells)), np.nan), np.arange(len(cells))
        readers = [self._from_numbers, self._from_text] if holds_text(cells) else [self._from_numbers]
        # A column may mix them, as JSON does, but mostly the first that is tried reads it all.
        is_text = holds_text(cells) and len(cells) and dates.looks_like_time(cells[0].as_py() or "")
        for read in readers[::-1] if is_text else readers:
            if len(rest):
                found[:, rest] = read(cells if len(rest) == len(cells) else cells.take(rest), name)
                rest = rest[np.isnan(found[0, rest]) & np.isnan(found[1, rest])]
        dated, counted, offsets = found
        if self._is_dated is None and not np.isnan(dated).all() & np.isnan(counted).all():
            self._is_dated = bool(np.isfinite(dated).sum() >= np.isfinite(counted).sum())
        is_dated = self._is_dated if self._is_dated is not None else bool(self._clock and self._clock.dated)
        return Times(dated if is_dated else counted, offsets, is_dated, self.spelling)

    def tell_doubt(self) -> None:
        """Where nothing so far has shown whether the day comes first."""
        if self._doubt and self._is_guess:
            warn(self._doubt)

    def _from_numbers(self, cells: pa.Array, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        numbers, _, suffixes = self._notation.read(cells)
        if suffixes is not None:
            # 12.5 s is a count, and 20240101T1200 is not.
            numbers = np.where([not unit or unit.isalpha() for unit in suffixes], numbers, np.nan)
        numbers = np.where(np.isfinite(numbers), numbers, np.nan)
        known, unread = numbers[~np.isnan(numbers)], np.full(len(numbers), np.nan)
        if self._is_serial is None and len(known):
            self._is_serial = self._are_serial(known, name)
            self._unix_unit = unix_units(np.median(known)).item()
        if self._is_serial:
            seconds = (numbers - SERIAL_1970) * DAY
            # A sheet shows only so many decimals of a day.
            step = (
                self._clock.step
                if self._clock
                else usual_step(np.unique(known))[0] * DAY
                if np.ptp(known)
                else DAY
            )
            return seconds.round(0 if step > 0.9 else 3), unread, np.zeros(len(numbers))
        if self._unix_unit or self._is_dated:
            units = np.where(unix_units(numbers) > 0, unix_units(numbers), self._unix_unit or np.nan)
            return numbers / units, unread, np.zeros(len(numbers))
        return unread, numbers, np.zeros(len(numbers))

    def _are_serial(self, numbers: np.ndarray, name: str) -> bool:
        """Elapsed seconds can be as large, but go up in steps such as 0.1, and not in parts of a day."""
        if not could_be_serial(numbers) or self._clock:
            return could_be_serial(numbers) and bool(self._clock and self._clock.dated)
        if DATE_WORDS.intersection(words_of(name)) - {"timestamp"} or len(moments := np.unique(numbers)) < 2:
            return True
        step = usual_step(moments)[0]
        return step < 0.1 and not np.isclose(float(f"{step:.1g}"), step, rtol=1e-3, atol=0)

    def _from_text(self, cells: pa.Array, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        unread, zeros = np.full(len(cells), np.nan), np.zeros(len(cells))
        if any(map(dates.DURATION.fullmatch, cells.drop_null()[:SAMPLE_CELLS].to_pylist())):
            return unread, pd.to_timedelta(to_numpy(cells), errors="coerce").total_seconds().to_numpy(), zeros
        written = dates.take_apart(cells)
        self._choose_order(written)
        days = np.array([dates.day_number(text, self._order) for text in written.dates], float)[
            written.date_places
        ]
        local = days * DAY * 1e6 + np.nan_to_num(written.microseconds)
        offsets = dates.offsets_of(written, local / 1e6)
        has_no_date = np.array([not text for text in written.dates])[written.date_places]
        counted = np.append(self._last_time_of_day, np.where(has_no_date, written.microseconds / 1e6, np.nan))
        # A time of day starts again at midnight, and hours that pass 24 do not.
        if (is_known := ~np.isnan(counted)).any() and not (counted[1:] > DAY).any():
            counted[is_known] = np.unwrap(counted[is_known], period=DAY)
            self._last_time_of_day = counted[is_known][-1]
        return (local - offsets * 1e6) / 1e6, counted[1:], offsets

    def _choose_order(self, written: dates.Written) -> None:
        """By the dates so far; or else as earlier rows had it; or else by a guess."""
        if not (texts := [*filter(dates.needs_an_order, written.dates)]):
            return
        for order, evidence in self._evidence.items():
            evidence.add(np.array([dates.day_number(text, order) for text in texts], float))
        oddness = {
            order: (found.unread, found.latest - found.earliest) for order, found in self._evidence.items()
        }
        best = [order for order in oddness if oddness[order] == min(oddness.values())]
        self._is_guess = {"dmy", "mdy"} <= set(best)
        if self._order not in best:
            is_open = "/" in texts[0] and self._is_guess and self._usual_order not in best
            self._order = self._usual_order if self._usual_order in best else best[0]
            if is_open:
                self._order = self._guess(written.has_half_days)
                first = "day" if self._order == "dmy" else "month"
                self._doubt = f"reading {texts[0]} with the {first} first; see --day-first and --no-day-first"

    def _guess(self, has_half_days: bool) -> str:
        if has_half_days or not (self._clock and self._clock.end):
            return "mdy" if has_half_days else "dmy"
        end = self._clock.end
        return min(("dmy", "mdy"), key=lambda order: abs(self._evidence[order].earliest * DAY - end))


def _order_in(spelling: str) -> str:
    order = "".join(re.findall("%([dmyY])", spelling))
    return "" if order.startswith("Y") else order.lower()


def _since_1970(times: pa.Array) -> np.ndarray:
    return (to_numpy(times) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
