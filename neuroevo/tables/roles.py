"""Telling a measurement from a time, a label, an id, a quality or text, by a column's name and cells."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import filterfalse, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from neuroevo.tables.dates import DURATION, looks_like_time
from neuroevo.tables.grid import DAY, ROUNDING, round_step, usual_step
from neuroevo.tables.names import words_of
from neuroevo.tables.numbers import RECOMPUTE, UNCOMPUTED, Notation, Numbers, holds_text, is_number, to_numpy
from neuroevo.tables.schema import state_code
from neuroevo.tables.table import Block, cell_texts
from neuroevo.tables.times import MIDNIGHT, could_be_serial, names_a_time, unix_units

# These also name measurements: T is often a temperature.
SHORT_TIME_NAMES = frozenset({"t", "ts", "s", "sec", "secs", "seconds", "ms", "millis"})
LABEL_NAMES = frozenset({"label", "labels", "anomaly", "anomalous", "outlier", "class", "changepoint"})
LABEL_WORDS = LABEL_NAMES | {"anomalies", "fault", "faulty", "failure", "attack", "fraud", "truth", "novel"}
ID_WORDS = frozenset({"id", "uid", "uuid", "serial"})
ROW_NUMBER_NAMES = frozenset({"", "index", "idx", "row", "no", "nr", "key", "sample"})
VALUE_WORDS = frozenset(
    {"value", "val", "reading", "state", "wert", "messwert", "valeur", "valor", "valore", "waarde"}
    | {"floatvalue"}
)
QUALITY_WORDS = frozenset(
    {
        "quality",
        "status",
        "statuscode",
        "flag",
        "flags",
        "q",
        "qual",
        "qualität",
        "qualitaet",
        "qualité",
        "calidad",
        "dataintegrity",
        "validity",
    }
)
# As OPC servers and historians write a reading's quality.
GOOD = r"(?i)^((good|gut)\b|ok \(0x0|0x0+$|0x0*c0$)"
BAD = (
    r"(?i)^(bad|invalid|schlecht|ungültig|mauvais"
    r"|not ?connected|out ?of ?service|(comm\w*|sensor|device) ?fail)"
)
# Classic OPC's good is 192, and its bad ones are under 64. OPC UA's have the highest bit set.
OPC_GOOD, OPC_UNCERTAIN, OPC_UA_BAD = 192, 64, 2**31
HEXADECIMAL = re.compile(r"0x([0-9a-f]{1,8})\b", re.IGNORECASE)
CODE_WORDS = ID_WORDS | {
    "code",
    "errorcode",
    "eventid",
    "severity",
    "priority",
    "pid",
    "nr",
    "nummer",
    "event",
}
MESSAGE_WORDS = frozenset({"message", "msg", "description", "event", "alarm", "text", "meldung", "meldetext"})
# What pandas calls an index without a name, in CSV and in Parquet.
NAMELESS_INDEX = re.compile(r"unnamed 0|index level \d")
TIME_OF_DAY = re.compile(
    r"\d\d?:\d\d[\d:.,]*( ?[ap]\.?m\.?)?( ?(Z|[A-Z]{3,4}|[-+]\d\d:?\d\d))?", re.IGNORECASE
)
MOST_CLASSES, SAMPLE_ROWS, HEAD_ROWS, LEAST_STEPS = 20, 200, 2000, 9


class Column:
    """Its cells are read only when something asks."""

    def __init__(self, name: str, cells: pa.Array, notation: Notation, is_first: bool = False) -> None:
        self.name, self.cells, self.notation, self.is_first = name, cells, notation, is_first
        self.words = words_of(name)

    def take(self, places: np.ndarray, name: str) -> "Column":
        return Column(name, self.cells.take(places), self.notation)

    @cached_property
    def read(self) -> Numbers:
        return self.notation.read(self.cells)

    @cached_property
    def numbers(self) -> Numbers:
        """As ``read``, but cells such as 1A and 404 Error are text, and not numbers with units."""
        numbers = values, is_text, units = self.read
        if units is None:
            return numbers
        with_unit = values[units != ""]
        is_measured = (with_unit % 1).any() or len(np.unique(with_unit)) > MOST_CLASSES
        if 2 * len(with_unit) > np.isfinite(values).sum() and (is_measured or len(set(units) - {""}) == 1):
            return numbers
        return Numbers(np.where(units == "", values, np.nan), is_text | (units != ""))

    @cached_property
    def present(self) -> np.ndarray:
        is_missing = np.isnan(values := self.numbers.values)
        return values[~is_missing] if is_missing.any() else values

    @cached_property
    def codes(self) -> np.ndarray:
        """Cells that are alike have one number, counted from 0."""
        return to_numpy(self.cells.dictionary_encode(null_encoding="encode").indices).astype(np.int64)

    @cached_property
    def first_text(self) -> str:
        return cell_texts(self.cells.slice(self.numbers.is_text.argmax(), 1))[0]

    @property
    def is_text(self) -> bool:
        """Mostly. Numbers whose decimal mark is in doubt are not, so that reading them names the cause."""
        return self.numbers.is_text.sum() > len(self.present) and not self.notation.is_ambiguous(
            self.first_text
        )

    @property
    def is_whole(self) -> bool:
        # The first few mostly settle it.
        parts = self.present[:SAMPLE_ROWS], self.present
        return len(self.present) > 0 and all(
            np.isfinite(part).all() and not (part % 1).any() for part in parts
        )

    @property
    def unit(self) -> str:
        """That of its first number."""
        values, _, units = self.numbers
        return "" if units is None else units[np.isnan(values).argmin()]

    def sample(self, rows: int = SAMPLE_ROWS) -> list[str]:
        """The first cells that are not missing."""
        texts = cell_texts(self.cells.drop_null()[: 10 * rows])
        return [*islice(filterfalse(self.notation.is_missing, texts), rows)]


def columns_of(block: Block, notation: Notation) -> list[Column]:
    named = enumerate(zip(block.column_names, block.columns, strict=True))
    return [Column(name, cells, notation, at == 0) for at, (name, cells) in named]


def as_states(cells: pa.Array, numbers: Numbers) -> tuple[np.ndarray, dict[float, str]]:
    """A state that is a number stays one. With the word for each other, as it was first spelt."""
    is_word = numbers.is_text if numbers.units is None else numbers.is_text | (numbers.units != "")
    places, words = pd.factorize(cell_texts(cells.filter(pa.array(is_word))))
    values, codes = numbers.values.copy(), [*map(state_code, words)]
    values[is_word] = np.array(codes)[places]
    spelt: dict[float, str] = {}
    for code, word in zip(codes, words, strict=True):
        spelt.setdefault(code, word)
    return values, spelt


def is_value(name: str) -> bool:
    words = set(words_of(name))
    return bool(words & VALUE_WORDS) and not words & QUALITY_WORDS


def is_time(column: Column) -> bool:
    if pa.types.is_timestamp(column.cells.type):
        return True
    if pa.types.is_duration(column.cells.type):
        return _runs_one_way(to_numpy(column.cells.drop_null()) / np.timedelta64(1, "s"))
    if holds_text(column.cells) and (sample := column.sample()):
        if any(map(DURATION.fullmatch, sample)):
            return _runs_one_way(pd.to_timedelta(sample, errors="coerce").total_seconds().to_numpy())
        if not is_number(sample[0]) and _mostly([*map(looks_like_time, sample)]):
            return True
    if column.is_text:
        return False
    numbers = column.present[np.isfinite(column.present)]
    steps, words = np.diff(numbers), column.words
    is_date = len(numbers) > 0 and bool(unix_units(np.median(numbers)).item() or could_be_serial(numbers))
    if names_a_time(column.name) or (words == ["ts"] and is_date):
        return (
            "timestamp" in words or bool(steps.any() and _runs_one_way(numbers)) or _ticks_as_dates(numbers)
        )
    is_unix = is_date and not could_be_serial(numbers)
    if (is_unix or (column.is_first and is_date)) and _ticks_as_dates(numbers) and _runs_one_way(numbers):
        return True
    is_nameless = column.name == "x0" or NAMELESS_INDEX.fullmatch(" ".join(words))
    if is_nameless and len(steps) >= LEAST_STEPS and (steps > 0).all():
        # Without a name, the first column is a clock if it is Unix time or ticks evenly.
        is_count = steps[0] == 1 or (column.name != "x0" and float(steps[0]).is_integer())
        is_even = not is_count and np.allclose(steps, steps[0], rtol=1e-6, atol=0)
        return bool(unix_units(numbers[0]).item() or is_even)
    return bool(
        words and words[0] in SHORT_TIME_NAMES and (steps >= 0).all() and (steps > 0).sum() > 0.9 * len(steps)
    )


def _ticks_as_dates(numbers: np.ndarray) -> bool:
    """Whether they are Unix time or a sheet's days, at a step that a logger would have. A meter's are not."""
    if len(moments := np.unique(numbers)) <= LEAST_STEPS:
        return False
    unit = unix_units(np.median(moments)).item() or (
        1 / DAY if could_be_serial(moments) and (moments % 1).any() else 0
    )
    if not unit:
        return False
    step, is_regular = usual_step(moments / unit)
    return is_regular and abs(round_step(step) / step - 1) < ROUNDING / 10


def _runs_one_way(numbers: np.ndarray) -> bool:
    """A clock does. A response time, which is a measurement, does not."""
    steps = np.diff(numbers[np.isfinite(numbers)])
    forward, backward = np.sum(steps > 0), np.sum(steps < 0)
    return bool(min(forward, backward) < 0.05 * max(forward, backward, 1))


def time_columns(columns: Sequence[Column], among: Sequence[int]) -> list[int]:
    """The first that moves: one column, or a date and then a time of day. Empty if none is a time."""
    clocks = [at for at in among if is_time(columns[at])]
    if len(clocks) < 2:
        return clocks
    texts = {at: cell_texts(columns[at].cells[:HEAD_ROWS]) for at in clocks}
    different = {at: set(texts[at]) - {""} for at in clocks}
    hours = [at for at in clocks if _mostly([bool(TIME_OF_DAY.fullmatch(text)) for text in different[at]])]
    days = [at for at in clocks if _mostly([*map(_is_date, different[at])])]
    options = [[at] for at in clocks]
    if hours and days:
        pairs = [[min(days, key=lambda day: (abs(day - hour), day)), hour] for hour in hours]
        options = sorted([option for option in options if option[0] not in hours + days] + pairs, key=min)
    counts = [len(set(zip(*(texts[at] for at in option), strict=True))) for option in options]
    return next(
        (option for option, count in zip(options, counts, strict=True) if 2 * count > max(counts)), []
    )


def _is_date(text: str) -> bool:
    return looks_like_time(text) and ":" not in re.sub(MIDNIGHT, "", text) and not DURATION.fullmatch(text)


def _mostly(findings: list[bool]) -> bool:
    return 2 * sum(findings) > len(findings)


def reason_to_leave_out(column: Column) -> str | None:
    """None for a measurement. A stray word among numbers is for the reader to report."""
    words, phrase, present = column.words, " ".join(column.words), column.present
    if phrase == "millitm":
        return "part of the time"
    if phrase in LABEL_NAMES:
        return "looks like a label"
    if column.is_text and column.first_text == UNCOMPUTED:
        return f"formulas with no stored value: {RECOMPUTE}"
    if column.is_text:
        return "text"
    if not column.is_whole:
        return "empty" if len(column.cells) and not (len(present) or column.numbers.is_text.any()) else None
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


def find_qualities(
    columns: Sequence[Column], readings: Sequence[int], known: Collection[str] = ()
) -> dict[int, int]:
    """For some of the columns of ``readings``, the column that says how good each is.

    A lone ``quality`` beside several sensors may be the product's, and a bad one is then what to look for.
    """
    others = {at: column for at, column in enumerate(columns) if at not in readings}
    named = [at for at, column in others.items() if QUALITY_WORDS.intersection(column.words)]
    if len(readings) == 1 and is_value(columns[readings[0]].name):
        evident = [at for at, column in others.items() if column.name in known or shows_quality(column)]
        return dict(zip(readings, evident + named, strict=False))
    lone = columns[named[0]] if len(named) == 1 and set(columns[named[0]].words) <= QUALITY_WORDS else None
    # With one reading a line, as Telegraf sends them, it is that reading's.
    if lone and (lone.name in known or (shows_quality(lone) and _take_turns(columns, readings))):
        return dict.fromkeys(readings, named[0])
    found = dict[int, int]()
    by_words = {tuple(word for word in columns[at].words if word not in VALUE_WORDS): at for at in readings}
    by_words = {words: at for words, at in by_words.items() if words} | {
        tuple(columns[at].words): at for at in readings
    }
    for at in named:
        rest = tuple(word for word in columns[at].words if word not in QUALITY_WORDS)
        if rest in by_words:
            found[by_words[rest]] = at
        elif len(named) > 1 and at - 1 in readings and not "".join(rest).strip("0123456789"):
            found[at - 1] = at
    return found


def _take_turns(columns: Sequence[Column], readings: Sequence[int]) -> bool:
    counts = sum(~np.isnan(columns[at].numbers.values) for at in readings)
    return len(readings) > 1 and bool(np.all(counts <= 1))


def shows_quality(column: Column) -> bool:
    """Whether it has OPC's code or word for a good reading."""
    if QUALITY_WORDS.intersection(column.words) and column.is_whole and column.read.units is None:
        good = 1 if "validity" in column.words else OPC_GOOD
        return bool((column.present == good).any()) and len(np.unique(column.present)) <= MOST_CLASSES
    head = column.cells[:HEAD_ROWS]
    return holds_text(head) and bool(pc.any(pc.match_substring_regex(head, GOOD)).as_py())


