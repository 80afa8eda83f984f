"""Dates and times of day as people and programs spell them."""

import re
import unicodedata
import zoneinfo
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neuroevo.tables.numbers import to_numpy

# Croatian is left out: its months have Polish and Czech names, a month apart.
LANGUAGES = "de fr es it pt nl pl cs sk sv da nb fi hu ro tr ru uk el bg sl et lt lv ca id"
ENGLISH_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
WORD = r"[^\W\d_]{3,}"
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |[^\W\d_]{2,}\.?, )?"
# Such as 10 03 2025, 10. 3. 2025 and 2025 03 10. A year of two digits needs a time of day after it.
SPACED_DATE = re.compile(r"\d{4}\.? \d\d?\.? \d\d?\b|\d\d?\.? \d\d?\.? (?:\d{4}\b|\d\d +\d\d?:)")
# As pandas, Python and ISO 8601 write one.
DURATION = re.compile(r"-?\d+ days?(,? \+?\d+:\d\d.*)?|P(\d+DT?|T)(\d[\d.]*[HMS])+")
_WITHOUT_FOREIGN_WORDS = re.compile(
    rf"{WEEKDAY}(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{{4}}|\d\d)|\d{{4}}-\d\d$|\d{{8}}(?=T\d)"
    rf"|\d+:\d\d|\d{{4}}年\d\d?月\d\d?|{ENGLISH_MONTH} +\d+(?:st|nd|rd|th)?"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[-/ ]?{ENGLISH_MONTH}[-/, ]*\d{{2,4}})(?!\.?\d)",
    re.IGNORECASE,
)
_WITH_A_WORD = re.compile(
    rf"{WEEKDAY}(?:\d\d?(?:er|\.)?[-/ ]?(?:de )?({WORD})\.?(?:[-/, ]+(?:de )?\d{{4}}|[-/]\d\d| \d\d(?= \d+:))"
    rf"|({WORD})\.? \d\d?,? \d{{4}}|\d{{4}}\.?[- ]({WORD})\.?[- ]\d\d?)(?!\d)"
)
# For pyarrow: what stands before a time's first colon, and after it. Whatever is around the time is the date.
_UP_TO_THE_HOUR = r"^(?P<before>|.*\D)(?P<hour>\d{1,3})$"
_FROM_THE_MINUTE = (
    r"^(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:[.,:](?P<fraction>\d+))?)?"
    r"[ \x{a0}\x{202f}]?(?P<half>(?i:[ap]\.? ?m\b\.?)?) ?"
    r"(?P<zone>(?:Z\b|[A-Z]\w+/[\w/]+|[A-Z]{2,5}\b)?(?: ?[-+]\d\d?:?(?:\d\d)?\b)?)(?P<after>.*)$"
)
# Ways to write a time of day without colons, and how to put them in.
_WITHOUT_COLONS = {
    r"^(\d{8}T\d\d)(\d\d)(\d\d)": r"\1:\2:\3",
    r"^(\d{8}T\d\d)(\d\d)(Z?)$": r"\1:\2\3",
    r"^([^:]*\d[ T]\d\d?)\.(\d\d)\.(\d\d)\b": r"\1:\2:\3",
    r"^([^:]*\d{4}[^:]* \d\d?)\.(\d\d)$": r"\1:\2",
    r"^(\d{4}-\d\d-\d\d[ T]\d\d)$": r"\1:00",
}
_DAY_OR_MONTH_FIRST = re.compile(r"\D*\d\d?\D+\d\d?\D+\d{2,4}\D*")
# Years of two digits are read as C reads them. A date with no year, as in a system's log, may be 29 February.
CENTURY_BEGINS, LEAP_YEAR = 69, 2000
HOUR, DAY = 3600.0, 86_400.0
# The years 1 and 9999, which databases write for never, in Unix time.
EARLIEST, LATEST = -62_135_500_000, 253_402_200_000


class Written(NamedTuple):
    """Cells taken apart. Each one's date and zone are at its places among those that differ."""

    dates: list[str]
    date_places: np.ndarray
    microseconds: np.ndarray  # since midnight, and NaN without a time of day
    zones: list[str]
    zone_places: np.ndarray
    has_half_days: bool