def bad_qualities(column: Column, is_classic_opc: bool) -> np.ndarray:
    codes = column.numbers.values
    if "validity" in column.words:
        is_bad = codes == 0
    else:
        is_bad = (codes >= OPC_UA_BAD) | ((codes < OPC_UNCERTAIN) & is_classic_opc)
    if holds_text(column.cells):
        texts = column.cells.fill_null("").dictionary_encode()
        found = [_is_bad(text) for text in texts.dictionary.to_pylist()]
        verdicts = np.array([np.nan if verdict is None else verdict for verdict in found])[
            to_numpy(texts.indices)
        ]
        is_bad = np.where(np.isnan(verdicts), is_bad, verdicts == 1)
    return is_bad


def _is_bad(quality: str) -> bool | None:
    """None if it is neither a word for that nor a code in hexadecimal."""
    if re.match(BAD, quality):
        return True
    if not (found := HEXADECIMAL.search(quality)):
        return None
    # In classic OPC 0 is bad, and in OPC UA, whose codes have eight digits, it is good.
    is_classic = found.start() == 0 and len(found[1]) in (2, 4)
    return int(found[1], 16) % 256 < OPC_UNCERTAIN if is_classic else int(found[1], 16) >= OPC_UA_BAD


def event_codes(columns: Sequence[Column], is_evenly_spaced: bool) -> list[str]:
    """The columns of numbers, if this is a log of events. That takes two signs of three: the numbers are
    named as codes, there is a column of messages, and the rows are unevenly spaced."""
    numeric = [column for column in columns if len(column.present) and not column.is_text]
    # A log says in what state a message left things, as in StateAfter.
    readings = [column for column in numeric if is_value(column.name) and "state" not in column.words[:-1]]
    if readings or not all(column.is_whole for column in numeric):
        return []
    are_codes = all(
        CODE_WORDS.intersection(column.words) or reason_to_leave_out(column) for column in numeric
    )
    has_messages = any(column.is_text and MESSAGE_WORDS.intersection(column.words) for column in columns)
    return (
        [column.name for column in numeric] if are_codes + has_messages + (not is_evenly_spaced) >= 2 else []
    )