def looks_like_time(text: str) -> bool:
    """Whether the text starts with a date or a time of day, or is a duration."""
    if _WITHOUT_FOREIGN_WORDS.match(text) or SPACED_DATE.match(text) or DURATION.fullmatch(text):
        return True
    found = _WITH_A_WORD.match(text)
    return bool(found and _month(next(filter(None, found.groups()))))


def take_apart(cells: pa.Array) -> Written:
    """The two sides of the first colon have few different spellings, so only those meet the patterns."""
    cells = cells.fill_null("")
    if not pc.all(pc.match_substring(cells, ":")).as_py():
        for pattern, with_colons in _WITHOUT_COLONS.items():
            cells = pc.replace_substring_regex(cells, pattern, with_colons)
        cells = pc.replace_substring_regex(cells, "^([^:]*)$", r"\1 :")
    if re.search(r"\d{4}:", cells[0].as_py()):
        # Web servers put a colon after the year.
        cells = pc.replace_substring_regex(cells, r"(\d{4}):", r"\1 ")
    sides = pc.split_pattern(cells, ":", max_splits=1)
    heads, tails = (pc.list_element(sides, side).dictionary_encode() for side in (0, 1))
    head_places, tail_places = to_numpy(heads.indices), to_numpy(tails.indices)
    before, hour = pc.extract_regex(heads.dictionary, _UP_TO_THE_HOUR).flatten()
    minute, second, fraction, half, zone, after = pc.extract_regex(
        tails.dictionary, _FROM_THE_MINUTE
    ).flatten()

    fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(fraction, 0, 6), 6, "0")
    hours, minutes, seconds, millionths = (
        to_numpy(pc.utf8_lpad(part, 1, "0").cast(pa.float64())) for part in (hour, minute, second, fraction)
    )
    is_am, is_pm = (to_numpy(pc.starts_with(pc.utf8_lower(half), letter).fill_null(False)) for letter in "ap")
    hours = hours[head_places]
    if has_half_days := bool((is_am | is_pm).any()):
        hours = np.where((is_am | is_pm)[tail_places], hours % 12 + 12 * is_pm[tail_places], hours)
    microseconds = hours * 3600e6 + ((60 * minutes + seconds) * 1e6 + millionths)[tail_places]

    starts, ends, zones = (
        part.dictionary_encode()
        for part in (pc.coalesce(before, heads.dictionary), after.fill_null(""), zone.fill_null(""))
    )
    width = len(ends.dictionary)
    pairs = (
        to_numpy(starts.indices).astype(np.int64)[head_places] * width + to_numpy(ends.indices)[tail_places]
    )
    date_places, pairs = pd.factorize(pairs)
    firsts, lasts = to_numpy(starts.dictionary)[pairs // width], to_numpy(ends.dictionary)[pairs % width]
    dates = [f"{first} {last}".strip() for first, last in zip(firsts, lasts, strict=True)]
    zone_places = to_numpy(zones.indices)[tail_places]
    return Written(dates, date_places, microseconds, zones.dictionary.to_pylist(), zone_places, has_half_days)


def needs_an_order(text: str) -> bool:
    """As 01/02/2024 does."""
    return _DAY_OR_MONTH_FIRST.fullmatch(text) is not None


@lru_cache(maxsize=2**14)
def day_number(text: str, order: str) -> float:
    """Days since 1970, or NaN. ``order`` is such as "dmy", for a date that needs one."""
    if not (
        looks_like_time(text) or looks_like_time(f"{text.rstrip('T')} 0:00") or re.fullmatch(r"\d{8}T", text)
    ):
        return np.nan
    text = re.sub(r"\(.*\)|\[.*\]", "", text)
    numbers = re.findall(r"\d+", re.sub(r"^(\d{4})(\d\d)(\d\d)", r"\1-\2-\3", text))
    # The name of a weekday comes first, and may look like a month's.
    named = [*filter(None, map(_month, re.findall(WORD, text)))][-1:] if len(numbers) < 3 else []
    if numbers and len(numbers[0]) == 4:
        order = "yd" if named else "ymd"
    elif named:
        order = "dy"
    if len(numbers) > len(order) or not (named or order == "ymd" or len(numbers) == 3):
        return np.nan
    parts = dict(zip(order, numbers, strict=False))
    year = int(parts.get("y", LEAP_YEAR))
    if len(parts.get("y", "")) in (1, 2):
        year += 2000 if year < CENTURY_BEGINS else 1900
    with suppress(ValueError, OverflowError):
        month = named[0] if named else int(parts.get("m", 0))
        return (date(year, month, int(parts.get("d", 1))) - date(1970, 1, 1)).days
    return np.nan


def offsets_of(written: Written, local_seconds: np.ndarray) -> np.ndarray:
    """In seconds. A time without a zone, or in one that nobody knows, has none."""
    offsets = np.zeros(len(local_seconds))
    for place, zone in enumerate(written.zones):
        if zone in ("", "Z", "UTC", "GMT"):
            continue
        rows = np.flatnonzero((written.zone_places == place) & np.isfinite(local_seconds))
        if found := re.search(r"([-+])(\d\d?):?(\d\d)?$", zone):
            offsets[rows] = int(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))
        elif "/" in zone and zone in _zone_names():
            local = pd.to_datetime(local_seconds[rows].round(), unit="s", errors="coerce")
            placed = local.tz_localize(zone, ambiguous=np.ones(len(rows), bool), nonexistent="shift_forward")
            offsets[rows] = (placed.tz_localize(None) - placed.tz_convert(None)).total_seconds()
        else:
            offsets[rows] = _abbreviations().get(zone, 0)
    return offsets


def written_date(seconds: float, offset: float = 0.0) -> str:
    local = _local(seconds + offset)
    return str(local.replace(tzinfo=timezone(timedelta(seconds=offset))) if offset else local)


@lru_cache(maxsize=2**10)
def clock_change_in(hour: float) -> int:
    """1 if some zone skipped the local hour that starts then, -1 if one had it twice, and otherwise 0."""
    moment = _local(hour + HOUR / 2)
    # Clocks are changed at night.
    for zone in () if 4 < moment.hour < 22 else _zones_with_summer_time(moment.year):
        first, second = (zone.utcoffset(moment.replace(fold=fold)) or timedelta() for fold in (0, 1))
        if first != second:
            return 1 if second > first else -1
    return 0


def _local(seconds: float) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=round(min(max(seconds, EARLIEST), LATEST), 4))


@lru_cache(maxsize=2**7)
def _zones_with_summer_time(year: int) -> list[zoneinfo.ZoneInfo]:
    winter, summer = datetime(year, 1, 15), datetime(year, 7, 15)
    return [zone for zone in _zones() if zone.utcoffset(winter) != zone.utcoffset(summer)]


@cache
def _zones() -> list[zoneinfo.ZoneInfo]:
    return [*map(zoneinfo.ZoneInfo, sorted(_zone_names()))]


_zone_names = cache(zoneinfo.available_timezones)


@cache
def _abbreviations() -> dict[str, float]:
    """One that several zones use, such as CST, has the offset that most of them give it."""
    votes: dict[str, Counter[float]] = defaultdict(Counter)
    for zone in _zones():
        for month in (1, 7):
            moment = datetime(2025, month, 1, tzinfo=zone)
            votes[str(moment.tzname())][
                (moment.replace(tzinfo=zoneinfo.ZoneInfo("UTC")) - moment).total_seconds()
            ] += 1
    return {name: offsets.most_common(1)[0][0] for name, offsets in votes.items()}


@lru_cache(maxsize=2**10)
def _month(word: str) -> int:
    """0 unless the word is a month's name, or letters picked from just one, as in Sept and Mrz."""
    word = _plain(word)
    for languages in ("en", LANGUAGES):
        names = _month_names(languages)
        fitting = {month for name, month in names.items() if re.match(".*".join(map(re.escape, word)), name)}
        if word in names or len(fitting) == 1:
            return names.get(word) or fitting.pop()
    return 0


@cache
def _month_names(languages: str) -> dict[str, int]:
    from babel.dates import get_month_names

    return {
        _plain(name): month
        for language in reversed(languages.split())
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for month, name in get_month_names(width, context, language).items()
    }


def _plain(word: str) -> str:
    """Without accents, points or capitals."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", word.casefold())))
